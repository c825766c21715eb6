//! Kernels that count on what a GPU does, and that a rewrite of C++ would get wrong.

use std::ops::Range;

use offhand_core::Result;
use offhand_host::Source;

use crate::{Form, find, launch, open};

/// Each kernel is `k(const int* in, int* out)`, on arrays of this length.
const LEN: i64 = 4096;

/// What the plain form refuses, and what its error says.
const NOT_PLAIN: [(&str, &str); 9] = [
    ("argument_order", "clang"),
    ("barrier_in_both_arms", "clang"),
    ("divide_by_zero_discarded", "clang"),
    ("float_to_int_large", "clang"),
    ("float_to_unsigned_negative", "clang"),
    ("missing_return", "clang"),
    ("missing_return_branch", "clang"),
    ("shift_by_32", "clang"),
    // g++ alone refuses it.
    ("member_changes_meaning", "changes meaning"),
];

pub struct Case {
    pub name: &'static str,
    source: &'static str,
    grid: u32,
    block: [u32; 2],
    shared_bytes: u32,
    /// Of an element of `out`, by its index.
    expected: fn(i64) -> i64,
}

macro_rules! case {
    ($name:ident, $grid:expr, $block:expr, $shared_bytes:expr, $expected:expr) => {
        Case {
            name: stringify!($name),
            source: include_str!(concat!("kernels/", stringify!($name), ".cu")),
            grid: $grid,
            block: $block,
            shared_bytes: $shared_bytes,
            expected: $expected,
        }
    };
}

fn input(index: i64) -> i64 {
    (index * 7919 + 13) % 1000
}

fn sum(range: Range<i64>, term: impl Fn(i64) -> i64) -> i64 {
    range.map(term).sum()
}

