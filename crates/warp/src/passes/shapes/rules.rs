//! The shape of an operation's result, from those of its arguments.

use super::shape::Shape;
use crate::ir::Binary::*;
use crate::ir::Sign::*;
use crate::ir::*;
use crate::passes::editor::Editor;
use crate::passes::fold;

pub fn result(e: &mut Editor<'_>, op: Op, args: &[Shape], kind: Type) -> Option<Shape> {
    let mut rules = Rules { e, guard: None, width: args.first()?.pattern.len() };
    args.iter().filter_map(|arg| arg.guard).for_each(|guard| rules.require(guard));
    let proved = rules
        .constant(op, args, kind)
        .or_else(|| rules.linear(op, args, kind))
        .or_else(|| rules.aligned(op, args, kind));
    let shape =
        proved.or_else(|| rules.flat(op, args, kind)).or_else(|| rules.guessed(op, args, kind))?;
    let guard = rules.guard;
    match guard.and_then(|guard| e.bits(guard)) {
        Some(0) => None,
        known => Some(Shape { guard: guard.filter(|_| known.is_none()), ..shape }),
    }
}

/// The shapes that these methods give have no guard of their own: what all of them need is here.
struct Rules<'a, 'b> {
    e: &'a mut Editor<'b>,
    guard: Option<Value>,
    width: usize,
}

fn segments(shapes: &[&Shape]) -> usize {
    shapes.iter().map(|shape| shape.bases.len()).fold(1, usize::max)
}

/// The mask of all the bits up to the highest of these.
fn up_to(bits: u64) -> u64 {
    u64::MAX.unbounded_shr(bits.leading_zeros())
}

