//! Allocations of every kind, and what an address belongs to.
#![allow(unsafe_code)]

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicU64, AtomicUsize};

use offhand_fake_protocol::Vendor;

use super::arena::{self, Arena};
use super::code::*;
use super::context::Context;
use super::{Call, Engine, Objects};

/// The most pinned memory, and the most managed memory.
const HOST_BYTES: usize = 32 << 30;
/// Allocations below this size get only the alignment that the drivers promise.
const SMALL_BYTES: usize = 1 << 20;
const ALIGNMENT: usize = 256;
/// New memory holds junk this far from each end. The rest is not committed until it is touched.
const JUNK_BYTES: [usize; 2] = [4 << 20, 64 << 10];

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    Device,
    Pinned,
    Managed,
    Registered,
    /// The word of host memory that a HIP stream can wait on.
    Signal,
    /// Another process's device memory.
    Imported,
    /// A module's `__device__` variable.
    Variable,
}

impl Kind {
    pub fn is_host(self) -> bool {
        matches!(self, Self::Pinned | Self::Registered | Self::Signal)
    }
}

pub struct Allocation {
    pub base: usize,
    pub bytes: usize,
    pub kind: Kind,
    pub id: u64,
    pub flags: u32,
    pub context: Arc<Context>,
    pub(super) storage: Storage,
    /// Queued operations that touch it.
    pending: AtomicUsize,
}

pub(super) enum Storage {
    Arena(&'static Arena, Range<usize>),
    Mapping(Range<usize>),
    Borrowed,
}

/// A queued operation's hold on an allocation. It also keeps the pages, so that a premature free
/// ends in a report and not in a crash.
pub(super) struct Use(Arc<Allocation>);

impl Use {
    pub(super) fn of(allocation: Arc<Allocation>) -> Self {
        allocation.pending.fetch_add(1, SeqCst);
        Self(allocation)
    }
}

impl Drop for Use {
    fn drop(&mut self) {
        self.0.pending.fetch_sub(1, SeqCst);
    }
}

impl Drop for Storage {
    fn drop(&mut self) {
        match self {
            Self::Arena(arena, range) => arena.give_back(range),
            // SAFETY: the mapping is this allocation's alone, and no queued work holds it.
            Self::Mapping(range) => _ = unsafe { libc::munmap(range.start as _, range.len()) },
            Self::Borrowed => {}
        }
    }
}

impl Allocation {
    pub(super) fn new(
        context: Arc<Context>,
        kind: Kind,
        range: Range<usize>,
        flags: u32,
        storage: Storage,
    ) -> Arc<Self> {
        static NEXT_ID: AtomicU64 = AtomicU64::new(1);
        let (base, bytes, id) = (range.start, range.len(), NEXT_ID.fetch_add(1, SeqCst));
        Arc::new(Self { base, bytes, kind, id, flags, context, storage, pending: 0.into() })
    }

    pub fn end(&self) -> usize {
        self.base + self.bytes
    }

    /// Where the engine touches one of its bytes.
    pub(super) fn behind(&self, address: usize) -> usize {
        match self.storage {
            Storage::Arena(arena, _) => arena.behind(address),
            _ => address,
        }
    }

    /// Whether the kernels of a context may touch it.
    pub fn is_reached_by(&self, context: &Context) -> bool {
        let is_neighbour = context.device == self.context.device && context.id != self.context.id;
        let is_reached = context.reaches(self.context.device) && !is_neighbour;
        self.kind.is_host() || self.kind == Kind::Managed || is_reached
    }
}

impl Objects {
    pub(super) fn bytes_of(&self, kind: Kind, on: impl Fn(usize) -> bool) -> usize {
        let all = self.allocations.values();
        all.filter(|a| a.kind == kind && on(a.context.device)).map(|a| a.bytes).sum()
    }

    /// The last allocation that shares a byte with the range.
    pub(super) fn overlapping(&self, range: Range<usize>) -> Option<Arc<Allocation>> {
        let (_, last) = self.allocations.range(..range.end).next_back()?;
        (last.end() > range.start).then(|| last.clone())
    }
}

impl Call {
    pub fn find(self, address: usize) -> Option<Arc<Allocation>> {
        self.objects.lock().overlapping(address..address.saturating_add(1))
    }

    pub(super) fn arena(self, device: usize) -> &'static Arena {
        Engine::of(self.vendor).devices[device].arena()
    }

    /// The free and the total memory of the current device.
    pub fn memory_info(self) -> Result<(usize, usize)> {
        let device = self.context()?.device;
        let total = self.devices[device].memory_bytes();
        let used = self.objects.lock().bytes_of(Kind::Device, |index| index == device);
        Ok((total.saturating_sub(used), total))
    }

