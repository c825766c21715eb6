//! The work of a GPU's stream that its driver has not been given yet.
//!
//! A GPU that waits for a host thread can deadlock: a free waits for the GPU with the driver's lock
//! held, other streams are folded onto the same queue, and that queue fills. So work that has to
//! follow host code, or another backend, waits here. The stream's feeder thread runs the host code,
//! waits for the other backend, and gives the driver only what can then run by itself.
#![allow(unsafe_code)]

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use offhand_core::driver::{Driver, HostCall, RawStream};
use parking_lot::{Condvar, Mutex};

use super::holds::Running;
use super::timeline::past_captures;
use super::{Point, PooledEvent, Purpose, Timeline};
use crate::process::helper::{self, Pause};
use crate::process::{admit_thread, reaper, rules};
use crate::{Error, ErrorKind, Result};

/// Past this many submissions in a backlog, a producer waits until half of them have left it.
const MOST_SUBMISSIONS: u64 = 1 << 14;
/// How often a thread that waits for a backlog asks whether the device is still there.
const HEALTH_CHECKS: Duration = Duration::from_millis(20);
const NOTHING: u64 = u64::MAX;

/// Every timeline that has a feeder.
static FED: Mutex<Vec<Arc<Timeline>>> = Mutex::new(Vec::new());

pub(crate) type Command = Box<dyn FnOnce(&dyn Driver, RawStream) -> Result<()> + Send>;

pub(crate) enum Deferred {
    /// A driver call, and the name of the public call that it is for.
    Command(&'static str, Command),
    /// A prefetch that waits for its stream. It is only a hint.
    Prefetch(Command),
    Stamp(Arc<PooledEvent>),
    /// A wait that the driver can take once it has the point's work.
    Follow(Point),
    /// A wait that the driver cannot take.
    Await(Point),
    Task(HostCall),
    Running(Arc<Running>),
}

struct Submission {
    ticket: u64,
    /// Its place among the submissions of all streams. It depends only on earlier ones.
    sequence: u64,
    steps: VecDeque<Deferred>,
    is_marked: bool,
}

pub(super) struct Backlog {
    /// The ticket of the first submission, or `NOTHING`.
    first: AtomicU64,
    state: Mutex<State>,
    /// Held by the one thread that is giving steps to the driver, and never while it waits for one.
    pub(super) issuing: Mutex<()>,
    /// Held while the runtime's own CPU work touches buffers.
    pub(super) working: Mutex<()>,
    arrived: Condvar,
    left: Condvar,
}

#[derive(Default)]
struct State {
    /// Their tickets are consecutive.
    submissions: VecDeque<Submission>,
    /// Counts the steps that have been taken out.
    taken: u64,
    has_feeder: bool,
}

impl Default for Backlog {
    fn default() -> Self {
        let (state, issuing, working, arrived, left) = Default::default();
        Self { first: AtomicU64::new(NOTHING), state, issuing, working, arrived, left }
    }
}

impl Backlog {
    /// The place of the first submission among those of all streams.
    pub(super) fn sequence(&self) -> Option<u64> {
        self.state.lock().submissions.front().map(|first| first.sequence)
    }

    /// The place of a ticket's submission, if it is here.
    pub(super) fn sequence_of(&self, ticket: u64) -> Option<u64> {
        self.state.lock().find(ticket).map(|found| found.sequence)
    }

    /// Has a mark recorded when the driver gets this ticket. False if it is not here.
    pub fn mark(&self, ticket: u64) -> bool {
        self.first.load(Ordering::Acquire) <= ticket
            && self.state.lock().find(ticket).map(|found| found.is_marked = true).is_some()
    }

