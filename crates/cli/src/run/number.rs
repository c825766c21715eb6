//! Numbers, typed by a kernel's parameter.

use anyhow::{Context, Result, bail, ensure};
use offhand::untyped::{Number, complex_part};
use offhand::{Parameter, Scalar, Type};

use crate::npy::{Dtype, Layout};

/// The bytes of a parameter's value. Commas separate the parts of a vector or a complex number.
pub fn parse(text: &str, parameter: &Parameter) -> Result<Vec<u8>> {
    if let Some((text, dtype)) = text.split_once(':') {
        let dtype: Dtype = dtype.parse()?;
        let bytes = numbers(text, dtype.number().expect("a type with a name is a number").1)?;
        let shape = vec![bytes.len().div_ceil(dtype.bytes)];
        Layout { dtype, shape, bytes: bytes.len() }.check_is(parameter)?;
        return Ok(bytes);
    }
    let (scalar, count) = match (parameter.element, complex_part(parameter)) {
        (one @ (Type::Scalar(_) | Type::Integer(_)), _) => return number(text, one),
        (Type::Vector(scalar, count), _) => (scalar, count),
        (_, Some(part)) => (part, 2),
        _ => bail!("that does not give the number's type; add it, as in 2:float32 or 1,2:int32"),
    };
    ensure!(text.split(',').count() == count, "give {count} numbers, with commas between them");
    numbers(text, scalar)
}

fn numbers(text: &str, scalar: Scalar) -> Result<Vec<u8>> {
    let parts: Result<Vec<_>> =
        text.split(',').map(|part| number(part, Type::Scalar(scalar))).collect();
    Ok(parts?.concat())
}

fn number(text: &str, wanted: Type) -> Result<Vec<u8>> {
    use Scalar::*;
    let text = text.trim();
    let number = match wanted.scalar() {
        Some(Bool) => match text {
            "true" | "1" => Number::Integer(1),
            "false" | "0" => Number::Integer(0),
            _ => bail!("give true, false, 1 or 0"),
        },
        // Going through f64 would round twice.
        Some(F32) => float(text, text.parse::<f32>().ok().map(f64::from))?,
        Some(F16 | Bf16 | F64) => float(text, text.parse().ok())?,
        // What is no integer is refused as a float is, with the type's range.
        _ => integer(text).map_or(Number::Float(f64::NAN), Number::Integer),
    };
    Ok(number.to_bytes(wanted)?.into_vec())
}

fn float(text: &str, parsed: Option<f64>) -> Result<Number> {
    let value = parsed.context("that is not a number")?;
    let is_named = !text.contains(|c: char| c.is_ascii_digit());
    ensure!(value.is_finite() || is_named, "that is too large for the type");
    Ok(Number::Float(value))
}

fn integer(text: &str) -> Option<i128> {
    match text.split_once("0x") {
        Some((sign @ ("" | "-" | "+"), digits)) if !digits.starts_with(['-', '+']) => {
            i128::from_str_radix(&format!("{sign}{digits}"), 16).ok()
        }
        _ => text.parse().ok(),
    }
}
