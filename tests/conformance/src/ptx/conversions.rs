//! `cvt`, between every two types and in every rounding mode.

use super::exact::{Exact, Format, HALF, MODES, SINGLE};
use super::floats::clamped;
use super::integers::integers;
use super::{Table, clamp, instruction, low, number, width};
use crate::harness::Outcome;

const INTEGERS: [&str; 8] = ["u8", "s8", "u16", "s16", "u32", "s32", "u64", "s64"];

fn convert(modifiers: &str, to: &str, from: &str) -> String {
    instruction(&format!("cvt{modifiers}.{to}.{from}"), &[width(to), width(from)])
}

fn whole(mode: &str, value: f64) -> f64 {
    match mode {
        "rn" => value.round_ties_even(),
        "rz" => value.trunc(),
        "rm" => value.floor(),
        _ => value.ceil(),
    }
}

/// The conversions from a float's type. Those of `bf16` need compute capability 9.0.
fn from_float(device: &offhand::Device, from: &str) -> Outcome {
    let (mut table, source) =
        (Table { is_hopper: from == "bf16", ..Table::default() }, Format::named(from));
    for mode in MODES {
        let is_tried =
            |to: &&str| (mode == "rz" || width(to) == 32) && (from != "bf16" || width(to) > 8);
        for to in INTEGERS.into_iter().filter(is_tried) {
            table.add(convert(&format!(".{mode}i"), to, from), move |[a, ..]| {
                match source.value(a) {
                    a if a.is_nan() && (from == "f64" || width(to) == 64) => {
                        number(to, 1 << (width(to) - 1))
                    }
                    a => clamp(to, whole(mode, a) as i128),
                }
            });
        }
        table.near(convert(&format!(".{mode}i"), from, from), from, 0, move |[a, ..], _| {
            source.encode("rn", whole(mode, source.value(a)))
        });
    }
    for to in ["f16", "f32", "f64"] {
        let is_narrowing = Format::named(to).bits() < source.bits();
        let modifiers =
            if is_narrowing { &[".rn", ".rz", ".rm", ".rp", ".rn.sat"][..] } else { &["", ".sat"] };
        for modifiers in
            modifiers.iter().filter(|it| from != "bf16" || it.is_empty() && to != "f16")
        {
            let (target, mode) =
                (Format::named(to), if is_narrowing { &modifiers[1..3] } else { "rn" });
            table.near(convert(modifiers, to, from), to, 0, move |[a, ..], _| {
                clamped(modifiers, target, target.encode(mode, source.value(a)))
            });
        }
    }
    table.check(device, &source.inputs())
}

/// `e4m3` has no infinities, and so has numbers where they and most NaNs would be.
fn eight_bit_value(kind: &str, bits: u64) -> f64 {
    match kind {
        "e5m2x2" => Format::named(kind).value(bits),
        _ if bits & 0x7f == 0x7f => f64::NAN,
        _ => HALF.value((bits & 0x80) << 8 | (bits & 0x7f) << 7) * 256.0,
    }
}

/// By a search for the nearest finite one.
fn to_eight_bits(kind: &str, value: f64) -> u64 {
    let finite = (0..0x7f).filter(|bits| eight_bit_value(kind, *bits).is_finite());
    let miss = |bits: &u64| {
        ((eight_bit_value(kind, *bits) - value.abs().min(1e6)).abs().to_bits(), bits & 1)
    };
    if value.is_nan() {
        0x7f
    } else {
        finite.min_by_key(miss).unwrap() | u64::from(value.is_sign_negative()) << 7
    }
}

