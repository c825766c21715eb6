//! Numbers of about twice a double's precision, so that a formula is rounded only at its end.

use std::ops::{Add, Div, Mul, Neg};

use crate::lower::code::{Bits, Like, Real};

/// The sum of two finite doubles, of which the second is the smaller.
#[derive(Clone, Copy)]
pub struct Pair<'a>(pub Real<'a>, pub Real<'a>);

/// A constant's nearest double, and what that lacks.
pub type Precise = [f64; 2];

impl<'a> Pair<'a> {
    pub fn of(x: Real<'a>) -> Self {
        // Adding -0 changes nothing, so compilers drop it.
        Self(x, (-0.0).like(x))
    }

    pub fn sum(a: Real<'a>, b: impl Like<Real<'a>>) -> Self {
        let sum = a + b;
        let part = sum - a;
        Self(sum, (a - (sum - part)) + (b.like(a) - part))
    }

    /// Quicker, where `a` is the larger or zero.
    pub fn ordered_sum(a: Real<'a>, b: Real<'a>) -> Self {
        let sum = a + b;
        Self(sum, (a - sum) + b)
    }

    pub fn product(a: Real<'a>, b: impl Like<Real<'a>>) -> Self {
        let product = a * b;
        Self(product, a.fma(b, -product))
    }

    pub fn times(a: Real<'a>, [high, low]: Precise) -> Self {
        let Self(product, error) = Self::product(a, high);
        Self(product, a.fma(low, error))
    }

    pub fn constant([high, low]: Precise, like: Real<'a>) -> Self {
        Self(high.like(like), low.like(like))
    }

    /// Times a power of two.
    pub fn scaled(self, by: impl Like<Real<'a>>) -> Self {
        Self(self.0 * by, self.1 * by)
    }

    pub fn unless(self, condition: Bits<'a>, other: Self) -> Self {
        Self(self.0.unless(condition, other.0), self.1.unless(condition, other.1))
    }

    pub fn rounded(self) -> Real<'a> {
        self.0 + self.1
    }

    /// With a second part of under a unit in the last place of the first.
    pub fn tidied(self) -> Self {
        Self::ordered_sum(self.0, self.1)
    }
}

impl Add for Pair<'_> {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        let Self(sum, error) = Self::sum(self.0, other.0);
        Self(sum, error + (self.1 + other.1))
    }
}

impl Add<f64> for Pair<'_> {
    type Output = Self;

    fn add(self, other: f64) -> Self {
        let Self(sum, error) = Self::sum(self.0, other);
        Self(sum, error + self.1)
    }
}

impl Mul for Pair<'_> {
    type Output = Self;

    fn mul(self, other: Self) -> Self {
        let Self(product, error) = Self::product(self.0, other.0);
        Self(product, self.0.fma(other.1, self.1.fma(other.rounded(), error)))
    }
}

impl Div for Pair<'_> {
    type Output = Self;

    fn div(self, other: Self) -> Self {
        let inverse = 1.0 / other.rounded();
        let rough = self.rounded() * inverse;
        let left = (-rough).fma(other.0, self.0) + (-rough).fma(other.1, self.1);
        Self(rough, left * inverse)
    }
}

impl Neg for Pair<'_> {
    type Output = Self;

    fn neg(self) -> Self {
        Self(-self.0, -self.1)
    }
}
