//! The libraries that Offhand is measured against. Native ones are loaded at run time.

pub mod ndarray;
pub mod numpy;
pub mod nvidia;
pub mod opencl;
pub mod openmp;
