//! The part of an image that a device has loaded.
#![allow(unsafe_code)]

use std::cmp::Reverse;
use std::collections::HashMap;
use std::sync::Arc;

use offhand_core::{ErrorKind, refuse};
use parking_lot::Mutex;

use super::Image;
use crate::Result;
use crate::device::DeviceState;
use crate::kernel::unit::{Interface, Unit};
use crate::kernel::variable::VariableSite;
use crate::kernel::{Kernel, Parameter};
use crate::order::Mode;
use offhand_compile::image::{Code, Target};
use offhand_compile::signature::split_parameters;
use offhand_compile::symbol;

/// A message lists no more names than this.
const NAMES_SHOWN: usize = 16;

pub struct Loaded {
    pub(in crate::kernel) unit: Unit,
    code: Arc<Code>,
    /// By the name that each was asked for by.
    kernels: Mutex<HashMap<String, Kernel>>,
}

impl Loaded {
    /// Loads the best part that the driver takes. The inner error says why no part fits.
    ///
    /// # Safety
    /// As for [`Device::load`](crate::Device::load).
    pub unsafe fn best(
        device: &'static DeviceState,
        image: &Image,
    ) -> Result<Result<Self, String>> {
        let architecture = &device.info().architecture;
        let rank = |target: &Target| match device.is_host() {
            true => target.rank_on_cpu(),
            false => target.rank(architecture),
        };
        let ranked = image.0.iter().filter_map(|code| Some((rank(&code.target)?, code)));
        let mut ranked = Vec::from_iter(ranked);
        ranked.sort_by_key(|&(rank, _)| Reverse(rank));
        let mut why = format!("none of the targets {:?} loads on {architecture}", image.targets());
        for (_, code) in ranked {
            match Unit::load(device, &code.bytes) {
                Ok(unit) => {
                    return Ok(Ok(Self { unit, code: code.clone(), kernels: Mutex::default() }));
                }
                // Such as PTX or a code object that is newer than the driver.
                Err(error) if error.kind() == ErrorKind::InvalidImage => {
                    why += &format!("; for {}, {}", code.target, error.message());
                }
                Err(error) => return Err(error),
            }
        }
        Ok(Err(why))
    }

    pub fn target(&self) -> &Target {
        &self.code.target
    }

    pub fn kernel(&self, name: &str) -> Result<Kernel> {
        let mut known = self.kernels.lock();
        if let Some(kernel) = known.get(name) {
            return Ok(kernel.clone());
        }
        let entry = self.find("kernel", name, &self.code.kernels, |entry| &entry.symbol)?;
        let parameters = entry.slots.iter().copied().map(Parameter::from).collect();
        let waits_for_grid = self.code.grid_waiters.contains(&entry.symbol);
        let interface =
            Interface { parameters, required_block: entry.required_block, waits_for_grid };
        let kernel = self.unit.kernel(name, &entry.symbol, interface)?;
        known.insert(name.into(), kernel.clone());
        Ok(kernel)
    }

    pub(in crate::kernel) fn variable(&self, name: &str) -> Result<VariableSite> {
        let variable = self.find("variable", name, &self.code.variables, |it| &it.symbol)?;
        let mode = if variable.is_writable { Mode::Update } else { Mode::Read };
        if !variable.is_writable && matches!(self.target(), Target::Amd(_)) {
            refuse!(Unsupported, "{name} is const, so kernels may not read it from memory");
        }
        VariableSite::find(&self.unit, &variable.symbol, mode, None)
    }

    fn find<'a, T>(
        &self,
        what: &str,
        name: &str,
        all: &'a [T],
        symbol: fn(&T) -> &str,
    ) -> Result<&'a T> {
        if let Some(exact) = all.iter().find(|one| symbol(one) == name) {
            return Ok(exact);
        }
        let image = self.target();
        match Vec::from_iter(all.iter().filter(|one| symbol::goes_by(symbol(one), name)))[..] {
            [only] => Ok(only),
            [] => {
                // An `extern "C"` kernel's symbol tells no parameters, so it takes any.
                let bare = split_parameters(name).0;
                if let Some(unmangled) = all.iter().find(|one| symbol(one) == bare) {
                    return Ok(unmangled);
                }
                let names =
                    all.iter().take(NAMES_SHOWN).map(|one| symbol::in_form_of(symbol(one), name));
                let (count, names) = (all.len(), Vec::from_iter(names));
                refuse!(
                    NotFound,
                    "the image for {image} has no {what} {name}; it has {count}, such as {names:?}"
                )
            }
            ref several => {
                let symbols = Vec::from_iter(several.iter().map(|one| symbol(one)));
                refuse!(
                    NotFound,
                    "{name} is overloaded; add its parameters, or ask for one of the symbols {symbols:?}"
                )
            }
        }
    }
}
