//! Any library's array, taken through DLPack for one call.

use std::mem::ManuallyDrop;

use offhand::dlpack::ManagedTensor;
use offhand::untyped::{AnyView, Tensor};
use offhand::{BackendKind, ErrorKind};
use pyo3::exceptions::PyTypeError;
use pyo3::intern;
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::types::{PyCapsule, PyDict, PyString};

use crate::buffer::Buffer;
use crate::error::{Failure, Result, describe};

/// The newest DLPack whose additions we know.
const NEWEST_VERSION: (u32, u32) = (1, 1);
// Values of `DLDeviceType`.
const CUDA: i32 = 2;
const ROCM: i32 = 10;
const CUDA_MANAGED: i32 = 13;

pub enum Array {
    Ours(Py<Buffer>),
    Theirs {
        tensor: Tensor,
        is_mutable: bool,
        /// It is never marked as used, so Python calls the producer's deleter when it lets go of it.
        _capsule: Py<PyAny>,
    },
}

impl Array {
    /// Work on `stream`, or on any other, follows the producer's work so far.
    pub fn take(object: &Bound<'_, PyAny>, stream: &offhand::Stream) -> Result<Self> {
        if let Ok(buffer) = object.cast_exact::<Buffer>() {
            return Ok(Self::Ours(buffer.clone().unbind()));
        }
        let exported = export(object, stream).map_err(|failure| match failure {
            Failure::Python(_) if !is_array(object) => {
                let given = describe(object);
                Failure::new(ErrorKind::ArgumentMismatch, format!("{given} is not a DLPack array"))
            }
            Failure::Python(cause) => Failure::refused(object.py(), "its export failed", cause),
            ours => ours,
        })?;
        let capsule = exported.cast::<PyCapsule>().map_err(PyErr::from)?;
        // SAFETY: a capsule of either name holds that struct, which it deletes.
        let managed = ManuallyDrop::new(unsafe {
            match capsule.is_valid_checked(Some(c"dltensor_versioned")) {
                true => ManagedTensor::from_raw(
                    capsule.pointer_checked(Some(c"dltensor_versioned"))?.as_ptr(),
                ),
                false => ManagedTensor::from_raw_legacy(
                    capsule.pointer_checked(Some(c"dltensor"))?.as_ptr(),
                ),
            }
        });
        let is_mutable = !(managed.is_legacy() && is_from_jax(object)?);
        // SAFETY: the producer was given the stream, and the capsule is kept until the work is done.
        let borrow = || unsafe { stream.borrow_dlpack(&managed) };
        // Only a GPU's driver can block here, and taking the GIL back from a busy thread is slow.
        let is_gpu = stream.dlpack_stream().is_some();
        let tensor = if is_gpu { object.py().detach(borrow) } else { borrow() }?;
        if !is_gpu && tensor.device().id().backend != BackendKind::Host {
            // The host has no stream to give, so nothing would follow a GPU library's work.
            is_on_own_gpu(object, stream)?;
        }
        Ok(Self::Theirs { tensor, is_mutable, _capsule: exported.unbind() })
    }

    pub fn tensor(&self) -> &Tensor {
        match self {
            Self::Ours(buffer) => &buffer.get().tensor,
            Self::Theirs { tensor, .. } => tensor,
        }
    }

    pub fn view(&self) -> offhand::Result<AnyView<'_>> {
        let is_mutable = !matches!(self, Self::Theirs { is_mutable: false, .. });
        let mut array = self.tensor().array();
        if array.shape.contains(&0) {
            // It is not copied to a GPU, whose kernel must not be given the host's address.
            array.address = 0;
        }
        self.tensor().part(array, is_mutable)
    }

    /// Whether another library may touch it as soon as a call returns.
    pub fn is_shared(&self) -> bool {
        match self {
            Self::Ours(buffer) => buffer.get().is_exported(),
            Self::Theirs { .. } => true,
        }
    }

    /// Whether the host may touch it, which no stream orders.
    pub fn is_on_host(&self) -> bool {
        let tensor = self.tensor();
        tensor.kind().is_host_accessible() || tensor.device().id().backend == BackendKind::Host
    }
}

pub fn is_array(object: &Bound<'_, PyAny>) -> bool {
    object.hasattr(intern!(object.py(), "__dlpack__")).unwrap_or(false)
}

/// JAX's arrays are immutable, and its capsules are of a version that cannot say so.
fn is_from_jax(object: &Bound<'_, PyAny>) -> PyResult<bool> {
    let module = object.get_type().module()?;
    Ok(matches!(module.to_str()?.split('.').next(), Some("jax" | "jaxlib")))
}

fn export<'py>(object: &Bound<'py, PyAny>, stream: &offhand::Stream) -> Result<Bound<'py, PyAny>> {
    static FOR_HOST: PyOnceLock<Py<PyDict>> = PyOnceLock::new();
    let (py, number) = (object.py(), stream_argument(object, stream)?);
    let keywords = |is_versioned: bool| {
        let keywords = PyDict::new(py);
        if is_versioned {
            keywords.set_item(intern!(py, "max_version"), NEWEST_VERSION)?;
        }
        number.map_or(Ok(()), |number| keywords.set_item(intern!(py, "stream"), number))?;
        PyResult::Ok(keywords)
    };
    let newest = match number {
        None => {
            FOR_HOST.get_or_try_init(py, || keywords(true).map(Bound::unbind))?.bind(py).clone()
        }
        Some(_) => keywords(true)?,
    };
    let name: &Bound<'_, PyString> = intern!(py, "__dlpack__");
    Ok(match object.call_method(name, (), Some(&newest)) {
        // The protocol's way to find a producer from before DLPack 1.0.
        Err(error) if error.is_instance_of::<PyTypeError>(py) => {
            object.call_method(name, (), Some(&keywords(false)?))
        }
        outcome => outcome,
    }?)
}

/// The `stream` argument of `__dlpack__`.
fn stream_argument(object: &Bound<'_, PyAny>, stream: &offhand::Stream) -> Result<Option<i64>> {
    let Some(number) = stream.dlpack_stream() else { return Ok(None) };
    Ok(is_on_own_gpu(object, stream)?.then_some(number))
}

/// False for an array in the host's memory. One on another GPU is refused.
fn is_on_own_gpu(object: &Bound<'_, PyAny>, stream: &offhand::Stream) -> Result<bool> {
    let place = object.call_method0(intern!(object.py(), "__dlpack_device__"))?;
    let ((device_type, ordinal), here) = (place.extract::<(i32, u32)>()?, stream.device().id());
    let backend = match device_type {
        CUDA | CUDA_MANAGED => BackendKind::Cuda,
        ROCM => BackendKind::Rocm,
        _ => return Ok(false),
    };
    if backend != here.backend || ordinal != here.ordinal && device_type != CUDA_MANAGED {
        let message = format!("it is on {backend}:{ordinal}, not {here}; copy it over");
        return Err(Failure::new(ErrorKind::Inaccessible, message));
    }
    Ok(true)
}
