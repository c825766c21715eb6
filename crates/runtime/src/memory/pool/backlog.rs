//! Bounds the memory of dropped buffers that queued work still uses.
//!
//! A stream gets its own dropped memory back at once. Memory that another stream still uses, or that
//! is on its way back to its driver or owner, serves nobody, and a producer that outruns its consumers
//! would fill the machine with it. So the producer waits, and only for the buffers that it made.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Deref;
use std::sync::atomic::{AtomicU64, Ordering};

use offhand_core::MemoryKind;
use parking_lot::{Mutex, MutexGuard};

use super::cache::Cache;
use super::spans::Span;
use super::{Pool, Request};
use crate::Result;
use crate::device::DeviceState;
use crate::order::{Pending, Timeline};
use crate::process::standstill::Standstill;
use crate::process::{fork, reaper};

/// What a device may have of such memory before any producer waits.
const MOST_BYTES: usize = 256 << 20;
/// Each producer may have this many of its buffers there besides, so that it overlaps its consumer.
const BUFFERS_EACH: usize = 2;
const LEAST_BYTES_EACH: usize = 2 << 20;
const PAGE_BYTES: usize = 4 << 10;

/// What a producer may have there whatever the device has, given the sizes of its buffers.
fn allowance(sizes: impl Iterator<Item = usize>, next_bytes: usize) -> usize {
    sizes.fold(next_bytes, usize::max).saturating_mul(BUFFERS_EACH).max(LEAST_BYTES_EACH)
}

/// An allocation counts for at least a page. An exportable one may also hold a file descriptor.
pub(super) fn weight(span: &Span) -> usize {
    span.bytes.max(if span.segment.block.kind == MemoryKind::Exportable {
        2 << 20
    } else {
        PAGE_BYTES
    })
}

/// Segments on their way back to the driver.
#[derive(Default)]
pub(super) struct Leaving {
    segments: Vec<Span>,
    /// Of these, and of those that are being freed.
    weight: usize,
    pub bytes: usize,
}

impl Leaving {
    pub fn push(&mut self, segment: Span) {
        self.weight += weight(&segment);
        self.bytes += segment.bytes;
        self.segments.push(segment);
    }

    /// Removes those whose work is known to be done. Whoever frees one [says so](Self::freed).
    pub fn take_ready(&mut self) -> Vec<Span> {
        self.segments.extract_if(.., |span| span.pending.prune()).collect()
    }

    pub fn freed(&mut self, bytes: usize, weight: usize, returns: &Returns) {
        (self.bytes, self.weight) = (self.bytes - bytes, self.weight - weight);
        returns.add(weight);
    }

    /// The weight of those that only the reaper is in the way of.
    fn overdue(&self) -> usize {
        let in_use = self.segments.iter().filter(|span| !span.pending.is_reached());
        self.weight - in_use.map(weight).sum::<usize>()
    }
}

/// Counts the weight that has been given back. It changes under the lock of what it counts.
#[derive(Default)]
pub(super) struct Returns {
    weight: AtomicU64,
    standstill: Standstill,
}

impl Returns {
    fn add(&self, weight: usize) {
        self.weight.fetch_add(weight as u64, Ordering::Relaxed);
    }

    /// What the count will be once this much more is back.
    fn after(&self, weight: usize) -> u64 {
        self.weight.load(Ordering::Relaxed) + weight as u64
    }

    /// Waits for the reaper to get the count there. A free can be behind a hold, so the producer
    /// makes none itself.
    fn wait(&self, count: u64, times: usize) -> Result<bool> {
        let progress = || Ok(Some(self.after(0)).filter(|&now| now < count && reaper::hurry()));
        self.standstill.wait(times, progress)
    }
}

impl Deref for Leaving {
    type Target = [Span];

    fn deref(&self) -> &[Span] {
        &self.segments
    }
}

/// The ids of the streams that can still allocate.
#[derive(Default)]
pub(super) struct Producers(Mutex<BTreeSet<u64>>);

/// A stream's place among the [`Producers`].
pub(crate) struct Producer(&'static Producers, u64);

impl Producer {
    pub fn new(timeline: &Timeline) -> Self {
        let producers = &timeline.device.pool().producers;
        producers.0.lock().insert(timeline.id);
        Self(producers, timeline.id)
    }
}

impl Drop for Producer {
    fn drop(&mut self) {
        if !fork::in_child() {
            self.0.0.lock().remove(&self.1);
        }
    }
}

/// The work in the first of these that hold half of `bytes`.
fn first_half<'a>(all: impl IntoIterator<Item = (&'a Pending, usize)>, bytes: usize) -> Pending {
    let (mut work, mut so_far) = (Pending::default(), 0);
    for (pending, part) in all {
        work.merge(pending.clone());
        so_far += part;
        if so_far > bytes / 2 {
            break;
        }
    }
    work
}

