//! Tells the volatile accesses that threads meet through from those that only keep a warp in step.

use std::collections::HashSet;

use crate::analysis::{Effort, Flow};
use crate::ir::*;
use crate::passes::polls;

/// The accesses that are volatile, and yet race as plain ones do.
#[derive(Default)]
pub struct Weak {
    /// Whether that is all of them in shared memory, between warps. So it is in an old reduction.
    pub are_shared: bool,
    /// The addresses at which a thread stores what it has made of a load, as in `*p += 1`.
    pub updated: HashSet<Value>,
}

/// A kernel with a fence, an atomic or a loop that polls may have a protocol, and so has none.
pub fn weak(function: &Function, flow: &Flow, has_releases: bool) -> Weak {
    let mut effort = Effort::default();
    if has_releases
        || function.insts().any(|inst| matches!(inst.op, Op::Atomic(..)))
        || flow.loops.iter().any(|each| polls(function, *each, &mut effort).unwrap_or(true))
    {
        return Weak::default();
    }
    let definitions = function.definitions();
    let updates = function.insts().filter(|store| {
        let is_its_load = |value: &Value| {
            definitions[value.index()].is_some_and(|it| {
                matches!(it.op, Op::Load(_, Order::Volatile)) && it.args[0] == store.args[0]
            })
        };
        store.op == Op::Store(Space::Generic, Order::Volatile)
            && definitions[store.args[1].index()]
                .is_some_and(|it| it.op.is_pure() && it.args.iter().any(is_its_load))
    });
    Weak { are_shared: true, updated: updates.map(|store| store.args[0]).collect() }
}
