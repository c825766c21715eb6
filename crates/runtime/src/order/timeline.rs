//! How far a stream has got.
//!
//! Each submission takes the stream's next ticket, which costs no driver call. Events are recorded
//! only when someone has to wait for a ticket; such an event is a mark.
#![allow(unsafe_code)]

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use offhand_core::driver::{Driver, RawStream};
use offhand_core::{Error, Priority};
use parking_lot::Mutex;

use super::backlog::Backlog;
use super::brief::Brief;
use super::failure::Failure;
use super::pooled::{PooledEvent, Purpose};
use super::sharing::Sharing;
use super::watch::Watcher;
use super::{Point, suppliers};
use crate::Result;
use crate::device::DeviceState;
use crate::handle::Ownership;
use crate::process::helper::{self, Pause};
use crate::process::rules;
use crate::process::standstill::Standstill;

/// While marks pile up, the driver is asked about the older ones once in this many.
const MARKS_BETWEEN_SWEEPS: usize = 64;
/// Finished marks are kept for their events, up to a driver's whole queue of them.
const KEPT_MARKS: usize = 2048;

/// Asks again for as long as someone's capture makes the driver refuse, as some releases of HIP do
/// to a thread of any mode.
pub(super) fn past_captures<R>(ask: impl Fn() -> Result<R>) -> Result<R> {
    const REFUSED_IN_A_CAPTURE: i32 = 900;
    loop {
        match ask() {
            Err(error) if error.native_code() == Some(REFUSED_IN_A_CAPTURE) => {
                std::thread::sleep(Duration::from_millis(1));
            }
            answer => return answer,
        }
    }
}

/// The part of a stream that outlives its handle, for as long as any memory remembers its work.
pub(crate) struct Timeline {
    /// Never reused, unlike the driver's handle. Never 0.
    pub id: u64,
    pub device: &'static DeviceState,
    /// Valid until [`retire`](Self::retire), after which every ticket is known to be done.
    pub raw: RawStream,
    /// Its work is recorded in a graph, and never runs. The driver must not be asked about it.
    pub is_shadow: bool,
    pub failure: Arc<Failure>,
    pub sharing: Sharing,
    submitted: AtomicU64,
    completed: AtomicU64,
    /// The last ticket that the host has waited for in the driver, which is what flushes `printf`.
    flushed: AtomicU64,
    /// By rising ticket. Never held across a driver call.
    marks: Mutex<VecDeque<Mark>>,
    /// Held to add a mark, which blocks while the driver's queue is full. It keeps `raw` alive.
    recording: Mutex<()>,
    pub(super) backlog: Backlog,
    pub(super) watcher: Watcher,
    pub(super) brief: Brief,
    standstill: Standstill,
}

/// An event that follows the work up to `ticket`.
#[derive(Clone)]
pub(crate) struct Mark {
    pub ticket: u64,
    pub event: Arc<PooledEvent>,
    /// Counts the stream's marks.
    number: usize,
}

impl Timeline {
    pub fn new(
        device: &'static DeviceState,
        priority: Priority,
        is_shadow: bool,
    ) -> Result<Arc<Self>> {
        let timeline = Self { is_shadow, ..Self::blank(device) };
        let observer = timeline.failure.clone();
        // SAFETY: the device is current.
        let raw = device.with_driver(|d| unsafe { d.create_stream(priority, observer) })?;
        Ok(Arc::new(Self { raw, ..timeline }))
    }

    /// The timeline of a stream that exists already.
    pub fn over(device: &'static DeviceState, raw: RawStream, ownership: Ownership) -> Arc<Self> {
        Arc::new(Self { raw, sharing: Sharing::new(ownership), ..Self::blank(device) })
    }

    fn blank(device: &'static DeviceState) -> Self {
        static NEXT_ID: AtomicU64 = AtomicU64::new(1);
        device.expect_streams();
        Self {
            id: NEXT_ID.fetch_add(1, Ordering::Relaxed),
            device,
            raw: RawStream(0),
            is_shadow: false,
            failure: Arc::new(Failure::new(device.id)),
            sharing: Sharing::new(Ownership::Driver),
            submitted: AtomicU64::new(0),
            completed: AtomicU64::new(0),
            flushed: AtomicU64::new(0),
            marks: Mutex::default(),
            recording: Mutex::default(),
            backlog: Backlog::default(),
            watcher: Watcher::default(),
            brief: Brief::default(),
            standstill: Standstill::default(),
        }
    }

