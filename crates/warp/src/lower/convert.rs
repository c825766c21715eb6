//! `cvt`.

use super::code::{Bits, Like, Real, join};
use super::float::clamp;
use super::rounding::{Format, Mode};
use super::step::{Lowered, Step, WORD, sign, width};
use crate::ir::{Convert, Sign, Type, Unary};
use crate::ptx::{self, Class};

const TYPES: &str =
    "u32 s32 u64 s64 f32 f64 u16 s16 u8 s8 f16 bf16 f16x2 bf16x2 tf32 e4m3x2 e5m2x2";
const SINGLE: ptx::Type = ptx::Type { class: Class::Float, bits: 32 };

pub fn convert(step: &Step) -> Lowered {
    if step.has("pack") {
        return pack(step);
    }
    let (to, from) = (step.required(TYPES)?, step.required(TYPES)?);
    match (ptx::Type::named(to), ptx::Type::named(from)) {
        (Some(to), Some(from)) if !matches!(from.class, Class::Halves | Class::BFloats) => {
            let value = between(step, to, from)?;
            step.write(step.operand(0)?, value, sign(to))
        }
        _ => step.result(match (to, from) {
            ("tf32", "f32") => to_tensor_float(step)?,
            ("e4m3x2" | "e5m2x2", "f32" | "f16x2") => to_eight_bits(step, to == "e4m3x2", from)?,
            ("f16x2", "e4m3x2" | "e5m2x2") => from_eight_bits(step, from == "e4m3x2")?,
            _ => return Err("there is no such conversion".into()),
        }),
    }
}

fn between<'a>(step: &Step<'a>, to: ptx::Type, from: ptx::Type) -> Lowered<Bits<'a>> {
    let (target, source, value) = (Format::of(to), Format::of(from), step.read(1, from)?);
    let is_flushed = [target, source].contains(&Some(Format::Single)) && step.has("ftz");
    let flush = |format: Format, bits| match format {
        Format::Single if is_flushed => format.flush(bits),
        _ => bits,
    };
    let whole = step.choice(if source.is_some() { "rni rzi rmi rpi" } else { "" });
    let real = |format: Format, bits| {
        let real = format.widen(flush(format, bits));
        match whole {
            Some("rni") => real.unary(Unary::Round),
            Some("rmi") => real.unary(Unary::Floor),
            Some("rpi") => real.unary(Unary::Ceil),
            Some(_) if target.is_some() => real.unary(Unary::Trunc),
            _ => real,
        }
    };
    let Some(target) = target else {
        let is_saturated = step.has("sat");
        return match source {
            None if is_saturated => Ok(saturated(value, sign(from), to)),
            None => Ok(value.resize(sign(from), width(to))),
            Some(_) if whole.is_none() => Err("it needs one of .rni .rzi .rmi .rpi".into()),
            Some(source) => Ok(to_integer(real(source, value), sign(to), width(to))),
        };
    };
    let mode = step.find(Mode::named).unwrap_or(Mode::Nearest);
    let is_kept_finite = target.is_narrow() && step.has("satfinite");
    let finish = |bits: Bits<'a>| {
        let is_infinite = || (bits & 0x7fff).equals(target.exponent_mask()).to(Type::B16);
        flush(target, if is_kept_finite { bits - is_infinite() } else { bits })
    };
    let is_clamped = step.instruction.modifiers.contains(&"sat");
    let clamp = clamp(step);
    let round = |source, bits| finish(target.round(clamp(real(source, bits)), mode));
    let is_pair = to.bits > target.width().bits();
    Ok(match source {
        Some(source) if is_pair => {
            join(&[round(source, step.read(2, from)?), round(source, value)])
        }
        Some(source) => round(source, value),
        None if is_pair => return Err("there is no such conversion".into()),
        None => {
            let value = value.resize(sign(from), width(from).max(Type::B32));
            let value =
                if is_clamped { value.max(sign(from), 0).min(sign(from), 1) } else { value };
            match target.is_narrow() && from.bits <= 16 {
                true => target.round(
                    Format::Single.round_integer(value, sign(from), Mode::Nearest).real(),
                    mode,
                ),
                false => target.round_integer(value, sign(from), mode),
            }
        }
    })
}

/// An integer, brought within the range of another type.
fn saturated(mut value: Bits, from: Sign, to: ptx::Type) -> Bits {
    let magnitude_bits = |sign, bits| bits - u32::from(sign == Sign::Signed);
    let kept = magnitude_bits(sign(to), to.bits);
    if from == Sign::Signed && (sign(to) == Sign::Unsigned || to.bits < value.width()) {
        value = value.max(from, if sign(to) == Sign::Signed { u64::MAX << kept } else { 0 });
    }
    if kept < magnitude_bits(from, value.width()) {
        value = value.min(from, (1 << kept) - 1);
    }
    value.resize(from, width(to))
}

