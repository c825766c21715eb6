//! Copies and fills: validated here, planned in `plan`, and carried out hop by hop.

mod builtin;
mod copy;
mod fill;
mod hop;
mod independent;
mod many;
mod pipeline;
mod plan;
mod staging;
mod tuning;

use std::borrow::Cow;

pub(crate) use copy::{check_disjoint, copy_and_wait};
use offhand_core::driver::Function;
use once_cell::sync::OnceCell;
use parking_lot::Mutex;
pub(crate) use staging::StagingBudget;

use crate::Stream;

/// What a device's transfers share. Each part is made when it is first needed.
#[derive(Default)]
pub(crate) struct Resources {
    image: OnceCell<Cow<'static, [u8]>>,
    kernels: OnceCell<[Function; 2]>,
    ring: staging::Ring,
    /// For blocking copies, which take one each so that none waits for another.
    idle_streams: Mutex<Vec<Stream>>,
}

impl Resources {
    pub fn forget_streams(&self) {
        self.idle_streams.lock().clear();
    }
}