    /// A point of no stream, which has failed.
    pub fn failed(device: &'static DeviceState, error: Error) -> Point {
        let timeline = Arc::new(Self::blank(device));
        timeline.failure.set(0, error);
        timeline.tail()
    }

    /// Retires a shadow whose capture has ended. It has run nothing, so there is nothing to wait for.
    pub fn retire_shadow(&self) {
        self.advance(self.submitted());
        self.retire();
    }

    /// The last ticket that has been given out.
    #[inline]
    pub fn submitted(&self) -> u64 {
        self.submitted.load(Ordering::Acquire)
    }

    #[inline]
    pub fn publish(&self, ticket: u64) {
        self.submitted.store(ticket, Ordering::Release);
    }

    /// The end of the work queued so far.
    pub fn tail(self: &Arc<Self>) -> Point {
        Point { timeline: self.clone(), ticket: self.submitted() }
    }

    /// The last ticket that is known to be done.
    #[inline]
    pub(super) fn completed(&self) -> u64 {
        self.completed.load(Ordering::Acquire)
    }

    /// Whether the ticket is known to be done, without asking the driver.
    #[inline]
    pub fn has_reached(&self, ticket: u64) -> bool {
        self.completed() >= ticket
    }

    #[inline]
    pub(super) fn advance(&self, ticket: u64) {
        suppliers::audit();
        self.completed.fetch_max(ticket, Ordering::Release);
    }

    /// The earliest mark that follows `ticket`, among those that there are.
    fn find_mark(&self, ticket: u64) -> Option<Mark> {
        let marks = self.marks.lock();
        marks.get(marks.partition_point(|mark| mark.ticket < ticket)).cloned()
    }

    /// The earliest mark that follows `ticket`, recorded now if there is none. `None` if the ticket
    /// is done. `driver` is the device's own, and has been given the ticket.
    pub fn mark_with(&self, driver: &dyn Driver, ticket: u64) -> Result<Option<Mark>> {
        let _recording = match self.recording.try_lock() {
            Some(recording) => recording,
            // Its holder may be stuck behind a hold that waits for this very ticket.
            None if self.has_reached(ticket) => return Ok(None),
            None => match self.find_mark(ticket) {
                None => self.recording.lock(),
                found => return Ok(found),
            },
        };
        let mut marks = self.marks.lock();
        let completed = self.completed();
        if completed >= ticket {
            return Ok(None);
        }
        if let Some(mark) = marks.get(marks.partition_point(|mark| mark.ticket < ticket)) {
            return Ok(Some(mark.clone()));
        }
        let is_stale = |mark: &mut Mark| self.has_reached(mark.ticket);
        let number = marks.back().map_or(1, |last| last.number + 1);
        if number.is_multiple_of(MARKS_BETWEEN_SWEEPS)
            && !self.has_reached(marks[0].ticket)
            && !self.is_shadow
        {
            let older = [marks[marks.len() / 2].clone(), marks[0].clone()];
            drop(marks);
            for mark in older {
                if self.query(driver, &mark)? {
                    break;
                }
            }
            marks = self.marks.lock();
        }
        while marks.len() >= KEPT_MARKS && marks.pop_front_if(is_stale).is_some() {}
        // Taking over a finished mark's event allocates nothing.
        let spare = marks.pop_front_if(is_stale).map(|mark| mark.event);
        drop(marks);
        self.failure.forget_dependents(completed);

        let event =
            match spare.and_then(|mut event| Arc::get_mut(&mut event).is_some().then_some(event)) {
                Some(event) => event,
                None => {
                    let purpose = if self.is_shadow { Purpose::Capture } else { Purpose::Order };
                    Arc::new(PooledEvent::take(self.device, driver, purpose)?)
                }
            };
        let ticket = self.issued().max(ticket);
        // SAFETY: the stream is not retired: that takes `recording`, and leaves every ticket done.
        unsafe { driver.record_event(event.raw, self.raw) }?;
        let mark = Mark { ticket, event, number };
        self.marks.lock().push_back(mark.clone());
        Ok(Some(mark))
    }

