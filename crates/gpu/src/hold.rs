//! Holding a stream shut on a word of host memory.
//!
//! A host function could do it, but a driver may run all of those on one thread, so that one held
//! stream would hold the others.
#![allow(unsafe_code)]

use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};

use offhand_core::Result;
use offhand_core::driver::{RawStream, Release};
use parking_lot::Mutex;

use crate::{Api, Vendor};

/// A device's latches that no unreleased hold is using.
///
/// A latch only counts up, and a stream waits for "at least". So a released latch can be used again
/// at once, although the stream may not have reached its wait yet.
#[derive(Clone, Default)]
pub struct Latches(Arc<Mutex<Vec<&'static AtomicU32>>>);

impl Latches {
    /// # Safety
    /// As [`Driver::hold`](offhand_core::driver::Driver::hold).
    pub unsafe fn hold<V: Vendor>(&self, api: &Api<V>, stream: RawStream) -> Result<Release> {
        let latch = loop {
            if let Some(latch) = self.0.lock().pop() {
                break latch;
            }
            // SAFETY: the device is current.
            for address in unsafe { V::allocate_latches(api)? } {
                // SAFETY: the word is aligned, the host may touch it, and it is never freed.
                let latch = unsafe { AtomicU32::from_ptr(address as *mut u32) };
                latch.store(0, Ordering::SeqCst);
                self.give_back(latch, 0);
            }
        };
        let open = latch.load(Ordering::Relaxed) + 1;
        // SAFETY: the stream is alive, and the latch is of the kind that the vendor asks for.
        let status = unsafe { api.vendor.wait_for_latch(stream, latch.as_ptr() as usize, open) };
        api.check(status).inspect_err(|_| self.give_back(latch, open - 1))?;
        let latches = self.clone();
        Ok(Box::new(move || {
            latch.store(open, Ordering::SeqCst);
            latches.give_back(latch, open);
        }))
    }

    /// It does not read the latch, whose context may be gone once the stream has passed it.
    fn give_back(&self, latch: &'static AtomicU32, value: u32) {
        // Drivers differ on "at least" past the sign bit, so a latch retires before it.
        if value < i32::MAX as u32 {
            self.0.lock().push(latch);
        }
    }
}
