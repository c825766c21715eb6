//! What a kernel takes of a device, and the launches whose blocks must run together.
#![allow(unsafe_code)]

use offhand_core::refuse;
use offhand_core::scheduler::{Grouping, Scheduler};

use super::geometry::Geometry;
use super::unit::Details;
use super::{Kernel, Launch};
use crate::device::DeviceState;
use crate::{Device, Result};

impl DeviceState {
    /// `what` is refused on the host.
    pub(super) fn with_scheduler<R>(
        &self,
        what: &str,
        call: impl FnOnce(&dyn Scheduler) -> Result<R>,
    ) -> Result<R> {
        self.with_driver(|driver| match driver.scheduler() {
            Some(scheduler) => call(scheduler),
            None => refuse!(Unsupported, "the CPU has no {what}"),
        })
    }
}

impl Device {
    /// How much of its memory is free. What Offhand's pool keeps for reuse counts as taken. On the
    /// host, that is all that counts.
    ///
    /// ```
    /// # let device = offhand_host::devices().remove(0);
    /// assert!(device.free_bytes()? <= device.info().memory_bytes);
    /// # Ok::<(), offhand_host::Error>(())
    /// ```
    #[doc(alias = "cuMemGetInfo", alias = "hipMemGetInfo")]
    pub fn free_bytes(&self) -> Result<usize> {
        // SAFETY: the device is current.
        self.0
            .operation("free_bytes", || self.0.with_driver(|driver| unsafe { driver.free_bytes() }))
    }
}

impl Kernel {
    /// The registers that each of its threads uses on a GPU. The host gives `Unsupported`.
    #[doc(alias = "cuFuncGetAttribute")]
    pub fn registers(&self) -> Result<u32> {
        let (device, function) = (self.0.unit.storage.device, self.0.function.raw);
        device.operation("registers", || {
            // SAFETY: `self` keeps the function loaded.
            device.with_scheduler("count of registers", |it| unsafe { it.registers(function) })
        })
    }

    /// How many blocks of this many threads, and this much dynamic shared memory, the whole device
    /// runs at once. That is the largest grid of a [cooperative](Launch::cooperative) launch.
    ///
    /// ```
    /// # let device = offhand_host::devices().remove(0);
    /// let kernel = device.compile("__global__ void idle() {}")?.kernel("idle")?;
    /// assert!(kernel.resident_blocks(256, 0)? >= device.info().compute_units);
    /// # Ok::<(), offhand_host::Error>(())
    /// ```
    #[doc(alias = "occupancy", alias = "cuOccupancyMaxActiveBlocksPerMultiprocessor")]
    pub fn resident_blocks(&self, threads: u32, shared_bytes: usize) -> Result<u32> {
        let (kernel, device) = (&self.0, self.0.unit.storage.device);
        device.operation("resident_blocks", || {
            let launch = Launch::new(1, threads).shared_bytes(shared_bytes);
            let resolved = launch.resolve(&device.info().limits, &kernel.function, None);
            let Some(geometry) = resolved.map_err(|error| kernel.blame(error))? else {
                refuse!(InvalidLaunch, "a block of {} has no threads", kernel.name);
            };
            kernel.resident_blocks(geometry)
        })
    }
}

impl Details {
    fn resident_blocks(&self, Geometry { block, shared_bytes, .. }: Geometry) -> Result<u32> {
        let device = self.unit.storage.device;
        self.opt_in(shared_bytes)?;
        let each = device.with_driver(|driver| match driver.scheduler() {
            // SAFETY: `self` keeps the function loaded.
            Some(it) => unsafe {
                it.blocks_per_unit(self.function.raw, block.iter().product(), shared_bytes)
            },
            None => Ok(1),
        })?;
        Ok(each * device.info().compute_units)
    }

    /// Checks a launch that has clusters or is cooperative, and may round its grid up to clusters.
    #[cold]
    pub(super) fn group(&self, launch: &Launch, geometry: &mut Geometry) -> Result<Grouping> {
        let device = self.unit.storage.device;
        device.with_scheduler("cooperative launches and no clusters", |_| Ok(()))?;
        let cluster =
            launch.fit_clusters(geometry, self.required_cluster, &device.info().limits)?;
        if launch.is_cooperative {
            let blocks =
                geometry.grid.into_iter().fold(1, |all: u64, it| all.saturating_mul(it.into()));
            let most = self.resident_blocks(*geometry)?;
            if blocks > most.into() {
                refuse!(
                    InvalidLaunch,
                    "the cooperative grid has {blocks} blocks; the device runs {most} of them at once"
                );
            }
        }
        Ok(Grouping { is_cooperative: launch.is_cooperative, cluster })
    }
}
