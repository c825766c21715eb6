//! The record of one allocation: ours, registered or foreign.

use std::mem::ManuallyDrop;
use std::ops::{Deref, Range};
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize, Ordering};

use offhand_core::driver::Block;
use offhand_core::layout::Region;
use offhand_core::{MemoryKind, Origin, refuse};
use parking_lot::Mutex;
use triomphe::{Arc, ArcBorrow, UniqueArc};

use super::lasting;
use super::table::{Claim, TableEntry};
use crate::Result;
use crate::device::DeviceState;
use crate::order::{Mode, Pending, Point, Timeline, Tracker};
use crate::process::{fork, reaper};

/// Gives something back to its driver or owner. Runs on the reaper once no work uses it.
pub(crate) type Release = Box<dyn FnOnce() + Send>;

/// The driver's allocation that one or more [`Storage`]s lie in.
pub(crate) struct Backing {
    pub block: Block,
    /// That of a pool's segment.
    pub(super) claim: Option<Claim>,
    pub(super) owner: Owner,
    /// What makes a host's address a kernel's, with wrapping.
    pub(super) device_offset: AtomicUsize,
}

pub(super) fn device_offset(block: &Block) -> usize {
    block.device_address.wrapping_sub(block.address)
}

impl Backing {
    pub(super) fn new(block: Block, claim: Option<Claim>, owner: Owner) -> Self {
        Self { block, claim, owner, device_offset: device_offset(&block).into() }
    }
}

pub(super) enum Owner {
    /// The device's pool. A shared segment is cut into many buffers and kept for reuse.
    Pool { shared: bool },
    /// Someone else. The backing's block is only the first that the record stood for.
    Other(Mutex<Lodging>),
}

/// The memory that an external record stands for, or last did.
pub(super) struct Lodging {
    pub range: Range<usize>,
    pub origin: Origin,
    /// `None` once it has been given back.
    pub tenure: Option<Tenure>,
    /// The record is [never freed](lasting).
    pub lasts: bool,
}

/// Our time with someone else's memory.
pub(super) struct Tenure {
    /// `None` for what pointer queries do not list.
    pub claim: Option<Claim>,
    pub release: Release,
}

impl Tenure {
    /// Has the memory given back once `pending` is done.
    pub fn end(self, pending: Pending) {
        // The claim on the addresses has to end before their owner can reuse them.
        let debt = self
            .claim
            .map(|claim| claim.end())
            .map(|(device, bytes)| device.pool().owe(&pending, bytes));
        reaper::defer(pending, move || {
            let _debt = debt;
            (self.release)();
        });
    }
}

pub(crate) struct Storage {
    pub device: &'static DeviceState,
    pub kind: MemoryKind,
    /// With `bytes`, all addresses for a listed external record, which may come to stand for others.
    pub address: usize,
    pub bytes: usize,
    /// The id of the stream that allocated it, or 0.
    pub(super) origin: u64,
    /// Dropped before `backing`, whose claim it lies in.
    pub(super) entry: Option<TableEntry>,
    /// `None` for an empty buffer, and for memory whose lifetime is not our business.
    pub backing: Option<Arc<Backing>>,
    pub tracker: Mutex<Tracker>,
    /// False only while the tracker is empty.
    pub busy: AtomicBool,
    /// It has been used by more than one stream, so its uses record their events eagerly.
    pub crossed: AtomicBool,
    /// It has a name that no borrow protects, so calls [take turns](super::turn) at it.
    pub(super) unborrowed: AtomicBool,
}

impl Storage {
    pub fn new(
        device: &'static DeviceState,
        kind: MemoryKind,
        address: usize,
        bytes: usize,
        backing: Option<Arc<Backing>>,
    ) -> UniqueArc<Self> {
        UniqueArc::new(Self {
            device,
            kind,
            address,
            bytes,
            backing,
            origin: 0,
            entry: None,
            tracker: Mutex::default(),
            busy: AtomicBool::new(false),
            crossed: AtomicBool::new(false),
            unborrowed: AtomicBool::new(false),
        })
    }

    /// The record of memory that is not from the pool. `release` runs after the last hold is
    /// dropped and the last use is done. With a `claim`, pointer queries find it.
    pub fn external(
        device: &'static DeviceState,
        block: Block,
        claim: Option<Claim>,
        release: Release,
    ) -> SharedStorage {
        let mut tenure = Some(Tenure { claim, release });
        if let Some(storage) = lasting::revive(device, &block, &mut tenure) {
            return storage;
        }
        let claim = tenure.as_ref().and_then(|tenure| tenure.claim.as_ref());
        let range = block.address..block.address + block.bytes;
        let entry = claim.map(|claim| TableEntry::new(claim, range.clone()));
        let origin = claim.map_or(Origin::Foreign, |claim| claim.origin);
        reaper::brake();
        let owner = Owner::Other(Mutex::new(Lodging { range, origin, tenure, lasts: false }));
        let backing = Some(Arc::new(Backing::new(block, None, owner)));
        let Some(entry) = entry else {
            let storage = Self::new(device, block.kind, block.address, block.bytes, backing);
            return SharedStorage::publish(storage);
        };
        let mut storage = Self::new(device, block.kind, 0, usize::MAX, backing);
        storage.entry = Some(entry);
        SharedStorage::publish_as(storage, block.bytes)
    }

