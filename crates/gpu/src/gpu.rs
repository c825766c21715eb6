//! The backend contract, for any driver in the mould of CUDA's.
#![allow(unsafe_code)]
#![allow(unsafe_op_in_unsafe_fn, reason = "each method forwards the contract of `Driver` to C")]

use std::ffi::{CStr, c_int, c_void};
use std::ptr;
use std::sync::Arc;

use offhand_core::driver::{
    Block, Driver, Endpoint, Entered, Function, HostCall, IpcToken, LaunchRequest, Observer,
    Quirks, RawEvent, RawFunction, RawModule, RawStream, Release, Word,
};
use offhand_core::graph::Graphs;
use offhand_core::layout::CopyShape;
use offhand_core::native::{Native, RawContext};
use offhand_core::{
    Advice, BackendKind, Compiler, DeviceId, DeviceInfo, MemoryKind, Priority, Result, refuse,
};
use once_cell::sync::OnceCell;

use crate::api::code;
use crate::calls::IpcHandle;
use crate::flags::*;
use crate::hold::Latches;
use crate::{Api, BoxCopy, Calls, RuntimeCompiler, Status, Vendor};

/// One device of a vendor's driver.
pub struct Gpu<V: 'static> {
    pub(crate) api: &'static Api<V>,
    /// The context that it works in, if not the primary one.
    pub(crate) secondary: Option<RawContext>,
    calls: &'static Calls,
    info: DeviceInfo,
    compiler: OnceCell<RuntimeCompiler>,
    latches: Latches,
}

impl<V: Vendor> Gpu<V> {
    pub fn new(api: &'static Api<V>, info: DeviceInfo) -> Self {
        Self {
            api,
            secondary: None,
            calls: &api.calls,
            info,
            compiler: OnceCell::new(),
            latches: Latches::default(),
        }
    }

    /// The result of giving something back. A driver that has shut down took it back already.
    fn released(&self, status: Status) -> Result<()> {
        self.api.tolerate(status, &[code::DEINITIALIZED])
    }

    fn is_done(&self, status: Status) -> Result<bool> {
        Ok(status.code != code::NOT_READY && self.api.check(status).map(|()| true)?)
    }

    /// The driver's number for a place that managed memory can be.
    fn location(&self, id: DeviceId) -> c_int {
        match id.backend {
            BackendKind::Host => THE_HOST,
            _ => self.api.devices[id.ordinal as usize],
        }
    }

    /// Describes memory that the host and kernels know by one address.
    unsafe fn block(&self, address: usize, bytes: usize, kind: MemoryKind) -> Result<Block> {
        let mut buffer_id = 0;
        let status = self.calls.pointer_attribute(&mut buffer_id, BUFFER_ID, address);
        self.api.tolerate(status, &[code::INVALID_VALUE, code::NOT_SUPPORTED])?;
        Ok(Block { address, device_address: address, bytes, kind, buffer_id })
    }

    unsafe fn free_address(&self, address: usize, kind: MemoryKind) -> Result<()> {
        self.released(match kind {
            MemoryKind::Pinned | MemoryKind::Coherent => self.calls.free_pinned(address),
            _ => self.calls.free(address),
        })
    }
}

// SAFETY: the drivers order each stream's work and never unwind; `Vendor` answers for the rest.
unsafe impl<V: Vendor> Driver for Gpu<V> {
    fn info(&self) -> &DeviceInfo {
        &self.info
    }

    fn quirks(&self) -> Quirks {
        // A call that the driver lacks is refused at once.
        Quirks {
            waits_to_prefetch: V::QUIRKS.waits_to_prefetch && self.calls.has_prefetch(),
            ..V::QUIRKS
        }
    }

    fn native(&self) -> Option<&dyn Native> {
        Some(self)
    }

    fn enter(&self) -> Result<Entered> {
        match self.secondary {
            None => V::enter(self.api, self.info.id.ordinal),
            // SAFETY: whoever gave the context keeps it alive for as long as it is entered.
            Some(context) => unsafe { V::enter_context(self.api, context) },
        }
    }

    unsafe fn leave(&self, entered: Entered) {
        self.api.vendor.leave(entered);
    }

    unsafe fn allocate(&self, kind: MemoryKind, bytes: usize) -> Result<Block> {
        if let (MemoryKind::Managed, Some(which)) = (kind, V::ATTRIBUTES.concurrent_managed_access)
            && self.api.attribute(self.info.id.ordinal, which)? == 0
        {
            refuse!(
                Unsupported,
                "here the host faults if it touches managed memory while any kernel runs; use Pinned"
            );
        }
        let address = self.api.get(0, |address| match kind {
            MemoryKind::Pinned => self.calls.allocate_pinned(address, bytes, PORTABLE | MAPPED),
            MemoryKind::Coherent => {
                self.calls.allocate_pinned(address, bytes, PORTABLE | MAPPED | V::COHERENT_FLAG)
            }
            MemoryKind::Managed => self.calls.allocate_managed(address, bytes, ATTACH_GLOBAL),
            _ => self.calls.allocate(address, bytes),
        })?;
        self.block(address, bytes, kind).inspect_err(|_| _ = self.free_address(address, kind))
    }

