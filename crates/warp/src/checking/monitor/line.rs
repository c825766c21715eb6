//! What is remembered of the accesses to 128 bytes, and the test of a new one against that.
//!
//! A record is for all the lanes of an access, so that a warp's usual access makes one. It is
//! dropped only when whatever would race with it must also race with one that is kept.

use smallvec::SmallVec;

use super::order::{Order, Stamp};
use super::probe::lanes;
use crate::checking::sites::Kind;

pub const LINE_BYTES: u32 = 128;
/// How many unordered reads of a byte are kept, if flags or locks may later order only some of them.
const MOST_READERS: usize = 32;
/// How many stores of one value to a byte are kept from other blocks.
const MOST_WRITERS: usize = 16;
const MOST_RECORDS: usize = 256;

/// Which lanes made an access to each byte.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Who {
    /// Each of these, to every byte.
    Lanes(u32),
    /// Lane `(byte + shift) / stride`.
    Spread { shift: i16, stride: u16 },
}

impl Who {
    #[inline]
    pub fn at(self, byte: u32) -> u32 {
        match self {
            Self::Lanes(all) => all,
            Self::Spread { shift, stride } => {
                1 << (byte.wrapping_add_signed(shift.into()) / u32::from(stride))
            }
        }
    }
}

#[derive(Clone, Copy)]
pub struct Record {
    pub bytes: u128,
    block: u32,
    time: u32,
    who: u32,
    /// From the top: the site, the warp, whether it is spread, and the kind.
    packed: u32,
}

const KINDS: [Kind; 8] = {
    use Kind::*;
    [Read, StaleRead, StrongRead, Write, StrongWrite, Update, Read, Read]
};

impl Record {
    #[inline(always)]
    pub fn new(
        bytes: u128,
        Stamp { block, warp, time }: Stamp,
        who: Who,
        site: u32,
        kind: Kind,
    ) -> Self {
        let (who, is_spread) = match who {
            Who::Lanes(all) => (all, 0),
            Who::Spread { shift, stride } => (u32::from(shift as u16) << 16 | u32::from(stride), 8),
        };
        Self { bytes, block, time, who, packed: site << 9 | warp << 4 | is_spread | kind as u32 }
    }

    #[inline(always)]
    pub fn stamp(&self) -> Stamp {
        Stamp { block: self.block, warp: self.packed >> 4 & 31, time: self.time }
    }

    pub fn site(&self) -> u32 {
        self.packed >> 9
    }

    #[inline(always)]
    pub fn kind(&self) -> Kind {
        KINDS[self.packed as usize & 7]
    }

    #[inline(always)]
    pub fn who(&self) -> Who {
        match self.packed & 8 {
            0 => Who::Lanes(self.who),
            _ => Who::Spread { shift: (self.who >> 16) as i16, stride: self.who as u16 },
        }
    }

    /// Whether each byte has the same threads in both.
    #[inline(always)]
    fn has_threads_of(&self, other: &Self) -> bool {
        (self.block, self.who, self.packed & 0x1f8)
            == (other.block, other.who, other.packed & 0x1f8)
    }

    /// Whether it is plainly before a new access, at each byte that both have.
    #[inline(always)]
    fn precedes(&self, new: &Self, order: &Order) -> bool {
        self.has_threads_of(new) && (self.packed & 8 != 0 || self.who.is_power_of_two())
            || order.follows(self.stamp(), new.stamp().warp)
    }
}

/// Two accesses to a byte that nothing orders, each with one of its lanes.
pub struct Race {
    pub byte: u32,
    pub accesses: [(Record, u32); 2],
}

#[repr(C)]
pub struct Line {
    records: SmallVec<[Record; 2]>,
    /// The bytes that need no more records, while all are of one kind.
    settled: u128,
    /// A bit for each kind that it has had.
    kinds: u8,
    /// Whether stores of one value have been dropped, after which a read may follow one unseen.
    is_crowded: bool,
    /// For its owner, to tell when it was last cleared.
    pub generation: u64,
    /// What the stores that it has records of stored.
    pub values: [u8; LINE_BYTES as usize],
}

impl Default for Line {
    #[inline]
    fn default() -> Self {
        let (records, values) = (SmallVec::new(), [0; _]);
        Self { records, settled: 0, kinds: 0, is_crowded: false, generation: 0, values }
    }
}

