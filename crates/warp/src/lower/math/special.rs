//! The functions of doubles that CUDA adds to C's library.

use std::f64::consts::{FRAC_1_SQRT_2, FRAC_2_SQRT_PI, PI, TAU};

use super::double::{exp, log};
use super::pair::Pair;
use super::single::polynomial;
use super::vector;
use crate::ir::{Convert, Sign, Type};
use crate::lower::code::{Bits, Like, Real};

/// Applies `next` to some values so many times, with a counter that falls to 1.
fn iterate<'a, const N: usize>(
    first: [Real<'a>; N],
    times: u64,
    next: impl FnOnce([Real<'a>; N], Bits<'a>) -> [Real<'a>; N],
) -> [Real<'a>; N] {
    let (values, left) = (first.map(|it| it.0.copy().real()), first[0].0.code.word(times).copy());
    left.code.repeat(|| {
        values.iter().zip(next(values, left)).for_each(|(value, next)| value.0.set(next.0));
        left.set(left - 1);
        left.differs(0)
    });
    values
}

/// An asymptotic series whose first term is 1, from the ratio of each term to the one before.
fn asymptotic(x: Real<'_>, count: i32, ratio: impl Fn(f64) -> f64) -> Real<'_> {
    let terms =
        (1..=count).scan(1.0, |term, n| Some(std::mem::replace(term, *term * ratio(n.into()))));
    polynomial(x, &Vec::from_iter(terms))
}

/// e^(x^2) erfc(x).
pub fn erfcx(x: Real) -> Real {
    let near = x.at_least(-27.0).at_most(20.0);
    let Pair(square, low) = Pair::product(near, near);
    let rough = exp(square) * vector("erfc", &[near]);
    let far = asymptotic(1.0 / (x * x), 10, |n| 0.5 - n) * (FRAC_2_SQRT_PI / 2.0) / x;
    rough.unless(rough.is_finite(), rough.fma(low, rough)).unless(x.greater(20.0), far)
}

pub fn normcdf(x: Real) -> Real {
    let x = x.at_least(-40.0).at_most(40.0);
    let Pair(t, low) = Pair::times(-x, [FRAC_1_SQRT_2, -4.833646656726457e-17]);
    // In the tail, what t lacks counts for many units in the last place.
    (exp(-(t * t)) * -FRAC_2_SQRT_PI).fma(low, vector("erfc", &[t])) * 0.5
}

/// The positive x whose erf is y, given 1 - y too.
pub fn inverse_erf<'a>(y: Real<'a>, complement: Real<'a>) -> Real<'a> {
    let (is_small, target) = (y.less(0.5), log(complement));
    // Winitzki's approximation has three digits, and each of Newton's steps doubles them.
    let (width, log_product) = (0.147, target + log(2.0 - complement));
    let middle = log_product.fma(0.5, 2.0 / (PI * width));
    let far = (middle.fma(middle, log_product / -width).sqrt() - middle).sqrt();
    let near = polynomial(y * y, &[1.0, PI / 12.0, 0.17]) * y / FRAC_2_SQRT_PI;
    let [x] = iterate([far.unless(is_small, near)], 3, |[x], _| {
        let scaled = erfcx(x);
        let by_tail = ((-x).fma(x, -target) + log(scaled)) * scaled;
        let by_middle = (y - vector("erf", &[x])) * exp(x * x);
        [by_tail.unless(is_small, by_middle).fma(1.0 / FRAC_2_SQRT_PI, x)]
    });
    x.unless(complement.equals(0.0), f64::INFINITY)
}

pub fn erfcinv(x: Real) -> Real {
    inverse_erf((1.0 - x).abs(), x.unless(x.greater(1.0), 2.0 - x)).with_sign_of(1.0 - x)
}

/// The modified Bessel function of the first kind, of order 0 or 1.
pub fn bessel_i(x: Real, order: u64) -> Real {
    let size = x.abs().at_most(720.0);
    let quarter_square = Pair::product(size * 0.5, size * 0.5);
    let [high, low] = iterate([1.0.like(x), 0.0.like(x)], 40, |[high, low], n| {
        let divisor = (n * (n + order)).convert(Convert::IntegerToFloat(Sign::Signed), Type::B64);
        let Pair(high, low) = Pair(high, low) * quarter_square / Pair::of(divisor.real()) + 1.0;
        [high, low]
    });
    let near = if order == 0 { high + low } else { (high + low) * (size * 0.5) };
    let ratio = |n: f64| ((2.0 * n - 1.0).powi(2) - (4 * order) as f64) / (8.0 * n);
    let root = exp(size * 0.5);
    let far = asymptotic(1.0 / size, 26, ratio) / (size * TAU).sqrt() * root * root;
    let result = far.unless(size.less(20.0), near);
    if order == 0 { result } else { result.with_sign_of(x) }
}
