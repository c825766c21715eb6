//! The fast way to run blocks: a split kernel takes a whole range of them in one call.
#![allow(unsafe_code)]

use std::cell::Cell;
use std::ops::Range;

use offhand_core::{Error, ErrorKind, Result};

use super::Kernel;
use super::context::Reply;
use super::fiber::{Core, Fiber, Stop};
use super::stack::FiberStack;
use crate::kernel::launch::{Grid, position};

/// Room for every thread's variables. Only the pages that a kernel touches take memory.
pub const STACK_BYTES: usize = 64 << 20;

/// Runs blocks, by their position in the grid. The fiber is only there to be abandoned on failure.
#[inline]
pub fn run(kernel: &Kernel, grid: &Grid, blocks: Range<u64>) -> Result<()> {
    thread_local!(static STACK: Cell<Option<FiberStack>> = const { Cell::new(None) });
    let stack = STACK.try_with(Cell::take).ok().flatten();
    let stack = stack.map_or_else(|| FiberStack::new(STACK_BYTES), Ok)?;
    let mut core = Core::new(kernel, grid);
    core.context.block = position(blocks.start, grid.size);
    core.context.blocks = blocks.end - blocks.start;
    // SAFETY: the fiber ends below, and `core` is not touched while it runs.
    let mut fiber = unsafe { Fiber::new(&raw mut core, stack) };
    let result = match fiber.resume(Reply::default()) {
        None => Ok(()),
        // SAFETY: the fiber has only just stopped.
        Some(Stop::Failed { what, file, line }) => Err(unsafe { core.failure(what, file, line) }),
        Some(Stop::Waits { .. }) => Err(Error::new(
            ErrorKind::Unsupported,
            "the kernel waits for other threads in a function that it reached through a pointer; \
             set OFFHAND_HOST_FIBERS=1 to run it",
        )),
    };
    let stack = fiber.into_stack();
    _ = STACK.try_with(|slot| slot.set(Some(stack)));
    result
}
