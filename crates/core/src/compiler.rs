//! The contract of a kernel compiler.

use std::fmt;

use crate::Result;

/// One translation unit of CUDA or HIP C++.
#[derive(Clone, Copy, Debug)]
pub struct CompileRequest<'a> {
    /// The name that diagnostics give the source.
    pub file_name: &'a str,
    /// The source.
    pub source: &'a str,
    /// Headers that `#include` finds by name, as `(name, text)`.
    pub headers: &'a [(&'a str, &'a str)],
    /// Options that all three compilers spell alike: `-DNAME=VALUE` and `-IDIR`, one to a string.
    pub options: &'a [String],
    /// Addresses of kernels and variables, such as `&scale<float>`, to instantiate and to name.
    pub name_expressions: &'a [String],
}

/// What a compiler made of a [`CompileRequest`].
#[derive(Clone, Debug)]
pub struct Compiled {
    /// What [`Driver::load_module`](crate::driver::Driver::load_module) takes.
    pub image: Vec<u8>,
    /// The symbol in `image` of each name expression, in their order.
    pub lowered_names: Vec<String>,
    /// The files that it read, as `-MD` writes them, from a compiler that can tell.
    pub make_rule: Option<String>,
}

/// Turns source into images for one device.
pub trait Compiler: Send + Sync {
    /// Everything besides the request that decides the image: compiler, version, flags and target.
    fn identity(&self) -> &str;

    /// Compiles. A rejected source is an [`ErrorKind::Compile`](crate::ErrorKind::Compile) whose
    /// message is the log.
    fn compile(&self, request: &CompileRequest<'_>) -> Result<Compiled>;
}

/// How a kernel runs.
///
/// ```
/// let form = offhand_core::Form::Plain("checking mode is on".into());
/// assert_eq!(form.to_string(), "plain form, because checking mode is on");
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Form {
    /// As a GPU's own code.
    Native,
    /// On the CPU, as vector code. It names the clang that compiles it.
    Warp(String),
    /// On the CPU, a thread at a time, which is far slower. It gives the reason.
    Plain(String),
    /// On the CPU, as a Rust closure.
    Closure,
}

impl fmt::Display for Form {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Native => f.write_str("native form"),
            Self::Warp(clang) => write!(f, "warp form, by {clang}"),
            Self::Plain(reason) => write!(f, "plain form, because {reason}"),
            Self::Closure => f.write_str("Rust closure"),
        }
    }
}
