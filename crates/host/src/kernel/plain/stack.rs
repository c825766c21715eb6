//! Stacks for fibers, each above a guard page.
#![allow(unsafe_code)]

use std::sync::atomic::{AtomicUsize, Ordering};

use corosensei::stack::{DefaultStack, Stack, StackPointer};
use offhand_core::{Error, ErrorKind, Result};
use parking_lot::{Condvar, Mutex};

use crate::kernel::mapping::Counted;

/// A GPU thread's 512 KiB of local memory, and room for the C library. Few pages are ever touched.
const STACK_BYTES: usize = 640 << 10;

/// The most stacks that the running blocks of all streams may hold together. Each takes two of the
/// 65,530 mappings that Linux allows a process by default.
const MOST_LEASED: usize = 12 << 10;
/// The most that are kept while no block runs.
const MOST_IDLE: usize = 2 << 10;

static LEASED: Mutex<usize> = Mutex::new(0);
static RETURNED: Condvar = Condvar::new();
static SPARE: Mutex<Vec<FiberStack>> = Mutex::new(Vec::new());

pub struct FiberStack {
    memory: DefaultStack,
    /// Keeps the tops of many stacks out of the same few cache sets.
    stagger_bytes: usize,
    _counted: Counted,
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
    fn new() -> Result<Self> {
        static MADE: AtomicUsize = AtomicUsize::new(0);
        let memory = DefaultStack::new(STACK_BYTES).map_err(|error| {
            Error::new(ErrorKind::OutOfMemory, format!("cannot map a thread's stack: {error}"))
        })?;
        let stagger_bytes = MADE.fetch_add(1, Ordering::Relaxed) % 11 * 320;
        Ok(Self { memory, stagger_bytes, _counted: Counted::new(STACK_BYTES) })
    }
}

/// The stacks that one thread of the process has at hand.
#[derive(Default)]
pub struct Stacks(Vec<FiberStack>);

impl Stacks {
    #[inline]
    pub fn take(&mut self) -> Result<FiberStack> {
        let found = self.0.pop().or_else(|| SPARE.lock().pop());
        found.map_or_else(FiberStack::new, Ok)
    }

    #[inline]
    pub fn put(&mut self, stack: FiberStack) {
        self.0.push(stack);
    }

    /// Offers all but one to other threads.
    pub fn give_back(&mut self) {
        if self.0.len() > 1 {
            SPARE.lock().extend(self.0.drain(1..));
        }
    }
}

/// The right to take some stacks.
pub struct Quota(usize);

impl Quota {
    /// Waits while other blocks hold too many.
    pub fn new(stacks: usize) -> Self {
        let mut leased = LEASED.lock();
        RETURNED.wait_while(&mut leased, |leased| *leased + stacks > MOST_LEASED);
        *leased += stacks;
        Self(stacks)
    }
}

impl Drop for Quota {
    fn drop(&mut self) {
        let mut leased = LEASED.lock();
        *leased -= self.0;
        if *leased == 0 {
            SPARE.lock().truncate(MOST_IDLE);
        }
        RETURNED.notify_all();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_lowest_page_of_a_stack_cannot_be_touched() {
        let stack = Stacks::default().take().unwrap();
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
