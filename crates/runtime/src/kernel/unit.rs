//! One loaded image, and the kernels in it.
#![allow(unsafe_code)]

use std::ffi::CString;
use std::fmt;
use std::ops::Range;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Weak};

use offhand_compile::signature::split_parameters;
use offhand_core::driver::{Function, RawFunction, RawModule};
use offhand_core::layout::Region;
use offhand_core::{ErrorKind, Form, refuse};
use once_cell::sync::OnceCell;
use parking_lot::RwLock;

use super::arguments::Uses;
use super::closure::Closure;
use super::geometry::MOST_CHOSEN_THREADS;
use super::{Parameter, Passing};
use crate::device::DeviceState;
use crate::handle::Ownership;
use crate::memory::{SharedStorage, Storage, Use};
use crate::order::Mode;
use crate::process::run_as_task;
use crate::stream::GrowingUses;
use crate::{Device, Result};

/// A loaded image. It is unloaded once no handle and no queued work needs it.
#[derive(Clone)]
pub(super) struct Unit {
    pub raw: RawModule,
    /// Holds its variables at their own addresses, and an imaginary byte at 0 that every launch reads.
    /// One at 1 stands for the variables that the driver cannot find, such as a function's.
    pub storage: SharedStorage,
    variables: Arc<Variables>,
}

/// The variables that launches are ordered on.
#[derive(Default)]
struct Variables {
    /// Spares the launches of most units the lock.
    any: AtomicBool,
    list: RwLock<Vec<Tracked>>,
}

struct Tracked {
    range: Range<usize>,
    mode: Mode,
    /// Alive while Rust has a handle to it.
    claim: Weak<()>,
}

/// What a launch must give a kernel.
pub(super) struct Interface {
    pub parameters: Vec<Parameter>,
    /// The only block that it can run with.
    pub required_block: Option<[u32; 3]>,
    /// It calls `grid.sync()`.
    pub waits_for_grid: bool,
}

impl From<Vec<Parameter>> for Interface {
    fn from(parameters: Vec<Parameter>) -> Self {
        Self { parameters, required_block: None, waits_for_grid: false }
    }
}

/// What a launch uses of the unit, which keeps it loaded.
impl GrowingUses for Unit {
    #[inline]
    fn declare<'a>(&'a self, uses: &mut Uses<'a>) {
        let used = |range, mode| Use { storage: &self.storage, region: Region::dense(range), mode };
        uses.push(used(0..1, Mode::Read));
        if self.variables.any.load(Ordering::Acquire) {
            uses.extend(
                self.variables.list.read().iter().map(|it| used(it.range.clone(), it.mode)),
            );
        }
    }
}

impl Unit {
    /// Loads a well-formed image.
    pub fn load(device: &'static DeviceState, image: &[u8]) -> Result<Self> {
        device.expect_kernels()?;
        // SAFETY: the image is well formed.
        let raw = device.with_stalling_driver(|driver| unsafe { driver.load_module(image) })?;
        Ok(Self::over(device, raw, Ownership::Driver))
    }

    /// The unit of a module that is loaded.
    pub fn over(device: &'static DeviceState, raw: RawModule, ownership: Ownership) -> Self {
        // SAFETY: the storage is released after the last handle and the last launch.
        let unload =
            move || device.with_stalling_driver(|driver| unsafe { driver.unload_module(raw) });
        Self::new(device, raw, move || _ = ownership.release(unload))
    }

    fn new(
        device: &'static DeviceState,
        raw: RawModule,
        unload: impl FnOnce() + Send + 'static,
    ) -> Self {
        let storage = Storage::stand_in(device, Box::new(unload));
        Self { raw, storage, variables: Arc::default() }
    }

