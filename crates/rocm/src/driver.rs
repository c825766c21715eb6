//! Where HIP differs from the CUDA driver.
#![allow(unsafe_code)]

use std::ffi::{c_int, c_uint};
use std::path::Path;

use offhand_core::driver::{Entered, Quirks, RawFunction, RawStream};
use offhand_core::{BackendKind, DeviceInfo, Result};
use offhand_gpu::{
    Api, Attributes, BoxCopy, BoxSide, CallNames, Code, Library, RuntimeCompiler, Status, Vendor,
    Version, insist, text,
};

use crate::symbols::{self, OwnCalls, OwnNames};
use crate::types::{self, Copy3d, CopySide, DeviceProperties};
use crate::{codes, compiler, hardware, locate};

/// Any other value is the ordinal to go back to.
const WAS_CURRENT: Entered = Entered(usize::MAX);

pub struct Rocm {
    library: Library,
    pub own: OwnCalls,
}

// SAFETY: the symbols and signatures are those of `hip_runtime_api.h`, from ROCm 6.0.
unsafe impl Vendor for Rocm {
    const KIND: BackendKind = BackendKind::Rocm;
    const MAKER: &str = "AMD";
    const DRIVER: &str = "HIP";
    const REMEDY: &str = "install ROCm 6 or later, or set ROCM_PATH to it";
    // Structs and the numbers of memory types changed in 6.0.
    const OLDEST: Version = Version { major: 6, minor: 0 };
    const VERSION_STEPS: (c_int, c_int) = (10_000_000, 100_000);
    const CALLS: CallNames = symbols::CALLS;
    const CODES: &[Code] = codes::CODES;
    const NO_GPU_CODES: &[c_int] = &[100, 101];
    const VISIBILITY_VARIABLES: &[&str] =
        &["ROCR_VISIBLE_DEVICES", "HIP_VISIBLE_DEVICES", "CUDA_VISIBLE_DEVICES"];
    const ATTRIBUTES: Attributes = types::ATTRIBUTES;
    // ROCm 7.2 wraps a larger launch around and reports success.
    const THREADS_PER_AXIS: u64 = u32::MAX as u64;
    const QUIRKS: Quirks = Quirks {
        locks_awaited_events: true,
        waits_to_prefetch: true,
        waits_on_host_memory: true,
        has_poor_pitched_copies: true,
    };
    // `hipMemsetD32Async`, its kin and `hipDrvMemcpy3DAsync` ignore a capture in some releases.
    const RECORDS_ALL_TRANSFERS: bool = false;
    // `hipStreamEndCapture` recurses forever if side streams have waited for each other in a circle.
    // In some releases, an event recorded before the first node also keeps its last capture's nodes.
    const HAS_BRANCHES: bool = false;
    const COHERENT_FLAG: c_uint = types::HOST_COHERENT;
    // A code object suits one architecture, and hipRTC comes with every HIP.
    const BUILTIN_IMAGE: Option<&[u8]> = None;

    fn open() -> Result<Library, String> {
        // Two copies of HIP in a process would not know each other's memory.
        // SAFETY: whoever set up the process's environment chose its libraries.
        locate::loaded_hip().map_or_else(|| unsafe { Library::first(locate::hip()) }, Ok)
    }

    fn hardware(root: &Path) -> Option<String> {
        hardware::find(root)
    }

    fn new(library: Library, _: usize) -> Result<Self, Vec<&'static str>> {
        Ok(Self { library, own: OwnCalls::resolve(library, OwnNames::VERBATIM).complete()? })
    }

    fn forget_failure(&self) {
        // SAFETY: the call takes nothing.
        _ = unsafe { self.own.hipGetLastError() };
    }

    fn architecture(api: &Api<Self>, ordinal: u32) -> Result<String> {
        // SAFETY: the struct is the one that goes with this symbol.
        let read = |to| unsafe { api.vendor.own.hipGetDevicePropertiesR0600(to, ordinal as c_int) };
        Ok(text(&api.get(DeviceProperties::default(), read)?.architecture))
    }

    fn uuid(digits: [u8; 16]) -> Option<String> {
        // HIP gives hex digits as text, or "XX" for a GPU that has no UUID.
        digits.iter().all(u8::is_ascii_hexdigit).then(|| format!("GPU-{}", text(&digits)))
    }

    fn compiler(api: &Api<Self>, device: &DeviceInfo) -> Result<RuntimeCompiler> {
        let hip = api.vendor.library.file(Self::CALLS.init);
        let candidates = locate::hiprtc_beside(hip, api.version.major);
        // SAFETY: they are parts of the HIP that is running.
        unsafe { compiler::choose(candidates, &device.architecture) }
    }

    #[inline]
    fn enter(api: &Api<Self>, ordinal: u32) -> Result<Entered> {
        let (own, ours) = (&api.vendor.own, ordinal as c_int);
        // SAFETY: the query writes one int.
        unsafe {
            let current = api.get(0, |current| own.hipGetDevice(current))?;
            if current == ours {
                return Ok(WAS_CURRENT);
            }
            api.check(own.hipSetDevice(ours)).map(|()| Entered(current as usize))
        }
    }

    #[inline]
    unsafe fn leave(&self, entered: Entered) {
        if entered != WAS_CURRENT {
            // SAFETY: the call takes a number.
            insist(|| unsafe { self.own.hipSetDevice(entered.0 as c_int) });
        }
    }

    unsafe fn enable_access(api: &Api<Self>, peer: u32) -> Result<Status> {
        // SAFETY: the call takes numbers.
        Ok(unsafe { api.vendor.own.hipDeviceEnablePeerAccess(peer as c_int, 0) })
    }

    #[inline]
    unsafe fn copy_row(&self, stream: RawStream, from: usize, to: usize, bytes: usize) -> Status {
        // SAFETY: the caller has checked both ranges.
        unsafe { self.own.hipMemcpyAsync(to, from, bytes, types::COPY_DEFAULT, stream) }
    }

    unsafe fn copy_box(&self, stream: RawStream, copy: &BoxCopy) -> Status {
        let side = |BoxSide { host_address, device_address, pitch_bytes, slice_rows }| CopySide {
            memory_type: if host_address == 0 { types::MEMORY_DEVICE } else { types::MEMORY_HOST },
            host_address,
            device_address,
            pitch_bytes,
            slice_rows,
            ..CopySide::default()
        };
        let BoxCopy { source, destination, row_bytes, rows, slices } = *copy;
        let copy = Copy3d {
            source: side(source),
            destination: side(destination),
            row_bytes,
            rows,
            slices,
        };
        // SAFETY: the caller has checked both boxes.
        unsafe { self.own.hipDrvMemcpy3DAsync(&copy, stream) }
    }

    unsafe fn allocate_latches(api: &Api<Self>) -> Result<Vec<usize>> {
        // SAFETY: the call writes one address. Signals come one at a time, in eight bytes.
        let signal = api.get(0, |signal| unsafe {
            api.vendor.own.hipExtMallocWithFlags(signal, size_of::<u64>(), types::SIGNAL_MEMORY)
        })?;
        Ok(vec![signal])
    }

    unsafe fn wait_for_latch(&self, stream: RawStream, latch: usize, value: u32) -> Status {
        // SAFETY: the latch is signal memory, and never freed.
        unsafe {
            self.own.hipStreamWaitValue32(stream, latch, value, types::WAIT_AT_LEAST, u32::MAX)
        }
    }

    /// A kernel may use all the shared memory that there is without asking.
    unsafe fn allow_shared_bytes(_: &Api<Self>, _: RawFunction, _: u32) -> Result<()> {
        Ok(())
    }
}
