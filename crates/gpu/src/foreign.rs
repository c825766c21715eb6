//! Describing memory that only a driver knows.

use offhand_core::{DeviceId, MemoryKind, Origin, PointerInfo};

/// What a driver says of an address.
#[allow(missing_docs, reason = "named as the fields of `PointerInfo`")]
pub struct Foreign {
    pub device: DeviceId,
    pub kind: MemoryKind,
    pub base: usize,
    pub size: usize,
    pub device_address: usize,
    pub buffer_id: u64,
}

impl Foreign {
    /// The record for `address`, if it is inside the allocation.
    pub fn at(self, address: usize) -> Option<PointerInfo> {
        let Self { device, kind, base, size, device_address, buffer_id } = self;
        Some(PointerInfo {
            device,
            kind,
            origin: Origin::Foreign,
            base,
            offset: address.checked_sub(base).filter(|&offset| offset < size)?,
            size,
            host_address: kind.is_host_accessible().then_some(address),
            device_address,
            sequence: 0,
            tag: 0,
            backing: base..base + size,
            buffer_id,
        })
    }
}
