//! The probes around a load, a store or an atomic.

use std::collections::HashMap;

use super::{Instrumenter, Taint};
use crate::analysis::Flow;
use crate::checking::sites::{Access, Area, AreaKind, Event, Kind, Role};
use crate::checking::tags::{COPIED, Extra};
use crate::ir::*;

/// Marks as strong each load that only looks before an atomic decides, as `old = *p` does before a
/// loop of `atomicCAS(p, ...)`, or `if (x > *p)` before `atomicMax(p, x)`.
pub fn strengthen_peeks(function: &mut Function, flow: &Flow) {
    let mut loads: HashMap<_, Vec<_>> = HashMap::new();
    for block in function.block_ids() {
        for place in 0..function[block].insts.len() {
            let inst = &function[block].insts[place];
            match inst.op {
                Op::Load(space, _) => {
                    loads.entry((space, inst.args[0])).or_default().push((block, place))
                }
                Op::Barrier => loads.clear(),
                Op::Atomic(_, Atomic::Binary(Binary::Add | Binary::FloatAdd | Binary::Xor))
                | Op::Atomic(_, Atomic::Increment | Atomic::Decrement) => {}
                Op::Atomic(space, _) => {
                    let earlier = loads.get(&(space, inst.args[0])).into_iter().flatten();
                    for (at, place) in earlier.filter(|(at, _)| flow.dominates(*at, block)) {
                        function[*at].insts[*place].op = Op::Load(space, Order::Synchronizing);
                    }
                }
                _ => {}
            }
        }
    }
}

