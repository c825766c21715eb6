//! Makes the files that people write for nvcc and hipcc fit for NVRTC, hipRTC and the host's
//! compiler.
//!
//! A file and its headers are cut into declarations. Those that the wanted kernels do not need,
//! which include all the host code, are blanked. The built-in headers that the rest mentions are put
//! in front. No line moves, so diagnostics point at the user's own text.

mod files;
mod host_code;
mod library;
mod macros;
mod outline;
mod rewrite;
mod select;
#[cfg(test)]
mod tests;
pub(crate) mod tokens;

use std::path::Path;

use offhand_core::{CompileRequest, Compiled, Compiler};

use crate::source::Prepared;
use crate::{Source, cache, signature};
use files::Files;
use library::Library;
use macros::Macros;
use offhand_core::Result;
use select::Selection;

/// The header that comes before every user's file. Its text depends on the file.
pub const PRELUDE: &str = "offhand/dialect.h";

/// What the error for inline PTX mentions. The host gives it only for a kernel that was named.
pub const INLINE_PTX: &str = "__offhand_inline_ptx";

/// Compiles what the name expressions need. With none, that is every kernel.
pub fn compile(
    compiler: &dyn Compiler,
    source: &Prepared,
    name_expressions: &[String],
) -> Result<Compiled> {
    let unit = Unit::new(source, name_expressions);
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
        let expressions: Vec<_> = kernels.iter().map(|name| format!("&{name}")).collect();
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
        let folders = source.options.iter().filter_map(|option| option.strip_prefix("-I"));
        let files = Files::read(&source.text, &folders.map(Path::new).collect::<Vec<_>>());
        let macros = Macros::of(&files);
        let items = outline::outline(&files, &macros);
        let selection = Selection::new(&files, &macros, &items, name_expressions);
        let mut texts = rewrite::rewrite(&files, &macros, &items, &selection.is_kept).into_iter();

        let mut options = source.options.clone();
        let chosen = options.extract_if(.., |option| option.starts_with("-D__CUDA_ARCH__=")).last();
        let architecture = chosen.as_ref().and_then(|option| Some(option.split_once('=')?.1));
        let library = Library::new(&selection, &files.built_in, architecture);
        let source = texts.next().unwrap_or_default();
        let own = texts.zip(1..).map(|(text, index)| (files::alias(index), text));
        Self { source, headers: library.headers.into_iter().chain(own).collect(), options }
    }
}
