//! Runs blocks of a plain kernel on the calling thread.
#![allow(unsafe_code)]

mod batch;
mod context;
mod directed;
mod fiber;
mod stack;
mod threads;

use std::cell::Cell;
use std::ops::Range;

use offhand_core::Result;

pub use batch::STACK_BYTES as SPLIT_STACK_BYTES;
pub use context::{Call, Context, Entry, Kernel};
pub use directed::Director;
use threads::Threads;

use crate::kernel::launch::Grid;
use crate::kernel::library;

impl Kernel {
    /// # Safety
    /// The module is loaded, and running the kernel on this grid is sound.
    pub(in crate::kernel) unsafe fn run(&self, grid: &Grid, blocks: Range<u64>) -> Result<()> {
        thread_local!(static SCHEDULER: Cell<Option<Box<Threads>>> = const { Cell::new(None) });
        let result = if self.is_split {
            batch::run(self, grid, blocks)
        } else {
            let mut scheduler = SCHEDULER.try_with(Cell::take).ok().flatten().unwrap_or_default();
            let result = scheduler.run(self, grid, blocks);
            _ = SCHEDULER.try_with(|slot| slot.set(Some(scheduler)));
            result
        };
        if self.prints {
            library::flush_output();
        }
        result
    }
}
