//! Tests of the runtime as a whole. Each body runs in a child process.
#![allow(unsafe_code)]

mod bounds;
mod each_failure;
mod endurance;
mod liveness;
mod lost;
mod model;
mod process;
mod work;

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::mpsc;
use std::time::{Duration, Instant};

use offhand::{Device, Stream};
use offhand_fake::{Setup, Vendor};

/// A wait that lasts this long has hung.
const PATIENCE: Duration = Duration::from_secs(100);
const FULL_LIMIT_SECONDS: u32 = 3600;

/// The size of a proof: quick, or that of the full matrix, which is then given more time.
fn sized(quick: usize, full: usize) -> usize {
    if !cfg!(feature = "full") {
        return quick;
    }
    // SAFETY: it only moves the time at which the child is taken to have hung.
    unsafe { libc::alarm(FULL_LIMIT_SECONDS) };
    full
}

fn open(id: &str) -> Device {
    offhand::device(id).unwrap()
}

/// Runs `body` in a child process for each backend, with its first two devices.
fn on_each_backend(body: impl Fn([Device; 2], Option<Vendor>)) {
    for vendor in [None, Some(Vendor::Cuda), Some(Vendor::Rocm)] {
        let backend = vendor.map_or("host", Vendor::name);
        let devices = || [0, 1].map(|ordinal| open(&format!("{backend}:{ordinal}")));
        Setup::new(vendor).env("OFFHAND_HOST_DEVICES", "2").run(|| body(devices(), vendor));
    }
}

/// Holds a stream shut until the result is dropped.
fn shut(stream: &Stream) -> mpsc::Sender<()> {
    let (gate, held) = mpsc::channel();
    stream.host_task(move || _ = held.recv()).unwrap();
    gate
}

/// Waits for what another thread is to bring about. False if it never does.
fn eventually(mut holds: impl FnMut() -> bool) -> bool {
    let start = Instant::now();
    while !holds() {
        if start.elapsed() > PATIENCE {
            return false;
        }
        std::thread::yield_now();
    }
    true
}

/// Runs `body` in a forked child, and returns how that ended unless it succeeded.
fn in_fork(body: impl FnOnce()) -> Result<(), String> {
    // SAFETY: glibc keeps its allocator usable in a child, which is all that `body` relies on.
    unsafe {
        let child = libc::fork();
        if child == 0 {
            libc::alarm(PATIENCE.as_secs() as u32 + 10);
            libc::_exit(catch_unwind(AssertUnwindSafe(body)).is_err().into());
        }
        let mut status = 0;
        assert_eq!(libc::waitpid(child, &mut status, 0), child);
        let status: std::process::ExitStatus =
            std::os::unix::process::ExitStatusExt::from_raw(status);
        if status.success() { Ok(()) } else { Err(status.to_string()) }
    }
}
