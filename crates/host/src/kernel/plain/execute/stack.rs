//! Stacks for fibers, each above a guard page.
#![allow(unsafe_code)]

use std::sync::atomic::{AtomicUsize, Ordering};

use corosensei::stack::{DefaultStack, Stack, StackPointer};
use offhand_core::{Error, ErrorKind, Result};
use parking_lot::Mutex;

/// A GPU thread's 512 KiB of local memory, and room for the C library. Few pages are ever touched.
const STACK_BYTES: usize = 640 << 10;

static SPARE: Mutex<Vec<FiberStack>> = Mutex::new(Vec::new());

pub struct FiberStack {
    memory: DefaultStack,
    /// Keeps the tops of many stacks out of the same few cache sets.
    stagger_bytes: usize,
}

// SAFETY: a stack that no coroutine owns is plain memory.
unsafe impl Send for FiberStack {}

// SAFETY: the bounds lie inside a guarded `DefaultStack`, and the stagger keeps its alignment.
unsafe impl Stack for FiberStack {
    fn base(&self) -> StackPointer {
        StackPointer::new(self.memory.base().get() - self.stagger_bytes).unwrap_or(self.limit())
    }

    fn limit(&self) -> StackPointer {
        self.memory.limit()
    }
}

impl FiberStack {
    /// A spare stack, or a new one.
    pub fn take() -> Result<Self> {
        let spare = SPARE.lock().pop();
        spare.map_or_else(|| Self::new(STACK_BYTES), Ok)
    }

    pub fn new(bytes: usize) -> Result<Self> {
        static MADE: AtomicUsize = AtomicUsize::new(0);
        let memory = DefaultStack::new(bytes).map_err(|error| {
            Error::new(ErrorKind::OutOfMemory, format!("cannot map a thread's stack: {error}"))
        })?;
        Ok(Self { memory, stagger_bytes: MADE.fetch_add(1, Ordering::Relaxed) % 11 * 320 })
    }

    /// Offers stacks to other threads.
    pub fn give_back(stacks: impl Iterator<Item = Self>) {
        SPARE.lock().extend(stacks);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_lowest_page_of_a_stack_cannot_be_touched() {
        let stack = FiberStack::take().unwrap();
        let maps = std::fs::read_to_string("/proc/self/maps").unwrap();
        let access = |address: usize| {
            maps.lines().find_map(|line| {
                let (range, rest) = line.split_once(' ')?;
                let mut ends = range.split('-').map(|end| usize::from_str_radix(end, 16).unwrap());
                (ends.next()?..ends.next()?).contains(&address).then_some(&rest[..3])
            })
        };
        assert_eq!(access(stack.limit().get()), Some("---"));
        assert_eq!(access(stack.base().get() - 1), Some("rw-"));
    }
}
