//! Where a public call learns whether its thread is capturing.
//!
//! A call says by the way that it begins what a capture is to do with it: record it
//! ([`Stream::recordable`]), or refuse it ([`Stream::operation`], [`DeviceState::blocking`]). From there
//! on, the answer travels in a [`Submitter`].

use std::cell::{RefCell, RefMut};
use std::ops::Deref;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use offhand_core::graph::RepeatedCall;
use offhand_core::layout::Region;
use offhand_core::{Error, MemoryKind, refuse};

use super::Stream;
use super::graph::capture::{self, Capture};
use crate::device::DeviceState;
use crate::memory::turn::Turn;
use crate::memory::{Operand, Request, SharedStorage, Storage, Use};
use crate::order::{Mode, Timeline};
use crate::{Result, trace};

/// A stream during one public call, and the capture that takes the call's work, if there is one.
#[derive(Clone, Copy)]
pub(crate) struct Submitter<'a> {
    stream: &'a Stream,
    capture: Option<&'a RefCell<Capture>>,
}

#[cold]
fn uncapturable<R>(what: &str) -> Result<R> {
    refuse!(NotCapturable, "{what} cannot be captured")
}

impl<'a> Submitter<'a> {
    /// The inside of [`Stream::operation`].
    #[inline(always)]
    pub(super) fn run_unrecordable<R>(
        stream: &Stream,
        call: impl FnOnce(Submitter<'_>) -> Result<R>,
    ) -> Result<R> {
        stream.timeline().failure.check_all()?;
        match capture::with_current(|capture| capture.is_some()) {
            true => uncapturable("this call"),
            false => check_open(stream).and_then(|()| call(Submitter::direct(stream))),
        }
    }

    /// The inside of [`Stream::recordable`].
    #[inline(always)]
    pub(super) fn run_recordable<R>(
        stream: &Stream,
        call: impl FnOnce(Submitter<'_>) -> Result<R>,
    ) -> Result<R> {
        stream.timeline().failure.check_all()?;
        capture::with_current(
            #[inline(always)]
            |capture| {
                let steps = match capture {
                    None => check_open(stream).map(|()| 0)?,
                    Some(capture) => Capture::begin_call(capture, stream.device_state())?,
                };
                call(Submitter { stream, capture }).inspect_err(|error| {
                    capture.inspect(|capture| Capture::end_failed_call(capture, steps, error));
                })
            },
        )
    }

    /// For work that really runs, on a stream of the runtime's own.
    #[inline(always)]
    pub fn direct(stream: &'a Stream) -> Self {
        Self { stream, capture: None }
    }
}

/// Refuses a stream that another thread is capturing.
#[inline(always)]
fn check_open(stream: &Stream) -> Result<()> {
    #[cold]
    fn refusal() -> Result<()> {
        refuse!(NotCapturable, "another thread is capturing this stream, and would miss this work");
    }
    if stream.0.captures.load(Ordering::Relaxed) == 0 { Ok(()) } else { refusal() }
}

impl DeviceState {
    /// Runs a public call that waits for streams or asks about them, which a capture refuses.
    #[inline(always)]
    pub fn blocking<R>(&self, name: &'static str, call: impl FnOnce() -> Result<R>) -> Result<R> {
        self.operation(
            name,
            #[inline(always)]
            || match capture::with_current(|capture| capture.is_some()) {
                true => uncapturable("a call that waits"),
                false => call(),
            },
        )
    }
}

impl Storage {
    /// [`settle`](Self::settle) for a public call that hands the bytes to its caller. A capture allows
    /// that only where none of its work conflicts.
    #[inline]
    pub fn settle_for_caller(&self, region: impl Fn() -> Region, mode: Mode) -> Result<()> {
        capture::with_current(|capture| {
            capture.map_or(Ok(()), |it| it.borrow().check_host_access(self, &region(), mode))
        })?;
        self.settle(region, mode, true).map(drop)
    }
}

impl Operand<'_> {
    /// [`Storage::settle_for_caller`], for a view that is not empty.
    #[inline]
    pub fn settle_for_caller(&self, mode: Mode) -> Result<()> {
        self.storage.map_or(Ok(()), |storage| storage.settle_for_caller(|| self.region(), mode))
    }
}

impl<'a> Submitter<'a> {
    /// The same call, on another stream.
    #[inline]
    pub fn on<'b>(self, stream: &'b Stream) -> Submitter<'b>
    where
        'a: 'b,
    {
        Submitter { stream, capture: self.capture }
    }

