//! LLVM IR as text, in the syntax that clang 14 and every later one reads.
//!
//! Pointers have types, since clang 14 crashes on some code without them, and later releases ignore
//! them. Each is an `i8*` until it is used.
//!
//! Nothing here writes a `phi`: what differs by path goes through a [`Variable`], which LLVM
//! promotes to registers.

use std::collections::{BTreeMap, HashMap};
use std::fmt::{self, Display, Write};
use std::ops::Range;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Element {
    Int(u32),
    Float(u32),
    Pointer,
}

/// A type: a vector, or a scalar if it has no lanes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Kind {
    pub element: Element,
    pub lanes: Option<u32>,
}

pub const POINTER: Kind = Kind { element: Element::Pointer, lanes: None };

pub const fn int(bits: u32) -> Kind {
    Kind { element: Element::Int(bits), lanes: None }
}

impl Kind {
    pub fn bits(self) -> u32 {
        match self.element {
            Element::Int(bits) | Element::Float(bits) => bits,
            Element::Pointer => 64,
        }
    }

    pub fn of(self, element: Element) -> Self {
        Self { element, ..self }
    }

    pub fn times(self, lanes: u32) -> Self {
        Self { lanes: Some(lanes), ..self }
    }

    pub fn scalar(self) -> Self {
        Self { lanes: None, ..self }
    }

    /// The type of [`Writer::packed`].
    pub fn packed(self) -> Self {
        self.lanes.filter(|_| self.bits() == 1).map_or(self, int)
    }

    /// As the names of intrinsics spell it.
    pub fn suffix(self) -> String {
        let lanes = self.lanes.map_or(String::new(), |lanes| format!("v{lanes}"));
        match self.element {
            Element::Int(bits) => format!("{lanes}i{bits}"),
            Element::Float(bits) => format!("{lanes}f{bits}"),
            Element::Pointer => format!("{lanes}p0i8"),
        }
    }

    pub fn zero(self) -> Term {
        Term { kind: self, text: "zeroinitializer".into() }
    }

    pub fn undefined(self) -> Term {
        Term { kind: self, text: "undef".into() }
    }
}

impl Display for Kind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (self.lanes, self.element) {
            (Some(lanes), _) => write!(f, "<{lanes} x {}>", self.scalar()),
            (_, Element::Int(bits)) => write!(f, "i{bits}"),
            (_, Element::Float(bits)) => {
                f.write_str(["half", "float", "double"][bits as usize / 32])
            }
            (_, Element::Pointer) => f.write_str("i8*"),
        }
    }
}

/// A register or a constant. It prints with its type.
#[derive(Clone, Debug)]
pub struct Term {
    pub kind: Kind,
    pub text: std::rc::Rc<str>,
}

impl Term {
    pub fn lanes(&self) -> u32 {
        self.kind.lanes.unwrap_or(1)
    }

    /// Its value, if it is a constant integer.
    pub fn constant(&self) -> Option<i64> {
        self.text.parse().ok()
    }

    pub fn is_vector(&self) -> bool {
        self.kind.lanes.is_some()
    }
}

impl Display for Term {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.kind, self.text)
    }
}

/// An integer of this many bits, wrapped to them.
pub fn number(bits: u32, value: i64) -> Term {
    let spare = 64u32.saturating_sub(bits);
    Term { kind: int(bits), text: (value << spare >> spare).to_string().into() }
}

pub fn numbers(bits: u32, values: impl IntoIterator<Item = i64>) -> Term {
    let all = Vec::from_iter(values.into_iter().map(|value| number(bits, value).to_string()));
    Term { kind: int(bits).times(all.len() as u32), text: format!("<{}>", all.join(", ")).into() }
}

/// A float of this many bits, which must hold it exactly.
pub fn real(bits: u32, value: f64) -> Term {
    Term {
        kind: int(bits).of(Element::Float(bits)),
        text: format!("0x{:016X}", value.to_bits()).into(),
    }
}

/// A place on the stack.
#[derive(Clone)]
pub struct Variable {
    pub address: Term,
    pub kind: Kind,
}

/// Memory that nothing of the other class overlaps.
#[derive(Clone, Copy)]
pub enum Memory {
    /// What the kernel reads and writes.
    Kernel,
    /// Records, homes and the context.
    State,
    /// What does not change during a launch.
    Launch,
    /// A part of a variable.
    Stack,
    /// The same, where the access must stay as it is written.
    Pinned,
}

