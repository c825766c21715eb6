//! Carries out a route, piece by piece, with its hops overlapping.

use offhand_core::MemoryKind;
use offhand_core::layout::CopyShape;
use smallvec::SmallVec;

use super::hop::{End, Engine, Place};
use super::plan::Hop;
use super::staging::scratch;
use super::tuning::{PIECE_BYTES, PIECES_IN_FLIGHT};
use crate::device::DeviceState;
use crate::memory::SharedStorage;
use crate::order::Mode;
use crate::stream::{Lane, Submitter};
use crate::{Result, Stream};

type Hops = [Hop<&'static DeviceState>];

impl Submitter<'_> {
    /// Moves `shape` along a route. When it returns, borrowed slices are finished with, and the
    /// rest is in this stream's order.
    #[inline]
    pub(super) fn run_route(
        &self,
        route: &Hops,
        source: &End<'_>,
        destination: &End<'_>,
        shape: CopyShape,
    ) -> Result<()> {
        let [Hop { engine, .. }] = *route else {
            return self.run_pipeline(route, source, destination, &shape);
        };
        self.on_lane(self.lane_of(engine), |lane| lane.hop(engine, source, destination, shape))
    }

    pub(super) fn lane_of(&self, engine: Engine) -> Lane {
        match engine {
            Engine::Cpu => Lane::Device(self.device_state()),
            Engine::Dma(device) | Engine::Kernel(device) => Lane::Device(device),
        }
    }

    fn run_pipeline(
        &self,
        route: &Hops,
        source: &End<'_>,
        destination: &End<'_>,
        shape: &CopyShape,
    ) -> Result<()> {
        let (pieces, piece) = shape.pieces(PIECE_BYTES);
        let (slots, last) = (pieces.min(PIECES_IN_FLIGHT), route.len() - 1);
        let slot_bytes = piece(0).shape.bytes();
        let by_caller =
            |hop| hop == 0 && source.used.is_none() || hop == last && destination.used.is_none();
        if destination.used.is_some() && route[..last].iter().any(|hop| hop.to.gpu().is_none()) {
            self.spend_staging(slots * slot_bytes)?;
        }

        let beside = destination.place().gpu().or(source.place().gpu());
        let mut lanes = SmallVec::<[Stream; 5]>::new();
        for (index, hop) in route.iter().enumerate() {
            lanes.push(match (hop.engine, beside) {
                _ if by_caller(index) => Stream::clone(self),
                (Engine::Cpu, Some(gpu)) if pieces > 1 && !self.device_state().is_host() => {
                    self.fork(Lane::CpuBeside(gpu))?
                }
                (engine, _) => self.fork(self.lane_of(engine))?,
            });
        }
        let mut between = SmallVec::<[SharedStorage; 4]>::new();
        for (index, hop) in route[..last].iter().enumerate() {
            let (device, kind) = match hop.to {
                Place::Gpu(device) => (device, MemoryKind::Device),
                Place::Pinned(device) => (device, MemoryKind::Pinned),
                Place::Slice | Place::Pageable => (self.device_state(), MemoryKind::Pinned),
            };
            for _ in 0..slots {
                let first_user = (!by_caller(index)).then(|| self.on(&lanes[index]));
                between.push(scratch(device, kind, slot_bytes, first_user)?);
            }
        }

        let run = |hop: usize, index: usize| {
            let piece = piece(index);
            let slot = |hop: usize, mode| End::scratch(&between[hop * slots + index % slots], mode);
            let from = if hop == 0 {
                source.offset(piece.source_offset)
            } else {
                slot(hop - 1, Mode::Read)
            };
            let to = match hop == last {
                true => destination.offset(piece.destination_offset),
                false => slot(hop, Mode::Write),
            };
            self.on(&lanes[hop]).hop(
                route[hop].engine,
                &from,
                &to,
                piece.shape.packed(hop > 0, hop < last),
            )
        };
        // The caller drains a piece only after it has queued the following ones, or it would idle the bus.
        let lag = if by_caller(last) { slots - 1 } else { 0 };
        let first_write = lanes[last].timeline().submitted() + 1;
        let mut has_written = false;
        let moved = (0..pieces + lag).try_for_each(|index| {
            if index < pieces {
                (0..last).try_for_each(|hop| run(hop, index))?;
            }
            if let Some(index) = index.checked_sub(lag) {
                run(last, index)?;
                has_written = true;
            }
            Ok(())
        });
        match moved {
            Ok(()) => self.join(&lanes[last]),
            Err(error) if has_written && destination.used.is_some() => {
                // Half a copy must not be read as a whole one.
                self.on(&lanes[last]).fail_from(first_write, &error);
                self.fail_from(self.timeline().submitted() + 1, &error);
                Err(error)
            }
            Err(error) => Err(error),
        }
    }
}