impl DeviceState {
    /// Comes before a stream first stages anything. Its budget bounds its own staging, and this
    /// bounds that of the dropped streams before it.
    pub fn shed_staging(&self, stream: &Timeline) -> Result<()> {
        let request =
            Request { kind: MemoryKind::Pinned, bytes: 1, alignment: 1, stream: Some(stream) };
        self.shed_backlog(&mut self.pool().cache.lock(), &request).map(drop)
    }

    /// Comes before the pool grows. If the request's stream is too far ahead, waits for half of its
    /// backlog and returns true.
    pub(super) fn shed_backlog(
        &self,
        cache: &mut MutexGuard<'_, Cache>,
        request: &Request<'_>,
    ) -> Result<bool> {
        let may_be_over = cache.cached_bytes() + cache.leaving.weight > MOST_BYTES;
        let Some(stream) = request.stream_id().filter(|_| may_be_over) else { return Ok(false) };
        let serves_nobody = |span: &&Span| span.user() != stream;
        let cached = cache.shelves.0.iter().flatten().flat_map(|spans| spans.in_use());
        let mut backlog: Vec<_> = cached.filter(serves_nobody).chain(&*cache.leaving).collect();
        if backlog.iter().map(|span| weight(span)).sum::<usize>() <= MOST_BYTES {
            return Ok(false);
        }
        // A producer may take a new stream for each batch, so a stream answers for older, dropped ones.
        let producers = self.pool().producers.0.lock();
        backlog.retain(|span| {
            // No stream allocates staging, which is its user's.
            let maker = if span.origin == 0 { span.user() } else { span.origin };
            maker == stream || (1..stream).contains(&maker) && !producers.contains(&maker)
        });
        drop(producers);
        let own_bytes: usize = backlog.iter().map(|span| weight(span)).sum();
        let allowed = allowance(backlog.iter().map(|span| span.buffer_bytes), request.bytes);
        if own_bytes <= allowed {
            return Ok(false);
        }
        let times = own_bytes / allowed.max(MOST_BYTES);
        let age = |span: &&Span| (span.origin, span.pending.points().first().map(|it| it.ticket));
        backlog.sort_unstable_by_key(age);
        let work = first_half(backlog.iter().map(|span| (&span.pending, weight(span))), own_bytes);
        let is_done = MutexGuard::unlocked(cache, || work.wait_as_producer(times))?;
        // A free may wait for the whole device, so it is awaited only if the work alone would not do.
        if is_done && cache.leaving.weight > MOST_BYTES / 2 {
            let count = self.pool().frees.after(cache.leaving.overdue());
            MutexGuard::unlocked(cache, || self.pool().frees.wait(count, times))?;
        }
        Ok(true)
    }
}

/// Other people's memory that has been dropped, and is not yet back with its owner.
#[derive(Default)]
pub(super) struct Debts {
    /// From the oldest.
    each: BTreeMap<u64, (Pending, usize)>,
    next: u64,
    weight: usize,
    pub bytes: usize,
}

impl Debts {
    fn weights(&self) -> impl Iterator<Item = (&Pending, usize)> {
        self.each.values().map(|(work, bytes)| (work, PAGE_BYTES.max(*bytes)))
    }
}

/// One of the [`Debts`], until it is dropped.
pub(crate) struct Debt(&'static Pool, u64);

impl Drop for Debt {
    fn drop(&mut self) {
        let mut debts = self.0.debts.lock();
        let Some((_, bytes)) = debts.each.remove(&self.1) else { return };
        debts.bytes -= bytes;
        debts.weight -= bytes.max(PAGE_BYTES);
        self.0.repayments.add(bytes.max(PAGE_BYTES));
    }
}

impl Pool {
    /// Notes memory that goes back to its owner once `pending` is done.
    pub fn owe(&'static self, pending: &Pending, bytes: usize) -> Debt {
        let mut debts = self.debts.lock();
        let id = debts.next;
        debts.each.insert(id, (pending.clone(), bytes));
        (debts.next, debts.bytes) = (id + 1, debts.bytes + bytes);
        debts.weight += bytes.max(PAGE_BYTES);
        Debt(self, id)
    }

    /// Comes before `bytes` more of other people's memory are taken on. Waits if too much is owed.
    pub fn shed_debts(&self, bytes: usize) -> Result<()> {
        let mut debts = self.debts.lock();
        if debts.weight <= MOST_BYTES {
            return Ok(());
        }
        let allowed = allowance(debts.weights().map(|(_, weight)| weight), bytes);
        if debts.weight <= allowed {
            return Ok(());
        }
        let times = debts.weight / allowed.max(MOST_BYTES);
        let work = first_half(debts.weights(), debts.weight);
        if MutexGuard::unlocked(&mut debts, || work.wait_as_producer(times))? {
            // The work is done, but unpinning and the owners' destructors can be the slow part.
            let overdue = debts.weights().filter(|(work, _)| work.is_reached());
            let overdue: usize = overdue.map(|(_, weight)| weight).sum();
            let count = self.repayments.after(overdue.min(debts.weight / 2));
            drop(debts);
            self.repayments.wait(count, times)?;
        }
        Ok(())
    }
}
