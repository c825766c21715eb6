//! Names and descriptions of backends and devices.

use std::fmt;
use std::str::FromStr;

use crate::{Error, refuse};

/// A family of devices that one driver serves.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
#[non_exhaustive]
pub enum BackendKind {
    /// NVIDIA GPUs, through the CUDA driver API.
    Cuda,
    /// AMD GPUs, through HIP and HSA.
    Rocm,
    /// The CPU.
    Host,
}

impl BackendKind {
    /// Every backend, GPUs first.
    pub const ALL: [Self; 3] = [Self::Cuda, Self::Rocm, Self::Host];

    /// The name in device ids, which is also the name of the backend's cargo feature.
    pub const fn name(self) -> &'static str {
        match self {
            Self::Cuda => "cuda",
            Self::Rocm => "rocm",
            Self::Host => "host",
        }
    }
}

impl fmt::Display for BackendKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

impl FromStr for BackendKind {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self, Error> {
        match Self::ALL.into_iter().find(|backend| backend.name().eq_ignore_ascii_case(name)) {
            Some(backend) => Ok(backend),
            None => refuse!(InvalidArgument, "{name:?} is not a backend; write cuda, rocm or host"),
        }
    }
}

/// Whether a backend has devices to offer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum BackendState {
    /// It has at least one working device.
    Available,
    /// The machine has no such device.
    Absent,
    /// The machine seems to have such a device, but its driver is missing, too old or broken.
    Unusable,
}

/// One backend's state, and the reason for it.
#[derive(Clone, Debug)]
pub struct BackendStatus {
    /// Which backend.
    pub kind: BackendKind,
    /// Whether it can be used.
    pub state: BackendState,
    /// Why it cannot: what was tried and what to do. `None` when it is available.
    pub reason: Option<String>,
}

/// A device's name: its backend and its position there.
///
/// ```
/// use offhand_core::{BackendKind, DeviceId};
///
/// let id: DeviceId = "cuda:1".parse()?;
/// assert_eq!((id.backend, id.ordinal), (BackendKind::Cuda, 1));
/// assert_eq!("host".parse::<DeviceId>()?.to_string(), "host:0");
/// # Ok::<(), offhand_core::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct DeviceId {
    /// The backend that serves it.
    pub backend: BackendKind,
    /// The driver's number for it.
    pub ordinal: u32,
}

impl fmt::Display for DeviceId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&format!("{}:{}", self.backend, self.ordinal))
    }
}

impl FromStr for DeviceId {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let (name, ordinal) = text.trim().split_once(':').unwrap_or((text.trim(), "0"));
        let (Ok(backend), Ok(ordinal)) = (name.parse(), ordinal.parse()) else {
            refuse!(
                InvalidArgument,
                "{text:?} is not a device id; write cuda, rocm or host, then :N for any but the first"
            );
        };
        Ok(Self { backend, ordinal })
    }
}

/// What a device is.
#[derive(Clone, Debug)]
pub struct DeviceInfo {
    /// Its id.
    pub id: DeviceId,
    /// Its product name.
    pub name: String,
    /// Its maker.
    pub vendor: String,
    /// What its kernels are compiled for: `sm_90`, `gfx942:sramecc+:xnack-`, `x86_64`.
    pub architecture: String,
    /// Its PCI address as `dddd:bb:dd.f`, if it is on that bus.
    pub pci_address: Option<String>,
    /// Its UUID as the vendor's tools print it, if it has one.
    pub uuid: Option<String>,
    /// The size of its memory.
    pub memory_bytes: usize,
    /// Multiprocessors, compute units or cores.
    pub compute_units: u32,
    /// The largest launch that it takes.
    pub limits: Limits,
}

/// The largest launch that a device takes. Triples are `[x, y, z]`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Limits {
    /// Threads in one block.
    pub threads_per_block: u32,
    /// Threads along each axis of a block.
    pub block: [u32; 3],
    /// Blocks along each axis of a grid.
    pub grid: [u32; 3],
    /// Grid times block along any one axis.
    pub threads_per_axis: u64,
    /// Shared memory that any kernel may use in one block.
    pub shared_bytes: usize,
    /// Shared memory that a kernel may use in one block once it has opted in.
    pub shared_bytes_opt_in: usize,
    /// Threads that the hardware runs in step.
    pub warp_size: u32,
}

/// How urgent a stream's work is, beside that of the device's other streams.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Priority {
    /// The lowest that the device offers.
    Low,
    /// The device's default.
    #[default]
    Normal,
    /// The highest that the device offers.
    High,
}
