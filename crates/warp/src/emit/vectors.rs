//! Instructions on vectors and masks, and loops over their lanes.

use std::ops::Range;

use super::writer::{AliasClass, Element, Kind, Term, Variable, Writer, int, number, numbers};

/// A loop that is being written.
pub struct Loop {
    counter: Variable,
    again: String,
}

impl Writer {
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
            self.load(kind, &address, AliasClass::Stack)
        }));
        if let (Some(value), Some(results)) = (body(self, &lane, &own), &results) {
            let address =
                self.element_at(&results.address, &lane, i64::from(value.kind.bits() / 8));
            self.store(&value, &address, AliasClass::Stack);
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
