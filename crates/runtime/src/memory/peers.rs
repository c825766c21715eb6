//! Which devices' kernels may be given a buffer.

use std::sync::atomic::Ordering;

use bytemuck::Pod;

use super::{Buffer, Storage};
use crate::device::DeviceState;
use crate::{Device, Result};

impl DeviceState {
    /// Refuses memory that this device's kernels may not be given.
    #[inline]
    pub fn check_reach(&self, storage: &Storage) -> Result<()> {
        if storage.device == self || storage.bytes == 0 {
            return Ok(());
        }
        let mapped = storage.peers().map_or(0, |peers| peers.load(Ordering::Acquire));
        self.check_grant(storage.device, storage.kind, mapped)
    }
}

impl<T: Pod, const N: usize> Buffer<T, N> {
    /// Lets the kernels of each of `peers` take this buffer, besides those that could already.
    ///
    /// The owner and repeats are skipped. An empty list, or one with a device that cannot access
    /// the owner, is an error and grants nothing.
    #[doc(alias = "am_map_to_peers", alias = "hsa_amd_agents_allow_access")]
    pub fn map_to_peers(&self, peers: &[Device]) -> Result<()> {
        let storage = self.storage();
        let owner = storage.device;
        owner.operation("map_to_peers", || {
            let mask = owner.grant(storage.kind, peers)?;
            if let Some(mapped) = storage.peers() {
                mapped.fetch_or(mask, Ordering::Release);
            }
            Ok(())
        })
    }
}
