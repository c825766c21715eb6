//! Another library's memory, which goes back to it once the work on it is done.

use offhand_core::layout::Region;

use crate::memory::SharedStorage;
use crate::order::{Mode, Pending};
use crate::process::{fork, reaper};

/// Holds the owner of some memory, whose drop gives that memory back.
pub(crate) struct Loan {
    owner: Option<Box<dyn Send + Sync>>,
    storage: SharedStorage,
    span: Region,
}

impl Loan {
    #[cfg_attr(not(feature = "dlpack"), expect(dead_code, reason = "only imports are lent"))]
    pub fn new(owner: impl Send + Sync + 'static, storage: SharedStorage, span: Region) -> Self {
        Self { owner: Some(Box::new(owner)), storage, span }
    }

    /// Drops the owner. The work is done.
    pub fn repay(mut self) {
        self.owner = None;
    }

    fn pending(&self) -> Pending {
        let (mut hazards, mut pending) = Default::default();
        if !self.span.span.is_empty() {
            // Only a read can be refused.
            _ = self.storage.tracker.lock().hazards(None, &self.span, Mode::Patch, &mut hazards);
        }
        hazards.into_iter().for_each(|hazard| Pending::add(&mut pending, hazard.point));
        pending
    }
}

impl Drop for Loan {
    fn drop(&mut self) {
        match self.owner.take() {
            Some(owner) if fork::in_child() => std::mem::forget(owner),
            Some(owner) => {
                // A buffer's memory is counted with that buffer.
                let bytes = if self.storage.backing.is_none() { self.span.span.len() } else { 0 };
                let pending = self.pending();
                let debt = self.storage.device.pool().owe(&pending, bytes);
                reaper::defer(pending, move || drop((owner, debt)));
            }
            None => {}
        }
    }
}
