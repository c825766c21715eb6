//! A short way through the tests for the usual access: a plain load or store, in bounds, whose lanes
//! take neighbouring elements. It leaves every other lane to [`access`](super::access).

use std::hint::cold_path;

use super::global::Object;
use super::line::{LINE_BYTES, Who};
use super::locate::Memory;
use super::pieces::{Piece, mask_of};
use super::probe::Probe;
use super::{Block, Monitor, rows};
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

impl Block {
    /// Gives the lanes that it has not judged.
    #[cfg_attr(target_arch = "x86_64", target_feature(enable = "avx2,bmi1,bmi2,lzcnt,popcnt"))]
    #[inline]
    pub(super) fn access_densely(
        &mut self,
        monitor: &Monitor<'_>,
        probe: &Probe<'_>,
        access: &Access,
    ) -> u32 {
        let tag = probe.long(slot::TAG, 0);
        let Some(extent) = tags::number(tag).and_then(|it| monitor.extents.get(it)?.as_ref())
        else {
            return probe.lanes;
        };
        if (extent.tag, extent.space) != (tag, access.space)
            || probe.is_varying(slot::TAG)
            || !probe.is_varying(slot::ADDRESS)
        {
            return probe.lanes;
        }
        match (access.space == Space::Shared, access.kind == Kind::Write) {
            (_, true) if !extent.is_writable => probe.lanes,
            (true, true) => self.take_pieces::<true, true>(monitor, probe, access, extent),
            (true, false) => self.take_pieces::<true, false>(monitor, probe, access, extent),
            (false, true) => self.take_pieces::<false, true>(monitor, probe, access, extent),
            (false, false) => self.take_pieces::<false, false>(monitor, probe, access, extent),
        }
    }

    #[cfg_attr(target_arch = "x86_64", target_feature(enable = "avx2,bmi1,bmi2,lzcnt,popcnt"))]
    #[inline(never)]
    fn take_pieces<const IS_SHARED: bool, const IS_STORE: bool>(
        &mut self,
        monitor: &Monitor<'_>,
        probe: &Probe<'_>,
        access: &Access,
        extent: &Extent,
    ) -> u32 {
        let kind = if IS_STORE { Kind::Write } else { Kind::Read };
        let memory = match IS_SHARED {
            true => Memory::Shared(extent.index),
            false => Memory::Global(&monitor.objects[extent.index]),
        };
        let (size, mut rest) = (access.alignment, probe.lanes);
        let room = extent.bytes.saturating_sub(u64::from(size) - 1);
        while rest != 0 {
            let lane = rest.trailing_zeros();
            let first = match IS_SHARED {
                true => probe.word(slot::ADDRESS, lane).into(),
                false => probe.long(slot::ADDRESS, lane),
            };
            let start = first.wrapping_sub((lane * size).into());
            let addresses = &probe.slots.0[slot::ADDRESS];
            let row = match IS_SHARED {
                true => rows::of_words(addresses, start, size),
                false => rows::of_longs(addresses, start, size),
            };
            let piece = Piece::dense(start, rest & row, size);
            if piece.lanes != rest && piece.lanes.is_power_of_two()
                || first.wrapping_sub(extent.start) >= room
                || piece.address(piece.lanes.ilog2()).wrapping_sub(extent.start) >= room
                || first & u64::from(size - 1) != 0
                || !IS_STORE && self.has_unwritten(probe, memory, piece)
            {
                cold_path();
                break;
            }
            if IS_STORE {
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
        let (at, length) = (piece.address(0) as u32 % LINE_BYTES, 32 * piece.size);
        // A whole warp in one line need not wait for its mask to be taken apart.
        if piece.lanes == u32::MAX && at + length <= LINE_BYTES {
            let who = Who::Spread { shift: -(at as i16), stride: piece.size as u16 };
            let part = (piece.address(0) - u64::from(at), mask_of(at..at + length), who);
            return self.touch_line(monitor, probe, (access, kind), zone, part);
        }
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