    /// Comes before something that may wait. Whoever later waits for earlier work must not inherit that.
    pub(super) fn mark_before(&self, driver: &dyn Driver, ticket: u64) -> Result<()> {
        self.mark_with(driver, ticket - 1).map(drop)
    }

    /// [`mark_with`](Self::mark_with), from any current device.
    pub fn mark(&self, ticket: u64) -> Result<Option<Mark>> {
        self.ask(ticket, None, |driver| self.mark_with(driver, ticket))
    }

    /// Makes sure that a later wait for the ticket waits for no more than what is queued now.
    pub(super) fn ask_for_mark(&self, ticket: u64) -> Result<()> {
        if self.backlog.mark(ticket) { Ok(()) } else { self.mark(ticket).map(drop) }
    }

    /// Makes sure that a later wait for the work queued so far waits for no more than that.
    pub fn mark_tail(self: &Arc<Self>) -> Result<Point> {
        let tail = self.tail();
        self.ask_for_mark(tail.ticket).map(|()| tail)
    }

    /// Whether a mark has been reached.
    fn query(&self, driver: &dyn Driver, mark: &Mark) -> Result<bool> {
        // SAFETY: the event is this device's, and the mark keeps it alive.
        let done = unsafe { driver.event_is_done(mark.event.raw) }?;
        if done {
            self.advance(mark.ticket);
        }
        Ok(done)
    }

    /// Asks the driver about `ticket`, unless it is known to be done. Losing the device fails and
    /// finishes all of the stream's work.
    #[inline]
    pub(super) fn ask<R>(
        &self,
        ticket: u64,
        done: R,
        ask: impl FnOnce(&dyn Driver) -> Result<R>,
    ) -> Result<R> {
        if self.has_reached(ticket) {
            return Ok(done);
        }
        match self.device.with_driver(ask) {
            Err(_) if self.device.is_released() => {
                self.advance(self.submitted());
                Ok(done)
            }
            Err(error) if self.device.is_lost() => {
                self.abandon(error);
                Ok(done)
            }
            answer => answer,
        }
    }

    /// Gives up on the device, and so on all the work that is not known to be done.
    #[cold]
    pub(super) fn abandon(&self, cause: Error) {
        let first_unknown = self.completed() + 1;
        self.failure.set(first_unknown, self.device.lose(cause));
        self.clear_backlog(|| _ = self.completed.fetch_max(self.submitted(), Ordering::Release));
    }

    /// Whether the ticket is done, well or badly.
    pub fn poll(&self, ticket: u64) -> Result<bool> {
        if self.backlog.mark(ticket) {
            self.check_health();
            return Ok(self.has_reached(ticket));
        }
        self.ask(ticket, true, |driver| {
            self.mark_with(driver, ticket)?.map_or(Ok(true), |mark| self.query(driver, &mark))
        })
    }

    /// [`poll`](Self::poll) that records nothing, and so never waits for room in a queue. It may
    /// miss that the ticket is done while later work is not.
    pub fn peek(&self, ticket: u64) -> bool {
        let issued = self.issued();
        if ticket <= issued && !self.is_shadow {
            _ = self.ask(ticket, false, |driver| match self.find_mark(ticket) {
                Some(mark) => self.query(driver, &mark),
                None => {
                    let alive = self.recording.try_lock().filter(|_| !self.has_reached(ticket));
                    // SAFETY: the stream is not retired, and only a borrowed one can be gone before.
                    let is_idle = alive.is_some()
                        && !self.sharing.is_borrowed
                        && unsafe { driver.stream_is_idle(self.raw) }?;
                    Ok(is_idle.then(|| self.advance(issued)).is_some())
                }
            });
        }
        self.has_reached(ticket)
    }

    /// Waits until the ticket is done, well or badly.
    pub fn wait(&self, ticket: u64) -> Result<()> {
        rules::may_block();
        if self.backlog.mark(ticket) {
            self.wait_until_issued(ticket)?;
        }
        // A helper that waited in the driver would spin there, and still be there at exit.
        let polls = self.device.quirks.locks_awaited_events
            || helper::is_current() && !self.device.is_host();
        let mut pause = polls.then(Pause::new);
        while !self.ask(ticket, true, |driver| {
            let Some(mark) = self.mark_with(driver, ticket)? else { return Ok(true) };
            // SAFETY: the event is this device's, and the mark keeps it alive.
            if polls && !unsafe { driver.event_is_done(mark.event.raw) }? {
                return Ok(false);
            }
            self.synchronize(driver, &mark).map(|()| true)
        })? {
            pause.iter_mut().for_each(Pause::take);
        }
        Ok(())
    }

