//! What compiled code and the scheduler share. The layouts mirror `prelude.h`.

use std::ffi::c_char;

/// What a thread can wait for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u32)]
pub enum Wait {
    /// Its block. The key is the call's number in the high half, and its line in the low.
    Barrier,
    /// The lanes in the mask that is the key.
    #[expect(dead_code, reason = "only compiled code makes it")]
    Exchange,
    /// Whichever lanes reach the line that is the key.
    ActiveMask,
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
    /// How many blocks a split kernel is to run, from `block` on.
    pub blocks: u64,
    pub arguments: *const u8,
    pub offsets: *const u32,
    /// What each lane of the warp brought to its latest exchange.
    pub lanes: *const u64,
    pub wait: unsafe extern "C" fn(*mut Context, Wait, u64, u64) -> Reply,
    pub fail: unsafe extern "C" fn(*mut Context, *const c_char, *const c_char, u32),
}

/// Unpacks the arguments and calls the kernel at an address.
pub type Call = unsafe extern "C" fn(usize, *mut Context);

/// What an image exports for each name expression.
#[repr(C)]
pub struct Entry {
    pub address: usize,
    /// `None` for a variable.
    pub call: Option<Call>,
}

/// A kernel of a loaded image.
pub struct Kernel {
    pub address: usize,
    pub call: Call,
    pub prints: bool,
    /// Whether a call runs whole blocks, and not one thread.
    pub is_split: bool,
}
