//! The contract between the runtime and a backend.
//!
//! A backend translates requests into driver calls, and does nothing else. The runtime promises:
//!
//! - Requests are validated, in bytes, and never empty.
//! - Every call but `info`, `graphs`, `compiler`, `builtin_image`, `is_checking`, `allows_pooling`,
//!   `quirks`, `workspace_bytes`, `native` and `enter` is made between
//!   [`Driver::enter`] and [`Driver::leave`] on the calling thread, and never from a host call.
//! - Handles came from this device and are alive. The exception is the event of
//!   [`Driver::wait_event`], which may be from any device of the backend.
//! - Memory and modules outlive the work that uses them. A stream is destroyed only when idle.
//! - A GPU is held only for a stream that other code shares, and meanwhile gets none of the calls
//!   that may wait for the whole device.
//! - A copy never names pageable memory.
//!
//! The backend promises:
//!
//! - Work on one stream runs in order, and sees the writes of the work that it follows or waits for.
//! - Queuing work does not wait for earlier work, short of a full driver queue.
//! - A call that fails has queued nothing.
//! - A failure that ends the device is an [`ErrorKind::DeviceLost`], and none of the device's work
//!   runs after it. Exhaustion is an [`ErrorKind::OutOfMemory`].
//! - It never panics and never prints.
#![allow(unsafe_code)]
#![expect(clippy::missing_safety_doc, reason = "the module's contract covers every method")]

use std::ffi::CStr;
use std::sync::Arc;

use crate::graph::Graphs;
use crate::layout::{CopyShape, Region};
use crate::{
    Advice, Compiler, DeviceId, DeviceInfo, Error, ErrorKind, Form, MemoryKind, PointerInfo,
    Priority, Result,
};

macro_rules! handles {
    ($($(#[$doc:meta])* $name:ident),* $(,)?) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        #[repr(transparent)]
        pub struct $name(pub usize);
    )*};
}

handles! {
    /// A driver's stream.
    RawStream,
    /// A driver's event.
    RawEvent,
    /// A driver's loaded image.
    RawModule,
    /// A driver's kernel.
    RawFunction,
    /// What [`Driver::leave`] needs to put back the thread's current device.
    Entered,
}

/// One allocation of a driver.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Block {
    /// Its first byte: the host's address if the host may touch it, else the device's.
    /// What a driver allocates is aligned to at least 256.
    pub address: usize,
    /// Its first byte as kernels see it.
    pub device_address: usize,
    /// Its size.
    pub bytes: usize,
    /// Its kind.
    pub kind: MemoryKind,
    /// The driver's id for it, or 0.
    pub buffer_id: u64,
}

/// One end of a copy.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Endpoint {
    /// Its first byte, in the terms of [`Block::address`].
    pub address: usize,
    /// The ordinal of the device that holds it, or `None` for pinned host memory.
    pub device: Option<u32>,
}

/// A value to fill memory with. The address and the length are multiples of its size.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Word {
    /// One byte.
    U8(u8),
    /// Two bytes.
    U16(u16),
    /// Four bytes.
    U32(u32),
}

/// A kernel and its own limits.
#[derive(Clone, Copy, Debug)]
pub struct Function {
    /// The kernel.
    pub raw: RawFunction,
    /// The largest block that it can run.
    pub threads_per_block: u32,
    /// The shared memory that it declares with a size.
    pub static_shared_bytes: usize,
}

/// One run of a kernel.
#[derive(Clone, Copy, Debug)]
pub struct LaunchRequest<'a> {
    /// The kernel.
    pub function: RawFunction,
    /// Blocks along x, y and z.
    pub grid: [u32; 3],
    /// Threads of a block along x, y and z.
    pub block: [u32; 3],
    /// Dynamic shared memory for each block.
    pub shared_bytes: u32,
    /// The values of the arguments. Borrowed for the call only.
    pub arguments: &'a [u8],
    /// Where each argument starts in `arguments`.
    pub offsets: &'a [u32],
    /// Names this launch to the stream's [`Observer`].
    pub ticket: u64,
    /// What it may touch, for a device that [is checking](Driver::is_checking).
    pub declared: Option<&'a Declared>,
}

/// The memory that a launch was given.
#[derive(Clone, Debug)]
pub struct Declared {
    /// The kernel's name in its source.
    pub kernel: String,
    /// Each view that was passed or declared, and is not empty.
    pub views: Vec<DeclaredView>,
    /// For each parameter, the size of what it points to, if that is known.
    pub element_bytes: Vec<Option<usize>>,
}

/// One view of a [`Declared`].
#[derive(Clone, Debug)]
pub struct DeclaredView {
    /// Its bytes.
    pub region: Region,
    /// Whether the kernel may write them.
    pub writable: bool,
    /// The buffer that it was cut from, if pointer queries know it.
    pub buffer: Option<PointerInfo>,
}

/// The runtime's ear on a stream, for a backend that learns of a failure as it happens.
pub trait Observer: Send + Sync {
    /// Reports that a launch failed. Call it before any later work on the stream is seen as done.
    fn fail(&self, ticket: u64, error: Error);

