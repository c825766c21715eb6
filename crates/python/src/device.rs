//! `offhand.Device`, and the ways to get one.

use std::collections::BTreeMap;
use std::hash::{BuildHasher, RandomState};
use std::path::PathBuf;
use std::sync::OnceLock;

use offhand::{BackendKind, DeviceId, ErrorKind, Image, Simulation, Source, Standard};
use parking_lot::Mutex;
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::types::{PyBool, PyBytes, PyDict, PyString};

use crate::buffer::Buffer;
use crate::error::{Failure, Result};
use crate::module::Module;
use crate::stream::{Role, Stream};
use crate::value::plain;

const SEED_VARIABLE: &str = "OFFHAND_CHECK_SEED";

/// A GPU, or the CPU standing in for one. There is one object for each.
#[pyclass(frozen, module = "offhand")]
pub struct Device {
    inner: offhand::Device,
    /// Whether it checks the kernels that it runs.
    #[pyo3(get)]
    pub is_checking: bool,
    /// It is made late, since making a stream starts a GPU's context.
    default_stream: PyOnceLock<Py<Stream>>,
}

impl Device {
    pub fn of(py: Python<'_>, inner: offhand::Device) -> Result<Py<Self>> {
        static KNOWN: Mutex<Vec<Py<Device>>> = Mutex::new(Vec::new());
        let (is_checking, default_stream) = (inner.is_checking(), PyOnceLock::new());
        // Made before the lock is taken, since that can run Python's collector.
        let new = Py::new(py, Self { inner, is_checking, default_stream })?;
        let mut known = KNOWN.lock();
        if let Some(old) = known.iter().find(|old| old.get().inner == new.get().inner) {
            return Ok(old.clone_ref(py));
        }
        known.push(new.clone_ref(py));
        Ok(new)
    }

    pub fn default_stream(&self, py: Python<'_>) -> Result<&Py<Stream>> {
        self.default_stream.get_or_try_init(py, || self.open(py, Role::Default))
    }

    fn open(&self, py: Python<'_>, role: Role) -> Result<Py<Stream>> {
        Ok(Py::new(py, py.detach(|| Stream::new(&self.inner, role))?)?)
    }
}

/// The text of a string that is code. Code has a line break, a brace or a semicolon, or is one directive.
fn as_code<'a>(object: &'a Bound<'_, PyAny>) -> PyResult<Option<&'a str>> {
    let text = object.cast::<PyString>().ok().map(|text| text.to_str()).transpose()?;
    Ok(text.filter(|text| text.contains(['\n', '{', ';']) || text.starts_with('#')))
}

#[pymethods]
impl Device {
    /// Its name, such as `cuda:0`.
    #[getter]
    fn id(&self) -> String {
        self.inner.id().to_string()
    }

