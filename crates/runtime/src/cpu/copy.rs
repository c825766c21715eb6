//! Copies and fills of host memory: how they are divided, and whether they pass through the cache.
#![allow(unsafe_code)]

use std::mem::MaybeUninit;
use std::sync::atomic::{AtomicUsize, Ordering};

use offhand_core::layout::{CopyDim, CopyShape};

use super::rows::{Rows, Store, copy_rows, row_by_row};
use super::share;

/// From this much memory traffic, a second core arrives in time to help.
const PARALLEL_BYTES: usize = 1 << 20;
/// What a core claims at a time: long enough to hide the claim, short enough to end together.
const CHUNK_BYTES: usize = 128 << 10;
/// From this size the destination would not stay in the cache, so stores bypass it.
const STREAMING_BYTES: usize = 4 << 20;
/// The same for many pieces, where bypassing gains less: each one's end lines are cached anyway.
const STREAMING_PIECES_BYTES: usize = 12 << 20;
const CACHE_LINE_BYTES: usize = 64;
/// A fill repeats its pattern up to this size, and then copies that.
const FILL_UNIT_BYTES: usize = 4096;

const ONCE: CopyDim = CopyDim { count: 1, source_pitch_bytes: 0, destination_pitch_bytes: 0 };

/// A contiguous copy. `builtin.cu` reads the same struct.
#[derive(Clone, Copy)]
#[repr(C)]
pub(crate) struct Move {
    pub source: usize,
    pub destination: usize,
    pub bytes: usize,
}

/// Calls `work` for each index below `count`, on as many cores as `traffic_bytes` is worth.
#[inline]
fn for_each(count: usize, traffic_bytes: usize, work: impl Fn(usize) + Sync) {
    let next = AtomicUsize::new(0);
    share((2 * traffic_bytes / PARALLEL_BYTES).saturating_sub(1), &|| {
        std::iter::repeat_with(|| next.fetch_add(1, Ordering::Relaxed))
            .take_while(|&index| index < count)
            .for_each(&work);
    });
}

/// Copies a shape.
///
/// # Safety
/// The caller may read the shape at `source` and write it at `destination`, and they are disjoint.
#[inline(always)]
pub(crate) unsafe fn copy(source: usize, destination: usize, shape: &CopyShape) {
    // SAFETY: the caller's promise.
    unsafe {
        if shape.dims.is_empty() && shape.row_bytes < PARALLEL_BYTES {
            std::ptr::copy_nonoverlapping(
                source as *const u8,
                destination as *mut u8,
                shape.row_bytes,
            );
        } else {
            copy_large_or_strided(source, destination, shape);
        }
    }
}

/// Copies a few rows, for which choosing among the ways of [`copy`] would cost the most.
///
/// # Safety
/// As for [`copy`].
#[inline(always)]
pub(crate) unsafe fn copy_few(source: usize, destination: usize, row_bytes: usize, rows: CopyDim) {
    // SAFETY: the caller's promise.
    unsafe { row_by_row(&Rows { source, destination, row_bytes, rows, slices: ONCE }) }
}

unsafe fn copy_large_or_strided(source: usize, destination: usize, shape: &CopyShape) {
    // A narrow row drags its whole cache line along.
    let pitch =
        shape.dims.last().map_or(0, |dim| dim.source_pitch_bytes.max(dim.destination_pitch_bytes));
    let row_traffic_bytes = shape.row_bytes.max(pitch.min(CACHE_LINE_BYTES));
    let traffic_bytes = shape.rows().saturating_mul(row_traffic_bytes).min(isize::MAX as usize);
    if traffic_bytes < PARALLEL_BYTES {
        // SAFETY: the caller's promise.
        return unsafe { copy_here(source, destination, shape, Store::Cached) };
    }
    let (count, piece) = shape.pieces(CHUNK_BYTES / (row_traffic_bytes / shape.row_bytes));
    let store = if shape.bytes() >= STREAMING_BYTES { Store::Streaming } else { Store::Cached };
    for_each(count, traffic_bytes, |index| {
        let piece = piece(index);
        let (from, to) = (source + piece.source_offset, destination + piece.destination_offset);
        // SAFETY: the pieces are disjoint parts of the shape.
        unsafe { copy_here(from, to, &piece.shape, store) };
        store.finish();
    });
}

