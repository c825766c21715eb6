//! Makes the files that people write for nvcc and hipcc fit for NVRTC, hipRTC and the host's
//! compiler.
//!
//! A file and its headers are cut into declarations. Those that the wanted kernels do not need,
//! which include all the host code, are blanked. The built-in headers that the rest mentions are put
//! in front. No line moves, so diagnostics point at the user's own text.

mod computed;
pub(crate) mod contents;
pub(crate) mod files;
mod host_code;
mod library;
mod rewrite;
mod rocm;
mod select;
#[cfg(test)]
mod tests;
mod toolkit;
mod unsupported;

use offhand_core::{BackendKind, CompileRequest, Compiled, Compiler, Error, ErrorKind};

use crate::source::Prepared;
use crate::{Source, cache, declarations, signature};
use contents::SourceItems;
use library::Library;
use offhand_core::Result;
pub use rewrite::as_written;
use select::Selection;
use toolkit::{Plan, Use};

/// The header that comes before every user's file. Its text depends on the file.
pub const PRELUDE: &str = "offhand/dialect.h";

/// The C++ of `size_t`, `uint3` and `dim3`, for a compiler that lacks them.
pub const SIZES: &str = include_str!("include/sizes.h");

/// Compiles what the name expressions need. With none, that is every kernel.
pub fn compile(
    compiler: &dyn Compiler,
    source: &Prepared,
    name_expressions: &[String],
) -> Result<Compiled> {
    run(compiler, source, name_expressions, name_expressions)
}

/// Compiles the declarations that some names may need, without using the names.
pub fn check(compiler: &dyn Compiler, source: &Prepared, names: &[String]) -> Result<()> {
    run(compiler, source, names, &[]).map(drop)
}

/// The static variables of the functions that some kernels reach, whether or not an image has them.
pub fn written_statics(source: &Prepared, kernels: &[String]) -> Vec<String> {
    if !source.declarations.has_variables {
        return Vec::new();
    }
    let contents = SourceItems::new(&source.files).with(&source.expansions);
    let items = contents.items.iter().zip(Selection::new(&contents, kernels).is_kept);
    let kept = items.filter(|(_, is_kept)| *is_kept);
    kept.flat_map(|(item, _)| declarations::written_statics(&contents, item)).collect()
}

/// A file that a vendor's headers refuse may be one that ours take, and the other way round.
fn run(
    compiler: &dyn Compiler,
    source: &Prepared,
    wanted: &[String],
    name_expressions: &[String],
) -> Result<Compiled> {
    let contents = SourceItems::new(&source.files).with(&source.expansions);
    let (selection, included) = (Selection::new(&contents, wanted), &source.files.built_in);
    let unit = Rewritten::new(source, &contents, &selection);
    let options = [&unit.options[..], &compiler.spell(&source.code)].concat();
    let library = |plan| Library::new(&selection, included, unit.architecture.as_deref(), plan);
    let own = library(Plan::default());
    let own = unit.headers(&own);
    let (file_name, source) = (&*source.file_name, &*unit.source);
    let request =
        CompileRequest { file_name, source, headers: &own, options: &options, name_expressions };
    let Some(installed) = compiler.vendor_headers() else {
        return cache::compile(compiler, &request).map_err(unsupported::alone);
    };

    let (vendor, usage, theirs) = match installed.backend {
        BackendKind::Rocm => {
            let is_used = !rocm::used(&selection, included).is_empty();
            let usage = if is_used { Use::Mentioned } else { Use::None };
            ("AMD", usage, rocm::library(installed, &selection, included))
        }
        _ => {
            let theirs = Plan::new(installed, &selection, included).map(library);
            ("NVIDIA", toolkit::use_by(&selection, included), theirs)
        }
    };
    // On AMD a file gets its headers only when it has them all.
    let install = installed
        .install
        .as_ref()
        .filter(|_| installed.backend != BackendKind::Rocm || theirs.is_none());
    let outcome = match theirs {
        None => cache::compile(compiler, &request),
        Some(theirs) => {
            let theirs = CompileRequest { headers: &unit.headers(&theirs), ..request };
            let (first, second) =
                if usage == Use::Mentioned { (theirs, request) } else { (request, theirs) };
            let reports_second = (usage == Use::Mentioned) == install.is_some();
            cache::compile(&Fallback::new(compiler, &second, reports_second), &first)
        }
    };
    outcome.map_err(unsupported::alone).map_err(|error| match install {
        Some(command) if error.kind() == ErrorKind::Compile && usage != Use::None => {
            let hint = format!(
                "For {vendor}'s own headers, which have more than Offhand's, run `{command}`"
            );
            Error::new(error.kind(), format!("{}\n{hint}", error.message()))
                .with_native_code(error.native_code().unwrap_or_default())
        }
        _ => error,
    })
}

