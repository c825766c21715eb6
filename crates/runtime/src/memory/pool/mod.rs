//! A device's stream-ordered caching allocator.
//!
//! Buffers are cut from segments that the driver allocates. A dropped buffer's memory can go at
//! once to the stream whose work is still in it, and to any other when that work is done, so no
//! allocation makes a stream wait for an unrelated one, short of running out. A producer that is far
//! ahead waits for its own consumers (`backlog`).
#![allow(unsafe_code)]

mod arena;
mod backlog;
mod cache;
mod control;
mod last;
mod spans;

use std::sync::atomic::{AtomicBool, AtomicIsize, Ordering};

pub(crate) use arena::Arena;
pub(crate) use backlog::Producer;
use backlog::{Debts, Producers, Returns, weight};
use cache::{Cache, SMALL_BYTES, footprint};
pub use control::MemoryStats;
use last::LastDropped;
use offhand_core::{Error, ErrorKind, MemoryKind, Origin, Shortage};
use parking_lot::{Mutex, MutexGuard};
use spans::{Span, Spans};
use triomphe::{Arc, UniqueArc};

use super::storage::{Backing, Owner};
use super::table::Claim;
use super::{SharedStorage, Storage};
use crate::Result;
use crate::device::{Berth, DeviceState, Part};
use crate::order::{Pending, Timeline};
use crate::process::reaper;

/// Every buffer starts at a multiple of this, as the drivers' own allocations do.
pub(crate) const GRANULE_BYTES: usize = 256;
/// By default, a device caches up to this fraction of the size of its memory.
const DEFAULT_LIMIT_DIVISOR: usize = 4;
/// A GPU's driver puts smaller allocations together in blocks of this size, and exports whole blocks.
const EXPORT_BYTES: usize = 2 << 20;

/// A non-empty allocation whose size and alignment together fit in an `isize`.
pub(crate) struct Request<'a> {
    pub kind: MemoryKind,
    pub bytes: usize,
    /// A power of two.
    pub alignment: usize,
    /// The stream whose unfinished work the memory may still hold. With `None` it holds none.
    pub stream: Option<&'a Timeline>,
}

impl Request<'_> {
    /// Whether a dropped buffer could serve it, if it is large enough.
    #[inline]
    fn suits(&self, storage: &mut Storage) -> bool {
        storage.kind == self.kind
            && storage.address & (self.alignment - 1) == 0
            && storage.tracker.get_mut().is_confined_to(self.stream)
    }

    #[inline]
    fn stream_id(&self) -> Option<u64> {
        self.stream.map(|stream| stream.id)
    }

    /// The size of a span that is sure to hold it.
    fn room(&self) -> usize {
        footprint(self.bytes) + self.alignment.saturating_sub(GRANULE_BYTES)
    }
}

pub(crate) struct Pool {
    cache: Mutex<Cache>,
    last: LastDropped,
    /// The program has set a limit, which every drop then has to be checked against.
    is_capped: AtomicBool,
    /// Held while segments go back to the driver, so that whoever ran out can wait for that.
    freeing: Mutex<()>,
    producers: Producers,
    frees: Returns,
    debts: Mutex<Debts>,
    repayments: Returns,
    registered_bytes: AtomicIsize,
    foreign_bytes: AtomicIsize,
}

// SAFETY: the berth is named for it.
unsafe impl Part for Pool {
    const BERTH: Berth = Berth::Pool;

    fn new(device: &DeviceState) -> Self {
        Self {
            cache: Mutex::new(Cache::new(device.info().memory_bytes / DEFAULT_LIMIT_DIVISOR)),
            last: LastDropped::new(),
            is_capped: AtomicBool::new(false),
            freeing: Mutex::new(()),
            producers: Producers::default(),
            frees: Returns::default(),
            debts: Mutex::default(),
            repayments: Returns::default(),
            registered_bytes: AtomicIsize::new(0),
            foreign_bytes: AtomicIsize::new(0),
        }
    }
}

impl Pool {
    /// Moves every thread's last buffer to the cache.
    fn gather(&self, cache: &mut Cache) {
        self.last.take_all().for_each(|storage| cache.keep(storage));
    }

    /// Keeps the totals of memory that is tracked but not ours.
    pub(super) fn count_outside(&self, origin: Origin, change_bytes: isize) {
        let total = match origin {
            Origin::Ours => return,
            Origin::Registered => &self.registered_bytes,
            Origin::Foreign => &self.foreign_bytes,
        };
        total.fetch_add(change_bytes, Ordering::Relaxed);
    }
}

/// Starts the life of a buffer. The work in its record is that of the memory's last user.
#[inline(always)]
fn start(mut storage: UniqueArc<Storage>, request: &Request<'_>) -> SharedStorage {
    let span = storage.address..storage.address + request.bytes;
    (storage.bytes, storage.origin) = (request.bytes, request.stream_id().unwrap_or(0));
    *storage.busy.get_mut() = storage.tracker.get_mut().hand_down(span);
    *storage.crossed.get_mut() = false;
    *storage.unborrowed.get_mut() = false;
    SharedStorage::publish(storage)
}

