//! Where one submission's work goes: to the driver now, or to the stream's [backlog](super::backlog).
#![allow(unsafe_code)]
#![allow(unsafe_op_in_unsafe_fn, reason = "each method forwards the contract of `Driver`")]

use std::collections::VecDeque;
use std::sync::Arc;

use offhand_core::DeviceId;
use offhand_core::driver::{Driver, Endpoint, HostCall, LaunchRequest, RawEvent, RawStream, Word};
use offhand_core::graph::RawGraph;
use offhand_core::layout::CopyShape;
use offhand_core::scheduler::Grouping;

use super::backlog::Deferred;
use super::holds::Opener;
use super::{Point, PooledEvent, Purpose, Timeline, suppliers};
use crate::Result;
use crate::process::stalls;

/// One submission in the making. Its unsafe methods have the contracts of the driver's.
pub(crate) struct Feed<'a> {
    /// With the device current. Only the host's streams and a capture's take work from it directly.
    pub driver: &'a dyn Driver,
    pub timeline: &'a Arc<Timeline>,
    pub ticket: u64,
    pub(super) has_waits: bool,
    /// `None` for as long as the work goes straight to the driver.
    pub steps: Option<VecDeque<Deferred>>,
}

impl<'a> Feed<'a> {
    /// The caller has the stream's order locked.
    #[inline]
    pub fn new(driver: &'a dyn Driver, timeline: &'a Arc<Timeline>) -> Self {
        // Behind a hold a queue can stay full for ever, so no thread may add to one with locks held.
        let defers = timeline.has_backlog() || stalls::is_any_held() && timeline.can_defer();
        Self {
            driver,
            timeline,
            ticket: timeline.submitted() + 1,
            has_waits: false,
            steps: defers.then(VecDeque::new),
        }
    }

    /// The driver's stream.
    #[inline]
    pub fn stream(&self) -> RawStream {
        self.timeline.raw
    }

    fn defer(&mut self, step: Deferred) -> Result<()> {
        self.steps.get_or_insert_default().push_back(step);
        Ok(())
    }

    /// Has the stream's feeder make a call, because the call may wait. Not for a capture.
    pub fn later(
        &mut self,
        name: &'static str,
        call: impl FnOnce(&dyn Driver, RawStream) -> Result<()> + Send + 'static,
    ) -> Result<()> {
        self.defer(Deferred::Command(name, Box::new(call)))
    }

    #[inline]
    fn command(
        &mut self,
        name: &'static str,
        call: impl FnOnce(&dyn Driver, RawStream) -> Result<()> + Send + 'static,
    ) -> Result<()> {
        match self.steps {
            None => call(self.driver, self.stream()),
            Some(_) => self.later(name, call),
        }
    }

    #[inline]
    pub unsafe fn copy(&mut self, from: Endpoint, to: Endpoint, shape: CopyShape) -> Result<()> {
        self.command("copy", move |driver, stream| driver.copy(stream, from, to, &shape))
    }

    #[inline]
    pub unsafe fn fill(&mut self, address: usize, bytes: usize, word: Word) -> Result<()> {
        self.command("fill", move |driver, stream| driver.fill(stream, address, bytes, word))
    }

    #[inline]
    pub unsafe fn replay(&mut self, graph: RawGraph) -> Result<()> {
        let ticket = self.ticket;
        self.command("replay", move |driver, stream| driver.graphs().replay(stream, graph, ticket))
    }

    #[inline(always)]
    pub unsafe fn launch(
        &mut self,
        request: &LaunchRequest<'_>,
        grouping: Option<Grouping>,
    ) -> Result<()> {
        match self.steps {
            None => launch(self.driver, self.stream(), request, grouping),
            Some(_) => self.launch_later(request, grouping),
        }
    }

    #[inline(never)]
    unsafe fn launch_later(
        &mut self,
        request: &LaunchRequest<'_>,
        grouping: Option<Grouping>,
    ) -> Result<()> {
        let LaunchRequest { function, grid, block, shared_bytes, ticket, .. } = *request;
        let (arguments, offsets) = (request.arguments.to_vec(), request.offsets.to_vec());
        self.later("launch", move |driver, stream| {
            let (arguments, offsets, declared) = (&*arguments, &*offsets, None);
            let request = LaunchRequest {
                function,
                grid,
                block,
                shared_bytes,
                arguments,
                offsets,
                ticket,
                declared,
            };
            launch(driver, stream, &request, grouping)
        })
    }

