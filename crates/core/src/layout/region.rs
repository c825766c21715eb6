//! Sets of bytes, and whether two of them meet.

use std::ops::Range;

use smallvec::SmallVec;

/// One dimension of a [`Region`], outside its rows.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Step {
    /// Steps along it; at least 2.
    pub count: usize,
    /// The size of a step; at least 1.
    pub pitch_bytes: usize,
}

/// The bytes that a non-empty view touches.
///
/// ```
/// use offhand_core::layout::Region;
///
/// let left = Region::new(0, 4, &[8, 2], &[16, 4]);
/// let right = Region::new(8, 4, &[8, 2], &[16, 4]);
/// assert!(!left.overlaps(&right));
/// assert!(left.overlaps(&Region::dense(16..17)));
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Region {
    /// From its first byte to just past its last.
    pub span: Range<usize>,
    /// Its dimensions, by falling pitch. With none, it is the whole span.
    pub steps: SmallVec<[Step; 3]>,
}

impl Region {
    /// Every byte of a range.
    #[inline]
    pub fn dense(span: Range<usize>) -> Self {
        Self { span, steps: SmallVec::new() }
    }

    /// The bytes of a non-empty view that starts at `address`.
    #[inline]
    pub fn new(address: usize, element_bytes: usize, shape: &[usize], pitches: &[usize]) -> Self {
        let mut region = Self::dense(address..address + element_bytes);
        for (&count, &pitch_bytes) in shape.iter().zip(pitches).rev() {
            if count == 1 || pitch_bytes == 0 {
                continue;
            }
            if !region.steps.is_empty() || pitch_bytes != region.span.len() {
                let place = region.steps.partition_point(|step| step.pitch_bytes > pitch_bytes);
                region.steps.insert(place, Step { count, pitch_bytes });
            }
            region.span.end += (count - 1) * pitch_bytes;
        }
        region
    }

    /// The run of its adjoining bytes that holds an address.
    pub fn row_at(&self, address: usize) -> Option<Range<usize>> {
        let mut rest = self.span.contains(&address).then(|| address - self.span.start)?;
        let mut row_bytes = self.span.len();
        for step in &self.steps {
            rest -= (rest / step.pitch_bytes).min(step.count - 1) * step.pitch_bytes;
            row_bytes -= (step.count - 1) * step.pitch_bytes;
        }
        match rest < row_bytes {
            true => Some(address - rest..address - rest + row_bytes),
            // Dimensions that interleave defeat the division.
            false => {
                self.overlaps(&Self::dense(address..address + 1)).then(|| address..address + 1)
            }
        }
    }

    /// Whether some byte is in both. Exact.
    #[inline]
    pub fn overlaps(&self, other: &Self) -> bool {
        self.overlaps_parts(&other.span, &other.steps)
    }

    /// [`overlaps`](Self::overlaps), for a region that is stored as its two fields.
    #[inline]
    pub fn overlaps_parts(&self, span: &Range<usize>, steps: &[Step]) -> bool {
        self.span.start < span.end
            && span.start < self.span.end
            && (self.steps.is_empty() && steps.is_empty()
                || Set::new(&self.span, &self.steps).meets(Set::new(span, steps)))
    }

    /// Whether every byte of the other region is known to be in this one. Never wrongly true.
    #[inline]
    pub fn covers_parts(&self, span: &Range<usize>, steps: &[Step]) -> bool {
        if self.steps.is_empty() {
            self.span.start <= span.start && span.end <= self.span.end
        } else {
            self.span == *span && self.steps[..] == *steps
        }
    }
}

/// A region that can be shifted below address zero.
#[derive(Clone, Copy)]
struct Set<'a> {
    start: i128,
    len: i128,
    steps: &'a [Step],
}

impl<'a> Set<'a> {
    fn new(span: &Range<usize>, steps: &'a [Step]) -> Self {
        Self { start: span.start as i128, len: span.len() as i128, steps }
    }

    fn outer_pitch(self) -> usize {
        self.steps.first().map_or(0, |step| step.pitch_bytes)
    }

    /// The first slice along the outer dimension, and the index of the last.
    fn peel(self) -> (Self, i128) {
        let last = self.steps[0].count as i128 - 1;
        let len = self.len - last * self.outer_pitch() as i128;
        (Self { start: self.start, len, steps: &self.steps[1..] }, last)
    }

    fn meets(self, other: Self) -> bool {
        if self.outer_pitch() < other.outer_pitch() {
            return other.meets(self);
        }
        if self.steps.is_empty() {
            return self.start < other.start + other.len && other.start < self.start + self.len;
        }
        let pitch = self.outer_pitch() as i128;
        let (slice, last) = self.peel();
        // With equal pitches only the difference of the two indices matters, which leaves boxes
        // of one array two candidates in each dimension.
        let (other, other_last) =
            if other.outer_pitch() == self.outer_pitch() { other.peel() } else { (other, 0) };
        let low = (other.start - slice.start - slice.len).div_euclid(pitch) + 1;
        let high = (other.start + other.len - 1 - slice.start).div_euclid(pitch);
        (low.max(-other_last)..=high.min(last))
            .any(|index| Self { start: slice.start + index * pitch, ..slice }.meets(other))
    }
}
