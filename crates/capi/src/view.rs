//! Element types, and the struct that describes an array.
#![allow(missing_docs, reason = "the constants of `offhand_type` are their own description")]

use std::ffi::{c_int, c_void};
use std::ptr::null_mut;

use offhand::Result;
use offhand::untyped::{AnyView, Array, DataType, Tensor, check_rank};
use offhand_core::refuse;

use crate::boundary::{give, list, required};
use crate::handles::{Holds, create};
use crate::offhand_buffer;

/// The type of an element: one of the constants OFFHAND_BOOL to OFFHAND_C128, an OFFHAND_VECTOR or
/// an OFFHAND_STRUCT. It is DLPack's `code | bits << 8 | lanes << 16`.
pub type offhand_type = u32;

pub const OFFHAND_BOOL: offhand_type = 0x1_08_06;
pub const OFFHAND_I8: offhand_type = 0x1_08_00;
pub const OFFHAND_I16: offhand_type = 0x1_10_00;
pub const OFFHAND_I32: offhand_type = 0x1_20_00;
pub const OFFHAND_I64: offhand_type = 0x1_40_00;
pub const OFFHAND_U8: offhand_type = 0x1_08_01;
pub const OFFHAND_U16: offhand_type = 0x1_10_01;
pub const OFFHAND_U32: offhand_type = 0x1_20_01;
pub const OFFHAND_U64: offhand_type = 0x1_40_01;
pub const OFFHAND_F16: offhand_type = 0x1_10_02;
pub const OFFHAND_BF16: offhand_type = 0x1_10_04;
pub const OFFHAND_F32: offhand_type = 0x1_20_02;
pub const OFFHAND_F64: offhand_type = 0x1_40_02;
/// A complex number of two floats.
pub const OFFHAND_C64: offhand_type = 0x1_40_05;
/// A complex number of two doubles.
pub const OFFHAND_C128: offhand_type = 0x1_80_05;

#[inline]
pub(crate) fn data_type(packed: offhand_type) -> DataType {
    DataType { code: packed as u8, bits: (packed >> 8) as u8, lanes: (packed >> 16) as u16 }
}

/// The most dimensions that a view has.
pub const OFFHAND_MAX_RANK: usize = 8;
const _: () = assert!(OFFHAND_MAX_RANK == offhand::untyped::MAX_RANK);

/// A flag of a view: nothing may write through it.
pub const OFFHAND_READ_ONLY: u32 = 1;
/// A flag of a view that has no buffer: it is in host memory, so no driver need be asked what it is.
pub const OFFHAND_HOST_MEMORY: u32 = 2;

/// An array of elements. It is plain data: copy it, and edit it to slice, stride or transpose. Each
/// call checks it, and against its buffer if it has one.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct offhand_view {
    /// The first element. The host may not touch device memory through it.
    pub data: *mut c_void,
    /// The buffer that holds the elements; or NULL for any other memory, which the caller keeps
    /// allocated until the work on it is done.
    pub buffer: offhand_buffer,
    /// The type of the elements.
    pub r#type: offhand_type,
    /// OFFHAND_READ_ONLY and OFFHAND_HOST_MEMORY, or 0.
    pub flags: u32,
    /// The number of dimensions.
    pub rank: usize,
    /// The extents, slowest dimension first.
    pub shape: [usize; OFFHAND_MAX_RANK],
    /// The bytes from one element to the next along each dimension.
    pub pitches: [usize; OFFHAND_MAX_RANK],
}

impl offhand_view {
    /// All of a tensor, which becomes the view's buffer.
    #[inline]
    pub(crate) fn owning(tensor: Tensor) -> Self {
        let Array { address, data_type: DataType { code, bits, lanes }, shape, pitches } =
            tensor.array();
        let padded = |all: &[usize]| std::array::from_fn(|axis| *all.get(axis).unwrap_or(&0));
        Self {
            data: address as *mut c_void,
            r#type: u32::from(code) | u32::from(bits) << 8 | u32::from(lanes) << 16,
            flags: if tensor.is_read_only() { OFFHAND_READ_ONLY } else { 0 },
            rank: shape.len(),
            shape: padded(shape),
            pitches: padded(pitches),
            buffer: create(tensor),
        }
    }

