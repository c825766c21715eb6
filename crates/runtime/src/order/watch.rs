//! A stream's helper thread, which calls back as the stream reaches tickets.
//!
//! A driver's own callbacks would not do: they never come once a device has failed.

use std::collections::BTreeMap;
use std::panic::{AssertUnwindSafe, catch_unwind};

use parking_lot::{Condvar, Mutex, MutexGuard};

use super::{Point, Timeline};
use crate::Result;
use crate::process::{helper, rules};

type Callback = Box<dyn FnOnce() + Send>;

#[derive(Default)]
pub(super) struct Watcher {
    state: Mutex<State>,
    arrived: Condvar,
}

#[derive(Default)]
struct State {
    callbacks: BTreeMap<u64, Vec<Callback>>,
    has_thread: bool,
}

impl Point {
    /// Calls back once the point is done, well or badly: from the stream's helper thread, or now.
    /// If that thread cannot be started, the callback is dropped.
    pub fn when_done(&self, callback: Callback) -> Result<()> {
        let watcher = &self.timeline.watcher;
        let mut state = watcher.state.lock();
        if self.is_reached() {
            drop(state);
            callback();
            return Ok(());
        }
        if !state.has_thread {
            let timeline = self.timeline.clone();
            helper::spawn("offhand-watch", move || watch(&timeline))?;
            state.has_thread = true;
        }
        state.callbacks.entry(self.ticket).or_default().push(callback);
        watcher.arrived.notify_one();
        Ok(())
    }
}

/// Goes from mark to mark, since later work may be stuck behind an earlier callback.
fn watch(timeline: &Timeline) {
    rules::releases_holds();
    let Watcher { state, arrived } = &timeline.watcher;
    let mut state = state.lock();
    while !arrived
        .wait_while_for(&mut state, |state| state.callbacks.is_empty(), helper::LINGER)
        .timed_out()
        || !state.callbacks.is_empty()
    {
        let next = timeline.completed() + 1;
        let later = state.callbacks.split_off(&next);
        let due = std::mem::replace(&mut state.callbacks, later);
        MutexGuard::unlocked(&mut state, || {
            if due.is_empty() {
                timeline.outlast(next);
            }
            // A waker is the program's code, and its panic must not strand the other waiters.
            due.into_values().flatten().for_each(|call| _ = catch_unwind(AssertUnwindSafe(call)));
        });
    }
    state.has_thread = false;
}
