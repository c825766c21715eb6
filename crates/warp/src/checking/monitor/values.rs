//! Values that nothing wrote: where they are read, where they are stored, and where they matter.

use std::sync::atomic::Ordering::Relaxed;

use super::access::interleaved;
use super::locate::{Memory, Target};
use super::pieces::Piece;
use super::probe::{Probe, lanes};
use super::{Actor, Block, Fault, Monitor, Spot, Usage};
use crate::abi::Slots;
use crate::checking::sites::{Access, Event, Kind, Undefined, slot};
use crate::checking::tags::{self, COPIED};

/// Past this many reads in a block, a cause names only its site.
const MOST_READS: usize = 1 << 16;

#[derive(Default)]
pub struct Values {
    /// The block's reads of unwritten memory.
    reads: Vec<(Actor, Spot)>,
    /// What the running probe gives: for each element, the lanes' causes and then their bits.
    results: Vec<[u8; Slots::BYTES]>,
}

impl Values {
    pub fn start(&mut self) {
        self.reads.clear();
    }

    /// Moves the results of a probe to its slots, and says whether it has any.
    #[inline(always)]
    pub fn hand_over(&mut self, slots: &mut Slots, access: &Access) -> bool {
        let has_any = !self.results.is_empty();
        if has_any {
            slots.0[..2 * access.elements as usize].copy_from_slice(&self.results);
            self.results.clear();
        }
        has_any
    }
}

impl Block {
    /// The cause of an unwritten byte, which is 0 unless it was copied there.
    fn cause_at(
        &self,
        probe: &Probe<'_>,
        target: &Target<'_>,
        address: u64,
        lane: u32,
    ) -> Option<u32> {
        match (&target.memory, target.object()) {
            (Memory::Shared(_), _) => self.shared.causes.get(address as u32),
            (_, None) => self.locals[probe.warp as usize].get(interleaved(address, lane)),
            (_, Some(object)) => object.unwritten.as_ref()?.any(address, 1).then_some(0),
        }
    }

    fn spoil_byte(
        &mut self,
        monitor: &Monitor<'_>,
        probe: &Probe<'_>,
        target: &Target<'_>,
        address: u64,
        lane: u32,
        cause: u32,
    ) {
        match (&target.memory, target.object()) {
            (Memory::Shared(area), _) => self.shared.spoil(monitor, *area, address, cause),
            (_, None) => {
                _ = self.locals[probe.warp as usize].set(interleaved(address, lane), cause)
            }
            (_, Some(object)) => {
                object.unwritten.iter().for_each(|bits| bits.set(address));
                object.has_unwritten.store(true, Relaxed);
            }
        }
    }

    #[cold]
    pub(super) fn read_unwritten(
        &mut self,
        monitor: &Monitor<'_>,
        probe: &Probe<'_>,
        access: &Access,
        target: Target<'_>,
        piece: Piece,
    ) {
        let target = &target;
        let part = access.element_bytes as usize;
        self.values.results.resize(2 * access.elements as usize, [0; _]);
        for (lane, index) in lanes(piece.lanes)
            .flat_map(|lane| (0..access.elements as usize).map(move |it| (lane, it)))
        {
            let (start, mut cause, mut bits) =
                (piece.address(lane) + (index * part) as u64, None, [0; 8]);
            for (address, bits) in (start..).zip(&mut bits[..part]) {
                if let Some(own) = self.cause_at(probe, target, address, lane) {
                    (cause, *bits) = (cause.max(Some(own)), u8::MAX);
                }
            }
            let Some(mut cause) = cause.filter(|_| !(access.is_loose && bits[..part].contains(&0)))
            else {
                continue;
            };
            let (actor, reads) = (self.actor(probe, lane), &mut self.values.reads);
            if cause == 0 && reads.len() < MOST_READS {
                cause = tags::cause(monitor.sites.sites.len() + reads.len()) | COPIED;
                reads.push((actor, target.spot(start, access)));
            } else if cause == 0 {
                cause = tags::cause(probe.site as usize) | COPIED;
            }
            let results = &mut self.values.results[2 * index..];
            results[0][4 * lane as usize..][..4].copy_from_slice(&cause.to_ne_bytes());
            results[1][part * lane as usize..][..part].copy_from_slice(&bits[..part]);
            if access.kind == Kind::Update && !access.replaces {
                self.store_unwritten(
                    monitor,
                    probe,
                    target,
                    (start, lane),
                    cause & !COPIED,
                    &bits[..part],
                );
            }
        }
    }

    #[cold]
    pub(super) fn spoil(&mut self, monitor: &Monitor<'_>, probe: &Probe<'_>, access: &Access) {
        for lane in lanes(probe.lanes) {
            let mut held = None;
            let target = self.locate(monitor, probe, access, lane, &mut held);
            for index in (0..access.elements).filter(|_| target.fault(access).is_none()) {
                let (slot, start) = (
                    slot::VALUES + 2 * index as usize,
                    target.address + u64::from(index * access.element_bytes),
                );
                let bits = probe.element(slot + 1, lane, access.element_bytes);
                self.store_unwritten(
                    monitor,
                    probe,
                    &target,
                    (start, lane),
                    probe.word(slot, lane),
                    bits,
                );
            }
        }
    }

    /// A byte counts as written if any of its bits is, so that a bit-field can be set.
    fn store_unwritten(
        &mut self,
        monitor: &Monitor<'_>,
        probe: &Probe<'_>,
        target: &Target<'_>,
        (start, lane): (u64, u32),
        cause: u32,
        bits: &[u8],
    ) {
        if cause != 0 && cause & COPIED == 0 && target.object().is_some() {
            self.blame(monitor, cause, self.actor(probe, lane), Usage::Result);
            // Once is enough.
            let unwritten = target.object().and_then(|it| it.unwritten.as_ref());
            return unwritten.iter().for_each(|it| it.clear(start, bits.len() as u32));
        }
        for (address, _) in (start..).zip(bits).filter(|it| cause != 0 && *it.1 == u8::MAX) {
            self.spoil_byte(monitor, probe, target, address, lane, cause);
        }
    }

    #[cold]
    pub(super) fn blame(&mut self, monitor: &Monitor<'_>, cause: u32, user: Actor, usage: Usage) {
        let (sites, number) = (monitor.sites, tags::number_of_cause(cause));
        let Some(site) = sites.sites.get(number) else {
            if let Some(&(reader, spot)) = self.values.reads.get(number - sites.sites.len()) {
                self.report(monitor, Fault::Unwritten(usage), &[reader, user], Some(spot));
            }
            return;
        };
        let source = Actor { site: number as u32, ..user };
        let fault = match site.event {
            Event::Undefined(Undefined::Variable) => {
                Fault::Unset(sites.declared_name(source.site), usage)
            }
            Event::Undefined(Undefined::AbsentLane) => Fault::AbsentLane(usage),
            Event::Undefined(Undefined::DivisionByZero) => Fault::DivisionByZero(usage),
            _ => Fault::Unwritten(usage),
        };
        self.report(monitor, fault, &[source, user], None);
    }
}
