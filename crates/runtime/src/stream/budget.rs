//! The bound on what a stream's queued work holds itself.

use parking_lot::{Mutex, MutexGuard};

use super::Submitter;
use crate::Result;

/// A stream may be this far behind in staged bytes before a call waits for it. It holds at most
/// twice as much (a promise of the API).
const STAGED_BACKLOG_BYTES: usize = 32 << 20;
const SMALL_JOB_BYTES: usize = 256;
/// A stream that stands still may stage as much more in a period as a pool may hold.
const GENERATIONS_EXCUSED: usize = (256 << 20) / STAGED_BACKLOG_BYTES;

/// Bounds the pinned memory of a stream's queued copies.
#[derive(Default)]
pub(super) struct StagingBudget(Mutex<Generation>);

#[derive(Default)]
struct Generation {
    bytes: usize,
    /// The last ticket of the generation before.
    previous: u64,
    /// The generations that went ahead because the stream stood still.
    excused: usize,
}

impl Submitter<'_> {
    /// Notes that a queued job is about to keep `bytes` of its own. Queues bound their jobs, which
    /// bounds the bytes of small ones.
    #[inline]
    pub(crate) fn spend_on_job(&self, bytes: usize) -> Result<()> {
        if bytes > SMALL_JOB_BYTES { self.spend_staging(bytes) } else { Ok(()) }
    }

    /// Notes that `bytes` are about to be staged. Waits if the stream is too far behind.
    pub(crate) fn spend_staging(&self, bytes: usize) -> Result<()> {
        if self.is_recording() {
            return Ok(());
        }
        let mut generation = self.0.staging.0.lock();
        if generation.bytes == 0 {
            MutexGuard::unlocked(&mut generation, || {
                self.device_state().shed_staging(self.timeline())
            })?;
        }
        generation.bytes += bytes.max(256);
        if generation.bytes <= STAGED_BACKLOG_BYTES {
            return Ok(());
        }
        let (overdue, excused) = (generation.previous, generation.excused);
        *generation = Generation { bytes, previous: self.timeline().submitted(), excused };
        MutexGuard::unlocked(&mut generation, || {
            self.timeline().mark_tail()?;
            self.timeline().wait_as_producer(overdue, 1 + excused / GENERATIONS_EXCUSED)
        })
        .map(|is_done| generation.excused = if is_done { 0 } else { excused + 1 })
    }
}