/// Copies a shape on this thread.
#[inline(always)]
unsafe fn copy_here(source: usize, destination: usize, shape: &CopyShape, store: Store) {
    let (rows, outer) = shape.dims.split_last().unwrap_or((&ONCE, &[]));
    let (slices, outer) = outer.split_last().unwrap_or((&ONCE, &[]));
    for index in 0..outer.iter().map(|dim| dim.count).product() {
        let offsets = CopyShape::offsets(outer, index);
        let (source, destination) = (source + offsets.0, destination + offsets.1);
        let work =
            Rows { source, destination, row_bytes: shape.row_bytes, rows: *rows, slices: *slices };
        // SAFETY: the caller's promise.
        unsafe { copy_rows(&work, store) };
    }
}

/// Makes independent contiguous copies.
///
/// # Safety
/// As for [`copy`], for each; and no destination overlaps another move.
pub(crate) unsafe fn copy_each(moves: &[Move]) {
    let bytes: usize = moves.iter().map(|one| one.bytes).sum();
    let chunks = (bytes / CHUNK_BYTES).clamp(1, moves.len());
    let store = if bytes >= STREAMING_PIECES_BYTES { Store::Streaming } else { Store::Cached };
    for_each(chunks, bytes, |index| {
        for one in &moves[index * moves.len() / chunks..(index + 1) * moves.len() / chunks] {
            // SAFETY: the caller's promise.
            unsafe { store.copy(one.source as *const u8, one.destination as *mut u8, one.bytes) };
        }
        store.finish();
    });
}

/// Fills a row that is a multiple of `pattern`, doubling what is there.
#[inline]
fn repeat(pattern: &[u8], row: &mut [MaybeUninit<u8>]) {
    row[..pattern.len()].write_copy_of_slice(pattern);
    let mut filled = pattern.len();
    while filled < row.len() {
        let more = filled.min(row.len() - filled);
        row.copy_within(..more, filled);
        filled += more;
    }
}

/// Repeats `pattern` along every row of the shape's destination. Rows are a multiple of it.
///
/// # Safety
/// The caller may write the shape at `destination`.
pub(crate) unsafe fn fill(destination: usize, shape: &CopyShape, pattern: &[u8]) {
    if let ([byte], [], ..PARALLEL_BYTES) = (pattern, &shape.dims[..], shape.row_bytes) {
        // SAFETY: the caller's promise.
        return unsafe { (destination as *mut u8).write_bytes(*byte, shape.row_bytes) };
    }
    if shape.dims.is_empty() && shape.row_bytes <= FILL_UNIT_BYTES {
        // SAFETY: the caller's promise.
        let row = unsafe { std::slice::from_raw_parts_mut(destination as *mut _, shape.row_bytes) };
        return repeat(pattern, row);
    }
    let mut repeated = [MaybeUninit::<u8>::uninit(); FILL_UNIT_BYTES];
    // Whole cache lines where possible, so that streaming stores never meet in one.
    let lines = FILL_UNIT_BYTES / (pattern.len() * CACHE_LINE_BYTES) * CACHE_LINE_BYTES;
    let repeats = if lines > 0 { lines } else { (FILL_UNIT_BYTES / pattern.len()).max(1) };
    let unit_bytes = shape.row_bytes.min(repeats * pattern.len());
    let unit = if unit_bytes == pattern.len() {
        pattern.as_ptr() as usize
    } else {
        repeat(pattern, &mut repeated[..unit_bytes]);
        repeated.as_ptr() as usize
    };

    let (units, rest_bytes) = (shape.row_bytes / unit_bytes, shape.row_bytes % unit_bytes);
    let dims = shape.dims.iter().map(|dim| CopyDim { source_pitch_bytes: 0, ..*dim });
    let along_row =
        CopyDim { count: units, source_pitch_bytes: 0, destination_pitch_bytes: unit_bytes };
    // SAFETY: the two copies cover the shape, and read only the unit.
    unsafe {
        copy(unit, destination, &CopyShape::merged(unit_bytes, dims.clone().chain([along_row])));
        if rest_bytes != 0 {
            copy(unit, destination + units * unit_bytes, &CopyShape::merged(rest_bytes, dims));
        }
    }
}

/// Asks for huge pages under a large new allocation, since faulting it in page by page would take
/// longer than the copy that fills it.
pub(crate) fn prepare_fresh<T>(memory: &mut [MaybeUninit<T>]) {
    const HUGE_PAGE_BYTES: usize = 2 << 20;
    let (start, bytes) = (memory.as_mut_ptr() as usize, size_of_val(memory));
    let (first, end) =
        (start.next_multiple_of(HUGE_PAGE_BYTES), (start + bytes) & !(HUGE_PAGE_BYTES - 1));
    if first < end {
        // SAFETY: the pages are the caller's, and the advice does not change their contents.
        unsafe { libc::madvise(first as *mut _, end - first, libc::MADV_HUGEPAGE) };
    }
}
