//! The calls that a checked kernel makes to its monitor, and the accesses that those may refuse.

use std::mem::offset_of;

use super::Emitter;
use super::writer::{AliasClass, POINTER, Term, Variable, int, number};
use crate::abi::{Answer, Context, Slots, Status};
use crate::ir::{Inst, Op};

impl Emitter<'_> {
    pub(super) fn probe(&mut self, inst: &Inst, site: u32) {
        let refused = self.refused.clone().expect("a kernel with probes has it");
        self.w.set(&refused, &number(32, 0));
        let kinds = Vec::from_iter(inst.results.iter().map(|result| self.kind(*result)));
        let results = Vec::from_iter(kinds.iter().map(|kind| self.w.variable_with(&kind.zero())));
        let (mut lanes, done) = (self.mask.clone(), self.w.label());
        if self.deferred.get(inst.args[0]).is_none_or(|it| it.op != Op::Const(1)) {
            let (rare, some) = (self.w.label(), self.lanes_where(inst.args[0]));
            let is_none = self.w.with("icmp eq", &some, 0);
            self.w.expect(&is_none, &rare);
            self.w.jump(&done);
            self.w.place(&rare);
            lanes = some;
        }

        let slots = self.w.scratch("slots", int(64).times((size_of::<Slots>() / 8) as u32)).address;
        let mut varying = 0;
        self.on_one_path(|this| {
            for (slot, arg) in inst.args[1..].iter().enumerate() {
                let (term, place) =
                    (this.integer(*arg), this.w.offset_by(&slots, slot * Slots::BYTES));
                varying |= i64::from(term.is_vector()) << slot;
                this.w.store(&term, &place, AliasClass::Stack);
            }
        });
        let place = self.w.offset_by(&self.frame.context, offset_of!(Context, probe));
        let callee = self.w.load(POINTER, &place, AliasClass::Launch);
        let signature = "i64 (i8*, i32, i32, i32, i32, i8*)";
        let callee = self.w.value(POINTER, format_args!("bitcast {callee} to {signature}*")).text;
        let [site, varying] = [site.into(), varying].map(|it| number(32, it));
        let args = [&self.frame.context, &site, &self.frame.group, &lanes, &varying, &slots];
        let answer = self.w.invoke(Some(int(64)), &callee, &args, "").expect("it has a result");

        let (is_quiet, rare, stop) =
            (self.w.with("icmp eq", &answer, 0), self.w.label(), self.w.label());
        self.w.expect(&is_quiet, &rare);
        self.w.jump(&done);
        self.w.place(&stop);
        self.w.line(format_args!("ret i32 {}", Status::Failed as u32));
        self.w.place(&rare);
        let goes_on = self.w.with("icmp ne", &answer, Answer::STOP.0 as i64);
        self.w.expect(&goes_on, &stop);
        let lanes = self.w.resize(&answer, 32, false);
        self.w.set(&refused, &lanes);
        let has_results = self.w.with("icmp uge", &answer, Answer::HAS_RESULTS.0 as i64);
        self.w.unless(&has_results, &done);
        for (slot, result) in results.iter().enumerate() {
            let place = self.w.offset_by(&slots, slot * Slots::BYTES);
            let value = self.w.load(result.kind, &place, AliasClass::Stack);
            self.w.set(result, &value);
        }
        self.w.fall_into(&done);
        for (result, variable) in inst.results.iter().zip(&results) {
            let term = self.w.get(variable);
            self.define(*result, term);
        }
    }

    pub(super) fn written(&mut self) -> Term {
        let place = self.w.offset_by(&self.frame.context, offset_of!(Context, written));
        self.w.load(int(64), &place, AliasClass::State)
    }

    /// An access by the lanes that its probe has not refused. If that is none, it gives zeros.
    pub(super) fn unless_refused(&mut self, inst: &Inst, refused: Variable) {
        let before = (self.mask.clone(), self.is_whole, self.horizon);
        let lanes = self.w.get(&refused);
        let allowed = self.w.binary("xor", &self.mask, &lanes);
        let (is_any, none, done) =
            (self.w.with("icmp ne", &allowed, 0), self.w.label(), self.w.label());
        self.w.expect(&is_any, &none);
        (self.mask, self.is_whole, self.horizon, self.refused) = (allowed, false, 0, None);
        self.on_one_path(|this| this.inst(inst));
        self.w.jump(&done);
        self.w.place(&none);
        (self.mask, self.is_whole) = (before.0, before.1);
        self.on_one_path(|this| {
            inst.results.iter().for_each(|result| this.define(*result, this.kind(*result).zero()));
        });
        self.w.fall_into(&done);
        (self.horizon, self.refused) = (before.2, Some(refused));
    }
}
