//! The shape of a launch, and its check against the limits.

use offhand_core::driver::Function;
use offhand_core::{Limits, refuse};

use crate::Result;

/// The largest block of [`Launch::over`]: small enough to fill any GPU.
pub(super) const MOST_CHOSEN_THREADS: u32 = 256;
const WARP: u64 = 32;
/// What every GPU that has clusters allows.
const MOST_CLUSTER_BLOCKS: i64 = 8;

/// A size along x, `[x, y]` or `[x, y, z]`, in `u32`, `i32`, `u64` or `usize`.
pub trait Extent {
    /// The three sizes. A missing one is 1.
    fn xyz(self) -> [i64; 3];
}

macro_rules! extents {
    ($($integer:ty),*) => {$(
        impl Extent for $integer {
            #[inline]
            fn xyz(self) -> [i64; 3] {
                [self, 1, 1].xyz()
            }
        }

        impl Extent for [$integer; 2] {
            #[inline]
            fn xyz(self) -> [i64; 3] {
                [self[0], self[1], 1].xyz()
            }
        }

        impl Extent for [$integer; 3] {
            #[inline]
            fn xyz(self) -> [i64; 3] {
                self.map(|size| (size as i128).min(i64::MAX.into()) as i64)
            }
        }
    )*};
}

extents!(u32, i32, u64, usize);

/// The grid, the block and the dynamic shared memory of a launch. A size of 0 launches nothing.
///
/// ```
/// # use offhand_host::Launch;
/// let at_least_a_million_threads = Launch::over(1_000_000);
/// let tiles = Launch::new([64, 64], [32, 8]).shared_bytes(4096);
/// assert_ne!(tiles, at_least_a_million_threads);
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[doc(alias = "LaunchConfig", alias = "dim3")]
pub struct Launch {
    /// Blocks; or threads, if the block is left to us.
    extent: [i64; 3],
    block: Option<[i64; 3]>,
    shared_bytes: usize,
    cluster: Option<[i16; 3]>,
    pub(super) is_cooperative: bool,
}

/// A launch that is within the limits, and not empty.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Geometry {
    pub grid: [u32; 3],
    pub block: [u32; 3],
    pub shared_bytes: u32,
}

impl Launch {
    /// At least this many threads, in blocks that suit the kernel's occupancy: a power of two, 256
    /// at most, or the block that its image requires.
    /// The kernel must ignore the threads past the end.
    #[inline]
    pub fn over(threads: impl Extent) -> Self {
        Self {
            extent: threads.xyz(),
            block: None,
            shared_bytes: 0,
            cluster: None,
            is_cooperative: false,
        }
    }

    /// A grid of blocks, and the threads of each block.
    #[inline]
    pub fn new(grid: impl Extent, block: impl Extent) -> Self {
        Self { block: Some(block.xyz()), ..Self::over(grid) }
    }

    /// Gives each block this much `extern __shared__` memory.
    #[inline]
    pub fn shared_bytes(self, shared_bytes: usize) -> Self {
        Self { shared_bytes, ..self }
    }

    /// Runs all the blocks at once, as `grid.sync()` needs. The grid may have at most
    /// [`Kernel::resident_blocks`](crate::Kernel::resident_blocks). The CPU needs clang for it.
    #[doc(alias = "cuLaunchCooperativeKernel", alias = "hipModuleLaunchCooperativeKernel")]
    #[inline]
    pub fn cooperative(self) -> Self {
        Self { is_cooperative: true, ..self }
    }

    /// Groups the blocks in clusters of this shape, of at most 8. It must divide the grid, and
    /// [`over`](Self::over) rounds its grid up to suit. Only for NVIDIA GPUs from Hopper on.
    #[doc(alias = "cuLaunchKernelEx")]
    #[inline]
    pub fn cluster(self, blocks: impl Extent) -> Self {
        let narrow = |count: i64| count.clamp(i16::MIN.into(), i16::MAX.into()) as i16;
        Self { cluster: Some(blocks.xyz().map(narrow)), ..self }
    }

    #[inline]
    pub(super) fn has_clusters(&self) -> bool {
        self.cluster.is_some()
    }

    /// The cluster of the launch or else of the kernel, with a grid that it divides.
    pub(super) fn fit_clusters(
        &self,
        geometry: &mut Geometry,
        required: Option<[u32; 3]>,
        limits: &Limits,
    ) -> Result<Option<[u32; 3]>> {
        let chosen = self.cluster.map(|cluster| cluster.map(i64::from));
        let cluster = match (chosen, required) {
            (Some(chosen), Some(required)) if chosen != required.map(i64::from) => {
                refuse!(
                    InvalidLaunch,
                    "the cluster is {chosen:?}; the kernel requires {required:?}"
                )
            }
            (Some(chosen), _)
                if chosen.iter().any(|&it| it < 1)
                    || chosen.iter().product::<i64>() > MOST_CLUSTER_BLOCKS =>
            {
                refuse!(
                    InvalidLaunch,
                    "the cluster is {chosen:?}; it must have from 1 to {MOST_CLUSTER_BLOCKS} blocks"
                )
            }
            (Some(chosen), _) => chosen.map(|count| count as u32),
            (None, Some(required)) => required,
            (None, None) => return Ok(None),
        };
        let grid = geometry.grid;
        geometry.grid = [0, 1, 2].map(|axis| grid[axis].next_multiple_of(cluster[axis]));
        let is_too_large = (0..3).any(|axis| geometry.grid[axis] > limits.grid[axis]);
        if geometry.grid != grid && (self.block.is_some() || is_too_large) {
            refuse!(
                InvalidLaunch,
                "the grid {grid:?} is no whole number of clusters of {cluster:?}"
            );
        }
        Ok(Some(cluster))
    }

