//! Accesses whose addresses are known only as the kernel runs.
//!
//! They are tested for being consecutive, a register of lanes at a time, and otherwise done lane by
//! lane, which is faster than the gathers and scatters of many processors. The code is out of line,
//! once for each kind of access, since a large kernel has hundreds.

use super::pieces::Unit;
use super::writer::{Kind, Memory, Term, Writer, int, numbers};

const CHUNK: u32 = 16;

/// Each lane's address is `base + index * scale`.
pub struct Addresses {
    pub base: Term,
    pub index: Term,
    pub scale: i64,
}

impl Unit {
    /// What so many lanes access, one after another.
    pub fn of_lanes(self, lanes: u32) -> Kind {
        int(8 * self.element_bytes as u32).times(lanes * self.elements as u32)
    }
}

impl Writer {
    /// Each lane's bit of a mask, once for each of its elements.
    pub fn element_mask(&mut self, mask: &Term, unit: Unit) -> Term {
        let lanes = self.predicates(mask);
        self.pick(
            &lanes,
            (0..lanes.lanes() * unit.elements as u32).map(|it| it / unit.elements as u32),
        )
    }

    /// Stores `data` or, with none, loads. The elements of a lane are together in both.
    pub fn scattered(
        &mut self,
        at: &Addresses,
        mask: &Term,
        unit: Unit,
        data: Option<&Term>,
    ) -> Option<Term> {
        let (width, scale) = (mask.kind.bits(), at.scale);
        let (lanes, verb) = (width.min(CHUNK), if unit.is_store { "store" } else { "load" });
        let name = format!(
            "{verb}.{}.{}.{}",
            unit.of_lanes(1).suffix(),
            at.index.kind.suffix(),
            scale as u64
        );
        let args = Vec::from_iter([&at.base, &at.index, mask].into_iter().chain(data));
        self.helper(
            &name,
            "noinline",
            data.is_none().then(|| unit.of_lanes(width)),
            &args,
            |w, args| {
                let loaded =
                    Vec::from_iter((0..width).step_by(lanes as usize).filter_map(|first| {
                        let (part, elements) = (first..first + lanes, unit.elements as u32);
                        let at = Addresses {
                            base: args[0].clone(),
                            index: w.pick(&args[1], part.clone()),
                            scale,
                        };
                        let data = args
                            .get(3)
                            .map(|data| w.pick(data, part.start * elements..part.end * elements));
                        let mask = w.submask(&args[2], &part);
                        w.chunk(&at, &mask, unit, data.as_ref())
                    }));
                data.is_none().then(|| w.concatenate(&loaded))
            },
        )
    }

    fn chunk(
        &mut self,
        at: &Addresses,
        mask: &Term,
        unit: Unit,
        data: Option<&Term>,
    ) -> Option<Term> {
        let (lanes, bits, done) = (mask.kind.bits(), at.index.kind.bits(), self.label());
        let result = self.variable_with(&unit.of_lanes(lanes).zero());
        let is_any = self.with("icmp ne", mask, 0);
        self.unless(&is_any, &done);
        let (first_lane, is_active) = (self.first_lane(mask), self.predicates(mask));
        let first = self.lane(&at.index, &first_lane);
        let first_address = self.element_at(&at.base, &first, at.scale);
        let is_everywhere = |w: &mut Self, expected: &Term| {
            let differs = w.binary("icmp ne", &at.index, expected);
            let differs = w.binary("and", &differs, &is_active);
            let differing = w.mask(&differs);
            w.with("icmp eq", &differing, 0)
        };

        if at.scale > 0 && unit.bytes() % at.scale == 0 {
            let (step, apart) = (unit.bytes() / at.scale, self.label());
            let skipped = self.resize(&first_lane, bits, false);
            let skipped = self.with("mul", &skipped, step);
            let start = self.binary("sub", &first, &skipped);
            let expected = self.binary(
                "add",
                &start,
                &numbers(bits, (0..lanes.into()).map(|lane| lane * step)),
            );
            let is_run = is_everywhere(self, &expected);
            let cannot_wrap =
                self.with("icmp slt", &first, (i64::MAX >> 64 - bits) - step * i64::from(lanes));
            let is_run = self.binary("and", &is_run, &cannot_wrap);
            self.unless(&is_run, &apart);
            let (address, predicates) = (
                self.element_at(&first_address, &first_lane, -unit.bytes()),
                self.element_mask(mask, unit),
            );
            let loaded = self.masked(result.kind, &address, &predicates, data);
            loaded.iter().for_each(|loaded| self.set(&result, loaded));
            self.jump(&done);
            self.place(&apart);
        }

        let own = unit.of_lanes(1);
        if let Some(data) = data {
            let array = self.variable_with(data);
            let store = |w: &mut Self, lane: &Term, index: &[Term]| {
                let (from, to) = (
                    w.element_at(&array.address, lane, unit.bytes()),
                    w.element_at(&at.base, &index[0], at.scale),
                );
                let value = w.load(own, &from, Memory::Stack);
                w.store(&value, &to, Memory::Kernel);
                None
            };
            self.each_lane(mask, &[&at.index], store, None);
        } else {
            let (is_same, apart) = (is_everywhere(self, &first), self.label());
            self.unless(&is_same, &apart);
            let one = self.load(own, &first_address, Memory::Kernel);
            let all = self.pick(
                &one,
                (0..result.kind.lanes.unwrap_or(1)).map(|it| it % own.lanes.unwrap_or(1)),
            );
            self.set(&result, &all);
            self.jump(&done);
            self.place(&apart);
            // A lane that is not running reads what the first one does, so there are no branches.
            let safe = self.select(&is_active, &at.index, &first);
            let (indices, kind) = (self.variable_with(&safe), first.kind);
            let each = Vec::from_iter((0..lanes).map(|lane| {
                let place = self.offset_by(&indices.address, (lane * bits / 8) as usize);
                // A load costs less than taking the index out of its register.
                let index = self.load(kind, &place, Memory::Pinned);
                let address = self.element_at(&at.base, &index, at.scale);
                self.load(own, &address, Memory::Kernel)
            }));
            let all = self.concatenate(&each);
            self.set(&result, &all);
        }
        self.fall_into(&done);
        data.is_none().then(|| self.get(&result))
    }
}
