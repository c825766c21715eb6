//! `offhand run`, as a whole process, beside a NumPy script that does the same to the same files.
//!
//! The script runs no kernel, so it bounds from below any Python tool that does.

use std::fs;
use std::path::Path;
use std::process::{Command, Stdio};

use anyhow::{Result, ensure};
use offhand::bytemuck::cast_slice;

use crate::peers::numpy;
use crate::race::{Outcome, Race};
use crate::report::NotRun;
use crate::suite::{Bench, Suite};

const KERNEL: &str = "__global__ void saxpy(float a, const float* x, float* y, unsigned n) {
    unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) y[i] += a * x[i];
}";

/// Mapped inputs and one temporary array are the quickest form of it that we found.
const SCRIPT: &str = "import numpy as np
result = np.multiply(np.load('x.npy', 'r'), np.float32(2), order='C')
result += np.load('y.npy', 'r')
np.save('result.npy', result)";

#[derive(Clone, Copy)]
enum Order {
    C,
    Fortran,
    BigEndian,
}

pub fn register(suite: &mut Suite) {
    let drawn = suite.draw(4 << 10, 64 << 20);
    for (name, bytes, order) in [
        ("4 KiB".into(), 4 << 10, Order::C),
        ("128 MiB".into(), 128 << 20, Order::C),
        ("64 MiB, Fortran order".into(), 64 << 20, Order::Fortran),
        ("64 MiB, big-endian".into(), 64 << 20, Order::BigEndian),
        (format!("drawn {drawn} B"), drawn, Order::C),
    ] {
        suite.case(format!("command/run on {name}"), None, move |b| run(b, b.size(bytes), order));
    }
}

fn save(
    path: &Path,
    [rows, columns]: [usize; 2],
    order: Order,
    at: fn(usize) -> f32,
) -> Result<()> {
    let (descr, fortran, element): (_, _, &dyn Fn(usize) -> [u8; 4]) = match order {
        Order::C => ("<f4", "False", &|index| at(index).to_le_bytes()),
        Order::BigEndian => (">f4", "False", &|index| at(index).to_be_bytes()),
        Order::Fortran => ("<f4", "True", &|i| at(i % rows * columns + i / rows).to_le_bytes()),
    };
    let header =
        format!("{{'descr': '{descr}', 'fortran_order': {fortran}, 'shape': ({rows}, {columns})}}");
    let mut file = [b"\x93NUMPY\x01\x00\x76\x00", format!("{header:117}\n").as_bytes()].concat();
    file.extend((0..rows * columns).flat_map(element));
    Ok(fs::write(path, file)?)
}

fn process(mut command: Command, folder: &Path) -> impl FnMut() -> Result<()> {
    command.current_dir(folder).stdout(Stdio::null());
    move || {
        let status = command.status()?;
        ensure!(status.success(), "{command:?} ended with {status}");
        Ok(())
    }
}

fn run(bench: &Bench, bytes: usize, order: Order) -> Result<Outcome> {
    let program = (bench.command.canonicalize())
        .map_err(|_| NotRun(format!("there is no command at {}", bench.command.display())))?;
    let (folder, rows) = (tempfile::tempdir()?, (bytes / 4).isqrt());
    let (folder, shape) = (folder.path(), [rows, bytes / 4 / rows]);
    let len = shape[0] * shape[1];
    let [x, y]: [fn(usize) -> f32; 2] = [|i| (i % 1009) as f32, |i| (i % 257) as f32];
    save(&folder.join("x.npy"), shape, order, x)?;
    save(&folder.join("y.npy"), shape, Order::C, y)?;
    fs::write(folder.join("saxpy.cu"), KERNEL)?;
    let expected: Vec<_> = (0..len).map(|index| y(index) + 2.0 * x(index)).collect();

    // The first run compiles the kernel, and the timed ones find it in the cache.
    let mut ours = Command::new(program);
    let words = format!(
        "run saxpy.cu saxpy --device host --grid {} --block 256 2 in:x.npy inout:y.npy:result.npy {len}",
        len.div_ceil(256)
    );
    ours.args(words.split(' ')).env("OFFHAND_CACHE", folder.join("cache"));
    Race::new(bench, process(ours, folder))
        .peer_if("NumPy", numpy::command(SCRIPT).map(|numpy| process(numpy, folder)))
        .run_checked(|| {
            let result = folder.join("result.npy");
            ensure!(fs::read(&result)?.ends_with(cast_slice(&expected)), "the result is wrong");
            Ok(fs::remove_file(result)?)
        })
}
