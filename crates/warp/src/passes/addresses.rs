//! Writes an address of unknown shape as a uniform base and an index, of 32 bits if it can be.

use super::editor::Editor;
use crate::ir::Binary::*;
use crate::ir::*;

const DEPTH: u32 = 6;

/// Takes a varying generic address.
pub fn indexed(e: &mut Editor<'_>, address: Value) -> Value {
    let mut base = e.constant(Type::B64, 0);
    let (mut index, mut scale) = (address, 1u64);
    for _ in 0..DEPTH {
        let Some((Op::Binary(op), args)) = e.definition(index) else { break };
        match (op, e.bits(args[1])) {
            (Add, _) if !e.is_varying(args[1]) => {
                let scaled = e.binary_with(Mul, args[1], scale);
                base = e.binary(Add, base, scaled);
            }
            (Mul, Some(factor)) => scale = scale.wrapping_mul(factor),
            (Shl, Some(count)) => scale = scale.unbounded_shl(count as u32),
            _ => break,
        }
        index = args[0];
    }
    if let Some((Op::Convert(Convert::Extend(sign)), narrow)) = e.definition(index) {
        index = e.resize(sign, narrow[0], Type::B32);
        // Processors take signed indices, so an unsigned one is counted from the middle of its range.
        if sign == Sign::Unsigned && index == narrow[0] {
            index = e.binary_with(Xor, index, 1 << 31);
            base = e.binary_with(Add, base, scale << 31);
        }
    }
    e.op(Op::Indexed(scale as i64), &[base, index], Type::B64)
}
