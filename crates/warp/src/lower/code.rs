//! Values that write the IR for the arithmetic done on them, so that a formula reads as one.

use std::cell::{Cell, RefCell};
use std::ops;

use crate::ir::{Binary, BlockId, Builder, Compare, Convert, End, Function, Input, Op};
use crate::ir::{Compute, Sign, Type, Unary, Value, Values};

/// A function that is being written.
pub struct Code {
    function: RefCell<Function>,
    block: Cell<BlockId>,
    /// How many arguments its calls, stores and exchanges have in all.
    uses: Cell<usize>,
}

/// An integer or a predicate. Its operators wrap, and take it as unsigned.
#[derive(Clone, Copy)]
pub struct Bits<'a> {
    pub code: &'a Code,
    pub value: Value,
}

/// A float of 32 or 64 bits.
#[derive(Clone, Copy)]
pub struct Real<'a>(pub Bits<'a>);

/// A value, or a number that takes the type of the value beside it.
pub trait Like<T>: Copy {
    fn like(self, other: T) -> T;
}

impl<'a> Like<Bits<'a>> for Bits<'a> {
    fn like(self, _: Self) -> Self {
        self
    }
}

impl<'a> Like<Bits<'a>> for u64 {
    fn like(self, other: Bits<'a>) -> Bits<'a> {
        other.code.constant(other.kind(), self)
    }
}

impl<'a> Like<Real<'a>> for Real<'a> {
    fn like(self, _: Self) -> Self {
        self
    }
}

impl<'a> Like<Real<'a>> for f64 {
    fn like(self, other: Real<'a>) -> Real<'a> {
        let bits = if other.is_single() { (self as f32).to_bits().into() } else { self.to_bits() };
        Real(bits.like(other.0))
    }
}

impl Code {
    pub fn new() -> Self {
        let mut function = Function::default();
        Self { block: function.block().into(), function: function.into(), uses: 0.into() }
    }

    pub fn finish(self) -> Function {
        self.function.into_inner()
    }

    pub fn build<T>(&self, write: impl FnOnce(&mut Builder) -> T) -> T {
        let function = &mut self.function.borrow_mut();
        let mut builder = Builder::new(function, self.block.get());
        let result = write(&mut builder);
        self.block.set(builder.block);
        result
    }

    /// A measure of the memory that it takes.
    pub fn size(&self) -> usize {
        self.build(|it| it.function.types.len() + it.function.blocks.len()) + self.uses.get()
    }

    pub fn bits(&self, value: Value) -> Bits<'_> {
        Bits { code: self, value }
    }

    /// A new register, which reads as zero.
    pub fn register(&self, kind: Type) -> Bits<'_> {
        self.bits(self.build(|it| it.function.value(kind)))
    }

    pub fn new_block(&self) -> BlockId {
        self.build(|it| it.function.block())
    }

    pub fn inst(&self, op: Op, args: &[Bits], results: &[Type]) -> Vec<Bits<'_>> {
        self.uses.update(|uses| uses + args.len());
        let args: Values = args.iter().map(|it| it.value).collect();
        self.build(|it| it.inst(op, &args, results)).iter().map(|it| self.bits(*it)).collect()
    }

    pub fn op<const N: usize>(&self, op: Op, args: [Bits; N], result: Type) -> Bits<'_> {
        self.bits(self.build(|it| it.op(op, &args.map(|it| it.value), result)))
    }

    pub fn constant(&self, kind: Type, bits: u64) -> Bits<'_> {
        self.bits(self.build(|it| it.constant(kind, bits)))
    }

    /// A constant of 32 bits.
    pub fn word(&self, bits: u64) -> Bits<'_> {
        self.constant(Type::B32, bits)
    }

    pub fn input(&self, input: Input) -> Bits<'_> {
        self.bits(self.build(|it| it.input(input)))
    }

    /// The thread's place in its warp.
    pub fn lane(&self) -> Bits<'_> {
        self.input(Input::Rank) & 31
    }

    /// Ends the current block, and goes on in `next`.
    pub fn end(&self, end: End, next: BlockId) {
        self.build(|it| it.end(end));
        self.block.set(next);
    }

    /// Writes code that runs only if the predicate holds.
    pub fn only_if<T>(&self, condition: Bits, write: impl FnOnce() -> T) -> T {
        let join = self.build(|it| it.only_if(condition.value));
        let result = write();
        self.end(End::Jump(join.into()), join);
        result
    }

    /// Writes code that runs again for as long as it gives a predicate that holds.
    pub fn repeat<'a>(&'a self, write: impl FnOnce() -> Bits<'a>) {
        let (again, after) = (self.new_block(), self.new_block());
        self.end(End::Jump(again.into()), again);
        self.end(End::Branch(write().value, [again.into(), after.into()]), after);
    }
}