    /// [`wait`](Self::wait) for a producer that holds `times` its bound. False if the stream has
    /// [stood still](Standstill) for so long that it may go on.
    pub fn wait_as_producer(&self, ticket: u64, times: usize) -> Result<bool> {
        self.standstill.wait(times, || Ok((!self.poll(ticket)?).then(|| self.completed())))
    }

    fn synchronize(&self, driver: &dyn Driver, mark: &Mark) -> Result<()> {
        // SAFETY: the event is this device's, and the mark keeps it alive.
        unsafe { driver.synchronize_event(mark.event.raw) }?;
        self.flushed.fetch_max(mark.ticket, Ordering::Relaxed);
        self.advance(mark.ticket);
        Ok(())
    }

    /// [`wait`](Self::wait) for a helper. Nobody is there to try again, and its waiters must not hang.
    pub(super) fn outlast(&self, ticket: u64) {
        past_captures(|| self.wait(ticket)).unwrap_or_else(|error| self.abandon(error));
    }

    /// Whether what the work up to `ticket` printed may still be in the driver's buffer.
    #[inline]
    fn holds_output(&self, ticket: u64) -> bool {
        !self.device.is_host() && self.flushed.load(Ordering::Relaxed) < ticket
    }

    /// Has the driver show what finished work printed. It does not wait.
    pub fn flush(&self, ticket: u64) -> Result<()> {
        let mark = self.holds_output(ticket).then(|| self.find_mark(ticket)).flatten();
        match mark.filter(|mark| self.has_reached(mark.ticket)) {
            Some(mark) => self.ask(u64::MAX, (), |driver| self.synchronize(driver, &mark)),
            None => Ok(()),
        }
    }

    /// The ticket that, if it is known to be done, shows the stream to be idle. None shows that of
    /// a shared stream.
    #[inline]
    fn idle_after(&self, submitted: u64) -> u64 {
        if self.sharing.is_shared() { u64::MAX } else { submitted }
    }

    /// Whether all the work is known to have finished well, without asking the driver.
    #[inline(always)]
    pub fn is_known_idle(&self) -> bool {
        self.has_reached(self.idle_after(self.submitted()))
            && !self.failure.has_failed(u64::MAX - 1)
    }

    /// Whether all the work has finished well. The caller holds the stream's handle.
    #[inline]
    pub fn is_idle(&self) -> Result<bool> {
        let (ticket, issued) = (self.submitted(), self.issued());
        // SAFETY: a stream that has a handle is not retired.
        let query = |driver: &dyn Driver| unsafe { driver.stream_is_idle(self.raw) };
        let idle = self.ask(self.idle_after(ticket), true, query)?;
        if idle && !self.has_reached(issued) {
            self.advance(issued);
        }
        let idle = idle && self.has_reached(ticket);
        self.failure.check_all().map(|()| idle)
    }

    /// Waits for all the work, and returns its error. The caller holds the stream's handle.
    #[inline]
    pub fn drain(&self) -> Result<()> {
        rules::may_block();
        let ticket = self.submitted();
        self.wait_until_issued(ticket)?;
        let last = if self.holds_output(ticket) { u64::MAX } else { self.idle_after(ticket) };
        self.ask(last, (), |driver| {
            // SAFETY: a stream that has a handle is not retired.
            unsafe { driver.synchronize_stream(self.raw) }?;
            self.flushed.store(ticket, Ordering::Relaxed);
            self.advance(ticket);
            Ok(())
        })?;
        self.failure.check_all()
    }

    /// Destroys the driver's stream, once its handle is gone and its work is done.
    pub fn retire(&self) {
        drop(self.recording.lock());
        self.marks.lock().clear();
        self.failure.forget_dependents(u64::MAX);
        // SAFETY: every ticket is done, so nothing uses `raw` again.
        let destroy = || self.device.with_driver(|d| unsafe { d.destroy_stream(self.raw) });
        _ = self.sharing.take_ownership().release(destroy);
    }
}
