//! What the CUDA and ROCm backends share. Not a stable API.
//!
//! Most of HIP mirrors the CUDA driver API, so those calls are made here, once. A vendor crate
//! implements [`Vendor`]: the symbols, the error codes and the few calls that really differ.

mod api;
mod calls;
mod compiler;
mod copy;
mod describe;
pub mod flags;
mod foreign;
mod gpu;
mod graph;
mod hardware;
mod hold;
mod library;
mod load;
mod native;
mod scheduler;
mod table;

pub use api::{Api, Attributes, Code, Vendor, Version, insist, text};
pub use calls::{CallNames, Calls, CompilerCalls, CompilerNames};
pub use compiler::RuntimeCompiler;
pub use copy::{BoxCopy, BoxSide};
pub use foreign::Foreign;
pub use hardware::{PciDevice, children, pci_devices};
pub use library::{Library, Search, WhenLoaded};
pub use load::load;
pub use native::NativeVendor;
pub use scheduler::{GroupingVendor, argument_list};
pub use table::Status;
