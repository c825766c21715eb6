//! The values that are computed where they are used, and not where they are defined.
//!
//! They are the ones that cost less to make than to keep, and those that only a failed guess needs.

use crate::ir::{BlockId, Function, Inst, Op, Value};

/// The most instructions that one use may stand for.
const LARGEST: u32 = 40;

pub struct Deferred<'a> {
    definitions: Vec<Option<&'a Inst>>,
}

impl<'a> Deferred<'a> {
    pub fn of(function: &'a Function) -> Self {
        let mut is_hot = vec![false; function.types.len()];
        for block in &function.blocks {
            block.end.uses().for_each(|value| is_hot[value.index()] = true);
        }
        for inst in function.blocks.iter().flat_map(|block| &block.insts).rev() {
            if !inst.op.is_pure() || is_hot[inst.results[0].index()] {
                let cold = usize::from(matches!(inst.op, Op::Guess(_) | Op::Agreed));
                inst.args[cold..].iter().for_each(|value| is_hot[value.index()] = true);
            }
        }

        let (mut definitions, mut sizes) = (vec![None; is_hot.len()], vec![0; is_hot.len()]);
        for block in function.block_ids() {
            for inst in function[block].insts.iter().filter(|inst| inst.op.is_pure()) {
                let result = inst.results[0].index();
                let size = 1 + inst.args.iter().map(|it| sizes[it.index()]).sum::<u32>();
                let (is_deferred, size) = match inst.op {
                    Op::Const(_) => (true, 0),
                    _ if block == BlockId::ENTRY => (false, 0),
                    Op::Input(_) | Op::Spread(_) | Op::Guess(_) | Op::Agreed | Op::Indexed(_) => {
                        (true, size)
                    }
                    _ => (!is_hot[result] && size <= LARGEST, size),
                };
                if is_deferred {
                    (definitions[result], sizes[result]) = (Some(inst), size);
                }
            }
        }
        Self { definitions }
    }

    /// The instruction of a value that is deferred.
    pub fn get(&self, value: Value) -> Option<&'a Inst> {
        self.definitions[value.index()]
    }

    pub fn defers(&self, inst: &Inst) -> bool {
        inst.results.first().is_some_and(|result| self.get(*result).is_some())
    }

    /// The values that must have been kept, for a use of these.
    pub fn leaves(&self, values: impl IntoIterator<Item = Value>) -> Vec<Value> {
        let (mut leaves, mut open) = (Vec::new(), Vec::from_iter(values));
        while let Some(value) = open.pop() {
            match self.get(value) {
                Some(inst) => open.extend(&inst.args),
                None => leaves.push(value),
            }
        }
        leaves
    }
}
