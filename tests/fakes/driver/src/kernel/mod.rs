//! Kernels, which Offhand's host backend compiles and runs.

mod compile;
mod foreign;
mod image;
pub mod program;

pub use image::{Image, Parameter, Points};
