//! A thread's capture in progress.
//!
//! Each stream and each allocation that it touches gets a shadow, and the work goes to the shadows
//! by the usual path. So it is ordered as it would be if it ran, and the real streams, their events
//! and their trackers never learn of it.
#![allow(unsafe_code)]

use std::cell::{Cell, RefCell};
use std::collections::HashMap;
use std::ptr::NonNull;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use offhand_core::graph::{RawGraph, RepeatedCall};
use offhand_core::layout::Region;
use offhand_core::{Error, ErrorKind, refuse};
use smallvec::SmallVec;

use super::{Graph, GrowingUses, Touched};
use crate::Result;
use crate::device::DeviceState;
use crate::memory::{Arena, Request, SharedStorage, Storage, Use};
use crate::order::{Feed, Hazards, Mode, Point, Timeline};
use crate::stream::{Stream, Submitter};

/// An allocation that misses looks at about this many temporaries to find the dropped ones.
const TEMPORARIES_PER_MISS: usize = 256;

thread_local! {
    static CURRENT: Cell<Option<NonNull<RefCell<Capture>>>> = const { Cell::new(None) };
}

/// Lends this thread's capture, if it has one.
#[inline(always)]
pub(in crate::stream) fn with_current<R>(call: impl FnOnce(Option<&RefCell<Capture>>) -> R) -> R {
    // SAFETY: its session is further up this thread's stack, and ends only between calls.
    call(CURRENT.get().map(|capture| unsafe { capture.as_ref() }))
}

/// Has the graph of this thread's capture, if there is one, hold what keeps some memory alive.
pub(crate) fn keep_for_graph(owner: &Arc<impl Send + Sync + 'static>) {
    with_current(|capture| {
        if let Some(capture) = capture {
            capture.borrow_mut().recording.owners.insert(Arc::as_ptr(owner).addr(), owner.clone());
        }
    });
}

/// What outlives the capture. Allocations go by the address of their record.
pub(super) struct Recording {
    pub touched: HashMap<usize, Touched>,
    pub growing: HashMap<usize, Box<dyn GrowingUses>>,
    pub arena: Arena,
    pub awaited: Vec<Point>,
    #[expect(clippy::vec_box, reason = "the driver has their addresses")]
    pub calls: Vec<Box<RepeatedCall>>,
    pub owners: HashMap<usize, Arc<dyn Send + Sync>>,
}

pub(crate) struct Capture {
    recording: Recording,
    /// The shadow that the capture began on.
    origin: Stream,
    /// The start of the capture, where each further shadow branches off.
    root: Option<Point>,
    /// Each shadow, by the id of its stream's timeline.
    streams: HashMap<u64, Stream>,
    /// The streams that they stand for.
    closed: Vec<Closed>,
    shadows: HashMap<usize, SharedStorage>,
    /// The allocations that were made here, and were alive when last looked at.
    temporaries: Vec<usize>,
    misses: usize,
    /// A failed write, which keeps a temporary from being read before the first replay.
    unwritten: Point,
    steps: u64,
    /// Set once a call has been recorded in part.
    broken: Option<Error>,
}

/// While it lives, a stream refuses the work of threads that are not capturing.
struct Closed(Stream);

impl Closed {
    fn new(stream: &Stream) -> Self {
        stream.0.captures.fetch_add(1, Ordering::Relaxed);
        Self(stream.clone())
    }
}

impl Drop for Closed {
    fn drop(&mut self) {
        self.0.0.captures.fetch_sub(1, Ordering::Relaxed);
    }
}

fn key(storage: &Storage) -> usize {
    std::ptr::from_ref(storage).addr()
}

impl Capture {
    /// Refuses a call that it cannot take in. Returns the steps recorded so far.
    #[cold]
    pub fn begin_call(capture: &RefCell<Self>, device: &DeviceState) -> Result<u64> {
        let capture = capture.borrow();
        capture.admit(device).map(|()| capture.steps)
    }

    /// Fails the capture if a call that failed has recorded anything since `steps`.
    #[cold]
    pub fn end_failed_call(capture: &RefCell<Self>, steps: u64, error: &Error) {
        let mut capture = capture.borrow_mut();
        if capture.steps != steps {
            capture.fail(error);
        }
    }

    fn admit(&self, device: &DeviceState) -> Result<()> {
        let own = self.recording.arena.device;
        if device != own {
            let other = device.name_beside(own);
            refuse!(NotCapturable, "a capture on {} cannot take in work on {other}", own.id);
        }
        self.broken.clone().map_or(Ok(()), Err)
    }

