//! Which values are still to be read, in either form of the IR.

use offhand_core::Result;

use super::{Effort, predecessors};
use crate::ir::{Block, BlockId, End, Function, Value, Values};

/// The values that each block needs from before it, in order. Its parameters are not among them.
pub fn live_in(function: &Function) -> Result<Vec<Vec<Value>>> {
    live_in_by(function, |block| {
        let end = match &block.end {
            End::Return => function.results.iter().copied().collect(),
            end => end.uses().collect(),
        };
        let insts = block.insts.iter().map(|inst| (inst.args.clone(), &inst.results[..]));
        insts.chain([(end, &[][..])])
    })
}

/// The same, where `steps` gives what a block reads and writes, step by step.
pub fn live_in_by<'a, Steps: Iterator<Item = (Values, &'a [Value])>>(
    function: &'a Function,
    steps: impl Fn(&'a Block) -> Steps,
) -> Result<Vec<Vec<Value>>> {
    let mut writers: Vec<Vec<BlockId>> = vec![Vec::new(); function.types.len()];
    let mut readers = writers.clone();
    for id in function.block_ids() {
        let note = |list: &mut Vec<BlockId>| {
            if list.last() != Some(&id) {
                list.push(id);
            }
        };
        let mut step = |reads: &[Value], writes: &[Value]| {
            for value in reads.iter().filter(|it| writers[it.index()].last() != Some(&id)) {
                note(&mut readers[value.index()]);
            }
            writes.iter().for_each(|value| note(&mut writers[value.index()]));
        };
        step(&[], &function[id].parameters);
        steps(&function[id]).for_each(|(reads, writes)| step(&reads, writes));
    }

    let (predecessors, mut effort) = (predecessors(function), Effort::default());
    let mut live: Vec<Vec<Value>> = vec![Vec::new(); function.blocks.len()];
    for (index, mut open) in readers.into_iter().enumerate() {
        let value = Value(index as u32);
        while let Some(block) = open.pop() {
            if live[block.index()].last() != Some(&value) {
                live[block.index()].push(value);
                let from = &predecessors[block.index()];
                open.extend(from.iter().filter(|it| writers[index].binary_search(it).is_err()));
                effort.spend(4 * from.len())?;
            }
        }
    }
    Ok(live)
}
