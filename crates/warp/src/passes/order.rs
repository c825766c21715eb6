//! Puts the blocks of a function in register form into the order in which a group takes them.
//!
//! Every edge then leads forward, except that each [`Loop`](crate::analysis::Loop) is a run of
//! blocks whose last jumps back to its first. Any graph can be put so: a cycle with several ways in
//! is a loop that some edges enter in the middle. Blocks that nothing reaches are dropped.

use std::collections::HashSet;

use offhand_core::Result;

use crate::analysis::{Effort, components, leading_to, predecessors};
use crate::ir::{BlockId, End, Function, Op};

enum Task {
    Place(BlockId),
    /// These blocks, of which the first reaches the rest and has no edge from them.
    Arrange(Vec<usize>),
}

pub fn arrange(function: &mut Function) -> Result<()> {
    for block in &mut function.blocks {
        if let End::Branch(_, [yes, no]) = &block.end
            && yes.to == no.to
        {
            block.end = End::Jump(yes.clone());
        }
    }
    let waits = |block: &BlockId| {
        function[*block]
            .insts
            .iter()
            .any(|it| matches!(it.op, Op::Barrier | Op::Arrive | Op::Exchange(_)))
    };
    let leads_to_wait = leading_to(&predecessors(function), function.block_ids().filter(waits));

    let (mut order, mut effort) = (Vec::new(), Effort::default());
    let mut tasks = vec![Task::Arrange((0..function.blocks.len()).collect())];
    while let Some(task) = tasks.pop() {
        let blocks = match task {
            Task::Place(block) => {
                order.push(block);
                continue;
            }
            Task::Arrange(blocks) => blocks,
        };
        effort.spend(32 * blocks.len())?;
        let inside = HashSet::<usize>::from_iter(blocks.iter().copied());
        // What is searched last is placed first. Lanes on their way out go before those that will
        // wait for them, and otherwise the text's order holds.
        let successors = |block: usize| {
            let all = function.blocks[block].end.edges().iter().map(|edge| edge.to.index());
            let mut all = Vec::from_iter(all.filter(|it| inside.contains(it)));
            all.sort_by_key(|it| std::cmp::Reverse((leads_to_wait.get(*it), *it)));
            all
        };
        for component in components(blocks[0], successors) {
            let first = BlockId(component[0] as u32);
            if component.len() > 1 || function[first].end.edges().iter().any(|it| it.to == first) {
                let (body, latch) = make_loop(function, component);
                tasks.extend([Task::Place(latch), Task::Arrange(body)]);
            }
            tasks.push(Task::Place(first));
        }
    }

    let mut places = vec![BlockId::ENTRY; function.blocks.len()];
    (0..).zip(&order).for_each(|(place, block)| places[block.index()] = BlockId(place));
    function.blocks = order.iter().map(|block| std::mem::take(&mut function[*block])).collect();
    for edge in function.blocks.iter_mut().flat_map(|block| block.end.edges_mut()) {
        edge.to = places[edge.to.index()];
    }
    Ok(())
}

/// Gives a cycle a header and a latch. Its first block stays outside, empty, as the way in.
fn make_loop(function: &mut Function, mut cycle: Vec<usize>) -> (Vec<usize>, BlockId) {
    let (preheader, header, latch) = (BlockId(cycle[0] as u32), function.block(), function.block());
    function[header] = std::mem::take(&mut function[preheader]);
    function[preheader].end = End::Jump(header.into());
    function[latch].end = End::Jump(header.into());
    cycle[0] = header.index();
    for block in &cycle {
        let edges = function.blocks[*block].end.edges_mut().iter_mut();
        edges.filter(|edge| edge.to == preheader).for_each(|edge| edge.to = latch);
    }
    (cycle, latch)
}