    /// Makes the capture end with an error.
    pub fn fail(&mut self, error: &Error) {
        self.broken.get_or_insert_with(|| error.clone());
    }

    /// The stream that records the work of `stream`.
    pub fn shadow(&mut self, stream: &Stream) -> Result<Stream> {
        self.admit(stream.device_state())?;
        if !self.closed.iter().any(|closed| closed.0 == *stream) {
            self.closed.push(Closed::new(stream));
        }
        let Some(root) = &self.root else { return Ok(self.origin.clone()) };
        if let Some(shadow) = self.streams.get(&stream.timeline().id) {
            return Ok(shadow.clone());
        }
        let shadow = stream.shadow()?;
        Submitter::direct(&shadow).follow(root)?;
        self.streams.insert(stream.timeline().id, shadow.clone());
        Ok(shadow)
    }

    fn touch(&mut self, storage: &Storage) -> &mut Touched {
        self.shadows.entry(key(storage)).or_insert_with(|| storage.shadow());
        // SAFETY: work names only storage that something holds.
        let first = || Touched::new(unsafe { storage.share() });
        self.recording.touched.entry(key(storage)).or_insert_with(first)
    }

    #[cold]
    pub(super) fn note_growing(&mut self, storage: &Storage, uses: Box<dyn GrowingUses>) {
        self.recording.growing.insert(key(storage), uses);
    }