    /// `None` if there is nothing to run.
    #[inline]
    pub(super) fn resolve(
        &self,
        limits: &Limits,
        function: &Function,
        required_block: Option<[u32; 3]>,
        preferred_threads: u32,
    ) -> Result<Option<Geometry>> {
        match self.extent.into_iter().chain(self.block.unwrap_or([1; 3])).fold(1, i64::min) {
            0 => return Ok(None),
            size @ ..0 => refuse!(InvalidLaunch, "the size {size} is negative"),
            _ => {}
        }
        let most_threads = function.threads_per_block.min(limits.threads_per_block);
        let extent = self.extent.map(i64::cast_unsigned);
        let chosen = self.block.map(|block| block.map(i64::cast_unsigned));
        let (grid, block) = match (chosen, required_block.map(|block| block.map(u64::from))) {
            (Some(block), Some(required)) if block != required => {
                refuse!(
                    InvalidLaunch,
                    Figures::shapes(&block.map(|it| it as usize), &required.map(|it| it as usize)),
                    "the block is {block:?}; the kernel requires {required:?}"
                )
            }
            (Some(block), _) => (extent, block),
            (None, Some(block)) => {
                ([0, 1, 2].map(|axis| extent[axis].div_ceil(block[axis])), block)
            }
            // Each block pays for its own dynamic shared memory, so the largest are best.
            (None, None) if self.shared_bytes > 0 => cover(extent, most_threads),
            (None, None) => cover(extent, most_threads.min(preferred_threads)),
        };
        for (axis, name) in ['x', 'y', 'z'].into_iter().enumerate() {
            let (blocks, threads) = (grid[axis], block[axis]);
            let (most_blocks, most) = (limits.grid[axis], limits.block[axis]);
            if threads > most.into() {
                refuse!(
                    InvalidLaunch,
                    Figures::bound(threads, most),
                    "the block has {threads} threads along {name}; the limit is {most}"
                );
            }
            if blocks > most_blocks.into() {
                refuse!(
                    InvalidLaunch,
                    Figures::bound(blocks, most_blocks),
                    "the grid has {blocks} blocks along {name}; the limit is {most_blocks}"
                );
            }
            let (all, most) = (blocks * threads, limits.threads_per_axis);
            if all > most {
                refuse!(
                    InvalidLaunch,
                    Figures::bound(all, most),
                    "the grid has {all} threads along {name}; the limit is {most}"
                );
            }
        }
        let threads = block.into_iter().fold(1, u64::saturating_mul);
        if threads > most_threads.into() {
            refuse!(
                InvalidLaunch,
                Figures::bound(threads, most_threads),
                "the block has {threads} threads; the limit is {most_threads}"
            );
        }
        let (fixed, dynamic) = (function.static_shared_bytes, self.shared_bytes);
        let most = limits.shared_bytes_opt_in.max(limits.shared_bytes);
        if fixed.saturating_add(dynamic) > most {
            refuse!(
                InvalidLaunch,
                Figures::bound(fixed.saturating_add(dynamic), most),
                "the block has {fixed} static and {dynamic} dynamic bytes of shared memory; the \
                 limit is {most} in all"
            );
        }
        let narrow = |sizes: [u64; 3]| sizes.map(|size| size as u32);
        Ok(Some(Geometry {
            grid: narrow(grid),
            block: narrow(block),
            shared_bytes: dynamic as u32,
        }))
    }
}

/// A grid and a block for `threads`, with a warp along x first so that accesses coalesce.
#[inline]
fn cover(threads: [u64; 3], most_threads: u32) -> ([u64; 3], [u64; 3]) {
    let budget = 1u64 << most_threads.clamp(1, MOST_CHOSEN_THREADS).ilog2();
    let over = |whole: u64, part: u64| whole >> part.trailing_zeros();
    let [x, y, z] = threads.map(|count| count.min(budget).next_power_of_two());
    let y = y.min(over(budget, x.min(WARP)));
    let z = z.min(over(budget, x.min(WARP) * y)).min(WARP);
    let block = [x.max(over(WARP, y * z)).min(over(budget, y * z)), y, z];
    ([0, 1, 2].map(|axis| over(threads[axis] + block[axis] - 1, block[axis])), block)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::cover;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn a_chosen_block_is_within_the_limit_and_wastes_less_than_one_block_an_axis(
            threads in prop::array::uniform3(prop_oneof![1..4u64, 1..5000u64]),
            limit in 1..1025u32,
        ) {
            let (grid, block) = cover(threads, limit);
            prop_assert!(block.iter().product::<u64>() <= limit.into());
            prop_assert_eq!(grid, [0, 1, 2].map(|axis| threads[axis].div_ceil(block[axis])));
        }
    }
}
