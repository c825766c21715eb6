//! The functions of doubles whose versions in libmvec miss CUDA's bounds, or are slower. Each series
//! is Taylor's.

use std::f64::consts::{FRAC_2_PI, FRAC_PI_2, LN_2, LN_10, LOG2_E, LOG10_E, PI, SQRT_2};

use super::pair::{Pair, Precise};
use super::single::{Whole, exponential, logarithm, polynomial, power_of_two, split_near_one};
use super::{scalar, vector};
use crate::ir::{Binary, Convert, Sign, Type, Unary};
use crate::lower::code::{Like, Real};

const PRECISE_PI: Precise = [PI, 1.2246467991473532e-16];
const PRECISE_THIRD: Precise = [1.0 / 3.0, 1.850371707708594e-17];
const PRECISE_LN_2: Precise = [LN_2, 2.3190468138462996e-17];
pub const PRECISE_LN_10: Precise = [LN_10, -2.1707562233822494e-16];
pub const PRECISE_LOG2_E: Precise = [LOG2_E, 2.0355273740931033e-17];
pub const PRECISE_LOG10_E: Precise = [LOG10_E, 1.098319650216765e-17];

fn inverse_factorial(n: i32) -> f64 {
    1.0 / (1..=n).map(f64::from).product::<f64>()
}

fn series(x: Real<'_>, terms: std::ops::Range<i32>, term: impl Fn(i32) -> f64) -> Real<'_> {
    polynomial(x, &Vec::from_iter(terms.map(term)))
}

/// m and n, where e^x is 2^n (1 + m).
fn reduced_expm1(x: Pair) -> (Pair, Whole) {
    let whole = Whole::nearest(x.0, LOG2_E);
    let (r, low) = (whole.real().fma(-LN_2, x.0), whole.real().fma(-PRECISE_LN_2[1], x.1));
    let rest = r * r * series(r, 2..14, inverse_factorial);
    (Pair(r, low.fma(r + rest, low) + rest), whole)
}

fn exp_within<'a>(
    x: Real<'a>,
    range: [f64; 2],
    power: impl FnOnce(Real<'a>) -> Pair<'a>,
) -> Real<'a> {
    exponential(x, range, |x| {
        let (Pair(r, rest), whole) = reduced_expm1(power(x));
        (r + rest + 1.0, whole)
    })
}

pub fn exp(x: Real) -> Real {
    exp_within(x, [-746.0, 710.0], Pair::of)
}

pub fn exp2(x: Real) -> Real {
    exp_within(x, [-1076.0, 1025.0], |x| Pair::times(x, PRECISE_LN_2))
}

pub fn exp10(x: Real) -> Real {
    exp_within(x, [-324.0, 309.0], |x| Pair::times(x, PRECISE_LN_10))
}

/// e^x - 1, for x within 700 of zero.
fn moderate_expm1(x: Real) -> Pair {
    let (m, whole) = reduced_expm1(Pair::of(x));
    let scale = power_of_two(whole.low_bits());
    Pair::sum(scale, -1.0) + m.scaled(scale)
}

pub fn expm1(x: Real) -> Real {
    let result = moderate_expm1(x.at_least(-50.0).at_most(700.0)).rounded().with_sign_of(x);
    result.rarely(x.greater(700.0), || exp(x))
}

pub fn tanh(x: Real) -> Real {
    let grown = moderate_expm1(x.abs().at_most(25.0) * 2.0);
    (grown / (grown + 2.0)).rounded().with_sign_of(x)
}

pub fn cosh(x: Real) -> Real {
    let (m, whole) = reduced_expm1(Pair::of(x.abs().at_most(711.0)));
    let (n, grown) = (whole.integer(), (m + 1.0).tidied());
    let shrunk = power_of_two(-n.min(Sign::Unsigned, 60) * 2) / grown.0;
    ((grown + Pair::of(shrunk)).rounded() * power_of_two(n - 2)) * 2.0
}

