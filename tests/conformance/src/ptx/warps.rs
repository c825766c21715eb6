//! What the threads of a warp or a block do together, and atomic operations.

use super::exact::{Exact, Format};
use super::integers::integers;
use super::{Table, inputs, low, number, result_width, width};

impl<'a> Table<'a> {
    /// The model gets the inputs of a group of so many threads, and the thread's place in it.
    fn together(
        &mut self,
        text: impl Into<String>,
        size: usize,
        model: impl Fn(&[[u64; 3]], usize) -> i128 + 'a,
    ) {
        let text = text.into();
        let bits = result_width(&text);
        let judge = move |all: &[[u64; 3]], at: usize, found| {
            let expected = low(bits, model(&all[at / size * size..][..size], at % size) as u64);
            (found != expected).then(|| format!("{expected:#x}"))
        };
        self.rows.push((text, Box::new(judge)));
        self.is_of_warps = true;
    }
}

fn ballot(lanes: &[[u64; 3]], holds: impl Fn([u64; 3]) -> bool) -> i128 {
    lanes.iter().rev().fold(0, |mask, input| 2 * mask + i128::from(holds(*input)))
}

/// The lane that a shuffle reads, in segments of `size` lanes, or `None` if it is out of range.
fn source(mode: &str, lane: usize, b: usize, size: usize) -> Option<usize> {
    let first = lane / size * size;
    match mode {
        "up" => lane.checked_sub(b).filter(|it| *it >= first),
        "down" => Some(lane + b).filter(|it| *it < first + size),
        "bfly" => Some(lane ^ b).filter(|it| *it < first + size),
        _ => Some(first + b % size),
    }
}

/// `op` changes a word that starts as `a`. The result is the word, if `op` gave `a` in `d`.
fn atomic(space: &str, bits: u32, op: &str) -> String {
    let (prefix, address) = match space {
        "shared" => {
            (".shared .b64 s[64]; mov.u64 t64, s; mad.wide.u32 t64, lane, 8, t64;", "[t64]")
        }
        _ => ("", "[data]"),
    };
    let op = op.replace('@', address);
    format!(
        "{prefix} st.{space}.b# {address}, a#; mov.b# d#, a#; {op} setp.eq.b# t1, d#, a#;
        @t1 ld.volatile.{space}.b# d#, {address};"
    )
    .replace('#', &bits.to_string())
}

