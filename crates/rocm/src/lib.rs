//! The AMD backend of Offhand: HIP, hipRTC and HSA, all loaded at run time.
//!
//! It re-exports the safe API, so a program for AMD GPUs alone needs no other crate.
//!
//! ```
//! for device in offhand_rocm::devices() {
//!     println!("{}: {}", device.id(), device.info().name);
//! }
//! ```

mod agent;
pub mod codes;
mod compiler;
mod driver;
mod hardware;
mod headers;
mod identify;
mod locate;
mod native;
mod queue;
mod scheduler;
pub mod symbols;
pub mod types;

pub use agent::Agent;
pub use compiler::{compiler, compiler_at};
pub use offhand_runtime::api::*;
use offhand_runtime::backend::Backend;
use offhand_runtime::link_backend;

/// The ROCm backend. The driver is loaded when it is first asked for its devices or its state.
#[allow(unsafe_code)]
// SAFETY: both functions are this backend's own.
pub static BACKEND: Backend = unsafe {
    Backend::new(BackendKind::Rocm, offhand_gpu::load::<driver::Rocm>, identify::identify)
};
link_backend!(BACKEND);

/// Every AMD GPU that works. If there is none, [`BACKEND`] has the reason.
pub fn devices() -> Vec<Device> {
    BACKEND.devices().to_vec()
}
