//! What the compiler tells the monitor about a kernel.

use std::ops::Range;

use crate::ir::Space;
use crate::ptx::Location;

/// The probes of a checked kernel, and the variables that they may meet.
#[derive(Debug, Default)]
pub struct Sites {
    pub(crate) places: Vec<Provenance>,
    pub(crate) sites: Vec<Site>,
    /// Their indices are the numbers in their tags.
    pub(crate) areas: Vec<Area>,
    /// How many of those are global, which come first.
    pub(crate) globals: usize,
    pub(crate) parameters: u32,
    pub(crate) local_bytes: u32,
    pub(crate) dynamic_offset: u32,
    /// Whether threads can be ordered through memory, or by a barrier that only some warps come to.
    pub(crate) has_releases: bool,
    /// Whether threads may count themselves at a word of memory, and wait for the count.
    pub(crate) has_arrivals: bool,
    /// Whether it has asynchronous copies.
    pub(crate) has_copies: bool,
    /// How many stores have an [`Access::tail`].
    pub(crate) tails: u32,
}

/// An instruction of the PTX.
#[derive(Debug, Default)]
pub struct Provenance {
    /// Where it is in the source, and then the calls that it was inlined at.
    pub lines: Vec<Location>,
    /// Whether it stands for that one place, and not for several that a compiler has merged.
    pub is_exact: bool,
    pub ptx_line: u32,
    pub role: Role,
}

#[derive(Debug, Default, PartialEq)]
pub enum Role {
    #[default]
    Ordinary,
    Shuffle,
    /// `cp.async`, other than a [`CopyStep`].
    Copies,
    /// A fence, or an access that has one before it.
    Releases(Scope),
    /// If it is aligned, all that wait together must be at the same one.
    Barrier {
        is_aligned: bool,
    },
    /// An access whose address is a multiple of this.
    Aligned(u8),
    /// It stands for the declaration of a local variable with this name.
    Declares(String),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Scope {
    Block,
    Device,
}

/// A variable in memory.
#[derive(Debug)]
pub struct Area {
    pub symbol: String,
    pub kind: AreaKind,
    /// Offsets in the block's memory, or among the module's variables.
    pub span: Range<u64>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum AreaKind {
    Global,
    Constant,
    Shared,
    /// The launch gives its size.
    Dynamic,
    /// Its tag gives its span.
    Local,
}

#[derive(Debug)]
pub struct Site {
    pub place: u32,
    pub event: Event,
}

/// What a probe tells of. Each has the arguments that are listed, in its slots.
#[derive(Clone, Copy, Debug)]
pub enum Event {
    /// Comes before an access: the [`slot`]s, with the values of a store. For each element of a load
    /// or an atomic, it gives a cause and the unwritten bits.
    Access(Access),
    /// Comes after a store of bits that nothing wrote: the [`slot`]s, with a cause and those bits for
    /// each element.
    Spoil(Access),
    /// Comes after a read that may have seen a release: the [`slot`]s.
    Acquire(Access),
    /// Starts a block, or comes before an access that the lowering of a barrier makes for itself.
    Internal,
    /// `(cause)`. A value with unwritten bits decides a branch, or the address of the next access.
    Use {
        is_address: bool,
    },
    /// Comes in a loop that has come round with nothing changed, and so can never end.
    Spin,
    Fence(Scope),
    Copies(CopyStep),
    /// Comes before a barrier of the whole block.
    Barrier,
    /// `(barrier, threads)`. Comes before a barrier that counts.
    Arrive {
        waits: bool,
    },
    /// `(barrier)`. Comes after one that waits.
    Leave,
    /// `(members)`. Comes before an exchange whose members are not the running lanes.
    Await,
    /// `(members, present)`. Comes after an exchange.
    Exchange,
    /// Not a probe, but the cause of a value.
    Undefined(Undefined),
}

/// What a thread does about the asynchronous copies that it has started.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum CopyStep {
    /// Makes a group of those that are in none.
    Commit,
    /// Waits for all groups but the latest few.
    Wait {
        groups_left: u16,
    },
    WaitAll,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Undefined {
    Variable,
    /// A shuffle reads a lane that did not come.
    AbsentLane,
    DivisionByZero,
}

/// The slots that the probes of an access share.
pub mod slot {
    pub const ADDRESS: usize = 0;
    pub const TAG: usize = 1;
    /// The generic address of the thread's local memory, or 0 if the kernel takes none.
    pub const LOCAL_BASE: usize = 2;
    pub const VALUES: usize = 3;
}

#[derive(Clone, Copy, Debug)]
pub struct Access {
    pub space: Space,
    pub kind: Kind,
    pub element_bytes: u32,
    pub elements: u32,
    /// What its address must be a multiple of: its size, or a greater power of two.
    pub alignment: u32,
    /// Whether it is an atomic that leaves nothing of the old value.
    pub replaces: bool,
    /// Whether it may take in more than the element that it is meant for, as a compare-and-swap does.
    pub is_loose: bool,
    /// Whether it is the store of an asynchronous copy.
    pub is_async: bool,
    /// Whether it is known not to race.
    pub is_quiet: bool,
    /// Whether it is a plain load or store, aligned to its size, that only bounds, unwritten bytes and
    /// records can fault.
    pub is_usual: bool,
    /// Whether it counts on the lanes of its warp being in step.
    pub is_in_step: bool,
    /// Whether it is strong, and what it reads is used.
    pub observes: bool,
    pub releases: Option<Scope>,
    /// Its number among the stores that no wait can follow, if it is the first of a run of them.
    pub tail: Option<u32>,
}

impl Access {
    #[inline]
    pub fn bytes(&self) -> u32 {
        self.element_bytes * self.elements
    }
}

/// What an access does. Two that are *strong*, which is volatile or atomic, never race.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Read,
    /// Only the monitor has these: a read of a value that has since been replaced.
    StaleRead,
    StrongRead,
    Write,
    StrongWrite,
    Update,
}

impl Kind {
    #[inline]
    pub fn writes(self) -> bool {
        matches!(self, Self::Write | Self::StrongWrite | Self::Update)
    }

    #[inline]
    pub fn is_store(self) -> bool {
        matches!(self, Self::Write | Self::StrongWrite)
    }

    #[inline]
    pub fn is_strong(self) -> bool {
        matches!(self, Self::StrongRead | Self::StrongWrite | Self::Update)
    }

    #[inline]
    pub fn conflicts(self, other: Self) -> bool {
        (self.writes() || other.writes()) && !(self.is_strong() && other.is_strong())
    }
}

impl Sites {
    /// Whether the blocks must take turns on one core, for every race to show.
    pub fn needs_one_core(&self) -> bool {
        self.has_arrivals
    }

    #[inline]
    pub(crate) fn is_shared(&self, area: usize) -> bool {
        self.areas
            .get(area)
            .is_some_and(|it| matches!(it.kind, AreaKind::Shared | AreaKind::Dynamic))
    }

    /// A shared area's bit in [`Context::written`](crate::abi::Context::written), or 0.
    #[inline]
    pub(crate) fn bit_of(&self, area: usize) -> u64 {
        1u64.unbounded_shl((area - self.globals) as u32)
    }

    pub(crate) fn add(&mut self, place: u32, event: Event) -> u32 {
        self.sites.push(Site { place, event });
        self.sites.len() as u32 - 1
    }

    pub(crate) fn place(&self, site: u32) -> &Provenance {
        &self.places[self.sites[site as usize].place as usize]
    }
}
