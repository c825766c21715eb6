//! Asking HIP about memory that someone else allocated.
#![allow(unsafe_code)]

use offhand_core::{BackendKind, DeviceId, MemoryKind, PointerInfo};
use offhand_gpu::{Calls, Foreign, Status, WhenLoaded, flags};

use crate::locate;
use crate::symbols::{CALLS, HsaCalls, HsaNames, OwnCalls, OwnNames};
use crate::types::{self, PointerAttributes};

struct Hip {
    calls: Calls,
    own: OwnCalls,
    hsa: HsaCalls,
}

impl Hip {
    fn find() -> Option<Self> {
        let library = locate::loaded_hip()?;
        Some(Self {
            calls: Calls::resolve(library, CALLS),
            // ROCm 5 numbers memory types differently, and lacks a symbol of this table.
            own: OwnCalls::resolve(library, OwnNames::VERBATIM).complete().ok()?,
            hsa: HsaCalls::resolve(library, HsaNames::VERBATIM),
        })
    }

    /// Any HIP call would start HIP, so the runtime beneath it is asked instead.
    fn has_started(&self) -> bool {
        let mut major = 0u16;
        // SAFETY: this attribute is one u16.
        let status = unsafe {
            self.hsa.hsa_system_get_info(types::HSA_SYSTEM_VERSION_MAJOR, (&raw mut major).cast())
        };
        status.code != types::HSA_NOT_INITIALIZED
    }

    /// Keeps a failure from the next caller of `hipGetLastError`.
    fn quietly(&self, status: Status) -> Option<()> {
        if status.code != 0 {
            // SAFETY: the call takes nothing.
            _ = unsafe { self.own.hipGetLastError() };
        }
        status.ok()
    }

    fn attribute(&self, attribute: i32, address: usize) -> Option<u64> {
        let mut value = 0;
        // SAFETY: the zeroed slot has the widest size that any attribute has.
        self.quietly(unsafe { self.calls.pointer_attribute(&mut value, attribute, address) })?;
        Some(value)
    }
}

pub fn identify(address: usize) -> Option<PointerInfo> {
    static HIP: WhenLoaded<Hip> = WhenLoaded::new();
    let hip = HIP.get(Hip::find).filter(|hip| address != 0 && hip.has_started())?;

    let mut found = PointerAttributes::default();
    // SAFETY: the call fills the struct, and does not follow the address.
    hip.quietly(unsafe { hip.own.hipPointerGetAttributes(&mut found, address) })?;
    let kind = match found.memory_type {
        _ if found.is_managed != 0 => MemoryKind::Managed,
        types::MEMORY_MANAGED => MemoryKind::Managed,
        types::MEMORY_DEVICE => MemoryKind::Device,
        types::MEMORY_HOST if found.allocation_flags & types::HOST_COHERENT != 0 => {
            MemoryKind::Coherent
        }
        types::MEMORY_HOST => MemoryKind::Pinned,
        _ => return None,
    };
    let (mut base, mut size) = (0, 0);
    // SAFETY: the call writes two words.
    hip.quietly(unsafe { hip.calls.address_range(&mut base, &mut size, address) })?;
    if base == 0 {
        // Registered memory has a size but no base there. The attribute for the size has 32 bits.
        base = hip.attribute(types::POINTER_RANGE_START, address)? as usize;
    }
    let foreign = Foreign {
        device: DeviceId { backend: BackendKind::Rocm, ordinal: found.device.max(0) as u32 },
        kind,
        base,
        size,
        device_address: found.device_address,
        buffer_id: hip.attribute(flags::BUFFER_ID, address).unwrap_or(0),
    };
    foreign.at(address)
}
