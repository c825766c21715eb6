//! Loads and stores, each in the fastest way that what is known of its address allows.

use super::Emitter;
use super::pieces::{self, LaneAccess, Layout, VectorAccess};
use super::scattered::Addresses;
use super::writer::{AliasClass, Element, Term, number};
use crate::Vectors;
use crate::abi::SLACK_BYTES;
use crate::ir::{Inst, Op, Order, Space, Value};

/// How many pieces beyond one for each register a kernel may have in line. Each is a few
/// instructions for LLVM to compile.
pub const SPARE_PIECES: usize = 1024;
/// A load may read the bytes between two that it needs, if both are so close: no page lies between.
const PAGE_BYTES: i64 = 4096;

/// A load or a store whose lanes are constant distances from a few bases.
struct Patterned<'a> {
    space: Space,
    unit: LaneAccess,
    bases: &'a [Value],
    pieces: Vec<VectorAccess>,
    /// Whether the memory of every lane is there, running or not, and no other core has it.
    is_private: bool,
}

impl Emitter<'_> {
    pub(super) fn access(&mut self, inst: &Inst, space: Space, order: Order) {
        let is_store = inst.results.is_empty();
        let values = if is_store { &inst.args[1..] } else { &inst.results[..] };
        let element_bytes = self.function.type_of(values[0]).bytes().into();
        let unit = LaneAccess { element_bytes, elements: values.len() as i64, is_store };
        let fence = |this: &mut Self, is_strong: bool, strength: &str| match order {
            Order::Plain => {}
            Order::Synchronizing if is_strong => this.w.line(format_args!("fence {strength}")),
            _ => this.w.line("fence syncscope(\"singlethread\") seq_cst"),
        };
        fence(self, is_store, "release");
        let loaded = if self.lanes.is_varying(inst.args[0]) {
            let data = is_store.then(|| self.interleave(values));
            let all = self.varying(inst.args[0], space, unit, data.as_ref());
            let (width, count) = (self.width, values.len() as u32);
            Vec::from_iter((0..count).filter_map(|index| {
                Some(self.w.pick(all.as_ref()?, (0..width).map(|lane| lane * count + index)))
            }))
        } else {
            self.uniform(inst.args[0], space, unit, values)
        };
        fence(self, !is_store, "acquire");
        inst.results.iter().zip(loaded).for_each(|(result, term)| self.define(*result, term));
    }

    /// The values of each lane, together.
    fn interleave(&mut self, values: &[Value]) -> Term {
        let each = Vec::from_iter(values.iter().map(|value| self.vector(*value)));
        let (all, count) = (self.w.concatenate(&each), values.len() as u32);
        self.w.pick(&all, (0..all.lanes()).map(|it| it % count * self.width + it / count))
    }

    /// What a scalar address points to.
    pub(super) fn pointer(&mut self, space: Space, address: &Term) -> Term {
        let address = self.w.as_int(address);
        match space {
            Space::Generic => self.w.convert("inttoptr", &address, Element::Pointer),
            Space::Shared => self.w.offset(&self.frame.shared, &address),
            Space::Local => {
                let base = self.local_base();
                self.w.offset(&base, &address)
            }
        }
    }

    fn uniform(
        &mut self,
        address: Value,
        space: Space,
        unit: LaneAccess,
        values: &[Value],
    ) -> Vec<Term> {
        let address = self.term(address);
        let start = self.pointer(space, &address);
        Vec::from_iter(values.iter().enumerate().filter_map(|(index, value)| {
            let place = self.w.offset_by(&start, index * unit.element_bytes as usize);
            if !unit.is_store {
                return Some(self.w.load(unit.of_lanes(1).scalar(), &place, AliasClass::Kernel));
            }
            // Of lanes that store to one place, any may win.
            let (all, lane) = (self.term(*value), self.w.first_lane(&self.mask));
            let one = self.w.lane(&all, &lane);
            self.w.store(&one, &place, AliasClass::Kernel);
            None
        }))
    }

    fn varying(
        &mut self,
        address: Value,
        space: Space,
        unit: LaneAccess,
        data: Option<&Term>,
    ) -> Option<Term> {
        let (pattern, guard, bases) = match self.deferred.get(address) {
            Some(Inst { op: Op::Spread(pattern), args, .. }) => (*pattern, None, &args[..]),
            Some(Inst { op: Op::Guess(pattern), args, .. }) => {
                (*pattern, Some(args[1]), &args[2..])
            }
            _ => return self.scattered(address, space, unit, data),
        };
        let Some(access) = self.plan(pattern, bases, space, unit) else {
            return self.scattered(address, space, unit, data);
        };
        let guard = guard.filter(|it| self.holding.binary_search(it).is_err());
        let mut conditions = Vec::from_iter(guard.map(|guard| self.term(guard)));
        conditions.extend(access.pieces.iter().filter_map(|piece| self.condition(&access, piece)));
        let Some(is_fast) = conditions.into_iter().reduce(|a, b| self.w.binary("and", &a, &b))
        else {
            return self.patterned(&access, data);
        };

        let result = data.is_none().then(|| self.w.variable(unit.of_lanes(self.width)));
        let (slow, done) = (self.w.label(), self.w.label());
        self.w.expect(&is_fast, &slow);
        for is_fast in [true, false] {
            let loaded = self.on_one_path(|this| match is_fast {
                true => this.patterned(&access, data),
                false => this.scattered(address, space, unit, data),
            });
            result.iter().zip(loaded).for_each(|(result, loaded)| self.w.set(result, &loaded));
            self.w.jump(&done);
            self.w.place(if is_fast { &slow } else { &done });
        }
        result.map(|result| self.w.get(&result))
    }

    fn scattered(
        &mut self,
        address: Value,
        space: Space,
        unit: LaneAccess,
        data: Option<&Term>,
    ) -> Option<Term> {
        let at = self.addresses(address, space);
        self.w.scattered(&at, &self.mask, unit, data)
    }

    /// A varying address, with no guess.
    pub(super) fn addresses(&mut self, address: Value, space: Space) -> Addresses {
        let (base, index, scale) = match self.deferred.get(address) {
            Some(Inst { op: Op::Guess(_), args, .. }) => return self.addresses(args[0], space),
            Some(Inst { op: Op::Indexed(scale), args, .. }) => {
                (self.term(args[0]), args[1], *scale)
            }
            _ => (number(self.function.type_of(address).bits(), 0), address, 1),
        };
        Addresses { base: self.pointer(space, &base), index: self.vector(index), scale }
    }

    fn plan<'v>(
        &mut self,
        pattern: u32,
        bases: &'v [Value],
        space: Space,
        unit: LaneAccess,
    ) -> Option<Patterned<'v>> {
        let pattern = &self.function.patterns[pattern as usize];
        // An offset of 32 bits is extended before its number is added, which is right for small ones.
        if space != Space::Generic && pattern.iter().any(|it| it.unsigned_abs() >= 1 << 30) {
            return None;
        }
        let span = pattern
            .iter()
            .max()?
            .abs_diff(*pattern.iter().min()?)
            .saturating_add(unit.bytes() as u64);
        let is_private = space != Space::Generic && bases.len() == 1 && span <= SLACK_BYTES as u64;
        let pieces = pieces::plan(pattern, bases.len(), unit);
        let is_single = |piece: &VectorAccess| piece.lanes.len() == 1;
        if !self.is_whole && (unit.is_store || !is_private) && pieces.iter().any(is_single) {
            return None;
        }
        self.spare_pieces = self.spare_pieces.checked_sub(pieces.len().saturating_sub(8))?;
        Some(Patterned { space, unit, bases, pieces, is_private })
    }

    /// Whether the processor has such an access with a mask.
    fn takes_mask(&self, unit: LaneAccess) -> bool {
        match self.target.vectors {
            Vectors::Avx512 => true,
            Vectors::Avx2 => unit.element_bytes >= 4,
            Vectors::Neon => false,
        }
    }

    /// What must hold of the mask for a piece to be done at once.
    fn condition(&mut self, access: &Patterned<'_>, piece: &VectorAccess) -> Option<Term> {
        let Patterned { unit, space, is_private, .. } = *access;
        let needed = match &piece.layout {
            _ if self.is_whole || is_private => return None,
            Layout::Same => return None,
            Layout::Span(_) if !unit.is_store && space != Space::Generic => return None,
            Layout::Span(places) if !unit.is_store => {
                debug_assert!(i64::from(*places.iter().max()?) * unit.element_bytes < PAGE_BYTES);
                let lane = |place: Option<&u32>| places.iter().position(|it| Some(it) == place);
                1 << lane(places.iter().min())? | 1 << lane(places.iter().max())?
            }
            _ if self.takes_mask(unit) => return None,
            _ => -1,
        };
        let mask = self.w.submask(&self.mask, &piece.lanes);
        let present = self.w.with("and", &mask, needed);
        let (has_all, has_none) =
            (self.w.with("icmp eq", &present, needed), self.w.with("icmp eq", &mask, 0));
        Some(self.w.binary("or", &has_all, &has_none))
    }

    fn patterned(&mut self, access: &Patterned<'_>, data: Option<&Term>) -> Option<Term> {
        let elements = access.unit.elements as u32;
        let loaded = Vec::from_iter(access.pieces.iter().filter_map(|piece| {
            let base = self.term(
                access.bases[piece.lanes.start as usize * access.bases.len() / self.width as usize],
            );
            let base = self.pointer(access.space, &base);
            let address = self.w.offset(&base, &number(64, piece.start));
            // The element of memory for each element of the lanes.
            let places =
                Vec::from_iter((0..piece.lanes.len() as u32 * elements).map(
                    |it| match &piece.layout {
                        Layout::Run => it,
                        Layout::Same => it % elements,
                        Layout::Span(places) => places[(it / elements) as usize] + it % elements,
                    },
                ));
            let Some(data) = data else {
                if access.space == Space::Generic && piece.layout == Layout::Run {
                    self.prefetch(&address, piece.lanes.len(), access.unit);
                }
                return Some(self.load_piece(access, piece, &address, &places));
            };
            let own = self.w.pick(data, piece.lanes.start * elements..piece.lanes.end * elements);
            self.store_piece(access, piece, &address, &places, &own);
            None
        }));
        data.is_none().then(|| self.w.concatenate(&loaded))
    }

    /// The address of a piece or, if none of its lanes runs, of memory that nothing needs.
    fn or_spare(&mut self, address: &Term, mask: &Term) -> Term {
        let (is_any, spare) = (
            self.w.with("icmp ne", mask, 0),
            self.w.offset(&self.frame.shared, &number(64, -(SLACK_BYTES as i64))),
        );
        self.w.select(&is_any, address, &spare)
    }

    fn load_piece(
        &mut self,
        access: &Patterned<'_>,
        piece: &VectorAccess,
        address: &Term,
        places: &[u32],
    ) -> Term {
        let kind = access.unit.of_lanes(1).times(places.iter().max().map_or(0, |last| last + 1));
        let mut address = address.clone();
        if !self.is_whole && !access.is_private {
            let mask = self.w.submask(&self.mask, &piece.lanes);
            if piece.layout == Layout::Run && self.takes_mask(access.unit) {
                let predicates = self.w.element_mask(&mask, access.unit);
                return self
                    .w
                    .masked(kind, &address, &predicates, None)
                    .expect("a load has a result");
            }
            address = self.or_spare(&address, &mask);
        }
        // The last register of a span overlaps the one before, so that each load is a whole one.
        let (length, register) = (
            kind.lanes.unwrap_or(1),
            (512 / kind.bits()).min(1 << kind.lanes.unwrap_or(1).ilog2()),
        );
        if length.is_power_of_two() || piece.layout == Layout::Same {
            let all = self.w.load(kind, &address, AliasClass::Kernel);
            return self.w.pick(&all, places.iter().copied());
        }
        let starts = Vec::from_iter(
            (0..length).step_by(register as usize).map(|start| start.min(length - register)),
        );
        let mut parts = Vec::from_iter(starts.iter().map(|start| {
            let address = self.w.offset_by(&address, (start * kind.bits() / 8) as usize);
            self.w.load(kind.times(register), &address, AliasClass::Kernel)
        }));
        parts.resize(parts.len().next_power_of_two(), kind.times(register).zero());
        let all = self.w.concatenate(&parts);
        self.w.pick(
            &all,
            places.iter().map(|place| {
                place / register * register + place - starts[(place / register) as usize]
            }),
        )
    }

    fn store_piece(
        &mut self,
        access: &Patterned<'_>,
        piece: &VectorAccess,
        address: &Term,
        places: &[u32],
        data: &Term,
    ) {
        let has_gaps = places.iter().any(|place| *place as usize >= places.len());
        let length = places.iter().max().map_or(0, |last| last + 1);
        let mut sources =
            vec![u32::MAX; if has_gaps { length.next_power_of_two() } else { length } as usize];
        (0..).zip(places).for_each(|(source, place)| sources[*place as usize] = source);
        let (data, mask) =
            (self.w.pick(data, sources.iter().copied()), self.w.submask(&self.mask, &piece.lanes));
        if self.is_whole && !has_gaps {
            return self.w.store(&data, address, AliasClass::Kernel);
        }
        let lanes =
            Vec::from_iter(sources.iter().map(|source| source / access.unit.elements as u32));
        let predicates = self.w.some_predicates(&mask, &lanes);
        if self.target.vectors == Vectors::Avx512
            || !access.is_private && (has_gaps || self.takes_mask(access.unit))
        {
            self.w.masked(data.kind, address, &predicates, Some(&data));
        } else if access.is_private {
            let old = self.w.load(data.kind, address, AliasClass::Kernel);
            let new = self.w.select(&predicates, &data, &old);
            self.w.store(&new, address, AliasClass::Kernel);
        } else {
            let address = self.or_spare(address, &mask);
            self.w.store(&data, &address, AliasClass::Kernel);
        }
    }
}