    /// Makes a step the next one. The caller is issuing, and has just taken one.
    pub(super) fn put_back(&self, step: Deferred) {
        let mut state = self.state.lock();
        match state.submissions.front_mut() {
            Some(first) => first.steps.push_front(step),
            None => discard(step),
        }
    }
}

impl State {
    fn find(&mut self, ticket: u64) -> Option<&mut Submission> {
        let index = ticket.checked_sub(self.submissions.front()?.ticket)?;
        self.submissions.get_mut(usize::try_from(index).ok()?)
    }
}

/// Steps own the program's closures, whose destructors must not run with a lock held.
fn discard(steps: impl Send + 'static) {
    reaper::soon(move || drop(steps));
}

/// The timelines that may have a backlog.
pub(super) fn all() -> Vec<Arc<Timeline>> {
    FED.lock().clone()
}

/// What stands in the way of a backlog's next step.
pub(super) enum Obstacle {
    Unissued(Point),
    Unfinished(Point),
    /// The stream's own work, which the next step must follow on the host. It has the count of the
    /// steps taken, which shows whether that step is still the next.
    Earlier(u64),
    Running(Arc<Running>),
}

impl Timeline {
    /// Whether work can wait in a backlog. The host's queues are ours anyway, and a capture waits
    /// for nothing.
    #[inline]
    pub(super) fn can_defer(&self) -> bool {
        !self.device.is_host() && !self.is_shadow
    }

    /// Whether any of its work has yet to reach the driver.
    #[inline]
    pub fn has_backlog(&self) -> bool {
        self.backlog.first.load(Ordering::Acquire) != NOTHING
    }

    /// The last ticket that the driver has all of.
    #[inline]
    pub(super) fn issued(&self) -> u64 {
        // In this order, since a ticket enters the backlog before it is published.
        let submitted = self.submitted();
        submitted.min(self.backlog.first.load(Ordering::Acquire) - 1)
    }

    /// Adds a submission and publishes its ticket. `commit` runs once that can no longer fail, and
    /// before any of the steps.
    #[inline(never)]
    pub fn defer(
        self: &Arc<Self>,
        ticket: u64,
        steps: VecDeque<Deferred>,
        is_marked: bool,
        commit: impl FnOnce(),
    ) -> Result<()> {
        static NEXT: AtomicU64 = AtomicU64::new(0);
        let mut state = self.backlog.state.lock();
        if !state.has_feeder {
            let timeline = self.clone();
            if let Err(error) = helper::spawn("offhand-feed", move || timeline.feed()) {
                discard(steps);
                return Err(error);
            }
            state.has_feeder = true;
            FED.lock().push(self.clone());
        }
        commit();
        let sequence = NEXT.fetch_add(1, Ordering::Relaxed);
        state.submissions.push_back(Submission { ticket, sequence, steps, is_marked });
        self.backlog.first.fetch_min(ticket, Ordering::Release);
        self.publish(ticket);
        self.backlog.arrived.notify_one();
        Ok(())
    }

    /// Slows a producer that has outrun the backlog.
    pub fn make_room(&self) -> Result<()> {
        let submitted = self.submitted();
        match submitted - self.issued().min(submitted) > MOST_SUBMISSIONS {
            true => self.wait_until_issued(submitted - MOST_SUBMISSIONS / 2),
            false => Ok(()),
        }
    }

    /// Waits until the driver has the ticket, or the device is lost.
    #[inline]
    pub(super) fn wait_until_issued(&self, ticket: u64) -> Result<()> {
        if self.backlog.first.load(Ordering::Acquire) > ticket {
            return Ok(());
        }
        admit_thread()?;
        rules::may_block();
        loop {
            let mut state = self.backlog.state.lock();
            if self.backlog.first.load(Ordering::Acquire) > ticket {
                return Ok(());
            }
            if self.backlog.left.wait_for(&mut state, HEALTH_CHECKS).timed_out() {
                drop(state);
                self.check_health();
            }
        }
    }

    /// Learns of the device's loss, which nothing else would while the backlog waits for the host.
    pub(super) fn check_health(&self) {
        self.driver_is_idle();
    }

