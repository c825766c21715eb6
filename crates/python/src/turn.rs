//! Launches that copy the same host array take turns.
//!
//! Streams order each copy, but not the whole of a copy in, a kernel and a copy back. Two threads
//! would each overwrite the other's results with what they had copied in.

use std::ops::Range;

use offhand::untyped::AnyView;
use parking_lot::{Condvar, Mutex};
use pyo3::prelude::*;

use crate::wait::SIGNAL_PERIOD;

/// Addresses, and whether they are copied back.
type Claim = (Range<usize>, bool);

static CLAIMS: Mutex<Vec<Claim>> = Mutex::new(Vec::new());
static RELEASED: Condvar = Condvar::new();

/// One launch's hold on its arrays.
pub struct Turn(Vec<Claim>);

fn conflict((first, first_writes): &Claim, (second, second_writes): &Claim) -> bool {
    (*first_writes || *second_writes) && first.start < second.end && second.start < first.end
}

impl Turn {
    /// Waits until no other launch writes these arrays, or reads those that this one writes.
    pub fn take(py: Python<'_>, arrays: &[(AnyView<'_>, bool)]) -> PyResult<Self> {
        let wanted: Vec<_> = arrays.iter().map(|(view, writes)| (view.span(), *writes)).collect();
        let try_claim = || {
            let mut claims = CLAIMS.lock();
            while claims.iter().any(|held| wanted.iter().any(|one| conflict(held, one))) {
                if RELEASED.wait_for(&mut claims, SIGNAL_PERIOD).timed_out() {
                    return false;
                }
            }
            claims.extend_from_slice(&wanted);
            true
        };
        while !py.detach(try_claim) {
            py.check_signals()?;
        }
        Ok(Self(wanted))
    }
}

impl Drop for Turn {
    fn drop(&mut self) {
        let mut claims = CLAIMS.lock();
        for own in &self.0 {
            // Other launches may read the same addresses, so only one entry goes.
            if let Some(index) = claims.iter().position(|held| held == own) {
                claims.swap_remove(index);
            }
        }
        RELEASED.notify_all();
    }
}
