//! Our memory, described for a consumer and held until it is done.
#![allow(unsafe_code)]

use std::ffi::c_void;
use std::mem::MaybeUninit;
use std::ptr::null_mut;

use dlpark::DlpackFlags;
use dlpark::ffi::{self, DLDevice, DLDeviceType, DLManagedTensor, DLManagedTensorVersioned};
use offhand_core::refuse;

use super::{DataType, Element, MAX_RANK, ManagedTensor, Tensor, describe, handshake};
#[cfg(doc)]
use crate::Stream;
use crate::memory::Operand;
use crate::order::Mode;
use crate::process::fork;
use crate::sealed::{SEALED, Sealed};
use crate::stream::Submitter;
use crate::untyped::{AnyView, Array, data_type};
use crate::{Buffer, Result, View, ViewMut};

/// What a consumer asks for: the arguments of Python's `__dlpack__`.
///
/// ```
/// # use offhand_runtime::dlpack::{DataType, Request};
/// # let stream = offhand_host::devices()[0].stream()?;
/// let mut mask = stream.upload(&[1u8, 0, 1])?;
/// let request = Request::new().legacy().data_type(DataType::BOOL);
/// // SAFETY: only the consumer touches the buffer while it is exported.
/// assert!(unsafe { stream.export_dlpack(&mut mask, request)? }.is_legacy());
/// # Ok::<(), offhand_host::Error>(())
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Request {
    stream: Option<i64>,
    legacy: bool,
    device_type: Option<i32>,
    data_type: Option<DataType>,
}

impl Request {
    /// A versioned struct, for a consumer that names no stream.
    pub fn new() -> Self {
        Self::default()
    }

    /// The consumer's `stream` argument: its native stream, or -1 for no synchronisation.
    pub fn stream(self, stream: impl Into<Option<i64>>) -> Self {
        Self { stream: stream.into(), ..self }
    }

    /// A `DLManagedTensor`, for a consumer that gives no `max_version`. It cannot be read-only.
    pub fn legacy(self) -> Self {
        Self { legacy: true, ..self }
    }

    /// The `DLDeviceType` of the consumer's `dl_device`. Nothing is copied: pinned and managed
    /// memory can be called the CPU's, and managed memory its GPU's.
    pub fn device_type(self, device_type: i32) -> Self {
        Self { device_type: Some(device_type), ..self }
    }

    /// Describes the elements as another type of the same size.
    pub fn data_type(self, data_type: DataType) -> Self {
        Self { data_type: Some(data_type), ..self }
    }
}

/// What can be exported: a view, or a reference to a buffer or a [`Tensor`]. The export is
/// read-only unless that is mutable.
///
/// Only the unsafe [`Stream::export_dlpack`] gives the elements a second name:
///
/// ```compile_fail,E0061
/// # use offhand_runtime::dlpack::Exportable;
/// # let stream = offhand_host::devices()[0].stream().unwrap();
/// let mut buffer = stream.upload(&[1u32]).unwrap();
/// let alias = (&mut buffer).share();
/// ```
pub trait Exportable: Sized {
    /// A second name for the elements, which no borrow protects. Sealed.
    fn share(self, _: Sealed) -> Result<Tensor>;

    /// What `__dlpack_device__` returns for it: a `DLDeviceType`, and an id.
    fn dlpack_device(self) -> Result<(i32, i32)> {
        let tensor = self.share(SEALED)?;
        let device = describe::devices(tensor.storage.device.id, tensor.kind())[0];
        Ok((device.device_type.0 as i32, device.device_id))
    }
}

fn share<T: Element, const N: usize>(view: View<'_, T, N>, writable: bool) -> Result<Tensor> {
    let Operand { storage, address, shape, pitches, whole, .. } = view.operand();
    let array = Array { address, data_type: data_type::of::<T>()?, shape, pitches };
    AnyView::new(array, array.measure()?, (storage, None), whole, writable).alias()
}

macro_rules! exportable {
    ($([$($generics:tt)*] $type:ty, |$this:ident| $share:expr;)*) => {$(
        impl<$($generics)*> Exportable for $type {
            fn share(self, _: Sealed) -> Result<Tensor> {
                let $this = self;
                $share
            }
        }
    )*};
}

exportable! {
    [T: Element, const N: usize] View<'_, T, N>, |view| share(view, false);
    [T: Element, const N: usize] ViewMut<'_, T, N>, |view| share(view.view(), true);
    [T: Element, const N: usize] &Buffer<T, N>, |buffer| share(buffer.view(), false);
    [T: Element, const N: usize] &mut Buffer<T, N>, |buffer| share(buffer.view(), true);
    [] &Tensor, |tensor| tensor.part(tensor.array(), false)?.alias();
    [] &mut Tensor, |tensor| tensor.all().alias();
    [] AnyView<'_>, |view| view.alias();
}

