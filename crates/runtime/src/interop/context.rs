//! The end of Offhand's use of a context.
#![allow(unsafe_code)]

use offhand_core::refuse;

use crate::process::reaper;
use crate::{Device, MemoryStats, Result};

impl Device {
    /// Ends Offhand's use of a context that is not a primary one. It waits for all the work in the
    /// context, frees what Offhand keeps cached there, and destroys the context if that was handed
    /// over. From then on every call on this device is an [`DeviceLost`](crate::ErrorKind::DeviceLost).
    ///
    /// It is refused while the device has buffers. In a primary context it does nothing.
    ///
    /// # Safety
    /// No other call on this device is under way, on this thread or any other.
    #[doc(alias = "cuCtxDestroy")]
    pub unsafe fn release_context(&self) -> Result<()> {
        let device = self.0;
        if !device.is_secondary() {
            return Ok(());
        }
        device.blocking("release_context", || {
            let MemoryStats { live_bytes, registered_bytes, foreign_bytes, .. } =
                self.memory_stats();
            let held_bytes = live_bytes + registered_bytes + foreign_bytes;
            if held_bytes > 0 {
                refuse!(InvalidArgument, "buffers of {held_bytes} bytes still live in the context");
            }
            device.forget_idle_streams();
            device.wait_for_backlogs()?;
            // SAFETY: the device is current.
            device.with_driver(|driver| unsafe { driver.synchronize_device() })?;
            device.wait_for_cache()?;
            reaper::catch_up();
            self.trim()?;

            // SAFETY: the caller's promise, and the work is done.
            unsafe { device.give_back_context() }
        })
    }
}
