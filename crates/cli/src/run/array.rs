//! Getting an array to the device and back, in as few passes as the device allows.
#![allow(unsafe_code)]

use std::io::Write;

use anyhow::{Context, Result, ensure};
use offhand::{Allocation, BackendKind, Buffer, MemoryKind, Registered, Stream, ViewMut};

use crate::guard::{Fence, Guarded};
use crate::npy::{ALIGNMENT_BYTES, Input, Layout};

/// A GPU's array is saved in pieces of this size, each written while the next is on the bus.
const PIECE_BYTES: usize = 8 << 20;
/// A smaller input is copied, so that it ends just before its guard.
const MAPPED_BYTES: usize = 256 << 10;

/// An array that a kernel can use.
pub struct Array {
    pub layout: Layout,
    memory: ArrayMemory,
}

enum ArrayMemory {
    Owned(Buffer<u8>),
    /// The CPU works on pages that files are mapped to and written from.
    Guarded(Registered<u8, Guarded>, Fence),
}

fn is_host(stream: &Stream) -> bool {
    stream.device().id().backend == BackendKind::Host
}

fn allocation(alignment_bytes: usize) -> Allocation {
    Allocation::new(MemoryKind::Device).aligned(alignment_bytes.max(256))
}

impl Array {
    fn guarded(stream: &Stream, layout: Layout, pages: Guarded) -> Result<Self> {
        let fence = pages.fence();
        let registered = stream.device().register(pages).map_err(offhand::Error::from)?;
        Ok(Self { layout, memory: ArrayMemory::Guarded(registered, fence) })
    }

    /// An array whose elements are all still to be written.
    fn new(stream: &Stream, layout: Layout, alignment_bytes: usize) -> Result<Self> {
        let (bytes, most) = (layout.bytes, stream.device().info().memory_bytes);
        if is_host(stream) {
            ensure!(
                bytes <= most,
                "out of memory: it takes {bytes} bytes, and the host has {most}"
            );
            let pages = Guarded::zeros(bytes, alignment_bytes.max(ALIGNMENT_BYTES));
            return Self::guarded(stream, layout, pages.context("cannot allocate it")?);
        }
        // SAFETY: both callers write all of it.
        let buffer = unsafe { stream.uninit_in(allocation(alignment_bytes), bytes) }?;
        Ok(Self { layout, memory: ArrayMemory::Owned(buffer) })
    }

    pub fn zeros(stream: &Stream, layout: Layout, alignment_bytes: usize) -> Result<Self> {
        let mut array = Self::new(stream, layout, alignment_bytes)?;
        // On the CPU too, so that faulting the pages in is no part of the kernel's time.
        stream.fill(array.view_mut(), 0)?;
        Ok(array)
    }

    pub fn load(
        stream: &Stream,
        mut input: Input,
        is_written: bool,
        alignment_bytes: usize,
    ) -> Result<Self> {
        let layout = input.layout.clone();
        input.prefault();
        if is_host(stream) && !is_written && layout.bytes >= MAPPED_BYTES {
            match input.into_pages(alignment_bytes.max(ALIGNMENT_BYTES)) {
                Ok(pages) => return Self::guarded(stream, layout, pages),
                Err(unsuited) => input = *unsuited,
            }
        }
        let mut array = Self::new(stream, layout, alignment_bytes)?;
        match input.native() {
            Some(elements) => stream.copy(elements, array.view_mut())?,
            None if is_host(stream) => input.convert(array.view_mut().write()?),
            None => {
                let mut converted = vec![0; array.layout.bytes];
                input.convert(&mut converted);
                stream.copy(&converted, array.view_mut())?;
            }
        }
        Ok(array)
    }

    /// `None` on a GPU.
    pub fn fence(&self) -> Option<&Fence> {
        match &self.memory {
            ArrayMemory::Owned(_) => None,
            ArrayMemory::Guarded(_, fence) => Some(fence),
        }
    }

    pub fn view_mut(&mut self) -> ViewMut<'_, u8> {
        match &mut self.memory {
            ArrayMemory::Owned(buffer) => buffer.view_mut(),
            ArrayMemory::Guarded(mapped, _) => mapped.view_mut(),
        }
    }

    pub fn write_to(&self, stream: &Stream, file: &mut impl Write) -> Result<()> {
        let buffer = match &self.memory {
            ArrayMemory::Owned(buffer) => buffer,
            ArrayMemory::Guarded(mapped, _) => &**mapped,
        };
        if buffer.kind().is_host_accessible() {
            return Ok(file.write_all(buffer.read()?)?);
        }
        let fetch = |start: usize| {
            let piece = buffer.slice(start..buffer.len().min(start + PIECE_BYTES))?;
            // SAFETY: the copy writes all of it.
            let mut pinned = unsafe { stream.uninit_in(MemoryKind::Pinned, piece.len()) }?;
            stream.copy(piece, &mut pinned).map(|()| pinned)
        };
        let mut pieces = (0..buffer.len()).step_by(PIECE_BYTES).map(fetch).peekable();
        while let Some(piece) = pieces.next() {
            // Looking at the next piece queues its copy.
            pieces.peek();
            file.write_all(piece?.read()?)?;
        }
        Ok(())
    }
}
