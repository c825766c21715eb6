//! Opening a vendor's shared libraries, which are never closed.
#![allow(unsafe_code)]

use std::ffi::{CStr, OsStr, c_int, c_void};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering};

use libloading::os::unix::{self, RTLD_LAZY, RTLD_LOCAL};
use once_cell::sync::OnceCell;

/// A library that stays loaded for good: drivers own threads and exit handlers.
#[derive(Clone, Copy)]
pub struct Library(&'static unix::Library);

impl Library {
    /// Loads a library by path, or by name through the system's loader.
    ///
    /// # Safety
    /// Its initialisers, which run now, are sound.
    pub unsafe fn open(name: impl AsRef<OsStr>) -> Result<Self, String> {
        // SAFETY: the caller's promise.
        unsafe { Self::open_with(name.as_ref(), 0) }
    }

    /// The library of this name, if the process has it already.
    pub fn loaded(name: impl AsRef<OsStr>) -> Option<Self> {
        // SAFETY: nothing is loaded, so no initialiser runs.
        unsafe { Self::open_with(name.as_ref(), libc::RTLD_NOLOAD) }.ok()
    }

    /// Loads the first that loads. The error says what became of each.
    ///
    /// # Safety
    /// As for [`open`](Self::open), of each.
    pub unsafe fn first(names: impl IntoIterator<Item = PathBuf>) -> Result<Self, String> {
        let mut search = Search::default();
        // SAFETY: the caller's promise.
        names
            .into_iter()
            .find_map(|name| unsafe { search.open(&name) })
            .ok_or_else(|| search.to_string())
    }

    unsafe fn open_with(name: &OsStr, flags: c_int) -> Result<Self, String> {
        // SAFETY: the caller vouches for the initialisers.
        let library = unsafe { unix::Library::open(Some(name), RTLD_LAZY | RTLD_LOCAL | flags) };
        Ok(Self(Box::leak(Box::new(library.map_err(|error| error.to_string())?))))
    }

    /// A function of this library or of one that it depends on.
    ///
    /// # Safety
    /// `F` is a pointer type that suits the symbol.
    pub unsafe fn function<F: Copy>(self, symbol: &str) -> Option<F> {
        // SAFETY: the caller vouches for the type, and the library is never unloaded.
        unsafe { self.0.get::<F>(symbol.as_bytes()).ok().map(|function| *function) }
    }

    /// The file that defines a symbol.
    pub fn file(self, symbol: &str) -> Option<PathBuf> {
        // SAFETY: the address is not followed, and on success the loader names a loaded file.
        unsafe {
            let mut info = std::mem::zeroed::<libc::Dl_info>();
            (libc::dladdr(self.function(symbol)?, &mut info) != 0)
                .then(|| OsStr::from_bytes(CStr::from_ptr(info.dli_fname).to_bytes()).into())
        }
    }
}

/// The record of a search for a library, for the message if it fails.
#[derive(Default)]
pub struct Search {
    absent: Vec<String>,
    rejected: Vec<String>,
}

impl Search {
    /// Tries one name or path.
    ///
    /// # Safety
    /// As for [`Library::open`].
    pub unsafe fn open(&mut self, name: &Path) -> Option<Library> {
        let shown = name.display().to_string();
        // SAFETY: the caller's promise.
        match unsafe { Library::open(name) } {
            Ok(library) => return Some(library),
            // The loader names a dependency here when that is what it lacks.
            Err(error) if error.starts_with(&shown) && error.contains("No such file") => {
                self.absent.push(shown);
            }
            Err(error) => self.reject(name, &error),
        }
        None
    }

    /// Notes why a library that exists is of no use.
    pub fn reject(&mut self, name: &Path, reason: &str) {
        self.rejected.push(format!("{} is of no use ({reason})", name.display()));
    }
}

impl std::fmt::Display for Search {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let absent = format!("found none of {}", self.absent.join(", "));
        let absent = (!self.absent.is_empty()).then_some(&absent);
        let parts: Vec<&str> = self.rejected.iter().chain(absent).map(String::as_str).collect();
        f.write_str(&parts.join("; "))
    }
}

/// Something that exists once anyone in the process has loaded a library.
pub struct WhenLoaded<T> {
    value: OnceCell<T>,
    /// The loader's count of loads at the last search, which found nothing.
    searched_at: AtomicU64,
}

impl<T> WhenLoaded<T> {
    /// Nothing yet.
    #[expect(clippy::new_without_default, reason = "it is made only for statics")]
    pub const fn new() -> Self {
        Self { value: OnceCell::new(), searched_at: AtomicU64::new(0) }
    }

    /// The value. `find` reads the file system, so it runs again only after a library was loaded.
    pub fn get(&self, find: impl FnOnce() -> Option<T>) -> Option<&T> {
        self.value.get().or_else(|| {
            let loads = count_loads();
            if self.searched_at.load(Ordering::Relaxed) == loads {
                return None;
            }
            let found = self.value.get_or_try_init(|| find().ok_or(()));
            found.inspect_err(|()| self.searched_at.store(loads, Ordering::Relaxed)).ok()
        })
    }
}

fn count_loads() -> u64 {
    extern "C" fn first(info: *mut libc::dl_phdr_info, _: usize, loads: *mut c_void) -> c_int {
        // SAFETY: the loader passes a valid record, and the counter below.
        unsafe { *loads.cast::<u64>() = (*info).dlpi_adds };
        1
    }
    let mut loads = 0u64;
    // SAFETY: the callback writes one u64.
    unsafe { libc::dl_iterate_phdr(Some(first), (&raw mut loads).cast()) };
    loads
}
