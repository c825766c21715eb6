//! The warp form: PTX as vector code.
//!
//! `clang` finds the compiler, and `source` has it make PTX of a file. `module` loads PTX. At a
//! kernel's first launch with a block shape, `build` has `offhand-warp` and clang make a shared
//! object, and `run` calls it, with `service` for what threads ask of the host. In checking
//! mode, `annotate` makes the PTX, and `watch` runs the kernel under a monitor.

mod annotate;
mod build;
mod clang;
mod module;
mod print;
mod processor;
mod run;
mod service;
mod source;
mod watch;

pub use annotate::Listing;
pub use clang::Clang;
pub use module::{Kernel, Module};
pub use run::Code;
pub use watch::Watch;
