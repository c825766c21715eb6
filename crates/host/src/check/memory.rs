//! Memory that nothing has written yet.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::AtomicU32;

use offhand_warp::checking::{Heap, POISON, Unwritten};
use parking_lot::Mutex;

/// The blocks that checked kernels have from `malloc`.
pub(crate) static HEAP: Heap = Heap::new();

/// The size of each buffer of a checking device, and what is written of it, by its address.
static BUFFERS: Mutex<BTreeMap<usize, (usize, Arc<Unwritten>)>> = Mutex::new(BTreeMap::new());

/// Fills memory with [`POISON`], from a multiple of 4.
///
/// # Safety
/// The bytes may be written.
pub(crate) unsafe fn poison(start: *mut u8, bytes: usize) {
    let mut done = bytes.min(size_of_val(&POISON));
    // SAFETY: the caller's promise. Each copy is of the part that is done, to the part that is not.
    unsafe {
        start.copy_from_nonoverlapping(POISON.to_ne_bytes().as_ptr(), done);
        while done < bytes {
            let more = (bytes - done).min(done).min(16 << 10);
            start.add(done).copy_from_nonoverlapping(start, more);
            done += more;
        }
    }
}

/// # Safety
/// The block is new, from `malloc`, and of this size.
pub(crate) unsafe fn add_to_heap(start: usize, bytes: usize) {
    // SAFETY: the caller's promise.
    unsafe { poison(start as *mut u8, bytes) };
    HEAP.insert(start, bytes);
}

/// # Safety
/// The buffer is new, and [`forget_buffer`] is called before it is freed.
pub(crate) unsafe fn add_buffer(start: usize, bytes: usize) {
    // SAFETY: the caller's promise.
    unsafe { poison(start as *mut u8, bytes) };
    let unwritten = Unwritten::new(start, bytes).into();
    BUFFERS.lock().insert(start, (bytes, unwritten));
}

pub(crate) fn forget_buffer(start: usize) {
    BUFFERS.lock().remove(&start);
}

/// What is written of the buffer that holds some bytes, and its words.
///
/// # Safety
/// The bytes stay allocated while the result is used.
pub(super) unsafe fn buffer_of<'a>(
    span: &std::ops::Range<usize>,
) -> Option<(Arc<Unwritten>, &'a [AtomicU32])> {
    let buffers = BUFFERS.lock();
    let (&start, (bytes, unwritten)) =
        buffers.range(..=span.start).next_back().filter(|(start, it)| span.end <= *start + it.0)?;
    // SAFETY: the caller's promise, and buffers are aligned.
    Some((unwritten.clone(), unsafe {
        std::slice::from_raw_parts(start as *const AtomicU32, bytes / 4)
    }))
}
