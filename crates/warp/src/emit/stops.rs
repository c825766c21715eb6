//! Leaving a group at a wait, and coming back to it.

use super::Emitter;
use super::driver::NEXT;
use super::writer::{AliasClass, Term, int, number};
use crate::ir::{Inst, Op};
use crate::passes::WARP;
use crate::state::{self, SLOT_WORDS, Wait, field};

pub fn resume_label(stop: u32) -> String {
    format!("resume{stop}")
}

impl Emitter<'_> {
    /// A wait that has nobody to wait for.
    pub(super) fn pass(&mut self, inst: &Inst) {
        if let Op::Exchange(_) = inst.op {
            let values = Vec::from_iter(inst.args[1..].iter().map(|arg| self.term(*arg)));
            let terms = [self.mask.clone()].into_iter().chain(values);
            inst.results.iter().zip(terms).for_each(|(result, term)| self.define(*result, term));
        }
    }

    pub(super) fn stop(&mut self, inst: &Inst, stop: u32) {
        let (mask, after) = (self.w.variable_with(&self.mask), self.w.label());
        let mut results = Vec::new();
        let go_on_if = |this: &mut Self, condition: &Term| {
            let stops = this.w.label();
            this.w.expect(condition, &stops);
            this.w.jump(&after);
            this.w.place(&stops);
        };
        match (inst.op, &inst.args[..]) {
            (Op::Barrier, []) => self.park(stop, Wait::Barrier, &[]),
            (Op::Barrier | Op::Arrive, &[barrier, threads]) => {
                let lane = self.w.first_lane(&self.mask);
                let fields =
                    [(field::KEY, barrier), (field::COUNT, threads)].map(|(field, value)| {
                        let term = self.integer(value);
                        (field, self.w.lane(&term, &lane))
                    });
                self.park(
                    stop,
                    if inst.op == Op::Barrier { Wait::Counted } else { Wait::Arrive },
                    &fields,
                );
            }
            (Op::Poll, &[is_due]) => {
                let due = self.lanes_where(is_due);
                let is_early = self.w.with("icmp eq", &due, 0);
                go_on_if(self, &is_early);
                self.park(stop, Wait::Poll, &[]);
            }
            (Op::Step, []) => {
                let is_alone = self.is_alone();
                self.w.unless(&is_alone, &after);
                self.write_record(&self.frame.record.clone(), stop, Wait::Nothing, &[]);
                self.w.jump(NEXT);
            }
            (Op::Exchange(tag), args) => {
                let members = self.integer(args[0]);
                let values = Vec::from_iter(args[1..].iter().map(|arg| self.vector(*arg)));
                results.extend(
                    [&self.mask.clone()]
                        .into_iter()
                        .chain(&values)
                        .map(|it| self.w.variable_with(it)),
                );
                let are_here = self.are_here(&members);
                go_on_if(self, &are_here);
                for (slot, value) in [members].iter().chain(&values).enumerate() {
                    let (all, address) = (self.w.widen(value, Some(WARP)), self.buffer(0, slot));
                    let wide = self.w.resize(&all, 64, false);
                    self.blend_into(&wide, &address);
                }
                self.park(stop, Wait::Exchange, &[(field::KEY, number(32, tag.into()))]);
            }
            _ => unreachable!("{:?} is no wait", inst.op),
        }

        self.w.place(&resume_label(stop));
        self.w.set(&mask, &self.frame.mask);
        for (slot, result) in results.iter().enumerate() {
            let (kind, address) = match slot {
                0 => (int(32), self.w.offset_by(&self.frame.record, 4 * field::COUNT)),
                _ => (int(64).times(WARP), self.buffer(1, slot)),
            };
            let wide = self.w.load(kind, &address, AliasClass::State);
            let value = self.w.resize(&wide, result.kind.bits(), false);
            self.w.set(result, &value);
        }
        self.w.fall_into(&after);
        self.forget();
        if !self.is_whole {
            self.mask = self.w.get(&mask);
        }
        for (result, variable) in inst.results.iter().zip(&results) {
            let term = self.w.get(variable);
            self.define(*result, term);
        }
    }

    /// Whether every member of an exchange is running, or has exited.
    fn are_here(&mut self, members: &Term) -> Term {
        let members = match members.is_vector() {
            true => self.w.fold(crate::ir::Binary::Or, members, &self.mask),
            false => members.clone(),
        };
        let (address, others) = (self.alive(), self.w.with("xor", &self.mask, -1));
        let alive = self.w.load(members.kind, &address, AliasClass::State);
        let elsewhere = self.w.binary("and", &alive, &others);
        let missing = self.w.binary("and", &members, &elsewhere);
        self.w.with("icmp eq", &missing, 0)
    }

    /// A slot of the first or the second of the group's buffers.
    fn buffer(&mut self, which: usize, slot: usize) -> Term {
        let words = self.layout.plan.buffer_words;
        let own = self.w.element_at(&self.frame.state, &self.frame.group, 8 * words as i64);
        self.w.offset_by(&own, 4 * (self.layout.plan.buffers + which * words + slot * SLOT_WORDS))
    }

    /// Whether no lane is pending.
    fn is_alone(&mut self) -> Term {
        let mut all = number(self.width, 0);
        for block in self.lanes.waiting(self.block) {
            let pending = self.w.get(&self.masks[block.index()]);
            all = self.w.binary("or", &all, &pending);
        }
        self.w.with("icmp eq", &all, 0)
    }

    /// Leaves the running lanes in a record. If others are pending, that is a new one, and they go on.
    fn park(&mut self, stop: u32, wait: Wait, fields: &[(usize, Term)]) {
        let record = self.frame.record.clone();
        if !self.lanes.waiting(self.block).is_empty() {
            let (is_alone, splits, alone) = (self.is_alone(), self.w.label(), self.w.label());
            self.w.expect(&is_alone, &splits);
            self.w.jump(&alone);
            self.w.place(&splits);
            let count_address = self.w.offset_by(&self.frame.state, 4 * state::RECORD_COUNT);
            let count = self.w.load(int(32), &count_address, AliasClass::State);
            let (new, more) = (self.record(&count), self.w.with("add", &count, 1));
            self.w.store(&more, &count_address, AliasClass::State);
            let bytes = number(64, 4 * self.layout.plan.record_words as i64);
            self.w.import(
                None,
                "llvm.memcpy.p0i8.p0i8.i64",
                &[&new, &record, &bytes, &number(1, 0)],
                "",
            );
            self.write_record(&new, stop, wait, fields);
            self.set_word(&self.frame.state.clone(), state::IS_IRREGULAR, &number(32, 1));
            self.go_on(&[]);
            self.w.place(&alone);
        }
        self.write_record(&record, stop, wait, fields);
        if wait != Wait::Barrier {
            self.set_word(&self.frame.state.clone(), state::IS_IRREGULAR, &number(32, 1));
        }
        self.w.jump(NEXT);
    }

    fn write_record(&mut self, record: &Term, stop: u32, wait: Wait, fields: &[(usize, Term)]) {
        let mut all =
            vec![(field::WAIT, number(32, wait as i64)), (field::STOP, number(32, stop.into()))];
        if !self.is_whole {
            all.push((field::MASK, self.w.resize(&self.mask, 64, false)));
        }
        all.iter().chain(fields).for_each(|(word, value)| self.set_word(record, *word, value));
    }
}
