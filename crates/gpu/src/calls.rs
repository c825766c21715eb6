//! The calls that have one shape in the CUDA driver API and in HIP.
//!
//! Handles and addresses cross as `usize`, which has a pointer's calling convention.

use std::ffi::{c_char, c_int, c_uint, c_void};

use offhand_core::driver::{IpcToken, RawEvent, RawFunction, RawModule, RawStream};

/// An IPC handle, which C passes by value.
#[repr(C)]
pub struct IpcHandle(pub IpcToken);

crate::function_table! {
    /// A GPU driver's calls.
    Calls named by CallNames {
        fn init(flags: c_uint);
        fn version(version: *mut c_int);

        fn device_count(count: *mut c_int);
        fn device(device: *mut c_int, ordinal: c_int);
        fn device_name(name: *mut u8, capacity: c_int, device: c_int);
        fn device_pci_address(address: *mut u8, capacity: c_int, device: c_int);
        fn device_uuid(uuid: *mut [u8; 16], device: c_int);
        fn device_memory(bytes: *mut usize, device: c_int);
        fn memory_info(free: *mut usize, total: *mut usize);
        fn device_attribute(value: *mut c_int, attribute: c_int, device: c_int);
        fn can_access(answer: *mut c_int, device: c_int, peer: c_int);

        fn allocate(address: *mut usize, bytes: usize);
        fn allocate_managed(address: *mut usize, bytes: usize, flags: c_uint);
        fn free(address: usize);
        fn allocate_pinned(address: *mut usize, bytes: usize, flags: c_uint);
        fn free_pinned(address: usize);
        fn register(address: usize, bytes: usize, flags: c_uint);
        fn unregister(address: usize);
        fn device_address(device_address: *mut usize, address: usize, flags: c_uint);
        fn address_range(base: *mut usize, bytes: *mut usize, address: usize);
        fn pointer_attribute(value: *mut u64, attribute: c_int, address: usize);
        [optional] fn advise(address: usize, bytes: usize, advice: c_int, device: c_int);
        [optional] fn prefetch(address: usize, bytes: usize, device: c_int, stream: RawStream);
        [optional] fn export(handle: *mut IpcHandle, address: usize);
        [optional] fn open(address: *mut usize, handle: IpcHandle, flags: c_uint);
        [optional] fn close(address: usize);

        fn priority_range(lowest: *mut c_int, highest: *mut c_int);
        fn create_stream(stream: *mut RawStream, flags: c_uint, priority: c_int);
        fn stream_priority(stream: RawStream, priority: *mut c_int);
        fn destroy_stream(stream: RawStream);
        fn query_stream(stream: RawStream);
        fn synchronize_stream(stream: RawStream);
        fn synchronize_device();
        fn host_call(stream: RawStream, function: extern "C" fn(*mut c_void), data: *mut c_void);

        fn create_event(event: *mut RawEvent, flags: c_uint);
        fn destroy_event(event: RawEvent);
        fn record_event(event: RawEvent, stream: RawStream);
        fn wait_event(stream: RawStream, event: RawEvent, flags: c_uint);
        fn query_event(event: RawEvent);
        fn synchronize_event(event: RawEvent);
        fn elapsed_milliseconds(elapsed: *mut f32, start: RawEvent, end: RawEvent);

        fn fill_8(address: usize, value: u8, count: usize, stream: RawStream);
        fn fill_16(address: usize, value: u16, count: usize, stream: RawStream);
        fn fill_32(address: usize, value: u32, count: usize, stream: RawStream);

        [optional] fn exchange_capture_mode(mode: *mut c_int);
        [optional] fn begin_capture(stream: RawStream, mode: c_int);
        [optional] fn end_capture(stream: RawStream, recording: *mut usize);
        [optional] fn instantiate(executable: *mut usize, recording: usize, flags: u64);
        [optional] fn replay(executable: usize, stream: RawStream);
        [optional] fn destroy_executable(executable: usize);
        [optional] fn destroy_recording(recording: usize);

        fn load_module(module: *mut RawModule, image: *const u8);
        fn unload_module(module: RawModule);
        fn function(function: *mut RawFunction, module: RawModule, symbol: *const c_char);
        fn function_attribute(value: *mut c_int, attribute: c_int, function: RawFunction);
        fn occupancy(blocks: *mut c_int, function: RawFunction, threads: c_int, shared: usize);
        fn variable(
            address: *mut usize,
            bytes: *mut usize,
            module: RawModule,
            symbol: *const c_char,
        );
        fn launch(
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
            extra: *const *const u8,
        );
    }
}

impl Calls {
    pub(crate) fn has_prefetch(&self) -> bool {
        self.prefetch.is_some()
    }
}

/// An opaque `nvrtcProgram` or `hiprtcProgram`.
pub type Program = *mut c_void;

crate::function_table! {
    /// A run-time compiler's calls. [`compiler_names`](crate::compiler_names) spells them.
    CompilerCalls named by CompilerNames {
        fn version(major: *mut c_int, minor: *mut c_int);
        fn create(
            program: *mut Program,
            source: *const c_char,
            name: *const c_char,
            header_count: c_int,
            headers: *const *const c_char,
            header_names: *const *const c_char,
        );
        fn destroy(program: *mut Program);
        fn add_name(program: Program, expression: *const c_char);
        fn compile(program: Program, option_count: c_int, options: *const *const c_char);
        fn log_size(program: Program, bytes: *mut usize);
        fn log(program: Program, log: *mut u8);
        fn image_size(program: Program, bytes: *mut usize);
        fn image(program: Program, image: *mut u8);
        /// The form that shows what the code does: PTX, or else the image.
        fn listing_size(program: Program, bytes: *mut usize);
        fn listing(program: Program, listing: *mut u8);
        fn lowered_name(program: Program, expression: *const c_char, name: *mut *const c_char);
    }
}

/// The symbols of a compiler, from its prefix and its words for the image and the listing.
#[macro_export]
macro_rules! compiler_names {
    ($prefix:literal, $image:literal, $listing:literal) => {
        $crate::CompilerNames {
            version: concat!($prefix, "Version"),
            create: concat!($prefix, "CreateProgram"),
            destroy: concat!($prefix, "DestroyProgram"),
            add_name: concat!($prefix, "AddNameExpression"),
            compile: concat!($prefix, "CompileProgram"),
            log_size: concat!($prefix, "GetProgramLogSize"),
            log: concat!($prefix, "GetProgramLog"),
            image_size: concat!($prefix, "Get", $image, "Size"),
            image: concat!($prefix, "Get", $image),
            listing_size: concat!($prefix, "Get", $listing, "Size"),
            listing: concat!($prefix, "Get", $listing),
            lowered_name: concat!($prefix, "GetLoweredName"),
        }
    };
}
