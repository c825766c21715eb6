//! Sharing devices, streams and memory with other libraries, with no copy and in the right order.
//!
//! | To | Use |
//! | --- | --- |
//! | Call a vendor's library on our buffers | [`Stream::native_task`](crate::Stream::native_task) |
//! | Get a driver's handle | `native` on the object, which gives a [`BorrowedHandle`] |
//! | Work with another library's objects | the `adopt_` methods of [`Device`](crate::Device) |
//! | Answer as OpenMP does | [`Device::interop`](crate::Device::interop) |
//! | Be called from an OpenMP program | [`Stream::from_openmp`](crate::Stream::from_openmp) |

mod context;
mod device;
#[cfg(feature = "dlpack")]
pub mod dlpack;
mod from_openmp;
mod memory;
mod methods;
mod object;
mod stream;
mod task;

pub use crate::handle::{BorrowedHandle, Context, Handle, Memory, NativeDevice, OwnedHandle};
pub use object::Interop;
pub use offhand_core::openmp::{ForeignRuntime, Property, ReturnCode};
pub use task::{NativeTask, TaskError};
