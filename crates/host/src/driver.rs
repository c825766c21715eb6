//! The backend contract, on the CPU. A stream's handle is an `Arc<Queue>`, and an event's a `Box`.
#![allow(unsafe_code)]

use std::ffi::CStr;
use std::mem::ManuallyDrop;
use std::sync::{Arc, mpsc};

use offhand_core::driver::{
    Block, Driver, Entered, Function, HostCall, HostLaunch, IpcToken, LaunchRequest, Observer,
    RawEvent, RawFunction, RawModule, RawStream, Release,
};
use offhand_core::graph::Graphs;
use offhand_core::scheduler::Scheduler;
use offhand_core::{
    Advice, Compiler, DeviceId, DeviceInfo, Form, MemoryKind, Priority, Result, refuse,
};

use crate::check::{Checker, Faults};
use crate::event::Event;
use crate::graph::HostGraphs;
use crate::kernel;
use crate::memory::{self, Memory};
use crate::queue::{Job, Queue};

pub(crate) struct HostDriver {
    info: DeviceInfo,
    memory: Memory,
    graphs: HostGraphs,
    checker: Option<Checker>,
    simulated: Option<Simulated>,
}

/// How a simulated device differs from the host's own.
pub(crate) struct Simulated {
    pub peers: Vec<u32>,
    pub faults: Arc<Faults>,
    /// For the kinds of memory that the host may not touch.
    pub memory: Memory,
}

impl HostDriver {
    pub fn new(
        mut info: DeviceInfo,
        checker: Option<Checker>,
        simulated: Option<Simulated>,
    ) -> Self {
        let memory = Memory::new(info.memory_bytes, checker.is_some());
        info.memory_bytes = simulated.as_ref().map_or(&memory, |own| &own.memory).free_bytes();
        let graphs = HostGraphs(simulated.as_ref().map(|own| own.faults.clone()));
        Self { info, memory, graphs, checker, simulated }
    }

    fn memory(&self, kind: MemoryKind) -> &Memory {
        let simulated = self.simulated.as_ref().filter(|_| !kind.is_host_accessible());
        simulated.map_or(&self.memory, |simulated| &simulated.memory)
    }

    #[inline]
    fn faults(&self) -> Option<&Arc<Faults>> {
        self.simulated.as_ref().map(|simulated| &simulated.faults)
    }

    /// Passes on what a queue has said. A lost device skips its work, so that proves nothing.
    #[inline]
    fn if_alive<T>(&self, answer: T) -> Result<T> {
        self.faults().map_or(Ok(()), |faults| faults.check_alive()).map(|()| answer)
    }

    /// # Safety
    /// As for [`Driver::launch`].
    #[inline]
    pub unsafe fn queue_launch(
        &self,
        stream: RawStream,
        request: &LaunchRequest<'_>,
        is_cooperative: bool,
    ) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe {
            let job = match (&self.checker, &self.simulated) {
                (None, None) => Job::Launch(
                    kernel::Launch::new(request)?.cooperative(is_cooperative),
                    request.ticket,
                ),
                _ => self.watched_launch(request, is_cooperative)?,
            };
            queue(stream).push(job).map(drop)
        }
    }

    /// A launch on a checking or simulated device.
    #[cold]
    unsafe fn watched_launch(
        &self,
        request: &LaunchRequest<'_>,
        is_cooperative: bool,
    ) -> Result<Job> {
        // SAFETY: the request keeps the contract.
        let run: Box<dyn Fn() -> Result<()> + Send> = unsafe {
            match &self.checker {
                Some(checker) => {
                    let launch = checker.launch(request, is_cooperative)?;
                    Box::new(move || launch.run())
                }
                None => {
                    let launch = kernel::Launch::new(request)?.cooperative(is_cooperative);
                    Box::new(move || launch.run())
                }
            }
        };
        let Some(faults) = self.faults().cloned() else {
            return Ok(Job::Watched(run, request.ticket));
        };
        Ok(Job::Watched(Box::new(move || faults.launch(&run)), request.ticket))
    }
}

