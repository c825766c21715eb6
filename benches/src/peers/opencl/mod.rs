//! OpenCL on the CPU: PoCL, and Intel's runtime.
#![allow(unsafe_code)]

mod calls;

use std::env;
use std::ffi::{CString, OsString};
use std::path::{Path, PathBuf};
use std::ptr::{null, null_mut};

use anyhow::{Context, Result, bail};
use offhand::{Pod, bytemuck};

use self::calls::{Calls, Handle, check, create, list, text};

const NONE: Handle = null_mut();
const VENDORS: &str = "etc/OpenCL/vendors";

/// Points the OpenCL loader at the peers, and gives their prefix. Call it before any thread starts.
pub fn select(prefix: Option<PathBuf>) -> Result<PathBuf> {
    let prefix = prefix.map_or_else(|| offhand_vendor_parts::OPENCL.prefix(), Ok)?;
    // SAFETY: this is the only thread. The library is C++'s, which the peers need in a later
    // version than the system's: the first one to be loaded serves the whole process.
    unsafe {
        env::set_var("OCL_ICD_VENDORS", prefix.join(VENDORS));
        env::set_var("POCL_DEVICES", "basic pthread");
        // If it is missing then so are the peers, and the cases that want them say so.
        std::mem::forget(libloading::Library::new(prefix.join("lib/libstdc++.so.6")));
    }
    Ok(prefix)
}

#[derive(Clone, Copy, PartialEq)]
pub enum Runtime {
    /// It runs commands on the caller's thread. The others have a thread for each core.
    PoclInline,
    PoclThreaded,
    Intel,
}

impl Runtime {
    pub const POCL: &[Self] = &[Self::PoclInline, Self::PoclThreaded];
    pub const ALL: &[Self] = &[Self::PoclInline, Self::PoclThreaded, Self::Intel];

    pub fn name(self) -> &'static str {
        match self {
            Self::PoclInline => "PoCL inline",
            Self::PoclThreaded => "PoCL threaded",
            Self::Intel => "Intel OpenCL",
        }
    }

    /// The environment in which a process finds this one alone.
    pub fn environment(self, prefix: &Path) -> [(&'static str, OsString); 2] {
        let file = if self == Self::Intel { "intel-ocl-cpu.icd" } else { "pocl.icd" };
        let device = if self == Self::PoclInline { "basic" } else { "pthread" };
        let vendor = prefix.join(VENDORS).join(file);
        [("OCL_ICD_VENDORS", vendor.into()), ("POCL_DEVICES", device.into())]
    }
}

/// One device, with a context and an in-order queue. Commands are queued unless they say otherwise.
pub struct OpenCl {
    pub runtime: Runtime,
    pub prefix: PathBuf,
    cl: &'static Calls,
    device: Handle,
    context: Handle,
    queue: Handle,
}

/// A buffer or a kernel, released on drop.
pub struct Object(Handle, unsafe extern "C" fn(Handle) -> i32);

impl Drop for Object {
    fn drop(&mut self) {
        // SAFETY: this is the handle's one owner.
        unsafe { self.1(self.0) };
    }
}

impl Object {
    /// A buffer as a kernel's argument.
    pub fn argument(&self) -> [u8; size_of::<usize>()] {
        self.0.expose_provenance().to_ne_bytes()
    }
}

impl OpenCl {
    /// Every device of the runtimes that the environment names.
    pub fn load(prefix: &Path) -> Result<Vec<Self>> {
        let cl = Calls::load(&prefix.join("lib/libOpenCL.so.1"))?;
        // SAFETY: the list is told how much room it has.
        let platforms = list(|room, to, count| unsafe { (cl.clGetPlatformIDs)(room, to, count) })?;
        let mut found = Vec::new();
        for platform in platforms {
            // SAFETY: as above.
            let devices = list(|room, to, count| unsafe {
                (cl.clGetDeviceIDs)(platform, calls::DEVICE_TYPE_ALL, room, to, count)
            })?;
            for device in devices {
                found.push(Self::open(cl, device, prefix)?);
            }
        }
        Ok(found)
    }

    fn open(cl: &'static Calls, device: Handle, prefix: &Path) -> Result<Self> {
        // SAFETY: the handles are live, and the name is told how much room it has.
        unsafe {
            let name =
                text(|n, to, len| (cl.clGetDeviceInfo)(device, calls::DEVICE_NAME, n, to, len))?;
            let runtime = match name {
                _ if name.starts_with("cpu-minimal") => Runtime::PoclInline,
                _ if name.starts_with("cpu-") => Runtime::PoclThreaded,
                _ => Runtime::Intel,
            };
            let context = create(|code| (cl.clCreateContext)(NONE, 1, &device, NONE, NONE, code))?;
            let queue = create(|code| (cl.clCreateCommandQueue)(context, device, 0, code))?;
            Ok(Self { runtime, prefix: prefix.into(), cl, device, context, queue })
        }
    }

    pub fn uninit(&self, bytes: usize) -> Result<Object> {
        // SAFETY: there is no host memory.
        unsafe { self.buffer(calls::MEM_READ_WRITE, null_mut(), bytes) }
    }

