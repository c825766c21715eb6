//! Memory, calls and control flow, which take more than an instruction to show.

use offhand::{ErrorKind, Launch};

use super::integers::integers;
use super::{Table, kernel, load, number, run};
use crate::harness::{Outcome, Skip, refused};

const FUNCTIONS: &str = "
    .func (.param .b32 r) twice(.param .b32 x) {
        .reg .b32 v; ld.param.b32 v, [x]; add.u32 v, v, v; st.param.b32 [r], v; ret; }
    .func (.param .b32 r) factorial(.param .b32 x) {
        .reg .b32 v, w; .reg .pred p; .local .b32 kept;
        ld.param.b32 v, [x]; st.local.b32 [kept], v; mov.b32 w, 1; setp.lt.u32 p, v, 2; @p bra done;
        { .param .b32 in; .param .b32 out; sub.u32 v, v, 1; st.param.b32 [in], v;
          call (out), factorial, (in); ld.param.b32 w, [out]; }
        ld.local.b32 v, [kept]; mul.lo.u32 w, w, v;
        done: st.param.b32 [r], w; ret; }
    .func (.param .align 8 .b8 r[16]) swap(.param .align 8 .b8 s[16]) {
        .reg .b64 l; .reg .b16 h, b; ld.param.b64 l, [s+8]; ld.param.b16 h, [s+2]; ld.param.s8 b, [s+5];
        st.param.b64 [r], l; st.param.v2.b16 [r+8], {b, h}; st.param.b32 [r+12], 7; ret; }
    .func (.reg .b32 r) pick(.param .align 4 .b8 s[8], .reg .b32 at) {
        .reg .b64 p; mov.u64 p, s; mad.wide.u32 p, at, 1, p; ld.local.u8 r, [p]; ret; }
    .func bump(.reg .b64 p) { .reg .b32 v; ld.u32 v, [p]; add.u32 v, v, 1; st.u32 [p], v; ret; }
    .global .u64 functions[2] = {twice, factorial};
    .const .s16 primes[4] = {2, -3, 5};
    .global .u32 words[2] = {10, 20};
    .global .u64 second = generic(words)+4;
";

/// Runs a body in one block, over words that count up from zero.
fn words(device: &offhand::Device, threads: u32, body: &str) -> Outcome<Vec<u32>> {
    let module = load(device, 80, &kernel("k", body))?;
    run(&module, "k", Launch::new(1, threads), &Vec::from_iter(0..4 * threads))
}