/// ln(2^n (1 + f)), from ln(1 + f) = 2 atanh(f / (2 + f)).
fn reduced_log<'a>(f: Real<'a>, n: Real<'a>) -> Pair<'a> {
    let Pair(s, low) = Pair::of(f) / Pair::ordered_sum(2.0.like(f), f);
    let rest = (s * s * series(s * s, 1..12, |n| 1.0 / f64::from(2 * n + 1))).fma(s, low);
    Pair::times(n, PRECISE_LN_2) + Pair(s, rest).scaled(2.0)
}

pub fn log(x: Real) -> Real {
    logarithm(x, |f, n| reduced_log(f, n).rounded())
}

/// The natural logarithm times a constant.
pub fn log_times(x: Real, factor: Precise) -> Real {
    logarithm(x, |f, n| (reduced_log(f, n) * Pair::constant(factor, x)).rounded())
}

pub fn log1p(x: Real) -> Real {
    let Pair(sum, lost) = Pair::sum(x, 1.0);
    let result = logarithm(sum, |f, n| {
        let Pair(high, low) = reduced_log(f, n);
        high + (low + lost / sum)
    });
    result.unless(x.equals(0.0), x)
}

/// x^y, as e^(y ln x). That power can be 700, so the logarithm needs ten more bits than a double has.
pub fn pow<'a>(x: Real<'a>, y: Real<'a>) -> Real<'a> {
    let (f, n) = split_near_one(x);
    let n = n.to(Type::B32).convert(Convert::IntegerToFloat(Sign::Signed), Type::B64).real();
    let (sum, inverse) = (Pair::ordered_sum(2.0.like(f), f), 1.0 / (f + 2.0));
    let s = f * inverse;
    let low = (-s).fma(sum.1, (-s).fma(sum.0, f)) * inverse;
    // atanh(s) is s + s^3 (1/3 + s^2 / 5 + ...), and its slope is 1 / (1 - s^2).
    let Pair(z, lost) = Pair::product(s, s);
    let Pair(cube, error) = Pair::product(z, s);
    let later = z * series(z, 2..14, |n| 1.0 / f64::from(2 * n + 1));
    let Pair(factor, rest) = Pair::ordered_sum(PRECISE_THIRD[0].like(x), later);
    let tail = Pair(cube, lost.fma(s, error)) * Pair(factor, rest + PRECISE_THIRD[1]);
    let Pair(head, left) = Pair::ordered_sum(s, tail.0);
    let half = Pair(head, z.fma(z, z).fma(low, low) + (left + tail.1));
    let Pair(log, log_low) = Pair::times(n, PRECISE_LN_2) + half.scaled(2.0);

    let Pair(power, power_low) = Pair::product(y, log);
    let (Pair(r, rest), whole) = reduced_expm1(Pair(power, y.fma(log_low, power_low)));
    let is_usual = x.greater(x.least_normal()) & x.less(f64::INFINITY) & power.abs().less(700.0);
    ((r + rest + 1.0) * power_of_two(whole.low_bits())).rarely(!is_usual, || vector("pow", &[x, y]))
}

/// The sine and the cosine of r + n pi / 2, for r within about pi / 4 of zero.
fn reduced_sines<'a>(Pair(r, low): Pair<'a>, quarter_turns: Whole<'a>) -> [Pair<'a>; 2] {
    let (square, n) = (Pair::product(r, r), quarter_turns.low_bits());
    let (z, term) = (square.0, |n| inverse_factorial(n) * if n & 2 == 0 { 1.0 } else { -1.0 });
    let sine = Pair(r, (z * series(z, 1..9, |n| term(2 * n + 1))).fma(r, (z * -0.5).fma(low, low)));
    let Pair(head, lost) = Pair::ordered_sum(1.0.like(r), z * -0.5);
    let rest =
        (z * z).fma(series(z, 2..9, |n| term(2 * n)), (-r).fma(low, square.1.fma(-0.5, lost)));
    let (cosine, is_odd) = (Pair(head, rest), (n & 1).differs(0));
    [(sine.unless(is_odd, cosine), n), (cosine.unless(is_odd, sine), n + 1)].map(|(size, n)| {
        let sign = Real(n << 62).sign().0;
        Pair(Real(size.0.0 ^ sign), Real(size.1.0 ^ sign))
    })
}

