//! NVIDIA's headers beside an NVRTC, which are the ones of its own release.

use std::path::{Path, PathBuf};

use offhand_core::{BackendKind, VendorHeaders};

/// Where headers are, from the library's folder: in a toolkit, conda or the wheels of CUDA 13; in
/// Debian; and in the wheels of CUDA 12.
const FOLDERS: [&str; 7] = [
    "../include",
    "../include/cccl",
    "../../include",
    "../../cuda_runtime/include",
    "../../cuda_cccl/include",
    "../../cuda_nvcc/include",
    "../../curand/include",
];

/// A header that each wheel has, and the wheel's name for CUDA 12 and for later releases.
const WHEELS: [(&str, &str, &str); 4] = [
    ("cuda_fp16.h", "nvidia-cuda-runtime-cu12", "nvidia-cuda-runtime"),
    ("cuda/std/utility", "nvidia-cuda-cccl-cu12", "nvidia-cuda-cccl"),
    ("crt/mma.h", "nvidia-cuda-nvcc-cu12", "nvidia-cuda-crt"),
    ("curand_kernel.h", "nvidia-curand-cu12", "nvidia-curand"),
];

/// `version` is NVRTC's, as major and minor.
pub fn beside(nvrtc: &Path, (major, minor): (i32, i32)) -> VendorHeaders {
    // Toolkits and conda keep links in `lib`, and the files beside the headers.
    let nvrtc = nvrtc.canonicalize().unwrap_or_else(|_| nvrtc.into());
    let library = nvrtc.parent().unwrap_or(&nvrtc);
    let is_debians = library.parent() == Some(Path::new("/usr/lib"));
    let places = FOLDERS.iter().filter(|place| is_debians || **place != "../../include");
    let mut folders: Vec<PathBuf> =
        places.filter_map(|it| library.join(it).canonicalize().ok()).collect();
    // An option is a string.
    folders.retain(|it| {
        it.to_str().is_some() && WHEELS.iter().any(|wheel| it.join(wheel.0).is_file())
    });
    let missing =
        WHEELS.iter().filter(|wheel| !folders.iter().any(|it| it.join(wheel.0).is_file()));
    let packages = missing.map(|&(header, old, new)| match if major == 12 { old } else { new } {
        // cuRAND has version numbers of its own.
        name if header == "curand_kernel.h" => format!(" {name}"),
        name => format!(" '{name}=={major}.{minor}.*'"),
    });
    let packages: String = packages.collect();
    let install = (!packages.is_empty()).then(|| format!("pip install{packages}"));
    VendorHeaders { backend: BackendKind::Cuda, folders, install }
}

#[cfg(test)]
mod tests {
    use std::fs;
    use std::os::unix::fs::symlink;

    #[test]
    fn each_layout_gives_its_folders_and_names_what_it_lacks() {
        let root = tempfile::tempdir().unwrap();
        let root = root.path().canonicalize().unwrap();
        for file in [
            "targets/x/lib/libnvrtc.so.13",
            "targets/x/include/cuda_fp16.h",
            "targets/x/include/crt/mma.h",
            "targets/x/include/curand_kernel.h",
            "targets/x/include/cccl/cuda/std/utility",
            "include/cuda_fp16.h",
            "nvidia/cuda_nvrtc/lib/libnvrtc.so.12",
            "nvidia/cuda_nvrtc/include/nvrtc.h",
            "nvidia/cuda_runtime/include/cuda_fp16.h",
            "nvidia/cuda_nvcc/include/crt/mma.h",
        ] {
            fs::create_dir_all(root.join(file).parent().unwrap()).unwrap();
            fs::write(root.join(file), "").unwrap();
        }
        symlink("targets/x/lib", root.join("lib64")).unwrap();

        let toolkit = super::beside(&root.join("lib64/libnvrtc.so.13"), (13, 0));
        assert_eq!(
            toolkit.folders,
            ["targets/x/include", "targets/x/include/cccl"].map(|it| root.join(it))
        );
        assert_eq!(toolkit.install, None);

        let wheels = super::beside(&root.join("nvidia/cuda_nvrtc/lib/libnvrtc.so.12"), (12, 9));
        assert_eq!(wheels.folders.len(), 2);
        let expected = "pip install 'nvidia-cuda-cccl-cu12==12.9.*' nvidia-curand-cu12";
        assert_eq!(wheels.install.as_deref(), Some(expected));
    }
}
