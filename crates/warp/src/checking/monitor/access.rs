//! Takes an access through each test: its bounds, what it reads unwritten, and its races.

use super::locate::{Memory, Pointer, Target};
use super::pieces::Group;
use super::probe::{Probe, lanes, lanes_where};
use super::{Block, Fault, Monitor};
use crate::checking::sites::{Access, Kind, Scope, slot};
use crate::ir::Space;

/// A group's addresses are this near to its first.
const REACH: u64 = 1 << 30;

/// Where a lane's byte of local memory is among its warp's.
#[inline(always)]
pub fn interleaved(offset: u64, lane: u32) -> u32 {
    (offset as u32 & !3) * 32 + 4 * lane + offset as u32 % 4
}

/// Gives `each` the parts of a lane's bytes of local memory.
#[inline(always)]
fn each_local_part(group: &Group, mut each: impl FnMut(u32, u32)) {
    let first = group.address(group.lanes.trailing_zeros());
    let is_uniform = group.lanes & !lanes_where(|it| group.address(it as u32) == first) == 0;
    if is_uniform && group.lanes == u32::MAX && (first | u64::from(group.size)).is_multiple_of(4) {
        return each(interleaved(first, 0), 32 * group.size);
    }
    for lane in lanes(group.lanes) {
        let (mut at, end) = (group.address(lane), group.address(lane) + u64::from(group.size));
        while at < end {
            let count = (end - at).min(4 - at % 4);
            each(interleaved(at, lane), count as u32);
            at += count;
        }
    }
}