impl Memory {
    fn volatile(self) -> &'static str {
        if let Self::Pinned = self { "volatile " } else { "" }
    }
}

impl Display for Memory {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str([", !tbaa !3", ", !tbaa !4", ", !invariant.load !5", "", ""][*self as usize])
    }
}

const TRAILER: &str = r#"attributes #0 = { nounwind null_pointer_is_valid "min-legal-vector-width"="512" "prefer-vector-width"="512" "no-builtins" }
!0 = !{!"offhand"}
!1 = !{!"kernel", !0}
!2 = !{!"state", !0}
!3 = !{!1, !1, i64 0}
!4 = !{!2, !2, i64 0}
!5 = !{}
!6 = !{!"branch_weights", i32 2000, i32 1}
!7 = !{!"function_entry_count", i64 1000}
"#;

#[derive(Default)]
struct Body {
    variables: String,
    scratch: BTreeMap<String, Variable>,
    code: String,
}

#[derive(Default)]
pub struct Writer {
    /// Declarations and finished functions, by name.
    globals: BTreeMap<String, String>,
    body: Body,
    names: u32,
    has_mask_registers: bool,
    /// The mask that each vector of predicates was made from.
    masks: HashMap<std::rc::Rc<str>, Term>,
}

fn list(terms: &[&Term]) -> String {
    Vec::from_iter(terms.iter().map(|term| term.to_string())).join(", ")
}

fn result_type(kind: Option<Kind>) -> String {
    kind.map_or("void".into(), |kind| kind.to_string())
}

impl Writer {
    pub fn new(has_mask_registers: bool) -> Self {
        Self { has_mask_registers, ..Self::default() }
    }

    pub fn finish(self) -> String {
        self.globals.into_values().chain([TRAILER.into()]).collect::<Vec<_>>().join("\n")
    }

    pub fn global(&mut self, name: &str, definition: impl Display) {
        self.globals.insert(name.into(), format!("@{name} = {definition}"));
    }

    fn register(&mut self, kind: Kind) -> Term {
        self.names += 1;
        Term { kind, text: format!("%v{}", self.names).into() }
    }

    pub fn line(&mut self, text: impl Display) {
        _ = writeln!(self.body.code, "  {text}");
    }

    pub fn value(&mut self, kind: Kind, text: impl Display) -> Term {
        let term = self.register(kind);
        self.line(format_args!("{} = {text}", term.text));
        term
    }

    /// Starts a function. `end_function` needs what this gives.
    pub fn start_function(&mut self, parameters: &[Kind]) -> (Vec<Term>, Outer) {
        (
            parameters.iter().map(|kind| self.register(*kind)).collect(),
            Outer(std::mem::take(&mut self.body)),
        )
    }

    /// `head` is the linkage and the result's type.
    pub fn end_function(
        &mut self,
        outer: Outer,
        head: &str,
        name: &str,
        parameters: &[Term],
        attributes: &str,
    ) {
        let Body { variables, code, .. } = std::mem::replace(&mut self.body, outer.0);
        let parameters = list(&Vec::from_iter(parameters));
        let text = format!(
            "define {head} @{name}({parameters}) {attributes} #0 !prof !7 {{\nentry:\n{variables}{code}}}\n"
        );
        self.globals.insert(name.into(), text);
    }

    /// Calls a function of this module, which `body` writes the first time that its name is used.
    pub fn helper(
        &mut self,
        name: &str,
        attributes: &str,
        result: Option<Kind>,
        args: &[&Term],
        body: impl FnOnce(&mut Self, &[Term]) -> Option<Term>,
    ) -> Option<Term> {
        if !self.globals.contains_key(name) {
            let (parameters, outer) =
                self.start_function(&Vec::from_iter(args.iter().map(|it| it.kind)));
            let value = body(self, &parameters);
            self.line(format_args!("ret {}", value.map_or("void".into(), |it| it.to_string())));
            self.end_function(
                outer,
                &format!("internal {}", result_type(result)),
                name,
                &parameters,
                attributes,
            );
        }
        self.invoke(result, &format!("@{name}"), args, "")
    }

