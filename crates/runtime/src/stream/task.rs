//! Host code that runs in a stream's order.
#![allow(unsafe_code)]

use offhand_core::ErrorKind;
use offhand_core::driver::HostCall;

use super::{Stream, Submitter};
use crate::Result;
use crate::memory::Use;
use crate::process::run_as_task;
use crate::process::standstill::InTask;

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
        self.operation("host_task", |submitter| {
            submitter.spend_on_job(size_of_val(&run))?;
            submitter
                .submit(&[], |feed| {
                    let ticket = feed.ticket;
                    let run = run.take();
                    let run = Box::new(move || run.map_or((), |run| run(ticket)));
                    // SAFETY: the closure catches panics, and the flag keeps it from the driver.
                    unsafe { feed.host_call(HostCall { run, may_block: true }) }
                })
                .map(drop)
        })
    }
}

impl Submitter<'_> {
    /// Queues the runtime's own CPU work, which neither blocks nor panics.
    #[inline]
    pub(crate) fn submit_cpu(
        &self,
        uses: &[Use<'_>],
        work: impl Fn() + Send + Sync + 'static,
    ) -> Result<u64> {
        if self.is_recording() {
            let call = move || {
                work();
                Ok(())
            };
            return self.record_call(uses, Box::new(call));
        }
        let call = HostCall { run: Box::new(work), may_block: false };
        self.submit(uses, |feed| {
            // SAFETY: the work neither unwinds nor calls a driver.
            unsafe { feed.host_call(call) }?;
            let written = uses.iter().filter(|used| used.mode.writes());
            feed.note_cpu_work(
                written.map(|used| used.region.span.len()).fold(0, usize::saturating_add),
            );
            Ok(())
        })
    }
}
