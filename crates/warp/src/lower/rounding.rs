//! The formats of floats, and rounding into them.
//!
//! Every mode but the nearest starts from the nearest, and steps to a neighbour if the exact value
//! lies on the wrong side.

use super::code::{Bits, Real};
use crate::ir::{Compare, Convert, Rounding, Sign, Type};
use crate::ptx::{self, Class};

#[derive(Clone, Copy, PartialEq)]
pub enum Format {
    Half,
    BFloat,
    Single,
    Double,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Mode {
    Nearest,
    Directed(Rounding),
    /// To the neighbour whose last bit is set. A second rounding, to fewer bits, is then right.
    Odd,
}

impl Mode {
    /// Reads `rn`, `rz`, `rm` or `rp`.
    pub fn named(name: &str) -> Option<Self> {
        Some(match name {
            "rn" => Self::Nearest,
            "rz" => Self::Directed(Rounding::TowardZero),
            "rm" => Self::Directed(Rounding::Down),
            "rp" => Self::Directed(Rounding::Up),
            _ => return None,
        })
    }

    /// The two predicates say whether `nearest` is larger in size than the exact value, or smaller.
    pub fn adjust<'a>(self, nearest: Bits<'a>, is_over: Bits<'a>, is_under: Bits<'a>) -> Bits<'a> {
        let inward = || nearest - is_over.to(nearest.kind());
        let outward = || nearest + is_under.to(nearest.kind());
        match self {
            Self::Nearest => nearest,
            Self::Directed(Rounding::TowardZero) => inward(),
            Self::Directed(Rounding::Down) => inward().unless(nearest.is_negative(), outward()),
            Self::Directed(Rounding::Up) => outward().unless(nearest.is_negative(), inward()),
            Self::Odd => inward() | (is_over | is_under).to(nearest.kind()),
        }
    }
}

impl Format {
    /// That of a type, or of each half of it.
    pub fn of(kind: ptx::Type) -> Option<Self> {
        Some(match (kind.class, kind.bits) {
            (Class::Float, 16) | (Class::Halves, _) => Self::Half,
            (Class::BFloat | Class::BFloats, _) => Self::BFloat,
            (Class::Float, 32) => Self::Single,
            (Class::Float, _) => Self::Double,
            _ => return None,
        })
    }

    pub fn is_narrow(self) -> bool {
        matches!(self, Self::Half | Self::BFloat)
    }

    pub fn width(self) -> Type {
        [Type::B16, Type::B16, Type::B32, Type::B64][self as usize]
    }

    /// The bits of 1.0.
    pub fn one(self) -> u64 {
        [0x3c00, 0x3f80, 0x3f80_0000, 0x3ff0 << 48][self as usize]
    }

    /// The bits of the exponent, which are also those of infinity.
    pub fn exponent_mask(self) -> u64 {
        [0x7c00, 0x7f80, 0x7f80_0000, 0x7ff0 << 48][self as usize]
    }

    /// Makes a subnormal number a zero of its sign.
    pub fn flush(self, bits: Bits) -> Bits {
        bits.unless((bits & self.exponent_mask()).equals(0), bits & bits.top_bit())
    }

    /// Its value as a float that the IR can compute with.
    pub fn widen(self, bits: Bits) -> Real {
        Real(match self {
            Self::Half => bits.convert(Convert::HalfToFloat, Type::B32),
            Self::BFloat => bits.to(Type::B32) << 16,
            Self::Single | Self::Double => bits,
        })
    }

    /// The value of each number that is packed in `bits`.
    pub fn unpack(self, bits: Bits) -> Vec<Real> {
        bits.parts(self.width()).into_iter().map(|part| self.widen(part)).collect()
    }

    pub fn nearest(self, value: Real) -> Bits {
        self.round(value, Mode::Nearest)
    }

    pub fn round(self, mut value: Real, mode: Mode) -> Bits {
        if self.is_narrow() && !value.is_single() {
            value = Self::Single.round(value, Mode::Odd).real();
        }
        let nearest = match self {
            Self::Half => value.0.convert(Convert::FloatToHalf, Type::B16),
            Self::BFloat => {
                let rounded = (value.0 + 0x7fff + (value.0 >> 16 & 1)) >> 16;
                rounded.unless(value.is_nan(), 0x7fff).to(Type::B16)
            }
            Self::Single | Self::Double => value.to(self.width()).0,
        };
        if mode == Mode::Nearest || nearest.width() >= value.0.width() {
            return nearest;
        }
        let (size, exact) = (self.widen(nearest).to(value.0.kind()).abs(), value.abs());
        mode.adjust(nearest, size.greater(exact), size.less(exact))
    }

    /// From an integer of 32 or 64 bits.
    pub fn round_integer(self, value: Bits, sign: Sign, mode: Mode) -> Bits {
        if self.is_narrow() {
            return self.round(Self::Single.round_integer(value, sign, Mode::Odd).real(), mode);
        }
        let nearest = value.convert(Convert::IntegerToFloat(sign), self.width());
        if mode == Mode::Nearest || nearest.width() > value.width() {
            return nearest;
        }
        let size = |it| if sign == Sign::Signed { Bits::abs(it) } else { it };
        let back = size(nearest.convert(Convert::FloatToInteger(sign), value.kind()));
        // The way back saturates, which would hide that the largest integer was rounded up.
        let past = value.top_bit() as f64 * if sign == Sign::Signed { 1.0 } else { 2.0 };
        let is_over = size(value).below(back) | nearest.real().equals(past);
        mode.adjust(nearest, is_over, back.below(size(value)))
    }
}

/// `a * b + c` of narrow floats, as a single that is fit to be rounded again.
pub fn narrow_fma<'a>(a: Real<'a>, b: Real<'a>, c: Real<'a>) -> Real<'a> {
    let sum = a.fma(b, c);
    // Taking the sum from the larger term first leaves the exact error.
    let error = (a.fma(b, -sum) + c).unless((a * b).abs().less(c.abs()), a.fma(b, c - sum));
    let is_inexact = error.0.compare(Compare::FloatNotEqual, 0);
    let is_over = is_inexact & (error.0 ^ sum.0).is_negative();
    Mode::Odd.adjust(sum.0, is_over, is_inexact).real()
}
