//! Graphs: work that is recorded once and replayed many times.
#![allow(unsafe_code)]

pub(super) mod capture;
mod touched;

use std::fmt;
use std::sync::Arc;

use offhand_core::graph::RawGraph;
use offhand_core::layout::Region;
use offhand_core::refuse;
use smallvec::SmallVec;

use super::Submitter;
use crate::memory::{Arena, SharedStorage, Storage, Use};
use crate::order::{Hazard, Mode, Point};
use crate::process::fork;
use crate::{Device, Result};
use capture::Recording;
use touched::Touched;

/// Recorded work, from [`Stream::capture`](crate::Stream::capture). It keeps alive every buffer and
/// kernel that it uses. Clones name the same graph, and dropping the last does not wait.
///
/// ```
/// # let stream = offhand_host::devices()[0].stream()?;
/// let (mut input, mut output) = (stream.upload(&[1, 2])?, stream.upload(&[0, 0])?);
/// let graph = stream.capture(|stream| stream.copy(&input, &mut output))?;
/// stream.fill(&mut input, 7)?;
/// // SAFETY: no slice of either buffer is alive.
/// unsafe { stream.replay(&graph)? };
/// assert_eq!(stream.download(&output)?, [7, 7]);
/// # Ok::<(), offhand_host::Error>(())
/// ```
#[derive(Clone)]
#[doc(alias = "CUgraphExec", alias = "hipGraphExec_t")]
pub struct Graph(Arc<Inner>);

/// Uses that may have grown by the time of a replay: a module's, as its variables are asked for.
pub(crate) trait GrowingUses: Send + Sync {
    /// Adds them, as they are now.
    fn declare<'a>(&'a self, uses: &mut SmallVec<[Use<'a>; 16]>);
}

struct Inner {
    raw: RawGraph,
    /// One imaginary byte that stands for the graph and its temporaries. Every replay writes it.
    own: SharedStorage,
    touched: Vec<Touched>,
    growing: Vec<Box<dyn GrowingUses>>,
    /// The memory of the buffers that were made and dropped in the capture.
    arena: Arena,
    /// The events from outside that the capture waited for.
    awaited: Vec<Point>,
    /// What keeps other libraries' memory alive.
    _owners: Vec<Arc<dyn Send + Sync>>,
}

const OWN_BYTE: std::ops::Range<usize> = 0..1;

impl Graph {
    fn new(raw: RawGraph, recording: Recording) -> Self {
        let Recording { touched, growing, mut arena, awaited, calls, owners } = recording;
        let device = arena.device;
        // Modules have no entry. They stay loaded for as long as the driver has the graph.
        let storages = touched.values().map(|touched| &touched.storage);
        let modules: Vec<_> =
            storages.filter(|storage| storage.peers().is_none()).cloned().collect();
        let destroy = move || {
            // SAFETY: the storage is released after the last handle and the last replay.
            let destroyed =
                device.with_stalling_driver(|driver| unsafe { driver.graphs().destroy(raw) });
            if destroyed.is_err() {
                std::mem::forget((calls, modules));
            }
        };
        let own = Storage::stand_in(device, Box::new(destroy));
        own.tracker.lock().inherit(&std::mem::take(&mut arena.pending), OWN_BYTE);
        let (touched, _owners) = (touched.into_values().collect(), owners.into_values().collect());
        let growing = growing.into_values().collect();
        Self(Arc::new(Inner { raw, own, touched, growing, arena, awaited, _owners }))
    }

    /// The device that it runs on.
    pub fn device(&self) -> Device {
        Device(self.0.own.device)
    }
}

impl Drop for Inner {
    fn drop(&mut self) {
        if !fork::in_child() {
            let mut tracker = self.own.tracker.lock();
            self.arena.pending = tracker.take_pending();
            tracker.inherit(&self.arena.pending, OWN_BYTE);
        }
    }
}

impl fmt::Debug for Graph {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Graph({:#x} on {})", self.0.raw.executable, self.0.own.device.id)
    }
}

impl Submitter<'_> {
    /// In a capture, has each replay ask `uses` again. They lie in `storage`.
    #[inline]
    pub(crate) fn declare_at_replays(
        self,
        storage: &Storage,
        uses: &(impl GrowingUses + Clone + 'static),
    ) {
        if let Some(mut capture) = self.recorder() {
            capture.note_growing(storage, Box::new(uses.clone()));
        }
    }

    /// # Safety
    /// As for [`Stream::replay`](crate::Stream::replay).
    pub(super) unsafe fn queue_replay(self, Graph(graph): &Graph) -> Result<()> {
        if graph.own.device != self.device_state() {
            let home = graph.own.device.name_beside(self.device_state());
            refuse!(InvalidArgument, "the graph was captured on {home}");
        }
        graph.awaited.iter().try_for_each(Point::check)?;
        let awaited = graph.awaited.iter().filter(|point| point.timeline.id != self.timeline().id);
        let hazards = awaited.map(|point| Hazard { point: point.clone(), feeds: true });
        let own = Use { storage: &graph.own, region: Region::dense(OWN_BYTE), mode: Mode::Write };
        let uses = graph.touched.iter().flat_map(Touched::uses).chain([own]);
        let mut uses: SmallVec<[_; 16]> = uses.collect();
        graph.growing.iter().for_each(|it| it.declare(&mut uses));
        // SAFETY: the graph holds all that it uses, and the caller vouches for its work.
        self.submit_after(&mut hazards.collect(), &uses, |feed| unsafe { feed.replay(graph.raw) })
            .map(drop)
    }
}
