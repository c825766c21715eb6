//! What the lanes of a warp do with each other's values, once they have them.

use super::Emitter;
use super::writer::{AliasClass, Term, Writer, int, number};
use crate::Vectors;
use crate::ir::{Binary, Inexact, Inst, Op, Product, Unary, Value};
use crate::passes::WARP;

impl Emitter<'_> {
    pub(super) fn permute(&mut self, inst: &Inst) -> Term {
        let all = self.vector(inst.args[0]);
        if let Some(lanes) = self.constant_lanes(inst.args[1]) {
            return self.w.pick(&all, lanes);
        }
        let lanes = self.term(inst.args[1]);
        let lanes = self.w.as_int(&lanes);
        let lanes = self.w.with("and", &lanes, i64::from(WARP - 1));
        if !lanes.is_vector() {
            return self.w.lane(&all, &lanes);
        }
        let wide = self.w.resize(&all, all.kind.bits().max(32), false);
        let moved = if self.target.vectors == Vectors::Avx512 && wide.kind.bits() == 32 {
            let [low, high] = [0..16, 16..32].map(|half| self.w.pick(&wide, half));
            let halves = [0..16, 16..32].map(|half| {
                let lanes = self.w.pick(&lanes, half);
                self.w.call(low.kind, "llvm.x86.avx512.vpermi2var.d.512", &[&low, &lanes, &high])
            });
            self.w.concatenate(&halves)
        } else {
            let kind = wide.kind;
            let name = format!("permute.{}", kind.suffix());
            let moved =
                self.w.helper(&name, "noinline", Some(kind), &[&wide, &lanes], |w, args| {
                    let each = Vec::from_iter((0..WARP.into()).map(|lane| {
                        let source = w.lane(&args[1], &number(32, lane));
                        let value = w.lane(&args[0], &source);
                        w.widen(&value, Some(1))
                    }));
                    Some(w.concatenate(&each))
                });
            moved.expect("it has a result")
        };
        self.w.resize(&moved, all.kind.bits(), false)
    }

    /// Each lane's source, if that is known now.
    fn constant_lanes(&self, lanes: Value) -> Option<Vec<u32>> {
        let Inst { op: Op::Spread(pattern), args, .. } = self.deferred.get(lanes)? else {
            return None;
        };
        let is_zero =
            |base: &Value| self.deferred.get(*base).is_some_and(|it| it.op == Op::Const(0));
        let numbers = self.function.patterns[*pattern as usize].iter();
        args.iter().all(is_zero).then(|| numbers.map(|it| *it as u32 % WARP).collect())
    }

    /// It is out of line, since a kernel may have hundreds.
    pub(super) fn products(&mut self, inst: &Inst, product: Product) {
        let (all, target) =
            (Vec::from_iter(inst.args.iter().map(|arg| self.vector(*arg))), self.target);
        let (kind, to) = (all[0].kind, self.function.type_of(inst.args[0]));
        let array = self.w.scratch("tiles", kind.times(WARP * all.len() as u32)).address;
        let at = |w: &mut Writer, array: &Term, index: usize| {
            w.offset_by(array, index * (WARP * to.bytes()) as usize)
        };
        for (index, term) in all.iter().enumerate() {
            let address = at(&mut self.w, &array, index);
            self.w.store(term, &address, AliasClass::Stack);
        }
        let name = format!("products.{product:?}.{to:?}.{}", all.len()).replace(['(', ')'], ".");
        self.w.helper(&name, "noinline", None, &[&array], |w, array| {
            let places = Vec::from_iter((0..all.len()).map(|index| at(w, &array[0], index)));
            let mut sums = [0, 1].map(|index| w.load(kind, &places[index], AliasClass::Stack));
            for (pair, quarter) in
                places[2..].chunks(2).flat_map(|pair| (0..4).map(move |it| (pair, it)))
            {
                let [a, b] = [0, 1].map(|index| w.load(kind, &pair[index], AliasClass::Stack));
                let a = w.pick(&a, (0..WARP).map(|lane| lane / 4 * 4 + quarter));
                for (second, sum) in (0..).zip(&mut sums) {
                    let b = w.pick(&b, (0..WARP).map(|lane| lane % 4 * 8 + 4 * second + quarter));
                    let args = [a.clone(), b, sum.clone()];
                    *sum = match product {
                        Product::Float(None) => w.compute(Op::Fma, &args, to),
                        Product::Float(Some(rounding)) => {
                            w.rounded(rounding, Inexact::Fma, &args, to, target)
                        }
                        Product::Integer => {
                            let term = w.arithmetic(Binary::Mul, &a, &args[1]);
                            w.arithmetic(Binary::Add, sum, &term)
                        }
                        Product::Ones(op) => {
                            let bits = w.arithmetic(op, &a, &args[1]);
                            let term = w.compute(Op::Unary(Unary::CountOnes), &[bits], to);
                            w.arithmetic(Binary::Add, sum, &term)
                        }
                    };
                }
            }
            sums.iter()
                .zip(&places)
                .for_each(|(sum, place)| w.store(sum, place, AliasClass::Stack));
            None
        });
        for (index, result) in inst.results.iter().enumerate() {
            let address = at(&mut self.w, &array, index);
            let sum = self.w.load(kind, &address, AliasClass::Stack);
            self.define(*result, sum);
        }
    }

    pub(super) fn fold(&mut self, inst: &Inst, op: Binary) -> Term {
        let (all, lanes) = (self.vector(inst.args[0]), self.term(inst.args[1]));
        if !lanes.is_vector() {
            return self.w.fold(op, &all, &lanes);
        }
        let each = |w: &mut Writer, _: &Term, own: &[Term]| Some(w.fold(op, &all, &own[0]));
        self.w.each_lane(&self.mask, &[&lanes], each, Some(int(32))).expect("it has a result")
    }
}
