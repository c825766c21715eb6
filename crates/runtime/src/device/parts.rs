//! What the modules above keep for each device. Each part is made when it is first needed.
#![allow(unsafe_code)]

use std::any::Any;
use std::sync::OnceLock;

use super::DeviceState;

/// The place of one [`Part`].
pub(crate) enum Berth {
    Events,
    Pool,
    Strangers,
    Transfers,
}

/// # Safety
/// No other type has its berth.
pub(crate) unsafe trait Part: Any + Send + Sync {
    const BERTH: Berth;

    fn new(device: &DeviceState) -> Self;
}

#[derive(Default)]
pub(super) struct Parts([OnceLock<Box<dyn Any + Send + Sync>>; Berth::Transfers as usize + 1]);

impl DeviceState {
    #[inline(always)]
    pub fn part<T: Part>(&self) -> &T {
        let part = &**self.parts.0[T::BERTH as usize].get_or_init(|| Box::new(T::new(self)));
        debug_assert!(part.is::<T>());
        // SAFETY: only a `T` is ever put there. Checking would add a call to each allocation.
        unsafe { &*std::ptr::from_ref(part).cast() }
    }
}
