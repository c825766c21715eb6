//! Numbered cells that are reused but never freed, so that a reader needs no lock to touch one.
//!
//! `boxcar` would do, but its flag beside each cell doubles a trie's node and slows a lookup by a third.

use std::sync::OnceLock;

const CHUNK: usize = 1 << 10;
const CHUNKS_PER_SHELF: usize = 1 << 10;
/// With these, ids stay below 2^30, which leaves the trie a tag bit.
const SHELVES: usize = 1 << 10;

type Shelf<T> = [OnceLock<Box<[T; CHUNK]>>; CHUNKS_PER_SHELF];

pub(super) struct Slab<T> {
    /// The first shelf is inline, which saves most lookups a load.
    first: Shelf<T>,
    rest: [OnceLock<Box<Shelf<T>>>; SHELVES - 1],
}

/// The writer's knowledge of which cells of a [`Slab`] are vacant.
pub(super) struct Vacancies {
    used: u32,
    freed: Vec<u32>,
}

impl Vacancies {
    pub const fn new() -> Self {
        Self { used: 0, freed: Vec::new() }
    }

    pub fn free(&mut self, id: u32) {
        self.freed.push(id);
    }

    /// Every id that has ever been taken.
    pub fn ids(&self) -> std::ops::RangeInclusive<u32> {
        1..=self.used
    }
}

impl<T: Default> Slab<T> {
    pub const fn new() -> Self {
        Self {
            first: [const { OnceLock::new() }; CHUNKS_PER_SHELF],
            rest: [const { OnceLock::new() }; SHELVES - 1],
        }
    }

    /// The cell, or `None` for some ids that were never taken.
    #[inline]
    pub fn get(&self, id: u32) -> Option<&T> {
        let chunk = id as usize / CHUNK;
        let chunk = match self.first.get(chunk) {
            Some(chunk) => chunk,
            None => &self.rest.get(chunk / CHUNKS_PER_SHELF - 1)?.get()?[chunk % CHUNKS_PER_SHELF],
        };
        Some(&chunk.get()?[id as usize % CHUNK])
    }

    /// The cell, made if it does not exist yet.
    #[inline]
    pub fn cell(&self, id: u32) -> &T {
        self.get(id).unwrap_or_else(|| self.make(id as usize))
    }

    #[cold]
    fn make(&self, id: usize) -> &T {
        let shelf = match id / CHUNK / CHUNKS_PER_SHELF {
            0 => &self.first,
            shelf => self.rest[shelf - 1].get_or_init(boxed_array),
        };
        &shelf[id / CHUNK % CHUNKS_PER_SHELF].get_or_init(boxed_array)[id % CHUNK]
    }

    /// A vacant cell, with whatever it last held. Its id is never 0.
    pub fn take(&self, vacancies: &mut Vacancies) -> (u32, &T) {
        let id = vacancies.freed.pop().unwrap_or_else(|| {
            vacancies.used += 1;
            vacancies.used
        });
        (id, self.cell(id))
    }
}

/// Builds an array on the heap without passing it through the stack.
pub(super) fn boxed_array<T: Default, const N: usize>() -> Box<[T; N]> {
    let cells: Box<[T]> = std::iter::repeat_with(T::default).take(N).collect();
    cells.try_into().unwrap_or_else(|_| unreachable!("it has N cells"))
}
