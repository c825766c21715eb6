//! Work that the CPU does for any backend: copies, fills, and spreading them over the cores.

mod copy;
mod parallel;
mod rows;
mod shuffle;
mod streaming;

pub(crate) use copy::{Move, copy, copy_each, copy_few, fill, prepare_fresh};
pub use parallel::{cores, share, start_shared_threads};
