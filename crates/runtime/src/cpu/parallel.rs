//! Spreads one job over the cores, with the caller working too.
#![allow(unsafe_code)]

use std::num::NonZero;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, LazyLock};
use std::thread::Thread;

use rayon_core::{ThreadPool, ThreadPoolBuilder};

use crate::process::reaper;

/// Spins on a helper's last chunk before sleeping, since a wake-up costs more than most chunks.
const SPINS: u32 = 2000;
const CLOSED: usize = 1 << (usize::BITS - 1);

/// The number of cores that this process may use.
pub fn cores() -> usize {
    static CORES: LazyLock<usize> =
        LazyLock::new(|| std::thread::available_parallelism().map_or(1, NonZero::get));
    *CORES
}

static POOL: LazyLock<Option<ThreadPool>> = LazyLock::new(|| {
    let builder = ThreadPoolBuilder::new().thread_name(|index| format!("offhand-cpu-{index}"));
    (cores() > 1).then(|| builder.num_threads(cores() - 1).build().ok())?
});

/// Starts the threads that all streams share. A thread inherits its creator's niceness and cannot
/// lower it, so this comes before any thread of low priority could be the first to need them.
pub fn start_shared_threads() {
    LazyLock::force(&POOL);
    reaper::soon(|| ());
}

struct Job {
    work: &'static (dyn Fn() + Sync),
    /// The helpers inside `work`, plus `CLOSED` once no more may enter.
    inside: AtomicUsize,
    caller: Thread,
}

/// Calls `work` on this thread, and on up to `helpers` others that arrive before it returns here.
///
/// `work` claims chunks from a shared counter until none is left. A helper that is slow to wake
/// then costs nothing, which a fixed split or a scope that joins every helper cannot offer.
pub fn share(helpers: usize, work: &(dyn Fn() + Sync)) {
    let helpers = helpers.min(cores() - 1);
    let Some(pool) = (helpers > 0).then(|| POOL.as_ref()).flatten() else { return work() };

    // SAFETY: `Close` keeps this frame alive until every helper that entered has left, and the
    // others never touch `work`.
    let shared: &'static (dyn Fn() + Sync) = unsafe { std::mem::transmute(work) };
    let job = Arc::new(Job { work: shared, inside: 0.into(), caller: std::thread::current() });
    let _close = Close(&job);
    for _ in 0..helpers {
        let job = job.clone();
        pool.spawn(move || {
            if job.inside.fetch_add(1, Ordering::Acquire) & CLOSED == 0 {
                (job.work)();
            }
            if job.inside.fetch_sub(1, Ordering::Release) == CLOSED + 1 {
                job.caller.unpark();
            }
        });
    }
    work();
}

struct Close<'a>(&'a Job);

impl Drop for Close<'_> {
    fn drop(&mut self) {
        self.0.inside.fetch_or(CLOSED, Ordering::Relaxed);
        let mut spins = 0;
        while self.0.inside.load(Ordering::Acquire) != CLOSED {
            if spins < SPINS {
                spins += 1;
                std::hint::spin_loop();
            } else {
                std::thread::park();
            }
        }
    }
}
