//! Runs blocks of a plain kernel on the calling thread.
#![allow(unsafe_code)]

use std::cell::Cell;
use std::ops::Range;

use offhand_core::{Result, refuse};
use once_cell::unsync::OnceCell;

use super::context::{Call, Reply};
use super::fiber::{Core, Fiber, Stop};
use super::lanes::Pace;
use super::stack::Stacks;
use super::threads::Threads;
use crate::kernel::launch::{Grid, position};
use crate::kernel::mapping::Mapping;
use crate::kernel::{LIMITS, library};

/// A kernel of a loaded image.
pub struct Kernel {
    /// Runs one thread.
    pub(super) thread: Call,
    /// Runs a block as one loop, if nothing in the image waits.
    pub(super) block: Option<Call>,
    pub(super) pace: Pace,
    pub(super) prints: bool,
}

impl Kernel {
    /// # Safety
    /// The module is loaded, and running the kernel on this grid is sound.
    pub(in crate::kernel) unsafe fn run(&self, grid: &Grid, blocks: Range<u64>) -> Result<()> {
        thread_local!(static SCHEDULER: Cell<Option<Box<Threads>>> = const { Cell::new(None) });
        let mut scheduler = SCHEDULER.try_with(Cell::take).ok().flatten().unwrap_or_default();
        // SAFETY: the caller's promise.
        let result = unsafe {
            match self.block {
                Some(call) => run_whole(call, grid, blocks, &mut scheduler.stacks),
                None => scheduler.run(self, grid, blocks),
            }
        };
        _ = SCHEDULER.try_with(|slot| slot.set(Some(scheduler)));
        if self.prints {
            library::flush_output();
        }
        result
    }
}

/// The fiber is only there to be abandoned on failure.
unsafe fn run_whole(
    call: Call,
    grid: &Grid,
    blocks: Range<u64>,
    stacks: &mut Stacks,
) -> Result<()> {
    let (mut core, size) = (Core::new(grid)?, grid.size);
    // SAFETY: the caller's promise. The fiber ends below, and `core` is not touched while it runs.
    let mut fiber = unsafe {
        Fiber::new(&raw mut core, stacks.take()?, move |context| {
            for block in blocks {
                (*context).block = position(block, size);
                call(context);
            }
        })
    };
    let result = match fiber.resume(Reply::default()) {
        None => Ok(()),
        // SAFETY: the fiber has only just stopped.
        Some(Stop::Failed(report)) => Err(unsafe { core.failure(report) }),
        Some(Stop::Waits { .. }) => unreachable!("the image has no code that waits"),
    };
    stacks.put(fiber.into_stack());
    result
}

/// The dynamic shared memory of every block that this thread runs. It never moves, since an array
/// at a file's scope is bound to it once.
pub fn dynamic_shared() -> Result<*mut u8> {
    thread_local!(static MEMORY: OnceCell<Mapping> = const { OnceCell::new() });
    let map = || Mapping::new(LIMITS.shared_bytes_opt_in, "shared memory");
    match MEMORY.try_with(|memory| memory.get_or_try_init(map).map(Mapping::start)) {
        Ok(start) => start,
        Err(_) => refuse!(Unsupported, "a thread that is exiting has no dynamic shared memory"),
    }
}
