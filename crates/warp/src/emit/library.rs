//! The arithmetic that depends on the target: math functions, halves, and rounding in a direction.

use super::writer::{AliasClass, Term, Writer, int, number};
use crate::ir::{Binary, Inexact, Library, Op, Rounding, Type, Unary};
use crate::{Target, Vectors};

/// Nothing reads `errno`, so a call that nothing needs may go.
const PURE: &str = " nounwind readnone willreturn";

impl Writer {
    /// `mask` has the lanes whose results matter.
    pub fn library(
        &mut self,
        function: Library,
        args: &[Term],
        mask: &Term,
        target: Target,
    ) -> Term {
        let args = Vec::from_iter(args.iter().map(|arg| self.as_float(arg)));
        let kind = args[0].kind.scalar();
        let scalar = |w: &mut Self, args: &[Term]| {
            w.import(Some(kind), function.name, &Vec::from_iter(args), PURE)
        };
        let result = match args.iter().find_map(|arg| arg.kind.lanes) {
            None => scalar(self, &args),
            Some(width) if function.allows_vector && target.has_vector_math => {
                let is_wide = target.vectors == Vectors::Avx512 && width * kind.bits() >= 512;
                let (letter, lanes) =
                    if is_wide { ('e', 512 / kind.bits()) } else { ('d', 256 / kind.bits()) };
                let name =
                    format!("_ZGV{letter}N{lanes}{}_{}", "v".repeat(args.len()), function.name);
                let args = Vec::from_iter(args.iter().map(|arg| self.widen(arg, Some(width))));
                let parts =
                    Vec::from_iter((0..width).step_by(lanes as usize).filter_map(|first| {
                        let parts = Vec::from_iter(
                            args.iter().map(|arg| self.pick(arg, first..first + lanes)),
                        );
                        self.import(Some(kind.times(lanes)), &name, &Vec::from_iter(&parts), PURE)
                    }));
                let all = self.concatenate(&parts);
                Some(self.pick(&all, 0..width))
            }
            Some(_) => {
                self.each_lane(mask, &Vec::from_iter(&args), |w, _, own| scalar(w, own), Some(kind))
            }
        };
        result.expect("it has a result")
    }

    /// With LLVM's own conversion, older releases do the arithmetic before it in halves, a lane at a
    /// time.
    pub fn halves_on_x86(&mut self, floats: &Term) -> Term {
        let floats = self.as_float(floats);
        let all = self.widen(&floats, Some(8));
        let parts = Vec::from_iter((0..all.lanes()).step_by(8).map(|first| {
            let part = self.pick(&all, first..first + 8);
            self.call(int(16).times(8), "llvm.x86.vcvtps2ph.256", &[&part, &number(32, 0)])
        }));
        let halves = self.concatenate(&parts);
        if floats.is_vector() {
            self.pick(&halves, 0..floats.lanes())
        } else {
            self.lane(&halves, &number(32, 0))
        }
    }

    /// LLVM takes rounding to be to the nearest, so the operands and the result go through volatile
    /// memory, which holds the operation between the two changes of mode.
    pub fn rounded(
        &mut self,
        rounding: Rounding,
        op: Inexact,
        args: &[Term],
        to: Type,
        target: Target,
    ) -> Term {
        let lanes = args.iter().find_map(|arg| arg.kind.lanes);
        let args = Vec::from_iter(args.iter().map(|arg| {
            let arg = self.as_float(arg);
            self.widen(&arg, lanes)
        }));
        // FE_DOWNWARD, FE_UPWARD and FE_TOWARDZERO.
        let modes = if target.vectors == Vectors::Neon {
            [0x80_0000, 0x40_0000, 0xc0_0000]
        } else {
            [0x400, 0x800, 0xc00]
        };
        let (kind, name) = (args[0].kind, format!("{op:?}.{rounding:?}.{}", args[0].kind.suffix()));
        let pin = |w: &mut Self, term: &Term| {
            let place = w.variable(kind).address;
            w.store(term, &place, AliasClass::Pinned);
            w.load(kind, &place, AliasClass::Pinned)
        };
        let result =
            self.helper(&name, "noinline", Some(kind), &Vec::from_iter(&args), |w, args| {
                w.call(int(32), "fesetround", &[&number(32, modes[rounding as usize])]);
                let args = Vec::from_iter(args.iter().map(|arg| pin(w, arg)));
                let op = match op {
                    Inexact::Add => Op::Binary(Binary::FloatAdd),
                    Inexact::Mul => Op::Binary(Binary::FloatMul),
                    Inexact::Div => Op::Binary(Binary::FloatDiv),
                    Inexact::Sqrt => Op::Unary(Unary::Sqrt),
                    Inexact::Fma => Op::Fma,
                };
                let result = w.compute(op, &args, to);
                let result = pin(w, &result);
                w.call(int(32), "fesetround", &[&number(32, 0)]);
                Some(result)
            });
        result.expect("it has a result")
    }
}
