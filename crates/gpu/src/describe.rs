//! Reading a device's description. No call here needs a context.
#![allow(unsafe_code)]

use std::ffi::c_int;

use offhand_core::{DeviceId, DeviceInfo, Limits, Result};

use crate::{Api, Vendor, text};

const TEXT_BYTES: usize = 256;

pub fn device<V: Vendor>(api: &Api<V>, ordinal: u32) -> Result<DeviceInfo> {
    let (calls, device, capacity) =
        (&api.calls, api.devices[ordinal as usize], TEXT_BYTES as c_int);
    // SAFETY: each call gets room for what it writes.
    let (name, pci_address, uuid, memory_bytes) = unsafe {
        (
            api.get([0u8; TEXT_BYTES], |name| calls.device_name(name.cast(), capacity, device))?,
            api.get([0u8; TEXT_BYTES], |pci| {
                calls.device_pci_address(pci.cast(), capacity, device)
            }),
            api.get([0; 16], |uuid| calls.device_uuid(uuid, device)),
            api.get(0, |bytes| calls.device_memory(bytes, device))?,
        )
    };
    let numbers = V::ATTRIBUTES;
    let attribute = |number| api.attribute(ordinal, number);
    let triple =
        |[x, y, z]: [c_int; 3]| -> Result<_> { Ok([attribute(x)?, attribute(y)?, attribute(z)?]) };
    let shared_bytes = attribute(numbers.shared_bytes)?;
    let opt_in = numbers.shared_bytes_opt_in.map_or(Ok(0), attribute)?;
    Ok(DeviceInfo {
        id: DeviceId { backend: V::KIND, ordinal },
        name: text(&name),
        vendor: V::MAKER.into(),
        architecture: V::architecture(api, ordinal)?,
        // Integrated and virtual GPUs may have neither.
        pci_address: pci_address.ok().map(|address| text(&address).to_ascii_lowercase()),
        uuid: uuid.ok().and_then(V::uuid),
        memory_bytes,
        compute_units: attribute(numbers.compute_units)?,
        limits: Limits {
            threads_per_block: attribute(numbers.threads_per_block)?,
            block: triple(numbers.block)?,
            grid: triple(numbers.grid)?,
            threads_per_axis: V::THREADS_PER_AXIS,
            shared_bytes: shared_bytes as usize,
            shared_bytes_opt_in: opt_in.max(shared_bytes) as usize,
            warp_size: attribute(numbers.warp_size)?,
        },
    })
}
