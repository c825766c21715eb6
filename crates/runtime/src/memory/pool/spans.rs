//! The free spans of a set of segments: best fit, splitting and merging.

use std::collections::{BTreeMap, BTreeSet};

use offhand_core::MemoryKind;
use triomphe::{Arc, UniqueArc};

use super::cache::footprint;
use crate::device::DeviceState;
use crate::memory::storage::{Backing, Storage};
use crate::memory::table::TableEntry;
use crate::order::Pending;

/// The user of a span that no work uses.
const NOBODY: u64 = 0;
/// The user of a span that several streams use. It is not handed out until only one does.
const SEVERAL: u64 = u64::MAX;
/// Segments of up to this size are one class. Each later class ends at twice the size.
const FIRST_CLASS_BYTES: usize = 32 << 20;
/// Past the first class, a buffer is cut from a segment of at most this many times its size.
const MOST_PINNED: usize = 8;

/// The largest segment that a buffer should be cut from. It keeps all of that from the driver.
pub(super) fn largest_segment(room: usize) -> usize {
    1 << room.saturating_mul(MOST_PINNED).max(FIRST_CLASS_BYTES).ilog2()
}

fn class(segment_bytes: usize) -> u32 {
    (segment_bytes.max(FIRST_CLASS_BYTES) - 1).ilog2()
}

/// Orders spans by their segment's class, and then by size. No address has as many as 56 bits.
fn fit(class: u32, bytes: usize) -> usize {
    (class as usize) << 56 | bytes.min((1 << 56) - 1)
}

/// A span's user, its [`fit`] and its address.
type Key = (u64, usize, usize);

#[derive(Clone)]
pub(super) struct Span {
    pub segment: Arc<Backing>,
    pub address: usize,
    pub bytes: usize,
    /// The work of the buffers that were here.
    pub pending: Pending,
    /// The id of the stream that allocated them, or of the newest of several.
    pub origin: u64,
    /// The size of the largest of them that has work in it.
    pub buffer_bytes: usize,
}

impl Span {
    pub fn whole(segment: Arc<Backing>) -> Self {
        let (address, bytes) = (segment.block.address, segment.block.bytes);
        Self {
            segment,
            address,
            bytes,
            pending: Pending::default(),
            origin: NOBODY,
            buffer_bytes: 0,
        }
    }

    /// Takes the memory of a dropped buffer, with the work that is in it.
    pub fn of(storage: &mut Storage) -> Option<Self> {
        let pending = storage.tracker.get_mut().take_pending();
        storage.entry = None;
        let (address, bytes) = (storage.address, footprint(storage.bytes));
        Some(Self {
            segment: storage.backing.take()?,
            address,
            bytes,
            pending,
            origin: storage.origin,
            buffer_bytes: bytes,
        })
    }

    /// The record for a buffer here, with the work that is in it.
    pub fn into_storage(
        self,
        device: &'static DeviceState,
        kind: MemoryKind,
    ) -> UniqueArc<Storage> {
        let Self { segment, address, bytes, pending, .. } = self;
        let entry =
            segment.claim.as_ref().map(|claim| TableEntry::new(claim, address..address + bytes));
        let mut storage = Storage::new(device, kind, address, bytes, Some(segment));
        storage.entry = entry;
        storage.tracker.get_mut().inherit(&pending, address..address + bytes);
        storage
    }

    /// Grows by a neighbour's size, and takes on its work.
    fn absorb(&mut self, other: Span) {
        self.bytes += other.bytes;
        (self.origin, self.buffer_bytes) = match (self.user(), other.user()) {
            (NOBODY, _) => (other.origin, other.buffer_bytes),
            (_, NOBODY) => (self.origin, self.buffer_bytes),
            _ => (self.origin.max(other.origin), self.buffer_bytes.max(other.buffer_bytes)),
        };
        self.pending.merge(other.pending);
    }

    fn is_whole(&self) -> bool {
        self.bytes == self.segment.block.bytes
    }

    pub fn user(&self) -> u64 {
        match self.pending.points() {
            [] => NOBODY,
            [point] => point.timeline.id,
            _ => SEVERAL,
        }
    }

    fn key(&self) -> Key {
        (self.user(), fit(class(self.segment.block.bytes), self.bytes), self.address)
    }

    /// Whether the merged span could be handed out to some stream that either half could be.
    fn merges_well_with(&self, other: &Span) -> bool {
        let (low, high) = (self.user().min(other.user()), self.user().max(other.user()));
        low == high || low == NOBODY && high != SEVERAL
    }
}