#[inline]
pub(crate) unsafe fn queue(stream: RawStream) -> ManuallyDrop<Arc<Queue>> {
    // SAFETY: the contract says that the handle is alive.
    ManuallyDrop::new(unsafe { Arc::from_raw(stream.0 as *const Queue) })
}

#[inline]
unsafe fn event<'a>(event: RawEvent) -> &'a Event {
    // SAFETY: the contract says that the handle is alive.
    unsafe { &*(event.0 as *const Event) }
}

// SAFETY: a queue runs its jobs one at a time, in order, and publishes each one's writes.
#[expect(unsafe_op_in_unsafe_fn, reason = "each method only passes on the contract's promises")]
unsafe impl Driver for HostDriver {
    fn info(&self) -> &DeviceInfo {
        &self.info
    }

    fn workspace_bytes(&self) -> usize {
        if self.info.id.ordinal == 0 { kernel::workspace_bytes() } else { 0 }
    }

    fn is_checking(&self) -> bool {
        self.checker.is_some()
    }

    // Each buffer needs its own gap and poison, or its own place in a simulation's counts.
    fn allows_pooling(&self) -> bool {
        self.checker.is_none() && self.simulated.is_none()
    }

    fn enter(&self) -> Result<Entered> {
        self.if_alive(Entered(0))
    }

    unsafe fn leave(&self, _: Entered) {}

    unsafe fn allocate(&self, kind: MemoryKind, bytes: usize) -> Result<Block> {
        let block = self.memory(kind).allocate(kind, bytes)?;
        if let Some(faults) = self.faults().filter(|_| !kind.is_host_accessible()) {
            faults.allocating().inspect_err(|_| self.memory(kind).free(&block))?;
        }
        Ok(block)
    }

    unsafe fn free(&self, block: &Block) -> Result<()> {
        self.memory(block.kind).free(block);
        Ok(())
    }

    // The CPU reaches all host memory alike, so there is nothing to pin, place or migrate.

    unsafe fn register(&self, address: usize, bytes: usize) -> Result<Block> {
        Ok(memory::block(address, bytes, MemoryKind::Pinned))
    }

    unsafe fn unregister(&self, _: &Block) -> Result<()> {
        Ok(())
    }

    unsafe fn advise(&self, _: usize, _: usize, _: Advice, _: bool) -> Result<()> {
        Ok(())
    }

    unsafe fn prefetch(&self, _: RawStream, _: usize, _: usize, _: DeviceId) -> Result<()> {
        Ok(())
    }

    unsafe fn can_access(&self, peer: u32) -> Result<bool> {
        Ok(self.simulated.as_ref().is_none_or(|simulated| simulated.peers.contains(&peer)))
    }

    unsafe fn enable_access(&self, _: u32) -> Result<()> {
        Ok(())
    }

    unsafe fn export(&self, block: &Block) -> Result<IpcToken> {
        self.memory(block.kind).export(block)
    }

    unsafe fn open(&self, token: &IpcToken) -> Result<Block> {
        memory::open(token)
    }

    unsafe fn close(&self, block: &Block) -> Result<()> {
        memory::unmap(block.address, block.bytes);
        Ok(())
    }

    unsafe fn create_stream(
        &self,
        priority: Priority,
        observer: Arc<dyn Observer>,
    ) -> Result<RawStream> {
        let delays = self.checker.as_ref().map(Checker::delays);
        Ok(RawStream(Arc::into_raw(Queue::new(priority, observer, delays)) as usize))
    }

    unsafe fn destroy_stream(&self, stream: RawStream) -> Result<()> {
        ManuallyDrop::into_inner(queue(stream)).close();
        Ok(())
    }

    unsafe fn stream_is_idle(&self, stream: RawStream) -> Result<bool> {
        let queue = queue(stream);
        self.if_alive(queue.has_finished(queue.queued()))
    }

    unsafe fn synchronize_stream(&self, stream: RawStream) -> Result<()> {
        let queue = queue(stream);
        queue.wait_for(queue.queued());
        self.if_alive(())
    }

    unsafe fn make_room(&self, stream: RawStream) {
        queue(stream).make_room();
    }

