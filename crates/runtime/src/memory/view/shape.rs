//! The forms in which callers write shapes and ranges.

use std::iter::Map;
use std::ops::{
    Bound, Range, RangeBounds, RangeFrom, RangeFull, RangeInclusive, RangeTo, RangeToInclusive,
};

use offhand_core::{Error, ErrorKind, Figures};

use crate::Result;
use crate::sealed::{SEALED, Sealed};

/// The extents of an array, slowest dimension first: a `usize` or a `[usize; N]`.
pub trait Shape<const N: usize> {
    /// The extents.
    fn extents(self) -> [usize; N];
}

impl Shape<1> for usize {
    fn extents(self) -> [usize; 1] {
        [self]
    }
}

impl<const N: usize> Shape<N> for [usize; N] {
    fn extents(self) -> [usize; N] {
        self
    }
}

/// Any of Rust's range forms, along one dimension.
pub trait AxisRange: RangeBounds<usize> {}

/// Wide enough for one past any index.
#[inline(always)]
fn along(range: &impl AxisRange, extent: usize) -> Range<u128> {
    let start = match range.start_bound() {
        Bound::Included(&start) => start as u128,
        Bound::Excluded(&start) => start as u128 + 1,
        Bound::Unbounded => 0,
    };
    let end = match range.end_bound() {
        Bound::Included(&end) => end as u128 + 1,
        Bound::Excluded(&end) => end as u128,
        Bound::Unbounded => extent as u128,
    };
    start..end
}

impl AxisRange for Range<usize> {}
impl AxisRange for RangeInclusive<usize> {}
impl AxisRange for RangeFrom<usize> {}
impl AxisRange for RangeTo<usize> {}
impl AxisRange for RangeToInclusive<usize> {}
impl AxisRange for RangeFull {}

/// A box in an `N`-dimensional array: a range, an array of ranges, or a tuple such as
/// `(0..1, .., 2..)`.
pub trait Ranges<const N: usize> {
    /// The box in an array of this shape, not yet checked. Sealed.
    fn within(&self, shape: &[usize; N], _: Sealed) -> [Range<u128>; N];
}

impl<R: AxisRange> Ranges<1> for R {
    #[inline(always)]
    fn within(&self, shape: &[usize; 1], _: Sealed) -> [Range<u128>; 1] {
        [along(self, shape[0])]
    }
}

impl<R: AxisRange, const N: usize> Ranges<N> for [R; N] {
    #[inline(always)]
    fn within(&self, shape: &[usize; N], _: Sealed) -> [Range<u128>; N] {
        std::array::from_fn(|axis| along(&self[axis], shape[axis]))
    }
}

macro_rules! tuple_ranges {
    ($($rank:literal: ($($range:ident $axis:tt),+);)*) => {$(
        impl<$($range: AxisRange),+> Ranges<$rank> for ($($range,)+) {
            #[inline(always)]
            fn within(&self, shape: &[usize; $rank], _: Sealed) -> [Range<u128>; $rank] {
                [$(along(&self.$axis, shape[$axis])),+]
            }
        }
    )*};
}

tuple_ranges! {
    1: (A 0);
    2: (A 0, B 1);
    3: (A 0, B 1, C 2);
    4: (A 0, B 1, C 2, D 3);
    5: (A 0, B 1, C 2, D 3, E 4);
    6: (A 0, B 1, C 2, D 3, E 4, F 5);
}

/// The box as plain ranges, checked against `shape`.
#[inline(always)]
pub(super) fn resolve<const N: usize>(
    ranges: &impl Ranges<N>,
    shape: &[usize; N],
) -> Result<[Range<usize>; N]> {
    let wide = ranges.within(shape, SEALED);
    let fits = |axis: usize| {
        (wide[axis].start <= wide[axis].end) & (wide[axis].end <= shape[axis] as u128)
    };
    match (0..N).find(|&axis| !fits(axis)) {
        None => Ok(std::array::from_fn(|axis| wide[axis].start as usize..wide[axis].end as usize)),
        Some(axis) => Err(out_of_bounds(ranges, *shape, axis)),
    }
}

/// Several boxes. An array of them gives an array of views; a `Vec`, a slice or a mapped iterator
/// gives a `Vec`.
pub trait RangeList<const N: usize> {
    /// One box.
    type Item: Ranges<N>;
    /// A value for each box.
    type Output<V>;

    /// The boxes. Sealed.
    fn items(self, _: Sealed) -> impl Iterator<Item = Self::Item>;

    /// Wraps a value for each box. Sealed.
    fn collect<V>(values: Vec<V>, _: Sealed) -> Self::Output<V>;
}

impl<R: Ranges<N>, const N: usize, const K: usize> RangeList<N> for [R; K] {
    type Item = R;
    type Output<V> = [V; K];

    fn items(self, _: Sealed) -> impl Iterator<Item = R> {
        self.into_iter()
    }

    fn collect<V>(values: Vec<V>, _: Sealed) -> [V; K] {
        values.try_into().unwrap_or_else(|_| unreachable!("there is a value for each item"))
    }
}

macro_rules! vec_range_lists {
    ($([$($generics:tt)*] $list:ty => |$this:ident| $items:expr;)*) => {$(
        impl<R: Ranges<N> + Clone, const N: usize, $($generics)*> RangeList<N> for $list {
            type Item = R;
            type Output<V> = Vec<V>;

            fn items(self, _: Sealed) -> impl Iterator<Item = R> {
                let $this = self;
                $items
            }

            fn collect<V>(values: Vec<V>, _: Sealed) -> Vec<V> {
                values
            }
        }
    )*};
}

vec_range_lists! {
    [] Vec<R> => |list| list.into_iter();
    [] &Vec<R> => |list| list.iter().cloned();
    [] &[R] => |list| list.iter().cloned();
    [I: Iterator, F: FnMut(I::Item) -> R] Map<I, F> => |list| list;
}

#[cold]
fn out_of_bounds<const N: usize>(ranges: &impl Ranges<N>, shape: [usize; N], axis: usize) -> Error {
    let (range, extent) = (&ranges.within(&shape, SEALED)[axis], shape[axis]);
    let place = if N == 1 { String::new() } else { format!(" along axis {axis}") };
    let message = format!("{range:?} is not a range within {extent} elements{place}");
    let figures = Figures::bound(range.start.max(range.end), extent);
    Error::new(ErrorKind::OutOfBounds, message).with_figures(figures)
}
