//! The copy calls: what they refuse, and whether they run now, wait or queue.
#![allow(unsafe_code)]

use std::sync::atomic::Ordering;

use bytemuck::Pod;
use offhand_core::layout::{CopyDim, CopyShape};
use offhand_core::{Error, ErrorKind, Figures, refuse};
use smallvec::SmallVec;

use super::Resources;
use super::hop::{End, Engine, Place, bridge, place_of};
use super::plan::{Hop, plan};
use super::tuning::{INLINE_BYTES, SMALL_BOX, STAGED_UPLOAD_BYTES};
use crate::device::DeviceState;
use crate::memory::turn::{self, Turn};
use crate::memory::{Operand, Use};
use crate::order::Mode;
use crate::stream::Submitter;
use crate::{Device, Result, Stream, View, ViewMut, cpu, trace};

impl Operand<'_> {
    #[inline]
    pub(super) fn place(&self) -> Place {
        place_of(self.storage.as_deref())
    }

    /// Whether it is the host's memory, with no queued work in it and a borrow to keep others out.
    #[inline(always)]
    pub(super) fn is_at_hand(&self) -> bool {
        self.storage.is_none_or(|storage| {
            storage.device.is_host()
                && !storage.busy.load(Ordering::Acquire)
                && !storage.is_unborrowed()
        })
    }
}

/// The shape of the copy between two views, or `None` if there is nothing to copy.
#[inline(always)]
pub(super) fn validate(
    source: &Operand<'_>,
    destination: &Operand<'_>,
) -> Result<Option<CopyShape>> {
    if !source.shape.iter().eq(destination.shape) {
        return Err(mismatch(source.shape, destination.shape));
    }
    trace::note_bytes(|| source.bytes());
    if source.bytes() == 0 {
        return Ok(None);
    }
    if source.aliased || destination.aliased {
        check_disjoint(*source, *destination)?;
    }
    Ok(Some(CopyShape::new(
        source.element_bytes,
        source.shape,
        source.pitches,
        destination.pitches,
    )))
}

#[cold]
fn mismatch(source: &[usize], destination: &[usize]) -> Error {
    let message = match (source, destination) {
        ([from], [to]) => format!("the source has {from} elements, the destination {to}"),
        (from, to) => format!("the source has shape {from:?}, the destination {to:?}"),
    };
    Error::new(ErrorKind::ShapeMismatch, message).with_figures(Figures::shapes(source, destination))
}

pub(crate) fn check_disjoint(source: Operand<'_>, destination: Operand<'_>) -> Result<()> {
    if source.region().overlaps(&destination.region()) {
        let (from, to) = (source.address, destination.address);
        refuse!(
            Overlap,
            Figures::Addresses { first: from, second: to },
            "the source at {from:#x} overlaps the destination at {to:#x}"
        );
    }
    Ok(())
}

/// Copies a small box of two or more dimensions on the calling thread, if nothing is in the way.
#[inline(always)]
fn copy_small_box(source: &Operand<'_>, destination: &Operand<'_>) -> bool {
    let ([outer @ .., count, columns], [.., from, from_step], [.., to, to_step]) =
        (source.shape, source.pitches, destination.pitches)
    else {
        return false;
    };
    let each = source.element_bytes;
    let row_bytes = columns.saturating_mul(each);
    let is_plain = outer.iter().all(|&extent| extent == 1)
        && (1..=SMALL_BOX[0]).contains(count)
        && (1..=SMALL_BOX[1]).contains(&row_bytes)
        && (*from_step, *to_step) == (each, each)
        && source.shape.iter().eq(destination.shape)
        && !(source.aliased || destination.aliased)
        && source.is_at_hand()
        && destination.is_at_hand();
    if is_plain {
        trace::note_bytes(|| count * row_bytes);
        let rows =
            CopyDim { count: *count, source_pitch_bytes: *from, destination_pitch_bytes: *to };
        // SAFETY: both are host memory, borrowed, disjoint and free of queued work.
        unsafe { cpu::copy_few(source.address, destination.address, row_bytes, rows) };
    }
    is_plain
}

