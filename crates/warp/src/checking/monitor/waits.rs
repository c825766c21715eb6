//! Barriers and warp operations: who came to them, and what they order.
//!
//! A thread that has exited need not come. One that goes around a wait, and then stores at the same
//! place as those that came, had not exited.

use super::probe::{Probe, lanes, lanes_where};
use super::{Actor, Block, Fault, Monitor};
use crate::checking::sites::{Event, Role, Site};

/// A mask for each warp of a block.
type Threads = [u32; 32];

pub struct Waits {
    all: Threads,
    at_barrier: Threads,
    /// The first to come to the barrier.
    first: Option<Actor>,
    /// The lanes whose exchange another fragment has already told of.
    told: Threads,
    /// The lanes that may be waiting at an exchange or a barrier that counts.
    waiting: Vec<(Actor, u32)>,
    absences: Vec<Absence>,
    /// The lanes that some exchange has missed.
    missed: Threads,
    /// The threads that have come to each store that no wait can follow.
    tails: Vec<Threads>,
}

/// A wait that some threads did not come to.
struct Absence {
    site: u32,
    came: Threads,
    missing: Threads,
    /// For an exchange, the mask that names them.
    members: Option<u32>,
}

impl Waits {
    pub fn new(monitor: &Monitor<'_>) -> Self {
        let all = std::array::from_fn(|warp| {
            lanes_where(|lane| 32 * warp + lane < monitor.threads as usize)
        });
        let tails = vec![[0; 32]; monitor.sites.tails as usize];
        let (at_barrier, first, told, waiting, absences, missed) = Default::default();
        Self { all, at_barrier, first, told, waiting, absences, missed, tails }
    }

    pub fn start(&mut self) {
        (self.at_barrier, self.first, self.told, self.missed) = Default::default();
        self.waiting.clear();
        self.absences.clear();
        self.tails.fill([0; 32]);
    }

    #[inline(always)]
    pub fn are_all(&self, warp: u32, lanes: u32) -> bool {
        self.all[warp as usize % 32] & !lanes == 0
    }

    /// A lane that was at the barrier can run only once all have come.
    #[inline(always)]
    pub fn has_passed_barrier(&self, warp: u32, lanes: u32) -> bool {
        self.at_barrier[warp as usize % 32] & lanes != 0
    }

    #[inline(always)]
    pub fn reach_tail(&mut self, tail: u32, probe: &Probe<'_>) {
        self.tails[tail as usize][probe.warp as usize % 32] |= probe.lanes;
    }

    fn absence(&mut self, site: u32, members: Option<u32>) -> &mut Absence {
        let index = self.absences.iter().position(|it| it.site == site).unwrap_or_else(|| {
            self.absences.push(Absence { site, came: [0; 32], missing: [0; 32], members });
            self.absences.len() - 1
        });
        &mut self.absences[index]
    }

    #[inline(always)]
    fn stop_waiting(&mut self, probe: &Probe<'_>) {
        self.waiting.retain_mut(|(actor, lanes)| {
            *lanes &= if actor.rank / 32 == probe.warp { !probe.lanes } else { u32::MAX };
            *lanes != 0
        });
    }
}

/// The lowest thread of both.
fn first_of(a: &Threads, b: &Threads) -> Option<u32> {
    (0..32)
        .find(|warp| a[*warp] & b[*warp] != 0)
        .map(|warp| 32 * warp as u32 + (a[warp] & b[warp]).trailing_zeros())
}

impl Block {
    #[inline(always)]
    pub(super) fn barrier(&mut self, monitor: &Monitor<'_>, probe: &Probe<'_>) {
        self.waits.at_barrier[probe.warp as usize % 32] |= probe.lanes;
        let own = self.actor(probe, probe.lanes.trailing_zeros());
        let first = *self.waits.first.get_or_insert(own);
        if first.site != own.site {
            self.compare_barriers(monitor, first, own);
        }
        self.reappear(monitor, probe);
    }

    /// A compiler may have copied one barrier, and PTX lets whole warps be at different ones.
    #[cold]
    fn compare_barriers(&mut self, monitor: &Monitor<'_>, first: Actor, own: Actor) {
        let places = [first, own].map(|it| monitor.sites.place(it.site));
        let differ = match places.iter().all(|it| it.is_exact) {
            true => places[0].lines != places[1].lines,
            false => first.rank / 32 == own.rank / 32 && places[0].ptx_line != places[1].ptx_line,
        };
        if differ && places.iter().all(|it| it.role == Role::Barrier { is_aligned: true }) {
            self.report(monitor, Fault::BarriersDiffer, &[first, own], None);
        }
    }

    #[inline(never)]
    pub(super) fn pass_barrier(&mut self, monitor: &Monitor<'_>) {
        let waits = &mut self.waits;
        let came = std::mem::take(&mut waits.at_barrier);
        if let Some(first) = waits.first.take()
            && came.iter().zip(&waits.all).fold(0, |missing, (came, all)| missing | came ^ all) != 0
            && monitor.sites.place(first.site).role == (Role::Barrier { is_aligned: true })
        {
            let missing = std::array::from_fn(|warp| waits.all[warp] & !came[warp]);
            let absence = waits.absence(first.site, None);
            (absence.came, absence.missing) = (came, missing);
        }
        self.order.meet_in_block();
        self.shared.pass_barrier();
    }