#[derive(Default)]
pub(super) struct Spans {
    by_address: BTreeMap<usize, Span>,
    by_fit: BTreeSet<Key>,
    /// The free bytes of each segment, by its address.
    free_bytes: BTreeMap<usize, usize>,
    /// The segments that hold no buffer, by size and address.
    vacant: BTreeSet<(usize, usize)>,
}

impl Spans {
    fn put(&mut self, span: Span) {
        self.by_fit.insert(span.key());
        self.by_address.insert(span.address, span);
    }

    fn remove(&mut self, address: usize) -> Span {
        let span = self.by_address.remove(&address).expect("both indexes list every span");
        self.by_fit.remove(&span.key());
        span
    }

    /// Adds free memory.
    pub fn add(&mut self, span: Span) {
        let segment = &span.segment.block;
        let free_bytes = self.free_bytes.entry(segment.address).or_default();
        *free_bytes += span.bytes;
        if *free_bytes == segment.bytes {
            self.vacant.insert((segment.bytes, segment.address));
        }
        self.merge_in(span);
    }

    fn merge_in(&mut self, mut span: Span) {
        span.pending.prune();
        while !span.is_whole() {
            let before = self.by_address.range(..span.address).next_back().map(|(_, span)| span);
            let before = before.filter(|before| before.address + before.bytes == span.address);
            let after = || self.by_address.get(&(span.address + span.bytes));
            let suits = |other: &&Span| {
                Arc::ptr_eq(&other.segment, &span.segment) && other.merges_well_with(&span)
            };
            let Some(other) = before.filter(suits).or_else(|| after().filter(suits)) else { break };
            let other = self.remove(other.address);
            span.address = span.address.min(other.address);
            span.absorb(other);
        }
        self.put(span);
    }

    /// Cuts `bytes` at a multiple of `alignment` from the smallest span of at least `room` bytes
    /// that is unused, or is used only by `stream`. Smaller segments come first, up to `largest` bytes.
    pub fn take(
        &mut self,
        stream: Option<u64>,
        room: usize,
        bytes: usize,
        alignment: usize,
        largest: usize,
    ) -> Option<Span> {
        let &(.., address) = (class(room)..=class(largest)).find_map(|class| {
            let fits = |user| (user, fit(class, room), 0)..(user, fit(class + 1, 0), 0);
            let best = |user| self.by_fit.range(fits(user)).next();
            stream.into_iter().chain([NOBODY]).filter_map(best).min_by_key(|key| key.1)
        })?;
        let mut span = self.remove(address);
        span.pending.prune();
        let start = address.next_multiple_of(alignment);
        for (address, end) in [(address, start), (start + bytes, address + span.bytes)] {
            if address < end {
                self.put(Span { address, bytes: end - address, ..span.clone() });
            }
        }
        let segment = &span.segment.block;
        self.free_bytes.entry(segment.address).and_modify(|free_bytes| *free_bytes -= bytes);
        self.vacant.remove(&(segment.bytes, segment.address));
        Some(Span { address: start, bytes, ..span })
    }

    pub fn into_spans(self) -> impl Iterator<Item = Span> {
        self.by_address.into_values()
    }

    /// The free spans that have unfinished work.
    pub fn in_use(&self) -> impl Iterator<Item = &Span> {
        self.by_fit.range((NOBODY + 1, 0, 0)..).map(|key| &self.by_address[&key.2])
    }

    /// Files spans anew whose work has since become known to be done.
    pub fn refresh(&mut self) {
        let is_stale = |span: &&Span| span.pending.points().iter().any(|point| point.is_reached());
        let stale: Vec<_> = self.in_use().filter(is_stale).map(|span| span.address).collect();
        let stale: Vec<_> = stale.into_iter().map(|address| self.remove(address)).collect();
        stale.into_iter().for_each(|span| self.merge_in(span));
    }

    /// Removes the largest segment of less than `below` bytes that holds no buffer, with all the work
    /// that is pending in it.
    pub fn take_vacant(&mut self, below: usize) -> Option<Span> {
        let (bytes, address) = *self.vacant.range(..(below, 0)).next_back()?;
        self.vacant.remove(&(bytes, address));
        self.free_bytes.remove(&address);
        let mut span = self.remove(address);
        while !span.is_whole() {
            let next = self.remove(address + span.bytes);
            span.absorb(next);
        }
        Some(span)
    }
}
