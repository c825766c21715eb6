//! What a stream does by itself. Copies, launches and interop add their methods in their own modules.
#![allow(unsafe_code)]

use std::sync::Arc;

use bytemuck::Pod;
use offhand_core::Priority;
use offhand_core::driver::RawStream;

use super::graph::capture::Session;
use super::{Event, Finished, Graph, Inner, Lease, Stream, Submitter};
use crate::device::DeviceState;
use crate::handle::Ownership;
use crate::order::{Mode, Timeline};
use crate::process::reaper;
use crate::{Device, Result, View, ViewMut};

impl Stream {
    /// The device that it runs on.
    pub fn device(&self) -> Device {
        Device(self.device_state())
    }

    /// The priority that it was created with.
    pub fn priority(&self) -> Priority {
        self.0.priority
    }

    /// Waits for all the work queued so far, and returns the stream's error if it has one.
    #[doc(alias = "cuStreamSynchronize", alias = "hipStreamSynchronize")]
    pub fn synchronize(&self) -> Result<()> {
        self.device_state().blocking("synchronize", || self.timeline().drain())
    }

    /// Whether all the work queued so far has finished. Returns the stream's error if it has one.
    #[doc(alias = "cuStreamQuery", alias = "hipStreamQuery")]
    pub fn is_idle(&self) -> Result<bool> {
        self.device_state().blocking("is_idle", || self.timeline().is_idle())
    }

    /// [`synchronize`](Self::synchronize) as a future, for the work queued before this call.
    pub fn finished(&self) -> Finished {
        Finished::of(self.record())
    }

    /// An event for the work queued so far.
    #[doc(alias = "cuEventRecord", alias = "hipEventRecord")]
    pub fn record(&self) -> Result<Event> {
        self.recordable("record", |submitter| submitter.event())
    }

    /// An event that also takes the device's time, for [`Event::elapsed_since`].
    pub fn record_timed(&self) -> Result<Event> {
        self.operation("record_timed", |submitter| submitter.timed_event())
    }

    /// Makes later work on this stream follow an event of any stream on any device. The caller
    /// does not wait. If the work before the event fails, this stream fails with it.
    #[doc(alias = "cuStreamWaitEvent", alias = "hipStreamWaitEvent")]
    pub fn wait(&self, event: &Event) -> Result<()> {
        self.recordable("wait", |submitter| submitter.follow_event(event))
    }

    /// Queues a closure. It runs on another thread after the work before it, and later work waits
    /// for it. If it panics, that becomes the stream's error; if the stream has failed, it is
    /// dropped without being run.
    ///
    /// Inside it, any call that could wait or reach a driver returns
    /// [`ErrorKind::InHostTask`](crate::ErrorKind::InHostTask). Dropping is always allowed.
    #[doc(alias = "cuLaunchHostFunc", alias = "hipLaunchHostFunc")]
    pub fn host_task(&self, task: impl FnOnce() + Send + 'static) -> Result<()> {
        // A refused task is dropped here, with no lock held.
        let mut task = Some(task);
        self.operation("host_task", |submitter| submitter.submit_task(&mut task))
    }

    /// Runs `record`, and returns the work that it queued as a graph, without running that work.
    ///
    /// Everything that this thread queues meanwhile is recorded, on this stream or any other of its
    /// device: allocations, copies, fills, launches, native tasks, events and waits. A call that
    /// cannot be recorded, such as one that waits for a stream, is refused and changes nothing. So
    /// is another thread's work on a stream that the capture has used.
    ///
    /// A slice of up to 1 MiB is copied into the graph, and a buffer is read again at each replay.
    /// A buffer made in the capture holds what the last replay left in it, and the memory of one
    /// that is dropped in the capture goes to later ones.
    #[doc(alias = "cuStreamBeginCapture", alias = "hipStreamBeginCapture")]
    pub fn capture(&self, record: impl FnOnce(&Stream) -> Result<()>) -> Result<Graph> {
        let session = self.operation("capture", |_| Session::begin(self))?;
        record(self)?;
        self.device_state().operation("capture", || session.finish())
    }

