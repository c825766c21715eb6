//! What the monitor keeps for a block's shared memory.

use std::collections::HashMap;
use std::ops::Range;

use super::Monitor;
use super::causes::Causes;
use super::clock::Clock;
use super::line::{LINE_BYTES, Line};
use super::pieces::Piece;
use super::probe::{Probe, lanes};
use crate::checking::sites::{Access, slot};
use crate::checking::tags;

pub struct Shared {
    /// For each area.
    unwritten_bytes: Vec<u32>,
    /// The [bits](crate::checking::Sites::bit_of) of the areas that have none.
    pub written: u64,
    lines: Vec<Line>,
    /// It changes at each barrier, and with it all that is older is forgotten.
    generation: u64,
    pub causes: Causes,
    /// What strong writes have released at each word.
    pub clocks: HashMap<u64, Clock>,
}

impl Shared {
    pub fn new(monitor: &Monitor<'_>) -> Self {
        let lines = (monitor.sites.dynamic_offset + monitor.dynamic_bytes).div_ceil(LINE_BYTES);
        Self {
            unwritten_bytes: vec![0; monitor.sites.areas.len()],
            written: 0,
            lines: (0..lines).map(|_| Line::default()).collect(),
            generation: 0,
            causes: Causes::default(),
            clocks: HashMap::new(),
        }
    }

    pub fn start(&mut self, monitor: &Monitor<'_>) {
        for area in (0..self.unwritten_bytes.len()).filter(|it| monitor.sites.is_shared(*it)) {
            let span = monitor.shared_span(area);
            self.unwritten_bytes[area] = (span.end - span.start) as u32;
        }
        self.written = 0;
        self.pass_barrier();
        self.causes.reset();
        self.clocks.clear();
    }

    #[inline]
    pub fn pass_barrier(&mut self) {
        self.generation += 1;
    }

    #[inline(always)]
    pub fn line(&mut self, start: u64) -> &mut Line {
        let line = &mut self.lines[start as usize / LINE_BYTES as usize];
        if std::mem::replace(&mut line.generation, self.generation) != self.generation {
            line.clear();
        }
        line
    }

    /// Whether each lane has a written word of the area of its tag. It is quick however they lie.
    #[inline(always)]
    pub fn is_all_written(
        &self,
        monitor: &Monitor<'_>,
        probe: &Probe<'_>,
        access: &Access,
    ) -> bool {
        let tag = probe.long(slot::TAG, 0);
        let area = tags::number(tag)
            .filter(|it| tag == tags::of_object(*it) && !probe.is_varying(slot::TAG));
        let Some(area) = area.filter(|it| access.alignment == 4 && monitor.sites.is_shared(*it))
        else {
            return false;
        };
        let (Range { start, end }, offsets) =
            (monitor.shared_span(area), probe.words(slot::ADDRESS));
        let words = self.causes.words_before(end as u32);
        lanes(probe.lanes).all(|lane| {
            let offset = offsets[lane as usize % 32];
            offset >= start as u32 && offset % 4 == 0 && words.get(offset as usize / 4) == Some(&0)
        })
    }

    #[inline(always)]
    pub fn has_unwritten(&mut self, area: usize, piece: Piece) -> bool {
        if self.unwritten_bytes[area] > 0 {
            for (start, bytes) in piece.spans() {
                if self.causes.any(start as u32, bytes) {
                    return true;
                }
            }
        }
        false
    }

    #[inline(always)]
    pub fn mark_written(&mut self, monitor: &Monitor<'_>, area: usize, piece: Piece) {
        let left = &mut self.unwritten_bytes[area];
        if *left > 0 {
            for (start, bytes) in piece.spans() {
                *left -= self.causes.clear(start as u32, bytes);
            }
            self.written |= if *left == 0 { monitor.sites.bit_of(area) } else { 0 };
        }
    }

    pub fn spoil(&mut self, monitor: &Monitor<'_>, area: usize, byte: u64, cause: u32) {
        self.unwritten_bytes[area] += u32::from(self.causes.set(byte as u32, cause));
        self.written &= !monitor.sites.bit_of(area);
    }
}
