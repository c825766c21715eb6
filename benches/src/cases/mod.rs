//! The cases, a file to a subject. A case's name starts with its subject.

mod bandwidth;
mod batches;
mod c;
mod command;
mod copy;
mod counted;
pub mod kernels;
mod memory;
mod nvidia;
mod python;
mod scaling;
mod strided;

use crate::suite::Suite;

/// How many operations a case queues before it waits.
const QUEUED: usize = 1000;

pub fn register(suite: &mut Suite) {
    memory::register(suite);
    copy::register(suite);
    strided::register(suite);
    bandwidth::register(suite);
    batches::register(suite);
    scaling::register(suite);
    kernels::register(suite);
    command::register(suite);
    counted::register(suite);
    nvidia::register(suite);
    c::register(suite);
    python::register(suite);
    suite.group(&["memory/", "copy/", "strided/", "launch/"], 3.0);
}

/// Bytes that are never zero and have no short period, so that a missed or misplaced byte shows.
fn pattern(bytes: usize) -> Vec<u8> {
    let mut pattern = vec![0; bytes];
    fastrand::Rng::with_seed(1).fill(&mut pattern);
    pattern.iter_mut().for_each(|byte| *byte |= 1);
    pattern
}
