//! Views of `ndarray` arrays.
#![allow(unsafe_code)]

use bytemuck::Pod;
use ndarray::{ArrayView, ArrayViewMut, Dim, Dimension};
use offhand_core::refuse;

use super::{Element, Layout, View, ViewMut};
use crate::Result;

fn layout<T, const N: usize>(
    first: *const T,
    shape: &[usize],
    strides: &[isize],
) -> Result<Layout<N>> {
    if let Some(axis) = (0..N).find(|&axis| strides[axis] < 0 && shape[axis] > 1) {
        refuse!(Unsupported, "axis {axis} of the array runs backwards; use as_standard_layout");
    }
    let pitches = std::array::from_fn(|axis| strides[axis].unsigned_abs() * size_of::<T>());
    let shape = std::array::from_fn(|axis| shape[axis]);
    Ok(Layout::with_pitches(Element::new::<T>(), first as usize, shape, pitches)?.0)
}

impl<'a, T: Pod, const N: usize> View<'a, T, N>
where
    Dim<[usize; N]>: Dimension,
{
    /// An `ndarray` view in place, sliced, transposed or broadcast. A reversed axis is refused.
    ///
    /// ```
    /// # use offhand_host::View;
    /// # let stream = offhand_host::devices()[0].stream()?;
    /// let matrix = ndarray::array![[1, 2, 3], [4, 5, 6]];
    /// let transposed = stream.upload(View::from_ndarray(matrix.t())?)?;
    /// assert_eq!(stream.download(&transposed)?, [1, 4, 2, 5, 3, 6]);
    /// # Ok::<(), offhand_host::Error>(())
    /// ```
    pub fn from_ndarray(array: ArrayView<'a, T, Dim<[usize; N]>>) -> Result<Self> {
        // SAFETY: the array borrows these elements for `'a`.
        Ok(unsafe { View::new(None, layout(array.as_ptr(), array.shape(), array.strides())?) })
    }
}

impl<'a, T: Pod, const N: usize> ViewMut<'a, T, N>
where
    Dim<[usize; N]>: Dimension,
{
    /// [`View::from_ndarray`], to write.
    pub fn from_ndarray(mut array: ArrayViewMut<'a, T, Dim<[usize; N]>>) -> Result<Self> {
        let first = array.as_mut_ptr();
        // SAFETY: the array borrows these elements for `'a`.
        Ok(ViewMut(unsafe { View::new(None, layout(first, array.shape(), array.strides())?) }))
    }
}
