//! Accesses whose addresses are known only as the kernel runs.
//!
//! They are tested for being consecutive, a register of lanes at a time, and otherwise done lane by
//! lane, which is faster than the gathers and scatters of many processors. The code is out of line,
//! once for each kind of access, since a large kernel has hundreds.

use super::pieces::LaneAccess;
use super::writer::{AliasClass, Kind, Term, Writer, int, number, numbers};

const CHUNK: u32 = 16;

/// Each lane's address is `base + index * scale`.
pub struct Addresses {
    pub base: Term,
    pub index: Term,
    pub scale: i64,
}

impl LaneAccess {
    /// What so many lanes access, one after another.
    pub fn of_lanes(self, lanes: u32) -> Kind {
        int(8 * self.element_bytes as u32).times(lanes * self.elements as u32)
    }
}

impl Writer {
    /// Each lane's bit of a mask, once for each of its elements.
    pub fn element_mask(&mut self, mask: &Term, unit: LaneAccess) -> Term {
        let elements = unit.elements as u32;
        self.some_predicates(
            mask,
            &Vec::from_iter((0..mask.kind.bits() * elements).map(|it| it / elements)),
        )
    }

    fn repeated(&mut self, one: &Term, times: u32) -> Term {
        self.pick(one, (0..times * one.lanes()).map(|it| it % one.lanes()))
    }

    /// Stores `data` or, with none, loads. The elements of a lane are together in both.
    pub fn scattered(
        &mut self,
        at: &Addresses,
        mask: &Term,
        unit: LaneAccess,
        data: Option<&Term>,
    ) -> Option<Term> {
        let (width, kind, scale) = (mask.kind.bits(), at.index.kind.scalar(), at.scale);
        let (indices, values) =
            (self.scratch("indices", at.index.kind), self.scratch("values", unit.of_lanes(width)));
        self.set(&indices, &at.index);
        data.iter().for_each(|data| self.set(&values, data));
        let (lanes, verb) = (width.min(CHUNK), if unit.is_store { "store" } else { "load" });
        let name =
            format!("{verb}.{}.{}.{}", unit.of_lanes(1).suffix(), kind.suffix(), scale as u64);
        self.helper(
            &name,
            "noinline",
            None,
            &[&at.base, &indices.address, &values.address, mask],
            |w, args| {
                let (index, each) = w.start_loop();
                let first = w.with("mul", &index, lanes.into());
                let indices = w.element_at(&args[1], &first, (kind.bits() / 8).into());
                let values = w.element_at(&args[2], &first, unit.bytes());
                let first = w.resize(&first, width, false);
                let rest = w.binary("lshr", &args[3], &first);
                let mask = w.resize(&rest, lanes, false);
                Chunk { base: &args[0], scale, unit, kind, indices, values, mask }.access(w);
                w.end_loop(each, &number(32, (width / lanes).into()));
                None
            },
        );
        data.is_none().then(|| self.get(&values))
    }
}

/// Some lanes of an access, whose indices and values are in arrays.
struct Chunk<'a> {
    base: &'a Term,
    scale: i64,
    unit: LaneAccess,
    /// The type of an index.
    kind: Kind,
    indices: Term,
    values: Term,
    mask: Term,
}