    pub unsafe fn prefetch(&mut self, address: usize, bytes: usize, to: DeviceId) -> Result<()> {
        let call = move |driver: &dyn Driver, stream| driver.prefetch(stream, address, bytes, to);
        if self.timeline.device.quirks.waits_to_prefetch {
            self.defer(Deferred::Prefetch(Box::new(call)))
        } else {
            self.command("prefetch", call)
        }
    }

    /// Queues host code. A GPU's driver does not hear of it, or of later work, until it has run.
    #[inline]
    pub unsafe fn host_call(&mut self, call: HostCall) -> Result<()> {
        if self.timeline.can_defer() {
            return self.defer(Deferred::Task(call));
        }
        if call.may_block {
            self.timeline.mark_before(self.driver, self.ticket)?;
        }
        self.driver.host_call(self.stream(), call)
    }

    /// Takes the device's time at this point.
    pub fn stamp(&mut self) -> Result<Arc<PooledEvent>> {
        let event = Arc::new(PooledEvent::take(self.timeline.device, self.driver, Purpose::Time)?);
        match self.steps {
            // SAFETY: the event and the stream are the current device's.
            None => unsafe { self.driver.record_event(event.raw, self.stream()) },
            Some(_) => self.defer(Deferred::Stamp(event.clone())),
        }
        .map(|()| event)
    }

    /// Waits for another library's event. That library may record it again once the public call
    /// has returned, so the caller has to [hand the stream over](Timeline::hand_over) before then.
    pub unsafe fn wait_native(&mut self, event: RawEvent) -> Result<()> {
        let (timeline, ticket) = (self.timeline.clone(), self.ticket);
        self.command("wait_native", move |driver, stream| {
            timeline.mark_before(driver, ticket)?;
            driver.wait_event(stream, event)
        })
    }

    /// Makes the work follow a point. Returns the last ticket there that it is now known to follow.
    pub fn follow(&mut self, point: &Point) -> Result<u64> {
        self.has_waits = true;
        let (timeline, theirs) = (self.timeline, &point.timeline);
        let is_related = theirs.device.id.backend == timeline.device.id.backend;
        if is_related && self.steps.is_none() && theirs.issued() >= point.ticket {
            return timeline.wait_on_device(self.driver, self.ticket, point);
        }
        theirs.ask_for_mark(point.ticket)?;
        if point.is_reached() {
        } else if timeline.can_defer() {
            self.defer(if is_related { Deferred::Follow } else { Deferred::Await }(point.clone()))?;
        } else {
            timeline.mark_before(self.driver, self.ticket)?;
            // SAFETY: the stream's handle keeps it alive.
            let opener = Opener::new(unsafe { self.driver.hold(self.stream()) }?);
            point.when_done(Box::new(move || drop(opener)))?;
        }
        Ok(point.ticket)
    }
}

#[inline(always)]
unsafe fn launch(
    driver: &dyn Driver,
    stream: RawStream,
    request: &LaunchRequest<'_>,
    grouping: Option<Grouping>,
) -> Result<()> {
    match grouping.and_then(|grouping| Some((grouping, driver.scheduler()?))) {
        None => driver.launch(stream, request),
        Some((grouping, scheduler)) => scheduler.launch_grouped(stream, request, grouping),
    }
}

impl Timeline {
    /// Queues a wait, ahead of `ticket`, for work that this backend's driver has been given. Returns
    /// the last ticket there that the wait covers.
    pub(super) fn wait_on_device(
        &self,
        driver: &dyn Driver,
        ticket: u64,
        point: &Point,
    ) -> Result<u64> {
        let Some(mark) = point.timeline.mark(point.ticket)? else { return Ok(point.ticket) };
        self.mark_before(driver, ticket)?;
        if point.timeline.device != self.device {
            suppliers::note(&point.timeline, &mark);
        }
        // SAFETY: the event is of this backend, and the mark keeps it alive.
        unsafe { driver.wait_event(self.raw, mark.event.raw) }.map(|()| mark.ticket)
    }
}
