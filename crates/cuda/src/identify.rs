//! Asking the driver about memory that someone else allocated.
#![allow(unsafe_code)]

use cudarc::driver::sys::CUmemorytype::{CU_MEMORYTYPE_DEVICE, CU_MEMORYTYPE_HOST};
use cudarc::driver::sys::CUpointer_attribute::{self, *};
use offhand_core::{BackendKind, DeviceId, MemoryKind, PointerInfo};
use offhand_gpu::{Foreign, Library, WhenLoaded};

use crate::locate;
use crate::symbols::{OwnCalls, OwnNames};

const ATTRIBUTES: [CUpointer_attribute; 7] = [
    CU_POINTER_ATTRIBUTE_MEMORY_TYPE,
    CU_POINTER_ATTRIBUTE_IS_MANAGED,
    CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL,
    CU_POINTER_ATTRIBUTE_RANGE_START_ADDR,
    CU_POINTER_ATTRIBUTE_RANGE_SIZE,
    CU_POINTER_ATTRIBUTE_DEVICE_POINTER,
    CU_POINTER_ATTRIBUTE_BUFFER_ID,
];

/// One query, which needs no context. A driver that nobody has started refuses it.
pub fn identify(address: usize) -> Option<PointerInfo> {
    static CALLS: WhenLoaded<OwnCalls> = WhenLoaded::new();
    let calls = CALLS
        .get(|| Some(OwnCalls::resolve(Library::loaded(locate::DRIVER)?, OwnNames::VERBATIM)))?;

    let mut values = [0u64; ATTRIBUTES.len()];
    let slots = values.each_mut().map(std::ptr::from_mut);
    // SAFETY: each attribute has a zeroed slot of the widest size that any has.
    let status = unsafe {
        calls.cuPointerGetAttributes(slots.len() as _, ATTRIBUTES.as_ptr(), slots.as_ptr(), address)
    };
    let [memory_type, is_managed, ordinal, base, size, device_address, buffer_id] = values;
    let kind = match memory_type {
        _ if status.code != 0 => return None,
        _ if is_managed != 0 => MemoryKind::Managed,
        known if known == CU_MEMORYTYPE_DEVICE as u64 => MemoryKind::Device,
        known if known == CU_MEMORYTYPE_HOST as u64 => MemoryKind::Pinned,
        _ => return None,
    };
    let (base, size) = (base as usize, size as usize);
    let foreign = Foreign {
        device: DeviceId { backend: BackendKind::Cuda, ordinal: (ordinal as i32).max(0) as u32 },
        kind,
        base,
        size,
        // The driver gives none to a thread that has no context.
        device_address: if device_address == 0 { address } else { device_address as usize },
        buffer_id,
    };
    foreign.at(address)
}
