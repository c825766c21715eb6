//! The memory that a running block keeps its threads in, as compiled code and the scheduler see it.
//!
//! A header comes first, then the groups' homes, a record for each fragment, the buffers of
//! exchanges and the local memory. Each group starts as one fragment. Offsets count words of 4 bytes.

use std::ops::RangeInclusive;

/// In the header: how many records there are.
pub const RECORD_COUNT: usize = 0;
/// In the header: not 0 if the scheduler must see the block after this round.
pub const IS_IRREGULAR: usize = 1;
/// In the header: for each barrier that counts, the threads that have arrived and gone on.
pub const ARRIVALS: usize = 16;
pub const BARRIERS: usize = 16;
pub const HEADER_WORDS: usize = ARRIVALS + BARRIERS;

/// The fields of a record.
pub mod field {
    /// A [`Wait`](super::Wait).
    pub const WAIT: usize = 0;
    /// The stop to go on from, or 0 for the start.
    pub const STOP: usize = 1;
    /// The lanes, in two words.
    pub const MASK: usize = 2;
    pub const GROUP: usize = 4;
    /// The tag of an exchange, or the number of a barrier.
    pub const KEY: usize = 5;
    /// The threads that a barrier counts. After an exchange, the lanes that came.
    pub const COUNT: usize = 6;
    /// The homes of uniform values, of two words each.
    pub const SCALARS: usize = 8;
}

/// What a fragment waits for. Compiled code runs the first, and the second once there is no first.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Wait {
    Nothing,
    Barrier,
    Poll,
    Exchange,
    Counted,
    Arrive,
    Done,
}

impl Wait {
    pub const ALL: [Self; 7] = [
        Self::Nothing,
        Self::Barrier,
        Self::Poll,
        Self::Exchange,
        Self::Counted,
        Self::Arrive,
        Self::Done,
    ];
}

/// One value of an exchange: 8 bytes for each lane of a warp.
pub const SLOT_WORDS: usize = 64;

/// What a compiled kernel needs of the code that runs it.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Plan {
    pub(crate) words: usize,
    pub(crate) polls: bool,
    pub(crate) width: usize,
    pub(crate) records: usize,
    pub(crate) record_words: usize,
    /// Each group has two buffers there: what its lanes brought, then what they are given. The
    /// first slot has each lane's members.
    pub(crate) buffers: usize,
    pub(crate) buffer_words: usize,
    /// Slots of [`field::SCALARS`], each with stops at which it matters.
    pub(crate) scalars_at_stops: Vec<(u32, RangeInclusive<u32>)>,
}

impl Plan {
    const FIELDS: usize = 8;

    /// Takes the table that a kernel exports as [`abi::PLAN`](crate::abi::PLAN).
    ///
    /// # Panics
    /// If it is shorter than any such table.
    pub fn read(table: &[u32]) -> Self {
        let [_, words, polls, width, records, record_words, buffers, buffer_words] =
            std::array::from_fn::<_, { Self::FIELDS }, _>(|index| table[index] as usize);
        let scalars = table[Self::FIELDS..].chunks_exact(3).map(|it| (it[0], it[1]..=it[2]));
        let (polls, scalars_at_stops) = (polls != 0, scalars.collect());
        Self { words, polls, width, records, record_words, buffers, buffer_words, scalars_at_stops }
    }

    pub(crate) fn table(&self) -> Vec<u32> {
        let length = Self::FIELDS + 3 * self.scalars_at_stops.len();
        let Self { words, width, records, record_words, buffers, buffer_words, .. } = *self;
        let fields =
            [length, words, self.polls.into(), width, records, record_words, buffers, buffer_words];
        let scalars =
            self.scalars_at_stops.iter().flat_map(|(slot, at)| [*slot, *at.start(), *at.end()]);
        fields.map(|it| it as u32).into_iter().chain(scalars).collect()
    }

    /// The size of [`Context::state`](crate::abi::Context::state). It is a multiple of 4.
    pub fn state_bytes(&self) -> usize {
        4 * self.words
    }

    /// Whether a block can ever be [`Progress::Polling`](crate::Progress::Polling).
    pub fn polls(&self) -> bool {
        self.polls
    }
}