    #[inline(always)]
    pub(crate) fn array(&self) -> Result<Array<'_>> {
        check_rank(self.rank)?;
        let (shape, pitches) = (&self.shape[..self.rank], &self.pitches[..self.rank]);
        Ok(Array { address: self.data as usize, data_type: data_type(self.r#type), shape, pitches })
    }

    /// Checks it, and finds its memory.
    ///
    /// # Safety
    /// If it has no buffer, its memory is as its comments and its flags say.
    #[inline(always)]
    pub(crate) unsafe fn resolve<'a>(&'a self, holds: &'a Holds) -> Result<AnyView<'a>> {
        if self.flags & !(OFFHAND_READ_ONLY | OFFHAND_HOST_MEMORY) != 0 {
            refuse!(InvalidArgument, "{:#x} are not the flags of a view", self.flags);
        }
        let (array, writable) = (self.array()?, self.flags & OFFHAND_READ_ONLY == 0);
        if self.buffer.is_null() {
            // SAFETY: the caller's promise.
            unsafe { AnyView::from_raw(array, self.flags & OFFHAND_HOST_MEMORY != 0, writable) }
        } else {
            holds.get(self.buffer)?.part(array, writable)
        }
    }
}

/// Sets the pitches of a packed array, and gives its size in bytes.
#[inline(always)]
pub(crate) fn pack(data_type: DataType, shape: &[usize], pitches: &mut [usize]) -> Result<usize> {
    let mut bytes = data_type.bytes()?;
    for (&extent, pitch) in shape.iter().zip(pitches).rev() {
        let Some(more) = bytes.checked_mul(extent) else {
            refuse!(Overflow, "{shape:?} elements overflow a size");
        };
        (*pitch, bytes) = (bytes, more);
    }
    Ok(bytes)
}

/// A view of `count` elements at a pointer, in any memory. If the pointer is into a buffer, work on
/// the view is ordered with that buffer's. Ordinary host memory is finished with when each call
/// returns.
#[unsafe(no_mangle)]
pub extern "C" fn offhand_view_of(
    data: *const c_void,
    r#type: offhand_type,
    count: usize,
) -> offhand_view {
    let [mut shape, mut pitches] = [[0; OFFHAND_MAX_RANK]; 2];
    // The first use of the view reports a bad type.
    (shape[0], pitches[0]) = (count, data_type(r#type).bytes().unwrap_or(0));
    let (data, buffer) = (data.cast_mut(), null_mut());
    offhand_view { data, buffer, r#type, flags: 0, rank: 1, shape, pitches }
}

/// The elements from `start` up to `end` along one axis. `part` may be `view`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn offhand_view_slice(
    view: *const offhand_view,
    axis: usize,
    start: usize,
    end: usize,
    part: *mut offhand_view,
) -> c_int {
    give("offhand_view_slice", part, |_| {
        // SAFETY: it is null or a view.
        let mut view = *unsafe { required(view, "view") }?;
        let Some(&extent) = view.array()?.shape.get(axis) else {
            refuse!(OutOfBounds, "there is no axis {axis} in {} dimensions", view.rank);
        };
        if start > end || end > extent {
            refuse!(
                OutOfBounds,
                "{start}..{end} is not a range within {extent} elements along axis {axis}"
            );
        }
        view.data = view.data.wrapping_byte_add(start.wrapping_mul(view.pitches[axis]));
        view.shape[axis] = end - start;
        Ok(view)
    })
}

/// The elements of a view that has no gaps, in another shape. `reshaped` may be `view`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn offhand_view_reshape(
    view: *const offhand_view,
    rank: usize,
    shape: *const usize,
    reshaped: *mut offhand_view,
) -> c_int {
    give("offhand_view_reshape", reshaped, |_| {
        check_rank(rank)?;
        // SAFETY: they are null, or a view and `rank` extents.
        let (view, shape) = unsafe { (required(view, "view")?, list(shape, rank, "shape")?) };
        let Array { data_type, shape: old, pitches, .. } = view.array()?;
        let (mut new, mut plain) = (offhand_view { rank, ..*view }, [0; OFFHAND_MAX_RANK]);
        new.shape[..rank].copy_from_slice(shape);
        let bytes = pack(data_type, old, &mut plain)?;
        if bytes != pack(data_type, shape, &mut new.pitches)? {
            refuse!(ShapeMismatch, "{old:?} cannot become {shape:?}: the counts differ");
        }
        if bytes != 0 && (0..view.rank).any(|at| old[at] > 1 && pitches[at] != plain[at]) {
            refuse!(InvalidArgument, "{old:?} at pitches of {pitches:?} bytes is not packed");
        }
        Ok(new)
    })
}
