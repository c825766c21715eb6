//! The process-wide table of live buffers, by address.
//!
//! A lookup takes no lock and writes nothing, so it scales with the cores that ask. It reads an
//! entry's sequence number before and after the other fields, and a change means that the buffer
//! was dropped meanwhile.
#![allow(unsafe_code)]

mod slab;
mod trie;

use std::collections::BTreeMap;
use std::num::NonZero;
use std::ops::Range;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicPtr, AtomicU8, AtomicU64, AtomicUsize, fence};

use offhand_core::driver::Block;
use offhand_core::{MemoryKind, Origin, PointerInfo, refuse};
use parking_lot::Mutex;
use slab::{Slab, Vacancies};
use trie::{ADDRESS_LIMIT, Trie};

use super::Storage;
use crate::Result;
use crate::device::DeviceState;

static TRIE: Trie = Trie::new();
static ENTRIES: Slab<EntryCell> = Slab::new();
static CLAIMS: Slab<ClaimCell> = Slab::new();
static NEXT_SEQUENCE: AtomicU64 = AtomicU64::new(1);
static WRITER: Mutex<Writer> = Mutex::new(Writer {
    nodes: Vacancies::new(),
    entries: Vacancies::new(),
    claims: Vacancies::new(),
    claimed: BTreeMap::new(),
});

const ORIGINS: [Origin; 3] = [Origin::Ours, Origin::Registered, Origin::Foreign];

struct Writer {
    nodes: Vacancies,
    entries: Vacancies,
    claims: Vacancies,
    /// The end and the id of each claim, by its start. They never overlap.
    claimed: BTreeMap<usize, (usize, u32)>,
}

/// A lookup reads the first four words, which mostly share a cache line.
#[derive(Default)]
#[repr(C, align(16))]
struct EntryCell {
    /// 0 while no live buffer is here.
    sequence: AtomicU64,
    /// Each has half of the claim's id above its 48 bits.
    base: AtomicUsize,
    size: AtomicUsize,
    tag: AtomicU64,
    /// The devices that it has been mapped to, as a bit for each ordinal.
    peers: AtomicU64,
    storage: AtomicPtr<Storage>,
}

const ADDRESS_BITS: u32 = ADDRESS_LIMIT.ilog2();
const ADDRESS_MASK: usize = ADDRESS_LIMIT - 1;
const HALF_ID_BITS: u32 = usize::BITS - ADDRESS_BITS;

#[derive(Default)]
struct ClaimCell {
    device: AtomicPtr<DeviceState>,
    start: AtomicUsize,
    end: AtomicUsize,
    device_start: AtomicUsize,
    buffer_id: AtomicU64,
    kind: AtomicU8,
    origin: AtomicU8,
}

/// The right to list buffers within one allocation of a driver. It outlives their entries.
pub(crate) struct Claim {
    id: u32,
    pub origin: Origin,
}

impl Claim {
    /// Refuses a block that overlaps another, unless a driver has just given it to us: then the
    /// other was foreign, and has been freed without our being told.
    pub fn new(device: &'static DeviceState, block: &Block, origin: Origin) -> Result<Self> {
        let start = block.address;
        let Some(end) = start.checked_add(block.bytes).filter(|&end| end <= ADDRESS_LIMIT) else {
            refuse!(Overflow, "{} bytes at {start:#x} end past 2^48", block.bytes);
        };
        let mut writer = WRITER.lock();
        while let Some((&other, &(other_end, _))) =
            writer.claimed.range(..end).next_back().filter(|(_, claim)| claim.0 > start)
        {
            if origin != Origin::Ours {
                refuse!(
                    Overlap,
                    Figures::Addresses { first: start, second: other },
                    "{start:#x}..{end:#x} overlaps {other:#x}..{other_end:#x}, which is already tracked"
                );
            }
            writer.claimed.remove(&other);
            TRIE.paint(&mut writer.nodes, other..other_end, 0);
        }
        let (id, cell) = CLAIMS.take(&mut writer.claims);
        fence(Release);
        cell.device.store(std::ptr::from_ref(device).cast_mut(), Relaxed);
        cell.start.store(start, Relaxed);
        cell.end.store(end, Relaxed);
        cell.device_start.store(block.device_address, Relaxed);
        cell.buffer_id.store(block.buffer_id, Relaxed);
        cell.kind.store(block.kind as u8, Relaxed);
        cell.origin.store(origin as u8, Relaxed);
        writer.claimed.insert(start, (end, id));
        device.pool().count_outside(origin, block.bytes as isize);
        Ok(Self { id, origin })
    }

    fn device(&self) -> &'static DeviceState {
        // SAFETY: it was stored from a `&'static`.
        unsafe { &*CLAIMS.cell(self.id).device.load(Relaxed) }
    }

    /// Gives it up, and returns its device and its size.
    pub fn end(self) -> (&'static DeviceState, usize) {
        let cell = CLAIMS.cell(self.id);
        (self.device(), cell.end.load(Relaxed) - cell.start.load(Relaxed))
    }
}

impl Drop for Claim {
    fn drop(&mut self) {
        let cell = CLAIMS.cell(self.id);
        let (start, end) = (cell.start.load(Relaxed), cell.end.load(Relaxed));
        self.device().pool().count_outside(self.origin, -((end - start) as isize));
        let mut writer = WRITER.lock();
        if writer.claimed.get(&start) == Some(&(end, self.id)) {
            writer.claimed.remove(&start);
            TRIE.paint(&mut writer.nodes, start..end, 0);
        }
        writer.claims.free(self.id);
    }
}

