//! The library as C programs see it: installed, then compiled against with warnings as errors.

mod header;
mod installed;

use std::ffi::OsStr;
use std::process::Command;

use installed::{C, CXX, Installed, Linking, library_folder, succeed};
use object::Object;
use offhand_fake::{Setup, Vendor};

/// Each device's id, and a command that runs a program there: on the host, and on each fake.
fn machines(program: impl AsRef<OsStr>) -> [(String, Command); 3] {
    [None, Some(Vendor::Cuda), Some(Vendor::Rocm)].map(|vendor| {
        let mut command = Command::new(&program);
        command.env_remove("LD_LIBRARY_PATH");
        // The last device of a fake is the one that a forgotten device number would miss.
        let id = vendor.map_or("host:0".into(), |vendor| vendor.device(2));
        if let Some(vendor) = vendor {
            Setup::new([vendor]).apply(&mut command).unwrap();
        }
        command.env("OFFHAND_DEVICE", &id).env("OFFHAND_CACHE", "off");
        (id, command)
    })
}

/// Each device's id, and what the program printed there.
fn everywhere(program: impl AsRef<OsStr>) -> [(String, String); 3] {
    machines(program).map(|(id, mut command)| (id, succeed(&mut command)))
}

fn passes(source: &str, linking: Linking) {
    let installed = Installed::new();
    for (id, printed) in everywhere(installed.build(C, source, linking)) {
        assert_eq!(printed, "", "{source} on {id}");
    }
}

#[test]
fn example_runs_as_c_and_as_cxx() {
    let installed = Installed::new();
    installed.build(CXX, "examples/saxpy.c", Linking::Shared);
    for (id, printed) in everywhere(installed.build(C, "examples/saxpy.c", Linking::Shared)) {
        assert_eq!(printed, format!("{id}: 1 43 85 127\n"));
    }
}

#[test]
fn example_says_why_its_device_is_missing() {
    let installed = Installed::new();
    let mut command = Command::new(installed.build(C, "examples/saxpy.c", Linking::Shared));
    let output = command.env("OFFHAND_DEVICE", "cuda:99").output().unwrap();
    assert_eq!(output.status.code(), Some(1));
    let message = String::from_utf8_lossy(&output.stderr);
    assert!(
        message.contains("OFFHAND_DEVICE is \"cuda:99\", but there is no cuda:99"),
        "{message}"
    );
}

#[test]
fn memory() {
    passes("tests/c/memory.c", Linking::Shared);
}

#[test]
fn kernels() {
    passes("tests/c/kernels.c", Linking::Shared);
}

#[test]
fn options_and_occupancy() {
    passes("tests/c/options.c", Linking::Shared);
}

#[test]
fn variables_many_copies_and_graphs() {
    passes("tests/c/batches.c", Linking::Shared);
}

#[test]
fn memory_shared_between_processes() {
    passes("tests/c/ipc.c", Linking::Shared);
}

#[test]
fn handles() {
    passes("tests/c/handles.c", Linking::Shared);
}

#[test]
fn native_handles() {
    passes("tests/c/native.c", Linking::Shared);
}

#[test]
fn program_for_the_standard_openmp_routines_gets_gccs_answers() {
    let installed = Installed::new();
    installed.build(CXX, "tests/c/openmp.c", Linking::Shared);
    let [host, cuda, rocm] = everywhere(installed.build(C, "tests/c/openmp.c", Linking::Shared));
    assert!(host.1.starts_with("device -1 of "), "{}", host.1);
    assert_eq!(cuda.1, include_str!("../c/openmp-cuda.txt"));
    assert_eq!(rocm.1, include_str!("../c/openmp-rocm.txt"));
}

#[test]
fn dlpack_through_the_static_library() {
    passes("tests/c/dlpack.c", Linking::Static);
}

#[test]
fn exports_are_the_declared_functions_and_nothing_else() {
    let bytes = std::fs::read(library_folder().join("liboffhand_capi.so")).unwrap();
    let exports = object::File::parse(&*bytes).unwrap().exports().unwrap();
    let mut exported: Vec<_> =
        exports.iter().map(|it| str::from_utf8(it.name()).unwrap()).collect();
    let mut declared = header::functions();
    exported.sort_unstable();
    declared.sort_unstable();
    assert_eq!(exported, declared);
    assert!(exported.contains(&"offhand_device_count"));
}

#[cfg(feature = "tools")]
#[test]
fn dlpack_with_numpy() {
    let packages = offhand_vendor_parts::NUMPY.install().unwrap().join("lib/python3/site-packages");
    for (id, mut python) in machines("python3") {
        // With no site packages, a real PyTorch is not shown a fake driver.
        python.args(["-S", concat!(env!("CARGO_MANIFEST_DIR"), "/tests/python/dlpack_test.py")]);
        python.arg(library_folder().join("liboffhand_capi.so")).env("PYTHONPATH", &packages);
        assert!(python.status().unwrap().success(), "on {id}");
    }
}
