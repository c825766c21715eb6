//! The fluent form of a stream's calls.
#![allow(unsafe_code)]

use bytemuck::Pod;

use crate::{Arguments, Event, Graph, Kernel, Launch, Result, Stream, View, ViewMut};

/// Queues steps on a stream one after another. The first error sticks, and later steps are skipped.
///
/// ```
/// # let stream = offhand_host::devices()[0].stream()?;
/// let mut numbers = stream.zeros::<i32, 1>(3)?;
/// let mut out = [0; 3];
/// stream.chain().fill(&mut numbers, 5).copy_n(&[1, 2], &mut numbers, 2).copy(&numbers, &mut out).finish()?;
/// assert_eq!(out, [1, 2, 5]);
///
/// let failed = stream.chain().copy(&[1, 2], &mut numbers).fill(&mut numbers, 0).finish();
/// assert!(failed.is_err());
/// assert_eq!(stream.download(&numbers)?, [1, 2, 5]);
/// # Ok::<(), offhand_host::Error>(())
/// ```
#[must_use = "a chain's error is lost unless it ends with finish or synchronize"]
#[derive(Debug)]
pub struct Chain<'s> {
    stream: &'s Stream,
    status: Result<()>,
}

impl Stream {
    /// Starts a [`Chain`] of steps on this stream.
    pub fn chain(&self) -> Chain<'_> {
        Chain { stream: self, status: Ok(()) }
    }
}

impl Chain<'_> {
    /// Any step, which is skipped if an earlier one failed.
    pub fn then(self, step: impl FnOnce(&Stream) -> Result<()>) -> Self {
        Self { status: self.status.and_then(|()| step(self.stream)), ..self }
    }

    /// [`Stream::copy`].
    pub fn copy<'a, 'b, T: Pod, const N: usize>(
        self,
        source: impl Into<View<'a, T, N>>,
        destination: impl Into<ViewMut<'b, T, N>>,
    ) -> Self {
        self.then(|stream| stream.copy(source, destination))
    }

    /// [`Stream::copy_n`].
    pub fn copy_n<'a, 'b, T: Pod>(
        self,
        source: impl Into<View<'a, T>>,
        destination: impl Into<ViewMut<'b, T>>,
        count: usize,
    ) -> Self {
        self.then(|stream| stream.copy_n(source, destination, count))
    }

    /// [`Stream::fill`].
    pub fn fill<'a, T: Pod, const N: usize>(
        self,
        destination: impl Into<ViewMut<'a, T, N>>,
        value: T,
    ) -> Self {
        self.then(|stream| stream.fill(destination, value))
    }

    /// [`Stream::wait`].
    pub fn wait(self, event: &Event) -> Self {
        self.then(|stream| stream.wait(event))
    }

    /// [`Stream::host_task`].
    pub fn host_task(self, task: impl FnOnce() + Send + 'static) -> Self {
        self.then(|stream| stream.host_task(task))
    }

    /// [`Stream::launch`].
    ///
    /// # Safety
    /// As for [`Stream::launch`].
    pub unsafe fn launch<'a, Kinds>(
        self,
        kernel: &'a Kernel,
        launch: Launch,
        arguments: impl Arguments<'a, Kinds>,
    ) -> Self {
        // SAFETY: the caller's promise.
        self.then(|stream| unsafe { stream.launch(kernel, launch, arguments) })
    }

    /// [`Stream::replay`].
    ///
    /// # Safety
    /// As for [`Stream::replay`].
    pub unsafe fn replay(self, graph: &Graph) -> Self {
        // SAFETY: the caller's promise.
        self.then(|stream| unsafe { stream.replay(graph) })
    }

    /// Returns the first error, without waiting for the queued steps.
    pub fn finish(self) -> Result<()> {
        self.status
    }

    /// Waits for the queued steps, and returns the first error.
    pub fn synchronize(self) -> Result<()> {
        self.status.and(self.stream.synchronize())
    }
}
