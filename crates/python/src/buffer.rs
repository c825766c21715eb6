//! `offhand.Buffer`.

use std::ffi::CStr;
use std::sync::atomic::{AtomicBool, Ordering};

use offhand::ErrorKind;
use offhand::dlpack::{Exportable, ManagedTensor, Request};
use offhand::untyped::Tensor;
use pyo3::exceptions::{PyBufferError, PyTypeError, PyValueError};
use pyo3::prelude::*;
use pyo3::types::PyTuple;
use pyo3::{ffi, intern};

use crate::device::Device;
use crate::error::{Failure, Result};
use crate::stream::Stream;
use crate::wait;

const VERSIONED: &CStr = c"dltensor_versioned";
const LEGACY: &CStr = c"dltensor";

/// An array in a device's memory. Work on it is queued, and any DLPack consumer can share it.
#[pyclass(frozen, module = "offhand")]
pub struct Buffer {
    pub tensor: Tensor,
    /// The one that it was made on, which downloads and exports it.
    stream: Py<Stream>,
    is_exported: AtomicBool,
}

impl Buffer {
    pub fn new(tensor: Tensor, stream: &Bound<'_, Stream>) -> Self {
        Self { tensor, stream: stream.clone().unbind(), is_exported: AtomicBool::new(false) }
    }

    pub fn is_exported(&self) -> bool {
        self.is_exported.load(Ordering::Relaxed)
    }

    /// Waits, as a signal can interrupt, for the writes to it on any stream.
    fn settle(&self, py: Python<'_>) -> Result<()> {
        self.stream.get().call(py, |stream| {
            let view = self.tensor.part(self.tensor.array(), true)?;
            py.detach(|| view.follow(stream, false))?;
            wait::interruptibly(py, stream)
        })
    }
}

/// Deletes the tensor, unless a consumer has renamed the capsule to say that it has taken it.
unsafe extern "C" fn delete_unused(capsule: *mut ffi::PyObject) {
    // SAFETY: it is a capsule of ours, whose name says what it holds.
    unsafe {
        let held = |name: &CStr| {
            (ffi::PyCapsule_IsValid(capsule, name.as_ptr()) != 0)
                .then(|| ffi::PyCapsule_GetPointer(capsule, name.as_ptr()))
        };
        drop(held(VERSIONED).map(|tensor| ManagedTensor::from_raw(tensor)));
        drop(held(LEGACY).map(|tensor| ManagedTensor::from_raw_legacy(tensor)));
    }
}

#[pymethods]
impl Buffer {
    /// The device that owns its memory.
    #[getter]
    fn device(&self, py: Python<'_>) -> Result<Py<Device>> {
        Device::of(py, self.tensor.device())
    }

    /// The extents, slowest dimension first.
    #[getter]
    fn shape<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyTuple>> {
        PyTuple::new(py, self.tensor.shape())
    }

    /// The type of its elements, by NumPy's name.
    #[getter]
    fn dtype(&self) -> String {
        self.tensor.data_type().to_string()
    }

    /// The address of its first element.
    #[getter]
    fn address(&self) -> usize {
        self.tensor.array().address
    }

    fn __len__(&self) -> PyResult<usize> {
        let first = self.tensor.shape().first().copied();
        first.ok_or_else(|| PyTypeError::new_err("a buffer of no dimensions has no length"))
    }

    /// A copy as a NumPy array, once the work on it is done.
    fn download<'py>(this: &Bound<'py, Self>) -> Result<Bound<'py, PyAny>> {
        let (py, buffer) = (this.py(), this.get());
        let layout = (buffer.shape(py)?, buffer.dtype());
        let array = py.import(intern!(py, "numpy"))?.call_method1(intern!(py, "empty"), layout);
        let array = array.map_err(|cause| Failure::refused(py, "NumPy cannot hold it", cause))?;
        buffer.stream.get().copy(this, &array)?;
        Ok(array)
    }

    #[pyo3(signature = (dtype = None, copy = None))]
    fn __array__<'py>(
        this: &Bound<'py, Self>,
        dtype: Option<Bound<'py, PyAny>>,
        copy: Option<bool>,
    ) -> PyResult<Bound<'py, PyAny>> {
        if copy == Some(false) {
            return Err(PyValueError::new_err("to share a buffer, use numpy.from_dlpack"));
        }
        let array = Self::download(this)?;
        dtype.map_or(Ok(array.clone()), |dtype| array.call_method1("astype", (dtype,)))
    }

    fn __dlpack_device__(&self) -> Result<(i32, i32)> {
        Ok((&self.tensor).dlpack_device()?)
    }

    #[pyo3(signature = (*, stream = None, max_version = None, dl_device = None, copy = None))]
    fn __dlpack__<'py>(
        &self,
        py: Python<'py>,
        stream: Option<i64>,
        max_version: Option<(u32, u32)>,
        dl_device: Option<(i32, i32)>,
        copy: Option<bool>,
    ) -> PyResult<Bound<'py, PyAny>> {
        let own = self.__dlpack_device__()?;
        if copy == Some(true) || dl_device.is_some_and(|it| it.0 == own.0 && it != own) {
            return Err(PyBufferError::new_err("a buffer is shared, and never copied, by DLPack"));
        }
        let is_legacy = max_version.is_none_or(|(major, _)| major == 0);
        let request = Request::new().stream(stream);
        let request = if is_legacy { request.legacy() } else { request };
        let request =
            dl_device.map_or(request, |(device_type, _)| request.device_type(device_type));
        if stream.is_none() {
            self.settle(py)?;
        }
        let managed = self.stream.get().call(py, |ours| {
            let view = self.tensor.part(self.tensor.array(), true)?;
            // SAFETY: the consumer vouches for its stream, and later calls wait for their work.
            py.detach(|| unsafe { ours.export_dlpack(view, request) }).map_err(|error| {
                match error.kind() {
                    // What the protocol asks for.
                    ErrorKind::Unsupported => PyBufferError::new_err(error.to_string()).into(),
                    _ => error.into(),
                }
            })
        })?;
        self.is_exported.store(true, Ordering::Relaxed);
        let name = if is_legacy { LEGACY } else { VERSIONED };
        // SAFETY: the name is static, and the capsule owns the tensor.
        unsafe {
            let capsule =
                ffi::PyCapsule_New(managed.into_raw(), name.as_ptr(), Some(delete_unused));
            Bound::from_owned_ptr_or_err(py, capsule)
        }
    }

    fn __repr__(&self) -> String {
        format!("<offhand.Buffer {:?}>", self.tensor)
    }
}
