//! Where the elements of an array are, and the checks of that.

use offhand_core::{Error, ErrorKind, refuse};

use super::{DataType, MAX_RANK};
use crate::Result;
use crate::memory::{Element, Layout, MAX_BYTES};

/// A description that nothing has checked.
#[derive(Clone, Copy, Debug)]
pub struct Array<'a> {
    /// Its first element.
    pub address: usize,
    /// The type of its elements.
    pub data_type: DataType,
    /// The extents, slowest dimension first.
    pub shape: &'a [usize],
    /// In bytes.
    pub pitches: &'a [usize],
}

/// What the check of an [`Array`] finds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Measure {
    pub element_bytes: usize,
    /// From the first element to past the last. 0 if it is empty.
    pub reach_bytes: usize,
    /// No two elements can be on the same bytes.
    pub distinct: bool,
}

impl Array<'_> {
    /// Whether its elements are in C order, with no gaps.
    #[inline]
    pub fn is_packed(&self) -> bool {
        let step = |bytes: usize, (&extent, &pitch): (&usize, &usize)| {
            bytes.checked_mul(extent).filter(|_| extent == 1 || pitch == bytes)
        };
        let mut axes = self.shape.iter().zip(self.pitches).rev();
        let bytes = self.data_type.bytes().ok().and_then(|bytes| axes.try_fold(bytes, step));
        bytes.is_some() || self.shape.contains(&0)
    }

    #[inline]
    pub(crate) fn is(&self, other: &Array<'_>) -> bool {
        // Element by element, because a call of `memcmp` costs more than these few words.
        (self.address, self.data_type) == (other.address, other.data_type)
            && self.shape.iter().eq(other.shape)
            && self.pitches.iter().eq(other.pitches)
    }

    /// Checks it.
    #[inline(always)]
    pub(crate) fn measure(&self) -> Result<Measure> {
        check_rank(self.shape.len())?;
        let (given, expected) = (self.pitches.len(), self.shape.len());
        if given != expected {
            refuse!(
                ShapeMismatch,
                Figures::Counts { given, expected },
                "the array has {expected} dimensions and {given} pitches"
            );
        }
        let element = self.data_type.element()?;
        match self.nested_reach(element) {
            Some(reach_bytes) => {
                Ok(Measure { element_bytes: element.size(), reach_bytes, distinct: true })
            }
            None => self.measure_any(element),
        }
    }

    /// The usual case in one pass: a valid array, not empty, each of whose steps clears all of the
    /// dimensions after it.
    #[inline(always)]
    fn nested_reach(&self, element: Element) -> Option<usize> {
        let (mut reach, mut bits) = (element.size(), self.address);
        for (&extent, &pitch) in self.shape.iter().zip(self.pitches).rev() {
            if extent != 1 {
                let steps = extent.checked_sub(1).filter(|_| pitch >= reach)?;
                (reach, bits) = (steps.checked_mul(pitch)?.checked_add(reach)?, bits | pitch);
            }
        }
        self.address.checked_add(reach)?;
        (reach <= MAX_BYTES && bits & (element.align() - 1) == 0).then_some(reach)
    }

    #[inline(never)]
    fn measure_any(&self, element: Element) -> Result<Measure> {
        let (layout, reach_bytes) = self.padded::<MAX_RANK>(element).map_err(|error| {
            let (shape, pitches) = (self.shape, self.pitches);
            let cause = match error.kind() {
                ErrorKind::Misaligned => format!("are not at multiples of {}", element.align()),
                _ => "overflow the address space".into(),
            };
            let place = format!("at {:#x}, with pitches of {pitches:?} bytes,", self.address);
            Error::new(error.kind(), format!("{shape:?} elements {place} {cause}"))
        })?;
        let distinct = layout.check_distinct(element).is_ok();
        Ok(Measure { element_bytes: element.size(), reach_bytes, distinct })
    }

    /// [`Layout::with_pitches`], with extents of 1 in front to make up `N` dimensions.
    #[inline]
    pub(crate) fn padded<const N: usize>(&self, element: Element) -> Result<(Layout<N>, usize)> {
        let pad = |all: &[usize], filler| -> [usize; N] {
            let at = |axis: usize| all.get((axis + all.len()).wrapping_sub(N));
            std::array::from_fn(|axis| at(axis).copied().unwrap_or(filler))
        };
        let (shape, pitches) = (pad(self.shape, 1), pad(self.pitches, element.size()));
        Layout::with_pitches(element, self.address, shape, pitches)
    }
}

/// Refuses more dimensions than a tensor has.
#[inline]
pub fn check_rank(rank: usize) -> Result<()> {
    if rank > MAX_RANK {
        refuse!(Unsupported, "the array has {rank} dimensions; the limit is {MAX_RANK}");
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;
    use crate::untyped::Element as _;

    fn size() -> impl Strategy<Value = usize> {
        prop_oneof![4 => 0..4usize, 4 => (0..40usize).prop_map(|n| n * 4), 1 => (1..64).prop_map(|n| 1usize << n)]
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            cases: 4000, rng_seed: RngSeed::Fixed(1), ..Default::default()
        })]

        #[test]
        fn quick_check_agrees_with_the_full_one(
            address in prop_oneof![size(), size().prop_map(usize::wrapping_neg)],
            axes in prop::collection::vec((size(), size()), 0..4),
        ) {
            let (shape, pitches): (Vec<_>, Vec<_>) = axes.into_iter().unzip();
            let array = Array { address, data_type: f32::DATA_TYPE, shape: &shape, pitches: &pitches };
            prop_assert_eq!(array.measure().ok(), array.measure_any(Element::new::<f32>()).ok());
        }
    }
}