/// The first `count` elements of both sides.
pub(super) fn counted<'a, 'b, T: Pod>(
    source: View<'a, T>,
    destination: ViewMut<'b, T>,
    count: usize,
) -> Result<(View<'a, T>, ViewMut<'b, T>)> {
    for (side, len) in [("source", source.len()), ("destination", destination.len())] {
        if len < count {
            refuse!(
                OutOfBounds,
                Figures::bound(count, len),
                "{count} elements were asked for, and the {side} has {len}"
            );
        }
    }
    Ok((source.slice(..count)?, destination.into_slice(..count)?))
}

/// Copies between host memory on the calling thread. Unless `wait`, returns false rather than wait
/// for queued work.
#[inline(always)]
fn copy_now(
    source: &Operand<'_>,
    destination: &Operand<'_>,
    shape: &CopyShape,
    wait: bool,
) -> Result<bool> {
    if source.is_unborrowed() || destination.is_unborrowed() {
        // SAFETY: both are host memory, disjoint, and locked while nothing uses them.
        let copy = || unsafe { cpu::copy(source.address, destination.address, shape) };
        let storages = [source.storage.as_deref(), destination.storage.as_deref()];
        let is_done = turn::touch_if_idle(storages, shape.bytes(), copy);
        return Ok(is_done || copy_in_turn(source, destination, shape, wait)?);
    }
    let ready = source.settle(Mode::Read, wait)? && destination.settle(Mode::Write, wait)?;
    if ready {
        // SAFETY: both are host memory, borrowed, disjoint and free of queued work.
        unsafe { cpu::copy(source.address, destination.address, shape) };
    }
    Ok(ready)
}

#[inline(never)]
fn copy_in_turn(
    source: &Operand<'_>,
    destination: &Operand<'_>,
    shape: &CopyShape,
    wait: bool,
) -> Result<bool> {
    // SAFETY: both are host memory, disjoint, free of queued work, and in our turn.
    let copy = || unsafe { cpu::copy(source.address, destination.address, shape) };
    turn::touch(&uses(source, destination, Mode::Write), shape.bytes(), wait, copy)
}

fn uses<'a>(source: &Operand<'a>, destination: &Operand<'a>, mode: Mode) -> SmallVec<[Use<'a>; 2]> {
    let mut uses = SmallVec::new();
    source.used(Mode::Read).into_iter().for_each(|used| uses.push(used));
    destination.used(mode).into_iter().for_each(|used| uses.push(used));
    uses
}

#[inline(always)]
pub(crate) fn copy_and_wait(source: &Operand<'_>, destination: &Operand<'_>) -> Result<()> {
    if copy_small_box(source, destination) {
        return Ok(());
    }
    let Some(shape) = &validate(source, destination)? else { return Ok(()) };
    if source.is_at_hand() && destination.is_at_hand() {
        // SAFETY: both are host memory, borrowed, disjoint and free of queued work.
        unsafe { cpu::copy(source.address, destination.address, shape) };
        return Ok(());
    }
    finish_copy(&{ *source }, &{ *destination }, shape)
}

fn finish_copy(source: &Operand<'_>, destination: &Operand<'_>, shape: &CopyShape) -> Result<()> {
    match destination.place().gpu().or(source.place().gpu()) {
        None => copy_now(source, destination, shape, true).map(drop),
        Some(gpu) => gpu.copy_on_own_stream(source, destination, shape),
    }
}

impl DeviceState {
    /// Makes a copy that involves this GPU, and waits for it.
    fn copy_on_own_stream(
        &'static self,
        source: &Operand<'_>,
        destination: &Operand<'_>,
        shape: &CopyShape,
    ) -> Result<()> {
        let is_pageable =
            |view: &Operand<'_>| matches!(view.place(), Place::Slice | Place::Pageable);
        let _turn_and_share = if shape.bytes() > STAGED_UPLOAD_BYTES
            && (is_pageable(source) || is_pageable(destination))
        {
            let turn = Turn::once_settled(&uses(source, destination, Mode::Patch))?;
            Some((turn, self.part::<Resources>().ring.share()))
        } else {
            None
        };
        let idle = self.part::<Resources>().idle_streams.lock().pop();
        let stream = idle.map_or_else(|| Stream::awaited(self), Ok)?;
        let copied = Submitter::direct(&stream).queue_copy(source, destination, shape);
        let drained = stream.timeline().drain();
        if drained.is_ok() {
            self.part::<Resources>().idle_streams.lock().push(stream);
        }
        copied.and(drained)
    }
}

