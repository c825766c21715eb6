//! The system's C++ compiler, made to keep NVRTC's contract.

use std::env;
use std::ffi::OsString;
use std::path::PathBuf;
use std::process::Command;

use offhand_core::{CompileRequest, Compiled, Compiler, ErrorKind, Result, refuse};
use once_cell::sync::OnceCell;

use super::image;
use super::source::{self, Level};
use crate::check::instrument;
use crate::kernel::tool::{self, Folder};
use crate::kernel::{FIBERS_VARIABLE, LIMITS};

const PRELUDE: &str = include_str!("prelude.h");
const LANES: &str = include_str!("lanes.h");
const COLLECTIVES: &str = include_str!("collectives.h");

const FLAGS: &[&str] = &[
    "-std=c++17",
    "-O3",
    #[cfg(target_arch = "x86_64")]
    "-march=native",
    // The library's atomics have a constructor, and nothing may run when an image loads.
    #[cfg(target_arch = "aarch64")]
    "-mno-outline-atomics",
    "-w",
    "-fPIC",
    "-fvisibility=hidden",
    "-fno-exceptions",
    "-fno-rtti",
    "-fno-threadsafe-statics",
    "-fno-math-errno",
    "-fno-trapping-math",
    // A short row is copied faster in line than by a call of memcpy.
    "-fno-builtin",
    // Kernels pun types freely, and expect a GPU's signed char.
    "-fno-strict-aliasing",
    "-fsigned-char",
    // Results then do not depend on the compiler, or on how a kernel was rewritten.
    "-ffp-contract=off",
    // A large frame must not step over a fiber's guard page.
    "-fstack-clash-protection",
];

const LINK_FLAGS: &[&str] =
    &["-shared", "-pipe", "-nostdlib", "-Wl,-z,defs,-z,norelro", "-lm", "-lc", "-lgcc"];

/// The compiler that `CXX` names, else `c++`.
pub fn compiler() -> Result<&'static dyn Compiler> {
    static COMPILER: OnceCell<SystemCompiler> = OnceCell::new();
    Ok(COMPILER.get_or_try_init(|| {
        let levels: &[Level] = match env::var_os(FIBERS_VARIABLE).unwrap_or_default() {
            value if value.is_empty() || value == "0" => {
                &[Level::Split, Level::Loop, Level::Fibers]
            }
            value if value == "1" => &[Level::Fibers],
            value => refuse!(InvalidArgument, "{FIBERS_VARIABLE} is {value:?}; set it to 0 or 1"),
        };
        SystemCompiler::new(chosen_command(), levels)
    })?)
}

/// The same compiler for checking mode. Its kernels run as they are written, a fiber to a thread.
pub fn checking_compiler() -> Result<&'static dyn Compiler> {
    static COMPILER: OnceCell<SystemCompiler> = OnceCell::new();
    let new = || SystemCompiler::new(chosen_command(), &[Level::Fibers]);
    Ok(COMPILER.get_or_try_init(|| new().map(SystemCompiler::checking))?)
}

pub(super) fn chosen_command() -> OsString {
    env::var_os("CXX").filter(|name| !name.is_empty()).unwrap_or("c++".into())
}

pub(super) struct SystemCompiler {
    program: PathBuf,
    /// The other words of a command such as `ccache g++`.
    arguments: Vec<String>,
    identity: String,
    /// The ways to rewrite a file, of which the first that compiles is taken.
    levels: &'static [Level],
    is_checking: bool,
}

impl SystemCompiler {
    /// Finds the compiler without running it, which a start from the cache has no time for.
    pub(super) fn new(command: OsString, levels: &'static [Level]) -> Result<Self> {
        let text = command.to_string_lossy();
        let mut words = text.split_whitespace();
        let found = which::which(&command).map(|program| (program, Vec::new())).or_else(|_| {
            let program = which::which(words.next().unwrap_or_default());
            program.map(|program| (program, words.map(String::from).collect()))
        });
        let Ok((program, arguments)) = found else {
            refuse!(
                Unavailable,
                "the C++ compiler {text:?} was not found; install g++ or clang++, or set CXX to one"
            );
        };
        // A launcher such as ccache runs its argument, or the next program of its own name.
        let words = text.split_whitespace().filter(|word| !word.starts_with('-'));
        let programs = words.filter_map(|word| which::which_all(word).ok()).flatten();
        let fingerprint = tool::fingerprint(programs.chain([program.clone()]));
        let identity = format!("host {program:?} {arguments:?} {levels:?} {fingerprint:016x}");
        Ok(Self { program, arguments, identity, levels, is_checking: false })
    }

    fn checking(self) -> Self {
        Self { identity: self.identity + " checking", is_checking: true, ..self }
    }

    fn command(&self) -> Command {
        let mut command = Command::new(&self.program);
        command.args(FLAGS).args(&self.arguments);
        command
    }

    fn preprocess(&self, request: &CompileRequest<'_>, folder: &Folder) -> Result<String> {
        let limit = format!("#define __OFFHAND_SHARED_BYTES {}", LIMITS.shared_bytes_opt_in);
        let lanes = if self.levels == [Level::Fibers] { "" } else { LANES };
        let hooks = if self.is_checking { instrument::HOOKS } else { "" };
        let mut command = self.command();
        let preludes = [&limit, PRELUDE, lanes, COLLECTIVES, hooks];
        folder.stage(command.arg("-E"), request, &preludes, source::entry)?;
        Ok(String::from_utf8_lossy(&tool::run(&mut command)?).into_owned())
    }

    /// The compiler is the judge of what a rewrite assumed about types, so a rejected one gives
    /// way to the next. The errors that a user sees are those of the last.
    fn build_best(&self, text: &str, names: &[String], folder: &Folder) -> Result<Vec<u8>> {
        let (mut tried, mut outcome) = (String::new(), Ok(Vec::new()));
        for &level in self.levels {
            let split = source::split(text, names, level);
            if split != tried {
                outcome = self.build(&source::rewrite(&split, names), folder);
                tried = split;
            }
            if !outcome.as_ref().is_err_and(|error| error.kind() == ErrorKind::Compile) {
                break;
            }
        }
        outcome
    }

    fn build(&self, text: &str, folder: &Folder) -> Result<Vec<u8>> {
        let input = folder.write("unit.ii", text)?;
        let input = match self.is_checking {
            true => instrument::build(text, &input, self.command(), tool::run)?,
            false => vec![input.into()],
        };
        tool::run(
            self.command().args(input).arg("-o").arg(folder.path("unit.so")).args(LINK_FLAGS),
        )?;
        folder.read("unit.so")
    }
}

impl Compiler for SystemCompiler {
    fn identity(&self) -> &str {
        &self.identity
    }

    fn compile(&self, request: &CompileRequest<'_>) -> Result<Compiled> {
        let folder = Folder::new()?;
        let text = self.preprocess(request, &folder)?;
        let image = self.build_best(&text, request.name_expressions, &folder)?;
        let lowered_names = image::inspect(&image, request.name_expressions.len())?;
        Ok(Compiled { image, lowered_names, make_rule: folder.make_rule() })
    }
}
