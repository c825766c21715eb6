//! Loads an image into the process, and finds its kernels and variables.
#![allow(unsafe_code)]

use std::collections::HashMap;
use std::ffi::{CStr, c_void};
use std::fs::File;
use std::io::{self, Write};
use std::os::fd::{AsRawFd, FromRawFd};
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};

use libloading::os::unix::{Library, RTLD_LOCAL, RTLD_NOW};
use object::SymbolKind;
use offhand_core::driver::{Block, Function, RawFunction, RawModule};
use offhand_core::{Error, ErrorKind, MemoryKind, Result, refuse};

use super::LIMITS;
use super::execute::{Entry, Kernel};
use super::image::{Contents, ENTRY};

struct Module {
    contents: Contents,
    /// The address of the image's first byte.
    base: usize,
    /// By address. Never changed once built, so handles may point into it.
    kernels: HashMap<usize, Kernel>,
    _library: Library,
}

/// Loads an image. None of its code runs.
///
/// # Safety
/// [`compiler`](super::compiler()) made it.
pub unsafe fn load(image: &[u8]) -> Result<RawModule> {
    let contents = Contents::read(image)?;
    let library = open(image)?;
    let (mut base, mut kernels) = (0, HashMap::new());
    for (name, symbol) in contents.symbols.iter().filter(|(name, _)| name.starts_with(ENTRY)) {
        // SAFETY: the prelude gives every symbol with this prefix the layout of an `Entry`.
        let entry = unsafe { library.get::<*const Entry>(name.as_bytes()) }.map_err(unloadable)?;
        base = *entry as usize - symbol.offset;
        // SAFETY: as above.
        let Entry { address, call } = unsafe { entry.read() };
        if let Some(call) = call {
            let (prints, was_long) = (contents.prints, AtomicBool::new(false));
            let is_split = contents.is_split(address - base);
            kernels.insert(address, Kernel { address, call, prints, is_split, was_long });
        }
    }
    let module = Module { contents, base, kernels, _library: library };
    Ok(RawModule(Box::into_raw(Box::new(module)) as usize))
}

/// Unloads a module.
///
/// # Safety
/// It came from [`load`], and neither it nor its kernels are used again.
pub unsafe fn unload(module: RawModule) -> Result<()> {
    // SAFETY: the caller's promise.
    drop(unsafe { Box::from_raw(module.0 as *mut Module) });
    Ok(())
}

/// Finds a kernel by its lowered name.
///
/// # Safety
/// The module is loaded.
pub unsafe fn function(module: RawModule, symbol: &CStr) -> Result<Function> {
    // SAFETY: the caller's promise.
    let module = unsafe { &*(module.0 as *const Module) };
    let name = symbol.to_string_lossy();
    let found = module.contents.symbols.get(&*name);
    let Some(kernel) = found.and_then(|found| module.kernels.get(&(module.base + found.offset)))
    else {
        refuse!(NotFound, "the module has no kernel {name}");
    };
    let (mut threads_per_block, mut static_shared_bytes) = (LIMITS.threads_per_block, 0);
    for (name, symbol) in module.contents.statics(&name) {
        if symbol.kind == SymbolKind::Tls || name.ends_with("__offhand_shared") {
            static_shared_bytes += symbol.bytes;
        } else if name.ends_with("__offhand_bound") {
            threads_per_block = threads_per_block.min(symbol.bytes as u32);
        }
    }
    let raw = RawFunction(std::ptr::from_ref(kernel) as usize);
    Ok(Function { raw, threads_per_block, static_shared_bytes })
}

/// Finds a `__device__` or `__constant__` variable by its lowered name.
///
/// # Safety
/// The module is loaded.
pub unsafe fn variable(module: RawModule, symbol: &CStr) -> Result<Block> {
    // SAFETY: the caller's promise.
    let module = unsafe { &*(module.0 as *const Module) };
    let name = symbol.to_string_lossy();
    let found = module.contents.symbols.get(&*name).filter(|found| found.kind == SymbolKind::Data);
    let Some(found) = found else { refuse!(NotFound, "the module has no variable {name}") };
    if !found.is_writable {
        refuse!(
            Unsupported,
            "the variable {name} is const, so kernels may not read it from memory"
        );
    }
    let (address, bytes) = (module.base + found.offset, found.bytes);
    Ok(Block { address, device_address: address, bytes, kind: MemoryKind::Device, buffer_id: 0 })
}

/// Loads from an anonymous file, since temporary folders are often mounted `noexec`.
fn open(image: &[u8]) -> Result<Library> {
    static SERIAL: AtomicU64 = AtomicU64::new(1);
    // SAFETY: the name ends in a NUL.
    let descriptor = unsafe { libc::memfd_create(c"offhand-kernel".as_ptr(), libc::MFD_CLOEXEC) };
    if descriptor < 0 {
        return Err(unloadable(io::Error::last_os_error()));
    }
    // SAFETY: the descriptor is new, and nothing else owns it.
    let mut file = unsafe { File::from_raw_fd(descriptor) };
    file.write_all(image).map_err(unloadable)?;

    // The loader takes a path that it has seen for the same library, and descriptors are reused.
    // Spelling a serial number in redundant separators makes each path new. The counter's address
    // keeps apart the copies of this crate that two libraries may bring into one process.
    let counter = (&raw const SERIAL).addr();
    let serial = format!("{counter:064b}{:b}", SERIAL.fetch_add(1, Ordering::Relaxed));
    let unique = serial.replace('0', "/").replace('1', "./");
    let path = format!("/proc/self/fd/{unique}{}", file.as_raw_fd());
    // SAFETY: the compiler refuses an image with initialisers, so loading runs none of its code.
    unsafe { Library::open(Some(path), RTLD_NOW | RTLD_LOCAL) }.map_err(unloadable)
}

fn unloadable(cause: impl std::fmt::Display) -> Error {
    Error::new(ErrorKind::InvalidImage, format!("cannot load the image: {cause}"))
}

/// Writes out what kernels have printed.
pub(super) fn flush_output() {
    unsafe extern "C" {
        static stdout: *mut c_void;
    }
    // SAFETY: the C library keeps `stdout` open and locks it.
    unsafe { libc::fflush(stdout.cast()) };
}
