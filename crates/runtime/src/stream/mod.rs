//! Streams, and the ordering of work between them.

mod backlog;
mod chain;
mod event;
mod failure;
mod feed;
mod future;
mod graph;
mod holds;
mod lanes;
mod lease;
mod point;
mod sharing;
mod submit;
mod suppliers;
mod task;
mod timeline;
mod tracker;
mod watch;

use std::fmt;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use offhand_core::Priority;
use parking_lot::Mutex;

pub use chain::Chain;
pub use event::Event;
pub(crate) use event::{EventPool, PooledEvent, Purpose};
pub(crate) use feed::Feed;
pub use future::{Download, Finished};
pub use graph::Graph;
pub(crate) use graph::capture;
pub(crate) use lanes::Lane;
pub use lease::Lease;
pub(crate) use point::{Pending, Point};
pub(crate) use submit::Use;
pub(crate) use task::{in_host_task, run_as_task};
pub(crate) use timeline::Timeline;
pub(crate) use tracker::{Mode, Tracker};

use crate::device::DeviceState;
use crate::memory::Producer;
use crate::transfer::StagingBudget;
use crate::{Device, Error, Result, fork, reaper, trace};

/// A queue of work on one device. Calls return once the work is queued, and it runs in order.
///
/// Work on different streams overlaps, except that the runtime orders any two uses of the same
/// bytes of which one writes. Clones name the same stream. Dropping the last does not wait, and the
/// queued work still runs.
///
/// ```
/// # let device = offhand_host::devices().remove(0);
/// let (producer, consumer) = (device.stream()?, device.stream()?);
/// let mut numbers = producer.upload(&[1, 2, 3])?;
/// producer.fill(numbers.slice_mut(1..)?, 7)?;
/// assert_eq!(consumer.download(&numbers)?, [1, 7, 7]);
/// # Ok::<(), offhand_host::Error>(())
/// ```
#[derive(Clone)]
#[doc(alias = "CUstream", alias = "hipStream_t", alias = "queue")]
pub struct Stream(Arc<Inner>);

struct Inner {
    timeline: Arc<Timeline>,
    priority: Priority,
    /// Held from the check of a submission to its record.
    order: Mutex<submit::Followed>,
    lanes: lanes::Lanes,
    staging: StagingBudget,
    /// A caller is waiting for all of its work.
    is_awaited: bool,
    _producer: Producer,
    /// The captures that are recording its work.
    captures: AtomicUsize,
}

impl Inner {
    fn new(timeline: Arc<Timeline>, priority: Priority, is_awaited: bool) -> Self {
        Self {
            _producer: Producer::new(&timeline),
            timeline,
            priority,
            is_awaited,
            order: Mutex::default(),
            lanes: Default::default(),
            staging: Default::default(),
            captures: AtomicUsize::new(0),
        }
    }
}

impl Stream {
    pub(crate) fn new(device: &'static DeviceState, priority: Priority) -> Result<Self> {
        reaper::brake();
        Ok(Self::on(Timeline::new(device, priority, false)?, priority))
    }

    /// A stream for blocking copies. Drivers fold streams onto a few queues for each priority, and
    /// most of the program's have the normal one.
    pub(crate) fn awaited(device: &'static DeviceState) -> Result<Self> {
        let inner = Inner::new(Timeline::new(device, Priority::High, false)?, Priority::High, true);
        Ok(Self(Arc::new(inner)))
    }

    pub(crate) fn is_awaited(&self) -> bool {
        self.0.is_awaited
    }

    /// A new stream that records this one's work in a capture.
    fn shadow(&self) -> Result<Self> {
        Ok(Self::on(Timeline::new(self.device_state(), self.priority(), true)?, self.priority()))
    }

    fn on(timeline: Arc<Timeline>, priority: Priority) -> Self {
        Self(Arc::new(Inner::new(timeline, priority, false)))
    }

    /// The device that it runs on.
    pub fn device(&self) -> Device {
        Device(self.device_state())
    }

    /// The priority that it was created with.
    pub fn priority(&self) -> Priority {
        self.0.priority
    }

    /// Waits for all the work queued so far, and returns the stream's error if it has one.
    #[doc(alias = "cuStreamSynchronize", alias = "hipStreamSynchronize")]
    pub fn synchronize(&self) -> Result<()> {
        self.device_state().operation("synchronize", || self.timeline().drain())
    }

    /// Whether all the work queued so far has finished. Returns the stream's error if it has one.
    #[doc(alias = "cuStreamQuery", alias = "hipStreamQuery")]
    pub fn is_idle(&self) -> Result<bool> {
        self.device_state().operation("is_idle", || {
            capture::forbid("this call").and_then(|()| self.timeline().is_idle())
        })
    }

    #[inline]
    pub(crate) fn device_state(&self) -> &'static DeviceState {
        self.0.timeline.device
    }

    #[inline]
    pub(crate) fn timeline(&self) -> &Arc<Timeline> {
        &self.0.timeline
    }

    pub(crate) fn staging(&self) -> &StagingBudget {
        &self.0.staging
    }

    /// Fails the stream's work from a ticket on.
    #[cold]
    pub(crate) fn fail_from(&self, ticket: u64, error: &Error) {
        match capture::current() {
            Some(mut capture) => capture.fail(error),
            None => self.timeline().failure.set(ticket, error.clone()),
        }
    }

    /// The timeline that takes this stream's work: in a capture, its shadow's.
    pub(crate) fn target(&self) -> Result<Arc<Timeline>> {
        match capture::current() {
            Some(mut capture) => Ok(capture.shadow(self)?.timeline().clone()),
            None => Ok(self.timeline().clone()),
        }
    }

    /// Whether small CPU work may run in the call and not be queued.
    #[inline]
    pub(crate) fn may_run_inline(&self) -> Result<bool> {
        Ok(self.allows_inline()
            && (self.timeline().is_known_idle() || self.timeline().is_idle()?))
    }

    /// Whether it may, if the stream is idle.
    #[inline(always)]
    pub(crate) fn allows_inline(&self) -> bool {
        !(capture::is_active() || trace::has_timeline() || self.device_state().is_checking)
    }

    /// Runs one public call on a stream that has not failed, and labels its error.
    #[inline(always)]
    pub(crate) fn operation<R>(
        &self,
        name: &'static str,
        call: impl FnOnce() -> Result<R>,
    ) -> Result<R> {
        self.device_state().operation(
            name,
            #[inline(always)]
            || {
                self.timeline().failure.check_all()?;
                let is_captured = self.0.captures.load(Ordering::Relaxed) != 0;
                let recorded =
                    (capture::is_active() | is_captured).then(|| capture::admit(self, name));
                let recorded = recorded.transpose()?;
                call().inspect_err(|error| {
                    recorded.map_or((), |steps| capture::refused(steps, error))
                })
            },
        )
    }
}

impl Drop for Inner {
    fn drop(&mut self) {
        if self.timeline.is_shadow {
            self.timeline.retire_shadow();
        } else if !fork::in_child() {
            let timeline = self.timeline.clone();
            if timeline.sharing.is_shared() && !timeline.sharing.is_borrowed {
                // Other code's work has to finish too before the stream is given back.
                timeline.publish(timeline.submitted() + 1);
            }
            reaper::defer(Pending::from(timeline.tail()), move || timeline.retire());
        }
    }
}

impl PartialEq for Stream {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

impl Eq for Stream {}

impl fmt::Debug for Stream {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Stream({} on {})", self.timeline().id, self.device_state().id)
    }
}
