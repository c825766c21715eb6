//! What an address is, and ranges that the program tells us about.
#![allow(unsafe_code)]

use std::collections::BTreeMap;
use std::sync::OnceLock;

use offhand_core::driver::Block;
use offhand_core::{MemoryKind, Origin, PointerInfo, refuse};
use parking_lot::Mutex;
use triomphe::ArcBorrow;

use super::table::{self, Claim};
use super::{SharedStorage, Storage, lasting};
use crate::device::DeviceState;
use crate::stream::in_host_task;
use crate::{Device, Result, backend, fork};

/// The ranges from [`Device::add_foreign_range`], by their first address.
static FOREIGN_RANGES: Mutex<BTreeMap<usize, SharedStorage>> = Mutex::new(BTreeMap::new());

/// What is known of the allocation that holds an address, anywhere inside it.
///
/// Offhand's own table answers first, without a lock. On a miss, the drivers that are already in
/// the process are asked, so other libraries' memory is identified too (except from a host task).
/// Ordinary host memory, null and a dropped buffer give `None`.
///
/// ```
/// # use offhand_host::pointer_info;
/// # let stream = offhand_host::devices()[0].stream()?;
/// let buffer = stream.upload(&[0u32; 10])?;
/// let info = pointer_info(buffer.as_ptr().wrapping_add(3)).unwrap();
/// assert_eq!((info.offset, info.size, info.device), (12, 40, stream.device().id()));
/// assert_eq!(pointer_info(&info), None);
/// # Ok::<(), offhand_host::Error>(())
/// ```
#[inline]
#[doc(alias = "cuPointerGetAttributes", alias = "hipPointerGetAttributes")]
#[doc(alias = "am_memtracker_getinfo")]
pub fn pointer_info<T: ?Sized>(pointer: *const T) -> Option<PointerInfo> {
    let address = pointer.addr();
    match table::find(address) {
        Some(found) => Some(found.info),
        None => ask_drivers(address),
    }
}

fn ask_drivers(address: usize) -> Option<PointerInfo> {
    if address == 0 || in_host_task() || fork::in_child() {
        return None;
    }
    // A driver also knows the pool's free memory, which is no buffer.
    backend::identify(address).map(|(_, info)| info).filter(|_| !table::is_claimed(address))
}

/// Labels the buffer or range that holds an address. [`pointer_info`] reports the label as `tag`.
#[doc(alias = "am_memtracker_update")]
pub fn set_pointer_tag<T: ?Sized>(pointer: *const T, tag: u64) -> Result<()> {
    let Some(found) = table::find(pointer.addr()) else {
        refuse!(NotFound, "set_pointer_tag: {:#x} is in no tracked buffer", pointer.addr());
    };
    found.set_tag(tag);
    Ok(())
}

impl Device {
    /// Tracks memory of this device that another library allocated, so that [`pointer_info`]
    /// answers for it at once and it can have a tag. Offhand never frees it.
    ///
    /// A range that overlaps tracked memory is refused.
    ///
    /// # Safety
    /// The range is memory of this kind on this device, at one address for the host and for
    /// kernels, until [`remove_foreign_range`].
    #[doc(alias = "am_memtracker_add")]
    pub unsafe fn add_foreign_range<T>(
        &self,
        first: *const T,
        bytes: usize,
        kind: MemoryKind,
    ) -> Result<()> {
        self.0.operation("add_foreign_range", || {
            let address = first.addr();
            if address == 0 || bytes == 0 {
                refuse!(InvalidArgument, "{bytes} bytes at {address:#x} are no range");
            }
            let buffer_id = backend::identify(address).map_or(0, |(_, info)| info.buffer_id);
            let block = Block { address, device_address: address, bytes, kind, buffer_id };
            let claim = Claim::new(self.0, &block, Origin::Foreign)?;
            let storage = Storage::external(self.0, block, Some(claim), Box::new(|| ()));
            FOREIGN_RANGES.lock().insert(address, storage);
            Ok(())
        })
    }
}

