//! The functions of singles that kernels use most, written out, since a call spills every vector
//! register. Each polynomial is a minimax fit over the range that its caller reduces to.

use std::f64::consts::{FRAC_1_PI, LN_2, LOG2_E, PI};

use super::scalar;
use crate::ir::{Convert, Sign, Type};
use crate::lower::code::{Bits, Like, Real};

/// The constant term is first.
pub fn polynomial<'a>(x: Real<'a>, terms: &[f64]) -> Real<'a> {
    let (last, rest) = terms.split_last().expect("it has a term");
    rest.iter().rev().fold(last.like(x), |sum, term| sum.fma(x, *term))
}

/// What is left of a constant once a single has taken its first bits.
fn rest_of(constant: f64) -> f64 {
    constant - f64::from(constant as f32)
}

/// A whole number plus one so large that the sum has no bits for a fraction.
#[derive(Clone, Copy)]
pub struct Whole<'a>(Real<'a>);

impl<'a> Whole<'a> {
    fn anchor(like: Real<'a>) -> Real<'a> {
        (1.5 * 2f64.powi(if like.is_single() { 23 } else { 52 })).like(like)
    }

    /// The nearest to `x * factor`, which must be well below the anchor.
    pub fn nearest(x: Real<'a>, factor: f64) -> Self {
        Self(if factor == 1.0 { x + Self::anchor(x) } else { x.fma(factor, Self::anchor(x)) })
    }

    pub fn real(self) -> Real<'a> {
        self.0 - Self::anchor(self.0)
    }

    /// An integer whose low bits are the number's.
    pub fn low_bits(self) -> Bits<'a> {
        self.0.0
    }

    pub fn integer(self) -> Bits<'a> {
        self.0.0 - Self::anchor(self.0).0
    }
}

/// 2^n, where that is a normal number. The integer has the width of the result.
pub fn power_of_two(n: Bits) -> Real {
    Real(if n.kind() == Type::B32 { (n + 127) << 23 } else { (n + 1023) << 52 })
}

/// A function that is 0 below a range and infinite at its end. `reduce` gives it, within the
/// range, as a factor near 1 and a power of two.
pub fn exponential<'a>(
    x: Real<'a>,
    [least, most]: [f64; 2],
    reduce: impl FnOnce(Real<'a>) -> (Real<'a>, Whole<'a>),
) -> Real<'a> {
    // Softmax masks with huge negative values, and to underflow is slow on some processors.
    let is_zero = x.less(least);
    let (factor, whole) = reduce(x.unless(is_zero, 0.0).at_most(most));
    // Two steps let the result be subnormal.
    let (n, half) = (whole.integer(), whole.integer().shift_right(Sign::Signed, 1));
    (factor * power_of_two(half) * power_of_two(n - half)).unless(is_zero, 0.0)
}

/// Takes a whole number of ln(2) from x, and gives the rest too.
fn reduce_by_ln2(x: Real) -> (Real, Whole) {
    let whole = Whole::nearest(x, LOG2_E);
    (whole.real().fma(-rest_of(LN_2), whole.real().fma(-LN_2, x)), whole)
}

/// (e^r - 1) / r, for r within ln(2) / 2 of zero.
const EXP_SERIES: [f64; 6] = [1.0, 0.49999994, 0.16666521, 0.041668255, 0.008368663, 0.0013821474];

pub fn exp(x: Real) -> Real {
    exponential(x, [-104.0, 89.0], |x| {
        let (r, whole) = reduce_by_ln2(x);
        (polynomial(r, &EXP_SERIES).fma(r, 1.0), whole)
    })
}

fn fraction_bits(x: Real) -> u64 {
    if x.is_single() { 23 } else { 52 }
}

/// f and n, where a positive normal x is 2^n (1 + f) and f is within 1/3 of zero.
pub fn split_near_one(x: Real) -> (Real, Bits) {
    let n = (x.0 - (2.0 / 3.0).like(x).0).shift_right(Sign::Signed, fraction_bits(x));
    ((x.0 - (n << fraction_bits(x))).real() - 1.0, n)
}

/// A logarithm. `combine` gets the parts of [`split_near_one`].
pub fn logarithm<'a>(
    x: Real<'a>,
    combine: impl FnOnce(Real<'a>, Real<'a>) -> Real<'a>,
) -> Real<'a> {
    let (fraction_bits, is_tiny) = (fraction_bits(x), x.less(x.least_normal()));
    let (f, n) = split_near_one(x.unless(is_tiny, x * (1u64 << fraction_bits) as f64));
    let n = n.unless(is_tiny, n - fraction_bits).to(Type::B32);
    let result = combine(f, n.convert(Convert::IntegerToFloat(Sign::Signed), x.0.kind()).real());
    let otherwise = x.unless(x.less(0.0), f64::NAN).unless(x.equals(0.0), f64::NEG_INFINITY);
    otherwise.unless(x.greater(0.0) & x.less(f64::INFINITY), result)
}

pub fn log(x: Real) -> Real {
    const SERIES: [f64; 9] = [
        -0.5,
        0.33333215,
        -0.24999803,
        0.20010437,
        -0.16680287,
        0.14005503,
        -0.121865794,
        0.13985841,
        -0.12882943,
    ];
    logarithm(x, |f, n| n.fma(LN_2, (polynomial(f, &SERIES) * f).fma(f, f)))
}