    /// What the driver says of a stream that has a backlog. `None` if it cannot be asked now.
    pub(super) fn driver_is_idle(&self) -> Option<bool> {
        // With this held the backlog cannot empty, and so the stream is alive.
        let _issuing = self.backlog.issuing.try_lock().filter(|_| self.has_backlog())?;
        // SAFETY: as above.
        self.ask(u64::MAX, true, |driver| unsafe { driver.stream_is_idle(self.raw) }).ok()
    }

    /// Throws away the backlog of a lost device, and calls `finish` once none of it touches a buffer.
    pub(super) fn clear_backlog(&self, finish: impl FnOnce()) {
        let mut state = self.backlog.state.lock();
        let submissions = std::mem::take(&mut state.submissions);
        drop(self.backlog.working.lock());
        finish();
        self.backlog.first.store(NOTHING, Ordering::Release);
        self.backlog.left.notify_all();
        drop(state);
        if !submissions.is_empty() {
            discard(submissions);
        }
    }

    fn feed(self: Arc<Self>) {
        let Backlog { state, arrived, .. } = &self.backlog;
        loop {
            match self.issue(u64::MAX) {
                Some(obstacle) => self.outwait(obstacle),
                None => {
                    let mut state = state.lock();
                    let is_empty = |state: &mut State| state.submissions.is_empty();
                    arrived.wait_while_for(&mut state, is_empty, helper::LINGER);
                    if is_empty(&mut state) {
                        state.has_feeder = false;
                        return FED.lock().retain(|other| other.id != self.id);
                    }
                }
            }
        }
    }

    fn outwait(self: &Arc<Self>, obstacle: Obstacle) {
        match obstacle {
            Obstacle::Unissued(point) => _ = point.timeline.wait_until_issued(point.ticket),
            Obstacle::Unfinished(point) => point.timeline.outlast(point.ticket),
            Obstacle::Running(running) => running.wait(),
            Obstacle::Earlier(taken) => self.run_task(taken),
        }
    }

    /// Gives the driver the submissions up to a place in the sequence, as far as they can run by
    /// themselves.
    pub(super) fn issue(&self, last: u64) -> Option<Obstacle> {
        rules::may_block();
        loop {
            // One at a time, so that a thread that hands the stream over gets its turn.
            let _issuing = self.backlog.issuing.lock();
            self.backlog.sequence().filter(|&first| first <= last)?;
            match self.device.with_driver(|driver| self.issue_first(driver)) {
                Ok(None) => {}
                Ok(obstacle) => return obstacle,
                Err(error) => self.abandon(error),
            }
        }
    }

    /// Takes the next step out, if `is_due` says so. The caller is issuing.
    pub(super) fn take_step(&self, is_due: impl FnOnce(u64) -> bool) -> Option<(u64, Deferred)> {
        let state = &mut *self.backlog.state.lock();
        let first = state.submissions.front_mut().filter(|_| is_due(state.taken))?;
        let step = first.steps.pop_front()?;
        state.taken += 1;
        Some((first.ticket, step))
    }

    /// Fails only if the device is lost.
    fn issue_first(&self, driver: &dyn Driver) -> Result<Option<Obstacle>> {
        let mut is_done = false;
        loop {
            let mut state = self.backlog.state.lock();
            let taken = state.taken;
            let Some(first) = state.submissions.front_mut() else { return Ok(None) };
            let ticket = first.ticket;
            let obstacle = match first.steps.front() {
                None if is_done && !self.has_reached(ticket) => {
                    drop(state);
                    self.advance(ticket);
                    continue;
                }
                None if std::mem::take(&mut first.is_marked) => {
                    drop(state);
                    // A wait can still mark lazily.
                    _ = self.mark_with(driver, ticket);
                    continue;
                }
                None => {
                    state.submissions.pop_front();
                    let next = state.submissions.front().map_or(NOTHING, |next| next.ticket);
                    self.backlog.first.store(next, Ordering::Release);
                    self.backlog.left.notify_all();
                    return Ok(None);
                }
                Some(Deferred::Follow(point)) if point.timeline.issued() < point.ticket => {
                    Some(Obstacle::Unissued(point.clone()))
                }
                Some(Deferred::Await(point)) if !point.is_reached() => {
                    Some(Obstacle::Unfinished(point.clone()))
                }
                Some(Deferred::Running(it)) if !it.is_over() => Some(Obstacle::Running(it.clone())),
                Some(Deferred::Task(_) | Deferred::Prefetch(_)) => Some(Obstacle::Earlier(taken)),
                Some(_) => None,
            };
            drop(state);
            if obstacle.is_some() {
                return Ok(obstacle);
            }
            let Some((_, step)) = self.take_step(|_| true) else { continue };
            is_done = matches!(step, Deferred::Running(_));
            self.issue_step(driver, ticket, step)?;
        }
    }

