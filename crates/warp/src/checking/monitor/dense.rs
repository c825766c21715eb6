//! A short way through the tests for the usual access: a plain load or store, in bounds, whose lanes
//! take neighbouring elements. It leaves every other lane to [`access`](super::access).

use std::hint::cold_path;

use super::global::Object;
use super::line::{LINE_BYTES, Who};
use super::locate::Memory;
use super::pieces::{Piece, mask_of};
use super::probe::{Probe, lanes_where};
use super::{Block, Monitor};
use crate::checking::sites::{Access, Kind, slot};
use crate::checking::tags;
use crate::ir::Space;

/// All that a tag's pointer may touch, where that is one run of bytes.
pub struct Extent {
    tag: u64,
    space: Space,
    start: u64,
    bytes: u64,
    is_writable: bool,
    /// Of its area in shared memory, or else of its object.
    index: usize,
}

impl Monitor<'_> {
    /// For the number in a tag.
    pub(super) fn extent(&self, number: usize) -> Option<Extent> {
        let (space, span, is_writable, index) = match self.targets[number][..] {
            _ if self.sites.is_shared(number) => {
                (Space::Shared, self.shared_span(number), true, number)
            }
            [only] if self.objects[only].region.steps.is_empty() => {
                let object = &self.objects[only];
                (Space::Generic, object.span(), object.is_writable, only)
            }
            _ => return None,
        };
        let (tag, bytes) = (tags::of_object(number), span.end - span.start);
        Some(Extent { tag, space, start: span.start, bytes, is_writable, index })
    }
}

/// The first of some lanes, and those whose elements lie beside its own as the lanes do.
#[inline(always)]
fn first_piece(probe: &Probe<'_>, space: Space, some: u32, size: u32) -> Piece {
    let slot = &probe.slots.0[slot::ADDRESS];
    let offset = |lane: usize| (lane as u32) << size.trailing_zeros();
    if space == Space::Shared {
        let (start, lanes) = alike(some, |lane| {
            u32::from_ne_bytes(slot.as_chunks().0[lane]).wrapping_sub(offset(lane))
        });
        return Piece::dense(start as i32 as u64, lanes, size);
    }
    let (start, lanes) = alike(some, |lane| {
        u64::from_ne_bytes(slot.as_chunks().0[lane]).wrapping_sub(offset(lane).into())
    });
    Piece::dense(start, lanes, size)
}

/// The value of the first of some lanes, and those of them that have it.
#[inline(always)]
fn alike<T: Copy + Eq>(some: u32, value: impl Fn(usize) -> T) -> (T, u32) {
    let (own, mut differ) = (value(some.trailing_zeros() as usize % 32), false);
    for lane in 0..32 {
        differ |= value(lane) != own;
    }
    // Where all have it, a branch spares what follows the wait for a mask.
    (own, if differ { some & lanes_where(|lane| value(lane) == own) } else { some })
}

impl Block {
    /// Gives the lanes that it has not judged.
    #[inline(always)]
    pub(super) fn access_densely(
        &mut self,
        monitor: &Monitor<'_>,
        probe: &Probe<'_>,
        access: &Access,
    ) -> u32 {
        let tag = probe.long(slot::TAG, 0);
        let Some(extent) = tags::number(tag).and_then(|it| monitor.extents.get(it)?.as_ref())
        else {
            cold_path();
            return probe.lanes;
        };
        if (extent.tag, extent.space) != (tag, access.space)
            || probe.is_varying(slot::TAG)
            || !probe.is_varying(slot::ADDRESS)
        {
            cold_path();
            return probe.lanes;
        }
        let mut take = {
            #[inline(always)]
            |memory, kind| self.take_pieces(monitor, probe, access, extent, (memory, kind))
        };
        // Each has its own copy of the code, with no test of what it already knows.
        let object = || Memory::Global(&monitor.objects[extent.index]);
        match (access.space, access.kind) {
            (Space::Shared, Kind::Read) => take(Memory::Shared(extent.index), Kind::Read),
            (Space::Shared, Kind::Write) => take(Memory::Shared(extent.index), Kind::Write),
            (_, Kind::Read) => take(object(), Kind::Read),
            (_, Kind::Write) if extent.is_writable => take(object(), Kind::Write),
            _ => probe.lanes,
        }
    }

    #[inline(always)]
    fn take_pieces(
        &mut self,
        monitor: &Monitor<'_>,
        probe: &Probe<'_>,
        access: &Access,
        extent: &Extent,
        (memory, kind): (Memory<'_>, Kind),
    ) -> u32 {
        let space = if let Memory::Shared(_) = memory { Space::Shared } else { Space::Generic };
        let (size, mut rest) = (access.alignment, probe.lanes);
        let room = extent.bytes.saturating_sub(u64::from(size) - 1);
        while rest != 0 {
            let piece = first_piece(probe, space, rest, size);
            let [first, last] = piece.ends();
            if piece.lanes != rest && piece.lanes.is_power_of_two()
                || first.wrapping_sub(extent.start) >= room
                || last.wrapping_sub(extent.start) >= room
                || first & u64::from(size - 1) != 0
                || kind == Kind::Read && self.has_unwritten(probe, memory, piece)
            {
                cold_path();
                break;
            }
            if kind == Kind::Write {
                self.mark_written(monitor, probe, memory, piece);
            }
            self.touch_lines(monitor, probe, access, (memory, kind), piece);
            rest &= !piece.lanes;
        }
        rest
    }

    #[inline(always)]
    fn touch_lines(
        &mut self,
        monitor: &Monitor<'_>,
        probe: &Probe<'_>,
        access: &Access,
        (memory, kind): (Memory<'_>, Kind),
        piece: Piece,
    ) {
        let zone = match memory {
            Memory::Global(Object { zone: None, .. }) => return,
            Memory::Global(object) => object.zone.as_deref(),
            _ => None,
        };
        let (log, mut rest) = (piece.size.trailing_zeros(), piece.lanes);
        while rest != 0 {
            let first = rest.trailing_zeros();
            let at = piece.address(first) as u32 % LINE_BYTES;
            let start = piece.address(first) - u64::from(at);
            let later = rest & u32::MAX.unbounded_shl(first + ((LINE_BYTES - at) >> log));
            let (mut own, mut bytes) = ((rest ^ later) >> first, 0);
            while own != 0 {
                let (from, next) =
                    (own.trailing_zeros(), own.wrapping_add(own & own.wrapping_neg()));
                bytes |= mask_of(at + (from << log)..at + (next.trailing_zeros() << log));
                own &= next;
            }
            rest = later;

            let shift = start.wrapping_sub(piece.address(0)) as i16;
            let who = Who::Spread { shift, stride: piece.size as u16 };
            self.touch_line(monitor, probe, (access, kind), zone, (start, bytes, who));
        }
    }
}
