//! Other libraries' work, ordered as our own is.
#![allow(unsafe_code)]

use std::cell::RefCell;
use std::fmt;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};

use offhand_core::driver::RawStream;
use offhand_core::{BackendKind, Error, ErrorKind, refuse};

use super::{BorrowedHandle, Context, NativeDevice};
use crate::kernel::Pointer;
use crate::memory::Use;
use crate::process::run_as_task;
use crate::stream::Submitter;
use crate::{Args, Device, Result, Stream};

pub(super) const NAME: &str = "native_task";

/// What the closure of a native task fails with. `?` makes one of any error, and `into` of a string.
pub type TaskError = Box<dyn std::error::Error + Send + Sync>;

/// What the closure of [`Stream::native_task`] works with.
///
/// ```
/// # use offhand_host::{Args, BackendKind};
/// # let stream = offhand_host::devices()[0].stream()?;
/// let mut numbers = stream.upload(&[3, 1, 2])?;
/// let mut args = Args::new();
/// args.writes(&mut numbers);
/// // SAFETY: the task touches the three elements that it declares.
/// unsafe {
///     stream.native_task(&args, |task| {
///         assert_eq!(task.backend(), BackendKind::Host);
///         std::slice::from_raw_parts_mut(task.mut_ptr::<i32>(0)?, 3).sort();
///         Ok(())
///     })?;
/// }
/// drop(args);
/// assert_eq!(stream.download(&numbers)?, [1, 2, 3]);
/// # Ok::<(), offhand_host::Error>(())
/// ```
#[doc(alias = "interop_handle")]
pub struct NativeTask<'a> {
    device: &'a Device,
    stream: RawStream,
    pointers: &'a [Option<Pointer>],
    /// Set in a capture on the host, where work has to wait for the replays.
    deferred: Option<RefCell<Vec<HostWork>>>,
}

type HostWork = Box<dyn Fn(&NativeTask<'_>) -> Result<(), TaskError> + Send + Sync>;

fn task_error(error: TaskError) -> Error {
    let foreign = |other: TaskError| Error::new(ErrorKind::TaskFailed, other.to_string());
    error.downcast().map_or_else(foreign, |ours| *ours).during(NAME)
}

impl fmt::Debug for NativeTask<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "NativeTask({:x?} on {})", self.pointers, self.device.id())
    }
}

impl NativeTask<'_> {
    /// Whose handles and pointers these are.
    pub fn backend(&self) -> BackendKind {
        self.device.id().backend
    }

    /// The device, which is current. An error on the host, as the other handles are.
    pub fn device(&self) -> Result<NativeDevice> {
        self.device.native()
    }

    /// The context, which is current.
    pub fn context(&self) -> Result<BorrowedHandle<'_, Context>> {
        self.device.native_context()
    }

    /// The stream to queue the work on. In a capture it is not the usual one, so give it to the
    /// library in every task.
    pub fn stream(&self) -> Result<BorrowedHandle<'_, Stream>> {
        self.device.0.native()?;
        Ok(BorrowedHandle::at(self.backend(), self.stream.0))
    }

    /// The first element of a view in the [`Args`], as the device sees it. What was pushed is
    /// counted first, and then what `reads` and `writes` declared.
    #[doc(alias = "get_native_mem")]
    pub fn ptr<T>(&self, index: usize) -> Result<*const T> {
        self.pointer(index).map(|pointer| pointer.address as *const T)
    }

    /// [`ptr`](Self::ptr) of a view that was given as mutable.
    pub fn mut_ptr<T>(&self, index: usize) -> Result<*mut T> {
        match self.pointer(index)? {
            Pointer { address, mutable: true } => Ok(address as *mut T),
            _ => refuse!(ArgumentMismatch, "argument {index} is a read-only view"),
        }
    }

    /// The host's counterpart of queuing work on [`stream`](Self::stream), for a task that may be
    /// captured. It runs `work` now, or in a capture at each replay, as a host task. An error on a GPU.
    pub fn on_host(
        &self,
        work: impl Fn(&NativeTask<'_>) -> Result<(), TaskError> + Send + Sync + 'static,
    ) -> Result<(), TaskError> {
        if self.backend() != BackendKind::Host {
            return Err(
                Error::new(ErrorKind::Unsupported, "on_host is for the host backend").into()
            );
        }
        let Some(deferred) = &self.deferred else { return work(self) };
        deferred.borrow_mut().push(Box::new(work));
        Ok(())
    }

    fn pointer(&self, index: usize) -> Result<Pointer> {
        if self.deferred.is_some() {
            refuse!(NotCapturable, "in a capture on the host, only work in on_host gets pointers");
        }
        match self.pointers.get(index) {
            Some(Some(pointer)) => Ok(*pointer),
            Some(None) => refuse!(ArgumentMismatch, "argument {index} is a value, not a view"),
            None => {
                refuse!(
                    OutOfBounds,
                    Figures::bound(index.saturating_add(1), self.pointers.len()),
                    "there is no argument {index} among {}",
                    self.pointers.len()
                )
            }
        }
    }
}

