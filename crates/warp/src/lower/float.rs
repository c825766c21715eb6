//! Arithmetic on floats of every format, alone and in pairs.

use super::code::{Bits, Like, Real, join};
use super::math::{quick, single};
use super::rounding::{Format, Mode, narrow_fma};
use super::step::{Lowered, Step};
use crate::ir::{Binary, Inexact, Op, Type};
use crate::ptx;

const FLOATS: &str = "f32 f64 f16 f16x2 bf16 bf16x2";

/// How an instruction reads and writes its floats.
#[derive(Clone, Copy)]
pub struct Floats<'s, 'a> {
    step: &'s Step<'a>,
    kind: ptx::Type,
    format: Format,
    is_flushed: bool,
}

impl<'s, 'a> Floats<'s, 'a> {
    /// `None` if the type is not a float's. It takes `.ftz`.
    pub fn of(step: &'s Step<'a>, kind: ptx::Type) -> Option<Self> {
        Some(Self { step, kind, format: Format::of(kind)?, is_flushed: step.has("ftz") })
    }

    fn among(step: &'s Step<'a>, types: &str) -> Lowered<Self> {
        Ok(Self::of(step, step.kind(types)?).expect("the types are floats"))
    }

    pub fn flush(self, bits: Bits<'a>) -> Bits<'a> {
        if self.is_flushed { self.format.flush(bits) } else { bits }
    }

    /// The operands after the first: once, or once for each half.
    fn parts<const N: usize>(self) -> Lowered<Vec<[Bits<'a>; N]>> {
        let parts = self.step.sources::<N>(self.kind)?.map(|it| it.parts(self.format.width()));
        Ok((0..parts[0].len()).map(|at| parts.each_ref().map(|it| self.flush(it[at]))).collect())
    }

    pub fn sources<const N: usize>(self) -> Lowered<Vec<[Real<'a>; N]>> {
        Ok(self.parts()?.into_iter().map(|it| it.map(|it| self.format.widen(it))).collect())
    }

    /// Writes what `op` makes of the sources.
    fn compute<const N: usize>(self, op: impl Fn([Real<'a>; N]) -> Real<'a>) -> Lowered {
        let result = |sources| self.flush(self.format.nearest(op(sources)));
        self.step.result(join(&Vec::from_iter(self.sources()?.into_iter().map(result))))
    }
}

/// Takes `.sat` or `.relu`, and gives what they do to a result.
pub fn clamp<'a>(step: &Step) -> fn(Real<'a>) -> Real<'a> {
    match step.choice("sat relu") {
        None => |value| value,
        Some("sat") => |value| saturate(value),
        Some(_) => |value| value.unless(value.0.is_negative() & !value.is_nan(), 0.0),
    }
}

/// To between 0 and 1. A NaN gives 0.
pub fn saturate(value: Real) -> Real {
    0.0.like(value).unless(value.greater(0.0), value.at_most(1.0))
}

/// An operation of IEEE 754, which has one, two or three operands.
pub fn rounded<'a>(mode: Mode, op: Inexact, operands: &[Real<'a>]) -> Real<'a> {
    let a = operands[0];
    match (mode, op) {
        (Mode::Directed(rounding), _) => {
            let args = Vec::from_iter(operands.iter().map(|it| it.0));
            a.0.code.inst(Op::Rounded(rounding, op), &args, &[a.0.kind()])[0].real()
        }
        (_, Inexact::Add) => a + operands[1],
        (_, Inexact::Mul) => a * operands[1],
        (_, Inexact::Div) => a / operands[1],
        (_, Inexact::Sqrt) => a.sqrt(),
        (_, Inexact::Fma) => a.fma(operands[1], operands[2]),
    }
}

