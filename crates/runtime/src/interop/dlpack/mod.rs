//! DLPack 1.x: arrays to and from NumPy, PyTorch, CuPy and JAX, with no copy.
//!
//! [`Stream::export_dlpack`](crate::Stream::export_dlpack) gives a [`ManagedTensor`] for another
//! library, and [`Stream::import_dlpack`](crate::Stream::import_dlpack) turns one into a [`Tensor`].

mod data_type;
mod describe;
pub mod erased;
mod export;
mod handshake;
mod import;
mod managed;
mod tensor;

pub use data_type::{DataType, Element};
pub(crate) use export::release_returned;
pub use export::{Exportable, Request};
pub use managed::ManagedTensor;
pub use tensor::Tensor;

/// The most dimensions that a [`Tensor`] has.
pub const MAX_RANK: usize = 8;
