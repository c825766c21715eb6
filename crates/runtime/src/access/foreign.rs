//! Ranges that the program tells us about.
#![allow(unsafe_code)]

use std::collections::BTreeMap;

use offhand_core::driver::Block;
use offhand_core::layout::Region;
use offhand_core::{MemoryKind, Origin, refuse};
use parking_lot::Mutex;

use crate::memory::{Claim, SharedStorage, Storage};
use crate::order::Mode;
use crate::{Device, Result, backend};

/// The ranges from [`Device::add_foreign_range`], by their first address.
static FOREIGN_RANGES: Mutex<BTreeMap<usize, SharedStorage>> = Mutex::new(BTreeMap::new());

impl Device {
    /// Tracks memory of this device that another library allocated, so that [`pointer_info`](crate::pointer_info)
    /// answers for it at once and it can have a tag. Offhand never frees it.
    ///
    /// A range that overlaps tracked memory is refused.
    ///
    /// # Safety
    /// The range is memory of this kind on this device, at one address for the host and for
    /// kernels, until [`remove_foreign_range`].
    #[doc(alias = "am_memtracker_add")]
    pub unsafe fn add_foreign_range<T>(
        &self,
        first: *const T,
        bytes: usize,
        kind: MemoryKind,
    ) -> Result<()> {
        self.0.operation("add_foreign_range", || {
            let address = first.addr();
            if address == 0 || bytes == 0 {
                refuse!(InvalidArgument, "{bytes} bytes at {address:#x} are no range");
            }
            let buffer_id = backend::identify(address).map_or(0, |(_, info)| info.buffer_id);
            let block = Block { address, device_address: address, bytes, kind, buffer_id };
            let claim = Claim::new(self.0, &block, Origin::Foreign)?;
            let storage = Storage::external(self.0, block, Some(claim), Box::new(|| ()));
            FOREIGN_RANGES.lock().insert(address, storage);
            Ok(())
        })
    }
}

/// Waits for Offhand's queued work on the range that [`Device::add_foreign_range`] added at this
/// address, and forgets the range. Its owner may then free it.
///
/// # Safety
/// No view of the range is used again.
#[doc(alias = "am_memtracker_remove")]
pub unsafe fn remove_foreign_range<T>(first: *const T) -> Result<()> {
    let address = first.addr();
    let Some(storage) = FOREIGN_RANGES.lock().get(&address).cloned() else {
        refuse!(NotFound, "remove_foreign_range: no foreign range starts at {address:#x}");
    };
    let settle = || storage.settle_for_caller(|| Region::dense(0..usize::MAX), Mode::Patch);
    storage.device.operation("remove_foreign_range", settle)?;
    FOREIGN_RANGES.lock().remove(&address);
    Ok(())
}
