//! Tells the kernels that are faster one thread at a time: those whose loops mostly gather.

use offhand_core::Result;

use crate::analysis::{Divergence, Flow};
use crate::ir::*;

/// A gathered lane costs about as much as this many operations of a thread that runs alone.
const GATHER_COST: usize = 8;

/// Takes a function whose addresses are marked.
pub fn outweigh_vectors(function: &Function, flow: &Flow) -> Result<bool> {
    let lanes = Divergence::of(function)?;
    // Lanes are taken to be far apart if that comes from memory, or from a stride that is not constant.
    let mut is_apart = vec![false; function.types.len()];
    let definitions = function.definitions();
    let is_constant =
        |value: &Value| definitions[value.index()].is_some_and(|it| matches!(it.op, Op::Const(_)));
    let (mut gathers, mut operations) = (0, 0);
    for block in function.block_ids() {
        let is_in_loop = flow.innermost(block).is_some();
        for inst in &function[block].insts {
            let gives_apart = match inst.op {
                Op::Spread(_) | Op::Guess(_) => false,
                Op::Load(..) => true,
                Op::Binary(Binary::Mul) if !inst.args.iter().any(is_constant) => true,
                _ => inst.args.iter().any(|arg| is_apart[arg.index()]),
            };
            inst.results
                .iter()
                .for_each(|it| is_apart[it.index()] = gives_apart && lanes.is_varying(*it));
            if is_in_loop && inst.args.iter().any(|arg| lanes.is_varying(*arg)) {
                match inst.op {
                    Op::Load(..) | Op::Store(..) if is_apart[inst.args[0].index()] => gathers += 1,
                    Op::Library(_) => operations += 4 * GATHER_COST,
                    _ => operations += 1,
                }
            }
        }
    }
    Ok(GATHER_COST * gathers > operations)
}
