//! Fills.
#![allow(unsafe_code)]

use offhand_core::MemoryKind;
use offhand_core::driver::Word;
use offhand_core::layout::{CopyDim, CopyShape};
use smallvec::SmallVec;

use super::hop::{End, Engine, Place};
use super::staging::scratch;
use super::tuning::INLINE_BYTES;
use crate::memory::Operand;
use crate::order::Mode;
use crate::stream::{Lane, Submitter};
use crate::{Result, View, cpu, trace};

/// The shortest prefix that repeats to make the value, among the powers of two.
fn period(mut value: &[u8]) -> &[u8] {
    while let Some((front, back)) = value.split_at_checked(value.len().div_ceil(2)) {
        if front != back {
            break;
        }
        value = front;
    }
    if value.iter().all(|byte| *byte == value[0]) { &value[..1] } else { value }
}

/// The pattern as the drivers' own fill takes it, if they do at this address.
fn word(pattern: &[u8], address: usize) -> Option<Word> {
    match *pattern {
        _ if !address.is_multiple_of(pattern.len()) => None,
        [a] => Some(Word::U8(a)),
        [a, b] => Some(Word::U16(u16::from_ne_bytes([a, b]))),
        [a, b, c, d] => Some(Word::U32(u32::from_ne_bytes([a, b, c, d]))),
        _ => None,
    }
}

impl Submitter<'_> {
    pub(crate) fn fill_operand(&self, view: &Operand<'_>, value: &[u8]) -> Result<()> {
        trace::note_bytes(|| view.bytes());
        if view.bytes() == 0 {
            return Ok(());
        }
        let shape = CopyShape::new(view.element_bytes, view.shape, view.pitches, view.pitches);
        let (pattern, address, own) = (period(value), view.address, self.device_state());
        let is_small = view.bytes() <= INLINE_BYTES;
        if is_small && view.is_at_hand() && self.allows_inline() && self.timeline().is_known_idle()
        {
            // SAFETY: it is host memory, borrowed and free of queued work.
            unsafe { cpu::fill(address, &shape, pattern) };
            return Ok(());
        }
        let gpu = match view.place() {
            Place::Gpu(gpu) => gpu,
            Place::Pinned(owner)
                if own.is_related_to(owner.id)
                    && (self.is_recording() || !own.quirks.waits_on_host_memory) =>
            {
                own
            }
            place => {
                let is_borrowed = place == Place::Slice;
                if is_borrowed {
                    self.drain()?;
                }
                // SAFETY: it is host memory, free of queued work, and borrowed or in our turn.
                let fill_now = || unsafe { cpu::fill(address, &shape, pattern) };
                if (is_borrowed || is_small && self.may_run_inline()?)
                    && view.try_overwrite(fill_now)?
                {
                    return Ok(());
                }
                self.spend_on_job(pattern.len())?;
                let pattern = SmallVec::<[u8; 16]>::from_slice(pattern);
                // SAFETY: it is host memory, which its use keeps alive and in order.
                let fill = move || unsafe { cpu::fill(address, &shape, &pattern) };
                return self.submit_cpu(view.used(Mode::Write).as_slice(), fill).map(drop);
            }
        };
        self.on_lane(Lane::Device(gpu), |lane| {
            lane.fill_on_gpu(&End::of(view, Mode::Write), &shape, pattern)
        })
    }

    fn fill_on_gpu(&self, destination: &End<'_>, shape: &CopyShape, pattern: &[u8]) -> Result<()> {
        let (gpu, address) = (self.device_state(), destination.device_address());
        let suits_driver = shape.dims.is_empty() && !self.needs_kernels();
        if let Some(word) = word(pattern, address).filter(|_| suits_driver) {
            // SAFETY: the device reaches the memory, which its use keeps alive.
            let fill = self.submit(destination.used.as_slice(), |feed| unsafe {
                feed.fill(address, shape.row_bytes, word)
            });
            return fill.map(drop);
        }
        // Any other fill is a copy whose source does not move. A longer unit lets the kernel use
        // wider stores.
        let repeats = [16, 8, 4, 2, 1].into_iter().find(|repeats| {
            repeats * pattern.len() <= 16.max(pattern.len())
                && shape.row_bytes.is_multiple_of(repeats * pattern.len())
        });
        let unit = pattern.repeat(repeats.unwrap_or(1));
        let source = scratch(gpu, MemoryKind::Device, unit.len(), Some(*self))?;
        self.copy_operands(&View::from(&unit).operand(), &source.whole().operand())?;
        let along_row = CopyDim {
            count: shape.row_bytes / unit.len(),
            source_pitch_bytes: 0,
            destination_pitch_bytes: unit.len(),
        };
        let dims = shape.dims.iter().map(|dim| CopyDim { source_pitch_bytes: 0, ..*dim });
        let shape = CopyShape::merged(unit.len(), dims.chain([along_row]));
        self.hop(Engine::Kernel(gpu), &End::scratch(&source, Mode::Read), destination, shape)
    }
}