cases! {
    fn functions_are_called(device) {
        let mut table = Table { head: FUNCTIONS.into(), ..Table::default() };
        let factorial = |n: u64| (1..=i128::from(n & 7)).product::<i128>();
        let call = |how: &str| {
            format!(".param .b32 x; .param .b32 r; and.b32 t32, b32, 7; st.param.b32 [x], t32; {how} ld.param.b32 d32, [r];")
        };
        table.add(call("call (r), factorial, (x);"), move |[_, b, _]| factorial(b));
        let indirect = "selp.u64 t64, 8, 0, a1; .reg .b64 f; mov.u64 f, functions; add.u64 f, f, t64; ld.global.u64 f, [f];
            shape: .callprototype (.param .b32 _) _ (.param .b32 _); call (r), f, (x), shape;";
        table.add(call(indirect), move |[a, b, _]| if a & 1 == 1 { factorial(b) } else { 2 * i128::from(b & 7) });
        let swap = |offset| {
            format!(".param .align 8 .b8 s[16]; .param .align 8 .b8 r[16]; st.param.b64 [s], a64;
                st.param.v2.b32 [s+8], {{b32, c32}}; call (r), swap, (s); ld.param.b64 d64, [r+{offset}];")
        };
        table.add(swap(0), |[_, b, c]| number("u32", c) << 32 | number("u32", b));
        table.add(swap(8), |[a, ..]| 7 << 32 | i128::from(a & 0xffff_0000) | number("s8", a >> 40) & 0xffff);
        let text = ".param .align 4 .b8 s[8]; st.param.b32 [s], a32; st.param.b32 [s+4], c32; and.b32 t32, b32, 7; call (d32), pick, (s, t32);";
        table.add(text, |[a, b, c]| number("u8", (c << 32 | a & 0xffff_ffff) >> (b % 8 * 8)));
        let text = ".local .b32 v; st.local.b32 [v], a32; cvta.local.u64 t64, v; @b1 call bump, (t64); ld.local.b32 d32, [v];";
        table.add(text, |[a, b, _]| i128::from(a) + i128::from(b & 1));
        table.check(device, &integers())?;
    }

    fn each_space_is_addressed(device) {
        let mut table = Table { head: FUNCTIONS.into(), ..Table::default() };
        let text = "and.b32 t32, a32, 3; mov.u64 t64, primes; mad.wide.u32 t64, t32, 2, t64; ld.const.s16 d64, [t64];";
        table.add(text, |[a, ..]| [2, -3, 5, 0][a as usize % 4]);
        table.add("ld.global.u64 t64, [second]; ld.u32 t32, [t64]; ld.global.nc.u32 d32, words[0]; add.u32 d32, d32, t32;", |_| 30);
        let text = ".local .align 16 .b8 v[16]; st.local.v2.b64 [v], {a64, b64}; and.b32 t32, c32, 15;
            mov.u64 t64, v; mad.wide.u32 t64, t32, 1, t64; ld.local.s8 d32, [t64];";
        table.add(text, |[a, b, c]| number("s8", [a, b][c as usize / 8 % 2] >> (c % 8 * 8)));
        let own = ".shared .b64 s[64]; .local .b64 v; cvta.shared.u64 t64, s; mad.wide.u32 t64, lane, 8, t64;
            @a1 cvta.local.u64 t64, v; @b1 mov.u64 t64, data;";
        table.add(format!("{own} st.u64 [t64], c64; ld.volatile.u64 d64, [t64];"), |[.., c]| c.into());
        table.add(format!("{own} isspacep.shared d1, t64;"), |[a, b, _]| (!a & !b).into());
        table.add(format!("{own} isspacep.local d1, t64;"), |[a, b, _]| (a & !b).into());
        table.add(format!("{own} isspacep.global d1, t64;"), |[_, b, _]| b.into());
        table.add("cvta.const.u64 t64, primes; @a1 mov.u64 t64, data; isspacep.const d1, t64;", |[a, ..]| (!a).into());
        let text = ".shared .b64 s[64]; cvta.shared.u64 t64, s; mad.wide.u32 t64, lane, 8, t64; st.u64 [t64], a64;
            cvta.to.shared.u64 t64, t64; cvt.u32.u64 t32, t64; ld.shared.u16 d32, [t32+2];";
        table.add(text, |[a, ..]| number("u16", a >> 16));
        let text = "rem.u32 t32, a32, 3; mov.b32 d32, 0; list: .branchtargets x, y, z; brx.idx t32, list;
            x: add.u32 d32, d32, 1; y: add.u32 d32, d32, 10; { bra x; x: } z:";
        table.add(text, |[a, ..]| [11, 10, 0][a as u32 as usize % 3]);
        table.check(device, &integers())?;
    }

    fn an_asynchronous_copy_fills_what_its_source_lacks(device) {
        let found = words(device, 32, "
            .shared .align 16 .b8 s[512]; mov.u32 a32, s; mad.lo.u32 a32, lane, 16, a32;
            mad.wide.u32 data, lane, 16, data; st.v4.u32 [data], {-1, -1, -1, -1};
            st.shared.v4.u32 [a32], {7, 7, 7, 7}; min.u32 t32, lane, 16; membar.gl;
            cp.async.cg.shared.global [a32], [data], 16, t32; cp.async.commit_group; cp.async.wait_group 0;
            ld.shared.v2.u64 {a64, b64}, [a32]; st.v2.u64 [data], {a64, b64};")?;
        let expected = Vec::from_iter((0..512).map(|at| if at % 16 < at / 16 { 0xff_u8 } else { 0 }));
        assert_eq!(bytemuck::cast_slice::<u32, u8>(&found), expected);
    }

    fn one_warp_feeds_another_through_named_barriers(device) {
        let found = words(device, 64, "
            .shared .b32 s[32]; and.b32 t32, lane, 31; mov.u32 a32, s; mad.lo.u32 a32, t32, 4, a32;
            mad.wide.u32 data, lane, 4, data; mov.b32 c32, 0; mov.b32 d32, 0; setp.lt.u32 a1, lane, 32;
            again: add.u32 c32, c32, 1; @a1 bra take;
            mul.lo.u32 b32, c32, lane; st.shared.u32 [a32], b32; bar.arrive 1, 64; bar.sync 2, 64; bra next;
            take: bar.sync 1, 64; ld.shared.u32 b32, [a32]; add.u32 d32, d32, b32; bar.arrive 2, 64;
            next: setp.lt.u32 t1, c32, 4; @t1 bra again; st.u32 [data], d32;")?;
        assert_eq!(found[..64], Vec::from_iter((32..96).map(|it| if it < 64 { 10 * it } else { 0 })));
    }

    fn a_barrier_in_memory_has_phases(device) {
        let found = words(device, 96, "
            .shared .b64 gate; .shared .b32 s[192]; setp.eq.u32 t1, lane, 0;
            @t1 mbarrier.init.shared.b64 [gate], 96; bar.sync 0; mov.b32 d32, lane; mov.b32 c32, 0;
            again: and.b32 t32, c32, 1; mov.u32 b32, s; mad.lo.u32 b32, t32, 384, b32;
            mad.lo.u32 a32, lane, 4, b32; st.shared.u32 [a32], d32; mbarrier.arrive.shared.b64 a64, [gate];
            wait: mbarrier.test_wait.shared.b64 t1, [gate], a64; @!t1 bra wait;
            mbarrier.test_wait.parity.shared.b64 t1, [gate], t32; @!t1 trap;
            add.u32 t32, lane, 40; rem.u32 t32, t32, 96; mad.lo.u32 a32, t32, 4, b32; ld.shared.u32 d32, [a32];
            add.u32 c32, c32, 1; setp.lt.u32 t1, c32, 3; @t1 bra again;
            mad.wide.u32 data, lane, 4, data; st.u32 [data], d32;")?;
        assert_eq!(found[..96], Vec::from_iter((0..96).map(|it| (it + 120) % 96)));
    }

    fn an_unknown_instruction_fails_only_its_kernel(device) {
        if device.id().backend != offhand::BackendKind::Host {
            return Err(Skip("a GPU's driver compiles a whole module").into());
        }
        let module = load(device, 80, &(kernel("bad", "wgmma.fence.sync;") + &kernel("good", "st.u8 [data], 9;")))?;
        assert_eq!(run(&module, "good", Launch::new(1, 1), &[0u8])?, [9]);
        let error = refused(module.kernel("bad"), ErrorKind::Unsupported);
        assert!(error.contains("line 8: wgmma.fence.sync"), "{error}");
    }
}
