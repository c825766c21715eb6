//! The memory of a graph's temporaries: taken from the pool, reused within the capture, and given
//! back when the graph is dropped. It counts as live throughout.

use offhand_core::MemoryKind;

use super::Request;
use super::cache::{Shelves, footprint};
use super::spans::Span;
use crate::device::DeviceState;
use crate::memory::SharedStorage;
use crate::order::Pending;
use crate::process::fork;

pub(crate) struct Arena {
    pub device: &'static DeviceState,
    /// The work in these spans is recorded work.
    free: Shelves,
    /// The real work that may be in any of them.
    pub pending: Pending,
}

impl Arena {
    pub fn new(device: &'static DeviceState) -> Self {
        Self { device, free: Shelves::default(), pending: Pending::default() }
    }

    fn recount(&self, kind: MemoryKind, old_bytes: usize, new_bytes: usize) {
        let mut cache = self.device.pool().cache.lock();
        *cache.live_bytes_of(kind) = *cache.live_bytes_of(kind) + new_bytes - old_bytes;
    }

    /// Takes in a buffer that [is reclaimable](SharedStorage::is_reclaimable), and the recorded
    /// work that uses it.
    pub fn keep(&mut self, storage: SharedStorage, recorded: Pending) {
        let Some(mut storage) = storage.into_last() else { return };
        let (kind, bytes) = (storage.kind, storage.bytes);
        self.recount(kind, bytes, footprint(bytes));
        if let Some(span) = Span::of(&mut storage) {
            self.pending.merge(span.pending);
            self.free.of(kind, span.bytes).add(Span { pending: recorded, ..span });
        }
    }

    /// A buffer in memory that only the recorded work of the stream `user` uses, and that work.
    pub fn take(
        &mut self,
        request: &Request<'_>,
        user: Option<u64>,
    ) -> Option<(SharedStorage, Pending)> {
        let mut span = self.free.take(request, user, usize::MAX)?;
        self.recount(request.kind, span.bytes, request.bytes);
        let recorded = std::mem::replace(&mut span.pending, self.pending.clone());
        Some((super::start(span.into_storage(self.device, request.kind), request), recorded))
    }
}

impl Drop for Arena {
    fn drop(&mut self) {
        if fork::in_child() {
            return;
        }
        self.device.take_back(|cache| {
            for kind in MemoryKind::ALL {
                for (shelf, spans) in
                    std::mem::take(&mut self.free.0[kind as usize]).into_iter().enumerate()
                {
                    for span in spans.into_spans() {
                        *cache.live_bytes_of(kind) -= span.bytes;
                        cache.shelves.0[kind as usize][shelf]
                            .add(Span { pending: self.pending.clone(), ..span });
                    }
                }
            }
        });
    }
}
