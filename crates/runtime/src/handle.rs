//! A driver's handles, marked with their backend and with who destroys them.

use std::fmt;
use std::marker::PhantomData;

use offhand_core::{BackendKind, refuse};

use crate::Result;
use crate::sealed::Sealed;

/// The kind of handle that is a `CUcontext` or a `hipCtx_t`.
///
/// ```
/// # use offhand_host::interop::{BorrowedHandle, Context};
/// # let device = offhand_host::devices().remove(0);
/// let context: Result<BorrowedHandle<Context>, _> = device.native_context();
/// assert!(context.is_err(), "the host has no handles");
/// ```
#[derive(Debug)]
pub enum Context {}

/// The kind of handle that is an address from `cuMemAlloc`, `hipMalloc` or their like.
///
/// ```
/// # use offhand_host::interop::{BorrowedHandle, Memory};
/// let device_pointer = 0x7f00_0000_0000u64;
/// let memory = BorrowedHandle::<Memory>::cuda(device_pointer as *mut f32);
/// assert_eq!(memory.as_ptr::<u8>() as u64, device_pointer);
/// ```
#[derive(Debug)]
pub enum Memory {}

fn require(have: BackendKind, want: BackendKind) -> Result<()> {
    if have != want {
        refuse!(InvalidArgument, "the handle is of the {have} backend, not of {want}");
    }
    Ok(())
}

/// A `CUdevice` or a `hipDevice_t`. Nobody owns one.
///
/// ```
/// use offhand_host::interop::NativeDevice;
///
/// assert_eq!(NativeDevice::hip(1).as_hip()?, 1);
/// assert!(NativeDevice::hip(1).as_cuda().is_err());
/// # Ok::<(), offhand_host::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct NativeDevice {
    /// Whose it is.
    pub backend: BackendKind,
    /// The driver's number.
    pub raw: i32,
}

impl NativeDevice {
    /// A `CUdevice`, or an ordinal of the CUDA runtime.
    pub fn cuda(raw: i32) -> Self {
        Self { backend: BackendKind::Cuda, raw }
    }

    /// A `hipDevice_t` of an AMD GPU.
    pub fn hip(raw: i32) -> Self {
        Self { backend: BackendKind::Rocm, raw }
    }

    /// The `CUdevice`, or an error on another backend.
    pub fn as_cuda(self) -> Result<i32> {
        require(self.backend, BackendKind::Cuda).map(|()| self.raw)
    }

    /// The `hipDevice_t`, or an error on another backend.
    pub fn as_hip(self) -> Result<i32> {
        require(self.backend, BackendKind::Rocm).map(|()| self.raw)
    }
}

/// A driver's object that its holder must not destroy. One that Offhand gives lives for `'a`; one
/// that Offhand is given stays the caller's.
///
/// `K` is [`Context`], [`Memory`], or the type that the object is to Offhand: `Stream`, `Event`,
/// `Module` or `Kernel`. The pointer converts to any binding's own type, such as cudarc's `CUstream`.
///
/// ```
/// use offhand_host::{Stream, interop::BorrowedHandle};
///
/// let default_stream = BorrowedHandle::<Stream>::cuda(std::ptr::null_mut::<()>());
/// assert!(default_stream.as_cuda::<()>()?.is_null());
/// assert!(default_stream.as_hip::<()>().is_err());
/// # Ok::<(), offhand_host::Error>(())
/// ```
///
/// It cannot outlive what it came from:
///
/// ```compile_fail,E0505
/// # let stream = offhand_host::devices()[0].stream().unwrap();
/// let handle = stream.native().unwrap();
/// drop(stream);
/// handle.as_ptr::<()>();
/// ```
pub struct BorrowedHandle<'a, K> {
    backend: BackendKind,
    raw: usize,
    lender: PhantomData<fn() -> (&'a (), K)>,
}

