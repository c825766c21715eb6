//! Owned arrays whose type and rank are values.
#![allow(unsafe_code)]

use std::fmt;
use std::sync::Arc;

use offhand_core::layout::Region;
use offhand_core::{MemoryKind, refuse};

use super::{AnyView, Array, DataType, Element, Loan, MAX_RANK, Measure, data_type};
use crate::memory::{self, Layout, SharedStorage};
use crate::order::Mode;
use crate::stream::keep_for_graph;
use crate::{Device, Result, View, ViewMut};

/// An array from [`allocate`](Self::allocate) or from another library. Its views work wherever a buffer's do.
///
/// Dropping it never waits: the producer's deleter runs on Offhand's own thread, once the queued
/// work on the elements is done.
///
/// ```
/// # use offhand_runtime::{MemoryKind, untyped::{Element, Tensor}};
/// # let stream = offhand_host::devices()[0].stream()?;
/// let kind = MemoryKind::Device.into();
/// // SAFETY: it is zeroed.
/// let mut tensor = unsafe { Tensor::allocate(&stream, kind, f32::DATA_TYPE, &[2, 3], true)? };
/// assert_eq!(tensor.shape(), [2, 3]);
/// stream.fill(tensor.view_mut::<f32, 2>()?, 1.5)?;
/// assert!(tensor.view::<i32, 2>().is_err());
/// # Ok::<(), offhand_host::Error>(())
/// ```
pub struct Tensor {
    pub(crate) storage: SharedStorage,
    /// Keeps imported memory alive, which `storage` only orders.
    pub(crate) loan: Option<Arc<Loan>>,
    pub(crate) address: usize,
    pub(crate) measure: Measure,
    pub(crate) data_type: DataType,
    pub(crate) rank: usize,
    pub(crate) shape: [usize; MAX_RANK],
    pub(crate) pitches: [usize; MAX_RANK],
    pub(crate) writable: bool,
    /// It has every element of `storage`.
    pub(crate) whole: bool,
}

impl Tensor {
    /// A writable tensor that is not known to have all of its storage.
    ///
    /// # Safety
    /// The array has this measure, and lies in memory that `storage` orders. That memory outlives
    /// the tensor's uses.
    #[inline]
    pub(crate) unsafe fn new(storage: SharedStorage, array: Array<'_>, measure: Measure) -> Self {
        let padded =
            |all: &[usize]| std::array::from_fn(|axis| all.get(axis).copied().unwrap_or(0));
        storage.lose_borrow();
        Self {
            storage,
            loan: None,
            address: array.address,
            measure,
            data_type: array.data_type,
            rank: array.shape.len(),
            shape: padded(array.shape),
            pitches: padded(array.pitches),
            writable: true,
            whole: false,
        }
    }

    /// The device that owns its memory.
    pub fn device(&self) -> Device {
        Device(self.storage.device)
    }

    /// The kind of its memory. Ordinary host memory is the host device's [`MemoryKind::Pinned`].
    pub fn kind(&self) -> MemoryKind {
        self.storage.kind
    }

    /// The type of its elements.
    pub fn data_type(&self) -> DataType {
        self.data_type
    }

    /// The extents, slowest dimension first. A scalar has none.
    #[inline]
    pub fn shape(&self) -> &[usize] {
        &self.shape[..self.rank]
    }

    /// The bytes from one element to the next along each dimension.
    #[inline]
    pub fn pitches(&self) -> &[usize] {
        &self.pitches[..self.rank]
    }

    /// Whether its producer forbade writes.
    pub fn is_read_only(&self) -> bool {
        !self.writable
    }

    /// Takes the elements as another type of the same size: `bool` as `u8`, or a complex number as
    /// `[f32; 2]`.
    pub fn reinterpret(&mut self, data_type: DataType) -> Result<()> {
        let array = Array { data_type, ..self.array() };
        let checked = data_type.check_replaces(self.data_type).and_then(|()| array.measure());
        checked.map_err(|error| error.during("reinterpret"))?;
        self.data_type = data_type;
        Ok(())
    }

