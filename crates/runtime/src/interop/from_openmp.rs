//! Taking the interop object of an OpenMP program, through that program's own runtime.
#![allow(unsafe_code)]

use std::ffi::{CStr, c_char, c_int, c_void};

use libloading::os::unix::Library;
use offhand_core::openmp::PROFILES;
use offhand_core::{BackendKind, refuse};

use super::device::{find_device, on_backend};
use super::{BorrowedHandle, ForeignRuntime, NativeDevice, Property, ReturnCode};
use crate::{Device, Result, Stream};

/// An `omp_interop_t` that is alive.
#[derive(Clone, Copy)]
struct OmpInterop(*mut c_void);

impl OmpInterop {
    /// Calls a getter that returns a `T`. `None` if the object has no such value.
    unsafe fn get<T>(self, getter: &str, property: Property) -> Result<Option<T>> {
        type Getter<T> = unsafe extern "C" fn(*mut c_void, c_int, *mut c_int) -> T;
        // SAFETY: OpenMP gives the three getters this signature, and the object is alive.
        unsafe {
            // Whichever runtime is loaded made the object, so none is ever loaded for it.
            let process = Library::from_raw(libc::RTLD_DEFAULT);
            let function = process.get::<Getter<T>>(getter.as_bytes()).map(|function| *function);
            process.into_raw();
            let Ok(function) = function else {
                refuse!(Unavailable, "the process has no {getter}; GCC has it from release 15");
            };
            let mut code = ReturnCode::NoValue as c_int;
            let value = function(self.0, property as c_int, &mut code);
            Ok((code == ReturnCode::Success as c_int).then_some(value))
        }
    }

    fn int(self, property: Property) -> Result<Option<isize>> {
        // SAFETY: this getter returns an `intptr_t`.
        unsafe { self.get("omp_get_interop_int", property) }
    }

    fn pointer(self, property: Property) -> Result<Option<*mut c_void>> {
        // SAFETY: this getter returns a `void*`.
        let pointer = unsafe { self.get::<*mut c_void>("omp_get_interop_ptr", property) }?;
        Ok(pointer.filter(|pointer| !pointer.is_null()))
    }

    fn string(self, property: Property) -> Result<Option<String>> {
        // SAFETY: this getter returns null or a C string.
        unsafe {
            let text = self.get::<*const c_char>("omp_get_interop_str", property)?;
            let text = text.filter(|text| !text.is_null());
            Ok(text.map(|text| CStr::from_ptr(text).to_string_lossy().into_owned()))
        }
    }

    fn runtime(self) -> Result<(ForeignRuntime, BackendKind)> {
        if self.0.is_null() {
            refuse!(InvalidArgument, "the object is omp_interop_none, as it is for the host");
        }
        let Some(id) = self.int(Property::RuntimeId)? else {
            refuse!(InvalidArgument, "the OpenMP runtime gives the object no fr_id");
        };
        let runtime = i32::try_from(id).ok().and_then(ForeignRuntime::from_id);
        // HIP runs on both makers' GPUs. Their numbers differ between editions; their names do not.
        let vendor = self.string(Property::VendorName)?.unwrap_or_default();
        let is_ours = |name: &CStr| vendor.as_bytes().eq_ignore_ascii_case(name.to_bytes());
        let fitting = PROFILES.iter().filter(|profile| Some(profile.runtime) == runtime);
        match fitting.max_by_key(|profile| is_ours(profile.vendor.1)) {
            Some(profile) => Ok((profile.runtime, profile.backend)),
            None => refuse!(
                Unsupported,
                "the object is for {}; prefer cuda, cuda_driver or hip",
                runtime.map_or(format!("foreign runtime {id}"), |known| known.to_string())
            ),
        }
    }

    /// The device of an object that has no stream.
    unsafe fn device(self, runtime: ForeignRuntime, backend: BackendKind) -> Result<Device> {
        if runtime == ForeignRuntime::Hsa {
            if let Some(agent) = self.pointer(Property::Device)? {
                // SAFETY: for HSA, the property points at an `hsa_agent_t`.
                let agent = unsafe { agent.cast::<u64>().read() };
                return on_backend("from_openmp", backend, |_| {
                    let wanted = format_args!("the HSA agent {agent:#x}");
                    find_device(backend, wanted, |it| Ok(it.native()?.hsa_agent()? == agent))
                });
            }
        } else if let Some(context) = self.pointer(Property::DeviceContext)? {
            // SAFETY: the caller keeps the OpenMP device, and so its context, alive.
            return unsafe { Device::from_context(BorrowedHandle::new(backend, context)) };
        } else if let Some(raw) = self.int(Property::Device)?.and_then(|it| it.try_into().ok()) {
            return Device::from_native(NativeDevice { backend, raw });
        }
        refuse!(InvalidArgument, "the OpenMP runtime gives the object no device")
    }
}

/// # Safety
/// As for [`Stream::from_openmp`].
pub(super) unsafe fn stream_of(interop: *mut c_void) -> Result<Stream> {
    let object = OmpInterop(interop);
    // SAFETY: the handles are the object's, which the caller keeps alive.
    unsafe {
        let (runtime, backend) = object.runtime()?;
        match object.pointer(Property::TargetSync)? {
            Some(_) if runtime == ForeignRuntime::Hsa => refuse!(
                Unsupported,
                "no stream can be ordered with the object's HSA queue; prefer hip"
            ),
            Some(stream) => Stream::from_native(BorrowedHandle::new(backend, stream)),
            None => object.device(runtime, backend)?.stream(),
        }
    }
}
