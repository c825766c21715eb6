//! What can be worked out about integer arithmetic before it runs.

use super::editor::Editor;
use super::groups::MOST_THREADS;
use crate::ir::Binary::*;
use crate::ir::Sign::*;
use crate::ir::*;

/// The result of an integer operation on constants. `from` is the first argument's type.
pub fn evaluate(op: Op, args: &[u64], from: Type, to: Type) -> Option<u64> {
    let number =
        |sign, bits| if sign == Signed { i128::from(from.signed(bits)) } else { i128::from(bits) };
    let result = match (op, args) {
        (Op::Binary(op), &[a, b]) => match op {
            Add => a.wrapping_add(b),
            Sub => a.wrapping_sub(b),
            Mul => a.wrapping_mul(b),
            MulHigh(sign) => (number(sign, a).wrapping_mul(number(sign, b)) >> from.bits()) as u64,
            Div(sign) => number(sign, a).checked_div(number(sign, b)).unwrap_or(-1) as u64,
            Rem(sign) => number(sign, a).checked_rem(number(sign, b)).unwrap_or(-1) as u64,
            Min(sign) => number(sign, a).min(number(sign, b)) as u64,
            Max(sign) => number(sign, a).max(number(sign, b)) as u64,
            And => a & b,
            Or => a | b,
            Xor => a ^ b,
            Shl => a.unbounded_shl(b as u32),
            Shr(sign) => (number(sign, a) >> b.min(127)) as u64,
            _ => return None,
        },
        (Op::Compare(op), &[a, b]) => u64::from(match op {
            Compare::Equal => a == b,
            Compare::NotEqual => a != b,
            Compare::Less(sign) => number(sign, a) < number(sign, b),
            Compare::LessOrEqual(sign) => number(sign, a) <= number(sign, b),
            _ => return None,
        }),
        (Op::Select, &[condition, yes, no]) => [no, yes][condition as usize],
        (Op::Convert(Convert::Extend(sign)), &[a]) => number(sign, a) as u64,
        (Op::Part(byte), &[a]) => a >> (8 * byte),
        (Op::Join, parts) => {
            parts.iter().rfold(0, |high: u64, low| high.unbounded_shl(from.bits()) | low)
        }
        _ => return None,
    };
    Some(to.unsigned(result))
}

/// A value that equals an operation's, and is simpler.
pub fn simpler(e: &mut Editor<'_>, op: Op, args: &[Value], kind: Type) -> Option<Value> {
    let constants: Option<Vec<u64>> = args.iter().map(|arg| e.bits(*arg)).collect();
    if let Some(bits) =
        constants.and_then(|bits| evaluate(op, &bits, e.type_of(*args.first()?), kind))
    {
        return Some(e.constant(kind, bits));
    }
    match (op, args) {
        (Op::Copy, &[a]) => Some(a),
        (Op::Binary(op), &[a, b]) => binary(e, op, a, b),
        (Op::Compare(Compare::Less(Unsigned)), &[a, b]) if e.most(a) < e.bits(b)? => {
            Some(e.constant(kind, 1))
        }
        (Op::Select, &[_, yes, no]) if yes == no => Some(yes),
        (Op::Select, &[condition, yes, no]) => Some([no, yes][e.bits(condition)? as usize]),
        (Op::Part(0), &[a]) if e.type_of(a) == kind => Some(a),
        (Op::Part(byte), &[a]) if kind != Type::Pred => part(e, byte, a, kind),
        (Op::Join, &[a]) => Some(a),
        (Op::Join, parts) => {
            let piece = |part: Value| match e.definition(part) {
                Some((Op::Part(byte), whole)) => Some((whole[0], u32::from(byte))),
                _ => None,
            };
            let ((whole, first), bytes) = (piece(parts[0])?, e.type_of(parts[0]).bytes());
            let is_run = (0..)
                .zip(parts)
                .all(|(index, it)| piece(*it) == Some((whole, first + index * bytes)));
            is_run.then(|| e.op(Op::Part(first as u8), &[whole], kind))
        }
        _ => None,
    }
}

fn binary(e: &mut Editor<'_>, op: Binary, a: Value, b: Value) -> Option<Value> {
    // The varying argument goes first, and a constant last.
    let rank = |e: &Editor<'_>, value| (!e.is_varying(value), e.bits(value).is_some());
    if matches!(op, Add | Mul | And | Or | Xor) && rank(e, a) > rank(e, b) {
        return Some(e.binary(op, b, a));
    }
    let (kind, ones) = (e.type_of(a), e.type_of(a).unsigned(u64::MAX));
    Some(match (op, e.bits(b)) {
        (Add | Sub | Or | Xor | Shl | Shr(_), Some(0)) | (Mul | Div(_), Some(1)) => a,
        (Mul | And, Some(0)) => b,
        (And, Some(bits)) if bits == ones => a,
        (And, Some(bits)) if bits.unbounded_shr(e.zeros(a)) == 0 => e.constant(kind, 0),
        (Shr(_), Some(count))
            if e.most(a) <= ones >> 1 && e.most(a).unbounded_shr(count as u32) == 0 =>
        {
            e.constant(kind, 0)
        }
        (And | Or, _) if a == b => a,
        (Sub, Some(bits)) => e.binary_with(Add, a, bits.wrapping_neg()),
        (Div(Unsigned), Some(bits)) if bits.is_power_of_two() => {
            e.binary_with(Shr(Unsigned), a, bits.ilog2().into())
        }
        (Rem(Unsigned), Some(bits)) if bits.is_power_of_two() => e.binary_with(And, a, bits - 1),
        // A chain of additions is one for each lane, and the rest are done once.
        (Add, _) if rank(e, a) < rank(e, b) => {
            let (Op::Binary(Add), inner) = e.definition(a)? else { return None };
            if rank(e, inner[1]) <= rank(e, a) {
                return None;
            }
            let sum = e.binary(Add, inner[1], b);
            e.binary(Add, inner[0], sum)
        }
        _ => return None,
    })
}