    unsafe fn free(&self, block: &Block) -> Result<()> {
        self.free_address(block.address, block.kind)
    }

    unsafe fn register(&self, address: usize, bytes: usize) -> Result<Block> {
        self.api.check(self.calls.register(address, bytes, PORTABLE | MAPPED))?;
        let describe = || {
            let device_address = self.api.get(0, |to| self.calls.device_address(to, address, 0))?;
            Ok(Block { device_address, ..self.block(address, bytes, MemoryKind::Pinned)? })
        };
        describe().inspect_err(|_| _ = self.released(self.calls.unregister(address)))
    }

    unsafe fn unregister(&self, block: &Block) -> Result<()> {
        self.released(self.calls.unregister(block.address))
    }

    unsafe fn advise(&self, address: usize, bytes: usize, advice: Advice, set: bool) -> Result<()> {
        let (number, device) = match advice {
            Advice::ReadMostly => (READ_MOSTLY, self.info.id),
            Advice::PreferredLocation(device) => (PREFERRED_LOCATION, device),
            Advice::AccessedBy(device) => (ACCESSED_BY, device),
            _ => refuse!(Unsupported, "{} has no advice like {advice:?}", V::DRIVER),
        };
        let number = number + c_int::from(!set);
        self.api.check(self.calls.advise(address, bytes, number, self.location(device)))
    }

    unsafe fn prefetch(
        &self,
        stream: RawStream,
        address: usize,
        bytes: usize,
        to: DeviceId,
    ) -> Result<()> {
        self.api.check(self.calls.prefetch(address, bytes, self.location(to), stream))
    }

    unsafe fn export(&self, block: &Block) -> Result<IpcToken> {
        Ok(self.api.get(IpcHandle([0; _]), |handle| self.calls.export(handle, block.address))?.0)
    }

    unsafe fn open(&self, token: &IpcToken) -> Result<Block> {
        let handle = IpcHandle(*token);
        let address = self.api.get(0, |to| self.calls.open(to, handle, ENABLE_PEERS_LAZILY))?;
        let describe = || {
            let mut base = 0;
            let bytes =
                self.api.get(0, |bytes| self.calls.address_range(&mut base, bytes, address))?;
            self.block(address, (base + bytes).saturating_sub(address), MemoryKind::Device)
        };
        describe().inspect_err(|_| _ = self.released(self.calls.close(address)))
    }

    unsafe fn close(&self, block: &Block) -> Result<()> {
        self.released(self.calls.close(block.address))
    }

    unsafe fn can_access(&self, peer: u32) -> Result<bool> {
        let [device, peer] = [self.info.id.ordinal, peer].map(|n| self.api.devices[n as usize]);
        Ok(self.api.get(0, |answer| self.calls.can_access(answer, device, peer))? != 0)
    }

    unsafe fn enable_access(&self, peer: u32) -> Result<()> {
        self.api.tolerate(V::enable_access(self.api, peer)?, &[code::PEER_ALREADY_ENABLED])
    }

    unsafe fn create_stream(&self, priority: Priority, _: Arc<dyn Observer>) -> Result<RawStream> {
        let (mut lowest, mut highest) = (0, 0);
        if priority != Priority::Normal {
            self.api.check(self.calls.priority_range(&mut lowest, &mut highest))?;
        }
        let priority = if priority == Priority::High { highest } else { lowest };
        self.api
            .get(RawStream(0), |stream| self.calls.create_stream(stream, NON_BLOCKING, priority))
    }

    unsafe fn destroy_stream(&self, stream: RawStream) -> Result<()> {
        self.released(self.calls.destroy_stream(stream))
    }

    unsafe fn stream_is_idle(&self, stream: RawStream) -> Result<bool> {
        self.is_done(self.calls.query_stream(stream))
    }

    unsafe fn synchronize_device(&self) -> Result<()> {
        self.api.check(self.calls.synchronize_device())
    }

    unsafe fn synchronize_stream(&self, stream: RawStream) -> Result<()> {
        self.api.check(self.calls.synchronize_stream(stream))
    }

    unsafe fn host_call(&self, stream: RawStream, call: HostCall) -> Result<()> {
        extern "C" fn run(call: *mut c_void) {
            // SAFETY: the driver hands back the box below, at most once.
            (unsafe { Box::from_raw(call.cast::<HostCall>()) }.run)();
        }
        let call = Box::into_raw(Box::new(call));
        let status = self.calls.host_call(stream, run, call.cast());
        self.api.check(status).inspect_err(|_| drop(Box::from_raw(call)))
    }

