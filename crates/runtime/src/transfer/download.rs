//! Downloads into a vector, at once or in async code.
#![allow(unsafe_code)]

use std::fmt;
use std::pin::Pin;
use std::task::{Context, Poll, ready};

use bytemuck::Pod;
use offhand_core::{Error, ErrorKind, MemoryKind};

use crate::stream::Submitter;
use crate::{Buffer, Event, Finished, Result, View, cpu};

/// The future of [`Stream::download_async`](crate::Stream::download_async). It borrows nothing, and
/// can be dropped at any time.
///
/// ```
/// # let stream = offhand_host::devices()[0].stream()?;
/// let mut numbers = stream.upload(&[1, 2, 3])?;
/// let before = stream.download_async(&numbers);
/// stream.fill(&mut numbers, 0)?;
/// assert_eq!(futures_lite::future::block_on(before)?, [1, 2, 3]);
/// # Ok::<(), offhand_host::Error>(())
/// ```
#[must_use = "the elements are lost unless it is awaited"]
pub struct Download<T> {
    finished: Finished,
    pinned: Option<Buffer<T>>,
}

impl<T> Download<T> {
    pub(super) fn new(queued: Result<(Buffer<T>, Event)>) -> Self {
        match queued {
            Ok((pinned, event)) => Self { finished: Finished::of(Ok(event)), pinned: Some(pinned) },
            Err(error) => Self { finished: Finished::of(Err(error)), pinned: None },
        }
    }
}

impl<T: Pod> Future for Download<T> {
    type Output = Result<Vec<T>>;

    fn poll(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Result<Vec<T>>> {
        ready!(Pin::new(&mut self.finished).poll(context))?;
        let pinned = self.pinned.take().expect("a future is not polled after it is ready");
        Poll::Ready(pinned.read().map(<[T]>::to_vec))
    }
}

impl<T> fmt::Debug for Download<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Download").field(&self.finished).finish()
    }
}

impl Submitter<'_> {
    pub(super) fn copy_to_vec<T: Pod, const N: usize>(
        &self,
        source: View<'_, T, N>,
    ) -> Result<Vec<T>> {
        let (len, mut elements) = (source.len(), Vec::<T>::new());
        elements.try_reserve_exact(len).map_err(|_| {
            Error::new(ErrorKind::OutOfMemory, format!("the host has no room for {len} elements"))
        })?;
        cpu::prepare_fresh(elements.spare_capacity_mut());
        // SAFETY: the vector has room for them, and is only written.
        let destination = unsafe { View::<T, N>::of_host(elements.as_mut_ptr(), source.shape()) }?;
        self.copy_operands(&source.operand(), &destination.operand())?;
        // SAFETY: a copy into a borrowed slice is complete when it returns.
        unsafe { elements.set_len(len) };
        Ok(elements)
    }

    /// Queues a copy into a new pinned buffer, and returns that with the event of the copy.
    pub(super) fn copy_to_pinned<T: Pod, const N: usize>(
        &self,
        source: View<'_, T, N>,
    ) -> Result<(Buffer<T>, Event)> {
        let buffer = self.unwritten::<T, N>(MemoryKind::Pinned.into(), source.shape())?;
        self.copy_operands(&source.operand(), &buffer.view().operand())?;
        Ok((buffer.into_shape(source.len())?, self.record()?))
    }
}
