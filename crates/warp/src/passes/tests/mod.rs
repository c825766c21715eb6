//! Each pass alone, and then what they prove together.

mod shapes;

use super::*;
use crate::analysis::{Divergence, FINISHED, Waits};
use crate::ir::*;
use crate::{Vectors, lower, ptx};

const TARGET: Target = Target { vectors: Vectors::Avx512, has_vector_math: false };

/// A kernel with `out` in `%d0`, `n` in `%r0` and `threadIdx.x` in `%r1`, after some functions.
fn lowered(before: &str, body: &str) -> Vec<Function> {
    let text = format!(
        ".version 7.5\n.target sm_80\n.address_size 64\n{before}
        .entry k(.param .u64 out, .param .u32 n) {{
          .reg .b32 %r<9>; .reg .b64 %d<9>; .reg .pred %p<9>;
          ld.param.u64 %d0, [out]; ld.param.u32 %r0, [n]; mov.u32 %r1, %tid.x;
          {body}
          ret;
        }}"
    );
    lower::lower(&ptx::Module::parse(&text).unwrap(), "k").unwrap()
}

fn compiled(block: [u32; 3], body: &str) -> (Kernel, Divergence) {
    let kernel = run(lowered("", body), Some(block), TARGET).unwrap();
    let lanes = Divergence::of(&kernel.function).unwrap();
    (kernel, lanes)
}

fn count(function: &Function, is_it: impl Fn(Op) -> bool) -> usize {
    function.insts().filter(|inst| is_it(inst.op)).count()
}

/// The instruction that gives each store's address.
fn stores(function: &Function) -> Vec<&Inst> {
    let definitions = function.definitions();
    let all = function.insts().filter(|inst| matches!(inst.op, Op::Store(..)));
    all.filter_map(|inst| definitions[inst.args[0].index()]).collect()
}

/// `out[%r2] = %r1`.
const STORE: &str = "mul.wide.s32 %d1, %r2, 4; add.s64 %d1, %d0, %d1; st.global.u32 [%d1], %r1;";

#[test]
fn a_cycle_with_two_ways_in_becomes_one_loop() {
    let body = "setp.eq.u32 %p0, %r1, 0; @%p0 bra B;
        A: add.u32 %r1, %r1, 1;
        B: add.u32 %r1, %r1, 2; setp.lt.u32 %p1, %r1, %r0; @%p1 bra A;";
    let mut function = calls::flatten(lowered("", body)).unwrap();
    order::arrange(&mut function).unwrap();
    let [only] = Flow::of(&function).unwrap().loops[..] else { panic!("{function}") };
    for block in function.block_ids().filter(|block| *block != only.latch) {
        assert!(function[block].end.edges().iter().all(|edge| edge.to > block), "{function}");
    }
}

#[test]
fn a_small_callee_is_copied_and_a_recursive_one_is_not() {
    let callee = |call: &str| format!(".func f() {{ .reg .b32 %r; popc.b32 %r, %r; {call} ret; }}");
    for (call, copies) in [("", 3), ("call f;", 1)] {
        let function = calls::flatten(lowered(&callee(call), "call f; call f; call f;")).unwrap();
        assert_eq!(count(&function, |op| op == Op::Unary(Unary::CountOnes)), copies);
        assert_eq!(count(&function, |op| matches!(op, Op::Call(_))), 0);
    }
}

#[test]
fn calls_that_double_at_each_level_do_not_double_the_code() {
    let level = |n: usize| format!(".func f{}() {{ call f{n}; call f{n}; ret; }}\n", n + 1);
    let before = ".func f0() { trap; }\n".to_owned() + &String::from_iter((0..40).map(level));
    let function = calls::flatten(lowered(&before, "call f40;")).unwrap();
    assert!(function.insts().count() < 500_000);
}

#[test]
fn a_counter_is_uniform_in_its_loop_and_varying_after_it() {
    let body = "mov.u32 %r2, 0; L: st.global.u32 [%d0], %r2; add.u32 %r2, %r2, 1;
        setp.lt.u32 %p0, %r2, %r1; @%p0 bra L; st.global.u32 [%d0], %r2;";
    let (Kernel { function, .. }, lanes) = compiled([64, 1, 1], body);
    let all = function.insts().filter(|inst| matches!(inst.op, Op::Store(..)));
    assert_eq!(Vec::from_iter(all.map(|inst| lanes.is_varying(inst.args[1]))), [false, true]);
}

#[test]
fn a_branch_on_the_warp_parts_no_lanes() {
    for (bound, parts) in [(32, false), (64, false), (33, true)] {
        let body = format!(
            "setp.ge.u32 %p0, %r1, {bound}; @%p0 bra E; shfl.sync.bfly.b32 %r1, %r1, 1, 31, -1;
            E: shfl.sync.bfly.b32 %r1, %r1, 2, 31, -1; st.global.u32 [%d0], %r1;"
        );
        let (Kernel { function, flow, .. }, lanes) = compiled([128, 1, 1], &body);
        let waits = Waits::of(&function, &flow, &lanes, false);
        assert_eq!((waits.splits(), waits.count()), (parts, if parts { 2 } else { 0 }));
    }
}

