//! Takes an access through each test: its bounds, what it reads unwritten, and its races.

use std::sync::Arc;

use super::global::Object;
use super::locate::{Memory, Pointer, Target};
use super::pieces::Piece;
use super::probe::{Probe, lanes, lanes_where};
use super::{Block, Fault, Monitor, rows};
use crate::checking::sites::{Access, Kind, Scope, slot};
use crate::ir::Space;

/// Where a lane's byte of local memory is among its warp's.
#[inline(always)]
pub fn interleaved(offset: u64, lane: u32) -> u32 {
    (offset as u32 & !3) * 32 + 4 * lane + offset as u32 % 4
}

/// Gives `each` the parts of a piece of local memory.
#[inline(always)]
fn each_local_part(piece: Piece, mut each: impl FnMut(u32, u32)) {
    let first = piece.ends()[0];
    if (piece.stride, piece.lanes) == (0, u32::MAX)
        && (first | u64::from(piece.size)).is_multiple_of(4)
    {
        return each(interleaved(first, 0), 32 * piece.size);
    }
    for lane in lanes(piece.lanes) {
        let (mut at, end) = (piece.address(lane), piece.address(lane) + u64::from(piece.size));
        while at < end {
            let count = (end - at).min(4 - at % 4);
            each(interleaved(at, lane), count as u32);
            at += count;
        }
    }
}

