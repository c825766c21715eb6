//! Gives each assignment a value of its own, with block parameters where they meet.

use offhand_core::Result;

use crate::analysis::{Effort, Flow, live_in};
use crate::ir::{BlockId, Function, Inst, Op, Type, Value};

/// Takes a function in register form, or in SSA form with some registers added.
pub fn construct(function: &mut Function, flow: &Flow) -> Result<()> {
    let (live_in, writers) = (live_in(function)?, writers(function));
    rebuild(function, flow, &live_in, writers, Vec::new())
}

/// Makes every value that leaves a loop do so as a parameter. Lanes leave a loop at different
/// times, and the parameter is where each keeps what it had then.
pub fn close_loops(function: &mut Function, flow: &Flow) -> Result<()> {
    let mut effort = Effort::default();
    // A new parameter can lie in another loop, if that one is entered in the middle.
    loop {
        let (live_in, writers, mut leaving) = (live_in(function)?, writers(function), Vec::new());
        effort.spend(16 * (function.types.len() + live_in.iter().map(Vec::len).sum::<usize>()))?;
        for (to, from) in function.block_ids().zip(&flow.predecessors) {
            for value in &live_in[to.index()] {
                if let Some(around) = flow.innermost(writers[value.index()][0])
                    && !around.contains(to)
                    && from.iter().any(|it| around.contains(*it))
                {
                    leaving.push((*value, to));
                }
            }
        }
        if leaving.is_empty() {
            return Ok(());
        }
        rebuild(function, flow, &live_in, writers, leaving)?;
    }
}

/// The blocks that assign each value.
fn writers(function: &Function) -> Vec<Vec<BlockId>> {
    let mut all = vec![Vec::new(); function.types.len()];
    for (id, block) in function.block_ids().zip(&function.blocks) {
        let results = block.insts.iter().flat_map(|inst| &inst.results);
        block.parameters.iter().chain(results).for_each(|value| all[value.index()].push(id));
    }
    all
}

/// `wanted` are values that are to have a parameter at a block, beside those that must.
fn rebuild(
    function: &mut Function,
    flow: &Flow,
    live_in: &[Vec<Value>],
    mut writers: Vec<Vec<BlockId>>,
    wanted: Vec<(Value, BlockId)>,
) -> Result<()> {
    let (frontiers, mut effort) = (frontiers(flow)?, Effort::default());
    let mut meetings: Vec<Vec<BlockId>> = vec![Vec::new(); writers.len()];
    wanted.into_iter().for_each(|(value, block)| meetings[value.index()].push(block));
    let mut added: Vec<Vec<Value>> = vec![Vec::new(); function.blocks.len()];
    for (index, mut open) in meetings.into_iter().enumerate() {
        let (value, writers) = (Value(index as u32), &mut writers[index]);
        writers.dedup();
        open.extend(writers.iter().flat_map(|block| &frontiers[block.index()]));
        while let Some(block) = open.pop() {
            effort.spend(4)?;
            let parameters = &mut added[block.index()];
            if parameters.last() != Some(&value)
                && live_in[block.index()].binary_search(&value).is_ok()
            {
                parameters.push(value);
                open.extend(&frontiers[block.index()]);
            }
        }
    }
    for (block, values) in function.blocks.iter_mut().zip(&added) {
        block.parameters.extend(values);
        block.end.edges_mut().iter_mut().for_each(|edge| edge.args.extend(&added[edge.to.index()]));
    }
    rename(function, flow);
    Ok(())
}

/// For each block, the first ones on its paths that it does not strictly dominate.
fn frontiers(flow: &Flow) -> Result<Vec<Vec<BlockId>>> {
    let (mut all, mut effort) = (vec![Vec::new(); flow.dominator.len()], Effort::default());
    for (join, from) in (0..).map(BlockId).zip(&flow.predecessors) {
        for mut block in from.iter().copied() {
            while block != flow.dominator[join.index()] && all[block.index()].last() != Some(&join)
            {
                all[block.index()].push(join);
                block = flow.dominator[block.index()];
                effort.spend(8)?;
            }
        }
    }
    Ok(all)
}

fn rename(function: &mut Function, flow: &Flow) {
    const ALL: [Type; 5] = [Type::Pred, Type::B8, Type::B16, Type::B32, Type::B64];
    let old_types = std::mem::replace(&mut function.types, ALL.into());
    // What nothing has assigned is the zero of its type.
    let mut current = Vec::from_iter(old_types.iter().map(|kind| Value(*kind as u32)));
    let mut overwritten: Vec<(BlockId, Value, Value)> = Vec::new();
    for id in flow.dominator_order() {
        while let Some((_, old, value)) = overwritten.pop_if(|it| !flow.dominates(it.0, id)) {
            current[old.index()] = value;
        }
        let block = &mut function.blocks[id.index()];
        let mut define = |register: &mut Value, current: &mut [Value]| {
            let new = Value(function.types.len() as u32);
            function.types.push(old_types[register.index()]);
            overwritten.push((
                id,
                *register,
                std::mem::replace(&mut current[register.index()], new),
            ));
            *register = new;
        };
        block.parameters.iter_mut().for_each(|parameter| define(parameter, &mut current));
        for inst in &mut block.insts {
            inst.args.iter_mut().for_each(|arg| *arg = current[arg.index()]);
            inst.results.iter_mut().for_each(|result| define(result, &mut current));
        }
        block.end.map_uses(|value| current[value.index()]);
    }
    let zeros = (0..ALL.len() as u32).map(|index| Inst::new(Op::Const(0), &[], &[Value(index)]));
    function[BlockId::ENTRY].insts.splice(..0, zeros);
}
