//! The records that outlast their memory's time with us.
//!
//! A raw view borrows a record for as long as the elements are allocated. Memory that is not ours
//! can stay allocated after it is unregistered, or after its buffer is dropped, and nothing says when
//! the view is gone. So such a record is never freed. It lapses, and comes back to life if the same
//! range is tracked again, so there is one for each distinct range that has had a raw view.
#![allow(unsafe_code)]

use std::collections::BTreeMap;
use std::sync::atomic::Ordering;

use offhand_core::Origin;
use offhand_core::driver::Block;
use parking_lot::Mutex;
use triomphe::{Arc, ArcBorrow};

use super::storage::{Tenure, end};
use super::{SharedStorage, Storage, table};
use crate::device::DeviceState;

/// By address and size.
type Kept = BTreeMap<(usize, usize), Vec<Arc<Storage>>>;

/// Holds on listed external records are dropped under this lock.
static KEPT: Mutex<Kept> = Mutex::new(BTreeMap::new());

fn is_among(kept: &Kept, storage: &Storage) -> bool {
    let alike = kept.get(&(storage.address, storage.bytes));
    alike.into_iter().flatten().any(|one| std::ptr::eq(&**one, storage))
}

pub(super) fn keeps(storage: &Storage) -> bool {
    is_among(&KEPT.lock(), storage)
}

/// Makes the record of the external memory at an address last. `None` if it has just ended.
pub(super) fn keep(address: usize) -> Option<ArcBorrow<'static, Storage>> {
    let mut kept = KEPT.lock();
    // SAFETY: the lock keeps the last hold from being dropped, and then the map has one for good.
    let storage = unsafe { ArcBorrow::from_ptr(table::find(address)?.storage) };
    if !is_among(&kept, &storage) {
        kept.entry((storage.address, storage.bytes)).or_default().push(storage.clone_arc());
    }
    Some(storage)
}

/// Gives the tenure to the lapsed record of this very block, if there is one.
pub(super) fn revive(
    device: &DeviceState,
    block: &Block,
    tenure: &mut Option<Tenure>,
) -> Option<SharedStorage> {
    let claim = tenure.as_ref()?.claim.as_ref()?;
    let kept = KEPT.lock();
    let storage = kept.get(&(block.address, block.bytes))?.iter().find(|storage| {
        (storage.device, storage.kind) == (device, block.kind)
            && storage.device_address(block.address) == block.device_address
            && storage.has_lapsed()
    })?;
    let (entry, range) = (storage.entry.as_ref()?, block.address..block.address + block.bytes);
    // What failed work wrote there belonged to an earlier array.
    let mut tracker = storage.tracker.lock();
    let pending = tracker.take_pending();
    tracker.inherit(&pending, range.clone());
    drop(tracker);
    entry.bind(claim, range);
    storage.unregistered.store(false, Ordering::Relaxed);
    *storage.tenure()?.lock() = tenure.take();
    entry.publish(block.bytes, Arc::as_ptr(storage));
    Some(storage.borrow_arc().into())
}

/// Drops a hold on an external record. If it was the last, ends the tenure.
pub(super) fn let_go(hold: Arc<Storage>) {
    let kept = hold.entry.is_some().then(|| KEPT.lock());
    let finish = |storage: &Storage| {
        let tenure = storage.tenure()?.lock().take()?;
        storage.entry.iter().for_each(|entry| entry.withdraw());
        let is_registered = tenure.claim.as_ref().is_some_and(|it| it.origin == Origin::Registered);
        storage.unregistered.store(is_registered, Ordering::Relaxed);
        Some((tenure, storage.tracker.lock().pending()))
    };
    let ended = match kept.as_ref().is_some_and(|kept| is_among(kept, &hold)) {
        true => {
            let ended = (Arc::count(&hold) == 2).then(|| finish(&hold));
            drop(hold);
            ended.flatten()
        }
        false => end(hold).and_then(|storage| finish(&storage)),
    };
    drop(kept);
    if let Some((tenure, pending)) = ended {
        tenure.end(pending);
    }
}

impl Storage {
    /// Whether its memory is an ordinary host slice by now, and free of queued work.
    #[inline]
    pub(super) fn is_slice_again(&self) -> bool {
        self.unregistered.load(Ordering::Relaxed) && self.tracker.lock().pending().prune()
    }

    fn has_lapsed(&self) -> bool {
        self.tenure().is_some_and(|tenure| tenure.lock().is_none())
    }
}