    /// Queues a graph's work. It is ordered against all other uses of the graph's buffers, and
    /// after the graph's last replay.
    ///
    /// # Safety
    /// The contracts of the recorded launches and native tasks hold again. No slice from `read` or
    /// `write`, and no lease, conflicts with the graph's work. No other thread is in a call that
    /// conflicts with it.
    #[doc(alias = "cuGraphLaunch", alias = "hipGraphLaunch")]
    pub unsafe fn replay(&self, graph: &Graph) -> Result<()> {
        // SAFETY: the caller's promise.
        self.operation("replay", |submitter| unsafe { submitter.queue_replay(graph) })
    }

    /// Lends a view for foreign code to read. The lease is ready after this stream's work so far,
    /// and after the writes to the view that are queued on any stream.
    ///
    /// # Safety
    /// Foreign code only reads the view, from when the lease is ready until it ends, and nothing
    /// writes the view meanwhile.
    pub unsafe fn lease<'a, T: Pod, const N: usize>(
        &self,
        view: impl Into<View<'a, T, N>>,
    ) -> Result<Lease> {
        self.operation("lease", |submitter| submitter.lend(&view.into().operand(), Mode::Read))
    }

    /// Lends a view for foreign code to read and write. The lease is ready after this stream's
    /// work so far, and after all the work on the view that is queued on any stream.
    ///
    /// # Safety
    /// Foreign code touches the view only from when the lease is ready until it ends, and nothing
    /// else touches the view meanwhile.
    pub unsafe fn lease_mut<'a, T: Pod, const N: usize>(
        &self,
        view: impl Into<ViewMut<'a, T, N>>,
    ) -> Result<Lease> {
        self.operation("lease_mut", |submitter| {
            submitter.lend(&view.into().operand(), Mode::Update)
        })
    }

    /// Runs a public call that a capture refuses.
    #[inline(always)]
    pub(crate) fn operation<R>(
        &self,
        name: &'static str,
        call: impl FnOnce(Submitter<'_>) -> Result<R>,
    ) -> Result<R> {
        self.device_state().operation(name, || Submitter::run_unrecordable(self, call))
    }

    /// Runs a public call whose work a capture records.
    #[inline(always)]
    pub(crate) fn recordable<R>(
        &self,
        name: &'static str,
        call: impl FnOnce(Submitter<'_>) -> Result<R>,
    ) -> Result<R> {
        self.device_state().operation(
            name,
            #[inline(always)]
            || Submitter::run_recordable(self, call),
        )
    }

    /// A stream over a handle of this device that other code has too.
    pub(crate) fn shared(
        device: &'static DeviceState,
        raw: RawStream,
        priority: Priority,
        ownership: Ownership,
    ) -> Self {
        let timeline = Timeline::over(device, raw, ownership);
        timeline.sharing.share_for_good();
        Self::on(timeline, priority)
    }

    pub(crate) fn new(device: &'static DeviceState, priority: Priority) -> Result<Self> {
        reaper::brake();
        Ok(Self::on(Timeline::new(device, priority, false)?, priority))
    }

    /// A stream for blocking copies. Drivers fold streams onto a few queues for each priority, and
    /// most of the program's have the normal one.
    pub(crate) fn awaited(device: &'static DeviceState) -> Result<Self> {
        let inner = Inner::new(Timeline::new(device, Priority::High, false)?, Priority::High, true);
        Ok(Self(Arc::new(inner)))
    }

    pub(crate) fn is_awaited(&self) -> bool {
        self.0.is_awaited
    }

    /// A new stream that records this one's work in a capture.
    pub(super) fn shadow(&self) -> Result<Self> {
        Ok(Self::on(Timeline::new(self.device_state(), self.priority(), true)?, self.priority()))
    }

    fn on(timeline: Arc<Timeline>, priority: Priority) -> Self {
        Self(Arc::new(Inner::new(timeline, priority, false)))
    }

    #[inline]
    pub(crate) fn device_state(&self) -> &'static DeviceState {
        self.0.timeline.device
    }

    #[inline]
    pub(crate) fn timeline(&self) -> &Arc<Timeline> {
        &self.0.timeline
    }
}
