//! Logic, shifts and bit fields. The models work a bit at a time.

use super::integers::integers;
use super::{Table, instruction, number, width};

fn bit(value: u64, at: u64) -> bool {
    at < 64 && value >> at & 1 == 1
}

fn from_bits(count: u32, each: impl Fn(u64) -> bool) -> i128 {
    (0..count).map(|at| i128::from(each(at.into())) << at).sum()
}

/// The manual keeps only the low byte of a field's bounds. For 64 bits, hardware keeps them all.
fn bound(bits: u32, value: u64) -> u64 {
    if bits == 32 { value & 255 } else { value & 0xffff_ffff }
}

fn extract(kind: &str, a: u64, start: u64, length: u64) -> i128 {
    let (bits, top) = (width(kind), u64::from(width(kind) - 1));
    let (start, length) = (bound(bits, start), bound(bits, length));
    let sign = kind.starts_with('s') && length > 0 && bit(a, (start + length - 1).min(top));
    from_bits(bits, |at| if at < length && start + at <= top { bit(a, start + at) } else { sign })
}

/// `pick` says which of the eight bytes goes to each place, and with 8 added, its sign.
fn permute(a: u64, b: u64, pick: impl Fn(u64) -> u64) -> i128 {
    let both = b << 32 | a & 0xffff_ffff;
    from_bits(32, |at| {
        bit(both, pick(at / 8) % 8 * 8 + if pick(at / 8) & 8 == 0 { at % 8 } else { 7 })
    })
}

