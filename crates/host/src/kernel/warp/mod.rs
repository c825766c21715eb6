//! The warp form: PTX as vector code.
//!
//! `clang` finds the compiler, and `source` has it make PTX of a file. `module` loads PTX. At a
//! kernel's first launch with a block shape, `build` has `offhand-warp` and clang make a shared
//! object, and `run` calls it, with `service` for what threads ask of the host.

mod build;
mod clang;
mod module;
mod print;
mod processor;
mod run;
mod service;
mod source;

pub use clang::Clang;
pub use module::{Kernel, Module};
pub use run::Code;