    /// Finds a variable, and has every later launch declare it.
    pub fn track_variable(&self, symbol: &str, mode: Mode) -> Result<Range<usize>> {
        let (device, symbol) = (self.storage.device, c_string(symbol)?);
        // SAFETY: `self` keeps the module loaded.
        let block =
            device.with_stalling_driver(|driver| unsafe { driver.variable(self.raw, &symbol) })?;
        let range = block.address..block.address + block.bytes;
        if range.is_empty() {
            refuse!(NotFound, "the variable {symbol:?} has no bytes");
        }
        let is_known = |list: &[Tracked]| list.iter().any(|known| known.range == range);
        if !is_known(&self.variables.list.read()) {
            // The launches so far did not declare it.
            self.storage.settle_for_caller(|| Region::dense(0..1), Mode::Patch)?;
            let mut list = self.variables.list.write();
            if !is_known(&list) {
                list.push(Tracked { range: range.clone(), mode, claim: Weak::new() });
            }
            self.variables.any.store(true, Ordering::Release);
        }
        Ok(range)
    }

    /// Has every launch declare that it may write these variables. None may have been queued.
    pub fn track_written(&self, symbols: &[&str]) -> Result<()> {
        let mut has_hidden = false;
        for symbol in symbols {
            match self.track_variable(symbol, Mode::Update) {
                Err(error) if error.kind() == ErrorKind::NotFound => has_hidden = true,
                result => _ = result?,
            }
        }
        if has_hidden {
            let stand_in = Tracked { range: 1..2, mode: Mode::Update, claim: Weak::new() };
            self.variables.list.write().push(stand_in);
            self.variables.any.store(true, Ordering::Release);
        }
        Ok(())
    }

    /// The sole right to a tracked variable. `None` if someone has it.
    pub fn claim_variable(&self, range: &Range<usize>) -> Option<Arc<()>> {
        let mut list = self.variables.list.write();
        let free = list.iter_mut().find(|it| it.range == *range && it.claim.strong_count() == 0)?;
        // Pairs with the drop of the last claim, whose holder's writes come first.
        std::sync::atomic::fence(Ordering::Acquire);
        let claim = Arc::new(());
        free.claim = Arc::downgrade(&claim);
        Some(claim)
    }

    /// The kernel with a symbol, which messages call `name`.
    pub fn kernel(&self, name: &str, symbol: &str, interface: Interface) -> Result<Kernel> {
        let (device, symbol) = (self.storage.device, c_string(symbol)?);
        // SAFETY: `self` keeps the module loaded.
        let (function, form) = device.with_stalling_driver(|driver| unsafe {
            driver.function(self.raw, &symbol).map(|found| (found, driver.form(found.raw)))
        })?;
        // SAFETY: as above.
        let cluster = device.with_driver(|driver| unsafe {
            driver.scheduler().map_or(Ok(None), |it| it.required_cluster(function.raw))
        })?;
        // SAFETY: as above.
        let threads = unsafe { device.preferred_threads(&function) }?;
        Ok(self.assemble(name, function, form, None, (cluster, threads), interface))
    }

    /// A closure as a kernel with the device's limits, in a unit that no driver knows.
    pub fn closure(
        device: &'static DeviceState,
        name: &str,
        closure: Closure,
        parameters: Vec<Parameter>,
    ) -> Kernel {
        // Its captures may panic as they drop, so a stream's thread never has the last hold.
        let last_hold = closure.clone();
        let unit = Self::new(device, RawModule(0), || {
            _ = run_as_task(ErrorKind::TaskPanicked, || drop(last_hold))
        });
        let threads_per_block = device.info().limits.threads_per_block;
        let function = Function { raw: RawFunction(0), threads_per_block, static_shared_bytes: 0 };
        let blocks = (None, MOST_CHOSEN_THREADS);
        unit.assemble(name, function, Form::Closure, Some(closure), blocks, parameters.into())
    }

