//! Takes the pieces of an access to the lines that they touch.

use super::line::{Judge, LINE_BYTES, Line, Race, Record, Who, bytes_of};
use super::locate::{Memory, Target};
use super::order::Stamp;
use super::pieces::Group;
use super::probe::{Probe, lanes};
use super::shared::{Entry, Log};
use super::{Actor, Block, Fault, Monitor};
use crate::checking::sites::{Access, Event, Kind, slot};

/// For each size of an access, the bytes of a line at which it can start.
const STARTS: [u128; 7] = {
    let (mut all, mut log) = ([0; 7], 0);
    while log < all.len() {
        all[log] = u128::MAX / (u128::MAX >> (128 - (1 << log)));
        log += 1;
    }
    all
};

impl Block {
    #[inline(always)]
    pub(super) fn find_races(
        &mut self,
        monitor: &Monitor<'_>,
        probe: &Probe<'_>,
        access: &Access,
        target: &Target<'_>,
        group: &Group,
    ) {
        let (Probe { site, warp, .. }, time) = (*probe, self.order.time);
        if let Memory::Shared(area) = target.memory {
            let offset = (!probe.is_varying(slot::ADDRESS)).then_some(group.offsets[0]);
            match self.shared.log(
                area,
                access.kind,
                Entry { site, warp, time, lanes: group.lanes, offset },
                group,
            ) {
                Ok(()) => return,
                Err(Some(log)) => self.replay(monitor, area, log),
                Err(None) => {}
            }
        } else if target.object().is_none_or(|it| it.zone.is_none()) {
            return;
        }
        let (stamp, kind) = (Stamp { block: self.order.block, warp, time }, access.kind);
        let zone = target.object().and_then(|it| it.zone.as_deref());
        group.each_piece(|piece| {
            if kind == Kind::Write && piece.stride == 0 && !piece.lanes.is_power_of_two() {
                self.compare_stores(monitor, probe, access, target, (piece.lanes, group));
            }
            piece.each_line(|start, bytes, who| {
                let judge = Judge {
                    order: &self.order,
                    has_releases: monitor.sites.has_releases,
                    is_shared: zone.is_none(),
                };
                let stored = |byte: u32| {
                    probe.stored_byte(access, who.at(byte).ilog2(), byte % access.bytes())
                };
                let mut touch = |line: &mut Line| {
                    line.touch(
                        Record::new(bytes, stamp, who, site, kind),
                        &judge,
                        &stored,
                        &mut self.races,
                    );
                    if kind.is_store() {
                        keep_values(&mut line.values, probe, access, bytes, who);
                    }
                };
                match zone {
                    Some(zone) => zone.with_page(start, |page, index| touch(page.line(index))),
                    None => touch(self.shared.line(start)),
                }
                if !self.races.is_empty() {
                    self.report_races(monitor, access, target, start);
                }
            });
        });
    }

    /// Records the accesses of a log, which cannot race with each other.
    #[inline(never)]
    fn replay(&mut self, monitor: &Monitor<'_>, area: usize, log: Log) {
        let judge =
            Judge { order: &self.order, has_releases: monitor.sites.has_releases, is_shared: true };
        let mut lists = log.offsets.iter().copied();
        for &Entry { site, warp, time, lanes, offset } in &log.entries {
            let Event::Access(access) = monitor.sites.sites[site as usize].event else { continue };
            let offsets =
                offset.map(|it| [it; 32]).or_else(|| lists.next()).expect("it was logged");
            let stamp = Stamp { block: self.order.block, warp, time };
            Group { base: 0, offsets, lanes, size: access.bytes() }.each_piece(|piece| {
                piece.each_line(|start, bytes, who| {
                    let record = Record::new(bytes, stamp, who, site, access.kind);
                    self.shared.line(start).touch(record, &judge, &|_| 0, &mut self.races);
                });
            });
        }
        self.shared.recycle(area, log);
    }

    /// Lanes that store to one address at once must store the same.
    #[inline(never)]
    fn compare_stores(
        &mut self,
        monitor: &Monitor<'_>,
        probe: &Probe<'_>,
        access: &Access,
        target: &Target<'_>,
        (some, group): (u32, &Group),
    ) {
        let first = some.trailing_zeros();
        let slots = (slot::VALUES..slot::VALUES + access.elements as usize)
            .filter(|it| probe.is_varying(*it));
        for slot in slots {
            let value = |lane| probe.element(slot, lane, access.element_bytes);
            if let Some(other) = lanes(some).find(|lane| value(*lane) != value(first)) {
                let spot = target.spot(group.address(first), access);
                return self.report(
                    monitor,
                    Fault::Race,
                    &[first, other].map(|it| self.actor(probe, it)),
                    Some(spot),
                );
            }
        }
    }

    #[cold]
    fn report_races(
        &mut self,
        monitor: &Monitor<'_>,
        access: &Access,
        target: &Target<'_>,
        line: u64,
    ) {
        for Race { byte, accesses } in std::mem::take(&mut self.races) {
            let actors = accesses.map(|(record, lane)| {
                let Stamp { block, warp, .. } = record.stamp();
                Actor { block, rank: 32 * warp + lane, site: record.site() }
            });
            let element = line + u64::from(byte - byte % access.element_bytes);
            self.report(monitor, Fault::Race, &actors, Some(target.spot(element, access)));
        }
    }
}

#[inline(always)]
fn keep_values(
    values: &mut [u8; LINE_BYTES as usize],
    probe: &Probe<'_>,
    access: &Access,
    bytes: u128,
    who: Who,
) {
    let (first, size, part) =
        (bytes.trailing_zeros(), access.bytes(), access.element_bytes as usize);
    let count = bytes.count_ones();
    if let Who::Spread { shift, stride } = who
        && u32::from(stride) == access.element_bytes
        && probe.is_varying(slot::VALUES)
        && first + count + bytes.leading_zeros() == LINE_BYTES
    {
        let from = &probe.slots.0[slot::VALUES][first.wrapping_add_signed(shift.into()) as usize..];
        return values[first as usize..][..count as usize].copy_from_slice(&from[..count as usize]);
    }
    for start in bytes_of(bytes & STARTS[size.ilog2() as usize]) {
        let lane = who.at(start).ilog2();
        for index in 0..access.elements as usize {
            let from = probe.element(slot::VALUES + index, lane, access.element_bytes);
            match &mut values[start as usize + index * part..][..part] {
                to @ [_, _, _, _] => to.copy_from_slice(from),
                to => to.iter_mut().zip(from).for_each(|(to, from)| *to = *from),
            }
        }
    }
}
