//! The slots that handles name.
//!
//! From its top bit down, a handle is a kind, a generation and a slot's index. A slot's generation
//! rises with each object, so no handle is given out twice.

use std::cell::UnsafeCell;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release, SeqCst};

use super::AnyObject;

const INDEX_BITS: u32 = 28;
const KIND_SHIFT: u32 = 60;
const INDEX_MASK: usize = (1 << INDEX_BITS) - 1;
const NAME_MASK: usize = (1 << KIND_SHIFT) - 1;
const GENERATION: usize = 1 << INDEX_BITS;

static SLOTS: boxcar::Vec<Slot> = boxcar::Vec::new();
/// The generation and index of the next handle, or 0 if no slot is free. Each is on this stack only
/// once, so an exchange cannot be fooled by a value that has come back.
static FREE: AtomicUsize = AtomicUsize::new(0);

#[derive(Default)]
struct Slot {
    /// 0 while no handle to it is valid.
    handle: AtomicUsize,
    next_free: AtomicUsize,
    object: UnsafeCell<Option<AnyObject>>,
}

// SAFETY: `object` is written only while no handle to it is valid or announced.
unsafe impl Sync for Slot where AnyObject: Send + Sync {}

/// Past the last kind for a number that has none.
#[inline]
pub fn kind_of(handle: usize) -> usize {
    (handle >> KIND_SHIFT).wrapping_sub(1)
}

/// Whether the number looks like one of our handles, valid or not.
pub fn was_issued(handle: usize) -> bool {
    handle & NAME_MASK >= GENERATION && SLOTS.get(handle & INDEX_MASK).is_some()
}

#[inline]
pub fn insert(kind: usize, object: AnyObject) -> usize {
    let pop = |name: usize| (name != 0).then(|| SLOTS[name & INDEX_MASK].next_free.load(Relaxed));
    let name = FREE.fetch_update(Acquire, Acquire, pop).unwrap_or_else(|_| {
        let index = SLOTS.push(Slot::default());
        assert!(index <= INDEX_MASK, "more than 2^{INDEX_BITS} handles are alive");
        GENERATION | index
    });
    let (slot, handle) = (&SLOTS[name & INDEX_MASK], (kind + 1) << KIND_SHIFT | name);
    // SAFETY: the slot is free, and this thread has taken it. It is empty, so nothing leaks.
    unsafe { slot.object.get().write(Some(object)) };
    slot.handle.store(handle, Release);
    handle
}

/// # Safety
/// The calling thread has announced the handle, and does so for `'a`.
#[inline(always)]
pub unsafe fn get<'a>(handle: usize) -> Option<&'a AnyObject> {
    let slot = SLOTS.get(handle & INDEX_MASK)?;
    if handle == 0 || slot.handle.load(SeqCst) != handle {
        return None;
    }
    // SAFETY: it was valid after the announcement, so whoever revokes it will see that.
    unsafe { &*slot.object.get() }.as_ref()
}

/// Makes a handle that is not 0 invalid. Of all who try, only one succeeds.
#[inline]
pub fn revoke(handle: usize) -> bool {
    let slot = SLOTS.get(handle & INDEX_MASK);
    slot.is_some_and(|slot| slot.handle.compare_exchange(handle, 0, SeqCst, Relaxed).is_ok())
}

/// Empties and frees a slot.
///
/// # Safety
/// It is called once, after the handle was revoked and then found not to be announced.
#[inline]
pub unsafe fn remove(handle: usize) -> Option<AnyObject> {
    let slot = &SLOTS[handle & INDEX_MASK];
    // SAFETY: the caller's promise.
    let object = unsafe { &mut *slot.object.get() }.take();
    let name = (handle & NAME_MASK) + GENERATION;
    // A slot that has run out of generations is never used again.
    if name <= NAME_MASK {
        _ = FREE.fetch_update(Release, Relaxed, |next| {
            slot.next_free.store(next, Relaxed);
            Some(name)
        });
    }
    object
}
