//! Atomic operations and services, which lanes do one after another.

use super::Emitter;
use super::writer::{AliasClass, POINTER, Term, Writer, int, number};
use crate::abi::{Service, Status};
use crate::ir::{Atomic, Binary, Inst, Sign, Space};

impl Emitter<'_> {
    pub(super) fn atomic(&mut self, inst: &Inst, space: Space, op: Atomic) {
        let operands = Vec::from_iter(inst.args[1..].iter().map(|arg| {
            let term = self.term(*arg);
            self.w.as_int(&term)
        }));
        // One core has the whole block, so only other memory needs the processor's atomics.
        let is_shared_by_cores = space == Space::Generic;
        let (mask, kind) = (self.mask.clone(), operands[0].kind.scalar());
        let wanted = self.last_uses[inst.results[0].index()].map(|_| kind);
        let old = if self.lanes.is_varying(inst.args[0]) {
            let at = self.addresses(inst.args[0], space);
            let each = |w: &mut Writer, _: &Term, own: &[Term]| {
                let address = w.element_at(&at.base, &own[0], at.scale);
                Some(w.update(&address, op, &own[1..], is_shared_by_cores))
            };
            self.w.each_lane(
                &mask,
                &Vec::from_iter([&at.index].into_iter().chain(&operands)),
                each,
                wanted,
            )
        } else {
            let address = self.term(inst.args[0]);
            let address = self.pointer(space, &address);
            self.w.update_together(
                &address,
                op,
                &operands,
                &mask,
                is_shared_by_cores,
                wanted.is_some(),
            )
        };
        old.into_iter().for_each(|old| self.define(inst.results[0], old));
    }

    /// The last argument is the thread's rank.
    pub(super) fn service(&mut self, inst: &Inst, service: Service) {
        let args = Vec::from_iter(inst.args.iter().map(|arg| {
            let term = self.term(*arg);
            self.w.as_int(&term)
        }));
        let (context, signature) = (self.frame.context.clone(), "i64 (i8*, i32, i32, i8*)");
        let callee = self
            .w
            .value(POINTER, format_args!("bitcast {} to {signature}*", self.frame.service))
            .text;
        let each = |w: &mut Writer, _: &Term, own: &[Term]| {
            let (rank, own) = own.split_last()?;
            let array = w.variable_with(&int(64).times(4).zero());
            for (index, arg) in own.iter().enumerate() {
                let address = w.offset_by(&array.address, 8 * index);
                w.store(arg, &address, AliasClass::Stack);
            }
            let result = w.invoke(
                Some(int(64)),
                &callee,
                &[&context, &number(32, service as i64), rank, &array.address],
                "",
            );
            if service.is_fatal() {
                w.line(format_args!("ret i32 {}", Status::Failed as u32));
                let never = w.label();
                w.place(&never);
            }
            result
        };
        let results =
            self.w.each_lane(&self.mask.clone(), &Vec::from_iter(&args), each, Some(int(64)));
        inst.results.iter().zip(results).for_each(|(result, term)| self.define(*result, term));
    }
}

impl Writer {
    /// What an operation leaves in memory.
    fn updated(&mut self, op: Atomic, old: &Term, operands: &[Term]) -> Term {
        let (operand, zero) = (&operands[0], old.kind.zero());
        let new = match op {
            Atomic::Binary(op) => self.arithmetic(op, old, operand),
            Atomic::Exchange => operand.clone(),
            Atomic::CompareExchange => {
                let is_expected = self.binary("icmp eq", old, operand);
                self.select(&is_expected, &operands[1], old)
            }
            Atomic::Increment => {
                let (wraps, more) =
                    (self.binary("icmp uge", old, operand), self.with("add", old, 1));
                self.select(&wraps, &zero, &more)
            }
            Atomic::Decrement => {
                let less = self.with("sub", old, 1);
                let wraps = self.binary("icmp uge", &less, operand);
                self.select(&wraps, operand, &less)
            }
        };
        self.as_int(&new)
    }

    fn compare_exchange(&mut self, address: &Term, expected: &Term, new: &Term) -> Term {
        let address = self.typed(address, new.kind);
        let pair = self
            .value(new.kind, format_args!("cmpxchg {address}, {expected}, {new} acq_rel acquire"));
        self.value(new.kind, format_args!("extractvalue {{ {}, i1 }} {}, 0", new.kind, pair.text))
    }

