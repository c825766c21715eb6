//! The contract of a kernel compiler.

use std::fmt;
use std::path::PathBuf;

use crate::{BackendKind, Result};

/// One translation unit of CUDA or HIP C++.
#[derive(Clone, Copy, Debug)]
pub struct CompileRequest<'a> {
    /// The name that diagnostics give the source.
    pub file_name: &'a str,
    /// The source.
    pub source: &'a str,
    /// Headers that `#include` finds by name, as `(name, text)`.
    pub headers: &'a [(&'a str, &'a str)],
    /// `-DNAME=VALUE`, `-IDIR` and what [`Compiler::spell`] gave, one to a string.
    pub options: &'a [String],
    /// Addresses of kernels and variables, such as `&scale<float>`, to instantiate and to name.
    pub name_expressions: &'a [String],
}

/// What a compiler made of a [`CompileRequest`].
#[derive(Clone, Debug, Default)]
pub struct Compiled {
    /// What [`Driver::load_module`](crate::driver::Driver::load_module) takes.
    pub image: Vec<u8>,
    /// The symbol in `image` of each name expression, in their order.
    pub lowered_names: Vec<String>,
    /// The symbols of the kernels that wait for their whole grid, and so need a cooperative launch.
    pub grid_waiters: Vec<String>,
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

    /// Its own options for these. The default suits a C++ compiler for the CPU.
    fn spell(&self, options: &CodeOptions) -> Vec<String> {
        let standard = (options.standard == Standard::Cpp20).then(|| "-std=c++20".into());
        standard.into_iter().chain(options.raw_for(BackendKind::Host)).collect()
    }

    /// The vendor's own headers that it finds, if it can use any.
    fn vendor_headers(&self) -> Option<&VendorHeaders> {
        None
    }
}

/// A release of C++.
///
/// ```
/// assert_eq!(offhand_core::Standard::default(), offhand_core::Standard::Cpp17);
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Standard {
    /// C++17.
    #[default]
    Cpp17,
    /// C++20.
    Cpp20,
}

/// What a program asks of the code, in terms that suit every compiler.
#[derive(Clone, Debug, Default)]
pub struct CodeOptions {
    /// Single precision may be approximate, and may flush subnormal numbers to zero.
    pub fast_math: bool,
    /// The image has the source's line numbers.
    pub line_info: bool,
    /// The language.
    pub standard: Standard,
    /// The most registers that a thread may use.
    pub register_limit: Option<u32>,
    /// Options in one backend's own spelling.
    pub raw: Vec<(BackendKind, String)>,
}

impl CodeOptions {
    /// The raw options for one backend, in order.
    pub fn raw_for(&self, backend: BackendKind) -> impl Iterator<Item = String> {
        self.raw.iter().filter(move |it| it.0 == backend).map(|it| it.1.clone())
    }
}

/// The headers that are installed with a vendor's compiler.
///
/// ```
/// let (backend, install) = (offhand_core::BackendKind::Cuda, Some("pip install x".into()));
/// let none = offhand_core::VendorHeaders { backend, folders: Vec::new(), install };
/// assert_eq!(none.to_string(), "no headers; for all of them, run `pip install x`");
/// ```
#[derive(Clone, Debug)]
pub struct VendorHeaders {
    /// Whose they are: NVIDIA's, or AMD's hipCUB and rocWMMA.
    pub backend: BackendKind,
    /// The folders that were found.
    pub folders: Vec<PathBuf>,
    /// If some are missing, the command that installs them.
    pub install: Option<String>,
}

impl fmt::Display for VendorHeaders {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let folders = Vec::from_iter(self.folders.iter().map(|it| it.to_string_lossy()));
        match folders.is_empty() {
            true => f.write_str("no headers")?,
            false => write!(f, "headers in {}", folders.join(", "))?,
        }
        self.install.iter().try_for_each(|command| write!(f, "; for all of them, run `{command}`"))
    }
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
