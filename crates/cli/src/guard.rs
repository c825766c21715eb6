//! Memory between guards, so that a kernel on the CPU cannot run from one array into another.
//!
//! Pages that nothing may touch lie on both sides. The rest of the array's own first and last page
//! holds a pattern, which shows the writes that stopped short of them.
#![allow(unsafe_code)]

use std::fs::File;
use std::io;
use std::ops::{Deref, DerefMut, Range};
use std::os::fd::AsRawFd;
use std::ptr::null_mut;

/// A stray index lands in it if the array is short by less than this, or if the indices are dense.
const GUARD_BYTES: usize = 16 << 20;
const PATTERN: u8 = 0xa5;

/// Private pages between guards.
pub struct Guarded(Fence);

/// Where a [`Guarded`] is.
#[derive(Clone)]
pub struct Fence {
    /// The array with both guards.
    pub reserved: Range<usize>,
    pub elements: Range<usize>,
}

fn page_bytes() -> usize {
    // SAFETY: it has no preconditions.
    unsafe { libc::sysconf(libc::_SC_PAGESIZE) as usize }
}

/// # Safety
/// If it is given an address, the pages there are the caller's and unused.
unsafe fn map(
    at: Option<usize>,
    bytes: usize,
    access: i32,
    flags: i32,
    file: i32,
) -> io::Result<usize> {
    let (address, fixed) = at.map_or((null_mut(), 0), |at| (at as *mut _, libc::MAP_FIXED));
    // SAFETY: the caller's promise.
    let mapped =
        unsafe { libc::mmap(address, bytes, access, libc::MAP_PRIVATE | fixed | flags, file, 0) };
    if mapped == libc::MAP_FAILED { Err(io::Error::last_os_error()) } else { Ok(mapped as usize) }
}

impl Guarded {
    /// Zeros at a multiple of `alignment`, as close to the guard after them as that allows.
    pub fn zeros(bytes: usize, alignment: usize) -> io::Result<Self> {
        let mut guarded = Self::new(bytes, alignment, None)?;
        // SAFETY: the advice does not change the pages' contents.
        unsafe {
            libc::madvise(
                guarded.0.pages().start as _,
                guarded.0.pages().len(),
                libc::MADV_HUGEPAGE,
            )
        };
        guarded.narrow(0..bytes);
        Ok(guarded)
    }

    /// A file's bytes. Changes stay in this process.
    ///
    /// # Safety
    /// Nothing changes the file while this lives.
    pub unsafe fn of_file(file: &File) -> io::Result<Self> {
        Self::new(file.metadata()?.len() as usize, page_bytes(), Some(file))
    }

    fn new(bytes: usize, alignment: usize, file: Option<&File>) -> io::Result<Self> {
        let unit = alignment.max(page_bytes());
        let total = bytes.next_multiple_of(unit) + 2 * (GUARD_BYTES + unit);
        // SAFETY: the kernel picks the address.
        let base = unsafe { map(None, total, libc::PROT_NONE, libc::MAP_ANONYMOUS, -1) }?;
        let end = (base + total - GUARD_BYTES) / unit * unit;
        let start = end - bytes.next_multiple_of(alignment);
        let guarded = Self(Fence { reserved: base..base + total, elements: start..start + bytes });
        let (flags, descriptor) =
            file.map_or((libc::MAP_ANONYMOUS, -1), |file| (libc::MAP_NORESERVE, file.as_raw_fd()));
        let (pages, access) = (guarded.0.pages(), libc::PROT_READ | libc::PROT_WRITE);
        if !pages.is_empty() {
            // SAFETY: the pages are within the new reservation.
            unsafe { map(Some(pages.start), pages.len(), access, flags, descriptor) }?;
        }
        Ok(guarded)
    }

    /// Keeps only these of its bytes, and puts the pattern around them.
    pub fn narrow(&mut self, bytes: Range<usize>) {
        let kept = self[bytes].as_ptr_range();
        self.0.elements = kept.start as usize..kept.end as usize;
        for margin in self.0.margins() {
            // SAFETY: it shares a page with the elements.
            unsafe { (margin.start as *mut u8).write_bytes(PATTERN, margin.len()) };
        }
    }

    /// Maps the pages in one call, which is faster than a fault for each few.
    pub fn prefault(&self) {
        let pages = self.0.pages();
        // SAFETY: the advice does not change the pages' contents.
        unsafe { libc::madvise(pages.start as _, pages.len(), libc::MADV_POPULATE_READ) };
    }

    pub fn fence(&self) -> Fence {
        self.0.clone()
    }
}

impl Fence {
    fn pages(&self) -> Range<usize> {
        let Range { start, end } = self.elements;
        start - start % page_bytes()..end.next_multiple_of(page_bytes())
    }

    fn margins(&self) -> [Range<usize>; 2] {
        [self.pages().start..self.elements.start, self.elements.end..self.pages().end]
    }

    /// The address of a byte beside the elements that has been written.
    ///
    /// # Safety
    /// Its [`Guarded`] is alive and narrowed, and no kernel is running.
    pub unsafe fn breach(&self) -> Option<usize> {
        let [before, after] = self.margins();
        // SAFETY: the caller's promise.
        after.chain(before).find(|&address| unsafe { *(address as *const u8) } != PATTERN)
    }
}

impl Deref for Guarded {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        // SAFETY: the elements are mapped, and ours.
        unsafe { std::slice::from_raw_parts(self.0.elements.start as _, self.0.elements.len()) }
    }
}

impl DerefMut for Guarded {
    fn deref_mut(&mut self) -> &mut [u8] {
        // SAFETY: the elements are mapped, and ours.
        unsafe { std::slice::from_raw_parts_mut(self.0.elements.start as _, self.0.elements.len()) }
    }
}

impl AsMut<[u8]> for Guarded {
    fn as_mut(&mut self) -> &mut [u8] {
        self
    }
}

impl Drop for Guarded {
    fn drop(&mut self) {
        // SAFETY: the reservation is ours, and nothing borrows it.
        unsafe { libc::munmap(self.0.reserved.start as _, self.0.reserved.len()) };
    }
}
