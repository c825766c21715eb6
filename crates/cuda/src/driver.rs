//! Where the CUDA driver differs from HIP.
#![allow(unsafe_code)]

use std::ffi::{c_int, c_uint};
use std::path::Path;
use std::ptr;

use cudarc::driver::sys::CUdevice_attribute::*;
use cudarc::driver::sys::CUfunction_attribute::CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES;
use cudarc::driver::sys::CUmemorytype::{CU_MEMORYTYPE_DEVICE, CU_MEMORYTYPE_HOST};
use cudarc::driver::sys::CUstreamWaitValue_flags::CU_STREAM_WAIT_VALUE_GEQ;
use cudarc::driver::sys::{CU_MEMHOSTALLOC_DEVICEMAP, CU_MEMHOSTALLOC_PORTABLE, CUDA_MEMCPY3D};
use offhand_core::driver::{Entered, Quirks, RawFunction, RawStream};
use offhand_core::native::RawContext;
use offhand_core::{BackendKind, DeviceInfo, Result};
use offhand_gpu::{
    Api, Attributes, BoxCopy, BoxSide, CallNames, Code, Library, NativeVendor, RuntimeCompiler,
    Status, Vendor, Version, insist,
};
use once_cell::sync::OnceCell;

use crate::native::PUSHED;
use crate::symbols::{self, OwnCalls, OwnNames};
use crate::{codes, compiler, hardware, locate};

pub struct Cuda {
    pub own: OwnCalls,
    /// Retained on first use, and never released, since the last release would destroy what other
    /// libraries keep in it.
    pub primary_contexts: Vec<OnceCell<RawContext>>,
}

// SAFETY: the symbols and signatures are those of `cuda.h`.
unsafe impl Vendor for Cuda {
    const KIND: BackendKind = BackendKind::Cuda;
    const MAKER: &str = "NVIDIA";
    const DRIVER: &str = "CUDA driver";
    const REMEDY: &str = "install NVIDIA's driver, release 525 or later";
    const OLDEST: Version = Version { major: 12, minor: 0 };
    const VERSION_STEPS: (c_int, c_int) = (1000, 10);
    const CALLS: CallNames = symbols::CALLS;
    const CODES: &[Code] = codes::CODES;
    const NO_GPU_CODES: &[c_int] = &[34, 100];
    const VISIBILITY_VARIABLES: &[&str] = &["CUDA_VISIBLE_DEVICES"];
    const ATTRIBUTES: Attributes = Attributes {
        compute_units: CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT as _,
        threads_per_block: CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK as _,
        block: [
            CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_X as _,
            CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Y as _,
            CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Z as _,
        ],
        grid: [
            CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_X as _,
            CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Y as _,
            CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Z as _,
        ],
        shared_bytes: CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK as _,
        shared_bytes_opt_in: Some(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN as _),
        warp_size: CU_DEVICE_ATTRIBUTE_WARP_SIZE as _,
        concurrent_managed_access: Some(CU_DEVICE_ATTRIBUTE_CONCURRENT_MANAGED_ACCESS as _),
    };
    const THREADS_PER_AXIS: u64 = u64::MAX;
    const QUIRKS: Quirks = Quirks {
        locks_awaited_events: false,
        waits_to_prefetch: false,
        waits_on_host_memory: false,
        has_poor_pitched_copies: false,
    };
    const RECORDS_ALL_TRANSFERS: bool = true;
    const HAS_BRANCHES: bool = true;
    // All of CUDA's pinned memory is coherent.
    const COHERENT_FLAG: c_uint = 0;
    const BUILTIN_IMAGE: Option<&[u8]> =
        Some(concat!(include_str!("builtin.ptx"), "\0").as_bytes());

    fn open() -> Result<Library, String> {
        // SAFETY: the system's loader gives NVIDIA's driver for this name.
        unsafe { Library::first([locate::DRIVER.into()]) }
    }

    fn hardware(root: &Path) -> Option<String> {
        hardware::find(root)
    }

