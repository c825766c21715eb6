//! The CPU backend of Offhand. It keeps a GPU's rules, so what passes here passes there.
//!
//! This crate re-exports the whole safe API, so it can be used alone:
//!
//! ```
//! let stream = offhand_host::devices()[0].stream()?;
//! let numbers = stream.upload(&[1, 2, 3])?;
//! assert_eq!(stream.download(&numbers)?, [1, 2, 3]);
//! # Ok::<(), offhand_host::Error>(())
//! ```

mod check;
mod device;
mod driver;
mod event;
mod graph;
pub mod kernel;
mod memory;
mod queue;
mod scheduler;

pub use check::{Fault, Simulation};
pub use kernel::source_form;
pub use offhand_runtime::api::*;
use offhand_runtime::backend::Backend;

/// This backend.
#[allow(unsafe_code)]
// SAFETY: both functions are this backend's own.
pub static BACKEND: Backend = unsafe { Backend::new(BackendKind::Host, device::load, |_| None) };

offhand_runtime::link_backend!(BACKEND);

/// The host's devices: one, or as many as `OFFHAND_HOST_DEVICES` says.
pub fn devices() -> Vec<Device> {
    BACKEND.devices().to_vec()
}