impl Block {
    /// A block of the heap is kept in `held`.
    #[inline(always)]
    pub(super) fn locate<'a>(
        &self,
        monitor: &'a Monitor<'_>,
        probe: &Probe<'_>,
        access: &Access,
        lane: u32,
        held: &'a mut Option<Arc<Object>>,
    ) -> Target<'a> {
        let address = match access.space {
            Space::Generic => probe.long(slot::ADDRESS, lane),
            _ => probe.word(slot::ADDRESS, lane) as i32 as u64,
        };
        let (tag, local_base) = (probe.long(slot::TAG, lane), probe.long(slot::LOCAL_BASE, lane));
        monitor.locate(
            access,
            Pointer { address, tag, shared_base: self.shared_base, local_base },
            held,
        )
    }

    /// The first piece of some lanes, with addresses as a target counts them.
    #[cfg_attr(target_arch = "x86_64", target_feature(enable = "avx2,bmi1,bmi2,lzcnt,popcnt"))]
    #[inline]
    fn piece(&self, probe: &Probe<'_>, access: &Access, target: &Target<'_>, some: u32) -> Piece {
        let (sizes, all) = ([access.bytes(), access.alignment], &probe.slots.0[slot::ADDRESS]);
        if !probe.is_varying(slot::ADDRESS) {
            Piece::at(target.address, some, access.bytes())
        } else if access.space != Space::Generic {
            let own = |lane| probe.word(slot::ADDRESS, lane).into();
            Piece::first_of(some, sizes, own, |start, stride| rows::of_words(all, start, stride))
        } else if let Memory::Local = target.memory {
            let own = |lane: u32| {
                probe.long(slot::ADDRESS, lane).wrapping_sub(probe.long(slot::LOCAL_BASE, lane))
            };
            let matching = |start: u64, stride: u32| {
                lanes_where(|lane| {
                    own(lane as u32) == start.wrapping_add((lane as u32 * stride).into())
                })
            };
            Piece::first_of(some, sizes, own, matching)
        } else {
            let own = |lane| probe.long(slot::ADDRESS, lane);
            let matching = |start, stride| rows::of_longs(all, start, stride);
            let base = if let Memory::Shared(_) = target.memory { self.shared_base } else { 0 };
            Piece::first_of(some, sizes, own, matching).from(base)
        }
    }

    /// Judges some lanes, and gives those that must not make it.
    #[cfg_attr(target_arch = "x86_64", target_feature(enable = "avx2,bmi1,bmi2,lzcnt,popcnt"))]
    #[inline(never)]
    pub(super) fn access(
        &mut self,
        monitor: &Monitor<'_>,
        probe: &Probe<'_>,
        access: &Access,
        mut rest: u32,
    ) -> u32 {
        let (mut refused, excused) = (0, self.excused);
        if access.is_in_step {
            self.order.meet_in_warp(probe.warp, u32::MAX, true);
        }
        if access.is_quiet && !access.replaces && self.shared.is_all_written(monitor, probe, access)
        {
            return 0;
        }
        if let Some(scope) = access.releases {
            self.order.fence(
                probe.warp,
                probe.lanes,
                self.waits.are_all(probe.warp, probe.lanes),
                scope,
            );
        }
        while rest != 0 {
            let (first, mut held) = (rest.trailing_zeros(), None);
            let target = self.locate(monitor, probe, access, first, &mut held);
            if let Some(fault) = target.fault(access) {
                if excused >> first & 1 == 0 {
                    self.refuse(monitor, probe, access, (fault, first), target);
                }
                (rest, refused) = (rest & (rest - 1), refused | 1 << first);
                continue;
            }
            let mut alike = rest;
            if probe.is_varying(slot::TAG) {
                alike &= lanes_where(|lane| {
                    probe.long(slot::TAG, lane as u32) == probe.long(slot::TAG, first)
                });
            }
            while alike != 0 {
                let mut piece = self.piece(probe, access, &target, alike);
                if !target.allows(piece, access) {
                    if alike >> first & 1 == 0 {
                        break;
                    }
                    (piece, alike) = (Piece::at(target.address, 1 << first, piece.size), 0);
                }
                (rest, alike) = (rest & !piece.lanes, alike & !piece.lanes);
                if !access.kind.is_store() && self.has_unwritten(probe, target.memory, piece) {
                    self.read_unwritten(monitor, probe, access, target, piece);
                }
                if access.kind.is_store() || access.replaces {
                    self.mark_written(monitor, probe, target.memory, piece);
                }
                if monitor.sites.has_copies && matches!(target.memory, Memory::Shared(_)) {
                    self.meet_copies(monitor, probe, access, target, piece);
                }
                if !access.is_quiet {
                    self.find_races(monitor, probe, access, &target, piece);
                }
                if monitor.sites.has_releases
                    && matches!(access.kind, Kind::StrongWrite | Kind::Update)
                {
                    self.release(probe, target, piece);
                }
            }
        }
        refused
    }

    #[cold]
    fn refuse(
        &mut self,
        monitor: &Monitor<'_>,
        probe: &Probe<'_>,
        access: &Access,
        (fault, lane): (Fault, u32),
        target: Target<'_>,
    ) {
        self.report(
            monitor,
            fault,
            &[self.actor(probe, lane)],
            Some(target.spot(target.address, access)),
        );
    }

    #[inline(always)]
    pub(super) fn has_unwritten(
        &mut self,
        probe: &Probe<'_>,
        memory: Memory<'_>,
        piece: Piece,
    ) -> bool {
        match memory {
            Memory::Shared(area) => self.shared.has_unwritten(area, piece),
            Memory::Local => {
                let mut is_any = false;
                each_local_part(piece, |start, bytes| {
                    is_any |= self.locals[probe.warp as usize].any(start, bytes)
                });
                is_any
            }
            Memory::Global(object) => object
                .unwritten()
                .is_some_and(|bits| piece.spans().any(|(start, bytes)| bits.any(start, bytes))),
        }
    }

    #[inline(always)]
    pub(super) fn mark_written(
        &mut self,
        monitor: &Monitor<'_>,
        probe: &Probe<'_>,
        memory: Memory<'_>,
        piece: Piece,
    ) {
        match memory {
            Memory::Shared(area) => self.shared.mark_written(monitor, area, piece),
            Memory::Local => each_local_part(piece, |start, bytes| {
                _ = self.locals[probe.warp as usize].clear(start, bytes)
            }),
            Memory::Global(object) => {
                if let Some(bits) = object.unwritten() {
                    piece.spans().for_each(|(start, bytes)| bits.clear(start, bytes));
                }
            }
        }
    }

    /// A strong write leaves at its words what its thread has released. That is before the write, and
    /// a reader looks after its read, so no reader that saw the write can miss it.
    #[inline(never)]
    fn release(&mut self, probe: &Probe<'_>, target: Target<'_>, piece: Piece) {
        for lane in lanes(piece.lanes) {
            for (scope, block) in [(Scope::Block, Some(self.order.block)), (Scope::Device, None)] {
                for released in self.order.released(probe.warp, lane, scope).into_iter().flatten() {
                    for word in words(piece.address(lane), piece.size) {
                        match (target.memory, target.zone()) {
                            (Memory::Shared(_), _) if block.is_some() => {
                                self.shared.clocks.entry(word).or_default().join(released)
                            }
                            (_, Some(zone)) => zone
                                .page(word)
                                .clocks
                                .get_or_insert_default()
                                .entry((word, block))
                                .or_default()
                                .join(released),
                            _ => {}
                        }
                    }
                }
            }
        }
    }

    /// A strong read acquires with no fence, as CUDA's own samples count on.
    #[inline(never)]
    pub(super) fn acquire(&mut self, monitor: &Monitor<'_>, probe: &Probe<'_>, access: &Access) {
        for lane in lanes(probe.lanes) {
            let mut held = None;
            let target = self.locate(monitor, probe, access, lane, &mut held);
            for word in
                words(target.address, access.bytes()).filter(|_| target.fault(access).is_none())
            {
                let keys = [(word, Some(self.order.block)), (word, None)];
                let found = match (target.memory, target.zone().map(|zone| zone.page(word))) {
                    (Memory::Shared(_), _) => [self.shared.clocks.get(&word).cloned(), None],
                    (_, Some(page)) => keys.map(|key| page.clocks.as_ref()?.get(&key).cloned()),
                    _ => continue,
                };
                found
                    .iter()
                    .flatten()
                    .for_each(|clock| self.order.acquire(probe.warp, lane, clock));
            }
        }
    }
}

fn words(address: u64, bytes: u32) -> impl Iterator<Item = u64> {
    (address & !3..address.saturating_add(bytes.into())).step_by(4)
}
