//! What the fake drivers and their controls say to each other. It travels as JSON, because the two
//! sides are separate binaries. Tests use the `offhand-fake` crate.

use std::path::PathBuf;
use std::time::Duration;

use serde::{Deserialize, Serialize};

/// The environment variable that holds a process's [`Machine`].
pub const MACHINE_VARIABLE: &str = "OFFHAND_FAKE_MACHINE";

/// The exit status of a process that ends with a violation on record.
pub const VIOLATION_STATUS: i32 = 70;

/// The number of GPUs of each vendor.
pub const DEVICES: usize = 3;

/// Whose driver is imitated.
///
/// ```
/// # use offhand_fake_protocol::Vendor;
/// assert_eq!(Vendor::Rocm.device(1), "rocm:1");
/// assert_eq!(Vendor::Cuda.pick("cuInit", "hipInit"), "cuInit");
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Vendor {
    /// The CUDA driver and NVRTC.
    Cuda,
    /// HIP, HSA and hipRTC.
    Rocm,
}

impl Vendor {
    /// Both vendors.
    pub const ALL: [Self; 2] = [Self::Cuda, Self::Rocm];

    /// The one of two values that belongs to this vendor.
    pub fn pick<T>(self, cuda: T, rocm: T) -> T {
        match self {
            Self::Cuda => cuda,
            Self::Rocm => rocm,
        }
    }

    /// The name of Offhand's backend for it.
    pub fn name(self) -> &'static str {
        self.pick("cuda", "rocm")
    }

    /// Offhand's name for one of its devices.
    pub fn device(self, ordinal: usize) -> String {
        format!("{}:{ordinal}", self.name())
    }
}

/// What is fixed when a process starts.
///
/// ```
/// # use offhand_fake_protocol::{Machine, Vendor};
/// assert_eq!(Machine::default().major_version(Vendor::Rocm), 7);
/// ```
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Machine {
    /// What the driver gives as its version, if not CUDA 13.0 or HIP 7.2.
    pub version: Option<i32>,
    /// The code with which initialisation fails.
    pub init_error: Option<i32>,
    /// How long the driver may stand still before that is a hang, if not 20 seconds.
    pub patience: Option<Duration>,
    /// The folder in which processes share compiled kernels.
    pub kernel_cache: PathBuf,
}

impl Machine {
    /// The driver's version, in the vendor's own encoding.
    pub fn version(&self, vendor: Vendor) -> i32 {
        self.version.unwrap_or(vendor.pick(13_000, 70_253_211))
    }

    /// How long the driver may stand still, with a caller blocked, before that is a hang.
    pub fn patience(&self) -> Duration {
        self.patience.unwrap_or(Duration::from_secs(20))
    }

    /// The first number of that version.
    pub fn major_version(&self, vendor: Vendor) -> i32 {
        self.version(vendor) / vendor.pick(1_000, 10_000_000)
    }
}

/// What has been created and not yet destroyed.
///
/// ```
/// assert_eq!(offhand_fake_protocol::Live::default().streams, 0);
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Live {
    /// Device, pinned and managed allocations, registered ranges and open IPC handles.
    pub allocations: usize,
    /// Those of the allocations that are HIP's signal memory, of eight bytes each.
    pub signals: usize,
    /// The size of the device allocations, for each device.
    pub device_bytes: [usize; DEVICES],
    /// The size of the pinned allocations.
    pub pinned_bytes: usize,
    /// Streams.
    pub streams: usize,
    /// Events.
    pub events: usize,
    /// Graphs, and executable graphs.
    pub graphs: usize,
    /// Modules.
    pub modules: usize,
}

/// Something that a driver allows, and that a real one makes its caller pay for.
///
/// ```
/// let _ = offhand_fake_protocol::Waste::SpinningWait;
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Waste {
    /// A wait for an unfinished event that was not made for sleeping. It burns a core.
    SpinningWait,
    /// A pitched copy on HIP with a pitch that is no multiple of 4. It goes a row at a time.
    CopyByRows,
    /// An export of less than whole 2 MiB blocks. The other process sees the rest of them too.
    SharedNeighbours,
}

/// A message to a fake driver. `offhand_fake::Control` documents each, in the method of its name.
///
/// ```
/// let _ = offhand_fake_protocol::Request::Lose { device: 0, code: 700 };
/// ```
#[derive(Debug, Serialize, Deserialize)]
#[expect(missing_docs, reason = "the methods that send them carry the documentation")]
pub enum Request {
    TakeCalls,
    Live,
    TakeViolations,
    TakeWaste,
    HoldsOutput,
    Fail { symbol: Option<String>, skip: u64, code: i32 },
    Ignore(String),
    CancelFailures,
    SetMemory { device: usize, bytes: usize },
    SetFreesBlock(bool),
    Lose { device: usize, code: i32 },
    ShutDown,
}
