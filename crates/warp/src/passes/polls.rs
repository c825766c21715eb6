//! Makes each loop that may be waiting for another thread give way.
//!
//! Such a loop branches on something that came from a volatile or atomic access inside it, or has an
//! exit that only another thread's store can open. It gives way only after many turns, since most
//! just retry a compare-and-swap, and lanes that give way fall out of step with the rest of their
//! warp.

use std::collections::HashSet;

use offhand_core::Result;

use super::ssa;
use crate::analysis::{Effort, Flow, Loop};
use crate::ir::*;

/// Enough for each lane of the widest group to win one compare-and-swap.
const PATIENCE: u64 = 64;

pub fn insert(function: &mut Function, flow: &Flow) -> Result<()> {
    let (mut effort, mut has_changed) = (Effort::default(), false);
    for each in &flow.loops {
        if polls(function, *each, &mut effort)? {
            let mut b = Builder::new(function, each.preheader());
            let turns = b.constant(Type::B32, 0);
            b.block = each.latch;
            let limit = b.constant(Type::B32, PATIENCE);
            let (is_due, more) =
                (b.compare(Compare::Equal, turns, limit), b.binary_with(Binary::Add, turns, 1));
            let more = b.select(is_due, turns, more);
            b.assign(more, turns);
            b.inst(Op::Poll, &[is_due], &[]);
            has_changed = true;
        }
    }
    if has_changed { ssa::construct(function, flow) } else { Ok(()) }
}

/// Whether a loop may be waiting for another thread.
pub fn polls(function: &Function, each: Loop, effort: &mut Effort) -> Result<bool> {
    Ok(branches_on_foreign(function, each, effort)? || rereads_flag(function, each))
}

/// Whether a loop stores nothing, and has an exit whose test differs from turn to turn only by what
/// it loads from fixed addresses, as in `while (!flag) __syncwarp();`.
fn rereads_flag(function: &Function, each: Loop) -> bool {
    let (mut carried, mut reread, mut has_exit) = (HashSet::new(), HashSet::new(), false);
    for block in each.blocks().map(|block| &function[block]) {
        carried.extend(block.parameters.iter().copied());
        for inst in &block.insts {
            let takes = |values: &HashSet<Value>| inst.args.iter().any(|arg| values.contains(arg));
            let values = match inst.op {
                Op::Store(Space::Generic | Space::Shared, _) => return false,
                Op::Load(Space::Local, _) => &mut carried,
                _ if takes(&carried) => &mut carried,
                op if matches!(op, Op::Load(..)) || takes(&reread) => &mut reread,
                _ => continue,
            };
            values.extend(inst.results.iter().copied());
        }
        has_exit |= block.end.condition().is_some_and(|condition| reread.contains(&condition))
            && block.end.edges().iter().any(|edge| !each.contains(edge.to));
    }
    has_exit
}

fn branches_on_foreign(function: &Function, each: Loop, effort: &mut Effort) -> Result<bool> {
    let blocks = || each.blocks().map(|block| &function[block]);
    let mut foreign = HashSet::new();
    // Once such a value is in memory, as a barrier's votes are, any load may bring it back. A fence
    // makes plain loads repeat.
    let mut is_in_memory = false;
    loop {
        let before = (foreign.len(), is_in_memory);
        for block in blocks() {
            effort.spend(8 * (block.insts.len() + 1))?;
            for inst in &block.insts {
                let has_foreign = inst.args.iter().any(|arg| foreign.contains(arg));
                let gives_foreign = match inst.op {
                    Op::Load(_, order) => is_in_memory || order != Order::Plain,
                    Op::Atomic(..) | Op::Service(_) => true,
                    _ => false,
                };
                is_in_memory |= matches!(inst.op, Op::Fence | Op::Pause)
                    || has_foreign && matches!(inst.op, Op::Store(..) | Op::Atomic(..));
                if has_foreign || gives_foreign {
                    foreign.extend(inst.results.iter().copied());
                }
            }
            if block.end.condition().is_some_and(|condition| foreign.contains(&condition)) {
                return Ok(true);
            }
            for edge in block.end.edges() {
                for (parameter, arg) in function[edge.to].parameters.iter().zip(&edge.args) {
                    if foreign.contains(arg) {
                        foreign.insert(*parameter);
                    }
                }
            }
        }
        if before == (foreign.len(), is_in_memory) {
            return Ok(false);
        }
    }
}