    unsafe fn hold(&self, stream: RawStream) -> Result<Release> {
        self.latches.hold(self.api, stream)
    }

    unsafe fn create_event(&self, timed: bool) -> Result<RawEvent> {
        let flags = if timed { 0 } else { UNTIMED };
        self.api.get(RawEvent(0), |event| self.calls.create_event(event, flags))
    }

    unsafe fn destroy_event(&self, event: RawEvent) -> Result<()> {
        self.released(self.calls.destroy_event(event))
    }

    unsafe fn record_event(&self, event: RawEvent, stream: RawStream) -> Result<()> {
        self.api.check(self.calls.record_event(event, stream))
    }

    unsafe fn wait_event(&self, stream: RawStream, event: RawEvent) -> Result<()> {
        self.api.check(self.calls.wait_event(stream, event, 0))
    }

    unsafe fn event_is_done(&self, event: RawEvent) -> Result<bool> {
        self.is_done(self.calls.query_event(event))
    }

    unsafe fn synchronize_event(&self, event: RawEvent) -> Result<()> {
        self.api.check(self.calls.synchronize_event(event))
    }

    unsafe fn elapsed_seconds(&self, start: RawEvent, end: RawEvent) -> Result<f64> {
        let milliseconds =
            self.api.get(0.0, |to| self.calls.elapsed_milliseconds(to, start, end))?;
        Ok(f64::from(milliseconds) / 1e3)
    }

    unsafe fn copy(
        &self,
        stream: RawStream,
        source: Endpoint,
        destination: Endpoint,
        shape: &CopyShape,
    ) -> Result<()> {
        let vendor = &self.api.vendor;
        self.api.check(match BoxCopy::new(source, destination, shape) {
            Some(copy) => vendor.copy_box(stream, &copy),
            None => vendor.copy_row(stream, source.address, destination.address, shape.row_bytes),
        })
    }

    unsafe fn fill(&self, stream: RawStream, at: usize, bytes: usize, word: Word) -> Result<()> {
        self.api.check(match word {
            Word::U8(value) => self.calls.fill_8(at, value, bytes, stream),
            Word::U16(value) => self.calls.fill_16(at, value, bytes / 2, stream),
            Word::U32(value) => self.calls.fill_32(at, value, bytes / 4, stream),
        })
    }

    fn graphs(&self) -> &dyn Graphs {
        self.api
    }

    unsafe fn free_bytes(&self) -> Result<usize> {
        self.api.get(0, |free| self.calls.memory_info(free, &mut 0))
    }

    fn scheduler(&self) -> Option<&dyn offhand_core::scheduler::Scheduler> {
        Some(self)
    }

    fn compiler(&self) -> Result<&dyn Compiler> {
        Ok(self.compiler.get_or_try_init(|| V::compiler(self.api, &self.info))?)
    }

    fn builtin_image(&self) -> Option<&'static [u8]> {
        V::BUILTIN_IMAGE
    }

    unsafe fn load_module(&self, image: &[u8]) -> Result<RawModule> {
        self.api.get(RawModule(0), |module| self.calls.load_module(module, image.as_ptr()))
    }

    unsafe fn unload_module(&self, module: RawModule) -> Result<()> {
        self.released(self.calls.unload_module(module))
    }

    unsafe fn function(&self, module: RawModule, symbol: &CStr) -> Result<Function> {
        let raw =
            self.api.get(RawFunction(0), |to| self.calls.function(to, module, symbol.as_ptr()))?;
        let attribute = |which| self.api.get(0, |to| self.calls.function_attribute(to, which, raw));
        Ok(Function {
            raw,
            threads_per_block: attribute(THREADS_PER_BLOCK)? as u32,
            static_shared_bytes: attribute(SHARED_BYTES)? as usize,
        })
    }

    unsafe fn variable(&self, module: RawModule, symbol: &CStr) -> Result<Block> {
        let (mut address, mut bytes) = (0, 0);
        self.api.check(self.calls.variable(&mut address, &mut bytes, module, symbol.as_ptr()))?;
        Ok(Block {
            address,
            device_address: address,
            bytes,
            kind: MemoryKind::Device,
            buffer_id: 0,
        })
    }

    unsafe fn allow_shared_bytes(&self, function: RawFunction, bytes: u32) -> Result<()> {
        V::allow_shared_bytes(self.api, function, bytes)
    }

    unsafe fn launch(&self, stream: RawStream, request: &LaunchRequest<'_>) -> Result<()> {
        let LaunchRequest { function, grid: [x, y, z], block, shared_bytes, .. } = *request;
        let mut arguments = Default::default();
        crate::argument_list(request, &mut arguments);
        self.api.check(self.calls.launch(
            function,
            x,
            y,
            z,
            block[0],
            block[1],
            block[2],
            shared_bytes,
            stream,
            arguments.as_ptr(),
            ptr::null(),
        ))
    }
}
