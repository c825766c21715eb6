//! Calls from Python, each beside the same in Rust; and a kernel beside Numba's CUDA simulator.
#![allow(unsafe_code)]

use std::fs;
use std::os::unix::fs::symlink;

use anyhow::{Result, ensure};
use offhand::Launch;
use offhand::bytemuck::cast_slice;
use offhand_vendor_parts::NUMBA;
use tempfile::TempDir;

use crate::peers::numpy::Function;
use crate::race::{Outcome, Race};
use crate::report::NotRun;
use crate::suite::{Bench, Suite};

/// What a launch from Python may cost beyond the same in Rust, in seconds.
const ALLOWANCE: f64 = 5e-6;
const PACKAGE: &str = include_str!("../../../crates/python/python/offhand/__init__.py");
const BLOCK: usize = 64;

const KERNELS: &str = "
__global__ void add(const float* a, const float* b, float* sum, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) sum[i] = a[i] + b[i];
}
__global__ void sums(const float* x, float* y) {
    __shared__ float tile[64];
    int t = threadIdx.x, i = blockIdx.x * 64 + t;
    tile[t] = x[i];
    for (int step = 32; step > 0; step /= 2) {
        __syncthreads();
        if (t < step) tile[t] += tile[t + step];
    }
    __syncthreads();
    y[i] = tile[0];
}";

const SIMULATED: &str = "
import os
os.environ['NUMBA_ENABLE_CUDASIM'] = '1'
from numba import cuda, float32
@cuda.jit
def sums(x, y):
    tile = cuda.shared.array(64, float32)
    t, row = cuda.threadIdx.x, cuda.blockIdx.x
    tile[t] = x[row, t]
    for step in 32, 16, 8, 4, 2, 1:
        cuda.syncthreads()
        if t < step: tile[t] += tile[t + step]
    cuda.syncthreads()
    y[row, t] = tile[0]";

pub fn register(suite: &mut Suite) {
    let [small, large] = [suite.draw(2, 4 << 10), suite.draw(64 << 10, 16 << 20)];
    suite.overhead("python/launch with three NumPy arrays", ALLOWANCE, |bench| add(bench, 1));
    suite.overhead(format!("python/add drawn {small} floats"), ALLOWANCE, move |b| add(b, small));
    suite.case(format!("python/add drawn {large} floats"), 0.9, move |b| add(b, b.size(large)));
    suite.overhead(format!("python/round trip of drawn {small} floats"), ALLOWANCE, move |b| {
        round_trip(b, small)
    });
    suite.case(format!("python/round trip of drawn {large} floats"), 0.9, move |b| {
        round_trip(b, b.size(large))
    });
    for (name, check) in [("python/block sums", false), ("python/block sums, checked", true)] {
        suite.case(name, 2.0, move |bench| sums(bench, check));
    }
}

fn ramp(len: usize) -> Vec<f32> {
    (0..len).map(|index| (index % 1009) as f32).collect()
}

/// The package, made of the library that was built beside the command.
fn package(bench: &Bench) -> Result<TempDir> {
    let library = bench.command.with_file_name("liboffhand_python.so");
    let library = (library.canonicalize())
        .map_err(|_| NotRun(format!("there is no Python module at {}", library.display())))?;
    let folder = tempfile::tempdir()?;
    let package = folder.path().join("offhand");
    fs::create_dir(&package)?;
    fs::write(package.join("__init__.py"), PACKAGE)?;
    symlink(library, package.join("_offhand.abi3.so"))?;
    Ok(folder)
}

/// Starts `body`, which has `device` and `module` and what `more` defines, and checks its result.
fn ours(
    bench: &Bench,
    check: bool,
    [more, body]: [&str; 2],
    (x, columns): (&[f32], usize),
    expected: &[f32],
) -> Result<Function> {
    let prelude = format!(
        "import offhand\ndevice = offhand.device('host', check={} == 1)\n\
         module = device.compile({KERNELS:?})\n{more}",
        u8::from(check)
    );
    let package = package(bench)?;
    let mut function = Function::after(package.path(), &prelude, body, cast_slice(x), columns)?;
    ensure!(function.result()? == cast_slice::<_, u8>(expected), "the result is wrong");
    Ok(function)
}

fn add(bench: &Bench, len: usize) -> Result<Outcome> {
    let (x, blocks) = (ramp(len), len.div_ceil(256));
    let twice = Vec::from_iter(x.iter().map(|one| 2.0 * one));
    let more = "add, w = module.kernel('add'), np.fromfile('x', np.float32)";
    let body = format!("add[{blocks}, 256](x, w, y, {len})");
    let python = ours(bench, false, [more, &body], (&x, len), &twice)?;

    let (stream, kernel) = (bench.host.stream()?, bench.host.compile(KERNELS)?.kernel("add")?);
    let (a, b, mut sum) = (stream.upload(&x)?, stream.upload(&x)?, stream.upload(&x)?);
    let rust = || {
        // SAFETY: the kernel keeps to `len` elements of each.
        unsafe {
            stream.launch(&kernel, Launch::new(blocks, 256), (&a, &b, &mut sum, len as i32))
        }?;
        Ok(stream.synchronize()?)
    };
    Race::new(bench, python).peer("Rust", rust).run()
}

fn round_trip(bench: &Bench, len: usize) -> Result<Outcome> {
    let (x, stream) = (ramp(len), bench.host.stream()?);
    let body = "stream.copy(stream.upload(x), y)";
    let python = ours(bench, false, ["stream = device.stream()", body], (&x, len), &x)?;
    let mut y = vec![0f32; len];
    let rust = || Ok(stream.copy(&stream.upload(&x)?, &mut y[..])?);
    Race::new(bench, python).peer("Rust", rust).run()
}

fn sums(bench: &Bench, check: bool) -> Result<Outcome> {
    let x = ramp(16 * BLOCK);
    let expected = Vec::from_iter(x.chunks(BLOCK).flat_map(|row| [row.iter().sum::<f32>(); BLOCK]));
    let body = "sums[len(x), 64](x, y)";
    let python =
        ours(bench, check, ["sums = module.kernel('sums')", body], (&x, BLOCK), &expected)?;
    let simulated = || {
        let packages = NUMBA.prefix()?.join("lib/python3/site-packages");
        ensure!(packages.exists(), "`cargo xtask bench` installs it");
        let mut numba = Function::after(&packages, SIMULATED, body, cast_slice(&x), BLOCK)?;
        ensure!(numba.result()? == cast_slice::<_, u8>(&expected), "its result is wrong");
        Ok(numba)
    };
    Race::new(bench, python).peer_if("Numba's simulator", simulated()).run()
}
