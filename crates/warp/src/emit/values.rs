//! Where each value is kept between its definition and its uses.

use super::Emitter;
use super::writer::{AliasClass, Kind, Term, Variable, int};
use crate::analysis::{Deferred, ValueHome};
use crate::ir::{BlockId, Function, Inst, Value};
use crate::state::field;

/// The block and the place of each value's last use, if it has any. A block's end follows its places.
pub fn last_uses(function: &Function, deferred: &Deferred<'_>) -> Vec<Option<(BlockId, usize)>> {
    let mut all = vec![None; function.types.len()];
    for (id, block) in function.block_ids().zip(&function.blocks) {
        let insts = block.insts.iter().enumerate().filter(|(_, inst)| !deferred.defers(inst));
        let reads = insts.map(|(place, inst)| (place, deferred.leaves(inst.args.iter().copied())));
        for (place, values) in reads.chain([(block.insts.len(), deferred.leaves(block.end.uses()))])
        {
            values.into_iter().for_each(|value| all[value.index()] = Some((id, place)));
        }
    }
    all
}

impl Emitter<'_> {
    pub(super) fn kind(&self, value: Value) -> Kind {
        Kind {
            lanes: self.lanes.is_varying(value).then_some(self.width),
            ..int(self.function.type_of(value).bits())
        }
    }

    /// Where the edges to a block leave one of its parameters.
    pub(super) fn parameter(&mut self, value: Value) -> Variable {
        let kind = self.kind(value).packed();
        self.parameters.entry(value).or_insert_with(|| self.w.variable(kind)).clone()
    }

    fn remember(&mut self, value: Value, term: Term) {
        self.at_hand.insert(value, term);
        self.order_at_hand.push(value);
    }

    /// At the start of a block and after a stop, no register can be counted on.
    pub(super) fn forget(&mut self) {
        self.order_at_hand.drain(..).for_each(|value| _ = self.at_hand.remove(&value));
    }

    /// Writes code that does not always run, so what it computes is forgotten after it.
    pub(super) fn on_one_path<T>(&mut self, write: impl FnOnce(&mut Self) -> T) -> T {
        let known = self.order_at_hand.len();
        let result = write(self);
        self.order_at_hand.drain(known..).for_each(|value| _ = self.at_hand.remove(&value));
        result
    }

    /// The address of a home, and the type of what is there.
    fn home(&mut self, home: ValueHome, value: Value) -> (Term, Kind) {
        match home {
            // The whole slot is written, so that two fragments can be compared.
            ValueHome::Scalar(slot) => (
                self.w.offset_by(&self.frame.record, 4 * field::SCALARS + 8 * slot as usize),
                int(64),
            ),
            ValueHome::Vector(offset) => {
                (self.in_group(offset as usize), self.kind(value).packed())
            }
        }
    }

    /// Stores the running lanes of a vector in the block's state, and leaves the others.
    pub(super) fn blend_into(&mut self, new: &Term, address: &Term) {
        let kind = new.kind.packed();
        let mut all = new.clone();
        if !self.is_whole && self.waits.may_be_fragment(self.block) {
            let (old, is_running) =
                (self.w.load(kind, address, AliasClass::State), self.w.predicates(&self.mask));
            let old = self.w.unpacked(&old, new.kind);
            all = self.w.select(&is_running, new, &old);
        }
        let all = self.w.packed(&all);
        self.w.store(&all, address, AliasClass::State);
    }

    pub(super) fn define(&mut self, value: Value, term: Term) {
        let term = self.w.widen(&term, self.kind(value).lanes);
        debug_assert_eq!(term.kind.lanes, self.kind(value).lanes);
        if self.block == BlockId::ENTRY {
            self.at_hand.insert(value, term);
            return;
        }
        self.keep(value, &term);
        self.remember(value, term);
    }

    /// Puts a value where its later uses will look, if they may not have it at hand.
    fn keep(&mut self, value: Value, term: &Term) {
        if let Some(home) = self.homes.get(value) {
            let ((address, _), bits) = (self.home(home, value), self.w.as_int(term));
            if bits.is_vector() {
                self.blend_into(&bits, &address);
            } else {
                let wide = self.w.resize(&bits, 64, false);
                self.w.store(&wide, &address, AliasClass::State);
            }
        } else if self.last_uses[value.index()] >= Some((self.block, self.horizon)) {
            let term = self.w.packed(term);
            let variable =
                self.travelling.entry(value).or_insert_with(|| self.w.variable(term.kind));
            let term = self.w.cast(&term, variable.kind);
            self.w.set(variable, &term);
        }
    }

    /// Computes a pure instruction before its place. Its home may hold another value until then.
    pub(super) fn compute_early(&mut self, inst: &Inst) {
        if !self.deferred.defers(inst) {
            let (term, value) = (self.pure(inst), inst.results[0]);
            let term = self.w.widen(&term, self.kind(value).lanes);
            self.remember(value, term);
        }
    }

    /// Does the rest, at the instruction's place.
    pub(super) fn define_late(&mut self, inst: &Inst) {
        if !self.deferred.defers(inst) {
            let term = self.term(inst.results[0]);
            self.keep(inst.results[0], &term);
        }
    }

    pub(super) fn term(&mut self, value: Value) -> Term {
        if let Some(term) = self.at_hand.get(&value) {
            return term.clone();
        }
        let term = if let Some(inst) = self.deferred.get(value) {
            let term = self.pure(inst);
            self.w.widen(&term, self.kind(value).lanes)
        } else if let Some(home) = self.homes.get(value) {
            let ((address, stored), kind) = (self.home(home, value), self.kind(value));
            let term = self.w.load(stored, &address, AliasClass::State);
            if kind.lanes.is_some() {
                self.w.unpacked(&term, kind)
            } else {
                self.w.resize(&term, kind.bits(), false)
            }
        } else {
            let term = self.w.get(&self.travelling[&value]);
            self.w.unpacked(&term, self.kind(value))
        };
        self.remember(value, term.clone());
        term
    }

    pub(super) fn integer(&mut self, value: Value) -> Term {
        let term = self.term(value);
        self.w.as_int(&term)
    }

    /// A vector of integers, even if the value is uniform.
    pub(super) fn vector(&mut self, value: Value) -> Term {
        let term = self.integer(value);
        self.w.widen(&term, Some(self.width))
    }
}
