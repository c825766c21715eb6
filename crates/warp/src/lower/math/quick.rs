//! The approximations that a GPU has instructions for, within the bounds that PTX gives them.

use std::f64::consts::LOG2_E;

use super::single::{self, Whole, polynomial};
use crate::lower::code::Real;

/// 2^r, for r between -1/2 and 1/2.
#[expect(clippy::approx_constant, reason = "the terms are fitted")]
fn small_exp2(r: Real) -> Real {
    polynomial(r, &[1.0, 0.693147, 0.24022247, 0.055507112, 0.009671294, 0.0013269407])
}

pub fn exp2(x: Real) -> Real {
    single::exponential(x, [-151.0, 129.0], |x| {
        let whole = Whole::nearest(x, 1.0);
        (small_exp2(x - whole.real()), whole)
    })
}

/// With zero for a subnormal result.
pub fn flushed_exp2(x: Real) -> Real {
    let whole = Whole::nearest(x, 1.0);
    let result = (small_exp2(x - whole.real()).0 + (whole.low_bits() << 23)).real();
    (x + f64::INFINITY).unless(x.less(128.0), result).unless(x.less(-126.0), 0.0)
}

pub fn log2(x: Real) -> Real {
    const SERIES: [f64; 9] = [
        LOG2_E,
        -0.72134686,
        0.48089808,
        -0.3607728,
        0.2886548,
        -0.2370447,
        0.20239684,
        -0.2210159,
        0.2006015,
    ];
    single::logarithm(x, |f, exponent| polynomial(f, &SERIES).fma(f, exponent))
}

/// sin(x), or cos(x) for one quarter turn. The error grows with x, and the result stays within 1.
pub fn sine(x: Real, quarter_turns: u8) -> Real {
    let (r, half_turns) = single::reduce_by_pi(x, quarter_turns, 2);
    single::small_sine(r.at_least(-1.6).at_most(1.6), half_turns)
}

/// A divisor above 2^126 counts as infinite.
pub fn divide<'a>(a: Real<'a>, b: Real<'a>) -> Real<'a> {
    a / b.unless(b.abs().greater(2f64.powi(126)), b * f64::INFINITY)
}
