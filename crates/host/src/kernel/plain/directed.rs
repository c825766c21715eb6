//! Runs a grid as checking mode directs: on the calling thread, a fiber to a thread.
#![allow(unsafe_code)]

use offhand_core::Result;

use super::Kernel;
use super::context::Call;
use super::threads::Threads;
use crate::check::shuffle::Shuffle;
use crate::kernel::launch::{Code, Launch};

/// Checking mode's say in how a block runs.
pub struct Director {
    /// Starts each thread in place of [`Launch::call`], which it goes on to. Whenever compiled code
    /// runs, the context has that thread's `thread` and `block`.
    pub call: Call,
    /// Orders the warps, and the lanes of each.
    pub shuffle: Shuffle,
}

impl Launch {
    fn plain(&self) -> &Kernel {
        let Code::Plain(kernel) = self.code else {
            unreachable!("only the plain form is directed")
        };
        kernel
    }

    /// What runs one thread.
    pub(crate) fn call(&self) -> Call {
        self.plain().thread
    }

    /// Runs these blocks, each to its end before the next is asked for.
    pub(crate) fn run_directed(
        &self,
        blocks: impl Iterator<Item = usize>,
        director: Director,
    ) -> Result<()> {
        let (mut threads, blocks) = (Threads::directed(director), blocks.map(|it| it as u64));
        // SAFETY: the promise that `Launch::new` was given.
        let result = unsafe { threads.run(self.plain(), &self.grid, blocks) };
        if self.plain().prints {
            crate::kernel::library::flush_output();
        }
        result
    }
}
