//! Keeps apart the two things that deadlock together: a GPU that waits for the host, and a call that
//! waits for the GPU with the driver's lock held.
//!
//! It is one rule for the whole process, since a device can be waiting for another.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Duration, Instant};

use offhand_core::refuse;
use parking_lot::{Condvar, Mutex, MutexGuard};

use super::{exit, helper, rules};
use crate::Result;

const FIRST_PATIENCE: Duration = Duration::from_millis(1);
/// After giving way in vain, holds go ahead for this many times as long.
const RESPITE: u32 = 4;

struct Stalls {
    /// The calls that may be stalling in a driver.
    inside: usize,
    /// Those that wait for the holds to end.
    waiting: usize,
    /// From when a new hold gives way to them again, and for how long. `None` until one has in vain.
    next_chance: Option<(Instant, Duration)>,
}

/// `HOLDS` changes only with this locked.
static STALLS: Mutex<Stalls> = Mutex::new(Stalls { inside: 0, waiting: 0, next_chance: None });
static HOLDS: AtomicUsize = AtomicUsize::new(0);
static CHANGED: Condvar = Condvar::new();

/// Whether any GPU may be waiting for one of our threads.
#[inline]
pub(crate) fn is_any_held() -> bool {
    HOLDS.load(Ordering::Relaxed) != 0
}

/// Has the helpers that wait here look again at whether the process is exiting.
pub(crate) fn wake() {
    let _stalls = STALLS.lock();
    CHANGED.notify_all();
}

/// The right to make a GPU wait for the host.
pub(crate) struct Holding(());

impl Holding {
    /// Waits for the stalls under way, which end by themselves since nothing is held.
    pub fn begin() -> Self {
        rules::may_block();
        let mut stalls = STALLS.lock();
        give_way(&mut stalls);
        CHANGED.wait_while(&mut stalls, |stalls| stalls.inside > 0);
        HOLDS.fetch_add(1, Ordering::Relaxed);
        Self(())
    }
}

/// Lets the holds drain, since ones that overlap would keep the waiting calls out for ever. A hold
/// may be waiting for this very thread, so it waits only for a time, which doubles until it is enough.
fn give_way(stalls: &mut MutexGuard<'_, Stalls>) {
    let patience = match stalls.next_chance {
        None => FIRST_PATIENCE,
        Some((from, patience)) if from <= Instant::now() => patience,
        Some(_) => return,
    };
    CHANGED.wait_while_for(stalls, |stalls| stalls.waiting > 0, patience);
    stalls.next_chance =
        (stalls.waiting > 0).then(|| (Instant::now() + RESPITE * patience, 2 * patience));
}

impl Drop for Holding {
    fn drop(&mut self) {
        let _stalls = STALLS.lock();
        HOLDS.fetch_sub(1, Ordering::Relaxed);
        CHANGED.notify_all();
    }
}

/// The right to make a call that may wait for a whole device.
pub(crate) struct Stall(());

impl Stall {
    pub fn begin() -> Result<Self> {
        super::admit_thread()?;
        rules::may_block();
        rules::may_stall();
        let is_too_late = || helper::is_current() && exit::has_begun();
        let mut stalls = STALLS.lock();
        stalls.waiting += 1;
        CHANGED.wait_while(&mut stalls, |_| is_any_held() && !is_too_late());
        stalls.waiting -= 1;
        if stalls.waiting == 0 {
            stalls.next_chance = None;
        }
        if is_too_late() {
            refuse!(Unavailable, "the process is exiting");
        }
        stalls.inside += 1;
        Ok(Self(()))
    }
}

impl Drop for Stall {
    fn drop(&mut self) {
        STALLS.lock().inside -= 1;
        CHANGED.notify_all();
    }
}
