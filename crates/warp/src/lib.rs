//! Compiles PTX to vector code for the CPU.
//!
//! [`compile`] is a pure function from a kernel, a block shape and a target to LLVM IR. A caller
//! has clang make a shared object of that, and runs it as [`abi`] says.
#![forbid(unsafe_code)]
#![allow(dead_code, unused_variables)]

pub mod abi;
mod ir;
mod schedule;

pub use schedule::{Plan, Progress};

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

/// Gives the LLVM IR of a lowered kernel, which is the first of `functions`.
fn generate(
    functions: Vec<ir::Function>,
    block: Option<[u32; 3]>,
    target: Target,
) -> offhand_core::Result<String> {
    offhand_core::refuse!(Unsupported, "the passes are not here yet")
}
