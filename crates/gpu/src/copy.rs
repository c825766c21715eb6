//! A pitched copy in the terms of both drivers' 3-D call.

use offhand_core::driver::Endpoint;
use offhand_core::layout::{CopyDim, CopyShape};

/// One end of a [`BoxCopy`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct BoxSide {
    /// The first byte, if it is in host memory. Otherwise 0.
    pub host_address: usize,
    /// The first byte, if it is in device memory. Otherwise 0.
    pub device_address: usize,
    /// The step between rows.
    pub pitch_bytes: usize,
    /// The step between slices, in rows.
    pub slice_rows: usize,
}

/// Slices of rows. A 2-D copy has one slice.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs, reason = "the names say it all")]
pub struct BoxCopy {
    pub source: BoxSide,
    pub destination: BoxSide,
    pub row_bytes: usize,
    pub rows: usize,
    pub slices: usize,
}

impl BoxCopy {
    /// The box of a shape that suits the copy engine, or `None` if the shape is one row.
    pub(crate) fn new(source: Endpoint, destination: Endpoint, shape: &CopyShape) -> Option<Self> {
        let (rows, outer) = shape.dims.split_last()?;
        let slices = outer.first();
        let side = |end: Endpoint, pitch: fn(&CopyDim) -> usize| BoxSide {
            host_address: if end.device.is_none() { end.address } else { 0 },
            device_address: if end.device.is_some() { end.address } else { 0 },
            pitch_bytes: pitch(rows),
            slice_rows: slices.map_or(rows.count, |slices| pitch(slices) / pitch(rows)),
        };
        Some(Self {
            source: side(source, |dim| dim.source_pitch_bytes),
            destination: side(destination, |dim| dim.destination_pitch_bytes),
            row_bytes: shape.row_bytes,
            rows: rows.count,
            slices: slices.map_or(1, |slices| slices.count),
        })
    }
}
