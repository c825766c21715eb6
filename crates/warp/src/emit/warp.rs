//! What the lanes of a warp do with each other's values, once they have them.

use super::Emitter;
use super::writer::{Term, Writer, int, number};
use crate::Vectors;
use crate::ir::{Binary, Inst, Op, Value};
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

    pub(super) fn fold(&mut self, inst: &Inst, op: Binary) -> Term {
        let (all, lanes) = (self.vector(inst.args[0]), self.term(inst.args[1]));
        if !lanes.is_vector() {
            return self.w.fold(op, &all, &lanes);
        }
        let each = |w: &mut Writer, _: &Term, own: &[Term]| Some(w.fold(op, &all, &own[0]));
        self.w.each_lane(&self.mask, &[&lanes], each, Some(int(32))).expect("it has a result")
    }
}
