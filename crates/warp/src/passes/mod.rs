//! From what one thread does to what a group of lanes does.

mod addresses;
mod calls;
mod dead;
mod editor;
mod fold;
mod groups;
mod induction;
mod locals;
pub mod order;
mod polls;
mod shapes;
mod ssa;
#[cfg(test)]
mod tests;
mod threads;

pub use groups::{Groups, WARP};
use offhand_core::Result;
pub use polls::polls;

use crate::Target;
use crate::analysis::Flow;
use crate::ir::Function;

/// A kernel that is ready for the emitter.
pub struct Kernel {
    pub function: Function,
    pub flow: Flow,
    pub groups: Groups,
}

/// The passes, in order. The kernel is the first of `functions`.
pub fn run(functions: Vec<Function>, block: Option<[u32; 3]>, target: Target) -> Result<Kernel> {
    run_with(functions, block, target, |_, _| ())
}

/// The same, with one more pass as soon as the kernel is in SSA form.
pub fn run_with(
    functions: Vec<Function>,
    block: Option<[u32; 3]>,
    target: Target,
    more: impl FnOnce(&mut Function, &Flow),
) -> Result<Kernel> {
    let mut function = calls::flatten(functions)?;
    order::arrange(&mut function)?;
    // From here on, blocks and edges stay as they are.
    let flow = Flow::of(&function)?;
    ssa::construct(&mut function, &flow)?;
    editor::simplify(&mut function, &flow);
    more(&mut function, &flow);

    let groups = Groups::choose(&function, block, target);
    let trial = for_groups(function.clone(), &flow, groups)?;
    let (function, groups) = match groups.better(&trial, &flow)? {
        Some(better) => (for_groups(function, &flow, better)?, better),
        None => (trial, groups),
    };
    Ok(Kernel { function, flow, groups })
}

fn for_groups(mut function: Function, flow: &Flow, groups: Groups) -> Result<Function> {
    threads::assign(&mut function, flow, groups);
    induction::split(&mut function, flow, groups)?;
    locals::lay_out(&mut function, flow, groups.width);
    polls::insert(&mut function, flow)?;
    ssa::close_loops(&mut function, flow)?;

    // What the first round shows to be uniform makes more branches so, and then more values.
    for guesses in [false, true] {
        shapes::apply(&mut function, flow, groups.width, guesses)?;
    }
    Ok(function)
}
