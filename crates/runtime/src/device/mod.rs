//! Devices.

mod builtins;
mod context;
mod parts;
mod peers;
mod state;

use std::fmt;

use offhand_core::driver::Driver;
use offhand_core::{DeviceId, DeviceInfo};

pub(crate) use builtins::expect_holds;
pub(crate) use parts::{Berth, Part};
pub(crate) use state::DeviceState;

use crate::process::exit;

/// A GPU, or the CPU standing in for one. Clones name the same device.
///
/// ```
/// let device = offhand_host::devices().remove(0);
/// println!("{}: {}", device.id(), device.info().name);
/// let stream = device.stream()?;
/// assert_eq!(stream.device(), device);
/// # Ok::<(), offhand_host::Error>(())
/// ```
#[derive(Clone)]
#[doc(alias = "CUdevice", alias = "CUcontext", alias = "hipDevice_t")]
pub struct Device(pub(crate) &'static DeviceState);

impl Device {
    /// The devices of one backend. They live as long as the process, as their contexts do.
    pub(crate) fn family(drivers: Vec<Box<dyn Driver>>) -> Vec<Self> {
        let count = drivers.len();
        let states = drivers.into_iter().map(|driver| DeviceState::new(driver, count));
        let states: &'static [DeviceState] = Vec::leak(states.collect());
        for state in states {
            state.family.get_or_init(|| states);
        }
        if let Some(gpu) = states.iter().find(|state| !state.is_host()) {
            exit::watch_driver(gpu.id.backend);
        }
        states.iter().map(Self).collect()
    }

    /// Its name, such as `cuda:0`.
    pub fn id(&self) -> DeviceId {
        self.0.id
    }

    /// What it is, and its limits.
    pub fn info(&self) -> &DeviceInfo {
        self.0.info()
    }

    /// Whether it runs kernels in checking mode.
    pub fn is_checking(&self) -> bool {
        self.0.is_checking
    }
}

impl PartialEq for Device {
    fn eq(&self, other: &Self) -> bool {
        self.0 == other.0
    }
}

impl Eq for Device {}

impl fmt::Debug for Device {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Device({})", self.id())
    }
}
