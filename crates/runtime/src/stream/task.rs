//! Host code that runs in a stream's order.
#![allow(unsafe_code)]

use std::cell::Cell;
use std::panic::{AssertUnwindSafe, catch_unwind};

use offhand_core::driver::HostCall;
use offhand_core::{Error, ErrorKind};

use super::{Stream, Use, capture};
use crate::Result;
use crate::standstill::InTask;

thread_local! {
    static IN_HOST_TASK: Cell<bool> = const { Cell::new(false) };
}

#[inline]
pub(crate) fn in_host_task() -> bool {
    IN_HOST_TASK.get()
}

/// Runs a user's code where it may neither unwind nor reach a driver. A panic is an error of `kind`.
pub(crate) fn run_as_task<R>(kind: ErrorKind, task: impl FnOnce() -> R) -> Result<R> {
    let outer = IN_HOST_TASK.replace(true);
    let outcome = catch_unwind(AssertUnwindSafe(task)).map_err(|panic| {
        let text = panic.downcast_ref::<String>().map(String::as_str);
        let text = text.or(panic.downcast_ref::<&str>().copied()).unwrap_or("no message");
        let error = Error::new(kind, format!("it panicked: {text}"));
        // Dropping the payload can panic too, and nothing may unwind into a driver.
        catch_unwind(AssertUnwindSafe(|| drop(panic))).unwrap_or_else(std::mem::forget);
        error
    });
    IN_HOST_TASK.set(outer);
    outcome
}

impl Stream {
    /// Queues a closure. It runs on another thread after the work before it, and later work waits
    /// for it. If it panics, that becomes the stream's error; if the stream has failed, it is
    /// dropped without being run.
    ///
    /// Inside it, any call that could wait or reach a driver returns [`ErrorKind::InHostTask`].
    /// Dropping is always allowed.
    #[doc(alias = "cuLaunchHostFunc", alias = "hipLaunchHostFunc")]
    pub fn host_task(&self, task: impl FnOnce() + Send + 'static) -> Result<()> {
        let failure = self.timeline().failure.clone();
        let run = move |ticket| {
            let (cancelled, _in_task) = (failure.has_failed(ticket), InTask::begin());
            if let Err(error) =
                run_as_task(ErrorKind::TaskPanicked, move || (!cancelled).then(task))
            {
                failure.set(ticket, error.during("host_task"));
            }
        };
        // A refused task is dropped here, with no lock held.
        let mut run = Some(run);
        self.operation("host_task", || {
            self.spend_on_job(size_of_val(&run))?;
            self.submit(&[], |feed| {
                let ticket = feed.ticket;
                let run = run.take();
                let run = Box::new(move || run.map_or((), |run| run(ticket)));
                // SAFETY: the closure catches panics, and the flag keeps it from the driver.
                unsafe { feed.host_call(HostCall { run, may_block: true }) }
            })
            .map(drop)
        })
    }

    /// Queues the runtime's own CPU work, which neither blocks nor panics.
    #[inline]
    pub(crate) fn submit_cpu(
        &self,
        uses: &[Use<'_>],
        work: impl Fn() + Send + Sync + 'static,
    ) -> Result<u64> {
        if let Some(mut capture) = capture::current() {
            let call = move || {
                work();
                Ok(())
            };
            return capture.call(self, uses, Box::new(call));
        }
        let call = HostCall { run: Box::new(work), may_block: false };
        // SAFETY: the work neither unwinds nor calls a driver.
        self.submit(uses, |feed| unsafe { feed.host_call(call) })
    }
}
