//! Copies and memsets of one to three dimensions.
#![allow(unsafe_code)]

use std::sync::Arc;

use offhand_fake_protocol::{Vendor, Waste};

use super::Call;
use super::code::*;
use super::device::MAX_PITCH_BYTES;
use super::memory::{Allocation, Kind};
use super::queue::Point;

const HIP_INVALID_PITCH: Code = 12;

/// Where the caller says that an address is.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Place {
    Host,
    /// Anything that has a device address, which pinned memory does.
    Device,
    /// The memory of the context with this handle.
    Context(usize),
    Anywhere,
}

/// One end of a copy.
#[derive(Clone, Copy)]
pub struct Side {
    pub place: Place,
    pub address: usize,
    /// The first byte, row and slice, from `address`.
    pub origin: [usize; 3],
    pub pitch_bytes: usize,
    pub rows_per_slice: usize,
}

/// Bytes in a row, rows, and slices.
pub type Extent = [usize; 3];

/// When a copy or a memset runs.
#[derive(Clone, Copy, PartialEq)]
pub enum When {
    /// On a stream. Even pageable memory is touched only when the stream gets there.
    Queued(usize),
    /// On the legacy stream. The call waits only where the vendors promise that it does.
    Plain,
}

/// A checked [`Side`], in addresses that the engine can touch.
struct Rows {
    first: usize,
    steps: [usize; 2],
    span: usize,
    allocation: Option<Arc<Allocation>>,
}

impl Side {
    pub fn pitched(place: Place, address: usize, pitch_bytes: usize) -> Self {
        Self { place, address, origin: [0; 3], pitch_bytes, rows_per_slice: 0 }
    }
}

impl When {
    fn stream(self) -> usize {
        if let Self::Queued(stream) = self { stream } else { 0 }
    }
}

impl Rows {
    fn starts(&self, [_, rows, slices]: Extent) -> impl Iterator<Item = usize> + use<> {
        let (first, [row, slice]) = (self.first, self.steps);
        (0..slices).flat_map(move |z| (0..rows).map(move |y| first + z * slice + y * row))
    }

    fn is_host(&self) -> bool {
        self.allocation.as_ref().is_none_or(|a| a.kind.is_host())
    }

    fn is_managed(&self) -> bool {
        self.allocation.as_ref().is_some_and(|a| a.kind == Kind::Managed)
    }

    fn device(&self) -> Option<usize> {
        self.allocation.as_ref().filter(|_| !self.is_host()).map(|a| a.context.device)
    }

    fn overlaps(&self, other: &Self, extent: Extent) -> bool {
        if self.first >= other.first + other.span || other.first >= self.first + self.span {
            return false;
        }
        let mut starts: Vec<_> = self.starts(extent).chain(other.starts(extent)).collect();
        starts.sort_unstable();
        starts.windows(2).any(|pair| pair[1] - pair[0] < extent[0])
    }
}

impl Call {
    fn rows(self, side: Side, extent: Extent) -> Result<Rows> {
        let Side { place, address, origin, pitch_bytes, rows_per_slice } = side;
        let ends: [u128; 3] = std::array::from_fn(|i| origin[i] as u128 + extent[i] as u128);
        let has_rows = ends[1] > 1 || ends[2] > 1;
        if has_rows && (ends[0] > pitch_bytes as u128 || pitch_bytes > MAX_PITCH_BYTES) {
            return Err(self.vendor.pick(INVALID_VALUE, HIP_INVALID_PITCH));
        }
        require(ends[2] == 1 || ends[1] <= rows_per_slice as u128)?;
        let steps = [pitch_bytes, pitch_bytes.saturating_mul(rows_per_slice)];
        let offset = |[x, y, z]: [usize; 3]| {
            x.saturating_add(y.saturating_mul(steps[0])).saturating_add(z.saturating_mul(steps[1]))
        };
        let first = address.saturating_add(offset(origin));
        let span = offset([extent[0], extent[1] - 1, extent[2] - 1]);
        let allocation = self.resolve(first, span)?;
        let fits = match (place, allocation.as_deref()) {
            (Place::Anywhere, _) | (Place::Host, None) | (Place::Device, Some(_)) => true,
            (Place::Host, Some(a)) => a.kind.is_host() || a.kind == Kind::Managed,
            (Place::Context(handle), Some(a)) => {
                a.kind == Kind::Managed || self.handle_of(&a.context) == handle
            }
            (_, None) => false,
        };
        if !fits {
            let kind = allocation.map(|a| (a.kind, self.ordinal(a.context.device)));
            let what =
                format!("{first:#x} is given as {place:x?}; its kind and device are {kind:?}");
            return Err(self.violation(INVALID_VALUE, what));
        }
        let first = allocation.as_ref().map_or(first, |a| a.behind(first));
        Ok(Rows { first, steps, span, allocation })
    }

