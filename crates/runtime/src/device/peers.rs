//! Which devices may touch each other's memory.
#![allow(unsafe_code)]

use std::sync::atomic::{AtomicBool, Ordering};

use offhand_core::{DeviceId, MemoryKind, refuse};
use once_cell::sync::OnceCell;

use super::DeviceState;
use crate::{Device, Result};

/// One device's access to another.
#[derive(Default)]
pub(super) struct Peer {
    capable: OnceCell<bool>,
    /// The driver has enabled it. Copies and single buffers need that too.
    connected: OnceCell<()>,
    /// The program has asked for it, for all of the other device's memory.
    enabled: AtomicBool,
}

impl DeviceState {
    fn peer(&self, other: &Self) -> Option<&Peer> {
        // Simulated devices have the same ids as the host's own.
        let is_sibling =
            self.family.get().is_some_and(|all| all.as_ptr_range().contains(&&raw const *other));
        let crosses_contexts = self.is_secondary() || other.is_secondary();
        (is_sibling || crosses_contexts && self.is_related_to(other.id))
            .then(|| &self.peers[other.id.ordinal as usize])
    }

    /// Whether `id` names a device of this one's backend.
    pub fn is_related_to(&self, id: DeviceId) -> bool {
        id.backend == self.id.backend && (id.ordinal as usize) < self.peers.len()
    }

    pub fn can_access(&self, other: &Self) -> Result<bool> {
        match self.peer(other) {
            None => Ok(false),
            Some(_) if self == other => Ok(true),
            Some(_) if self.is_secondary() || other.is_secondary() => Ok(false),
            // SAFETY: `other` is another device of this backend.
            Some(peer) => (peer.capable)
                .get_or_try_init(|| self.with_driver(|d| unsafe { d.can_access(other.id.ordinal) }))
                .copied(),
        }
    }

    fn require_peer(&self, other: &Self) -> Result<&Peer> {
        match self.peer(other) {
            Some(peer) if self.can_access(other)? => Ok(peer),
            _ => refuse!(
                Inaccessible,
                "{} cannot access the memory of {}",
                self.id,
                other.name_beside(self)
            ),
        }
    }

    /// Has the driver map `other`'s memory into this device.
    pub fn connect(&self, other: &Self) -> Result<()> {
        let peer = self.require_peer(other)?;
        if self != other {
            // SAFETY: `other` is another device of this backend.
            let enable = || self.with_driver(|d| unsafe { d.enable_access(other.id.ordinal) });
            peer.connected.get_or_try_init(enable)?;
        }
        Ok(())
    }

    /// Refuses another device's memory, unless this one's kernels may be given it. `mapped` is the
    /// buffer's peer mask.
    pub fn check_grant(&self, owner: &Self, kind: MemoryKind, mapped: u64) -> Result<()> {
        match self.peer(owner) {
            Some(_) if kind.is_host_accessible() => Ok(()),
            Some(_) if self.is_secondary() || owner.is_secondary() => refuse!(
                Inaccessible,
                "the buffer is in another context, on {}; copy it over",
                owner.id
            ),
            Some(peer) if peer.enabled.load(Ordering::Acquire) => Ok(()),
            Some(_) if mapped & peer_bit(self) != 0 => Ok(()),
            _ if self.can_access(owner)? => refuse!(
                Inaccessible,
                "the buffer is on {}; call enable_access or map_to_peers to use it from {}",
                owner.id,
                self.id
            ),
            _ => refuse!(
                Inaccessible,
                "the buffer is on {}, which {} cannot access; copy it over",
                owner.name_beside(self),
                self.id
            ),
        }
    }

    /// Connects each of `peers` that needs it to use this device's memory of a kind, and returns
    /// their peer mask.
    pub fn grant(&self, kind: MemoryKind, peers: &[Device]) -> Result<u64> {
        if peers.is_empty() {
            refuse!(InvalidArgument, "the list of peers is empty");
        }
        let on_device = matches!(kind, MemoryKind::Device | MemoryKind::Exportable);
        let needy = || peers.iter().filter(|peer| on_device || peer.0.peer(self).is_none());
        let mut mask = 0;
        for Device(peer) in needy() {
            peer.require_peer(self)?;
            if peer_bit(peer) == 0 {
                refuse!(Unsupported, "{} is past the 64th device; use enable_access", peer.id);
            }
            mask |= peer_bit(peer);
        }
        needy().try_for_each(|peer| peer.0.connect(self))?;
        Ok(mask)
    }

    /// The devices, besides this one, whose kernels may be given a buffer with this peer mask.
    pub fn users_of(&self, mask: u64) -> impl Iterator<Item = &'static Self> {
        let family = self.family.get().copied().unwrap_or_default();
        family.iter().filter(move |&other| {
            let enabled = other.peers[self.id.ordinal as usize].enabled.load(Ordering::Relaxed);
            other != self && (enabled || mask & peer_bit(other) != 0)
        })
    }
}

/// A device's bit in a buffer's peer mask, or 0 past the 64th device.
fn peer_bit(device: &DeviceState) -> u64 {
    1u64.checked_shl(device.id.ordinal).unwrap_or(0)
}

impl Device {
    /// Whether this device's kernels can be given `other`'s memory. It is one-way, and true of the
    /// device itself. False also if the driver cannot say.
    #[doc(alias = "cuDeviceCanAccessPeer", alias = "hipDeviceCanAccessPeer")]
    pub fn can_access(&self, other: &Device) -> bool {
        self.0.can_access(other.0).unwrap_or(false)
    }

    /// The other devices whose memory this one can access.
    pub fn peers(&self) -> Vec<Device> {
        let family = self.0.family.get().copied().unwrap_or_default();
        family.iter().map(Device).filter(|other| other != self && self.can_access(other)).collect()
    }

    /// Lets this device's kernels take any buffer of `other`, present or future. Doing it twice, or
    /// after another library has, succeeds. Copies never need it.
    #[doc(alias = "cuCtxEnablePeerAccess", alias = "hipDeviceEnablePeerAccess")]
    pub fn enable_access(&self, other: &Device) -> Result<()> {
        self.0.operation("enable_access", || {
            self.0.connect(other.0)?;
            self.0.require_peer(other.0)?.enabled.store(true, Ordering::Release);
            Ok(())
        })
    }
}
