//! Computes which bits of each value nothing wrote, and why.
//!
//! Operations that move bits are followed bit by bit, since compilers pack and unpack fields with
//! them. Any other spreads unwritten bits over its result, which then counts as computed.

use smallvec::{SmallVec, smallvec};

use super::Instrumenter;
use crate::checking::sites::{Event, Role, Undefined};
use crate::checking::tags::{self, COPIED};
use crate::ir::Binary::*;
use crate::ir::*;

const LATEST: Binary = Max(Sign::Unsigned);
const MOST_CAUSES: usize = 4;

/// A value has unwritten bits exactly when one of its causes is not 0.
#[derive(Clone)]
pub struct Taint {
    /// They are combined only where that is needed, so a long formula costs no more than a short one.
    causes: SmallVec<[Value; MOST_CAUSES]>,
    is_computed: bool,
    /// With none, it is all of them or none.
    bits: Option<Value>,
}

impl Taint {
    pub fn partly(cause: Value, bits: Value) -> Self {
        Self { causes: smallvec![cause], is_computed: false, bits: Some(bits) }
    }

    fn wholly(cause: Value) -> Self {
        Self { causes: smallvec![cause], is_computed: false, bits: None }
    }

    /// The same, where other values stand for its cause and its bits.
    pub fn like(&self, cause: Value, bits: Value) -> Self {
        Self { bits: self.bits.map(|_| bits), ..Self::wholly(cause) }
    }
}

pub fn gives(_: &Function, inst: &Inst, takes_any: bool) -> bool {
    match inst.op {
        Op::Load(..) | Op::Atomic(..) | Op::Permute | Op::Note(Note::Undefined(_)) => true,
        Op::Service(_) => false,
        _ => takes_any,
    }
}

