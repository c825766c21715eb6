//! Choosing a hipRTC, and keeping from it the targets that would kill the process.
#![allow(unsafe_code)]

use std::ffi::CStr;
use std::path::{Path, PathBuf};

use offhand_core::{BackendKind, CodeOptions, Compiler, Result, Standard, refuse};
use offhand_gpu::{Library, RuntimeCompiler, Search};

use crate::symbols::{HIPRTC, TargetCalls, TargetNames};
use crate::{headers, locate};

/// The common processors that every hipRTC from 6.0 on knows.
const ALWAYS_KNOWN: [&str; 7] =
    ["gfx906", "gfx908", "gfx90a", "gfx942", "gfx1030", "gfx1100", "gfx1101"];

const FLAGS: [&str; 6] = [
    "-std=c++17",
    "-O3",
    // hipRTC 7 passes this only along with its built-in header, and has no wrapper header to find.
    "-nogpuinc",
    // It also has no use for `-MF`, and would say so in every log.
    "-Qunused-arguments",
    // Lanes pass a shuffle values that only one has set, often through functions of their own. LLVM
    // would take that for proof that every lane set them, and delete the branch.
    "-Xclang",
    "-no-enable-noundef-analysis",
];

/// The dialect's headers take the place of hipRTC's own.
const NO_BUILTIN_HEADER: &str = "--hiprtc-no-builtin-header";

/// hipRTC, found where HIP would be, aimed at an architecture such as `gfx942` or
/// `gfx90a:sramecc+:xnack-`. Needs no GPU and no driver.
///
/// ```
/// let error = offhand_rocm::compiler("mi300").err().unwrap();
/// assert_eq!(error.kind(), offhand_rocm::ErrorKind::InvalidArgument);
/// ```
pub fn compiler(architecture: &str) -> Result<Box<dyn Compiler>> {
    // SAFETY: whoever set up the process's environment chose its libraries.
    Ok(Box::new(unsafe { choose(locate::hiprtc(None), architecture) }?))
}

/// As [`compiler`], with the hipRTC at `place`: the library, its folder, or the prefix of a ROCm.
///
/// # Safety
/// The library there is hipRTC. It is loaded into this process, and its code runs.
pub unsafe fn compiler_at(
    place: impl AsRef<Path>,
    architecture: &str,
) -> Result<Box<dyn Compiler>> {
    // SAFETY: the caller's promise.
    Ok(Box::new(unsafe { choose(locate::hiprtc(Some(place.as_ref())), architecture) }?))
}

/// The first of these libraries that can compile for an architecture.
///
/// # Safety
/// Each of them that exists is hipRTC.
pub(crate) unsafe fn choose(
    candidates: Vec<PathBuf>,
    architecture: &str,
) -> Result<RuntimeCompiler> {
    let Some(processor) = processor(architecture) else {
        refuse!(
            InvalidArgument,
            "{architecture:?} is not an AMD architecture, such as gfx1100 or gfx942:sramecc+:xnack-"
        );
    };
    let target = format!("--offload-arch={architecture}");
    let flags = Vec::from_iter([target].into_iter().chain(FLAGS.map(String::from)));
    let mut search = Search::default();
    for candidate in &candidates {
        // SAFETY: the caller's promise.
        let Some(library) = (unsafe { search.open(candidate) }) else { continue };
        // SAFETY: as above.
        match unsafe { RuntimeCompiler::new(library, HIPRTC, flags.clone(), spell) } {
            Ok(compiler) if knows(library, processor) => {
                let headers = headers::beside(&library.file(HIPRTC.compile).unwrap_or_default());
                return Ok(compiler
                    .with_headers(headers)
                    .with_make_rule()
                    .with_dialect_flag(NO_BUILTIN_HEADER));
            }
            Ok(_) => search.reject(candidate, &format!("it does not know {processor}")),
            Err(reason) => search.reject(candidate, &reason),
        }
    }
    refuse!(
        Unavailable,
        "no hipRTC can compile for {architecture}: {search}; install a ROCm that supports this GPU"
    )
}

/// As in CUDA, fast math keeps infinities and NaNs. hipRTC has no option that limits registers.
fn spell(options: &CodeOptions) -> Vec<String> {
    let known = [
        (options.fast_math, "-fgpu-flush-denormals-to-zero"),
        (options.fast_math, "-fno-hip-fp32-correctly-rounded-divide-sqrt"),
        (options.line_info, "-gline-tables-only"),
        (options.standard == Standard::Cpp20, "-std=c++20"),
    ];
    let known = known.into_iter().filter(|it| it.0).map(|it| it.1.to_owned());
    known.chain(options.raw_for(BackendKind::Rocm)).collect()
}

/// The processor of a well-formed target. A feature that it lacks is as fatal as an unknown name.
fn processor(architecture: &str) -> Option<&str> {
    let mut parts = architecture.split(':');
    let processor = parts.next()?;
    let number = processor.strip_prefix("gfx")?;
    let among = |families: &[&str]| families.iter().any(|family| number.starts_with(family));
    let mut features = vec![];
    if among(&["906", "908", "90a", "94", "95", "125"]) {
        features.push("sramecc");
    }
    if among(&["801", "810", "9", "101", "125"]) {
        features.push("xnack");
    }
    for part in parts {
        let name = part.strip_suffix(['+', '-'])?;
        features.remove(features.iter().position(|feature| *feature == name)?);
    }
    let is_number = number.bytes().all(|digit| digit.is_ascii_hexdigit());
    (is_number && (3..=4).contains(&number.len())).then_some(processor)
}

/// hipRTC has no list of its targets, but comgr, which does its work, has.
fn knows(hiprtc: Library, processor: &str) -> bool {
    let listed = || {
        let comgr = locate::comgr(hiprtc)?;
        let calls = TargetCalls::resolve(comgr, TargetNames::VERBATIM);
        let (mut count, suffix) = (0, format!("--{processor}"));
        // SAFETY: each call writes one word, and on success a name is a static C string.
        unsafe {
            calls.amd_comgr_get_isa_count(&mut count).ok()?;
            (0..count).find(|&index| {
                let mut name = std::ptr::null();
                calls.amd_comgr_get_isa_name(index, &mut name).code == 0
                    && CStr::from_ptr(name).to_bytes().ends_with(suffix.as_bytes())
            })
        }
    };
    ALWAYS_KNOWN.contains(&processor) || listed().is_some()
}

#[cfg(test)]
mod tests {
    use super::processor;

    #[test]
    fn what_devices_report_is_accepted() {
        assert_eq!(processor("gfx90a:sramecc+:xnack-"), Some("gfx90a"));
        assert_eq!(processor("gfx1010:xnack-"), Some("gfx1010"));
        assert_eq!(processor("gfx1201"), Some("gfx1201"));
    }

    #[test]
    fn generic_targets_and_wrong_features_are_refused() {
        for name in ["", "gfx9-generic", "gfx1100:xnack+", "gfx942:xnack", "gfx942:xnack+:xnack-"] {
            assert_eq!(processor(name), None, "{name}");
        }
    }
}
