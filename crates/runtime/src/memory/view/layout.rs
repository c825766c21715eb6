//! Where a view's elements are. Everything here is arithmetic, checked.

use std::ops::Range;

use offhand_core::refuse;
use smallvec::SmallVec;

use super::shape::{Ranges, resolve};
use crate::Result;

/// The size and alignment of an element.
pub(crate) type Element = std::alloc::Layout;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Layout<const N: usize> {
    pub address: usize,
    pub shape: [usize; N],
    /// In bytes.
    pub pitches: [usize; N],
    /// It has every element of its buffer, so the gaps between its rows are only padding.
    pub whole: bool,
    /// It was not made by the borrow rules, and may overlap a mutable view.
    pub aliased: bool,
}

impl<const N: usize> Layout<N> {
    /// An array at address 0 whose rows start at multiples of `row_alignment`, and its size in bytes.
    #[inline]
    pub fn new(element: Element, shape: [usize; N], row_alignment: usize) -> Result<(Self, usize)> {
        const { assert!(N > 0, "an array has at least one dimension") };
        let mut pitches = [0; N];
        let mut bytes = Some(element.size());
        for axis in (0..N).rev() {
            if axis + 2 == N {
                bytes = bytes.and_then(|bytes| bytes.checked_next_multiple_of(row_alignment));
            }
            pitches[axis] = bytes.unwrap_or(0);
            bytes = bytes.and_then(|bytes| bytes.checked_mul(shape[axis]));
        }
        let (Some(bytes @ ..=MAX_BYTES), Some(_)) = (bytes, count(&shape)) else {
            refuse!(Overflow, "{shape:?} elements of {} bytes overflow a size", element.size());
        };
        Ok((Self { address: 0, shape, pitches, whole: true, aliased: false }, bytes))
    }

    /// An array with explicit pitches, and the bytes from its first element to past its last.
    pub fn with_pitches(
        element: Element,
        address: usize,
        shape: [usize; N],
        pitches: [usize; N],
    ) -> Result<(Self, usize)> {
        let layout = Self { address, shape, pitches, whole: false, aliased: false };
        let reach = (0..N).try_fold(element.size(), |reach, axis| {
            shape[axis].saturating_sub(1).checked_mul(pitches[axis])?.checked_add(reach)
        });
        let bytes = count(&shape).and_then(|count| count.checked_mul(element.size()));
        let (Some(reach @ ..=MAX_BYTES), Some(..=MAX_BYTES)) = (reach, bytes) else {
            refuse!(Overflow, "{shape:?} elements at pitches of {pitches:?} bytes overflow a size");
        };
        if address.checked_add(reach).is_none() {
            refuse!(Overflow, "{reach} bytes at {address:#x} pass the end of the address space");
        }
        layout.check_alignment(element)?;
        Ok((layout, if layout.len() == 0 { 0 } else { reach }))
    }

    #[inline]
    pub fn len(&self) -> usize {
        self.shape.iter().product()
    }

    /// From its first element to past its last.
    #[inline]
    pub fn span(&self, element: Element) -> Range<usize> {
        let reach = || self.steps().map(|(extent, pitch)| (extent - 1) * pitch).sum::<usize>();
        self.address..self.address + if self.len() == 0 { 0 } else { reach() + element.size() }
    }

    /// The dimensions that are stepped along, as (extent, pitch), slowest first.
    #[inline]
    fn steps(&self) -> impl DoubleEndedIterator<Item = (usize, usize)> + use<N> {
        self.shape.into_iter().zip(self.pitches).filter(|&(extent, _)| extent != 1)
    }

    fn check_alignment(&self, element: Element) -> Result<()> {
        let alignment = element.align();
        let mut values = [self.address].into_iter().chain(self.steps().map(|(_, pitch)| pitch));
        if let Some(value) = values.find(|value| value & (alignment - 1) != 0)
            && self.len() != 0
        {
            refuse!(
                Misaligned,
                Figures::Multiple { value, of: alignment },
                "the address {:#x} and the pitches {:?} must be multiples of {alignment}",
                self.address,
                self.pitches
            );
        }
        Ok(())
    }

