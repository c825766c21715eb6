//! The video instructions, which compute on the bytes and the halves of words.

use super::code::Bits;
use super::compare;
use super::step::{Lowered, Step, WORD, sign};
use crate::ir::{Sign, Type};
use crate::ptx::Operand;

/// What an instruction does to two signed numbers, which have room for the result.
struct Operation<'a> {
    name: &'a str,
    /// A comparison, or how a shift limits its count.
    mode: &'a str,
    /// Those of the result, and of the two sources.
    signs: [Sign; 3],
    is_saturated: bool,
}

impl<'a> Operation<'a> {
    fn of(step: &Step<'a>) -> Lowered<Self> {
        let (name, next) =
            (step.name().trim_end_matches(['2', '4']), || step.kind("u32 s32").map(sign));
        let mode = match name {
            "vset" => step.required("eq ne lt le gt ge")?,
            "vshl" | "vshr" => step.required("clamp wrap")?,
            _ => "",
        };
        let signs = [if name == "vset" { Sign::Unsigned } else { next()? }, next()?, next()?];
        Ok(Self { name, mode, signs, is_saturated: step.has("sat") })
    }

    fn apply(&self, a: Bits<'a>, b: Bits<'a>, result_bits: u32) -> Bits<'a> {
        let count =
            || if self.mode == "clamp" { b.min(Sign::Unsigned, 32) } else { b & 31 }.to(Type::B32);
        let result = match self.name {
            "vadd" => a + b,
            "vsub" => a - b,
            "vavrg" => (a + b + (!(a + b).is_negative()).to(a.kind())).shift_right(Sign::Signed, 1),
            "vabsdiff" => (a - b).abs(),
            "vmin" => a.min(Sign::Signed, b),
            "vmax" => a.max(Sign::Signed, b),
            // The intermediate result has 34 bits.
            "vshl" => (a << count()).field(Sign::Signed, 0, 34),
            "vshr" => a.shift_right(Sign::Signed, count()),
            _ => compare::integers(self.mode, Sign::Signed, a, b).to(a.kind()),
        };
        if self.is_saturated { result.saturate(self.signs[0], result_bits) } else { result }
    }
}

/// A width and some digits: 8 and `[0, 1]` for `.b10`.
type Selector = (u32, Vec<u32>);

/// An operand without its selector, and the selector.
fn selected<'a>(step: &Step<'a>, at: usize) -> Lowered<(Operand<'a>, Option<Selector>)> {
    let (name, selector) = match step.operand(at)? {
        Operand::Part(name, selector) if selector.len() > 1 => (name, selector),
        operand => return Ok((operand.clone(), None)),
    };
    let digits = selector[1..].chars().rev().map(|digit| digit.to_digit(8)).collect();
    match (selector.as_bytes()[0], digits) {
        (b'b', Some(digits)) => Ok((Operand::Name(name), Some((8, digits)))),
        (b'h', Some(digits)) => Ok((Operand::Name(name), Some((16, digits)))),
        _ => Err(bad_selector()),
    }
}

fn bad_selector() -> String {
    "an operand has a bad selector".into()
}

fn merge<'a>(word: Bits<'a>, field: Bits<'a>, start: u32, bits: u32) -> Bits<'a> {
    let mask = ((1u64 << bits) - 1) << start;
    word & !mask | field << u64::from(start) & mask
}

/// `vadd` and the like.
pub fn scalar(step: &Step) -> Lowered {
    let operation = Operation::of(step)?;
    let field = |at| match selected(step, at)? {
        (operand, None) => Ok((operand, 0, 32)),
        (operand, Some((bits, digits))) => match digits[..] {
            [digit] if digit * bits < 32 => Ok((operand, digit * bits, bits)),
            _ => Err(bad_selector()),
        },
    };
    let source = |at: usize| {
        let ((operand, start, bits), sign) = (field(at)?, operation.signs[at]);
        step.value(&operand, WORD).map(|it| it.field(sign, start, bits).resize(sign, Type::B64))
    };
    let (destination, start, bits) = field(0)?;
    let (result, sign) = (operation.apply(source(1)?, source(2)?, bits), operation.signs[0]);
    let third = || step.read(3, WORD).map(|it| it.resize(sign, Type::B64));
    let result = match step.choice("add min max") {
        None if bits == 32 => result,
        None => merge(third()?, result, start, bits),
        Some("add") => result + third()?,
        Some("min") => result.min(Sign::Signed, third()?),
        Some(_) => result.max(Sign::Signed, third()?),
    };
    step.write(&destination, result.to(Type::B32), Sign::Unsigned)
}

/// `vadd2`, `vadd4` and the like.
pub fn packed(step: &Step) -> Lowered {
    let operation = Operation::of(step)?;
    let (count, bits) = if step.name().ends_with('2') { (2, 16) } else { (4, 8) };
    // The digits are the fields that are written, or those of both sources that are read.
    let fields = |at: usize| {
        let (operand, selector) = selected(step, at)?;
        let first = if at == 2 { count } else { 0 };
        let (width, digits) = selector.unwrap_or_else(|| (bits, (first..first + count).collect()));
        let (lengths, end) = if at == 0 { (1..=count, count) } else { (count..=count, 2 * count) };
        let fits = lengths.contains(&(digits.len() as u32)) && digits.iter().all(|it| *it < end);
        if width == bits && fits { Ok((operand, digits)) } else { Err(bad_selector()) }
    };
    let ((destination, written), (a, from_a), (b, from_b)) = (fields(0)?, fields(1)?, fields(2)?);
    let (words, is_summed) = ([step.value(&a, WORD)?, step.value(&b, WORD)?], step.has("add"));
    let source = |sign, at: u32| words[(at / count) as usize].field(sign, at % count * bits, bits);
    let result = written.into_iter().fold(step.read(3, WORD)?, |word, at| {
        let ([_, sign_a, sign_b], index) = (operation.signs, at as usize);
        let field =
            operation.apply(source(sign_a, from_a[index]), source(sign_b, from_b[index]), bits);
        if is_summed { word + field } else { merge(word, field, at * bits, bits) }
    });
    step.write(&destination, result, Sign::Unsigned)
}