    /// All of it, read-only. `T` and `N` must be its type and rank; a scalar is one element of 1-D.
    pub fn view<T: Element, const N: usize>(&self) -> Result<View<'_, T, N>> {
        let layout = self.layout::<T, N>().map_err(|error| error.during("view"))?;
        // SAFETY: the tensor was checked against its memory, which it holds.
        Ok(unsafe { View::new(Some(self.storage.borrow()), layout) })
    }

    /// [`view`](Self::view), to write. It is refused if the tensor is read-only, or broadcast.
    pub fn view_mut<T: Element, const N: usize>(&mut self) -> Result<ViewMut<'_, T, N>> {
        self.all().check_writable().map_err(|error| error.during("view_mut"))?;
        // SAFETY: this borrow is exclusive, and whoever made a second tensor of the elements vouched for it.
        self.view().map(|view| unsafe { view.assume_exclusive() })
    }

    fn layout<T: Element, const N: usize>(&self) -> Result<Layout<N>> {
        let (wanted, own) = (data_type::of::<T>()?, self.data_type);
        if wanted != own {
            refuse!(InvalidArgument, "the elements are {own}, not {wanted}");
        }
        if N != self.rank.max(1) {
            refuse!(
                ShapeMismatch,
                Figures::Counts { given: N, expected: self.rank },
                "the shape {:?} does not have {N} dimensions",
                self.shape()
            );
        }
        let (layout, _) = self.array().padded(memory::Element::new::<T>())?;
        Ok(Layout { whole: self.whole, aliased: true, ..layout })
    }

    /// Waits for the queued work on it, and calls the producer's deleter on this thread. If an
    /// export or a graph still holds it, the deleter runs after that instead.
    ///
    /// Use it where a late deleter would be unsafe, such as before Python exits.
    pub fn close(mut self) -> Result<()> {
        self.storage.device.operation("close", || {
            if self.measure.reach_bytes != 0 {
                let span = || Region::dense(self.address..self.address + self.measure.reach_bytes);
                self.storage.settle_for_caller(span, Mode::Patch)?;
            }
            if let Some(loan) = self.loan.take().and_then(Arc::into_inner) {
                loan.repay();
            }
            Ok(())
        })
    }

    /// Where its elements are.
    #[inline]
    pub fn array(&self) -> Array<'_> {
        let Self { address, data_type, .. } = *self;
        Array { address, data_type, shape: self.shape(), pitches: self.pitches() }
    }

    #[inline]
    pub(crate) fn all(&self) -> AnyView<'_> {
        self.lend(self.array(), self.measure, self.whole, true)
    }

    /// An array that lies within it. It may be written if `writable`, and if the tensor may.
    /// In a capture, the graph holds an imported tensor's memory from then on.
    #[inline(always)]
    pub fn part<'a>(&'a self, array: Array<'a>, writable: bool) -> Result<AnyView<'a>> {
        self.loan.iter().for_each(keep_for_graph);
        if array.is(&self.array()) {
            return Ok(self.lend(array, self.measure, self.whole, writable));
        }
        let measure = array.measure()?;
        let bytes = measure.reach_bytes;
        let (address, start, size) = (array.address, self.address, self.measure.reach_bytes);
        if bytes != 0 && (address < start || address + bytes > start + size) {
            refuse!(
                OutOfBounds,
                "the view spans {bytes} bytes at {address:#x}, its buffer {size} at {start:#x}"
            );
        }
        Ok(self.lend(array, measure, false, writable))
    }

    #[inline(always)]
    fn lend<'a>(
        &'a self,
        array: Array<'a>,
        measure: Measure,
        whole: bool,
        writable: bool,
    ) -> AnyView<'a> {
        let memory = (Some(self.storage.borrow()), self.loan.as_ref());
        AnyView::new(array, measure, memory, whole, writable && self.writable)
    }
}

impl fmt::Debug for Tensor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (kind, device) = (self.kind(), self.storage.device.id);
        write!(f, "{}{:?} at {:#x}", self.data_type, self.shape(), self.address)?;
        write!(f, " in {kind:?} memory of {device}")
    }
}