    /// `tail` is what follows the arguments.
    pub fn invoke(
        &mut self,
        result: Option<Kind>,
        callee: &str,
        args: &[&Term],
        tail: &str,
    ) -> Option<Term> {
        let text = format!("call {} {callee}({}){tail}", result_type(result), list(args));
        let Some(kind) = result else {
            self.line(text);
            return None;
        };
        Some(self.value(kind, text))
    }

    /// Calls a function from outside the module.
    pub fn import(
        &mut self,
        result: Option<Kind>,
        name: &str,
        args: &[&Term],
        tail: &str,
    ) -> Option<Term> {
        if !self.globals.contains_key(name) {
            let kinds = Vec::from_iter(args.iter().map(|it| it.kind.to_string())).join(", ");
            self.globals
                .insert(name.into(), format!("declare {} @{name}({kinds})", result_type(result)));
        }
        self.invoke(result, &format!("@{name}"), args, tail)
    }

    /// A masked load, or with `data` a masked store.
    pub fn masked(
        &mut self,
        kind: Kind,
        address: &Term,
        predicates: &Term,
        data: Option<&Term>,
    ) -> Option<Term> {
        let (pointer, mask, tag) = (self.typed(address, kind), predicates.kind, Memory::Kernel);
        let name = format!(
            "llvm.masked.{}.{1}.p0{1}",
            if data.is_some() { "store" } else { "load" },
            kind.suffix()
        );
        let Some(data) = data else {
            self.globals.insert(
                name.clone(),
                format!("declare {kind} @{name}({kind}*, i32, {mask}, {kind})"),
            );
            return Some(self.value(
                kind,
                format_args!(
                    "call {kind} @{name}({pointer}, i32 1, {predicates}, {}){tag}",
                    kind.zero()
                ),
            ));
        };
        self.globals
            .insert(name.clone(), format!("declare void @{name}({kind}, {kind}*, i32, {mask})"));
        self.line(format_args!("call void @{name}({data}, {pointer}, i32 1, {predicates}){tag}"));
        None
    }

    pub fn call(&mut self, result: Kind, name: &str, args: &[&Term]) -> Term {
        self.import(Some(result), name, args, "").expect("it has a result")
    }

    /// An intrinsic whose result and name have the type of its first argument.
    pub fn intrinsic(&mut self, name: &str, args: &[&Term]) -> Term {
        self.call(args[0].kind, &format!("llvm.{name}.{}", args[0].kind.suffix()), args)
    }

    pub fn variable(&mut self, kind: Kind) -> Variable {
        let address = self.register(POINTER);
        let name = &address.text;
        _ = writeln!(
            self.body.variables,
            "  {name}.own = alloca {kind}, align 64\n  {name} = bitcast {kind}* {name}.own to i8*"
        );
        Variable { address, kind }
    }

    /// A variable that all who give this name and type share, and none expects to last.
    pub fn scratch(&mut self, name: &str, kind: Kind) -> Variable {
        let key = format!("{name}{kind}");
        let variable = self.body.scratch.remove(&key).unwrap_or_else(|| self.variable(kind));
        self.body.scratch.insert(key, variable.clone());
        variable
    }

    pub fn variable_with(&mut self, value: &Term) -> Variable {
        let variable = self.variable(value.kind);
        self.set(&variable, value);
        variable
    }

    pub fn get(&mut self, Variable { address, kind }: &Variable) -> Term {
        self.value(*kind, format_args!("load {kind}, {kind}* {}.own, align 64", address.text))
    }

    pub fn set(&mut self, Variable { address, kind }: &Variable, value: &Term) {
        debug_assert_eq!(*kind, value.kind);
        self.line(format_args!("store {value}, {kind}* {}.own, align 64", address.text));
    }

    /// An address as a pointer to a type, with that type before it.
    pub fn typed(&mut self, address: &Term, kind: impl Display) -> String {
        format!(
            "{kind}* {}",
            self.value(POINTER, format_args!("bitcast {address} to {kind}*")).text
        )
    }

    pub fn load(&mut self, kind: Kind, address: &Term, memory: Memory) -> Term {
        let (address, volatile) = (self.typed(address, kind), memory.volatile());
        self.value(kind, format_args!("load {volatile}{kind}, {address}, align 1{memory}"))
    }

