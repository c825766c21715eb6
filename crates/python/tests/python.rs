//! Runs the package's tests under Python. They are ignored, since `cargo test` needs none.

use std::path::Path;
use std::process::Command;

use offhand_fake::{Setup, Vendor};

const PACKAGE: &str = env!("CARGO_MANIFEST_DIR");

fn succeeds(command: &mut Command) {
    assert!(command.status().unwrap().success(), "{command:?}");
}

/// Runs pytest with the host, or the first of a vendor's fake GPUs, as the default device.
fn pytest(mut python: Command, vendor: Option<Vendor>, arguments: &[&str]) {
    let device = vendor.map_or("host", |vendor| vendor.name());
    Setup::new(vendor).env("OFFHAND_DEVICE", device).apply(&mut python).unwrap();
    python.current_dir(PACKAGE).args(["-m", "pytest", "-q", "-p", "no:cacheprovider"]);
    succeeds(python.args(arguments));
}

/// The library that cargo has just built, beside the package's Python files.
mod debug {
    use std::os::unix::fs::symlink;
    use std::{env, fs};

    use offhand_vendor_parts::PYTHON_TOOLS;
    use tempfile::TempDir;

    use super::*;

    fn assemble() -> TempDir {
        let folder = TempDir::new().unwrap();
        let package = folder.path().join("offhand");
        fs::create_dir(&package).unwrap();
        for file in fs::read_dir(Path::new(PACKAGE).join("python/offhand")).unwrap() {
            let file = file.unwrap();
            symlink(file.path(), package.join(file.file_name())).unwrap();
        }
        let library = env::current_exe().unwrap().with_file_name("liboffhand_python.so");
        symlink(library, package.join("_offhand.abi3.so")).unwrap();
        folder
    }

    fn python(folder: &TempDir) -> Command {
        let tools = PYTHON_TOOLS.install().unwrap().join("lib/python3/site-packages");
        let mut python = Command::new("python3");
        // With no site packages, a real PyTorch is not shown a fake driver.
        python.arg("-S").env("PYTHONPATH", env::join_paths([folder.path(), &tools]).unwrap());
        python.env("MYPY_CACHE_DIR", folder.path().join("mypy")).env("RUFF_NO_CACHE", "true");
        python
    }

    fn passes_on(vendor: Option<Vendor>) {
        let folder = assemble();
        pytest(python(&folder), vendor, &["-p", "offhand.pytest_plugin"]);
    }

    #[test]
    #[ignore = "it installs pytest: cargo xtask ci --only python"]
    fn on_the_host() {
        passes_on(None);
    }

    #[test]
    #[ignore = "it installs pytest: cargo xtask ci --only python"]
    fn on_fake_cuda() {
        passes_on(Some(Vendor::Cuda));
    }

    #[test]
    #[ignore = "it installs ruff and mypy: cargo xtask ci --only python"]
    fn all_python_is_tidy_and_the_stubs_are_true() {
        let (folder, root) = (assemble(), Path::new(PACKAGE).join("../.."));
        succeeds(python(&folder).current_dir(&root).args(["-m", "ruff", "check"]));
        succeeds(python(&folder).current_dir(&root).args(["-m", "ruff", "format", "--check"]));
        succeeds(python(&folder).current_dir(PACKAGE).args(["-m", "mypy"]));
        let stubtest = ["-m", "mypy.stubtest", "offhand._offhand"];
        succeeds(python(&folder).current_dir(folder.path()).args(stubtest));
    }
}

/// What `pip install` makes, beside the real frameworks.
mod installed {
    use offhand_vendor_parts::FRAMEWORKS;

    use super::*;

    #[test]
    #[ignore = "it builds a wheel, and installs PyTorch, JAX and Triton: cargo xtask ci --only wheel"]
    fn with_pytorch_jax_and_triton() {
        let folder = tempfile::tempdir().unwrap();
        let mut create = Command::new(FRAMEWORKS.install().unwrap().join("bin/python"));
        succeeds(create.args(["-m", "venv", "--system-site-packages"]).arg(folder.path()));
        let python = || Command::new(folder.path().join("bin/python"));
        succeeds(python().args(["-m", "pip", "install", "--quiet", PACKAGE, "triton>=3.4,<4"]));
        // The tests would skip what does not load.
        succeeds(python().args(["-c", "import jax, torch, triton"]));
        pytest(python(), None, &[]);
        pytest(python(), Some(Vendor::Cuda), &[]);
        // Fake HIP cannot run the machine code that Triton makes for it.
        pytest(python(), Some(Vendor::Rocm), &["-k", "not triton"]);
    }
}