pub const CASES: &[Case] = &[
    case!(accessor_one_letter, 16, [256, 1], 0, |i| input(i / 256 * 256 + (i + 1) % 256)),
    case!(aggregated_inc_two_branches, 16, [256, 1], 0, |i| if i < 2 {
        sum(0..LEN, |j| i64::from((input(j) % 3 == 0) == (i == 0)))
    } else {
        0
    }),
    case!(anonymous_union, 16, [256, 1], 0, |i| (input(i) as f32).to_bits().into()),
    case!(argument_order, 16, [256, 1], 0, |i| input(i) - input((i + 1) % LEN)),
    case!(barrier_in_both_arms, 16, [256, 1], 0, |i| if i % 256 < 128 {
        input(i + 128)
    } else {
        0
    }),
    case!(buffers_in_a_table, 16, [256, 1], 1024, |i| (input(i) % 3 + 1) * input(i ^ 1)),
    case!(comma_in_return, 16, [256, 1], 0, |i| input(i ^ 255)),
    case!(const_subscript_overload, 16, [256, 1], 0, input),
    case!(cub_scan_running_prefix, 1, [256, 1], 0, |i| sum(0..i, input)),
    case!(cuda_std_expf, 16, [256, 1], 0, |i| ((input(i) % 8) as f64).exp().round() as i64),
    case!(default_arg_threadidx, 16, [256, 1], 0, |i| input(i ^ 255)),
    case!(device_builtin_macro, 16, [256, 1], 0, |i| input(i) + 1),
    case!(divide_by_zero_discarded, 16, [256, 1], 0, |i| 1000i64
        .checked_div(input(i) % 4)
        .unwrap_or(0)),
    case!(flat_index_2d_shared, 16, [256, 1], 0, |i| input(
        i / 256 * 256 + i % 16 * 16 + i % 256 / 16
    )),
    case!(float_to_int_large, 16, [256, 1], 0, |i| input(i).min(1) * 1000),
    case!(float_to_unsigned_negative, 16, [256, 1], 0, |i| (input(i) - 500).clamp(0, 255)),
    case!(fused_multiply_add, 16, [256, 1], 0, |i| (input(i) as f32)
        .mul_add(0.1, -50.0)
        .to_bits()
        .into()),
    case!(grid_barrier_four_blocks, 4, [1024, 1], 0, |i| input(LEN - 1 - i)),
    case!(hip_shuffle_after_branch, 16, [256, 1], 0, |i| input(i / 32 * 32)
        + input(i / 32 * 32 + 1)),
    case!(lanemask_rank, 32, [128, 1], 0, |i| sum(i / 32 * 32..i, |j| i64::from(input(j) > 499))),
    case!(local_array_vector_load, 4, [256, 1], 0, |i| if i < 1024 {
        sum(4 * i..4 * i + 4, input)
    } else {
        0
    }),
    case!(lock_try_loop_volatile, 16, [256, 1], 0, |i| if i == 1 { LEN } else { 0 }),
    case!(macro_parenthesised_call, 16, [256, 1], 0, |i| if i == 0 { LEN } else { 0 }),
    case!(macro_reserved_name, 16, [256, 1], 0, |i| 3 * input(i)),
    case!(malloc_per_thread, 16, [256, 1], 0, |i| input(i) + input((i + 1) % LEN)),
    case!(member_changes_meaning, 16, [256, 1], 0, input),
    case!(missing_return, 16, [256, 1], 0, input),
    case!(missing_return_branch, 16, [256, 1], 0, |i| if input(i) > 500 { input(i) } else { 0 }),
    case!(mutable_member, 16, [256, 1], 0, |_| 1),
    case!(offsets_between_barriers, 16, [256, 1], 0, |i| {
        let offset = input(2) * input(2) % 1000;
        input(1) + input(offset + i % 256) + input((offset ^ 1) + i % 256) + offset
    }),
    case!(overloaded_increment, 16, [256, 1], 0, |i| if i == 0 { LEN } else { 0 }),
    case!(seed_from_index, 16, [256, 1], 0, |i| ((i * 747796405 + 1) % (1 << 32)) >> 8),
    case!(semaphore_by_vote, 128, [32, 1], 0, |i| sum(i / 32..128, |row| input(row * 32 + i % 32))),
    case!(shared_alignas_helper, 16, [256, 1], 0, input),
    case!(shared_scalar_with_attribute, 16, [256, 1], 0, |i| input(i / 256 * 256) + i % 256),
    case!(shared_changed_across_barrier, 16, [256, 1], 0, |i| input(i ^ 255) + i % 256 + 1000),
    case!(shift_by_32, 16, [256, 1], 0, |i| (1 << (input(i) % 33)) - 1),
    case!(shuffle_after_half_warp, 32, [128, 1], 0, |i| input(i / 32 * 32)
        + input(i / 32 * 32 + 8)),
    case!(struct_keyword_braces, 16, [256, 1], 0, input),
    case!(spin_on_plain_flags, 16, [256, 1], 0, |i| input(i) + 12),
    case!(sync_free_solve, 16, [256, 1], 0, |i| sum(0..i + 1, input)),
    case!(syncwarp_by_row, 16, [16, 16], 0, |i| input(i ^ 16)),
    case!(volatile_reduce_file_scope, 64, [64, 1], 256, |i| if i < 64 {
        sum(64 * i..64 * i + 64, input)
    } else {
        0
    }),
    case!(volatile_template_comma, 64, [64, 1], 0, |i| if i < 64 {
        sum(64 * i..64 * i + 64, input)
    } else {
        0
    }),
    case!(vote_helper_both_arms, 32, [128, 1], 0, |i| {
        let (is_first, warp) = (|j| input(j) % 3 == 0, i / 32 * 32..i / 32 * 32 + 32);
        sum(warp, |j| i64::from(is_first(j) == is_first(i))) * if is_first(i) { 1 } else { 100 }
    }),
    case!(vote_one_arm, 32, [128, 1], 0, |i| {
        let votes = |j| i64::from(input(j) % 3 == 0);
        32000 + votes(i) * sum(i / 32 * 32..i / 32 * 32 + 32, votes)
    }),
    case!(warp_lock, 16, [256, 1], 0, |i| if i < 32 {
        sum(0..128, |row| input(row * 32 + i))
    } else {
        0
    }),
    case!(warp_producer_consumer, 16, [256, 1], 0, |i| input(i / 256 * 256 + 32)),
];

impl Case {
    /// Why the plain form is not tried.
    pub fn plain_excuse(&self) -> Option<&'static str> {
        match self.name {
            "grid_barrier_four_blocks" | "semaphore_by_vote" | "sync_free_solve" => {
                Some("it takes seconds to be refused")
            }
            "spin_on_plain_flags" => Some("it has a race, on which the plain form hangs"),
            _ => None,
        }
    }

    pub fn check(&self, form: Form) -> Result<()> {
        let refusal = NOT_PLAIN.iter().find(|it| it.0 == self.name && !form.is_warp);
        let out = match (self.run(form), refusal) {
            (Err(error), Some((_, cause))) if error.message().contains(cause) => return Ok(()),
            (out, _) => out?,
        };
        for (index, found) in (0..).zip(out) {
            assert_eq!(found, (self.expected)(index) as i32, "out[{index}]");
        }
        Ok(())
    }

    fn run(&self, form: Form) -> Result<Vec<i32>> {
        let compiled = Source::new(self.source).compile_with(form.compiler, &["k"])?;
        let kernel = find(open(&compiled)?, &compiled.lowered_names[0])?;
        let mut input = Vec::from_iter((0..LEN).map(|index| input(index) as i32));
        let mut out = vec![0; LEN as usize];
        launch(kernel, self.grid, self.block, self.shared_bytes, &mut [&mut input, &mut out])?;
        Ok(out)
    }
}
