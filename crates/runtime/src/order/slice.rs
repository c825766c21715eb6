//! Times one submission on its device, with events before its waits, before its work and after it.
#![allow(unsafe_code)]

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Instant;

use offhand_core::Priority;
use offhand_core::driver::{Driver, RawStream};
use parking_lot::Mutex;

use super::{Feed, Point, PooledEvent, Purpose, Timeline};
use crate::Result;
use crate::device::DeviceState;
use crate::process::exit;
use crate::trace::{Label, current_label, file};

/// Drivers give elapsed times as `f32`, which is good to a microsecond for several seconds.
const ANCHOR_SECONDS: f64 = 1.0;

pub(crate) struct Slice {
    label: Label,
    /// The streams and tickets that it waits for, and when it began to.
    waits: Vec<(u64, u64)>,
    waiting: Option<Arc<PooledEvent>>,
    start: Option<Arc<PooledEvent>>,
}

struct Queued {
    slice: Slice,
    end: Arc<PooledEvent>,
    point: Point,
}

/// An event whose place on the timeline is known, in seconds.
struct Anchor {
    device: &'static DeviceState,
    event: Arc<PooledEvent>,
    at: f64,
}

struct State {
    anchors: Vec<Anchor>,
    queued: BTreeMap<(u64, u64), Queued>,
}

static STATE: Mutex<State> = Mutex::new(State { anchors: Vec::new(), queued: BTreeMap::new() });

fn stamp(
    device: &'static DeviceState,
    driver: &dyn Driver,
    stream: RawStream,
) -> Result<Arc<PooledEvent>> {
    let event = PooledEvent::take(device, driver, Purpose::Time)?;
    // SAFETY: the event and the stream are the current device's.
    unsafe { driver.record_event(event.raw, stream) }.map(|()| event.into())
}

impl Slice {
    /// `None` unless a timeline is being written. Called with no lock held.
    #[inline]
    pub fn new(driver: &dyn Driver, timeline: &Timeline) -> Result<Option<Box<Self>>> {
        if !file::may_be_on() || timeline.is_shadow {
            Ok(None)
        } else {
            Self::begin(driver, timeline)
        }
    }

    #[cold]
    fn begin(driver: &dyn Driver, timeline: &Timeline) -> Result<Option<Box<Self>>> {
        let (device, Some(origin)) = (timeline.device, file::open()?) else { return Ok(None) };
        if !STATE.lock().anchors.iter().any(|anchor| anchor.device == device) {
            // SAFETY: the stream is ours alone, and idle when it is destroyed.
            let event = unsafe {
                let stream = driver.create_stream(Priority::Normal, timeline.failure.clone())?;
                let event = stamp(device, driver, stream);
                driver.synchronize_stream(stream).and(driver.destroy_stream(stream)).and(event)?
            };
            let at = Instant::now().duration_since(origin).as_secs_f64();
            STATE.lock().anchors.push(Anchor { device, event, at });
            exit::before_drivers_close(write_finished);
        }
        let label = current_label();
        Ok(Some(Box::new(Self { label, waits: Vec::new(), waiting: None, start: None })))
    }

    /// Comes before a wait is queued.
    #[cold]
    pub fn wait_for(&mut self, feed: &mut Feed<'_>, point: &Point) -> Result<()> {
        if self.waiting.is_none() {
            self.waiting = Some(feed.stamp()?);
        }
        self.waits.push((point.timeline.id, point.ticket));
        Ok(())
    }

    /// Comes before the work is queued.
    #[cold]
    pub fn start(&mut self, feed: &mut Feed<'_>) -> Result<()> {
        self.start = Some(feed.stamp()?);
        Ok(())
    }

    /// Comes after the work is queued, and before its ticket is published. By then the call has
    /// succeeded, so a failure here only loses the slice.
    #[cold]
    pub fn end(self, feed: &mut Feed<'_>) {
        let (timeline, ticket) = (feed.timeline, feed.ticket);
        if let Ok(end) = feed.stamp() {
            let point = Point { timeline: timeline.clone(), ticket };
            STATE.lock().queued.insert((timeline.id, ticket), Queued { slice: self, end, point });
        }
    }

    /// Has the slice of a published ticket written when it is done.
    #[cold]
    pub fn write_when_done(point: &Point) {
        let key = (point.timeline.id, point.ticket);
        // Without a thread, it is written at exit.
        _ = point.when_done(Box::new(move || {
            let mut state = STATE.lock();
            if let Some(queued) = state.queued.remove(&key) {
                state.write(queued);
            }
        }));
    }
}

impl State {
    /// Writes a slice if its device can say when it ran.
    fn write(&mut self, Queued { slice, end, point }: Queued) -> Option<()> {
        let device = point.timeline.device;
        let anchor = self.anchors.iter_mut().find(|anchor| anchor.device == device)?;
        let time = |event: &Arc<PooledEvent>| {
            // SAFETY: both events are timed and this device's, and are checked to be done.
            let since = device.with_driver(|driver| unsafe {
                let is_done = driver.event_is_done(event.raw)?;
                is_done.then(|| driver.elapsed_seconds(anchor.event.raw, event.raw)).transpose()
            });
            Some(anchor.at + since.ok()??)
        };
        let (ended, started) = (time(&end)?, time(slice.start.as_ref()?)?);
        let waited = slice.waiting.as_ref().and_then(time);
        let step =
            file::StreamStep { device: device.id, stream: point.timeline.id, ticket: point.ticket };
        file::with(|file| {
            waited.inspect(|&waited| file.wait(step, &slice.waits, waited..started));
            file.work(step, &slice.label, started..ended);
        });
        if ended > anchor.at + ANCHOR_SECONDS {
            *anchor = Anchor { device, event: end, at: ended };
        }
        Some(())
    }
}

/// Writes the finished work that the helper threads have not got to.
extern "C" fn write_finished() {
    if !crate::process::fork::in_child() {
        let mut state = STATE.lock();
        std::mem::take(&mut state.queued).into_values().for_each(|queued| _ = state.write(queued));
    }
}