    pub fn store(&mut self, value: &Term, address: &Term, memory: Memory) {
        let (address, volatile) = (self.typed(address, value.kind), memory.volatile());
        self.line(format_args!("store {volatile}{value}, {address}, align 1{memory}"));
    }

    /// The address that is a signed number of bytes further on.
    pub fn offset(&mut self, address: &Term, bytes: &Term) -> Term {
        self.value(POINTER, format_args!("getelementptr i8, {address}, {bytes}"))
    }

    pub fn offset_by(&mut self, address: &Term, bytes: usize) -> Term {
        self.offset(address, &number(64, bytes as i64))
    }

    /// The address of an element of an array, whose elements are so many bytes apart.
    pub fn element_at(&mut self, array: &Term, index: &Term, bytes: i64) -> Term {
        let index = self.resize(index, 64, true);
        let bytes = self.with("mul", &index, bytes);
        self.offset(array, &bytes)
    }

    pub fn label(&mut self) -> String {
        self.names += 1;
        format!("l{}", self.names)
    }

    pub fn place(&mut self, label: &str) {
        _ = writeln!(self.body.code, "{label}:");
    }

    pub fn jump(&mut self, label: &str) {
        self.line(format_args!("br label %{label}"));
    }

    pub fn fall_into(&mut self, label: &str) {
        self.jump(label);
        self.place(label);
    }

    /// Goes on if the condition holds, and otherwise jumps.
    pub fn unless(&mut self, condition: &Term, otherwise: &str) {
        self.branch(condition, otherwise, "");
    }

    /// The same, where the jump is rare.
    pub fn expect(&mut self, condition: &Term, otherwise: &str) {
        self.branch(condition, otherwise, ", !prof !6");
    }

    fn branch(&mut self, condition: &Term, otherwise: &str, weights: &str) {
        let next = self.label();
        self.line(format_args!("br {condition}, label %{next}, label %{otherwise}{weights}"));
        self.place(&next);
    }

    /// Makes a vector of a scalar, if `lanes` asks for one.
    pub fn widen(&mut self, term: &Term, lanes: Option<u32>) -> Term {
        let Some(lanes) = lanes.filter(|_| !term.is_vector()) else { return term.clone() };
        if term.kind == int(1) {
            let mask = self.resize(term, lanes, true);
            return self.predicates(&mask);
        }
        let one = self.value(
            term.kind.times(1),
            format_args!("insertelement {}, {term}, i32 0", term.kind.times(1).undefined()),
        );
        self.value(
            term.kind.times(lanes),
            format_args!(
                "shufflevector {one}, {}, {}",
                one.kind.undefined(),
                int(32).times(lanes).zero()
            ),
        )
    }

    /// The terms as vectors, if any of them is one.
    pub fn alike<const N: usize>(&mut self, terms: [&Term; N]) -> [Term; N] {
        let lanes = terms.iter().find_map(|term| term.kind.lanes);
        terms.map(|term| self.widen(term, lanes))
    }

    pub fn binary(&mut self, op: &str, a: &Term, b: &Term) -> Term {
        let [a, b] = self.alike([a, b]);
        let is_comparison = op.starts_with("icmp") || op.starts_with("fcmp");
        let kind = if is_comparison { a.kind.of(Element::Int(1)) } else { a.kind };
        self.value(kind, format_args!("{op} {a}, {}", b.text))
    }

    /// A binary operation whose second argument is a constant integer.
    pub fn with(&mut self, op: &str, a: &Term, constant: i64) -> Term {
        self.binary(op, a, &number(a.kind.bits(), constant))
    }

    pub fn select(&mut self, condition: &Term, yes: &Term, no: &Term) -> Term {
        if yes.kind.bits() == 1 && [condition, yes, no].iter().any(|it| it.is_vector()) {
            let [condition, yes, no] = self.alike([condition, yes, no]).map(|it| self.mask(&it));
            let differences = self.binary("xor", &yes, &no);
            let changes = self.binary("and", &differences, &condition);
            let chosen = self.binary("xor", &no, &changes);
            return self.predicates(&chosen);
        }
        let [yes, no] = [yes, no]
            .map(|it| self.widen(it, condition.kind.lanes.or(yes.kind.lanes).or(no.kind.lanes)));
        self.value(yes.kind, format_args!("select {condition}, {yes}, {no}"))
    }

