//! Handing a stream over to other code, which needs the driver to have all of the stream's work.
//!
//! Only here is a GPU made to wait for the host: each obstacle in the backlog becomes a hold. The
//! backlogs of all streams go first, in the order of submission, so that nothing that a hold waits
//! for can end up behind it in a queue that the driver shares between streams.
#![allow(unsafe_code)]

use std::sync::Arc;
use std::sync::mpsc;
use std::time::{Duration, Instant};

use offhand_core::driver::{HostCall, Release};
use parking_lot::{Condvar, Mutex};

use super::backlog::{self, Deferred};
use super::{Point, Timeline};
use crate::device::DeviceState;
use crate::process::helper::{self, Pause};
use crate::process::stalls::Holding;
use crate::{ErrorKind, Result};

/// Work that takes longer than this may be other code's, and waiting for the caller.
const DRAIN_PATIENCE: Duration = Duration::from_secs(1);

/// Lets a held stream go on when dropped.
pub(super) struct Opener(Option<Release>);

impl Opener {
    pub fn new(release: Release) -> Self {
        Self(Some(release))
    }
}

impl Drop for Opener {
    fn drop(&mut self) {
        self.0.take().into_iter().for_each(|release| release());
    }
}

/// A GPU's stream that is held. It goes on, and frees may begin again, when this is dropped.
type Hold = (Opener, Holding);

/// Host code that has left a backlog.
#[derive(Default)]
pub(crate) struct Running {
    /// Whether it is over, and until then the hold that waits for it.
    state: Mutex<(bool, Option<Hold>)>,
    ended: Condvar,
}

impl Running {
    /// Runs the code and releases its hold, with no driver call.
    pub fn run(&self, timeline: &Timeline, call: HostCall) {
        let working = (!call.may_block).then(|| timeline.backlog.working.lock());
        if let Err(loss) = timeline.device.check_alive() {
            drop(working);
            timeline.abandon(loss);
            // Its destructor is the program's code.
            _ = crate::process::run_as_task(ErrorKind::TaskPanicked, move || drop(call));
        } else {
            (call.run)();
        }
        *self.state.lock() = (true, None);
        self.ended.notify_all();
    }

    pub fn is_over(&self) -> bool {
        self.state.lock().0
    }

    pub fn wait(&self) {
        self.ended.wait_while(&mut self.state.lock(), |state| !state.0);
    }

    fn keep(&self, hold: Hold) {
        let mut state = self.state.lock();
        state.1 = (!state.0).then_some(hold);
    }
}

impl Timeline {
    /// Returns once the driver has all the work up to `ticket`, or the device is lost. It waits for
    /// that work only if the driver's queue fills, or the driver cannot hold a stream.
    #[inline]
    pub fn hand_over(self: &Arc<Self>, ticket: u64) {
        if self.has_backlog() {
            self.hand_over_backlog(ticket);
        }
    }

    #[cold]
    fn hand_over_backlog(self: &Arc<Self>, ticket: u64) {
        let Some(last) = self.backlog.sequence_of(ticket) else { return };
        if self.issue(last).is_none() {
            return;
        }
        let (all, deadline) = (backlog::all(), Instant::now() + DRAIN_PATIENCE);
        let _expecting =
            crate::device::expect_holds(|| all.iter().all(|timeline| timeline.drains_by(deadline)));
        let firsts = || all.iter().filter_map(|it| Some((it.backlog.sequence()?, it)));
        while let Some((place, timeline)) =
            firsts().filter(|first| first.0 <= last).min_by_key(|first| first.0)
        {
            if timeline.issue(place).is_some() {
                timeline.leave_to_driver(place);
            }
        }
    }

    /// Whether the driver finishes what it has of this stream in time.
    fn drains_by(&self, deadline: Instant) -> bool {
        let mut pause = Pause::new();
        while self.has_backlog() && self.driver_is_idle() != Some(true) {
            if Instant::now() > deadline {
                return false;
            }
            pause.take();
        }
        true
    }

    /// Has the driver do the waiting for the next step of the submission at `place`. If it cannot,
    /// waits for the feeder.
    fn leave_to_driver(self: &Arc<Self>, place: u64) {
        let issuing = self.backlog.issuing.lock();
        let next = self.backlog.sequence().filter(|&first| first == place);
        let Some((ticket, step)) = next.and_then(|_| self.take_step(|_| true)) else { return };
        let (outcome, left) = match step {
            Deferred::Prefetch(_) => return,
            Deferred::Await(point) => {
                let release = |hold| point.when_done(Box::new(move || drop(hold)));
                match self.hold(ticket).and_then(release) {
                    Ok(()) => return,
                    failed => (failed, Deferred::Await(point)),
                }
            }
            Deferred::Running(running) => match self.hold(ticket).map(|hold| running.keep(hold)) {
                Ok(()) => return,
                failed => (failed, Deferred::Running(running)),
            },
            Deferred::Task(call) => match self.start_in_turn(ticket) {
                Ok(start) => (Ok(()), Deferred::Running(start(call))),
                Err(error) => (Err(error), Deferred::Task(call)),
            },
            // The feeder has passed the obstacle meanwhile.
            step => (Ok(()), step),
        };
        self.backlog.put_back(left);
        if let Err(error) = outcome {
            if error.kind() != ErrorKind::Unsupported {
                self.failure.set(ticket, error.during("wait"));
            }
            drop(issuing);
            _ = self.wait_until_issued(ticket);
        }
    }

    fn hold(&self, ticket: u64) -> Result<Hold> {
        let holding = Holding::begin();
        self.device.with_driver(|driver| {
            self.mark_before(driver, ticket)?;
            // SAFETY: a stream that has a backlog is alive.
            Ok((Opener::new(unsafe { driver.hold(self.raw) }?), holding))
        })
    }

    /// Readies a thread to run host code when the stream gets to this point. A host function only
    /// wakes it: the driver runs those one at a time, and may allocate nothing meanwhile.
    fn start_in_turn(
        self: &Arc<Self>,
        ticket: u64,
    ) -> Result<impl FnOnce(HostCall) -> Arc<Running>> {
        let ((turn, reached), (give, given)) = (mpsc::channel(), mpsc::channel());
        let running = Arc::new(Running::default());
        let (timeline, own) = (self.clone(), running.clone());
        helper::spawn("offhand-task", move || {
            if let Ok(call) = given.recv() {
                _ = reached.recv();
                own.run(&timeline, call);
            }
        })?;
        // A lost device calls no host function.
        let (point, lost) = (Point { timeline: self.clone(), ticket }, turn.clone());
        point.when_done(Box::new(move || _ = lost.send(())))?;
        self.device.with_driver(|driver| {
            self.mark_before(driver, ticket)?;
            let wake = HostCall { run: Box::new(move || _ = turn.send(())), may_block: false };
            // SAFETY: a stream that has a backlog is alive.
            unsafe { driver.host_call(self.raw, wake) }
        })?;
        Ok(move |call| {
            _ = give.send(call);
            running
        })
    }
}

impl DeviceState {
    /// Waits until the driver has the work that is queued so far on all of this device's streams.
    pub fn wait_for_backlogs(&self) -> Result<()> {
        let mut own = backlog::all().into_iter().filter(|timeline| timeline.device == self);
        own.try_for_each(|timeline| timeline.wait_until_issued(timeline.submitted()))
    }
}
