//! The global memory that a launch may touch.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU32};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use offhand_core::layout::Region;

use super::zone::Zone;
use super::{Holder, Unwritten};

/// Memory that a launch has been given.
pub struct Grant<'a> {
    /// Its bytes.
    pub region: &'a Region,
    /// Whether the kernel may write them.
    pub is_writable: bool,
    /// What is known of the buffer that it is in, and that buffer's whole words.
    pub buffer: Option<(Arc<Unwritten>, &'a [AtomicU32])>,
}

/// The blocks that kernels have from `malloc`. They outlive launches.
#[derive(Default)]
pub struct Heap(Mutex<BTreeMap<u64, Arc<Unwritten>>>);

#[inline(always)]
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Heap {
    /// A heap with no blocks.
    pub const fn new() -> Self {
        Self(Mutex::new(BTreeMap::new()))
    }

    /// Adds a block.
    pub fn insert(&self, start: usize, bytes: usize) {
        lock(&self.0).insert(start as u64, Unwritten::new(start, bytes).into());
    }

    /// Removes a block, and says whether there was one.
    pub fn remove(&self, start: usize) -> bool {
        lock(&self.0).remove(&(start as u64)).is_some()
    }

    pub(super) fn holding(&self, address: u64) -> Option<Arc<Unwritten>> {
        let blocks = lock(&self.0);
        blocks
            .range(..=address)
            .next_back()
            .map(|it| it.1)
            .filter(|it| it.span.contains(&address))
            .cloned()
    }

    /// The block that holds an address.
    pub fn span_at(&self, address: usize) -> Option<Range<usize>> {
        self.holding(address as u64).map(|it| it.span.start as usize..it.span.end as usize)
    }
}

/// A view, a variable or a block of the heap.
pub struct Object {
    pub holder: Holder,
    pub region: Region,
    pub is_writable: bool,
    /// With none, the launch cannot write it, and so there are no races.
    pub zone: Option<Arc<Zone>>,
    pub unwritten: Option<Arc<Unwritten>>,
    pub has_unwritten: AtomicBool,
}

impl Object {
    pub fn new(holder: Holder, Grant { region, is_writable, buffer }: Grant<'_>) -> Self {
        let span = region.span.start as u64..region.span.end as u64;
        let has_unwritten =
            buffer.as_ref().is_some_and(|(bits, words)| bits.settle(&span, words)).into();
        Self {
            holder,
            region: region.clone(),
            is_writable,
            zone: None,
            unwritten: buffer.map(|it| it.0),
            has_unwritten,
        }
    }

    pub fn of_heap(block: Arc<Unwritten>) -> Self {
        let region = Region::dense(block.span.start as usize..block.span.end as usize);
        let (zone, has_unwritten) = (Some(Zone::new(block.span.clone()).into()), true.into());
        Self {
            holder: Holder::Heap,
            region,
            is_writable: true,
            zone,
            unwritten: Some(block),
            has_unwritten,
        }
    }

    /// Its buffer's bits, unless it is known to be all written.
    #[inline]
    pub fn unwritten(&self) -> Option<&Unwritten> {
        self.unwritten.as_deref().filter(|_| self.has_unwritten.load(Relaxed))
    }

    #[inline]
    pub fn span(&self) -> Range<u64> {
        self.region.span.start as u64..self.region.span.end as u64
    }

    /// The run of its bytes that holds an address.
    #[inline]
    pub fn run_at(&self, address: u64) -> Option<Range<u64>> {
        match self.region.steps.is_empty() {
            true => Some(self.span()).filter(|it| it.contains(&address)),
            false => self.region.row_at(address as usize).map(|it| it.start as u64..it.end as u64),
        }
    }
}

/// Gives one zone to each set of objects that overlap, if any of them can be written.
pub fn assign_zones(objects: &mut [Object]) {
    let mut sorted = Vec::from_iter(objects);
    sorted.sort_by_key(|it| it.span().start);
    let mut rest = &mut sorted[..];
    while let Some(first) = rest.first() {
        let (mut span, mut count) = (first.span(), 1);
        while let Some(next) = rest.get(count).filter(|it| it.span().start < span.end) {
            (span.end, count) = (span.end.max(next.span().end), count + 1);
        }
        let (set, others) = rest.split_at_mut(count);
        if set.iter().any(|it| it.is_writable) {
            let zone = Arc::new(Zone::new(span));
            let can_spoil = set.len() > 1;
            for object in set {
                object.zone = Some(zone.clone());
                // A store through one of them may leave unwritten bytes in another.
                *object.has_unwritten.get_mut() |= can_spoil && object.unwritten.is_some();
            }
        }
        rest = others;
    }
}
