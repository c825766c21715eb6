//! CUDA's math library, by the names that compilers call it by: `__nv_sinf`, `__nv_pow`.
//!
//! A function is libmvec's where that is within CUDA's bound for it, and is otherwise written
//! here or, for a single, computed in doubles.

mod double;
mod exact;
mod pair;
pub mod quick;
pub mod single;
mod special;

use std::f64::consts::{LN_2, LOG2_10, LOG2_E, LOG10_2, SQRT_2};

use super::code::{Bits, Real};
use super::convert::to_integer;
use super::float::saturate;
use super::memory::Addressed;
use crate::ir::{Binary, Convert, Library, Op, Order, Sign, Type, Unary};

/// The functions that are taken from libmvec. Its `exp10f` misses the bound with AVX-512.
const VECTOR: &str = "acos acosh asin asinh atan atanh erf erfc hypot sinh \
    acosf acoshf asinhf atanf atan2f atanhf coshf hypotf log10f powf sinhf tanf";
/// Those that it lacks, which C's library computes a lane at a time.
const SCALAR: &str = "lgamma tgamma j0 j1 y0 y1";

fn library<'a>(function: Library, arguments: &[Real<'a>]) -> Real<'a> {
    let arguments = Vec::from_iter(arguments.iter().map(|it| it.0));
    arguments[0].code.inst(Op::Library(function), &arguments, &[arguments[0].kind()])[0].real()
}

fn vector<'a>(name: &'static str, arguments: &[Real<'a>]) -> Real<'a> {
    library(Library { name, allows_vector: true }, arguments)
}

fn scalar<'a>(name: &'static str, arguments: &[Real<'a>]) -> Real<'a> {
    library(Library { name, allows_vector: false }, arguments)
}

/// The results of a function, or `None` if there is none with this name and these parameters.
pub fn call<'a>(name: &str, arguments: &[Bits<'a>]) -> Option<Vec<Bits<'a>>> {
    let (name, x) = (name.strip_prefix("__nv_")?, arguments.first()?.real());
    if matches!(name, "nan" | "nanf") {
        let (kind, bits) =
            if name == "nan" { (Type::B64, 0xfff8 << 48) } else { (Type::B32, 0x7fff_ffff) };
        return Some(vec![x.0.code.constant(kind, bits)]);
    }
    let name = match x.0.kind() {
        Type::B32 => name.strip_suffix('f')?,
        Type::B64 => name,
        _ => return None,
    };
    if let Some(results) = with_other_types(name, x, &arguments[1..]) {
        return Some(results);
    }
    let alike = |it: &Bits<'a>| (it.kind() == x.0.kind()).then_some(it.real());
    let arguments = arguments.iter().map(alike).collect::<Option<Vec<_>>>()?;
    Some(vec![of_floats(name, &arguments)?.0])
}

/// A function that takes or gives an integer, or writes through a pointer.
fn with_other_types<'a>(name: &str, x: Real<'a>, rest: &[Bits<'a>]) -> Option<Vec<Bits<'a>>> {
    use Type::{B32, B64};
    let store = |at: usize, value| Addressed::generic(rest[at]).store(Order::Plain, &[value]);
    let kinds = Vec::from_iter(rest.iter().map(|it| it.kind()));
    Some(vec![match (name, &kinds[..]) {
        ("isnan" | "isnand", []) => x.is_nan().to(B32),
        ("isinf" | "isinfd", []) => x.is_infinite().to(B32),
        ("finite" | "isfinited", []) => x.is_finite().to(B32),
        ("signbit" | "signbitd", []) => x.0.is_negative().to(B32),
        ("ilogb", []) => exact::ilogb(x),
        ("llrint", []) => to_integer(x.unary(Unary::Round), Sign::Signed, B64),
        ("llround", []) => to_integer(exact::round(x), Sign::Signed, B64),
        ("ldexp" | "scalbn", [B32]) => exact::ldexp(x, rest[0]).0,
        ("powi", [B32]) => {
            let power = rest[0].convert(Convert::IntegerToFloat(Sign::Signed), B64).real();
            vector("pow", &[x.to(B64), power]).to(x.0.kind()).0
        }
        ("frexp", [B64]) => {
            let (fraction, exponent) = exact::frexp(x);
            store(0, exponent);
            fraction.0
        }
        ("modf", [B64]) => {
            let [fraction, whole] = exact::modf(x);
            store(0, whole.0);
            fraction.0
        }
        ("remquo", [kind, B64]) if *kind == x.0.kind() => {
            let (remainder, quotient) = exact::remquo(x, rest[0].real());
            store(1, quotient);
            remainder.0
        }
        ("sincos" | "sincospi" | "fast_sincos", [B64, B64]) => {
            for (at, each) in ["sin", "cos"].into_iter().enumerate() {
                store(at, of_floats(&name.replace("sincos", each), &[x])?.0);
            }
            return Some(Vec::new());
        }
        _ => return None,
    }])
}

/// The name has no `f` at its end.
fn of_floats<'a>(name: &str, arguments: &[Real<'a>]) -> Option<Real<'a>> {
    let is_single = arguments[0].is_single();
    if name == "er" {
        // It was `erf`, whose `f` does not stand for singles.
        return None;
    }
    let count = if matches!(name, "atan2" | "hypot" | "pow") { 2 } else { 1 };
    let among = |list: &'static str| {
        let is_it = |it: &&str| it.strip_prefix(name) == Some(if is_single { "f" } else { "" });
        list.split(' ').find(is_it).filter(|_| arguments.len() == count)
    };
    let known = || among(VECTOR).map(|name| vector(name, arguments));
    if is_single {
        return of_either(name, arguments)
            .or_else(|| of_singles(name, arguments))
            .or_else(known)
            .or_else(|| {
                let wide = Vec::from_iter(arguments.iter().map(|it| it.to(Type::B64)));
                of_floats(name, &wide).map(|it| it.to(Type::B32))
            });
    }
    let known = || known().or_else(|| among(SCALAR).map(|name| scalar(name, arguments)));
    of_either(name, arguments).or_else(|| of_doubles(name, arguments)).or_else(known)
}

