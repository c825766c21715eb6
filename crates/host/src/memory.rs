//! A host device's memory, and sharing it with other processes.
#![allow(unsafe_code)]

use std::alloc::Layout;
use std::collections::BTreeMap;
use std::fs::File;
use std::io;
use std::os::fd::{AsRawFd, FromRawFd};
use std::os::unix::fs::MetadataExt;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering};

use offhand_core::driver::{Block, IpcToken};
use offhand_core::{Error, ErrorKind, MemoryKind, Result, refuse};
use offhand_runtime::bytemuck;
use parking_lot::Mutex;

use crate::check::{self, GAP_BYTES};

/// Allocations from this size up are mapped, and aligned so that huge pages can back them.
const HUGE_PAGE_BYTES: usize = 2 << 20;
const ALIGNMENT_BYTES: usize = 256;

pub(crate) struct Memory {
    free_bytes: AtomicUsize,
    /// In checking mode, blocks start out poisoned, and no two adjoin.
    is_checking: bool,
    /// The anonymous files behind exportable blocks, by address. They vanish with the last process
    /// that has them, so a crash leaks nothing.
    files: Mutex<BTreeMap<usize, File>>,
}

pub(crate) fn block(address: usize, bytes: usize, kind: MemoryKind) -> Block {
    static NEXT_ID: AtomicU64 = AtomicU64::new(1);
    let buffer_id = NEXT_ID.fetch_add(1, Ordering::Relaxed);
    Block { address, device_address: address, bytes, kind, buffer_id }
}

pub(crate) fn os_error(doing: &str, error: &io::Error) -> Error {
    let kind = if error.kind() == io::ErrorKind::OutOfMemory {
        ErrorKind::OutOfMemory
    } else {
        ErrorKind::Driver
    };
    let described = Error::new(kind, format!("{doing}: {error}"));
    error.raw_os_error().into_iter().fold(described, Error::with_native_code)
}

/// Maps a file shared, or with `None`, new private pages.
fn map(file: Option<&File>, bytes: usize) -> io::Result<usize> {
    let (flags, descriptor) = match file {
        Some(file) => (libc::MAP_SHARED, file.as_raw_fd()),
        None => (libc::MAP_PRIVATE | libc::MAP_ANONYMOUS, -1),
    };
    let access = libc::PROT_READ | libc::PROT_WRITE;
    // SAFETY: the kernel picks the address, so nothing is replaced.
    let address = unsafe { libc::mmap(std::ptr::null_mut(), bytes, access, flags, descriptor, 0) };
    if address == libc::MAP_FAILED { Err(io::Error::last_os_error()) } else { Ok(address as usize) }
}

/// # Safety
/// The pages are mapped by this module, and unused.
pub(crate) unsafe fn unmap(address: usize, bytes: usize) {
    // SAFETY: the caller's promise.
    unsafe { libc::munmap(address as *mut _, bytes) };
}

fn map_huge(bytes: usize) -> io::Result<usize> {
    let bytes = bytes.next_multiple_of(HUGE_PAGE_BYTES);
    let mapped = map(None, bytes + HUGE_PAGE_BYTES)?;
    let address = mapped.next_multiple_of(HUGE_PAGE_BYTES);
    // SAFETY: the mapping is new; only its unaligned ends are cut off.
    unsafe {
        unmap(mapped, address - mapped);
        unmap(address + bytes, HUGE_PAGE_BYTES - (address - mapped));
        libc::madvise(address as *mut _, bytes, libc::MADV_HUGEPAGE);
    }
    Ok(address)
}

fn small_layout(bytes: usize) -> Option<Layout> {
    Layout::from_size_align(bytes, ALIGNMENT_BYTES).ok().filter(|_| bytes < HUGE_PAGE_BYTES)
}

impl Memory {
    pub fn new(bytes: usize, is_checking: bool) -> Self {
        Self { free_bytes: AtomicUsize::new(bytes), is_checking, files: Mutex::default() }
    }

    pub fn free_bytes(&self) -> usize {
        self.free_bytes.load(Ordering::Relaxed)
    }

