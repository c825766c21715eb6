//! The records that outlast their memory's time with us.
//!
//! A raw view borrows a record for as long as the elements are allocated. Memory that is not ours
//! can stay allocated after it is unregistered, or after its buffer is dropped, and nothing says when
//! the view is gone. So such a record is never freed. It lapses, and later serves other memory of
//! its sort, so there are no more than were once in use together. At each use, a raw view checks
//! that its record still stands for its bytes.
#![allow(unsafe_code)]

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::atomic::Ordering;

use offhand_core::Origin;
use offhand_core::driver::Block;
use parking_lot::Mutex;
use triomphe::{Arc, ArcBorrow};

use super::storage::{Lodging, Tenure, device_offset, end};
use super::{SharedStorage, Storage, table};
use crate::device::DeviceState;
use crate::process::fork;

/// By the range that each last stood for, and its own address.
type Lapsed = BTreeMap<(usize, usize, usize), ArcBorrow<'static, Storage>>;

/// Holds on listed external records are dropped under this lock.
static LAPSED: Mutex<Lapsed> = Mutex::new(BTreeMap::new());

/// Makes the record of the external memory that holds a span last. `None` if there is none.
pub(super) fn keep(span: &Range<usize>) -> Option<ArcBorrow<'static, Storage>> {
    let _lapsed = LAPSED.lock();
    let found = table::find(span.start).filter(|found| {
        found.info.origin != Origin::Ours && span.len() <= found.info.size - found.info.offset
    })?;
    // SAFETY: the lock keeps the last hold from being dropped, and then it has one for good.
    let storage = unsafe { ArcBorrow::from_ptr(found.storage()) };
    if !std::mem::replace(&mut storage.lodging()?.lock().lasts, true) {
        std::mem::forget(storage.clone_arc());
    }
    storage.lose_borrow();
    Some(storage)
}

/// The record that orders a raw view's bytes now. `None` if they are an ordinary host slice again.
#[cold]
pub(super) fn rejoin(
    storage: ArcBorrow<'_, Storage>,
    span: Range<usize>,
) -> Option<ArcBorrow<'_, Storage>> {
    let lodging = storage.lodging().filter(|_| !span.is_empty() && !fork::in_child());
    let Some(lodging) = lodging.map(Mutex::lock).filter(|lodging| lodging.lasts) else {
        return Some(storage);
    };
    let is_own = lodging.range.start <= span.start && span.end <= lodging.range.end;
    let (is_live, origin) = (lodging.tenure.is_some(), lodging.origin);
    drop(lodging);
    if is_own && (is_live || !storage.is_idle()) {
        return Some(storage);
    }
    // Regions are absolute addresses, so any record of its sort orders foreign memory.
    keep(&span).or((origin == Origin::Foreign).then_some(storage))
}

/// Gives the tenure to a lapsed record, if one suits: that of this very block, or an unused one.
pub(super) fn revive(
    device: &DeviceState,
    block: &Block,
    tenure: &mut Option<Tenure>,
) -> Option<SharedStorage> {
    let claim = tenure.as_ref()?.claim.as_ref()?;
    let (range, offset) = (block.address..block.address + block.bytes, device_offset(block));
    let suits = |storage: &Storage| {
        (storage.device, storage.kind) == (device, block.kind)
            && storage.lodging().is_some_and(|lodging| lodging.lock().origin == claim.origin)
            // Old views of foreign memory still go through it.
            && (claim.origin == Origin::Registered || storage.device_address(0) == offset)
    };
    let mut lapsed = LAPSED.lock();
    let same = lapsed.range((range.start, range.end, 0)..=(range.start, range.end, usize::MAX));
    let unused = lapsed.iter().filter(|(_, it)| it.with_arc(Arc::count) == 1 && it.is_idle());
    let key = *same.chain(unused).find(|(_, storage)| suits(storage))?.0;
    let storage = lapsed.remove(&key)?;
    // What failed work wrote there belonged to an earlier array.
    let mut tracker = storage.tracker.lock();
    let pending = tracker.take_pending();
    tracker.inherit(&pending, range.clone());
    drop(tracker);
    let entry = storage.entry.as_ref()?;
    entry.bind(claim, range.clone());
    storage.backing.as_ref()?.device_offset.store(offset, Ordering::Relaxed);
    let origin = claim.origin;
    *storage.lodging()?.lock() = Lodging { range, origin, tenure: tenure.take(), lasts: true };
    entry.publish(block.bytes, storage.with_arc(Arc::as_ptr));
    Some(storage.into())
}

/// Drops a hold on an external record. If it was the last, ends the tenure.
pub(super) fn let_go(hold: Arc<Storage>) {
    let mut lapsed = hold.entry.is_some().then(|| LAPSED.lock());
    let finish = |storage: &Storage| {
        let mut lodging = storage.lodging()?.lock();
        let (tenure, range) = (lodging.tenure.take()?, lodging.range.clone());
        drop(lodging);
        storage.entry.iter().for_each(|entry| entry.withdraw());
        Some((tenure, range, storage.tracker.lock().pending()))
    };
    let ended = match lapsed.as_mut().filter(|_| hold.lasts()) {
        Some(lapsed) => {
            let (pointer, is_last) = (Arc::as_ptr(&hold), Arc::count(&hold) == 2);
            // SAFETY: a record that lasts has a hold for good.
            let storage = unsafe { ArcBorrow::from_ptr(pointer) };
            drop(hold);
            is_last.then(|| finish(&storage)).flatten().inspect(|(_, range, _)| {
                lapsed.insert((range.start, range.end, pointer.addr()), storage);
            })
        }
        None => end(hold).and_then(|storage| finish(&storage)),
    };
    drop(lapsed);
    if let Some((tenure, _, pending)) = ended {
        tenure.end(pending);
    }
}

impl Storage {
    /// Whether it has a hold for good.
    pub(super) fn lasts(&self) -> bool {
        self.lodging().is_some_and(|lodging| lodging.lock().lasts)
    }

    fn is_idle(&self) -> bool {
        self.tracker.lock().is_confined_to(None)
    }
}