/// Parts of one type side by side, the first lowest. Together they have the width of a type.
pub fn join<'a>(parts: &[Bits<'a>]) -> Bits<'a> {
    let [first, _, ..] = parts else { return parts[0] };
    let whole = Type::of_bits(first.width() * parts.len() as u32).expect("the parts fill a type");
    first.code.inst(Op::Join, parts, &[whole])[0]
}

impl<'a> Bits<'a> {
    pub fn kind(self) -> Type {
        self.code.function.borrow().type_of(self.value)
    }

    pub fn width(self) -> u32 {
        self.kind().bits()
    }

    pub fn top_bit(self) -> u64 {
        1 << (self.width() - 1)
    }

    pub fn real(self) -> Real<'a> {
        Real(self)
    }

    /// Gives this register a new value.
    pub fn set(self, value: impl Like<Self>) {
        let value = value.like(self).value;
        self.code.build(|it| it.assign(value, self.value));
    }

    /// A new register with this value.
    pub fn copy(self) -> Self {
        self.code.op(Op::Copy, [self], self.kind())
    }

    pub fn unary(self, op: Unary) -> Self {
        self.code.op(Op::Unary(op), [self], self.kind())
    }

    pub fn binary(self, op: Binary, other: impl Like<Self>) -> Self {
        let model = match op {
            Binary::Shl | Binary::Shr(_) if self.kind() != Type::B32 => self.code.word(0),
            _ => self,
        };
        self.code.op(Op::Binary(op), [self, other.like(model)], self.kind())
    }

    pub fn convert(self, op: Convert, to: Type) -> Self {
        self.code.op(Op::Convert(op), [self], to)
    }

    pub fn compare(self, op: Compare, other: impl Like<Self>) -> Self {
        self.code.op(Op::Compare(op), [self, other.like(self)], Type::Pred)
    }

    pub fn equals(self, other: impl Like<Self>) -> Self {
        self.compare(Compare::Equal, other)
    }

    pub fn differs(self, other: impl Like<Self>) -> Self {
        self.compare(Compare::NotEqual, other)
    }

    pub fn less(self, sign: Sign, other: impl Like<Self>) -> Self {
        self.compare(Compare::Less(sign), other)
    }

    pub fn below(self, other: impl Like<Self>) -> Self {
        self.less(Sign::Unsigned, other)
    }

    pub fn is_negative(self) -> Self {
        self.less(Sign::Signed, 0)
    }

    pub fn shift_right(self, sign: Sign, count: impl Like<Self>) -> Self {
        self.binary(Binary::Shr(sign), count)
    }

    pub fn min(self, sign: Sign, other: impl Like<Self>) -> Self {
        self.binary(Binary::Min(sign), other)
    }

    pub fn max(self, sign: Sign, other: impl Like<Self>) -> Self {
        self.binary(Binary::Max(sign), other)
    }

    pub fn abs(self) -> Self {
        self.max(Sign::Signed, -self)
    }

    /// Brings a signed number within the range of an integer of fewer bits.
    pub fn saturate(self, to: Sign, bits: u32) -> Self {
        let most = u64::MAX >> (64 - bits + u32::from(to == Sign::Signed));
        let least = if to == Sign::Signed { !most } else { 0 };
        self.max(Sign::Signed, least).min(Sign::Signed, most)
    }

    /// `other` where the predicate holds, and this value elsewhere.
    pub fn unless(self, condition: Self, other: impl Like<Self>) -> Self {
        self.code.op(Op::Select, [condition, other.like(self), self], self.kind())
    }

    pub fn resize(self, sign: Sign, to: Type) -> Self {
        self.code.bits(self.code.build(|it| it.resize(sign, self.value, to)))
    }

    /// Truncates it, or extends it with zeros.
    pub fn to(self, to: Type) -> Self {
        self.resize(Sign::Unsigned, to)
    }

    /// Its pieces of a type that is no wider, the lowest first.
    pub fn parts(self, kind: Type) -> Vec<Self> {
        if kind == self.kind() {
            return vec![self];
        }
        let starts = (0..self.kind().bytes() as u8).step_by(kind.bytes() as usize);
        starts.map(|byte| self.code.op(Op::Part(byte), [self], kind)).collect()
    }

    /// The number in so many bits from `start` up, extended in place.
    pub fn field(self, sign: Sign, start: u32, bits: u32) -> Self {
        let (above, start) = (u64::from(self.width() - start - bits), u64::from(start));
        match sign {
            _ if above == 0 => self.shift_right(sign, start),
            Sign::Unsigned if start == 0 => self & ((1 << bits) - 1),
            Sign::Unsigned => (self >> start) & ((1 << bits) - 1),
            Sign::Signed => (self << above).shift_right(sign, above + start),
        }
    }
}

