//! A host event: a place in a queue, and perhaps the time at which it was reached.

use std::sync::{Arc, OnceLock};
use std::time::Instant;

use offhand_core::Result;
use offhand_core::driver::HostCall;
use parking_lot::Mutex;

use crate::queue::{Job, Queue};

pub(crate) struct Event {
    timed: bool,
    place: Mutex<Option<Recorded>>,
}

#[derive(Clone)]
pub(crate) struct Recorded {
    queue: Arc<Queue>,
    job: u64,
    time: Option<Arc<OnceLock<Instant>>>,
}

impl Recorded {
    pub fn is_reached(&self) -> bool {
        self.queue.has_finished(self.job)
    }

    pub fn wait(&self) {
        self.queue.wait_for(self.job);
    }
}

impl Event {
    pub fn new(timed: bool) -> Self {
        Self { timed, place: Mutex::default() }
    }

    pub fn record(&self, queue: &Arc<Queue>) -> Result<()> {
        let time = self.timed.then(Arc::<OnceLock<_>>::default);
        let job = match time.clone() {
            None => queue.queued(),
            Some(time) => {
                let run = Box::new(move || _ = time.set(Instant::now()));
                queue.push(Job::Call(HostCall { run, may_block: false }))?
            }
        };
        *self.place.lock() = Some(Recorded { queue: queue.clone(), job, time });
        Ok(())
    }

    /// Where it was last recorded, unless that has been reached.
    pub fn unreached(&self) -> Option<Recorded> {
        self.place.lock().as_ref().filter(|place| !place.is_reached()).cloned()
    }

    pub fn time(&self) -> Option<Instant> {
        self.place.lock().as_ref()?.time.as_ref()?.get().copied()
    }
}
