//! How a backend crate plugs in, and its devices come to exist.
#![allow(unsafe_code)]

use std::sync::OnceLock;

use offhand_core::driver::Driver;
use offhand_core::{BackendKind, BackendState, BackendStatus, DeviceId, PointerInfo, refuse};

/// The crate that [`link_backend!`](crate::link_backend) expands to.
pub use inventory;

use crate::{Device, Result};

/// Why a backend has no devices.
#[derive(Clone, Debug)]
pub struct Unavailable {
    /// [`BackendState::Absent`] or [`BackendState::Unusable`].
    pub state: BackendState,
    /// What was tried, and what to do.
    pub reason: String,
}

/// Loads a backend's library and lists its devices, in the order of their ordinals.
pub type Load = fn() -> Result<Vec<Box<dyn Driver>>, Unavailable>;

/// Asks a driver that is already in the process whether an address is in its memory.
pub type Identify = fn(usize) -> Option<PointerInfo>;

/// One backend, loaded when it is first asked about. Declare it with [`link_backend!`].
///
/// ```
/// let status = offhand_host::BACKEND.status();
/// assert_eq!((status.kind.name(), status.reason), ("host", None));
/// ```
///
/// [`link_backend!`]: crate::link_backend
pub struct Backend {
    kind: BackendKind,
    load: Load,
    identify: Identify,
    devices: OnceLock<Result<Vec<Device>, Unavailable>>,
}

/// An entry in the list of backends that the program was linked with.
pub struct Linked(pub &'static Backend);

inventory::collect!(Linked);

/// Adds a `static` [`Backend`](crate::backend::Backend) to those that pointer queries consult.
#[macro_export]
macro_rules! link_backend {
    ($backend:path) => {
        $crate::backend::inventory::submit!($crate::backend::Linked(&$backend));
    };
}

impl Backend {
    /// A backend that is not loaded yet.
    ///
    /// # Safety
    /// `load` gives devices of this kind, and `identify` describes their memory truly.
    pub const unsafe fn new(kind: BackendKind, load: Load, identify: Identify) -> Self {
        Self { kind, load, identify, devices: OnceLock::new() }
    }

    /// Which backend this is.
    pub fn kind(&self) -> BackendKind {
        self.kind
    }

    /// Its devices; none if it is not available.
    pub fn devices(&self) -> &[Device] {
        self.loaded().as_deref().unwrap_or_default()
    }

    /// Whether it is available, and if not, why.
    pub fn status(&self) -> BackendStatus {
        let (state, reason) = match self.loaded() {
            Ok(_) => (BackendState::Available, None),
            Err(why) => (why.state, Some(why.reason.clone())),
        };
        BackendStatus { kind: self.kind, state, reason }
    }

    /// The device with this ordinal, or an error that says why there is none.
    pub fn device(&self, ordinal: u32) -> Result<Device> {
        let id = DeviceId { backend: self.kind, ordinal };
        match self.loaded() {
            Ok(devices) => match devices.get(ordinal as usize) {
                Some(device) => Ok(device.clone()),
                None => {
                    let ids: Vec<_> = devices.iter().map(|d| d.id().to_string()).collect();
                    refuse!(Unavailable, "there is no {id}; choose from {}", ids.join(", "))
                }
            },
            Err(why) => refuse!(Unavailable, "there is no {id}: {}", why.reason),
        }
    }

    fn loaded(&self) -> &Result<Vec<Device>, Unavailable> {
        self.devices.get_or_init(|| (self.load)().map(Device::family))
    }
}

/// The backend of this kind, if the program has it.
pub(crate) fn linked(kind: BackendKind) -> Result<&'static Backend> {
    match inventory::iter::<Linked>().find(|linked| linked.0.kind == kind) {
        Some(linked) => Ok(linked.0),
        None => refuse!(Unavailable, "this program was built without Offhand's `{kind}` backend"),
    }
}

/// Devices that belong to no [`Backend`]'s list, in the order of their ordinals.
pub fn family(drivers: Vec<Box<dyn Driver>>) -> Vec<Device> {
    Device::family(drivers)
}

/// Asks every linked backend about an address that the runtime has no record of.
pub(crate) fn identify(address: usize) -> Option<(&'static Backend, PointerInfo)> {
    inventory::iter::<Linked>().find_map(|linked| Some((linked.0, (linked.0.identify)(address)?)))
}
