//! Every wait in the driver, so that a hang ends the process and says who waits for whom.
#![allow(unsafe_code)]

use std::collections::BTreeMap;
use std::sync::OnceLock;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicU64, AtomicUsize};
use std::time::Duration;

use offhand_fake_protocol::VIOLATION_STATUS;
use parking_lot::{Condvar, Mutex, MutexGuard};

use super::call::SYMBOL;

/// How long a caller is blocked, with all of the driver standing still, before that is a hang.
pub static PATIENCE: OnceLock<Duration> = OnceLock::new();
/// The operations that have finished.
static PROGRESS: AtomicU64 = AtomicU64::new(0);
/// The queues that are in an operation, whether it is working or waiting.
static RUNNING: AtomicUsize = AtomicUsize::new(0);
/// The call that each waiting thread is in, and what it waits for.
static WAITS: Mutex<BTreeMap<libc::pid_t, (String, String)>> = Mutex::new(BTreeMap::new());

pub fn thread_id() -> libc::pid_t {
    // SAFETY: the call has no precondition.
    unsafe { libc::gettid() }
}

/// The system's name for a thread. Rust's is known only to the binary that started it.
pub fn thread_name(id: libc::pid_t) -> String {
    let name = std::fs::read_to_string(format!("/proc/self/task/{id}/comm"));
    name.unwrap_or_default().trim_end().into()
}

/// Runs one operation of a queue.
pub fn operation(work: impl FnOnce()) {
    RUNNING.fetch_add(1, SeqCst);
    work();
    PROGRESS.fetch_add(1, SeqCst);
    RUNNING.fetch_sub(1, SeqCst);
}

/// Runs `body`, in which this thread waits for `what`.
pub fn waiting_for<R>(what: impl Into<String>, body: impl FnOnce() -> R) -> R {
    let (id, what) = (thread_id(), what.into());
    WAITS.lock().insert(id, (SYMBOL.get().into(), what));
    let result = body();
    WAITS.lock().remove(&id);
    result
}

/// Waits on `changed` until `what` finds nothing more to wait for.
pub fn wait<T>(changed: &Condvar, state: &mut MutexGuard<T>, what: impl Fn(&T) -> Option<String>) {
    while let Some(what) = what(state) {
        waiting_for(what, || {
            let before = PROGRESS.load(SeqCst);
            let patience = *PATIENCE.get().expect("the engine has started");
            let is_caller = !SYMBOL.get().is_empty();
            if changed.wait_for(state, patience).timed_out()
                && is_caller
                && PROGRESS.load(SeqCst) == before
            {
                end_if_stuck();
            }
        });
    }
}

/// A long kernel is no hang, so every queue that has work must be waiting too.
fn end_if_stuck() {
    let waits = WAITS.lock();
    if waits.values().filter(|(symbol, _)| symbol.is_empty()).count() < RUNNING.load(SeqCst) {
        return;
    }
    eprintln!("fake driver: the process has hung");
    for (&id, (symbol, what)) in &*waits {
        let place = if symbol.is_empty() { String::new() } else { format!(", in {symbol},") };
        eprintln!("  {}{place} waits for {what}", thread_name(id));
    }
    // SAFETY: ending the process has no precondition.
    unsafe { libc::_exit(VIOLATION_STATUS) };
}

/// One of the driver's own locks.
pub struct Lock {
    name: &'static str,
    holder: Mutex<Option<libc::pid_t>>,
    released: Condvar,
}

impl Lock {
    pub fn new(name: &'static str) -> Self {
        Self { name, holder: Mutex::new(None), released: Condvar::new() }
    }

    fn when_free(&self) -> MutexGuard<'_, Option<libc::pid_t>> {
        let mut holder = self.holder.lock();
        wait(&self.released, &mut holder, |holder| {
            let other = holder.filter(|&holder| holder != thread_id())?;
            Some(format!("{}, which {} holds", self.name, thread_name(other)))
        });
        holder
    }

    /// Takes it and gives it back.
    pub fn pass(&self) {
        drop(self.when_free());
    }

    pub fn hold<R>(&self, body: impl FnOnce() -> R) -> R {
        let outer = self.when_free().replace(thread_id());
        let result = body();
        *self.holder.lock() = outer;
        self.released.notify_all();
        result
    }
}
