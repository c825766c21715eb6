//! Modules and kernels, to and from their handles.
#![allow(unsafe_code)]

use offhand_core::driver::RawModule;
use offhand_core::refuse;

use super::module::ModuleBody;
use super::unit::Unit;
use super::{Kernel, Module, Parameter};
use crate::handle::{BorrowedHandle, Handle};
use crate::sealed::SEALED;
use crate::{Device, Result};
use offhand_compile::image::{Holds, MOST_PARAMETER_BYTES, Slot};

impl Unit {
    /// A kernel of a module that we have no image of. `stated` is needed if the driver cannot say
    /// how large its parameters are, and is checked if it can.
    pub(super) fn foreign_kernel(&self, symbol: &str, stated: Option<&[usize]>) -> Result<Kernel> {
        let device = self.storage.device;
        let function = self.kernel(symbol, symbol, Vec::new().into())?.0.function.raw;
        // SAFETY: `self` keeps the function loaded.
        let known =
            device.with_driver(|_| unsafe { device.native()?.parameter_sizes(function) })?;
        let sizes = match (known.as_deref(), stated) {
            (Some(known), Some(stated)) if known != stated => {
                refuse!(
                    ArgumentMismatch,
                    Figures::shapes(stated, known),
                    "{symbol} has parameters of {known:?} bytes, not {stated:?}"
                )
            }
            (Some(sizes), _) | (_, Some(sizes)) => sizes,
            (None, None) => refuse!(
                Unsupported,
                "the driver cannot describe the parameters of {symbol}; use kernel_with_sizes"
            ),
        };
        let total = sizes.iter().fold(0usize, |total, &bytes| total.saturating_add(bytes));
        if sizes.contains(&0) || total > MOST_PARAMETER_BYTES {
            refuse!(
                InvalidArgument,
                "each parameter takes at least 1 byte, and all at most {MOST_PARAMETER_BYTES}"
            );
        }
        let parameter = |&bytes| Parameter::from(Slot { bytes, holds: Holds::Anything });
        self.kernel(symbol, symbol, Vec::from_iter(sizes.iter().map(parameter)).into())
    }

    fn lend<'a, K>(&self, raw: usize) -> Result<BorrowedHandle<'a, K>> {
        let device = self.storage.device;
        device.operation("native", || {
            device.native().map(|_| BorrowedHandle::at(device.id.backend, raw))
        })
    }
}

impl Device {
    /// Makes a [`Module`] of one that another library loaded on this device. Its kernels and
    /// variables go by their symbols, and arguments are checked by size only.
    ///
    /// # Safety
    /// The handle is a live module of this device's context. Other code's use of its variables is
    /// ordered with ours by the caller. A borrowed one stays loaded until the result and its kernels
    /// are dropped and their work is done. One that is handed over is not unloaded by anyone else.
    pub unsafe fn adopt_module(&self, module: impl Handle<Module>) -> Result<Module> {
        let (device, (handle, ownership)) = (self.0, module.split(SEALED));
        device.operation("adopt_module", || {
            let raw = RawModule(handle.of(device.id.backend)?);
            device.native()?;
            if raw.0 == 0 {
                refuse!(InvalidArgument, "the module is null");
            }
            let unit = Unit::over(device, raw, ownership);
            Ok(Module::new(device, &format!("{:#x}", raw.0), ModuleBody::Adopted(unit)))
        })
    }
}

impl Module {
    /// Its `CUmodule` or `hipModule_t`. A source file has one for each run of the compiler, so there
    /// this is refused in favour of [`Kernel::native_module`].
    pub fn native(&self) -> Result<BorrowedHandle<'_, Self>> {
        let unit = match self.contents() {
            ModuleBody::Image(image) => &image.unit,
            ModuleBody::Adopted(unit) => unit,
            ModuleBody::Source(_) => refuse!(
                Unsupported,
                "native: {self:?} is compiled piece by piece; ask a kernel for its native_module"
            ),
        };
        unit.lend(unit.raw.0)
    }

    /// A kernel of an [adopted](Device::adopt_module) module, with the size in bytes of each of its
    /// parameters. HIP, and CUDA before 12.4, cannot give [`kernel`](Self::kernel) those.
    ///
    /// # Safety
    /// The sizes are the kernel's. The driver reads as much as the kernel has, whatever is stated.
    pub unsafe fn kernel_with_sizes(&self, symbol: &str, sizes: &[usize]) -> Result<Kernel> {
        self.device().0.operation("kernel_with_sizes", || match self.contents() {
            ModuleBody::Adopted(unit) => unit.foreign_kernel(symbol, Some(sizes)),
            _ => refuse!(InvalidArgument, "{self:?} describes its own kernels; use kernel"),
        })
    }
}

impl Kernel {
    /// Its `CUfunction` or `hipFunction_t`.
    pub fn native(&self) -> Result<BorrowedHandle<'_, Self>> {
        self.0.unit.lend(self.0.function.raw.0)
    }

    /// The `CUmodule` or `hipModule_t` that it is in.
    pub fn native_module(&self) -> Result<BorrowedHandle<'_, Module>> {
        self.0.unit.lend(self.0.unit.raw.0)
    }
}
