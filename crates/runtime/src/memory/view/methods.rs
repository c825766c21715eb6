//! The methods that buffers and views have in common, each written once.
#![allow(unsafe_code)]

use bytemuck::Pod;

use super::{RangeList, Ranges, Shape, View, ViewMut};
use crate::sealed::SEALED;
use crate::{Buffer, Result};

/// Those of anything with a `view()`, whose result lives for `$life`.
macro_rules! reading {
    ($life:lifetime) => {
        /// The number of elements.
        #[inline]
        pub fn len(&self) -> usize {
            self.view().layout.len()
        }

        /// Whether there are no elements.
        #[inline]
        pub fn is_empty(&self) -> bool {
            self.len() == 0
        }

        /// The extents, slowest dimension first.
        #[inline]
        pub fn shape(&self) -> [usize; N] {
            self.view().layout.shape
        }

        /// The bytes from one element to the next along each dimension.
        #[inline]
        pub fn pitches(&self) -> [usize; N] {
            self.view().layout.pitches
        }

        /// The address of the first element. The host may not touch device memory through it.
        #[inline]
        pub fn as_ptr(&self) -> *const T {
            self.view().layout.address as *const T
        }

        /// A box within it, with the same pitches.
        #[inline]
        pub fn slice(&self, ranges: impl Ranges<N>) -> Result<View<$life, T, N>> {
            let view = self.view();
            Ok(view.with(view.layout.slice(&ranges)?))
        }

        /// Several boxes at once, which may overlap.
        pub fn slices<L: RangeList<N>>(&self, list: L) -> Result<L::Output<View<$life, T, N>>> {
            let (view, list) = (self.view(), list.items(SEALED));
            let mut parts = Vec::with_capacity(list.size_hint().0);
            for ranges in list {
                parts.push(view.slice(ranges)?);
            }
            Ok(L::collect(parts, SEALED))
        }

        /// The parts before and from `at` along an axis.
        pub fn split_axis(
            &self,
            axis: usize,
            at: usize,
        ) -> Result<(View<$life, T, N>, View<$life, T, N>)> {
            let view = self.view();
            let (front, back) = view.layout.split(axis, at)?;
            Ok((view.with(front), view.with(back)))
        }

        /// The parts before and from `at` along the slowest dimension.
        pub fn split_at(&self, at: usize) -> Result<(View<$life, T, N>, View<$life, T, N>)> {
            self.split_axis(0, at)
        }

        /// A mutable view of elements that are only shared, for a kernel that works in place. Work
        /// on it is ordered like any other, and a copy that overlaps itself is still refused.
        ///
        /// # Safety
        /// Nothing writes through it while a slice of these elements is live (from `read`, or the
        /// host slice that it views), or while another thread is in a call that uses them.
        pub unsafe fn alias_mut(&self) -> ViewMut<$life, T, N> {
            let mut view = self.view();
            view.layout.aliased = true;
            ViewMut(view)
        }
    };
}

/// Those that reinterpret a shared borrow. `ViewMut` has its own, which keep it mutable.
macro_rules! reinterpreting {
    ($life:lifetime) => {
        /// The same elements in the same order, in another shape. It never copies, so dimensions
        /// with gaps between them can be divided but not joined.
        pub fn reshape<const M: usize>(&self, shape: impl Shape<M>) -> Result<View<$life, T, M>> {
            let view = self.view();
            let layout = view.layout.reshape(View::<T, N>::ELEMENT, shape.extents());
            Ok(view.with(layout.map_err(|error| error.during("reshape"))?))
        }

        /// The same bytes as elements of `U`. Each row must hold a whole number of them, aligned.
        pub fn cast<U: Pod>(&self) -> Result<View<$life, U, N>> {
            let view = self.view();
            let layout = view.layout.cast(View::<T, N>::ELEMENT, View::<U, N>::ELEMENT);
            Ok(view.with(layout.map_err(|error| error.during("cast"))?))
        }
    };
}

/// Those of anything with a `view_mut()`.
macro_rules! writing {
    () => {
        /// The address of the first element. The host may not touch device memory through it.
        #[inline]
        pub fn as_mut_ptr(&mut self) -> *mut T {
            self.as_ptr().cast_mut()
        }

        /// A mutable box within it, with the same pitches.
        #[inline]
        pub fn slice_mut(&mut self, ranges: impl Ranges<N>) -> Result<ViewMut<'_, T, N>> {
            self.view_mut().into_slice(ranges)
        }

        /// Several mutable boxes at once. Boxes that share an element are refused.
        pub fn slices_mut<L: RangeList<N>>(
            &mut self,
            list: L,
        ) -> Result<L::Output<ViewMut<'_, T, N>>> {
            let view = self.view_mut().0;
            let parts = view.layout.disjoint_parts(list.items(SEALED));
            let parts = parts.map_err(|error| error.during("slices_mut"))?;
            Ok(L::collect(parts.map(|part| ViewMut(view.with(part))).collect(), SEALED))
        }

        /// The mutable parts before and from `at` along an axis.
        pub fn split_axis_mut(
            &mut self,
            axis: usize,
            at: usize,
        ) -> Result<(ViewMut<'_, T, N>, ViewMut<'_, T, N>)> {
            self.view_mut().into_split(axis, at)
        }

        /// The mutable parts before and from `at` along the slowest dimension.
        pub fn split_at_mut(
            &mut self,
            at: usize,
        ) -> Result<(ViewMut<'_, T, N>, ViewMut<'_, T, N>)> {
            self.split_axis_mut(0, at)
        }
    };
}

impl<'a, T: Pod, const N: usize> View<'a, T, N> {
    reading!('a);
    reinterpreting!('a);
}

impl<T: Pod, const N: usize> ViewMut<'_, T, N> {
    reading!('_);
    writing!();
}

impl<T: Pod, const N: usize> Buffer<T, N> {
    reading!('_);
    reinterpreting!('_);
    writing!();
}

macro_rules! indexing {
    ($($rank:literal => $less:literal),*) => {$(
        impl<'a, T: Pod> View<'a, T, $rank> {
            indexing!(@reading 'a, $less);
        }

        impl<T: Pod> ViewMut<'_, T, $rank> {
            indexing!(@reading '_, $less);
            indexing!(@writing $less);
        }

        impl<T: Pod> Buffer<T, $rank> {
            indexing!(@reading '_, $less);
            indexing!(@writing $less);
        }
    )*};
    (@reading $life:lifetime, $less:literal) => {
        /// The elements at one index along an axis, as a view without that axis.
        pub fn index_axis(&self, axis: usize, index: usize) -> Result<View<$life, T, $less>> {
            let view = self.view();
            Ok(view.with(view.layout.index(axis, index).map_err(|e| e.during("index_axis"))?))
        }
    };
    (@writing $less:literal) => {
        /// The elements at one index along an axis, as a mutable view without that axis.
        pub fn index_axis_mut(&mut self, axis: usize, index: usize) -> Result<ViewMut<'_, T, $less>> {
            self.view_mut().0.index_axis(axis, index).map(ViewMut)
        }
    };
}

indexing!(2 => 1, 3 => 2, 4 => 3, 5 => 4, 6 => 5);
