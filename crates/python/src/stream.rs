//! `offhand.Stream`.

use std::sync::atomic::{AtomicUsize, Ordering};

use offhand::interop::BorrowedHandle;
use offhand::untyped::{DataType, Tensor};
use offhand::{ErrorKind, MemoryKind, Type};
use parking_lot::Mutex;
use pyo3::exceptions::PyException;
use pyo3::intern;
use pyo3::prelude::*;

use crate::array::Array;
use crate::buffer::Buffer;
use crate::device::Device;
use crate::error::{Failure, Result};
use crate::{value, wait};

static FAILURES_RAISED: AtomicUsize = AtomicUsize::new(0);

/// How many failures of queued work have been raised, on any stream. That work has ended.
pub fn failures_raised() -> usize {
    FAILURES_RAISED.load(Ordering::Acquire)
}

/// A queue of work on one device. Offhand orders any two uses of the same memory of which one
/// writes, whichever streams they are on. A failure is raised once, and then the stream works again.
#[pyclass(frozen, module = "offhand")]
pub struct Stream {
    /// The runtime's streams fail for good, so this one is replaced then.
    current: Mutex<offhand::Stream>,
    role: Role,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Role {
    /// It takes the work that names no stream.
    Default,
    Ordinary,
    /// Another library's stream, by its handle.
    Adopted(usize),
}

impl Role {
    fn open(self, device: &offhand::Device) -> offhand::Result<offhand::Stream> {
        let Self::Adopted(handle) = self else { return device.stream() };
        // SAFETY: the program vouches for the handle.
        unsafe { device.adopt_stream(BorrowedHandle::new(device.id().backend, handle as *mut ())) }
    }
}

impl Stream {
    pub fn new(device: &offhand::Device, role: Role) -> offhand::Result<Self> {
        Ok(Self { current: Mutex::new(role.open(device)?), role })
    }

    /// Runs one call, which leaves the stream fit for the next.
    #[inline]
    pub fn call<R>(
        &self,
        py: Python<'_>,
        body: impl FnOnce(&offhand::Stream) -> Result<R>,
    ) -> Result<R> {
        let stream = self.current.lock().clone();
        let outcome = body(&stream).map_err(|failure| self.recover(py, &stream, failure));
        wait::release_finished(py);
        outcome
    }

    /// Gives what to raise: the failure of the stream's work if there is one, since it came first.
    #[cold]
    fn recover(&self, py: Python<'_>, stream: &offhand::Stream, failure: Failure) -> Failure {
        let (failure, is_spent) = match (failure, stream.is_idle()) {
            (Failure::Ours(..), Err(own)) => {
                // A failed stream skips its work, so this wait is only for what had begun.
                _ = py.detach(|| stream.synchronize());
                FAILURES_RAISED.fetch_add(1, Ordering::Release);
                (own.into(), true)
            }
            // An interrupted kernel may never end.
            (Failure::Python(raised), Ok(false)) => {
                let is_interrupt = !raised.is_instance_of::<PyException>(py);
                (raised.into(), is_interrupt && self.role == Role::Default)
            }
            (failure, _) => (failure, false),
        };
        // A device that is lost has no new stream, and the old one says why.
        if is_spent && let Ok(fresh) = py.detach(|| self.role.open(&stream.device())) {
            let mut current = self.current.lock();
            if *current == *stream {
                *current = fresh;
            }
        }
        failure
    }

    /// Whether a call must wait for its work on this array. Another library's later work is in
    /// order without that only if the stream is that library's own.
    pub fn must_wait_for(&self, array: &Array) -> bool {
        array.is_shared() && (array.is_on_host() || !matches!(self.role, Role::Adopted(_)))
    }

    /// Runs `work`, which writes the last of the arrays, and waits for it if they need that.
    fn work_on<const N: usize>(
        &self,
        py: Python<'_>,
        stream: &offhand::Stream,
        arrays: [Array; N],
        work: impl Fn(&[Array; N]) -> offhand::Result<()> + Sync,
    ) -> Result<()> {
        let must_wait = arrays.iter().any(|array| self.must_wait_for(array));
        let finish = || {
            // Only the work ahead of it can be endless, so only that wait looks for signals.
            for (index, array) in arrays.iter().enumerate() {
                if matches!(array, Array::Ours(_)) || wait::has_abandoned_work() {
                    let view = array.view()?;
                    py.detach(|| view.follow(stream, index + 1 == N))?;
                }
            }
            wait::interruptibly(py, stream)?;
            Ok(py.detach(|| work(&arrays).and_then(|()| stream.synchronize()))?)
        };
        let outcome = if must_wait { finish() } else { py.detach(|| Ok(work(&arrays)?)) };
        if outcome.is_err() || !must_wait {
            wait::hold(py, stream, arrays.into_iter());
        }
        outcome
    }

