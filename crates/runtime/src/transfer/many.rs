//! Many small copies at the cost of one.
#![allow(unsafe_code)]

use std::ops::Range;

use offhand_core::layout::Region;
use offhand_core::{Error, MemoryKind};

use super::copy::validate;
use super::hop::{Engine, Place, bridge, place_of};
use super::independent::check_independent;
use super::plan::plan_scattered;
use super::staging::scratch;
use super::tuning::{SCATTERED_BATCH_BYTES, SCATTERED_PIECE_BYTES, STAGED_UPLOAD_BYTES};
use crate::cpu::{self, Move};
use crate::device::DeviceState;
use crate::memory::{Operand, Storage, Use, turn};
use crate::order::Mode;
use crate::stream::Submitter;
use crate::{Result, trace};

/// A contiguous copy. A side with no storage is a borrowed slice.
#[derive(Clone, Copy)]
struct Stretch<'a> {
    source: Option<&'a Storage>,
    destination: Option<&'a Storage>,
    at: Move,
}

impl Stretch<'_> {
    fn places(&self) -> (Place, Place) {
        (place_of(self.source), place_of(self.destination))
    }
}

/// Bytes of one storage, somewhere within a span.
struct Side<'a> {
    storage: &'a Storage,
    span: Range<usize>,
    bytes: usize,
}

/// Replaces each run of sides in one storage with one side.
fn merge_runs<'a>(sides: impl IntoIterator<Item = Side<'a>>) -> Vec<Side<'a>> {
    let mut runs = Vec::<Side<'a>>::new();
    for side in sides {
        match runs.last_mut() {
            Some(Side { storage, span, bytes }) if std::ptr::eq(*storage, side.storage) => {
                *span = span.start.min(side.span.start)..span.end.max(side.span.end);
                *bytes += side.bytes;
            }
            _ => runs.push(side),
        }
    }
    runs
}

/// One side for each storage.
fn merge<'a>(sides: impl IntoIterator<Item = Side<'a>>) -> impl Iterator<Item = Side<'a>> {
    // Neighbours are usually in one storage, so merging them first leaves little to sort.
    let mut runs = merge_runs(sides);
    runs.sort_unstable_by_key(|side| std::ptr::from_ref(side.storage));
    merge_runs(runs).into_iter()
}

impl<'a> Side<'a> {
    fn used(self, mode: Mode) -> Use<'a> {
        Use { storage: self.storage, region: Region::dense(self.span), mode }
    }
}

/// For each storage, one use that spans all the pieces' sides in it.
fn spanning_uses<'a>(pieces: &[Stretch<'a>]) -> Vec<Use<'a>> {
    let mut uses = Vec::new();
    for mode in [Mode::Read, Mode::Patch] {
        let sides = pieces.iter().filter_map(|piece| {
            let (storage, start) = match mode {
                Mode::Read => (piece.source?, piece.at.source),
                _ => (piece.destination?, piece.at.destination),
            };
            Some(Side { storage, span: start..start + piece.at.bytes, bytes: piece.at.bytes })
        });
        uses.extend(merge(sides).map(|side| side.used(mode)));
    }
    uses
}

/// The spans that the destinations cover without a gap, where that may clear another stream's
/// failure. No one piece need cover what failed.
fn overwritten<'a>(
    own: Submitter<'_>,
    destinations: impl Iterator<Item = Operand<'a>>,
) -> Vec<Use<'a>> {
    let mut last = None::<(&Storage, bool)>;
    let sides = destinations.filter_map(|to| {
        let storage = to.storage?.get();
        last = last.filter(|last| std::ptr::eq(last.0, storage));
        let is_at_stake = || own.is_recording() || storage.has_writes_beside(own.timeline());
        let (_, matters) = *last.get_or_insert_with(|| (storage, is_at_stake()));
        (matters && to.bytes() != 0).then(|| Side {
            storage,
            span: to.region().span,
            bytes: to.bytes(),
        })
    });
    let covered = merge(sides).filter(|side| side.span.len() == side.bytes);
    covered.map(|side| side.used(Mode::Write)).collect()
}

