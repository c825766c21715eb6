//! Every function that we call in HIP, HSA, hipRTC and comgr. All are in ROCm 6 and 7.

use std::ffi::{c_char, c_int, c_uint, c_void};
use std::sync::atomic::AtomicI32;

use offhand_core::driver::{RawFunction, RawStream};
use offhand_core::native::RawContext;
use offhand_gpu::{CallNames, CompilerNames};
use offhand_gpu::{compiler_names, function_table};

use crate::types::{Copy3d, DeviceProperties, PointerAttributes};

/// The calls that CUDA has too.
pub const CALLS: CallNames = CallNames {
    init: "hipInit",
    version: "hipRuntimeGetVersion",
    device_count: "hipGetDeviceCount",
    device: "hipDeviceGet",
    device_name: "hipDeviceGetName",
    device_pci_address: "hipDeviceGetPCIBusId",
    device_uuid: "hipDeviceGetUuid",
    device_memory: "hipDeviceTotalMem",
    memory_info: "hipMemGetInfo",
    device_attribute: "hipDeviceGetAttribute",
    can_access: "hipDeviceCanAccessPeer",
    allocate: "hipMalloc",
    allocate_managed: "hipMallocManaged",
    free: "hipFree",
    allocate_pinned: "hipHostMalloc",
    free_pinned: "hipHostFree",
    register: "hipHostRegister",
    unregister: "hipHostUnregister",
    device_address: "hipHostGetDevicePointer",
    address_range: "hipMemGetAddressRange",
    pointer_attribute: "hipPointerGetAttribute",
    advise: "hipMemAdvise",
    prefetch: "hipMemPrefetchAsync",
    export: "hipIpcGetMemHandle",
    open: "hipIpcOpenMemHandle",
    close: "hipIpcCloseMemHandle",
    priority_range: "hipDeviceGetStreamPriorityRange",
    create_stream: "hipStreamCreateWithPriority",
    stream_priority: "hipStreamGetPriority",
    destroy_stream: "hipStreamDestroy",
    query_stream: "hipStreamQuery",
    synchronize_device: "hipDeviceSynchronize",
    synchronize_stream: "hipStreamSynchronize",
    host_call: "hipLaunchHostFunc",
    create_event: "hipEventCreateWithFlags",
    destroy_event: "hipEventDestroy",
    record_event: "hipEventRecord",
    wait_event: "hipStreamWaitEvent",
    query_event: "hipEventQuery",
    synchronize_event: "hipEventSynchronize",
    elapsed_milliseconds: "hipEventElapsedTime",
    fill_8: "hipMemsetD8Async",
    fill_16: "hipMemsetD16Async",
    fill_32: "hipMemsetD32Async",
    exchange_capture_mode: "hipThreadExchangeStreamCaptureMode",
    begin_capture: "hipStreamBeginCapture",
    end_capture: "hipStreamEndCapture",
    instantiate: "hipGraphInstantiateWithFlags",
    replay: "hipGraphLaunch",
    destroy_executable: "hipGraphExecDestroy",
    destroy_recording: "hipGraphDestroy",
    load_module: "hipModuleLoadData",
    unload_module: "hipModuleUnload",
    function: "hipModuleGetFunction",
    function_attribute: "hipFuncGetAttribute",
    occupancy: "hipModuleOccupancyMaxActiveBlocksPerMultiprocessor",
    variable: "hipModuleGetGlobal",
    launch: "hipModuleLaunchKernel",
};

function_table! {
    /// The calls that only HIP has, or that have another shape in CUDA.
    OwnCalls named by OwnNames {
        fn hipGetDevice(ordinal: *mut c_int);
        fn hipSetDevice(ordinal: c_int);
        fn hipGetLastError();
        fn hipStreamGetDevice(stream: RawStream, device: *mut c_int);
        /// Deprecated, so a later release may lack it.
        [optional] fn hipDevicePrimaryCtxRetain(context: *mut RawContext, device: c_int);
        /// The name without a suffix fills the struct of ROCm 5.
        fn hipGetDevicePropertiesR0600(properties: *mut DeviceProperties, ordinal: c_int);
        fn hipDeviceEnablePeerAccess(peer: c_int, flags: c_uint);
        /// With the default kind, the addresses tell the direction, also between two devices.
        fn hipMemcpyAsync(
            destination: usize,
            source: usize,
            bytes: usize,
            kind: c_int,
            stream: RawStream,
        );
        fn hipDrvMemcpy3DAsync(copy: *const Copy3d, stream: RawStream);
        fn hipPointerGetAttributes(attributes: *mut PointerAttributes, address: usize);
        fn hipModuleLaunchCooperativeKernel(
            function: RawFunction,
            grid_x: c_uint,
            grid_y: c_uint,
            grid_z: c_uint,
            block_x: c_uint,
            block_y: c_uint,
            block_z: c_uint,
            shared_bytes: c_uint,
            stream: RawStream,
            arguments: *const *const u8,
        );
        /// With `hipMallocSignalMemory` (2), eight bytes that the host may write.
        [optional] fn hipExtMallocWithFlags(address: *mut usize, bytes: usize, flags: c_uint);
        /// HIP documents this for signal memory only.
        [optional] fn hipStreamWaitValue32(
            stream: RawStream,
            address: usize,
            value: u32,
            flags: c_uint,
            mask: u32,
        );
    }
}

/// Called with each `hsa_agent_t` or `hsa_amd_memory_pool_t` in turn.
pub type Visitor = extern "C" fn(handle: u64, data: *mut c_void) -> c_int;

function_table! {
    /// The HSA runtime beneath HIP.
    HsaCalls named by HsaNames {
        fn hsa_init();
        /// Fails with 0x100B until someone, HIP included, has started HSA.
        fn hsa_system_get_info(attribute: c_int, value: *mut c_void);
        fn hsa_iterate_agents(visitor: Visitor, data: *mut c_void);
        fn hsa_agent_get_info(agent: u64, attribute: c_int, value: *mut c_void);
        fn hsa_amd_agent_iterate_memory_pools(agent: u64, visitor: Visitor, data: *mut c_void);
        fn hsa_amd_memory_pool_get_info(pool: u64, attribute: c_int, value: *mut c_void);
        fn hsa_amd_agent_memory_pool_get_info(
            agent: u64,
            pool: u64,
            attribute: c_int,
            value: *mut c_void,
        );
        fn hsa_queue_create(
            agent: u64,
            packets: u32,
            kind: u32,
            on_failure: extern "C" fn(status: c_int, queue: usize, data: &'static AtomicI32),
            data: &'static AtomicI32,
            private_bytes: u32,
            group_bytes: u32,
            queue: *mut c_void,
        );
        fn hsa_queue_destroy(queue: usize);
        fn hsa_signal_create(value: i64, count: u32, consumers: *const u64, signal: *mut c_void);
        fn hsa_signal_destroy(signal: u64);
    }
}

/// The HSA functions that return a value and not a status.
pub const QUEUE_ACCESSORS: [&str; 4] = [
    "hsa_queue_add_write_index_scacq_screl",
    "hsa_queue_load_read_index_scacquire",
    "hsa_signal_store_screlease",
    "hsa_signal_wait_scacquire",
];

/// hipRTC.
pub const HIPRTC: CompilerNames = compiler_names!("hiprtc", "Code", "Code");

function_table! {
    /// comgr's list of the architectures that hipRTC knows. Asked only about those after ROCm 6.0.
    TargetCalls named by TargetNames {
        fn amd_comgr_get_isa_count(count: *mut usize);
        fn amd_comgr_get_isa_name(index: usize, name: *mut *const c_char);
    }
}
