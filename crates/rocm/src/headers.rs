//! hipCUB and rocWMMA beside a hipRTC, with the headers of HIP and clang that they build on.

use std::fs;
use std::path::{Path, PathBuf};

use offhand_core::{BackendKind, VendorHeaders};

/// A header of each package, and the package's name in AMD's repository.
const PACKAGES: [(&str, &str); 2] =
    [("hipcub/hipcub.hpp", "hipcub-dev"), ("rocwmma/rocwmma.hpp", "rocwmma-dev")];
/// What hipcc puts before every file.
const WRAPPER: &str = "__clang_hip_runtime_wrapper.h";

pub fn beside(hiprtc: &Path) -> VendorHeaders {
    let library = hiprtc.parent().and_then(|it| it.canonicalize().ok()).unwrap_or_default();
    // Debian keeps libraries one folder deeper.
    let prefix = library.ancestors().skip(1).take(2).find(|it| it.join("include/hip").is_dir());
    let found = prefix.and_then(|it| Some((it.join("include"), clangs_headers(it)?)));
    // An option is a string.
    let found = found.filter(|(include, clangs)| include.to_str().and(clangs.to_str()).is_some());
    let has = |header: &str| found.as_ref().is_some_and(|it| it.0.join(header).is_file());
    let missing = Vec::from_iter(PACKAGES.iter().filter(|it| !has(it.0)).map(|it| it.1));
    let install = (!missing.is_empty()).then(|| match library.ends_with("lib") {
        true => format!("apt install {}", missing.join(" ")),
        false => format!("apt install lib{}", missing.join(" lib")),
    });
    let folders = found
        .filter(|_| missing.len() < PACKAGES.len())
        .map(|(include, clangs)| vec![include, clangs.join("cuda_wrappers"), clangs]);
    VendorHeaders { backend: BackendKind::Rocm, folders: folders.unwrap_or_default(), install }
}

/// The newest clang's own headers: in a ROCm, in AMD's wheels, in conda or in Debian.
fn clangs_headers(prefix: &Path) -> Option<PathBuf> {
    let places = ["llvm/lib/clang", "lib/llvm/lib/clang", "lib/clang"];
    let releases = places.iter().filter_map(|it| fs::read_dir(prefix.join(it)).ok()).flatten();
    let releases = releases.flatten().filter_map(|entry| {
        let major: u32 = entry.file_name().to_str()?.split('.').next()?.parse().ok()?;
        let folder = entry.path().join("include");
        folder.join(WRAPPER).is_file().then_some((major, folder))
    });
    Some(releases.max()?.1)
}

#[cfg(test)]
mod tests {
    use std::fs;

    #[test]
    fn each_layout_gives_its_folders_and_names_what_it_lacks() {
        let root = tempfile::tempdir().unwrap();
        let root = root.path().canonicalize().unwrap();
        for file in [
            "rocm/lib/libhiprtc.so",
            "rocm/include/hip/hip_runtime.h",
            "rocm/include/hipcub/hipcub.hpp",
            "rocm/llvm/lib/clang/9.0.1/include/__clang_hip_runtime_wrapper.h",
            "rocm/llvm/lib/clang/19/include/__clang_hip_runtime_wrapper.h",
            "usr/lib/x86_64-linux-gnu/libhiprtc.so",
        ] {
            fs::create_dir_all(root.join(file).parent().unwrap()).unwrap();
            fs::write(root.join(file), "").unwrap();
        }
        let rocm = super::beside(&root.join("rocm/lib/libhiprtc.so"));
        assert_eq!(rocm.folders[0], root.join("rocm/include"));
        assert_eq!(rocm.folders[2], root.join("rocm/llvm/lib/clang/19/include"));
        assert_eq!(rocm.install.as_deref(), Some("apt install rocwmma-dev"));

        let debian = super::beside(&root.join("usr/lib/x86_64-linux-gnu/libhiprtc.so"));
        assert!(debian.folders.is_empty());
        assert_eq!(debian.install.as_deref(), Some("apt install libhipcub-dev librocwmma-dev"));
    }
}
