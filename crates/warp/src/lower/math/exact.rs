//! The functions that take floats apart, of either width. None has any error.

use super::scalar;
use super::single::power_of_two;
use crate::ir::{Convert, Sign, Type, Unary};
use crate::lower::code::{Bits, Like, Real};

/// The bits of its fraction, and the bias of its exponent.
fn layout(x: Real) -> (u64, u64) {
    if x.is_single() { (23, 127) } else { (52, 1023) }
}

/// Halves go away from zero.
pub fn round(x: Real) -> Real {
    // Adding a half would round up the number just below it.
    let almost_half = Real(0.5.like(x).0 - 1);
    (x + almost_half.with_sign_of(x)).unary(Unary::Trunc)
}

/// The fraction and the whole part.
pub fn modf(x: Real) -> [Real; 2] {
    let whole = x.unary(Unary::Trunc);
    [(x - whole).unless(x.is_infinite(), 0.0).with_sign_of(x), whole]
}

/// A fraction from 1/2 up to 1, and a 32-bit exponent.
pub fn frexp(x: Real) -> (Real, Bits) {
    let ((fraction_bits, bias), is_tiny) = (layout(x), x.abs().less(x.least_normal()));
    let normal = x.unless(is_tiny, x * (1u64 << fraction_bits) as f64);
    let n = (normal.abs().0 >> fraction_bits) - (bias - 1);
    let fraction = Real(normal.0 - (n << fraction_bits));
    let is_odd = x.equals(0.0) | !x.is_finite();
    (
        fraction.unless(is_odd, x),
        n.unless(is_tiny, n - fraction_bits).to(Type::B32).unless(is_odd, 0),
    )
}

pub fn ilogb(x: Real) -> Bits {
    (frexp(x).1 - 1).unless(!x.abs().greater(0.0), 1 << 31).unless(x.is_infinite(), (1 << 31) - 1)
}

pub fn logb(x: Real) -> Real {
    let exponent = (frexp(x).1 - 1).convert(Convert::IntegerToFloat(Sign::Signed), x.0.kind());
    x.abs().unless(x.is_finite(), exponent.real()).unless(x.equals(0.0), f64::NEG_INFINITY)
}

pub fn ldexp<'a>(x: Real<'a>, n: Bits<'a>) -> Real<'a> {
    let ((fraction, own), bias) = (frexp(x), layout(x).1);
    let within =
        |n: Bits<'a>, size: u64| n.max(Sign::Signed, size.wrapping_neg()).min(Sign::Signed, size);
    // The first product is exact, so the result is rounded once.
    let total = within(within(n, 4 * bias) + own, bias * 3 / 2).resize(Sign::Signed, x.0.kind());
    let half = total.shift_right(Sign::Signed, 1);
    fraction * power_of_two(half) * power_of_two(total - half)
}

pub fn nextafter<'a>(x: Real<'a>, y: Real<'a>) -> Real<'a> {
    let next =
        (x.0 - 1).unless(x.less(y) ^ x.less(0.0), x.0 + 1).unless(x.equals(0.0), y.sign().0 | 1);
    Real(next).unless(x.equals(y), y).unless(x.is_nan() | y.is_nan(), x + y)
}

pub fn fmod<'a>(x: Real<'a>, y: Real<'a>) -> Real<'a> {
    // While the quotient is a whole number that a float can count to, it is at most one too large.
    let quotient = (x.abs() / y.abs()).unary(Unary::Trunc);
    let rest = (-quotient).fma(y.abs(), x.abs());
    let rest = rest.unless(rest.less(0.0), rest + y.abs()).with_sign_of(x);
    let is_usual = quotient.less((1u64 << layout(x).0) as f64) & y.is_finite();
    rest.rarely(!is_usual, || scalar(if x.is_single() { "fmodf" } else { "fmod" }, &[x, y]))
}

/// IEEE's remainder, and the sign and the last three bits of the quotient.
pub fn remquo<'a>(x: Real<'a>, y: Real<'a>) -> (Real<'a>, Bits<'a>) {
    let (size, within) = (y.abs(), fmod(x.abs(), y * 8.0));
    let rough = (within / size).unary(Unary::Round);
    let rest =
        |quotient: Real<'a>| (-quotient).fma(size, within).unless(quotient.equals(0.0), within);
    // A quotient just beside a half may have been rounded to it, and then the wrong way.
    let is_off = (rest(rough).abs() * 2.0).greater(size);
    let quotient = rough.unless(is_off, rough + 1.0.like(x).with_sign_of(rest(rough)));
    let count = quotient.0.convert(Convert::FloatToInteger(Sign::Signed), Type::B32) & 7;
    (Real(rest(quotient).0 ^ x.sign().0), count.unless((x.0 ^ y.0).is_negative(), -count))
}
