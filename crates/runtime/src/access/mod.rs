//! Memory between Offhand and someone else: the calling thread, the program's own allocations, other
//! libraries and other processes.

mod foreign;
pub(crate) mod ipc;
mod managed;
mod register;
mod slices;

pub use foreign::remove_foreign_range;
pub use ipc::{IPC_HANDLE_BYTES, IpcExport};
pub use register::Registered;
