//! Checks, in debug builds, the rules against deadlock in `docs/architecture.md`.

use std::cell::Cell;

thread_local! {
    static IS_SUBMITTING: Cell<bool> = const { Cell::new(false) };
    static RELEASES_HOLDS: Cell<bool> = const { Cell::new(false) };
}

/// Lasts for as long as a submission has its stream and its allocations locked.
pub(crate) struct Submitting(());

impl Submitting {
    #[inline]
    pub fn begin() -> Self {
        debug_assert!(!IS_SUBMITTING.replace(true), "a submission began inside another");
        Self(())
    }
}

impl Drop for Submitting {
    #[inline]
    fn drop(&mut self) {
        debug_assert!(IS_SUBMITTING.replace(false));
    }
}

/// Comes before any wait for a device or for another thread.
#[inline]
#[track_caller]
pub(crate) fn may_block() {
    debug_assert!(!IS_SUBMITTING.get(), "a wait with a stream and its allocations locked");
}

/// Declares that a GPU may be waiting for this thread.
pub(crate) fn releases_holds() {
    RELEASES_HOLDS.set(true);
}

/// Comes before a call that waits until no GPU waits for the host.
#[track_caller]
pub(crate) fn may_stall() {
    debug_assert!(
        !(RELEASES_HOLDS.get() && super::stalls::is_any_held()),
        "a thread that releases holds would wait for them"
    );
}

#[cfg(all(test, debug_assertions))]
mod tests {
    #[test]
    #[should_panic = "a wait with a stream and its allocations locked"]
    fn a_wait_inside_a_submission_is_caught() {
        let _submitting = super::Submitting::begin();
        drop(crate::process::stalls::Holding::begin());
    }
}
