//! The pure operations, on scalars and vectors alike.

use super::writer::{Element, Term, Writer, int, number, real};
use crate::ir::Sign::{Signed, Unsigned};
use crate::ir::{Binary, Compare, Convert, Op, Sign, Type, Unary};

fn prefix(sign: Sign) -> char {
    if sign == Signed { 's' } else { 'u' }
}

impl Writer {
    /// Any pure operation that needs nothing but its arguments.
    pub fn compute(&mut self, op: Op, args: &[Term], to: Type) -> Term {
        match (op, args) {
            (Op::Const(bits), []) => number(to.bits(), bits as i64),
            (Op::Copy, [a]) => a.clone(),
            (Op::Unary(op), [a]) => self.unary(op, a),
            (Op::Binary(op), [a, b]) => self.arithmetic(op, a, b),
            (Op::Compare(op), [a, b]) => self.compare(op, a, b),
            (Op::Select, [condition, yes, no]) => {
                let no = self.cast(no, no.kind.of(yes.kind.element));
                self.select(condition, yes, &no)
            }
            (Op::Fma, [a, b, c]) => {
                let [a, b, c] = [a, b, c].map(|it| self.as_float(it));
                let all = self.alike([&a, &b, &c]);
                self.intrinsic("fma", &all.each_ref())
            }
            (Op::Convert(op), [a]) => self.conversion(op, a, to.bits()),
            (Op::Part(byte), [a]) => {
                let a = self.as_int(a);
                let shifted = self.with("lshr", &a, 8 * i64::from(byte));
                self.resize(&shifted, to.bits(), false)
            }
            (Op::Join, parts) => {
                (0..).zip(parts).fold(number(to.bits(), 0), |low, (index, part)| {
                    let part = self.as_int(part);
                    let wide = self.resize(&part, to.bits(), false);
                    let high = self.with("shl", &wide, index * i64::from(part.kind.bits()));
                    self.binary("or", &low, &high)
                })
            }
            _ => unreachable!("{op:?} of {} arguments is no arithmetic", args.len()),
        }
    }

    fn unary(&mut self, op: Unary, a: &Term) -> Term {
        let is_on_bits = matches!(op, Unary::CountOnes | Unary::LeadingZeros | Unary::ReverseBits);
        let a = if is_on_bits { self.as_int(a) } else { self.as_float(a) };
        let name = match op {
            Unary::LeadingZeros => return self.intrinsic("ctlz", &[&a, &number(1, 0)]),
            Unary::FloatNeg => return self.value(a.kind, format_args!("fneg {a}")),
            Unary::CountOnes => "ctpop",
            Unary::ReverseBits => "bitreverse",
            Unary::FloatAbs => "fabs",
            Unary::Sqrt => "sqrt",
            Unary::Floor => "floor",
            Unary::Ceil => "ceil",
            Unary::Trunc => "trunc",
            Unary::Round => "nearbyint",
        };
        self.intrinsic(name, &[&a])
    }

