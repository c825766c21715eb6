//! What compiled code and the scheduler share. The layouts mirror `prelude.h` and `hooks.h`.

use std::ffi::c_char;

/// What a thread can wait for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u32)]
pub enum Wait {
    /// Its block. The key is the call's number in the high half, and its line in the low.
    Barrier,
    /// The lanes in the mask that is the key.
    Exchange,
    /// The lanes that are running with it.
    ActiveMask,
    /// Nothing, but it may be spinning until another thread has run.
    Poll,
    /// The lanes of its warp that are behind it. The key rises along the program.
    Step,
}

/// For a barrier, the threads that came and the sum of their values. For a warp's call, the
/// thread's lane and the lanes that came.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub struct Reply(pub u64, pub u64);

/// The running thread's view of its launch.
#[repr(C)]
pub struct Context {
    pub thread: [u32; 3],
    pub block: [u32; 3],
    pub block_dim: [u32; 3],
    pub grid_dim: [u32; 3],
    pub arguments: *const u8,
    pub offsets: *const u32,
    pub dynamic_shared: *mut u8,
    /// The image's `threadIdx`, which follows `thread`. A thread sets this before it first waits.
    pub thread_index: *mut [u32; 3],
    /// What each lane of the warp brought to its latest exchange.
    pub lanes: *const u64,
    pub wait: unsafe extern "C" fn(*mut Context, Wait, u64, u64) -> Reply,
    pub fail: unsafe extern "C" fn(*mut Context, Failure, *const c_char, *const c_char, u32),
}

/// Why a thread ends its launch. It gives a text, a file and a line as well.
#[derive(Clone, Copy)]
#[repr(u32)]
#[expect(dead_code, reason = "compiled code makes the others")]
pub enum Failure {
    Trap,
    Assertion,
    /// It did what C++ leaves undefined and a GPU does not.
    Undefined,
}

/// Unpacks the arguments, and runs the context's thread or its whole block.
pub type Call = unsafe extern "C" fn(*mut Context);

/// What an image exports for each name expression.
#[repr(C)]
pub struct ExportedItem {
    pub address: usize,
    /// `None` for a variable.
    pub thread: Option<Call>,
    /// `None` in an instrumented image too.
    pub block: Option<Call>,
}

/// What an instrumented image reports, with an address and a detail.
#[derive(Clone, Copy, PartialEq)]
#[repr(u32)]
#[expect(dead_code, reason = "only compiled code makes them")]
pub enum Event {
    Read,
    Write,
    Misaligned,
    Allocated,
    Freed,
    /// A basic block begins. The detail is the stack pointer.
    Step,
}

pub type Notify = unsafe extern "C" fn(usize, usize, Event);

/// What an instrumented image exports as `__offhand_check_hooks`.
#[repr(C)]
pub struct Hooks {
    pub notify: Notify,
    pub find_anchor: unsafe extern "C" fn() -> usize,
}
