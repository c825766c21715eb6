//! Rewrites a function in SSA form, one instruction at a time.
//!
//! What is written through an [`Editor`] is folded, shared with an equal value that is in reach, and
//! moved to the entry if the whole block has the same. Loops that are closed stay so.

use std::collections::HashMap;

use super::{dead, fold};
use crate::analysis::{Divergence, Flow, varies};
use crate::ir::*;

#[derive(Clone)]
struct Facts {
    block: BlockId,
    /// If it is pure.
    definition: Option<(Op, Values)>,
    /// How many of its lowest bits are known to be 0.
    zeros: u32,
    /// It is no more than this, taken as unsigned.
    most: u64,
    is_varying: bool,
}

pub struct Editor<'a> {
    pub function: &'a mut Function,
    flow: &'a Flow,
    block: BlockId,
    facts: Vec<Facts>,
    /// What stands for each value that the function had.
    replacements: Vec<Value>,
    known: HashMap<(Op, Values, Type), Value>,
}

/// Folds and shares what it can, and changes nothing else.
pub fn simplify(function: &mut Function, flow: &Flow) {
    rewrite(function, flow, None, |editor, inst| editor.keep(inst));
}

/// Gives `each` the instructions in order, with their arguments replaced. It must keep one, or
/// replace its results. Without `lanes`, every parameter is taken to be varying.
pub fn rewrite(
    function: &mut Function,
    flow: &Flow,
    lanes: Option<&Divergence>,
    mut each: impl FnMut(&mut Editor<'_>, Inst),
) {
    let values = || (0..function.types.len() as u32).map(Value);
    let facts = values().zip(fold::low_zeros_of_all(function)).map(|(value, zeros)| {
        let is_varying = lanes.is_none_or(|lanes| lanes.is_varying(value));
        Facts { block: BlockId::ENTRY, definition: None, zeros, most: u64::MAX, is_varying }
    });
    let (facts, replacements) = (facts.collect(), values().collect());
    let mut editor = Editor {
        function,
        flow,
        block: BlockId::ENTRY,
        facts,
        replacements,
        known: HashMap::new(),
    };
    for block in editor.function.block_ids() {
        editor.block = block;
        editor.enter();
        for mut inst in std::mem::take(&mut editor.function[block].insts) {
            inst.args.iter_mut().for_each(|arg| *arg = editor.replacements[arg.index()]);
            each(&mut editor, inst);
        }
        editor.function[block].end.map_uses(|value| editor.replacements[value.index()]);
    }
    dead::remove(function);
}

impl Editor<'_> {
    /// Replaces each parameter that can be only one value.
    fn enter(&mut self) {
        let block = self.block;
        for (index, parameter) in self.function[block].parameters.clone().into_iter().enumerate() {
            self.facts[parameter.index()].block = block;
            let from = self.flow.predecessors[block.index()].iter();
            let edges =
                from.flat_map(|it| self.function[*it].end.edges()).filter(|it| it.to == block);
            let mut args = edges.map(|edge| edge.args[index]).filter(|arg| *arg != parameter);
            if let Some(first) = args.next()
                && args.all(|arg| arg == first)
                && self.flow.reaches(self.facts[first.index()].block, block)
            {
                self.replace(parameter, first);
            }
        }
    }

    pub fn replace(&mut self, old: Value, new: Value) {
        debug_assert_eq!(self.type_of(old), self.type_of(new));
        self.replacements[old.index()] = new;
    }

    /// Writes an instruction as it is. Its results are ones that the function had.
    pub fn keep(&mut self, inst: Inst) {
        if inst.op.is_pure() {
            let value = self.op(inst.op, &inst.args, self.type_of(inst.results[0]));
            return self.replace(inst.results[0], value);
        }
        for (index, result) in inst.results.iter().enumerate() {
            let is_varying = varies(&inst, index, |it| self.is_varying(it));
            self.facts[result.index()] =
                Facts { block: self.block, definition: None, zeros: 0, most: u64::MAX, is_varying };
        }
        self.function[self.block].insts.push(inst);
    }

    /// An instruction that is not pure, with new results.
    pub fn inst(&mut self, op: Op, args: &[Value], results: &[Type]) -> Values {
        let unknown = Facts {
            block: self.block,
            definition: None,
            zeros: 0,
            most: u64::MAX,
            is_varying: true,
        };
        self.facts.extend(results.iter().map(|_| unknown.clone()));
        let results: Values = results.iter().map(|kind| self.function.value(*kind)).collect();
        self.keep(Inst::new(op, args, &results));
        results
    }

    /// The pure operation that gives a value.
    pub fn definition(&self, value: Value) -> Option<(Op, Values)> {
        self.facts[value.index()].definition.clone()
    }

    /// The bits of a constant.
    pub fn bits(&self, value: Value) -> Option<u64> {
        match self.facts[value.index()].definition {
            Some((Op::Const(bits), _)) => Some(bits),
            _ => None,
        }
    }

    /// How many of a value's lowest bits are known to be 0.
    pub fn zeros(&self, value: Value) -> u32 {
        self.facts[value.index()].zeros
    }

    /// What a value is known not to exceed, taken as unsigned.
    pub fn most(&self, value: Value) -> u64 {
        self.facts[value.index()].most.min(self.type_of(value).unsigned(u64::MAX))
    }

    pub fn is_varying(&self, value: Value) -> bool {
        self.facts[value.index()].is_varying
    }
}

impl Compute for Editor<'_> {
    fn op(&mut self, op: Op, args: &[Value], kind: Type) -> Value {
        if let Some(simpler) = fold::simpler(self, op, args, kind) {
            return simpler;
        }
        let key = (op, Values::from(args), kind);
        if let Some(&equal) = self.known.get(&key)
            && self.flow.reaches(self.facts[equal.index()].block, self.block)
        {
            return equal;
        }
        let is_of_block = match op {
            Op::Input(input) => input.is_of_block(),
            Op::Library(_) | Op::Rounded(..) | Op::Spread(_) | Op::Guess(_) | Op::Indexed(_) => {
                false
            }
            _ => args.iter().all(|arg| self.facts[arg.index()].block == BlockId::ENTRY),
        };
        debug_assert!(is_of_block || self.block != BlockId::ENTRY, "{op:?} is in the entry");
        let block = if is_of_block { BlockId::ENTRY } else { self.block };
        let value = self.function.value(kind);
        let inst = Inst::new(op, args, &[value]);
        let zeros = fold::low_zeros(op, args, |it| self.zeros(it), |it| self.bits(it));
        let most = fold::most(self, op, args).unwrap_or(u64::MAX);
        let is_varying = varies(&inst, 0, |it| self.is_varying(it));
        self.facts.push(Facts {
            block,
            definition: Some((op, inst.args.clone())),
            zeros,
            most,
            is_varying,
        });
        self.function[block].insts.push(inst);
        self.known.insert(key, value);
        value
    }

    fn type_of(&self, value: Value) -> Type {
        self.function.type_of(value)
    }
}
