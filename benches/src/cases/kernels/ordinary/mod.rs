//! Kernels of many kinds, each one text for CUDA and OpenCL. A function makes a kernel's problem.

mod arithmetic;
pub mod blocks;
pub mod memory;

use super::LEAST;
use super::problem::Solved;
use crate::suite::Suite;

pub const SOURCE: &str = concat!(
    include_str!("spelling.h"),
    include_str!("arithmetic.cu"),
    include_str!("blocks.cu"),
    include_str!("memory.cu"),
);

/// The number of items in most problems.
const LEN: usize = 1 << 20;
const EXACT: [f64; 2] = [0.0; 2];

/// A kernel's name, and what makes its problem.
type Named = (&'static str, fn() -> Solved);

pub fn all() -> impl Iterator<Item = Named> {
    [arithmetic::ALL, blocks::ALL, memory::ALL].into_iter().flatten().copied()
}

pub fn register(suite: &mut Suite) {
    for (name, problem) in all() {
        suite.case(format!("kernel/{name}"), LEAST, move |bench| {
            problem().against_opencl(bench, [SOURCE; 2], name)
        });
    }
}

/// `len` numbers below `limit`, the same in every run.
fn integers(len: usize, limit: usize) -> Vec<u32> {
    let mut random = fastrand::Rng::with_seed((len + limit) as u64);
    (0..len).map(|_| random.usize(..limit) as u32).collect()
}

fn bytes(len: usize) -> Vec<u8> {
    integers(len, 256).into_iter().map(|it| it as u8).collect()
}