    unsafe fn host_call(&self, stream: RawStream, mut call: HostCall) -> Result<()> {
        if let Some(faults) = self.faults().filter(|_| !call.may_block).cloned() {
            let run = call.run;
            call.run = Box::new(move || _ = faults.unless_lost(run));
        }
        queue(stream).push(Job::Call(call)).map(drop)
    }

    unsafe fn hold(&self, stream: RawStream) -> Result<Release> {
        let (sender, receiver) = mpsc::channel::<()>();
        let run = Box::new(move || _ = receiver.recv());
        self.host_call(stream, HostCall { run, may_block: true })?;
        Ok(Box::new(move || drop(sender)))
    }

    unsafe fn create_event(&self, timed: bool) -> Result<RawEvent> {
        Ok(RawEvent(Box::into_raw(Box::new(Event::new(timed))) as usize))
    }

    unsafe fn destroy_event(&self, raw: RawEvent) -> Result<()> {
        drop(Box::from_raw(raw.0 as *mut Event));
        Ok(())
    }

    unsafe fn record_event(&self, raw: RawEvent, stream: RawStream) -> Result<()> {
        event(raw).record(&queue(stream))
    }

    unsafe fn wait_event(&self, stream: RawStream, raw: RawEvent) -> Result<()> {
        let Some(place) = event(raw).unreached() else { return Ok(()) };
        // It blocks only on work that a waiter for this stream is waiting for anyway.
        let call = HostCall { run: Box::new(move || place.wait()), may_block: false };
        queue(stream).push(Job::Call(call)).map(drop)
    }

    unsafe fn event_is_done(&self, raw: RawEvent) -> Result<bool> {
        self.if_alive(event(raw).unreached().is_none())
    }

    unsafe fn synchronize_event(&self, raw: RawEvent) -> Result<()> {
        event(raw).unreached().inspect(|place| place.wait());
        self.if_alive(())
    }

    unsafe fn elapsed_seconds(&self, start: RawEvent, end: RawEvent) -> Result<f64> {
        let Some((start, end)) = event(start).time().zip(event(end).time()) else {
            refuse!(InvalidArgument, "an event has no time");
        };
        Ok((end - start).as_secs_f64() - (start - end).as_secs_f64())
    }

    fn graphs(&self) -> &dyn Graphs {
        &self.graphs
    }

    unsafe fn free_bytes(&self) -> Result<usize> {
        Ok(self.memory(MemoryKind::Device).free_bytes())
    }

    fn compiler(&self) -> Result<&dyn Compiler> {
        if self.checker.is_some() { kernel::checking_compiler() } else { kernel::compiler() }
    }

    unsafe fn load_module(&self, image: &[u8]) -> Result<RawModule> {
        self.checker.as_ref().map_or_else(|| kernel::load(image), |checker| checker.load(image))
    }

    unsafe fn unload_module(&self, module: RawModule) -> Result<()> {
        self.checker.as_ref().inspect(|checker| checker.forget(module));
        kernel::unload(module)
    }

    unsafe fn function(&self, module: RawModule, symbol: &CStr) -> Result<Function> {
        match &self.checker {
            Some(checker) => checker.function(module, symbol),
            None => kernel::function(module, symbol),
        }
    }

    unsafe fn form(&self, function: RawFunction) -> Form {
        kernel::form(function)
    }

    unsafe fn prepare(&self, function: RawFunction, block: [u32; 3]) -> Result<()> {
        kernel::prepare(function, block)
    }

    unsafe fn variable(&self, module: RawModule, symbol: &CStr) -> Result<Block> {
        kernel::variable(module, symbol)
    }

    unsafe fn allow_shared_bytes(&self, _: RawFunction, _: u32) -> Result<()> {
        Ok(())
    }

    unsafe fn launch(&self, stream: RawStream, request: &LaunchRequest<'_>) -> Result<()> {
        self.queue_launch(stream, request, false)
    }

    fn scheduler(&self) -> Option<&dyn Scheduler> {
        Some(self)
    }

    unsafe fn launch_closure(&self, stream: RawStream, run: HostLaunch, ticket: u64) -> Result<()> {
        let run = match self.faults().cloned() {
            Some(faults) => Box::new(move || faults.unless_lost(&run)?),
            None => run,
        };
        queue(stream).push(Job::Watched(run, ticket)).map(drop)
    }
}