    /// Whether the stream has failed at or before this launch, which then need not run.
    fn is_cancelled(&self, ticket: u64) -> bool;
}

/// Host code that a stream runs in its turn. It does not unwind and makes no driver call.
pub struct HostCall {
    /// The code.
    pub run: Box<dyn FnOnce() + Send>,
    /// Whether it may block. If not, a thread that waits for the stream may run it.
    pub may_block: bool,
}

/// A whole launch in Rust, which a graph runs at each replay. It neither unwinds nor calls a driver.
pub type HostLaunch = Box<dyn Fn() -> Result<()> + Send>;

/// Lets a held stream go on. Any thread may call it, and it makes no driver call.
pub type Release = Box<dyn FnOnce() + Send>;

/// A driver's name for an allocation, valid in other processes.
pub type IpcToken = [u8; 64];

/// The largest pitch in a copy that a GPU's driver is asked to make.
pub const MAX_COPY_PITCH_BYTES: usize = (1 << 31) - 2;

/// Where a driver does less than [the contract](self) says. The runtime goes round each.
#[derive(Clone, Copy, Debug, Default)]
pub struct Quirks {
    /// While a thread waits for an event, every other call on that event blocks.
    pub locks_awaited_events: bool,
    /// A prefetch waits for its stream.
    pub waits_to_prefetch: bool,
    /// So do a fill of pinned memory, and a copy between managed and pinned memory.
    pub waits_on_host_memory: bool,
    /// Pitched copies wait for those of other streams, and go a row at a time unless their
    /// addresses and pitches are multiples of 4.
    pub has_poor_pitched_copies: bool,
}