cases! {
    fn logic_and_shifts_are_exact(device) {
        let mut table = Table::default();
        for kind in ["pred", "b16", "b32", "b64"] {
            table.alike("and", kind, 2, |[a, b, _]| a & b);
            table.alike("or", kind, 2, |[a, b, _]| a | b);
            table.alike("xor", kind, 2, |[a, b, _]| a ^ b);
            table.alike("not", kind, 1, |[a, ..]| !a);
        }
        table.alike("cnot", "b32", 1, |[a, ..]| (a == 0).into());
        for kind in ["b16", "s16", "b32", "s32", "b64", "s64"] {
            let (bits, count) = (width(kind), |it: u64| (it as u32).min(64));
            let text = |name: &str| instruction(&format!("{name}.{kind}"), &[bits, bits, 32]);
            table.add(text("shr"), move |[a, b, _]| number(kind, a) >> count(b));
            table.add(format!("shr.{kind} d{bits}, a{bits}, 32;"), move |[a, ..]| number(kind, a) >> 32);
            if kind.starts_with('b') {
                table.add(text("shl"), move |[a, b, _]| number(kind, a) << count(b));
            }
        }
        for rows in [0x00, 0x1e, 0x6a, 0x96, 0xca, 0xe8, 0xea, 0x01, 0x33, 0xff] {
            table.add(format!("lop3.b32 d32, a32, b32, c32, {rows};"), move |input| {
                from_bits(32, |at| bit(rows, input.iter().fold(0, |row, it| 2 * row + (it >> at & 1))))
            });
        }
        for mode in ["clamp", "wrap"] {
            let count = move |it: u64| if mode == "wrap" { it & 31 } else { (it as u32).min(32).into() };
            let shf = |way| format!("shf.{way}.{mode}.b32 d32, a32, b32, c32;");
            table.add(shf("l"), move |[a, b, c]| (number("u32", b) << 32 | number("u32", a)) << count(c) >> 32);
            table.add(shf("r"), move |[a, b, c]| (number("u32", b) << 32 | number("u32", a)) >> count(c));
            table.add(format!("bmsk.{mode}.b32 d32, a32, b32;"), move |[a, b, _]| {
                from_bits(32, |at| (count(a)..count(a) + count(b)).contains(&at))
            });
            for kind in ["u32", "s32"] {
                table.add(format!("szext.{mode}.{kind} d32, a32, b32;"), move |[a, b, _]| extract(kind, a, 0, count(b)));
            }
        }
        table.check(device, &integers())?;
    }

    fn bits_are_counted_and_moved(device) {
        let mut table = Table::default();
        for bits in [32, 64] {
            let set = move |a| (0..bits).filter(move |at| bit(a, (*at).into()));
            table.add(format!("popc.b{bits} d32, a{bits};"), move |[a, ..]| set(a).count() as i128);
            table.add(format!("clz.b{bits} d32, a{bits};"), move |[a, ..]| set(a).next_back().map_or(bits, |at| bits - 1 - at).into());
            table.add(format!("brev.b{bits} d{bits}, a{bits};"), move |[a, ..]| from_bits(bits, |at| bit(a, u64::from(bits - 1) - at)));
            table.add(format!("shr.u32 t32, c32, 2; bfi.b{bits} d{bits}, a{bits}, b{bits}, t32, c32;"), move |[a, b, c]| {
                let (start, length) = (bound(bits, (c as u32 >> 2).into()), bound(bits, c));
                from_bits(bits, |at| if (start..start + length).contains(&at) { bit(a, at - start) } else { bit(b, at) })
            });
        }
        for kind in ["u32", "s32", "u64", "s64"] {
            let bits = width(kind);
            let find = move |a| (0..bits).rfind(|at| bit(a, (*at).into()) != (number(kind, a) < 0));
            table.add(format!("bfind.{kind} d32, a{bits};"), move |[a, ..]| find(a).map_or(-1, i128::from));
            table.add(format!("bfind.shiftamt.{kind} d32, a{bits};"), move |[a, ..]| find(a).map_or(-1, |at| (bits - 1 - at).into()));
            table.add(format!("bfe.{kind} d{bits}, a{bits}, b32, c32;"), move |[a, b, c]| extract(kind, a, b, c));
            for (start, length) in [(0, 5), (7, 1), (24, 8), (30, 9), (0, 32), (3, 0)] {
                let text = format!("bfe.{kind} d{bits}, a{bits}, {start}, {length};");
                table.add(text, move |[a, ..]| extract(kind, a, start, length));
            }
        }
        table.add("and.b32 t32, b32, 31; bfe.s32 d32, c32, 0, 5; fns.b32 d32, a32, t32, d32;", |[a, b, c]| {
            let (base, offset) = (i128::from(b & 31), number("s5", c));
            let ahead = (0..if offset == 0 { 1 } else { 32 }).map(|step| base + step * offset.signum());
            let mut set = ahead.filter(|at| (0..32).contains(at) && bit(a, *at as u64));
            set.nth(offset.unsigned_abs().max(1) as usize - 1).unwrap_or(-1)
        });
        table.add("prmt.b32 d32, a32, b32, c32;", |[a, b, c]| permute(a, b, |at| c >> (4 * at) & 15));
        table.add("prmt.b32 d32, a32, b32, 0x7a41;", |[a, b, _]| permute(a, b, |at| [1, 4, 10, 7][at as usize]));
        let mut mode = |name: &str, pick: fn(u64, u64) -> u64| {
            table.add(format!("prmt.b32.{name} d32, a32, b32, c32;"), move |[a, b, c]| permute(a, b, |at| pick(c & 3, at)));
        };
        mode("f4e", |control, at| control + at);
        mode("b4e", |control, at| (control + 8 - at) % 8);
        mode("rc8", |control, _| control);
        mode("ecl", u64::max);
        mode("ecr", u64::min);
        mode("rc16", |control, at| control % 2 * 2 + at % 2);
        table.add("mov.b64 d64, {a16, b16, c16, a16};", |[a, b, c]| {
            [a, c, b, a].iter().fold(0, |whole, it| whole << 16 | number("u16", *it))
        });
        table.add("mov.b64 {_, d32}, a64;", |[a, ..]| (a >> 32).into());
        table.add(".reg .v2 .b32 v; mov.b64 v, a64; mov.v2.b32 v, {v.y, v.x}; mov.b64 d64, v;", |[a, ..]| a.rotate_left(32).into());
        table.check(device, &integers())?;
    }
}
