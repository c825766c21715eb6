//! Finds a clang that can make both PTX and this machine's code.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fmt, iter};

use offhand_compile::cache;
use offhand_core::{Result, refuse};
use once_cell::sync::OnceCell;

use super::processor::Processor;
use super::source::Probe;
use crate::kernel::tool;

const CLANG_VARIABLE: &str = "OFFHAND_CLANG";
const OLDEST: u32 = 14;
/// The highest N that is tried in `clang++-N`. Listing the folders of `PATH` would take longer.
const NEWEST_NAMED: u32 = 40;

/// The compiler of the warp form.
#[derive(Debug)]
pub struct Clang {
    program: PathBuf,
    pub(super) probe: Probe,
    pub(super) processor: Processor,
    pub(super) identity: String,
}

impl Clang {
    /// The clang of this process, or why the warp form cannot run. A clang that the cache knows is
    /// not run. It is an error if `OFFHAND_CLANG` names one that will not do.
    pub fn find() -> Result<Result<&'static Self, &'static str>> {
        static FOUND: OnceCell<Result<Clang, String>> = OnceCell::new();
        let found = FOUND.get_or_try_init(|| {
            let Some(processor) = Processor::detect()? else {
                return Ok(
                    Err("this processor lacks AVX2, which clang's vector code needs".into()),
                );
            };
            let found = match env::var_os(CLANG_VARIABLE).filter(|name| !name.is_empty()) {
                None => search(),
                Some(name) if name == "off" => Err(format!("{CLANG_VARIABLE} is off")),
                Some(name) => Ok(named(&name)?),
            };
            Ok::<_, offhand_core::Error>(found.map(|(program, fingerprint, probe)| {
                let identity = format!("warp {fingerprint:016x} {processor:?}");
                Self { program, probe, processor, identity }
            }))
        })?;
        Ok(found.as_ref().map_err(String::as_str))
    }

    /// Its path.
    pub fn program(&self) -> &Path {
        &self.program
    }

    pub(super) fn command(&self) -> Command {
        Command::new(&self.program)
    }
}

/// `clang 14 at /usr/bin/clang++, for AVX-512`.
impl fmt::Display for Clang {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let vectors = match self.processor.target.vectors {
            offhand_warp::Vectors::Avx512 => "AVX-512",
            offhand_warp::Vectors::Avx2 => "AVX2",
            offhand_warp::Vectors::Neon => "NEON",
        };
        write!(f, "clang {} at {}, for {vectors}", self.probe.version, self.program.display())
    }
}

type Found = (PathBuf, u64, Probe);

fn named(name: &OsString) -> Result<Found> {
    let program = which::which(name).map_err(|_| "it was not found".to_owned());
    match program.and_then(examine) {
        Ok(found) => Ok(found),
        Err(why) => refuse!(Unavailable, "{CLANG_VARIABLE} is {name:?}, but {why}"),
    }
}

/// Takes the first that will do.
fn search() -> Result<Found, String> {
    let numbered = (OLDEST..=NEWEST_NAMED).rev().map(|version| format!("clang++-{version}"));
    let names = ["clang++".into(), "clang".into()].into_iter().chain(numbered);
    let on_path = names.filter_map(|name| which::which_all(name).ok()).flatten();
    let in_conda = iter::once_with(|| {
        let folder = Path::new(&env::var_os("CONDA_PREFIX")?).join("bin");
        ["clang++", "clang"].iter().find_map(|name| which::which(folder.join(name)).ok())
    });
    let mut first_refusal = None;
    for program in on_path.chain(in_conda.flatten()) {
        match examine(program) {
            Ok(found) => return Ok(found),
            Err(why) => _ = first_refusal.get_or_insert(why),
        }
    }
    let refusal = first_refusal.map(|why| format!(" ({why})")).unwrap_or_default();
    Err(format!(
        "no clang {OLDEST} or later was found{refusal}; install it, or set {CLANG_VARIABLE} to it"
    ))
}

fn examine(program: PathBuf) -> Result<Found, String> {
    // A launcher such as ccache runs the next program of its own name.
    let namesakes = program.file_name().and_then(|name| which::which_all(name).ok());
    let fingerprint = tool::fingerprint(namesakes.into_iter().flatten().chain([program.clone()]));
    let answer = cache::remember(("clang", fingerprint), || Probe::run(&program));
    match answer.map(|bytes| Probe::read(&bytes)) {
        Ok(probe) if probe.version >= OLDEST => Ok((program, fingerprint, probe)),
        Ok(probe) => Err(format!("{program:?} is clang {}, not {OLDEST} or later", probe.version)),
        Err(error) => {
            let cause = error.message().lines().next().unwrap_or_default();
            Err(format!("{program:?} cannot make PTX: {cause}"))
        }
    }
}
