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
mod select;
#[cfg(test)]
mod tests;

use offhand_core::{CompileRequest, Compiled, Compiler};

use crate::source::Prepared;
use crate::{Source, cache, declarations, signature};
use contents::Contents;
use library::Library;
use offhand_core::Result;
use select::Selection;

/// The header that comes before every user's file. Its text depends on the file.
pub const PRELUDE: &str = "offhand/dialect.h";

/// Compiles what the name expressions need. With none, that is every kernel.
pub fn compile(
    compiler: &dyn Compiler,
    source: &Prepared,
    name_expressions: &[String],
) -> Result<Compiled> {
    run(compiler, source, &Unit::new(source, name_expressions), name_expressions)
}

/// Compiles the declarations that some names may need, without using the names.
pub fn check(compiler: &dyn Compiler, source: &Prepared, names: &[String]) -> Result<()> {
    run(compiler, source, &Unit::new(source, names), &[]).map(drop)
}

/// The static variables of the functions that some kernels reach, whether or not an image has them.
pub fn written_statics(source: &Prepared, kernels: &[String]) -> Vec<String> {
    if !source.declarations.has_variables {
        return Vec::new();
    }
    let contents = Contents::new(&source.files).with(&source.expansions);
    let items = contents.items.iter().zip(Selection::new(&contents, kernels).is_kept);
    let kept = items.filter(|(_, is_kept)| *is_kept);
    kept.flat_map(|(item, _)| declarations::written_statics(&contents, item)).collect()
}

fn run(
    compiler: &dyn Compiler,
    source: &Prepared,
    unit: &Unit,
    name_expressions: &[String],
) -> Result<Compiled> {
    let headers = unit.headers.iter().map(|(name, text)| (name.as_str(), text.as_str()));
    let request = CompileRequest {
        file_name: &source.file_name,
        source: &unit.source,
        headers: &headers.chain([signature::HEADER]).collect::<Vec<_>>(),
        options: &unit.options,
        name_expressions,
    };
    cache::compile(compiler, &request)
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
        let expressions: Vec<_> = kernels.iter().map(|name| signature::address(name)).collect();
        compile(compiler, &Prepared::new(self)?, &expressions)
    }
}

/// What a compiler gets in place of the user's request.
struct Unit {
    source: String,
    headers: Vec<(String, String)>,
    options: Vec<String>,
}

impl Unit {
    fn new(source: &Prepared, name_expressions: &[String]) -> Self {
        let files = &source.files;
        let contents = Contents::new(files).with(&source.expansions);
        let selection = Selection::new(&contents, name_expressions);
        let mut texts = rewrite::rewrite(&contents, &selection.is_kept).into_iter();

        let mut options = source.options.clone();
        let chosen = options.extract_if(.., |option| option.starts_with("-D__CUDA_ARCH__=")).last();
        let architecture = chosen.as_ref().and_then(|option| Some(option.split_once('=')?.1));
        let library = Library::new(&selection, &files.built_in, architecture);
        let source = texts.next().unwrap_or_default();
        let own = texts.zip(1..).map(|(text, index)| (files::alias(index), text));
        let own = own.chain(files.generated.iter().cloned());
        Self { source, headers: library.headers.into_iter().chain(own).collect(), options }
    }
}
