//! Offhand's C library. `include/offhand.h` is generated from this crate, so its public items and
//! their comments are written for C programmers. `docs/c.md` is the manual.
//!
//! # Safety
//! Each pointer is null, or is valid for what its function's comment says is done with it. A handle
//! may have any value.
#![allow(unsafe_code, non_camel_case_types, clippy::missing_safety_doc)]

mod boundary;
mod copy;
mod device;
mod dlpack;
mod event;
mod graph;
mod handles;
mod ipc;
mod kernel;
mod launch;
mod memory;
mod native;
mod openmp;
mod status;
mod stream;
mod view;

pub use copy::*;
pub use device::*;
pub use dlpack::*;
pub use event::*;
pub use graph::*;
pub use ipc::*;
pub use kernel::*;
pub use launch::*;
pub use memory::*;
pub use native::*;
pub use openmp::*;
pub use status::*;
pub use stream::*;
pub use view::*;