/// What a test depends on besides the line.
pub struct Judge<'a> {
    pub order: &'a Order,
    pub has_releases: bool,
    /// Whether only one block has the line, and clears it at each barrier.
    pub is_shared: bool,
}

pub fn bytes_of(mut mask: u128) -> impl Iterator<Item = u32> {
    std::iter::from_fn(move || {
        let byte = (mask != 0).then(|| mask.trailing_zeros())?;
        mask &= mask - 1;
        Some(byte)
    })
}

impl Line {
    #[inline]
    pub fn clear(&mut self) {
        self.records.clear();
        (self.settled, self.kinds, self.is_crowded) = (0, 0, false);
    }

    /// Tests an access and records it. `stored` gives the value that a store has for a byte.
    #[inline(always)]
    pub fn touch(
        &mut self,
        new: Record,
        judge: &Judge<'_>,
        stored: impl Fn(u32) -> u8 + Copy,
        races: &mut Vec<Race>,
    ) {
        let kind = new.kind();
        if self.kinds == 1 << kind as u8 && new.bytes & !self.settled == 0 {
            return;
        }
        self.kinds |= 1 << kind as u8;
        match &mut self.records[..] {
            [] => return self.records.push(new),
            [old]
                if (old.kind(), kind, old.bytes) == (Kind::Read, Kind::Write, new.bytes)
                    && old.precedes(&new, judge.order) =>
            {
                old.packed |= Kind::StaleRead as u32;
                return self.records.push(new);
            }
            _ => {}
        }
        if self.kinds == 1 << kind as u8 && !kind.conflicts(kind) {
            let bytes = self.thin_out(&new, judge);
            return self.add(Record { bytes, ..new });
        }
        let (mut touched, mut is_suspect) = (0, false);
        for old in &self.records {
            touched |= old.bytes;
            is_suspect |= old.bytes & new.bytes != 0
                && old.kind().conflicts(kind)
                && !old.precedes(&new, judge.order);
        }
        let silent =
            if is_suspect { self.test(&{ new }, judge.order, &{ stored }, races) } else { 0 };
        let bytes = match kind {
            _ if touched & new.bytes == 0 => new.bytes,
            Kind::Write => self.overwrite(&new, silent),
            _ => self.thin_out(&new, judge),
        };
        self.add(Record { bytes, ..new });
    }

    #[inline(always)]
    fn add(&mut self, new: Record) {
        if new.bytes == 0 {
            return;
        }
        let key = |it: &Record| (it.packed, it.who, it.time, it.block);
        if let Some(same) = self.records.iter_mut().find(|old| key(old) == key(&new)) {
            same.bytes |= new.bytes;
            return;
        }
        if self.records.len() >= MOST_RECORDS {
            let oldest = self.records.iter().position(|it| it.kind() != Kind::Write);
            self.is_crowded |= oldest.is_none();
            self.records.remove(oldest.unwrap_or(0));
        }
        self.records.push(new);
    }

    /// Finds the races of a new access. Gives the bytes at which it stores what an unordered store has.
    #[inline(never)]
    fn test(
        &self,
        new: &Record,
        order: &Order,
        stored: &dyn Fn(u32) -> u8,
        races: &mut Vec<Race>,
    ) -> u128 {
        let (kind, warp, mut silent) = (new.kind(), new.stamp().warp, 0);
        let before =
            |old: &Record, byte, lane| order.before(old.stamp(), old.who().at(byte), warp, lane);
        // Several threads may have stored the value, and a read need follow only one of them.
        let follows_a_store = |byte: u32, lane| {
            let mut stores = self
                .records
                .iter()
                .filter(|it| it.kind() == Kind::Write && it.bytes >> byte & 1 == 1);
            self.is_crowded || stores.any(|store| before(store, byte, lane) != 0)
        };
        let witness = |old: &Record, bytes: u128| {
            let (mut last, is_read) = (None, old.kind() == Kind::Write && !kind.writes());
            bytes_of(bytes).find_map(|byte| {
                let pair = (old.who().at(byte), new.who().at(byte));
                if last.replace(pair) == Some(pair) {
                    return None;
                }
                lanes(pair.1).find_map(|lane| {
                    let unordered = pair.0 & !before(old, byte, lane);
                    let accesses = [(*old, unordered.trailing_zeros()), (*new, lane)];
                    (unordered != 0 && !(is_read && follows_a_store(byte, lane)))
                        .then_some(Race { byte, accesses })
                })
            })
        };
        let suspects = || {
            let all = self.records.iter().filter(|old| old.bytes & new.bytes != 0);
            all.filter(|old| old.kind().conflicts(kind) && !old.precedes(new, order))
        };
        for old in suspects().filter(|old| old.kind().writes()) {
            let mut bytes = old.bytes & new.bytes;
            if kind.is_store() && old.kind().is_store() {
                let same = bytes_of(bytes).filter(|it| stored(*it) == self.values[*it as usize]);
                let same = same.fold(0, |all, byte| all | 1 << byte);
                silent |= witness(old, same).map_or(0, |_| same);
                bytes &= !same;
            }
            races.extend(witness(old, bytes));
        }
        for old in suspects().filter(|old| !old.kind().writes()) {
            let harmless = if old.kind() == Kind::StaleRead { 0 } else { silent };
            races.extend(witness(old, old.bytes & new.bytes & !harmless));
        }
        silent
    }