impl<'a> Real<'a> {
    pub fn is_single(self) -> bool {
        self.0.kind() == Type::B32
    }

    pub fn unary(self, op: Unary) -> Self {
        Real(self.0.unary(op))
    }

    pub fn binary(self, op: Binary, other: impl Like<Self>) -> Self {
        Real(self.0.binary(op, other.like(self).0))
    }

    pub fn abs(self) -> Self {
        self.unary(Unary::FloatAbs)
    }

    pub fn sqrt(self) -> Self {
        self.unary(Unary::Sqrt)
    }

    /// `self * factor + term`, rounded once.
    pub fn fma(self, factor: impl Like<Self>, term: impl Like<Self>) -> Self {
        let args = [self.0, factor.like(self).0, term.like(self).0];
        Real(self.0.code.op(Op::Fma, args, self.0.kind()))
    }

    pub fn equals(self, other: impl Like<Self>) -> Bits<'a> {
        self.0.compare(Compare::FloatEqual, other.like(self).0)
    }

    pub fn less(self, other: impl Like<Self>) -> Bits<'a> {
        self.0.compare(Compare::FloatLess, other.like(self).0)
    }

    pub fn greater(self, other: impl Like<Self>) -> Bits<'a> {
        other.like(self).less(self)
    }

    pub fn is_nan(self) -> Bits<'a> {
        !self.0.compare(Compare::FloatOrdered, self.0)
    }

    pub fn is_infinite(self) -> Bits<'a> {
        self.abs().equals(f64::INFINITY)
    }

    pub fn is_finite(self) -> Bits<'a> {
        self.abs().less(f64::INFINITY)
    }

    /// `other` where the predicate holds, and this value elsewhere.
    pub fn unless(self, condition: Bits<'a>, other: impl Like<Self>) -> Self {
        Real(self.0.unless(condition, other.like(self).0))
    }

    /// The same, for a value that is too costly to compute where it is not wanted.
    pub fn rarely(self, condition: Bits<'a>, other: impl FnOnce() -> Self) -> Self {
        let result = self.0.copy();
        result.code.only_if(condition, || result.set(other().0));
        Real(result)
    }

    /// A NaN stays one.
    pub fn at_least(self, least: f64) -> Self {
        self.unless(self.less(least), least)
    }

    /// A NaN stays one.
    pub fn at_most(self, most: f64) -> Self {
        self.unless(self.greater(most), most)
    }

    /// Its sign bit alone: a zero.
    pub fn sign(self) -> Self {
        Real(self.0 & self.0.top_bit())
    }

    pub fn with_sign_of(self, other: Self) -> Self {
        Real(self.abs().0 | other.sign().0)
    }

    /// The least positive number of its type that is not subnormal.
    pub fn least_normal(self) -> f64 {
        if self.is_single() { f32::MIN_POSITIVE.into() } else { f64::MIN_POSITIVE }
    }

    /// To another width, by rounding to the nearest.
    pub fn to(self, kind: Type) -> Self {
        if self.0.kind() == kind { self } else { Real(self.0.convert(Convert::FloatToFloat, kind)) }
    }
}

macro_rules! operators {
    ($kind:ident, $number:ty: $($name:ident $method:ident $op:expr),*) => {$(
        impl<T: Like<Self>> ops::$name<T> for $kind<'_> {
            type Output = Self;

            fn $method(self, other: T) -> Self {
                self.binary($op, other)
            }
        }

        impl<'a> ops::$name<$kind<'a>> for $number {
            type Output = $kind<'a>;

            fn $method(self, other: $kind<'a>) -> $kind<'a> {
                self.like(other).binary($op, other)
            }
        }
    )*};
}

operators!(Bits, u64: Add add Binary::Add, Sub sub Binary::Sub, Mul mul Binary::Mul);
operators!(Bits, u64: BitAnd bitand Binary::And, BitOr bitor Binary::Or, BitXor bitxor Binary::Xor);
operators!(Bits, u64: Shl shl Binary::Shl, Shr shr Binary::Shr(Sign::Unsigned));
operators!(Real, f64: Add add Binary::FloatAdd, Sub sub Binary::FloatSub);
operators!(Real, f64: Mul mul Binary::FloatMul, Div div Binary::FloatDiv);

impl ops::Not for Bits<'_> {
    type Output = Self;

    fn not(self) -> Self {
        self ^ u64::MAX
    }
}

impl ops::Neg for Bits<'_> {
    type Output = Self;

    fn neg(self) -> Self {
        0u64.like(self) - self
    }
}

impl ops::Neg for Real<'_> {
    type Output = Self;

    fn neg(self) -> Self {
        self.unary(Unary::FloatNeg)
    }
}
