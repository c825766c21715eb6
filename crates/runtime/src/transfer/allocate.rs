//! The ways to make a buffer.
#![allow(unsafe_code)]

use bytemuck::Pod;
use offhand_core::{MemoryKind, refuse};

use crate::memory::{
    Buffer, Element, GRANULE_BYTES, Layout, MAX_BYTES, SharedStorage, Storage, View,
};
use crate::stream::Submitter;
use crate::{Result, trace};

/// How to allocate a buffer: its kind, its alignment, and whether its rows are padded. A
/// [`MemoryKind`] converts into one.
///
/// ```
/// # use offhand_host::{Allocation, Buffer, MemoryKind};
/// # let stream = offhand_host::devices()[0].stream()?;
/// let options = Allocation::new(MemoryKind::Pinned).pitched().aligned(4096);
/// let image: Buffer<[u8; 3], 2> = stream.zeros_in(options, [10, 100])?;
/// assert_eq!(image.as_ptr() as usize % 4096, 0);
/// assert!(image.pitches()[0] >= 300);
/// # Ok::<(), offhand_host::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Allocation {
    kind: MemoryKind,
    alignment_bytes: usize,
    pitched: bool,
}

impl Allocation {
    /// Packed, and aligned to 256 bytes.
    pub const fn new(kind: MemoryKind) -> Self {
        Self { kind, alignment_bytes: GRANULE_BYTES, pitched: false }
    }

    /// Starts the buffer at a multiple of `bytes`, which must be a power of two.
    pub const fn aligned(self, bytes: usize) -> Self {
        Self { alignment_bytes: bytes, ..self }
    }

    /// Pads each row, so that all start at addresses that suit the device.
    pub const fn pitched(self) -> Self {
        Self { pitched: true, ..self }
    }
}

impl From<MemoryKind> for Allocation {
    fn from(kind: MemoryKind) -> Self {
        Self::new(kind)
    }
}

impl Submitter<'_> {
    #[inline]
    pub(super) fn zeroed<T: Pod, const N: usize>(
        &self,
        allocation: Allocation,
        shape: [usize; N],
    ) -> Result<Buffer<T, N>> {
        let (storage, layout) = self.reserve::<T, N>(allocation, shape)?;
        self.fill_operand(&storage.whole().operand(), &[0])?;
        // SAFETY: the storage is new, and was sized for the layout.
        Ok(unsafe { Buffer::new(storage, layout) })
    }

    pub(super) fn buffer_of_bytes<T: Pod>(&self, bytes: &[u8]) -> Result<Buffer<T>> {
        let (total, size) = (bytes.len(), size_of::<T>());
        if total.checked_rem(size) != Some(0) {
            refuse!(
                ShapeMismatch,
                Figures::Multiple { value: total, of: size },
                "{total} bytes are not a whole number of {size}-byte elements"
            );
        }
        let buffer = self.unwritten::<T, 1>(MemoryKind::Device.into(), [total / size])?;
        self.copy_operands(&View::from(bytes).operand(), &buffer.cast::<u8>()?.operand())?;
        Ok(buffer)
    }

    #[inline(always)]
    pub(crate) fn unwritten<T: Pod, const N: usize>(
        &self,
        allocation: Allocation,
        shape: [usize; N],
    ) -> Result<Buffer<T, N>> {
        let (storage, layout) = self.reserve::<T, N>(allocation, shape)?;
        // SAFETY: the storage is new, and was sized for the layout.
        Ok(unsafe { Buffer::new(storage, layout) })
    }

    #[inline(always)]
    fn reserve<T, const N: usize>(
        &self,
        allocation: Allocation,
        shape: [usize; N],
    ) -> Result<(SharedStorage, Layout<N>)> {
        let Allocation { kind, alignment_bytes, pitched } = allocation;
        if !alignment_bytes.is_power_of_two() || alignment_bytes > MAX_BYTES {
            refuse!(
                InvalidArgument,
                "an alignment of {alignment_bytes} is not a power of two below 2^62"
            );
        }
        let row_alignment = if pitched { GRANULE_BYTES } else { 1 };
        let (layout, bytes) = Layout::new(Element::new::<T>(), shape, row_alignment)?;
        trace::note_bytes(|| bytes);
        let (device, alignment) = (self.device_state(), alignment_bytes.max(align_of::<T>()));
        let storage = match bytes {
            0 => SharedStorage::publish(Storage::new(device, kind, 0, 0, None)),
            _ => self.allocate(device, kind, bytes, alignment)?,
        };
        let address = storage.address;
        Ok((storage, Layout { address, ..layout }))
    }
}