    pub fn allocate(self, kind: Kind, bytes: usize, flags: u32) -> Result<usize> {
        let context = self.context()?;
        if bytes == 0 {
            return require(self.vendor == Vendor::Rocm || kind == Kind::Pinned).map(|()| 0);
        }
        if kind == Kind::Pinned {
            context.host_functions.pass();
        }
        let (device, mut objects) = (context.device, self.objects.lock());
        let (limit, used) = match kind {
            Kind::Device => {
                (self.devices[device].memory_bytes(), objects.bytes_of(kind, |on| on == device))
            }
            _ => (HOST_BYTES, objects.bytes_of(kind, |_| true)),
        };
        if bytes > limit.saturating_sub(used) {
            return Err(OUT_OF_MEMORY);
        }
        let lead = if bytes < SMALL_BYTES { ALIGNMENT } else { 0 };
        let (start, storage) = if kind == Kind::Device {
            let arena = self.arena(device);
            let range = arena.take(lead + bytes).ok_or(OUT_OF_MEMORY)?;
            (arena.front + range.start, Storage::Arena(arena, range))
        } else {
            // SAFETY: the mapping is fresh.
            let start = unsafe { arena::map(0, lead + bytes, true, None) };
            (start, Storage::Mapping(start..start + lead + bytes))
        };
        let base = start + lead;
        let allocation = Allocation::new(context, kind, base..base + bytes, flags, storage);
        objects.allocations.insert(base, allocation.clone());
        drop(objects);
        let [head, tail] = JUNK_BYTES.map(|junk| junk.min(bytes));
        for (address, bytes) in [(base, head), (base + bytes - tail, tail)] {
            // SAFETY: the bytes are within the new allocation, which nobody else knows yet.
            unsafe { (allocation.behind(address) as *mut u8).write_bytes(0xA5, bytes) };
        }
        Ok(base)
    }

    /// Gives the address and the pitch.
    pub fn allocate_pitched(self, row_bytes: usize, rows: usize) -> Result<(usize, usize)> {
        let pitch = row_bytes.checked_next_multiple_of(self.model().pitch_alignment);
        let pitch = pitch.ok_or(OUT_OF_MEMORY)?;
        Ok((self.allocate(Kind::Device, pitch.saturating_mul(rows), 0)?, pitch))
    }

    pub fn register(self, address: usize, bytes: usize, flags: u32) -> Result {
        let context = self.context()?;
        require(address != 0 && bytes != 0 && flags < 16)?;
        let range = address..address.checked_add(bytes).ok_or(INVALID_VALUE)?;
        let mut objects = self.objects.lock();
        match objects.overlapping(range.clone()) {
            Some(other) if other.kind == Kind::Registered => Err(HOST_MEMORY_ALREADY_REGISTERED),
            Some(_) => Err(INVALID_VALUE),
            None => {
                let new =
                    Allocation::new(context, Kind::Registered, range, flags, Storage::Borrowed);
                objects.allocations.insert(address, new);
                Ok(())
            }
        }
    }

    pub fn unregister(self, address: usize) -> Result {
        self.find(address).ok_or(HOST_MEMORY_NOT_REGISTERED)?;
        self.free(address, &[Kind::Registered])
    }

    /// Ends the allocation that starts at `address`, which must be of one of these kinds.
    pub fn free(self, address: usize, kinds: &[Kind]) -> Result {
        let context = self.context()?;
        if address == 0 {
            return Ok(());
        }
        let found = self.find(address).filter(|a| a.base == address && kinds.contains(&a.kind));
        let Some(allocation) = found else {
            let what = format!("no live allocation of the kinds {kinds:?} starts at {address:#x}");
            return Err(self.violation(INVALID_VALUE, what));
        };
        if !allocation.kind.is_host() {
            self.check_owner("memory", &allocation.context)?;
        }
        if allocation.pending.load(SeqCst) > 0 {
            self.violation(0, format!("queued work still uses the memory at {address:#x}"));
        }
        self.stall(&context);
        self.objects.lock().allocations.remove(&address);
        Ok(())
    }

    /// Waits for the whole context, with its lock held, as a driver may to free or load something.
    pub(super) fn stall(self, context: &Arc<Context>) {
        if !self.life.frees_return_at_once.load(SeqCst) {
            context.lock.hold(|| self.drain(context));
        }
    }

    /// The allocation that holds a whole range, or `None` if all of it is pageable.
    pub(super) fn resolve(self, address: usize, bytes: usize) -> Result<Option<Arc<Allocation>>> {
        let end = address.checked_add(bytes).filter(|_| address != 0).ok_or(INVALID_VALUE)?;
        let found = self.objects.lock().overlapping(address..end);
        let mut arenas = self.devices.iter().filter_map(|device| device.arena.get());
        let problem = match found {
            Some(a) if a.base <= address && end <= a.end() => return Ok(Some(a)),
            // Documented, and outside the caller's control when another library registered a part.
            Some(a) if a.kind == Kind::Registered => return Err(INVALID_VALUE),
            Some(_) => "crosses the edge of an allocation",
            None if arenas.any(|arena| arena.contains(address)) => "is freed device memory",
            None => return Ok(None),
        };
        Err(self.violation(INVALID_VALUE, format!("{address:#x}..{end:#x} {problem}")))
    }

    /// Checks a range of managed memory and a place for it: an ordinal, or -1 for the host.
    fn check_managed(self, address: usize, bytes: usize, place: i32) -> Result<Arc<Allocation>> {
        self.context()?;
        require(bytes != 0)?;
        if place != -1 {
            self.device(place)?;
        }
        self.resolve(address, bytes)?.filter(|a| a.kind == Kind::Managed).ok_or(INVALID_VALUE)
    }

    pub fn advise(self, address: usize, bytes: usize, advice: i32, place: i32) -> Result {
        let place = match advice {
            1 | 2 | 4 => -1,
            3 | 5 | 6 => place,
            100 | 101 if self.vendor == Vendor::Rocm => -1,
            _ => return Err(INVALID_VALUE),
        };
        self.check_managed(address, bytes, place).map(drop)
    }

    pub fn prefetch(self, address: usize, bytes: usize, place: i32, stream: usize) -> Result {
        let held = Use::of(self.check_managed(address, bytes, place)?);
        self.wait_on_hip(stream)?;
        self.submit(stream, move || drop(held)).map(drop)
    }
}
