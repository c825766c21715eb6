//! Writes instructions at the end of a block.

use super::*;

/// Something that pure operations can be written to.
pub trait Compute {
    fn type_of(&self, value: Value) -> Type;

    /// An instruction with one result.
    fn op(&mut self, op: Op, args: &[Value], result: Type) -> Value;

    fn constant(&mut self, kind: Type, bits: u64) -> Value {
        self.op(Op::Const(kind.unsigned(bits)), &[], kind)
    }

    fn input(&mut self, input: Input) -> Value {
        self.op(Op::Input(input), &[], input.result())
    }

    fn binary(&mut self, op: Binary, a: Value, b: Value) -> Value {
        self.op(Op::Binary(op), &[a, b], self.type_of(a))
    }

    /// A binary operation whose second argument is a constant.
    fn binary_with(&mut self, op: Binary, a: Value, bits: u64) -> Value {
        let is_shift = matches!(op, Binary::Shl | Binary::Shr(_));
        let b = self.constant(if is_shift { Type::B32 } else { self.type_of(a) }, bits);
        self.binary(op, a, b)
    }

    fn compare(&mut self, op: Compare, a: Value, b: Value) -> Value {
        self.op(Op::Compare(op), &[a, b], Type::Pred)
    }

    fn select(&mut self, condition: Value, yes: Value, no: Value) -> Value {
        self.op(Op::Select, &[condition, yes, no], self.type_of(yes))
    }

    /// Extends or truncates an integer.
    fn resize(&mut self, sign: Sign, a: Value, to: Type) -> Value {
        match self.type_of(a).cmp(&to) {
            std::cmp::Ordering::Less => self.op(Op::Convert(Convert::Extend(sign)), &[a], to),
            std::cmp::Ordering::Equal => a,
            std::cmp::Ordering::Greater => self.op(Op::Part(0), &[a], to),
        }
    }
}

/// Appends to one block of a function at a time. Each method that computes gives a new value.
pub struct Builder<'a> {
    pub function: &'a mut Function,
    pub block: BlockId,
}

impl<'a> Builder<'a> {
    pub fn new(function: &'a mut Function, block: BlockId) -> Self {
        Self { function, block }
    }

    pub fn push(&mut self, inst: Inst) {
        self.function[self.block].insts.push(inst);
    }

    /// An instruction with any number of results.
    pub fn inst(&mut self, op: Op, args: &[Value], results: &[Type]) -> Values {
        let results: Values = results.iter().map(|kind| self.function.value(*kind)).collect();
        self.push(Inst::new(op, args, &results));
        results
    }

    /// Gives a register a new value, of its own type.
    pub fn assign(&mut self, value: Value, register: Value) {
        debug_assert_eq!(self.type_of(value), self.type_of(register));
        self.push(Inst::new(Op::Copy, &[value], &[register]));
    }

    /// Ends the current block.
    pub fn end(&mut self, end: End) {
        self.function[self.block].end = end;
    }

    /// Goes on in a new block, which runs if the predicate holds. Gives the block where the two
    /// ways meet, for [`Self::fall_into`].
    pub fn only_if(&mut self, condition: Value) -> BlockId {
        let (then, join) = (self.function.block(), self.function.block());
        self.end(End::Branch(condition, [then.into(), join.into()]));
        self.block = then;
        join
    }

    /// Jumps to a block, and goes on there.
    pub fn fall_into(&mut self, block: BlockId) {
        self.end(End::Jump(block.into()));
        self.block = block;
    }
}

impl Compute for Builder<'_> {
    fn type_of(&self, value: Value) -> Type {
        self.function.type_of(value)
    }

    fn op(&mut self, op: Op, args: &[Value], result: Type) -> Value {
        self.inst(op, args, &[result])[0]
    }
}