    pub fn arithmetic(&mut self, op: Binary, a: &Term, b: &Term) -> Term {
        use Binary::*;
        let is_not_zero = |it: &Term| {
            it.constant().is_some_and(|bits| bits & (i64::MAX >> (64 - it.kind.bits())) != 0)
        };
        let is_zero_possible = !is_not_zero(a) && !is_not_zero(b);
        let is_float =
            matches!(op, FloatAdd | FloatSub | FloatMul | FloatDiv | FloatMin | FloatMax);
        let [a, b] = [a, b].map(|it| if is_float { self.as_float(it) } else { self.as_int(it) });
        let name = match op {
            Add => "add",
            Sub => "sub",
            Mul => "mul",
            And => return self.logic("and", &a, &b),
            Or => return self.logic("or", &a, &b),
            Xor => return self.logic("xor", &a, &b),
            FloatAdd => "fadd",
            FloatSub => "fsub",
            FloatMul => "fmul",
            FloatDiv => "fdiv",
            Shl | Shr(_) => return self.shift(op, &a, &b),
            Div(sign) | Rem(sign) => return self.divide(sign, op == Rem(sign), &a, &b),
            MulHigh(sign) => {
                let [x, y] = [&a, &b].map(|it| self.resize(it, 2 * a.kind.bits(), sign == Signed));
                let product = self.binary("mul", &x, &y);
                let high = self.with("lshr", &product, a.kind.bits().into());
                return self.resize(&high, a.kind.bits(), false);
            }
            Min(sign) | Max(sign) => {
                let (both, which) =
                    (self.alike([&a, &b]), if op == Min(sign) { "min" } else { "max" });
                return self.intrinsic(&format!("{}{which}", prefix(sign)), &both.each_ref());
            }
            FloatMin | FloatMax => {
                let mut both = self.alike([&a, &b]);
                if self.heeds_signalling {
                    both = [0, 1].map(|own| {
                        let is_nan = self.binary("fcmp uno", &both[own], &both[own]);
                        self.select(&is_nan, &both[1 - own], &both[own])
                    });
                }
                let either = self
                    .intrinsic(if op == FloatMin { "minnum" } else { "maxnum" }, &both.each_ref());
                if !is_zero_possible {
                    return either;
                }
                // Of two zeros, LLVM may take either.
                let (are_equal, [x, y]) =
                    (self.binary("fcmp oeq", &a, &b), both.map(|it| self.as_int(&it)));
                let bits = self.binary(if op == FloatMin { "or" } else { "and" }, &x, &y);
                let zero = self.as_float(&bits);
                return self.select(&are_equal, &zero, &either);
            }
        };
        self.binary(name, &a, &b)
    }

    fn shift(&mut self, op: Binary, a: &Term, count: &Term) -> Term {
        let last = i64::from(a.kind.bits() - 1);
        let name = if op == Binary::Shl {
            "shl"
        } else if op == Binary::Shr(Signed) {
            "ashr"
        } else {
            "lshr"
        };
        if let Some(count) = count.constant().filter(|it| (0..=last).contains(it)) {
            return self.with(name, a, count);
        }
        let fits = self.with("icmp ule", count, last);
        let count = if name == "ashr" {
            self.select(&fits, count, &number(32, last))
        } else {
            count.clone()
        };
        let count = self.resize(&count, a.kind.bits(), false);
        let shifted = self.binary(name, a, &count);
        if name == "ashr" { shifted } else { self.select(&fits, &shifted, &a.kind.scalar().zero()) }
    }

    fn divide(&mut self, sign: Sign, wants_remainder: bool, a: &Term, b: &Term) -> Term {
        let (bits, name) = (
            a.kind.bits(),
            format!("{}{}", prefix(sign), if wants_remainder { "rem" } else { "div" }),
        );
        if b.constant().is_some_and(|it| it > 0) {
            return self.binary(&name, a, b);
        }
        let lanes = a.kind.lanes.or(b.kind.lanes);
        if let Some(lanes) = lanes.filter(|_| bits == 64) {
            let each = |w: &mut Self, _: &Term, own: &[Term]| {
                Some(w.divide(sign, wants_remainder, &own[0], &own[1]))
            };
            return self
                .each_lane(&number(lanes, -1), &[a, b], each, Some(int(64)))
                .expect("it has a result");
        }
        // The two cases that would trap are done with a divisor of 1.
        let is_zero = self.with("icmp eq", b, 0);
        let negates = if sign == Signed { self.with("icmp eq", b, -1) } else { number(1, 0) };
        let is_special = self.binary("or", &is_zero, &negates);
        let divisor = self.select(&is_special, &number(bits, 1), b);
        let result = match lanes {
            None => self.binary(&name, a, &divisor),
            Some(_) => {
                let quotient = self.quotient_in_doubles(sign, a, &divisor);
                let product = self.binary("mul", &quotient, &divisor);
                if wants_remainder { self.binary("sub", a, &product) } else { quotient }
            }
        };
        let negated = self.binary("sub", &number(bits, 0), &result);
        let result = self.select(&negates, &negated, &result);
        self.select(&is_zero, &number(bits, -1), &result)
    }

