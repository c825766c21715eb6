//! A stream's sticky error, and how it spreads to the streams that depend on it.

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use offhand_core::driver::Observer;
use offhand_core::{DeviceId, Error};
use parking_lot::Mutex;

use crate::Result;

const NEVER: u64 = u64::MAX;

pub(crate) struct Failure {
    device: DeviceId,
    /// The first ticket whose work failed. All later work has failed with it.
    from: AtomicU64,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    error: Option<Error>,
    dependents: VecDeque<Dependent>,
}

/// If this stream's `ticket` fails, `other` fails from `other_ticket`.
struct Dependent {
    ticket: u64,
    other: Arc<Failure>,
    other_ticket: u64,
}

impl Failure {
    pub fn new(device: DeviceId) -> Self {
        Self { device, from: AtomicU64::new(NEVER), state: Mutex::default() }
    }

    #[inline]
    pub fn has_failed(&self, ticket: u64) -> bool {
        self.from.load(Ordering::Acquire) <= ticket
    }

    /// The error, if the work up to `ticket` is known to have failed.
    #[inline]
    pub fn check(&self, ticket: u64) -> Result<()> {
        if self.has_failed(ticket) { self.error() } else { Ok(()) }
    }

    /// The error, if any work is known to have failed.
    #[inline]
    pub fn check_all(&self) -> Result<()> {
        self.check(NEVER - 1)
    }

    #[cold]
    fn error(&self) -> Result<()> {
        self.state.lock().error.clone().map_or(Ok(()), Err)
    }

    /// Makes `other` fail from `other_ticket` if this stream's `ticket` fails, or has.
    pub fn pass_on(&self, ticket: u64, other: &Arc<Failure>, other_ticket: u64) {
        let mut state = self.state.lock();
        match state.error.clone().filter(|_| self.has_failed(ticket)) {
            Some(error) => {
                drop(state);
                other.set(other_ticket, error);
            }
            None => {
                state.dependents.push_back(Dependent {
                    ticket,
                    other: other.clone(),
                    other_ticket,
                });
            }
        }
    }

    /// Drops the dependents of work that has finished.
    pub fn forget_dependents(&self, completed: u64) {
        let dependents = &mut self.state.lock().dependents;
        while dependents.pop_front_if(|dependent| dependent.ticket <= completed).is_some() {}
    }

    /// Fails the work from `ticket` on, here and wherever it is depended on.
    #[cold]
    pub fn set(&self, ticket: u64, error: Error) {
        let error = error.on(self.device);
        let mut reached = self.set_alone(ticket, &error);
        while let Some(Dependent { other, other_ticket, .. }) = reached.pop_front() {
            reached.append(&mut other.set_alone(other_ticket, &error));
        }
    }

    /// Returns the dependents that the failure reaches.
    fn set_alone(&self, ticket: u64, error: &Error) -> VecDeque<Dependent> {
        let mut state = self.state.lock();
        state.error.get_or_insert_with(|| error.clone());
        self.from.fetch_min(ticket, Ordering::Release);
        let (reached, spared) = state.dependents.drain(..).partition(|d| d.ticket >= ticket);
        state.dependents = spared;
        reached
    }
}

impl Observer for Failure {
    fn fail(&self, ticket: u64, error: Error) {
        self.set(ticket, error.during("launch"));
    }

    fn is_cancelled(&self, ticket: u64) -> bool {
        self.has_failed(ticket)
    }
}
