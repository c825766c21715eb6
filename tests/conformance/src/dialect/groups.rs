//! Cooperative groups and CUB.

use offhand::Launch;

use super::warps::{BLOCK, SETUP, ballot, run_of, value};
use super::{Table, equal};

fn total(threads: impl Iterator<Item = u32>) -> u32 {
    threads.map(value).sum()
}

cases! {
    fn groups_rank_exchange_and_combine(device) {
        let mut table = Table::<u32, u32>::new();
        table.add("block.thread_rank() + 100 * block.size()", |t| t % 64 + 6400);
        table.add("cg::this_grid().thread_rank() + 1000 * cg::this_grid().size()", |t| t + 128_000);
        table.add("warp.meta_group_rank() + 10 * warp.meta_group_size()", |t| t % 64 / 32 + 20);
        table.add("tile.thread_rank() + 10 * tile.meta_group_rank()", |t| t % 8 + t % 32 / 8 * 10);
        table.add("tile.shfl(v, 2)", |t| value(t / 8 * 8 + 2));
        table.add("tile.shfl_down(make_uint3(0, 0, v), 3).z", |t| value(if t % 8 < 5 { t + 3 } else { t }));
        table.add("warp.shfl_xor(v, 17)", |t| value(t ^ 17));
        table.add("tile.ballot(v > 9)", |t| ballot(run_of(t, 8), |it| value(it) > 9));
        table.add("tile.any(i == 41) + 2 * warp.all(i < 40)", |t| u32::from(t / 8 == 5) + 2 * u32::from(t < 32));
        table.add("cg::reduce(warp, v, cg::plus<unsigned>())", |t| total(run_of(t, 32)));
        table.add("cg::reduce(tile, v, cg::greater<unsigned>())", |t| run_of(t, 8).map(value).max().unwrap());
        table.add("cg::inclusive_scan(warp, v)", |t| total(t / 32 * 32..=t));
        table.add("cg::exclusive_scan(tile, v)", |t| total(t / 8 * 8..t));
        table.add("cg::inclusive_scan(tile, v, Second())", |t| value(t / 8 * 8));
        table.add("cg::exclusive_scan(tile, v, Second())", |t| if t % 8 == 0 { 0 } else { value(t / 8 * 8) });
        // A 1 is lost if it meets 2^24 alone. In NVIDIA's order, ranks 1 and 17 meet first, or of three, 1 and 2.
        table.add("cg::reduce(cg::binary_partition(warp, true), i % 32 ? float(i % 32 == 1 || i % 32 == 17) : 0x1p24f, cg::plus<float>())", |_| {
            (1 << 24) + 2
        });
        table.add("cg::reduce(cg::binary_partition(warp, i % 32 < 3), i % 32 ? 1.0f : 0x1p24f, cg::plus<float>())", |t| {
            if t % 32 < 3 { (1 << 24) + 2 } else { 29 }
        });
        table.add("cg::reduce(cg::binary_partition(warp, i % 3), v, cg::plus<unsigned>())", |t| {
            total(run_of(t, 32).filter(|it| (it % 3 == 0) == (t % 3 == 0)))
        });
        let alike = |t: u32| run_of(t, 32).filter(move |it| value(*it) % 4 == value(t) % 4);
        table.add("cg::reduce(cg::labeled_partition(warp, v % 4), float(v), cg::plus<float>())", move |t| total(alike(t)));
        table.add("cg::labeled_partition(warp, v % 4).thread_rank()", move |t| alike(t).filter(|it| *it < t).count() as u32);
        table.add("tile.match_any(v % 2)", |t| ballot(run_of(t, 8), |it| value(it) % 2 == value(t) % 2));
        table.add("cg::reduce(tile, v + 0.5, cg::less<double>())", |t| run_of(t, 8).map(value).min().unwrap());
        table.add("cg::reduce(tile, int(v) - 9, cg::less<int>()) + 9", |t| run_of(t, 8).map(value).min().unwrap());
        table.add("mirror(block, v)", |t| value(t ^ 63));
        table.add("mirror(cg::tiled_partition(block, 4), v)", |t| value(t ^ 3));
        table.add("cg::coalesced_threads().size() > 0", |_| 1);
        let head = "#include <cooperative_groups.h>\n#include <cooperative_groups/reduce.h>
            namespace cg = cooperative_groups; typedef unsigned In, Out;
            struct Second { __device__ unsigned operator()(unsigned, unsigned earlier) const { return earlier; } };
            __device__ unsigned mirror(cg::thread_group group, unsigned v) {
                __shared__ unsigned row[64];
                unsigned* own = row + cg::this_thread_block().thread_rank() - group.thread_rank();
                cg::sync(cg::this_thread_block());
                own[group.thread_rank()] = v;
                group.sync();
                return own[group.size() - 1 - group.thread_rank()];
            }";
        let setup = format!("{SETUP} auto block = cg::this_thread_block();
            cg::thread_block_tile<32> warp = cg::tiled_partition<32>(block);
            auto tile = cg::tiled_partition<8>(warp);");
        table.check_with(device, (head, &setup), (Launch::new(2, BLOCK), &Vec::from_iter(0..128)), equal)?;
    }

    fn cub_reduces_and_scans_a_block_with_a_partial_warp(device) {
        let mut table = Table::<u32, u32>::new();
        let first = |t: u32, expected: u32| if t == 0 { expected } else { 0 };
        let mut add = |text: &str, expected: Box<dyn Fn(u32) -> u32>| {
            table.add(format!("(__syncthreads(), {text})"), expected);
        };
        add("(i == 0) * Reduce(s.reduce).Sum(v)", Box::new(move |t| first(t, total(0..80))));
        add("(i == 0) * Reduce(s.reduce).Sum(v, 37)", Box::new(move |t| first(t, total(0..37))));
        add("(i == 0) * Reals(s.reals).Sum(v)", Box::new(move |t| first(t, total(0..80))));
        add("(i == 0) * Pairs(s.pairs).Reduce(Pair(i, v), cub::ArgMax()).key", Box::new(move |t| {
            first(t, (0..80).rev().max_by_key(|&it| value(it)).unwrap())
        }));
        add("(i % 16 == 0) * Warp(s.warp).Reduce(v, cub::Max())", Box::new(move |t| {
            first(t % 16, run_of(t, 16).map(value).max().unwrap())
        }));
        add("Scan(s.scan).InclusiveSum(v, r), r", Box::new(|t| total(0..=t)));
        add("Scan(s.scan).ExclusiveSum(v, r, all), r + 1000 * all", Box::new(|t| total(0..t) + 1000 * total(0..80)));
        add("Load(s.load).Load(in - i, two, 75, 1), Scan(s.scan).ExclusiveSum(two, two), two[1]", Box::new(|t| {
            (0..=2 * t).map(|at| if at < 75 { at } else { 1 }).sum()
        }));
        let head = "#include <cub/cub.cuh>
            typedef unsigned In, Out;
            using Pair = cub::KeyValuePair<int, unsigned>;
            using Reduce = cub::BlockReduce<unsigned, 80>;
            using Reals = cub::BlockReduce<double, 80>;
            using Pairs = cub::BlockReduce<Pair, 80>;
            using Scan = cub::BlockScan<unsigned, 80>;
            using Load = cub::BlockLoad<unsigned, 80, 2, cub::BLOCK_LOAD_WARP_TRANSPOSE>;
            using Warp = cub::WarpReduce<unsigned, 16>;";
        let setup = format!("{SETUP} unsigned r, all, two[2]; __shared__ union {{
            Reduce::TempStorage reduce; Pairs::TempStorage pairs; Scan::TempStorage scan;
            Reals::TempStorage reals; Load::TempStorage load; Warp::TempStorage warp; }} s;");
        table.check_with(device, (head, &setup), (Launch::new(1, 80), &Vec::from_iter(0..80)), equal)?;
    }
}
