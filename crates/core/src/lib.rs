//! The vocabulary that Offhand's runtime and its backends share, and the contract between them.
//!
//! Programs use the `offhand` crate. This one matters to those who write a backend: start at
//! [`driver`].

mod compiler;
mod device;
pub mod driver;
mod error;
pub mod graph;
pub mod layout;
mod memory;
pub mod native;
pub mod openmp;
mod report;
pub mod scheduler;

pub use compiler::{
    CodeOptions, CompileRequest, Compiled, Compiler, Form, Standard, VendorHeaders,
};
pub use device::{
    BackendKind, BackendState, BackendStatus, DeviceId, DeviceInfo, Limits, Priority,
};
pub use error::{Error, ErrorKind, Figures, Result, Shortage};
pub use memory::{Advice, MemoryKind, Origin, PointerInfo};
pub use report::{Report, ReportKind, ReportedEvent, ReportedMemory, SourceLine};
pub use scheduler::Swizzle;
