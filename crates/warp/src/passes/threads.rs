//! Says which thread each lane of a group is.

use super::Groups;
use super::editor::{self, Editor};
use crate::analysis::Flow;
use crate::ir::Binary::*;
use crate::ir::Sign::Unsigned;
use crate::ir::*;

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
