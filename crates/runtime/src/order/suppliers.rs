//! The streams that another device of their backend is waiting for.
//!
//! A wait on a lost device's event just ends, and the work after it runs on what was never
//! written. Only the lost device says so, and only when asked. So it is asked before any work is
//! taken to be done, and its failure then spreads to its dependents in the usual way.
#![allow(unsafe_code)]

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Weak};

use parking_lot::Mutex;

use super::Timeline;
use super::pooled::PooledEvent;
use super::timeline::Mark;

/// The latest event awaited of one stream. If either is gone, the work is known to be done.
struct Supplier {
    timeline: Weak<Timeline>,
    ticket: u64,
    event: Weak<PooledEvent>,
}

static SUPPLIERS: Mutex<Vec<Supplier>> = Mutex::new(Vec::new());
static ANY: AtomicBool = AtomicBool::new(false);

/// Notes that another device is about to wait for `mark`.
pub(super) fn note(timeline: &Arc<Timeline>, mark: &Mark) {
    let (timeline, event) = (Arc::downgrade(timeline), Arc::downgrade(&mark.event));
    let supplier = Supplier { timeline, ticket: mark.ticket, event };
    let mut suppliers = SUPPLIERS.lock();
    match suppliers.iter_mut().find(|known| known.timeline.ptr_eq(&supplier.timeline)) {
        Some(known) if known.ticket < supplier.ticket => *known = supplier,
        Some(_) => {}
        None => suppliers.push(supplier),
    }
    ANY.store(true, Ordering::Release);
}

/// Fails the work of each supplier whose device is lost. It never waits for a device.
#[inline]
pub(super) fn audit() {
    if ANY.load(Ordering::Acquire) {
        // Held throughout, so that no thread gets past a failure that another is about to set.
        let mut suppliers = SUPPLIERS.lock();
        suppliers.retain(Supplier::is_unsettled);
        ANY.store(!suppliers.is_empty(), Ordering::Release);
    }
}

impl Supplier {
    fn is_unsettled(&self) -> bool {
        let timeline =
            self.timeline.upgrade().filter(|timeline| !timeline.has_reached(self.ticket));
        let Some((timeline, event)) = timeline.zip(self.event.upgrade()) else { return false };
        // SAFETY: the event is this device's, and alive.
        match timeline.device.with_driver(|driver| unsafe { driver.event_is_done(event.raw) }) {
            Err(error) if timeline.device.is_lost() => {
                timeline.abandon(error);
                false
            }
            answer => !answer.unwrap_or(false),
        }
    }
}
