//! Notices that the process is a forked child, which has neither our threads nor a usable driver.
#![allow(unsafe_code)]

use std::sync::Once;
use std::sync::atomic::{AtomicBool, Ordering};

static IN_CHILD: AtomicBool = AtomicBool::new(false);

/// From now on, children know that they are children.
pub(crate) fn watch() {
    extern "C" fn mark() {
        IN_CHILD.store(true, Ordering::Relaxed);
    }
    static REGISTER: Once = Once::new();
    // SAFETY: the handler only stores to an atomic, which is allowed after a fork.
    REGISTER.call_once(|| _ = unsafe { libc::pthread_atfork(None, None, Some(mark)) });
}

/// In a child, any lock may be held by a thread that is gone, so drops must leak instead.
#[inline]
pub(crate) fn in_child() -> bool {
    IN_CHILD.load(Ordering::Relaxed)
}
