//! The instructions by which the lanes of a warp see each other's values.

use super::code::Bits;
use super::step::{Lowered, PRED, Step, WORD, sign};
use crate::ir::{Binary, Op, Sign, Type, Unary};

impl<'a> Step<'a> {
    /// Meets the lanes in `members` at an instruction of the same form. Gives the mask of those
    /// that came, and the values made fit for other lanes to read.
    pub fn exchange(&self, members: Bits<'a>, values: &[Bits<'a>]) -> (Bits<'a>, Vec<Bits<'a>>) {
        let mut kinds = Vec::from_iter(values.iter().map(|value| value.kind()));
        let mut modifiers = self.instruction.modifiers.clone();
        modifiers.sort_unstable();
        let form = format!("{} {modifiers:?} {kinds:?}", self.name());
        let tags = &mut self.kernel.tags.borrow_mut();
        let next = tags.len() as u32;
        let op = Op::Exchange(*tags.entry(form).or_insert(next));
        kinds.insert(0, Type::B32);
        let mut results = self.code.inst(op, &[&[members], values].concat(), &kinds);
        (results.remove(0) & members, results)
    }

    /// The mask at an operand or, for an instruction from before `.sync`, the active lanes.
    fn members(&self, at: usize) -> Lowered<Bits<'a>> {
        if self.has("sync") {
            self.read(at, WORD)
        } else {
            Ok(self.code.op(Op::ActiveMask, [], Type::B32))
        }
    }
}

impl<'a> Bits<'a> {
    /// The exchanged value that another lane has.
    pub fn in_lane(self, lane: Self) -> Self {
        self.code.op(Op::Permute, [self, lane], self.kind())
    }

    fn fold(self, op: Binary, lanes: Self) -> Self {
        self.code.op(Op::Fold(op), [self, lanes], Type::B32)
    }
}

pub fn shuffle(step: &Step) -> Lowered {
    let mode = step.required("up down bfly idx")?;
    let [value, b, c] = step.sources(step.kind("b32")?)?;
    let members = step.members(4)?;
    let (lane, b, segment) = (step.code.lane(), b & 31, (c >> 8) & 31);
    let first = lane & segment;
    let bound = first | (c & 31 & !segment);
    let source = match mode {
        "up" => lane - b,
        "down" => lane + b,
        "bfly" => lane ^ b,
        _ => first | (b & !segment),
    };
    // The whole warp is the usual segment, and in it these two cannot leave the range.
    if matches!(mode, "bfly" | "idx") && step.immediate(3) == Some(31) {
        let source = if mode == "idx" { b } else { source };
        let value = step.exchange(members, &[value]).1[0].in_lane(source);
        return step.result_pair(value, || step.code.constant(Type::Pred, 1));
    }
    let is_outside = if mode == "up" {
        source.less(Sign::Signed, bound)
    } else {
        bound.less(Sign::Signed, source)
    };
    let source = source.unless(is_outside, lane);
    step.result_pair(step.exchange(members, &[value]).1[0].in_lane(source), || !is_outside)
}

pub fn vote(step: &Step) -> Lowered {
    let mode = step.required("all any uni ballot")?;
    step.required(if mode == "ballot" { "b32" } else { "pred" })?;
    let (came, holds) = step.exchange(step.members(2)?, &[step.read(1, PRED)?]);
    let ballot = step.code.op(Op::Ballot, [holds[0]], Type::B32) & came;
    step.result(match mode {
        "all" => ballot.equals(came),
        "any" => ballot.differs(0),
        "uni" => ballot.equals(came) | ballot.equals(0),
        _ => ballot,
    })
}

pub fn match_values(step: &Step) -> Lowered {
    let (code, mode, value) =
        (step.code, step.required("any all")?, step.read(1, step.kind("b32 b64")?)?);
    if mode == "any" {
        let (came, exchanged) = step.exchange(step.members(2)?, &[value]);
        let same = (0..32).fold(code.word(0), |same, lane| {
            same.unless(
                exchanged[0].in_lane(code.word(lane)).equals(exchanged[0]),
                same | 1 << lane,
            )
        });
        return step.result(same & came);
    }
    let (came, words) = step.exchange(step.members(2)?, &value.parts(Type::B32));
    let differing = words.iter().fold(code.word(0), |differing, word| {
        differing | (word.fold(Binary::And, came) ^ word.fold(Binary::Or, came))
    });
    step.result_pair(came.unless(differing.differs(0), 0), || differing.equals(0))
}

/// `redux`.
pub fn reduce(step: &Step) -> Lowered {
    let kind = step.kind("u32 s32 b32")?;
    let op = match step.required("add min max and or xor")? {
        "add" => Binary::Add,
        "min" => Binary::Min(sign(kind)),
        "max" => Binary::Max(sign(kind)),
        "and" => Binary::And,
        "or" => Binary::Or,
        _ => Binary::Xor,
    };
    let (came, values) = step.exchange(step.members(2)?, &[step.read(1, kind)?]);
    step.result(values[0].fold(op, came))
}

pub fn elect(step: &Step) -> Lowered {
    let (came, _) = step.exchange(step.members(1)?, &[]);
    let leader = came.unary(Unary::ReverseBits).unary(Unary::LeadingZeros);
    step.result_pair(leader, || leader.equals(step.code.lane()))
}

pub fn active_mask(step: &Step) -> Lowered {
    step.required("b32")?;
    step.result(step.code.op(Op::ActiveMask, [], Type::B32))
}