    /// A buffer in the caller's memory, so that the peer works on the same pages as the others.
    ///
    /// # Safety
    /// The memory outlives the buffer, and nothing else touches it while a command is queued.
    pub unsafe fn wrap(&self, first: *const u8, bytes: usize) -> Result<Object> {
        // SAFETY: the contract is the same.
        unsafe { self.buffer(calls::MEM_USE_HOST_PTR, first.cast_mut(), bytes) }
    }

    unsafe fn buffer(&self, flags: u64, host: *mut u8, bytes: usize) -> Result<Object> {
        // SAFETY: the caller vouches for the host memory.
        create(|code| unsafe { (self.cl.clCreateBuffer)(self.context, flags, bytes, host, code) })
            .map(|handle| Object(handle, self.cl.clReleaseMemObject))
    }

    /// Waits for the copy.
    pub fn write<T: Pod>(&self, source: &[T], to: &Object, offset_bytes: usize) -> Result<()> {
        let (call, bytes) = (self.cl.clEnqueueWriteBuffer, size_of_val(source));
        let first = source.as_ptr().cast();
        // SAFETY: the call blocks, and reads only the slice.
        check(unsafe { call(self.queue, to.0, 1, offset_bytes, bytes, first, 0, NONE, NONE) })
    }

    /// Waits for the copy.
    pub fn read<T: Pod>(&self, source: &Object, to: &mut [T]) -> Result<()> {
        let (call, bytes) = (self.cl.clEnqueueReadBuffer, size_of_val(to));
        let first = to.as_mut_ptr().cast();
        // SAFETY: the call blocks, and writes only the slice.
        check(unsafe { call(self.queue, source.0, 1, 0, bytes, first, 0, NONE, NONE) })
    }

    pub fn copy(&self, source: &Object, to: &Object, bytes: usize) -> Result<()> {
        let call = self.cl.clEnqueueCopyBuffer;
        // SAFETY: OpenCL checks the handles and the bounds.
        check(unsafe { call(self.queue, source.0, to.0, 0, 0, bytes, 0, NONE, NONE) })
    }

    /// Copies `[planes, rows, bytes]` between buffers with these `[plane, row]` pitches in bytes.
    pub fn copy_box(
        &self,
        (source, [source_plane, source_row]): (&Object, [usize; 2]),
        (to, [to_plane, to_row]): (&Object, [usize; 2]),
        [planes, rows, bytes]: [usize; 3],
    ) -> Result<()> {
        let (call, origin, region) =
            (self.cl.clEnqueueCopyBufferRect, [0; 3], [bytes, rows, planes]);
        // SAFETY: OpenCL checks the handles and the bounds.
        check(unsafe {
            let (a, b, c, d) = (source_row, source_plane, to_row, to_plane);
            call(self.queue, source.0, to.0, &origin, &origin, &region, a, b, c, d, 0, NONE, NONE)
        })
    }

    pub fn fill<T: Pod>(&self, to: &Object, value: T, bytes: usize) -> Result<()> {
        let (call, pattern) = (self.cl.clEnqueueFillBuffer, bytemuck::bytes_of(&value));
        // SAFETY: OpenCL copies the pattern, and checks the handle and the bounds.
        check(unsafe {
            call(self.queue, to.0, pattern.as_ptr(), pattern.len(), 0, bytes, 0, NONE, NONE)
        })
    }

    /// Compiles OpenCL C, and sets the kernel's arguments to these bytes.
    pub fn kernel(&self, source: &str, name: &str, arguments: &[&[u8]]) -> Result<Object> {
        let (cl, name) = (self.cl, CString::new(name)?);
        // SAFETY: each pointer comes with its length, or is to a C string.
        unsafe {
            let (first, length) = (source.as_ptr(), source.len());
            let program = create(|code| {
                (cl.clCreateProgramWithSource)(self.context, 1, &first, &length, code)
            })?;
            let program = Object(program, cl.clReleaseProgram);
            if (cl.clBuildProgram)(program.0, 1, &self.device, null(), NONE, NONE) != 0 {
                let (call, log) = (cl.clGetProgramBuildInfo, calls::PROGRAM_BUILD_LOG);
                bail!(text(|n, to, len| call(program.0, self.device, log, n, to, len))?);
            }
            let kernel = create(|code| (cl.clCreateKernel)(program.0, name.as_ptr(), code))?;
            let kernel = Object(kernel, cl.clReleaseKernel);
            for (index, bytes) in (0..).zip(arguments) {
                check((cl.clSetKernelArg)(kernel.0, index, bytes.len(), bytes.as_ptr().cast()))
                    .with_context(|| format!("argument {index}"))?;
            }
            Ok(kernel)
        }
    }

    /// Runs `threads` work items, in groups of `group` or of the runtime's choice.
    ///
    /// # Safety
    /// The kernel's buffers are alive, and it stays within them.
    pub unsafe fn launch<const N: usize>(
        &self,
        kernel: &Object,
        threads: [usize; N],
        group: Option<[usize; N]>,
    ) -> Result<()> {
        let call = self.cl.clEnqueueNDRangeKernel;
        let group = group.as_ref().map_or(null(), |group| group.as_ptr());
        // SAFETY: both arrays have N elements, and the caller vouches for the kernel.
        check(unsafe {
            call(self.queue, kernel.0, N as u32, null(), threads.as_ptr(), group, 0, NONE, NONE)
        })
    }

    pub fn finish(&self) -> Result<()> {
        // SAFETY: the queue is live.
        check(unsafe { (self.cl.clFinish)(self.queue) })
    }
}