impl Submitter<'_> {
    /// # Safety
    /// As for [`Stream::export_dlpack`].
    pub(super) unsafe fn export(
        self,
        mut tensor: Tensor,
        request: Request,
    ) -> Result<ManagedTensor> {
        request.data_type.map_or(Ok(()), |data_type| tensor.reinterpret(data_type))?;
        if request.legacy && !tensor.writable {
            refuse!(Unsupported, "a legacy DLPack struct cannot say that it is read-only");
        }
        let strides = describe::strides(&tensor.array())?;
        let device = choose_device(&tensor, request.device_type)?;
        let (owner, kind) = (tensor.storage.device, tensor.kind());
        let consumer = handshake::consumer(device.device_type, kind, request.stream)?;

        let mode = if tensor.writable { Mode::Update } else { Mode::Read };
        // SAFETY: the caller vouches for the consumer's stream.
        unsafe { consumer.follow(self, owner, &tensor.all().operand, mode) }?;
        Ok(Export::publish(tensor, strides, device, request.legacy))
    }
}

fn choose_device(tensor: &Tensor, wanted: Option<i32>) -> Result<DLDevice> {
    let (owner, kind) = (tensor.storage.device.id, tensor.kind());
    let devices = describe::devices(owner, kind);
    let wanted = wanted.map_or(devices[0].device_type, |code| DLDeviceType(code as u32));
    let Some(device) = devices.into_iter().find(|device| device.device_type == wanted) else {
        let wanted = describe::name(wanted);
        refuse!(Unsupported, "{kind:?} memory of {owner} cannot be {wanted} without a copy");
    };
    Ok(device)
}

/// Everything that the consumer's pointer keeps alive.
struct Export {
    legacy: MaybeUninit<DLManagedTensor>,
    versioned: MaybeUninit<DLManagedTensorVersioned>,
    shape: [i64; MAX_RANK],
    strides: [i64; MAX_RANK],
    tensor: Tensor,
}

impl Export {
    fn publish(
        tensor: Tensor,
        strides: [i64; MAX_RANK],
        device: DLDevice,
        is_legacy: bool,
    ) -> ManagedTensor {
        let DataType { code, bits, lanes } = tensor.data_type;
        let dtype = ffi::DLDataType { code: ffi::DLDataTypeCode(code), bits, lanes };
        let data =
            if tensor.measure.reach_bytes == 0 { null_mut() } else { tensor.address as *mut _ };
        let flags = if tensor.writable { DlpackFlags::empty() } else { DlpackFlags::READ_ONLY };
        let (ndim, shape) = (tensor.rank as i32, tensor.shape.map(|extent| extent as i64));
        let (legacy, versioned) = (MaybeUninit::uninit(), MaybeUninit::uninit());
        let export = Box::into_raw(Box::new(Self { legacy, versioned, shape, strides, tensor }));

        // SAFETY: the box is ours alone until the struct in it is returned, and its deleter frees it.
        unsafe {
            let (shape, strides) = (&raw mut (*export).shape, &raw mut (*export).strides);
            let (shape, strides, manager_ctx) = (shape.cast(), strides.cast(), export.cast());
            // Many consumers ignore `byte_offset`.
            let dl_tensor =
                ffi::DLTensor { data, device, ndim, dtype, shape, strides, byte_offset: 0 };
            if is_legacy {
                let deleter = Some(delete_legacy as _);
                (*export).legacy.write(DLManagedTensor { dl_tensor, manager_ctx, deleter });
                return ManagedTensor::from_raw_legacy((&raw mut (*export).legacy).cast());
            }
            let (major, minor) = (ffi::DLPACK_MAJOR_VERSION, ffi::DLPACK_MINOR_VERSION);
            (*export).versioned.write(DLManagedTensorVersioned {
                version: ffi::DLPackVersion { major, minor },
                manager_ctx,
                deleter: Some(delete_versioned),
                flags,
                dl_tensor,
            });
            ManagedTensor::from_raw((&raw mut (*export).versioned).cast())
        }
    }

    /// # Safety
    /// `context` is from [`publish`](Self::publish), and is not used again.
    unsafe fn delete(context: *mut c_void) {
        // SAFETY: the caller's promise.
        let Self { tensor, .. } = *unsafe { Box::from_raw(context.cast::<Self>()) };
        if tensor.storage.device.is_host() || tensor.measure.reach_bytes == 0 || fork::in_child() {
            return;
        }
        tensor.storage.device.hold_returned(Box::new(tensor));
    }
}

unsafe extern "C" fn delete_legacy(managed: *mut DLManagedTensor) {
    if !managed.is_null() {
        // SAFETY: the consumer deletes a struct of ours, once.
        unsafe { Export::delete((*managed).manager_ctx) }
    }
}

unsafe extern "C" fn delete_versioned(managed: *mut DLManagedTensorVersioned) {
    if !managed.is_null() {
        // SAFETY: the consumer deletes a struct of ours, once.
        unsafe { Export::delete((*managed).manager_ctx) }
    }
}
