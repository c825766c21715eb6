//! Reading an array.
#![allow(unsafe_code)]

use std::fs::File;
use std::io::{self, Read};
use std::ops::Range;
use std::path::Path;

use anyhow::{Context, Result, ensure};

use super::header::{Header, MAGIC};
use super::{Dtype, Layout, reorder};
use crate::guard::Guarded;

/// An array whose header has been checked against its file.
pub struct Input {
    pub layout: Layout,
    is_fortran: bool,
    /// The size of the numbers whose bytes must be reversed.
    swapped_bytes: Option<usize>,
    file: FileBytes,
    elements: Range<usize>,
}

enum FileBytes {
    /// Private, so that a write to it does not reach the file.
    Mapped(Guarded),
    /// What came down a pipe.
    Read(Vec<u8>),
}

impl FileBytes {
    fn of(path: &Path) -> io::Result<Self> {
        let mut file = File::open(path)?;
        if file.metadata()?.is_file() {
            // SAFETY: the manual forbids changing an input in place while the command runs.
            return unsafe { Guarded::of_file(&file) }.map(Self::Mapped);
        }
        // The magic comes first, so that an endless device is refused and not read.
        let mut bytes = Vec::new();
        (&mut file).take(MAGIC.len() as u64).read_to_end(&mut bytes)?;
        if bytes == MAGIC {
            file.read_to_end(&mut bytes)?;
        }
        Ok(Self::Read(bytes))
    }

    fn bytes(&self) -> &[u8] {
        match self {
            Self::Mapped(bytes) => bytes,
            Self::Read(bytes) => bytes,
        }
    }
}

impl Input {
    pub fn open(path: &Path) -> Result<Self> {
        Self::parse(path).with_context(|| format!("cannot read {}", path.display()))
    }

    fn parse(path: &Path) -> Result<Self> {
        let file = FileBytes::of(path)?;
        let rest = file.bytes();
        ensure!(!rest.is_empty(), "it is empty");
        ensure!(!rest.starts_with(b"PK"), "it is a .npz archive; save the array with numpy.save");
        let header = Header::read(rest)?;
        let (start, rest) = (header.bytes, &rest[header.bytes..]);
        let (dtype, swapped_bytes) = Dtype::of_file(header.dtype, header.descr)?;
        let layout = Layout::new(dtype, header.shape)?;
        let Layout { dtype, shape, bytes } = &layout;
        ensure!(
            rest.len() >= *bytes,
            "it is truncated: {dtype} in the shape {shape:?} takes {bytes} bytes, and it has {}",
            rest.len()
        );
        let is_fortran = header.is_fortran && shape.iter().filter(|&&n| n > 1).count() > 1;
        Ok(Self { elements: start..start + bytes, layout, is_fortran, swapped_bytes, file })
    }

    /// The elements, if the file has them in C order and this machine's byte order.
    pub fn native(&self) -> Option<&[u8]> {
        let is_native = !self.is_fortran && self.swapped_bytes.is_none();
        is_native.then(|| &self.file.bytes()[self.elements.clone()])
    }

    /// Maps the pages in one call, which is faster than a fault for each few.
    pub fn prefault(&self) {
        if let FileBytes::Mapped(mapping) = &self.file {
            mapping.prefault();
        }
    }

    /// The file's own pages, if they hold the elements as a kernel needs them.
    pub fn into_pages(self, alignment_bytes: usize) -> Result<Guarded, Box<Self>> {
        let suits =
            self.native().is_some_and(|it| it.as_ptr().addr().is_multiple_of(alignment_bytes));
        match self.file {
            FileBytes::Mapped(mut pages) if suits => {
                pages.narrow(self.elements);
                Ok(pages)
            }
            _ => Err(self.into()),
        }
    }

    /// Writes the elements in C order and this machine's byte order.
    pub fn convert(&self, destination: &mut [u8]) {
        let (source, layout) = (&self.file.bytes()[self.elements.clone()], &self.layout);
        let shape = if self.is_fortran { &layout.shape[..] } else { &[] };
        reorder::convert(source, destination, shape, layout.dtype.bytes, self.swapped_bytes);
    }
}