/// A place in the table for a range within a claim. One buffer after another can be published there.
pub(super) struct TableEntry(NonZero<u32>);

impl TableEntry {
    pub fn new(claim: &Claim, range: Range<usize>) -> Self {
        let mut writer = WRITER.lock();
        let (id, _) = ENTRIES.take(&mut writer.entries);
        let entry = Self(NonZero::new(id).expect("ids start at 1"));
        entry.bind_with(&mut writer, claim, range);
        entry
    }

    /// Moves it to another claim. No buffer is published here.
    pub fn bind(&self, claim: &Claim, range: Range<usize>) {
        self.bind_with(&mut WRITER.lock(), claim, range);
    }

    #[inline]
    fn bind_with(&self, writer: &mut Writer, claim: &Claim, range: Range<usize>) {
        let cell = self.cell();
        fence(Release);
        let id = claim.id as usize;
        cell.base.store(range.start | id << ADDRESS_BITS, Relaxed);
        cell.size.store(id >> HALF_ID_BITS << ADDRESS_BITS, Relaxed);
        TRIE.paint(&mut writer.nodes, range, self.0.get());
    }

    #[inline]
    fn cell(&self) -> &'static EntryCell {
        ENTRIES.cell(self.0.get())
    }

    #[inline]
    pub fn publish(&self, size: usize, storage: *const Storage) {
        let cell = self.cell();
        fence(Release);
        cell.size.store(cell.size.load(Relaxed) & !ADDRESS_MASK | size, Relaxed);
        cell.tag.store(0, Relaxed);
        cell.peers.store(0, Relaxed);
        cell.storage.store(storage.cast_mut(), Relaxed);
        cell.sequence.store(NEXT_SEQUENCE.fetch_add(1, Relaxed), Release);
    }

    #[inline]
    pub fn withdraw(&self) {
        self.cell().sequence.store(0, Relaxed);
    }

    pub fn peers(&self) -> &AtomicU64 {
        &self.cell().peers
    }
}

impl Drop for TableEntry {
    fn drop(&mut self) {
        WRITER.lock().entries.free(self.0.get());
    }
}

/// A live buffer, as it was at one moment.
pub(super) struct Found {
    pub info: PointerInfo,
    pub device: &'static DeviceState,
    cell: &'static EntryCell,
}

impl Found {
    /// Its record, if the buffer is still live.
    #[inline]
    pub fn storage(&self) -> *const Storage {
        self.cell.storage.load(Relaxed)
    }

    pub fn set_tag(&self, tag: u64) {
        self.cell.tag.store(tag, Relaxed);
    }

    pub fn peers(&self) -> u64 {
        self.cell.peers.load(Relaxed)
    }
}

impl EntryCell {
    #[inline]
    fn read(&'static self, address: usize) -> Option<Found> {
        let sequence = self.sequence.load(Acquire);
        let (base, size) = (self.base.load(Relaxed), self.size.load(Relaxed));
        let claim = size >> ADDRESS_BITS << HALF_ID_BITS | base >> ADDRESS_BITS;
        let (base, size) = (base & ADDRESS_MASK, size & ADDRESS_MASK);
        let offset = address.wrapping_sub(base);
        if sequence == 0 || offset >= size {
            return None;
        }
        let claim = CLAIMS.get(claim as u32)?;
        let tag = self.tag.load(Relaxed);
        let backing = claim.start.load(Relaxed)..claim.end.load(Relaxed);
        let (device, device_start) = (claim.device.load(Relaxed), claim.device_start.load(Relaxed));
        let kind = MemoryKind::ALL[usize::from(claim.kind.load(Relaxed))];
        let origin = ORIGINS[usize::from(claim.origin.load(Relaxed))];
        let buffer_id = claim.buffer_id.load(Relaxed);
        fence(Acquire);
        if self.sequence.load(Relaxed) != sequence {
            return None;
        }
        // SAFETY: the buffer was live throughout, so its claim holds a `&'static`.
        let device = unsafe { &*device };
        let info = PointerInfo {
            device: device.id,
            kind,
            origin,
            base,
            offset,
            size,
            host_address: kind.is_host_accessible().then_some(address),
            device_address: device_start + (address - backing.start),
            sequence,
            tag,
            backing,
            buffer_id,
        };
        Some(Found { info, device, cell: self })
    }
}

/// The live buffer that holds an address.
#[inline]
pub(super) fn find(address: usize) -> Option<Found> {
    ENTRIES.get(TRIE.get(address)?)?.read(address)
}

/// Whether the address is in an allocation that the table knows, in a live buffer or not.
pub(super) fn is_claimed(address: usize) -> bool {
    WRITER.lock().claimed.range(..=address).next_back().is_some_and(|(_, claim)| claim.0 > address)
}

/// Every live buffer, in no order. A forked child has none.
pub(super) fn live() -> impl Iterator<Item = Found> {
    let ids = (!crate::process::fork::in_child()).then(|| WRITER.lock().entries.ids());
    ids.into_iter()
        .flatten()
        .map(|id| ENTRIES.cell(id))
        .filter_map(|cell| cell.read(cell.base.load(Relaxed) & ADDRESS_MASK))
}