    #[inline(never)]
    pub(super) fn arrive(&mut self, monitor: &Monitor<'_>, probe: &Probe<'_>, waits: bool) {
        let (first, are_all) =
            (probe.lanes.trailing_zeros(), self.waits.are_all(probe.warp, probe.lanes));
        let barrier = (probe.word(0, first) as usize % 16, probe.word(1, first));
        self.order.arrive(barrier, (probe.warp, probe.lanes), are_all, waits);
        if waits {
            self.waits.waiting.push((self.actor(probe, first), probe.lanes));
        }
        self.reappear(monitor, probe);
    }

    #[inline(never)]
    pub(super) fn leave(&mut self, probe: &Probe<'_>) {
        self.order.leave(
            probe.word(0, probe.lanes.trailing_zeros()) as usize % 16,
            probe.warp,
            probe.lanes,
        );
        self.waits.stop_waiting(probe);
    }

    #[inline(always)]
    pub(super) fn await_members(&mut self, monitor: &Monitor<'_>, probe: &Probe<'_>) {
        let members = probe.words(0);
        let outside = probe.lanes & lanes_where(|lane| members[lane] >> lane & 1 == 0);
        if let Some(lane) = lanes(outside).next() {
            self.report(
                monitor,
                Fault::OutsideMask(members[lane as usize]),
                &[self.actor(probe, lane)],
                None,
            );
        }
        self.waits.waiting.push((self.actor(probe, probe.lanes.trailing_zeros()), probe.lanes));
    }

    /// Every warp operation orders its members' accesses, since on a GPU they are in step there.
    #[inline(always)]
    pub(super) fn exchange(&mut self, monitor: &Monitor<'_>, probe: &Probe<'_>) {
        let warp = probe.warp as usize % 32;
        self.waits.stop_waiting(probe);
        self.reappear(monitor, probe);
        let mut rest = probe.lanes & !self.waits.told[warp];
        self.waits.told[warp] &= !probe.lanes;
        while rest != 0 {
            let first = rest.trailing_zeros();
            let (members, present, mut alike) =
                (probe.word(0, first), probe.word(1, first), probe.lanes);
            if probe.is_varying(0) {
                let masks = probe.words(0);
                alike &= lanes_where(|lane| masks[lane] == members);
                if let Some(other) = lanes(members & probe.lanes & !alike).next() {
                    let fault = Fault::MasksDiffer([members, masks[other as usize]]);
                    self.report(
                        monitor,
                        fault,
                        &[first, other].map(|it| self.actor(probe, it)),
                        None,
                    );
                }
            }
            let (came, missing) = (members & present, members & !present & self.waits.all[warp]);
            if missing != 0 {
                let absence = self.waits.absence(probe.site, Some(members));
                absence.came[warp] |= came;
                absence.missing[warp] |= missing;
                self.waits.missed[warp] |= missing;
            }
            self.waits.told[warp] |= came & !probe.lanes;
            self.order.meet_in_warp(probe.warp, came, self.waits.are_all(probe.warp, came));
            rest &= !alike;
        }
    }

    /// A lane that an exchange missed, and that is now at a wait, had not exited.
    #[inline(always)]
    fn reappear(&mut self, monitor: &Monitor<'_>, probe: &Probe<'_>) {
        let warp = probe.warp as usize % 32;
        if let Some(lane) = lanes(self.waits.missed[warp] & probe.lanes).next()
            && let Some(absence) =
                self.waits.absences.iter().find(|it| it.missing[warp] >> lane & 1 == 1)
        {
            let waiter = Actor {
                site: absence.site,
                ..self.actor(probe, absence.came[warp].trailing_zeros() % 32)
            };
            let fault = Fault::NeverArrives(absence.members.unwrap_or_default());
            self.report(monitor, fault, &[waiter, self.actor(probe, lane)], None);
        }
    }

    /// Ends the block, whose threads have all exited.
    pub fn finish(&mut self, monitor: &Monitor<'_>) {
        let (block, sites) = (self.order.block, &monitor.sites.sites);
        for Absence { site, came, missing, members } in std::mem::take(&mut self.waits.absences) {
            let found = (0..).zip(&self.waits.tails).find_map(|(tail, reached)| {
                // A lane that came to some exchanges of a loop is no witness against itself.
                let others = std::array::from_fn(|warp| came[warp] & !missing[warp]);
                Some((tail, first_of(reached, &others)?, first_of(reached, &missing)?))
            });
            if let Some((tail, waiter, absent)) = found {
                let is_it = |it: &Site| matches!(it.event, Event::Access(access) if access.tail == Some(tail));
                let store = sites.iter().position(is_it).expect("a tail is a site") as u32;
                let actors = [
                    Actor { block, rank: waiter, site },
                    Actor { block, rank: absent, site: store },
                ];
                self.report(
                    monitor,
                    members.map_or(Fault::BarrierSkipped, Fault::NeverArrives),
                    &actors,
                    None,
                );
            }
        }
    }

    /// Ends the block, whose threads wait for each other as `why` says.
    pub fn stick(&mut self, monitor: &Monitor<'_>, why: &str) {
        let own = |(actor, lanes): &(Actor, u32)| Actor {
            rank: actor.rank & !31 | lanes.trailing_zeros(),
            ..*actor
        };
        let actors =
            Vec::from_iter(self.waits.waiting.iter().map(own).chain(self.waits.first).take(2));
        let is_of_warp = actors
            .iter()
            .any(|it| matches!(monitor.sites.sites[it.site as usize].event, Event::Await));
        self.report(monitor, Fault::Stuck { why: why.into(), is_of_warp }, &actors, None);
    }
}
