//! Floats of any format, computed with integers and rounded once.

use std::num::FpCategory;

#[derive(Clone, Copy, PartialEq)]
pub struct Format {
    pub exponent: u32,
    pub fraction: u32,
}

pub const DOUBLE: Format = Format { exponent: 11, fraction: 52 };
pub const SINGLE: Format = Format { exponent: 8, fraction: 23 };
pub const HALF: Format = Format { exponent: 5, fraction: 10 };
pub const MODES: [&str; 4] = ["rn", "rz", "rm", "rp"];

/// `size` times 2 to `power`. Where bits were lost, the last bit of `size` is set.
#[derive(Clone, Copy)]
pub struct Exact {
    is_negative: bool,
    size: u128,
    power: i32,
}

impl Exact {
    pub fn integer(value: i128) -> Self {
        Self { is_negative: value < 0, size: value.unsigned_abs(), power: 0 }
    }

    /// Of a finite number.
    pub fn of(value: f64) -> Self {
        let (exponent, fraction) =
            (value.to_bits() >> 52 & 0x7ff, value.to_bits() & ((1 << 52) - 1));
        let size = u128::from(fraction | u64::from(exponent > 0) << 52);
        Self { is_negative: value.is_sign_negative(), size, power: exponent.max(1) as i32 - 1075 }
    }

    /// The same number with so many bits in `size`, which is no fewer than it has.
    fn widened(self, bits: u32) -> Self {
        let shift = self.size.leading_zeros() + bits - 128;
        let power = if self.size == 0 { -10_000 } else { self.power - shift as i32 };
        Self { size: self.size.unbounded_shl(shift), power, ..self }
    }

    /// Its size in units of 2 to a power, rounded to odd.
    fn units(self, power: i32) -> u128 {
        let Ok(shift) = u32::try_from(power - self.power) else {
            return self.size << (self.power - power);
        };
        let kept = self.size.unbounded_shr(shift);
        kept | u128::from(kept.unbounded_shl(shift) != self.size)
    }

    pub fn times(self, other: Self) -> Self {
        let is_negative = self.is_negative != other.is_negative;
        Self { is_negative, size: self.size * other.size, power: self.power + other.power }
    }

    pub fn plus(self, other: Self, mode: &str) -> Self {
        let [a, b] = [self, other].map(|it| it.widened(125));
        let power = a.power.max(b.power);
        let signed = |it: Self| it.units(power) as i128 * if it.is_negative { -1 } else { 1 };
        let mut sum = Self { power, ..Self::integer(signed(a) + signed(b)) };
        if sum.size == 0 {
            sum.is_negative =
                if a.is_negative == b.is_negative { a.is_negative } else { mode == "rm" };
        }
        sum
    }

    pub fn over(self, other: Self) -> Self {
        let (a, is_negative) = (self.widened(127), self.is_negative != other.is_negative);
        let size = (a.size / other.size) | u128::from(!a.size.is_multiple_of(other.size));
        Self { is_negative, size, power: a.power - other.power }
    }

    pub fn sqrt(self) -> Self {
        let a = self.widened(126 + (self.widened(126).power & 1) as u32);
        let root = a.size.isqrt();
        Self { size: root | u128::from(root * root != a.size), power: a.power / 2, ..a }
    }
}

impl Format {
    /// That of a type such as `f32`, or of each half of one such as `bf16x2`.
    pub fn named(kind: &str) -> Self {
        match kind.trim_end_matches("x2") {
            "f64" => DOUBLE,
            "f32" => SINGLE,
            "f16" => HALF,
            "bf16" => Self { exponent: 8, fraction: 7 },
            "tf32" => Self { exponent: 8, fraction: 10 },
            "e5m2" => Self { exponent: 5, fraction: 2 },
            _ => panic!("{kind} is not a float"),
        }
    }

    pub fn bits(self) -> u32 {
        1 + self.exponent + self.fraction
    }

    pub fn infinity(self) -> u64 {
        ((1 << self.exponent) - 1) << self.fraction
    }

    /// The power of two that the least subnormal is.
    fn least_power(self) -> i32 {
        2 - (1 << (self.exponent - 1)) - self.fraction as i32
    }

