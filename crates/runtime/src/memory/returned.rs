//! Memory that another library has given back, and that its queued work may still be using.
#![allow(unsafe_code)]

use parking_lot::Mutex;

use crate::device::DeviceState;
use crate::process::reaper;

static RETURNED: Mutex<Vec<(&'static DeviceState, Box<dyn Send>)>> = Mutex::new(Vec::new());

impl DeviceState {
    /// Keeps what holds some of this device's memory until all of the device's work so far is done.
    /// Nothing says which streams the other library used.
    #[cfg_attr(not(feature = "dlpack"), expect(dead_code, reason = "only exports come back"))]
    pub fn hold_returned(&'static self, holder: Box<dyn Send>) {
        let mut returned = RETURNED.lock();
        if returned.is_empty() {
            reaper::soon(release);
        }
        returned.push((self, holder));
    }
}

/// Waits for the devices, and lets go of all that has been returned.
pub(super) fn release() {
    // An allocation that has run out of memory must also wait for a release in progress.
    static RELEASING: Mutex<()> = Mutex::new(());
    let _releasing = RELEASING.lock();
    let mut returned = std::mem::take(&mut *RETURNED.lock());
    while let Some(&(device, _)) = returned.first() {
        let batch: Vec<_> = returned.extract_if(.., |it| it.0 == device).collect();
        // SAFETY: the device is current.
        let waited = device.with_stalling_driver(|driver| unsafe { driver.synchronize_device() });
        if waited.is_err() && !device.is_lost() {
            std::mem::forget(batch);
        }
    }
}
