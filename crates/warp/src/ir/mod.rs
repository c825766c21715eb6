//! A small IR that says what one thread does.
//!
//! Lowering writes it in *register form*, where a [`Value`] may be assigned any number of times and
//! reads as zero before the first. The passes bring it into SSA form, with block parameters.

mod builder;
mod op;
mod print;

use std::ops::{Index, IndexMut};

pub use builder::{Builder, Compute};
pub use op::*;
use smallvec::SmallVec;

/// A width. Whether the bits are signed, unsigned or a float is up to each [`Op`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Type {
    Pred,
    B8,
    B16,
    B32,
    B64,
}

impl Type {
    pub fn bits(self) -> u32 {
        [1, 8, 16, 32, 64][self as usize]
    }

    pub fn bytes(self) -> u32 {
        self.bits().div_ceil(8)
    }

    pub fn of_bits(bits: u32) -> Option<Self> {
        [Self::Pred, Self::B8, Self::B16, Self::B32, Self::B64]
            .into_iter()
            .find(|it| it.bits() == bits)
    }

    /// The low bits of a number, as an unsigned one.
    pub fn unsigned(self, number: u64) -> u64 {
        number & (u64::MAX >> (64 - self.bits()))
    }

    /// The low bits of a number, as a signed one.
    pub fn signed(self, number: u64) -> i64 {
        (number << (64 - self.bits())) as i64 >> (64 - self.bits())
    }
}

/// A register or an SSA value of one [`Function`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Value(pub u32);

/// A basic block of one [`Function`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct BlockId(pub u32);

impl Value {
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

impl BlockId {
    pub const ENTRY: Self = Self(0);

    pub fn index(self) -> usize {
        self.0 as usize
    }
}

/// A constant for each lane of a group.
pub type Pattern = std::rc::Rc<[i64]>;

pub type Values = SmallVec<[Value; 4]>;

#[derive(Clone, Debug)]
pub struct Inst {
    pub op: Op,
    pub args: Values,
    pub results: Values,
}

impl Inst {
    pub fn new(op: Op, args: &[Value], results: &[Value]) -> Self {
        Self { op, args: args.into(), results: results.into() }
    }
}

/// A way out of a block. Only SSA form has arguments.
#[derive(Clone, Debug)]
pub struct Edge {
    pub to: BlockId,
    pub args: Vec<Value>,
}

impl From<BlockId> for Edge {
    fn from(to: BlockId) -> Self {
        Self { to, args: Vec::new() }
    }
}

/// How a block ends.
#[derive(Clone, Debug, Default)]
pub enum End {
    Jump(Edge),
    /// Takes the first edge if the predicate holds.
    Branch(Value, [Edge; 2]),
    /// Leaves a called function. Its results are in [`Function::results`].
    Return,
    /// Ends the thread.
    #[default]
    Exit,
}

impl End {
    pub fn edges(&self) -> &[Edge] {
        match self {
            Self::Jump(edge) => std::slice::from_ref(edge),
            Self::Branch(_, edges) => edges,
            Self::Return | Self::Exit => &[],
        }
    }

    pub fn edges_mut(&mut self) -> &mut [Edge] {
        match self {
            Self::Jump(edge) => std::slice::from_mut(edge),
            Self::Branch(_, edges) => edges,
            Self::Return | Self::Exit => &mut [],
        }
    }

    pub fn condition(&self) -> Option<Value> {
        match self {
            Self::Branch(condition, _) => Some(*condition),
            _ => None,
        }
    }

    /// The condition and every argument.
    pub fn uses(&self) -> impl Iterator<Item = Value> {
        self.condition().into_iter().chain(self.edges().iter().flat_map(|it| &it.args).copied())
    }

    pub fn map_uses(&mut self, mut map: impl FnMut(Value) -> Value) {
        if let Self::Branch(condition, _) = self {
            *condition = map(*condition);
        }
        self.edges_mut().iter_mut().flat_map(|it| &mut it.args).for_each(|it| *it = map(*it));
    }
}

#[derive(Clone, Debug, Default)]
pub struct Block {
    pub parameters: Vec<Value>,
    pub insts: Vec<Inst>,
    pub end: End,
}

/// A kernel, or a function that it calls.
#[derive(Clone, Debug, Default)]
pub struct Function {
    /// The type of each value.
    pub types: Vec<Type>,
    /// The first is the entry.
    pub blocks: Vec<Block>,
    /// The registers that a call's arguments go to. A kernel has none: see [`Op::Argument`].
    pub parameters: Vec<Value>,
    /// The registers that a call's results come from.
    pub results: Vec<Value>,
    /// The size of its local variables, which start at [`Op::Frame`].
    pub local_bytes: u32,
    /// What their start must be a multiple of: a power of two, or 0 if there are none.
    pub local_alignment: u32,
    /// What a pointer to it holds, if the module takes its address. Any number but 0 that no other
    /// function of the module has.
    pub address: Option<u64>,
    /// For [`Op::Spread`] and [`Op::Guess`].
    pub patterns: Vec<Pattern>,
}

impl Function {
    pub fn value(&mut self, kind: Type) -> Value {
        self.types.push(kind);
        Value(self.types.len() as u32 - 1)
    }

    pub fn block(&mut self) -> BlockId {
        self.blocks.push(Block::default());
        BlockId(self.blocks.len() as u32 - 1)
    }

    pub fn type_of(&self, value: Value) -> Type {
        self.types[value.index()]
    }

    pub fn block_ids(&self) -> impl DoubleEndedIterator<Item = BlockId> + use<> {
        (0..self.blocks.len() as u32).map(BlockId)
    }

    /// The instruction that gives each value, in SSA form. A parameter has none.
    pub fn definitions(&self) -> Vec<Option<&Inst>> {
        let mut all = vec![None; self.types.len()];
        for inst in self.insts() {
            inst.results.iter().for_each(|result| all[result.index()] = Some(inst));
        }
        all
    }

    pub fn insts(&self) -> impl Iterator<Item = &Inst> {
        self.blocks.iter().flat_map(|block| &block.insts)
    }
}

impl Index<BlockId> for Function {
    type Output = Block;

    fn index(&self, id: BlockId) -> &Block {
        &self.blocks[id.index()]
    }
}

impl IndexMut<BlockId> for Function {
    fn index_mut(&mut self, id: BlockId) -> &mut Block {
        &mut self.blocks[id.index()]
    }
}
