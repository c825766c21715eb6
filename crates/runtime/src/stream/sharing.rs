//! Streams that other code can queue work on too.
//!
//! That work takes no ticket. So while a stream is shared, the driver is always asked whether it is
//! idle, and whatever is to follow all of its work first takes a ticket for that work.

use std::sync::atomic::{AtomicUsize, Ordering};

use offhand_core::Priority;
use offhand_core::driver::RawStream;
use parking_lot::Mutex;

use super::{Stream, Timeline, capture};
use crate::Result;
use crate::device::DeviceState;
use crate::interop::Ownership;

const FOR_GOOD: usize = 1;
const FOR_A_TASK: usize = 2;

/// Who else has a stream's handle.
pub(crate) struct Sharing {
    /// Its owner may destroy it after any call of ours, so each submission is marked at once.
    pub(super) is_borrowed: bool,
    shares: AtomicUsize,
    ownership: Mutex<Ownership>,
}

impl Sharing {
    pub(super) fn new(ownership: Ownership) -> Self {
        let is_borrowed = matches!(ownership, Ownership::Borrowed);
        Self { is_borrowed, shares: AtomicUsize::new(0), ownership: Mutex::new(ownership) }
    }

    #[inline]
    pub(super) fn is_shared(&self) -> bool {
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

impl Stream {
    /// A stream over a handle of this device that other code has too.
    pub(crate) fn shared(
        device: &'static DeviceState,
        raw: RawStream,
        priority: Priority,
        ownership: Ownership,
    ) -> Self {
        let timeline = Timeline::over(device, raw, ownership);
        timeline.sharing.share_for_good();
        Self::on(timeline, priority)
    }

    /// Makes the last ticket cover the work that other code has queued so far.
    #[inline]
    pub(crate) fn catch_up(&self) -> Result<()> {
        if self.timeline().sharing.is_shared() && !capture::is_active() {
            self.submit(&[], |_| Ok(()))?;
        }
        Ok(())
    }
}
