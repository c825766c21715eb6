//! Every function that we call in `libcuda.so.1` and NVRTC. All but one are in CUDA 12.0 and 13.
//!
//! An unsuffixed symbol that has a `_v2` keeps an older signature, so each is spelled in full.

use std::ffi::{c_int, c_uint};

use cudarc::driver::sys::{self, CUpointer_attribute};
use cudarc::driver::sys::{CUDA_MEMCPY3D, CUdevice, CUfunction_attribute};
use offhand_core::driver::{RawFunction, RawStream};
use offhand_core::native::RawContext;
use offhand_gpu::{CallNames, CompilerNames};
use offhand_gpu::{compiler_names, function_table};

/// The calls that HIP has too.
pub const CALLS: CallNames = CallNames {
    init: "cuInit",
    version: "cuDriverGetVersion",
    device_count: "cuDeviceGetCount",
    device: "cuDeviceGet",
    device_name: "cuDeviceGetName",
    device_pci_address: "cuDeviceGetPCIBusId",
    device_uuid: "cuDeviceGetUuid_v2",
    device_memory: "cuDeviceTotalMem_v2",
    memory_info: "cuMemGetInfo_v2",
    device_attribute: "cuDeviceGetAttribute",
    can_access: "cuDeviceCanAccessPeer",
    allocate: "cuMemAlloc_v2",
    allocate_managed: "cuMemAllocManaged",
    free: "cuMemFree_v2",
    allocate_pinned: "cuMemHostAlloc",
    free_pinned: "cuMemFreeHost",
    register: "cuMemHostRegister_v2",
    unregister: "cuMemHostUnregister",
    device_address: "cuMemHostGetDevicePointer_v2",
    address_range: "cuMemGetAddressRange_v2",
    pointer_attribute: "cuPointerGetAttribute",
    advise: "cuMemAdvise",
    prefetch: "cuMemPrefetchAsync",
    export: "cuIpcGetMemHandle",
    open: "cuIpcOpenMemHandle_v2",
    close: "cuIpcCloseMemHandle",
    priority_range: "cuCtxGetStreamPriorityRange",
    create_stream: "cuStreamCreateWithPriority",
    stream_priority: "cuStreamGetPriority",
    destroy_stream: "cuStreamDestroy_v2",
    query_stream: "cuStreamQuery",
    synchronize_device: "cuCtxSynchronize",
    synchronize_stream: "cuStreamSynchronize",
    host_call: "cuLaunchHostFunc",
    create_event: "cuEventCreate",
    destroy_event: "cuEventDestroy_v2",
    record_event: "cuEventRecord",
    wait_event: "cuStreamWaitEvent",
    query_event: "cuEventQuery",
    synchronize_event: "cuEventSynchronize",
    elapsed_milliseconds: "cuEventElapsedTime",
    fill_8: "cuMemsetD8Async",
    fill_16: "cuMemsetD16Async",
    fill_32: "cuMemsetD32Async",
    exchange_capture_mode: "cuThreadExchangeStreamCaptureMode",
    begin_capture: "cuStreamBeginCapture_v2",
    end_capture: "cuStreamEndCapture",
    instantiate: "cuGraphInstantiateWithFlags",
    replay: "cuGraphLaunch",
    destroy_executable: "cuGraphExecDestroy",
    destroy_recording: "cuGraphDestroy",
    load_module: "cuModuleLoadData",
    unload_module: "cuModuleUnload",
    function: "cuModuleGetFunction",
    function_attribute: "cuFuncGetAttribute",
    occupancy: "cuOccupancyMaxActiveBlocksPerMultiprocessor",
    variable: "cuModuleGetGlobal_v2",
    launch: "cuLaunchKernel",
};

function_table! {
    /// The calls that only CUDA has, or that have another shape in HIP.
    OwnCalls named by OwnNames {
        fn cuDevicePrimaryCtxRetain(context: *mut RawContext, device: CUdevice);
        fn cuDevicePrimaryCtxGetState(device: CUdevice, flags: *mut c_uint, active: *mut c_int);
        fn cuCtxGetDevice(device: *mut CUdevice);
        fn cuCtxGetId(context: RawContext, id: *mut u64);
        fn cuCtxDestroy_v2(context: RawContext);
        fn cuStreamGetCtx(stream: RawStream, context: *mut RawContext);
        fn cuCtxGetCurrent(context: *mut RawContext);
        fn cuCtxPushCurrent_v2(context: RawContext);
        fn cuCtxPopCurrent_v2(context: *mut RawContext);
        fn cuCtxEnablePeerAccess(peer: RawContext, flags: c_uint);
        /// Unified addressing tells the direction, also between two devices.
        fn cuMemcpyAsync(destination: usize, source: usize, bytes: usize, stream: RawStream);
        fn cuMemcpy3DAsync_v2(copy: *const CUDA_MEMCPY3D, stream: RawStream);
        fn cuFuncSetAttribute(function: RawFunction, attribute: CUfunction_attribute, value: c_int);
        fn cuLaunchKernelEx(
            config: *const sys::CUlaunchConfig,
            function: RawFunction,
            arguments: *const *const u8,
            extra: *const *const u8,
        );
        fn cuTensorMapEncodeTiled(
            map: *mut crate::scheduler::TensorMap,
            element: sys::CUtensorMapDataType,
            rank: c_uint,
            address: usize,
            shape: *const u64,
            pitches_bytes: *const u64,
            tile: *const c_uint,
            steps: *const c_uint,
            interleave: sys::CUtensorMapInterleave,
            swizzle: sys::CUtensorMapSwizzle,
            promotion: sys::CUtensorMapL2promotion,
            fill: sys::CUtensorMapFloatOOBfill,
        );
        /// From CUDA 12.4.
        [optional] fn cuFuncGetParamInfo(
            function: RawFunction,
            index: usize,
            offset: *mut usize,
            bytes: *mut usize,
        );
        fn cuPointerGetAttributes(
            count: c_uint,
            attributes: *const CUpointer_attribute,
            values: *const *mut u64,
            address: usize,
        );
        [optional] fn cuStreamWaitValue32_v2(
            stream: RawStream,
            address: usize,
            value: u32,
            flags: c_uint,
        );
    }
}

/// NVRTC, when it makes machine code.
pub const NVRTC_CUBIN: CompilerNames = compiler_names!("nvrtc", "CUBIN", "PTX");
/// NVRTC, when it makes PTX for a GPU newer than itself.
pub const NVRTC_PTX: CompilerNames = compiler_names!("nvrtc", "PTX", "PTX");

function_table! {
    /// NVRTC's list of the architectures that it knows.
    TargetCalls named by TargetNames {
        fn nvrtcGetNumSupportedArchs(count: *mut c_int);
        fn nvrtcGetSupportedArchs(architectures: *mut c_int);
    }
}
