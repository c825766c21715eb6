//! Comparisons and selections.

use super::code::{Bits, Like, Real, join};
use super::float::Floats;
use super::rounding::Format;
use super::step::{Lowered, PRED, Step, sign, width};
use crate::ir::{Compare, Sign, Type};

const VALUES: &str = "s32 u32 s64 u64 f32 b32 b64 f64 s16 u16 b16";
const COMPARED: &str = "s32 u32 s64 u64 f32 b32 b64 f64 s16 u16 b16 f16 bf16 f16x2 bf16x2";

/// Compares integers by `eq`, `lt`, `hs` and the like.
pub fn integers<'a>(name: &str, sign: Sign, a: Bits<'a>, b: Bits<'a>) -> Bits<'a> {
    let sign = if matches!(name, "lo" | "ls" | "hi" | "hs") { Sign::Unsigned } else { sign };
    match name {
        "eq" => a.equals(b),
        "ne" => a.differs(b),
        "lt" | "lo" => a.less(sign, b),
        "le" | "ls" => a.compare(Compare::LessOrEqual(sign), b),
        "gt" | "hi" => b.less(sign, a),
        _ => b.compare(Compare::LessOrEqual(sign), a),
    }
}

fn floats<'a>(name: &str, Real(a): Real<'a>, Real(b): Real<'a>) -> Bits<'a> {
    let (op, a, b) = match name {
        "eq" | "neu" => (Compare::FloatEqual, a, b),
        "ne" | "equ" => (Compare::FloatNotEqual, a, b),
        "lt" | "geu" => (Compare::FloatLess, a, b),
        "le" | "gtu" => (Compare::FloatLessOrEqual, a, b),
        "gt" | "leu" => (Compare::FloatLess, b, a),
        "ge" | "ltu" => (Compare::FloatLessOrEqual, b, a),
        _ => (Compare::FloatOrdered, a, b),
    };
    if name.ends_with('u') || name == "nan" { !a.compare(op, b) } else { a.compare(op, b) }
}

/// `set` and `setp`.
pub fn set<'a>(step: &Step<'a>) -> Lowered {
    let results = "u32 s32 f32 u16 s16 f16 bf16 f16x2 bf16x2";
    let result = if step.name() == "set" { step.kind(results)? } else { PRED };
    let kind = step.kind(COMPARED)?;
    // One outcome, or one for each half.
    let outcomes = match Floats::of(step, kind) {
        None => {
            let [a, b] = step.sources(kind)?;
            vec![integers(step.required("eq ne lt le gt ge lo ls hi hs")?, sign(kind), a, b)]
        }
        Some(of) => {
            let name = step.required("eq ne lt le gt ge equ neu ltu leu gtu geu num nan")?;
            of.sources()?.into_iter().map(|[a, b]| floats(name, a, b)).collect()
        }
    };
    let op = step.choice("and or xor");
    let other = op.map(|_| step.read(3, PRED)).transpose()?;
    let combine = |outcome: Bits<'a>| match op.zip(other) {
        None => outcome,
        Some(("and", other)) => outcome & other,
        Some(("or", other)) => outcome | other,
        Some((_, other)) => outcome ^ other,
    };
    if result == PRED {
        let second = || combine(outcomes.get(1).copied().unwrap_or_else(|| !outcomes[0]));
        return step.result_pair(combine(outcomes[0]), second);
    }
    let each = if outcomes.len() == 2 { Type::B16 } else { width(result) };
    let truth = Format::of(result).map_or(u64::MAX, Format::one);
    let number = |it: &Bits<'a>| step.code.constant(each, 0).unless(combine(*it), truth);
    step.result(join(&Vec::from_iter(outcomes.iter().map(number))))
}

/// `selp` and `slct`.
pub fn select(step: &Step) -> Lowered {
    let [a, b] = step.sources(step.kind(VALUES)?)?;
    if step.name() == "selp" {
        return step.result(b.unless(step.read(3, PRED)?, a));
    }
    let kind = step.kind("s32 f32")?;
    let c = step.read(3, kind)?;
    let is_first = match Floats::of(step, kind) {
        Some(of) => floats("ge", of.flush(c).real(), 0.0.like(c.real())),
        None => !c.is_negative(),
    };
    step.result(b.unless(is_first, a))
}

/// `testp`. A zero counts as normal.
pub fn classify(step: &Step) -> Lowered {
    let a = step.read(1, step.kind("f32 f64")?)?.real();
    let is_subnormal = || a.abs().less(a.least_normal()) & !a.equals(0.0);
    step.result(match step.required("finite infinite number notanumber normal subnormal")? {
        "finite" => a.is_finite(),
        "infinite" => a.is_infinite(),
        "number" => !a.is_nan(),
        "notanumber" => a.is_nan(),
        "normal" => a.is_finite() & !is_subnormal(),
        _ => is_subnormal(),
    })
}
