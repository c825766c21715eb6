//! What a kernel takes of a device, and the launches whose blocks must run together.
#![allow(unsafe_code)]

use offhand_core::driver::Function;
use offhand_core::refuse;
use offhand_core::scheduler::{Grouping, Scheduler, Wanted};

use super::geometry::{Geometry, MOST_CHOSEN_THREADS};
use super::unit::Details;
use super::{Kernel, Launch};
use crate::device::DeviceState;
use crate::{Device, Result};

impl DeviceState {
    /// `what` is refused by a backend that has no scheduler.
    pub(super) fn with_scheduler<R>(
        &self,
        what: &str,
        call: impl FnOnce(&dyn Scheduler) -> Result<R>,
    ) -> Result<R> {
        self.with_driver(|driver| match driver.scheduler() {
            Some(scheduler) => call(scheduler),
            None => refuse!(Unsupported, "the device has no {what}"),
        })
    }

    /// The block that [`Launch::over`] aims for. A smaller one must keep over an eighth more threads
    /// resident, as it can when a kernel has many registers.
    ///
    /// # Safety
    /// The function is loaded.
    pub(super) unsafe fn preferred_threads(&self, function: &Function) -> Result<u32> {
        let largest = 1 << function.threads_per_block.clamp(1, MOST_CHOSEN_THREADS).ilog2();
        self.with_driver(|driver| {
            let Some(scheduler) = driver.scheduler() else { return Ok(largest) };
            let (mut best, mut most) = (largest, 0);
            for threads in [largest, largest / 2, largest / 4].into_iter().filter(|it| *it >= 64) {
                // SAFETY: the caller's promise.
                let all = threads * unsafe { scheduler.resident_blocks(function.raw, threads, 0) }?;
                if all > most + most / 8 {
                    (best, most) = (threads, all);
                }
            }
            Ok(best)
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
            if self.0.closure.is_some() {
                refuse!(Unsupported, "a closure has no count of registers");
            }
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
            let resolved =
                launch.resolve(&device.info().limits, &kernel.function, None, MOST_CHOSEN_THREADS);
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
        if self.closure.is_some() {
            return Ok(device.info().compute_units);
        }
        self.opt_in(shared_bytes)?;
        // SAFETY: `self` keeps the function loaded.
        device.with_scheduler("count of resident blocks", |it| unsafe {
            it.resident_blocks(self.function.raw, block.iter().product(), shared_bytes)
        })
    }

    /// Whether a launch must go through [`group`](Self::group).
    #[inline]
    pub(super) fn is_grouped(&self, launch: &Launch) -> bool {
        launch.is_cooperative
            || launch.has_clusters()
            || self.required_cluster.is_some()
            || self.waits_for_grid
    }

    /// Checks a launch that has clusters or is cooperative, and may round its grid up to clusters.
    #[cold]
    pub(super) fn group(
        &self,
        launch: &Launch,
        geometry: &mut Geometry,
        is_captured: bool,
    ) -> Result<Grouping> {
        let device = self.unit.storage.device;
        if self.waits_for_grid && !launch.is_cooperative {
            refuse!(InvalidLaunch, "it calls grid.sync(), so its launch must be cooperative");
        }
        if self.closure.is_some() {
            refuse!(Unsupported, "a closure has no cooperative launches and no clusters");
        }
        let wanted = Wanted {
            is_cooperative: launch.is_cooperative,
            has_clusters: launch.has_clusters() || self.required_cluster.is_some(),
            is_captured,
        };
        // SAFETY: `self` keeps the function loaded.
        device.with_scheduler("cooperative launches and no clusters", |it| unsafe {
            it.check_grouping(self.function.raw, wanted)
        })?;
        let cluster =
            launch.fit_clusters(geometry, self.required_cluster, &device.info().limits)?;
        if launch.is_cooperative {
            let blocks =
                geometry.grid.into_iter().fold(1, |all: u64, it| all.saturating_mul(it.into()));
            let most = self.resident_blocks(*geometry)?;
            if blocks > most.into() {
                refuse!(
                    InvalidLaunch,
                    Figures::bound(blocks, most),
                    "the cooperative grid has {blocks} blocks; the device runs {most} of them at once"
                );
            }
        }
        Ok(Grouping { is_cooperative: launch.is_cooperative, cluster })
    }
}
