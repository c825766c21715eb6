//! `kernel[grid, block](...)`.

use std::time::Instant;

use offhand::untyped::{AnyArguments, AnyPacker, AnyView, Mirror};
use offhand::{ErrorKind, Passing};
use pyo3::prelude::*;
use pyo3::types::PyTuple;

use crate::error::{Failure, Result};
use crate::habit::Likeness;
use crate::module::Kernel;
use crate::stream::Stream;
use crate::turn::Turn;
use crate::value::{Value, extents};
use crate::wait;

/// A kernel with its grid and block. Calling it with the kernel's arguments launches it.
#[pyclass(frozen, module = "offhand")]
pub struct Launch {
    kernel: Py<Kernel>,
    shape: offhand::Launch,
    threads: usize,
    stream: Py<Stream>,
}

fn invalid<T>(message: impl Into<String>) -> Result<T> {
    Err(Failure::new(ErrorKind::InvalidLaunch, message))
}

fn xyz(object: &Bound<'_, PyAny>, what: &str) -> Result<[usize; 3]> {
    match extents(object, what)?[..] {
        [x] => Ok([x, 1, 1]),
        [x, y] => Ok([x, y, 1]),
        [x, y, z] => Ok([x, y, z]),
        _ => invalid(format!("the {what} is {object}, which is not of 1, 2 or 3 dimensions")),
    }
}

impl Launch {
    pub fn new(kernel: &Bound<'_, Kernel>, key: &Bound<'_, PyAny>) -> Result<Self> {
        const FORM: &str = "write kernel[grid, block], which shared bytes and a stream may follow";
        let Some(items) = key.cast::<PyTuple>().ok().filter(|it| (2..=4).contains(&it.len()))
        else {
            return invalid(FORM);
        };
        let (grid, block) = (xyz(&items.get_item(0)?, "grid")?, xyz(&items.get_item(1)?, "block")?);
        let mut rest = items.iter().skip(2);
        let Ok(shared_bytes) = rest.next().map_or(Ok(0), |bytes| bytes.extract()) else {
            return invalid(FORM);
        };
        let stream = match rest.next().map(Bound::cast_into::<Stream>) {
            None => kernel.get().device.get().default_stream(key.py())?.clone_ref(key.py()),
            Some(Ok(stream)) => stream.unbind(),
            Some(Err(_)) => return invalid(FORM),
        };
        Ok(Self {
            kernel: kernel.clone().unbind(),
            shape: offhand::Launch::new(grid, block).shared_bytes(shared_bytes),
            threads: grid.into_iter().chain(block).fold(1, usize::saturating_mul),
            stream,
        })
    }

    fn reshaped(&self, py: Python<'_>, shape: offhand::Launch) -> Self {
        let (kernel, stream) = (self.kernel.clone_ref(py), self.stream.clone_ref(py));
        Self { kernel, shape, threads: self.threads, stream }
    }

