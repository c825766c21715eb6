//! Runs a compiler on files in a temporary folder.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::{BufRead, BufReader};
use std::path::{Component, Path, PathBuf};
use std::process::{Command, Stdio};
use std::{fs, io};

use offhand_compile::dialect::SIZES;
use offhand_compile::syntax::line_directive;
use offhand_core::{CompileRequest, Error, ErrorKind, Result, refuse};
use once_cell::sync::Lazy;
use tempfile::TempDir;

const PRELUDE: &str = include_str!("prelude.h");
const MAKE_RULE: &str = "unit.d";

/// Changes with whatever decides a compiler's output besides its input: its programs' files, our
/// own code, and the processor.
pub fn fingerprint(programs: impl IntoIterator<Item = PathBuf>) -> u64 {
    let mut hasher = DefaultHasher::new();
    for path in programs {
        let about = fs::metadata(&path).ok().map(|it| (it.len(), it.modified().ok()));
        (path, about).hash(&mut hasher);
    }
    (env!("OFFHAND_SOURCES"), SIZES, &*PROCESSOR).hash(&mut hasher);
    hasher.finish()
}

/// The lines that describe the first processor's model and features.
static PROCESSOR: Lazy<Vec<String>> = Lazy::new(|| {
    let lines = fs::File::open("/proc/cpuinfo").into_iter().flat_map(|f| BufReader::new(f).lines());
    let first = lines.map_while(io::Result::ok).take_while(|line| !line.is_empty());
    first
        .filter(|line| ["model", "flags", "Features"].iter().any(|k| line.starts_with(k)))
        .collect()
});

/// Gives what a compiler wrote to its standard output. If it fails, the error is its log.
pub fn run(command: &mut Command) -> Result<Vec<u8>> {
    let output = command.stdin(Stdio::null()).output();
    let program = command.get_program();
    let output = output.map_err(|error| {
        Error::new(ErrorKind::Unavailable, format!("cannot run {program:?}: {error}"))
    })?;
    let log = String::from_utf8_lossy(&output.stderr);
    match (output.status.success(), log.trim_end()) {
        (true, _) => Ok(output.stdout),
        (false, "") => refuse!(Compile, "{program:?} ended with {}", output.status),
        (false, log) => refuse!(Compile, "{log}"),
    }
}

/// `text`, under the name that diagnostics and `__FILE__` should give it.
fn named(name: &str, text: &str) -> String {
    format!("{}{}\n\n", line_directive(name), text.trim_start_matches('\u{feff}'))
}

/// The files of one compilation.
pub struct Folder(TempDir);

impl Folder {
    pub fn new() -> Result<Self> {
        let folder = tempfile::Builder::new().prefix("offhand-").tempdir();
        folder.map(Self).map_err(|error| failed("make a temporary folder", &error))
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write(&self, name: &str, contents: impl AsRef<[u8]>) -> Result<PathBuf> {
        write(self.path(name), contents.as_ref())
    }

    pub fn read(&self, name: &str) -> Result<Vec<u8>> {
        fs::read(self.path(name)).map_err(|error| failed("read the compiler's output", &error))
    }

    /// Writes out a request as one unit, and adds it to a compiler's arguments. The source comes
    /// after a form's `preludes`, and before an `entry` for each name expression.
    pub fn stage(
        &self,
        command: &mut Command,
        request: &CompileRequest<'_>,
        preludes: &[&str],
        entry: fn(usize, &str) -> String,
    ) -> Result<()> {
        for (name, text) in request.headers {
            if !Path::new(name).components().all(|part| matches!(part, Component::Normal(_))) {
                refuse!(InvalidArgument, "the header name {name:?} is not a plain relative path");
            }
            self.write(&format!("include/{name}"), named(name, text))?;
        }
        let mut unit: String =
            [SIZES, PRELUDE].iter().chain(preludes).map(|text| named("<offhand>", text)).collect();
        unit += &named(request.file_name, request.source);
        for (index, expression) in request.name_expressions.iter().enumerate() {
            unit += &named("<name expression>", &entry(index, expression));
        }
        command.args(["-MD", "-MF"]).arg(self.path(MAKE_RULE));
        command.arg("-I").arg(self.path("include")).args(request.options);
        command.arg(self.write("unit.cpp", unit)?);
        Ok(())
    }

    /// The files that the compiler read for a unit that was staged.
    pub fn make_rule(&self) -> Option<String> {
        fs::read_to_string(self.path(MAKE_RULE)).ok()
    }
}

/// Writes a file, and any folders that it needs.
pub fn write(path: PathBuf, contents: &[u8]) -> Result<PathBuf> {
    let folder = path.parent().map_or(Ok(()), fs::create_dir_all);
    match folder.and_then(|()| fs::write(&path, contents)) {
        Ok(()) => Ok(path),
        Err(error) => Err(failed(&format!("write {path:?}"), &error)),
    }
}

fn failed(action: &str, error: &io::Error) -> Error {
    Error::new(ErrorKind::Driver, format!("cannot {action}: {error}"))
}
