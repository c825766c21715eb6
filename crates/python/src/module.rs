//! `offhand.Module` and `offhand.Kernel`.

use std::sync::atomic::{AtomicUsize, Ordering};

use offhand::untyped::Tensor;
use pyo3::prelude::*;

use crate::buffer::Buffer;
use crate::device::Device;
use crate::error::Result;
use crate::habit::Habits;
use crate::launch::Launch;
use crate::stream::{data_type, failures_raised};

/// The kernels and variables of a source file or an image, on one device.
#[pyclass(frozen, module = "offhand")]
pub struct Module {
    pub inner: offhand::Module,
    /// The device that it is for.
    #[pyo3(get)]
    pub device: Py<Device>,
}

#[pymethods]
impl Module {
    /// A kernel, by its name in C++: `saxpy`, `blas::scale<float, 4>`. The first call compiles it.
    fn kernel(&self, py: Python<'_>, name: String) -> Result<Kernel> {
        Ok(self.kernels(py, vec![name])?.remove(0))
    }

    /// Several kernels from one run of the compiler, as templates that share variables must be.
    fn kernels(&self, py: Python<'_>, names: Vec<String>) -> Result<Vec<Kernel>> {
        let wrap = |inner| Kernel {
            inner,
            device: self.device.clone_ref(py),
            habits: Habits::default(),
            failures_seen: AtomicUsize::new(0),
        };
        Ok(py.detach(|| self.inner.kernels(names))?.into_iter().map(wrap).collect())
    }

    /// A `__device__` or `__constant__` variable, as a flat buffer.
    fn variable(&self, name: &str, dtype: &Bound<'_, PyAny>) -> Result<Buffer> {
        let (py, data_type) = (dtype.py(), data_type(dtype)?);
        // SAFETY: Python has no typed handle to a variable.
        let tensor = py.detach(|| unsafe { Tensor::of_variable(&self.inner, name, data_type) })?;
        Ok(Buffer::new(tensor, self.device.get().default_stream(py)?.bind(py)))
    }

    fn __repr__(&self) -> String {
        format!("<offhand.{:?}>", self.inner)
    }
}

/// A compiled kernel. `kernel[grid, block](arguments)` launches it; a third item is the bytes of
/// dynamic shared memory, and a fourth the stream.
#[pyclass(frozen, mapping, module = "offhand")]
pub struct Kernel {
    pub inner: offhand::Kernel,
    /// The device that it is for.
    #[pyo3(get)]
    pub device: Py<Device>,
    pub habits: Habits,
    failures_seen: AtomicUsize,
}

impl Kernel {
    /// Keeps a failure that has been raised from coming back through the module's variables.
    pub fn outlive_failures(&self) {
        let raised = failures_raised();
        if self.failures_seen.load(Ordering::Acquire) != raised {
            self.inner.accept_variables();
            self.failures_seen.store(raised, Ordering::Release);
        }
    }
}

#[pymethods]
impl Kernel {
    /// The name that it was asked for by.
    #[getter]
    fn name(&self) -> &str {
        self.inner.name()
    }

    /// The type of each parameter: in C++, or as far as an image tells.
    #[getter]
    fn parameters(&self) -> Vec<String> {
        self.inner.parameters().iter().map(ToString::to_string).collect()
    }

    /// The registers that each of its threads uses on a GPU.
    #[getter]
    fn registers(&self) -> Result<u32> {
        Ok(self.inner.registers()?)
    }

    /// How many blocks of this many threads the device runs at once: the most in a cooperative launch.
    #[pyo3(signature = (threads, shared_bytes = 0))]
    fn resident_blocks(&self, threads: u32, shared_bytes: usize) -> Result<u32> {
        Ok(self.inner.resident_blocks(threads, shared_bytes)?)
    }

    fn __getitem__(this: &Bound<'_, Self>, key: &Bound<'_, PyAny>) -> Result<Launch> {
        Launch::new(this, key)
    }

    fn __repr__(&self) -> String {
        format!("<offhand.Kernel {} on {}>", self.inner, self.inner.device().id())
    }
}