    /// Makes way for a plain store. The reads of the value that it replaces stay, since another
    /// store of the same value would still race with them.
    #[inline(always)]
    fn overwrite(&mut self, new: &Record, silent: u128) -> u128 {
        let (replaced, mut rivals) = (new.bytes & !silent, 0);
        let mut stale = SmallVec::<[Record; 2]>::new();
        for old in self.records.iter_mut().rev().filter(|old| old.bytes & new.bytes != 0) {
            if old.kind() == Kind::Read && old.bytes & replaced != 0 {
                let packed = old.packed | Kind::StaleRead as u32;
                stale.push(Record { bytes: old.bytes & replaced, packed, ..*old });
            }
            old.bytes &= !replaced;
            if old.kind() == Kind::Write && old.bytes & silent != 0 {
                rivals += usize::from(old.block != new.block);
                let is_spare = old.block != new.block && rivals > MOST_WRITERS;
                self.is_crowded |= is_spare;
                if is_spare || old.has_threads_of(new) {
                    old.bytes &= !silent;
                }
            }
        }
        self.records.retain(|it| it.bytes != 0);
        stale.iter().for_each(|read| self.add(*read));
        new.bytes
    }

    /// Drops the records of its kind that a read or a strong write makes needless. Gives the bytes for
    /// which it is needed itself.
    #[inline(always)]
    fn thin_out(&mut self, new: &Record, judge: &Judge<'_>) -> u128 {
        // Unless threads meet through memory, any thread is unordered with one of two other blocks,
        // and until the next barrier with one of two warps of this block.
        let (mut blocks, mut warps, mut count, mut has_emptied) =
            (Two::default(), Two::default(), 0, false);
        for old in self.records.iter_mut().rev() {
            if old.bytes & new.bytes == 0 || old.kind() != new.kind() {
                continue;
            }
            count += 1;
            let is_spare = judge.has_releases && count > MOST_READERS;
            if is_spare
                || old.has_threads_of(new)
                || judge.order.follows(old.stamp(), new.stamp().warp)
            {
                old.bytes &= !new.bytes;
                has_emptied |= old.bytes == 0;
            } else {
                blocks.add(old.block, old.bytes);
                if old.block == new.block {
                    warps.add(old.stamp().warp, old.bytes);
                }
            }
        }
        if has_emptied {
            self.records.retain(|it| it.bytes != 0);
        }
        if judge.has_releases {
            return new.bytes;
        }
        let needless = new.bytes & (blocks.both() | warps.both());
        self.settled |= if judge.is_shared { needless } else { new.bytes & blocks.both() };
        new.bytes & !needless
    }
}

/// The bytes that the first of several has, and those that any other has.
#[derive(Default)]
struct Two {
    first: Option<u32>,
    bytes: [u128; 2],
}

impl Two {
    #[inline(always)]
    fn add(&mut self, whose: u32, bytes: u128) {
        self.bytes[usize::from(*self.first.get_or_insert(whose) != whose)] |= bytes;
    }

    #[inline(always)]
    fn both(&self) -> u128 {
        self.bytes[0] & self.bytes[1]
    }
}
