//! Loads a shared object that a compiler has made for us.
#![allow(unsafe_code)]

use std::ffi::c_void;
use std::fs::File;
use std::io::{self, Write};
use std::os::fd::{AsRawFd, FromRawFd};
use std::sync::atomic::{AtomicU64, Ordering};

use libloading::os::unix::{Library, RTLD_LOCAL, RTLD_NOW};
use offhand_core::{Error, ErrorKind, Result};

/// Loads from an anonymous file, since temporary folders are often mounted `noexec`.
///
/// # Safety
/// The image runs no code as it loads.
pub unsafe fn open(image: &[u8]) -> Result<Library> {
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
    // SAFETY: the caller's promise.
    unsafe { Library::open(Some(path), RTLD_NOW | RTLD_LOCAL) }.map_err(unloadable)
}

pub fn unloadable(cause: impl std::fmt::Display) -> Error {
    Error::new(ErrorKind::InvalidImage, format!("cannot load the image: {cause}"))
}

unsafe extern "C" {
    static stdout: *mut c_void;
}

/// Adds to C's standard output, in one piece.
pub fn write_output(text: &[u8]) {
    // SAFETY: the C library keeps `stdout` open and locks it.
    unsafe { libc::fwrite(text.as_ptr().cast(), 1, text.len(), stdout.cast()) };
}

/// Writes out what kernels have printed.
pub fn flush_output() {
    // SAFETY: as in `write_output`.
    unsafe { libc::fflush(stdout.cast()) };
}
