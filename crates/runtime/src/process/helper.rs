//! The runtime's own threads.
//!
//! While another library captures a graph in the drivers' default mode, a query or a free on any
//! thread ruins that capture, unless the thread has opted out. The program cannot know when ours
//! make such calls, so they opt out. Nor can it know whether they are in a driver when it exits, so
//! they are counted.

use std::cell::Cell;
use std::sync::Once;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Duration, Instant};

use offhand_core::BackendKind;

use super::exit;
use crate::{Error, ErrorKind, Result};

/// How long a stream's helper stays for more work.
pub(crate) const LINGER: Duration = Duration::from_secs(1);

const BACKENDS: usize = BackendKind::ALL.len();

/// The visits under way, for each backend.
static IN_DRIVERS: [AtomicUsize; BACKENDS] = [const { AtomicUsize::new(0) }; BACKENDS];

thread_local! {
    static IS_HELPER: Cell<bool> = const { Cell::new(false) };
    /// A bit for each backend that this thread has opted out with.
    static ANNOUNCED: Cell<u8> = const { Cell::new(0) };
    static OWN_VISITS: Cell<[usize; BACKENDS]> = const { Cell::new([0; BACKENDS]) };
}

pub(crate) fn spawn(name: &str, body: impl FnOnce() + Send + 'static) -> Result<()> {
    static FIRST: Once = Once::new();
    FIRST.call_once(exit::watch_helpers);
    let run = move || {
        IS_HELPER.set(true);
        body();
    };
    let started = std::thread::Builder::new().name(name.into()).spawn(run).map(drop);
    started.map_err(|why| Error::new(ErrorKind::Driver, format!("cannot start a thread: {why}")))
}

#[inline]
pub(crate) fn is_current() -> bool {
    IS_HELPER.get()
}

/// A helper's stay in the driver of a GPU. It begins before the check that exit has not.
pub(crate) struct Visit(usize);

impl Visit {
    #[inline]
    pub fn begin(backend: BackendKind) -> Option<Self> {
        (is_current() && backend != BackendKind::Host).then(|| {
            let (backend, mut own) = (backend as usize, OWN_VISITS.get());
            own[backend] += 1;
            OWN_VISITS.set(own);
            IN_DRIVERS[backend].fetch_add(1, Ordering::SeqCst);
            Self(backend)
        })
    }

    /// Whether the thread has yet to opt out of captures with this driver. It then must.
    pub fn is_first(&self) -> bool {
        let bit = 1 << self.0;
        ANNOUNCED.replace(ANNOUNCED.get() | bit) & bit == 0
    }
}

impl Drop for Visit {
    fn drop(&mut self) {
        let mut own = OWN_VISITS.get();
        own[self.0] -= 1;
        OWN_VISITS.set(own);
        IN_DRIVERS[self.0].fetch_sub(1, Ordering::SeqCst);
    }
}

/// Waits until no other helper is in a backend's driver. False if one still is at the deadline.
pub(crate) fn wait_until_out_of(backend: BackendKind, deadline: Instant) -> bool {
    let (backend, mut pause) = (backend as usize, Pause::new());
    while IN_DRIVERS[backend].load(Ordering::SeqCst) > OWN_VISITS.get()[backend] {
        if Instant::now() >= deadline {
            return false;
        }
        pause.take();
    }
    true
}

/// The pauses between the questions of a thread that polls. They grow with the wait, so that it
/// ends at most a few percent late and a long one leaves the core idle.
pub(crate) struct Pause(Instant);

impl Pause {
    /// Less than this is not worth a sleep, which takes about 60 us longer than it is asked to.
    const SPIN: Duration = Duration::from_micros(200);
    const LONGEST: Duration = Duration::from_millis(1);

    pub fn new() -> Self {
        Self(Instant::now())
    }

    pub fn take(&mut self) {
        match self.0.elapsed() {
            waited if waited < Self::SPIN => std::thread::yield_now(),
            waited => std::thread::sleep((waited / 32).min(Self::LONGEST)),
        }
    }
}
