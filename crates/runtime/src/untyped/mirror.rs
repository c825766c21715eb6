//! Copies on a device of host arrays that its kernels cannot reach.
#![allow(unsafe_code)]

use std::ops::Range;

use offhand_core::{MemoryKind, refuse};

use super::{AnyView, Array, Element, Tensor};
use crate::{Device, Result, Stream};

/// A copy keeps this much of its array's alignment: all that any number needs.
const KEPT_ALIGNMENT: usize = 16;

/// Stands in for host arrays in one launch. Arrays that overlap on the host overlap in the same way
/// on the device, so a kernel may be given one array twice.
#[derive(Debug, Default)]
pub struct Mirror {
    /// Disjoint ranges of the host's memory, each with its copy.
    parts: Vec<(Range<usize>, Tensor)>,
}

impl AnyView<'_> {
    /// Whether it is host memory that the device's kernels cannot use in place.
    #[inline]
    pub fn needs_mirror(&self, device: &Device) -> bool {
        self.reach_bytes != 0
            && self.operand.storage.is_none_or(|storage| {
                let is_host = storage.device.is_host() || storage.kind.is_host_accessible();
                is_host && device.0.check_reach(&storage).is_err()
            })
    }

    /// The addresses from its first element to past its last.
    #[inline]
    pub fn span(&self) -> Range<usize> {
        self.operand.address..self.operand.address + self.reach_bytes
    }
}

impl Mirror {
    /// Queues copies of the arrays to the stream's device.
    ///
    /// # Safety
    /// The host does not write them until the copies are done. No kernel reads what lies between
    /// their elements.
    pub unsafe fn upload(stream: &Stream, arrays: &[AnyView<'_>]) -> Result<Self> {
        let mut spans: Vec<_> = arrays.iter().map(AnyView::span).collect();
        spans.sort_unstable_by_key(|span| span.start);
        spans.dedup_by(|next, kept| {
            let overlaps = next.start < kept.end;
            kept.end = if overlaps { kept.end.max(next.end) } else { kept.end };
            overlaps
        });
        let allocate = |span: Range<usize>| {
            let (kind, bytes) =
                (MemoryKind::Device.into(), span.len() + span.start % KEPT_ALIGNMENT);
            // SAFETY: the copies below write all that is read.
            Ok((span, unsafe { Tensor::allocate(stream, kind, u8::DATA_TYPE, &[bytes], false) }?))
        };
        let mirror = Self { parts: spans.into_iter().map(allocate).collect::<Result<_>>()? };
        for array in arrays {
            // SAFETY: the caller's promise, and the copy is ours alone.
            unsafe { array.queue_copy(&mirror.copy_of(array, true)?, stream) }?;
        }
        Ok(mirror)
    }

    /// What stands for one of its arrays. It may be written if that may.
    pub fn view<'a>(&'a self, array: &AnyView<'a>) -> Result<AnyView<'a>> {
        self.copy_of(array, array.writable)
    }

    /// Queues a copy back to one of its arrays.
    ///
    /// # Safety
    /// The host does not touch the array until the copy is done.
    pub unsafe fn download(&self, array: &AnyView<'_>, stream: &Stream) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe { self.view(array)?.queue_copy(array, stream) }
    }

    fn copy_of<'a>(&'a self, array: &AnyView<'a>, writable: bool) -> Result<AnyView<'a>> {
        let address = array.operand.address;
        let Some((span, copy)) = self.parts.iter().find(|part| part.0.contains(&address)) else {
            refuse!(NotFound, "the array at {address:#x} has not been copied to the device");
        };
        let address = copy.address + span.start % KEPT_ALIGNMENT + (address - span.start);
        copy.part(Array { address, ..array.array() }, writable)
    }
}