fn part(e: &mut Editor<'_>, byte: u8, of: Value, kind: Type) -> Option<Value> {
    let (op, args) = e.definition(of)?;
    let bytes = e.type_of(*args.first()?).bytes() as u8;
    match op {
        Op::Part(first) => Some(e.op(Op::Part(first + byte), &args, kind)),
        Op::Convert(Convert::Extend(sign)) if byte == 0 => Some(e.resize(sign, args[0], kind)),
        Op::Join if byte % bytes + kind.bytes() as u8 <= bytes => {
            Some(e.op(Op::Part(byte % bytes), &[args[usize::from(byte / bytes)]], kind))
        }
        _ => None,
    }
}

/// What an operation's result cannot exceed, if that is known. A bound that is too large for its
/// type says nothing, as is right if the operation can wrap.
pub fn most(e: &Editor<'_>, op: Op, args: &[Value]) -> Option<u64> {
    let is_positive = |value: Value| e.most(value) <= e.type_of(value).unsigned(u64::MAX) >> 1;
    match (op, args) {
        (Op::Const(bits), _) => Some(bits),
        (Op::Input(Input::Group), _) => Some((MOST_THREADS - 1).into()),
        (Op::Binary(Add | Or), &[a, b]) => e.most(a).checked_add(e.most(b)),
        (Op::Binary(Mul), &[a, b]) => e.most(a).checked_mul(e.most(b)),
        (Op::Binary(And), &[a, b]) => Some(e.most(a).min(e.most(b))),
        (Op::Binary(Shl), &[a, b]) => e.most(a).checked_mul(1u64.checked_shl(e.bits(b)? as u32)?),
        (Op::Binary(Shr(sign)), &[a, b]) if sign == Unsigned || is_positive(a) => {
            Some(e.most(a).unbounded_shr(e.bits(b)? as u32))
        }
        (Op::Convert(Convert::Extend(sign)), &[a]) if sign == Unsigned || is_positive(a) => {
            Some(e.most(a))
        }
        _ => None,
    }
}

/// How many of the lowest bits of an operation's result are 0. For a 0, that is 64.
pub fn low_zeros(
    op: Op,
    args: &[Value],
    zeros: impl Fn(Value) -> u32,
    bits: impl Fn(Value) -> Option<u64>,
) -> u32 {
    let count = match (op, args) {
        (Op::Const(bits), _) => bits.trailing_zeros(),
        (Op::Binary(Add | Sub | Or | Xor | Min(_) | Max(_)), &[a, b])
        | (Op::Select, &[_, a, b]) => zeros(a).min(zeros(b)),
        (Op::Binary(Mul), &[a, b]) => zeros(a) + zeros(b),
        (Op::Binary(And), &[a, b]) => zeros(a).max(zeros(b)),
        (Op::Binary(Shl), &[a, b]) => zeros(a) + bits(b).map_or(0, |count| count.min(64) as u32),
        (Op::Binary(Shr(_)), &[a, b]) => {
            bits(b).map_or(0, |count| zeros(a).saturating_sub(count as u32))
        }
        (Op::Copy | Op::Convert(Convert::Extend(_)) | Op::Part(0), &[a]) => zeros(a),
        _ => 0,
    };
    count.min(64)
}

/// The same for every value, parameters included.
pub fn low_zeros_of_all(function: &Function) -> Vec<u32> {
    const ROUNDS: usize = 8;
    let definitions = function.definitions();
    let bits = |value: Value| match definitions[value.index()]?.op {
        Op::Const(bits) => Some(bits),
        _ => None,
    };
    let mut zeros = vec![64; function.types.len()];
    for _ in 0..ROUNDS {
        let before = zeros.clone();
        for block in &function.blocks {
            for inst in &block.insts {
                let count = low_zeros(inst.op, &inst.args, |it| zeros[it.index()], bits);
                inst.results.iter().for_each(|result| zeros[result.index()] = count);
            }
            for edge in block.end.edges() {
                for (parameter, arg) in function[edge.to].parameters.iter().zip(&edge.args) {
                    zeros[parameter.index()] = zeros[parameter.index()].min(zeros[arg.index()]);
                }
            }
        }
        if zeros == before {
            return zeros;
        }
        // A counter that is halved would take a round for each bit.
        for parameter in function.blocks.iter().flat_map(|block| &block.parameters) {
            if before[parameter.index()] < 64
                && zeros[parameter.index()] < before[parameter.index()]
            {
                zeros[parameter.index()] = 0;
            }
        }
    }
    vec![0; zeros.len()]
}
