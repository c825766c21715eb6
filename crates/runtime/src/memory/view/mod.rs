//! Borrowed windows onto buffers and host slices.
#![allow(unsafe_code)]

mod construct;
mod layout;
mod methods;
#[cfg(feature = "ndarray")]
mod ndarray;
mod operand;
mod shape;

use std::fmt;
use std::marker::PhantomData;

use bytemuck::Pod;
pub(crate) use layout::{Element, Layout, MAX_BYTES};
pub(crate) use operand::{Operand, Use};
pub use shape::{AxisRange, RangeList, Ranges, Shape};
use triomphe::ArcBorrow;

use super::{Storage, lasting};
use crate::Result;

/// A read-only window onto a buffer or a host slice: the source of a copy, or a `const T*`.
///
/// ```
/// # use offhand_host::View;
/// # let stream = offhand_host::devices()[0].stream()?;
/// let matrix = stream.upload(View::from_slice(&[1, 2, 3, 4, 5, 6], [2, 3])?)?;
/// let corner = matrix.slice((.., 1..))?;
/// assert_eq!((corner.shape(), corner.pitches()), ([2, 2], [12, 4]));
/// assert_eq!(stream.download(corner.index_axis(1, 0)?)?, [2, 5]);
/// # Ok::<(), offhand_host::Error>(())
/// ```
#[derive(Clone, Copy)]
pub struct View<'a, T, const N: usize = 1> {
    /// `None` for a borrowed host slice.
    storage: Option<ArcBorrow<'a, Storage>>,
    layout: Layout<N>,
    elements: PhantomData<fn() -> &'a T>,
}

/// An exclusive window onto a buffer or a host slice: the destination of a copy, or a `T*`.
///
/// ```
/// # let stream = offhand_host::devices()[0].stream()?;
/// let mut numbers = stream.upload(&[1, 2, 0, 0])?;
/// let (front, back) = numbers.split_at_mut(2)?;
/// stream.copy(front, back)?;
/// assert_eq!(stream.download(&numbers)?, [1, 2, 1, 2]);
/// # Ok::<(), offhand_host::Error>(())
/// ```
pub struct ViewMut<'a, T, const N: usize = 1>(View<'a, T, N>);

impl<'a, T: Pod, const N: usize> View<'a, T, N> {
    const ELEMENT: Element = Element::new::<T>();

    /// # Safety
    /// The layout's elements lie in the storage, or in host memory that is borrowed for `'a`.
    #[inline]
    pub(crate) unsafe fn new(storage: Option<ArcBorrow<'a, Storage>>, layout: Layout<N>) -> Self {
        Self { storage, layout, elements: PhantomData }
    }

    /// The same memory in a layout that was derived from this one.
    #[inline]
    fn with<U: Pod, const M: usize>(self, layout: Layout<M>) -> View<'a, U, M> {
        View { storage: self.storage, layout, elements: PhantomData }
    }

    /// # Safety
    /// Nothing else uses these elements for `'a`.
    #[inline]
    pub(crate) unsafe fn assume_exclusive(self) -> ViewMut<'a, T, N> {
        ViewMut(self)
    }

    #[inline]
    pub(crate) fn layout(&self) -> Layout<N> {
        self.layout
    }

    #[inline(always)]
    pub(crate) fn storage(&self) -> Option<ArcBorrow<'a, Storage>> {
        match self.storage {
            // A raw view can outlast the registration that it joined.
            Some(storage) if self.layout.aliased && storage.lodging().is_some() => {
                lasting::rejoin(storage, self.layout.span(Self::ELEMENT))
            }
            storage => storage,
        }
    }

    #[inline(always)]
    pub(crate) fn operand(&self) -> Operand<'_> {
        let Layout { address, ref shape, ref pitches, whole, aliased } = self.layout;
        let (storage, element_bytes) = (self.storage(), size_of::<T>());
        Operand { storage, address, element_bytes, shape, pitches, whole, aliased }
    }

    /// A copy of this view.
    #[inline]
    pub fn view(&self) -> View<'a, T, N> {
        *self
    }
}

impl<'a, T: Pod, const N: usize> ViewMut<'a, T, N> {
    #[inline(always)]
    pub(crate) fn operand(&self) -> Operand<'_> {
        self.0.operand()
    }

    /// The same elements, read-only.
    #[inline]
    pub fn view(&self) -> View<'_, T, N> {
        self.0
    }

    /// The same elements, for a shorter time.
    #[inline]
    pub fn view_mut(&mut self) -> ViewMut<'_, T, N> {
        ViewMut(self.0)
    }

    /// [`slice_mut`](Self::slice_mut), for as long as this view would have lasted.
    #[inline]
    pub fn into_slice(self, ranges: impl Ranges<N>) -> Result<Self> {
        self.0.slice(ranges).map(ViewMut)
    }

    /// [`split_axis_mut`](Self::split_axis_mut), for as long as this view would have lasted.
    pub fn into_split(self, axis: usize, at: usize) -> Result<(Self, Self)> {
        self.0.split_axis(axis, at).map(|(front, back)| (ViewMut(front), ViewMut(back)))
    }

    /// [`View::reshape`], keeping the right to write.
    pub fn reshape<const M: usize>(self, shape: impl Shape<M>) -> Result<ViewMut<'a, T, M>> {
        self.0.reshape(shape).map(ViewMut)
    }

    /// [`View::cast`], keeping the right to write.
    pub fn cast<U: Pod>(self) -> Result<ViewMut<'a, U, N>> {
        self.0.cast().map(ViewMut)
    }
}

impl<T: Pod, const N: usize> fmt::Debug for View<'_, T, N> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "{}{:?} at {:#x}",
            std::any::type_name::<T>(),
            self.shape(),
            self.layout.address
        )?;
        match self.storage() {
            Some(storage) => write!(f, " in {:?} memory of {}", storage.kind, storage.device.id),
            None => f.write_str(" in a host slice"),
        }
    }
}

impl<T: Pod, const N: usize> fmt::Debug for ViewMut<'_, T, N> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}