    pub fn convert(&mut self, op: &str, term: &Term, to: Element) -> Term {
        self.value(term.kind.of(to), format_args!("{op} {term} to {}", term.kind.of(to)))
    }

    pub fn cast(&mut self, term: &Term, to: Kind) -> Term {
        if term.kind == to {
            term.clone()
        } else {
            self.value(to, format_args!("bitcast {term} to {to}"))
        }
    }

    pub fn as_int(&mut self, term: &Term) -> Term {
        self.cast(term, term.kind.of(Element::Int(term.kind.bits())))
    }

    pub fn as_float(&mut self, term: &Term) -> Term {
        self.cast(term, term.kind.of(Element::Float(term.kind.bits())))
    }

    pub fn resize(&mut self, term: &Term, bits: u32, is_signed: bool) -> Term {
        let op = match term.kind.bits().cmp(&bits) {
            std::cmp::Ordering::Equal => return term.clone(),
            std::cmp::Ordering::Greater => "trunc",
            std::cmp::Ordering::Less => ["zext", "sext"][usize::from(is_signed)],
        };
        self.convert(op, term, Element::Int(bits))
    }

    /// The bits of a mask, as a vector of predicates.
    pub fn predicates(&mut self, mask: &Term) -> Term {
        let all = self.some_predicates(mask, &Vec::from_iter(0..mask.kind.bits()));
        self.masks.insert(all.text.clone(), mask.clone());
        all
    }

    /// The bits of a mask that have these numbers. A number past its end gives false.
    pub fn some_predicates(&mut self, mask: &Term, lanes: &[u32]) -> Term {
        let width = mask.kind.bits();
        if self.has_mask_registers {
            let all = self.cast(mask, int(1).times(width));
            return self.pick(&all, lanes.iter().copied());
        }
        // LLVM would take the bits out one at a time.
        let words = self.resize(mask, width.max(32), false);
        let words = self.cast(&words, int(32).times(width.div_ceil(32)));
        let own =
            self.pick(&words, lanes.iter().map(|lane| if *lane < width { lane / 32 } else { 0 }));
        let bits = numbers(32, lanes.iter().map(|lane| i64::from(*lane < width) << (lane % 32)));
        let set = self.binary("and", &own, &bits);
        self.with("icmp ne", &set, 0)
    }

    /// A vector of predicates, as the bits of an integer.
    pub fn mask(&mut self, predicates: &Term) -> Term {
        match self.masks.get(&predicates.text) {
            Some(mask) => mask.clone(),
            None => self.cast(predicates, int(predicates.lanes())),
        }
    }

    /// `and`, `or` or `xor`. Predicates that came from a mask are combined as masks.
    pub fn logic(&mut self, op: &str, a: &Term, b: &Term) -> Term {
        if ![a, b].iter().any(|it| self.masks.contains_key(&it.text)) {
            return self.binary(op, a, b);
        }
        let [a, b] = self.alike([a, b]).map(|it| self.mask(&it));
        let both = self.binary(op, &a, &b);
        self.predicates(&both)
    }

    /// A term as it is kept in a variable or in memory, where predicates are a mask.
    pub fn packed(&mut self, term: &Term) -> Term {
        if term.kind == term.kind.packed() { term.clone() } else { self.mask(term) }
    }

    pub fn unpacked(&mut self, term: &Term, kind: Kind) -> Term {
        if kind == kind.packed() { term.clone() } else { self.predicates(term) }
    }

    /// Some lanes' part of a mask.
    pub fn submask(&mut self, mask: &Term, lanes: &Range<u32>) -> Term {
        let shifted = self.with("lshr", mask, lanes.start.into());
        self.resize(&shifted, lanes.end - lanes.start, false)
    }

    /// The number of the lowest bit of a mask that is not 0.
    pub fn first_lane(&mut self, mask: &Term) -> Term {
        let wide = self.resize(mask, 64, false);
        self.intrinsic("cttz", &[&wide, &number(1, 1)])
    }

    pub fn lane(&mut self, term: &Term, lane: &Term) -> Term {
        if term.is_vector() {
            self.value(term.kind.scalar(), format_args!("extractelement {term}, {lane}"))
        } else {
            term.clone()
        }
    }