fn of_either<'a>(name: &str, arguments: &[Real<'a>]) -> Option<Real<'a>> {
    Some(match (name, arguments) {
        ("fabs", &[x]) => x.abs(),
        ("sqrt", &[x]) => x.sqrt(),
        ("rsqrt", &[x]) => 1.0 / x.sqrt(),
        ("floor", &[x]) => x.unary(Unary::Floor),
        ("ceil", &[x]) => x.unary(Unary::Ceil),
        ("trunc", &[x]) => x.unary(Unary::Trunc),
        ("rint" | "nearbyint", &[x]) => x.unary(Unary::Round),
        ("round", &[x]) => exact::round(x),
        ("logb", &[x]) => exact::logb(x),
        ("copysign", &[x, y]) => x.with_sign_of(y),
        ("fmin", &[x, y]) => x.binary(Binary::FloatMin, y),
        ("fmax", &[x, y]) => x.binary(Binary::FloatMax, y),
        ("fdim", &[x, y]) => (x - y).unless(x.less(y) | x.equals(y), 0.0),
        ("fmod", &[x, y]) => exact::fmod(x, y),
        ("remainder", &[x, y]) => exact::remquo(x, y).0,
        ("nextafter", &[x, y]) => exact::nextafter(x, y),
        ("fma", &[x, y, z]) => x.fma(y, z),
        _ => return None,
    })
}

fn of_singles<'a>(name: &str, arguments: &[Real<'a>]) -> Option<Real<'a>> {
    Some(match (name, arguments) {
        ("exp", &[x]) => single::exp(x),
        ("exp2", &[x]) => quick::exp2(x),
        ("log", &[x]) => single::log(x),
        ("log2", &[x]) => single::log2(x),
        ("sin", &[x]) => single::sine(x, 0),
        ("cos", &[x]) => single::sine(x, 1),
        ("tanh" | "fast_tanh", &[x]) => single::tanh(x),
        ("erf", &[x]) => single::erf(x),
        ("erfc", &[x]) => single::erfc(x, 1.0),
        ("normcdf", &[x]) => single::erfc(-x, 0.5),
        ("cbrt", &[x]) => vector("cbrt", &[x.to(Type::B64)]).to(Type::B32),
        ("saturate", &[x]) => saturate(x),
        ("fast_exp", &[x]) => quick::exp2(x * LOG2_E),
        ("fast_exp10", &[x]) => quick::exp2(x * LOG2_10),
        ("fast_log", &[x]) => quick::log2(x) * LN_2,
        ("fast_log2", &[x]) => quick::log2(x),
        ("fast_log10", &[x]) => quick::log2(x) * LOG10_2,
        ("fast_sin", &[x]) => quick::sine(x, 0),
        ("fast_cos", &[x]) => quick::sine(x, 1),
        ("fast_tan", &[x]) => quick::sine(x, 0) / quick::sine(x, 1),
        ("fast_pow", &[x, y]) => quick::exp2(y * quick::log2(x)),
        ("fast_fdivide", &[x, y]) => quick::divide(x, y),
        _ => return None,
    })
}

fn of_doubles<'a>(name: &str, arguments: &[Real<'a>]) -> Option<Real<'a>> {
    Some(match (name, arguments) {
        ("exp", &[x]) => double::exp(x),
        ("exp2", &[x]) => double::exp2(x),
        ("exp10", &[x]) => double::exp10(x),
        ("expm1", &[x]) => double::expm1(x),
        ("log", &[x]) => double::log(x),
        ("log2", &[x]) => double::log_times(x, double::PRECISE_LOG2_E),
        ("log10", &[x]) => double::log_times(x, double::PRECISE_LOG10_E),
        ("log1p", &[x]) => double::log1p(x),
        ("pow", &[x, y]) => double::pow(x, y),
        ("sin", &[x]) => double::circular("sin", x),
        ("cos", &[x]) => double::circular("cos", x),
        ("tan", &[x]) => double::circular("tan", x),
        ("sinpi", &[x]) => double::of_half_turns(x)[0],
        ("cospi", &[x]) => double::of_half_turns(x)[1],
        ("cosh", &[x]) => double::cosh(x),
        ("tanh", &[x]) => double::tanh(x),
        ("cbrt", &[x]) => double::cbrt(x),
        ("rcbrt", &[x]) => 1.0 / double::cbrt(x),
        ("atan2", &[y, x]) => double::atan2(y, x),
        ("norm3d", [_, _, _]) | ("norm4d", [_, _, _, _]) => double::norm(arguments, false),
        ("rhypot", [_, _]) | ("rnorm3d", [_, _, _]) | ("rnorm4d", [_, _, _, _]) => {
            double::norm(arguments, true)
        }
        ("erfcx", &[x]) => special::erfcx(x),
        ("erfinv", &[x]) => special::inverse_erf(x.abs(), 1.0 - x.abs()).with_sign_of(x),
        ("erfcinv", &[x]) => special::erfcinv(x),
        ("normcdf", &[x]) => special::normcdf(x),
        ("normcdfinv", &[x]) => 0.0 - special::erfcinv(x * 2.0) * SQRT_2,
        ("cyl_bessel_i0", &[x]) => special::bessel_i(x, 0),
        ("cyl_bessel_i1", &[x]) => special::bessel_i(x, 1),
        _ => return None,
    })
}
