//! Calls a compiled kernel, and settles the waits that it leaves to us.
#![allow(unsafe_code)]

use std::cell::Cell;
use std::collections::VecDeque;
use std::ops::Range;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, Instant};

use libloading::os::unix::Library;
use offhand_core::{Error, ErrorKind, Result, refuse};
use offhand_runtime::cpu;
use offhand_warp::abi::{self, Status};
use offhand_warp::checking::Sites;
use offhand_warp::{Plan, Progress};

use super::service::Core;
use super::watch::Watcher;
use crate::kernel::launch::{Blocks, Grid, Halt, position};
use crate::kernel::library::{self, unloadable};
use crate::kernel::mapping::Mapping;
use crate::kernel::resident;

/// Mapped on both sides of shared memory, since a GPU forgives a small overrun.
const SLACK_BYTES: usize = 4 * offhand_warp::abi::SLACK_BYTES;
/// A thread keeps its workspace between launches only up to this size.
const MOST_KEPT_BYTES: usize = 16 << 20;
/// How long a core that has its share of a cooperative grid leaves the rest to the others.
const COURTESY: Duration = Duration::from_millis(1);

/// One copy of a kernel, loaded.
pub struct Code {
    entry: abi::Entry,
    plan: Plan,
    pub(super) variables: usize,
    pub(super) dynamic_offset: usize,
    /// If it is checked.
    pub(super) sites: Option<Sites>,
    _library: Library,
}

/// Blocks that one core has begun, and the memory of the one that it is at.
struct Batch {
    blocks: Range<u64>,
    workspace: Mapping,
    is_resuming: bool,
    /// The address of the words that a cooperative grid meets at, or 0.
    grid_workspace: usize,
    watcher: Option<Box<Watcher>>,
}

thread_local!(static SPARE: Cell<Option<Mapping>> = const { Cell::new(None) });

impl Code {
    /// The kernel's module keeps its variables at `variables`.
    ///
    /// # Safety
    /// The object was built from what `offhand-warp` generated.
    pub(super) unsafe fn load(
        object: &[u8],
        variables: *mut u8,
        dynamic_offset: usize,
        sites: Option<Sites>,
    ) -> Result<Self> {
        // SAFETY: such an object has no initialisers.
        let library = unsafe { library::open(object) }?;
        // SAFETY: the symbols have the types that `abi` gives them.
        let (entry, plan) = unsafe {
            let table = *library.get::<*const u32>(abi::PLAN).map_err(unloadable)?;
            let entry = *library.get::<abi::Entry>(abi::ENTRY).map_err(unloadable)?;
            (entry, Plan::read(std::slice::from_raw_parts(table, *table as usize)))
        };
        Ok(Self {
            entry,
            plan,
            variables: variables as usize,
            dynamic_offset,
            sites,
            _library: library,
        })
    }

    /// Whether a block may wait for another, so that only [`run_resident`](Self::run_resident) is
    /// sure to end.
    #[inline]
    pub fn polls(&self) -> bool {
        self.plan.polls()
    }

    /// Runs blocks, one after another.
    ///
    /// # Safety
    /// The module is loaded, and running the kernel on this grid is sound.
    #[inline]
    pub(in crate::kernel) unsafe fn run(
        &self,
        grid: &Grid,
        blocks: Range<u64>,
    ) -> Result<(), Halt> {
        let mut turn = self.begin(grid, blocks)?;
        // SAFETY: the caller's promise.
        while !unsafe { self.advance(grid, &mut turn) }? {}
        turn.end();
        Ok(())
    }

    /// Takes blocks one at a time. While all that it holds are polling, it takes more, since they
    /// may be waiting for those. A cooperative grid has a `workspace`, and is known to fit.
    ///
    /// # Safety
    /// As for [`run`](Self::run).
    pub(in crate::kernel) unsafe fn run_resident(
        &self,
        grid: &Grid,
        blocks: &Blocks,
        workspace: Option<&AtomicU64>,
    ) -> Result<(), Halt> {
        let (start, all) = (Instant::now(), grid.size.iter().map(|&it| it as usize).product());
        let most = match workspace {
            Some(_) => all,
            None => resident::blocks(grid.block.iter().product(), 0) as usize,
        };
        let share = workspace.map_or(most, |_| most.div_ceil(cpu::cores()));
        let grid_workspace = workspace.map_or(0, |words| words.as_ptr() as usize);
        let mut resident = VecDeque::<Batch>::new();
        while !blocks.has_failed() {
            let held = resident.len();
            for _ in 0..held {
                let Some(mut turn) = resident.pop_front() else { break };
                // SAFETY: the caller's promise.
                if !unsafe { self.advance(grid, &mut turn) }? {
                    resident.push_back(turn);
                    continue;
                }
                if workspace.is_some() {
                    _ = blocks.first_ended.set(turn.blocks.end - 1);
                }
                turn.end();
            }
            if resident.len() < held {
                continue;
            }
            // A round polls every block, so each takes more than the last.
            let room = if held < share || start.elapsed() < COURTESY { share } else { most };
            let wanted = (1 + held / 4).min(room.saturating_sub(held));
            for block in std::iter::from_fn(|| blocks.claim(u64::MAX)).take(wanted) {
                resident.push_back(Batch { grid_workspace, ..self.begin(grid, block)? });
            }
            match resident.len() {
                0 => break,
                now if now == held => {
                    workspace.map_or(Ok(()), |words| check_meeting(grid, blocks, words))?;
                    std::thread::yield_now();
                }
                _ => {}
            }
        }
        Ok(())
    }

