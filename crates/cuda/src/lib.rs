//! The NVIDIA backend of Offhand: the CUDA driver API and NVRTC, both loaded at run time.
//!
//! It re-exports the safe API, so a program for NVIDIA GPUs alone needs no other crate.
//!
//! ```
//! for device in offhand_cuda::devices() {
//!     println!("{}: {}", device.id(), device.info().name);
//! }
//! ```

pub mod codes;
mod compiler;
mod driver;
mod hardware;
mod headers;
mod identify;
mod locate;
mod native;
mod scheduler;
pub mod symbols;

pub use compiler::{compiler, compiler_at};
pub use offhand_runtime::api::*;
use offhand_runtime::backend::Backend;
use offhand_runtime::link_backend;

/// The CUDA backend. The driver is loaded when it is first asked for its devices or its state.
#[allow(unsafe_code)]
// SAFETY: both functions are this backend's own.
pub static BACKEND: Backend = unsafe {
    Backend::new(BackendKind::Cuda, offhand_gpu::load::<driver::Cuda>, identify::identify)
};
link_backend!(BACKEND);

/// Every NVIDIA GPU that works. If there is none, [`BACKEND`] has the reason.
pub fn devices() -> Vec<Device> {
    BACKEND.devices().to_vec()
}
