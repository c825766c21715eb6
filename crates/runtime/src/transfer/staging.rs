//! Scratch memory for copies, and the bounds on it.

use offhand_core::MemoryKind;
use parking_lot::{Condvar, Mutex, MutexGuard};

use super::tuning::{PIECE_BYTES, PIECES_IN_FLIGHT, RING_BYTES, STAGED_BACKLOG_BYTES};
use crate::device::DeviceState;
use crate::memory::{Request, SharedStorage};
use crate::stream::capture;
use crate::{Result, Stream};

const SMALL_JOB_BYTES: usize = 256;
/// A stream that stands still may stage as much more in a period as a pool may hold.
const GENERATIONS_EXCUSED: usize = (256 << 20) / STAGED_BACKLOG_BYTES;

/// Scratch memory that is first used by `stream`, or with `None`, by the calling thread at once.
pub(super) fn scratch(
    device: &'static DeviceState,
    kind: MemoryKind,
    bytes: usize,
    stream: Option<&Stream>,
) -> Result<SharedStorage> {
    let stream = stream.map(|stream| &**stream.timeline());
    device.allocate(&Request { kind, bytes, alignment: 1, stream })
}

/// Bounds the pinned memory of a stream's queued copies.
#[derive(Default)]
pub(crate) struct StagingBudget(Mutex<Generation>);

#[derive(Default)]
struct Generation {
    bytes: usize,
    /// The last ticket of the generation before.
    previous: u64,
    /// The generations that went ahead because the stream stood still.
    excused: usize,
}

impl Stream {
    /// Notes that a queued job is about to keep `bytes` of its own. Queues bound their jobs, which
    /// bounds the bytes of small ones.
    #[inline]
    pub(crate) fn spend_on_job(&self, bytes: usize) -> Result<()> {
        if bytes > SMALL_JOB_BYTES { self.spend_staging(bytes) } else { Ok(()) }
    }

    /// Notes that `bytes` are about to be staged. Waits if the stream is too far behind.
    pub(super) fn spend_staging(&self, bytes: usize) -> Result<()> {
        if capture::is_active() {
            return Ok(());
        }
        let mut generation = self.staging().0.lock();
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

/// Bounds the pinned memory of a device's blocking copies. A copy holds its share only while its
/// own pieces move, so waiting for a share is never waiting for a stream.
#[derive(Default)]
pub(super) struct Ring {
    shares_taken: Mutex<usize>,
    returned: Condvar,
}

pub(super) struct RingShare<'a>(&'a Ring);

impl Ring {
    pub fn share(&self) -> RingShare<'_> {
        const SHARES: usize = RING_BYTES / (PIECE_BYTES * PIECES_IN_FLIGHT);
        let mut taken = self.shares_taken.lock();
        self.returned.wait_while(&mut taken, |taken| *taken == SHARES);
        *taken += 1;
        RingShare(self)
    }
}

impl Drop for RingShare<'_> {
    fn drop(&mut self) {
        *self.0.shares_taken.lock() -= 1;
        self.0.returned.notify_one();
    }
}