    #[inline(always)]
    pub fn is_recording(self) -> bool {
        self.capture.is_some()
    }

    #[inline(always)]
    pub(super) fn recorder(self) -> Option<RefMut<'a, Capture>> {
        self.capture.map(RefCell::borrow_mut)
    }

    /// Refuses, in a capture, a way of doing the call that cannot be recorded.
    #[inline(always)]
    pub fn forbid(self, what: &str) -> Result<()> {
        if self.is_recording() { uncapturable(what) } else { Ok(()) }
    }

    /// Whether it is in a capture that would miss the driver's own fills and pitched copies.
    #[inline]
    pub fn needs_kernels(self) -> bool {
        self.is_recording() && !self.device_state().graphs().records_all_transfers()
    }

    /// Waits for all of the stream's work, and returns its error.
    #[inline]
    pub fn drain(self) -> Result<()> {
        self.forbid("a call that waits").and_then(|()| self.timeline().drain())
    }

    /// Memory of a device that this stream is the first to use. In a capture it is the graph's.
    #[inline(always)]
    pub fn allocate(
        self,
        device: &'static DeviceState,
        kind: MemoryKind,
        bytes: usize,
        alignment: usize,
    ) -> Result<SharedStorage> {
        let request = || Request { kind, bytes, alignment, stream: Some(self.timeline()) };
        match self.recorder() {
            None => device.allocate(&request()),
            Some(mut capture) => capture.allocate(device, &request(), self.timeline()),
        }
    }

    /// The turn of a call that queues its work in several steps. Recorded work touches nothing yet.
    pub fn turn<'u>(self, uses: &[Use<'u>]) -> Option<Turn<'u>> {
        (!self.is_recording()).then(|| Turn::to_queue(uses))
    }

    /// Records CPU work that each replay repeats. Only for a call that is being recorded.
    pub fn record_call(self, uses: &[Use<'_>], call: RepeatedCall) -> Result<u64> {
        self.recorder().expect("the call is in a capture").call(&self, uses, call)
    }

    /// Fails the stream's work from a ticket on.
    #[cold]
    pub fn fail_from(self, ticket: u64, error: &Error) {
        match self.recorder() {
            Some(mut capture) => capture.fail(error),
            None => self.timeline().failure.set(ticket, error.clone()),
        }
    }

    /// The timeline that takes the work: in a capture, that of the stream's shadow.
    pub(super) fn target(self) -> Result<Arc<Timeline>> {
        match self.recorder() {
            Some(mut capture) => Ok(capture.shadow(&self)?.timeline().clone()),
            None => Ok(self.timeline().clone()),
        }
    }

    /// Makes the last ticket cover the work that other code has queued so far.
    #[inline]
    pub(super) fn catch_up(self) -> Result<()> {
        if self.timeline().sharing.is_shared() && !self.is_recording() {
            self.submit(&[], |_| Ok(()))?;
        }
        Ok(())
    }

    /// Whether small CPU work may run in the call and not be queued.
    #[inline]
    pub fn may_run_inline(self) -> Result<bool> {
        Ok(self.allows_inline()
            && (self.timeline().is_known_idle() || self.timeline().is_idle()?))
    }

    /// Whether it may, if the stream is idle.
    #[inline(always)]
    pub fn allows_inline(self) -> bool {
        !(self.is_recording() || trace::has_timeline() || self.device_state().is_checking)
    }
}

impl Deref for Submitter<'_> {
    type Target = Stream;

    #[inline(always)]
    fn deref(&self) -> &Stream {
        self.stream
    }
}