/// A compiler that tries a second request when the first is refused. The cache keeps either result
/// under the first, so a refusal is paid for once.
struct Fallback<'a> {
    compiler: &'a dyn Compiler,
    second: &'a CompileRequest<'a>,
    /// Whose error is given when both fail.
    reports_second: bool,
    identity: String,
}

impl<'a> Fallback<'a> {
    fn new(
        compiler: &'a dyn Compiler,
        second: &'a CompileRequest<'a>,
        reports_second: bool,
    ) -> Self {
        let identity = format!("{:032x}", cache::key(compiler, second));
        Self { compiler, second, reports_second, identity }
    }
}

impl Compiler for Fallback<'_> {
    fn identity(&self) -> &str {
        &self.identity
    }

    fn compile(&self, request: &CompileRequest<'_>) -> Result<Compiled> {
        match self.compiler.compile(request) {
            Err(first) if first.kind() == ErrorKind::Compile => {
                (self.compiler.compile(self.second))
                    .map_err(|second| if self.reports_second { second } else { first })
            }
            outcome => outcome,
        }
    }
}

impl Source {
    /// Compiles kernels for a GPU that need not be present, with a vendor crate's `compiler`.
    /// The result has the image and each kernel's symbol in it.
    ///
    /// ```
    /// # use offhand_host::Source;
    /// # let compiler = offhand_host::kernel::compiler()?;
    /// let source = Source::new("__global__ void root(float* x) { *x = sqrtf(*x); }");
    /// assert_eq!(source.compile_with(compiler, &["root"])?.lowered_names.len(), 1);
    /// # Ok::<(), offhand_host::Error>(())
    /// ```
    pub fn compile_with(self, compiler: &dyn Compiler, kernels: &[&str]) -> Result<Compiled> {
        kernels.iter().try_for_each(|name| signature::check_name(name.trim()))?;
        let expressions: Vec<_> = kernels.iter().map(|name| signature::address(name)).collect();
        compile(compiler, &Prepared::new(self)?, &expressions)
    }
}

/// What a compiler gets in place of the user's files.
struct Rewritten {
    source: String,
    included: Vec<(String, String)>,
    options: Vec<String>,
    /// What `__CUDA_ARCH__` should be where there is no NVIDIA GPU to decide it.
    architecture: Option<String>,
}

impl Rewritten {
    fn new(source: &Prepared, contents: &SourceItems<'_>, selection: &Selection<'_>) -> Self {
        let mut texts = rewrite::rewrite(contents, &selection.is_kept).into_iter();
        let mut options = source.options.clone();
        let chosen = options.extract_if(.., |option| option.starts_with("-D__CUDA_ARCH__=")).last();
        let architecture = chosen.and_then(|option| Some(option.split_once('=')?.1.to_owned()));
        let text = texts.next().unwrap_or_default();
        let included = texts.zip(1..).map(|(text, index)| (files::alias(index), text));
        let included = included.chain(source.files.generated.iter().cloned()).collect();
        Self { source: text, included, options, architecture }
    }

    fn headers<'a>(&'a self, library: &'a Library) -> Vec<(&'a str, &'a str)> {
        let all = library.headers.iter().chain(&self.included);
        all.map(|(name, text)| (name.as_str(), text.as_str())).chain([signature::HEADER]).collect()
    }
}