    /// Replaces what is at an address with a function of it, and gives what was there.
    fn replace(
        &mut self,
        address: &Term,
        bits: u32,
        is_shared_by_cores: bool,
        new: impl FnOnce(&mut Self, &Term) -> Term,
    ) -> Term {
        let kind = int(bits);
        if !is_shared_by_cores {
            let old = self.load(kind, address, AliasClass::Kernel);
            let new = new(self, &old);
            self.store(&new, address, AliasClass::Kernel);
            return old;
        }
        let pointer = self.typed(address, kind);
        let seen = self.value(
            kind,
            format_args!("load atomic {kind}, {pointer} monotonic, align {}", bits / 8),
        );
        let (expected, again) = (self.variable_with(&seen), self.label());
        self.fall_into(&again);
        let old = self.get(&expected);
        let new = new(self, &old);
        let seen = self.compare_exchange(address, &old, &new);
        self.set(&expected, &seen);
        let has_won = self.binary("icmp eq", &seen, &old);
        self.expect(&has_won, &again);
        old
    }

    /// One lane's operation.
    fn update(
        &mut self,
        address: &Term,
        op: Atomic,
        operands: &[Term],
        is_shared_by_cores: bool,
    ) -> Term {
        let name = match op {
            _ if !is_shared_by_cores => None,
            Atomic::CompareExchange => {
                return self.compare_exchange(address, &operands[0], &operands[1]);
            }
            Atomic::Exchange => Some("xchg"),
            Atomic::Binary(op) => combining(op).map(|(name, _)| name.trim_start_matches('s')),
            _ => None,
        };
        let kind = operands[0].kind;
        let Some(name) = name else {
            return self.replace(address, kind.bits(), is_shared_by_cores, |w, old| {
                w.updated(op, old, operands)
            });
        };
        let address = self.typed(address, kind);
        self.value(kind, format_args!("atomicrmw {name} {address}, {} acq_rel", operands[0]))
    }

    /// The operations of lanes that have one address, as one access.
    fn update_together(
        &mut self,
        address: &Term,
        op: Atomic,
        operands: &[Term],
        mask: &Term,
        is_shared_by_cores: bool,
        wants_old: bool,
    ) -> Option<Term> {
        let (kind, width) = (operands[0].kind.scalar(), Some(mask.kind.bits()));
        if let Atomic::Binary(binary) = op
            && combining(binary).is_some()
            && !wants_old
        {
            let all = self.widen(&operands[0], width);
            let total = self.fold(binary, &all, mask);
            self.update(address, op, &[total], is_shared_by_cores);
            return None;
        }
        let olds = self.variable(kind.times(mask.kind.bits()));
        self.replace(address, kind.bits(), is_shared_by_cores, |w, old| {
            let running = w.variable_with(old);
            let each = |w: &mut Self, _: &Term, own: &[Term]| {
                let before = w.get(&running);
                let after = w.updated(op, &before, own);
                w.set(&running, &after);
                Some(before)
            };
            let each_old =
                w.each_lane(mask, &Vec::from_iter(operands), each, wants_old.then_some(kind));
            each_old.iter().for_each(|each_old| w.set(&olds, each_old));
            w.get(&running)
        });
        wants_old.then(|| self.get(&olds))
    }

    /// Combines the integers of the lanes in a mask.
    pub fn fold(&mut self, op: Binary, all: &Term, mask: &Term) -> Term {
        let (name, identity) = combining(op).expect("only integers are folded");
        let (is_in, bits) = (self.predicates(mask), all.kind.bits());
        let all = self.select(&is_in, all, &number(bits, identity >> (64 - bits)));
        self.call(int(bits), &format!("llvm.vector.reduce.{name}.{}", all.kind.suffix()), &[&all])
    }
}

/// LLVM's name for an operation that may be done in any order, and its identity in 64 bits.
fn combining(op: Binary) -> Option<(&'static str, i64)> {
    Some(match op {
        Binary::Add => ("add", 0),
        Binary::And => ("and", -1),
        Binary::Or => ("or", 0),
        Binary::Xor => ("xor", 0),
        Binary::Min(Sign::Signed) => ("smin", i64::MAX),
        Binary::Max(Sign::Signed) => ("smax", i64::MIN),
        Binary::Min(Sign::Unsigned) => ("umin", -1),
        Binary::Max(Sign::Unsigned) => ("umax", 0),
        _ => return None,
    })
}