    /// Takes lanes of a vector by number. A number past its end gives 0.
    pub fn pick(&mut self, from: &Term, lanes: impl IntoIterator<Item = u32>) -> Term {
        let picks = numbers(32, lanes.into_iter().map(|lane| lane.min(from.lanes()).into()));
        self.value(
            from.kind.times(picks.lanes()),
            format_args!("shufflevector {from}, {}, {picks}", from.kind.zero()),
        )
    }

    /// Vectors end to end.
    pub fn concatenate(&mut self, parts: &[Term]) -> Term {
        if let [only] = parts {
            return only.clone();
        }
        let (left, right) = parts.split_at(parts.len() / 2);
        let halves = [left, right].map(|half| self.concatenate(half));
        let (lengths, longer) =
            (halves.each_ref().map(Term::lanes), halves[0].lanes().max(halves[1].lanes()));
        let [left, right] =
            halves.map(|it| if it.lanes() == longer { it } else { self.pick(&it, 0..longer) });
        let picks = numbers(32, (0..lengths[0]).chain(longer..longer + lengths[1]).map(i64::from));
        self.value(
            left.kind.times(picks.lanes()),
            format_args!("shufflevector {left}, {right}, {picks}"),
        )
    }

    /// Starts a loop from 0 up to a count that is not 0, and gives its index.
    pub fn start_loop(&mut self) -> (Term, Loop) {
        let (counter, again) = (self.variable_with(&number(32, 0)), self.label());
        self.fall_into(&again);
        (self.get(&counter), Loop { counter, again })
    }

    pub fn end_loop(&mut self, Loop { counter, again }: Loop, count: &Term) {
        let (index, done) = (self.get(&counter), self.label());
        let next = self.with("add nuw nsw", &index, 1);
        self.set(&counter, &next);
        let has_more = self.binary("icmp ult", &next, count);
        self.line(format_args!("br {has_more}, label %{again}, label %{done}"));
        self.place(&done);
    }

    /// Runs `body` for each lane of a mask, from the lowest, with its number and its element of each
    /// of `args`. Gives the vector of its results, which has 0 in the other lanes.
    pub fn each_lane(
        &mut self,
        mask: &Term,
        args: &[&Term],
        body: impl FnOnce(&mut Self, &Term, &[Term]) -> Option<Term>,
        result: Option<Kind>,
    ) -> Option<Term> {
        let arrays =
            Vec::from_iter(args.iter().map(|arg| arg.is_vector().then(|| self.variable_with(arg))));
        let results = result.map(|kind| self.variable_with(&kind.times(mask.kind.bits()).zero()));
        let (rest, again, done) = (self.variable_with(mask), self.label(), self.label());
        // A counted loop can be unrolled.
        let counted = (mask.constant() == Some(-1)).then(|| self.start_loop());
        let lane = if let Some((lane, _)) = &counted {
            lane.clone()
        } else {
            self.fall_into(&again);
            let lanes = self.get(&rest);
            let is_any = self.with("icmp ne", &lanes, 0);
            self.unless(&is_any, &done);
            let below = self.with("sub", &lanes, 1);
            let others = self.binary("and", &lanes, &below);
            self.set(&rest, &others);
            self.first_lane(&lanes)
        };
        let own = Vec::from_iter(args.iter().zip(&arrays).map(|(arg, array)| {
            let Some(array) = array else { return (*arg).clone() };
            let (kind, address) = (
                arg.kind.scalar(),
                self.element_at(&array.address, &lane, i64::from(arg.kind.bits() / 8)),
            );
            self.load(kind, &address, Memory::Stack)
        }));
        if let (Some(value), Some(results)) = (body(self, &lane, &own), &results) {
            let address =
                self.element_at(&results.address, &lane, i64::from(value.kind.bits() / 8));
            self.store(&value, &address, Memory::Stack);
        }
        if let Some((_, each)) = counted {
            self.end_loop(each, &number(32, mask.kind.bits().into()));
        } else {
            self.jump(&again);
            self.place(&done);
        }
        results.map(|results| self.get(&results))
    }
}

/// The function that was being written.
pub struct Outer(Body);

/// A loop that is being written.
pub struct Loop {
    counter: Variable,
    again: String,
}
