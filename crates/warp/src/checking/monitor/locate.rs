//! Finds what an address is in, if its pointer may touch that.

use std::ops::Range;
use std::sync::Arc;

use super::global::{Object, lock};
use super::pieces::Piece;
use super::zone::Zone;
use super::{Fault, Holder, Monitor, Spot};
use crate::checking::sites::{Access, AreaKind};
use crate::checking::tags;
use crate::ir::Space;

/// A generic address this near to shared memory is taken for an overrun of it.
const NEAR_BYTES: u64 = 64 << 10;

/// One lane's address, and what says where it points.
#[derive(Clone, Copy)]
pub struct Pointer {
    pub address: u64,
    pub tag: u64,
    pub shared_base: u64,
    pub local_base: u64,
}

#[derive(Clone, Copy)]
pub enum Memory<'a> {
    /// In the area at this index.
    Shared(usize),
    Local,
    Global(&'a Object),
}

/// What a pointer points into. In shared and local memory, its addresses are offsets.
#[derive(Clone, Copy)]
pub struct Target<'a> {
    pub memory: Memory<'a>,
    holder: Holder,
    span: [u64; 2],
    /// What the access may touch around its address.
    run: [u64; 2],
    pub address: u64,
}

impl<'a> Target<'a> {
    #[inline(always)]
    fn new(
        memory: Memory<'a>,
        holder: Holder,
        Range { start, end }: Range<u64>,
        address: u64,
    ) -> Self {
        Self { memory, holder, span: [start, end], run: [start, end], address }
    }

    pub fn spot(&self, address: u64, access: &Access) -> Spot {
        let (offset, bytes) =
            (address.wrapping_sub(self.span[0]) as i64, self.span[1] - self.span[0]);
        Spot { holder: self.holder, offset, bytes, element_bytes: access.element_bytes }
    }

    #[inline(always)]
    pub fn object(&self) -> Option<&'a Object> {
        if let Memory::Global(object) = self.memory { Some(object) } else { None }
    }

    #[inline(always)]
    pub fn zone(&self) -> Option<&'a Zone> {
        self.object()?.zone.as_deref()
    }

    #[inline(always)]
    fn holds(&self, address: u64, access: &Access) -> bool {
        (self.run[0]..self.run[1]).contains(&address)
            && u64::from(access.bytes()) <= self.run[1] - address
    }

    /// A GPU keeps local arrays in registers where it can, and there alignment means nothing.
    #[inline(always)]
    fn is_skewed(&self, address: u64, access: &Access) -> bool {
        address & u64::from(access.alignment - 1) != 0 && !matches!(self.memory, Memory::Local)
    }

    /// Whether a piece has no fault, given that the target's own address has none.
    #[inline(always)]
    pub fn allows(&self, piece: Piece, access: &Access) -> bool {
        let [first, last] = piece.ends();
        self.holds(first, access) && self.holds(last, access) && !self.is_skewed(first, access)
    }

    /// What is wrong with an access at its address.
    #[inline(always)]
    pub fn fault(&self, access: &Access) -> Option<Fault> {
        if !self.holds(self.address, access) {
            Some(Fault::OutOfBounds)
        } else if access.kind.writes() && self.object().is_some_and(|it| !it.is_writable) {
            Some(Fault::ReadOnly)
        } else {
            self.is_skewed(self.address, access).then_some(Fault::Misaligned(access.alignment))
        }
    }
}

