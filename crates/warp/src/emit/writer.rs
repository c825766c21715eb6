//! LLVM IR as text, in the syntax that clang 14 and every later one reads.
//!
//! Pointers have types, since clang 14 crashes on some code without them, and later releases ignore
//! them. Each is an `i8*` until it is used.
//!
//! Nothing here writes a `phi`: what differs by path goes through a [`Variable`], which LLVM
//! promotes to registers.

use std::collections::{BTreeMap, HashMap};
use std::fmt::{self, Display, Write};

pub use super::term::{Element, Kind, POINTER, Term, int, number, numbers, real};
use crate::Vectors;

/// A place on the stack.
#[derive(Clone)]
pub struct Variable {
    pub address: Term,
    pub kind: Kind,
}

/// Memory that nothing of the other class overlaps.
#[derive(Clone, Copy)]
pub enum AliasClass {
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

impl AliasClass {
    fn volatile(self) -> &'static str {
        if let Self::Pinned = self { "volatile " } else { "" }
    }
}

impl Display for AliasClass {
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
!8 = distinct !{!8, !{!"llvm.loop.unroll.runtime.disable"}}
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
    pub has_mask_registers: bool,
    /// Whether its minimum and maximum of a number and a signalling NaN are NaN.
    pub heeds_signalling: bool,
    /// The mask that each vector of predicates was made from.
    pub masks: HashMap<std::rc::Rc<str>, Term>,
}

fn list(terms: &[&Term]) -> String {
    Vec::from_iter(terms.iter().map(|term| term.to_string())).join(", ")
}

fn result_type(kind: Option<Kind>) -> String {
    kind.map_or("void".into(), |kind| kind.to_string())
}

impl Writer {
    pub fn new(vectors: Vectors) -> Self {
        Self {
            has_mask_registers: vectors == Vectors::Avx512,
            heeds_signalling: vectors == Vectors::Neon,
            ..Self::default()
        }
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
        let (pointer, mask, tag) = (self.typed(address, kind), predicates.kind, AliasClass::Kernel);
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

    pub fn load(&mut self, kind: Kind, address: &Term, memory: AliasClass) -> Term {
        let (address, volatile) = (self.typed(address, kind), memory.volatile());
        self.value(kind, format_args!("load {volatile}{kind}, {address}, align 1{memory}"))
    }

    pub fn store(&mut self, value: &Term, address: &Term, memory: AliasClass) {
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

    /// Jumps back to the start of a loop, which is unrolled only if its count is constant.
    pub fn repeat_rolled(&mut self, label: &str) {
        self.line(format_args!("br label %{label}, !llvm.loop !8"));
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
}

/// The function that was being written.
pub struct Outer(Body);
