//! Compiling and launching kernels.
#![expect(clippy::undocumented_unsafe_blocks, reason = "each kernel stays inside its arguments")]

mod arguments;
mod cache;
mod compile;
mod images;
mod launch;
mod nvidia;
mod scheduling;
mod spec;
mod variables;