/// Towards zero, and saturating. A NaN gives 0 or, if either type has 64 bits, the top bit.
pub fn to_integer(value: Real, sign: Sign, to: Type) -> Bits {
    let mut result = value.0.convert(Convert::FloatToInteger(sign), to.max(Type::B32));
    if to < Type::B32 {
        let class = if sign == Sign::Signed { Class::Signed } else { Class::Unsigned };
        result = saturated(result, sign, ptx::Type { class, bits: to.bits() });
    }
    let is_wide = to == Type::B64 || !value.is_single();
    if is_wide { result.unless(value.is_nan(), result.top_bit()) } else { result }
}

/// `cvt.pack`.
fn pack(step: &Step) -> Lowered {
    step.required("sat")?;
    let (letter, bits) = step.required("u16 s16 u8 s8 u4 s4 u2 s2")?.split_at(1);
    let sign = if letter == "s" { Sign::Signed } else { Sign::Unsigned };
    let bits: u64 = bits.parse().expect("the words end in numbers");

    let [a, b] = step
        .sources(step.kind("s32")?)?
        .map(|it| it.saturate(sign, bits as u32) & ((1 << bits) - 1));
    let packed = a << bits | b;
    step.result(if bits == 16 {
        packed
    } else {
        step.read(3, step.kind("b32")?)? << (2 * bits) | packed
    })
}

/// A single with its last 13 bits clear.
fn to_tensor_float<'a>(step: &Step<'a>) -> Lowered<Bits<'a>> {
    let value = clamp(step)(step.read(1, SINGLE)?.real());
    let rounded = match step.required("rna rn rz")? {
        "rna" => value.0 + 0x1000,
        "rn" => value.0 + 0xfff + (value.0 >> 13 & 1),
        _ => value.0,
    } & !0x1fff;
    let is_too_large = step.has("satfinite").then(|| rounded.real().is_infinite());
    let rounded = is_too_large.map_or(rounded, |it| rounded.unless(it, rounded - 0x2000));
    Ok(rounded.unless(value.is_nan(), 0x7fff_e000))
}

fn to_eight_bits<'a>(step: &Step<'a>, is_e4m3: bool, from: &str) -> Lowered<Bits<'a>> {
    step.required("rn")?;
    step.required("satfinite")?;
    let (fraction, bias, largest) = if is_e4m3 { (3, 7, 448.0) } else { (2, 15, 57344.0) };
    let values = match from {
        "f32" => step.sources::<2>(SINGLE)?.into_iter().rev().map(Real).collect(),
        _ => Format::Half.unpack(step.read(1, WORD)?),
    };
    let bytes = values.into_iter().map(clamp(step)).map(|value| {
        let (size, dropped) = (value.abs().at_most(largest), 23 - fraction);
        let rounded = (size.0 + ((1 << (dropped - 1)) - 1) + (size.0 >> dropped & 1)) >> dropped;
        let normal = rounded - ((127 - bias) << fraction);
        // Adding a number whose last bit is worth the least subnormal rounds to a count of those.
        let least_normal = 1.0 / (1u64 << (bias - 1)) as f64;
        let anchor = (least_normal * (1u64 << dropped) as f64).like(size);
        let bits = normal.unless(size.less(least_normal), (size + anchor).0 - anchor.0);
        (bits | value.sign().0 >> 24).unless(value.is_nan(), 0x7f).to(Type::B8)
    });
    Ok(join(&Vec::from_iter(bytes)))
}

fn from_eight_bits<'a>(step: &Step<'a>, is_e4m3: bool) -> Lowered<Bits<'a>> {
    step.required("rn")?;
    let (bytes, clamp) =
        (step.read(1, ptx::Type { bits: 16, ..WORD })?.parts(Type::B8), clamp(step));
    let half = |byte| Format::Half.nearest(clamp(widen_eight_bits(byte, is_e4m3)));
    Ok(join(&Vec::from_iter(bytes.into_iter().map(half))))
}

pub fn widen_eight_bits(byte: Bits, is_e4m3: bool) -> Real {
    let bits = byte.to(Type::B16);
    if !is_e4m3 {
        return Format::Half.widen(bits << 8);
    }
    // As a half's bits they are 256 times too small, since its exponent has a larger bias.
    let value = Format::Half.widen((bits & 0x80) << 8 | (bits & 0x7f) << 7) * 256.0;
    value.unless((bits & 0x7f).equals(0x7f), f64::NAN)
}