/// Waits for Offhand's queued work on the range that [`Device::add_foreign_range`] added at this
/// address, and forgets the range. Its owner may then free it.
///
/// # Safety
/// No view of the range is used again.
#[doc(alias = "am_memtracker_remove")]
pub unsafe fn remove_foreign_range<T>(first: *const T) -> Result<()> {
    let address = first.addr();
    let Some(storage) = FOREIGN_RANGES.lock().get(&address).cloned() else {
        refuse!(NotFound, "remove_foreign_range: no foreign range starts at {address:#x}");
    };
    storage.device.operation("remove_foreign_range", || storage.wait_unused())?;
    FOREIGN_RANGES.lock().remove(&address);
    Ok(())
}

/// For each kind, one record that stands for all of a device's memory that has none of its own.
/// Regions are absolute addresses, so work on such memory is ordered like any other.
#[derive(Default)]
pub(crate) struct Strangers([OnceLock<SharedStorage>; MemoryKind::ALL.len()]);

impl DeviceState {
    /// This device's record among the [`Strangers`].
    pub fn stranger(&'static self, kind: MemoryKind) -> &'static SharedStorage {
        self.strangers.0[kind as usize].get_or_init(|| {
            let storage = SharedStorage::publish(Storage::new(self, kind, 0, usize::MAX, None));
            storage.lose_borrow();
            storage
        })
    }
}

#[inline]
fn check_within(info: &PointerInfo, bytes: usize) -> Result<()> {
    let (left, base, address) = (info.size - info.offset, info.base, info.base + info.offset);
    if bytes > left {
        refuse!(
            OutOfBounds,
            "{bytes} bytes at {address:#x} pass the end of the allocation at {base:#x}, {left} bytes on"
        );
    }
    Ok(())
}

/// [`storage_at`], going by Offhand's own table alone.
///
/// # Safety
/// As for [`storage_at`].
#[inline]
pub(crate) unsafe fn listed_at<'a>(
    address: usize,
    bytes: usize,
    lasts: bool,
) -> Result<Option<ArcBorrow<'a, Storage>>> {
    let Some(found) = table::find(address).filter(|_| bytes != 0) else { return Ok(None) };
    check_within(&found.info, bytes)?;
    let storage = match found.info.origin {
        Origin::Registered | Origin::Foreign if lasts && !fork::in_child() => {
            lasting::keep(&(address..address + bytes))
        }
        // SAFETY: the table holds an `Arc`'s pointer, and the caller keeps the buffer alive.
        _ => Some(unsafe { ArcBorrow::from_ptr(found.storage) }),
    };
    Ok(storage.inspect(|storage| storage.lose_borrow()))
}

/// The record that a view of `bytes` at `address` belongs to. `None` for ordinary host memory.
///
/// # Safety
/// The memory stays allocated for `'a`. Unless the record `lasts`, so does whatever made it known
/// to Offhand.
pub(crate) unsafe fn storage_at<'a>(
    address: usize,
    bytes: usize,
    lasts: bool,
) -> Result<Option<ArcBorrow<'a, Storage>>> {
    // SAFETY: the contract is the same.
    let listed = unsafe { listed_at(address, bytes, lasts) }?;
    if listed.is_some() || bytes == 0 {
        return Ok(listed);
    }
    if in_host_task() || fork::in_child() {
        refuse!(
            InHostTask,
            "only a driver can say what {address:#x} is, and none can be asked here"
        );
    }
    if address == 0 || table::is_claimed(address) {
        refuse!(InvalidArgument, "{address:#x} is null, or in a buffer that has been dropped");
    }
    let Some((backend, info)) = backend::identify(address) else { return Ok(None) };
    check_within(&info, bytes)?;
    if info.device_address != address {
        return Ok(None);
    }
    let device = backend.device(info.device.ordinal)?.0.owner_of(address);
    Ok(Some(device.stranger(info.kind).borrow()))
}
