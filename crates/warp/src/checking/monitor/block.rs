//! What the monitor keeps for a running block, and where each probe goes.

use std::collections::HashSet;
use std::mem::Discriminant;

use super::causes::Causes;
use super::copies::Copies;
use super::observed::Observed;
use super::order::Order;
use super::probe::{Probe, lanes};
use super::shared::Shared;
use super::values::Values;
use super::waits::Waits;
use super::zone::Spare;
use super::{Actor, Fault, Finding, Monitor, Spot, Usage};
use crate::abi::{Answer, Slots};
use crate::checking::sites::{Access, Event};

/// How many probes pass between two looks at whether the launch should stop.
const PROBES_PER_LOOK: u32 = 1 << 14;

/// The monitor's state for one block at a time. It belongs to one launch.
pub struct Block {
    pub(super) order: Order,
    pub(super) observed: Observed,
    pub(super) shared: Shared,
    pub(super) shared_base: u64,
    /// For each warp. The lanes' words are interleaved.
    pub(super) locals: Vec<Causes>,
    pub(super) copies: Copies,
    pub(super) values: Values,
    pub(super) waits: Waits,
    pub(super) races: Vec<super::line::Race>,
    pub(super) spare: Spare,
    /// The lanes whose next address has been reported already.
    pub(super) excused: u32,
    reported: HashSet<(Discriminant<Fault>, u32, u32)>,
    probes_left: u32,
}

impl Block {
    /// A state with no block.
    pub fn new(monitor: &Monitor<'_>) -> Self {
        Self {
            order: Order::default(),
            observed: Observed::default(),
            shared: Shared::new(monitor),
            shared_base: 0,
            locals: (0..monitor.threads.div_ceil(32)).map(|_| Causes::default()).collect(),
            copies: Copies::default(),
            values: Values::default(),
            waits: Waits::new(monitor),
            races: Vec::new(),
            spare: Spare::default(),
            excused: 0,
            reported: HashSet::new(),
            probes_left: PROBES_PER_LOOK,
        }
    }

    /// Goes on to a block, whose shared memory starts at an address.
    pub fn start(&mut self, monitor: &Monitor<'_>, block: u32, shared_base: usize) {
        self.order.start(block, self.locals.len());
        self.shared.start(monitor);
        self.locals.iter_mut().for_each(Causes::reset);
        self.observed.start();
        self.copies.start();
        self.values.start();
        self.waits.start();
        self.shared_base = shared_base as u64;
    }

    /// Whether the block has waited more often than can be counted, which stops the launch.
    pub fn is_out_of_time(&self) -> bool {
        self.order.time > u32::MAX - 32 * PROBES_PER_LOOK
    }

    /// What [`Context::written`](crate::abi::Context::written) must be after a probe.
    #[inline]
    pub fn written(&self) -> u64 {
        self.shared.written
    }

    /// Answers [`Context::probe`](crate::abi::Context::probe).
    ///
    /// # Safety
    /// The processor has what the warp form needs.
    #[cfg_attr(target_arch = "x86_64", target_feature(enable = "avx2,bmi1,bmi2,lzcnt,popcnt"))]
    pub fn probe(
        &mut self,
        monitor: &Monitor<'_>,
        (site, warp): (u32, u32),
        (lanes, varying): (u32, u32),
        slots: &mut Slots,
    ) -> Answer {
        self.probes_left -= 1;
        if self.probes_left == 0 && self.should_stop(monitor) {
            return Answer::STOP;
        }
        if self.waits.has_passed_barrier(warp, lanes) {
            self.pass_barrier(monitor);
        }
        let probe = Probe { site, warp, lanes, varying, slots };
        match &monitor.sites.sites[site as usize].event {
            Event::Access(access) => {
                let refused = u64::from(self.judge(monitor, &probe, access));
                let has_results = self.values.hand_over(slots, access);
                return Answer(refused | if has_results { Answer::HAS_RESULTS.0 } else { 0 });
            }
            Event::Barrier => self.barrier(monitor, &probe),
            Event::Spin => return self.spin(monitor, &probe),
            event => self.follow(monitor, &probe, event),
        }
        Answer::default()
    }

    #[cold]
    fn should_stop(&mut self, monitor: &Monitor<'_>) -> bool {
        self.probes_left = PROBES_PER_LOOK;
        monitor.has_enough() || self.is_out_of_time()
    }

    #[cfg_attr(target_arch = "x86_64", target_feature(enable = "avx2,bmi1,bmi2,lzcnt,popcnt"))]
    #[inline]
    fn judge(&mut self, monitor: &Monitor<'_>, probe: &Probe<'_>, access: &Access) -> u32 {
        if let Some(tail) = access.tail {
            self.waits.reach_tail(tail, probe);
        }
        let rest = match access.is_usual {
            true => self.access_densely(monitor, probe, access),
            false => probe.lanes,
        };
        let is_done = access.is_usual && rest == 0;
        let refused = if is_done { 0 } else { self.access(monitor, probe, access, rest) };
        self.excused = 0;
        refused
    }

    #[cfg_attr(target_arch = "x86_64", target_feature(enable = "avx2,bmi1,bmi2,lzcnt,popcnt"))]
    #[inline(never)]
    fn follow(&mut self, monitor: &Monitor<'_>, probe: &Probe<'_>, event: &Event) {
        let Probe { warp, lanes, .. } = *probe;
        match event {
            Event::Spoil(access) => self.spoil(monitor, probe, access),
            Event::Acquire(access) => self.acquire(monitor, probe, access),
            Event::Use { is_address } => self.depend(monitor, probe, *is_address),
            Event::Fence(scope) => {
                self.order.fence(warp, lanes, self.waits.are_all(warp, lanes), *scope)
            }
            Event::Arrive { waits } => self.arrive(monitor, probe, *waits),
            Event::Copies(step) => self.step_copies(monitor, probe, *step),
            Event::Leave => self.leave(probe),
            Event::Await => self.await_members(monitor, probe),
            Event::Exchange => self.exchange(monitor, probe),
            Event::Access(_)
            | Event::Barrier
            | Event::Spin
            | Event::Internal
            | Event::Undefined(_) => {}
        }
    }

    #[inline(never)]
    fn depend(&mut self, monitor: &Monitor<'_>, probe: &Probe<'_>, is_address: bool) {
        let usage = if is_address { Usage::Address } else { Usage::Branch };
        lanes(probe.lanes).for_each(|lane| {
            self.blame(monitor, probe.word(0, lane), self.actor(probe, lane), usage)
        });
        self.excused = if is_address { probe.lanes } else { 0 };
    }

    #[cold]
    fn spin(&mut self, monitor: &Monitor<'_>, probe: &Probe<'_>) -> Answer {
        self.report(
            monitor,
            Fault::Spins,
            &[self.actor(probe, probe.lanes.trailing_zeros())],
            None,
        );
        Answer::STOP
    }

    pub(super) fn actor(&self, probe: &Probe<'_>, lane: u32) -> Actor {
        Actor { block: self.order.block, rank: 32 * probe.warp + lane, site: probe.site }
    }

    #[cold]
    pub(super) fn report(
        &mut self,
        monitor: &Monitor<'_>,
        fault: Fault,
        actors: &[Actor],
        spot: Option<Spot>,
    ) {
        let [first, last] = [actors.first(), actors.last()].map(|it| it.map_or(0, |it| it.site));
        if self.reported.insert((std::mem::discriminant(&fault), first, last)) {
            monitor.add(Finding { fault, actors: actors.into(), spot });
        }
    }
}
