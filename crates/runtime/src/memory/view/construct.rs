//! Views of host slices and raw pointers, and what converts into a view.
#![allow(unsafe_code)]

use bytemuck::Pod;
use offhand_core::refuse;

use super::{Layout, Shape, View, ViewMut};
use crate::memory::pointer::storage_at;
use crate::{Buffer, Result};

impl<'a, T: Pod, const N: usize> View<'a, T, N> {
    /// A host slice as a packed array. Its length must be the product of the extents.
    pub fn from_slice(elements: &'a [T], shape: impl Shape<N>) -> Result<Self> {
        View::from(elements).reshape(shape)
    }

    /// A host slice as an array with these pitches, in bytes, which must stay within it.
    pub fn from_slice_pitched(
        elements: &'a [T],
        shape: impl Shape<N>,
        pitches: [usize; N],
    ) -> Result<Self> {
        View::from(elements).within(shape.extents(), pitches)
    }

    /// A packed array in host memory that may be uninitialised.
    ///
    /// # Safety
    /// The caller has the elements to itself for `'a`, and writes them before it reads them.
    pub(crate) unsafe fn of_host(first: *mut T, shape: [usize; N]) -> Result<Self> {
        let (layout, _) = Layout::new(Self::ELEMENT, shape, 1)?;
        // SAFETY: the caller's promise.
        Ok(unsafe { Self::new(None, Layout { address: first as usize, ..layout }) })
    }

    /// A packed array at a pointer from C, in any memory.
    ///
    /// If Offhand has a record of that memory, the view joins it: it is checked against the
    /// buffer's end and ordered with the buffer's work. Otherwise the drivers say what it is, and
    /// what none of them knows is taken as a borrowed host slice. So is registered memory, once it is
    /// unregistered.
    ///
    /// # Safety
    /// The elements are allocated for `'a`, and those that Offhand has no record of stay so until
    /// the work on the view is done. Foreign code does not write them while that work runs, and no
    /// other thread is in a call that writes them while the view is being made.
    pub unsafe fn from_raw(pointer: *const T, shape: impl Shape<N>) -> Result<Self> {
        let (packed, _) = Layout::new(Self::ELEMENT, shape.extents(), 1)?;
        // SAFETY: the contract is the same.
        unsafe { Self::from_raw_pitched(pointer, packed.shape, packed.pitches) }
    }

    /// [`from_raw`](Self::from_raw), with pitches in bytes.
    ///
    /// # Safety
    /// As for [`from_raw`](Self::from_raw).
    pub unsafe fn from_raw_pitched(
        pointer: *const T,
        shape: impl Shape<N>,
        pitches: [usize; N],
    ) -> Result<Self> {
        let (address, shape) = (pointer as usize, shape.extents());
        let view = Layout::with_pitches(Self::ELEMENT, address, shape, pitches).and_then(|found| {
            let (layout, reach) = found;
            // SAFETY: the caller keeps the memory allocated for `'a`.
            unsafe {
                Ok(Self::new(storage_at(address, reach, true)?, Layout { aliased: true, ..layout }))
            }
        });
        view.map_err(|error| error.during("from_raw"))
    }

    fn into_distinct(self) -> Result<ViewMut<'a, T, N>> {
        self.layout.check_distinct(Self::ELEMENT).map(|()| ViewMut(self))
    }
}

impl<'a, T: Pod, const N: usize> ViewMut<'a, T, N> {
    /// [`View::from_slice`], to write.
    pub fn from_slice(elements: &'a mut [T], shape: impl Shape<N>) -> Result<Self> {
        ViewMut::from(elements).reshape(shape)
    }

    /// [`View::from_slice_pitched`], to write. Pitches that make elements overlap are refused.
    pub fn from_slice_pitched(
        elements: &'a mut [T],
        shape: impl Shape<N>,
        pitches: [usize; N],
    ) -> Result<Self> {
        ViewMut::from(elements).0.within(shape.extents(), pitches)?.into_distinct()
    }

