//! Integer arithmetic.

use super::code::{Bits, join};
use super::step::{Lowered, Step, WORD, sign, width};
use crate::ir::{Binary, Sign, Type};
use crate::ptx;

pub const INTEGERS: &str = "s32 u32 s64 u64 s16 u16";

/// `a + b` or `a - b`, with the carry, the saturation and the flag that the instruction asks for.
fn accumulate<'a>(step: &Step<'a>, kind: ptx::Type, a: Bits<'a>, b: Bits<'a>) -> Lowered {
    let is_difference = step.name().starts_with("sub");
    let combine = |a: Bits<'a>, b| if is_difference { a - b } else { a + b };
    if (kind.bits, sign(kind)) == (32, Sign::Signed) && step.has("sat") {
        let [a, b] = [a, b].map(|it| it.resize(Sign::Signed, Type::B64));
        return step.result(combine(a, b).saturate(Sign::Signed, 32).to(Type::B32));
    }
    let carries = |before: Bits<'a>, after: Bits<'a>| match is_difference {
        true => before.below(after),
        false => after.below(before),
    };
    // A GPU subtracts by adding the complement, so its flag is set where there is no borrow.
    let flag = |carry: Bits<'a>| if is_difference { !carry } else { carry };
    let partial = combine(a, b);
    let carry_in = step.name().ends_with('c').then(|| flag(step.frame.carry).to(width(kind)));
    let whole = carry_in.map_or(partial, |carry| combine(partial, carry));
    if step.has("cc") {
        let carry = flag(carries(a, partial) | carries(partial, whole));
        step.write_register(step.frame.carry, carry, Sign::Unsigned)?;
    }
    step.result(whole)
}

/// Applies `op` to each half of `.u16x2` or `.s16x2`, or gives `None` for another type.
fn by_halves<'a>(
    step: &Step<'a>,
    op: impl Fn(Sign, Bits<'a>, Bits<'a>) -> Bits<'a>,
) -> Option<Lowered> {
    let sign = if step.choice("u16x2 s16x2")? == "s16x2" { Sign::Signed } else { Sign::Unsigned };
    Some(step.sources(WORD).and_then(|words| {
        let [a, b] = words.map(|word| word.parts(Type::B16));
        step.result(join(&[op(sign, a[0], b[0]), op(sign, a[1], b[1])]))
    }))
}

/// `add`, `addc`, `sub` and `subc`.
pub fn sum(step: &Step) -> Lowered {
    if step.name() == "add"
        && let Some(done) = by_halves(step, |_, a, b| a + b)
    {
        return done;
    }
    let kind = step.kind(INTEGERS)?;
    let [a, b] = step.sources(kind)?;
    accumulate(step, kind, a, b)
}

/// `mul`, `mad`, `madc`, `mul24` and `mad24`.
pub fn product(step: &Step) -> Lowered {
    let is_short = step.name().ends_with("24");
    let mut kind = step.kind(if is_short { "u32 s32" } else { INTEGERS })?;
    let (sign, [a, b]) = (sign(kind), step.sources(kind)?);
    let product =
        match step.required(if is_short || kind.bits == 64 { "lo hi" } else { "lo hi wide" })? {
            "lo" if is_short => a.field(sign, 0, 24) * b.field(sign, 0, 24),
            "hi" if is_short => (a << 8).binary(Binary::MulHigh(sign), b << 8),
            "lo" => a * b,
            "hi" => a.binary(Binary::MulHigh(sign), b),
            _ => {
                kind.bits *= 2;
                a.resize(sign, width(kind)) * b.resize(sign, width(kind))
            }
        };
    match step.name().starts_with("mad") {
        true => accumulate(step, kind, product, step.read(3, kind)?),
        false => step.result(product),
    }
}

/// `div`, `rem`, `abs`, `neg` and `sad`.
pub fn other(step: &Step) -> Lowered {
    let kind = step.kind(INTEGERS)?;
    let (sign, a) = (sign(kind), step.read(1, kind)?);
    step.result(match step.name() {
        "div" => a.binary(Binary::Div(sign), step.read(2, kind)?),
        "rem" => a.binary(Binary::Rem(sign), step.read(2, kind)?),
        "abs" => a.abs(),
        "neg" => -a,
        _ => {
            let [_, b, c] = step.sources(kind)?;
            a.max(sign, b) - a.min(sign, b) + c
        }
    })
}

/// `min` and `max`.
pub fn extreme<'a>(step: &Step<'a>) -> Lowered {
    let is_rectified = step.has("relu");
    let op = |sign, a: Bits<'a>, b| {
        let extreme = if step.name() == "min" { a.min(sign, b) } else { a.max(sign, b) };
        if is_rectified { extreme.max(sign, 0) } else { extreme }
    };
    by_halves(step, op).unwrap_or_else(|| {
        let kind = step.kind(INTEGERS)?;
        let [a, b] = step.sources(kind)?;
        step.result(op(sign(kind), a, b))
    })
}

/// `dp4a` and `dp2a`.
pub fn dot_product(step: &Step) -> Lowered {
    let signs = [sign(step.kind("u32 s32")?), sign(step.kind("u32 s32")?)];
    let [a, b, c] = step.sources(WORD)?;
    let (count, first) = match step.name() {
        "dp4a" => (4, 0),
        _ => (2, if step.required("lo hi")? == "hi" { 2 } else { 0 }),
    };
    let bits = 32 / count;
    let term = |at| a.field(signs[0], at * bits, bits) * b.field(signs[1], (first + at) * 8, 8);
    step.result((0..count).fold(c, |sum, at| sum + term(at)))
}