    fn assemble(
        &self,
        name: &str,
        function: Function,
        form: Form,
        closure: Option<Closure>,
        (required_cluster, preferred_threads): (Option<[u32; 3]>, u32),
        Interface { parameters, required_block, waits_for_grid }: Interface,
    ) -> Kernel {
        let mut argument_bytes = 0usize;
        let offsets = parameters.iter().map(|parameter| {
            let by_value = parameter.passing == Passing::Value;
            let alignment = if by_value { parameter.alignment } else { align_of::<usize>() };
            let offset = argument_bytes.next_multiple_of(alignment);
            argument_bytes = offset + parameter.bytes();
            offset as u32
        });
        Kernel(Arc::new(Details {
            name: name.to_owned(),
            unit: self.clone(),
            offsets: offsets.collect(),
            opted_in: OnceCell::new(),
            function,
            form,
            closure,
            required_block,
            required_cluster,
            waits_for_grid,
            preferred_threads,
            parameters,
            argument_bytes,
        }))
    }
}

fn c_string(symbol: &str) -> Result<CString> {
    CString::new(symbol)
        .or_else(|_| refuse!(InvalidArgument, "the name {symbol:?} has a NUL in it"))
}

/// A kernel that is ready to launch on one device. Clones name the same kernel.
///
/// ```
/// # let device = offhand_host::devices().remove(0);
/// let source = "__global__ void __launch_bounds__(128) k(int*) {}";
/// let kernel = device.compile(source)?.kernel("k")?;
/// assert_eq!((kernel.name(), kernel.threads_per_block()), ("k", 128));
/// # Ok::<(), offhand_host::Error>(())
/// ```
#[derive(Clone)]
#[doc(alias = "CUfunction", alias = "hipFunction_t")]
pub struct Kernel(pub(super) Arc<Details>);

pub(super) struct Details {
    pub name: String,
    pub unit: Unit,
    pub function: Function,
    pub form: Form,
    /// Runs in place of `function`, which then has only the limits.
    pub closure: Option<Closure>,
    pub required_block: Option<[u32; 3]>,
    pub required_cluster: Option<[u32; 3]>,
    pub waits_for_grid: bool,
    /// The block that keeps the most of its threads resident.
    pub preferred_threads: u32,
    pub parameters: Vec<Parameter>,
    /// Where each argument goes, laid out as in a C struct.
    pub offsets: Vec<u32>,
    pub argument_bytes: usize,
    /// The driver allows it all the shared memory that the device has.
    pub opted_in: OnceCell<()>,
}

impl Kernel {
    /// The name that it was asked for by.
    pub fn name(&self) -> &str {
        &self.0.name
    }

    /// The device that it runs on.
    pub fn device(&self) -> Device {
        Device(self.0.unit.storage.device)
    }

    /// How it runs, and on the CPU, why.
    pub fn form(&self) -> &Form {
        &self.0.form
    }

    /// Its parameters, in order.
    pub fn parameters(&self) -> &[Parameter] {
        &self.0.parameters
    }

    /// The largest block that it can run.
    pub fn threads_per_block(&self) -> u32 {
        self.0.function.threads_per_block
    }

    /// The shared memory that it declares with a size.
    pub fn static_shared_bytes(&self) -> usize {
        self.0.function.static_shared_bytes
    }

    /// Accepts what failed launches left in its module's variables. Until then, or until those are
    /// overwritten, the module's launches fail with the same error. It covers only the launches
    /// that have ended, so synchronize their streams first.
    pub fn accept_variables(&self) {
        self.0.unit.storage.renew(&Region::dense(0..usize::MAX));
    }
}

/// Shows the declaration: `saxpy(float, const float*, float*, unsigned int)`.
impl fmt::Display for Kernel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let types: Vec<_> = self.parameters().iter().map(|p| p.type_name.as_str()).collect();
        write!(f, "{}({})", split_parameters(self.name()).0, types.join(", "))
    }
}

impl fmt::Debug for Kernel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Kernel({self} on {})", self.device().id())
    }
}
