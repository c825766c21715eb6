//! The few structs and numbers of HIP 6 and 7 and of HSA that we use.
#![allow(missing_docs, reason = "each mirrors a C declaration")]

use std::ffi::{c_int, c_uint};

use offhand_gpu::Attributes;

/// `hipDeviceProp_tR0600`, the only source of a device's architecture.
#[repr(C, align(8))]
pub struct DeviceProperties {
    before: [u8; 1160],
    pub architecture: [u8; 256],
    after: [u8; 56],
}

impl Default for DeviceProperties {
    fn default() -> Self {
        Self { before: [0; _], architecture: [0; _], after: [0; _] }
    }
}

/// `hipPointerAttribute_t`.
#[derive(Default)]
#[repr(C)]
pub struct PointerAttributes {
    pub memory_type: c_int,
    pub device: c_int,
    pub device_address: usize,
    pub host_address: usize,
    pub is_managed: c_int,
    pub allocation_flags: c_uint,
}

/// The source's or the destination's half of a `HIP_MEMCPY3D`.
#[derive(Default)]
#[repr(C)]
pub struct CopySide {
    pub x_bytes: usize,
    pub y: usize,
    pub z: usize,
    pub level: usize,
    pub memory_type: c_int,
    pub host_address: usize,
    pub device_address: usize,
    pub array: usize,
    pub pitch_bytes: usize,
    pub slice_rows: usize,
}

/// `HIP_MEMCPY3D`.
#[repr(C)]
pub struct Copy3d {
    pub source: CopySide,
    pub destination: CopySide,
    pub row_bytes: usize,
    pub rows: usize,
    pub slices: usize,
}

pub const ATTRIBUTES: Attributes = Attributes {
    compute_units: 63,
    threads_per_block: 56,
    block: [26, 27, 28],
    grid: [29, 30, 31],
    shared_bytes: 74,
    shared_bytes_opt_in: None,
    warp_size: 87,
    concurrent_managed_access: None,
};

pub const ATTRIBUTE_COOPERATIVE_LAUNCH: c_int = 10;
pub const MEMORY_HOST: c_int = 1;
pub const MEMORY_DEVICE: c_int = 2;
pub const MEMORY_MANAGED: c_int = 3;
pub const COPY_DEFAULT: c_int = 4;
pub const HOST_COHERENT: c_uint = 0x4000_0000;
pub const SIGNAL_MEMORY: c_uint = 2;
pub const WAIT_AT_LEAST: c_uint = 0;
pub const POINTER_RANGE_START: c_int = 11;

pub const HSA_NOT_INITIALIZED: c_int = 0x100B;
pub const HSA_SYSTEM_VERSION_MAJOR: c_int = 0;
pub const HSA_AGENT_DEVICE_TYPE: c_int = 17;
pub const HSA_DEVICE_GPU: u32 = 1;
pub const HSA_AGENT_BDF: c_int = 0xA006;
pub const HSA_AGENT_DOMAIN: c_int = 0xA00F;
pub const HSA_AGENT_UUID: c_int = 0xA011;
pub const HSA_POOL_SEGMENT: c_int = 0;
pub const HSA_SEGMENT_GLOBAL: u32 = 0;
pub const HSA_POOL_FLAGS: c_int = 1;
pub const HSA_POOL_COARSE_GRAINED: u32 = 4;
pub const HSA_POOL_ACCESS: c_int = 0;
pub const HSA_ACCESS_NEVER: u32 = 0;
pub const HSA_AGENT_QUEUE_MIN_SIZE: c_int = 13;
pub const HSA_QUEUE_MULTI: u32 = 0;
pub const HSA_EQUAL: c_int = 0;
pub const HSA_BLOCKED: c_int = 0;
/// A barrier-AND packet that waits for those before it, with both fences at system scope.
pub const HSA_BARRIER_HEADER: u32 = 3 | 1 << 8 | 2 << 9 | 2 << 11;

/// The start of an `hsa_queue_t`.
#[repr(C)]
pub struct QueueHeader {
    pub kind: u32,
    pub features: u32,
    pub packets: usize,
    pub doorbell: u64,
    pub size: u32,
}

/// `hsa_barrier_and_packet_t`.
#[repr(C)]
pub struct BarrierPacket {
    /// Sixteen bits, and sixteen that are reserved.
    pub header: u32,
    pub reserved: u32,
    pub dependencies: [u64; 5],
    pub more_reserved: u64,
    pub completion: u64,
}
