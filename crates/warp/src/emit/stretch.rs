//! Instructions of a block with no stop among them, with a copy for the usual case.
//!
//! Accesses are much faster if every lane runs and every guess holds. So where that is not known,
//! it is tested once, at the start.

use std::collections::HashSet;
use std::ops::Range;

use super::Emitter;
use super::writer::number;
use crate::ir::{Inst, Op, Value};

/// How many instructions of a kernel may be written twice.
pub const SPARE_COPIES: usize = 3000;

impl Emitter<'_> {
    pub(super) fn stretch(&mut self, places: Range<usize>) {
        let insts = &self.function[self.block].insts[places.clone()];
        let accesses = insts
            .iter()
            .filter(|inst| matches!(inst.op, Op::Load(..) | Op::Store(..) | Op::Atomic(..)));
        let addresses = Vec::from_iter(
            accesses.map(|inst| inst.args[0]).filter(|it| self.lanes.is_varying(*it)),
        );
        let (guards, is_early) = self.early_guards(insts, &addresses);
        if addresses.is_empty()
            || self.is_whole && guards.len() < 2
            || insts.len() > self.spare_copies
        {
            return insts.iter().for_each(|inst| self.inst(inst));
        }
        self.spare_copies -= insts.len();
        for (inst, _) in insts.iter().zip(&is_early).filter(|it| *it.1) {
            self.compute_early(inst);
        }
        let mut is_usual = self.w.with("icmp eq", &self.mask, -1);
        for guard in &guards {
            let holds = self.term(*guard);
            is_usual = self.w.binary("and", &is_usual, &holds);
        }

        let (unusual, done) = (self.w.label(), self.w.label());
        self.w.expect(&is_usual, &unusual);
        self.horizon = places.end;
        let usual = (number(self.width, -1), true, guards);
        for (known, next) in
            [(usual, &unusual), ((self.mask.clone(), self.is_whole, Vec::new()), &done)]
        {
            (self.mask, self.is_whole, self.holding) = known;
            self.on_one_path(|this| {
                for (inst, is_early) in insts.iter().zip(&is_early) {
                    if *is_early { this.define_late(inst) } else { this.inst(inst) }
                }
            });
            self.w.jump(&done);
            self.w.place(next);
        }
        self.horizon = usize::MAX;
    }

    /// The guards of addresses that need nothing but arithmetic on what comes before the
    /// instructions, and for each instruction whether it is a part of that arithmetic.
    fn early_guards(&self, insts: &[Inst], addresses: &[Value]) -> (Vec<Value>, Vec<bool>) {
        let mut late = HashSet::<Value>::new();
        for inst in insts {
            if !inst.op.is_pure() || inst.args.iter().any(|arg| late.contains(arg)) {
                late.extend(&inst.results);
            }
        }
        let guard = |address: &Value| {
            self.deferred
                .get(*address)
                .filter(|it| matches!(it.op, Op::Guess(_)))
                .map(|it| it.args[1])
        };
        let mut guards =
            Vec::from_iter(addresses.iter().filter_map(guard).filter(|it| !late.contains(it)));
        guards.sort();
        guards.dedup();
        let (mut needed, mut is_early) =
            (HashSet::<Value>::from_iter(guards.iter().copied()), vec![false; insts.len()]);
        for (inst, is_early) in insts.iter().zip(&mut is_early).rev() {
            if inst.results.iter().any(|result| needed.contains(result)) {
                needed.extend(&inst.args);
                *is_early = true;
            }
        }
        (guards, is_early)
    }
}
