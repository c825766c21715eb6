//! The end of the process.
//!
//! Drivers are torn down by exit handlers, and HIP faults on a call that comes after that or is
//! still under way. Handlers run last to first, so ours are registered after the driver's.
#![allow(unsafe_code)]

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use crate::device::stalls;
use crate::{fork, helper, reaper, trace};

/// The longest that exit waits for our threads. One may be behind a kernel that never ends.
const PATIENCE: Duration = Duration::from_secs(10);

static HAS_BEGUN: AtomicBool = AtomicBool::new(false);
static HELPERS_ARE_OUT: AtomicBool = AtomicBool::new(false);
static DRIVERS_ARE_GONE: AtomicBool = AtomicBool::new(false);

/// Comes after a GPU's driver has started.
pub(crate) fn watch_driver() {
    extern "C" fn close() {
        stop_helpers();
        DRIVERS_ARE_GONE.store(true, Ordering::SeqCst);
    }
    // SAFETY: the handler is a plain function.
    unsafe { libc::atexit(close) };
}

/// Comes when helpers are first needed, by when a driver may have added handlers for what it makes
/// lazily. The program's own earlier handlers can still use the devices.
pub(crate) fn watch_helpers() {
    // SAFETY: the handler is a plain function.
    unsafe { libc::atexit(stop_helpers) };
}

extern "C" fn stop_helpers() {
    if fork::in_child() || HAS_BEGUN.swap(true, Ordering::SeqCst) {
        return;
    }
    let deadline = Instant::now() + PATIENCE;
    stalls::wake();
    reaper::stop(deadline);
    trace::write_finished();
    HELPERS_ARE_OUT.store(true, Ordering::SeqCst);
    helper::wait_until_out_of_drivers(deadline);
}

pub(crate) fn has_begun() -> bool {
    HAS_BEGUN.load(Ordering::SeqCst)
}

/// Whether the driver of a GPU may be closed to some thread.
#[inline]
pub(crate) fn may_bar() -> bool {
    HELPERS_ARE_OUT.load(Ordering::SeqCst)
}

/// Whether it is closed to this one.
pub(crate) fn bars_this_thread() -> bool {
    DRIVERS_ARE_GONE.load(Ordering::SeqCst) || may_bar() && helper::is_current()
}
