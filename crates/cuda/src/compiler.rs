//! Choosing an NVRTC, and the kind of image to ask it for.
#![allow(unsafe_code)]

use std::ffi::c_int;
use std::path::{Path, PathBuf};

use offhand_core::{BackendKind, CodeOptions, Compiler, Result, Standard, refuse};
use offhand_gpu::{Library, RuntimeCompiler, Search, Version};

use crate::symbols::{NVRTC_CUBIN, NVRTC_PTX, TargetCalls, TargetNames};
use crate::{headers, locate};

const VARIABLE: &str = "OFFHAND_NVRTC";
const OLDEST_MAJOR: c_int = 12;
/// Stands for the driver's major version when there is no driver.
const NEWEST_MAJOR: c_int = 13;

/// NVRTC, found as it is for a device, aimed at an architecture. Needs no GPU and no driver.
///
/// `sm_90` gives a cubin, or PTX if NVRTC is older than that GPU. `compute_90` gives PTX.
///
/// ```
/// let error = offhand_cuda::compiler("hopper").err().unwrap();
/// assert_eq!(error.kind(), offhand_cuda::ErrorKind::InvalidArgument);
/// ```
pub fn compiler(architecture: &str) -> Result<Box<dyn Compiler>> {
    Ok(Box::new(find(architecture, None)?))
}

/// As [`compiler`], with the NVRTC at `place`: the library, its folder, or the prefix of a
/// toolkit or an environment.
///
/// # Safety
/// The library there is NVRTC. It is loaded into this process, and its code runs.
pub unsafe fn compiler_at(
    place: impl AsRef<Path>,
    architecture: &str,
) -> Result<Box<dyn Compiler>> {
    // SAFETY: the caller's promise.
    Ok(Box::new(unsafe { choose(Some(place.as_ref()), architecture, None) }?))
}

/// A compiler whose images `driver` can load.
pub(crate) fn find(architecture: &str, driver: Option<Version>) -> Result<RuntimeCompiler> {
    let place = std::env::var_os(VARIABLE).filter(|place| !place.is_empty()).map(PathBuf::from);
    // SAFETY: whoever set up the process's environment chose its libraries.
    unsafe { choose(place.as_deref(), architecture, driver) }
}

/// # Safety
/// What is found at `place`, or by a search, is NVRTC.
unsafe fn choose(
    place: Option<&Path>,
    name: &str,
    driver: Option<Version>,
) -> Result<RuntimeCompiler> {
    let target = NvrtcTarget::parse(name)?;
    let newest = driver.map_or(NEWEST_MAJOR, |driver| driver.major);
    // One that is too new comes last, so that the error can say what is wrong with it.
    let majors: Vec<_> = (OLDEST_MAJOR..=newest).rev().chain([newest + 1]).collect();
    let candidates = match place {
        Some(folder) if folder.is_dir() => locate::nvrtc_under(&[folder.into()], &majors),
        Some(file) => vec![file.into()],
        None => locate::nvrtc(&majors),
    };

    let mut search = Search::default();
    let mut second_best = None;
    for candidate in &candidates {
        // SAFETY: the caller's promise.
        let Some(library) = (unsafe { search.open(candidate) }) else { continue };
        // SAFETY: as above.
        match unsafe { bind(library, &target, driver) } {
            Ok((compiler, Fit::Exact)) => return Ok(compiler),
            Ok((compiler, Fit::OlderPtx)) => _ = second_best.get_or_insert(compiler),
            Err(reason) => search.reject(candidate, &reason),
        }
    }
    if let Some(compiler) = second_best {
        return Ok(compiler);
    }
    let searched = match place {
        Some(place) if candidates.is_empty() => format!("{} holds no libnvrtc", place.display()),
        Some(_) => search.to_string(),
        None => {
            format!("{search} on the loader's path, nor in a toolkit, conda or Python's packages")
        }
    };
    let package = match newest > OLDEST_MAJOR && target.number >= 75 {
        true => format!("'nvidia-cuda-nvrtc=={newest}.*'"),
        false => "nvidia-cuda-nvrtc-cu12".into(),
    };
    refuse!(
        Unavailable,
        "no NVRTC can compile for {name}: {searched}; run `pip install {package}`, \
         or set {VARIABLE} to the library"
    )
}

struct NvrtcTarget<'a> {
    name: &'a str,
    /// 90 for `sm_90a`.
    number: c_int,
    is_ptx: bool,
}

impl<'a> NvrtcTarget<'a> {
    fn parse(name: &'a str) -> Result<Self> {
        let (kind, digits) = name.split_once('_').unwrap_or_default();
        match (kind, digits.strip_suffix(['a', 'f']).unwrap_or(digits).parse()) {
            ("sm" | "compute", Ok(number)) => Ok(Self { name, number, is_ptx: kind == "compute" }),
            _ => refuse!(InvalidArgument, "{name:?} is not an NVIDIA architecture, such as sm_90"),
        }
    }
}

#[derive(Debug, PartialEq)]
enum Fit {
    Exact,
    /// NVRTC is older than the GPU, so the driver must finish the job.
    OlderPtx,
}

