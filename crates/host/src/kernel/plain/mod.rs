//! The plain form: the source as it is written, built by any C++ compiler.
//!
//! The compiler preprocesses a file, `source` makes C++ of CUDA's keywords, and the compiler makes a
//! shared object of that. `module` loads it. A kernel that never waits runs as a loop over its
//! threads. Any other has a `fiber` for each, which `threads` and `lanes` schedule.

mod arguments;
mod compiler;
mod context;
mod directed;
mod fiber;
mod image;
mod lanes;
mod module;
mod run;
mod source;
mod stack;
#[cfg(test)]
mod tests;
mod threads;

pub use compiler::{checking_compiler, compiler};
pub use context::{Call, Context, Event, Failure, Hooks};
pub use directed::Director;
pub use fiber::step;
pub use module::Module;
pub use run::{Kernel, dynamic_shared};
