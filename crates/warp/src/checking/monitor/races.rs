//! Takes the pieces of an access to the lines that they touch.

use super::line::{Judge, LINE_BYTES, Race, Record, Who, bytes_of};
use super::locate::{Memory, Target};
use super::order::Stamp;
use super::pieces::Piece;
use super::probe::{Probe, lanes};
use super::zone::Zone;
use super::{Actor, Block, Fault, Monitor};
use crate::checking::sites::{Access, Kind, slot};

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
        piece: Piece,
    ) {
        let (zone, kind) = (target.zone(), access.kind);
        if zone.is_none() && !matches!(target.memory, Memory::Shared(_)) {
            return;
        }
        if kind == Kind::Write
            && !access.is_in_step
            && piece.stride == 0
            && !piece.lanes.is_power_of_two()
        {
            self.compare_stores(monitor, probe, access, *target, piece);
        }
        if access.observes && zone.is_some() && (piece.stride, piece.lanes) == (0, probe.lanes) {
            self.observed.add(piece, self.order.now(probe.warp));
        }
        for part in piece.lines() {
            self.touch_line(monitor, probe, (access, kind), zone, part);
        }
    }

    /// Tests and records some bytes of the line at an address, which with no zone is in shared memory.
    #[inline(always)]
    pub(super) fn touch_line(
        &mut self,
        monitor: &Monitor<'_>,
        probe: &Probe<'_>,
        (access, kind): (&Access, Kind),
        zone: Option<&Zone>,
        (start, bytes, who): (u64, u128, Who),
    ) {
        let judge = Judge {
            order: &self.order,
            has_releases: monitor.sites.has_releases,
            is_shared: zone.is_none(),
        };
        let new = Record::new(bytes, self.order.now(probe.warp), who, probe.site, kind);
        let stored =
            move |byte: u32| probe.stored_byte(access, who.at(byte).ilog2(), byte % access.bytes());
        {
            let mut page;
            let line = match zone {
                Some(zone) => {
                    page = zone.page(start);
                    zone.line(&mut page, start, &mut self.spare)
                }
                None => self.shared.line(start),
            };
            line.touch(new, &judge, stored, &mut self.races);
            if kind.is_store() {
                keep_values(&mut line.values, probe, access, bytes, who);
            }
        }
        if !self.races.is_empty() {
            self.report_races(monitor, probe, access, start);
        }
    }

    /// Lanes that store to one address at once must store the same.
    #[inline(never)]
    fn compare_stores(
        &mut self,
        monitor: &Monitor<'_>,
        probe: &Probe<'_>,
        access: &Access,
        target: Target<'_>,
        piece: Piece,
    ) {
        let first = piece.lanes.trailing_zeros();
        let slots = (slot::VALUES..slot::VALUES + access.elements as usize)
            .filter(|it| probe.is_varying(*it));
        for slot in slots {
            let value = |lane| probe.element(slot, lane, access.element_bytes);
            if let Some(other) = lanes(piece.lanes).find(|lane| value(*lane) != value(first)) {
                let spot = target.spot(piece.address(first), access);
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
        probe: &Probe<'_>,
        access: &Access,
        line: u64,
    ) {
        self.races.retain(|race| !self.observed.excuses(race, line, &self.order));
        for Race { byte, accesses } in std::mem::take(&mut self.races) {
            let actors = accesses.map(|(record, lane)| {
                let Stamp { block, warp, .. } = record.stamp();
                Actor { block, rank: 32 * warp + lane, site: record.site() }
            });
            let mut held = None;
            let target = self.locate(monitor, probe, access, accesses[1].1, &mut held);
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
    {
        let from = &probe.slots.0[slot::VALUES][first.wrapping_add_signed(shift.into()) as usize..];
        if bytes == u128::MAX {
            return *values = from.as_chunks().0[0];
        }
        let to = &mut values[first as usize..];
        if first + count + bytes.leading_zeros() == LINE_BYTES {
            return to[..count as usize].copy_from_slice(&from[..count as usize]);
        }
        if size == 4 {
            let words = bytes >> first & STARTS[2];
            for (mut half, base) in [(words as u64, 0), ((words >> 64) as u64, 64)] {
                while half != 0 {
                    let at = base + half.trailing_zeros() as usize;
                    to[at..at + 4].copy_from_slice(&from[at..at + 4]);
                    half &= half - 1;
                }
            }
            return;
        }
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
