//! What a graph does to one allocation, as work outside the graph sees it.

use offhand_core::layout::Region;

use crate::memory::{SharedStorage, Use};
use crate::order::Mode;

/// Past this many, the accesses merge into one.
const MOST_ACCESSES: usize = 32;

pub(super) struct Touched {
    pub storage: SharedStorage,
    accesses: Vec<(Region, Mode)>,
}

impl Touched {
    pub fn new(storage: SharedStorage) -> Self {
        Self { storage, accesses: Vec::new() }
    }

    /// Adds the graph's next access.
    pub fn add(&mut self, region: &Region, mode: Mode) {
        // What the graph has overwritten by now does not depend on anything before the replay.
        let adds_nothing = |(known, earlier): &(Region, Mode)| {
            [mode, Mode::Write, Mode::Update].contains(earlier)
                && known.covers_parts(&region.span, &region.steps)
        };
        if self.accesses.iter().any(adds_nothing) {
            return;
        }
        self.accesses.push((region.clone(), mode));
        if self.accesses.len() > MOST_ACCESSES {
            let merged = self.accesses.drain(..).reduce(|(a, first), (b, second)| {
                let span = a.span.start.min(b.span.start)..a.span.end.max(b.span.end);
                let mode =
                    match (first.reads() || second.reads(), first.writes() || second.writes()) {
                        (true, true) => Mode::Update,
                        (true, false) => Mode::Read,
                        (false, _) => Mode::Patch,
                    };
                (Region::dense(span), mode)
            });
            self.accesses.extend(merged);
        }
    }

    pub fn uses(&self) -> impl Iterator<Item = Use<'_>> {
        let storage = &*self.storage;
        self.accesses.iter().map(move |(region, mode)| Use {
            storage,
            region: region.clone(),
            mode: *mode,
        })
    }
}
