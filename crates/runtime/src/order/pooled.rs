//! The drivers' events, kept for reuse.
#![allow(unsafe_code)]

use offhand_core::driver::{Driver, RawEvent};
use parking_lot::Mutex;

use crate::Result;
use crate::device::{Berth, DeviceState, Part};
use crate::handle::Ownership;
use crate::process::{fork, reaper};

/// What an event is made for.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Purpose {
    Order,
    Time,
    /// A driver may refuse other uses of an event that has been in a capture.
    Capture,
}

/// A device's spare events, for each purpose.
#[derive(Default)]
pub(crate) struct EventPool([Mutex<Vec<RawEvent>>; 3]);

// SAFETY: the berth is named for it.
unsafe impl Part for EventPool {
    const BERTH: Berth = Berth::Events;

    fn new(_: &DeviceState) -> Self {
        Self::default()
    }
}

impl EventPool {
    /// Gives the spare events back to the driver.
    pub fn trim(&self, device: &DeviceState) -> Result<()> {
        let spare = self.0.iter().flat_map(|spare| std::mem::take(&mut *spare.lock()));
        // SAFETY: nothing refers to a spare event.
        let destroy = |event| device.with_driver(|d| unsafe { d.destroy_event(event) });
        spare.map(destroy).fold(Ok(()), Result::and)
    }
}

/// A driver's event that goes back to the pool when dropped, with no driver call.
pub(crate) struct PooledEvent {
    pub raw: RawEvent,
    owner: EventOwner,
}

enum EventOwner {
    Pool(&'static Mutex<Vec<RawEvent>>),
    /// It is another library's, and never enters the pool.
    Adopted(&'static DeviceState, Box<Mutex<Ownership>>),
}

impl PooledEvent {
    pub fn adopted(device: &'static DeviceState, raw: RawEvent, ownership: Ownership) -> Self {
        Self { raw, owner: EventOwner::Adopted(device, Box::new(Mutex::new(ownership))) }
    }

    pub fn take(
        device: &'static DeviceState,
        driver: &dyn Driver,
        purpose: Purpose,
    ) -> Result<Self> {
        let (pool, timed) =
            (&device.part::<EventPool>().0[purpose as usize], purpose == Purpose::Time);
        let spare = pool.lock().pop();
        // SAFETY: the caller has made the device current.
        let raw = spare.map_or_else(|| unsafe { driver.create_event(timed) }, Ok)?;
        Ok(Self { raw, owner: EventOwner::Pool(pool) })
    }
}

impl Drop for PooledEvent {
    fn drop(&mut self) {
        let raw = self.raw;
        match &mut self.owner {
            _ if fork::in_child() => {}
            EventOwner::Pool(pool) => pool.lock().push(raw),
            &mut EventOwner::Adopted(device, ref mut ownership) => {
                let ownership = std::mem::take(ownership.get_mut());
                // SAFETY: the event was handed over, and nothing refers to it.
                let destroy = move || device.with_driver(|d| unsafe { d.destroy_event(raw) });
                reaper::soon(move || _ = ownership.release(destroy));
            }
        }
    }
}