impl Block {
    #[inline(always)]
    pub(super) fn locate<'a>(
        &self,
        monitor: &'a Monitor<'_>,
        probe: &Probe<'_>,
        access: &Access,
        lane: u32,
    ) -> Target<'a> {
        let address = match access.space {
            Space::Generic => probe.long(slot::ADDRESS, lane),
            _ => probe.word(slot::ADDRESS, lane) as i32 as u64,
        };
        let (tag, local_base) = (probe.long(slot::TAG, lane), probe.long(slot::LOCAL_BASE, lane));
        monitor.locate(access, Pointer { address, tag, shared_base: self.shared_base, local_base })
    }

    /// Those of some lanes that may make their access in the same run as the first of them.
    #[inline(always)]
    fn group(
        &self,
        probe: &Probe<'_>,
        access: &Access,
        target: &Target<'_>,
        mut some: u32,
    ) -> Group {
        let (first, size) = (some.trailing_zeros(), access.bytes());
        if probe.is_varying(slot::TAG) {
            let tags = probe.longs(slot::TAG);
            some &= lanes_where(|lane| tags[lane] == tags[first as usize]);
        }
        let is_local = matches!(target.memory, Memory::Local);
        let skew = if is_local { 0 } else { access.alignment - 1 };
        if access.space != Space::Generic {
            let (offsets, start) = (probe.words(slot::ADDRESS), target.run.start as u32);
            let limit = target.run.end as u32 - size - start;
            if probe.is_varying(slot::ADDRESS) {
                some &= lanes_where(|lane| {
                    (offsets[lane].wrapping_sub(start) <= limit) & (offsets[lane] & skew == 0)
                });
            }
            return Group { base: 0, offsets, lanes: some, size };
        }
        let mut addresses = probe.longs(slot::ADDRESS);
        if is_local {
            let bases = probe.longs(slot::LOCAL_BASE);
            addresses = std::array::from_fn(|lane| addresses[lane].wrapping_sub(bases[lane]));
        } else if let Memory::Shared(_) = target.memory {
            addresses = addresses.map(|it| it.wrapping_sub(self.shared_base));
        }
        let start = target.run.start.max(target.address.saturating_sub(REACH));
        let limit = (target.run.end - u64::from(size)).min(target.address + REACH) - start;
        some &= lanes_where(|lane| {
            (addresses[lane].wrapping_sub(start) <= limit)
                & (addresses[lane] & u64::from(skew) == 0)
        });
        let base = if target.object().is_some() { start } else { 0 };
        Group {
            base,
            offsets: std::array::from_fn(|lane| addresses[lane].wrapping_sub(base) as u32),
            lanes: some,
            size,
        }
    }

    /// Gives the lanes that must not make it.
    #[inline(always)]
    pub(super) fn access(
        &mut self,
        monitor: &Monitor<'_>,
        probe: &Probe<'_>,
        access: &Access,
    ) -> u32 {
        let (mut rest, mut refused, excused) = (probe.lanes, 0, std::mem::take(&mut self.excused));
        if let Some(tail) = access.tail {
            self.waits.reach_tail(tail, probe);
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
            let first = rest.trailing_zeros();
            let target = self.locate(monitor, probe, access, first);
            if let Some(fault) = target.fault(access) {
                if excused >> first & 1 == 0 {
                    self.refuse(monitor, probe, access, (fault, first), &target);
                }
                (rest, refused) = (rest & (rest - 1), refused | 1 << first);
                continue;
            }
            let group = self.group(probe, access, &target, rest);
            rest &= !group.lanes;
            let replaces = access.kind.is_store() || access.replaces;
            if !access.kind.is_store() && self.has_unwritten(probe, &target, &group) {
                self.read_unwritten(monitor, probe, access, &target, &group);
            }
            if replaces {
                self.mark_written(probe, &target, &group);
            }
            self.find_races(monitor, probe, access, &target, &group);
            if monitor.sites.has_releases && matches!(access.kind, Kind::StrongWrite | Kind::Update)
            {
                self.release(probe, &target, &group);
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
        target: &Target<'_>,
    ) {
        self.report(
            monitor,
            fault,
            &[self.actor(probe, lane)],
            Some(target.spot(target.address, access)),
        );
    }

    #[inline(always)]
    fn has_unwritten(&mut self, probe: &Probe<'_>, target: &Target<'_>, group: &Group) -> bool {
        let mut is_any = false;
        match (&target.memory, target.object()) {
            (Memory::Shared(area), _) => return self.shared.has_unwritten(*area, group),
            (_, None) => each_local_part(group, |start, bytes| {
                is_any |= self.locals[probe.warp as usize].any(start, bytes)
            }),
            (_, Some(object)) => {
                if let Some(bits) =
                    object.unwritten.as_ref().filter(|_| object.may_have_unwritten())
                {
                    group.each_piece(|piece| {
                        piece.each_span(|start, bytes| is_any |= bits.any(start, bytes))
                    });
                }
            }
        }
        is_any
    }

    #[inline(always)]
    fn mark_written(&mut self, probe: &Probe<'_>, target: &Target<'_>, group: &Group) {
        match (&target.memory, target.object()) {
            (Memory::Shared(area), _) => self.shared.mark_written(*area, group),
            (_, None) => each_local_part(group, |start, bytes| {
                _ = self.locals[probe.warp as usize].clear(start, bytes)
            }),
            (_, Some(object)) => {
                if let Some(bits) =
                    object.unwritten.as_ref().filter(|_| object.may_have_unwritten())
                {
                    group.each_piece(|piece| {
                        piece.each_span(|start, bytes| bits.clear(start, bytes))
                    });
                }
            }
        }
    }

    /// A strong write leaves at its words what its thread has released. That is before the write, and
    /// a reader looks after its read, so no reader that saw the write can miss it.
    #[inline(never)]
    fn release(&mut self, probe: &Probe<'_>, target: &Target<'_>, group: &Group) {
        for lane in lanes(group.lanes) {
            for (scope, block) in [(Scope::Block, Some(self.order.block)), (Scope::Device, None)] {
                for released in self.order.released(probe.warp, lane, scope).into_iter().flatten() {
                    for word in words(group.address(lane), group.size) {
                        match (&target.memory, target.object().and_then(|it| it.zone.as_ref())) {
                            (Memory::Shared(_), _) if block.is_some() => {
                                self.shared.clocks.entry(word).or_default().join(released)
                            }
                            (_, Some(zone)) => zone.with_page(word, |page, _| {
                                page.clocks.entry((word, block)).or_default().join(released)
                            }),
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
            let target = self.locate(monitor, probe, access, lane);
            for word in
                words(target.address, access.bytes()).filter(|_| target.fault(access).is_none())
            {
                let keys = [(word, Some(self.order.block)), (word, None)];
                let found = match (&target.memory, target.object().and_then(|it| it.zone.as_ref()))
                {
                    (Memory::Shared(_), _) => [self.shared.clocks.get(&word).cloned(), None],
                    (_, Some(zone)) => zone
                        .with_page(word, |page, _| keys.map(|key| page.clocks.get(&key).cloned())),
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