cases! {
    fn integers_are_converted(device) {
        let mut table = Table::default();
        for from in INTEGERS {
            for to in INTEGERS {
                table.add(convert("", to, from), move |[a, ..]| number(to, number(from, a) as u64));
                if [i128::MIN, i128::MAX].iter().any(|end| clamp(to, clamp(from, *end)) != clamp(from, *end)) {
                    table.add(convert(".sat", to, from), move |[a, ..]| clamp(to, number(from, a)));
                }
            }
            for (to, mode) in ["f16", "f32", "f64"].into_iter().flat_map(|to| MODES.map(|mode| (to, mode))) {
                if mode == "rn" || width(from) >= width(to) {
                    table.near(convert(&format!(".{mode}"), to, from), to, 0, move |[a, ..], _| {
                        Format::named(to).round(mode, Exact::integer(number(from, a)))
                    });
                }
            }
        }
        table.add("cvt.s16.s8 d32, a64;", |[a, ..]| number("s8", a));
        for to in ["u16", "s16", "u8", "s4"] {
            let (bits, pack) = (width(to), move |it| i128::from(low(width(to), clamp(to, number("s32", it)) as u64)));
            let end = if bits == 16 { " d32, a32, b32;" } else { ".b32 d32, a32, b32, c32;" };
            table.add(format!("cvt.pack.sat.{to}.s32{end}"), move |[a, b, c]| (i128::from(c) << bits | pack(a)) << bits | pack(b));
        }
        table.check(device, &integers())?;
    }

    fn floats_are_converted(device) {
        ["f16", "f32", "f64"].into_iter().try_for_each(|from| from_float(device, from))?;
    }

    fn singles_are_narrowed_in_pairs(device) {
        let mut table = Table::default();
        for modifiers in [".rn", ".rz", ".rn.relu"] {
            for to in ["bf16", "f16x2", "bf16x2"] {
                let (target, is_pair) = (Format::named(to), to.ends_with("x2"));
                let text = instruction(&format!("cvt{modifiers}.{to}.f32"), if is_pair { &[32; 3] } else { &[16, 32] });
                table.near(text, to, 0, move |[a, b, _], half| {
                    let value = SINGLE.value(if is_pair && half == 0 { b } else { a });
                    clamped(modifiers, target, target.encode(&modifiers[1..3], value))
                });
            }
        }
        table.near(convert(".rna", "tf32", "f32"), "f32", 0, |[a, ..], _| {
            Format::named("tf32").encode("rna", SINGLE.value(a)) << 13
        });
        table.near(convert(".ftz", "f64", "f32"), "f64", 0, |[a, ..], _| SINGLE.value(SINGLE.flushed(a)).to_bits());
        table.add(convert(".rmi.ftz", "s32", "f32"), |[a, ..]| (SINGLE.value(SINGLE.flushed(a)).floor() as i32).into());
        table.check(device, &SINGLE.inputs())?;
    }

    fn later_gpus_formats_are_converted(device) {
        from_float(device, "bf16")?;
        let mut table = Table { is_hopper: true, ..Table::default() };
        for kind in ["e4m3x2", "e5m2x2"] {
            let pair = move |a, b| i128::from(to_eight_bits(kind, a) << 8 | to_eight_bits(kind, b));
            table.add(format!("cvt.rn.satfinite.{kind}.f32 d16, a32, b32;"), move |[a, b, _]| pair(SINGLE.value(a), SINGLE.value(b)));
            table.add(format!("cvt.rn.satfinite.{kind}.f16x2 d16, a32;"), move |[a, ..]| pair(HALF.value(a >> 16), HALF.value(a)));
            table.near(format!("cvt.rn.f16x2.{kind} d32, a16;"), "f16x2", 0, move |[a, ..], half| {
                HALF.encode("rn", eight_bit_value(kind, a >> (8 * half)))
            });
        }
        let bfloat = Format::named("bf16");
        for mode in MODES {
            let text = |from| convert(&format!(".{mode}"), "bf16", from);
            table.near(text("f32"), "bf16", 0, move |[a, ..], _| bfloat.encode(mode, SINGLE.value(a)));
            table.near(text("s32"), "bf16", 0, move |[a, ..], _| bfloat.round(mode, Exact::integer(number("s32", a))));
        }
        for mode in ["rn", "rz"] {
            table.near(convert(&format!(".{mode}"), "tf32", "f32"), "f32", 0, move |[a, ..], _| {
                Format::named("tf32").encode(mode, SINGLE.value(a)) << 13
            });
        }
        table.near(convert(".rn.satfinite", "f16", "f32"), "f16", 0, |[a, ..], _| {
            HALF.encode("rn", SINGLE.value(a).clamp(-65504.0, 65504.0))
        });
        table.check(device, &SINGLE.inputs())?;
    }
}