impl Submitter<'_> {
    /// In a capture, refuses a copy that the call would have to wait for.
    #[inline(always)]
    pub(super) fn check_capturable(&self, from: Place, to: Place, bytes: usize) -> Result<()> {
        match (from, to) {
            (_, Place::Slice) => self.forbid("a copy to a slice, unlike one to a pinned buffer,"),
            (Place::Slice, _) if bytes > STAGED_UPLOAD_BYTES => self
                .forbid("a copy of more than 1 MiB from a slice, unlike one from a pinned buffer,"),
            _ => Ok(()),
        }
    }

    #[inline(always)]
    pub(crate) fn copy_operands(
        &self,
        source: &Operand<'_>,
        destination: &Operand<'_>,
    ) -> Result<()> {
        let Some(shape) = &validate(source, destination)? else { return Ok(()) };
        if shape.bytes() <= INLINE_BYTES
            && source.is_at_hand()
            && destination.is_at_hand()
            && self.allows_inline()
            && self.timeline().is_known_idle()
        {
            // SAFETY: both are host memory, borrowed, disjoint and free of queued work.
            unsafe { cpu::copy(source.address, destination.address, shape) };
            return Ok(());
        }
        // Copies of the operands let the path above keep them in registers.
        self.copy_shape(&{ *source }, &{ *destination }, shape)
    }

    fn copy_shape(
        &self,
        source: &Operand<'_>,
        destination: &Operand<'_>,
        shape: &CopyShape,
    ) -> Result<()> {
        let (from, to, bytes) = (source.place(), destination.place(), shape.bytes());
        let gpu = to.gpu().or(from.gpu());
        let is_borrowed = from == Place::Slice || to == Place::Slice;

        self.check_capturable(from, to, bytes)?;
        if is_borrowed && bytes > STAGED_UPLOAD_BYTES || to == Place::Slice && gpu.is_none() {
            self.drain()?;
            return finish_copy(source, destination, shape);
        }
        if gpu.is_none()
            && (is_borrowed || bytes <= INLINE_BYTES)
            && self.may_run_inline()?
            && copy_now(source, destination, shape, false)?
        {
            return Ok(());
        }
        self.queue_copy(source, destination, shape)
    }

    fn queue_copy(
        &self,
        source: &Operand<'_>,
        destination: &Operand<'_>,
        shape: &CopyShape,
    ) -> Result<()> {
        let (from, to) = (source.place(), destination.place());
        let mut route = plan(from, to, shape, bridge(from, to, self.device_state())?);
        if from == Place::Slice && to.gpu().is_none() {
            route.insert(0, Hop { engine: Engine::Cpu, to: Place::Pinned(self.device_state()) });
        }
        let is_stepwise = route.len() > 1 && shape.bytes() > STAGED_UPLOAD_BYTES;
        let _turn = is_stepwise.then(|| self.turn(&uses(source, destination, Mode::Write)));
        let (source, destination) =
            (End::of(source, Mode::Read), End::of(destination, Mode::Write));
        self.run_route(&route, &source, &destination, shape.clone())
    }
}

impl Device {
    /// Copies between two views of equal shape, in any memory of any devices, and waits for that.
    ///
    /// It follows the queued work on those views, and neither waits for nor delays any other.
    #[inline]
    #[doc(alias = "cuMemcpy", alias = "hipMemcpy")]
    pub fn copy<'a, 'b, T: Pod, const N: usize>(
        &self,
        source: impl Into<View<'a, T, N>>,
        destination: impl Into<ViewMut<'b, T, N>>,
    ) -> Result<()> {
        let (source, destination) = (source.into(), destination.into());
        self.0.blocking("copy", || copy_and_wait(&source.operand(), &destination.operand()))
    }

    /// [`copy`](Self::copy) of the first `count` elements. Both sides must hold that many.
    pub fn copy_n<'a, 'b, T: Pod>(
        &self,
        source: impl Into<View<'a, T>>,
        destination: impl Into<ViewMut<'b, T>>,
        count: usize,
    ) -> Result<()> {
        self.0.blocking("copy_n", || {
            let (source, destination) = counted(source.into(), destination.into(), count)?;
            copy_and_wait(&source.operand(), &destination.operand())
        })
    }
}
