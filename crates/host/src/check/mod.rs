//! Checking mode, and simulated devices.
//!
//! In the warp form, `offhand-warp` puts probes in a kernel and judges them, and [`findings`] tells
//! what it found. In the plain form, a kernel is compiled with a call before each access to memory
//! ([`instrument`]), which asks a [`watch`] whether the launch may touch that address. Its blocks and
//! threads run one at a time, in an order that the seed decides ([`shuffle`]).
#![allow(unsafe_code)]

mod delays;
mod faults;
mod findings;
mod image;
pub(crate) mod instrument;
mod launch;
mod leaks;
mod memory;
mod report;
pub(crate) mod shuffle;
mod simulation;
mod watch;

use std::collections::HashMap;
use std::ffi::CStr;
use std::hash::{BuildHasher, RandomState};
use std::io::Write;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Once};

use offhand_core::driver::{Function, LaunchRequest, RawFunction, RawModule};
use offhand_core::{Result, refuse};
use parking_lot::Mutex;

pub(crate) use delays::Delays;
pub use faults::Fault;
pub(crate) use faults::Faults;
use findings::Origin;
use image::Image;
pub(crate) use launch::CheckedLaunch;
pub(crate) use memory::{HEAP, add_buffer, add_to_heap, forget_buffer, poison};
use shuffle::Shuffle;
pub use simulation::Simulation;

use crate::kernel;

const SWITCH_VARIABLE: &str = "OFFHAND_CHECK";
const SEED_VARIABLE: &str = "OFFHAND_CHECK_SEED";

/// The least distance from the end of a buffer or a variable to whatever comes next.
pub(crate) const GAP_BYTES: usize = 4096;

/// The seed, if the environment turns checking on. The first call announces it.
pub(crate) fn seed_from_environment() -> Result<Option<u64>> {
    static SEED: once_cell::sync::OnceCell<Option<u64>> = once_cell::sync::OnceCell::new();
    let read = |name| std::env::var_os(name).unwrap_or_default().to_string_lossy().into_owned();
    let seed = SEED.get_or_try_init(|| {
        match read(SWITCH_VARIABLE).trim() {
            "" | "0" => return Ok(None),
            "1" => {}
            text => refuse!(InvalidArgument, "{SWITCH_VARIABLE} is {text:?}; set it to 0 or 1"),
        }
        let seed = match read(SEED_VARIABLE).trim() {
            "" => RandomState::new().hash_one(()) >> 32,
            text => match text.parse() {
                Ok(seed) => seed,
                Err(_) => refuse!(
                    InvalidArgument,
                    "{SEED_VARIABLE} is {text:?}; set it to a whole number below 2^64"
                ),
            },
        };
        say(&format!("checking on the host; to replay, set {SEED_VARIABLE}={seed}"));
        leaks::list_at_exit();
        Ok(Some(seed))
    });
    seed.copied()
}

fn say(message: &str) {
    _ = std::io::stderr().write_all(format!("offhand: {message}\n").as_bytes());
}

/// Checking mode's state for one device.
pub(crate) struct Checker {
    seed: u64,
    /// Whether reports also go to stderr, for a program that would not look at its streams.
    is_loud: bool,
    streams: AtomicU64,
    images: Mutex<HashMap<RawModule, Arc<Loaded>>>,
    kernels: Mutex<HashMap<RawFunction, Kernel>>,
}

/// What the checker keeps of a module.
enum Loaded {
    Plain(Image),
    Warp(Box<Origin>),
}

struct Kernel {
    image: Arc<Loaded>,
    symbol: String,
    /// Each kernel has its own, so that its orders do not depend on what other threads launch.
    shuffle: Shuffle,
}

impl Checker {
    pub fn new(seed: u64, is_loud: bool) -> Self {
        let (streams, images, kernels) = Default::default();
        Self { seed, is_loud, streams, images, kernels }
    }

    /// For a new stream.
    pub fn delays(&self) -> Delays {
        Delays::new(Shuffle::new(self.seed).branch(self.streams.fetch_add(1, Ordering::Relaxed)))
    }

    /// # Safety
    /// As for [`kernel::load`].
    pub unsafe fn load(&self, bytes: &[u8]) -> Result<RawModule> {
        if !bytes.starts_with(&object::elf::ELFMAG) {
            let (origin, module) = (Origin::of(bytes)?, kernel::load_checked(bytes)?);
            self.images.lock().insert(module, Arc::new(Loaded::Warp(origin.into())));
            return Ok(module);
        }
        // SAFETY: the caller's promise.
        let module = unsafe { kernel::load(bytes) }?;
        // SAFETY: the module is loaded from these bytes, and nothing else has its handle yet.
        unsafe {
            let image = Image::attach(module, bytes).inspect_err(|_| _ = kernel::unload(module))?;
            self.images.lock().insert(module, Arc::new(Loaded::Plain(image)));
        }
        static NOTICE: Once = Once::new();
        NOTICE.call_once(|| {
            say(&format!("only bounds, alignment and barriers are checked, in the {}; races, unwritten values and masks need clang", kernel::why_plain()));
        });
        Ok(module)
    }

    pub fn forget(&self, module: RawModule) {
        if let Some(image) = self.images.lock().remove(&module) {
            self.kernels.lock().retain(|_, kernel| !Arc::ptr_eq(&kernel.image, &image));
        }
    }

    /// # Safety
    /// The module is from [`load`](Self::load), and still loaded.
    pub unsafe fn function(&self, module: RawModule, symbol: &CStr) -> Result<Function> {
        // SAFETY: the caller's promise.
        let function = unsafe { kernel::function(module, symbol) }?;
        let image = self.images.lock()[&module].clone();
        let name = symbol.to_bytes().iter();
        let shuffle = name.fold(Shuffle::new(self.seed), |mut s, &byte| s.branch(byte.into()));
        let symbol = symbol.to_string_lossy().into_owned();
        self.kernels.lock().entry(function.raw).or_insert(Kernel { image, symbol, shuffle });
        Ok(function)
    }

    /// # Safety
    /// As for [`kernel::Launch::new`].
    pub unsafe fn launch(
        &self,
        request: &LaunchRequest<'_>,
        is_cooperative: bool,
    ) -> Result<CheckedLaunch> {
        // SAFETY: the caller's promise.
        let launch = unsafe { kernel::Launch::new(request) }?.cooperative(is_cooperative);
        let (mut kernels, blocks) =
            (self.kernels.lock(), request.grid.map(u64::from).iter().product::<u64>());
        let (Some(kernel), Some(declared)) = (kernels.get_mut(&request.function), request.declared)
        else {
            refuse!(Unsupported, "the launch does not say what memory it uses");
        };
        if launch.sites().is_some() && blocks > u32::MAX.into() {
            refuse!(
                Unsupported,
                "the grid has {blocks} blocks, and checking takes at most {}",
                u32::MAX
            );
        }
        Ok(CheckedLaunch {
            launch,
            declared: declared.clone(),
            module: kernel.image.clone(),
            symbol: kernel.symbol.clone(),
            arguments: request.arguments.to_vec(),
            offsets: request.offsets.to_vec(),
            shared_bytes: request.shared_bytes as usize,
            grid: request.grid,
            block: request.block,
            shuffle: Mutex::new(kernel.shuffle.branch(0)),
            seed: self.seed,
            is_loud: self.is_loud,
        })
    }
}
