//! Compiles PTX to vector code for the CPU.
//!
//! [`compile`] is a pure function from a kernel, a block shape and a target to LLVM IR. A caller
//! has clang make a shared object of that, and runs it as [`abi`] says.
#![forbid(unsafe_code)]

pub mod abi;
mod analysis;
pub mod checking;
mod emit;
mod ir;
mod lower;
mod passes;
pub mod ptx;
mod schedule;
mod state;
mod variables;

pub use lower::SharedMemory;
pub use schedule::Progress;
pub use state::Plan;
pub use variables::Variables;

/// A hash of this crate's code, for the key of any cache of its output.
pub const SOURCES: &str = env!("OFFHAND_SOURCES");

/// The vector instructions to compile for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Vectors {
    /// x86-64-v4.
    Avx512,
    /// x86-64-v3, which has FMA and F16C too.
    Avx2,
    /// AArch64.
    Neon,
}

/// What the generated code may use.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Target {
    /// clang must be told to use at least these.
    pub vectors: Vectors,
    /// Whether the code will be linked with the x86-64 libmvec of glibc 2.35 or later.
    pub has_vector_math: bool,
}

/// Gives the LLVM IR of a kernel, for blocks of one shape or, with `None`, of any.
pub fn compile(
    module: &ptx::Module,
    kernel: &str,
    block: Option<[u32; 3]>,
    target: Target,
) -> offhand_core::Result<String> {
    emit::module(&passes::run(lower::lower(module, kernel)?, block, target)?, target)
}

/// Fails, far sooner than [`compile`] would, if a kernel reaches PTX that cannot run here.
pub fn check(module: &ptx::Module, kernel: &str) -> offhand_core::Result<()> {
    lower::lower(module, kernel).map(drop)
}
