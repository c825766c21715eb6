//! Events. A wait binds to the record that the event has at the time of the call.

use std::sync::{Arc, OnceLock};
use std::time::Instant;

use offhand_fake_protocol::{Vendor, Waste};
use parking_lot::Mutex;

use super::Call;
use super::code::*;
use super::context::Context;
use super::graph::{CAPTURED_EVENT, Place};
use super::hang::Lock;
use super::queue::Point;

const BLOCKING_SYNC: u32 = 1;
const DISABLE_TIMING: u32 = 2;
const INTERPROCESS: u32 = 4;

pub(super) struct Event {
    pub(super) context: Arc<Context>,
    timed: bool,
    sleeps: bool,
    /// HIP keeps it through a wait by the host.
    lock: Lock,
    last: Mutex<Option<Record>>,
    /// Set if its last record was in a capture.
    captured: Mutex<Option<Place>>,
}

#[derive(Clone)]
struct Record {
    point: Point,
    reached: Arc<OnceLock<Instant>>,
}

impl Event {
    fn point(&self) -> Option<Point> {
        self.last.lock().as_ref().map(|record| record.point.clone())
    }
}

impl Call {
    pub fn create_event(self, flags: u32) -> Result<usize> {
        let timed = flags & DISABLE_TIMING == 0;
        let known = self.vendor.pick(0x7, 0xe000_0007);
        require(flags & !known == 0 && !(timed && flags & INTERPROCESS != 0))?;
        let event = Event {
            context: self.context()?,
            timed,
            sleeps: flags & BLOCKING_SYNC != 0,
            lock: Lock::new("the event's lock"),
            last: Mutex::new(None),
            captured: Mutex::new(None),
        };
        Ok(self.objects.lock().events.insert(Arc::new(event)))
    }

    fn event(self, handle: usize) -> Result<Arc<Event>> {
        let event = self.objects.lock().events.get(self, handle)?;
        event.lock.pass();
        self.check_owner("event", &event.context).map(|()| event)
    }

    pub fn destroy_event(self, handle: usize) -> Result {
        self.event(handle)?;
        self.objects.lock().events.remove(self, handle).map(drop)
    }

    pub fn record_event(self, handle: usize, stream: usize) -> Result {
        let (event, reached) = (self.event(handle)?, Arc::new(OnceLock::new()));
        let place = self.stream(stream)?.capture.lock().clone();
        *event.captured.lock() = place.clone();
        if place.is_some() {
            return Ok(());
        }
        let stamp = reached.clone();
        let point = self.submit(stream, move || _ = stamp.set(Instant::now()))?;
        *event.last.lock() = Some(Record { point, reached });
        Ok(())
    }

    /// The event may be of any context.
    pub fn wait_event(self, stream: usize, handle: usize, flags: u32) -> Result {
        require(flags == 0)?;
        let event = self.objects.lock().events.get(self, handle)?;
        event.lock.pass();
        if let Some(place) = event.captured.lock().clone() {
            return self.join_capture(&*self.stream(stream)?, place);
        }
        let point = event.point();
        self.submit(stream, move || point.iter().for_each(Point::wait)).map(drop)
    }

    pub fn finish_event(self, handle: usize, block: bool) -> Result {
        let event = self.event(handle)?;
        if event.captured.lock().is_some() {
            return Err(self.violation(CAPTURED_EVENT, "the event was recorded in a capture"));
        }
        let point = event.point();
        let reach = || self.reach(point.as_slice(), block);
        if !block {
            return reach();
        }
        if !event.sleeps && point.as_ref().is_some_and(|point| !point.poll()) {
            self.waste(Waste::SpinningWait);
        }
        if self.vendor == Vendor::Rocm { event.lock.hold(reach) } else { reach() }
    }

    pub fn elapsed_milliseconds(self, start: usize, end: usize) -> Result<f32> {
        let record = |handle| {
            let event = self.event(handle)?;
            event.last.lock().clone().filter(|_| event.timed).ok_or(INVALID_HANDLE)
        };
        let [start, end] = [record(start)?, record(end)?].map(|r| r.reached.get().copied());
        let (start, end) = start.zip(end).ok_or(NOT_READY)?;
        Ok(((end - start).as_secs_f32() - (start - end).as_secs_f32()) * 1e3)
    }
}