    /// What the low bits stand for.
    pub fn value(self, bits: u64) -> f64 {
        let (size, one) = (super::low(self.bits() - 1, bits), 1 << self.fraction);
        let power = (size / one).max(1) as i32 - 1 + self.least_power();
        let size = match size {
            _ if self == DOUBLE => f64::from_bits(size),
            _ if size > self.infinity() => f64::NAN,
            _ if size == self.infinity() => f64::INFINITY,
            _ => (size % one + one * u64::from(size >= one)) as f64 * 2f64.powi(power),
        };
        if bits >> (self.bits() - 1) & 1 == 1 { -size } else { size }
    }

    /// With zero for a subnormal.
    pub fn flushed(self, bits: u64) -> u64 {
        if bits & self.infinity() == 0 { bits & 1 << (self.bits() - 1) } else { bits }
    }

    pub fn round(self, mode: &str, exact: Exact) -> u64 {
        let sign = u64::from(exact.is_negative) << (self.bits() - 1);
        let Some(top) = exact.size.checked_ilog2() else { return sign };
        let power = (exact.power + top as i32 - self.fraction as i32).max(self.least_power());
        let quarters = exact.units(power - 2) as u64;
        let is_outward = mode == if exact.is_negative { "rm" } else { "rp" };
        let is_up = match mode {
            "rn" => quarters % 4 == 3 || quarters % 8 == 6,
            "rna" => quarters % 4 >= 2,
            _ => is_outward && !quarters.is_multiple_of(4),
        };
        let exponent = ((power - self.least_power()) as u64).min((1 << self.exponent) - 1);
        let size = (exponent << self.fraction) + quarters / 4 + u64::from(is_up);
        sign | size.min(self.infinity() - u64::from(!is_outward && !mode.starts_with("rn")))
    }

    pub fn encode(self, mode: &str, value: f64) -> u64 {
        match value.classify() {
            FpCategory::Nan => super::low(self.bits() - 1, u64::MAX),
            FpCategory::Infinite => self.infinity() | u64::from(value < 0.0) << (self.bits() - 1),
            _ => self.round(mode, Exact::of(value)),
        }
    }

    /// How many steps apart two numbers are. Any NaN is like any other, and the zeros are one apart.
    pub fn distance(self, a: u64, b: u64) -> u64 {
        let place = |bits| {
            let size = i128::from(super::low(self.bits() - 1, bits));
            if self.value(bits).is_sign_negative() { !size } else { size }
        };
        match (self.value(a).is_nan(), self.value(b).is_nan()) {
            (true, true) => 0,
            (false, false) => place(a).abs_diff(place(b)) as u64,
            _ => u64::MAX,
        }
    }

    /// Edge values, and random ones that are often close in size or have few bits set. Narrow ones
    /// come in pairs.
    pub fn inputs(self) -> Vec<[u64; 3]> {
        let (one, unit) = (self.encode("rn", 1.0), 1 << self.fraction);
        let mut edges = vec![0, 1, unit - 1, unit, one - 1, one + 1, self.infinity() - 1];
        let powers = [-25, -1, 0, 7, 15, 31, 32, 63, 64].map(|power| 2f64.powi(power));
        let others = [1.5, 2.5, 448.0, 65520.0, f64::INFINITY];
        edges.extend(powers.into_iter().chain(others).map(|it| self.encode("rn", it)));
        edges.extend(edges.clone().iter().map(|it| it | 1 << (self.bits() - 1)));
        edges.extend([self.encode("rn", f64::NAN), self.infinity() + 1]);
        let random = |rng: &mut fastrand::Rng| {
            let bits = super::low(
                self.bits(),
                rng.u64(..) & !0 << (rng.u32(..2) * rng.u32(..self.fraction)),
            );
            let exponent = match rng.u32(..8) {
                0 | 1 => bits & self.infinity(),
                2 => unit * rng.u64(..3),
                _ => one + unit * rng.u64(..24) - unit * 12,
            };
            bits & !self.infinity() | exponent
        };
        let rows = super::inputs(&edges, random);
        let pair = |(a, b): (&[u64; 3], &[u64; 3])| [0, 1, 2].map(|at| a[at] | b[at] << 16);
        if self.bits() > 16 { rows } else { rows.iter().zip(rows.iter().rev()).map(pair).collect() }
    }
}