/// `add`, `sub`, `mul`, `fma`, `mad`, `div`, `rcp` and `sqrt`.
pub fn arithmetic(step: &Step) -> Lowered {
    let is_division = matches!(step.name(), "div" | "rcp" | "sqrt");
    let floats = Floats::among(step, if is_division { "f32 f64" } else { FLOATS })?;
    let is_narrow = floats.format.is_narrow();
    let mode = step.find(|word| Mode::named(word).filter(|it| !is_narrow || *it == Mode::Nearest));
    let (mode, clamp) = (mode.unwrap_or(Mode::Nearest), clamp(step));
    let is_quick = is_division && step.choice("approx full") == Some("approx");
    match step.name() {
        "sub" if mode == Mode::Nearest => floats.compute(|[a, b]| clamp(a - b)),
        "sub" => floats.compute(|[a, b]| clamp(rounded(mode, Inexact::Add, &[a, -b]))),
        "add" => floats.compute::<2>(|it| clamp(rounded(mode, Inexact::Add, &it))),
        "mul" => floats.compute::<2>(|it| clamp(rounded(mode, Inexact::Mul, &it))),
        "div" if is_quick => floats.compute(|[a, b]| quick::divide(a, b)),
        "div" => floats.compute::<2>(|it| rounded(mode, Inexact::Div, &it)),
        "rcp" => floats.compute(|[a]| rounded(mode, Inexact::Div, &[1.0.like(a), a])),
        "sqrt" => floats.compute::<1>(|it| rounded(mode, Inexact::Sqrt, &it)),
        _ if is_narrow => floats.compute(|[a, b, c]| clamp(narrow_fma(a, b, c))),
        _ => floats.compute::<3>(|it| clamp(rounded(mode, Inexact::Fma, &it))),
    }
}

/// `min` and `max`.
pub fn extreme(step: &Step) -> Lowered {
    let floats = Floats::among(step, FLOATS)?;
    let op = if step.name() == "min" { Binary::FloatMin } else { Binary::FloatMax };
    let (keeps_nan, is_of_sizes) = (step.has("NaN"), step.has("xorsign") && step.has("abs"));
    floats.compute(|[a, b]| {
        let mut result = match is_of_sizes {
            true => Real(a.abs().binary(op, b.abs()).0 | Real(a.0 ^ b.0).sign().0),
            false => a.binary(op, b),
        };
        if keeps_nan {
            result = result.unless(a.is_nan() | b.is_nan(), f64::NAN);
        }
        result
    })
}

/// `abs`, `neg` and `copysign`.
pub fn change_sign(step: &Step) -> Lowered {
    if step.name() == "copysign" {
        return Floats::among(step, "f32 f64")?.compute(|[a, b]| b.with_sign_of(a));
    }
    let floats = Floats::among(step, FLOATS)?;
    let results = floats.parts()?.into_iter().map(|[a]| match (step.name(), a.kind()) {
        ("abs", Type::B16) => a & 0x7fff,
        (_, Type::B16) => a ^ 0x8000,
        ("abs", _) => a.real().abs().0,
        _ => (-a.real()).0,
    });
    step.result(join(&Vec::from_iter(results)))
}

/// `ex2`, `lg2`, `sin`, `cos`, `tanh` and `rsqrt`.
pub fn approximate(step: &Step) -> Lowered {
    step.required("approx")?;
    let mut floats = Floats::among(
        step,
        match step.name() {
            "ex2" | "tanh" => "f32 f16 f16x2 bf16 bf16x2",
            "rsqrt" => "f32 f64",
            _ => "f32",
        },
    )?;
    match step.name() {
        "ex2" if floats.is_flushed && floats.format == Format::Single => {
            floats.is_flushed = false;
            floats.compute(|[a]| quick::flushed_exp2(a))
        }
        "ex2" => floats.compute(|[a]| quick::exp2(a)),
        "lg2" => floats.compute(|[a]| quick::log2(a)),
        "sin" => floats.compute(|[a]| quick::sine(a, 0)),
        "cos" => floats.compute(|[a]| quick::sine(a, 1)),
        "tanh" => floats.compute(|[a]| single::tanh(a)),
        _ => floats.compute(|[a]| 1.0 / a.sqrt()),
    }
}
