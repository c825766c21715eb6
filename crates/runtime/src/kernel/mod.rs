//! Kernels: compiling them, learning their parameters, and launching them.

mod argument;
mod arguments;
mod closure;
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
pub(crate) use argument::{ArgumentKind, Pointee};
pub use arguments::{Args, Arguments};
pub(crate) use arguments::{Packer, Pointer};
pub use closure::{HostKernel, HostParameter, ThreadBlock};
pub use geometry::{Extent, Launch};
pub use image::Image;
pub use module::Module;
pub use offhand_compile::Source;
pub use offhand_compile::parameter::{Parameter, Passing, Scalar, Type};
pub use spec::KernelSpec;
pub use tensor_map::TensorMap;
pub use unit::Kernel;
pub use variable::Variable;
