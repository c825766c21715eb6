//! Removes the instructions and parameters that nothing needs.

use crate::ir::{Function, Value};

pub fn remove(function: &mut Function) {
    let mut needs: Vec<Vec<Value>> = vec![Vec::new(); function.types.len()];
    let mut open = Vec::new();
    for block in &function.blocks {
        for inst in &block.insts {
            match inst.op.has_effect() {
                true => open.extend(&inst.args),
                false => inst.results.iter().for_each(|it| needs[it.index()].extend(&inst.args)),
            }
        }
        open.extend(block.end.condition());
        for edge in block.end.edges() {
            let pairs = function[edge.to].parameters.iter().zip(&edge.args);
            pairs.for_each(|(parameter, arg)| needs[parameter.index()].push(*arg));
        }
    }
    let mut is_needed = vec![false; needs.len()];
    while let Some(value) = open.pop() {
        is_needed[value.index()] = true;
        open.append(&mut needs[value.index()]);
    }

    let is_needed = |value: &Value| is_needed[value.index()];
    let parameters = Vec::from_iter(function.blocks.iter().map(|block| block.parameters.clone()));
    for block in &mut function.blocks {
        block.parameters.retain(is_needed);
        block.insts.retain(|inst| inst.op.has_effect() || inst.results.iter().any(is_needed));
        for edge in block.end.edges_mut() {
            let mut parameters = parameters[edge.to.index()].iter();
            edge.args.retain(|_| parameters.next().is_some_and(is_needed));
        }
    }
}
