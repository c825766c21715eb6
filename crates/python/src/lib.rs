//! Offhand's Python package. The comments on its classes and methods are their docstrings, and
//! `python/offhand/_offhand.pyi` has their types. `docs/python.md` is the manual.
#![allow(unsafe_code)]

mod array;
mod buffer;
mod device;
mod error;
mod habit;
mod launch;
mod module;
mod pointer;
mod report;
mod stream;
mod turn;
mod value;
mod wait;

use pyo3::prelude::*;

#[pymodule]
mod _offhand {
    #[pymodule_export]
    use crate::buffer::Buffer;
    #[pymodule_export]
    use crate::device::{Device, backends, default_device, device, devices};
    #[pymodule_export]
    use crate::error::Error;
    #[pymodule_export]
    use crate::launch::Launch;
    #[pymodule_export]
    use crate::module::{Kernel, Module};
    #[pymodule_export]
    use crate::pointer::{PointerInfo, pointer_info};
    #[pymodule_export]
    use crate::report::Report;
    #[pymodule_export]
    use crate::stream::Stream;
}
