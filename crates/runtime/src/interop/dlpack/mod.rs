//! DLPack 1.x: arrays to and from NumPy, PyTorch, CuPy and JAX, with no copy.
//!
//! [`Stream::export_dlpack`](crate::Stream::export_dlpack) gives a [`ManagedTensor`] for another
//! library, and [`Stream::import_dlpack`](crate::Stream::import_dlpack) turns one into a [`Tensor`].

mod describe;
mod export;
mod handshake;
mod import;
mod managed;
mod methods;

pub use export::{Exportable, Request};
pub use managed::ManagedTensor;

pub use crate::untyped::{DataType, Element, MAX_RANK, Tensor};