impl Submitter<'_> {
    /// # Safety
    /// As for [`Stream::native_task`].
    pub(super) unsafe fn run_native_task<R>(
        &self,
        args: &Args<'_>,
        task: impl FnOnce(&NativeTask<'_>) -> Result<R, TaskError>,
    ) -> Result<R> {
        let (device, timeline) = (self.device_state(), self.timeline());
        let (pointers, uses) = args.resolve(device)?;
        if device.is_host() && self.is_recording() {
            return self.capture_on_host(&pointers, &uses, task);
        }
        // In a capture, the work goes to another stream than this one.
        let mut stream = timeline.raw;
        let first = self.submit(&uses, |feed| {
            stream = feed.stream();
            Ok(())
        })?;
        if device.is_host() {
            self.synchronize()?;
        } else if !self.is_recording() {
            timeline.hand_over(first);
            timeline.failure.check(first)?;
        }
        let handles =
            NativeTask { device: &Device(device), stream, pointers: &pointers, deferred: None };
        let run = AssertUnwindSafe(|| timeline.sharing.share_during(|| task(&handles)));
        let outcome = device.with_driver(|_| Ok(catch_unwind(run)))?;

        let recorded = self.record_foreign(&uses);
        let fail = |error: Error| {
            let error = error.during(NAME).on(device.id);
            self.fail_from(first, &error);
            error
        };
        match outcome {
            Ok(Ok(value)) => recorded.map(|()| value),
            Ok(Err(error)) => Err(fail(task_error(error))),
            Err(panic) => {
                fail(Error::new(ErrorKind::TaskPanicked, "it panicked"));
                resume_unwind(panic)
            }
        }
    }

    /// Records what the task passes to [`NativeTask::on_host`].
    fn capture_on_host<R>(
        &self,
        pointers: &[Option<Pointer>],
        uses: &[Use<'_>],
        task: impl FnOnce(&NativeTask<'_>) -> Result<R, TaskError>,
    ) -> Result<R> {
        let (device, stream) = (self.device(), self.timeline().raw);
        let handles =
            NativeTask { device: &device, stream, pointers, deferred: Some(RefCell::default()) };
        let value = task(&handles).map_err(task_error)?;
        let (works, pointers) =
            (handles.deferred.unwrap_or_default().into_inner(), pointers.to_vec());
        let call = move || {
            let handles =
                NativeTask { device: &device, stream, pointers: &pointers, deferred: None };
            let run = || works.iter().try_for_each(|work| work(&handles)).map_err(task_error);
            run_as_task(ErrorKind::TaskPanicked, run).map_err(|error| error.during(NAME))?
        };
        self.record_call(uses, Box::new(call)).map(|_| value)
    }

    /// Notes that the work which has just been queued past the runtime touches `uses`.
    fn record_foreign(&self, uses: &[Use<'_>]) -> Result<()> {
        self.submit(uses, |_| Ok(())).map(drop).inspect_err(|_| {
            // Nothing else would keep the memory from being reused under that work.
            _ = self.timeline().sharing.share_during(|| self.drain());
        })
    }
}