    /// `None` unless it is [external](Self::external).
    #[inline]
    pub(super) fn lodging(&self) -> Option<&Mutex<Lodging>> {
        match &self.backing.as_ref()?.owner {
            Owner::Other(lodging) => Some(lodging),
            Owner::Pool { .. } => None,
        }
    }

    /// The record of something that queued work must keep alive and is not memory: a module or a
    /// graph. Its user gives the addresses their meaning.
    pub fn stand_in(device: &'static DeviceState, release: Release) -> SharedStorage {
        let kind = MemoryKind::Device;
        let block = Block { address: 0, device_address: 0, bytes: usize::MAX, kind, buffer_id: 0 };
        let storage = Self::external(device, block, None, release);
        // A launch uses a module's variables without borrowing their handles.
        storage.lose_borrow();
        storage
    }

    /// The driver's allocation that it was cut from, if it is the pool's.
    pub fn pooled_block(&self) -> Option<&Block> {
        let backing = self.backing.as_deref()?;
        matches!(backing.owner, Owner::Pool { .. }).then_some(&backing.block)
    }

    /// Another hold on it.
    ///
    /// # Safety
    /// It was borrowed from a hold.
    #[allow(unsafe_code)]
    pub unsafe fn share(&self) -> SharedStorage {
        let this = std::ptr::with_exposed_provenance::<Self>(std::ptr::from_ref(self).addr());
        // SAFETY: a published record is in an `Arc`, whose address `publish` exposed.
        unsafe { ArcBorrow::from_ptr(this) }.into()
    }

    /// A record of the same bytes that owns nothing and knows of no work.
    pub fn shadow(&self) -> SharedStorage {
        SharedStorage::publish(Self::new(self.device, self.kind, self.address, self.bytes, None))
    }

    /// Makes reads fail with a failed point's error, until all of it is overwritten.
    pub fn spoil(&self, point: Point) {
        let mut tracker = self.tracker.lock();
        tracker.spoil(point, self.address..self.address + self.bytes);
        self.busy.store(true, Ordering::Release);
    }

    /// The devices that it has been mapped to, as a bit for each ordinal. `None` if it is not listed.
    pub fn peers(&self) -> Option<&AtomicU64> {
        self.entry.as_ref().map(TableEntry::peers)
    }

    /// An address in this storage as kernels see it.
    #[inline]
    pub fn device_address(&self, address: usize) -> usize {
        match &self.backing {
            Some(backing) if self.kind.is_host_accessible() => {
                address.wrapping_add(backing.device_offset.load(Ordering::Relaxed))
            }
            _ => address,
        }
    }

    /// Refuses device memory, on every backend.
    #[inline]
    pub fn check_host_access(&self) -> Result<()> {
        if !self.kind.is_host_accessible() {
            refuse!(
                Inaccessible,
                "the host cannot touch device memory; copy it, or use a pinned buffer"
            );
        }
        Ok(())
    }

    /// Readies a region for the calling thread to touch: waits for the queued work that conflicts,
    /// and refuses to read what failed work wrote. Unless `wait`, returns false rather than wait.
    ///
    /// No new conflict can be queued while the caller has its borrow of the view.
    #[inline(always)]
    pub fn settle(&self, region: impl FnOnce() -> Region, mode: Mode, wait: bool) -> Result<bool> {
        if self.busy.load(Ordering::Acquire) {
            self.settle_busy(&region(), mode, wait)
        } else {
            Ok(true)
        }
    }

    /// Notes that a region is part of a new array, which owes nothing to work that has finished.
    #[inline]
    pub fn renew(&self, region: &Region) {
        if self.busy.load(Ordering::Acquire) {
            let mut tracker = self.tracker.lock();
            tracker.forget_finished(region);
            self.busy.store(!tracker.is_empty(), Ordering::Release);
        }
    }

    /// Refuses a region that work is known to have failed to write. It does not wait.
    pub fn check_readable(&self, region: &Region) -> Result<()> {
        self.tracker.lock().hazards(None, region, Mode::Read, &mut Default::default()).map(drop)
    }