    /// Fails only if the device is lost.
    fn issue_step(&self, driver: &dyn Driver, ticket: u64, step: Deferred) -> Result<()> {
        let (name, outcome) = match step {
            Deferred::Command(name, call) if !self.failure.has_failed(ticket) => {
                (name, call(driver, self.raw))
            }
            Deferred::Stamp(event) => {
                // SAFETY: the event and the stream are the current device's.
                ("record", unsafe { driver.record_event(event.raw, self.raw) })
            }
            Deferred::Follow(point) => {
                let waited = self.wait_on_device(driver, ticket, &point).map(drop);
                // Whoever follows this ticket counts on its having followed the point.
                ("wait", waited.inspect_err(|_| self.backlog.put_back(Deferred::Await(point))))
            }
            _ => return Ok(()),
        };
        outcome.or_else(|error| self.fail_step(ticket, error.during(name)))
    }

    /// The public call has returned, so the error sticks to the stream. That of a lost device is
    /// passed on.
    fn fail_step(&self, ticket: u64, error: Error) -> Result<()> {
        self.failure.set(ticket, error.clone());
        if error.kind() == ErrorKind::DeviceLost { Err(error) } else { Ok(()) }
    }

    /// Waits for all that the driver has, and then runs the next step here, unless a thread that
    /// hands the stream over has taken it meanwhile.
    fn run_task(self: &Arc<Self>, taken: u64) {
        let waited = self.wait_for_driver(taken);
        let issuing = self.backlog.issuing.lock();
        let Some((ticket, step)) = self.take_step(|now| now == taken) else { return };
        match (waited, step) {
            (Ok(()), Deferred::Task(call)) => {
                let running = Arc::new(Running::default());
                self.backlog.put_back(Deferred::Running(running.clone()));
                drop(issuing);
                self.advance(ticket - 1);
                running.run(self, call);
            }
            (Ok(()), Deferred::Prefetch(call)) => {
                self.backlog.put_back(Deferred::Command("prefetch", call))
            }
            (waited, step) => {
                discard(step);
                let failed = waited.or_else(|error| self.fail_step(ticket, error.during("wait")));
                failed.unwrap_or_else(|lost| self.abandon(lost));
            }
        }
    }

    /// A mark would not do: the driver may have waits, and other code's work, beyond the last ticket.
    fn wait_for_driver(&self, taken: u64) -> Result<()> {
        let is_wanted = || self.backlog.state.lock().taken == taken;
        let issuing = self.backlog.issuing.lock();
        if !is_wanted() {
            return Ok(());
        }
        let event = self.device.with_driver(|driver| {
            let event = PooledEvent::take(self.device, driver, Purpose::Order)?;
            // SAFETY: a stream that has a backlog is alive.
            unsafe { driver.record_event(event.raw, self.raw) }.map(|()| event)
        })?;
        drop(issuing);
        let mut pause = Pause::new();
        // SAFETY: the event is this device's.
        let is_done = || self.device.with_driver(|d| unsafe { d.event_is_done(event.raw) });
        while is_wanted() && !past_captures(is_done)? {
            pause.take();
        }
        Ok(())
    }
}