impl<K> BorrowedHandle<'_, K> {
    /// A handle of any backend. Nothing is checked until it is adopted.
    pub fn new<T>(backend: BackendKind, raw: *mut T) -> Self {
        Self::at(backend, raw as usize)
    }

    /// A handle of the CUDA driver or runtime.
    pub fn cuda<T>(raw: *mut T) -> Self {
        Self::new(BackendKind::Cuda, raw)
    }

    /// A handle of HIP on an AMD GPU.
    pub fn hip<T>(raw: *mut T) -> Self {
        Self::new(BackendKind::Rocm, raw)
    }

    pub(crate) fn at(backend: BackendKind, raw: usize) -> Self {
        Self { backend, raw, lender: PhantomData }
    }

    /// Whose it is.
    pub fn backend(self) -> BackendKind {
        self.backend
    }

    /// The handle, whatever its backend.
    pub fn as_ptr<T>(self) -> *mut T {
        self.raw as *mut T
    }

    /// The CUDA handle, or an error on another backend.
    pub fn as_cuda<T>(self) -> Result<*mut T> {
        self.of(BackendKind::Cuda).map(|_| self.as_ptr())
    }

    /// The HIP handle, or an error on another backend.
    pub fn as_hip<T>(self) -> Result<*mut T> {
        self.of(BackendKind::Rocm).map(|_| self.as_ptr())
    }

    pub(crate) fn of(self, backend: BackendKind) -> Result<usize> {
        require(self.backend, backend).map(|()| self.raw)
    }

    /// Hands the object over: whatever adopts it destroys it, through the driver.
    pub fn into_owned(self) -> OwnedHandle<K> {
        OwnedHandle(BorrowedHandle::at(self.backend, self.raw), Ownership::Driver)
    }

    /// Hands over a value that keeps the object alive, such as cudarc's `Arc<CudaStream>`. Whatever
    /// adopts the object drops that value, on another thread, when its work is done.
    pub fn owned_by(self, owner: impl Send + 'static) -> OwnedHandle<K> {
        OwnedHandle(BorrowedHandle::at(self.backend, self.raw), Ownership::Value(Box::new(owner)))
    }
}

impl<K> Clone for BorrowedHandle<'_, K> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<K> Copy for BorrowedHandle<'_, K> {}

impl<K> PartialEq for BorrowedHandle<'_, K> {
    fn eq(&self, other: &Self) -> bool {
        (self.backend, self.raw) == (other.backend, other.raw)
    }
}

impl<K> Eq for BorrowedHandle<'_, K> {}

impl<K> fmt::Debug for BorrowedHandle<'_, K> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "BorrowedHandle({:#x} of {})", self.raw, self.backend)
    }
}

/// A driver's object on its way to Offhand, which gives it back once it is no longer used.
///
/// If it is not adopted, or that is refused, the object is not destroyed. A value from
/// [`owned_by`](BorrowedHandle::owned_by) is dropped.
///
/// ```
/// use std::sync::Arc;
/// use offhand_host::{Stream, interop::BorrowedHandle};
///
/// let owner = Arc::new(());
/// let handle = BorrowedHandle::<Stream>::hip(std::ptr::null_mut::<()>()).owned_by(owner.clone());
/// assert_eq!(Arc::strong_count(&owner), 2);
/// ```
#[must_use = "nothing is handed over until it is adopted"]
pub struct OwnedHandle<K>(BorrowedHandle<'static, K>, Ownership);

impl<K> fmt::Debug for OwnedHandle<K> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "OwnedHandle({:#x} of {})", self.0.raw, self.0.backend)
    }
}

/// What can be adopted: a [`BorrowedHandle`] or an [`OwnedHandle`].
pub trait Handle<K> {
    /// The object, and how to give it back. Sealed.
    fn split(self, _: Sealed) -> (BorrowedHandle<'static, K>, Ownership);
}

impl<K> Handle<K> for BorrowedHandle<'_, K> {
    fn split(self, _: Sealed) -> (BorrowedHandle<'static, K>, Ownership) {
        (BorrowedHandle::at(self.backend, self.raw), Ownership::Borrowed)
    }
}

impl<K> Handle<K> for OwnedHandle<K> {
    fn split(self, _: Sealed) -> (BorrowedHandle<'static, K>, Ownership) {
        (self.0, self.1)
    }
}

/// How an object is given back.
#[derive(Default)]
pub enum Ownership {
    /// It is not: it is someone else's.
    #[default]
    Borrowed,
    /// By the driver's call that destroys it.
    Driver,
    /// By dropping this.
    Value(Box<dyn Send>),
}

impl Ownership {
    pub(crate) fn release(self, destroy: impl FnOnce() -> Result<()>) -> Result<()> {
        if matches!(self, Self::Driver) { destroy() } else { Ok(()) }
    }
}
