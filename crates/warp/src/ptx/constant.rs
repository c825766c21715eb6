//! Numbers, and the constant expressions that may stand for them.

use offhand_core::Result;

use super::MOST_DEPTH;
use super::tokens::{Token, Tokens};

/// The value of a constant expression.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Constant {
    /// An integer.
    Signed(i64),
    /// An integer with a `U`, or one too large for a sign.
    Unsigned(u64),
    /// The exact bits of a float, as in `0f3F800000`.
    Single(u32),
    /// Any other real number.
    Double(f64),
}

impl Constant {
    /// Its bits, if it is an integer.
    pub fn integer(self) -> Option<u64> {
        match self {
            Self::Signed(value) => Some(value as u64),
            Self::Unsigned(value) => Some(value),
            _ => None,
        }
    }

    /// Its value as a double.
    pub fn double(self) -> f64 {
        match self {
            Self::Signed(value) => value as f64,
            Self::Unsigned(value) => value as f64,
            Self::Single(bits) => f32::from_bits(bits).into(),
            Self::Double(value) => value,
        }
    }

    /// Its bits as a value of this type, or `None` if PTX has no such constant.
    pub fn bits(self, kind: super::Type) -> Option<u64> {
        use super::Class::{Bits, Float, Predicate};
        Some(match (self, kind.class, kind.bits) {
            (_, Predicate, _) => u64::from(self.integer()? != 0),
            (Self::Single(bits), Float | Bits, 32) => bits.into(),
            (_, Float, 32) | (Self::Double(_), Bits, 32) => (self.double() as f32).to_bits().into(),
            (_, Float, 64) | (Self::Double(_) | Self::Single(_), Bits, 64) => {
                self.double().to_bits()
            }
            (_, _, bits) => self.integer()? & u64::MAX >> 64u32.saturating_sub(bits),
        })
    }

    fn read(word: &str) -> Option<Self> {
        let digits = word.strip_suffix('U').unwrap_or(word);
        let (radix, rest) = match digits.as_bytes() {
            [b'0', b'f' | b'F', rest @ ..] if rest.len() == 8 => {
                return u32::from_str_radix(&digits[2..], 16).ok().map(Self::Single);
            }
            [b'0', b'd' | b'D', rest @ ..] if rest.len() == 16 => {
                let bits = u64::from_str_radix(&digits[2..], 16).ok()?;
                return Some(Self::Double(f64::from_bits(bits)));
            }
            [b'0', b'x' | b'X', ..] => (16, &digits[2..]),
            [b'0', b'b' | b'B', ..] => (2, &digits[2..]),
            _ if word.contains(['.', 'e', 'E']) => return word.parse().ok().map(Self::Double),
            [b'0', ..] => (8, digits),
            _ => (10, digits),
        };
        let value = u64::from_str_radix(rest, radix).ok()?;
        Some(match i64::try_from(value) {
            Ok(value) if digits.len() == word.len() => Self::Signed(value),
            _ => Self::Unsigned(value),
        })
    }

    fn truth(holds: bool) -> Self {
        Self::Signed(holds.into())
    }

    fn apply(self, operator: &str, other: Self) -> Option<Self> {
        let compare = |order: Option<std::cmp::Ordering>| {
            Some(Self::truth(match operator {
                "<" => order.is_some_and(|it| it.is_lt()),
                "<=" => order.is_some_and(|it| it.is_le()),
                ">" => order.is_some_and(|it| it.is_gt()),
                ">=" => order.is_some_and(|it| it.is_ge()),
                "==" => order.is_some_and(|it| it.is_eq()),
                "!=" => !order.is_some_and(|it| it.is_eq()),
                _ => return None,
            }))
        };
        let (Some(a), Some(b)) = (self.integer(), other.integer()) else {
            let (a, b) = (self.double(), other.double());
            return Some(Self::Double(match operator {
                "+" => a + b,
                "-" => a - b,
                "*" => a * b,
                "/" => a / b,
                _ => return compare(a.partial_cmp(&b)),
            }));
        };
        let has_sign = |it| matches!(it, Self::Signed(_));
        let is_signed = has_sign(self) && (has_sign(other) || matches!(operator, "<<" | ">>"));
        let bits = match operator {
            "+" => a.wrapping_add(b),
            "-" => a.wrapping_sub(b),
            "*" => a.wrapping_mul(b),
            "/" if is_signed && b != 0 => (a as i64).wrapping_div(b as i64) as u64,
            "/" => a.checked_div(b)?,
            "%" => return a.checked_rem(b).map(Self::Unsigned),
            "<<" => a.unbounded_shl(b as u32),
            ">>" if is_signed => (a as i64).unbounded_shr(b as u32) as u64,
            ">>" => a.unbounded_shr(b as u32),
            "&" => a & b,
            "|" => a | b,
            "^" => a ^ b,
            "&&" => return Some(Self::truth(a != 0 && b != 0)),
            "||" => return Some(Self::truth(a != 0 || b != 0)),
            _ if is_signed => return compare(Some((a as i64).cmp(&(b as i64)))),
            _ => return compare(Some(a.cmp(&b))),
        };
        Some(if is_signed { Self::Signed(bits as i64) } else { Self::Unsigned(bits) })
    }
}