    fn copy_between(&self, py: Python<'_>, on: &offhand::Stream, arrays: [Array; 2]) -> Result<()> {
        // SAFETY: the call waits for arrays that the host can see.
        self.work_on(py, on, arrays, |[from, to]| unsafe {
            from.view()?.queue_copy(&to.view()?, on)
        })
    }
}

fn memory_kind(name: &str) -> Result<MemoryKind> {
    let kinds = [MemoryKind::Device, MemoryKind::Pinned, MemoryKind::Managed];
    kinds.into_iter().find(|kind| format!("{kind:?}").to_lowercase() == name).ok_or_else(|| {
        let message = format!("the kind is {name:?}; give \"device\", \"pinned\" or \"managed\"");
        Failure::new(ErrorKind::InvalidArgument, message)
    })
}

/// A type by its name, or NumPy's, JAX's or PyTorch's object for it.
pub fn data_type(dtype: &Bound<'_, PyAny>) -> Result<DataType> {
    let name =
        dtype.getattr_opt(intern!(dtype.py(), "__name__"))?.unwrap_or(dtype.clone()).str()?;
    Ok(name.to_str()?.trim_start_matches("torch.").parse()?)
}

#[pymethods]
impl Stream {
    /// The device that it runs on.
    #[getter]
    fn device(&self, py: Python<'_>) -> Result<Py<Device>> {
        let device = self.current.lock().device();
        Device::of(py, device)
    }

    /// Its `CUstream` or `hipStream_t`, until its work fails.
    #[getter]
    fn native(&self, py: Python<'_>) -> Result<usize> {
        self.call(py, |stream| Ok(stream.native()?.as_ptr::<()>().addr()))
    }

    /// Waits for the work queued so far, and raises its failure.
    pub fn synchronize(&self, py: Python<'_>) -> Result<()> {
        self.call(py, |stream| wait::interruptibly(py, stream))
    }

    /// Whether the work queued so far has finished. It raises that work's failure.
    fn is_idle(&self, py: Python<'_>) -> Result<bool> {
        self.call(py, |stream| Ok(stream.is_idle()?))
    }

    /// A new buffer of zeros.
    #[pyo3(signature = (shape, dtype, *, kind = "device"))]
    pub fn zeros(
        this: &Bound<'_, Self>,
        shape: &Bound<'_, PyAny>,
        dtype: &Bound<'_, PyAny>,
        kind: &str,
    ) -> Result<Buffer> {
        let (shape, data_type) = (value::extents(shape, "shape")?, data_type(dtype)?);
        let (py, kind) = (this.py(), memory_kind(kind)?.into());
        this.get().call(py, |stream| {
            // SAFETY: it is zeroed.
            let allocate = || unsafe { Tensor::allocate(stream, kind, data_type, &shape, true) };
            Ok(Buffer::new(py.detach(allocate)?, this))
        })
    }

    /// A new buffer with a copy of any DLPack array.
    #[pyo3(signature = (array, *, kind = "device"))]
    pub fn upload(
        this: &Bound<'_, Self>,
        array: &Bound<'_, PyAny>,
        kind: &str,
    ) -> Result<Py<Buffer>> {
        let (py, kind) = (this.py(), memory_kind(kind)?.into());
        this.get().call(py, |stream| {
            let source = Array::take(array, stream).map_err(|it| it.about("the source: "))?;
            let (data_type, shape) = (source.tensor().data_type(), source.tensor().shape());
            // SAFETY: the copy writes all of it.
            let allocate = || unsafe { Tensor::allocate(stream, kind, data_type, shape, false) };
            let buffer = Py::new(py, Buffer::new(py.detach(allocate)?, this))?;
            this.get().copy_between(py, stream, [source, Array::Ours(buffer.clone_ref(py))])?;
            Ok(buffer)
        })
    }

    /// Copies between two arrays of the same type and shape, at any strides that are not negative.
    pub fn copy(&self, source: &Bound<'_, PyAny>, destination: &Bound<'_, PyAny>) -> Result<()> {
        self.call(source.py(), |stream| {
            let from = Array::take(source, stream).map_err(|it| it.about("the source: "))?;
            let to =
                Array::take(destination, stream).map_err(|it| it.about("the destination: "))?;
            self.copy_between(source.py(), stream, [from, to])
        })
    }

    /// Sets each element of an array to a number.
    fn fill(&self, destination: &Bound<'_, PyAny>, value: &Bound<'_, PyAny>) -> Result<()> {
        self.call(value.py(), |stream| {
            let to =
                Array::take(destination, stream).map_err(|it| it.about("the destination: "))?;
            let data_type = to.tensor().data_type();
            let bytes = match (data_type.scalar(), data_type.part()) {
                (Some(scalar), _) => value::number(value, Type::Scalar(scalar)),
                (_, Some(part))
                    if matches!(data_type, DataType::COMPLEX64 | DataType::COMPLEX128) =>
                {
                    value::complex(value, Type::Scalar(part))
                }
                (_, Some(part)) => {
                    value::numbers(value, Type::Scalar(part), data_type.bytes()? / part.bytes())
                }
                _ => Err(Failure::new(ErrorKind::Unsupported, "no number has that type")),
            };
            let bytes = bytes.map_err(|it| it.about(&format!("the value is {data_type}, but ")))?;
            // SAFETY: the call waits for an array that the host can see.
            self.work_on(value.py(), stream, [to], |[to]| unsafe {
                to.view()?.fill(&bytes, stream)
            })
        })
    }

    fn __repr__(&self) -> String {
        format!("<offhand.{:?}>", self.current.lock())
    }
}
