//! Integer arithmetic, comparisons, and the video instructions.

use offhand::BackendKind;

use super::{Table, clamp, inputs, instruction, low, number, width};

const KINDS: [&str; 6] = ["u16", "s16", "u32", "s32", "u64", "s64"];

pub fn integers() -> Vec<[u64; 3]> {
    let mut edges = vec![0, 1, 2, 3, 8, 16, 31, 32, 33, 63, 64, 0x80, 0xff, 0x100, 0x80_0000];
    edges.extend([15, 31, 63].into_iter().flat_map(|bit| [(1 << bit) - 1, 1 << bit, !0 << bit]));
    edges.extend([0xffff, 0xffff_ffff, !0, !1, 0x7f80_ff01, (1 << 24) + 1, (1 << 53) + 1]);
    inputs(&edges, |rng| (rng.i64(..) >> (rng.u32(..3) * rng.u32(..32))) as u64)
}

/// The upper half of a product, which for two large unsigned numbers overflows an `i128`.
fn high(kind: &str, a: i128, b: i128) -> i128 {
    a.wrapping_mul(b) >> width(kind)
}

pub fn holds<T: PartialOrd>(name: &str, a: T, b: T) -> bool {
    match name {
        "eq" => a == b,
        "ne" => a != b,
        "lt" | "lo" => a < b,
        "le" | "ls" => a <= b,
        "gt" | "hi" => a > b,
        _ => a >= b,
    }
}

/// Field `at` of a word, which has so many bits, extended as a type such as `s32` says.
fn field(kind: &str, bits: u32, word: u64, at: u32) -> i128 {
    number(&format!("{}{bits}", &kind[..1]), word >> (at * bits))
}

fn video(name: &str, a: i128, b: i128) -> i128 {
    match name {
        "vadd" => a + b,
        "vsub" => a - b,
        "vavrg" => (a + b + (a + b).signum()) / 2,
        "vabsdiff" => (a - b).abs(),
        "vmin" => a.min(b),
        _ => a.max(b),
    }
}

fn packed(bits: u32, each: impl Fn(u32) -> i128) -> i128 {
    (0..32 / bits).map(|at| i128::from(low(bits, each(at) as u64)) << (at * bits)).sum()
}

