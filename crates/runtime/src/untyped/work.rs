//! Allocation, copies and fills, on the same paths as those of typed views.
#![allow(unsafe_code)]

use std::ops::Range;

use offhand_core::refuse;

use super::{AnyView, Array, DataType, MAX_RANK, Measure, Tensor, check_rank};
use crate::memory::Operand;
use crate::order::Mode;
use crate::transfer::{check_disjoint, copy_and_wait};
use crate::{Allocation, Buffer, Device, Result, Stream};

impl Tensor {
    /// [`Stream::zeros_in`], or unless `zeroed`, [`Stream::uninit_in`].
    ///
    /// # Safety
    /// Unless `zeroed`, no element is read before it is written.
    #[inline]
    pub unsafe fn allocate(
        stream: &Stream,
        allocation: Allocation,
        data_type: DataType,
        extents: &[usize],
        zeroed: bool,
    ) -> Result<Self> {
        check_rank(extents.len())?;
        let (element_bytes, rank) = (data_type.bytes()?, extents.len());
        let most = extents.iter().try_fold(element_bytes, |all, &n| all.checked_mul(n.max(1)));
        if most.is_none() {
            refuse!(Overflow, "{extents:?} elements of {element_bytes} bytes overflow a size");
        }
        let (columns, outer) = extents.split_last().unwrap_or((&1, &[]));
        let rows = [outer.iter().product(), columns * element_bytes];
        let buffer: Buffer<u8, 2> = match zeroed {
            true => stream.zeros_in(allocation, rows)?,
            // SAFETY: the caller writes before it reads.
            false => unsafe { stream.uninit_in(allocation, rows) }?,
        };

        let (address, row_pitch) = (buffer.as_ptr() as usize, buffer.pitches()[0]);
        let (mut pitches, mut pitch) = ([0; MAX_RANK], element_bytes);
        for (axis, &extent) in extents.iter().enumerate().rev() {
            pitches[axis] = pitch;
            pitch = if axis + 1 == rank { row_pitch } else { pitch.saturating_mul(extent) };
        }
        let array = Array { address, data_type, shape: extents, pitches: &pitches[..rank] };
        let reach_bytes = if buffer.is_empty() { 0 } else { (rows[0] - 1) * row_pitch + rows[1] };
        let measure = Measure { element_bytes, reach_bytes, distinct: true };
        // SAFETY: the array is the buffer's rows.
        Ok(Self { whole: true, ..unsafe { Self::new(buffer.into_storage(), array, measure) } })
    }
}

impl AnyView<'_> {
    /// [`Stream::copy`].
    ///
    /// # Safety
    /// The host reads nothing that this writes, and writes nothing that this touches, until it is done.
    #[inline]
    pub unsafe fn queue_copy(&self, destination: &AnyView<'_>, stream: &Stream) -> Result<()> {
        stream.recordable("copy", |submitter| {
            self.check_copy(destination)?;
            submitter.copy_operands(&self.operand, &destination.operand)
        })
    }

    /// [`Device::copy`].
    ///
    /// # Safety
    /// The host reads nothing that this writes, and writes nothing that this touches, until it is done.
    #[inline]
    pub unsafe fn copy(&self, destination: &AnyView<'_>, device: &Device) -> Result<()> {
        device.0.blocking("copy", || {
            self.check_copy(destination)?;
            copy_and_wait(&self.operand, &destination.operand)
        })
    }

    /// [`Stream::copy_many`], of pairs of source and destination.
    ///
    /// # Safety
    /// The host reads nothing that this writes, and writes nothing that this touches, until it is done.
    pub unsafe fn copy_many(pairs: &[(Self, Self)], stream: &Stream) -> Result<()> {
        stream.recordable("copy_many", |submitter| {
            for (index, (from, to)) in pairs.iter().enumerate() {
                from.check_copy(to).map_err(|error| error.about("pair", index))?;
            }
            // No borrow keeps one pair's destination from another pair's elements.
            let aliased = spans_meet(pairs);
            let operands =
                |(from, to): &(Self, Self)| (from.operand, Operand { aliased, ..to.operand });
            submitter.copy_many_operands(|| pairs.iter().map(operands))
        })
    }

    /// Makes the stream's later work, and a wait for it, follow the queued writes to the elements,
    /// and if they are about to be written, the reads too.
    pub fn follow(&self, stream: &Stream, writes: bool) -> Result<()> {
        let used = self.operand.used(if writes { Mode::Patch } else { Mode::Read });
        stream.operation("follow", |submitter| {
            submitter.submit(used.as_slice(), |_| Ok(())).map(drop)
        })
    }

    #[inline]
    fn check_copy(&self, destination: &AnyView<'_>) -> Result<()> {
        let (from, to) = (self.data_type, destination.data_type);
        if from != to {
            refuse!(InvalidArgument, "the source has elements of {from}, the destination of {to}");
        }
        destination.check_writable()?;
        let (from, to) = (self.operand.address, destination.operand.address);
        let spans_meet = from.max(to) < (from + self.reach_bytes).min(to + destination.reach_bytes);
        if spans_meet && self.operand.shape == destination.operand.shape {
            check_disjoint(self.operand, destination.operand)?;
        }
        Ok(())
    }

    /// [`Stream::fill`], with a value that has the size of an element.
    ///
    /// # Safety
    /// The host reads nothing that this writes, and writes nothing that this touches, until it is done.
    #[inline]
    pub unsafe fn fill(&self, value: &[u8], stream: &Stream) -> Result<()> {
        stream.recordable("fill", |submitter| {
            let (given, expected) = (value.len(), self.operand.element_bytes);
            if given != expected {
                refuse!(
                    ShapeMismatch,
                    Figures::Counts { given, expected },
                    "the value has {given} bytes, an element {expected}"
                );
            }
            self.check_writable()?;
            submitter.fill_operand(&self.operand, value)
        })
    }
}

/// Whether any destination's span meets that of another view. If none does, as is usual, the far
/// slower comparison of their elements is not needed.
fn spans_meet(pairs: &[(AnyView<'_>, AnyView<'_>)]) -> bool {
    let pairs = || pairs.iter().filter(|(_, to)| to.reach_bytes != 0);
    let mut written: Vec<_> = pairs().map(|(_, to)| to.span()).collect();
    written.sort_unstable_by_key(|span| span.start);
    let (Some(first), Some(last)) = (written.first(), written.last()) else { return false };
    let is_written = |read: Range<usize>| {
        let next = || &written[written.partition_point(|span| span.end <= read.start)];
        read.start < last.end && read.end > first.start && next().start < read.end
    };
    !written.is_sorted_by(|a, b| a.end <= b.start)
        || pairs().any(|(from, _)| is_written(from.span()))
}
