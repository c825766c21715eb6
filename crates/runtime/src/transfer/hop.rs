//! Carries out one hop of a route.
#![allow(unsafe_code)]

use offhand_core::driver::Endpoint;
use offhand_core::layout::{CopyShape, Region};
use offhand_core::{DeviceId, MemoryKind};

use super::plan::{self, Processor};
use crate::device::DeviceState;
use crate::memory::{Operand, Storage, Use};
use crate::order::Mode;
use crate::stream::Submitter;
use crate::{Result, cpu};

pub(super) type Place = plan::Place<&'static DeviceState>;
pub(super) type Engine = plan::Engine<&'static DeviceState>;

impl Processor for &'static DeviceState {
    fn id(self) -> DeviceId {
        self.id
    }
}

#[inline]
pub(super) fn place_of(storage: Option<&Storage>) -> Place {
    match storage {
        None => Place::Slice,
        Some(storage) if storage.device.is_host() => Place::Pageable,
        Some(storage) => match storage.kind {
            MemoryKind::Pinned | MemoryKind::Coherent => Place::Pinned(storage.device),
            _ => Place::Gpu(storage.device),
        },
    }
}

/// The one of two different GPUs that can reach the other, connected to it; `preferred` if both can.
pub(super) fn bridge(
    source: Place,
    destination: Place,
    preferred: &DeviceState,
) -> Result<Option<&'static DeviceState>> {
    let Some((from, to)) = source.gpu().zip(destination.gpu()).filter(|(a, b)| a != b) else {
        return Ok(None);
    };
    let pairs = if from == preferred { [(from, to), (to, from)] } else { [(to, from), (from, to)] };
    for (accessor, owner) in pairs {
        if accessor.can_access(owner)? {
            return accessor.connect(owner).map(|()| Some(accessor));
        }
    }
    Ok(None)
}

/// One end of a hop.
#[derive(Clone)]
pub(super) struct End<'a> {
    pub address: usize,
    /// `None` for a borrowed slice.
    pub used: Option<Use<'a>>,
}

impl<'a> End<'a> {
    #[inline]
    pub fn of(view: &Operand<'a>, mode: Mode) -> Self {
        Self { address: view.address, used: view.used(mode) }
    }

    pub fn scratch(storage: &'a Storage, mode: Mode) -> Self {
        let region = Region::dense(storage.address..storage.address + storage.bytes);
        Self { address: storage.address, used: Some(Use { storage, region, mode }) }
    }

    pub fn offset(&self, bytes: usize) -> Self {
        Self { address: self.address + bytes, used: self.used.clone() }
    }

    #[inline]
    pub fn place(&self) -> Place {
        place_of(self.used.as_ref().map(|used| used.storage))
    }

    pub fn device_address(&self) -> usize {
        self.used.as_ref().map_or(self.address, |used| used.storage.device_address(self.address))
    }

    fn endpoint(&self) -> Endpoint {
        Endpoint { address: self.address, device: self.place().gpu().map(|gpu| gpu.id.ordinal) }
    }

    /// Waits until the calling thread may touch it.
    pub fn settle(&self) -> Result<()> {
        self.used.iter().try_for_each(Use::settle)
    }
}

impl Use<'_> {
    pub(super) fn settle(&self) -> Result<()> {
        self.storage.settle(|| self.region.clone(), self.mode, true).map(drop)
    }
}

impl Submitter<'_> {
    /// Whether the driver would make a copy as it should. If not, a kernel makes it.
    #[inline]
    fn suits_driver(&self, from: &End<'_>, to: &End<'_>, shape: &CopyShape) -> bool {
        let quirks = self.device_state().quirks;
        let is_managed_to_host = |a: &End<'_>, b: &End<'_>| {
            a.used.iter().any(|used| used.storage.kind == MemoryKind::Managed)
                && b.place().gpu().is_none()
        };
        if quirks.waits_on_host_memory
            && (is_managed_to_host(from, to) || is_managed_to_host(to, from))
        {
            return false;
        }
        let is_poor = || {
            let pitches =
                shape.dims.iter().map(|dim| dim.source_pitch_bytes | dim.destination_pitch_bytes);
            let bits = pitches.fold(from.address | to.address, |bits, more| bits | more);
            quirks.has_poor_pitched_copies && (self.is_awaited() || !bits.is_multiple_of(4))
        };
        shape.dims.is_empty() || !(self.needs_kernels() || is_poor())
    }

    /// Moves `shape` from one end to the other. A hop with a borrowed slice is the CPU's, and the
    /// calling thread makes it now; any other is queued here.
    #[inline]
    pub(super) fn hop(
        &self,
        engine: Engine,
        source: &End<'_>,
        destination: &End<'_>,
        shape: CopyShape,
    ) -> Result<()> {
        let (from, to) = (source.address, destination.address);
        let (Some(read), Some(written)) = (&source.used, &destination.used) else {
            source.settle()?;
            destination.settle()?;
            // SAFETY: both ends are host memory, borrowed for the call and free of queued work.
            unsafe { cpu::copy(from, to, &shape) };
            return Ok(());
        };
        let uses = [read.clone(), written.clone()];
        match engine {
            // SAFETY: both ends are host memory, which their uses keep alive and in order.
            Engine::Cpu => self.submit_cpu(&uses, move || unsafe { cpu::copy(from, to, &shape) }),
            Engine::Dma(_) if self.suits_driver(source, destination, &shape) => {
                // SAFETY: the planner gives the driver only the places and shapes that it takes.
                self.submit(&uses, |feed| unsafe {
                    feed.copy(source.endpoint(), destination.endpoint(), shape)
                })
            }
            Engine::Dma(_) | Engine::Kernel(_) => {
                let (from, to) = (source.device_address(), destination.device_address());
                return self.copy_by_kernel(&uses, from, to, &shape);
            }
        }
        .map(drop)
    }
}