    /// Where the state starts in a workspace, after shared memory.
    #[inline]
    fn state_offset(&self, grid: &Grid) -> usize {
        let shared_bytes = self.dynamic_offset + grid.shared_bytes as usize;
        SLACK_BYTES + shared_bytes.next_multiple_of(1024) + SLACK_BYTES
    }

    #[inline]
    fn begin(&self, grid: &Grid, blocks: Range<u64>) -> Result<Batch> {
        let bytes = self.state_offset(grid) + self.plan.state_bytes();
        let workspace = match SPARE.try_with(Cell::take).ok().flatten() {
            Some(spare) if spare.bytes() >= bytes => spare,
            _ => Mapping::new(bytes.next_power_of_two(), "a block's threads")?,
        };
        Ok(Batch {
            blocks,
            workspace,
            is_resuming: false,
            grid_workspace: 0,
            watcher: grid.watch.map(|it| it.watcher()),
        })
    }

    /// Runs until the blocks have ended, which gives true, or one can only poll.
    #[inline]
    unsafe fn advance(&self, grid: &Grid, turn: &mut Batch) -> Result<bool, Halt> {
        let start = turn.workspace.start();
        let state = start.wrapping_add(self.state_offset(grid));
        let shared = start.wrapping_add(SLACK_BYTES);
        let mut core = Core::new(grid, &turn.blocks, self.variables as *mut u8, shared, state);
        core.grid_workspace = turn.grid_workspace;
        turn.watcher.iter_mut().for_each(|watcher| watcher.attach(&mut core));
        loop {
            core.context.is_resuming = turn.is_resuming.into();
            // SAFETY: the caller's promise, and the context is as `abi` says.
            match unsafe { (self.entry)((&raw mut core).cast()) } {
                Status::Done => return Ok(true),
                Status::Failed => return Err(core.failure()),
                Status::Stalled => {}
            }
            (turn.blocks.start, turn.is_resuming) = (core.context.next_block, true);
            // SAFETY: the workspace has room for the state, and the kernel has returned.
            let words = unsafe {
                std::slice::from_raw_parts_mut(state.cast(), self.plan.state_bytes() / 4)
            };
            match self.plan.advance(words) {
                Ok(Progress::Released) => {}
                Ok(Progress::Polling) => return Ok(false),
                Err(error) => return Err(turn.stuck(grid, &error)),
            }
        }
    }
}

/// Refuses a `grid.sync()` that waits for a block that has ended. The second word counts the blocks
/// that have come below its top bit, and was 0 there when that block last went on.
fn check_meeting(grid: &Grid, blocks: &Blocks, words: &AtomicU64) -> Result<()> {
    let Some(&ended) = blocks.first_ended.get() else { return Ok(()) };
    let [.., a, b, c, d] = words.load(Ordering::Acquire).to_ne_bytes();
    if u32::from_ne_bytes([a, b, c, d]) << 1 != 0 {
        let block = position(ended, grid.size);
        refuse!(KernelFailed, "threads are stuck in grid.sync(), since block {block:?} has ended");
    }
    Ok(())
}

impl Batch {
    /// A monitor, if there is one, reports it with its lines.
    #[cold]
    fn stuck(&mut self, grid: &Grid, cause: &Error) -> Halt {
        let block = position(self.blocks.start, grid.size);
        let message = format!("threads are stuck in block {block:?}: {}", cause.message());
        let Some(watcher) = &mut self.watcher else {
            return Error::new(ErrorKind::KernelFailed, message).into();
        };
        watcher.stick(&message);
        Halt::Stopped
    }

    #[inline]
    fn end(self) {
        self.watcher.into_iter().for_each(|watcher| watcher.end());
        if self.workspace.bytes() <= MOST_KEPT_BYTES {
            _ = SPARE.try_with(|spare| spare.set(Some(self.workspace)));
        }
    }
}