#[test]
fn lanes_that_return_do_not_split_a_group_at_a_barrier() {
    let body = "setp.ge.u32 %p0, %r1, %r0; @%p0 ret; bar.sync 0; st.global.u32 [%d0], %r1;";
    let (Kernel { function, flow, .. }, lanes) = compiled([128, 1, 1], body);
    let waits = Waits::of(&function, &flow, &lanes, false);
    assert_eq!((waits.is_irregular, waits.count()), (false, 1));
    assert!(function.block_ids().any(|block| lanes.pending(block) == [FINISHED]));
}

#[test]
fn an_index_is_proved_guessed_or_left_alone() {
    let address = |index: &str| {
        let (Kernel { function, .. }, _) = compiled([256, 1, 1], &format!("{index} {STORE}"));
        stores(&function)[0].op
    };
    assert!(matches!(
        address("mov.u32 %r3, %ctaid.x; mad.lo.u32 %r2, %r3, 256, %r1;"),
        Op::Spread(_)
    ));
    assert!(matches!(address("add.u32 %r2, %r1, %r0;"), Op::Guess(_)));
    assert!(matches!(address("rem.s32 %r2, %r1, %r0;"), Op::Guess(_)));
    assert_eq!(address("mul.lo.u32 %r2, %r1, %r1; mul.lo.u32 %r2, %r2, %r0;"), Op::Indexed(4));
}

#[test]
fn each_row_of_a_narrow_block_has_a_base() {
    let body = format!("mov.u32 %r3, %tid.y; mad.lo.u32 %r2, %r3, %r0, %r1; {STORE}");
    for row in [16, 13] {
        let (Kernel { function, groups, .. }, _) = compiled([row, 16, 1], &body);
        assert_eq!(stores(&function)[0].args.len() as u32, 2 + groups.width / 16);
    }
}

#[test]
fn a_grid_stride_loop_keeps_its_shape_and_takes_steps() {
    let body = format!(
        "mov.u32 %r2, %r1; mov.u32 %r3, %nctaid.x; shl.b32 %r3, %r3, 8;
        L: {STORE} add.u32 %r2, %r2, %r3; setp.lt.s32 %p0, %r2, %r0; @%p0 bra L;"
    );
    let (Kernel { function, .. }, _) = compiled([256, 1, 1], &body);
    assert!(matches!(stores(&function)[0].op, Op::Spread(_)), "{function}");
    assert_eq!(count(&function, |op| op == Op::Step), 1);
}

#[test]
fn only_a_loop_that_branches_on_what_others_write_polls() {
    for (load, more, tested, polls) in [
        ("ld.volatile", "", "%r3", 1),
        ("ld.volatile", "", "%r2", 0),
        ("ld", "", "%r3", 1),
        ("ld", "", "%r2", 0),
        ("ld", "add.u64 %d0, %d0, 4;", "%r3", 0),
        ("ld", "sub.u32 %r3, %r3, %r2;", "%r3", 0),
        ("ld", "st.global.u32 [%d0], %r2;", "%r3", 0),
    ] {
        let body = format!(
            "L: {load}.global.u32 %r3, [%d0]; {more} add.u32 %r2, %r2, 1; setp.lt.u32 %p0, {tested}, %r0; @%p0 bra L;"
        );
        let function = compiled([64, 1, 1], &body).0.function;
        assert_eq!(count(&function, |op| op == Op::Poll), polls, "{body}");
    }
}

#[test]
fn a_loop_polls_if_what_others_write_reaches_its_branch_through_memory() {
    for passes_on in [
        "st.global.u32 [%d0+4], %r3; ld.global.u32 %r2, [%d0+4];",
        "red.global.or.b32 [%d0+4], %r3; ld.global.u32 %r2, [%d0+4];",
        "setp.eq.u32 %p0, %r3, 0; bar.red.popc.u32 %r2, 0, %p0;",
    ] {
        let body = format!(
            "L: ld.volatile.global.u32 %r3, [%d0]; {passes_on} setp.lt.u32 %p0, %r2, %r0; @%p0 bra L;"
        );
        let polls = count(&compiled([64, 1, 1], &body).0.function, |op| op == Op::Poll);
        assert_eq!(polls, 1, "{passes_on}");
    }
}

#[test]
fn local_words_are_interleaved_unless_a_pointer_escapes() {
    let store = ".local .align 4 .b8 a[64]; mov.u64 %d1, a; st.local.u32 [%d1+8], %r1;";
    for (escape, apart) in [("", 4), ("cvta.local.u64 %d2, %d1; st.global.u64 [%d0], %d2;", 64)] {
        let (Kernel { function, .. }, _) = compiled([64, 1, 1], &format!("{store} {escape}"));
        let Op::Spread(pattern) = stores(&function)[0].op else { panic!("{function}") };
        let pattern = &function.patterns[pattern as usize];
        assert!(pattern.windows(2).all(|pair| pair[1] - pair[0] == apart), "{pattern:?}");
    }
}
