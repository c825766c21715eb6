//! Places in memory for the values that outlive a stop.
//!
//! Such a value is stored once, where it is defined, and loaded where it is used. So the code grows
//! with the kernel, and not with its stops times its values.

use std::cmp::Reverse;
use std::collections::{BinaryHeap, HashMap};
use std::ops::RangeInclusive;

use offhand_core::Result;

use super::liveness::live_in_by;
use super::{Deferred, Divergence, Waits};
use crate::ir::{Block, BlockId, Function, Type, Value, Values};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ValueHome {
    /// A uniform value, in this slot of 8 bytes of its fragment's record.
    Scalar(u32),
    /// A varying value, at this offset of its group's memory.
    Vector(u32),
}

#[derive(Default)]
pub struct Homes {
    homes: HashMap<Value, ValueHome>,
    pub scalar_slots: u32,
    pub vector_bytes: u32,
    /// Each scalar's slot, and the stops at which it may hold something.
    pub scalars_at_stops: Vec<(u32, RangeInclusive<u32>)>,
}

impl Homes {
    pub fn of(
        function: &Function,
        deferred: &Deferred<'_>,
        lanes: &Divergence,
        waits: &Waits,
        width: u32,
    ) -> Result<Self> {
        let mut homes = Self::default();
        if waits.count() == 0 {
            return Ok(homes);
        }
        // Fragments share their group's memory, so only values whose lanes lie alike share a place.
        let mut free: HashMap<Option<Type>, BinaryHeap<Reverse<(usize, u32)>>> = HashMap::new();
        let (lives, stops) = lives_across_stops(function, deferred, waits)?;
        for (start, end, value) in lives {
            let kind = lanes.is_varying(value).then(|| function.type_of(value));
            let places = free.entry(kind).or_default();
            let place = match (places.peek(), kind) {
                (Some(&Reverse((until, place))), _) if until < start => {
                    places.pop();
                    place
                }
                (_, None) => grow(&mut homes.scalar_slots, 1),
                (_, Some(kind)) => {
                    grow(&mut homes.vector_bytes, (kind.bits() * width).next_multiple_of(512) / 8)
                }
            };
            places.push(Reverse((end, place)));
            homes.homes.insert(
                value,
                if kind.is_some() { ValueHome::Vector(place) } else { ValueHome::Scalar(place) },
            );
            if kind.is_none() {
                let before = |position: usize| stops.partition_point(|it| *it < position) as u32;
                homes.scalars_at_stops.push((place, before(start) + 1..=before(end)));
            }
        }
        Ok(homes)
    }

    pub fn get(&self, value: Value) -> Option<ValueHome> {
        self.homes.get(&value).copied()
    }
}

fn grow(total: &mut u32, by: u32) -> u32 {
    std::mem::replace(total, *total + by)
}

/// The first and the last position at which a value is needed.
type Life = (usize, usize, Value);

/// The lives that cross a stop, in order, and the positions of the stops. An instruction reads,
/// then stops, then writes.
fn lives_across_stops<'a>(
    function: &'a Function,
    deferred: &Deferred<'_>,
    waits: &Waits,
) -> Result<(Vec<Life>, Vec<usize>)> {
    // What the entry computes is there for every group, all the time.
    let mut is_kept = vec![false; function.types.len()];
    function[BlockId::ENTRY].insts.iter().for_each(|it| is_kept[it.results[0].index()] = true);
    let kept = |leaves: Vec<Value>| leaves.into_iter().filter(|it| !is_kept[it.index()]).collect();
    let steps = |block: &'a Block| {
        let insts = block.insts.iter().map(|inst| match deferred.defers(inst) {
            true => (Values::new(), &[][..]),
            false => (kept(deferred.leaves(inst.args.iter().copied())), &inst.results[..]),
        });
        insts.chain([(kept(deferred.leaves(block.end.uses())), &[][..])])
    };
    let live_in = live_in_by(function, steps)?;
    let mut hulls = vec![(usize::MAX, 0, false); function.types.len()];
    let (mut position, mut stops) = (0, Vec::new());
    for id in function.block_ids() {
        let block = &function[id];
        // Where each value's life in this block starts and ends.
        let mut lives = HashMap::new();
        let mut touch = |values: &[Value], position: usize| {
            values.iter().for_each(|it| lives.entry(*it).or_insert((position, 0)).1 = position);
        };
        touch(&live_in[id.index()], position);
        touch(&block.parameters, position);
        for (place, (reads, writes)) in steps(block).enumerate() {
            touch(&reads, position + 1);
            stops.extend(waits.stop(id, place).map(|_| position + 2));
            position += 3;
            touch(writes, position);
        }
        block.end.edges().iter().for_each(|edge| touch(&live_in[edge.to.index()], position));
        position += 1;
        for (value, (start, end)) in lives {
            let next_stop = stops.get(stops.partition_point(|it| *it < start));
            let hull = &mut hulls[value.index()];
            *hull = (
                hull.0.min(start),
                hull.1.max(end),
                hull.2 || next_stop.is_some_and(|it| *it < end),
            );
        }
    }
    let across = (0..).map(Value).zip(hulls).filter(|(_, hull)| hull.2);
    let mut lives = Vec::from_iter(across.map(|(value, (start, end, _))| (start, end, value)));
    lives.sort();
    Ok((lives, stops))
}
