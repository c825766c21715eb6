//! Downloads in async code.

use std::fmt;
use std::pin::Pin;
use std::task::{Context, Poll, ready};

use bytemuck::Pod;
use offhand_core::MemoryKind;

use crate::{Buffer, Finished, Result, Stream, View};

/// The future of [`Stream::download_async`]. It borrows nothing, and can be dropped at any time.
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

impl Stream {
    /// [`download`](Self::download) as a future. The copy is queued by this call, into pinned
    /// memory of the view's size.
    pub fn download_async<'a, T: Pod, const N: usize>(
        &self,
        source: impl Into<View<'a, T, N>>,
    ) -> Download<T> {
        let (source, mut pinned) = (source.into(), None);
        let event = self.operation("download_async", |submitter| {
            let buffer = submitter.unwritten::<T, N>(MemoryKind::Pinned.into(), source.shape())?;
            submitter.copy_operands(&source.operand(), &buffer.view().operand())?;
            pinned = Some(buffer.into_shape(source.len())?);
            self.record()
        });
        Download { finished: Finished::of(event), pinned }
    }
}
