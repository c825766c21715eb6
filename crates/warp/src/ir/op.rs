//! What an instruction can do.
//!
//! Arithmetic is total: it wraps, and never traps. A float is the bits of a `B32` or a `B64`, with
//! subnormals kept, and rounded to the nearest. Unless it says otherwise, an operation has one
//! result, of the type of its arguments.

use super::Type;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Op {
    /// These bits, with zeros above the result's width.
    Const(u64),
    Copy,
    Unary(Unary),
    Binary(Binary),
    /// Gives a `Pred`.
    Compare(Compare),
    /// `(predicate, if true, if false)`.
    Select,
    /// `a * b + c` in floats, rounded once.
    Fma,
    /// Float arithmetic that does not round to the nearest. It is slow.
    Rounded(Rounding, Inexact),
    /// To the type of the result.
    Convert(Convert),
    /// The bits of the argument from this byte up, as many as the result has. `Part(0)` truncates.
    Part(u8),
    /// Its arguments side by side, the first lowest. They have one type, and fill the result.
    Join,
    /// A function of C's math library, of one or two floats.
    Library(Library),
    Input(Input),
    /// The bytes at an offset in a kernel's parameter. They are within it.
    Argument {
        index: u32,
        offset: u32,
    },
    /// The `B32` local address of this call's local variables.
    Frame,

    /// `(address)`. Its 1, 2, 4 or 8 results have one type, not `Pred`, and are adjacent in memory.
    Load(Space, Order),
    /// `(address, values...)`, as many as a load may have.
    Store(Space, Order),
    /// `(address, operand)`, or `(address, expected, new)`. Gives the old value. It is as strong as
    /// [`Order::Synchronizing`].
    Atomic(Space, Atomic),
    /// Orders this thread's accesses, as other blocks and the host see them.
    Fence,
    /// Says that the thread may be waiting for another: a sleep, or a fence within the block.
    Pause,

    /// With no arguments, waits for every thread of the block that has not exited. With two `B32`,
    /// `(barrier, threads)`, waits until the warps at that barrier come to so many threads.
    Barrier,
    /// `(barrier, threads)`. Counts this warp at a barrier, and goes on.
    Arrive,
    /// `(members, values...)`, giving `(present, values...)`. Waits until each lane in the `B32`
    /// mask `members` has exited, or is at an exchange with the same tag and mask. Exchanges with
    /// one tag have values of the same types. Each value comes back unchanged, and fit for the
    /// four operations below, which must follow with no branch, call or wait between. The lanes
    /// of `present & members` are the ones that came.
    Exchange(u32),
    /// `(exchanged, lane)`. The value that another lane brought, or anything if it did not come.
    /// The lane is a `B32`, taken modulo 32. The first argument may also be the result of
    /// arithmetic on exchanged values and constants, done since the exchange.
    Permute,
    /// `(exchanged predicate)`. A `B32` with a bit for each lane, which is anything if it did not come.
    Ballot,
    /// `(exchanged, lanes)`. Combines the `B32` values of the lanes in a mask, which is not empty,
    /// by `Add`, `And`, `Or`, `Xor` or an integer minimum or maximum.
    Fold(Binary),
    /// `(two sums, exchanged a, exchanged b, more such pairs...)`, giving the two sums with products
    /// added. It is a tile of a matrix product: sum `s` of lane `4 * r + c` gets, for each pair and
    /// each `q` below 4, the `a` of lane `4 * r + q` times the `b` of lane `8 * c + 4 * s + q`.
    Products(Product),
    /// The `B32` mask of the warp's lanes that run this instruction together.
    ActiveMask,

    /// Asks the host, for each thread in turn. It has up to four `B64` arguments and a `B64` result.
    Service(crate::abi::Service),
    /// Calls the function at this index of those lowered with the kernel. Arguments and results
    /// match its `parameters` and `results` in number and type.
    Call(u32),
    /// `(address, arguments...)`. Calls the function that has this `B64` address. If none has it
    /// and matches as for [`Op::Call`], the thread traps.
    CallIndirect,

    /// `(address)`. The same, which is that of this variable of a checked kernel.
    Object(u32),
    /// What lowering tells the pass that instruments a checked kernel.
    Note(Note),

    // Only passes write the rest.
    /// `(predicate, arguments...)`. Calls the monitor with this site, for the lanes where it holds.
    Probe(u32),
    /// The `B64` that is in [`Context::written`](crate::abi::Context::written) now.
    Written,
    /// `(bases...)`. The lanes are cut into one equal segment for each uniform base. Each has its
    /// segment's base, plus its own number in this pattern of the function.
    Spread(u32),
    /// `(address, guard, bases...)`. The address, which is also the spread of the bases if the
    /// uniform guard holds.
    Guess(u32),
    /// `(condition, guard, uniform)`. A branch's condition, which is the uniform one if the guard holds.
    Agreed,
    /// `(base, index)`. The address that is a uniform base, plus a signed index times this.
    Indexed(i64),
    /// `(predicate)`. If it holds, lets every other thread run, of this block and of others.
    Poll,
    /// Lets the block's other groups catch up, if that splits none.
    Step,
}

impl Op {
    /// Whether its results depend only on the thread and its arguments, and it has no effect.
    pub fn is_pure(self) -> bool {
        use Op::*;
        matches!(
            self,
            Const(_) | Copy | Unary(_) | Binary(_) | Compare(_) | Select | Fma | Rounded(..)
        ) || matches!(self, Convert(_) | Part(_) | Join | Library(_) | Input(_) | Argument { .. })
            || matches!(self, Spread(_) | Guess(_) | Agreed | Indexed(_) | Object(_))
    }

