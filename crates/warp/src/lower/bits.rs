//! Logic, shifts and bit fields.

use super::code::{Bits, Like};
use super::step::{Lowered, PRED, Step, WORD, sign};
use crate::ir::{Sign, Type, Unary};

/// `and`, `or`, `xor`, `not` and `cnot`.
pub fn logic(step: &Step) -> Lowered {
    let kind = step.kind("b32 b64 pred b16")?;
    let a = step.read(1, kind)?;
    step.result(match step.name() {
        "and" => a & step.read(2, kind)?,
        "or" => a | step.read(2, kind)?,
        "xor" => a ^ step.read(2, kind)?,
        "not" => !a,
        _ => a.equals(0).to(a.kind()),
    })
}

/// The function of `inputs` whose truth table this is, with the first input as the top bit of a
/// row's number. `Err` is a constant.
fn by_table<'a>(table: u64, inputs: &[Bits<'a>]) -> Result<Bits<'a>, bool> {
    let [input, rest @ ..] = inputs else { return Err(table & 1 == 1) };
    let rows = 1 << rest.len();
    let (low, high) = (table & ((1 << rows) - 1), table >> rows & ((1 << rows) - 1));
    if low == high {
        return by_table(low, rest);
    }
    // Where the input is set, the result differs from `low` by this.
    let change = by_table(low ^ high, rest).map_or(*input, |change| *input & change);
    Ok(match by_table(low, rest) {
        Ok(base) => base ^ change,
        Err(true) => !change,
        Err(false) => change,
    })
}

/// `lop3`.
pub fn look_up(step: &Step) -> Lowered {
    let inputs: [_; 3] = step.sources(step.kind("b32")?)?;
    let table = step.immediate(4).ok_or("its table is not a number")?;
    let result =
        by_table(table, &inputs).unwrap_or_else(|it| step.code.word(u64::MAX * u64::from(it)));
    let Some(op) = step.choice("and or") else { return step.result(result) };
    let (is_set, other) = (result.differs(0), step.read(5, PRED)?);
    step.result_pair(result, || if op == "and" { is_set & other } else { is_set | other })
}

/// `shl` and `shr`.
pub fn shift(step: &Step) -> Lowered {
    let kind = step.kind("b32 b64 b16 u32 u64 u16 s32 s64 s16")?;
    let (a, count) = (step.read(1, kind)?, step.read(2, WORD)?);
    step.result(if step.name() == "shl" { a << count } else { a.shift_right(sign(kind), count) })
}

/// A count of up to 32, by the instruction's `.clamp` or `.wrap`.
fn limited<'a, const N: usize>(step: &Step, counts: [Bits<'a>; N]) -> Lowered<[Bits<'a>; N]> {
    let is_clamped = step.required("clamp wrap")? == "clamp";
    Ok(counts.map(|count| if is_clamped { count.min(Sign::Unsigned, 32) } else { count & 31 }))
}

/// `shf`.
pub fn funnel_shift(step: &Step) -> Lowered {
    let [low, high, count] = step.sources(step.kind("b32")?)?;
    let [count] = limited(step, [count])?;
    step.result(match step.required("l r")? {
        "l" => high << count | low >> (32 - count),
        _ => high << (32 - count) | low >> count,
    })
}

/// `popc`, `clz`, `brev` and `bfind`.
pub fn count(step: &Step) -> Lowered {
    let kind = step.kind("b32 b64 u32 u64 s32 s64")?;
    let (a, top) = (step.read(1, kind)?, u64::from(kind.bits - 1));
    step.result(match step.name() {
        "popc" => a.unary(Unary::CountOnes).to(Type::B32),
        "clz" => a.unary(Unary::LeadingZeros).to(Type::B32),
        "brev" => a.unary(Unary::ReverseBits),
        _ => {
            let a =
                if sign(kind) == Sign::Signed { a ^ a.shift_right(Sign::Signed, top) } else { a };
            let zeros = a.unary(Unary::LeadingZeros).to(Type::B32);
            if step.has("shiftamt") { zeros.unless(a.equals(0), u64::MAX) } else { top - zeros }
        }
    })
}

