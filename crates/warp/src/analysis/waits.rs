//! Where a group may stop, so that others can run.
//!
//! Lanes that stop while others of their group are pending are split off as a *fragment*, which
//! goes on later by itself. A wait that provably has nobody to wait for is no stop at all.

use std::collections::HashMap;

use super::{Divergence, Flow};
use crate::ir::{BlockId, Function, Inst, Op};

pub struct Waits {
    /// The number of each stop, from 1, by its block and its place there.
    stops: HashMap<(BlockId, usize), u32>,
    /// From this block on, what runs may be a fragment of a group.
    first_split: Option<BlockId>,
    /// Whether any stop is more than a plain barrier or a step of whole groups.
    pub is_irregular: bool,
    pub polls: bool,
    /// The most values of any exchange that stops, and one for its members. 0 if none does.
    pub exchange_slots: u32,
}

impl Waits {
    pub fn of(function: &Function, flow: &Flow, lanes: &Divergence, is_one_group: bool) -> Self {
        let leads_to_exchange = leads_to_exchange(function, flow);
        let own_lanes = |block: BlockId, place: usize| {
            let (before, rest) = function[block].insts.split_at(place);
            let last = before.iter().rfind(|inst| !inst.op.is_pure());
            last.is_some_and(|inst| inst.op == Op::ActiveMask && inst.results[0] == rest[0].args[0])
        };
        let splits = |block: BlockId, place: usize, inst: &Inst| {
            let mut others = lanes.waiting(block).iter();
            match inst.op {
                Op::Barrier | Op::Arrive | Op::Poll => others.len() > 0,
                Op::Exchange(_) => {
                    !own_lanes(block, place) && others.any(|it| leads_to_exchange[it.index()])
                }
                _ => false,
            }
        };
        let all = || {
            let of = |block: BlockId| {
                function[block].insts.iter().enumerate().map(move |it| (block, it))
            };
            function.block_ids().flat_map(of)
        };
        let first_split =
            all().find(|&(block, (place, inst))| splits(block, place, inst)).map(|(block, _)| {
                flow.loops
                    .iter()
                    .rfind(|it| it.contains(block))
                    .map_or(block, |outermost| outermost.header)
            });

        let stops = HashMap::new();
        let mut waits = Self {
            stops,
            first_split,
            is_irregular: first_split.is_some(),
            polls: false,
            exchange_slots: 0,
        };
        for (block, (place, inst)) in all() {
            let is_counted = matches!(inst.op, Op::Barrier | Op::Arrive) && !inst.args.is_empty();
            let stops = match inst.op {
                Op::Barrier | Op::Arrive => {
                    is_counted || !is_one_group || waits.may_be_fragment(block)
                }
                Op::Exchange(_) => waits.may_be_fragment(block) && !own_lanes(block, place),
                Op::Poll | Op::Step => true,
                _ => false,
            };
            if stops {
                waits.stops.insert((block, place), waits.stops.len() as u32 + 1);
                waits.polls |= inst.op == Op::Poll;
                waits.is_irregular |= is_counted || waits.polls;
                if let Op::Exchange(_) = inst.op {
                    waits.exchange_slots = waits.exchange_slots.max(inst.args.len() as u32);
                }
            }
        }
        waits
    }

    /// The number of the stop that an instruction is, if it is one.
    pub fn stop(&self, block: BlockId, place: usize) -> Option<u32> {
        self.stops.get(&(block, place)).copied()
    }

    pub fn count(&self) -> u32 {
        self.stops.len() as u32
    }

    pub fn splits(&self) -> bool {
        self.first_split.is_some()
    }

    pub fn may_be_fragment(&self, block: BlockId) -> bool {
        self.first_split.is_some_and(|first| block >= first)
    }
}

fn leads_to_exchange(function: &Function, flow: &Flow) -> Vec<bool> {
    let has =
        |block: &BlockId| function[*block].insts.iter().any(|it| matches!(it.op, Op::Exchange(_)));
    super::leading_to(&flow.predecessors, function.block_ids().filter(has))
}
