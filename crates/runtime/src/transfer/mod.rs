//! Copies and fills: validated here, planned in `plan`, and carried out hop by hop.

mod allocate;
mod builtin;
mod copy;
mod download;
mod fill;
mod hop;
mod independent;
mod many;
mod methods;
mod pipeline;
mod plan;
mod run;
mod staging;
mod tuning;

pub use allocate::Allocation;
pub(crate) use copy::{check_disjoint, copy_and_wait};
pub use download::Download;
use parking_lot::Mutex;

use crate::Stream;
use crate::device::{Berth, DeviceState, Part};

/// What a device's blocking copies share.
#[derive(Default)]
struct Resources {
    ring: staging::Ring,
    /// Each copy takes one, so that none waits for another.
    idle_streams: Mutex<Vec<Stream>>,
}

// SAFETY: the berth is named for it.
#[allow(unsafe_code)]
unsafe impl Part for Resources {
    const BERTH: Berth = Berth::Transfers;

    fn new(_: &DeviceState) -> Self {
        Self::default()
    }
}

impl DeviceState {
    pub fn forget_idle_streams(&self) {
        self.part::<Resources>().idle_streams.lock().clear();
    }
}