/// `fns`: the place of the nth set bit, up or down from a base.
pub fn find_set(step: &Step) -> Lowered {
    let [mask, base, offset] = step.sources(step.kind("b32")?)?;
    let is_down = offset.is_negative();
    let ahead = (mask >> base).unless(is_down, (mask << (31 - base)).unary(Unary::ReverseBits));
    let ahead = ahead.unless(offset.equals(0), ahead & 1);
    let wanted = offset.abs().max(Sign::Unsigned, 1);
    // The most low bits that hold too few.
    let distance = [16, 8, 4, 2, 1].into_iter().fold(step.code.word(0), |distance, more: u64| {
        let found = (ahead & ones(ahead, distance + more)).unary(Unary::CountOnes);
        distance.unless(found.below(wanted), distance + more)
    });
    let place = (base + distance).unless(is_down, base - distance);
    step.result(place.unless(ahead.unary(Unary::CountOnes).below(wanted), u64::MAX))
}

/// So many low bits set, in the type of `like`.
fn ones<'a>(like: Bits<'a>, count: Bits<'a>) -> Bits<'a> {
    !(u64::MAX.like(like) << count)
}

/// The low `length` bits, which are no more than it has, extended by their sign.
fn sign_extend<'a>(value: Bits<'a>, length: Bits<'a>) -> Bits<'a> {
    let spare = u64::from(value.width()) - length;
    (value << spare).shift_right(Sign::Signed, spare)
}

/// The start and the length of a field. For 32 bits, only the low byte of each counts.
fn field_bounds<'a>(step: &Step<'a>, at: usize, value: Bits) -> Lowered<[Bits<'a>; 2]> {
    let bounds = [step.read(at, WORD)?, step.read(at + 1, WORD)?];
    Ok(bounds.map(|bound| if value.width() == 32 { bound & 255 } else { bound }))
}

/// `bfe`.
pub fn extract(step: &Step) -> Lowered {
    let kind = step.kind("u32 s32 u64 s64")?;
    let (a, bits) = (step.read(1, kind)?, u64::from(kind.bits));
    if let (Some(start @ ..64), Some(length @ 1..=64)) = (step.immediate(2), step.immediate(3))
        && start + length <= bits
    {
        return step.result(a.field(sign(kind), start as u32, length as u32));
    }
    let [start, length] = field_bounds(step, 2, a)?;
    let shifted = a.shift_right(sign(kind), start);
    step.result(match sign(kind) {
        Sign::Unsigned => shifted & ones(a, length),
        Sign::Signed => sign_extend(shifted, length.min(Sign::Unsigned, bits)),
    })
}

/// `bfi`.
pub fn insert(step: &Step) -> Lowered {
    let [field, whole] = step.sources(step.kind("b32 b64")?)?;
    let [start, length] = field_bounds(step, 3, whole)?;
    let mask = ones(whole, length) << start;
    step.result(whole & !mask | field << start & mask)
}

/// `bmsk` and `szext`.
pub fn mask(step: &Step) -> Lowered {
    let kind = step.kind("b32 u32 s32")?;
    let [a, b] = step.sources(kind)?;
    let [start, length] = limited(step, [a, b])?;
    step.result(match sign(kind) {
        _ if step.name() == "bmsk" => ones(a, length) << start,
        Sign::Unsigned => a & ones(a, length),
        Sign::Signed => sign_extend(a, length),
    })
}

/// `prmt`.
pub fn permute(step: &Step) -> Lowered {
    let [a, b, control] = step.sources(step.kind("b32")?)?;
    // For each mode, what the four values of the control's low bits stand for.
    let control = match step.choice("f4e b4e rc8 ecl ecr rc16") {
        None => control,
        Some(mode) => {
            let selectors = match mode {
                "f4e" => 0x6543_5432_4321_3210,
                "b4e" => 0x0123_7012_6701_5670,
                "rc8" => 0x3333_2222_1111_0000,
                "ecl" => 0x3333_3222_3211_3210,
                "ecr" => 0x3210_2210_1110_0000,
                _ => 0x3232_1010_3232_1010,
            };
            (step.code.constant(Type::B64, selectors) >> ((control & 3) * 16)).to(Type::B32)
        }
    };
    let byte = |at: u64| {
        let selector = control >> (4 * at);
        let byte = a.unless((selector & 4).differs(0), b) >> ((selector & 3) * 8);
        (byte.unless((selector & 8).differs(0), byte.field(Sign::Signed, 7, 1)) & 255) << (8 * at)
    };
    step.result(byte(0) | byte(1) | byte(2) | byte(3))
}
