//! Host code that runs in a stream's order.
#![allow(unsafe_code)]

use offhand_core::ErrorKind;
use offhand_core::driver::HostCall;

use super::Submitter;
use crate::Result;
use crate::memory::Use;
use crate::process::run_as_task;
use crate::process::standstill::InTask;

impl Submitter<'_> {
    /// Queues the caller's closure, which is taken only if it is handed to the stream.
    pub(super) fn submit_task(
        self,
        task: &mut Option<impl FnOnce() + Send + 'static>,
    ) -> Result<()> {
        let failure = self.timeline().failure.clone();
        self.spend_on_job(size_of_val(task))?;
        self.submit(&[], |feed| {
            let (ticket, task) = (feed.ticket, task.take());
            let run = Box::new(move || {
                let (cancelled, _in_task) = (failure.has_failed(ticket), InTask::begin());
                let run = move || task.filter(|_| !cancelled).map(|task| task());
                if let Err(error) = run_as_task(ErrorKind::TaskPanicked, run) {
                    failure.set(ticket, error.during("host_task"));
                }
            });
            // SAFETY: the closure catches panics, and the flag keeps it from the driver.
            unsafe { feed.host_call(HostCall { run, may_block: true }) }
        })
        .map(drop)
    }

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
