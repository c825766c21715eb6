//! Waiting in async code, on any executor.

use std::fmt;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, Waker};

use parking_lot::Mutex;

use super::Event;
use crate::Result;

/// The future of an [`Event`], or of a [`Stream`](crate::Stream)'s work so far. It gives that
/// work's error. Dropping it cancels nothing.
///
/// One helper thread for each stream wakes all of that stream's waiters.
///
/// ```
/// # let stream = offhand_host::devices()[0].stream()?;
/// # futures_lite::future::block_on(async {
/// let mut ones = stream.zeros::<u8, 1>(1 << 20)?;
/// stream.record()?.await?;
/// stream.fill(&mut ones, 1)?;
/// stream.finished().await?;
/// assert!(stream.is_idle()?);
/// # Ok::<(), offhand_host::Error>(())
/// # })?;
/// # Ok::<(), offhand_host::Error>(())
/// ```
#[must_use = "a future does nothing unless it is awaited"]
pub struct Finished {
    event: Result<Event>,
    /// Set once the helper thread has been asked.
    waker: Option<Arc<Mutex<Waker>>>,
}

impl Finished {
    pub(crate) fn of(event: Result<Event>) -> Self {
        Self { event, waker: None }
    }
}

impl Future for Finished {
    type Output = Result<()>;

    fn poll(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Result<()>> {
        let Self { event, waker } = &mut *self;
        let event = event.as_ref().map_err(Clone::clone)?;
        // Before the check, so that a wake in between goes to this task.
        waker.iter().for_each(|waker| waker.lock().clone_from(context.waker()));
        if event.point.is_brief() || event.is_done()? {
            return Poll::Ready(event.synchronize());
        }
        if waker.is_none() {
            let shared = Arc::new(Mutex::new(context.waker().clone()));
            let weak = Arc::downgrade(&shared);
            let wake =
                move || weak.upgrade().map(|waker| waker.lock().clone()).map_or((), Waker::wake);
            event.point.when_done(Box::new(wake))?;
            *waker = Some(shared);
        }
        Poll::Pending
    }
}

impl fmt::Debug for Finished {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Finished").field(&self.event).finish()
    }
}

impl IntoFuture for Event {
    type Output = Result<()>;
    type IntoFuture = Finished;

    fn into_future(self) -> Finished {
        Finished::of(Ok(self))
    }
}
