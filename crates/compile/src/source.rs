//! A kernel file and its options, and the translation unit that compilers get for it.

use std::fmt::Write;
use std::path::{Path, PathBuf};

use offhand_core::{BackendKind, CodeOptions, Error, ErrorKind, Standard, refuse};

use crate::declarations::Declarations;
use crate::dialect::contents::{Expansions, SourceItems};
use crate::dialect::files::Files;
use crate::encoding::decode;
use crate::{dialect, signature};
use offhand_core::Result;

/// CUDA or HIP C++, with its options. A string converts into one.
///
/// ```
/// # use offhand_host::Source;
/// # let device = offhand_host::devices().remove(0);
/// let source = Source::new("__global__ void fill(T* x) { *x = 1; }").file_name("fill.cu");
/// let fill = device.compile(source.define("T", "double"))?.kernel("fill")?;
/// assert_eq!(fill.parameters()[0].to_string(), "double*");
/// # Ok::<(), offhand_host::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Source {
    text: String,
    file_name: String,
    defines: Vec<(String, String)>,
    /// The folder of the file that it was read from.
    folder: Option<PathBuf>,
    folders: Vec<PathBuf>,
    code: CodeOptions,
}

/// A [`Source`] that has been checked, with its headers read.
pub struct Prepared {
    /// What diagnostics call it.
    pub file_name: String,
    pub(crate) files: Files,
    pub(crate) expansions: Expansions,
    pub(crate) options: Vec<String>,
    pub(crate) code: CodeOptions,
    /// What its text declares.
    pub declarations: Declarations,
}

impl Source {
    /// Source text, which diagnostics call `kernel.cu`.
    pub fn new(text: impl Into<String>) -> Self {
        let file_name = "kernel.cu".into();
        Self {
            text: text.into(),
            file_name,
            defines: Vec::new(),
            folder: None,
            folders: Vec::new(),
            code: CodeOptions::default(),
        }
    }

    /// Reads a file. `#include` looks in its folder first.
    pub fn read(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        let bytes = read_file(path)?;
        let folder = anchored(path.into()).parent().map(Path::to_owned);
        Ok(Self { folder, ..Self::new(decode(&bytes)).file_name(path.to_string_lossy()) })
    }

    /// Sets the name that diagnostics give it.
    pub fn file_name(self, name: impl Into<String>) -> Self {
        Self { file_name: name.into(), ..self }
    }

    /// Defines a macro, as `-DNAME=VALUE` does.
    pub fn define(mut self, name: impl Into<String>, value: impl ToString) -> Self {
        self.defines.push((name.into(), value.to_string()));
        self
    }

    /// Adds a folder that `#include` looks in, as `-I` does. A relative path is taken from the
    /// working directory of the moment.
    pub fn include(mut self, folder: impl Into<PathBuf>) -> Self {
        self.folders.push(anchored(folder.into()));
        self
    }

    /// Lets a GPU make single precision approximate, and flush its subnormal numbers to zero.
    #[doc(alias = "use_fast_math")]
    pub fn fast_math(mut self, is_on: bool) -> Self {
        self.code.fast_math = is_on;
        self
    }

    /// Puts line numbers in a GPU's code, for profilers and debuggers.
    #[doc(alias = "lineinfo")]
    pub fn line_info(mut self, is_on: bool) -> Self {
        self.code.line_info = is_on;
        self
    }

    /// Sets the release of C++, which is C++17 otherwise.
    pub fn standard(mut self, standard: Standard) -> Self {
        self.code.standard = standard;
        self
    }

    /// Limits a thread's registers on NVIDIA, to between 16 and 255.
    #[doc(alias = "maxrregcount")]
    pub fn register_limit(mut self, registers: u32) -> Self {
        self.code.register_limit = Some(registers);
        self
    }

    /// Adds one argument for one backend's compiler, in its own spelling. Others ignore it.
    ///
    /// # Safety
    /// A compiler can be told to load a plug-in, or to make an image that runs code as it loads.
    /// Whatever the option has it do is sound.
    #[allow(unsafe_code)]
    pub unsafe fn raw_option(mut self, backend: BackendKind, option: impl Into<String>) -> Self {
        self.code.raw.push((backend, option.into()));
        self
    }

    fn prepare(self) -> Result<Prepared> {
        if let Some(count) = self.code.register_limit.filter(|count| !(16..=255).contains(count)) {
            refuse!(InvalidArgument, "the register limit is {count}; it must be from 16 to 255");
        }
        if let Some((_, option)) =
            self.code.raw.iter().find(|it| it.1.is_empty() || it.1.contains('\0'))
        {
            refuse!(InvalidArgument, "the option {option:?} is empty or has a NUL");
        }
        if let Some(at) = self.text.find('\0') {
            refuse!(InvalidArgument, "{} has a NUL at byte {at}", self.file_name);
        }
        let mut options = Vec::new();
        let mut text =
            format!("#include <{}>\n#include <{}>\n", dialect::PRELUDE, signature::HEADER.0);
        for (name, value) in &self.defines {
            let word = name.split('(').next().unwrap_or_default();
            if word.starts_with(|first: char| first.is_ascii_digit())
                || word.is_empty()
                || !word.chars().all(|c| c.is_alphanumeric() || c == '_')
            {
                refuse!(InvalidArgument, "{name:?} cannot be the name of a macro");
            }
            let line = format!("{name} {value}");
            if line.contains(['\n', '\r', '\0']) || line.trim_end().ends_with('\\') {
                refuse!(InvalidArgument, "the definition of {word} does not fit on one line");
            }
            // Names such as T and N must not reach the built-in headers; these are meant for them.
            if name.starts_with("__") || name == "NDEBUG" {
                options.push(format!("-D{name}={value}"));
            } else {
                _ = writeln!(text, "#define {line}");
            }
        }
        for folder in self.folder.iter().chain(&self.folders) {
            let Some(folder) = folder.to_str().filter(|folder| !folder.is_empty()) else {
                refuse!(InvalidArgument, "the include folder {folder:?} is empty or not UTF-8");
            };
            options.push(format!("-I{folder}"));
        }
        _ = writeln!(text, "#line 1\n{}", self.text.trim_start_matches('\u{feff}'));
        let files = Files::read(&text, self.folder.as_deref(), &self.folders);
        let contents = SourceItems::new(&files);
        let expansions = contents.expansions();
        let declarations = Declarations::new(&contents.with(&expansions));
        Ok(Prepared {
            file_name: self.file_name,
            files,
            expansions,
            options,
            code: self.code,
            declarations,
        })
    }
}

impl Prepared {
    /// Refuses what no compiler could be given.
    pub fn new(source: Source) -> Result<Self> {
        source.prepare()
    }
}

/// A path that no change of the working directory affects. An empty one stays, to be refused.
fn anchored(path: PathBuf) -> PathBuf {
    std::path::absolute(&path).unwrap_or(path)
}

/// A file's bytes, or an error that names it.
pub fn read_file(path: &Path) -> Result<Vec<u8>> {
    std::fs::read(path).map_err(|error| {
        Error::new(ErrorKind::NotFound, format!("cannot read {}: {error}", path.display()))
    })
}

impl<T: Into<String>> From<T> for Source {
    fn from(text: T) -> Self {
        Self::new(text)
    }
}
