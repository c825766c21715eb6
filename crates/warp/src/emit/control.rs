//! Takes a group through the blocks, as [`Divergence`](crate::analysis::Divergence) lays down.
//!
//! Each block has a mask of the lanes that have come to it, and is passed over if there are none.

use super::writer::{AliasClass, Term, number};
use super::{Emitter, driver};
use crate::analysis::FINISHED;
use crate::ir::{BlockId, Edge, End, Inst, Op, Value};

fn label(block: BlockId) -> String {
    if block == FINISHED { driver::FINISHED.into() } else { format!("b{}", block.0) }
}

impl Emitter<'_> {
    pub(super) fn clear_pending(&mut self) {
        self.meeting_places.iter().for_each(|block| self.clear(*block));
    }

    /// Marks that no lane is at a block, and that its parameters need not be kept.
    fn clear(&mut self, block: BlockId) {
        self.w.set(&self.masks[block.index()], &number(self.width, 0));
        for parameter in &self.function[block].parameters {
            let variable = self.parameter(*parameter);
            // A mask is blended by arithmetic, which needs it to be something.
            let nothing = if variable.kind.lanes.is_some() {
                variable.kind.undefined()
            } else {
                variable.kind.zero()
            };
            self.w.set(&variable, &nothing);
        }
    }

    /// Every block from `first`, where all the lanes start.
    pub(super) fn body(&mut self, first: BlockId) {
        (self.block, self.mask, self.is_whole) = (BlockId::ENTRY, number(self.width, -1), true);
        self.end();
        for block in self
            .function
            .block_ids()
            .filter(|it| *it >= first && self.lanes.target(*it) != FINISHED)
        {
            self.w.place(&label(block));
            self.enter(block, self.meeting_places.contains(&block));
            let (insts, mut start) = (&self.function[block].insts, 0);
            for (place, stop) in
                (0..insts.len()).filter_map(|place| Some((place, self.waits.stop(block, place)?)))
            {
                self.stretch(start..place);
                self.stop(&insts[place], stop);
                start = place + 1;
            }
            self.stretch(start..insts.len());
            self.end();
        }
    }

    fn enter(&mut self, block: BlockId, is_meeting_place: bool) {
        self.forget();
        let is_alone = self.lanes.pending(block).is_empty();
        (self.block, self.is_whole) = (block, is_alone && !self.waits.may_be_fragment(block));
        self.mask = if self.is_whole {
            number(self.width, -1)
        } else {
            self.w.get(&self.masks[block.index()])
        };
        let parameters = &self.function[block].parameters;
        let terms = Vec::from_iter(parameters.iter().map(|parameter| {
            let variable = self.parameter(*parameter);
            let term = self.w.get(&variable);
            // The lanes that did not come have nothing, which LLVM must not reason from.
            let is_partial = is_meeting_place && !self.is_whole;
            let term = if is_partial {
                self.w.value(term.kind, format_args!("freeze {term}"))
            } else {
                term
            };
            self.w.unpacked(&term, self.kind(*parameter))
        }));
        if is_meeting_place {
            self.clear(block);
        }
        if !is_alone {
            let is_any = self.w.with("icmp ne", &self.mask, 0);
            self.w.unless(&is_any, &label(self.lanes.next(block, &[])));
        }
        parameters.iter().zip(terms).for_each(|(parameter, term)| self.define(*parameter, term));
    }

    /// The running lanes for which a predicate holds.
    pub(super) fn lanes_where(&mut self, predicate: Value) -> Term {
        let all = self.vector(predicate);
        let bits = self.w.mask(&all);
        self.w.binary("and", &bits, &self.mask)
    }

    fn end(&mut self) {
        let (mask, function) = (self.mask.clone(), self.function);
        match &function[self.block].end {
            End::Jump(edge) => self.take(&[(edge, mask)]),
            End::Branch(condition, edges) => self.branch(*condition, edges),
            End::Exit | End::Return => {
                self.exit(&mask);
                self.go_on(&[]);
            }
        }
    }

    fn branch(&mut self, condition: Value, edges: &[Edge; 2]) {
        let (mask, otherwise, [yes, no]) = (self.mask.clone(), self.w.label(), edges);
        if let Some(Inst { op: Op::Agreed, args, .. }) = self.deferred.get(condition) {
            let guard = self.term(args[1]);
            self.w.expect(&guard, &otherwise);
            self.on_one_path(|this| this.branch(args[2], edges));
            self.w.place(&otherwise);
            self.branch(args[0], edges);
        } else if self.lanes.is_varying(condition) {
            let taken = self.lanes_where(condition);
            let rest = self.w.binary("xor", &mask, &taken);
            self.take(&[(yes, taken), (no, rest)]);
        } else {
            let condition = self.term(condition);
            self.w.unless(&condition, &otherwise);
            self.on_one_path(|this| this.take(&[(yes, mask.clone())]));
            self.w.place(&otherwise);
            self.take(&[(no, mask)]);
        }
    }

    fn take(&mut self, edges: &[(&Edge, Term)]) {
        let targets = Vec::from_iter(edges.iter().map(|(edge, _)| self.lanes.target(edge.to)));
        for ((edge, mask), target) in edges.iter().zip(&targets) {
            if *target == FINISHED { self.exit(mask) } else { self.arrive(edge, mask) }
        }
        self.go_on(&targets);
    }

    pub(super) fn go_on(&mut self, targets: &[BlockId]) {
        let next = self.lanes.next(self.block, targets);
        // Lone threads' counts vary, so an unrolled loop's test for a remainder would be mispredicted.
        if self.width == 1 && next <= self.block {
            self.w.repeat_rolled(&label(next));
        } else {
            self.w.jump(&label(next));
        }
    }

    /// Puts lanes at the end of an edge.
    fn arrive(&mut self, edge: &Edge, mask: &Term) {
        let (merges, done) = (self.lanes.merges(self.block, edge.to), self.w.label());
        if merges && !edge.args.is_empty() {
            // Most often no lane comes this way, or all do, and then nothing is blended.
            let (is_any, some) = (self.w.with("icmp ne", mask, 0), self.w.label());
            self.w.unless(&is_any, &done);
            let is_all = self.w.with("icmp eq", mask, -1);
            self.w.unless(&is_all, &some);
            self.on_one_path(|this| this.pass_arguments(edge, mask, false));
            self.w.jump(&done);
            self.w.place(&some);
        }
        self.on_one_path(|this| this.pass_arguments(edge, mask, merges));
        self.w.fall_into(&done);
    }

    fn pass_arguments(&mut self, edge: &Edge, mask: &Term, merges: bool) {
        for (parameter, arg) in self.function[edge.to].parameters.iter().zip(&edge.args) {
            let (variable, term) = (self.parameter(*parameter), self.integer(*arg));
            let mut term = self.w.widen(&term, self.kind(*parameter).lanes);
            if merges {
                let (is_arriving, old) = (self.w.predicates(mask), self.w.get(&variable));
                let old = self.w.unpacked(&old, term.kind);
                term = self.w.select(&is_arriving, &term, &old);
            }
            let term = self.w.packed(&term);
            self.w.set(&variable, &term);
        }
        let (pending, mut mask) = (&self.masks[edge.to.index()], mask.clone());
        if merges {
            let there = self.w.get(pending);
            mask = self.w.binary("or", &mask, &there);
        }
        self.w.set(pending, &mask);
    }

    fn exit(&mut self, mask: &Term) {
        if self.waits.exchange_slots > 0 {
            let (address, staying) = (self.alive(), self.w.with("xor", mask, -1));
            let before = self.w.load(mask.kind, &address, AliasClass::State);
            let after = self.w.binary("and", &before, &staying);
            self.w.store(&after, &address, AliasClass::State);
        }
    }
}
