//! Numbers with no size of their own, which take a parameter's.

use std::cmp::Ordering;

use half::{bf16, f16};
use offhand_compile::parameter::{Scalar, Type};
use offhand_core::refuse;
use smallvec::SmallVec;

use crate::Result;

/// The bytes of one value.
pub type ValueBytes = SmallVec<[u8; 32]>;

/// A number from a language, or a command line, that does not size its numbers.
///
/// ```
/// # use offhand_runtime::{Scalar, Type, untyped::Number};
/// let byte = Type::Scalar(Scalar::U8);
/// assert_eq!(*Number::Integer(200).to_bytes(byte)?, [200]);
/// assert!(Number::Integer(300).to_bytes(byte).is_err());
/// # Ok::<(), offhand_host::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Number {
    /// It suits any type whose range holds it. A `bool` is 0 or 1.
    Integer(i128),
    /// It suits only floating-point types, and is rounded to them.
    Float(f64),
}

impl Number {
    /// Its bytes as a value of this type, or as one element of a vector. If it does not fit, the
    /// error says what would.
    #[inline]
    pub fn to_bytes(self, wanted: Type) -> Result<ValueBytes> {
        use Scalar::*;
        let Some(scalar) = wanted.scalar() else {
            refuse!(ArgumentMismatch, "that does not give the number's type");
        };
        macro_rules! float {
            ($from_integer:expr, $from_float:expr) => {{
                let (value, is_finite) = match self {
                    Self::Integer(whole) => ($from_integer(whole), true),
                    Self::Float(float) => ($from_float(float), float.is_finite()),
                };
                if is_finite && !value.is_finite() {
                    refuse!(ArgumentMismatch, "that is too large for the type");
                }
                Ok(ValueBytes::from_slice(&value.to_ne_bytes()))
            }};
        }
        let (bytes, half) = (scalar.bytes(), 1i128 << (8 * scalar.bytes() - 1));
        match scalar {
            _ if matches!(wanted, Type::Integer(_)) => self.within(-half, 2 * half - 1, bytes),
            Bool => self.within(0, 1, bytes),
            I8 | I16 | I32 | I64 => self.within(-half, half - 1, bytes),
            U8 | U16 | U32 | U64 => self.within(0, 2 * half - 1, bytes),
            F16 => float!(|it| f16::from_f32(to_odd(it as f64)), |it| f16::from_f32(to_odd(it))),
            Bf16 => float!(|it| bf16::from_f32(to_odd(it as f64)), |it| bf16::from_f32(to_odd(it))),
            F32 => float!(|whole| whole as f32, |float| float as f32),
            F64 => float!(|whole| whole as f64, f64::from),
        }
    }

    #[inline]
    fn within(self, least: i128, most: i128, bytes: usize) -> Result<ValueBytes> {
        match self {
            Self::Integer(whole) if (least..=most).contains(&whole) => {
                let start = if cfg!(target_endian = "big") { size_of::<i128>() - bytes } else { 0 };
                Ok(ValueBytes::from_slice(&whole.to_ne_bytes()[start..][..bytes]))
            }
            _ => refuse!(ArgumentMismatch, "give a whole number from {least} to {most}"),
        }
    }
}

/// Rounds to the neighbour whose last bit is set, so that rounding again to fewer bits gives the
/// nearest value. `half`'s own conversions from `f64` can miss it.
fn to_odd(exact: f64) -> f32 {
    let nearest = exact as f32;
    if nearest.to_bits() & 1 == 1 {
        return nearest;
    }
    match exact.partial_cmp(&nearest.into()) {
        Some(Ordering::Less) => nearest.next_down(),
        Some(Ordering::Greater) => nearest.next_up(),
        _ => nearest,
    }
}
