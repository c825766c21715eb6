//! The ways to make a buffer.
#![allow(unsafe_code)]

use bytemuck::Pod;
use offhand_core::{MemoryKind, refuse};

use crate::memory::{
    Buffer, Element, GRANULE_BYTES, Layout, MAX_BYTES, Shape, SharedStorage, Storage, View,
};
use crate::stream::Submitter;
use crate::{Result, Stream, trace};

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

impl Stream {
    /// A packed buffer of zeros in device memory.
    #[doc(alias = "cuMemAlloc", alias = "hipMalloc", alias = "alloc_zeros")]
    pub fn zeros<T: Pod, const N: usize>(&self, shape: impl Shape<N>) -> Result<Buffer<T, N>> {
        self.zeros_in(MemoryKind::Device, shape)
    }

    /// A buffer of zeros in device memory, with padded rows.
    #[doc(alias = "cuMemAllocPitch", alias = "hipMallocPitch", alias = "hipMalloc3D")]
    pub fn pitched<T: Pod, const N: usize>(&self, shape: impl Shape<N>) -> Result<Buffer<T, N>> {
        self.zeros_in(Allocation::new(MemoryKind::Device).pitched(), shape)
    }

    /// A buffer of zeros in memory of any [`MemoryKind`], or made as an [`Allocation`] says.
    pub fn zeros_in<T: Pod, const N: usize>(
        &self,
        allocation: impl Into<Allocation>,
        shape: impl Shape<N>,
    ) -> Result<Buffer<T, N>> {
        self.recordable("zeros", |submitter| {
            let (storage, layout) =
                submitter.reserve::<T, N>(allocation.into(), shape.extents())?;
            submitter.fill_operand(&storage.whole().operand(), &[0])?;
            // SAFETY: the storage is new, and was sized for the layout.
            Ok(unsafe { Buffer::new(storage, layout) })
        })
    }

    /// A packed buffer in device memory, with whatever the memory last held.
    ///
    /// # Safety
    /// No element is read before it is written.
    #[inline]
    pub unsafe fn uninit<T: Pod, const N: usize>(
        &self,
        shape: impl Shape<N>,
    ) -> Result<Buffer<T, N>> {
        // SAFETY: the contract is the same.
        unsafe { self.uninit_in(MemoryKind::Device, shape) }
    }

    /// [`uninit`](Self::uninit), in memory of any [`MemoryKind`] or as an [`Allocation`] says.
    ///
    /// # Safety
    /// No element is read before it is written.
    #[inline(always)]
    pub unsafe fn uninit_in<T: Pod, const N: usize>(
        &self,
        allocation: impl Into<Allocation>,
        shape: impl Shape<N>,
    ) -> Result<Buffer<T, N>> {
        self.recordable(
            "uninit",
            #[inline(always)]
            |submitter| submitter.unwritten(allocation.into(), shape.extents()),
        )
    }

    /// A packed copy of `source` in device memory.
    #[doc(alias = "cuMemcpyHtoD", alias = "clone_htod")]
    pub fn upload<'a, T: Pod, const N: usize>(
        &self,
        source: impl Into<View<'a, T, N>>,
    ) -> Result<Buffer<T, N>> {
        let source = source.into();
        self.recordable("upload", |submitter| {
            let buffer = submitter.unwritten(MemoryKind::Device.into(), source.shape())?;
            submitter.copy_operands(&source.operand(), &buffer.view().operand())?;
            Ok(buffer)
        })
    }

    /// [`upload`](Self::upload) from the bytes of the elements, which need not be aligned: those of
    /// a mapped file, for instance.
    pub fn upload_bytes<T: Pod>(&self, bytes: &[u8]) -> Result<Buffer<T>> {
        self.recordable("upload_bytes", |submitter| {
            let (total, size) = (bytes.len(), size_of::<T>());
            if total.checked_rem(size) != Some(0) {
                refuse!(
                    ShapeMismatch,
                    Figures::Multiple { value: total, of: size },
                    "{total} bytes are not a whole number of {size}-byte elements"
                );
            }
            let buffer = submitter.unwritten::<T, 1>(MemoryKind::Device.into(), [total / size])?;
            submitter
                .copy_operands(&View::from(bytes).operand(), &buffer.cast::<u8>()?.operand())?;
            Ok(buffer)
        })
    }
}

impl Submitter<'_> {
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
