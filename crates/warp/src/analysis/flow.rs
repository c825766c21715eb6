//! The loops and dominators of a function whose blocks are in [order](crate::passes::order).

use std::ops::Range;

use offhand_core::Result;

use super::Effort;
use crate::ir::{BlockId, Function};

/// The blocks from a header to a latch, which alone jumps back. The block before the header is the
/// only other one that leads to it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Loop {
    pub header: BlockId,
    pub latch: BlockId,
}

impl Loop {
    pub fn contains(self, block: BlockId) -> bool {
        (self.header..=self.latch).contains(&block)
    }

    pub fn preheader(self) -> BlockId {
        BlockId(self.header.0 - 1)
    }

    pub fn blocks(self) -> impl Iterator<Item = BlockId> {
        (self.header.0..=self.latch.0).map(BlockId)
    }
}

pub struct Flow {
    pub predecessors: Vec<Vec<BlockId>>,
    /// Each comes before those around it.
    pub loops: Vec<Loop>,
    /// Each block's immediate dominator. The entry has itself.
    pub dominator: Vec<BlockId>,
    /// The smallest loop around each block.
    innermost: Vec<Option<Loop>>,
    /// Each block's part of a walk of the dominator tree.
    subtree: Vec<Range<u32>>,
}

pub fn predecessors(function: &Function) -> Vec<Vec<BlockId>> {
    let mut all = vec![Vec::new(); function.blocks.len()];
    for block in function.block_ids() {
        function[block].end.edges().iter().for_each(|edge| all[edge.to.index()].push(block));
    }
    all
}

/// For each block, whether it is one of `goals` or has a path to one.
pub fn leading_to(
    predecessors: &[Vec<BlockId>],
    goals: impl Iterator<Item = BlockId>,
) -> Vec<bool> {
    let (mut leads, mut open) = (vec![false; predecessors.len()], Vec::from_iter(goals));
    while let Some(block) = open.pop() {
        if !std::mem::replace(&mut leads[block.index()], true) {
            open.extend(&predecessors[block.index()]);
        }
    }
    leads
}

impl Flow {
    pub fn of(function: &Function) -> Result<Self> {
        let predecessors = predecessors(function);
        let back = |latch: BlockId| {
            let header = function[latch].end.edges().first()?.to;
            (header <= latch).then_some(Loop { header, latch })
        };
        let loops = Vec::from_iter(function.block_ids().filter_map(back));
        let mut innermost = vec![None; function.blocks.len()];
        for each in loops.iter().rev() {
            innermost[each.header.index()..=each.latch.index()].fill(Some(*each));
        }
        let dominator = dominators(&predecessors)?;
        let mut sizes = vec![1; dominator.len()];
        for block in (1..dominator.len()).rev() {
            sizes[dominator[block].index()] += sizes[block];
        }
        let (mut subtree, mut next) = (Vec::from([0..sizes[0]; 1]), vec![1; dominator.len()]);
        for block in 1..dominator.len() {
            let start = next[dominator[block].index()];
            next[dominator[block].index()] += sizes[block];
            next[block] = start + 1;
            subtree.push(start..start + sizes[block]);
        }
        Ok(Self { predecessors, loops, dominator, innermost, subtree })
    }

    pub fn dominates(&self, above: BlockId, below: BlockId) -> bool {
        self.subtree[above.index()].contains(&self.subtree[below.index()].start)
    }

    /// The blocks, each followed by those that it dominates.
    pub fn dominator_order(&self) -> Vec<BlockId> {
        let mut blocks = Vec::from_iter((0..self.subtree.len() as u32).map(BlockId));
        blocks.sort_by_key(|block| self.subtree[block.index()].start);
        blocks
    }

    pub fn innermost(&self, block: BlockId) -> Option<Loop> {
        self.innermost[block.index()]
    }

    /// Whether a value of one block may be used in another with loops kept closed: it is there,
    /// and has not left a loop.
    pub fn reaches(&self, definition: BlockId, user: BlockId) -> bool {
        self.dominates(definition, user)
            && self.innermost(definition).is_none_or(|around| around.contains(user))
    }
}

/// Cooper, Harvey and Kennedy's iteration. Every block but the entry has an earlier predecessor.
fn dominators(predecessors: &[Vec<BlockId>]) -> Result<Vec<BlockId>> {
    let (mut dominator, mut effort) = (vec![BlockId::ENTRY], Effort::default());
    let mut has_changed = true;
    while std::mem::take(&mut has_changed) {
        for (block, from) in predecessors.iter().enumerate().skip(1) {
            // From the last, the common dominator only climbs.
            let mut known = from.iter().rev().copied().filter(|it| it.index() < dominator.len());
            let mut common = known.next().expect("a block has an earlier predecessor");
            for mut other in known {
                while other != common {
                    let later = if other > common { &mut other } else { &mut common };
                    *later = dominator[later.index()];
                    effort.spend(1)?;
                }
            }
            has_changed |= dominator.get(block) != Some(&common);
            dominator.resize(dominator.len().max(block + 1), common);
            dominator[block] = common;
        }
    }
    Ok(dominator)
}