impl DeviceState {
    #[inline(always)]
    pub fn pool(&self) -> &Pool {
        self.part()
    }

    #[inline(always)]
    pub fn allocate(&'static self, request: &Request<'_>) -> Result<SharedStorage> {
        let pool = self.pool();
        let mut last = pool.last.take();
        match last.take_if(|last| last.bytes == request.bytes && request.suits(last)) {
            Some(storage) => Ok(start(storage, request)),
            None => self.allocate_from_cache(request, last),
        }
    }

    fn allocate_from_cache(
        &'static self,
        request: &Request<'_>,
        unsuited: Option<UniqueArc<Storage>>,
    ) -> Result<SharedStorage> {
        let mut cache = self.pool().cache.lock();
        unsuited.into_iter().for_each(|storage| cache.keep(storage));
        let storage = match cache.take_recent(request) {
            Some(storage) => storage,
            None => self.find_span(&mut cache, request)?.into_storage(self, request.kind),
        };
        *cache.live_bytes_of(request.kind) += request.bytes;
        drop(cache);
        Ok(start(storage, request))
    }

    /// Takes back a dropped buffer.
    #[inline]
    pub(super) fn give_back(&'static self, storage: UniqueArc<Storage>, is_shared: bool) {
        let pool = self.pool();
        let is_light =
            is_shared && storage.bytes <= SMALL_BYTES && !pool.is_capped.load(Ordering::Relaxed);
        if let Some(storage) = if is_light { pool.last.offer(storage) } else { Some(storage) } {
            self.take_back(|cache| cache.keep(storage));
        }
    }

    /// Has `give` put memory in the cache, and keeps the cache within its limit, with no driver call.
    fn take_back(&'static self, give: impl FnOnce(&mut Cache)) {
        let mut cache = self.pool().cache.lock();
        let already_leaving = cache.leaving.len();
        give(&mut cache);
        let limit_bytes = cache.limit_bytes;
        if cache.cached_bytes() > limit_bytes {
            cache.shrink_to(limit_bytes);
        }
        self.free_later(&cache.leaving[already_leaving..]);
    }

    /// Tries each way to get memory, from the cheapest to the dearest.
    #[inline(never)]
    fn find_span(
        &'static self,
        cache: &mut MutexGuard<'_, Cache>,
        request: &Request<'_>,
    ) -> Result<Span> {
        let retry = |cache: &mut Cache| {
            self.pool().gather(cache);
            cache.refresh();
            cache.take_span(request)
        };
        let is_shortage = |error: &Error| error.kind() == ErrorKind::OutOfMemory;
        if let Some(span) = cache.take_span(request) {
            return Ok(span);
        }
        if let Some(segment_bytes) = cache.segment_bytes(request).filter(|_| self.allows_pooling) {
            if let Some(span) = retry(cache) {
                return Ok(span);
            }
            let alike = cache.shelves.0[request.kind as usize].iter().flat_map(Spans::in_use);
            let pending = work_in(alike);
            // Recording an event on another stream could wait for room in its queue.
            MutexGuard::unlocked(cache, || ask_each_stream(pending, Timeline::peek));
            if let Some(span) = retry(cache) {
                return Ok(span);
            }
            let already_leaving = cache.leaving.len();
            cache.dismiss_outgrown(request, segment_bytes);
            self.free_later(&cache.leaving[already_leaving..]);
            if self.shed_backlog(cache, request)?
                && let Some(span) = retry(cache)
            {
                return Ok(span);
            }
            match self.grow(cache, request, Some(segment_bytes)) {
                Err(error) if is_shortage(&error) => {}
                outcome => return outcome,
            }
        } else {
            self.shed_backlog(cache, request)?;
        }
        // What is idle goes first; only then is it worth waiting for other streams.
        for wait in [false, true] {
            match self.grow(cache, request, None) {
                Err(error) if is_shortage(&error) => {}
                outcome => return outcome,
            }
            if wait {
                if let Some(span) = cache.take_any_span(request) {
                    return Ok(span);
                }
                MutexGuard::unlocked(cache, super::returned::release);
                self.pool().gather(cache);
                MutexGuard::unlocked(cache, || self.wait_for_cache())?;
                if let Some(span) = retry(cache) {
                    return Ok(span);
                }
            }
            MutexGuard::unlocked(cache, || self.trim())?;
        }
        self.grow(cache, request, None).or_else(|error| match is_shortage(&error) {
            true => cache.take_any_span(request).ok_or_else(|| shortage(cache, request, &error)),
            false => Err(error),
        })
    }

