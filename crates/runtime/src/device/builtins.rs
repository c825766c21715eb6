//! Loads the kernels of `builtin.cu`, at a time when that cannot deadlock.
//!
//! A load waits for its device. So it comes before the first thing that may keep the device waiting
//! for the caller: a module, whose kernels may poll, or a hold.
#![allow(unsafe_code)]

use std::borrow::Cow;
use std::ffi::CStr;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicUsize, Ordering};

use offhand_compile::cache;
use offhand_core::driver::{Driver, Function};
use offhand_core::{CompileRequest, ErrorKind, Result};
use once_cell::sync::OnceCell;
use parking_lot::Mutex;

use super::DeviceState;
use crate::process::stalls::{Stall, is_any_held};

const NAMES: [&CStr; 2] = [c"offhand_copy_strided", c"offhand_copy_pieces"];

#[derive(Default)]
pub(super) struct Builtins {
    image: OnceCell<Cow<'static, [u8]>>,
    kernels: OnceCell<[Function; 2]>,
    has_streams: OnceLock<()>,
}

/// The GPUs that have had a stream, and have not been asked to load the built-in kernels.
static UNPREPARED: Mutex<Vec<&'static DeviceState>> = Mutex::new(Vec::new());

/// The threads that may be about to begin a hold. It rises only with `UNPREPARED` locked.
static EXPECTING: AtomicUsize = AtomicUsize::new(0);

/// While it lives, a device that gets its first stream loads the kernels at once.
pub(crate) struct Expecting(());

impl Drop for Expecting {
    fn drop(&mut self) {
        EXPECTING.fetch_sub(1, Ordering::Release);
    }
}

/// Who loads a device's built-in kernels.
#[derive(Clone, Copy)]
enum Loader {
    Any,
    /// The device has had no stream, so none of its work is behind a hold.
    FirstStream,
    /// It has a [`Stall`] already.
    FirstModule,
}

/// Comes before a hold. Any copy may need the built-in kernels, and none can be loaded behind one.
/// A load waits for its device, so unless that `will_drain`, only queued copies get theirs.
pub(crate) fn expect_holds(will_drain: impl FnOnce() -> bool) -> Expecting {
    let mut unprepared = UNPREPARED.lock();
    unprepared.retain(|device| device.loaded_builtins().is_none());
    if !unprepared.is_empty() && !is_any_held() {
        let will_drain = will_drain();
        let due = unprepared.extract_if(.., |device| will_drain || device.awaits_builtins());
        due.for_each(|device| device.preload_builtins(Loader::Any));
    }
    EXPECTING.fetch_add(1, Ordering::Relaxed);
    Expecting(())
}

impl DeviceState {
    /// Comes before each of its streams.
    pub fn expect_streams(&'static self) {
        if self.is_host() {
            return;
        }
        self.builtins.has_streams.get_or_init(|| {
            let mut unprepared = UNPREPARED.lock();
            if EXPECTING.load(Ordering::Acquire) != 0 || is_any_held() {
                drop(unprepared);
                self.preload_builtins(Loader::FirstStream);
            } else {
                unprepared.push(self);
            }
        });
    }

    /// Comes before each of its modules.
    pub fn expect_kernels(&self) -> Result<()> {
        // The module may need no compiler, where the built-in kernels do. Only copies report that.
        if self.is_host() || self.loaded_builtins().is_some() || self.builtin_image().is_err() {
            return Ok(());
        }
        // Holds are waited out before the load is claimed. Otherwise the device's first stream would
        // wait for this load, and so for a hold that may be waiting for that stream's thread.
        let _stall = (!self.is_lost()).then(Stall::begin).transpose()?;
        self.load_builtins(Loader::FirstModule).map(drop).or_else(|error| match error.kind() {
            ErrorKind::Unavailable | ErrorKind::InvalidImage => Ok(()),
            _ => Err(error),
        })
    }

    pub fn builtin_image(&self) -> Result<&[u8]> {
        let image = self.builtins.image.get_or_try_init(|| -> Result<_> {
            let request = CompileRequest {
                file_name: "builtin.cu",
                source: include_str!("builtin.cu"),
                headers: &[],
                options: &[],
                name_expressions: &[],
            };
            Ok(match self.driver.builtin_image() {
                Some(image) => image.into(),
                None => cache::compile(self.compiler()?, &request)?.image.into(),
            })
        });
        Ok(image?)
    }

    /// Whether a copy has asked for the kernels.
    fn awaits_builtins(&self) -> bool {
        self.builtins.image.get().is_some()
    }

    /// Loads the kernels, so that no later copy has to. If that fails, such a copy tries again.
    fn preload_builtins(&self, loader: Loader) {
        _ = self.load_builtins(loader);
    }

    /// The kernels, if they are loaded.
    #[inline]
    pub fn loaded_builtins(&self) -> Option<&[Function; 2]> {
        self.builtins.kernels.get()
    }

    /// The kernels that copy a strided shape and a list of pieces. Their module stays loaded.
    pub fn builtin_kernels(&self) -> Result<&[Function; 2]> {
        self.load_builtins(Loader::Any)
    }

    fn load_builtins(&self, loader: Loader) -> Result<&[Function; 2]> {
        self.builtins.kernels.get_or_try_init(|| {
            let image = self.builtin_image()?;
            // SAFETY: the image is our own, and a module that fails to give its kernels is unused.
            let load = |driver: &dyn Driver| unsafe {
                let module = driver.load_module(image)?;
                let [strided, pieces] = NAMES.map(|name| driver.function(module, name));
                let kernels = strided.and_then(|strided| Ok([strided, pieces?]));
                kernels.inspect_err(|_| _ = driver.unload_module(module))
            };
            match loader {
                Loader::Any => self.with_stalling_driver(load),
                Loader::FirstStream | Loader::FirstModule => self.with_driver(load),
            }
        })
    }
}