/// Each operator and how tightly it binds, with the longer before the shorter.
#[rustfmt::skip]
const OPERATORS: [(&str, u8); 18] = [
    ("||", 1), ("&&", 2), ("==", 6), ("!=", 6), ("<=", 7), (">=", 7), ("<<", 8), (">>", 8),
    ("|", 3), ("^", 4), ("&", 5), ("<", 7), (">", 7), ("+", 9), ("-", 9), ("*", 10), ("/", 10),
    ("%", 10),
];

impl Tokens<'_> {
    pub(super) fn constant(&mut self) -> Result<Constant> {
        self.choice(0)
    }

    /// A constant that must be an integer.
    pub(super) fn integer(&mut self) -> Result<i64> {
        let value = self.constant()?.integer();
        Ok(value.ok_or_else(|| self.error("a real number stands where an integer should"))? as i64)
    }

    /// A plain number, with no operator.
    pub(super) fn count<T: TryFrom<u64>>(&mut self) -> Result<T> {
        let value = match self.token {
            Token::Number(word) => Constant::read(word).and_then(Constant::integer),
            _ => None,
        };
        let value = value.and_then(|value| value.try_into().ok());
        let value = value.ok_or_else(|| self.unexpected("a count"))?;
        self.next().map(|_| value)
    }

    fn choice(&mut self, depth: usize) -> Result<Constant> {
        let condition = self.binary(1, depth)?;
        if !self.eat(b'?')? {
            return Ok(condition);
        }
        let first = self.choice(depth + 1)?;
        self.expect(b':')?;
        let second = self.choice(depth + 1)?;
        Ok(if condition.double() != 0.0 { first } else { second })
    }

    fn binary(&mut self, least_binding: u8, depth: usize) -> Result<Constant> {
        let mut value = self.unary(depth)?;
        while let Token::Mark(mark) = self.token
            && !matches!(mark, b',' | b';' | b']' | b'}')
        {
            let is_next = |(operator, _): &&(&str, u8)| match *operator.as_bytes() {
                [first, second] => first == mark && self.is_followed_by(second),
                ref only => only == [mark],
            };
            let found = OPERATORS.iter().find(is_next).filter(|it| it.1 >= least_binding);
            let Some(&(operator, binding)) = found else { break };
            for _ in 0..operator.len() {
                self.next()?;
            }
            let result = value.apply(operator, self.binary(binding + 1, depth + 1)?);
            value = result.ok_or_else(|| self.error(format_args!("{operator} has no value")))?;
        }
        Ok(value)
    }

    fn unary(&mut self, depth: usize) -> Result<Constant> {
        if depth > MOST_DEPTH {
            return Err(self.error(format_args!("an expression is nested over {MOST_DEPTH} deep")));
        }
        let value = match self.token {
            Token::Number(word) => Constant::read(word),
            Token::Dotted(digits) => format!(".{digits}").parse().ok().map(Constant::Double),
            Token::Name("WARP_SZ") => Some(Constant::Signed(32)),
            Token::Mark(b'(') => {
                self.next()?;
                let cast = self.dotted()?;
                let value = if cast.is_none() { Some(self.choice(depth + 1)?) } else { None };
                self.expect(b')')?;
                if let Some(value) = value {
                    return Ok(value);
                }
                return match (cast, self.unary(depth + 1)?.integer()) {
                    (Some("s64"), Some(bits)) => Ok(Constant::Signed(bits as i64)),
                    (Some("u64"), Some(bits)) => Ok(Constant::Unsigned(bits)),
                    _ => Err(self.error("a cast is not from an integer to .s64 or .u64")),
                };
            }
            Token::Mark(operator @ (b'+' | b'-' | b'!' | b'~')) => {
                self.next()?;
                return Ok(match (operator, self.unary(depth + 1)?) {
                    (b'+', value) => value,
                    (b'-', Constant::Signed(value)) => Constant::Signed(value.wrapping_neg()),
                    (b'-', Constant::Unsigned(value)) => Constant::Unsigned(value.wrapping_neg()),
                    (b'-', Constant::Single(bits)) => Constant::Single(bits ^ 1 << 31),
                    (b'-', Constant::Double(value)) => Constant::Double(-value),
                    (_, value) => match value.integer() {
                        Some(bits) if operator == b'!' => Constant::truth(bits == 0),
                        Some(bits) => Constant::Unsigned(!bits),
                        None => return Err(self.error("! and ~ take an integer")),
                    },
                });
            }
            _ => None,
        };
        let value = value.ok_or_else(|| self.unexpected("a number"))?;
        self.next().map(|_| value)
    }
}
