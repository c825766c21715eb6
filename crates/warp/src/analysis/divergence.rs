//! Which values differ between the lanes of a group, and where lanes wait while others run.
//!
//! A group always runs the earliest block that any of its lanes is at. The other lanes are
//! *pending* at later blocks, and are picked up when the group gets there. With loops closed, no
//! block overwrites a value that a pending lane will read, except through the parameters of the
//! block where it waits. So a value is varying only if it comes from one, or is a parameter that
//! lanes reach at different times.

use offhand_core::Result;

use super::Effort;
use crate::ir::{BlockId, End, Function, Input, Inst, Op, Value};

/// Where the lanes that have exited are pending.
pub const FINISHED: BlockId = BlockId(u32::MAX);

pub struct Divergence {
    is_varying: Vec<bool>,
    /// For each block, where other lanes may be while it runs, in order.
    pending: Vec<Vec<BlockId>>,
    /// The blocks that do nothing but exit.
    is_exit: Vec<bool>,
}

impl Divergence {
    /// The function's loops are closed.
    pub fn of(function: &Function) -> Result<Self> {
        let mut is_exit = vec![false; function.blocks.len()];
        for block in function.block_ids().rev() {
            is_exit[block.index()] = function[block].insts.is_empty()
                && match &function[block].end {
                    End::Jump(edge) => is_exit[edge.to.index()],
                    end => end.edges().is_empty(),
                };
        }
        let is_varying = vec![false; function.types.len()];
        let mut facts = Self { is_varying, pending: vec![Vec::new(); is_exit.len()], is_exit };
        let mut effort = Effort::default();
        loop {
            let mut is_stale = false;
            for block in function.block_ids() {
                effort.spend(function[block].insts.len() + 4 * facts.pending(block).len() + 1)?;
                is_stale |= facts.visit(function, block);
            }
            if !is_stale {
                return Ok(facts);
            }
        }
    }

    pub fn is_varying(&self, value: Value) -> bool {
        self.is_varying[value.index()]
    }

    pub fn pending(&self, block: BlockId) -> &[BlockId] {
        &self.pending[block.index()]
    }

    /// The same, without the lanes that have exited.
    pub fn waiting(&self, block: BlockId) -> &[BlockId] {
        self.pending(block).strip_suffix(&[FINISHED]).unwrap_or(self.pending(block))
    }

    /// Where lanes that go to a block are pending.
    pub fn target(&self, block: BlockId) -> BlockId {
        if self.is_exit[block.index()] { FINISHED } else { block }
    }

    /// Whether lanes may be at `to` already when others go there from `from`.
    pub fn merges(&self, from: BlockId, to: BlockId) -> bool {
        self.pending(from).binary_search(&to).is_ok()
    }

    /// The block that the group tries after `from`, whose lanes went to `targets`.
    pub fn next(&self, from: BlockId, targets: &[BlockId]) -> BlockId {
        *targets.iter().chain(self.pending(from).first()).min().unwrap_or(&FINISHED)
    }

    /// Carries the facts through a block. Says whether it changed those of an earlier one.
    fn visit(&mut self, function: &Function, block: BlockId) -> bool {
        if self.is_exit[block.index()] {
            return false;
        }
        for inst in &function[block].insts {
            for (index, result) in inst.results.iter().enumerate() {
                self.is_varying[result.index()] = varies(inst, index, |it| self.is_varying(it));
            }
        }
        let (end, mut has_changed) = (&function[block].end, false);
        for edge in end.edges() {
            for (parameter, arg) in function[edge.to].parameters.iter().zip(&edge.args) {
                if self.is_varying(*arg) || self.merges(block, edge.to) {
                    has_changed |=
                        !std::mem::replace(&mut self.is_varying[parameter.index()], true);
                }
            }
        }
        let targets = Vec::from_iter(end.edges().iter().map(|edge| self.target(edge.to)));
        match end.condition() {
            _ if targets.is_empty() => has_changed |= self.leave(block, &[FINISHED]),
            Some(on) if self.is_varying(on) => has_changed |= self.leave(block, &targets),
            _ => targets.chunks(1).for_each(|target| has_changed |= self.leave(block, target)),
        }
        // No lane came, or those that did have stopped at a wait.
        self.leave(block, &[]);
        has_changed && end.edges().iter().any(|edge| edge.to <= block)
    }

    fn leave(&mut self, block: BlockId, targets: &[BlockId]) -> bool {
        let next = self.next(block, targets);
        if next == FINISHED {
            return false;
        }
        let mut all = [self.pending(next), self.pending(block), targets].concat();
        all.retain(|it| *it != next);
        all.sort();
        all.dedup();
        all.len() > std::mem::replace(&mut self.pending[next.index()], all.clone()).len()
    }
}

/// Whether an instruction's result may differ between the lanes that run it together.
pub fn varies(inst: &Inst, result: usize, is_varying: impl Fn(Value) -> bool) -> bool {
    match inst.op {
        Op::Input(Input::Lane) | Op::Spread(_) | Op::Guess(_) => true,
        Op::Atomic(..) | Op::Service(_) | Op::Products(_) | Op::Probe(_) => true,
        Op::Exchange(_) => result > 0,
        Op::Ballot => false,
        Op::Permute | Op::Fold(_) => is_varying(inst.args[1]),
        _ => inst.args.iter().copied().any(is_varying),
    }
}
