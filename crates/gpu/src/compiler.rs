//! NVRTC and hipRTC, which differ by a prefix.
#![allow(unsafe_code)]

use std::ffi::{CStr, CString, c_char, c_int};
use std::ptr;
use std::time::UNIX_EPOCH;

use offhand_core::{
    CodeOptions, CompileRequest, Compiled, Compiler, Error, ErrorKind, Result, VendorHeaders,
    refuse,
};

use crate::calls::Program;
use crate::{CompilerCalls, CompilerNames, Library, Status, Version, text};
use offhand_compile::{dialect, image};

/// What both compilers' codes mean, from 1.
const FAILURES: [&str; 11] = [
    "out of memory",
    "the program could not be created",
    "invalid input",
    "invalid program",
    "invalid option",
    "the source was rejected",
    "its library of built-ins is missing",
    "a name came after compilation",
    "a name was asked for before compilation",
    "invalid name expression",
    "internal error",
];

/// A vendor's compiler, aimed at one architecture.
pub struct RuntimeCompiler {
    calls: CompilerCalls,
    flags: Vec<String>,
    identity: String,
    writes_make_rule: bool,
    spell: fn(&CodeOptions) -> Vec<String>,
    headers: Option<VendorHeaders>,
    dialect_flag: Option<&'static str>,
}

impl RuntimeCompiler {
    /// Binds a library. `flags` go before each request's own options, and `spell` is
    /// [`Compiler::spell`].
    ///
    /// # Safety
    /// Each of `names` that the library has is the NVRTC or hipRTC function that it stands for.
    pub unsafe fn new(
        library: Library,
        names: CompilerNames,
        flags: Vec<String>,
        spell: fn(&CodeOptions) -> Vec<String>,
    ) -> Result<Self, String> {
        let calls = CompilerCalls::resolve(library, names)
            .complete()
            .map_err(|missing| format!("it lacks {}", missing.join(", ")))?;
        // The version that these libraries report misses patches, and hipRTC's never changes.
        let file = library.file(names.compile).and_then(|file| file.canonicalize().ok());
        let file = file.unwrap_or_default();
        let stamp = file.metadata().ok().and_then(|about| {
            let modified = about.modified().ok()?.duration_since(UNIX_EPOCH).ok()?;
            Some(format!("{} bytes of {}", about.len(), modified.as_secs()))
        });
        let identity =
            format!("{} ({}) {}", file.display(), stamp.unwrap_or_default(), flags.join(" "));
        Ok(Self {
            calls,
            flags,
            identity,
            writes_make_rule: false,
            spell,
            headers: None,
            dialect_flag: None,
        })
    }

    /// Has it look for headers in the vendor's folders, after its other flags.
    pub fn with_headers(mut self, headers: VendorHeaders) -> Self {
        for folder in &headers.folders {
            // Installers replace files rather than write into them, which changes the folder's time.
            let times = ["", "crt", "cuda"]
                .map(|part| folder.join(part).metadata().and_then(|it| it.modified()).ok());
            self.identity += &format!(" -I{} {times:?}", folder.display());
            self.flags.push(format!("-I{}", folder.display()));
        }
        Self { headers: Some(headers), ..self }
    }

    /// Marks it as one that takes `-MD`.
    pub fn with_make_rule(self) -> Self {
        Self { writes_make_rule: true, ..self }
    }

    /// Gives it a flag for the requests that bring the dialect's headers.
    pub fn with_dialect_flag(self, flag: &'static str) -> Self {
        Self { dialect_flag: Some(flag), ..self }
    }

    /// The release that a compiler's library reports.
    ///
    /// # Safety
    /// As for [`new`](Self::new).
    pub unsafe fn version(library: Library, names: CompilerNames) -> Option<Version> {
        let (mut major, mut minor) = (0, 0);
        // SAFETY: the call writes two ints.
        let status =
            unsafe { CompilerCalls::resolve(library, names).version(&mut major, &mut minor) };
        status.ok().map(|()| Version { major, minor })
    }
}

impl Compiler for RuntimeCompiler {
    fn identity(&self) -> &str {
        &self.identity
    }

    fn spell(&self, options: &CodeOptions) -> Vec<String> {
        (self.spell)(options)
    }

    fn vendor_headers(&self) -> Option<&VendorHeaders> {
        self.headers.as_ref()
    }

