//! Streams, events and graphs, and the one path by which a call's work is submitted.

mod budget;
mod event;
mod future;
mod graph;
mod lanes;
mod lease;
mod methods;
mod submit;
mod submitter;
mod task;

use std::fmt;
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;

use offhand_core::Priority;
use parking_lot::Mutex;

pub use event::Event;
pub use future::Finished;
pub use graph::Graph;
pub(crate) use graph::GrowingUses;
pub(crate) use graph::capture::keep_for_graph;
pub(crate) use lanes::Lane;
pub use lease::Lease;
pub(crate) use submitter::Submitter;

use crate::memory::Producer;
use crate::order::{Pending, Timeline};
use crate::process::{fork, reaper};
use crate::{Device, Result};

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
    staging: budget::StagingBudget,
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

impl Device {
    /// Creates a stream.
    #[doc(alias = "cuStreamCreate", alias = "hipStreamCreate")]
    pub fn stream(&self) -> Result<Stream> {
        self.stream_with_priority(Priority::Normal)
    }

    /// Creates a stream whose work the device schedules before or after that of others.
    #[doc(alias = "cuStreamCreateWithPriority")]
    pub fn stream_with_priority(&self, priority: Priority) -> Result<Stream> {
        self.0.operation("stream", || Stream::new(self.0, priority))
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
