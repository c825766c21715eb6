//! Kernels: compiling them, learning their parameters, and launching them.

mod argument;
mod arguments;
mod closure;
#[cfg(feature = "dlpack")]
mod erased;
mod geometry;
mod image;
mod launch;
mod module;
mod native;
mod occupancy;
mod program;
mod spec;
mod tensor_map;
mod unit;
mod variable;

pub use argument::{Argument, Null, Untyped};
pub(crate) use arguments::Pointer;
pub use arguments::{Args, Arguments};
pub use closure::{HostKernel, HostParameter, ThreadBlock};
#[cfg(feature = "dlpack")]
pub use erased::{AnyArguments, AnyPacker};
pub use geometry::{Extent, Launch};
pub use image::Image;
pub use module::Module;
pub use offhand_compile::Source;
pub use offhand_compile::parameter::{Parameter, Passing, Scalar, Type};
pub use spec::KernelSpec;
pub use tensor_map::TensorMap;
pub use unit::Kernel;
pub use variable::Variable;
