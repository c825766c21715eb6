//! A stream's allocations, copies and fills.
#![allow(unsafe_code)]

use bytemuck::Pod;
use offhand_core::MemoryKind;

use super::copy::counted;
use super::run::Run;
use super::{Allocation, Download};
use crate::memory::Operand;
use crate::{Buffer, Ranges, Result, Shape, Stream, View, ViewMut};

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
        self.recordable("zeros", |submitter| submitter.zeroed(allocation.into(), shape.extents()))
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
        self.recordable("upload_bytes", |submitter| submitter.buffer_of_bytes(bytes))
    }

    /// Queues a copy between two views of equal shape, in any memory of any devices.
    ///
    /// A borrowed host slice is finished with when the call returns: up to 1 MiB is staged, and
    /// for more, or for a slice as the destination, the call waits. With pinned buffers it waits
    /// only if the copy has to be staged, as narrow rows are, and the stream is 32 MiB behind in that.
    #[inline]
    #[doc(alias = "cuMemcpyAsync", alias = "cuMemcpy3DAsync", alias = "hipMemcpyAsync")]
    pub fn copy<'a, 'b, T: Pod, const N: usize>(
        &self,
        source: impl Into<View<'a, T, N>>,
        destination: impl Into<ViewMut<'b, T, N>>,
    ) -> Result<()> {
        let (source, destination) = (source.into(), destination.into());
        self.recordable("copy", |submitter| {
            submitter.copy_operands(&source.operand(), &destination.operand())
        })
    }

    /// [`copy`](Self::copy) of the first `count` elements. Both sides must hold that many.
    pub fn copy_n<'a, 'b, T: Pod>(
        &self,
        source: impl Into<View<'a, T>>,
        destination: impl Into<ViewMut<'b, T>>,
        count: usize,
    ) -> Result<()> {
        self.recordable("copy_n", |submitter| {
            let (source, destination) = counted(source.into(), destination.into(), count)?;
            submitter.copy_operands(&source.operand(), &destination.operand())
        })
    }

    /// [`copy`](Self::copy) from one box of a view to another. Boxes that overlap are refused.
    pub fn copy_within<'a, T: Pod, const N: usize>(
        &self,
        view: impl Into<ViewMut<'a, T, N>>,
        source: impl Ranges<N>,
        destination: impl Ranges<N>,
    ) -> Result<()> {
        let view = view.into();
        self.recordable("copy_within", |submitter| {
            let (source, destination) = (view.slice(source)?, view.slice(destination)?);
            submitter.copy_operands(
                &Operand { aliased: true, ..source.operand() },
                &destination.operand(),
            )
        })
    }

    /// Waits for the stream, and returns a view's elements in order, last dimension fastest.
    #[doc(alias = "cuMemcpyDtoH", alias = "clone_dtoh")]
    pub fn download<'a, T: Pod, const N: usize>(
        &self,
        source: impl Into<View<'a, T, N>>,
    ) -> Result<Vec<T>> {
        let source = source.into();
        self.operation("download", |submitter| submitter.copy_to_vec(source))
    }

    /// [`download`](Self::download) as a future. The copy is queued by this call, into pinned
    /// memory of the view's size.
    pub fn download_async<'a, T: Pod, const N: usize>(
        &self,
        source: impl Into<View<'a, T, N>>,
    ) -> Download<T> {
        let source = source.into();
        Download::new(
            self.operation("download_async", |submitter| submitter.copy_to_pinned(source)),
        )
    }

    /// Queues a [`copy`](Self::copy) for each pair of source and destination, in no order among
    /// themselves. Small contiguous pieces cost a constant number of driver calls together.
    ///
    /// If any pair is refused, nothing is copied. Other work is ordered against the whole span that
    /// the pieces cover in each buffer. `slices` and `slices_mut` give many pieces of one buffer.
    ///
    /// ```
    /// # let stream = offhand_host::devices()[0].stream()?;
    /// let mut pages = stream.upload(&[1, 1, 2, 2, 0, 0, 0, 0])?;
    /// let [a, b, c, d] = pages.slices_mut([0..2, 2..4, 4..6, 6..8])?;
    /// stream.copy_many([(a, d), (b, c)])?;
    /// assert_eq!(stream.download(&pages)?, [1, 1, 2, 2, 2, 2, 1, 1]);
    /// # Ok::<(), offhand_host::Error>(())
    /// ```
    #[doc(alias = "cuMemcpyBatchAsync")]
    pub fn copy_many<'a, 'b, T: Pod, const N: usize>(
        &self,
        pairs: impl IntoIterator<Item = (impl Into<View<'a, T, N>>, impl Into<ViewMut<'b, T, N>>)>,
    ) -> Result<()> {
        let pairs = pairs.into_iter().map(|(from, to)| (from.into(), View::from(to.into())));
        let (run, rest) = Run::split(pairs);
        self.recordable("copy_many", |submitter| {
            if rest.is_empty() && run.suits_cpu(submitter) {
                return run.copy_on_cpu(submitter);
            }
            let rest = || rest.iter().map(|(from, to)| (from.operand(), to.operand()));
            submitter.copy_many_operands(|| run.operands().chain(rest()))
        })
    }

    /// Queues the setting of every element of a view to `value`. Padding is left alone.
    #[doc(alias = "cuMemsetD32Async", alias = "hipMemsetAsync", alias = "memset")]
    pub fn fill<'a, T: Pod, const N: usize>(
        &self,
        destination: impl Into<ViewMut<'a, T, N>>,
        value: T,
    ) -> Result<()> {
        let destination = destination.into();
        self.recordable("fill", |submitter| {
            submitter.fill_operand(&destination.operand(), bytemuck::bytes_of(&value))
        })
    }
}