    fn new(library: Library, device_count: usize) -> Result<Self, Vec<&'static str>> {
        let own = OwnCalls::resolve(library, OwnNames::VERBATIM).complete()?;
        Ok(Self { own, primary_contexts: vec![OnceCell::new(); device_count] })
    }

    fn architecture(api: &Api<Self>, ordinal: u32) -> Result<String> {
        let major = api.attribute(ordinal, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR as _)?;
        let minor = api.attribute(ordinal, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR as _)?;
        Ok(format!("sm_{major}{minor}"))
    }

    fn uuid(bytes: [u8; 16]) -> Option<String> {
        let hex = format!("{:032x}", u128::from_be_bytes(bytes));
        let groups = [&hex[..8], &hex[8..12], &hex[12..16], &hex[16..20], &hex[20..]];
        Some(format!("GPU-{}", groups.join("-")))
    }

    fn compiler(api: &Api<Self>, device: &DeviceInfo) -> Result<RuntimeCompiler> {
        compiler::find(&compiler::with_every_feature(&device.architecture), Some(api.version))
    }

    #[inline]
    fn enter(api: &Api<Self>, ordinal: u32) -> Result<Entered> {
        // SAFETY: a primary context that we retain is never destroyed.
        unsafe { Self::enter_context(api, Self::primary_context(api, ordinal)?) }
    }

    #[inline]
    unsafe fn leave(&self, entered: Entered) {
        if entered == PUSHED {
            // SAFETY: the top of the thread's stack is the context that `enter` pushed.
            insist(|| unsafe { self.own.cuCtxPopCurrent_v2(&mut RawContext(0)) });
        }
    }

    unsafe fn enable_access(api: &Api<Self>, peer: u32) -> Result<Status> {
        // SAFETY: the peer's context is never destroyed.
        Ok(unsafe { api.vendor.own.cuCtxEnablePeerAccess(Self::primary_context(api, peer)?, 0) })
    }

    #[inline]
    unsafe fn copy_row(&self, stream: RawStream, from: usize, to: usize, bytes: usize) -> Status {
        // SAFETY: the caller has checked both ranges.
        unsafe { self.own.cuMemcpyAsync(to, from, bytes, stream) }
    }

    unsafe fn copy_box(&self, stream: RawStream, copy: &BoxCopy) -> Status {
        let BoxCopy { source, destination, .. } = copy;
        let memory_type = |side: &BoxSide| match side.host_address {
            0 => CU_MEMORYTYPE_DEVICE,
            _ => CU_MEMORYTYPE_HOST,
        };
        let copy = CUDA_MEMCPY3D {
            srcXInBytes: 0,
            srcY: 0,
            srcZ: 0,
            srcLOD: 0,
            srcMemoryType: memory_type(source),
            srcHost: source.host_address as _,
            srcDevice: source.device_address as _,
            srcArray: ptr::null_mut(),
            reserved0: ptr::null_mut(),
            srcPitch: source.pitch_bytes,
            srcHeight: source.slice_rows,
            dstXInBytes: 0,
            dstY: 0,
            dstZ: 0,
            dstLOD: 0,
            dstMemoryType: memory_type(destination),
            dstHost: destination.host_address as _,
            dstDevice: destination.device_address as _,
            dstArray: ptr::null_mut(),
            reserved1: ptr::null_mut(),
            dstPitch: destination.pitch_bytes,
            dstHeight: destination.slice_rows,
            WidthInBytes: copy.row_bytes,
            Height: copy.rows,
            Depth: copy.slices,
        };
        // SAFETY: the caller has checked both boxes.
        unsafe { self.own.cuMemcpy3DAsync_v2(&copy, stream) }
    }

    unsafe fn allocate_latches(api: &Api<Self>) -> Result<Vec<usize>> {
        const PAGE_BYTES: usize = 4096;
        const CACHE_LINE_BYTES: usize = 64;
        let flags = CU_MEMHOSTALLOC_PORTABLE | CU_MEMHOSTALLOC_DEVICEMAP;
        // SAFETY: the call writes one address, which the host and the device share.
        let page =
            api.get(0, |page| unsafe { api.calls.allocate_pinned(page, PAGE_BYTES, flags) })?;
        Ok((page..page + PAGE_BYTES).step_by(CACHE_LINE_BYTES).collect())
    }

    unsafe fn wait_for_latch(&self, stream: RawStream, latch: usize, value: u32) -> Status {
        // SAFETY: the latch is mapped, and never freed.
        unsafe {
            self.own.cuStreamWaitValue32_v2(stream, latch, value, CU_STREAM_WAIT_VALUE_GEQ as _)
        }
    }

    unsafe fn allow_shared_bytes(api: &Api<Self>, function: RawFunction, bytes: u32) -> Result<()> {
        let attribute = CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES;
        // SAFETY: the function is alive.
        api.check(unsafe { api.vendor.own.cuFuncSetAttribute(function, attribute, bytes as c_int) })
    }
}
