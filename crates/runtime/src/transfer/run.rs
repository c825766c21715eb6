//! The usual batch of `copy_many`: contiguous pieces from one buffer to one other.
#![allow(unsafe_code)]

use std::ops::Range;

use bytemuck::Pod;
use offhand_core::layout::Region;
use triomphe::ArcBorrow;

use super::tuning::{INLINE_PIECE_BYTES, SCATTERED_PIECE_BYTES};
use crate::cpu::{self, Move};
use crate::memory::{Element, Operand, Storage, Use};
use crate::order::Mode;
use crate::stream::Submitter;
use crate::{Result, View, trace};

/// Such pieces, which are valid and independent, in a quarter of the room of their views.
pub(super) struct Run<'a> {
    /// The source and the destination. `None` if there are no pieces.
    storages: Option<[ArcBorrow<'a, Storage>; 2]>,
    moves: Vec<Move>,
    bytes: usize,
}

type Pair<'a, T, const N: usize> = (View<'a, T, N>, View<'a, T, N>);

impl<'a> Run<'a> {
    /// Takes pairs for as long as they continue a run, and returns the rest.
    #[inline]
    pub fn split<T: Pod, const N: usize>(
        mut pairs: impl Iterator<Item = Pair<'a, T, N>>,
    ) -> (Self, Vec<Pair<'a, T, N>>) {
        let (mut moves, mut storages, mut all_bytes) =
            (Vec::with_capacity(pairs.size_hint().0), None, 0);
        let address = |storage: ArcBorrow<'_, Storage>| std::ptr::from_ref(storage.get());
        let other = pairs.find(|(source, destination)| {
            let (from, to, element) = (source.layout(), destination.layout(), Element::new::<T>());
            let bytes = from.len() * size_of::<T>();
            let is_plain = !(from.aliased || to.aliased)
                && from.shape.iter().eq(&to.shape)
                && (1..=SCATTERED_PIECE_BYTES).contains(&bytes)
                && from.is_packed(element)
                && to.is_packed(element);
            let own = is_plain.then(|| source.storage().zip(destination.storage())).flatten();
            let Some(own) = own.map(<[_; 2]>::from) else { return true };
            if storages.get_or_insert(own).map(address) != own.map(address) {
                return true;
            }
            moves.push(Move { source: from.address, destination: to.address, bytes });
            all_bytes += bytes;
            false
        });
        let rest = other.map(|other| [other].into_iter().chain(pairs).collect());
        (Self { storages, moves, bytes: all_bytes }, rest.unwrap_or_default())
    }

    /// Its pairs again, as views of bytes.
    pub fn operands(&self) -> impl Iterator<Item = (Operand<'_>, Operand<'_>)> {
        self.moves.iter().map(|one| {
            let side = |index: usize, address| Operand {
                storage: self.storages.map(|storages| storages[index]),
                address,
                element_bytes: 1,
                shape: std::slice::from_ref(&one.bytes),
                pitches: &[1],
                whole: false,
                aliased: false,
            };
            (side(0, one.source), side(1, one.destination))
        })
    }

    fn span(&self, start: impl Fn(&Move) -> usize) -> Range<usize> {
        let widen = |(low, high): (usize, usize), one: &Move| {
            (low.min(start(one)), high.max(start(one) + one.bytes))
        };
        let (low, high) = self.moves.iter().fold((usize::MAX, 0), widen);
        low..high
    }

    /// Whether the CPU can take it as one job, which has no other stream's failure to clear.
    pub fn suits_cpu(&self, submitter: Submitter<'_>) -> bool {
        self.storages.is_some_and(|[from, to]| {
            from.device.is_host()
                && to.device.is_host()
                && !submitter.is_recording()
                && !to.has_writes_beside(submitter.timeline())
        })
    }

    /// Copies a run that [suits the CPU](Self::suits_cpu).
    pub fn copy_on_cpu(self, submitter: Submitter<'_>) -> Result<()> {
        let Some([from, to]) = self.storages else { return Ok(()) };
        trace::note_bytes(|| self.bytes);
        let is_at_hand =
            |(from, to): (Operand<'_>, Operand<'_>)| from.is_at_hand() && to.is_at_hand();
        if self.bytes <= self.moves.len() * INLINE_PIECE_BYTES
            && self.operands().take(1).all(is_at_hand)
            && submitter.may_run_inline()?
        {
            // SAFETY: both are host memory, borrowed and free of queued work.
            unsafe { cpu::copy_each(&self.moves) };
            return Ok(());
        }
        let (read, written) = (self.span(|one| one.source), self.span(|one| one.destination));
        let uses = [
            Use { storage: from.get(), region: Region::dense(read), mode: Mode::Read },
            Use { storage: to.get(), region: Region::dense(written), mode: Mode::Patch },
        ];
        let moves = self.moves;
        submitter.spend_on_job(size_of_val(&moves[..]))?;
        // SAFETY: both are host memory, which their uses keep alive and in order.
        submitter.submit_cpu(&uses, move || unsafe { cpu::copy_each(&moves) }).map(drop)
    }
}