    /// The addresses that a block takes up. A larger one has longer rows to overrun by.
    fn extent(&self, bytes: usize) -> usize {
        bytes + if self.is_checking { bytes.clamp(GAP_BYTES, HUGE_PAGE_BYTES) } else { 0 }
    }

    pub fn allocate(&self, kind: MemoryKind, bytes: usize) -> Result<Block> {
        // The kernel would promise more than there is, and kill the process when it is touched.
        let take = |free: usize| free.checked_sub(bytes);
        if let Err(free) = self.free_bytes.try_update(Ordering::Relaxed, Ordering::Relaxed, take) {
            refuse!(OutOfMemory, "{bytes} bytes do not fit in the {free} that are left");
        }
        let address = match small_layout(self.extent(bytes)) {
            _ if kind == MemoryKind::Exportable => self.map_exportable(bytes),
            // SAFETY: requests are never empty.
            Some(layout) => match unsafe { std::alloc::alloc(layout) } as usize {
                0 => Err(io::ErrorKind::OutOfMemory.into()),
                address => Ok(address),
            },
            None => map_huge(self.extent(bytes)),
        };
        if let Some(&address) = address.as_ref().ok().filter(|_| self.is_checking) {
            // SAFETY: the block is new, and `free` forgets it.
            unsafe { check::add_buffer(address, bytes) };
        }
        address.map(|address| block(address, bytes, kind)).map_err(|error| {
            self.free_bytes.fetch_add(bytes, Ordering::Relaxed);
            os_error("allocating", &error)
        })
    }

    fn map_exportable(&self, bytes: usize) -> io::Result<usize> {
        // SAFETY: the name is a C string, and the new descriptor has no other owner.
        let file = match unsafe { libc::memfd_create(c"offhand".as_ptr(), libc::MFD_CLOEXEC) } {
            -1 => return Err(io::Error::last_os_error()),
            // SAFETY: as above.
            descriptor => unsafe { File::from_raw_fd(descriptor) },
        };
        file.set_len(bytes as u64)?;
        let address = map(Some(&file), self.extent(bytes))?;
        self.files.lock().insert(address, file);
        Ok(address)
    }

    /// # Safety
    /// The block is from [`allocate`](Self::allocate), and unused.
    pub unsafe fn free(&self, block: &Block) {
        let (address, bytes) = (block.address, self.extent(block.bytes));
        let file = self.files.lock().remove(&address);
        if self.is_checking {
            check::forget_buffer(address);
        }
        // SAFETY: each arm undoes the one that allocated.
        unsafe {
            match small_layout(bytes) {
                _ if file.is_some() => unmap(address, bytes),
                Some(layout) => std::alloc::dealloc(address as *mut u8, layout),
                None => unmap(address, bytes.next_multiple_of(HUGE_PAGE_BYTES)),
            }
        }
        self.free_bytes.fetch_add(block.bytes, Ordering::Relaxed);
    }

    /// The token is this process's id, its descriptor for the file, and the file's identity.
    pub fn export(&self, block: &Block) -> Result<IpcToken> {
        let files = self.files.lock();
        let Some(file) = files.get(&block.address) else {
            refuse!(Unsupported, "the host shares only memory allocated as MemoryKind::Exportable");
        };
        let identity = file.metadata().map_err(|error| os_error("exporting", &error))?;
        let (process, descriptor) = (std::process::id().into(), file.as_raw_fd() as u64);
        Ok(bytemuck::cast([process, descriptor, identity.dev(), identity.ino(), 0, 0, 0, 0]))
    }
}

pub(crate) fn open(token: &IpcToken) -> Result<Block> {
    let [process, descriptor, device, inode, ..]: [u64; 8] = bytemuck::cast(*token);
    let path = format!("/proc/{process}/fd/{descriptor}");
    let open = || {
        // By now the descriptor could be any other file, which even opening might disturb.
        let identity = std::fs::metadata(&path)?;
        if (identity.dev(), identity.ino()) != (device, inode) {
            return Err(io::Error::other("it has been freed"));
        }
        let (file, bytes) =
            (File::options().read(true).write(true).open(&path)?, identity.len() as usize);
        Ok(block(map(Some(&file), bytes)?, bytes, MemoryKind::Exportable))
    };
    open().map_err(|error| os_error(&format!("opening the memory of process {process}"), &error))
}