    /// Records what [`Submitter::submit`] would queue.
    #[cold]
    pub fn submit(
        &mut self,
        stream: &Stream,
        uses: &[Use<'_>],
        work: impl FnOnce(&mut Feed<'_>) -> Result<()>,
    ) -> Result<u64> {
        let shadow = self.shadow(stream)?;
        uses.iter().for_each(|used| _ = self.touch(used.storage));
        let shade = |used: &Use<'_>| Use {
            storage: &self.shadows[&key(used.storage)],
            region: used.region.clone(),
            mode: used.mode,
        };
        let shaded: SmallVec<[_; 16]> = uses.iter().map(shade).collect();
        let ticket = Submitter::direct(&shadow).submit_after(&mut Hazards::new(), &shaded, work)?;
        drop(shaded);
        // The work reads before it writes, whatever the order of its uses.
        for reads in [true, false] {
            for used in uses.iter().filter(|used| used.mode.reads() == reads) {
                self.touch(used.storage).add(&used.region, used.mode);
            }
        }
        self.steps += 1;
        Ok(ticket)
    }

    /// Records CPU work.
    pub fn call(&mut self, stream: &Stream, uses: &[Use<'_>], call: RepeatedCall) -> Result<u64> {
        let call: *const RepeatedCall = &**self.recording.calls.push_mut(Box::new(call));
        // SAFETY: the box is kept until the graph is destroyed.
        self.submit(stream, uses, |feed| unsafe { feed.driver.graphs().call(feed.stream(), call) })
    }

    /// Records what [`Submitter::follow`] would queue.
    pub fn follow(&mut self, stream: &Stream, point: &Point) -> Result<()> {
        let shadow = self.shadow(stream)?;
        if !point.timeline.is_shadow {
            self.recording.awaited.push(point.clone());
            return Ok(());
        }
        if !self.streams.values().any(|own| own.timeline().id == point.timeline.id) {
            refuse!(NotCapturable, "the event was recorded in another capture");
        }
        Submitter::direct(&shadow).follow(point)
    }

    /// Refuses an access by the host that would have to wait for recorded work.
    pub fn check_host_access(&self, storage: &Storage, region: &Region, mode: Mode) -> Result<()> {
        let Some(shadow) = self.shadows.get(&key(storage)) else { return Ok(()) };
        if shadow.tracker.lock().hazards(None, region, mode, &mut Hazards::new())?
            || self.temporaries.contains(&key(storage))
        {
            refuse!(
                NotCapturable,
                "the host cannot touch memory that recorded work has yet to use"
            );
        }
        Ok(())
    }

    /// Makes a temporary, in the memory of dropped ones if it can.
    #[cold]
    pub fn allocate(
        &mut self,
        device: &DeviceState,
        request: &Request<'_>,
        stream: &Timeline,
    ) -> Result<SharedStorage> {
        self.admit(device)?;
        let user = self.streams.get(&stream.id).or(self.root.is_none().then_some(&self.origin));
        let user = user.map(|shadow| shadow.timeline().id);
        let reused = self.recording.arena.take(request, user).or_else(|| {
            self.misses += 1;
            (self.misses * TEMPORARIES_PER_MISS >= self.temporaries.len())
                .then(|| self.reclaim())?;
            self.recording.arena.take(request, user)
        });
        let (storage, recorded) = match reused {
            Some(reused) => reused,
            None => (self.recording.arena.device.allocate(request)?, Default::default()),
        };
        let span = storage.address..storage.address + storage.bytes;
        self.touch(&storage).add(&Region::dense(span.clone()), Mode::Write);
        self.shadows[&key(&storage)].tracker.lock().inherit(&recorded, span);
        storage.spoil(self.unwritten.clone());
        self.temporaries.push(key(&storage));
        Ok(storage)
    }

    /// Moves the memory of the temporaries that have been dropped to the arena.
    fn reclaim(&mut self) {
        let Recording { touched, arena, .. } = &mut self.recording;
        self.misses = 0;
        for key in self
            .temporaries
            .extract_if(.., |key| touched[key].storage.is_reclaimable())
            .collect::<Vec<_>>()
        {
            if let Some((touched, shadow)) = touched.remove(&key).zip(self.shadows.remove(&key)) {
                arena.keep(touched.storage, shadow.tracker.lock().take_pending());
            }
        }
    }

    /// Ends the driver's capture, whatever has gone wrong.
    fn end(&mut self) -> Result<RawGraph> {
        let join =
            |shadow: &Stream| Submitter::direct(&self.origin).follow(&shadow.timeline().tail());
        let joined = self.streams.values().map(join).fold(Ok(()), Result::and);
        let (device, origin) = (self.origin.device_state(), self.origin.timeline().raw);
        // SAFETY: the capture began on this stream.
        let end = || device.with_driver(|driver| Ok(unsafe { driver.graphs().end(origin) }));
        // If the device could not be made current, the driver is still capturing.
        let ended = end().or_else(|_| end()).flatten();
        self.broken = self.broken.take().or(joined.err());
        self.reclaim();
        ended
    }
}

/// Owns a thread's capture. Dropping it discards the capture.
pub(in crate::stream) struct Session(());

impl Session {
    pub fn begin(stream: &Stream) -> Result<Self> {
        let (device, origin) = (stream.device_state(), stream.shadow()?);
        let unwritten = Error::new(
            ErrorKind::InvalidArgument,
            "the buffer was made in a capture, and has no contents until its graph is replayed",
        );
        // SAFETY: the stream is new.
        device.with_driver(|driver| unsafe { driver.graphs().begin(origin.timeline().raw) })?;
        let capture = Capture {
            recording: Recording {
                touched: HashMap::new(),
                arena: Arena::new(device),
                awaited: Vec::new(),
                calls: Vec::new(),
                owners: HashMap::new(),
                growing: HashMap::new(),
            },
            streams: HashMap::from([(stream.timeline().id, origin.clone())]),
            closed: vec![Closed::new(stream)],
            root: None,
            shadows: HashMap::new(),
            temporaries: Vec::new(),
            misses: 0,
            unwritten: Timeline::failed(device, unwritten),
            steps: 0,
            broken: None,
            origin,
        };
        CURRENT.set(Some(NonNull::from(Box::leak(Box::new(RefCell::new(capture))))));
        // Outside the loan, since dropping it frees the capture.
        let session = Self(());
        let branched = with_current(|capture| {
            if let Some(capture) = capture.filter(|_| device.graphs().has_branches()) {
                let mut capture = capture.borrow_mut();
                Submitter::direct(&capture.origin).submit(&[], |_| Ok(()))?;
                capture.root = Some(capture.origin.timeline().mark_tail()?);
            }
            Ok(())
        });
        branched.map(|()| session)
    }

    pub fn finish(self) -> Result<Graph> {
        Self::take().expect("the session holds the thread's capture")
    }

    fn take() -> Option<Result<Graph>> {
        // SAFETY: it came from the box in `begin`, and is not lent.
        let mut capture = unsafe { Box::from_raw(CURRENT.take()?.as_ptr()) }.into_inner();
        let ended = capture.end();
        let Capture { recording, broken, .. } = capture;
        Some(broken.map_or(Ok(()), Err).and(ended.map(|raw| Graph::new(raw, recording))))
    }
}

impl Drop for Session {
    fn drop(&mut self) {
        Self::take();
    }
}