    fn compile(&self, request: &CompileRequest<'_>) -> Result<Compiled> {
        let unit = HeldProgram::new(&self.calls, request)?;
        let rule = self.writes_make_rule.then(tempfile::NamedTempFile::new).and_then(Result::ok);
        let rule_path = rule.as_ref().and_then(|rule| rule.path().to_str());
        // NVRTC refuses an option that is given twice.
        let is_given = |flag: &str| {
            let key = flag.split_inclusive('=').next().filter(|key| key.ends_with('='));
            key.is_some_and(|key| request.options.iter().any(|option| option.starts_with(key)))
        };
        let flags = self.flags.iter().filter(|flag| !is_given(flag));
        let options = flags.chain(request.options).map(String::as_str);
        let asks = rule_path.into_iter().flat_map(|path| ["-MD", "-MF", path]);
        let has_dialect = request.headers.iter().any(|header| header.0 == dialect::PRELUDE);
        let options = options.chain(self.dialect_flag.filter(|_| has_dialect));
        let options = Strings::new("an option", options.chain(asks))?;
        let names = Strings::new("a kernel's name", request.name_expressions)?;
        let (calls, program) = (&self.calls, unit.program);
        // SAFETY: the program and the strings outlive the calls, and a lowered name is copied
        // before the program goes.
        unsafe {
            for &name in &names.pointers {
                check(calls.add_name(program, name))?;
            }
            let status = calls.compile(program, options.count(), options.pointers.as_ptr());
            check(status).map_err(|error| unit.with_log(error))?;
            let lower = |&name: &*const c_char| {
                let mut lowered = ptr::null();
                check(calls.lowered_name(program, name, &mut lowered))?;
                Ok(CStr::from_ptr(lowered).to_string_lossy().into_owned())
            };
            let image = unit.read(CompilerCalls::image_size, CompilerCalls::image)?;
            // An option such as `-dlto` asks for something else. Empty PTX still has its NUL.
            if matches!(image[..], [] | [0]) {
                refuse!(Unsupported, "with these options the compiler makes no code that can load");
            }
            let listing = unit.read(CompilerCalls::listing_size, CompilerCalls::listing)?;
            Ok(Compiled {
                grid_waiters: image::grid_waiters(&listing)?,
                lowered_names: names.pointers.iter().map(lower).collect::<Result<_>>()?,
                image,
                make_rule: (rule_path.and_then(|path| std::fs::read_to_string(path).ok()))
                    .filter(|rule| !rule.is_empty()),
            })
        }
    }
}

/// A program that the compiler holds.
struct HeldProgram<'a> {
    calls: &'a CompilerCalls,
    program: Program,
}

type Reader<T> = unsafe fn(&CompilerCalls, Program, *mut T) -> Status;

impl<'a> HeldProgram<'a> {
    fn new(calls: &'a CompilerCalls, request: &CompileRequest<'_>) -> Result<Self> {
        let source = Strings::new("the source or its name", [request.source, request.file_name])?;
        let names = Strings::new("a header's name", request.headers.iter().map(|header| header.0))?;
        // hipRTC refuses an empty header.
        let texts =
            request.headers.iter().map(|&(_, text)| if text.is_empty() { "\n" } else { text });
        let texts = Strings::new("a header", texts)?;
        let mut program = ptr::null_mut();
        // SAFETY: the lists have the stated length, and the compiler copies what they point to.
        check(unsafe {
            calls.create(
                &mut program,
                source.pointers[0],
                source.pointers[1],
                texts.count(),
                texts.pointers.as_ptr(),
                names.pointers.as_ptr(),
            )
        })?;
        Ok(Self { calls, program })
    }

    fn read(&self, size: Reader<usize>, content: Reader<u8>) -> Result<Vec<u8>> {
        let mut bytes = 0;
        // SAFETY: the buffer has the size that the compiler asks for, and room for a NUL besides.
        unsafe {
            check(size(self.calls, self.program, &mut bytes))?;
            let mut buffer = vec![0; bytes + 1];
            check(content(self.calls, self.program, buffer.as_mut_ptr()))?;
            buffer.truncate(bytes);
            Ok(buffer)
        }
    }

    fn with_log(&self, error: Error) -> Error {
        let log = text(&self.read(CompilerCalls::log_size, CompilerCalls::log).unwrap_or_default());
        let message = match (log.trim_end(), error.kind()) {
            ("", _) => return error,
            (log, ErrorKind::Compile) => log.to_owned(),
            (log, _) => format!("{error}\n{log}"),
        };
        Error::new(error.kind(), message).with_native_code(error.native_code().unwrap_or_default())
    }
}

impl Drop for HeldProgram<'_> {
    fn drop(&mut self) {
        // SAFETY: the program is ours, and nothing uses it after this.
        _ = unsafe { self.calls.destroy(&mut self.program) };
    }
}

/// A list of C strings.
struct Strings {
    pointers: Vec<*const c_char>,
    _owners: Vec<CString>,
}

impl Strings {
    fn new(what: &str, texts: impl IntoIterator<Item = impl AsRef<str>>) -> Result<Self> {
        let owners = texts.into_iter().map(|text| match CString::new(text.as_ref()) {
            Ok(owner) => Ok(owner),
            Err(nul) => refuse!(InvalidArgument, "{what} has a NUL at byte {}", nul.nul_position()),
        });
        let owners = owners.collect::<Result<Vec<_>>>()?;
        Ok(Self { pointers: owners.iter().map(|owner| owner.as_ptr()).collect(), _owners: owners })
    }

    fn count(&self) -> c_int {
        self.pointers.len() as c_int
    }
}

fn check(Status { symbol, code }: Status) -> Result<()> {
    let kind = match code {
        0 => return Ok(()),
        1 => ErrorKind::OutOfMemory,
        5 | 6 | 10 => ErrorKind::Compile,
        7 => ErrorKind::Unavailable,
        _ => ErrorKind::Driver,
    };
    let meaning = FAILURES.get((code as usize) - 1).unwrap_or(&"unknown failure");
    Err(Error::new(kind, format!("{symbol} failed with code {code}: {meaning}"))
        .with_native_code(code))
}
