//! `__device__` and `__constant__` variables, as Rust sees them.
#![allow(unsafe_code)]

use std::fmt;
use std::ops::{Deref, Range};
use std::sync::Arc;

use bytemuck::Pod;
use offhand_core::refuse;

use super::Parameter;
use super::unit::Unit;
use crate::memory::{Element, Layout, SharedStorage};
use crate::order::Mode;
use crate::{Buffer, Result, View, ViewMut};
use offhand_compile::parameter::RustType;

/// Where a variable is.
#[derive(Clone)]
pub(crate) struct VariableSite {
    unit: Unit,
    range: Range<usize>,
    /// A pointer to its elements, if a compiler described it.
    declared: Option<Parameter>,
}

impl VariableSite {
    /// Finds a variable, which every launch from now on is taken to use in this `mode`.
    pub(super) fn find(
        unit: &Unit,
        symbol: &str,
        mode: Mode,
        declared: Option<Parameter>,
    ) -> Result<Self> {
        Ok(Self { unit: unit.clone(), range: unit.track_variable(symbol, mode)?, declared })
    }

    /// The record that orders work on it, its addresses, and its type.
    pub fn into_parts(self) -> (SharedStorage, Range<usize>, Option<Parameter>) {
        (self.unit.storage.clone(), self.range, self.declared)
    }
}

/// A `__device__` or `__constant__` variable of a [`Module`](crate::Module), as a flat array.
///
/// It is the source or the destination of any copy or fill, and those are ordered with the
/// module's launches on every stream. It reads as a [`Buffer`], and keeps its module loaded.
///
/// ```
/// # use offhand_host::Launch;
/// # let device = offhand_host::devices().remove(0);
/// # let stream = device.stream()?;
/// let module = device.compile("
///     __constant__ int step;
///     __device__ int total = 40;
///     __global__ void add() { total += step; }")?;
/// stream.copy(&[2], &mut module.variable::<i32>("step")?)?;
/// unsafe { stream.launch(&module.kernel("add")?, Launch::new(1, 1), ())? };
/// assert_eq!(stream.download(&module.variable::<i32>("total")?)?, [42]);
/// # Ok::<(), offhand_host::Error>(())
/// ```
pub struct Variable<T> {
    /// Never lent mutably, or it could be swapped out and outlive the claim.
    buffer: Buffer<T>,
    /// The borrow rules protect the elements only while one handle has them.
    _claim: Arc<()>,
}

impl<T: Pod> Variable<T> {
    pub(super) fn new(
        name: &str,
        VariableSite { unit, range, declared }: &VariableSite,
    ) -> Result<Self> {
        let (rust, bytes) = (RustType::of::<T>(), range.len());
        let given = (rust.name)();
        if let Some(pointer) = declared.as_ref().filter(|it| !rust.fits(it.element, true)) {
            let element = pointer.type_name.strip_suffix('*').unwrap_or(&pointer.type_name);
            refuse!(ArgumentMismatch, "{name} holds {element}, but was asked for as {given}");
        }
        if bytes.checked_rem(rust.bytes) != Some(0) {
            refuse!(
                ArgumentMismatch,
                Figures::Multiple { value: bytes, of: rust.bytes },
                "the {bytes} bytes of {name} are no whole number of {given}"
            );
        }
        if !range.start.is_multiple_of(align_of::<T>()) {
            refuse!(
                Misaligned,
                Figures::Multiple { value: range.start, of: align_of::<T>() },
                "{name} is at {:#x}, which does not suit {given}",
                range.start
            );
        }
        let (packed, _) = Layout::new(Element::new::<T>(), [bytes / rust.bytes], 1)?;
        let layout = Layout { address: range.start, whole: false, ..packed };
        let Some(_claim) = unit.claim_variable(range) else {
            refuse!(Overlap, "another handle to {name} is alive; use that one, or drop it first");
        };
        // SAFETY: the range is the unit's variable, and the claim is the only one.
        Ok(Self { buffer: unsafe { Buffer::new(unit.storage.clone(), layout) }, _claim })
    }

    /// All of it, to write.
    pub fn view_mut(&mut self) -> ViewMut<'_, T> {
        self.buffer.view_mut()
    }

    /// Part of it, to write.
    pub fn slice_mut(&mut self, range: impl crate::Ranges<1>) -> Result<ViewMut<'_, T>> {
        self.buffer.slice_mut(range)
    }
}

impl<T> Deref for Variable<T> {
    type Target = Buffer<T>;

    fn deref(&self) -> &Buffer<T> {
        &self.buffer
    }
}

impl<'a, T: Pod> From<&'a Variable<T>> for View<'a, T> {
    fn from(variable: &'a Variable<T>) -> Self {
        variable.view()
    }
}

impl<'a, T: Pod> From<&'a mut Variable<T>> for ViewMut<'a, T> {
    fn from(variable: &'a mut Variable<T>) -> Self {
        variable.view_mut()
    }
}

impl<T: Pod> fmt::Debug for Variable<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.buffer.fmt(f)
    }
}
