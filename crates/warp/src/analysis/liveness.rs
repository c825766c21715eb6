//! Which values are still to be read, in either form of the IR.

use offhand_core::Result;

use super::{Effort, predecessors};
use crate::ir::{BlockId, End, Function, Value};

/// The values that each block needs from before it, in order. Its parameters are not among them.
pub fn live_in(function: &Function) -> Result<Vec<Vec<Value>>> {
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
        let block = &function[id];
        step(&[], &block.parameters);
        block.insts.iter().for_each(|inst| step(&inst.args, &inst.results));
        match &block.end {
            End::Return => step(&function.results, &[]),
            end => step(&Vec::from_iter(end.uses()), &[]),
        }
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