impl Chunk<'_> {
    fn address(&self, w: &mut Writer, lane: &Term) -> (Term, Term) {
        let place = w.element_at(&self.indices, lane, (self.kind.bits() / 8).into());
        let index = w.load(self.kind, &place, AliasClass::Pinned);
        (w.element_at(self.base, &index, self.scale), index)
    }

    /// Goes on if each running lane has its expected index, and otherwise jumps.
    fn only_if_indices_are(&self, w: &mut Writer, expected: &Term, otherwise: &str) {
        let all = w.load(self.kind.times(self.mask.kind.bits()), &self.indices, AliasClass::Stack);
        let differs = w.binary("icmp ne", &all, expected);
        let differing = w.mask(&differs);
        let running = w.binary("and", &differing, &self.mask);
        let is_none = w.with("icmp eq", &running, 0);
        w.unless(&is_none, otherwise);
    }

    fn one_lane(&self, w: &mut Writer, lane: &Term) {
        let (far, near) =
            (self.address(w, lane).0, w.element_at(&self.values, lane, self.unit.bytes()));
        let (from, to) = if self.unit.is_store { (near, far) } else { (far, near) };
        let value = w.load(self.unit.of_lanes(1), &from, AliasClass::Stack);
        w.store(&value, &to, AliasClass::Stack);
    }

    fn access(&self, w: &mut Writer) {
        let (unit, lanes, bits, done) =
            (self.unit, self.mask.kind.bits(), self.kind.bits(), w.label());
        let (all, is_any) = (unit.of_lanes(lanes), w.with("icmp ne", &self.mask, 0));
        if !unit.is_store {
            w.store(&all.zero(), &self.values, AliasClass::Stack);
        }
        w.unless(&is_any, &done);
        let (first_lane, is_whole) = (w.first_lane(&self.mask), w.with("icmp eq", &self.mask, -1));
        let (first_address, first) = self.address(w, &first_lane);

        if self.scale > 0 && unit.bytes() % self.scale == 0 {
            let (step, apart, partial) = (unit.bytes() / self.scale, w.label(), w.label());
            let skipped = w.resize(&first_lane, bits, false);
            let skipped = w.with("mul", &skipped, step);
            let start = w.binary("sub", &first, &skipped);
            let expected =
                w.binary("add", &start, &numbers(bits, (0..lanes.into()).map(|lane| lane * step)));
            self.only_if_indices_are(w, &expected, &apart);
            let cannot_wrap =
                w.with("icmp slt", &first, (i64::MAX >> (64 - bits)) - step * i64::from(lanes));
            w.expect(&cannot_wrap, &apart);
            let address = w.element_at(&first_address, &first_lane, -unit.bytes());
            let data = unit.is_store.then(|| w.load(all, &self.values, AliasClass::Stack));
            w.unless(&is_whole, &partial);
            for (mask, next) in [(&number(lanes, -1), &partial), (&self.mask, &apart)] {
                let predicates = w.element_mask(mask, unit);
                let loaded = w.masked(all, &address, &predicates, data.as_ref());
                loaded.iter().for_each(|loaded| w.store(loaded, &self.values, AliasClass::Stack));
                w.jump(&done);
                w.place(next);
            }
        }
        if !unit.is_store {
            let apart = w.label();
            self.only_if_indices_are(w, &first, &apart);
            let one = w.load(unit.of_lanes(1), &first_address, AliasClass::Kernel);
            let each = w.repeated(&one, lanes);
            w.store(&each, &self.values, AliasClass::Stack);
            w.jump(&done);
            w.place(&apart);
        }
        // A loop over a mask ends at a place that is hard to predict. So unless few lanes run, the
        // others repeat what the first does.
        let (few, running) = (w.label(), w.intrinsic("ctpop", &[&self.mask]));
        let are_many = w.with("icmp ugt", &running, (lanes / 4).into());
        w.unless(&are_many, &few);
        let is_running = w.predicates(&self.mask);
        let indices = w.load(self.kind.times(lanes), &self.indices, AliasClass::Stack);
        let indices = w.select(&is_running, &indices, &first);
        w.store(&indices, &self.indices, AliasClass::Stack);
        if unit.is_store {
            let place = w.element_at(&self.values, &first_lane, unit.bytes());
            let one = w.load(unit.of_lanes(1), &place, AliasClass::Stack);
            let (repeated, own) =
                (w.repeated(&one, lanes), w.load(all, &self.values, AliasClass::Stack));
            let is_running = w.element_mask(&self.mask, unit);
            let values = w.select(&is_running, &own, &repeated);
            w.store(&values, &self.values, AliasClass::Stack);
        }
        (0..lanes).for_each(|lane| self.one_lane(w, &number(32, lane.into())));
        w.jump(&done);
        w.place(&few);
        let each = |w: &mut Writer, lane: &Term, _: &[Term]| {
            self.one_lane(w, lane);
            None
        };
        w.each_lane(&self.mask, &[], each, None);
        w.fall_into(&done);
    }
}
