//! Atomic operations and fences.

use super::code::{Bits, join};
use super::memory::{Addressed, SCOPES};
use super::rounding::Format;
use super::step::{Lowered, Step, WORD, sign};
use crate::ir::{Atomic, Binary, Op, Order, Sign, Space};

impl<'a> Addressed<'a> {
    /// Gives the old value.
    pub fn atomic(self, op: Atomic, operands: &[Bits<'a>]) -> Bits<'a> {
        let args = [&[self.address], operands].concat();
        self.address.code.inst(Op::Atomic(self.space, op), &args, &[operands[0].kind()])[0]
    }

    /// Changes a value of the type of `like` atomically, and gives the old one.
    fn update(self, like: Bits<'a>, change: impl FnOnce(Bits<'a>) -> Bits<'a>) -> Bits<'a> {
        let old = self.load(Order::Volatile, like.kind(), 1)[0].copy();
        like.code.repeat(|| {
            let found = self.atomic(Atomic::CompareExchange, &[old, change(old)]);
            let has_failed = found.differs(old);
            old.set(found);
            has_failed
        });
        old
    }
}

/// `atom`, and `red`, which is the same with no result.
pub fn atomic(step: &Step) -> Lowered {
    step.ignore(SCOPES);
    step.ignore("relaxed acquire release acq_rel noftz");
    step.ignore_cache_hints();
    let first = usize::from(step.name() == "atom");
    let place = step.place(first, step.space())?;
    if place.space == Space::Local {
        return Err("local memory has no atomic operations".into());
    }
    let name = step.required("and or xor cas exch add inc dec min max")?;
    let kind = step.kind(match name {
        "cas" => "b16 b32 b64",
        "and" | "or" | "xor" | "exch" => "b32 b64",
        "inc" | "dec" => "u32",
        "add" => "u32 s32 u64 s64 f32 f64 f16 f16x2 bf16 bf16x2",
        _ => "u32 s32 u64 s64",
    })?;
    let format = Format::of(kind);
    let op = match name {
        "cas" => Atomic::CompareExchange,
        "exch" => Atomic::Exchange,
        "inc" => Atomic::Increment,
        "dec" => Atomic::Decrement,
        "and" => Atomic::Binary(Binary::And),
        "or" => Atomic::Binary(Binary::Or),
        "xor" => Atomic::Binary(Binary::Xor),
        "min" => Atomic::Binary(Binary::Min(sign(kind))),
        "max" => Atomic::Binary(Binary::Max(sign(kind))),
        _ => Atomic::Binary(if format.is_some() { Binary::FloatAdd } else { Binary::Add }),
    };
    let count = step.vector_length();
    let mut olds = Vec::new();
    for (operand, at) in step.vector(first + 1, kind, count)?.into_iter().zip(0..) {
        let place = place.plus(at * kind.bytes());
        olds.push(match format {
            Some(format) if format.is_narrow() => place.update(operand, |old| {
                let pairs = format.unpack(old).into_iter().zip(format.unpack(operand));
                join(&Vec::from_iter(pairs.map(|(a, b)| format.nearest(a + b))))
            }),
            _ if name == "cas" => place.atomic(op, &[operand, step.read(first + 2, kind)?]),
            _ => place.atomic(op, &[operand]),
        });
    }
    if first == 1 { step.write_vector(0, &olds, Sign::Unsigned) } else { Ok(()) }
}

/// `membar`, `fence` and `nanosleep`. One core runs a block, so a fence within it orders nothing.
pub fn fence(step: &Step) -> Lowered {
    let is_wide = if step.name() == "nanosleep" {
        step.required("u32")?;
        step.read(0, WORD).map(|_| false)?
    } else {
        step.ignore("sc acq_rel acquire release");
        match step.has("proxy") {
            true => step.required("alias")? == "alias",
            false => step.required("cta cluster gl gpu sys")? != "cta",
        }
    };
    step.code.inst(if is_wide { Op::Fence } else { Op::Pause }, &[], &[]);
    Ok(())
}
