//! What an address is.
#![allow(unsafe_code)]

use std::sync::OnceLock;

use offhand_core::{MemoryKind, Origin, PointerInfo, refuse};
use triomphe::ArcBorrow;

use super::{SharedStorage, Storage, lasting, table};
use crate::device::{Berth, DeviceState, Part};
use crate::process::{fork, in_host_task};
use crate::{Result, backend};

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

/// For each kind, one record that stands for all of a device's memory that has none of its own.
/// Regions are absolute addresses, so work on such memory is ordered like any other.
#[derive(Default)]
struct Strangers([OnceLock<SharedStorage>; MemoryKind::ALL.len()]);

// SAFETY: the berth is named for it.
unsafe impl Part for Strangers {
    const BERTH: Berth = Berth::Strangers;

    fn new(_: &DeviceState) -> Self {
        Self::default()
    }
}

impl DeviceState {
    /// This device's record among the [`Strangers`].
    pub fn stranger(&'static self, kind: MemoryKind) -> &'static SharedStorage {
        self.part::<Strangers>().0[kind as usize].get_or_init(|| {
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
            Figures::bound(bytes, left),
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
        _ => Some(unsafe { ArcBorrow::from_ptr(found.storage()) }),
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
