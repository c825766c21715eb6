//! What the runtime keeps for a device, and the only way to its driver.
#![allow(unsafe_code)]

use std::sync::OnceLock;

use offhand_core::driver::{Driver, Entered, Quirks};
use offhand_core::graph::Graphs;
use offhand_core::{BackendKind, Compiler, DeviceId, DeviceInfo, Error, ErrorKind};

use super::builtins::Builtins;
use super::context::Secondary;
use super::parts::Parts;
use super::peers::Peer;
use crate::process::stalls::Stall;
use crate::process::{admit_thread, exit, fork, helper, in_host_task};
use crate::{Result, trace};

pub(crate) struct DeviceState {
    pub id: DeviceId,
    /// What [`Driver::is_checking`] says.
    pub is_checking: bool,
    /// What [`Driver::allows_pooling`] says.
    pub allows_pooling: bool,
    pub quirks: Quirks,
    pub(super) driver: Box<dyn Driver>,
    pub(super) secondary: Option<Secondary>,
    /// The devices of the backend, this one among them.
    pub(super) family: OnceLock<&'static [DeviceState]>,
    /// This device's access to each of `family`.
    pub(super) peers: Box<[Peer]>,
    pub(super) builtins: Builtins,
    lost: OnceLock<Error>,
    pub(super) parts: Parts,
}

impl DeviceState {
    pub(super) fn new(driver: Box<dyn Driver>, family_size: usize) -> Self {
        fork::watch();
        Self {
            id: driver.info().id,
            is_checking: driver.is_checking(),
            allows_pooling: driver.allows_pooling(),
            quirks: driver.quirks(),
            secondary: None,
            family: OnceLock::new(),
            peers: (0..family_size).map(|_| Peer::default()).collect(),
            builtins: Builtins::default(),
            lost: OnceLock::new(),
            parts: Parts::default(),
            driver,
        }
    }

    pub fn info(&self) -> &DeviceInfo {
        self.driver.info()
    }

    pub fn graphs(&self) -> &dyn Graphs {
        self.driver.graphs()
    }

    pub fn workspace_bytes(&self) -> usize {
        self.driver.workspace_bytes()
    }

    pub fn compiler(&self) -> Result<&dyn Compiler> {
        self.driver.compiler()
    }

    /// Its id, and what tells it from `other` if that has the same id.
    #[cold]
    pub fn name_beside(&self, other: &Self) -> String {
        let id = self.id;
        match (self.is_checking, other.is_checking) {
            _ if id != other.id => id.to_string(),
            (true, false) => format!("{id} with checking on"),
            (false, true) => format!("{id} with checking off"),
            _ if self.is_secondary() || other.is_secondary() => format!("{id} in another context"),
            _ => format!("another {id} (each simulation has its own)"),
        }
    }

    /// Whether the CPU addresses all of this device's memory.
    #[inline]
    pub fn is_host(&self) -> bool {
        self.id.backend == BackendKind::Host
    }

    /// Runs one public call: refuses it where no call is allowed, and labels its error.
    #[inline(always)]
    pub fn operation<R>(&self, name: &'static str, call: impl FnOnce() -> Result<R>) -> Result<R> {
        let label = |error: Error| error.during(name).on(self.id);
        self.admit().map_err(label)?;
        let _entered = trace::enter(name, self.id).map_err(label)?;
        call().map_err(label)
    }

    #[inline(always)]
    fn admit(&self) -> Result<()> {
        if in_host_task() | fork::in_child() | self.is_lost() | exit::may_bar() {
            self.refusal()
        } else {
            Ok(())
        }
    }

    #[cold]
    fn refusal(&self) -> Result<()> {
        admit_thread()?;
        if !self.is_host() && exit::bars_this_thread() {
            self.lose(Error::new(ErrorKind::DeviceLost, "the process is exiting"));
        }
        self.check_alive()
    }

    /// The error that ended the device, if one has.
    pub fn check_alive(&self) -> Result<()> {
        self.lost.get().map_or(Ok(()), |error| Err(error.clone()))
    }

    /// Calls the driver with this device current, and puts the caller's device back afterwards.
    #[inline]
    pub fn with_driver<R>(&self, call: impl FnOnce(&dyn Driver) -> Result<R>) -> Result<R> {
        struct Leave<'a>(&'a dyn Driver, Entered);
        impl Drop for Leave<'_> {
            fn drop(&mut self) {
                // SAFETY: it matches the `enter` below, on the same thread.
                unsafe { self.0.leave(self.1) }
            }
        }

        let _call = self.secondary.as_ref().map(|context| context.calls.read_recursive());
        let visit = helper::Visit::begin(self.id.backend);
        self.admit()?;
        let result = self.driver.enter().and_then(|entered| {
            let _leave = Leave(&*self.driver, entered);
            if visit.as_ref().is_some_and(helper::Visit::is_first) {
                // SAFETY: the device is current. A driver that cannot do it is no worse for being asked.
                _ = unsafe { self.graphs().spare_captures() };
            }
            call(&*self.driver)
        });
        // An error that already names a device came from further down, and was noted there.
        result.map_err(|error| match error.kind() {
            ErrorKind::DeviceLost if error.device().is_none() => self.lose(error),
            _ => error,
        })
    }

    /// [`with_driver`](Self::with_driver), for a call that may wait for the whole device: one that
    /// frees, unpins, loads or unloads. A lookup in a module may load it. It begins once no GPU waits for the host.
    pub fn with_stalling_driver<R>(
        &self,
        call: impl FnOnce(&dyn Driver) -> Result<R>,
    ) -> Result<R> {
        let _stall = (!self.is_host() && !self.is_lost()).then(Stall::begin).transpose()?;
        self.with_driver(call)
    }

    /// Ends the device. Returns the first error that did so.
    #[cold]
    pub fn lose(&self, cause: Error) -> Error {
        let first = self.lost.get_or_init(|| match cause.kind() {
            ErrorKind::DeviceLost => cause.on(self.id),
            _ => Error::new(ErrorKind::DeviceLost, cause.message()).on(self.id),
        });
        first.clone()
    }

    #[inline]
    pub fn is_lost(&self) -> bool {
        self.lost.get().is_some()
    }
}

impl PartialEq for DeviceState {
    fn eq(&self, other: &Self) -> bool {
        std::ptr::eq(self, other)
    }
}
