//! Zeroed pages that take memory only once they are touched, and give it back when dropped.
#![allow(unsafe_code)]

use std::io;
use std::sync::atomic::{AtomicUsize, Ordering};

use offhand_core::{Error, ErrorKind, Result};

static MAPPED_BYTES: AtomicUsize = AtomicUsize::new(0);

/// All that is mapped for kernels to run in.
pub fn workspace_bytes() -> usize {
    MAPPED_BYTES.load(Ordering::Relaxed)
}

/// Bytes that count towards [`workspace_bytes`] until this is dropped.
pub struct Counted(usize);

impl Counted {
    pub fn new(bytes: usize) -> Self {
        MAPPED_BYTES.fetch_add(bytes, Ordering::Relaxed);
        Self(bytes)
    }
}

impl Drop for Counted {
    fn drop(&mut self) {
        MAPPED_BYTES.fetch_sub(self.0, Ordering::Relaxed);
    }
}

pub struct Mapping {
    start: usize,
    bytes: Counted,
}

impl Mapping {
    /// `purpose` is for the error. `bytes` is not 0.
    pub fn new(bytes: usize, purpose: &str) -> Result<Self> {
        let (access, flags) = (
            libc::PROT_READ | libc::PROT_WRITE,
            libc::MAP_PRIVATE | libc::MAP_ANONYMOUS | libc::MAP_NORESERVE,
        );
        // SAFETY: a new anonymous mapping overlaps nothing.
        let start = unsafe { libc::mmap(std::ptr::null_mut(), bytes, access, flags, -1, 0) };
        if start == libc::MAP_FAILED {
            let message =
                format!("cannot map {bytes} bytes for {purpose}: {}", io::Error::last_os_error());
            return Err(Error::new(ErrorKind::OutOfMemory, message));
        }
        Ok(Self { start: start as usize, bytes: Counted::new(bytes) })
    }

    /// Its first byte, which starts a page.
    #[inline]
    pub fn start(&self) -> *mut u8 {
        self.start as *mut u8
    }

    #[inline]
    pub fn bytes(&self) -> usize {
        self.bytes.0
    }
}

impl Drop for Mapping {
    fn drop(&mut self) {
        // SAFETY: the pages are ours.
        unsafe { libc::munmap(self.start().cast(), self.bytes()) };
    }
}
