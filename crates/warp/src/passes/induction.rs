//! Splits each varying counter of a loop into where it starts and how far it has come.
//!
//! The second is the same for every lane that is still in the loop. So the counter is no longer a
//! parameter, whose shape would be unknown, and a stop has only a scalar to keep.

use offhand_core::Result;

use super::Groups;
use crate::analysis::{Divergence, Flow, Loop};
use crate::ir::*;

/// The most additions that one turn of a loop may make to a counter.
const LONGEST_CHAIN: usize = 64;

pub fn split(function: &mut Function, flow: &Flow, groups: Groups) -> Result<()> {
    // The rewrite is right whatever this says, so the loops need not be closed.
    let lanes = Divergence::of(function)?;
    let mut definitions = Vec::from_iter(function.definitions().into_iter().map(|it| it.cloned()));
    let old = definitions.len();
    let is_varying = |value: Value| value.index() < old && lanes.is_varying(value);
    for each in &flow.loops {
        let mut strides_grid = false;
        for index in 0..function[each.header].parameters.len() {
            let counter = function[each.header].parameters[index];
            let next = function[each.latch].end.edges()[0].args[index];
            if let Some(steps) =
                steps(&definitions, counter, next, is_varying).filter(|_| is_varying(counter))
            {
                strides_grid |= steps.iter().any(|step| is_from_grid_size(&definitions, *step, 6));
                definitions[counter.index()] = Some(rewrite(function, *each, index, &steps));
            }
        }
        // A group that ran such a loop to its end would cross all of memory for a few lines.
        let has_barrier =
            || each.blocks().any(|it| function[it].insts.iter().any(|it| it.op == Op::Barrier));
        if strides_grid && groups.most() > 1 && !has_barrier() {
            function[each.latch].insts.push(Inst::new(Op::Step, &[], &[]));
        }
    }
    Ok(())
}

/// The uniform values that are added to `counter` to give `next`.
fn steps(
    definitions: &[Option<Inst>],
    counter: Value,
    mut next: Value,
    is_varying: impl Fn(Value) -> bool,
) -> Option<Vec<Value>> {
    let mut steps = Vec::new();
    while next != counter {
        let inst = definitions
            .get(next.index())?
            .as_ref()
            .filter(|it| it.op == Op::Binary(Binary::Add))?;
        let uniform = inst.args.iter().position(|arg| !is_varying(*arg))?;
        steps.push(inst.args[uniform]);
        next = inst.args[1 - uniform];
        if steps.len() > LONGEST_CHAIN {
            return None;
        }
    }
    Some(steps)
}

fn is_from_grid_size(definitions: &[Option<Inst>], value: Value, depth: u32) -> bool {
    match definitions.get(value.index()).and_then(Option::as_ref) {
        Some(Inst { op: Op::Input(Input::GridSize(_)), .. }) => true,
        Some(inst) if depth > 0 => {
            inst.args.iter().any(|arg| is_from_grid_size(definitions, *arg, depth - 1))
        }
        _ => false,
    }
}

/// Gives the instruction that now defines the counter.
fn rewrite(function: &mut Function, each: Loop, index: usize, steps: &[Value]) -> Inst {
    let counter = function[each.header].parameters[index];
    let distance = function.value(function.type_of(counter));
    function[each.header].parameters[index] = distance;
    let pass = |b: Builder<'_>, value| {
        std::mem::replace(&mut b.function[b.block].end.edges_mut()[0].args[index], value)
    };

    let mut b = Builder::new(function, each.latch);
    let further = steps.iter().fold(distance, |sum, step| b.binary(Binary::Add, sum, *step));
    pass(b, further);
    let mut b = Builder::new(function, each.preheader());
    let zero = b.constant(b.type_of(counter), 0);
    let start = pass(b, zero);
    let sum = Inst::new(Op::Binary(Binary::Add), &[start, distance], &[counter]);
    function[each.header].insts.insert(0, sum.clone());
    sum
}
