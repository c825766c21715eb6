//! Devices and contexts, to and from their handles.
#![allow(unsafe_code)]

use offhand_core::native::RawContext;
use offhand_core::{BackendKind, refuse};

use super::{BorrowedHandle, Context, Handle, NativeDevice};
use crate::device::DeviceState;
use crate::sealed::SEALED;
use crate::{Device, Result, backend};

/// Runs one public call on a handle whose device is not known yet. `call` gets the backend's first.
pub(super) fn on_backend<R>(
    name: &'static str,
    backend: BackendKind,
    call: impl FnOnce(&'static DeviceState) -> Result<R>,
) -> Result<R> {
    let run = || {
        crate::process::admit_thread()?;
        call(backend::linked(backend)?.device(0)?.0)
    };
    run().map_err(|error| error.during(name))
}

/// The device of a backend that answers to a test, or an error about `wanted`.
pub(super) fn find_device(
    backend: BackendKind,
    wanted: std::fmt::Arguments<'_>,
    test: impl Fn(&DeviceState) -> Result<bool>,
) -> Result<Device> {
    for device in backend::linked(backend)?.devices() {
        if test(device.0)? {
            return Ok(device.clone());
        }
    }
    refuse!(NotFound, "no {backend} device has {wanted}")
}

impl Device {
    /// Its `CUdevice` or `hipDevice_t`. The host has no native handles of any kind.
    pub fn native(&self) -> Result<NativeDevice> {
        let backend = self.id().backend;
        self.0.operation("native", || Ok(NativeDevice { backend, raw: self.0.native()?.device() }))
    }

    /// The context that it works in: the primary one, unless it came from another.
    #[doc(alias = "cuDevicePrimaryCtxRetain", alias = "get_native")]
    pub fn native_context(&self) -> Result<BorrowedHandle<'_, Context>> {
        self.0.operation("native_context", || {
            Ok(BorrowedHandle::at(self.id().backend, self.0.native()?.context()?.0))
        })
    }

    /// The device with a driver's handle, in its primary context. It equals the one that is listed.
    #[doc(alias = "make_device")]
    pub fn from_native(NativeDevice { backend, raw }: NativeDevice) -> Result<Self> {
        on_backend("from_native", backend, |_| {
            let is_it = |device: &DeviceState| Ok(device.native()?.device() == raw);
            find_device(backend, format_args!("the handle {raw}"), is_it)
        })
    }

    /// The device that works in a context.
    ///
    /// A primary context, which every HIP context is, gives the device that is listed. Any other
    /// gives a device with the same id that is not equal to it: its streams, kernels and buffers are
    /// in that context, and only copies and pinned memory cross to other devices.
    ///
    /// # Safety
    /// The handle is a live context. Unless it is a primary one, it stays alive until
    /// [`release_context`](Self::release_context) or the end of the process.
    #[doc(alias = "make_context")]
    pub unsafe fn from_context(context: impl Handle<Context>) -> Result<Self> {
        let (handle, ownership) = context.split(SEALED);
        on_backend("from_context", handle.backend(), |first| {
            let context = RawContext(handle.of(first.id.backend)?);
            if context.0 == 0 {
                refuse!(InvalidArgument, "the context is null");
            }
            // SAFETY: the caller's promise.
            let device = unsafe { first.of_context(context) }?;
            device.own_context(ownership).map(|()| Self(device))
        })
    }
}
