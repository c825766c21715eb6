//! Random index arithmetic has the same value after the shape rules as before.

use fastrand::Rng;

use super::super::{fold, shapes};
use crate::analysis::Flow;
use crate::ir::Binary::*;
use crate::ir::*;

const ARGUMENTS: u32 = 3;

/// Mostly small, round or at the edge of a type.
fn number(rng: &mut Rng) -> u64 {
    let round = [0, 1 << rng.u32(..8), 1 << rng.u32(..64), 1 << 31, 1 << 32, 64 * rng.u64(..99)];
    let nearby = [0, 0, 0, 1, -1, rng.i64(-70..70)];
    let number = round[rng.usize(..6)].wrapping_add_signed(nearby[rng.usize(..6)]);
    if rng.u8(..8) == 0 { number.wrapping_neg() } else { number }
}

fn expression(b: &mut Builder<'_>, rng: &mut Rng, kind: Type, depth: u32) -> Value {
    let sign = [Sign::Signed, Sign::Unsigned][rng.usize(..2)];
    let uniform = |b: &mut Builder<'_>, rng: &mut Rng| match rng.u8(..4) {
        0 | 1 => b.constant(kind, number(rng)),
        shifts => {
            let argument = b.op(Op::Argument { index: rng.u32(..ARGUMENTS), offset: 0 }, &[], kind);
            let argument =
                b.binary_with(And, argument, [u64::MAX, u64::MAX >> rng.u32(..64)][rng.usize(..2)]);
            b.binary_with(Shl, argument, if shifts == 2 { 0 } else { rng.u64(..9) })
        }
    };
    if depth == 0 {
        let (lane, base) = (b.input(Input::Lane), uniform(b, rng));
        let lane = b.resize(sign, lane, kind);
        return b.binary(Add, base, lane);
    }
    let operand = |b: &mut Builder<'_>, rng: &mut Rng| match rng.u8(..3) {
        0 => expression(b, rng, kind, depth / 2),
        _ => uniform(b, rng),
    };
    let from = [Type::B16, Type::B32, Type::B64, kind, kind, kind, kind][rng.usize(..7)];
    let x = expression(b, rng, from, depth - 1);
    let (x, y) = (b.resize(sign, x, kind), operand(b, rng));
    let [x, y] = if rng.u8(..5) == 0 { [y, x] } else { [x, y] };
    match rng.u8(..8) {
        0 => b.binary_with(Shl, x, rng.u64(..6)),
        1 => b.binary_with(Shr(sign), x, [rng.u64(..8), rng.u64(..70)][rng.usize(..2)]),
        2 => {
            let ops = [
                Compare::Equal,
                Compare::NotEqual,
                Compare::Less(sign),
                Compare::LessOrEqual(sign),
            ];
            let (holds, other) = (b.compare(ops[rng.usize(..4)], x, y), operand(b, rng));
            let near = b.binary(Add, x, other);
            b.select(holds, near, x)
        }
        _ => {
            let ops =
                [Add, Sub, Mul, Div(sign), Rem(sign), Min(sign), Max(sign), And, And, Or, Xor];
            b.binary(ops[rng.usize(..ops.len())], x, y)
        }
    }
}

/// One lane's address, and whether that came from a spread.
fn address(function: &Function, arguments: &[u64], lane: usize, width: usize) -> (u64, bool) {
    let (mut values, mut has_shape) = (vec![0; function.types.len()], false);
    for inst in function.insts() {
        let args = Vec::from_iter(inst.args.iter().map(|arg| values[arg.index()]));
        let spread = |pattern: u32, bases: &[u64]| {
            bases[lane * bases.len() / width]
                .wrapping_add_signed(function.patterns[pattern as usize][lane])
        };
        let Some(&result) = inst.results.first() else { return (args[0], has_shape) };
        has_shape =
            matches!(inst.op, Op::Spread(_)) || matches!(inst.op, Op::Guess(_) if args[1] == 1);
        values[result.index()] = function.type_of(result).unsigned(match inst.op {
            Op::Const(bits) => bits,
            Op::Input(_) => lane as u64,
            Op::Argument { index, .. } => arguments[index as usize],
            Op::Spread(pattern) => spread(pattern, &args),
            Op::Guess(pattern) if has_shape => spread(pattern, &args[2..]),
            Op::Guess(_) => args[0],
            Op::Indexed(scale) => args[0].wrapping_add_signed(
                function.type_of(inst.args[1]).signed(args[1]).wrapping_mul(scale),
            ),
            op => {
                fold::evaluate(op, &args, function.type_of(inst.args[0]), function.type_of(result))
                    .unwrap()
            }
        });
    }
    panic!("no store in {function}")
}

#[test]
fn shapes_hold_wherever_their_guards_do() {
    let (mut tried, mut shaped) = (0, 0);
    for seed in 0..std::env::var("OFFHAND_SHAPE_CASES").map_or(4000, |it| it.parse().unwrap()) {
        let (rng, mut before) = (&mut Rng::with_seed(seed), Function::default());
        let [entry, body] = [(); 2].map(|()| before.block());
        let mut b = Builder::new(&mut before, entry);
        b.fall_into(body);
        let (depth, width) = (rng.u32(1..6), 8 << rng.u32(..4));
        let place = expression(&mut b, rng, Type::B64, depth);
        b.inst(Op::Store(Space::Generic, Order::Plain), &[place, place], &[]);

        let (mut after, flow) = (before.clone(), Flow::of(&before).unwrap());
        for guesses in [false, true] {
            shapes::apply(&mut after, &flow, width, guesses).unwrap();
        }
        for _ in 0..6 {
            let arguments = [(); ARGUMENTS as usize].map(|()| number(rng));
            for lane in 0..width as usize {
                let [wanted, got] =
                    [&before, &after].map(|it| address(it, &arguments, lane, width as usize));
                assert_eq!(
                    wanted.0, got.0,
                    "seed {seed}, lane {lane}, {arguments:x?}\n{before}\n{after}{:?}",
                    after.patterns
                );
                (tried, shaped) = (tried + 1, shaped + usize::from(got.1));
            }
        }
    }
    assert!(5 * shaped > tried, "only {shaped} of {tried} addresses had a shape");
}
