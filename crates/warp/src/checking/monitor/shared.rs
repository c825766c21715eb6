//! What the monitor keeps for a block's shared memory.
//!
//! Between two barriers, most arrays are only read, or only updated by atomics. Such accesses go into
//! a log, which is tested only if one of another kind comes before the next barrier.

use std::collections::HashMap;

use super::Monitor;
use super::causes::Causes;
use super::clock::Clock;
use super::line::{LINE_BYTES, Line};
use super::pieces::Group;
use crate::checking::sites::{AreaKind, Kind};

const MOST_LOGGED: usize = 1 << 16;

pub struct Shared {
    areas: Vec<Area>,
    lines: Vec<Line>,
    /// It changes at each barrier, and with it all that is older is forgotten.
    generation: u64,
    pub causes: Causes,
    /// What strong writes have released at each word.
    pub clocks: HashMap<u64, Clock>,
}

#[derive(Default)]
struct Area {
    unwritten_bytes: u32,
    generation: u64,
    /// The kind of all its accesses since the barrier, while those are in the log.
    quiet: Option<Kind>,
    log: Log,
}

#[derive(Default)]
pub struct Log {
    pub entries: Vec<Entry>,
    /// The offsets of the entries whose lanes differ.
    pub offsets: Vec<[u32; 32]>,
}

pub struct Entry {
    pub site: u32,
    pub warp: u32,
    pub time: u32,
    pub lanes: u32,
    /// If all its lanes have one.
    pub offset: Option<u32>,
}

impl Shared {
    pub fn new(monitor: &Monitor<'_>) -> Self {
        let lines = (monitor.sites.dynamic_offset + monitor.dynamic_bytes).div_ceil(LINE_BYTES);
        Self {
            areas: monitor.sites.areas.iter().map(|_| Area::default()).collect(),
            lines: (0..lines).map(|_| Line::default()).collect(),
            generation: 0,
            causes: Causes::default(),
            clocks: HashMap::new(),
        }
    }

    pub fn start(&mut self, monitor: &Monitor<'_>) {
        for (index, area) in monitor.sites.areas.iter().enumerate() {
            if let AreaKind::Shared | AreaKind::Dynamic = area.kind {
                let span = monitor.shared_span(index);
                self.areas[index].unwritten_bytes = (span.end - span.start) as u32;
            }
        }
        self.pass_barrier();
        self.causes.reset();
        self.clocks.clear();
    }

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

    /// Logs an access if that will do. If not, gives the log that must be tested before it.
    #[inline(always)]
    pub fn log(
        &mut self,
        area: usize,
        kind: Kind,
        entry: Entry,
        group: &Group,
    ) -> Result<(), Option<Log>> {
        let area = &mut self.areas[area];
        if std::mem::replace(&mut area.generation, self.generation) != self.generation {
            area.quiet = (!kind.is_store()).then_some(kind);
            area.log.entries.clear();
            area.log.offsets.clear();
        }
        if area.quiet != Some(kind) || area.log.entries.len() == MOST_LOGGED {
            return Err(area.quiet.take().map(|_| std::mem::take(&mut area.log)));
        }
        if entry.offset.is_none() {
            area.log.offsets.push(group.offsets);
        }
        area.log.entries.push(entry);
        Ok(())
    }

    /// Takes back the room of a log that has been tested.
    pub fn recycle(&mut self, area: usize, log: Log) {
        self.areas[area].log = log;
    }

    #[inline(always)]
    pub fn has_unwritten(&mut self, area: usize, group: &Group) -> bool {
        let mut is_any = false;
        if self.areas[area].unwritten_bytes > 0 {
            group.each_piece(|piece| {
                piece.each_span(|start, bytes| is_any |= self.causes.any(start as u32, bytes))
            });
        }
        is_any
    }

    #[inline(always)]
    pub fn mark_written(&mut self, area: usize, group: &Group) {
        let left = &mut self.areas[area].unwritten_bytes;
        if *left > 0 {
            group.each_piece(|piece| {
                piece.each_span(|start, bytes| *left -= self.causes.clear(start as u32, bytes))
            });
        }
    }

    pub fn spoil(&mut self, area: usize, byte: u64, cause: u32) {
        self.areas[area].unwritten_bytes += u32::from(self.causes.set(byte as u32, cause));
    }
}
