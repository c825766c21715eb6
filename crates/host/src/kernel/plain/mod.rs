//! The plain form: the source as it is written, built by any C++ compiler.
//!
//! The compiler preprocesses a file, `source` makes C++ of CUDA's keywords, and the compiler makes a
//! shared object of that. `module` loads it, and `execute` runs its kernels.

mod compiler;
mod execute;
mod image;
mod module;
mod source;
#[cfg(test)]
mod tests;

pub use compiler::{checking_compiler, compiler};
pub use execute::{Call, Context, Director, Kernel};
pub use module::Module;
