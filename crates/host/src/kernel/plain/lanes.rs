//! The lanes of one warp: what each waits for, and which run next.
//!
//! Where a kernel counts on lanes to run together, each stops at every basic block, and those that
//! are furthest behind go first. So lanes that part at a branch meet again after it, as on a GPU.

use offhand_core::{Result, refuse};

use super::context::{Reply, Wait};

/// The steps that a warp takes before the next has a turn, if its lanes may be spinning.
const STEPS_IN_A_TURN: u32 = 32;
/// The steps that some lanes wait for others that may be spinning, before they go on alone.
const STEPS_APART: u32 = 2048;

/// How the lanes of an image's warps keep together.
#[derive(Clone, Copy, PartialEq)]
pub enum Pace {
    /// Each runs on to its next wait.
    Free,
    /// They stop at every step.
    InStep,
    /// So they do, and any loop may be waiting for another thread, through `volatile`.
    InStepOrSpinning,
}

/// What a lane stopped with, and what it gets when it goes on.
#[derive(Clone, Copy)]
pub struct Lane {
    pub wait: Wait,
    pub key: u64,
    pub value: u64,
    pub reply: Reply,
}

/// Sets of lanes, one bit each. A live lane is in one of the others, or is running.
#[derive(Clone, Copy, Default)]
pub struct Warp {
    pub live: u32,
    pub ready: u32,
    /// Those that wait for the block's next round.
    pub polling: u32,
    exchanging: u32,
    stepping: u32,
    /// Those that let the others pass them, until the next round.
    passed: u32,
    steps: u32,
    steps_apart: u32,
    /// Some lanes have gone on without others that they should have waited for.
    is_out_of_step: bool,
}

impl Warp {
    pub fn new(lanes: usize) -> Self {
        let live = u32::MAX >> (32 - lanes);
        Self { live, ready: live, ..Self::default() }
    }

    pub fn stop(&mut self, lane: usize, wait: Wait) {
        match wait {
            Wait::Barrier => {}
            Wait::Exchange | Wait::ActiveMask => self.exchanging |= 1 << lane,
            Wait::Poll => self.polling |= 1 << lane,
            Wait::Step => self.stepping |= 1 << lane,
        }
    }

    /// Whether a lane can go on in the next round, with no barrier.
    pub fn is_restless(&self) -> bool {
        self.polling | self.stepping | self.passed != 0
    }

    pub fn begin_round(&mut self) {
        self.ready |= std::mem::take(&mut self.polling);
        self.stepping |= std::mem::take(&mut self.passed);
        self.steps = 0;
    }

    /// Readies each group of lanes that has gathered. No lane is ready, so none has still to read
    /// the `values` of an earlier exchange.
    pub fn complete_exchanges(&mut self, lanes: &mut [Lane], values: &mut [u64; 32]) -> Result<()> {
        let mut waiting = self.exchanging;
        while waiting != 0 {
            let Lane { wait, key, .. } = lanes[waiting.trailing_zeros() as usize];
            let group = among(waiting, |lane| (lanes[lane].wait, lanes[lane].key) == (wait, key));
            waiting &= !group;
            if wait == Wait::ActiveMask && self.is_out_of_step && group != self.live {
                refuse!(
                    Unsupported,
                    "a warp call with no mask came after lanes had parted in a loop that may spin; \
                     only the warp form, which needs clang, can tell which lanes take part"
                );
            }
            if wait == Wait::ActiveMask || key as u32 & self.live & !group == 0 {
                (self.ready, self.exchanging) = (self.ready | group, self.exchanging & !group);
                for lane in bits(group) {
                    values[lane] = lanes[lane].value;
                    lanes[lane].reply = Reply(lane as u64, group.into());
                }
            }
        }
        Ok(())
    }

    /// Readies the lanes that are furthest behind, unless the warp's turn is over.
    pub fn take_step(&mut self, lanes: &[Lane], pace: Pace) {
        while let Some(first) = bits(self.stepping).map(|lane| lanes[lane].key).min() {
            let group = among(self.stepping, |lane| lanes[lane].key == first);
            let is_ahead_of_others = self.polling | self.passed != 0;
            self.is_out_of_step = group != self.live && (self.is_out_of_step || is_ahead_of_others);
            self.steps_apart =
                if group == self.stepping { 0 } else { self.steps_apart.saturating_add(1) };
            self.steps = self.steps.saturating_add(1);
            if pace == Pace::InStepOrSpinning {
                let patience = if self.is_out_of_step { STEPS_IN_A_TURN } else { STEPS_APART };
                if self.steps_apart > patience {
                    (self.stepping, self.passed) = (self.stepping & !group, self.passed | group);
                    (self.steps, self.steps_apart) = (0, 0);
                    continue;
                } else if self.steps_apart == 0 && self.steps > STEPS_IN_A_TURN {
                    return;
                }
            }
            (self.ready, self.stepping) = (group, self.stepping & !group);
            return;
        }
    }
}

fn among(set: u32, holds: impl Fn(usize) -> bool) -> u32 {
    bits(set).filter(|&lane| holds(lane)).fold(0, |group, lane| group | 1 << lane)
}

pub fn bits(mut set: u32) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let lowest = (set != 0).then(|| set.trailing_zeros() as usize);
        set &= set.wrapping_sub(1);
        lowest
    })
}