    /// `cuda`, `rocm` or `host`.
    #[getter]
    fn backend(&self) -> &'static str {
        self.inner.id().backend.name()
    }

    /// The product's name.
    #[getter]
    fn name(&self) -> &str {
        &self.inner.info().name
    }

    /// What its code is compiled for, such as `sm_90` or `gfx942`.
    #[getter]
    fn architecture(&self) -> &str {
        &self.inner.info().architecture
    }

    /// The size of its memory.
    #[getter]
    fn memory_bytes(&self) -> usize {
        self.inner.info().memory_bytes
    }

    /// How much of its memory no process holds.
    #[getter]
    fn free_bytes(&self, py: Python<'_>) -> Result<usize> {
        Ok(py.detach(|| self.inner.free_bytes())?)
    }

    /// The threads in a warp.
    #[getter]
    fn warp_size(&self) -> u32 {
        self.inner.info().limits.warp_size
    }

    /// The stream that takes the work that names none.
    #[getter(default_stream)]
    fn get_default_stream(&self, py: Python<'_>) -> Result<Py<Stream>> {
        Ok(self.default_stream(py)?.clone_ref(py))
    }

    /// Takes CUDA or HIP C++, as text or a file. The compiler runs when a kernel is asked for.
    #[pyo3(signature = (
        source, *, defines = None, include = Vec::new(), fast_math = false,
        line_info = false, std = "c++17", register_limit = None, options = BTreeMap::new()
    ))]
    #[expect(clippy::too_many_arguments, reason = "they are keywords")]
    fn compile(
        this: &Bound<'_, Self>,
        source: &Bound<'_, PyAny>,
        defines: Option<&Bound<'_, PyDict>>,
        include: Vec<PathBuf>,
        fast_math: bool,
        line_info: bool,
        std: &str,
        register_limit: Option<u32>,
        options: BTreeMap<String, Vec<String>>,
    ) -> Result<Module> {
        let mut source = match as_code(source)? {
            Some(text) => Source::new(text),
            None => Source::read(source.extract::<PathBuf>()?)?,
        };
        for (name, value) in defines.into_iter().flatten() {
            source = match plain(&value)?.cast::<PyBool>() {
                Ok(truth) => source.define(name.extract::<String>()?, u8::from(truth.is_true())),
                Err(_) => source.define(name.extract::<String>()?, value.str()?),
            };
        }
        let standard = match std {
            "c++17" => Standard::Cpp17,
            "c++20" => Standard::Cpp20,
            _ => {
                let message = format!("std is {std:?}; give \"c++17\" or \"c++20\"");
                return Err(Failure::new(ErrorKind::InvalidArgument, message));
            }
        };
        for (backend, options) in options {
            let backend = backend.parse()?;
            // SAFETY: the program vouches for its options.
            source = options
                .into_iter()
                .fold(source, |source, it| unsafe { source.raw_option(backend, it) });
        }
        let source = include.into_iter().fold(source, Source::include);
        let source =
            register_limit.into_iter().fold(source, Source::register_limit).line_info(line_info);
        let (source, device) = (source.fast_math(fast_math).standard(standard), &this.get().inner);
        let inner = this.py().detach(|| device.compile(source))?;
        Ok(Module { inner, device: this.clone().unbind() })
    }

    /// Loads an image: PTX, a cubin, a fat binary, an AMD code object or a bundle. It is a file, its
    /// bytes, or the text of PTX.
    fn load(this: &Bound<'_, Self>, image: &Bound<'_, PyAny>) -> Result<Module> {
        let image = match (as_code(image)?, image.cast::<PyBytes>()) {
            (Some(text), _) => Image::new(text),
            (_, Ok(bytes)) => Image::new(bytes.as_bytes()),
            _ => Image::read(image.extract::<PathBuf>()?),
        }?;
        let device = &this.get().inner;
        // SAFETY: the program vouches for its image.
        let inner = this.py().detach(|| unsafe { device.load(&image) })?;
        Ok(Module { inner, device: this.clone().unbind() })
    }

    /// A new stream; or with `native`, a `CUstream` or `hipStream_t` that outlives the result.
    #[pyo3(signature = (*, native = None))]
    fn stream(&self, py: Python<'_>, native: Option<usize>) -> Result<Py<Stream>> {
        self.open(py, native.map_or(Role::Ordinary, Role::Adopted))
    }

    /// `Stream.zeros` on the default stream.
    #[pyo3(signature = (shape, dtype, *, kind = "device"))]
    fn zeros(
        &self,
        shape: &Bound<'_, PyAny>,
        dtype: &Bound<'_, PyAny>,
        kind: &str,
    ) -> Result<Buffer> {
        Stream::zeros(self.default_stream(shape.py())?.bind(shape.py()), shape, dtype, kind)
    }

    /// `Stream.upload` on the default stream.
    #[pyo3(signature = (array, *, kind = "device"))]
    fn upload(&self, array: &Bound<'_, PyAny>, kind: &str) -> Result<Py<Buffer>> {
        Stream::upload(self.default_stream(array.py())?.bind(array.py()), array, kind)
    }

    /// `Stream.synchronize` on the default stream.
    fn synchronize(&self, py: Python<'_>) -> Result<()> {
        self.default_stream(py)?.get().synchronize(py)
    }

    fn __repr__(&self) -> String {
        let checking = if self.is_checking { ", checking" } else { "" };
        format!("<offhand.Device {}: {}{checking}>", self.id(), self.name())
    }
}

fn checking_device() -> offhand::Result<offhand::Device> {
    static DEVICE: OnceLock<offhand::Result<offhand::Device>> = OnceLock::new();
    let build = || {
        let text = std::env::var(SEED_VARIABLE).unwrap_or_default();
        let seed = match text.trim() {
            "" => RandomState::new().hash_one(()) >> 32,
            digits => digits.parse().map_err(|_| {
                let message = format!("{SEED_VARIABLE} is {text:?}; set it to a whole number");
                offhand::Error::new(ErrorKind::InvalidArgument, message)
            })?,
        };
        Ok(Simulation::new(1).checked(seed).build()?.remove(0))
    };
    DEVICE.get_or_init(build).clone()
}

/// The device with this id: `cuda:1`, `rocm` or `host`. With `check`, the CPU in checking mode.
#[pyfunction]
#[pyo3(signature = (id, *, check = false))]
pub fn device(py: Python<'_>, id: &str, check: bool) -> Result<Py<Device>> {
    if check && id.parse::<DeviceId>()? != (DeviceId { backend: BackendKind::Host, ordinal: 0 }) {
        let message = format!("checking runs on the host, and not on {id}");
        return Err(Failure::new(ErrorKind::Unsupported, message));
    }
    let find = || if check { checking_device() } else { offhand::device(id) };
    Device::of(py, py.detach(find)?)
}

/// The device that `OFFHAND_DEVICE` names, else the first GPU, else the host.
#[pyfunction]
pub fn default_device(py: Python<'_>) -> Result<Py<Device>> {
    Device::of(py, py.detach(offhand::default_device)?)
}

/// Every device that works, GPUs first.
#[pyfunction]
pub fn devices(py: Python<'_>) -> Result<Vec<Py<Device>>> {
    py.detach(offhand::devices).into_iter().map(|device| Device::of(py, device)).collect()
}

/// For each backend, `available`, `absent` or `unusable`, and why if it has no devices.
#[pyfunction]
pub fn backends(py: Python<'_>) -> BTreeMap<&'static str, (String, Option<String>)> {
    let entry = |status: offhand::BackendStatus| {
        (status.kind.name(), (format!("{:?}", status.state).to_lowercase(), status.reason))
    };
    py.detach(offhand::backends).into_iter().map(entry).collect()
}