/// `sin`, `cos` or `tan`.
pub fn circular<'a>(name: &'static str, x: Real<'a>) -> Real<'a> {
    let whole = Whole::nearest(x, FRAC_2_PI);
    let rest_of_half_pi = [-PRECISE_PI[1] / 2.0, 1.4973849048591698e-33];
    let r = Pair::of(whole.real().fma(-FRAC_PI_2, x)) + Pair::times(whole.real(), rest_of_half_pi);
    let [sine, cosine] = reduced_sines(r, whole);
    let result = match name {
        "sin" => sine.rounded().unless(x.equals(0.0), x),
        "cos" => cosine.rounded(),
        _ => (sine / cosine).rounded().unless(x.equals(0.0), x),
    };
    result.rarely(x.abs().greater(1e9), || scalar(name, &[x]))
}

/// sin(pi x) and cos(pi x).
pub fn of_half_turns(x: Real) -> [Real; 2] {
    let within = (x * 0.5).unary(Unary::Round).fma(-2.0, x);
    let whole = Whole::nearest(within, 2.0);
    let r = Pair::times(whole.real().fma(-0.5, within), PRECISE_PI);
    let [sine, cosine] = reduced_sines(r, whole).map(Pair::rounded);
    [sine.unless(sine.equals(0.0), x.sign()), cosine + 0.0]
}

pub fn atan2<'a>(y: Real<'a>, x: Real<'a>) -> Real<'a> {
    let is_steep = y.abs().greater(x.abs());
    let (less, more) = (y.abs().unless(is_steep, x.abs()), x.abs().unless(is_steep, y.abs()));
    // Past an eighth of pi, measure from the diagonal.
    let is_far = less.greater(more * (SQRT_2 - 1.0));
    let rise = Pair::of(less).unless(is_far, Pair::sum(less, -more));
    let Pair(t, low) = rise / Pair::of(more).unless(is_far, Pair::sum(less, more));
    let term = |n| f64::from(1 - n % 2 * 2) / f64::from(2 * n + 1);
    let mut angle = Pair(t, (t * t * series(t * t, 1..22, term)).fma(t, low));
    let turn = |fraction: f64| Pair::constant(PRECISE_PI.map(|it| it * fraction), x);
    angle = angle.unless(is_far, turn(0.25) + angle);
    angle = angle.unless(is_steep, turn(0.5) + -angle);
    angle = angle.unless(x.less(0.0), turn(1.0) + -angle);
    let is_usual =
        more.less(1e290) & more.greater(1e-200) & (less.greater(1e-290) | less.equals(0.0));
    angle.rounded().with_sign_of(y).rarely(!is_usual, || scalar("atan2", &[y, x]))
}

/// The library's, after a step of Newton's method.
pub fn cbrt(x: Real) -> Real {
    let scale = 1.0
        .like(x)
        .unless(x.abs().less(1e-200), 2f64.powi(100))
        .unless(x.abs().greater(1e200), 0.5);
    let x = x * (scale * scale * scale);
    let root = vector("cbrt", &[x]);
    let Pair(square, low) = Pair::product(root, root);
    let better = root - low.fma(root, square.fma(root, -x)) / (square * 3.0);
    better.unless(better.is_nan(), root) / scale
}

/// The length of a vector, or its inverse.
pub fn norm<'a>(parts: &[Real<'a>], is_inverse: bool) -> Real<'a> {
    let sizes = parts.iter().map(|part| part.abs());
    let largest = sizes.reduce(|a, b| a.binary(Binary::FloatMax, b)).expect("it has parts");
    let scale = 1.0.like(largest).unless(largest.less(1e-100), 2f64.powi(600));
    let scale = scale.unless(largest.greater(1e100), 2f64.powi(-600));
    let squares = parts.iter().map(|part| Pair::product(*part * scale, *part * scale));
    let sum = squares.reduce(|a, b| a + b).expect("it has parts");
    let length = sum.rounded().sqrt().unless(largest.is_infinite(), largest);
    if !is_inverse {
        return length / scale;
    }
    // A step of Newton's method takes back the three roundings.
    let rough = 1.0 / length;
    let better = (sum * Pair::product(rough, rough) + -1.0).rounded().fma(rough * -0.5, rough);
    better.unless(better.is_nan(), rough) * scale
}