    /// Refuses pitches that could put two elements on the same bytes.
    pub fn check_distinct(&self, element: Element) -> Result<()> {
        let mut steps: SmallVec<[_; 8]> = self.steps().collect();
        steps.sort_unstable_by_key(|&(_, pitch)| pitch);
        let mut reach = element.size();
        for (extent, pitch) in steps.into_iter().filter(|_| self.len() != 0) {
            if pitch < reach {
                let Self { shape, pitches, .. } = self;
                refuse!(Overlap, "{shape:?} elements at pitches of {pitches:?} bytes overlap");
            }
            reach += (extent - 1) * pitch;
        }
        Ok(())
    }

    /// Whether the elements follow each other in order, with no gaps.
    #[inline]
    pub fn is_packed(&self, element: Element) -> bool {
        let packed = |bytes, (extent, pitch)| (pitch == bytes).then(|| bytes * extent);
        self.len() == 0 || self.steps().rev().try_fold(element.size(), packed).is_some()
    }

    #[inline(always)]
    pub fn slice(&self, ranges: &impl Ranges<N>) -> Result<Self> {
        resolve(ranges, &self.shape).map(|ranges| self.part(&ranges)).map_err(|e| e.during("slice"))
    }

    #[inline(always)]
    fn part(&self, ranges: &[Range<usize>; N]) -> Self {
        let shape = std::array::from_fn(|axis| ranges[axis].end - ranges[axis].start);
        // Only an empty part can start outside the array, and it is never touched.
        let offsets = (0..N).map(|axis| ranges[axis].start.wrapping_mul(self.pitches[axis]));
        let address = offsets.fold(self.address, usize::wrapping_add);
        // Comparing the arrays would read back in one piece what was just stored in several, and stall.
        let whole =
            (0..N).fold(self.whole, |whole, axis| whole & (shape[axis] == self.shape[axis]));
        Self { address, shape, whole, ..*self }
    }

    fn check_axis(axis: usize) -> Result<()> {
        if axis >= N {
            refuse!(
                OutOfBounds,
                Figures::bound(axis.saturating_add(1), N),
                "there is no axis {axis} in {N} dimensions"
            );
        }
        Ok(())
    }

    pub fn split(&self, axis: usize, at: usize) -> Result<(Self, Self)> {
        Self::check_axis(axis)?;
        let (mut front, mut back) = (self.shape.map(|n| 0..n), self.shape.map(|n| 0..n));
        (front[axis].end, back[axis].start) = (at, at);
        Ok((self.slice(&front)?, self.slice(&back)?))
    }

    /// The slice at one index along an axis, without that axis. `M` is `N - 1`.
    pub fn index<const M: usize>(&self, axis: usize, index: usize) -> Result<Layout<M>> {
        Self::check_axis(axis)?;
        if index >= self.shape[axis] {
            refuse!(
                OutOfBounds,
                Figures::bound(index.saturating_add(1), self.shape[axis]),
                "index {index} is past the {} along axis {axis}",
                self.shape[axis]
            );
        }
        let without_axis =
            |all: [usize; N]| std::array::from_fn(|i| all[i + usize::from(i >= axis)]);
        Ok(Layout {
            address: self.address.wrapping_add(index.wrapping_mul(self.pitches[axis])),
            shape: without_axis(self.shape),
            pitches: without_axis(self.pitches),
            whole: false,
            aliased: self.aliased,
        })
    }

    /// Boxes that share no element.
    #[inline]
    pub fn disjoint_parts(
        self,
        list: impl Iterator<Item: Ranges<N>>,
    ) -> Result<impl Iterator<Item = Self>> {
        let mut boxes = Vec::with_capacity(list.size_hint().0);
        // Most lists rise along the slowest axis, and then need no other check.
        let (mut end, mut rises) = (0, true);
        for ranges in list {
            let ranges = resolve(&ranges, &self.shape)?;
            (rises, end) = (rises & (ranges[0].start >= end), ranges[0].end);
            boxes.push(ranges);
        }
        if !rises {
            self.check_disjoint(&boxes)?;
        }
        Ok(boxes.into_iter().map(move |ranges| self.part(&ranges)))
    }

