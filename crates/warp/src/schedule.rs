//! Settles the waits that compiled code leaves to its caller.

use offhand_core::{Result, refuse};

/// What a compiled kernel needs of the code that runs it.
#[derive(Clone, Debug)]
pub struct Plan {
    words: Vec<u32>,
}

/// What a stalled block can do next.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Progress {
    /// Some of its threads were released. Resume it.
    Released,
    /// The only threads that can run are in loops that poll memory. Resume it too, but let other
    /// blocks run as well, and start more: it may be waiting for one of them.
    Polling,
}

impl Plan {
    /// Takes the table that a kernel exports as [`abi::PLAN`](crate::abi::PLAN).
    pub fn read(words: &[u32]) -> Self {
        Self { words: words.into() }
    }

    /// The size of [`Context::state`](crate::abi::Context::state). It is a multiple of 4.
    pub fn state_bytes(&self) -> usize {
        self.words[1] as usize * 4
    }

    /// Whether a block can ever be [`Progress::Polling`].
    pub fn polls(&self) -> bool {
        self.words[2] != 0
    }

    /// Releases what threads it can in the state of a stalled block. If all wait for each other,
    /// the error is `KernelFailed` and names two of them, but not the block.
    pub fn advance(&self, state: &mut [u32]) -> Result<Progress> {
        refuse!(Unsupported, "the scheduler is not here yet")
    }
}