    /// Doubles hold integers of 32 bits with 21 to spare. So half a unit further from zero, a
    /// dividend can even be multiplied by a rounded reciprocal, and still truncate rightly.
    fn quotient_in_doubles(&mut self, sign: Sign, a: &Term, b: &Term) -> Term {
        let [x, y] = [a, b]
            .map(|it| self.convert(&format!("{}itofp", prefix(sign)), it, Element::Float(64)));
        let exact = if y.is_vector() {
            self.binary("fdiv", &x, &y)
        } else {
            let half = self.widen(&real(64, 0.5), x.kind.lanes);
            let half =
                if sign == Unsigned { half } else { self.intrinsic("copysign", &[&half, &x]) };
            let (further, reciprocal) =
                (self.binary("fadd", &x, &half), self.binary("fdiv", &real(64, 1.0), &y));
            self.binary("fmul", &further, &reciprocal)
        };
        self.convert(&format!("fpto{}i", prefix(sign)), &exact, a.kind.element)
    }

    fn compare(&mut self, op: Compare, a: &Term, b: &Term) -> Term {
        let name = match op {
            Compare::Equal => "icmp eq".into(),
            Compare::NotEqual => "icmp ne".into(),
            Compare::Less(sign) => format!("icmp {}lt", prefix(sign)),
            Compare::LessOrEqual(sign) => format!("icmp {}le", prefix(sign)),
            Compare::FloatEqual => "fcmp oeq".into(),
            Compare::FloatNotEqual => "fcmp one".into(),
            Compare::FloatLess => "fcmp olt".into(),
            Compare::FloatLessOrEqual => "fcmp ole".into(),
            Compare::FloatOrdered => "fcmp ord".into(),
        };
        let [a, b] = [a, b]
            .map(|it| if name.starts_with('f') { self.as_float(it) } else { self.as_int(it) });
        self.binary(&name, &a, &b)
    }

    fn conversion(&mut self, op: Convert, a: &Term, bits: u32) -> Term {
        let is_from_integer = matches!(op, Convert::Extend(_) | Convert::IntegerToFloat(_));
        let a = if is_from_integer { self.as_int(a) } else { self.as_float(a) };
        match op {
            Convert::Extend(sign) => self.resize(&a, bits, sign == Signed),
            Convert::IntegerToFloat(sign) => {
                self.convert(&format!("{}itofp", prefix(sign)), &a, Element::Float(bits))
            }
            Convert::FloatToFloat | Convert::HalfToFloat | Convert::FloatToHalf => {
                let name = if bits > a.kind.bits() { "fpext" } else { "fptrunc" };
                let result = self.convert(name, &a, Element::Float(bits));
                // Older code generators cannot keep a half in a register.
                if bits == 16 { self.as_int(&result) } else { result }
            }
            // LLVM's own saturating conversions go a lane at a time.
            Convert::FloatToInteger(sign) => {
                let (least, most) =
                    if sign == Signed { (-1 << (bits - 1), !(-1 << (bits - 1))) } else { (0, -1) };
                let limit = 2f64.powi(bits as i32 - i32::from(sign == Signed));
                let within =
                    self.convert(&format!("fpto{}i", prefix(sign)), &a, Element::Int(bits));
                let cases = [
                    ("fcmp oge", limit, most),
                    ("fcmp ole", least as f64, least),
                    ("fcmp uno", 0.0, 0),
                ];
                cases.into_iter().fold(within, |result, (test, bound, then)| {
                    let holds = self.binary(test, &a, &real(a.kind.bits(), bound));
                    self.select(&holds, &number(bits, then), &result)
                })
            }
        }
    }
}
