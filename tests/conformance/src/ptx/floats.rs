//! Arithmetic on floats, in every format and rounding mode.

use std::f64::consts::PI;

use super::exact::{Exact, Format, MODES, SINGLE};
use super::integers::holds;
use super::{Table, instruction, low, width};
use crate::harness::Outcome;

impl<'a> Table<'a> {
    /// A snippet that gives a float of a type, or two. The model gets the inputs and which half is
    /// wanted, and the result may be so many steps from what it gives.
    pub(super) fn near(
        &mut self,
        text: String,
        kind: &str,
        steps: u64,
        model: impl Fn([u64; 3], u32) -> u64 + 'a,
    ) {
        self.near_any(text, kind, steps, move |input, half| [model(input, half)]);
    }

    fn near_any<const N: usize>(
        &mut self,
        text: String,
        kind: &str,
        steps: u64,
        model: impl Fn([u64; 3], u32) -> [u64; N] + 'a,
    ) {
        let (format, halves) = (Format::named(kind), 1 + u32::from(kind.ends_with("x2")));
        self.judged(text, move |input, found| {
            (0..halves).find_map(|half| {
                let expected = model(input, half).map(|it| low(format.bits(), it));
                let is_far =
                    |it: &u64| format.distance(found >> (half * format.bits()), *it) > steps;
                expected.iter().all(is_far).then(|| format!("{:#x} in part {half}", expected[0]))
            })
        });
    }

    /// An instruction whose result and `count` sources have one type. It heeds `.ftz`, `.sat` and `.relu`.
    fn real(
        &mut self,
        name: &str,
        kind: &str,
        count: usize,
        steps: u64,
        model: impl Fn([f64; 3]) -> u64 + 'a,
    ) {
        self.real_any(name, kind, count, steps, move |input| [model(input)]);
    }

    /// An operation of IEEE 754. With `.ftz`, PTX does not say whether a result that rounds up to
    /// the least normal number is flushed.
    fn ieee(&mut self, name: &'a str, mode: &'a str, end: &'a str, kind: &str) {
        let count = match name {
            "rcp" | "sqrt" => 1,
            "fma" => 3,
            _ => 2,
        };
        let format = Format::named(kind);
        self.real_any(&format!("{name}.{mode}{end}"), kind, count, 0, move |input| {
            let [rounded, cut] = [mode, "rz"].map(|mode| ieee(name, format, mode, input));
            [rounded, if end == ".ftz" && format.flushed(cut) != cut { cut } else { rounded }]
        });
    }

    fn real_any<const N: usize>(
        &mut self,
        name: &str,
        kind: &str,
        count: usize,
        steps: u64,
        model: impl Fn([f64; 3]) -> [u64; N] + 'a,
    ) {
        let (format, name) = (Format::named(kind), name.to_string());
        let text = instruction(&format!("{name}.{kind}"), &vec![width(kind); count + 1]);
        self.near_any(text, kind, steps, move |input, half| {
            let flush = |bits| if name.contains(".ftz") { format.flushed(bits) } else { bits };
            let results = model(input.map(|it| format.value(flush(it >> (16 * half)))));
            results.map(|it| clamped(&name, format, flush(it)))
        });
    }
}

/// What an instruction's `.sat` or `.relu` makes of a result.
pub fn clamped(name: &str, format: Format, bits: u64) -> u64 {
    let (value, has) = (format.value(bits), |word| name.split('.').any(|it| it == word));
    match value {
        _ if has("sat") && value > 1.0 => format.encode("rn", 1.0),
        _ if has("sat") && value.is_nan() => 0,
        _ if (has("sat") || has("relu")) && value <= 0.0 => 0,
        _ => bits,
    }
}

fn ieee(name: &str, format: Format, mode: &str, [a, b, c]: [f64; 3]) -> u64 {
    let [x, y, z] = [a, b, c].map(Exact::of);
    let finite = |values: &[f64]| values.iter().all(|it| it.is_finite());
    let (exact, otherwise) = match name {
        "add" => (finite(&[a, b]).then(|| x.plus(y, mode)), a + b),
        "sub" => return ieee("add", format, mode, [a, -b, c]),
        "mul" => (finite(&[a, b]).then(|| x.times(y)), a * b),
        "div" => ((finite(&[a, b]) && b != 0.0).then(|| x.over(y)), a / b),
        "rcp" => return ieee("div", format, mode, [1.0, a, c]),
        "sqrt" => ((finite(&[a]) && a > 0.0).then(|| x.sqrt()), a.sqrt()),
        _ => (finite(&[a, b, c]).then(|| x.times(y).plus(z, mode)), a.mul_add(b, c)),
    };
    exact.map_or_else(|| format.encode(mode, otherwise), |exact| format.round(mode, exact))
}