    pub fn copy_linear(
        self,
        source: (Place, usize),
        destination: (Place, usize),
        bytes: usize,
        when: When,
    ) -> Result {
        let [source, destination] = [source, destination].map(|(p, at)| Side::pitched(p, at, 0));
        self.copy(source, destination, [bytes, 1, 1], when)
    }

    /// CUDA may refuse a 2-D copy within a device whose pitches it did not choose, so this does.
    pub fn copy_2d(self, source: Side, destination: Side, extent: Extent, when: When) -> Result {
        let device = |side: Side| {
            self.find(side.address).filter(|a| !a.kind.is_host()).map(|a| a.context.device)
        };
        let within = device(source).is_some() && device(source) == device(destination);
        let odd = |side: Side| !side.pitch_bytes.is_multiple_of(self.model().pitch_alignment);
        require(!(self.vendor == Vendor::Cuda && within && (odd(source) || odd(destination))))?;
        self.copy(source, destination, extent, when)
    }

    pub fn copy(self, source: Side, destination: Side, extent: Extent, when: When) -> Result {
        self.stream(when.stream())?;
        if extent.contains(&0) {
            return Ok(());
        }
        let (mut from, to) = (self.rows(source, extent)?, self.rows(destination, extent)?);
        if from.overlaps(&to, extent) {
            return Err(self.violation(INVALID_VALUE, "the source and the destination overlap"));
        }
        let plain = when == When::Plain;
        let stages = plain && from.allocation.is_none() && to.device().is_some();
        let mut staged = Vec::<u8>::new();
        if stages {
            self.finish_stream(0, true)?;
            // SAFETY: the caller lends these bytes for the call.
            staged
                .extend(unsafe { std::slice::from_raw_parts(from.first as *const u8, from.span) });
            from.first = staged.as_ptr() as usize;
        }
        let waits =
            from.is_host() && to.is_host() || plain && !stages && (from.is_host() || to.is_host());
        if from.is_managed() && to.is_host() || from.is_host() && to.is_managed() {
            self.wait_on_hip(when.stream())?;
        }
        let (context, is_pitched) = (self.context()?, extent[1] * extent[2] > 1);
        let takes_turns = is_pitched && self.vendor == Vendor::Rocm;
        let earlier = context.last_pitched_copy.lock().clone().filter(|_| takes_turns);
        if takes_turns && !(from.steps[0] | to.steps[0]).is_multiple_of(4) {
            self.waste(Waste::CopyByRows);
        }
        let held = [&from, &to].into_iter().filter_map(|rows| rows.allocation.clone()).collect();
        let point = self.submit_or_record(when.stream(), held, move || {
            let _source = &staged;
            earlier.iter().for_each(Point::wait);
            for (from, to) in from.starts(extent).zip(to.starts(extent)) {
                // SAFETY: each row is in a held allocation, staged, or lent by the caller.
                unsafe { std::ptr::copy(from as *const u8, to as *mut u8, extent[0]) };
            }
        })?;
        if takes_turns {
            *context.last_pitched_copy.lock() = Some(point.clone());
        }
        if waits { self.reach(&[point], true) } else { Ok(()) }
    }

    /// Fills rows of `width` words, each of `N` bytes.
    pub fn fill<const N: usize>(
        self,
        (address, pitch_bytes): (usize, usize),
        word: [u8; N],
        [width, height]: [usize; 2],
        when: When,
    ) -> Result {
        let context = self.stream(when.stream())?.context.clone();
        let extent = [width.saturating_mul(N), height, 1];
        if extent.contains(&0) {
            return Ok(());
        }
        require(address.is_multiple_of(N) && pitch_bytes.is_multiple_of(N))?;
        let rows = self.rows(Side::pitched(Place::Device, address, pitch_bytes), extent)?;
        if !rows.allocation.as_ref().is_some_and(|a| a.is_reached_by(&context)) {
            return Err(self.violation(INVALID_VALUE, "the memory is another device's"));
        }
        let (is_host, held) = (rows.is_host(), rows.allocation.iter().cloned().collect());
        if is_host {
            self.wait_on_hip(when.stream())?;
        }
        let point = self.submit_or_record(when.stream(), held, move || {
            let pattern = word.repeat(width.min(16 << 10));
            for start in rows.starts(extent) {
                for offset in (0..extent[0]).step_by(pattern.len()) {
                    let bytes = pattern.len().min(extent[0] - offset);
                    // SAFETY: the row is in the held allocation.
                    unsafe { ((start + offset) as *mut u8).copy_from(pattern.as_ptr(), bytes) };
                }
            }
        })?;
        if when == When::Plain && is_host { self.reach(&[point], true) } else { Ok(()) }
    }
}