    /// Gets a shared segment of this size from the driver, or an allocation for the request alone.
    fn grow(
        &'static self,
        cache: &mut MutexGuard<'_, Cache>,
        request: &Request<'_>,
        shared_bytes: Option<usize>,
    ) -> Result<Span> {
        let is_exported = request.kind == MemoryKind::Exportable && !self.is_host();
        let alone_bytes =
            request.room().next_multiple_of(if is_exported { EXPORT_BYTES } else { 1 });
        let bytes = shared_bytes.unwrap_or(alone_bytes);
        let owner = Owner::Pool { shared: shared_bytes.is_some() };
        let segment = MutexGuard::unlocked(cache, || {
            self.with_driver(|driver| {
                // SAFETY: the size is not 0.
                let block = unsafe { driver.allocate(request.kind, bytes) }?;
                let claim = Claim::new(self, &block, Origin::Ours).inspect_err(|_| {
                    // SAFETY: nothing has used the block.
                    _ = unsafe { driver.free(&block) };
                })?;
                Ok(Span::whole(Arc::new(Backing::new(block, Some(claim), owner))))
            })
        })?;
        cache.reserved[segment.segment.block.kind as usize] += segment.bytes;
        if shared_bytes.is_none() {
            let address = segment.address.next_multiple_of(request.alignment);
            return Ok(Span { address, bytes: footprint(request.bytes), ..segment });
        }
        cache.add_segment(request, segment);
        Ok(cache.take_span(request).expect("the new segment has room"))
    }

    /// Has the reaper free segments as their work finishes.
    #[inline]
    fn free_later(&'static self, segments: &[Span]) {
        for segment in segments {
            reaper::defer(segment.pending.clone(), || _ = self.free_leaving());
        }
    }

    /// Frees the dismissed segments whose work is known to be done.
    fn free_leaving(&self) -> Result<()> {
        let _freeing = self.pool().freeing.lock();
        let ready = self.pool().cache.lock().leaving.take_ready();
        let free = |span: Span| {
            let (block, weight) = (span.segment.block, weight(&span));
            // The claim on the addresses has to end before the driver can reuse them.
            drop(span);
            // SAFETY: no buffer and no unfinished work is in the block.
            let freed = self.with_stalling_driver(|driver| unsafe { driver.free(&block) });
            self.pool().cache.lock().leaving.freed(block.bytes, weight, &self.pool().frees);
            freed
        };
        ready.into_iter().map(free).fold(Ok(()), Result::and)
    }

    fn shrink_to(&'static self, bytes: usize) -> Result<()> {
        let mut cache = self.pool().cache.lock();
        let already_leaving = cache.leaving.len();
        self.pool().gather(&mut cache);
        cache.shrink_to(bytes);
        cache.peak_bytes = [0; 2];
        self.free_later(&cache.leaving[already_leaving..]);
        let pending = work_in(&*cache.leaving);
        drop(cache);
        // A driver that cannot say leaves the memory in use, which is safe.
        ask_each_stream(pending, |stream, ticket| stream.poll(ticket).unwrap_or(false));
        self.free_leaving()
    }

    /// Waits for the work, on any device, that is still in the memory of dropped buffers.
    pub fn wait_for_cache(&self) -> Result<()> {
        let mut cache = self.pool().cache.lock();
        cache.refresh();
        let pending = work_in(cache.in_use());
        drop(cache);
        pending.iter().try_for_each(|pending| pending.wait())
    }

    fn trim(&'static self) -> Result<()> {
        self.shrink_to(0)
    }
}

fn work_in<'a>(spans: impl IntoIterator<Item = &'a Span>) -> Vec<Pending> {
    spans.into_iter().map(|span| span.pending.clone()).collect()
}

/// Learns how far the streams have got: their points in order, each up to the first that is not done.
fn ask_each_stream(pending: Vec<Pending>, is_done: impl Fn(&Timeline, u64) -> bool) {
    let mut points: Vec<_> = pending.iter().flat_map(|pending| pending.points()).collect();
    points.sort_unstable_by_key(|point| (point.timeline.id, point.ticket));
    for stream in points.chunk_by(|a, b| a.timeline.id == b.timeline.id) {
        _ = stream.iter().all(|point| is_done(&point.timeline, point.ticket));
    }
}

fn shortage(cache: &Cache, request: &Request<'_>, cause: &Error) -> Error {
    let (requested_bytes, cached_bytes) = (request.bytes, cache.cached_bytes());
    let live_bytes = cache.live_bytes.iter().sum();
    let message = format!(
        "out of memory: {requested_bytes} bytes requested, with {live_bytes} live and {cached_bytes} cached"
    );
    let error = Error::new(ErrorKind::OutOfMemory, message).with_shortage(Shortage {
        requested_bytes,
        live_bytes,
        cached_bytes,
    });
    cause.native_code().into_iter().fold(error, Error::with_native_code)
}