    /// Whether it must run even if nothing reads its results.
    pub fn has_effect(self) -> bool {
        use Op::*;
        !self.is_pure()
            && !matches!(
                self,
                Load(_, Order::Plain) | Permute | Ballot | Fold(_) | Products(_) | ActiveMask
            )
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Note {
    /// The next effect belongs to this place in the PTX.
    At(u32),
    /// `(value)`. It decides what the thread does.
    Decides,
    /// `(address, bytes)`, giving the address. It is the generic one of a local variable.
    Local,
    /// `(value, predicate)`, giving the value. It means nothing where the predicate holds.
    Undefined(crate::checking::sites::Undefined),
    /// The thread commits or waits for its asynchronous copies.
    Copies(crate::checking::sites::CopyStep),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Unary {
    CountOnes,
    /// The width, for zero.
    LeadingZeros,
    ReverseBits,
    FloatAbs,
    FloatNeg,
    Sqrt,
    Floor,
    Ceil,
    Trunc,
    /// To the nearest whole number, and to the even one of two.
    Round,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Binary {
    Add,
    Sub,
    Mul,
    /// The upper half of the product.
    MulHigh(Sign),
    /// A division by zero gives all ones, and the least number over -1 gives itself.
    Div(Sign),
    /// The remainder of a division by zero is all ones.
    Rem(Sign),
    Min(Sign),
    Max(Sign),
    /// These three also take predicates.
    And,
    Or,
    Xor,
    /// A shift's count is an unsigned `B32`, whatever is shifted. A count of the width or more
    /// shifts everything out.
    Shl,
    Shr(Sign),
    FloatAdd,
    FloatSub,
    FloatMul,
    FloatDiv,
    /// A NaN gives way to a number, and -0 is less than +0.
    FloatMin,
    FloatMax,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Sign {
    Signed,
    Unsigned,
}

/// The comparisons of floats are false if either is a NaN. Swap or negate for the rest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Compare {
    Equal,
    NotEqual,
    Less(Sign),
    LessOrEqual(Sign),
    FloatEqual,
    FloatNotEqual,
    FloatLess,
    FloatLessOrEqual,
    /// Neither is a NaN.
    FloatOrdered,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Convert {
    /// To a wider integer, also from a predicate.
    Extend(Sign),
    IntegerToFloat(Sign),
    /// To a `B32` or a `B64`, towards zero. It saturates, and a NaN gives 0.
    FloatToInteger(Sign),
    /// Between `B32` and `B64`.
    FloatToFloat,
    /// From IEEE's `B16` to `B32`.
    HalfToFloat,
    /// From `B32` to IEEE's `B16`.
    FloatToHalf,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Rounding {
    Down,
    Up,
    TowardZero,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Product {
    Integer,
    /// Fused with the sum, and rounded to the nearest unless this says otherwise.
    Float(Option<Rounding>),
    /// How many ones an `And` or a `Xor` gives.
    Ones(Binary),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Inexact {
    Add,
    Mul,
    Div,
    Sqrt,
    Fma,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Library {
    /// Such as `sinf` or `pow`.
    pub name: &'static str,
    /// Whether libmvec's version may be called, where the target has that library.
    pub allows_vector: bool,
}

/// What a thread knows from its start. An axis is 0, 1 or 2. Each is a `B32` unless it is an address.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Input {
    ThreadIndex(u8),
    BlockSize(u8),
    BlockIndex(u8),
    GridSize(u8),
    /// The thread's place in its block, counted along x first. Its low five bits are its lane.
    Rank,
    DynamicSharedBytes,
    /// How much local memory a thread has.
    LocalBytes,
    /// The `B64` generic address of shared address 0.
    SharedBase,
    /// The `B64` generic address of this thread's local address 0. A kernel that uses it has slower
    /// local memory.
    LocalBase,
    /// The `B64` generic address of the module's variables.
    VariablesBase,
    /// The `B64` generic address of a kernel's parameter.
    ArgumentAddress(u32),
    /// The number of the thread's group. Only passes write it.
    Group,
    /// The thread's place in its group. Only passes write it.
    Lane,
    /// The `Pred` that says that the lane is a thread, and not padding. Only passes write it.
    IsThread,
    /// The `B64` generic address of the group's local memory. Only passes write it.
    GroupLocalBase,
}

impl Input {
    /// Whether all the threads of a block have the same.
    pub fn is_of_block(self) -> bool {
        use Input::*;
        !matches!(
            self,
            ThreadIndex(_) | Rank | LocalBase | Group | Lane | IsThread | GroupLocalBase
        )
    }

    pub fn result(self) -> Type {
        match self {
            Self::SharedBase
            | Self::LocalBase
            | Self::VariablesBase
            | Self::ArgumentAddress(_)
            | Self::GroupLocalBase => Type::B64,
            Self::IsThread => Type::Pred,
            _ => Type::B32,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Space {
    /// A `B64` address of the process. Global and constant addresses are these too.
    Generic,
    /// A `B32` offset in the block's memory.
    Shared,
    /// A `B32` offset in the thread's memory, aligned as PTX requires.
    Local,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Order {
    Plain,
    /// Volatile or relaxed: it happens each time, in order with the others.
    Volatile,
    /// A load that acquires, or a store that releases.
    Synchronizing,
}

/// On a `B32` or a `B64`. The last two also take a `B16`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Atomic {
    /// `Add`, `Min`, `Max`, `And`, `Or`, `Xor` or `FloatAdd`.
    Binary(Binary),
    /// `if old >= operand { 0 } else { old + 1 }`.
    Increment,
    /// `if old == 0 || old > operand { operand } else { old - 1 }`.
    Decrement,
    Exchange,
    CompareExchange,
}
