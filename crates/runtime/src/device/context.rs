//! Devices that work in a context of the program's own.
//!
//! Streams, events, modules and memory belong to a context, so each such context gets a state of
//! its own, with the id of the device that it is on.
#![allow(unsafe_code)]

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, Ordering};

use offhand_core::native::{Native, RawContext};
use offhand_core::{BackendKind, Error, ErrorKind, refuse};
use parking_lot::{Mutex, RwLock};

use super::DeviceState;
use crate::Result;
use crate::handle::Ownership;

/// The contexts that are adopted and not released, by the driver's id.
static ADOPTED: Mutex<BTreeMap<(BackendKind, u64), &'static DeviceState>> =
    Mutex::new(BTreeMap::new());

/// A context that is not its device's primary one.
pub(super) struct Secondary {
    id: u64,
    ownership: Mutex<Ownership>,
    /// Shared by each call of the driver, so that none is under way when the context is given back.
    pub calls: RwLock<()>,
    released: AtomicBool,
}

impl DeviceState {
    /// The driver's side of sharing handles. Its calls that need the device current are made inside
    /// [`with_driver`](Self::with_driver).
    pub fn native(&self) -> Result<&dyn Native> {
        match self.driver.native() {
            Some(native) => Ok(native),
            None => refuse!(Unsupported, "the {} backend has no native handles", self.id.backend),
        }
    }

    /// Whether it works in a context that is not its device's primary one.
    #[inline]
    pub fn is_secondary(&self) -> bool {
        self.secondary.is_some()
    }

    /// Whether its context has been given back, which all of its work was done before.
    pub fn is_released(&self) -> bool {
        self.secondary.as_ref().is_some_and(|context| context.released.load(Ordering::Acquire))
    }

    /// The state for a context of any device of this one's backend. This one is a primary state.
    ///
    /// # Safety
    /// The context is alive until it is released.
    pub unsafe fn of_context(&self, context: RawContext) -> Result<&'static Self> {
        // SAFETY: the caller's promise.
        let home = unsafe { self.native()?.home(context) }?;
        let primary = &self.family.get().copied().unwrap_or_default()[home.ordinal as usize];
        let Some(id) = home.secondary_id else { return Ok(primary) };
        let native = primary.native()?;
        Ok(*ADOPTED.lock().entry((self.id.backend, id)).or_insert_with(|| {
            // SAFETY: the context is on that device, and the caller's promise.
            let mut state = Self::new(unsafe { native.in_context(context) }, self.peers.len());
            let (ownership, calls, released) = Default::default();
            state.secondary = Some(Secondary { id, ownership, calls, released });
            Box::leak(Box::new(state))
        }))
    }

    /// The state whose context holds foreign memory on this device: this one, unless the program
    /// has adopted that context.
    pub fn owner_of(&'static self, address: usize) -> &'static Self {
        let adopted: Vec<_> =
            ADOPTED.lock().values().copied().filter(|s| s.id == self.id).collect();
        let owns = |state: &&Self| {
            let context = state.native().map(|n| (n.context().ok(), n.context_of_memory(address)));
            context.is_ok_and(|(own, holder)| own == holder)
        };
        adopted.into_iter().find(owns).unwrap_or(self)
    }

    /// Takes over what its context was handed over with.
    pub fn own_context(&self, ownership: Ownership) -> Result<()> {
        match (&self.secondary, ownership) {
            (None, Ownership::Driver) => {
                refuse!(InvalidArgument, "a primary context is shared, and cannot be handed over")
            }
            (None, _) | (_, Ownership::Borrowed) => {}
            (Some(context), ownership) => {
                let mut held = context.ownership.lock();
                if matches!(*held, Ownership::Borrowed) {
                    *held = ownership;
                }
            }
        }
        Ok(())
    }

    /// Gives its context back, if that is not a primary one.
    ///
    /// # Safety
    /// All the work in the context is done, and no call on this device is under way.
    pub unsafe fn give_back_context(&self) -> Result<()> {
        let (Some(context), native) = (&self.secondary, self.native()?) else { return Ok(()) };
        let calls = context.calls.write();
        context.released.store(true, Ordering::Release);
        self.lose(Error::new(ErrorKind::DeviceLost, "its context has been released"));
        drop(calls);
        ADOPTED.lock().remove(&(self.id.backend, context.id));
        let ownership = std::mem::take(&mut *context.ownership.lock());
        // SAFETY: the context was handed over, and no call can enter it again.
        ownership.release(|| unsafe { native.destroy_context() })
    }
}
