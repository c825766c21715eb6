//! CUDA kernels on the CPU, beside OpenCL, OpenMP, NumPy and each other.
#![allow(unsafe_code)]

mod checking;
mod inference;
mod launch;
mod loops;
mod ordinary;
mod problem;
pub mod start;
mod styles;
mod textbook;

use crate::suite::Suite;

/// The least ratio to the best OpenCL peer, for any one kernel.
const LEAST: f64 = 0.9;

pub fn register(suite: &mut Suite) {
    ordinary::register(suite);
    textbook::register(suite);
    suite.group(&["kernel/"], 2.5);
    loops::register(suite);
    styles::register(suite);
    inference::register(suite);
    launch::register(suite);
    start::register(suite);
    checking::register(suite);
}
