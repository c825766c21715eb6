//! Waiting without the GIL, and holding arrays for work that is not waited for.

use std::collections::VecDeque;
use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::task::{Context, Poll, Wake, Waker};
use std::thread::{self, Thread};
use std::time::{Duration, Instant};

use offhand::{BackendKind, Event, Stream};
use parking_lot::Mutex;
use pyo3::prelude::*;

use crate::array::Array;
use crate::error::Result;

/// How often a wait runs Python's signal handlers.
pub const SIGNAL_PERIOD: Duration = Duration::from_millis(20);
/// A GPU is asked for this long before the thread sleeps, since being woken costs about as much.
const POLLING: Duration = Duration::from_micros(100);

struct Unpark(Thread);

impl Wake for Unpark {
    fn wake(self: Arc<Self>) {
        self.0.unpark();
    }
}

/// Waits for the stream's work so far, or until a signal handler raises.
pub fn interruptibly(py: Python<'_>, stream: &Stream) -> Result<()> {
    let (start, is_gpu) = (Instant::now(), stream.device().id().backend != BackendKind::Host);
    let is_idle = py.detach(|| {
        loop {
            match stream.is_idle() {
                Ok(false) if is_gpu && start.elapsed() < POLLING => std::hint::spin_loop(),
                Ok(false) => return Ok(false),
                // This also reports what a failed kernel printed, and waits for the work before it.
                _ => return stream.synchronize().map(|()| true),
            }
        }
    })?;
    if is_idle {
        return Ok(());
    }
    let waker = Waker::from(Arc::new(Unpark(thread::current())));
    let mut finished = pin!(py.detach(|| stream.finished()));
    loop {
        let progress = py.detach(|| {
            let progress = finished.as_mut().poll(&mut Context::from_waker(&waker));
            if progress.is_pending() {
                thread::park_timeout(SIGNAL_PERIOD);
            }
            progress
        });
        match progress {
            Poll::Ready(outcome) => return Ok(outcome?),
            Poll::Pending => py.check_signals().inspect_err(|_| keep(py, stream, Vec::new()))?,
        }
    }
}

type Held = VecDeque<(Event, Vec<Array>)>;

/// Only a thread that has the GIL lets go of these. One of the runtime's could call a producer's
/// deleter after the interpreter has ended.
static HELD: Mutex<Vec<(Stream, Held)>> = Mutex::new(Vec::new());
static HOLDS_ANY: AtomicBool = AtomicBool::new(false);

/// Keeps other libraries' arrays alive until the stream's work so far is done.
pub fn hold(py: Python<'_>, stream: &Stream, arrays: impl Iterator<Item = Array>) {
    let arrays: Vec<_> = arrays.filter(|array| matches!(array, Array::Theirs { .. })).collect();
    if !arrays.is_empty() {
        keep(py, stream, arrays);
    }
}

/// Whether work may be running that holds arrays, or whose wait was interrupted. It may never end,
/// and later work on any stream may have to follow it.
pub fn has_abandoned_work() -> bool {
    HOLDS_ANY.load(Ordering::Relaxed)
}

fn keep(py: Python<'_>, stream: &Stream, arrays: Vec<Array>) {
    // A failed stream records nothing. It skips its work, so this wait is only for what had begun.
    let record = || stream.record().inspect_err(|_| _ = stream.synchronize());
    let Ok(event) = py.detach(record) else { return };
    let mut all = HELD.lock();
    match all.iter_mut().find(|(known, _)| known == stream) {
        Some((_, held)) => held.push_back((event, arrays)),
        None => all.push((stream.clone(), [(event, arrays)].into())),
    }
    HOLDS_ANY.store(true, Ordering::Relaxed);
}

/// Lets go of the arrays whose work is done.
#[inline]
pub fn release_finished(_: Python<'_>) {
    if !HOLDS_ANY.load(Ordering::Relaxed) {
        return;
    }
    // Dropped after the lock, since a deleter may run Python code that comes back here.
    let mut finished = Vec::new();
    let mut all = HELD.lock();
    all.retain_mut(|(_, held)| {
        while let Some(first) = held.pop_front_if(|(event, _)| event.is_done().unwrap_or(true)) {
            finished.push(first);
        }
        !held.is_empty()
    });
    HOLDS_ANY.store(!all.is_empty(), Ordering::Relaxed);
}
