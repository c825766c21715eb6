//! The math library that the CPU supplies to PTX under libdevice's names, held to CUDA's bounds.
//! C's library stands in for the exact values, so a bound for doubles has its error added.

use offhand::Device;

use super::exact::{DOUBLE, Format};
use super::{Table, width};
use crate::harness::{Outcome, Skip};

/// A name, how many arguments it has, its bounds for singles and doubles, and its value.
type Function = (&'static str, usize, [u64; 2], fn([f64; 3]) -> f64);

macro_rules! functions {
    ($($name:ident($($argument:ident)*) $single:literal $double:literal),*) => {
        unsafe extern "C" {
            $(safe fn $name($($argument: f64),*) -> f64;)*
        }
        const FUNCTIONS: &[Function] = &[$(
            (stringify!($name), [$(stringify!($argument)),*].len(), [$single, $double], |[$($argument,)* ..]| $name($($argument),*))
        ),*];
    };
}

functions! {
    acos(x) 2 2, acosh(x) 4 3, asin(x) 2 2, asinh(x) 3 3, atan(x) 2 2, atan2(x y) 3 2, atanh(x) 3 2,
    cbrt(x) 1 3, cos(x) 2 2, cosh(x) 2 2, erf(x) 2 2, erfc(x) 4 5, exp(x) 2 1, exp10(x) 2 2,
    exp2(x) 2 1, expm1(x) 1 1, fdim(x y) 0 0, fmod(x y) 0 0, hypot(x y) 3 2, lgamma(x) 6 4,
    log(x) 1 1, log10(x) 2 2, log1p(x) 1 1, log2(x) 1 1, logb(x) 0 0, pow(x y) 4 2,
    remainder(x y) 0 0, round(x) 0 0, sin(x) 2 2, sinh(x) 3 2, tan(x) 4 2, tanh(x) 2 2, tgamma(x) 5 10
}

/// Declares a function, and gives a snippet that calls it. The widths start with the result's.
fn call(table: &mut Table, name: &str, widths: &[u32]) -> String {
    let (result, arguments) = (widths[0], ["a", "b", "c"].iter().zip(&widths[1..]));
    let formals =
        Vec::from_iter(arguments.clone().map(|(letter, bits)| format!(".reg .b{bits} {letter}")));
    table.head +=
        &format!(".extern .func (.reg .b{result} r) __nv_{name}({});\n", formals.join(", "));
    let actuals = Vec::from_iter(arguments.map(|(letter, bits)| format!("{letter}{bits}")));
    format!("call (d{result}), __nv_{name}, ({});", actuals.join(", "))
}

fn check(device: &Device, kind: &str) -> Outcome {
    if device.id().backend != offhand::BackendKind::Host {
        return Err(Skip("a GPU's driver has no math library").into());
    }
    let (mut table, format, bits) = (Table::default(), Format::named(kind), width(kind));
    let suffix = if format == DOUBLE { "" } else { "f" };
    for &(name, count, steps, exact) in FUNCTIONS {
        let text = call(&mut table, &format!("{name}{suffix}"), &vec![bits; count + 1]);
        table.near(text, kind, steps[usize::from(format == DOUBLE)], move |input, _| {
            format.encode("rn", exact(input.map(|it| format.value(it))))
        });
    }
    let text = call(&mut table, &format!("nextafter{suffix}"), &[bits; 3]);
    table.near(text, kind, 0, move |[a, b, _], _| match (format.value(a), format.value(b)) {
        (x, y) if x == y || y.is_nan() => b,
        (x, _) if x.is_nan() => a,
        (0.0, _) => b & 1 << (bits - 1) | 1,
        (x, y) => a.wrapping_add_signed(if (x < y) == (x > 0.0) { 1 } else { -1 }),
    });
    let text = format!(
        "bfe.s32 b32, b32, 0, 12; {}",
        call(&mut table, &format!("ldexp{suffix}"), &[bits, bits, 32])
    );
    table.near(text, kind, 0, move |[a, b, _], _| {
        unsafe extern "C" {
            safe fn ldexp(x: f64, power: i32) -> f64;
        }
        format.encode("rn", ldexp(format.value(a), super::number("s12", b) as i32))
    });
    // C leaves open what its functions make of a signalling NaN.
    let quiet = |it| if format.value(it).is_nan() { it | 1 << (format.fraction - 1) } else { it };
    table.check(device, &Vec::from_iter(format.inputs().iter().map(|row| row.map(quiet))))
}

cases! {
    fn functions_of_singles_are_within_cudas_bounds(device) {
        check(device, "f32")?;
    }

    fn functions_of_doubles_are_within_cudas_bounds(device) {
        check(device, "f64")?;
    }

    fn pow_of_doubles_holds_its_bound_up_to_overflow_and_is_exact_where_it_can_be(device) {
        if device.id().backend != offhand::BackendKind::Host {
            return Err(Skip("a GPU's driver has no math library").into());
        }
        let mut rng = fastrand::Rng::with_seed(1);
        // The logarithm's error matters most where the base is near 1 and the result is far from it.
        let far = Vec::from_iter((0..4096).map(|_| {
            let x = 0.5 + rng.f64();
            [x, (rng.f64() - 0.5) * 1500.0 / x.ln()]
        }));
        let whole = (2..=100).flat_map(|x| (0..53).map(move |y| [x, y].map(f64::from)));
        let whole = Vec::from_iter(whole.filter(|[x, y]| x.powf(*y) < 2f64.powi(53)));
        for (inputs, steps) in [(far, 2), (whole, 0)] {
            let mut table = Table::default();
            let text = call(&mut table, "pow", &[64; 3]);
            table.near(text, "f64", steps, |[x, y, _], _| {
                f64::from_bits(x).powf(f64::from_bits(y)).to_bits()
            });
            let whole_blocks = inputs.iter().cycle().take(inputs.len().next_multiple_of(64));
            let rows = whole_blocks.map(|&[x, y]| [x, y, 0.0].map(f64::to_bits));
            table.check(device, &Vec::from_iter(rows))?;
        }
    }
}
