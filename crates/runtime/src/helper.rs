//! The runtime's own threads.
//!
//! While another library captures a graph in the drivers' default mode, a query or a free on any
//! thread ruins that capture, unless the thread has opted out. The program cannot know when ours
//! make such calls, so they opt out. Nor can it know whether they are in a driver when it exits, so
//! they are counted.
#![allow(unsafe_code)]

use std::cell::Cell;
use std::sync::Once;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Duration, Instant};

use crate::device::DeviceState;
use crate::{Error, ErrorKind, Result, exit};

/// How long a stream's helper stays for more work.
pub(crate) const LINGER: Duration = Duration::from_secs(1);

static IN_DRIVERS: AtomicUsize = AtomicUsize::new(0);

thread_local! {
    static IS_HELPER: Cell<bool> = const { Cell::new(false) };
    /// A bit for each backend that this thread has opted out with.
    static ANNOUNCED: Cell<u8> = const { Cell::new(0) };
    static OWN_VISITS: Cell<usize> = const { Cell::new(0) };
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
pub(crate) struct Visit(());

impl Visit {
    #[inline]
    pub fn begin(device: &DeviceState) -> Option<Self> {
        (is_current() && !device.is_host()).then(|| {
            OWN_VISITS.set(OWN_VISITS.get() + 1);
            IN_DRIVERS.fetch_add(1, Ordering::SeqCst);
            Self(())
        })
    }

    /// Comes before any call of the driver, with the device current.
    pub fn announce(&self, device: &DeviceState) {
        let bit = 1 << device.id.backend as u8;
        if ANNOUNCED.replace(ANNOUNCED.get() | bit) & bit == 0 {
            // SAFETY: the device is current. A driver that cannot do it is no worse for being asked.
            _ = unsafe { device.graphs().spare_captures() };
        }
    }
}

impl Drop for Visit {
    fn drop(&mut self) {
        OWN_VISITS.set(OWN_VISITS.get() - 1);
        IN_DRIVERS.fetch_sub(1, Ordering::SeqCst);
    }
}

/// Waits until no other helper is in the driver of a GPU.
pub(crate) fn wait_until_out_of_drivers(deadline: Instant) {
    let mut pause = Pause::new();
    while IN_DRIVERS.load(Ordering::SeqCst) > OWN_VISITS.get() && Instant::now() < deadline {
        pause.take();
    }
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
