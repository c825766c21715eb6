//! Asynchronous copies to shared memory.
//!
//! One is made at once, but on a GPU it may land at any time until its thread waits for it. So
//! nothing may touch its words before that wait, and it then counts as a store again.

use super::line::{Judge, LINE_BYTES, Record};
use super::locate::Target;
use super::pieces::Piece;
use super::probe::{Probe, lanes, lanes_where};
use super::{Actor, Block, Fault, Monitor};
use crate::checking::sites::{Access, CopyStep, Kind, slot};

#[derive(Default)]
pub struct Copies {
    warps: Vec<Warp>,
    /// For each word of shared memory, who has a copy to it under way.
    copiers: Vec<Option<Actor>>,
}

#[derive(Default)]
struct Warp {
    /// How many groups each lane has committed.
    groups: [u32; 32],
    under_way: Vec<UnderWay>,
}

struct UnderWay {
    piece: Piece,
    site: u32,
    /// How many groups its lanes had committed before it.
    group: u32,
}

impl Copies {
    pub fn start(&mut self) {
        self.warps.clear();
        self.copiers.clear();
    }

    fn warp(&mut self, warp: u32) -> &mut Warp {
        self.warps.resize_with(self.warps.len().max(warp as usize + 1), Warp::default);
        &mut self.warps[warp as usize]
    }

    /// The copiers of the words that a lane of a piece touches.
    fn copiers(&mut self, piece: Piece, lane: u32) -> &mut [Option<Actor>] {
        let start = piece.address(lane) as usize;
        let words = start / 4..(start + piece.size as usize).div_ceil(4);
        self.copiers.resize(self.copiers.len().max(words.end), None);
        &mut self.copiers[words]
    }
}

impl Block {
    /// Tests an access to shared memory against the copies under way. If it is one, it joins them.
    #[inline(never)]
    pub(super) fn meet_copies(
        &mut self,
        monitor: &Monitor<'_>,
        probe: &Probe<'_>,
        access: &Access,
        target: Target<'_>,
        piece: Piece,
    ) {
        let found = lanes(piece.lanes).find_map(|lane| {
            let copier = match access.is_async {
                true => self.rival_copier(probe, access, piece, lane),
                false => self.copies.copiers(piece, lane).iter().flatten().next().copied(),
            };
            Some((copier?, lane))
        });
        if let Some((copier, lane)) = found {
            let (actors, spot) =
                ([copier, self.actor(probe, lane)], target.spot(piece.address(lane), access));
            self.report(monitor, Fault::CopyUnderWay, &actors, Some(spot));
        }
        if access.is_async {
            self.start_copy(probe, piece);
        }
    }

    /// Who is copying another value to a word of a lane's new copy. Either may land last.
    fn rival_copier(
        &mut self,
        probe: &Probe<'_>,
        access: &Access,
        piece: Piece,
        lane: u32,
    ) -> Option<Actor> {
        // A copy from a short source stores words of zeros, and then single bytes over them.
        if access.element_bytes != 4 {
            return None;
        }
        let address = piece.address(lane);
        let at = (address % u64::from(LINE_BYTES)) as usize;
        let words = self.shared.line(address).values[at..].as_chunks::<4>().0;
        let mut all = self.copies.copiers(piece, lane).iter().zip(words).zip(slot::VALUES..);
        all.find_map(|((copier, word), slot)| {
            copier.filter(|_| word != probe.element(slot, lane, 4))
        })
    }

    fn start_copy(&mut self, probe: &Probe<'_>, piece: Piece) {
        for lane in lanes(piece.lanes) {
            let copier = self.actor(probe, lane);
            self.copies.copiers(piece, lane).fill(Some(copier));
        }
        let (warp, mut rest) = (self.copies.warp(probe.warp), piece.lanes);
        while let Some(first) = lanes(rest).next() {
            let group = warp.groups[first as usize];
            let alike = rest & lanes_where(|lane| warp.groups[lane] == group);
            warp.under_way.push(UnderWay { piece: piece.only(alike), site: probe.site, group });
            rest &= !alike;
        }
    }

    #[inline(never)]
    pub(super) fn step_copies(&mut self, monitor: &Monitor<'_>, probe: &Probe<'_>, step: CopyStep) {
        let warp = self.copies.warp(probe.warp);
        let fewest_since = match step {
            CopyStep::Commit => {
                let groups = &mut warp.groups;
                return lanes(probe.lanes).for_each(|lane| {
                    groups[lane as usize] = groups[lane as usize].wrapping_add(1)
                });
            }
            CopyStep::Wait { groups_left } => u32::from(groups_left) + 1,
            CopyStep::WaitAll => 0,
        };
        let (groups, mut under_way) = (warp.groups, std::mem::take(&mut warp.under_way));
        under_way.retain_mut(|UnderWay { piece, site, group }| {
            let due = lanes_where(|lane| groups[lane].wrapping_sub(*group) >= fewest_since);
            self.land(monitor, probe.warp, *site, piece.only(probe.lanes & due));
            *piece = piece.only(!(probe.lanes & due));
            piece.lanes != 0
        });
        self.copies.warp(probe.warp).under_way = under_way;
    }

    fn land(&mut self, monitor: &Monitor<'_>, warp: u32, site: u32, piece: Piece) {
        lanes(piece.lanes).for_each(|lane| self.copies.copiers(piece, lane).fill(None));
        let has_releases = monitor.sites.has_releases;
        let judge = Judge { order: &self.order, has_releases, is_shared: true };
        for (start, bytes, who) in piece.lines() {
            let line = self.shared.line(start);
            let (new, values) =
                (Record::new(bytes, self.order.now(warp), who, site, Kind::Write), line.values);
            // Whatever came earlier was tested when the copy started, or while it was under way.
            line.touch(new, &judge, |byte| values[byte as usize], &mut Vec::new());
        }
    }
}
