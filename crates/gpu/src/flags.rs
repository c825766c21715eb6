//! Flags and attributes that have the same number in both drivers.

use std::ffi::{c_int, c_uint};

/// Pins memory for every device.
pub const PORTABLE: c_uint = 1;
/// Lets kernels reach pinned memory.
pub const MAPPED: c_uint = 2;
/// Lets any stream use managed memory.
pub const ATTACH_GLOBAL: c_uint = 1;
/// The one flag that opening an IPC handle takes.
pub const ENABLE_PEERS_LAZILY: c_uint = 1;
/// Keeps a stream from waiting for the default one.
pub const NON_BLOCKING: c_uint = 1;
/// Makes an event cheap.
pub const UNTIMED: c_uint = 2;

/// The host, where managed memory's calls take a device.
pub const THE_HOST: c_int = -1;
/// Sets that advice. For each piece of advice, the next number withdraws it.
pub const READ_MOSTLY: c_int = 1;
/// Sets that advice.
pub const PREFERRED_LOCATION: c_int = 3;
/// Sets that advice.
pub const ACCESSED_BY: c_int = 5;

/// The pointer attribute that gives an allocation's id. HIP writes only its low half.
pub const BUFFER_ID: c_int = 7;
/// The function attribute that gives a kernel's largest block.
pub const THREADS_PER_BLOCK: c_int = 0;
/// The function attribute that gives a kernel's static shared memory.
pub const SHARED_BYTES: c_int = 1;
/// The function attribute that gives a thread's registers.
pub const REGISTERS: c_int = 4;