fn compared(name: &str, a: f64, b: f64) -> bool {
    match name {
        _ if a.is_nan() || b.is_nan() => name.ends_with('u') || name == "nan",
        "num" | "nan" => name == "num",
        _ => holds(&name[..2], a, b),
    }
}

/// The rows that every type has. `flush` is `.ftz` or nothing.
fn common<'a>(table: &mut Table<'a>, kind: &'a str, flush: &str) {
    let format = Format::named(kind);
    let mut add = |name: &str, count, model: fn(f64, f64) -> f64| {
        let name = name.replace('#', flush);
        table.real(&name, kind, count, 0, move |[a, b, _]| format.encode("rn", model(a, b)));
    };
    fn least(a: f64, b: f64) -> f64 {
        if a.is_nan() || b < a || a == b && b.is_sign_negative() { b } else { a }
    }
    add("abs#", 1, |a, _| a.abs());
    add("neg#", 1, |a, _| -a);
    add("min#", 2, least);
    add("max#", 2, |a, b| -least(-a, -b));
    if kind != "f64" {
        add("min#.NaN", 2, |a, b| {
            if b.is_nan() {
                b
            } else if a.is_nan() {
                a
            } else {
                least(a, b)
            }
        });
    }
}

fn comparisons<'a>(table: &mut Table<'a>, kind: &'a str) {
    let (format, bits) = (Format::named(kind), width(kind));
    for name in "eq ne lt le gt ge equ neu ltu leu gtu geu num nan".split(' ') {
        let text = instruction(&format!("setp.{name}.{kind}"), &[1, bits, bits]);
        table.add(text, move |[a, b, _]| compared(name, format.value(a), format.value(b)).into());
    }
}

fn wide(device: &offhand::Device, kind: &str) -> Outcome {
    let (mut table, format, bits) = (Table::default(), Format::named(kind), width(kind));
    for name in ["add", "sub", "mul", "div", "rcp", "sqrt", "fma"] {
        let saturated = if matches!(name, "add" | "mul" | "fma") { ".sat" } else { ".ftz" };
        let more = [("rn", ".ftz"), ("rz", saturated)].into_iter().filter(|_| kind == "f32");
        for (mode, end) in MODES.map(|mode| (mode, "")).into_iter().chain(more) {
            table.ieee(name, mode, end, kind);
        }
    }
    table.real("mad.rn", kind, 3, 0, move |it| ieee("fma", format, "rn", it));
    table.real("copysign", kind, 2, 0, move |[a, b, _]| format.encode("rn", b.copysign(a)));
    common(&mut table, kind, "");
    comparisons(&mut table, kind);
    let mut class = |name: &str, holds: fn(f64, bool) -> bool| {
        table.add(format!("testp.{name}.{kind} d1, a{bits};"), move |[a, ..]| {
            holds(format.value(a), format.value(format.flushed(a)) == format.value(a)).into()
        });
    };
    class("finite", |a, _| a.is_finite());
    class("infinite", |a, _| a.is_infinite());
    class("number", |a, _| !a.is_nan());
    class("notanumber", |a, _| a.is_nan());
    class("normal", |a, is_kept| a.is_finite() && is_kept);
    class("subnormal", |a, is_kept| a.is_finite() && !is_kept);
    if kind == "f32" {
        common(&mut table, kind, ".ftz");
        let value = |it| SINGLE.value(SINGLE.flushed(it));
        table.add("setp.lt.ftz.f32 d1, a32, b32;", move |[a, b, _]| (value(a) < value(b)).into());
        table.add("slct.ftz.b32.f32 d32, b32, c32, a32;", move |[a, b, c]| {
            if value(a) >= 0.0 { b } else { c }.into()
        });
    }
    table.real("rsqrt.approx", kind, 1, 2, move |[a, ..]| format.encode("rn", a.sqrt().recip()));
    table.check(device, &format.inputs())
}

