//! Lending memory to a NIC or another library.

use std::fmt;

use offhand_core::layout::Region;
use offhand_core::refuse;

use super::{Event, Stream, Submitter};
use crate::Result;
use crate::memory::{Operand, SharedStorage, Use};
use crate::order::Mode;

/// A view's memory, held for foreign code. It stays allocated until the lease is dropped, even if
/// its buffer is dropped first.
///
/// ```
/// # use offhand_host::{Buffer, MemoryKind};
/// # let stream = offhand_host::devices()[0].stream()?;
/// let mut message: Buffer<u8> = stream.zeros_in(MemoryKind::Pinned, 4)?;
/// stream.fill(&mut message, 9)?;
/// // SAFETY: nothing writes the buffer while it is lent.
/// let lease = unsafe { stream.lease(&message)? };
/// drop(message);
/// lease.ready().synchronize()?;
/// // SAFETY: the lease holds the memory, and the fill is done.
/// assert_eq!(unsafe { *lease.as_ptr::<u8>() }, 9);
/// # Ok::<(), offhand_host::Error>(())
/// ```
pub struct Lease {
    storage: SharedStorage,
    address: usize,
    /// `None` if the view is empty.
    region: Option<Region>,
    mode: Mode,
    ready: Event,
}

impl Submitter<'_> {
    pub(crate) fn lend(&self, view: &Operand<'_>, mode: Mode) -> Result<Lease> {
        let Some(storage) = view.storage else {
            refuse!(InvalidArgument, "a borrowed slice cannot be lent; register its memory");
        };
        let used = view.used(mode);
        self.submit(used.as_slice(), |_| Ok(()))?;
        Ok(Lease {
            storage: SharedStorage::from(storage),
            address: view.address,
            region: used.map(|used| used.region),
            mode,
            ready: self.record()?,
        })
    }
}

impl Lease {
    /// The event after which foreign code may begin.
    pub fn ready(&self) -> &Event {
        &self.ready
    }

    /// The view's first element.
    pub fn as_ptr<T>(&self) -> *mut T {
        self.address as *mut T
    }

    /// Ends the lease in a stream's order, for foreign work that was queued on that stream or that
    /// the stream waits for. Later uses of the view, and its reuse, follow that work.
    ///
    /// Dropping the lease instead says that the foreign work has finished.
    pub fn release_on(self, stream: &Stream) -> Result<()> {
        let used = self.region.clone().map(|region| Use {
            storage: &self.storage,
            region,
            mode: self.mode,
        });
        let released = stream.operation("release_on", |submitter| {
            submitter.submit(used.as_slice(), |_| Ok(())).map(drop)
        });
        drop(used);
        if released.is_err() {
            // The foreign work may still be running, and only this hold keeps its memory.
            crate::process::reaper::defer(
                crate::order::Pending::from(stream.timeline().tail()),
                move || drop(self),
            );
        }
        released
    }
}

impl fmt::Debug for Lease {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Lease({:#x} on {})", self.address, self.storage.device.id)
    }
}
