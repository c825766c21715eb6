//! Turns each thread's local addresses into offsets in its group's local memory.
//!
//! The lanes' words are interleaved, so that an index that all share is one vector. That cannot be
//! if the kernel makes a generic pointer to local memory; then each lane has a stretch of its own.

use super::editor::{self, Editor};
use super::threads;
use crate::analysis::Flow;
use crate::ir::Binary::*;
use crate::ir::*;

const WORD_BYTES: u64 = 4;

pub fn lay_out(function: &mut Function, flow: &Flow, width: u32) {
    let is_interleaved = !function.insts().any(|inst| match inst.op {
        Op::Atomic(Space::Local, _) => true,
        op => op == Op::Input(Input::LocalBase),
    });
    let bytes = u64::from(function.local_bytes);
    let stretch = |e: &mut Editor<'_>| {
        let lane = threads::lane(e, width);
        e.binary_with(Mul, lane, bytes)
    };
    editor::rewrite(function, flow, None, |e, mut inst| match inst.op {
        Op::Input(Input::LocalBytes) => {
            let bytes = e.constant(Type::B32, bytes);
            e.replace(inst.results[0], bytes);
        }
        Op::Input(Input::LocalBase) => {
            let (base, offset) = (e.input(Input::GroupLocalBase), stretch(e));
            let offset = e.resize(Sign::Unsigned, offset, Type::B64);
            let own = e.binary(Add, base, offset);
            e.replace(inst.results[0], own);
        }
        Op::Load(space, _) | Op::Store(space, _) | Op::Atomic(space, _)
            if space != Space::Generic =>
        {
            inst.args[0] = narrow(e, inst.args[0], 6);
            if space == Space::Local && is_interleaved {
                return interleave(e, &inst, width);
            } else if space == Space::Local {
                let start = stretch(e);
                inst.args[0] = e.binary(Add, start, inst.args[0]);
            }
            e.keep(inst);
        }
        _ => e.keep(inst),
    });
}

/// The low word of an offset that was computed in 64 bits, computed in 32, where nothing is
/// extended and so nothing has to be proved.
fn narrow(e: &mut Editor<'_>, value: Value, depth: u32) -> Value {
    match e.definition(value) {
        Some((Op::Part(0), wide)) if depth > 0 => narrow(e, wide[0], depth - 1),
        Some((Op::Binary(op @ (Add | Sub | Mul | Shl | Or | And)), args)) if depth > 0 => {
            let [a, b] = [args[0], args[1]].map(|arg| narrow(e, arg, depth - 1));
            e.binary(op, a, b)
        }
        _ => e.resize(Sign::Unsigned, value, Type::B32),
    }
}

/// Does an access a word at a time, or an element at a time if those are smaller.
fn interleave(e: &mut Editor<'_>, inst: &Inst, width: u32) {
    let values = if inst.results.is_empty() { &inst.args[1..] } else { &inst.results[..] };
    let kind = e.type_of(values[0]);
    let unit = kind.min(Type::B32);
    let lane = threads::lane(e, width);
    let own = e.binary_with(Mul, lane, WORD_BYTES);
    for (index, value) in (0..).zip(values) {
        let mut loaded = Values::new();
        for byte in (0..kind.bytes()).step_by(unit.bytes() as usize) {
            let offset = e.binary_with(Add, inst.args[0], u64::from(index * kind.bytes() + byte));
            let within = e.binary_with(And, offset, WORD_BYTES - u64::from(unit.bytes()));
            let word = e.binary(Sub, offset, within);
            let row = e.binary_with(Mul, word, width.into());
            let start = e.binary(Add, row, within);
            let address = e.binary(Add, start, own);
            if inst.results.is_empty() {
                let part = e.op(Op::Part(byte as u8), &[*value], unit);
                e.inst(inst.op, &[address, part], &[]);
            } else {
                loaded.extend(e.inst(inst.op, &[address], &[unit]));
            }
        }
        if !loaded.is_empty() {
            let whole = e.op(Op::Join, &loaded, kind);
            e.replace(*value, whole);
        }
    }
}
