//! The system's C++ compiler, made to keep NVRTC's contract.

use std::env;
use std::path::PathBuf;
use std::process::Command;

use offhand_core::{CompileRequest, Compiled, Compiler, Result, refuse};
use once_cell::sync::OnceCell;

use super::image::{self, ImageSummary};
use super::lanes::Pace;
use super::source;
use crate::check::instrument;
use crate::kernel::tool::{self, Folder};

const PRELUDE: &str = include_str!("prelude.h");
const STEPS: &str = include_str!("steps.h");
const COLLECTIVES: &str = include_str!("collectives.h");

const FLAGS: &[&str] = &[
    "-std=c++17",
    #[cfg(target_arch = "x86_64")]
    "-march=native",
    // The library's atomics have a constructor, and nothing may run when an image loads.
    #[cfg(target_arch = "aarch64")]
    "-mno-outline-atomics",
    "-Wno-attributes",
    "-Werror=vla",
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
    // As on a GPU, integers wrap, and products are fused.
    "-fwrapv",
    "-ffp-contract=fast",
    // The prelude has these calls refuse the launch.
    "-fsanitize=integer-divide-by-zero,return",
    // A large frame must not step over a fiber's guard page.
    "-fstack-clash-protection",
];

const LINK_FLAGS: &[&str] =
    &["-shared", "-pipe", "-nostdlib", "-Wl,-z,defs,-z,norelro", "-lm", "-lc", "-lgcc"];

const OPTIMISED: &str = "-O3";
/// Checking mode leaves these to the processor, since its poison would trip them.
const UNDEFINED: &str = "-fsanitize=shift-exponent,float-cast-overflow";
const FATAL: &str =
    "-fno-sanitize-recover=integer-divide-by-zero,shift-exponent,float-cast-overflow";

/// The compiler that `CXX` names, else `c++`.
pub fn compiler() -> Result<&'static dyn Compiler> {
    static COMPILER: OnceCell<SystemCompiler> = OnceCell::new();
    Ok(COMPILER.get_or_try_init(|| SystemCompiler::new(false))?)
}

/// The same compiler for checking mode.
pub fn checking_compiler() -> Result<&'static dyn Compiler> {
    static COMPILER: OnceCell<SystemCompiler> = OnceCell::new();
    Ok(COMPILER.get_or_try_init(|| SystemCompiler::new(true))?)
}

struct SystemCompiler {
    program: PathBuf,
    /// The other words of a command such as `ccache g++`.
    arguments: Vec<String>,
    identity: String,
    is_checking: bool,
}

impl SystemCompiler {
    /// Finds the compiler without running it, which a start from the cache has no time for.
    fn new(is_checking: bool) -> Result<Self> {
        let command = env::var_os("CXX").filter(|name| !name.is_empty()).unwrap_or("c++".into());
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
        let identity = format!("plain {program:?} {arguments:?} {is_checking} {fingerprint:016x}");
        Ok(Self { program, arguments, identity, is_checking })
    }

    fn command(&self) -> Command {
        let mut command = Command::new(&self.program);
        command.args(FLAGS).args((!self.is_checking).then_some(UNDEFINED)).arg(FATAL);
        command.args(&self.arguments);
        command
    }

    fn is_instrumented(&self, pace: Pace) -> bool {
        self.is_checking || pace != Pace::Free
    }

    fn preprocess(
        &self,
        request: &CompileRequest<'_>,
        folder: &Folder,
        pace: Pace,
    ) -> Result<String> {
        let mut preludes = vec![PRELUDE, COLLECTIVES];
        if self.is_instrumented(pace) {
            preludes.insert(0, "#define __OFFHAND_INSTRUMENTED");
            preludes.push(instrument::HOOKS);
        }
        preludes.extend((pace != Pace::Free).then_some(STEPS));
        preludes.extend((pace == Pace::InStepOrSpinning).then_some("char __offhand_may_spin;"));
        let mut command = self.command();
        folder.stage(command.arg("-E"), request, &preludes, source::entry)?;
        Ok(String::from_utf8_lossy(&tool::run(&mut command)?).into_owned())
    }

    fn build(
        &self,
        text: &str,
        request: &CompileRequest<'_>,
        folder: &Folder,
        pace: Pace,
    ) -> Result<Vec<u8>> {
        let is_clang = text.contains("__offhand_built_by_clang");
        if !is_clang && cfg!(target_arch = "x86_64") {
            source::refuse_unordered_arguments(text)?;
        }
        let input = folder.write("unit.ii", source::rewrite(text, request.name_expressions)?)?;
        let mut command = self.command();
        command.args(request.options);
        // An index past one row of an array is in the next, as on a GPU.
        command.args((!is_clang).then_some("-fno-aggressive-loop-optimizations"));
        if self.is_instrumented(pace) {
            command.args(match (pace, is_clang) {
                // Higher levels drop or merge the very accesses that are wrong.
                (Pace::Free, _) => &["-O1"][..],
                (_, true) => &["-O0", "-fsanitize-coverage=trace-pc,bb,no-prune"],
                (_, false) => &["-O0", "-fsanitize-coverage=trace-pc"],
            });
            let objects = instrument::build(&input, command, is_clang, self.is_checking)?;
            command = self.command();
            command.args(objects);
        } else {
            command.arg(OPTIMISED).arg(input);
        }
        tool::run(command.arg("-o").arg(folder.path("unit.so")).args(LINK_FLAGS))?;
        folder.read("unit.so")
    }
}

impl Compiler for SystemCompiler {
    fn identity(&self) -> &str {
        &self.identity
    }

    fn compile(&self, request: &CompileRequest<'_>) -> Result<Compiled> {
        let (folder, names) = (Folder::new()?, request.name_expressions);
        let in_step =
            |pace| self.build(&self.preprocess(request, &folder, pace)?, request, &folder, pace);
        let text = self.preprocess(request, &folder, Pace::Free)?;
        let image = if source::has_volatile(&text) {
            in_step(Pace::InStepOrSpinning)?
        } else {
            let image = self.build(&text, request, &folder, Pace::Free)?;
            let has_no_mask = ImageSummary::read(&image)?.has("__offhand_active_mask");
            if has_no_mask { in_step(Pace::InStep)? } else { image }
        };
        let lowered_names = image::inspect(&image, names.len())?;
        Ok(Compiled {
            image,
            lowered_names,
            grid_waiters: Vec::new(),
            make_rule: folder.make_rule(),
        })
    }
}
