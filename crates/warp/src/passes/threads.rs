//! Cuts a block into groups, and says which thread each lane of a group is.

use super::editor::{self, Editor};
use crate::analysis::Flow;
use crate::ir::Binary::*;
use crate::ir::Sign::Unsigned;
use crate::ir::*;
use crate::{Target, Vectors};

pub const WARP: u32 = 32;
const MOST_THREADS: u32 = 1024;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Groups {
    /// The lanes of one: 1, 8, 16, 32 or 64.
    pub width: u32,
    /// The block's size, if the kernel is compiled for one.
    pub block: Option<[u32; 3]>,
    /// Whether each row of the block is padded, so that no group has parts of two.
    is_padded: bool,
}

impl Groups {
    /// Wide groups hide latency and share the scalar work, until their values outgrow the registers.
    pub fn choose(function: &Function, block: Option<[u32; 3]>, target: Target) -> Self {
        let needs_warps = function.insts().any(|inst| match inst.op {
            Op::Exchange(_) | Op::ActiveMask | Op::Arrive => true,
            Op::Barrier => !inst.args.is_empty(),
            // Old kernels count on a warp's volatile accesses being in step.
            Op::Load(_, order) | Op::Store(_, order) => order == Order::Volatile,
            _ => false,
        });
        if needs_warps {
            return Self { width: WARP, block, is_padded: false };
        }
        let registers = match function.insts().count() {
            0..400 => 4,
            400..3000 => 2,
            _ => 1,
        };
        let widest = registers * if target.vectors == Vectors::Avx512 { 16 } else { 8 };
        let widest = std::env::var("WARP_WIDTH").map_or(widest, |it| it.parse().unwrap());
        let of = |width| Self { width, block, is_padded: true };
        let lanes = |width| of(width).most() * width;
        let is_tight = |width: &u32| 4 * lanes(*width) <= 5 * lanes(widest.min(16));
        of([64, 32, 16].into_iter().filter(|it| *it <= widest).find(is_tight).unwrap_or(8))
    }

    pub fn of_one(block: Option<[u32; 3]>) -> Self {
        Self { width: 1, block, is_padded: false }
    }

    /// Whether each thread could run by itself from start to end.
    pub fn may_be_threads(self, function: &Function) -> bool {
        self.is_padded
            && !function.insts().any(|inst| matches!(inst.op, Op::Barrier | Op::Poll | Op::Step))
    }

    /// The lanes that a row of a block takes.
    fn row(self, [x, y, z]: [u32; 3]) -> u32 {
        match self.is_padded && y * z > 1 {
            true => x.next_power_of_two().min(x.next_multiple_of(self.width)),
            false => x,
        }
    }

    /// How many a block has at most. If its size is known, that is how many it has.
    pub fn most(self) -> u32 {
        self.block
            .map_or(MOST_THREADS, |size| self.row(size) * size[1] * size[2])
            .div_ceil(self.width)
    }
}

/// A service gets the thread's rank as one more argument.
pub fn assign(function: &mut Function, flow: &Flow, groups: Groups) {
    editor::rewrite(function, flow, None, |e, mut inst| match inst.op {
        Op::Input(input) => {
            let value = meaning(e, input, groups);
            e.replace(inst.results[0], value);
        }
        Op::Service(_) => {
            inst.args.push(meaning(e, Input::Rank, groups));
            e.keep(inst);
        }
        _ => e.keep(inst),
    });
}

fn meaning(e: &mut Editor<'_>, input: Input, groups: Groups) -> Value {
    let size = [0, 1, 2].map(|axis| match groups.block {
        Some(size) => e.constant(Type::B32, size[axis].into()),
        None => e.input(Input::BlockSize(axis as u8)),
    });
    match input {
        Input::BlockSize(axis) => return size[usize::from(axis)],
        _ if input.is_of_block() => return e.input(input),
        _ => {}
    }
    let row = groups.block.map_or(size[0], |size| e.constant(Type::B32, groups.row(size).into()));
    let group = if groups.most() == 1 { e.constant(Type::B32, 0) } else { e.input(Input::Group) };
    let (first, lane) = (e.binary_with(Mul, group, groups.width.into()), lane(e, groups.width));
    let place = e.binary(Add, first, lane);
    let rows = e.binary(Mul, size[1], size[2]);
    let (x, row_number) = match e.bits(rows) {
        Some(1) => (place, e.constant(Type::B32, 0)),
        _ => (e.binary(Rem(Unsigned), place, row), e.binary(Div(Unsigned), place, row)),
    };
    let is_flat = e.bits(size[2]) == Some(1);
    match input {
        Input::ThreadIndex(0) => x,
        Input::ThreadIndex(1) if is_flat => row_number,
        Input::ThreadIndex(1) => e.binary(Rem(Unsigned), row_number, size[1]),
        Input::ThreadIndex(_) if is_flat => e.constant(Type::B32, 0),
        Input::ThreadIndex(_) => e.binary(Div(Unsigned), row_number, size[1]),
        Input::Rank if row == size[0] => place,
        Input::Rank => {
            let before = e.binary(Mul, row_number, size[0]);
            e.binary(Add, before, x)
        }
        Input::IsThread => {
            let lanes = e.binary(Mul, row, rows);
            let in_block = match e.bits(lanes) {
                Some(lanes) if lanes.is_multiple_of(groups.width.into()) => {
                    e.constant(Type::Pred, 1)
                }
                _ => e.compare(Compare::Less(Unsigned), place, lanes),
            };
            let in_row = e.compare(Compare::Less(Unsigned), x, size[0]);
            if row == size[0] { in_block } else { e.binary(And, in_block, in_row) }
        }
        _ => e.input(input),
    }
}

/// The thread's place in its group.
pub fn lane(e: &mut Editor<'_>, width: u32) -> Value {
    if width == 1 { e.constant(Type::B32, 0) } else { e.input(Input::Lane) }
}
