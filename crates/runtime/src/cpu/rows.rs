//! The loops that copy rows, one for each class of width.
#![allow(unsafe_code)]

use std::mem::MaybeUninit;

use offhand_core::layout::CopyDim;

use super::shuffle::Shuffle;
use super::streaming::{self, AHEAD_BYTES, LINE_BYTES};

/// Narrower rows than this are packed here before they are streamed out.
const BOUNCE_BYTES: usize = 4096;

/// Up to two dimensions of rows.
#[derive(Clone, Copy)]
pub(super) struct Rows {
    pub source: usize,
    pub destination: usize,
    pub row_bytes: usize,
    pub rows: CopyDim,
    pub slices: CopyDim,
}

/// How the destination is written.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Store {
    Cached,
    Streaming,
}

impl Store {
    /// # Safety
    /// As for [`std::ptr::copy_nonoverlapping`].
    #[inline(always)]
    pub unsafe fn copy(self, source: *const u8, destination: *mut u8, bytes: usize) {
        // SAFETY: the caller's promise.
        unsafe {
            match self {
                Self::Cached => std::ptr::copy_nonoverlapping(source, destination, bytes),
                Self::Streaming => streaming::copy(source, destination, bytes),
            }
        }
    }

    /// Makes this thread's stores visible like ordinary ones.
    pub fn finish(self) {
        if self == Self::Streaming {
            streaming::fence();
        }
    }
}

impl Rows {
    #[inline(always)]
    fn each(&self, row: impl Fn(*const u8, *mut u8)) {
        let Self { rows, slices, .. } = *self;
        for slice in 0..slices.count {
            let source = self.source + slice * slices.source_pitch_bytes;
            let destination = self.destination + slice * slices.destination_pitch_bytes;
            for index in 0..rows.count {
                let from = source + index * rows.source_pitch_bytes;
                row(
                    from as *const u8,
                    (destination + index * rows.destination_pitch_bytes) as *mut u8,
                );
            }
        }
    }
}

#[inline(always)]
unsafe fn move_bytes<const WIDTH: usize>(source: *const u8, destination: *mut u8, at: usize) {
    // SAFETY: the caller's promise.
    unsafe { std::ptr::copy_nonoverlapping(source.add(at), destination.add(at), WIDTH) }
}

/// Rows of `WIDTH` up to twice that, as one move or as two that overlap.
#[inline(always)]
unsafe fn narrow<const WIDTH: usize>(work: &Rows) {
    let last = work.row_bytes - WIDTH;
    // SAFETY: both moves lie within the row.
    unsafe {
        if last == 0 {
            work.each(|from, to| move_bytes::<WIDTH>(from, to, 0));
        } else {
            work.each(|from, to| {
                move_bytes::<WIDTH>(from, to, 0);
                move_bytes::<WIDTH>(from, to, last);
            });
        }
    }
}

/// Copies through the cache: what it can with the shuffle, and the rest row by row.
#[inline]
unsafe fn cached(work: &Rows, shuffle: Option<&Shuffle>) {
    let (Rows { rows, slices, .. }, mut done) = (*work, 0);
    if let Some(shuffle) = shuffle {
        for slice in 0..slices.count {
            let source = work.source + slice * slices.source_pitch_bytes;
            let destination = work.destination + slice * slices.destination_pitch_bytes;
            // SAFETY: the caller's promise.
            done = unsafe { shuffle.run(source, destination, rows.count) };
        }
    }
    let rest = Rows {
        source: work.source + done * rows.source_pitch_bytes,
        destination: work.destination + done * rows.destination_pitch_bytes,
        rows: CopyDim { count: rows.count - done, ..rows },
        ..*work
    };
    // SAFETY: the caller's promise.
    unsafe { row_by_row(&rest) }
}

/// # Safety
/// As for [`copy_rows`].
pub(super) unsafe fn row_by_row(work: &Rows) {
    let bytes = work.row_bytes;
    // SAFETY: the caller's promise; each width is at most the row's.
    unsafe {
        match bytes {
            ..2 => narrow::<1>(work),
            2..4 => narrow::<2>(work),
            4..8 => narrow::<4>(work),
            8..16 => narrow::<8>(work),
            16..32 => narrow::<16>(work),
            32..64 => narrow::<32>(work),
            64..=128 => narrow::<64>(work),
            _ => work.each(|from, to| std::ptr::copy_nonoverlapping(from, to, bytes)),
        }
    }
}

/// Packs rows into a block that stays in the cache, and streams that out in whole lines.
#[inline(never)]
unsafe fn bounced(work: &Rows, shuffle: Option<&Shuffle>) {
    let mut block = [MaybeUninit::<u8>::uninit(); BOUNCE_BYTES];
    let (rows, once) = (work.rows, CopyDim { count: 1, ..work.slices });
    let rows_per_block = BOUNCE_BYTES / work.row_bytes;
    for slice in 0..work.slices.count {
        let source = work.source + slice * work.slices.source_pitch_bytes;
        let destination = work.destination + slice * work.slices.destination_pitch_bytes;
        for first in (0..rows.count).step_by(rows_per_block) {
            let count = rows_per_block.min(rows.count - first);
            let part = Rows {
                source: source + first * rows.source_pitch_bytes,
                destination: block.as_mut_ptr() as usize,
                rows: CopyDim { count, ..rows },
                slices: once,
                ..*work
            };
            let to = (destination + first * work.row_bytes) as *mut u8;
            // SAFETY: the block holds `count` packed rows, which is what the destination takes.
            unsafe {
                cached(&part, shuffle);
                streaming::copy(block.as_ptr().cast(), to, count * work.row_bytes);
            }
        }
    }
}

/// # Safety
/// The caller may read the rows at the source and write them at the destination, and they are disjoint.
#[inline]
pub(super) unsafe fn copy_rows(work: &Rows, store: Store) {
    let Rows { row_bytes, rows, .. } = *work;
    let shuffle = Shuffle::new(row_bytes, rows, work.slices.count);
    let starts =
        work.destination | rows.destination_pitch_bytes | work.slices.destination_pitch_bytes;
    let is_whole_lines = (starts | row_bytes).is_multiple_of(LINE_BYTES);
    // SAFETY: the caller's promise.
    unsafe {
        if store == Store::Cached {
            cached(work, shuffle.as_ref());
        } else if is_whole_lines || row_bytes >= BOUNCE_BYTES / 4 {
            // The CPU's own prefetcher loses the trail at each gap.
            let ahead = AHEAD_BYTES.div_ceil(row_bytes) * rows.source_pitch_bytes;
            let lead_bytes = if rows.source_pitch_bytes > row_bytes {
                row_bytes.min(AHEAD_BYTES / 2)
            } else {
                0
            };
            work.each(|from, to| {
                let next = (from as usize).wrapping_add(ahead);
                (0..lead_bytes)
                    .step_by(LINE_BYTES)
                    .for_each(|at| streaming::prefetch(next.wrapping_add(at)));
                streaming::copy(from, to, row_bytes);
            });
        } else if rows.destination_pitch_bytes == row_bytes
            && rows.count * row_bytes >= BOUNCE_BYTES / 4
        {
            bounced(work, shuffle.as_ref());
        } else {
            cached(work, shuffle.as_ref());
        }
    }
}