cases! {
    fn integer_arithmetic_wraps(device) {
        let mut table = Table::default();
        for kind in KINDS {
            let bits = width(kind);
            table.alike("add", kind, 2, |[a, b, _]| a + b);
            table.alike("sub", kind, 2, |[a, b, _]| a - b);
            table.alike("mul.lo", kind, 2, |[a, b, _]| a.wrapping_mul(b));
            table.alike("mul.hi", kind, 2, |[a, b, _]| high(kind, a, b));
            table.alike("mad.lo", kind, 3, |[a, b, c]| a.wrapping_mul(b).wrapping_add(c));
            table.alike("mad.hi", kind, 3, |[a, b, c]| high(kind, a, b) + c);
            table.alike("min", kind, 2, |[a, b, _]| a.min(b));
            table.alike("max", kind, 2, |[a, b, _]| a.max(b));
            table.alike("sad", kind, 3, |[a, b, c]| (a - b).abs() + c);
            let read = move |input: [u64; 3]| input.map(|it| number(kind, it));
            let of = |name: &str| instruction(&format!("{name}.{kind}"), &[bits; 3]);
            table.partial(of("div"), move |it| read(it)[0].checked_div(read(it)[1]));
            table.partial(of("rem"), move |it| read(it)[0].checked_rem(read(it)[1]));
            table.add(format!("div.{kind} d{bits}, a{bits}, 7;"), move |it| read(it)[0] / 7);
            table.add(format!("rem.{kind} d{bits}, a{bits}, 16;"), move |it| read(it)[0] % 16);
            if kind.starts_with('s') {
                table.alike("abs", kind, 1, |[a, ..]| a.abs());
                table.alike("neg", kind, 1, |[a, ..]| -a);
            }
            if bits < 64 {
                let text = instruction(&format!("mad.wide.{kind}"), &[2 * bits, bits, bits, 2 * bits]);
                table.add(text, move |it| read(it)[0] * read(it)[1] + i128::from(it[2]));
                let text = instruction(&format!("mul.wide.{kind}"), &[2 * bits, bits, bits]);
                table.add(text, move |it| read(it)[0] * read(it)[1]);
            }
        }
        table.alike("add.sat", "s32", 2, |[a, b, _]| clamp("s32", a + b));
        table.alike("sub.sat", "s32", 2, |[a, b, _]| clamp("s32", a - b));
        table.alike("mad.hi.sat", "s32", 3, |[a, b, c]| clamp("s32", high("s32", a, b) + c));
        for (kind, short) in [("u32", "u24"), ("s32", "s24")] {
            let product = |a: i128, b: i128| number(short, a as u64) * number(short, b as u64);
            table.alike("mul24.lo", kind, 2, move |[a, b, _]| product(a, b));
            table.alike("mad24.hi", kind, 3, move |[a, b, c]| (product(a, b) >> 16) + c);
            for other in ["u32", "s32"] {
                table.add(format!("dp4a.{kind}.{other} d32, a32, b32, c32;"), move |[a, b, c]| {
                    (0..4).fold(c.into(), |sum, at| sum + field(kind, 8, a, at) * field(other, 8, b, at))
                });
                for (half, first) in [("lo", 0), ("hi", 2)] {
                    table.add(format!("dp2a.{half}.{kind}.{other} d32, a32, b32, c32;"), move |[a, b, c]| {
                        let term = |at| field(kind, 16, a, at) * field(other, 8, b, first + at);
                        term(0) + term(1) + i128::from(c)
                    });
                }
            }
        }
        table.check(device, &integers())?;
    }

    fn carries_chain(device) {
        let mut table = Table::default();
        for (kind, bits) in [("u32", 32), ("u64", 64)] {
            let mut add = |text: &str, model: fn([i128; 3], u32) -> i128| {
                let text = text.replace('T', kind).replace('#', &bits.to_string());
                table.add(text, move |input| model(input.map(|it| number(kind, it)), bits));
            };
            add("add.cc.T t#, a#, b#; addc.T d#, c#, 0;", |[a, b, c], bits| c + ((a + b) >> bits));
            add("sub.cc.T t#, a#, b#; subc.T d#, c#, 0;", |[a, b, c], _| c - i128::from(a < b));
            add("add.cc.T t#, c#, c#; addc.cc.T t#, a#, b#; addc.T d#, 0, 0;", |[a, b, c], bits| {
                (a + b + (c >> (bits - 1))) >> bits
            });
            add("sub.cc.T t#, c#, 9; subc.cc.T t#, a#, b#; subc.T d#, 0, 0;", |[a, b, c], _| {
                -i128::from(a - b - i128::from(c < 9) < 0)
            });
            add("mad.lo.cc.T t#, a#, b#, c#; madc.hi.T d#, a#, b#, 0;", |[a, b, c], bits| {
                a.wrapping_mul(b).wrapping_add(c) >> bits
            });
            // The manual calls the flag a borrow here, but hardware sets it where there is none.
            add("sub.cc.T t#, a#, b#; addc.T d#, 0, 0;", |[a, b, _], _| (a >= b).into());
        }
        table.check(device, &integers())?;
    }

    fn integers_are_compared_and_selected(device) {
        let mut table = Table::default();
        for kind in KINDS {
            let (bits, read) = (width(kind), move |it| number(kind, it));
            let unsigned = ["lo", "ls", "hi", "hs"].into_iter().filter(|_| kind == "u32");
            for name in ["eq", "ne", "lt", "le", "gt", "ge"].into_iter().chain(unsigned) {
                let text = instruction(&format!("setp.{name}.{kind}"), &[1, bits, bits]);
                table.add(text, move |[a, b, _]| holds(name, read(a), read(b)).into());
            }
            let text = instruction(&format!("selp.{kind}"), &[bits, bits, bits, 1]);
            table.add(text, |[a, b, c]| if c & 1 == 1 { a } else { b }.into());
        }
        fn is_less(a: u64, b: u64) -> bool { (a as i32) < b as i32 }
        table.add("setp.lt.and.s32 t1|d1, a32, b32, !c1;", |[a, b, c]| (!is_less(a, b) && c & 1 == 0).into());
        table.add("setp.lt.or.s32 d1, a32, b32, c1;", |[a, b, c]| (is_less(a, b) || c & 1 == 1).into());
        table.add("set.lt.xor.u32.s32 d32, a32, b32, c1;", |[a, b, c]| -i128::from(is_less(a, b) ^ (c & 1 == 1)));
        table.add("set.lt.f32.s32 d32, a32, b32;", |[a, b, _]| f32::from(is_less(a, b)).to_bits().into());
        table.add("slct.b64.s32 d64, a64, b64, c32;", |[a, b, c]| if is_less(c, 0) { b } else { a }.into());
        table.add("mov.b32 d32, a32; @!c1 add.u32 d32, d32, b32;", |[a, b, c]| (a.wrapping_add(b * (!c & 1))).into());
        table.check(device, &integers())?;
    }

    fn video_instructions_work_on_bytes_and_halves(device) {
        let mut table = Table::default();
        for kind in ["u32", "s32"] {
            let types = format!("{kind}.{kind}.{kind}");
            for name in ["vadd", "vsub", "vavrg", "vabsdiff", "vmin", "vmax"] {
                for (count, bits) in [(2, 16), (4, 8)] {
                    let each = move |[a, b, _]: [u64; 3], at| video(name, field(kind, bits, a, at), field(kind, bits, b, at));
                    let text = |end| format!("{name}{count}.{types}{end} d32, a32, b32, c32;");
                    let narrow = format!("{}{bits}", &kind[..1]);
                    table.add(text(""), move |it| packed(bits, |at| each(it, at)));
                    table.add(text(".sat"), move |it| packed(bits, |at| clamp(&narrow, each(it, at))));
                    table.add(text(".add"), move |it| (0..count).fold(it[2].into(), |sum, at| sum + each(it, at)));
                }
                if name != "vavrg" {
                    let whole = move |[a, b, _]: [u64; 3]| video(name, number(kind, a), number(kind, b));
                    // Against the manual, ptxas lets an unsigned word wrap at its top.
                    let is_kept = move |it| device.id().backend == BackendKind::Host || whole(it) <= u32::MAX.into();
                    table.partial(format!("{name}.{types}.sat d32, a32, b32;"), move |it| is_kept(it).then(|| clamp(kind, whole(it))));
                    table.add(format!("{name}.{types}.add d32, a32, b32, c32;"), move |it| whole(it) + i128::from(it[2]));
                }
            }
            for name in ["eq", "ge", "lt"] {
                table.add(format!("vset4.{kind}.{kind}.{name} d32, a32, b32, c32;"), move |[a, b, _]| {
                    packed(8, |at| holds(name, field(kind, 8, a, at), field(kind, 8, b, at)).into())
                });
            }
            table.add(format!("vshr.{kind}.{kind}.u32.clamp.add d32, a32, b32, c32;"), move |[a, b, c]| {
                (number(kind, a) >> (b as u32).min(32)) + i128::from(c)
            });
        }
        table.add("vshl.u32.u32.u32.wrap d32, a32.b1, b32;", |[a, b, _]| field("u", 8, a, 1) << (b & 31));
        table.add("vadd.s32.u32.s32.max d32, a32.h1, b32.b2, c32;", |[a, b, c]| {
            (field("u", 16, a, 1) + field("s", 8, b, 2)).max(number("s32", c))
        });
        table.add("vsub.u32.u32.u32 d32.b0, a32.b3, b32.b0, c32;", |[a, b, c]| {
            packed(8, |at| if at == 0 { field("u", 8, a, 3) - field("u", 8, b, 0) } else { field("u", 8, c, at) })
        });
        table.add("vadd2.u32.u32.u32 d32.h1, a32.h20, b32.h03, c32;", |[a, b, c]| {
            packed(16, |at| if at == 1 { i128::from(a) + i128::from(b) } else { c.into() })
        });
        table.check(device, &integers())?;
    }

    fn later_gpus_integers_come_in_pairs(device) {
        let mut table = Table { is_hopper: true, ..Table::default() };
        let mut add = |name: &str, kind: &'static str, model: fn(i128, i128) -> i128| {
            table.add(format!("{name}.{kind}16x2 d32, a32, b32;"), move |[a, b, _]| {
                packed(16, |at| model(field(kind, 16, a, at), field(kind, 16, b, at)))
            });
        };
        add("add", "u", |a, b| a + b);
        add("min", "u", i128::min);
        add("max", "s", i128::max);
        add("min.relu", "s", |a, b| a.min(b).max(0));
        table.alike("max.relu", "s32", 2, |[a, b, _]| a.max(b).max(0));
        table.check(device, &integers())?;
    }
}