/// `bf16` has most of its instructions from compute capability 9.0.
fn narrow(device: &offhand::Device, kinds: [&str; 2]) -> Outcome {
    let (format, is_half) = (Format::named(kinds[0]), kinds[0] == "f16");
    let mut table = Table { is_hopper: !is_half, ..Table::default() };
    for kind in kinds {
        for name in ["add", "sub", "mul", "fma"] {
            for end in ["", ".ftz", ".sat"].into_iter().take(if is_half { 3 } else { 1 }) {
                table.ieee(name, "rn", end, kind);
            }
        }
        table.real("fma.rn.relu", kind, 3, 0, move |it| ieee("fma", format, "rn", it));
        table.real("tanh.approx", kind, 1, 2, move |[a, ..]| format.encode("rn", a.tanh()));
        let name = if is_half { "ex2.approx" } else { "ex2.approx.ftz" };
        table.real(name, kind, 1, 2, move |[a, ..]| format.encode("rn", a.exp2()));
        common(&mut table, kind, "");
    }
    comparisons(&mut table, kinds[0]);
    let (pair, is_less) = (kinds[1], move |[a, b, _]: [u64; 3], at: u32| {
        format.value(a >> at) < format.value(b >> at)
    });
    table.add(format!("setp.lt.{pair} t1|d1, a32, b32;"), move |it| is_less(it, 16).into());
    for (result, truth) in [("u32", 0xffff), (pair, format.encode("rn", 1.0))] {
        table.add(format!("set.lt.{result}.{pair} d32, a32, b32;"), move |it| {
            [0, 16].map(|at| i128::from(truth * u64::from(is_less(it, at))) << at).iter().sum()
        });
    }
    if !is_half {
        table.real("max.xorsign.abs", pair, 2, 0, move |[a, b, _]| {
            let is_negative = a.is_sign_negative() != b.is_sign_negative();
            format.encode("rn", a.abs().max(b.abs()) * if is_negative { -1.0 } else { 1.0 })
        });
    }
    table.check(device, &format.inputs())
}

cases! {
    fn singles_are_rounded_once(device) {
        wide(device, "f32")?;
    }

    fn doubles_are_rounded_once(device) {
        wide(device, "f64")?;
    }

    fn halves_are_rounded_once(device) {
        narrow(device, ["f16", "f16x2"])?;
    }

    fn bfloats_are_rounded_once(device) {
        narrow(device, ["bf16", "bf16x2"])?;
    }

    fn approximations_are_within_their_bounds(device) {
        let mut table = Table::default();
        for flush in ["", ".ftz"] {
            let mut add = |name: &str, count, steps, model: fn(f64, f64) -> f64| {
                table.real(&format!("{name}{flush}"), "f32", count, steps, move |[a, b, _]| SINGLE.encode("rn", model(a, b)));
            };
            add("ex2.approx", 1, 2, |a, _| a.exp2());
            add("rcp.approx", 1, 1, |a, _| a.recip());
            add("sqrt.approx", 1, 2, |a, _| a.sqrt());
            add("div.full", 2, 2, |a, b| a / b);
        }
        table.real("div.approx.ftz", "f32", 2, 2, |[a, b, _]| {
            SINGLE.encode("rn", if b.abs() > 2f64.powi(126) { a * (1.0 / b * 0.0) } else { a / b })
        });
        let mut add = |name: &str, exact: fn(f64) -> f64, bound: fn(f64, f64) -> f64| {
            table.judged(format!("{name}.approx.f32 d32, a32;"), move |[a, ..], found| {
                let (a, found) = (SINGLE.value(a), SINGLE.value(found));
                let is_near = (found - exact(a)).abs() <= bound(a, exact(a));
                let is_same = found == exact(a) || found.is_nan() && exact(a).is_nan();
                (!is_near && !is_same).then(|| exact(a).to_string())
            });
        };
        let circular = |a: f64, _| match a.abs() / PI {
            ..2.0 => 2f64.powf(-20.5),
            ..100.0 => 2f64.powf(-14.7),
            _ => 2.0,
        };
        add("lg2", f64::log2, |_, exact| exact.abs().clamp(1.0, 200.0) * 2f64.powi(-22));
        add("tanh", f64::tanh, |_, exact| exact.abs() * 2f64.powi(-11));
        add("sin", f64::sin, circular);
        add("cos", f64::cos, circular);
        table.check(device, &SINGLE.inputs())?;
    }
}
