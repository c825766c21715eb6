//! Runs a grid: on the calling thread, and on other cores when that pays.
#![allow(unsafe_code)]

use std::ops::Range;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::time::{Duration, Instant};

use offhand_core::driver::LaunchRequest;
use offhand_core::{Error, Result};
use offhand_runtime::cpu;
use offhand_warp::checking::Sites;
use smallvec::SmallVec;

use super::module::{Body, Kernel};
use super::{plain, warp};

/// Less work than this is over before a sleeping core could join in.
const WORTH_SHARING: Duration = Duration::from_micros(40);

/// One run of a kernel, with its own copy of the arguments.
pub struct Launch {
    pub(super) code: Code,
    pub(super) grid: Grid,
    pub(super) was_long: &'static AtomicBool,
    pub(super) is_cooperative: bool,
}

#[derive(Clone, Copy)]
pub(super) enum Code {
    Plain(&'static plain::Kernel),
    Warp(&'static warp::Code),
}

/// What a launch gives its kernel.
#[derive(Clone)]
pub(super) struct Grid {
    pub size: [u32; 3],
    pub block: [u32; 3],
    pub shared_bytes: u32,
    pub arguments: SmallVec<[u8; 128]>,
    pub offsets: SmallVec<[u32; 16]>,
    /// While a checked kernel runs in the warp form.
    pub watch: Option<&'static warp::Watch<'static>>,
}

/// Why a grid has not run to its end.
pub(super) enum Halt {
    Failed(Error),
    /// Its monitor has stopped it, and has findings that say why.
    Stopped,
}

impl From<Error> for Halt {
    fn from(error: Error) -> Self {
        Self::Failed(error)
    }
}

impl Halt {
    pub fn failure(self) -> Result<()> {
        match self {
            Self::Failed(error) => Err(error),
            Self::Stopped => Ok(()),
        }
    }
}

/// The blocks that no core has taken yet. They go in order, and none goes after a failure.
pub(super) struct Blocks {
    next: AtomicU64,
    end: u64,
    failure: OnceLock<Halt>,
    /// The first block of a cooperative grid to end.
    pub first_ended: OnceLock<u64>,
}

impl Blocks {
    /// Takes one of this many equal parts of what is left.
    pub fn claim(&self, parts: u64) -> Option<Range<u64>> {
        let end = |start: u64| start + (self.end - start).div_ceil(parts);
        let claim = |start| (start < self.end).then(|| end(start));
        self.next.fetch_update(Relaxed, Relaxed, claim).ok().map(|start| start..end(start))
    }

    pub fn has_failed(&self) -> bool {
        self.failure.get().is_some()
    }

    /// Has up to `cores` threads `work` through a range.
    fn share(
        range: Range<u64>,
        cores: usize,
        work: impl Fn(&Self) -> Result<(), Halt> + Sync,
    ) -> Result<(), Halt> {
        let (failure, first_ended) = Default::default();
        let blocks = Self { next: range.start.into(), end: range.end, failure, first_ended };
        cpu::share(cores.min((range.end - range.start) as usize) - 1, &|| {
            if let Err(error) = work(&blocks) {
                blocks.next.store(blocks.end, Relaxed);
                _ = blocks.failure.set(error);
            }
        });
        blocks.failure.into_inner().map_or(Ok(()), Err)
    }
}

impl Launch {
    /// Copies a request. It compiles the kernel for the request's block, unless
    /// [`prepare`](super::prepare) has.
    ///
    /// # Safety
    /// The request is valid, its module stays loaded until the launch has run or is dropped, and
    /// running the kernel with these arguments is sound.
    #[inline]
    pub unsafe fn new(request: &LaunchRequest<'_>) -> Result<Self> {
        // SAFETY: the caller's promise.
        let kernel = unsafe { Kernel::of(request.function) };
        let code = match &kernel.body {
            Body::Plain(kernel) => Code::Plain(kernel),
            Body::Warp(kernel) => Code::Warp(kernel.code(request.block)?),
        };
        let grid = Grid {
            size: request.grid,
            block: request.block,
            shared_bytes: request.shared_bytes,
            arguments: SmallVec::from_slice(request.arguments),
            offsets: SmallVec::from_slice(request.offsets),
            watch: None,
        };
        Ok(Self { code, grid, was_long: &kernel.was_long, is_cooperative: false })
    }

    /// In the warp form, keeps all the blocks under way, and lets them call `grid.sync()`.
    pub fn cooperative(self, is_cooperative: bool) -> Self {
        Self { is_cooperative, ..self }
    }

    /// Runs the whole grid. After a failure, no more blocks start.
    #[inline]
    pub fn run(&self) -> Result<()> {
        self.run_with(&AtomicU64::default()).or_else(Halt::failure)
    }

    /// The blocks of a cooperative grid meet at `workspace`.
    pub(super) fn run_with(&self, workspace: &AtomicU64) -> Result<(), Halt> {
        match (self.grid.size.map(u64::from).iter().product(), self.code) {
            (blocks, Code::Warp(code)) if code.polls() || self.is_cooperative => {
                let workspace = self.is_cooperative.then_some(workspace);
                // SAFETY: the promise that `new` was given.
                let work =
                    |blocks: &Blocks| unsafe { code.run_resident(&self.grid, blocks, workspace) };
                let is_alone = self.sites().is_some_and(Sites::needs_one_core);
                Blocks::share(0..blocks, if is_alone { 1 } else { cpu::cores() }, work)
            }
            (blocks, _) if blocks == 1 || cpu::cores() == 1 => self.run_blocks(0..blocks),
            (blocks, _) => self.run_timed(blocks),
        }
    }

    /// Shares the grid at once if the kernel's last launch was long, else if its first blocks are.
    fn run_timed(&self, blocks: u64) -> Result<(), Halt> {
        let start = Instant::now();
        let mut first = 0;
        if !self.was_long.load(Relaxed) {
            first = blocks.div_ceil(16.max(4 * cpu::cores() as u64));
            self.run_blocks(0..first)?;
            if start.elapsed() * ((blocks - first) / first) as u32 <= WORTH_SHARING {
                return self.run_blocks(first..blocks);
            }
        }
        let cores = cpu::cores();
        // The chunks shrink towards the end.
        let result = Blocks::share(first..blocks, cores, |blocks| {
            let mut chunks = std::iter::from_fn(|| blocks.claim(4 * cores as u64));
            chunks.try_for_each(|chunk| self.run_blocks(chunk))
        });
        self.was_long.store(start.elapsed() > WORTH_SHARING, Relaxed);
        result
    }

    #[inline]
    fn run_blocks(&self, blocks: Range<u64>) -> Result<(), Halt> {
        // SAFETY: the promise that `new` was given.
        unsafe {
            match self.code {
                Code::Plain(kernel) => Ok(kernel.run(&self.grid, blocks)?),
                Code::Warp(code) => code.run(&self.grid, blocks),
            }
        }
    }
}

/// The `[x, y, z]` of a linear index.
#[inline]
pub fn position(index: u64, [x, y, _]: [u32; 3]) -> [u32; 3] {
    let (x, y) = (u64::from(x), u64::from(y));
    if index < x {
        [index as u32, 0, 0]
    } else {
        [index % x, index / x % y, index / x / y].map(|n| n as u32)
    }
}