impl<'b> Rules<'_, 'b> {
    fn require(&mut self, condition: Value) {
        self.guard =
            Some(self.guard.map_or(condition, |guard| self.e.binary(And, guard, condition)));
    }

    fn require_equal(&mut self, a: Value, b: Value) {
        let are_equal = self.e.compare(Compare::Equal, a, b);
        self.require(are_equal);
    }

    /// `base` gets the first lane of each segment, and `number` every lane.
    fn shape(
        &mut self,
        segments: usize,
        mut base: impl FnMut(&mut Editor<'b>, usize) -> Value,
        number: impl Fn(usize) -> i64,
    ) -> Shape {
        let bases: Values =
            (0..self.width).step_by(self.width / segments).map(|lane| base(self.e, lane)).collect();
        Shape::new(self.e, &bases, (0..self.width).map(number).collect(), None)
    }

    fn constant(&mut self, op: Op, args: &[Shape], kind: Type) -> Option<Shape> {
        if !args.iter().all(|arg| arg.is_constant(self.e)) {
            return None;
        }
        let at = |lane: usize| {
            let bits =
                Vec::from_iter(args.iter().map(|arg| arg.kind.unsigned(arg.pattern[lane] as u64)));
            fold::evaluate(op, &bits, args[0].kind, kind)
        };
        let numbers: Vec<_> = (0..self.width).map(at).collect::<Option<_>>()?;
        Some(self.shape(1, |e, _| e.constant(kind, 0), |lane| numbers[lane] as i64))
    }

    /// Any operation, once for each segment, if that is enough.
    fn flat(&mut self, op: Op, args: &[Shape], kind: Type) -> Option<Shape> {
        let segments = args.iter().try_fold(1, |most, arg| Some(arg.flat_segments()?.max(most)))?;
        let base = |e: &mut Editor<'_>, lane| {
            let args: Values = args.iter().map(|arg| arg.at(e, lane)).collect();
            e.op(op, &args, kind)
        };
        Some(self.shape(segments, base, |_| 0))
    }

    /// What commutes with adding, and so holds however the lanes wrap.
    fn linear(&mut self, op: Op, args: &[Shape], kind: Type) -> Option<Shape> {
        Some(match (op, args) {
            _ if kind == Type::Pred => return None,
            (Op::Binary(op @ (Add | Sub)), [x, y]) => self.sum(op, x, y),
            (Op::Binary(Mul), [x, y]) => match y.bits(self.e) {
                Some(factor) => self.times(x, factor),
                None => self.times(y, x.bits(self.e)?),
            },
            (Op::Binary(Shl), [x, y]) => self.times(x, 1u64.unbounded_shl(y.bits(self.e)? as u32)),
            (Op::Binary(Xor), [x, y]) if y.bits(self.e) == Some(kind.unsigned(u64::MAX)) => {
                self.sum(Sub, y, x)
            }
            (Op::Part(0), [x]) => self.shape(
                x.bases.len(),
                |e, lane| e.op(op, &[x.base(lane)], kind),
                |lane| x.pattern[lane],
            ),
            (Op::Select, [condition, x, y]) => {
                let gap = self.sum(Sub, y, x);
                let segments =
                    condition.flat_segments()?.max(gap.flat_segments()?).max(segments(&[x, y]));
                let base = |e: &mut Editor<'_>, lane: usize| {
                    let other = e.binary_with(
                        Add,
                        y.base(lane),
                        y.pattern[lane].wrapping_sub(x.pattern[lane]) as u64,
                    );
                    let condition = condition.at(e, lane);
                    e.select(condition, x.base(lane), other)
                };
                self.shape(segments, base, |lane| x.pattern[lane])
            }
            _ => return None,
        })
    }

    fn sum(&mut self, op: Binary, x: &Shape, y: &Shape) -> Shape {
        let sign = if op == Sub { -1 } else { 1 };
        let number = |lane: usize| x.pattern[lane].wrapping_add(y.pattern[lane].wrapping_mul(sign));
        self.shape(segments(&[x, y]), |e, lane| e.binary(op, x.base(lane), y.base(lane)), number)
    }

    fn times(&mut self, x: &Shape, factor: u64) -> Shape {
        let number = |lane: usize| x.pattern[lane].wrapping_mul(factor as i64);
        self.shape(x.bases.len(), |e, lane| e.binary_with(Mul, x.base(lane), factor), number)
    }

    /// A lane's value, less the bits `low` of its number. If that has none of those bits, the two
    /// parts are side by side, and nothing carries from one to the other.
    fn high(e: &mut Editor<'_>, x: &Shape, lane: usize, low: u64) -> Value {
        e.binary_with(Add, x.base(lane), x.pattern[lane] as u64 & !low)
    }

    /// The operation on the high parts, plus the operation on the bits `low` of the numbers.
    fn by_parts(&mut self, op: Binary, x: &Shape, y: &Shape, low: u64) -> Shape {
        let base = |e: &mut Editor<'_>, lane| {
            let [x, y] = [x, y].map(|it| Self::high(e, it, lane, low));
            e.binary(op, x, y)
        };
        let number = |lane: usize| {
            let numbers = [x, y].map(|it| it.pattern[lane] as u64 & low);
            fold::evaluate(Op::Binary(op), &numbers, x.kind, x.kind).unwrap_or(0) as i64
        };
        self.shape(segments(&[x, y]), base, number)
    }

    /// What follows from the bases being multiples of more than the lanes differ by.
    fn aligned(&mut self, op: Op, args: &[Shape], kind: Type) -> Option<Shape> {
        let low = up_to(args.iter().fold(0, |all, arg| all | arg.lane_bits()));
        let bits = low.count_ones();
        if let (Op::Binary(And), [x, y]) = (op, args)
            && let Some(mask) = y.bits(self.e)
        {
            // The bases have no part in the bits that the mask keeps, or none in those it clears.
            let known = x.kind.unsigned(!u64::MAX.unbounded_shl(x.zeros(self.e)));
            if mask & !known == 0 {
                return Some(self.shape(
                    1,
                    |e, _| e.constant(kind, 0),
                    |lane| x.pattern[lane] & mask as i64,
                ));
            } else if x.kind.unsigned(!(mask | known)) == 0 {
                return Some(self.shape(
                    x.bases.len(),
                    |_, lane| x.base(lane),
                    |lane| x.pattern[lane] & mask as i64,
                ));
            }
        }
        if low == 0
            || bits >= args[0].kind.bits()
            || args.iter().any(|arg| arg.zeros(self.e) < bits)
        {
            return None;
        }
        let number = |x: &Shape, lane: usize| x.pattern[lane] & low as i64;
        let on_high_parts = |e: &mut Editor<'_>, lane, whole: usize| {
            let part = |(index, arg): (usize, &Shape)| {
                if index == whole { arg.at(e, lane) } else { Self::high(e, arg, lane, low) }
            };
            let args: Values = args.iter().enumerate().map(part).collect();
            e.op(op, &args, kind)
        };
        let ends_in =
            |y: &Shape, ending: u64| y.pattern.iter().all(|it| *it as u64 & low == ending);
        let all = segments(&Vec::from_iter(args));
        Some(match (op, args) {
            (Op::Binary(op @ (And | Or | Xor)), [x, y]) => self.by_parts(op, x, y, low),
            (Op::Convert(Convert::Extend(_)), [x]) => {
                self.shape(all, |e, lane| on_high_parts(e, lane, 1), |lane| number(x, lane))
            }
            (Op::Binary(Shr(_)), [x, y]) => {
                let count = y.bits(self.e)?.min(63);
                self.shape(
                    all,
                    |e, lane| on_high_parts(e, lane, 1),
                    |lane| number(x, lane) >> count,
                )
            }
            (Op::Binary(op @ (Div(Unsigned) | Rem(Unsigned))), [x, y])
                if y.bits(self.e)? != 0 && ends_in(y, 0) =>
            {
                self.shape(
                    all,
                    |e, lane| on_high_parts(e, lane, 1),
                    |lane| if op == Rem(Unsigned) { number(x, lane) } else { 0 },
                )
            }
            // The bound lies between two segments' worth of values, so it parts none.
            (Op::Compare(op @ (Compare::Less(_) | Compare::LessOrEqual(_))), [x, y]) => {
                let (left, right) = if let Compare::Less(_) = op { (low, 0) } else { (0, low) };
                let bound = [ends_in(x, left), ends_in(y, right)].iter().position(|it| *it)?;
                self.shape(all, |e, lane| on_high_parts(e, lane, bound), |_| 0)
            }
            _ => return None,
        })
    }

    /// If the numbers are small, requires the bases to be far from wrapping. All the values around
    /// one base then share that test, and what is computed from the base.
    fn keeps_margin(&mut self, sign: Sign, x: &Shape) -> bool {
        const MARGIN: i64 = 1 << 20;
        let least = if sign == Signed { -MARGIN } else { 0 };
        if x.kind < Type::B32 || !x.pattern.iter().all(|it| (least..MARGIN).contains(it)) {
            return false;
        }
        let lowest_base =
            (u64::from(sign == Signed) << (x.kind.bits() - 1)).wrapping_add_signed(-least);
        for base in &x.bases {
            let above = self.e.binary_with(Sub, *base, lowest_base);
            let room = self.e.constant(x.kind, (least - MARGIN) as u64);
            let fits = self.e.compare(Compare::Less(Unsigned), above, room);
            self.require(fits);
        }
        true
    }

    /// The least and the greatest value of each segment, given that none wraps between them.
    fn ends(&mut self, sign: Sign, x: &Shape, segments: usize) -> Option<Vec<[Value; 2]>> {
        let bits = up_to(x.lane_bits()).count_ones();
        let may_wrap =
            (bits >= x.kind.bits() || x.zeros(self.e) < bits) && !self.keeps_margin(sign, x);
        let each = |(low, high, _)| {
            let ends = [low, high].map(|lane| x.at(self.e, lane));
            if may_wrap {
                let is_in_order = self.e.compare(Compare::LessOrEqual(sign), ends[0], ends[1]);
                self.require(is_in_order);
            }
            ends
        };
        Some(x.ends(segments)?.into_iter().map(each).collect())
    }

    /// For an operation that never turns back as the argument at `moving` grows: what it gives at
    /// both ends of a segment, it gives in between.
    fn monotonic(
        &mut self,
        op: Op,
        sign: Sign,
        args: [&Shape; 2],
        moving: usize,
        kind: Type,
    ) -> Option<Shape> {
        let (x, fixed) = (args[moving], args[1 - moving]);
        let segments = fixed.flat_segments()?.max(x.bases.len());
        let mut bases = Values::new();
        for (ends, lane) in self.ends(sign, x, segments)?.into_iter().zip(x.starts(segments)) {
            let [low, high] = ends.map(|end| {
                let mut args = [fixed.at(self.e, lane); 2];
                args[moving] = end;
                self.e.op(op, &args, kind)
            });
            self.require_equal(low, high);
            bases.push(low);
        }
        Some(Shape::new(self.e, &bases, vec![0; self.width], None))
    }

    /// Requires that no base has any of these bits, once the constant ones are added to it.
    fn require_clear(&mut self, x: &Shape, low: u64) {
        for lane in x.starts(x.bases.len()) {
            let high = Self::high(self.e, x, lane, low);
            let (common, zero) = (self.e.binary_with(And, high, low), self.e.constant(x.kind, 0));
            self.require_equal(common, zero);
        }
    }

    fn shift_right(&mut self, sign: Sign, x: &Shape, count: u64) -> Option<Shape> {
        let count = Some(count).filter(|it| *it < x.kind.bits().into())?;
        let ends = x.ends(x.bases.len())?;
        if ends.iter().all(|(_, _, span)| span >> count == 0) {
            let count = self.shape(1, |e, _| e.constant(Type::B32, count), |_| 0);
            return self.monotonic(Op::Binary(Shr(sign)), sign, [x, &count], 0, x.kind);
        }
        // The lanes have several results, which are constants apart if the first starts one.
        let lows = Vec::from_iter(self.ends(sign, x, ends.len())?.iter().map(|[low, _]| *low));
        for low in &lows {
            let (rest, zero) =
                (self.e.binary_with(And, *low, (1 << count) - 1), self.e.constant(x.kind, 0));
            self.require_equal(rest, zero);
        }
        let segment = |lane: usize| lane * ends.len() / x.pattern.len();
        let number = |lane: usize| (x.pattern[lane] - x.pattern[ends[segment(lane)].0]) >> count;
        Some(self.shape(
            ends.len(),
            |e, lane| e.binary_with(Shr(sign), lows[segment(lane)], count),
            number,
        ))
    }

    /// What usually holds, with the guard that says whether it does.
    fn guessed(&mut self, op: Op, args: &[Shape], kind: Type) -> Option<Shape> {
        match (op, args) {
            _ if args[0].kind == Type::Pred => None,
            (Op::Convert(Convert::Extend(sign)), [x]) if self.keeps_margin(sign, x) => {
                Some(self.shape(
                    x.bases.len(),
                    |e, lane| e.op(op, &[x.base(lane)], kind),
                    |lane| x.pattern[lane],
                ))
            }
            (Op::Convert(Convert::Extend(sign)), [x]) => {
                let (lanes, ends) = (x.ends(x.bases.len())?, self.ends(sign, x, x.bases.len())?);
                let segment = |lane: usize| lane * ends.len() / x.pattern.len();
                let number = |lane: usize| x.pattern[lane] - x.pattern[lanes[segment(lane)].0];
                Some(self.shape(
                    ends.len(),
                    |e, lane| e.op(op, &[ends[segment(lane)][0]], kind),
                    number,
                ))
            }
            (Op::Binary(Shr(sign)), [x, y]) => self.shift_right(sign, x, y.bits(self.e)?),
            (Op::Binary(Div(sign)), [x, y]) => self.quotient(sign, x, y),
            (Op::Binary(Rem(sign)), [x, y]) => {
                let quotient = self.quotient(sign, x, y)?;
                let product = self.flat(Op::Binary(Mul), &[quotient, y.clone()], kind)?;
                Some(self.sum(Sub, x, &product))
            }
            (Op::Binary(op @ (And | Or | Xor)), [x, y]) => {
                if let Some(mask) = y.bits(self.e).filter(|_| op == And)
                    && let Some(cut) =
                        [mask, kind.unsigned(!mask)].into_iter().find(|it| *it == up_to(*it))
                {
                    let quotient = self.shift_right(Unsigned, x, cut.count_ones().into())?;
                    let rounded = self.times(&quotient, cut.wrapping_add(1));
                    return Some(if cut == mask { self.sum(Sub, x, &rounded) } else { rounded });
                }
                let low = x.lane_bits() | y.lane_bits();
                [x, y].into_iter().for_each(|it| self.require_clear(it, low));
                Some(self.by_parts(op, x, y, low))
            }
            (Op::Binary(Min(sign) | Max(sign)), [x, y]) => {
                let (x, bound) = if y.flat_segments().is_some() { (x, y) } else { (y, x) };
                let segments = bound.flat_segments()?.max(x.bases.len());
                for (ends, lane) in
                    self.ends(sign, x, segments)?.into_iter().zip(x.starts(segments))
                {
                    let (end, bound) =
                        (ends[usize::from(op == Op::Binary(Min(sign)))], bound.at(self.e, lane));
                    let clamped = self.e.op(op, &[end, bound], kind);
                    self.require_equal(clamped, end);
                }
                Some(x.clone())
            }
            (Op::Compare(Compare::Less(sign) | Compare::LessOrEqual(sign)), [x, y]) => {
                self.monotonic(op, sign, [x, y], usize::from(y.flat_segments().is_none()), kind)
            }
            // No lane is the one that is equal.
            (Op::Compare(op @ (Compare::Equal | Compare::NotEqual)), [x, y]) => {
                let difference = self.sum(Sub, x, y);
                for [least, _] in self.ends(Unsigned, &difference, difference.bases.len())? {
                    let zero = self.e.constant(x.kind, 0);
                    let is_above = self.e.compare(Compare::NotEqual, least, zero);
                    self.require(is_above);
                }
                Some(self.shape(
                    1,
                    |e, _| e.constant(kind, u64::from(op == Compare::NotEqual)),
                    |_| 0,
                ))
            }
            _ => None,
        }
    }

    /// A divisor that is not positive has results of its own at the edges.
    fn quotient(&mut self, sign: Sign, x: &Shape, y: &Shape) -> Option<Shape> {
        for lane in y.starts(y.flat_segments()?) {
            let (zero, divisor) = (self.e.constant(y.kind, 0), y.at(self.e, lane));
            let is_positive = self.e.compare(Compare::Less(sign), zero, divisor);
            self.require(is_positive);
        }
        self.monotonic(Op::Binary(Div(sign)), sign, [x, y], 0, x.kind)
    }
}
