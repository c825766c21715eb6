//! Initialisation, versions, error names and what each device is.

use offhand_fake_protocol::Vendor;

use super::Out;
use crate::engine::Call;
use crate::engine::code::{self, INVALID_VALUE, Result, require};
use crate::engine::device::{Device, MAX_PITCH_BYTES, PCI_DOMAIN, THREADS_PER_BLOCK};

const STUB_LIBRARY: i32 = 34;

/// The number that CUDA and the number that HIP give each attribute, and its value.
fn attribute(call: Call, device: &Device, wanted: i32) -> Result<i32> {
    let model = call.model();
    let attributes = [
        (1, 56, THREADS_PER_BLOCK),
        (2, 26, model.block[0]),
        (3, 27, model.block[1]),
        (4, 28, model.block[2]),
        (5, 29, model.grid[0]),
        (6, 30, model.grid[1]),
        (7, 31, model.grid[2]),
        (8, 74, model.shared_bytes),
        (97, 75, model.shared_bytes_opt_in),
        (10, 87, model.warp_size),
        (11, 58, MAX_PITCH_BYTES as u32),
        (16, 63, model.compute_units),
        (33, 67, device.pci_bus()),
        (34, 68, 0),
        (50, 69, PCI_DOMAIN),
        (75, 23, 9),                      // compute capability, major
        (76, 61, call.vendor.pick(0, 4)), // and minor
        (13, 5, 1_500_000),               // clock rate
        (18, 16, 0),                      // integrated
        (19, 3, 1),                       // can map host memory
        (20, 6, 0),                       // compute mode
        (38, 19, 4 << 20),                // L2 cache size
        (39, 57, 2048),                   // threads per multiprocessor
        (41, 85, 1),                      // unified addressing
        (78, 78, 1),                      // stream priorities
        (83, 24, 1),                      // managed memory
        (88, 65, 0),                      // pageable memory access
        (89, 9, 1),                       // concurrent managed access
        (91, 4, 1),                       // registered memory keeps its host address
        (95, 10, 1),                      // cooperative launches
        (99, 90, 1),                      // host registration
        (115, 88, 0),                     // memory pools
        (123, 10013, 1),                  // stream waits on memory
    ];
    let found = attributes.iter().find(|(cuda, hip, _)| *call.vendor.pick(cuda, hip) == wanted);
    Ok(found.ok_or(INVALID_VALUE)?.2 as i32)
}

/// HIP's UUID is the hex digits of HSA's, as text.
pub(super) fn uuid(call: Call, device: &Device) -> [u8; 16] {
    let digits = format!("{:016x}", device.uuid() as u64);
    call.vendor.pick(device.uuid().to_be_bytes(), digits.as_bytes().try_into().expect("16 digits"))
}

exports! { Nothing:
    fn cuInit | hipInit(call, flags: u32) {
        require(flags == 0).and_then(|()| call.initialise())
    }
    fn cuDriverGetVersion | hipRuntimeGetVersion | hipDriverGetVersion(call, version: Out<i32>) {
        version.set(call.machine.version(call.vendor))
    }
    fn cuGetErrorName | cuGetErrorString(call, code: i32, text: Out<*const u8>) {
        if call.machine.init_error == Some(STUB_LIBRARY) {
            return Err(STUB_LIBRARY);
        }
        text.set(code::names(code).map_or(std::ptr::null(), |(name, _)| name.as_ptr()))?;
        require(code::names(code).is_some())
    }
    fn hipGetLastError | hipPeekAtLastError(call) {
        call.last_error()
    }
    fn hipGetDeviceCount(call, count: Out<i32>) {
        count.set(0)?;
        call.initialise().and_then(|()| count.set(call.device_count()))
    }
}

#[unsafe(no_mangle)]
extern "C" fn hipGetErrorName(code: i32) -> *const u8 {
    code::names(code).map_or("hipErrorUnknown\0", |(_, name)| name).as_ptr()
}

exports! { Driver:
    fn cuDeviceGetCount(call, count: Out<i32>) {
        count.set(call.device_count())
    }
    fn cuDeviceGet | hipDeviceGet(call, device: Out<i32>, ordinal: i32) {
        call.device(ordinal).and_then(|_| device.set(ordinal))
    }
    fn cuDeviceGetName | hipDeviceGetName(call, name: Out<u8>, capacity: i32, device: i32) {
        call.device(device).and_then(|_| name.set_text(capacity, call.model().name))
    }
    fn cuDeviceGetPCIBusId | hipDeviceGetPCIBusId(call, text: Out<u8>, capacity: i32, device: i32) {
        require(capacity >= 13)?;
        let address = format!("{PCI_DOMAIN:04x}:{:02x}:00.0", call.device(device)?.pci_bus());
        let is_cuda = call.vendor == Vendor::Cuda;
        text.set_text(capacity, &if is_cuda { address.to_uppercase() } else { address })
    }
    fn cuDeviceGetUuid | cuDeviceGetUuid_v2 | hipDeviceGetUuid(call, out: Out<[u8; 16]>, device: i32) {
        out.set(uuid(call, call.device(device)?))
    }
    fn cuDeviceTotalMem_v2 | hipDeviceTotalMem(call, bytes: Out<usize>, device: i32) {
        bytes.set(call.device(device)?.memory_bytes())
    }
    fn cuDeviceGetAttribute | hipDeviceGetAttribute(call, value: Out<i32>, which: i32, device: i32) {
        value.set(attribute(call, call.device(device)?, which)?)
    }
    fn cuDeviceCanAccessPeer | hipDeviceCanAccessPeer(call, can: Out<i32>, device: i32, peer: i32) {
        can.set(call.device(device)?.is_peer_of(call.device(peer)?).into())
    }
}
