//! Events: points in a stream that the host or another stream can wait for.
#![allow(unsafe_code)]

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use offhand_core::driver::RawEvent;
use offhand_core::refuse;
use once_cell::sync::OnceCell;

use super::Submitter;
use crate::Result;
use crate::device::DeviceState;
use crate::handle::Ownership;
use crate::order::{Point, PooledEvent, Purpose};

/// The point that a stream's queue had reached when the event was recorded.
///
/// ```
/// # let device = offhand_host::devices().remove(0);
/// let stream = device.stream()?;
/// let start = stream.record_timed()?;
/// let _zeros: offhand_host::Buffer<u8> = stream.zeros(1 << 20)?;
/// let end = stream.record_timed()?;
/// println!("{:?}", end.elapsed_since(&start)?);
/// assert!(end.is_done()?);
/// # Ok::<(), offhand_host::Error>(())
/// ```
#[derive(Clone)]
#[doc(alias = "CUevent", alias = "hipEvent_t")]
pub struct Event {
    pub(super) point: Point,
    timer: Option<Arc<PooledEvent>>,
    /// Kept out of the pool, because its handle has been given out.
    lent: OnceCell<Arc<PooledEvent>>,
}

impl Event {
    fn new(point: Point, timer: Option<Arc<PooledEvent>>) -> Self {
        Self { point, timer, lent: OnceCell::new() }
    }

    /// Takes its handle and its time from another library's event, which it follows.
    pub(crate) fn standing_for(self, raw: RawEvent, ownership: Ownership) -> Self {
        let adopted = PooledEvent::adopted(self.device_state(), raw, ownership);
        Self::new(self.point, Some(Arc::new(adopted)))
    }

    pub(crate) fn device_state(&self) -> &'static DeviceState {
        self.point.timeline.device
    }

    /// A driver's event that is complete when this one is done, and lives as long.
    pub(crate) fn raw(&self) -> Result<RawEvent> {
        let Point { timeline, ticket } = self.real_point()?;
        timeline.hand_over(*ticket);
        self.point.check()?;
        let find = || match timeline.mark(*ticket)? {
            Some(mark) => Ok(mark.event),
            // A spare event is complete, or has never been recorded.
            None => (timeline.device)
                .with_driver(|driver| PooledEvent::take(timeline.device, driver, Purpose::Order))
                .map(Arc::new),
        };
        Ok(self.timer.as_ref().map_or_else(|| self.lent.get_or_try_init(find), Ok)?.raw)
    }

    /// Its point, unless it only stands for a place in a graph.
    pub(super) fn real_point(&self) -> Result<&Point> {
        if self.point.timeline.is_shadow {
            refuse!(
                NotCapturable,
                "the event was recorded in a capture, and has no use outside it"
            );
        }
        Ok(&self.point)
    }

    /// Whether the work before it has finished. Returns the error if that work failed.
    #[doc(alias = "cuEventQuery", alias = "hipEventQuery")]
    pub fn is_done(&self) -> Result<bool> {
        let Point { timeline, ticket } = &self.point;
        timeline.device.operation("is_done", || {
            self.real_point()?;
            let done = timeline.poll(*ticket)?;
            self.point.check().map(|()| done)
        })
    }

    /// Waits for the work before it. Returns the error if that work failed.
    #[doc(alias = "cuEventSynchronize", alias = "hipEventSynchronize")]
    pub fn synchronize(&self) -> Result<()> {
        self.point.timeline.device.operation("synchronize", || {
            self.real_point()?.wait()?;
            self.point.timeline.flush(self.point.ticket)?;
            self.point.check()
        })
    }

    /// Waits for both events, and returns the device's time from `start` to this one: zero if this
    /// one came first. Both must be from [`Stream::record_timed`](crate::Stream::record_timed) on one device.
    #[doc(alias = "cuEventElapsedTime", alias = "hipEventElapsedTime")]
    pub fn elapsed_since(&self, start: &Event) -> Result<Duration> {
        let (device, start_device) = (self.point.timeline.device, start.point.timeline.device);
        device.operation("elapsed_since", || {
            let (Some(first), Some(last)) = (&start.timer, &self.timer) else {
                refuse!(InvalidArgument, "both events must come from record_timed");
            };
            if device != start_device {
                refuse!(
                    InvalidArgument,
                    "the start event is on {}",
                    start_device.name_beside(device)
                );
            }
            start.synchronize()?;
            self.synchronize()?;
            // SAFETY: both events are timed, done, and this device's.
            let seconds =
                device.with_driver(|d| unsafe { d.elapsed_seconds(first.raw, last.raw) })?;
            Ok(Duration::try_from_secs_f64(seconds).unwrap_or_default())
        })
    }
}

impl fmt::Debug for Event {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Point { timeline, ticket } = &self.point;
        write!(f, "Event({ticket} of stream {} on {})", timeline.id, timeline.device.id)
    }
}

impl Submitter<'_> {
    pub(super) fn event(self) -> Result<Event> {
        self.catch_up()?;
        Ok(Event::new(self.target()?.mark_tail()?, None))
    }

    pub(super) fn timed_event(self) -> Result<Event> {
        let mut timer = None;
        self.submit(&[], |feed| feed.stamp().map(|event| timer = Some(event)))?;
        Ok(Event::new(self.timeline().mark_tail()?, timer))
    }

    pub(super) fn follow_event(self, event: &Event) -> Result<()> {
        if !self.is_recording() {
            event.real_point()?;
        }
        event.point.check()?;
        self.follow(&event.point)
    }
}