    fn check_disjoint(&self, boxes: &[[Range<usize>; N]]) -> Result<()> {
        let mut order: Vec<_> = boxes.iter().filter(|b| !b.iter().any(Range::is_empty)).collect();
        // Sweep along the axis on which the boxes are thinnest, where each meets the fewest others.
        let crowding = |&axis: &usize| {
            let total: u128 = order.iter().map(|ranges| ranges[axis].len() as u128).sum();
            (total << 8) / self.shape[axis].max(1) as u128
        };
        let axis = (0..N).min_by_key(crowding).unwrap_or(0);
        order.sort_unstable_by_key(|ranges| ranges[axis].start);
        for (index, a) in order.iter().enumerate() {
            for b in order[index + 1..].iter().take_while(|b| b[axis].start < a[axis].end) {
                if (0..N).all(|i| a[i].start < b[i].end && b[i].start < a[i].end) {
                    refuse!(
                        Overlap,
                        Figures::Addresses {
                            first: self.part(a).address,
                            second: self.part(b).address
                        },
                        "{a:?} and {b:?} overlap"
                    );
                }
            }
        }
        Ok(())
    }

    /// The same elements in the same order, in another shape. Dimensions that have gaps between
    /// them can be divided but not joined.
    pub fn reshape<const M: usize>(
        &self,
        element: Element,
        shape: [usize; M],
    ) -> Result<Layout<M>> {
        let (mut layout, _) = Layout::new(element, shape, 1)?;
        if layout.len() != self.len() {
            refuse!(
                ShapeMismatch,
                Figures::shapes(&self.shape, &shape),
                "{:?} cannot become {shape:?}: the counts differ",
                self.shape
            );
        }
        (layout.address, layout.whole, layout.aliased) = (self.address, self.whole, self.aliased);
        if self.is_packed(element) {
            return Ok(layout);
        }
        let mut steps = self.steps().rev().peekable();
        // A run is `left` evenly spaced elements that no new dimension has taken yet.
        let (mut left, mut pitch) = (1, element.size());
        for axis in (0..M).rev() {
            if left == 1 && shape[axis] != 1 {
                (left, pitch) = steps.next().unwrap_or((1, pitch));
                while let Some((extent, _)) = steps.next_if(|step| step.1 == left * pitch) {
                    left *= extent;
                }
            }
            if !left.is_multiple_of(shape[axis]) {
                let Self { shape: old, pitches, .. } = self;
                refuse!(
                    InvalidArgument,
                    "{old:?} at pitches of {pitches:?} bytes has gaps, and cannot become {shape:?}"
                );
            }
            layout.pitches[axis] = pitch;
            (left, pitch) = (left / shape[axis], pitch * shape[axis]);
        }
        Ok(layout)
    }

    /// The same bytes as elements of another type. Only the last extent changes.
    pub fn cast(&self, from: Element, to: Element) -> Result<Self> {
        let mut layout = *self;
        if from.size() != to.size() {
            let (extent, pitch) = (self.shape[N - 1], self.pitches[N - 1]);
            if extent > 1 && pitch != from.size() {
                refuse!(InvalidArgument, "elements {pitch} bytes apart cannot change size");
            }
            let row_bytes = extent.saturating_mul(from.size());
            if to.size() == 0 || !row_bytes.is_multiple_of(to.size()) {
                let size = to.size();
                refuse!(
                    ShapeMismatch,
                    Figures::Multiple { value: row_bytes, of: size },
                    "{row_bytes} bytes are not a whole number of {size}-byte elements"
                );
            }
            (layout.shape[N - 1], layout.pitches[N - 1]) = (row_bytes / to.size(), to.size());
            if count(&layout.shape).is_none() {
                refuse!(Overflow, "{:?} elements overflow a size", layout.shape);
            }
        }
        layout.check_alignment(to).map(|()| layout)
    }
}

/// The largest array. It leaves room to round a size up and to align it.
pub(crate) const MAX_BYTES: usize = isize::MAX as usize / 2;

/// The number of elements, if no product of the extents overflows.
#[inline]
fn count(shape: &[usize]) -> Option<usize> {
    shape.iter().try_fold(1usize, |count, &extent| count.checked_mul(extent.max(1)))?;
    Some(shape.iter().product())
}
