//! Shuffles, votes and barriers.

use offhand::Launch;

use super::{Table, equal, run};

/// Two warps, in a block whose rows are not warps.
pub const BLOCK: [u32; 2] = [16, 4];

pub fn value(thread: u32) -> u32 {
    thread * thread % 23
}

pub const SETUP: &str = "unsigned lane = i % 32, v = i * i % 23;";

/// The threads of the run of `width` that holds `thread`.
pub fn run_of(thread: u32, width: u32) -> std::ops::Range<u32> {
    thread / width * width..(thread / width + 1) * width
}

pub fn ballot(threads: impl Iterator<Item = u32>, holds: impl Fn(u32) -> bool) -> u32 {
    threads.zip(0..).map(|(thread, bit)| u32::from(holds(thread)) << bit).sum()
}

/// The calls in which every lane takes part.
fn whole_warps<'a>() -> Table<'a, u32, u32> {
    let mut table = Table::new();
    for width in [32, 8] {
        let within = move |t: u32, source: u32| {
            value(if run_of(t, width).contains(&source) { source } else { t })
        };
        let last = if width == 32 { String::new() } else { format!(", {width}") };
        table.add(format!("__shfl_sync(~0u, v, 43{last})"), move |t| {
            value(run_of(t, width).start + 43 % width)
        });
        table
            .add(format!("__shfl_up_sync(~0u, v, 3{last})"), move |t| within(t, t.wrapping_sub(3)));
        table.add(format!("__shfl_down_sync(~0u, float(v), 5{last})"), move |t| within(t, t + 5));
        table.add(format!("__shfl_xor_sync(0xffffffff, v * 1e10, 6{last}) / 1e10"), move |t| {
            within(t, t ^ 6)
        });
    }
    table.add("__shfl_down(v, 16)", |t| value(if t % 32 < 16 { t + 16 } else { t }));
    table.add("__ballot_sync(~0u, v > 9)", |t| ballot(run_of(t, 32), |it| value(it) > 9));
    table.add(
        "__any_sync(~0u, i == 40) + 2 * __all_sync(~0u, i < 40)",
        |t| if t < 32 { 2 } else { 1 },
    );
    table.add("__match_any_sync(~0u, v)", |t| ballot(run_of(t, 32), |it| value(it) == value(t)));
    table.add("warpSize", |_| 32);
    table
}

/// A wavefront that a block of 64 threads acts out.
const WAVEFRONT: &str = "namespace acted_wave {
    constexpr int lanes = 64;
    __device__ unsigned lane() { return threadIdx.y * blockDim.x + threadIdx.x; }
    __device__ int permute(int word, unsigned source) {
        __shared__ int words[64];
        __syncthreads();
        words[lane()] = word;
        __syncthreads();
        return words[source % 64];
    }
    __device__ unsigned long long ballot(bool predicate) {
        unsigned long long votes = 0;
        for (int other = 0; other < 64; ++other) votes |= (unsigned long long)permute(predicate, other) << other;
        return votes;
    }
    }";

cases! {
    fn shuffles_and_votes_follow_their_widths_and_masks(device) {
        let odd = "lane % 2 == 0 ? 0 : ";
        let of_odd = |t: u32, expected: u32| t % 2 * expected;
        let mut table = whole_warps();
        table.add(format!("{odd}__shfl_xor_sync(0xaaaaaaaa, v, 2)"), |t| of_odd(t, value(t ^ 2)));
        table.add(format!("{odd}__ballot_sync(0xaaaaaaaa, v > 9)"), |t| {
            of_odd(t, ballot(run_of(t, 32), |it| it % 2 == 1 && value(it) > 9))
        });
        table.add("__shfl_sync(lane < 16 ? 0xffff : 0xffff0000, v, 1, 16)", |t| value(t / 16 * 16 + 1));
        table.add("sum(v)", |t| run_of(t, 32).map(value).sum());
        table.add("__syncthreads_count(v > 9)", |_| (0..64).filter(|&it| value(it) > 9).count() as u32);
        table.add("!!__syncthreads_or(i == 63) + 2 * !!__syncthreads_and(i < 63)", |_| 1);
        table.add("(row[i] = v, __syncwarp(), row[i ^ 31])", |t| value(t ^ 31));
        let head = "typedef unsigned In, Out; __shared__ unsigned row[64];
            __device__ unsigned sum(unsigned v) {
            #if __CUDA_ARCH__ >= 800
                return __reduce_add_sync(~0u, v);
            #else
                for (int bit = 1; bit < 32; bit *= 2) v += __shfl_xor_sync(~0u, v, bit);
                return v;
            #endif
            }";
        table.check_with(device, (head, SETUP), (Launch::new(1, BLOCK), &Vec::from_iter(0..64)), equal)?;
    }

    fn cudas_warps_keep_their_meaning_on_a_wavefront_of_64(device) {
        let header = include_str!("../../../../crates/compile/src/dialect/include/wavefront.h");
        let mut table = whole_warps();
        table.add("__reduce_add_sync(~0u, v)", |t| run_of(t, 32).map(value).sum());
        table.add("__hip_shfl_xor(v, 33)", |t| value(t ^ 33));
        table.add("__hip_ballot(v > 9) >> 32", |_| ballot(32..64, |it| value(it) > 9));
        // These are AMD's definitions. Other names keep them apart from the device's own calls.
        let renamed = |text: &str| text.replace("__", "acted_").replace("warpSize", "acted_size");
        table.expressions.iter_mut().for_each(|text| *text = renamed(text));
        let head = format!("typedef unsigned In, Out;\n{WAVEFRONT}\n{}", renamed(header).replace("acted_builtin_", "").replace("acted_OFFHAND_INLINE", "__device__ inline").replace("acted_OFFHAND_FN", "__device__ inline").replace("#pragma once", ""));
        table.check_with(device, (&head, SETUP), (Launch::new(1, BLOCK), &Vec::from_iter(0..64)), equal)?;
    }

    fn a_warp_runs_in_step_around_volatile_arrays(device) {
        let source = "
            __device__ void finish(volatile int* part, int t) {
                part[t] += part[t + 32]; part[t] += part[t + 16];
                if (t < 8) part[t] = part[t] + part[t + 8];
                for (int s = 4; s; s /= 2) part[t] += part[t + s];
            }
            __global__ void k(int* x) {
                __shared__ int part[64];
                __shared__ volatile int sums[48];
                int t = threadIdx.x, own = part[t] = x[t];
                if (t < 16) sums[t] = 0;
                __syncthreads();
                if (t >= 32) return;
                finish(part, t);
                sums[16 + t] = own;
                for (int s = 1; s < 32; s *= 2) {
                    own += sums[16 + t - s];
                    sums[16 + t] = own;
                }
                x[t] = own;
                if (t == 0) x[32] = part[0];
            }";
        let x = Vec::from_iter((0..64).map(|it| value(it) as i32));
        let expected = Vec::from_iter((1..=32).chain([64]).map(|end| x[..end].iter().sum::<i32>()));
        assert_eq!(run(device, source, Launch::new(1, 64), &x)?[..33], expected);
    }
}
