//! Memory that is shared with a module's kernels, or with another process.
#![allow(unsafe_code)]

use offhand_core::refuse;

use super::{AnyView, Array, DataType, Tensor};
use crate::access::ipc;
use crate::memory::SharedStorage;
use crate::{Device, IpcExport, Module, Parameter, Result};

impl Tensor {
    /// [`Module::variable`]. Any number of tensors may name one variable.
    ///
    /// # Safety
    /// No [`Variable`](crate::Variable) for it is in use while the tensor is.
    pub unsafe fn of_variable(module: &Module, name: &str, data_type: DataType) -> Result<Self> {
        module.device().0.operation("variable", || {
            let (storage, range, declared) = module.find_variable(name.trim())?.into_parts();
            let (bytes, each) = (range.len(), data_type.bytes()?);
            // As through a pointer, a struct may be taken as a row of numbers.
            let fits =
                |it: &Parameter| data_type.fits(&[it.element.bytes().unwrap_or(0) / each], it);
            if let Some(pointer) = declared.filter(|pointer| !fits(pointer)) {
                let element = pointer.type_name.strip_suffix('*').unwrap_or(&pointer.type_name);
                refuse!(
                    ArgumentMismatch,
                    "{name} holds {element}, but was asked for as {data_type}"
                );
            }
            if !bytes.is_multiple_of(each) {
                refuse!(
                    ArgumentMismatch,
                    Figures::Multiple { value: bytes, of: each },
                    "the {bytes} bytes of {name} are no whole number of {data_type}"
                );
            }
            Self::flat(storage, range.start, data_type, bytes / each)
        })
    }

    /// [`Device::open_ipc`].
    ///
    /// # Safety
    /// As for that.
    pub unsafe fn open_ipc(device: &Device, handle: &[u8], data_type: DataType) -> Result<Self> {
        device.0.operation("open_ipc", || {
            let (storage, address, len) =
                ipc::open_elements(device.0, handle, data_type.element()?)?;
            Self::flat(storage, address, data_type, len)
        })
    }

    fn flat(
        storage: SharedStorage,
        address: usize,
        data_type: DataType,
        len: usize,
    ) -> Result<Self> {
        let array = Array { address, data_type, shape: &[len], pitches: &[data_type.bytes()?] };
        // SAFETY: both callers found these elements in the storage, which holds them.
        array.measure().map(|measure| unsafe { Self::new(storage, array, measure) })
    }
}

impl AnyView<'_> {
    /// [`View::export`](crate::View::export).
    ///
    /// # Safety
    /// As for that.
    pub unsafe fn export(&self) -> Result<IpcExport> {
        ipc::export(&self.operand, self.array().is_packed())
    }
}