cases! {
    fn lanes_shuffle_vote_and_reduce(device) {
        let mut table = Table::default();
        for (mode, size) in ["up", "down", "bfly", "idx"].into_iter().flat_map(|mode| [(mode, 32), (mode, 8)]) {
            let control = (32 - size) << 8 | if mode == "up" { 0 } else { 31 };
            for fixed in [Some(3), Some(16), None] {
                let b = fixed.map_or("b32".into(), |it: usize| it.to_string());
                let from = move |lanes: &[[u64; 3]], lane: usize| source(mode, lane, fixed.unwrap_or(lanes[lane][1] as usize % 32), size);
                let text = |result| format!("shfl.sync.{mode}.b32 {result}, a32, {b}, {control}, -1;");
                table.together(text("d32"), 32, move |lanes, lane| lanes[from(lanes, lane).unwrap_or(lane)][0].into());
                table.together(text("t32|d1"), 32, move |lanes, lane| from(lanes, lane).is_some().into());
            }
        }
        let odd = |lanes: &[[u64; 3]]| ballot(lanes, |[a, ..]| a & 1 == 1);
        table.together("vote.sync.ballot.b32 d32, !a1, -1;", 32, move |lanes, _| !odd(lanes));
        table.together("vote.sync.any.pred d1, a1, -1;", 32, move |lanes, _| (odd(lanes) != 0).into());
        table.together("vote.sync.all.pred d1, a1, -1;", 32, move |lanes, _| (odd(lanes) == 0xffff_ffff).into());
        table.together("vote.sync.uni.pred d1, a1, -1;", 32, move |lanes, _| matches!(odd(lanes), 0 | 0xffff_ffff).into());
        for bits in [32, 64] {
            let same = move |lanes: &[[u64; 3]], lane: usize| ballot(lanes, |[a, ..]| low(bits, a ^ lanes[lane][0]) == 0);
            table.together(format!("match.any.sync.b{bits} d32, a{bits}, -1;"), 32, same);
            table.together(format!("match.all.sync.b{bits} d32, a{bits}, -1;"), 32, move |lanes, lane| {
                -i128::from(same(lanes, lane) == 0xffff_ffff)
            });
        }
        let mut reduce = |name: &str, kind: &'static str, op: fn(i128, i128) -> i128| {
            // The lanes whose `c` is odd take part, and the others pass it by.
            let text = format!("mov.b32 d32, 0; vote.sync.ballot.b32 t32, c1, -1; @c1 redux.sync.{name}.{kind} d32, b32, t32;");
            table.together(text, 32, move |lanes, lane| {
                let members = lanes.iter().filter(|it| it[2] & lanes[lane][2] & 1 == 1);
                members.map(|it| number(kind, it[1])).reduce(op).unwrap_or(0)
            });
        };
        reduce("add", "s32", |a, b| a + b);
        reduce("min", "s32", i128::min);
        reduce("min", "u32", i128::min);
        reduce("max", "s32", i128::max);
        reduce("and", "b32", |a, b| a & b);
        reduce("or", "b32", |a, b| a | b);
        reduce("xor", "b32", |a, b| a ^ b);
        table.together("bar.warp.sync -1; activemask.b32 d32;", 32, |_, _| -1);
        table.together("mov.u32 d32, %laneid;", 32, |_, lane| lane as i128);
        for name in ["eq", "lt", "le", "gt", "ge"] {
            table.together(format!("mov.u32 d32, %lanemask_{name};"), 32, move |_, lane| {
                (0..32).filter(|other| super::integers::holds(name, *other, lane)).map(|it| 1 << it).sum()
            });
        }
        table.check(device, &inputs(&[0, 1, 1 << 32, 7], |rng| if rng.u32(..300) == 0 { rng.u64(..) } else { 1 << 32 | 1 }))?;
        table.check(device, &inputs(&[0, 1, 1 << 32, 7], |rng| rng.u64(..)))?;
    }

    fn barriers_count_votes(device) {
        let mut table = Table::default();
        let count = |threads: &[[u64; 3]]| ballot(threads, |[a, ..]| a & 1 == 1).count_ones();
        table.together("bar.red.popc.u32 d32, 0, a1;", 64, move |threads, _| count(threads).into());
        table.together("barrier.red.and.pred d1, 1, a1;", 64, move |threads, _| (count(threads) == 64).into());
        table.together("bar.red.or.pred d1, 0, !a1;", 64, move |threads, _| (count(threads) < 64).into());
        table.together("shr.u32 t32, lane, 5; add.u32 t32, t32, 2; bar.red.popc.u32 d32, t32, 32, a1;", 32, move |it, _| count(it).into());
        table.check(device, &inputs(&[0, 1], |rng| (rng.u32(..100) > 0).into()))?;
    }

    fn atomics_give_the_old_value_and_leave_the_new(device) {
        let mut table = Table::default();
        for space in ["shared", "global"] {
            let mut add = |name: &str, kinds: &'static str, model: fn([i128; 3]) -> i128| {
                for kind in kinds.split(' ') {
                    let op = format!("atom.{space}.{name}.{kind} d#, @, b#{};", if name == "cas" { ", c#" } else { "" });
                    table.add(atomic(space, width(kind), &op), move |it| model(it.map(|it| number(kind, it))));
                }
            };
            add("add", "u32 u64", |[a, b, _]| a + b);
            add("min", "s32 u32 s64", |[a, b, _]| a.min(b));
            add("max", "s32 u32 u64", |[a, b, _]| a.max(b));
            add("and", "b32", |[a, b, _]| a & b);
            add("or", "b64", |[a, b, _]| a | b);
            add("xor", "b32", |[a, b, _]| a ^ b);
            add("exch", "b32 b64", |[_, b, _]| b);
            add("inc", "u32", |[a, b, _]| if a >= b { 0 } else { a + 1 });
            add("dec", "u32", |[a, b, _]| if a == 0 || a > b { b } else { a - 1 });
            add("cas", "b16 b32 b64", |[a, b, c]| if a == b { c } else { a });
            let op = format!("red.release.gpu.{space}.add.u32 @, b32;");
            table.add(atomic(space, 32, &op), |[a, b, _]| a.wrapping_add(b).into());
        }
        table.is_of_warps = true;
        table.check(device, &integers())?;
    }

    fn atomics_add_floats(device) {
        for kind in ["f16", "f16x2", "f32", "f64"] {
            let (mut table, format) = (Table { is_of_warps: true, ..Table::default() }, Format::named(kind));
            for space in ["shared", "global"] {
                // Unless it is hidden, ptxas 13.0 takes the high half of a pair from the register that `b32` was cut from.
                let hide = "shfl.sync.idx.b32 b32, b32, lane, 31, -1;";
                let op = format!("{hide} atom.{space}.add{}.{kind} d#, @, b#;", if format.bits() == 16 { ".noftz" } else { "" });
                table.near(atomic(space, width(kind), &op), kind, 0, move |input, half| {
                    let [a, b, _] = input.map(|it| format.value(it >> (16 * half)));
                    match a.is_finite() && b.is_finite() {
                        true => format.round("rn", Exact::of(a).plus(Exact::of(b), "rn")),
                        false => format.encode("rn", a + b),
                    }
                });
            }
            // A GPU flushes subnormal singles in global memory, and the CPU keeps them.
            let large = |it: u64| if kind == "f32" && format.value(it).abs() < 1e-30 { 0 } else { it };
            table.check(device, &Vec::from_iter(format.inputs().iter().map(|row| row.map(large))))?;
        }
    }
}
