//! A stream's handles, and other libraries' work on it.
#![allow(unsafe_code)]

use std::ffi::c_void;

use super::stream::adopt_in_own_context;
use super::{BorrowedHandle, Handle, NativeTask, TaskError, from_openmp, task};
#[cfg(doc)]
use crate::Device;
use crate::sealed::SEALED;
use crate::{Args, Event, Result, Stream};

impl Stream {
    /// Its `CUstream` or `hipStream_t`. It does not wait: work queued through the handle follows
    /// ours, and ours follows that. From now on `synchronize`, `is_idle` and `record` cover both.
    ///
    /// Offhand does not know which buffers such work touches. [`native_task`](Self::native_task)
    /// and [`lease`](Self::lease) tell it.
    #[doc(alias = "get_native", alias = "cu_stream")]
    pub fn native(&self) -> Result<BorrowedHandle<'_, Self>> {
        let device = self.device_state();
        self.operation("native", |_| {
            device.native()?;
            self.timeline().sharing.share_for_good();
            self.timeline().hand_over(self.timeline().submitted());
            Ok(BorrowedHandle::at(device.id.backend, self.timeline().raw.0))
        })
    }

    /// [`Device::adopt_stream`] on the device and in the context that the stream has. For a default
    /// stream, those are the calling thread's current ones.
    ///
    /// # Safety
    /// As for [`Device::adopt_stream`], and for [`Device::from_context`] of the stream's context.
    pub unsafe fn from_native(stream: impl Handle<Self>) -> Result<Self> {
        let (handle, ownership) = stream.split(SEALED);
        // SAFETY: the caller's promise.
        unsafe { adopt_in_own_context(handle, ownership) }
    }

    /// Makes later work on this stream follow another library's event, on any device of this
    /// backend. The caller does not wait.
    ///
    /// # Safety
    /// The handle is a live event during the call.
    pub unsafe fn wait_native(&self, event: BorrowedHandle<'_, Event>) -> Result<()> {
        // SAFETY: the caller's promise.
        self.operation("wait_native", |submitter| unsafe {
            submitter.follow_native(self.device().raw_event(event)?)
        })
    }

    /// Runs a closure now, on this thread, that queues work through the vendor's own libraries. The
    /// work is ordered against all other uses of the views in `args`, as a launch is, and their
    /// memory outlives it.
    ///
    /// On a GPU nothing waits, and the closure has the device current. The host has no handles, so
    /// there the call first waits for the stream and the views; the closure then does the work
    /// itself, through the same pointers. To be captured there, it uses [`NativeTask::on_host`].
    ///
    /// If the closure fails or panics, so does the stream, and with it what the task was to write.
    ///
    /// # Safety
    /// The work is queued on the task's stream, or finished, when the closure ends. It reads only
    /// the views in `args`, and writes only the mutable ones. No slice from `read` or `write` that
    /// conflicts with it is alive. The closure leaves the device current.
    #[doc(alias = "interop_task", alias = "enqueue_native_command")]
    pub unsafe fn native_task<R>(
        &self,
        args: &Args<'_>,
        task: impl FnOnce(&NativeTask<'_>) -> Result<R, TaskError>,
    ) -> Result<R> {
        // SAFETY: the caller's promise.
        self.recordable(task::NAME, |submitter| unsafe { submitter.run_native_task(args, task) })
    }

    /// The stream of an OpenMP program's `omp_interop_t`; [`device`](Self::device) gives its device,
    /// in OpenMP's own context. Work on it is ordered by the program's `depend` clauses, and
    /// `interop use` waits for it. An object without `targetsync` gives a new stream.
    ///
    /// It asks the `omp_get_interop_*` functions that the process has. It takes `cuda`,
    /// `cuda_driver` and `hip`; and `hsa` without `targetsync`, since no stream can be ordered with
    /// an HSA queue.
    ///
    /// # Safety
    /// `interop` is `omp_interop_none` or an object of the process's OpenMP runtime, and is not
    /// destroyed before the last call on the stream. The device is not used after OpenMP ends it.
    #[doc(alias = "omp_interop_t")]
    pub unsafe fn from_openmp(interop: *mut c_void) -> Result<Self> {
        // SAFETY: the caller's promise.
        unsafe { from_openmp::stream_of(interop) }.map_err(|error| error.during("from_openmp"))
    }
}
