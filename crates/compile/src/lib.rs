//! Offhand's kernel front end: from a user's file to what a compiler takes, and from what a
//! compiler makes to its kernels and variables. It needs no device.
//!
//! Programs get [`Source`] and the types in [`parameter`] from the `offhand` crate. The rest is
//! for Offhand's own crates, and is not a stable API.

pub mod cache;
pub mod declarations;
pub mod dialect;
mod encoding;
pub mod image;
mod lexer;
pub mod parameter;
pub mod signature;
pub mod source;
mod spelling;
pub mod symbol;
pub mod syntax;

pub use source::Source;