impl Monitor<'_> {
    #[inline(always)]
    pub(super) fn shared_span(&self, index: usize) -> Range<u64> {
        let area = &self.sites.areas[index];
        match area.kind {
            AreaKind::Dynamic => area.span.start..area.span.start + u64::from(self.dynamic_bytes),
            _ => area.span.clone(),
        }
    }

    #[inline(always)]
    fn in_shared(&self, index: usize, address: u64) -> Target<'_> {
        let is_dynamic = self.sites.areas[index].kind == AreaKind::Dynamic;
        let holder = if is_dynamic { Holder::Dynamic } else { Holder::Shared(index) };
        Target::new(Memory::Shared(index), holder, self.shared_span(index), address)
    }

    #[inline(always)]
    fn in_object(&self, index: usize, address: u64) -> Target<'_> {
        within(&self.objects[index], address)
    }

    /// The target is the one that it should be in, even if the access has a [fault](Target::fault).
    #[inline(always)]
    pub(super) fn locate<'a>(
        &'a self,
        access: &Access,
        pointer: Pointer,
        held: &'a mut Option<Arc<Object>>,
    ) -> Target<'a> {
        let Pointer { address, tag, shared_base, local_base } = pointer;
        let Some(number) = tags::number(tag) else { return self.search(access, pointer, held) };
        let kind = self.sites.areas.get(number).map(|it| it.kind);
        match (kind, access.space, self.targets.get(number).map(|it| &it[..])) {
            (Some(AreaKind::Local), Space::Generic, _) => {
                let [start, bytes] = tags::fields(tag);
                local(
                    Some(number),
                    start..(start + bytes).min(self.sites.local_bytes.into()).max(start),
                    address.wrapping_sub(local_base),
                )
            }
            _ if tag != tags::of_object(number) => self.search(access, pointer, held),
            (Some(AreaKind::Shared | AreaKind::Dynamic), Space::Shared, _) => {
                self.in_shared(number, address)
            }
            (Some(AreaKind::Shared | AreaKind::Dynamic), Space::Generic, _) => {
                self.in_shared(number, address.wrapping_sub(shared_base))
            }
            (_, Space::Generic, Some([only])) => self.in_object(*only, address),
            (_, Space::Generic, Some(all @ [first, ..])) => self
                .best_of(all.iter().copied(), access, address)
                .unwrap_or_else(|| self.in_object(*first, address)),
            _ => self.search(access, pointer, held),
        }
    }

    /// Among objects that hold an address, one that allows the access if any does.
    #[inline(never)]
    fn best_of(
        &self,
        objects: impl Iterator<Item = usize>,
        access: &Access,
        address: u64,
    ) -> Option<Target<'_>> {
        let holding = objects.filter(|it| self.objects[*it].span().contains(&address));
        holding.map(|it| self.in_object(it, address)).min_by_key(|it| it.fault(access).is_some())
    }

    /// For a pointer of unknown origin, which may touch whatever the launch may.
    #[inline(never)]
    fn search<'a>(
        &'a self,
        access: &Access,
        Pointer { address, shared_base, local_base, .. }: Pointer,
        held: &'a mut Option<Arc<Object>>,
    ) -> Target<'a> {
        let all_local = 0..u64::from(self.sites.local_bytes);
        let nearest_shared = |offset: u64| {
            let is_shared = |it: &usize| self.sites.is_shared(*it);
            let distance = |it: &usize| {
                let Range { start, end } = self.shared_span(*it);
                (start as i64)
                    .saturating_sub(offset as i64)
                    .max((offset as i64).saturating_sub(end as i64 - 1))
                    .max(0)
            };
            Some(self.in_shared(
                (0..self.sites.areas.len()).filter(is_shared).min_by_key(distance)?,
                offset,
            ))
        };
        let in_heap = || {
            let block = self.heap.holding(address)?;
            let mut objects = lock(&self.heap_objects);
            let is_it =
                |it: &&Arc<Object>| it.unwritten.as_ref().is_some_and(|it| Arc::ptr_eq(it, &block));
            let object = objects.get(&block.span.start).filter(is_it).cloned();
            let object = object.unwrap_or_else(|| Object::of_heap(block).into());
            objects.insert(object.span().start, object.clone());
            Some(object)
        };
        let (in_block, in_thread) =
            (address.wrapping_sub(shared_base), address.wrapping_sub(local_base));
        let shared_bytes = u64::from(self.sites.dynamic_offset + self.dynamic_bytes);
        let found = match access.space {
            Space::Shared => nearest_shared(address),
            Space::Local => Some(local(None, all_local, address)),
            _ if local_base != 0 && all_local.contains(&in_thread) => {
                Some(local(None, all_local, in_thread))
            }
            _ if in_block.wrapping_add(NEAR_BYTES) < shared_bytes + 2 * NEAR_BYTES => {
                nearest_shared(in_block)
            }
            _ => self.best_of(0..self.objects.len(), access, address).or_else(move || {
                in_heap().map(move |object| within({ held }.insert(object), address))
            }),
        };
        found.unwrap_or(Target { holder: Holder::Nothing, ..local(None, 0..0, address) })
    }
}

#[inline(always)]
fn local<'a>(variable: Option<usize>, span: Range<u64>, address: u64) -> Target<'a> {
    Target::new(Memory::Local, Holder::Local(variable), span, address)
}

#[inline(always)]
fn within(object: &Object, address: u64) -> Target<'_> {
    let run = object.run_at(address).unwrap_or_default();
    Target {
        run: [run.start, run.end],
        ..Target::new(Memory::Global(object), object.holder, object.span(), address)
    }
}