pub fn log2(x: Real) -> Real {
    const SERIES: [f64; 9] = [
        -0.7213475,
        0.4809019,
        -0.36067453,
        0.28846583,
        -0.24049622,
        0.20515847,
        -0.17781928,
        0.18818888,
        -0.17731881,
    ];
    logarithm(x, |f, n| {
        let head = f.fma(LOG2_E, n);
        head + (polynomial(f, &SERIES) * f).fma(f, f.fma(LOG2_E, n - head))
    })
}

/// Writes x plus some quarter turns, 0 or 1, as r + n pi, with so many singles' worth of pi.
pub fn reduce_by_pi(x: Real, quarter_turns: u8, parts: usize) -> (Real, Whole) {
    let whole = match quarter_turns {
        0 => Whole::nearest(x, FRAC_1_PI),
        _ => Whole::nearest(x.fma(FRAC_1_PI, 0.5), 1.0),
    };
    let n = if quarter_turns == 0 { whole.real() } else { whole.real() - 0.5 };
    // The last term is what the double itself lacks.
    let pi = [PI, rest_of(PI), rest_of(rest_of(PI)) + 1.2246467991473532e-16];
    (pi[..parts].iter().fold(x, |r, part| n.fma(-part, r)), whole)
}

/// sin(r + n pi), for r within about pi / 2 of zero.
pub fn small_sine<'a>(r: Real<'a>, half_turns: Whole<'a>) -> Real<'a> {
    let series = polynomial(r * r, &[-0.16666658, 0.00833303, -0.00019806842, 2.5994661e-6]);
    Real((r * r * series).fma(r, r).0 ^ half_turns.low_bits() << 31)
}

/// sin(x), or cos(x) for one quarter turn.
pub fn sine(x: Real, quarter_turns: u8) -> Real {
    let (r, half_turns) = reduce_by_pi(x, quarter_turns, 3);
    let mut result = small_sine(r, half_turns);
    if quarter_turns == 0 {
        result = result.unless(x.equals(0.0), x);
    }
    let name = if quarter_turns == 0 { "sin" } else { "cos" };
    result.rarely(x.abs().greater(32768.0), || scalar(name, &[x.to(Type::B64)]).to(Type::B32))
}

pub fn tanh(x: Real) -> Real {
    let (size, square) = (x.abs(), x * x);
    let series = [-0.333333, 0.13331936, -0.053784598, 0.020797668, -0.005896135];
    let small = (polynomial(square, &series) * square).fma(size, size);
    let (r, whole) = reduce_by_ln2(size.at_most(10.0) * 2.0);
    let grown = polynomial(r, &EXP_SERIES).fma(r, 1.0).fma(power_of_two(whole.low_bits()), 1.0);
    (1.0 - 2.0 / grown).unless(size.less(0.6), small).with_sign_of(x)
}

pub fn erf(x: Real) -> Real {
    const NEAR: [f64; 7] = [
        0.12837917,
        -0.3761263,
        0.11283618,
        -0.026855126,
        0.005190734,
        -0.00080307614,
        7.920368e-5,
    ];
    // log2(erfc(x)) / x, from 1 to 4.
    const FAR: [f64; 7] = [
        -1.6283658,
        -0.9160513,
        -0.15371765,
        0.03466132,
        -0.005431187,
        0.00050829217,
        -2.0389336e-5,
    ];
    let size = x.abs().at_most(4.0);
    let far = 1.0 - super::quick::flushed_exp2(polynomial(size, &FAR) * size);
    far.unless(size.less(1.0), polynomial(x * x, &NEAR).fma(size, size)).with_sign_of(x)
}

/// w erfc(x sqrt(w)), for a weight of 1 or 1/2.
pub fn erfc(x: Real, weight: f64) -> Real {
    // (1 + 2t) e^(t^2) erfc(t) - 1, in q = (t - 2) / (t + 2), up to t = 10.1.
    const SERIES: [f64; 10] = [
        0.2769784,
        -0.092763826,
        -0.16603139,
        0.16405348,
        -0.054205693,
        -0.008053639,
        0.008637949,
        0.0013079656,
        -0.001237698,
        -0.00040239308,
    ];
    let size = x.abs().at_most(10.25 / weight.sqrt());
    let (t, weighted) = (size * weight.sqrt(), size * weight);
    let (numerator, inverse) =
        (polynomial(2.0 * t / (t + 2.0) - 1.0, &SERIES), 1.0 / t.fma(2.0, 1.0));
    // Correct the quotient for the rounding of both of its terms.
    let rough = numerator.fma(inverse, inverse);
    let remainder = (rough * -2.0).fma(t, 1.0) - rough + numerator;
    let (scaled, square) = (remainder.fma(inverse, rough) * weight, size * weighted);
    let positive = exponential(-square, [-104.0, 0.0], |exponent| {
        let (r, whole) = reduce_by_ln2(exponent);
        let r = r - size.fma(weighted, -square);
        ((polynomial(r, &EXP_SERIES) * r).fma(scaled, scaled), whole)
    });
    positive.unless(x.less(0.0), 2.0 * weight - positive)
}
