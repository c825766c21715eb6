//! The OpenCL calls that the benchmarks make. The Rust bindings create an event for every
//! command, which would count against the peer.
#![allow(unsafe_code, non_snake_case)]

use std::ffi::{c_char, c_void};
use std::path::Path;

use anyhow::{Result, ensure};
use libloading::Library;

pub type Handle = *mut c_void;
type Sizes = *const [usize; 3];

pub const DEVICE_TYPE_ALL: u64 = 0xFFFF_FFFF;
pub const DEVICE_NAME: u32 = 0x102B;
pub const PROGRAM_BUILD_LOG: u32 = 0x1183;
pub const MEM_READ_WRITE: u64 = 1;
pub const MEM_USE_HOST_PTR: u64 = 1 << 3;

macro_rules! calls {
    ($($name:ident($($parameter:ty),*) -> $result:ty;)*) => {
        pub struct Calls {
            $(pub $name: unsafe extern "C" fn($($parameter),*) -> $result,)*
        }

        impl Calls {
            pub fn load(path: &Path) -> Result<&'static Self> {
                // SAFETY: it is an OpenCL loader, never unloaded, and the types are those of cl.h.
                unsafe {
                    let library = Box::leak(Box::new(Library::new(path)?));
                    let calls = Self { $($name: *library.get(stringify!($name).as_bytes())?,)* };
                    Ok(Box::leak(Box::new(calls)))
                }
            }
        }
    };
}

calls! {
    clGetPlatformIDs(u32, *mut Handle, *mut u32) -> i32;
    clGetDeviceIDs(Handle, u64, u32, *mut Handle, *mut u32) -> i32;
    clGetDeviceInfo(Handle, u32, usize, *mut u8, *mut usize) -> i32;
    clCreateContext(Handle, u32, *const Handle, Handle, Handle, *mut i32) -> Handle;
    clCreateCommandQueue(Handle, Handle, u64, *mut i32) -> Handle;
    clCreateBuffer(Handle, u64, usize, *mut u8, *mut i32) -> Handle;
    clReleaseMemObject(Handle) -> i32;
    clEnqueueReadBuffer(Handle, Handle, u32, usize, usize, *mut u8, u32, Handle, Handle) -> i32;
    clEnqueueWriteBuffer(Handle, Handle, u32, usize, usize, *const u8, u32, Handle, Handle) -> i32;
    clEnqueueCopyBuffer(Handle, Handle, Handle, usize, usize, usize, u32, Handle, Handle) -> i32;
    clEnqueueCopyBufferRect(
        Handle, Handle, Handle, Sizes, Sizes, Sizes, usize, usize, usize, usize, u32, Handle, Handle
    ) -> i32;
    clEnqueueFillBuffer(Handle, Handle, *const u8, usize, usize, usize, u32, Handle, Handle) -> i32;
    clCreateProgramWithSource(Handle, u32, *const *const u8, *const usize, *mut i32) -> Handle;
    clBuildProgram(Handle, u32, *const Handle, *const c_char, Handle, Handle) -> i32;
    clGetProgramBuildInfo(Handle, Handle, u32, usize, *mut u8, *mut usize) -> i32;
    clReleaseProgram(Handle) -> i32;
    clCreateKernel(Handle, *const c_char, *mut i32) -> Handle;
    clReleaseKernel(Handle) -> i32;
    clSetKernelArg(Handle, u32, usize, *const c_void) -> i32;
    clEnqueueNDRangeKernel(Handle, Handle, u32, Sizes, *const usize, *const usize, u32, Handle, Handle) -> i32;
    clFinish(Handle) -> i32;
}

#[inline]
#[track_caller]
pub fn check(code: i32) -> Result<()> {
    ensure!(code == 0, "OpenCL error {code} at {}", std::panic::Location::caller());
    Ok(())
}

/// Makes a call that returns a handle and stores its code.
#[inline]
#[track_caller]
pub fn create(call: impl FnOnce(*mut i32) -> Handle) -> Result<Handle> {
    let mut code = 0;
    let handle = call(&mut code);
    check(code).map(|()| handle)
}

/// Makes a call that stores a string, given the room for it.
pub fn text(call: impl FnOnce(usize, *mut u8, *mut usize) -> i32) -> Result<String> {
    let (mut bytes, mut length) = (vec![0; 1 << 16], 0);
    check(call(bytes.len(), bytes.as_mut_ptr(), &mut length))?;
    Ok(String::from_utf8_lossy(&bytes[..length]).trim_end_matches('\0').into())
}

/// Makes a call that stores a few handles, given the room for them.
pub fn list(call: impl FnOnce(u32, *mut Handle, *mut u32) -> i32) -> Result<Vec<Handle>> {
    let (mut handles, mut count) = (vec![std::ptr::null_mut(); 8], 0);
    check(call(handles.len() as u32, handles.as_mut_ptr(), &mut count))?;
    handles.truncate(count as usize);
    Ok(handles)
}