/// # Safety
/// The library is NVRTC.
unsafe fn bind(
    library: Library,
    target: &NvrtcTarget<'_>,
    driver: Option<Version>,
) -> Result<(RuntimeCompiler, Fit), String> {
    // SAFETY: the caller's promise.
    let version =
        unsafe { RuntimeCompiler::version(library, NVRTC_CUBIN) }.ok_or("it is not NVRTC")?;
    let known = architectures(library).ok_or("it lists no architectures")?;
    let (architecture, fit) = aim(target, version, &known, driver)?;
    if let Some(file) = library.file(NVRTC_CUBIN.compile) {
        // If it is not there, NVRTC looks for itself, and says so when it compiles.
        // SAFETY: it is a part of that NVRTC.
        _ = unsafe { Library::open(locate::builtins(&file, version)) };
    }
    let names = if target.is_ptx || fit == Fit::OlderPtx { NVRTC_PTX } else { NVRTC_CUBIN };
    let flags = vec![
        format!("--gpu-architecture={architecture}"),
        "--std=c++17".into(),
        "--device-int128".into(),
        "--device-as-default-execution-space".into(),
    ];
    // SAFETY: the caller's promise.
    let compiler = unsafe { RuntimeCompiler::new(library, names, flags, spell) }?;
    let file = library.file(NVRTC_CUBIN.compile).unwrap_or_default();
    Ok((compiler.with_headers(headers::beside(&file, (version.major, version.minor))), fit))
}

fn spell(options: &CodeOptions) -> Vec<String> {
    let known = [
        options.fast_math.then(|| "--use_fast_math".into()),
        options.line_info.then(|| "--generate-line-info".into()),
        (options.standard == Standard::Cpp20).then(|| "--std=c++20".into()),
        options.register_limit.map(|count| format!("--maxrregcount={count}")),
    ];
    known.into_iter().flatten().chain(options.raw_for(BackendKind::Cuda)).collect()
}

/// The target that has all of a GPU's instructions. From Hopper on, some need the suffix.
pub(crate) fn with_every_feature(architecture: &str) -> String {
    let has_own = NvrtcTarget::parse(architecture).is_ok_and(|target| target.number >= 90);
    format!("{architecture}{}", if has_own { "a" } else { "" })
}

/// A driver loads cubins of its own major version or older, and PTX no newer than itself.
fn aim(
    target: &NvrtcTarget<'_>,
    nvrtc: Version,
    known: &[c_int],
    driver: Option<Version>,
) -> Result<(String, Fit), String> {
    let driver = driver.unwrap_or(nvrtc);
    match known.iter().copied().filter(|&number| number <= target.number).max() {
        _ if nvrtc.major < OLDEST_MAJOR => Err(format!("NVRTC {nvrtc} is too old")),
        None => Err(format!("NVRTC {nvrtc} has dropped {}", target.name)),
        Some(best) if best == target.number && nvrtc.major <= driver.major => {
            Ok((target.name.into(), Fit::Exact))
        }
        Some(best) if nvrtc <= driver => Ok((format!("compute_{best}"), Fit::OlderPtx)),
        Some(_) => Err(format!("CUDA driver {driver} cannot load what NVRTC {nvrtc} makes")),
    }
}

fn architectures(library: Library) -> Option<Vec<c_int>> {
    let calls = TargetCalls::resolve(library, TargetNames::VERBATIM);
    let mut count = 0;
    // SAFETY: the list has the length that NVRTC asks for.
    unsafe {
        calls.nvrtcGetNumSupportedArchs(&mut count).ok()?;
        let mut numbers = vec![0; usize::try_from(count).ok()?];
        calls.nvrtcGetSupportedArchs(numbers.as_mut_ptr()).ok()?;
        Some(numbers)
    }
}

#[cfg(test)]
mod tests {
    use super::{Fit, NvrtcTarget, Version};

    fn aim(name: &str, nvrtc: (i32, i32), driver: (i32, i32)) -> Result<(String, Fit), String> {
        let [nvrtc, driver] = [nvrtc, driver].map(|(major, minor)| Version { major, minor });
        super::aim(&NvrtcTarget::parse(name).unwrap(), nvrtc, &[75, 80, 90], Some(driver))
    }

    #[test]
    fn known_gpu_gets_a_cubin_even_from_a_newer_minor_version() {
        assert_eq!(aim("sm_90a", (12, 9), (12, 0)), Ok(("sm_90a".into(), Fit::Exact)));
        assert_eq!(aim("sm_80", (12, 9), (13, 0)), Ok(("sm_80".into(), Fit::Exact)));
    }

    #[test]
    fn newer_gpu_gets_the_newest_ptx() {
        assert_eq!(aim("sm_120", (12, 0), (12, 8)), Ok(("compute_90".into(), Fit::OlderPtx)));
    }

    #[test]
    fn output_that_the_driver_cannot_load_is_not_made() {
        assert!(aim("sm_90", (13, 0), (12, 9)).unwrap_err().contains("cannot load"));
        assert!(aim("sm_120", (12, 9), (12, 8)).unwrap_err().contains("cannot load"));
        assert!(aim("sm_70", (13, 0), (13, 0)).unwrap_err().contains("dropped sm_70"));
    }
}
