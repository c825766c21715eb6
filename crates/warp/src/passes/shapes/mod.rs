//! Finds the varying integers that are a few scalars plus constants, as most addresses are.
//!
//! Where that is proved, the value is replaced: by a scalar if every lane has the same. Where it
//! holds only unless a lane wraps, a quotient changes or a clamp bites, an address gets a guard that
//! is tested as the kernel runs. A value that no rule covers has no shape, and stays as it is.

mod rules;
mod shape;

use std::collections::{HashMap, HashSet};

use offhand_core::Result;

use shape::Shape;

use super::addresses;
use super::editor::{self, Editor};
use crate::analysis::{Divergence, Flow};
use crate::ir::*;

/// How deep a condition is taken apart.
const MOST_NESTED: u32 = 4;

/// With `guesses`, each varying address becomes a spread, a guess or an indexed one, and a branch's
/// condition may get a guess. That is for the last run, since the rules do not see through them.
pub fn apply(function: &mut Function, flow: &Flow, width: u32, guesses: bool) -> Result<()> {
    let conditions = if guesses { copy_conditions(function) } else { HashSet::new() };
    let patterns = HashMap::from_iter(function.patterns.iter().cloned().zip(0..));
    let mut shapes = Shapes { width: width as usize, known: HashMap::new(), patterns };
    let lanes = Divergence::of(function)?;
    editor::rewrite(function, flow, Some(&lanes), |e, mut inst| {
        if inst.op.is_pure() {
            let value = match conditions.contains(&inst.results[0]) {
                true => shapes.condition(e, inst.args[0]),
                false => shapes.compute(e, &inst),
            };
            return e.replace(inst.results[0], value);
        }
        if let Op::Load(space, _) | Op::Store(space, _) | Op::Atomic(space, _) = inst.op
            && guesses
            && e.is_varying(inst.args[0])
        {
            inst.args[0] = shapes.address(e, space, inst.args[0]);
        }
        e.keep(inst);
    });
    Ok(())
}

/// Gives each branch a condition of its own.
fn copy_conditions(function: &mut Function) -> HashSet<Value> {
    let blocks = function.block_ids();
    let copy = |block| {
        let condition = function[block].end.condition()?;
        let own = Builder::new(function, block).op(Op::Copy, &[condition], Type::Pred);
        if let End::Branch(condition, _) = &mut function[block].end {
            *condition = own;
        }
        Some(own)
    };
    blocks.filter_map(copy).collect()
}

struct Shapes {
    width: usize,
    /// Of varying values.
    known: HashMap<Value, Shape>,
    patterns: HashMap<Pattern, u32>,
}

impl Shapes {
    fn of(&self, e: &mut Editor<'_>, value: Value) -> Option<Shape> {
        match e.is_varying(value) {
            true => self.known.get(&value).cloned(),
            false => Some(Shape::new(e, &[value], vec![0; self.width], None)),
        }
    }

    fn compute(&mut self, e: &mut Editor<'_>, inst: &Inst) -> Value {
        let (kind, newest) = (e.type_of(inst.results[0]), e.function.types.len());
        let value = e.op(inst.op, &inst.args, kind);
        if !e.is_varying(value) {
            return value;
        }
        let shape = match inst.op {
            Op::Input(Input::Lane) => {
                let zero = e.constant(kind, 0);
                Some(Shape::new(e, &[zero], (0..self.width as i64).collect(), None))
            }
            Op::Spread(pattern) => Some(Shape::new(
                e,
                &inst.args,
                e.function.patterns[pattern as usize].to_vec(),
                None,
            )),
            op => {
                let args: Option<Vec<_>> = inst.args.iter().map(|arg| self.of(e, *arg)).collect();
                args.and_then(|args| rules::result(e, op, &args, kind))
            }
        };
        let Some(shape) = shape else { return value };
        let value = match (&shape.bases[..], shape.guard) {
            ([_], None) if shape.is_flat(1) => return shape.at(e, 0),
            ([_], None) if kind != Type::Pred => self.spread(e, &shape, &[]),
            // An older value may have uses that this shape's scalars do not reach.
            _ if value.index() < newest => return value,
            _ => value,
        };
        self.known.entry(value).or_insert(shape);
        value
    }

    /// `guess` is the address and the guard, or nothing.
    fn spread(&mut self, e: &mut Editor<'_>, shape: &Shape, guess: &[Value]) -> Value {
        let pattern = *self.patterns.entry(shape.pattern.clone()).or_insert_with(|| {
            e.function.patterns.push(shape.pattern.clone());
            e.function.patterns.len() as u32 - 1
        });
        let op = if guess.is_empty() { Op::Spread(pattern) } else { Op::Guess(pattern) };
        e.op(op, &[guess, &shape.bases].concat(), shape.kind)
    }

    fn condition(&mut self, e: &mut Editor<'_>, condition: Value) -> Value {
        match self.agreed(e, condition, MOST_NESTED).filter(|_| e.is_varying(condition)) {
            Some([guard, value]) => e.op(Op::Agreed, &[condition, guard, value], Type::Pred),
            None => condition,
        }
    }

    /// A guard, and what every lane has if it holds. Each part of `a && b` gets its own test, which
    /// is less work than one of the whole in each segment, and can often leave a loop.
    fn agreed(&mut self, e: &mut Editor<'_>, condition: Value, depth: u32) -> Option<[Value; 2]> {
        let shape = self.of(e, condition).filter(|it| it.is_flat(it.bases.len()))?;
        if let Some((Op::Binary(op @ (Binary::And | Binary::Or)), args)) = e.definition(condition)
            && shape.bases.len() > 1
            && depth > 0
            && let Some(left) = self.agreed(e, args[0], depth - 1)
            && let Some(right) = self.agreed(e, args[1], depth - 1)
        {
            return Some([
                e.binary(Binary::And, left[0], right[0]),
                e.binary(op, left[1], right[1]),
            ]);
        }
        let (mut guard, first) =
            (shape.guard.unwrap_or_else(|| e.constant(Type::Pred, 1)), shape.at(e, 0));
        for lane in shape.starts(shape.bases.len()).skip(1) {
            let own = shape.at(e, lane);
            let agrees = e.compare(Compare::Equal, own, first);
            guard = e.binary(Binary::And, guard, agrees);
        }
        Some([guard, first])
    }

    fn address(&mut self, e: &mut Editor<'_>, space: Space, address: Value) -> Value {
        let general =
            if space == Space::Generic { addresses::indexed(e, address) } else { address };
        match self.of(e, address) {
            Some(shape) => {
                let guess = shape.guard.map_or(Vec::new(), |guard| vec![general, guard]);
                self.spread(e, &shape, &guess)
            }
            None => general,
        }
    }
}
