//! Where AMD's libraries are.
#![allow(unsafe_code)]

use std::env;
use std::path::{Path, PathBuf};

use offhand_gpu::Library;

/// The ends of file names, newest first. The release after 7 is numbered 10. The bare name comes
/// only with development packages, and 5 is tried so that it can be refused by its version.
const SUFFIXES: [&str; 5] = [".10", ".7", ".6", "", ".5"];
const HIP: &str = "libamdhip64.so";
const HIPRTC: &str = "libhiprtc.so";

/// The places to try for HIP, best first.
pub fn hip() -> Vec<PathBuf> {
    in_folders(HIP, &folders())
}

/// The HIP that the process has already, whoever loaded it.
pub fn loaded_hip() -> Option<Library> {
    SUFFIXES.iter().find_map(|suffix| Library::loaded(format!("{HIP}{suffix}")))
}

/// The library through which to reach the HSA runtime that `hip` uses.
pub fn hsa(hip: Library) -> Option<Library> {
    // HIP depends on it, so a lookup through HIP's handle cannot find another copy.
    let through_hip = hip.file("hsa_init").map(|_| hip);
    // SAFETY: the system's loader gives AMD's runtime for this name.
    through_hip.or_else(|| unsafe { Library::open("libhsa-runtime64.so.1") }.ok())
}

/// The places to try for the hipRTC that goes with the HIP in `file`.
pub fn hiprtc_beside(file: Option<PathBuf>, major: i32) -> Vec<PathBuf> {
    let name = format!("{HIPRTC}.{major}");
    // Python wheels keep only the bare name.
    let beside = file.iter().flat_map(|file| [&name, HIPRTC].map(|name| file.with_file_name(name)));
    beside.chain([name.as_str().into()]).collect()
}

/// The places to try for any hipRTC: at `place` if it is given, and else where HIP would be.
pub fn hiprtc(place: Option<&Path>) -> Vec<PathBuf> {
    match place {
        Some(folder) if folder.is_dir() => in_folders(HIPRTC, &[folder.into(), folder.join("lib")]),
        Some(file) => vec![file.into()],
        None => in_folders(HIPRTC, &folders()),
    }
}

/// The compiler back end beside a hipRTC, or else on the loader's path.
pub fn comgr(hiprtc: Library) -> Option<Library> {
    let names = ["libamd_comgr.so.3", "libamd_comgr.so.2", "libamd_comgr.so"];
    let hiprtc = hiprtc.file(crate::symbols::HIPRTC.compile)?;
    let beside = names.map(|name| hiprtc.with_file_name(name));
    // SAFETY: it is the library that this hipRTC loads.
    unsafe { Library::first(beside.into_iter().chain(names.map(PathBuf::from))) }.ok()
}

/// The loader's own search comes first, as the empty folder.
fn folders() -> Vec<PathBuf> {
    let named = ["ROCM_PATH", "HIP_PATH", "CONDA_PREFIX"].into_iter().filter_map(env::var_os);
    let prefixes = named.map(PathBuf::from).chain(["/opt/rocm".into()]);
    // A relative prefix would load code from whatever folder the program runs in.
    let folders = prefixes.filter(|prefix| prefix.is_absolute()).map(|prefix| prefix.join("lib"));
    [PathBuf::new()].into_iter().chain(folders).collect()
}

/// Any folder's current release comes before any folder's old one.
fn in_folders(stem: &str, folders: &[PathBuf]) -> Vec<PathBuf> {
    let (current, old) = SUFFIXES.split_at(SUFFIXES.len() - 1);
    let mut places = Vec::new();
    for suffixes in [current, old] {
        for folder in folders {
            places.extend(suffixes.iter().map(|suffix| folder.join(format!("{stem}{suffix}"))));
        }
    }
    places
}
