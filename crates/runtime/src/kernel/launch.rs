//! Queues a kernel.
#![allow(unsafe_code)]

use offhand_core::driver::{Declared, DeclaredView, LaunchRequest};
use offhand_core::{Error, Form, refuse};

use super::arguments::Packer;
use super::geometry::Geometry;
use super::unit::Details;
use super::{Arguments, Kernel, Launch};
use crate::memory::Use;
use crate::sealed::SEALED;
use crate::stream::{GrowingUses, Submitter};
use crate::{Result, Stream};

impl Stream {
    /// Queues a kernel, after checking the arguments against its parameters and the launch against
    /// the limits. It is ordered against all other uses of the views that it is given.
    ///
    /// # Safety
    /// The kernel is free of races and of undefined behaviour. It reads only the views that are
    /// passed or declared, and writes only the mutable ones, through pointers that are not `const`.
    /// No slice from `read` or `write` that conflicts with it is alive, and no other thread is in
    /// a call on a [`Variable`](crate::Variable) of its module.
    #[doc(alias = "cuLaunchKernel", alias = "hipModuleLaunchKernel")]
    #[inline]
    pub unsafe fn launch<'a, Kinds>(
        &self,
        kernel: &'a Kernel,
        launch: Launch,
        arguments: impl Arguments<'a, Kinds>,
    ) -> Result<()> {
        self.recordable("launch", |submitter| {
            crate::trace::note_kernel(kernel.name());
            let (home, here) = (kernel.0.unit.storage.device, self.device_state());
            if home != here {
                let home = home.name_beside(here);
                refuse!(InvalidArgument, "{} was compiled for {home}", kernel.name());
            }
            let mut packer = Packer::new(kernel);
            arguments.pack(&mut packer, SEALED)?;
            // SAFETY: the caller's promise.
            unsafe { submitter.launch_packed(kernel, &launch, &mut packer) }
        })
    }
}

impl Submitter<'_> {
    unsafe fn launch_packed<'a>(
        &self,
        Kernel(kernel): &'a Kernel,
        launch: &Launch,
        packer: &mut Packer<'a>,
    ) -> Result<()> {
        let device = self.device_state();
        let function = &kernel.function;
        let named = |error| kernel.blame(error);
        let Some(mut geometry) = kernel.resolve(launch).map_err(named)? else { return Ok(()) };
        let grouping = match kernel.is_grouped(launch) {
            true => Some(kernel.group(launch, &mut geometry, self.is_recording()).map_err(named)?),
            false => None,
        };
        let Geometry { grid, block, shared_bytes } = geometry;
        if device.is_host() || self.timeline().has_backlog() {
            self.spend_on_job(packer.bytes.len())?;
        }
        if let Some(closure) = &kernel.closure {
            kernel.unit.declare(&mut packer.uses);
            return closure.launch(*self, geometry, (&packer.bytes, &kernel.offsets), &packer.uses);
        }
        kernel.opt_in(shared_bytes)?;
        kernel.prepare(block).map_err(named)?;
        let declared = device.is_checking.then(|| declare(kernel, &packer.uses));
        kernel.unit.declare(&mut packer.uses);
        self.declare_at_replays(&kernel.unit.storage, &kernel.unit);
        let (function, arguments, offsets) = (function.raw, &*packer.bytes, &*kernel.offsets);
        self.submit(&packer.uses, |feed| {
            let ticket = feed.ticket;
            let request = LaunchRequest {
                function,
                grid,
                block,
                shared_bytes,
                arguments,
                offsets,
                ticket,
                declared: declared.as_ref(),
            };
            // SAFETY: the request is checked, and the caller vouches for the kernel.
            unsafe { feed.launch(&request, grouping) }
        })
        .map(drop)
    }
}

impl Kernel {
    /// Does now what the first such launch would do on the calling thread: on the CPU, it compiles
    /// the kernel for the launch's block shape. It refuses a launch that is past a limit.
    ///
    /// ```
    /// # let device = offhand_host::devices().remove(0);
    /// let kernel = device.compile("__global__ void idle() {}")?.kernel("idle")?;
    /// kernel.prepare(offhand_host::Launch::new(1, 128))?;
    /// # Ok::<(), offhand_host::Error>(())
    /// ```
    pub fn prepare(&self, launch: Launch) -> Result<()> {
        let (kernel, device) = (&self.0, self.0.unit.storage.device);
        device.operation("prepare", || {
            let prepare = |mut geometry: Geometry| {
                if kernel.is_grouped(&launch) {
                    kernel.group(&launch, &mut geometry, false)?;
                }
                kernel.prepare(geometry.block)
            };
            let outcome = kernel.resolve(&launch).and_then(|it| it.map_or(Ok(()), prepare));
            outcome.map_err(|error| kernel.blame(error))
        })
    }
}

impl Details {
    #[inline]
    fn resolve(&self, launch: &Launch) -> Result<Option<Geometry>> {
        let limits = &self.unit.storage.device.info().limits;
        launch.resolve(limits, &self.function, self.required_block, self.preferred_threads)
    }

    /// Lets the kernel have this much dynamic shared memory.
    #[inline]
    pub(super) fn opt_in(&self, shared_bytes: u32) -> Result<()> {
        let (device, function) = (self.unit.storage.device, &self.function);
        let limits = &device.info().limits;
        if shared_bytes > 0
            && shared_bytes as usize + function.static_shared_bytes > limits.shared_bytes
        {
            // Asking for the most, once, means that two threads cannot lower each other's limit.
            let most = (limits.shared_bytes_opt_in - function.static_shared_bytes) as u32;
            self.opted_in.get_or_try_init(|| {
                // SAFETY: `self` keeps the function loaded.
                device
                    .with_driver(|driver| unsafe { driver.allow_shared_bytes(function.raw, most) })
            })?;
        }
        Ok(())
    }

    #[inline]
    fn prepare(&self, block: [u32; 3]) -> Result<()> {
        let Form::Warp(_) = self.form else { return Ok(()) };
        // SAFETY: `self` keeps the function loaded.
        (self.unit.storage.device)
            .with_driver(|driver| unsafe { driver.prepare(self.function.raw, block) })
    }

    #[cold]
    pub(super) fn blame(&self, error: Error) -> Error {
        error.reworded(|cause| format!("{}: {cause}", self.name))
    }
}

#[cold]
fn declare(kernel: &Details, uses: &[Use<'_>]) -> Declared {
    let view = |used: &Use<'_>| DeclaredView {
        region: used.region.clone(),
        writable: used.mode.writes(),
        buffer: crate::pointer_info(used.region.span.start as *const u8),
    };
    let element_bytes = kernel.parameters.iter().map(|it| it.element.bytes()).collect();
    Declared {
        kernel: kernel.name.to_string(),
        views: uses.iter().map(view).collect(),
        element_bytes,
    }
}
