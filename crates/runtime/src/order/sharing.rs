//! Streams that other code can queue work on too.
//!
//! That work takes no ticket. So while a stream is shared, the driver is always asked whether it is
//! idle, and whatever is to follow all of its work first takes a ticket for that work.

use std::sync::atomic::{AtomicUsize, Ordering};

use parking_lot::Mutex;

use crate::handle::Ownership;

const FOR_GOOD: usize = 1;
const FOR_A_TASK: usize = 2;

/// Who else has a stream's handle.
pub(crate) struct Sharing {
    /// Its owner may destroy it after any call of ours, so each submission is marked at once.
    pub is_borrowed: bool,
    shares: AtomicUsize,
    ownership: Mutex<Ownership>,
}

impl Sharing {
    pub(super) fn new(ownership: Ownership) -> Self {
        let is_borrowed = matches!(ownership, Ownership::Borrowed);
        Self { is_borrowed, shares: AtomicUsize::new(0), ownership: Mutex::new(ownership) }
    }

    #[inline]
    pub fn is_shared(&self) -> bool {
        self.shares.load(Ordering::Acquire) != 0
    }

    pub fn share_for_good(&self) {
        self.shares.fetch_or(FOR_GOOD, Ordering::AcqRel);
    }

    /// Shares it while `task` runs. If that panics it stays shared, which costs only time.
    pub fn share_during<R>(&self, task: impl FnOnce() -> R) -> R {
        self.shares.fetch_add(FOR_A_TASK, Ordering::AcqRel);
        let result = task();
        self.shares.fetch_sub(FOR_A_TASK, Ordering::AcqRel);
        result
    }

    pub(super) fn take_ownership(&self) -> Ownership {
        std::mem::take(&mut self.ownership.lock())
    }
}
