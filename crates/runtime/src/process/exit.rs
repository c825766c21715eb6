//! The end of the process.
//!
//! Drivers are torn down by exit handlers, and HIP faults on a call that comes after that or is
//! still under way. Handlers run last to first, so ours are registered after the driver's.
#![allow(unsafe_code)]

use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use offhand_core::BackendKind;

use super::{fork, helper, reaper, stalls};

/// The longest that exit waits for our threads. One may be behind a kernel that never ends.
const PATIENCE: Duration = Duration::from_secs(10);
/// Long enough for a thread that is only being refused to leave again.
const LAST_LOOK: Duration = Duration::from_millis(200);

static HAS_BEGUN: AtomicBool = AtomicBool::new(false);
static HELPERS_ARE_OUT: AtomicBool = AtomicBool::new(false);
static DRIVERS_ARE_GONE: AtomicBool = AtomicBool::new(false);

static LAST_WORDS: OnceLock<extern "C" fn()> = OnceLock::new();

/// Has `say` called at exit while the devices still answer. There is room for one such function.
pub(crate) fn before_drivers_close(say: extern "C" fn()) {
    LAST_WORDS.get_or_init(|| say);
    // Handlers run last to first, so this one comes before the driver's own.
    // SAFETY: the handler is a plain function.
    unsafe { libc::atexit(say) };
}

/// Comes after a GPU's driver has started.
pub(crate) fn watch_driver(backend: BackendKind) {
    extern "C" fn close() {
        stop_helpers();
        DRIVERS_ARE_GONE.store(true, Ordering::SeqCst);
    }
    extern "C" fn close_hip() {
        close();
        let deadline = Instant::now() + LAST_LOOK;
        if !fork::in_child() && !helper::wait_until_out_of(BackendKind::Rocm, deadline) {
            skip_other_handlers();
        }
    }
    // SAFETY: the handlers are plain functions.
    unsafe { libc::atexit(if backend == BackendKind::Rocm { close_hip } else { close }) };
}

/// Ends the process with its own status once this handler returns. A thread of ours is stuck in HIP,
/// whose teardown would crash. ROCm runs only with glibc.
fn skip_other_handlers() {
    #[cfg(target_env = "gnu")]
    {
        use std::ffi::{c_int, c_void};
        unsafe extern "C" {
            fn on_exit(handler: extern "C" fn(c_int, *mut c_void), argument: *mut c_void) -> c_int;
        }
        extern "C" fn leave(status: c_int, _: *mut c_void) {
            // SAFETY: null stands for every C stream, which `exit` would have flushed.
            unsafe {
                libc::fflush(std::ptr::null_mut());
                libc::_exit(status)
            }
        }
        // SAFETY: the handler is a plain function. One that is added during exit runs next.
        unsafe { on_exit(leave, std::ptr::null_mut()) };
    }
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
    LAST_WORDS.get().inspect(|say| say());
    HELPERS_ARE_OUT.store(true, Ordering::SeqCst);
    for backend in BackendKind::ALL {
        helper::wait_until_out_of(backend, deadline);
    }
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