    /// Whether it remembers a write by any other stream, which has failed or still may.
    pub fn has_writes_beside(&self, own: &Timeline) -> bool {
        let (everything, mut unfinished) = (Region::dense(0..usize::MAX), Default::default());
        self.busy.load(Ordering::Acquire)
            && (self
                .tracker
                .lock()
                .hazards(Some(own), &everything, Mode::Read, &mut unfinished)
                .is_err()
                || !unfinished.is_empty())
    }

    fn settle_busy(&self, region: &Region, mode: Mode, wait: bool) -> Result<bool> {
        loop {
            let mut hazards = Default::default();
            let mut tracker = self.tracker.lock();
            tracker.hazards(None, region, mode, &mut hazards)?;
            if hazards.is_empty() {
                tracker.record_done(region, mode);
                self.busy.store(!tracker.is_empty(), Ordering::Release);
                return Ok(true);
            }
            drop(tracker);
            if !wait {
                return Ok(false);
            }
            for hazard in hazards {
                self.note_host_wait(&hazard.point);
                hazard.point.wait()?;
            }
        }
    }

    /// Without an event of its own, a wait for this point takes in its stream's later work too.
    pub(super) fn note_host_wait(&self, point: &Point) {
        if point.timeline.submitted() > point.ticket {
            self.crossed.store(true, Ordering::Relaxed);
        }
    }

    #[inline]
    pub fn is_unborrowed(&self) -> bool {
        self.unborrowed.load(Ordering::Relaxed)
    }

    /// Notes that it is getting a name that no borrow protects.
    #[inline]
    pub fn lose_borrow(&self) {
        if !self.is_unborrowed() {
            self.unborrowed.store(true, Ordering::Relaxed);
        }
    }
}

/// A hold on a [`Storage`]. Dropping the last one releases the memory, without waiting.
#[derive(Clone)]
pub(crate) struct SharedStorage(ManuallyDrop<Arc<Storage>>);

impl SharedStorage {
    /// Starts a buffer's life, and makes it known to pointer queries.
    #[inline]
    pub fn publish(storage: UniqueArc<Storage>) -> Self {
        let bytes = storage.bytes;
        Self::publish_as(storage, bytes)
    }

    #[inline]
    fn publish_as(storage: UniqueArc<Storage>, bytes: usize) -> Self {
        let storage = storage.shareable();
        Arc::as_ptr(&storage).expose_provenance();
        if let Some(entry) = &storage.entry {
            entry.publish(bytes, Arc::as_ptr(&storage));
        }
        Self(ManuallyDrop::new(storage))
    }

    #[inline]
    pub fn borrow(&self) -> ArcBorrow<'_, Storage> {
        self.0.borrow_arc()
    }

    /// Whether anything else holds the memory.
    pub fn is_lent(&self) -> bool {
        Arc::count(&self.0) > 1 + usize::from(self.lasts())
    }

    /// Whether this is the last hold on a buffer whose memory can be cut up again.
    pub fn is_reclaimable(&self) -> bool {
        let owner = self.backing.as_ref().map(|backing| &backing.owner);
        self.0.is_unique() && matches!(owner, Some(Owner::Pool { shared: true }))
    }

    /// Gives up the hold. If it was the last, ends the buffer's life and returns its record.
    #[allow(unsafe_code)]
    pub(super) fn into_last(self) -> Option<UniqueArc<Storage>> {
        // SAFETY: the hold is not dropped, so its field is not used again.
        end(unsafe { ManuallyDrop::take(&mut ManuallyDrop::new(self).0) })
    }
}

#[inline]
pub(super) fn end(hold: Arc<Storage>) -> Option<UniqueArc<Storage>> {
    let storage = Arc::try_unique(hold).map_or_else(Arc::into_unique, Some)?;
    if let Some(entry) = &storage.entry {
        entry.withdraw();
    }
    Some(storage)
}

impl From<ArcBorrow<'_, Storage>> for SharedStorage {
    fn from(storage: ArcBorrow<'_, Storage>) -> Self {
        Self(ManuallyDrop::new(storage.clone_arc()))
    }
}

impl Deref for SharedStorage {
    type Target = Storage;

    #[inline]
    fn deref(&self) -> &Storage {
        &self.0
    }
}

impl Drop for SharedStorage {
    #[allow(unsafe_code)]
    fn drop(&mut self) {
        if fork::in_child() {
            return;
        }
        // SAFETY: the field is not used again.
        let hold = unsafe { ManuallyDrop::take(&mut self.0) };
        match hold.backing.as_ref().map(|backing| &backing.owner) {
            Some(&Owner::Pool { shared }) => {
                if let Some(storage) = end(hold) {
                    storage.device.give_back(storage, shared);
                }
            }
            Some(Owner::Other(_)) => lasting::let_go(hold),
            None => {}
        }
    }
}
