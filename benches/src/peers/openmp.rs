//! Plain loops in C++ with OpenMP, built by the system's compiler for this processor.
#![allow(unsafe_code)]

use std::fs;
use std::process::Command;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use libloading::Library;

/// Takes the addresses of the inputs and then of the output, and the sizes.
pub type Loop = unsafe extern "C" fn(*const *const u8, *const i32);

/// Builds `source` and finds a [`Loop`] in it. OpenMP's threads live on, so it is never unloaded.
pub fn build(source: &str, name: &str) -> Result<Loop> {
    let folder = tempfile::tempdir()?;
    fs::write(folder.path().join("loops.cpp"), source)?;
    let flags = "-O3 -march=native -fno-math-errno -fopenmp -shared -fPIC loops.cpp -o loops.so";
    let built = Command::new("c++").args(flags.split(' ')).current_dir(&folder).output();
    let built = built.context("c++")?;
    ensure!(built.status.success(), "{}", String::from_utf8_lossy(&built.stderr));
    // SAFETY: the source is the benchmarks' own, and its functions are all of this type.
    unsafe {
        let library = Box::leak(Box::new(Library::new(folder.path().join("loops.so"))?));
        Ok(*library.get(name.as_bytes())?)
    }
}

/// Waits for OpenMP's threads to stop spinning, which would take a core from the next contender.
pub fn settle() {
    std::thread::sleep(Duration::from_millis(20));
}