    /// [`View::from_raw`], to write.
    ///
    /// # Safety
    /// As for [`View::from_raw`] and [`View::alias_mut`]. Foreign code does not touch the elements
    /// while the work on the view runs.
    pub unsafe fn from_raw(pointer: *mut T, shape: impl Shape<N>) -> Result<Self> {
        // SAFETY: this contract includes that one.
        unsafe { View::from_raw(pointer, shape) }.map(ViewMut)
    }

    /// [`from_raw`](Self::from_raw), with pitches in bytes.
    ///
    /// # Safety
    /// As for [`from_raw`](Self::from_raw).
    pub unsafe fn from_raw_pitched(
        pointer: *mut T,
        shape: impl Shape<N>,
        pitches: [usize; N],
    ) -> Result<Self> {
        // SAFETY: this contract includes that one.
        unsafe { View::from_raw_pitched(pointer, shape, pitches) }?.into_distinct()
    }
}

impl<'a, T: Pod> View<'a, T> {
    /// An array that starts where this packed view does, and must stay within it.
    fn within<const N: usize>(
        self,
        shape: [usize; N],
        pitches: [usize; N],
    ) -> Result<View<'a, T, N>> {
        let (address, bytes) = (self.layout.address, self.operand().bytes());
        let (layout, reach) = Layout::with_pitches(Self::ELEMENT, address, shape, pitches)?;
        if reach > bytes {
            refuse!(
                OutOfBounds,
                Figures::bound(reach, bytes),
                "{shape:?} elements at pitches of {pitches:?} span {reach} bytes; the slice has {bytes}"
            );
        }
        Ok(self.with(layout))
    }
}

/// # Safety
/// The elements are borrowed for `'a`.
#[inline]
unsafe fn host_slice<'a, T: Pod>(first: *const T, len: usize) -> View<'a, T> {
    let (address, shape, pitches) = (first as usize, [len], [size_of::<T>()]);
    // SAFETY: the caller's promise.
    unsafe { View::new(None, Layout { address, shape, pitches, whole: false, aliased: false }) }
}

macro_rules! conversions {
    ($([$($generics:tt)*] $from:ty => $to:ty, |$value:ident| $view:expr;)*) => {$(
        impl<'a, T: Pod, $($generics)*> From<$from> for $to {
            #[inline]
            fn from($value: $from) -> Self {
                $view
            }
        }
    )*};
}

conversions! {
    // SAFETY: the slice is borrowed for `'a`.
    [] &'a [T] => View<'a, T>, |slice| unsafe { host_slice(slice.as_ptr(), slice.len()) };
    [] &'a Vec<T> => View<'a, T>, |vec| vec[..].into();
    [const K: usize] &'a [T; K] => View<'a, T>, |array| array[..].into();
    [const N: usize] &'a Buffer<T, N> => View<'a, T, N>, |buffer| buffer.view();
    [const N: usize] &View<'a, T, N> => View<'a, T, N>, |view| *view;
    [const N: usize] &'a ViewMut<'_, T, N> => View<'a, T, N>, |view| view.view();
    [const N: usize] ViewMut<'a, T, N> => View<'a, T, N>, |view| view.0;

    // SAFETY: the slice is borrowed for `'a`.
    [] &'a mut [T] => ViewMut<'a, T>, |it| unsafe { ViewMut(host_slice(it.as_mut_ptr(), it.len())) };
    [] &'a mut Vec<T> => ViewMut<'a, T>, |vec| vec.as_mut_slice().into();
    [const K: usize] &'a mut [T; K] => ViewMut<'a, T>, |array| array.as_mut_slice().into();
    [const N: usize] &'a mut Buffer<T, N> => ViewMut<'a, T, N>, |buffer| buffer.view_mut();
    [const N: usize] &'a mut ViewMut<'_, T, N> => ViewMut<'a, T, N>, |view| view.view_mut();
}