impl Instrumenter<'_> {
    fn describe(&mut self, inst: &Inst) -> Access {
        let is_volatile = |space| matches!(inst.op, Op::Load(own, Order::Volatile) | Op::Store(own, Order::Volatile) if own == space);
        let is_in_step = self.weak.are_shared && is_volatile(Space::Shared);
        let is_weak =
            is_in_step || is_volatile(Space::Generic) && self.weak.updated.contains(&inst.args[0]);
        let (space, kind) = match inst.op {
            Op::Load(space, _) if is_weak => (space, Kind::Read),
            Op::Store(space, _) if is_weak => (space, Kind::Write),
            Op::Load(space, Order::Plain) => (space, Kind::Read),
            Op::Load(space, _) => (space, Kind::StrongRead),
            Op::Store(space, Order::Plain) => (space, Kind::Write),
            Op::Store(space, _) => (space, Kind::StrongWrite),
            Op::Atomic(space, _) => (space, Kind::Update),
            op => unreachable!("{op:?} is no access"),
        };
        let elements = if kind.is_store() { &inst.args[1..] } else { &inst.results[..] };
        let is_quiet = self.quiet_area(inst).is_some();
        let is_exact = self.sites.places[self.place as usize].is_exact;
        let is_tail = kind.writes()
            && space != Space::Local
            && is_exact
            && !is_quiet
            && std::mem::take(&mut self.is_tail);
        let (element_bytes, count) = (self.b.type_of(elements[0]).bytes(), elements.len() as u32);
        let alignment = match (self.role(), element_bytes * count) {
            (&Role::Aligned(stated @ (8 | 16)), bytes @ 4..) => bytes.max(stated.into()),
            (_, bytes) => bytes,
        };
        let releases = match *self.role() {
            Role::Releases(scope) if kind.writes() => Some(scope),
            _ => None,
        };
        let may_meet_copy = self.sites.has_copies && space == Space::Shared;
        Access {
            is_quiet,
            is_async: kind.is_store() && *self.role() == Role::Copies,
            is_usual: !(kind.is_strong() || is_quiet || is_in_step || may_meet_copy)
                && releases.is_none()
                && alignment == element_bytes * count,
            is_in_step,
            alignment,
            space,
            kind,
            element_bytes,
            elements: count,
            replaces: matches!(inst.op, Op::Atomic(_, Atomic::Exchange)),
            is_loose: matches!(
                inst.op,
                Op::Atomic(_, Atomic::CompareExchange) | Op::Load(_, Order::Synchronizing)
            ),
            observes: kind.is_strong() && inst.results.iter().any(|it| self.is_used[it.index()]),
            releases,
            tail: is_tail.then(|| {
                self.sites.tails += 1;
                self.sites.tails - 1
            }),
        }
    }

    pub(super) fn access(&mut self, inst: Inst) {
        if let Role::Barrier { .. } = self.role() {
            self.probe(Event::Internal, None, &[], &[]);
            return self.b.push(inst);
        }
        let (access, address) = (self.describe(&inst), inst.args[0]);
        self.give_way(&inst, &access);
        self.depend_on(address, true);
        let local_base = match self.has_local_base && access.space == Space::Generic {
            true => self.b.input(Input::LocalBase),
            false => self.b.constant(Type::B64, 0),
        };
        let (slots, operands) = ([address, self.tag(address), local_base], &inst.args[1..]);
        let stored = if access.kind.is_store() { operands } else { &[] };
        let kinds =
            Vec::from_iter(inst.results.iter().flat_map(|it| [Type::B32, self.b.type_of(*it)]));
        let when = match self.quiet_area(&inst) {
            Some(area) => Some(self.is_not_written_area(&access, address, area)),
            None => self.is_not_free(&access, address),
        };
        let found = self.probe(Event::Access(access), when, &[&slots, stored].concat(), &kinds);
        for (result, pair) in inst.results.iter().zip(found.chunks(2)) {
            self.taints[result.index()] = Some(Taint::partly(pair[0], pair[1]));
        }
        self.b.push(inst.clone());

        let operands =
            if access.kind == Kind::Update { &operands[operands.len() - 1..] } else { operands };
        if operands.iter().any(|it| self.taints[it.index()].is_some()) {
            let (mut args, mut any) = (slots.to_vec(), self.b.constant(Type::B32, 0));
            for &operand in operands {
                let mut cause = self.cause(operand);
                if access.kind == Kind::Update && !access.replaces && !access.is_loose {
                    cause = self.b.binary_with(Binary::And, cause, (!COPIED).into());
                }
                any = self.b.binary(Binary::Or, any, cause);
                args.extend([cause, self.unwritten_bits(operand)]);
            }
            let is_any = self.is_set(any);
            self.probe(Event::Spoil(access), Some(is_any), &args, &[]);
        }
        if self.sites.has_releases && matches!(access.kind, Kind::StrongRead | Kind::Update) {
            self.probe(Event::Acquire(access), None, &slots, &[]);
        }
    }

    /// A thread that arrives at a barrier in memory lets the others run first. If one of them were
    /// still waiting for the previous round, it would see this arrival too, and be ordered after it
    /// by luck.
    fn give_way(&mut self, inst: &Inst, access: &Access) {
        let is_strong_write = access.kind.is_strong() && access.kind.writes();
        let releases = is_strong_write
            && (std::mem::take(&mut self.is_after_fence) || access.releases.is_some());
        let counts = matches!(
            inst.op,
            Op::Atomic(_, Atomic::Binary(Binary::Add) | Atomic::Increment | Atomic::Decrement)
        );
        if self.may_spin && releases && counts {
            let always = self.b.constant(Type::Pred, 1);
            self.b.inst(Op::Poll, &[always], &[]);
            self.sites.has_arrivals |= access.space == Space::Generic;
        }
    }

    fn quiet_area(&self, inst: &Inst) -> Option<usize> {
        self.quiet.get(inst.results.first()?).map(|area| *area as usize)
    }

    /// Whether an access is misaligned, or its offset leaves it no room in so many bytes.
    fn is_astray(&mut self, access: &Access, [address, offset, bytes]: [Value; 3]) -> Value {
        let (b, spare) = (&mut self.b, u64::from(access.bytes()) - 1);
        let enough = b.binary_with(Binary::Max(Sign::Unsigned), bytes, spare);
        let limit = b.binary_with(Binary::Sub, enough, spare);
        let is_outside = b.compare(Compare::LessOrEqual(Sign::Unsigned), limit, offset);
        let skew = b.binary_with(Binary::And, address, u64::from(access.alignment) - 1);
        let is_skewed = self.is_set(skew);
        self.b.binary(Binary::Or, is_outside, is_skewed)
    }

    /// An access that cannot race needs no other test, within an area that is all written.
    fn is_not_written_area(&mut self, access: &Access, address: Value, area: usize) -> Value {
        let (bit, Area { kind, span, .. }) = (self.sites.bit_of(area), &self.sites.areas[area]);
        let bytes = match kind {
            AreaKind::Dynamic => self.b.input(Input::DynamicSharedBytes),
            _ => self.b.constant(Type::B32, span.end - span.start),
        };
        let (offset, all) = (
            self.b.binary_with(Binary::Sub, address, span.start),
            self.b.op(Op::Written, &[], Type::B64),
        );
        let own = self.b.binary_with(Binary::And, all, bit);
        let (is_written, none) = (self.is_set(own), self.b.constant(Type::B32, 0));
        let bytes = self.b.select(is_written, bytes, none);
        self.is_astray(access, [address, offset, bytes])
    }

    /// Most loads are of an argument that is all written and that nothing writes. For those, this is
    /// the only test.
    fn is_not_free(&mut self, access: &Access, address: Value) -> Option<Value> {
        let pointer = self.pointers[address.index()];
        let pointer =
            pointer.filter(|_| (access.kind, access.space) == (Kind::Read, Space::Generic))?;
        let likely = pointer.likely?;
        let [tag, start, bytes] =
            [Extra::Tag, Extra::FreeStart, Extra::FreeBytes].map(|it| self.extra(likely, it));
        let (is_likely, none) =
            (self.b.compare(Compare::Equal, pointer.tag, tag), self.b.constant(Type::B64, 0));
        let (bytes, offset) =
            (self.b.select(is_likely, bytes, none), self.b.binary(Binary::Sub, address, start));
        Some(self.is_astray(access, [address, offset, bytes]))
    }
}