/// One device of a backend.
///
/// # Safety
/// An implementation keeps the backend's promises in [the module's contract](self).
pub unsafe trait Driver: Send + Sync + 'static {
    /// What the device is.
    fn info(&self) -> &DeviceInfo;
    /// Whether it looks for the program's bugs. The runtime then runs none of its work inline, and
    /// fills in [`LaunchRequest::declared`].
    fn is_checking(&self) -> bool {
        false
    }
    /// Whether buffers may share and reuse its allocations. If not, it sees each one come and go.
    fn allows_pooling(&self) -> bool {
        true
    }

    /// Where it falls short.
    fn quirks(&self) -> Quirks {
        Quirks::default()
    }

    /// Its objects as other code knows them, if it is a vendor's.
    fn native(&self) -> Option<&dyn crate::native::Native> {
        None
    }

    /// Makes this the thread's current device. The first call may create its context.
    fn enter(&self) -> Result<Entered>;
    /// Undoes the matching [`enter`](Self::enter).
    unsafe fn leave(&self, entered: Entered);

    /// Allocates. Pinned memory is pinned for every device of the backend.
    unsafe fn allocate(&self, kind: MemoryKind, bytes: usize) -> Result<Block>;
    /// Frees what [`allocate`](Self::allocate) gave. May wait for the whole device.
    unsafe fn free(&self, block: &Block) -> Result<()>;
    /// Pins the program's own memory for every device of the backend.
    unsafe fn register(&self, address: usize, bytes: usize) -> Result<Block>;
    /// Undoes [`register`](Self::register). May wait for the whole device.
    unsafe fn unregister(&self, block: &Block) -> Result<()>;
    /// Sets or withdraws advice on managed memory. The device that it names is of this backend,
    /// or a host device.
    unsafe fn advise(&self, address: usize, bytes: usize, advice: Advice, set: bool) -> Result<()>;
    /// Queues a migration of managed memory to a device of this backend, or to the host.
    unsafe fn prefetch(
        &self,
        stream: RawStream,
        address: usize,
        bytes: usize,
        to: DeviceId,
    ) -> Result<()>;

    /// Names a whole [`MemoryKind::Device`] or [`MemoryKind::Exportable`] block for other processes.
    unsafe fn export(&self, block: &Block) -> Result<IpcToken>;
    /// Maps another process's block, and reports its true size. A token is open once at a time.
    unsafe fn open(&self, token: &IpcToken) -> Result<Block>;
    /// Undoes [`open`](Self::open).
    unsafe fn close(&self, block: &Block) -> Result<()>;

    /// Whether this device's kernels can be given the memory of another device of the backend.
    unsafe fn can_access(&self, peer: u32) -> Result<bool>;
    /// Gives them that memory, present and future. Succeeds if they have it already.
    unsafe fn enable_access(&self, peer: u32) -> Result<()>;

    /// Creates a stream that is not ordered against any other.
    unsafe fn create_stream(
        &self,
        priority: Priority,
        observer: Arc<dyn Observer>,
    ) -> Result<RawStream>;
    /// Destroys a stream.
    unsafe fn destroy_stream(&self, stream: RawStream) -> Result<()>;
    /// Whether all the work queued so far has finished.
    unsafe fn stream_is_idle(&self, stream: RawStream) -> Result<bool>;
    /// Waits for all the work queued so far.
    unsafe fn synchronize_stream(&self, stream: RawStream) -> Result<()>;
    /// Waits for the work queued so far on all of the device's streams, other libraries' too. A
    /// device that only Offhand queues work on has nothing to do.
    unsafe fn synchronize_device(&self) -> Result<()> {
        Ok(())
    }
    /// Waits while the stream's queue is full. Called with no lock held, every few hundred
    /// submissions. A driver that bounds its own queue has nothing to do.
    unsafe fn make_room(&self, _stream: RawStream) {}
    /// Queues host code.
    unsafe fn host_call(&self, stream: RawStream, call: HostCall) -> Result<()>;
    /// Stops the stream at this point until the result is called.
    unsafe fn hold(&self, stream: RawStream) -> Result<Release>;

    /// Creates an event.
    unsafe fn create_event(&self, timed: bool) -> Result<RawEvent>;
    /// Destroys an event. Waits on it that are already queued still work.
    unsafe fn destroy_event(&self, event: RawEvent) -> Result<()>;
    /// Points the event at the end of the work queued so far.
    unsafe fn record_event(&self, event: RawEvent, stream: RawStream) -> Result<()>;
    /// Makes later work on the stream follow the point that the event has now.
    unsafe fn wait_event(&self, stream: RawStream, event: RawEvent) -> Result<()>;
    /// Whether the event's point has been reached.
    unsafe fn event_is_done(&self, event: RawEvent) -> Result<bool>;
    /// Waits for the event's point.
    unsafe fn synchronize_event(&self, event: RawEvent) -> Result<()>;
    /// Seconds between two timed events that are both done. Negative if `end` came first.
    unsafe fn elapsed_seconds(&self, start: RawEvent, end: RawEvent) -> Result<f64>;

    /// Queues a copy with device memory on at least one side. Asked only of GPUs.
    ///
    /// Between devices, and within one, the shape is a single row. To or from the host it may also
    /// satisfy [`CopyShape::suits_copy_engine`].
    unsafe fn copy(
        &self,
        _stream: RawStream,
        _source: Endpoint,
        _destination: Endpoint,
        _shape: &CopyShape,
    ) -> Result<()> {
        Err(Error::new(ErrorKind::Unsupported, "the device has no copy engine"))
    }
    /// Queues a fill of memory that this device's kernels can reach. Asked only of GPUs.
    unsafe fn fill(
        &self,
        _stream: RawStream,
        _device_address: usize,
        _bytes: usize,
        _word: Word,
    ) -> Result<()> {
        Err(Error::new(ErrorKind::Unsupported, "the device has no copy engine"))
    }

    /// What the backend has mapped for kernels to run in, beside its allocations.
    fn workspace_bytes(&self) -> usize {
        0
    }
    /// How much of its memory nobody has allocated.
    unsafe fn free_bytes(&self) -> Result<usize> {
        Err(Error::new(ErrorKind::Unsupported, "the device does not count its free memory"))
    }
    /// Occupancy and grouped launches, if it has them.
    fn scheduler(&self) -> Option<&dyn crate::scheduler::Scheduler> {
        None
    }

    /// Recording and replaying work.
    fn graphs(&self) -> &dyn Graphs;

    /// The compiler for this device, loaded on first use.
    fn compiler(&self) -> Result<&dyn Compiler>;
    /// The runtime's built-in kernels, ready to load, if the backend can run them with no compiler.
    fn builtin_image(&self) -> Option<&'static [u8]> {
        None
    }
    /// Loads a well-formed image. Text ends in a NUL. May wait for the whole device.
    unsafe fn load_module(&self, image: &[u8]) -> Result<RawModule>;
    /// Unloads an image. May wait for the whole device.
    unsafe fn unload_module(&self, module: RawModule) -> Result<()>;
    /// Finds a kernel by its symbol.
    unsafe fn function(&self, module: RawModule, symbol: &CStr) -> Result<Function>;
    /// How a kernel runs.
    unsafe fn form(&self, _function: RawFunction) -> Form {
        Form::Native
    }
    /// Compiles a kernel of [`Form::Warp`] for blocks of a shape, unless that is done. Called with
    /// no lock held, before each launch of one.
    unsafe fn prepare(&self, _function: RawFunction, _block: [u32; 3]) -> Result<()> {
        Ok(())
    }
    /// Finds a `__device__` or `__constant__` variable by its symbol.
    unsafe fn variable(&self, module: RawModule, symbol: &CStr) -> Result<Block>;
    /// Opts a kernel in to this much dynamic shared memory.
    unsafe fn allow_shared_bytes(&self, function: RawFunction, bytes: u32) -> Result<()>;
    /// Queues a kernel.
    unsafe fn launch(&self, stream: RawStream, request: &LaunchRequest<'_>) -> Result<()>;
    /// Queues Rust code as a kernel, whose error is the launch's failure. Asked only of the host.
    unsafe fn launch_closure(
        &self,
        _stream: RawStream,
        _run: HostLaunch,
        _ticket: u64,
    ) -> Result<()> {
        Err(Error::new(ErrorKind::Unsupported, "the device cannot run Rust code"))
    }
}
