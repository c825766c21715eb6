//! Scratch memory for copies, and the bounds on it.

use offhand_core::MemoryKind;
use parking_lot::{Condvar, Mutex};

use super::tuning::{PIECE_BYTES, PIECES_IN_FLIGHT, RING_BYTES};
use crate::Result;
use crate::device::DeviceState;
use crate::memory::{Request, SharedStorage};
use crate::stream::Submitter;

/// Scratch memory that is first used by `stream`, or with `None`, by the calling thread at once.
pub(super) fn scratch(
    device: &'static DeviceState,
    kind: MemoryKind,
    bytes: usize,
    stream: Option<Submitter<'_>>,
) -> Result<SharedStorage> {
    match stream {
        Some(stream) => stream.allocate(device, kind, bytes, 1),
        None => device.allocate(&Request { kind, bytes, alignment: 1, stream: None }),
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