impl Submitter<'_> {
    pub(crate) fn copy_many_operands<'a, I>(&self, operands: impl Fn() -> I) -> Result<()>
    where
        I: Iterator<Item = (Operand<'a>, Operand<'a>)>,
    {
        let (mut pieces, mut singles) = (Vec::with_capacity(operands().size_hint().0), Vec::new());
        trace::note_bytes(|| operands().map(|(from, _)| from.bytes()).sum());
        for (index, (from, to)) in operands().enumerate() {
            let name = |error: Error| error.about("pair", index);
            match validate(&from, &to).map_err(name)? {
                None => {}
                Some(shape)
                    if shape.dims.is_empty() && shape.row_bytes <= SCATTERED_PIECE_BYTES =>
                {
                    pieces.push(Stretch {
                        source: from.storage.map(|storage| storage.get()),
                        destination: to.storage.map(|storage| storage.get()),
                        at: Move {
                            source: from.address,
                            destination: to.address,
                            bytes: shape.row_bytes,
                        },
                    });
                }
                Some(_) => singles.push((from, to)),
            }
        }
        if self.is_recording() {
            for (from, to) in operands().filter(|(from, _)| from.bytes() != 0) {
                self.check_capturable(from.place(), to.place(), from.bytes())?;
            }
        }
        if operands().any(|(from, to)| from.aliased || to.aliased) {
            let views = operands().filter(|(from, _)| from.bytes() != 0);
            check_independent(
                views
                    .flat_map(|(from, to)| [(from.region(), false), (to.region(), true)])
                    .collect(),
            )?;
        }

        let mut groups = Vec::<Vec<_>>::new();
        while let Some(places) = pieces.first().map(Stretch::places) {
            let others = pieces.extract_if(.., |piece| piece.places() != places).collect();
            groups.push(std::mem::replace(&mut pieces, others));
        }
        // The first step checks its own sources before it copies anything.
        let later = groups.iter().skip(1).flat_map(|group| spanning_uses(group));
        self.check_sources(
            later.chain(singles.iter().filter_map(|(from, _)| from.used(Mode::Read))),
        )?;

        let overwritten = overwritten(*self, operands().map(|(_, to)| to));
        let first_ticket = self.timeline().submitted() + 1;
        let copied = groups.iter().try_for_each(|group| self.move_pieces(group));
        let copy = |(from, to): &(_, _)| self.copy_operands(from, to);
        let copied = copied.and_then(|()| singles.iter().try_for_each(copy));
        let clear = |()| match overwritten.is_empty() {
            true => Ok(()),
            false => self.submit(&overwritten, |_| Ok(())).map(drop),
        };
        copied.and_then(clear).inspect_err(|error| {
            // Some of the pairs must not be read as all of them.
            if self.timeline().submitted() >= first_ticket {
                self.fail_from(first_ticket, error);
            }
        })
    }

    /// Refuses to read what failed work wrote. A capture leaves that to each replay.
    fn check_sources<'a>(&self, uses: impl IntoIterator<Item = Use<'a>>) -> Result<()> {
        let mut sources = uses.into_iter().filter(|used| used.mode.reads() && !self.is_recording());
        sources.try_for_each(|source| source.storage.check_readable(&source.region))
    }

    /// Moves pieces that all go from one place to one other.
    fn move_pieces(&self, pieces: &[Stretch<'_>]) -> Result<()> {
        let (from, to) = pieces[0].places();
        let hop = plan_scattered(from, to, bridge(from, to, self.device_state())?);
        let bytes: usize = pieces.iter().map(|piece| piece.at.bytes).sum();
        match (from, to, hop.to) {
            (_, _, Place::Pinned(device)) if hop.to != to => self.move_through(device, pieces),
            (Place::Slice, Place::Pageable | Place::Pinned(_), _)
                if bytes <= STAGED_UPLOAD_BYTES =>
            {
                self.move_through(self.device_state(), pieces)
            }
            (Place::Slice, ..) | (_, Place::Slice, _) => {
                self.drain()?;
                move_now(pieces)
            }
            _ => self.queue_moves(hop.engine, pieces),
        }
    }

    /// Gathers the pieces into the device's pinned memory, a batch at a time, and scatters from there.
    fn move_through(&self, device: &'static DeviceState, mut pieces: &[Stretch<'_>]) -> Result<()> {
        // Each piece keeps the alignment that the widest moves need.
        let room = |piece: &Stretch<'_>| piece.at.bytes.next_multiple_of(16);
        if pieces.iter().map(room).sum::<usize>() > SCATTERED_BATCH_BYTES {
            self.check_sources(spanning_uses(pieces))?;
        }
        while !pieces.is_empty() {
            let mut bytes = 0;
            let fits = |piece: &&Stretch<'_>| {
                bytes += room(piece);
                bytes <= SCATTERED_BATCH_BYTES
            };
            let batch;
            (batch, pieces) = pieces.split_at(pieces.iter().take_while(fits).count());
            let bytes = batch.iter().map(room).sum();
            self.spend_staging(bytes)?;
            let middle = scratch(device, MemoryKind::Pinned, bytes, None)?;
            let (mut gather, mut scatter, mut next) =
                (batch.to_vec(), batch.to_vec(), middle.address);
            for (first, second) in gather.iter_mut().zip(&mut scatter) {
                (first.destination, first.at.destination) = (Some(&*middle), next);
                (second.source, second.at.source) = (Some(&*middle), next);
                next += room(first);
            }
            if gather[0].source.is_none() { move_now(&gather) } else { self.move_pieces(&gather) }?;
            self.move_pieces(&scatter)?;
        }
        Ok(())
    }

    fn queue_moves(&self, engine: Engine, pieces: &[Stretch<'_>]) -> Result<()> {
        let uses = spanning_uses(pieces);
        if engine == Engine::Cpu {
            let moves: Vec<_> = pieces.iter().map(|piece| piece.at).collect();
            self.spend_on_job(size_of_val(&moves[..]))?;
            // SAFETY: all sides are host memory, which their uses keep alive and in order.
            return self.submit_cpu(&uses, move || unsafe { cpu::copy_each(&moves) }).map(drop);
        }
        let seen = |storage: Option<&Storage>, address| {
            storage.map_or(address, |s| s.device_address(address))
        };
        let for_kernel = |piece: &Stretch<'_>| Move {
            source: seen(piece.source, piece.at.source),
            destination: seen(piece.destination, piece.at.destination),
            bytes: piece.at.bytes,
        };
        let moves: Vec<_> = pieces.iter().map(for_kernel).collect();
        self.on_lane(self.lane_of(engine), |lane| lane.move_by_kernel(&uses, &moves))
    }
}

/// Moves pieces of host memory on the calling thread.
fn move_now(pieces: &[Stretch<'_>]) -> Result<()> {
    let moves: Vec<_> = pieces.iter().map(|piece| piece.at).collect();
    // SAFETY: all sides are host memory, independent, free of queued work, and borrowed or in our turn.
    let copy = || unsafe { cpu::copy_each(&moves) };
    turn::touch(&spanning_uses(pieces), moves.iter().map(|one| one.bytes).sum(), true, copy)
        .map(drop)
}