impl Instrumenter<'_> {
    pub(super) fn add_taint_parameters(&mut self, parameter: Value) {
        let [cause, bits] =
            [Type::B32, self.b.type_of(parameter)].map(|it| self.b.function.value(it));
        self.b.function[self.b.block].parameters.extend([cause, bits]);
        self.taints[parameter.index()] = Some(Taint::partly(cause, bits));
    }

    fn combined(&mut self, taint: &Taint) -> Value {
        let all = taint.causes.iter().copied().reduce(|a, b| self.b.binary(LATEST, a, b));
        let all = all.expect("a taint has a cause");
        if taint.is_computed { self.b.binary_with(And, all, (!COPIED).into()) } else { all }
    }

    pub(super) fn cause(&mut self, value: Value) -> Value {
        match self.taints[value.index()].clone() {
            Some(taint) => self.combined(&taint),
            None => self.b.constant(Type::B32, 0),
        }
    }

    /// All ones if there is a cause, and otherwise 0.
    fn all_if(&mut self, cause: Value, kind: Type) -> Value {
        let is_tainted = self.is_set(cause);
        self.b.resize(Sign::Signed, is_tainted, kind)
    }

    pub(super) fn unwritten_bits(&mut self, value: Value) -> Value {
        let kind = self.b.type_of(value);
        match self.taints[value.index()] {
            None => self.b.constant(kind, 0),
            Some(Taint { bits: Some(bits), .. }) => bits,
            Some(_) => {
                let cause = self.cause(value);
                self.all_if(cause, kind)
            }
        }
    }

    fn has_bits(&self, values: &[Value]) -> bool {
        values.iter().any(|it| self.taints[it.index()].as_ref().is_some_and(|it| it.bits.is_some()))
    }

    fn computed(&mut self, values: &[Value]) -> Option<Taint> {
        let each = values.iter().filter_map(|it| self.taints[it.index()].as_ref());
        let mut causes = SmallVec::from_iter(each.flat_map(|it| it.causes.iter().copied()));
        causes.sort_unstable();
        causes.dedup();
        let mut taint = Taint { causes, is_computed: true, bits: None };
        if taint.causes.len() > MOST_CAUSES {
            taint.causes = smallvec![self.combined(&taint)];
        }
        Some(taint).filter(|it| !it.causes.is_empty())
    }

    fn cause_of_any(&mut self, values: &[Value]) -> Value {
        let mut causes =
            Vec::from_iter(values.iter().copied().filter(|it| self.taints[it.index()].is_some()));
        causes.iter_mut().for_each(|it| *it = self.cause(*it));
        let any = causes.into_iter().reduce(|a, b| self.b.binary(LATEST, a, b));
        any.unwrap_or_else(|| self.b.constant(Type::B32, 0))
    }

    /// The taint of a value that has some of the bits that a cause is for, and perhaps none.
    fn narrowed(&mut self, cause: Value, bits: Value) -> Taint {
        let (is_any, none) = (self.is_set(bits), self.b.constant(Type::B32, 0));
        Taint::partly(self.b.select(is_any, cause, none), bits)
    }

    /// A taint, and all of the result if `decisive` has one.
    fn or_all(&mut self, taint: Taint, decisive: Value, kind: Type) -> Taint {
        let Some(other) = self.computed(&[decisive]) else { return taint };
        let (own, other) = (self.combined(&taint), self.combined(&other));
        let bits = taint.bits.map(|bits| {
            let all = self.all_if(other, kind);
            self.b.binary(Or, bits, all)
        });
        let is_decisive = self.is_set(other);
        Taint { bits, ..Taint::wholly(self.b.select(is_decisive, other, own)) }
    }

    fn undefined(&mut self, why: Undefined) -> Value {
        let site = self.sites.add(self.place, Event::Undefined(why));
        let copied = if why == Undefined::Variable { COPIED } else { 0 };
        self.b.constant(Type::B32, (tags::cause(site as usize) | copied).into())
    }

    pub(super) fn follow_taints(&mut self, inst: &Inst) {
        let takes_any = inst.args.iter().any(|arg| self.taints[arg.index()].is_some());
        if !gives(self.b.function, inst, takes_any) {
            return;
        }
        match inst.op {
            Op::Products(_) => self.products(inst),
            _ => self.taints[inst.results[0].index()] = self.taint_of(inst),
        }
    }

    fn taint_of(&mut self, Inst { op, args, results }: &Inst) -> Option<Taint> {
        let (kind, first) = (self.b.type_of(results[0]), self.taints[args[0].index()].clone());
        let bits_of_all =
            |this: &mut Self| Values::from_iter(args.iter().map(|it| this.unwritten_bits(*it)));
        Some(match (*op, &args[..]) {
            (Op::Copy | Op::Object(_) | Op::Note(Note::Local), _) => first?,
            (Op::Note(Note::Undefined(why)), &[value, condition]) => {
                let (own, other) = (self.undefined(why), self.cause_of_any(&[value, condition]));
                Taint::wholly(self.b.select(condition, own, other))
            }
            (Op::Part(_) | Op::Convert(Convert::Extend(Sign::Signed)), _)
                if !self.has_bits(args) =>
            {
                first?
            }
            (Op::Convert(Convert::Extend(_)), _) => {
                let bits = bits_of_all(self);
                Taint { bits: Some(self.b.op(*op, &bits, kind)), ..first? }
            }
            (Op::Part(_) | Op::Join, _) => {
                let (cause, bits) = (self.cause_of_any(args), bits_of_all(self));
                let bits = self.b.op(*op, &bits, kind);
                self.narrowed(cause, bits)
            }
            (Op::Binary(And | Or), &[a, b]) => {
                let (cause, bits) = (self.cause_of_any(args), bits_of_all(self));
                // A written bit decides alone if it is 0 for `and`, or 1 for `or`.
                let flip = if *op == Op::Binary(Or) { u64::MAX } else { 0 };
                let [left, right] = [(a, bits[0]), (b, bits[1])].map(|(value, bits)| {
                    let undecided = self.b.binary_with(Xor, value, flip);
                    self.b.binary(Or, undecided, bits)
                });
                let (either, open) =
                    (self.b.binary(Or, bits[0], bits[1]), self.b.binary(And, left, right));
                let bits = self.b.binary(And, either, open);
                self.narrowed(cause, bits)
            }
            (Op::Binary(shift @ (Shl | Shr(_))), &[value, count]) => {
                let (cause, bits) = (self.cause(value), self.unwritten_bits(value));
                let bits = self.b.binary(shift, bits, count);
                let shifted = self.narrowed(cause, bits);
                self.or_all(shifted, count, kind)
            }
            // This is how a compiler fills a word with a byte.
            (Op::Binary(Mul), &[value, factor]) if self.is_splat(factor) => {
                let (cause, bits) = (self.cause(value), self.unwritten_bits(value));
                let bits = self.b.binary(Mul, bits, factor);
                self.narrowed(cause, bits)
            }
            (Op::Binary(op @ (Xor | Add | Sub | Mul)), _) if op == Mul || self.has_bits(args) => {
                let own = bits_of_all(self);
                let mut bits = self.b.binary(Or, own[0], own[1]);
                if op != Xor {
                    // Carries go only upwards.
                    let zero = self.b.constant(kind, 0);
                    let above = self.b.binary(Sub, zero, bits);
                    bits = self.b.binary(Or, bits, above);
                }
                if op != Mul {
                    return Some(Taint { bits: Some(bits), ..self.computed(args)? });
                }
                // A written 0 decides a product alone.
                for (factor, own) in args.iter().zip(own) {
                    let greatest = self.b.binary(Or, *factor, own);
                    let kept = self.all_if(greatest, kind);
                    bits = self.b.binary(And, bits, kept);
                }
                let cause = self.cause_of_any(args);
                Taint { is_computed: true, ..self.narrowed(cause, bits) }
            }
            // A compiler tests one field by comparing its whole word with a constant.
            (Op::Compare(op @ (Compare::Less(sign) | Compare::LessOrEqual(sign))), &[a, b])
                if self.has_bits(args) && args.iter().any(|it| self.is_constant(*it)) =>
            {
                let ([least_a, most_a], [least_b, most_b]) =
                    (self.extremes(a, sign), self.extremes(b, sign));
                let (may, must) =
                    (self.b.compare(op, least_a, most_b), self.b.compare(op, most_a, least_b));
                let (cause, is_open) = (self.cause_of_any(args), self.b.binary(Xor, may, must));
                Taint { is_computed: true, bits: None, ..self.narrowed(cause, is_open) }
            }
            // It tests two fields at once too, and one that is written and differs decides alone.
            (Op::Compare(Compare::Equal | Compare::NotEqual), &[a, b])
                if self.has_bits(args) && self.b.type_of(a) != Type::Pred =>
            {
                let bits = bits_of_all(self);
                let (bits, differing) =
                    (self.b.binary(Or, bits[0], bits[1]), self.b.binary(Xor, a, b));
                let either = self.b.binary(Or, bits, differing);
                let is_open = self.b.compare(Compare::Equal, either, bits);
                let cause = self.cause_of_any(args);
                Taint { is_computed: true, bits: None, ..self.narrowed(cause, is_open) }
            }
            (Op::Select, &[condition, yes, no]) => {
                return self.selected(condition, [yes, no], kind);
            }
            (Op::Permute, &[value, lane]) => self.permuted(value, lane, kind),
            (Op::Ballot, &[holds]) => {
                let (came, cause, bits) =
                    (self.came?, self.cause(holds), self.unwritten_bits(holds));
                let (cause, bits) = (
                    self.b.op(Op::Fold(LATEST), &[cause, came], kind),
                    self.b.op(*op, &[bits], kind),
                );
                let bits = self.b.binary(And, bits, came);
                Taint { is_computed: true, ..self.narrowed(cause, bits) }
            }
            (Op::Fold(_), &[value, lanes]) => {
                let cause = self.cause(value);
                let any = self.b.op(Op::Fold(LATEST), &[cause, lanes], kind);
                Taint { is_computed: true, ..Taint::wholly(any) }
            }
            _ => self.computed(args)?,
        })
    }

    /// The least and the greatest that a value may be, whatever its unwritten bits are.
    fn extremes(&mut self, value: Value, sign: Sign) -> [Value; 2] {
        let (bits, width) = (self.unwritten_bits(value), 8 * self.b.type_of(value).bytes());
        let top = if sign == Sign::Signed { 1 << (width - 1) } else { 0 };
        let (set, top) = (self.b.binary(Or, value, bits), self.b.binary_with(And, bits, top));
        let most = self.b.binary(Xor, set, top);
        [self.b.binary(Xor, most, bits), most]
    }

    fn is_constant(&self, value: Value) -> bool {
        self.constants[value.index()].is_some()
    }

    fn is_splat(&self, factor: Value) -> bool {
        self.constants[factor.index()]
            .is_some_and(|it| it.count_ones() > 1 && it & !0x0101_0101_0101_0101 == 0)
    }

    fn selected(&mut self, condition: Value, arms: [Value; 2], kind: Type) -> Option<Taint> {
        let decisive = self.computed(&[condition]);
        let is_covered = |arm: &Value| {
            let own = self.taints[arm.index()].iter().flat_map(|it| &it.causes);
            own.into_iter()
                .all(|cause| decisive.as_ref().is_some_and(|it| it.causes.contains(cause)))
        };
        if arms.iter().all(is_covered) {
            return decisive;
        }
        let [yes, no] = arms.map(|arm| self.cause(arm));
        let mut chosen = Taint::wholly(self.b.select(condition, yes, no));
        if self.has_bits(&arms) {
            let [yes, no] = arms.map(|arm| self.unwritten_bits(arm));
            chosen.bits = Some(self.b.select(condition, yes, no));
        }
        Some(self.or_all(chosen, condition, kind))
    }

    fn permuted(&mut self, value: Value, lane: Value, kind: Type) -> Taint {
        let absent = match self.role() {
            Role::Shuffle => self.undefined(Undefined::AbsentLane),
            _ => self.b.constant(Type::B32, 0),
        };
        let (came, source) =
            (self.came.expect("an exchange is first"), self.b.binary_with(And, lane, 31));
        let shifted = self.b.binary(Shr(Sign::Unsigned), came, source);
        let bit = self.b.binary_with(And, shifted, 1);
        let (has_come, mut cause) = (self.is_set(bit), self.cause(value));
        if self.taints[value.index()].is_some() {
            cause = self.b.op(Op::Permute, &[cause, lane], Type::B32);
        }
        let mut taint = Taint::wholly(self.b.select(has_come, cause, absent));
        if self.has_bits(&[value]) {
            let (bits, otherwise) = (self.unwritten_bits(value), self.all_if(absent, kind));
            let bits = self.b.op(Op::Permute, &[bits, lane], kind);
            taint.bits = Some(self.b.select(has_come, bits, otherwise));
        }
        self.or_all(taint, lane, kind)
    }

    /// A sum has only its own row of one factor, and its own column of the other.
    fn products(&mut self, inst: &Inst) {
        let [rows, columns] = [2, 3].map(|first| {
            self.cause_of_any(&Vec::from_iter(inst.args[first..].iter().step_by(2).copied()))
        });
        let rank = self.b.input(Input::Rank);
        let (row, column) = (self.b.binary_with(And, rank, 28), self.b.binary_with(And, rank, 3));
        let column = self.b.binary_with(Mul, column, 8);
        for (second, (sum, result)) in (0..).zip(inst.args.iter().zip(&inst.results)) {
            let mut cause = self.cause(*sum);
            for quarter in 0..4 {
                for (all, first, more) in
                    [(rows, row, quarter), (columns, column, 4 * second + quarter)]
                {
                    let lane = self.b.binary_with(Add, first, more);
                    let other = self.b.op(Op::Permute, &[all, lane], Type::B32);
                    cause = self.b.binary(LATEST, cause, other);
                }
            }
            self.taints[result.index()] = Some(Taint { is_computed: true, ..Taint::wholly(cause) });
        }
    }
}