    /// Queues the kernel, with the mirror's copies in place of the arrays that need them.
    fn queue<'a>(
        &'a self,
        stream: &offhand::Stream,
        values: &'a [Value],
        mirror: Option<&'a Mirror>,
    ) -> offhand::Result<()> {
        let pack = |mut packer: AnyPacker<'_, 'a>| {
            values.iter().try_for_each(|value| match value {
                Value::Bytes(bytes) => packer.bytes(bytes),
                Value::Null => packer.null(),
                Value::Array(array) => match (array.view()?, mirror) {
                    (view, Some(mirror)) if view.needs_mirror(&stream.device()) => {
                        packer.view(&mirror.view(&view)?)
                    }
                    (view, _) => packer.view(&view),
                },
            })
        };
        self.kernel.get().outlive_failures();
        // SAFETY: the program vouches for its kernel, and the call waits for what the host can see.
        unsafe {
            stream.launch(&self.kernel.get().inner, self.shape, AnyArguments(values.len(), pack))
        }
    }

    /// Returns whether the kernel has finished.
    fn run(&self, py: Python<'_>, stream: &offhand::Stream, values: &[Value]) -> Result<bool> {
        let (kernel, device) = (self.kernel.get(), stream.device());
        let (mut far, mut must_wait) = (Vec::new(), kernel.device.get().is_checking);
        for (value, parameter) in values.iter().zip(kernel.inner.parameters()) {
            let Some(array) = value.array() else { continue };
            must_wait |= self.stream.get().must_wait_for(array);
            let view = array.view()?;
            if view.needs_mirror(&device) {
                far.push((view, view.is_writable() && parameter.passing != Passing::ConstPointer));
            }
        }
        if !far.is_empty() {
            self.run_mirrored(py, stream, values, &far)?;
        } else if must_wait {
            self.run_and_wait(py, stream, values)?;
        } else {
            py.detach(|| self.queue(stream, values, None))?;
        }
        Ok(must_wait || !far.is_empty())
    }

    /// `far` has the arrays that need a mirror, and whether the kernel may write each.
    fn run_mirrored(
        &self,
        py: Python<'_>,
        stream: &offhand::Stream,
        values: &[Value],
        far: &[(AnyView<'_>, bool)],
    ) -> Result<()> {
        // A copy of host memory may wait for its turn in the driver, deaf to signals.
        wait::interruptibly(py, stream)?;
        let _turn = Turn::take(py, far)?;
        let mirror = py.detach(|| {
            let views: Vec<_> = far.iter().map(|&(view, _)| view).collect();
            // SAFETY: the arrays are packed, and the call waits.
            let mirror = unsafe { Mirror::upload(stream, &views) }?;
            self.queue(stream, values, Some(&mirror)).map(|()| mirror)
        })?;
        wait::interruptibly(py, stream)?;
        py.detach(|| {
            let mut written = far.iter().filter(|(_, is_written)| *is_written);
            // SAFETY: the call waits.
            written.try_for_each(|(view, _)| unsafe { mirror.download(view, stream) })?;
            Ok(stream.synchronize()?)
        })
    }

    fn run_and_wait(
        &self,
        py: Python<'_>,
        stream: &offhand::Stream,
        values: &[Value],
    ) -> Result<()> {
        let (habits, likeness) = (&self.kernel.get().habits, Likeness::of(self.threads, values));
        // A buffer of ours may have long work ahead of it on another stream.
        let is_alone = !wait::has_abandoned_work()
            && values.iter().filter_map(Value::array).all(|array| array.is_shared());
        let (start, is_done) = py.detach(|| {
            let is_brief = is_alone && habits.was_brief(likeness) && stream.is_idle()?;
            self.queue(stream, values, None)?;
            let start = Instant::now();
            is_brief.then(|| stream.synchronize()).transpose().map(|it| (start, it.is_some()))
        })?;
        if !is_done {
            wait::interruptibly(py, stream)?;
        }
        habits.note(likeness, start.elapsed());
        Ok(())
    }
}

#[pymethods]
impl Launch {
    /// The same with all blocks running at once, so that the kernel may wait for its whole grid.
    fn cooperative(&self, py: Python<'_>) -> Self {
        self.reshaped(py, self.shape.cooperative())
    }

    /// The same in clusters of this many blocks.
    fn cluster(&self, blocks: &Bound<'_, PyAny>) -> Result<Self> {
        Ok(self.reshaped(blocks.py(), self.shape.cluster(xyz(blocks, "cluster")?)))
    }

    #[pyo3(signature = (*arguments))]
    fn __call__(&self, arguments: &Bound<'_, PyTuple>) -> Result<()> {
        let (py, kernel) = (arguments.py(), &self.kernel.get().inner);
        let (wanted, given) = (kernel.parameters().len(), arguments.len());
        if wanted != given {
            let message = format!("{kernel} takes {wanted} arguments, and was given {given}");
            return Err(Failure::new(ErrorKind::ArgumentMismatch, message));
        }
        self.stream.get().call(py, |stream| {
            let mut values = Vec::with_capacity(given);
            for (index, (object, parameter)) in
                arguments.iter().zip(kernel.parameters()).enumerate()
            {
                values.push(Value::new(&object, parameter, stream).map_err(|failure| {
                    let name = kernel.name();
                    failure.about(&format!("argument {index} of {name} is {parameter}, but "))
                })?);
            }
            let outcome = self.run(py, stream, &values);
            if !matches!(outcome, Ok(true)) {
                let arrays = values.into_iter().filter_map(|value| match value {
                    Value::Array(array) => Some(array),
                    _ => None,
                });
                wait::hold(py, stream, arrays);
            }
            outcome.map(drop)
        })
    }
}
