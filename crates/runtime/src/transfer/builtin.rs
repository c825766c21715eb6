//! Launches the kernels of `device/builtin.cu`.
#![allow(unsafe_code)]

use bytemuck::{Pod, Zeroable};
use offhand_core::MemoryKind;
use offhand_core::driver::{Function, LaunchRequest};
use offhand_core::layout::CopyShape;

use super::hop::End;
use super::staging::scratch;
use super::tuning::BLOCK_PIECE_BYTES;
use crate::Result;
use crate::cpu::Move;
use crate::memory::Use;
use crate::order::Mode;
use crate::stream::Submitter;

const THREADS: usize = 256;
/// Enough blocks to fill a compute unit, with a second round to hide the tail.
const BLOCKS_PER_UNIT: usize = 16;
const AXES: usize = 5;
/// The kernel counts in 32 bits.
const LAUNCH_BYTES: usize = 1 << 30;

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Strided {
    source: u64,
    destination: u64,
    source_pitch: [u64; AXES],
    destination_pitch: [u64; AXES],
    count: [u32; AXES],
    unit_bytes: u32,
    units: u32,
    padding: u32,
}

impl Strided {
    /// The shape has fewer than `AXES` dimensions, and at most `LAUNCH_BYTES`.
    fn new(source: usize, destination: usize, shape: &CopyShape) -> Self {
        let pitches =
            shape.dims.iter().map(|dim| dim.source_pitch_bytes | dim.destination_pitch_bytes);
        let bits =
            pitches.fold(source | destination | shape.row_bytes | 16, |bits, more| bits | more);
        let unit_bytes = 1 << bits.trailing_zeros();
        let mut copy = Self {
            source: source as u64,
            destination: destination as u64,
            source_pitch: [unit_bytes as u64; AXES],
            destination_pitch: [unit_bytes as u64; AXES],
            count: [1; AXES],
            unit_bytes: unit_bytes as u32,
            units: (shape.bytes() / unit_bytes) as u32,
            padding: 0,
        };
        copy.count[0] = (shape.row_bytes / unit_bytes) as u32;
        for (axis, dim) in (1..).zip(shape.dims.iter().rev()) {
            copy.count[axis] = dim.count as u32;
            copy.source_pitch[axis] = dim.source_pitch_bytes as u64;
            copy.destination_pitch[axis] = dim.destination_pitch_bytes as u64;
        }
        copy
    }
}

fn request(function: Function, blocks: usize, arguments: &[u8], ticket: u64) -> LaunchRequest<'_> {
    LaunchRequest {
        function: function.raw,
        grid: [blocks as u32, 1, 1],
        block: [THREADS as u32, 1, 1],
        shared_bytes: 0,
        arguments,
        offsets: &[0],
        ticket,
        declared: None,
    }
}

impl Submitter<'_> {
    fn launch_builtin(
        &self,
        uses: &[Use<'_>],
        kernel: usize,
        blocks: usize,
        argument: &[u8],
    ) -> Result<u64> {
        let device = self.device_state();
        if device.loaded_builtins().is_some() || self.is_recording() {
            let function = device.builtin_kernels()?[kernel];
            // SAFETY: the argument mirrors the kernel's, and names only memory within `uses`.
            return self.submit(uses, |feed| unsafe {
                feed.launch(&request(function, blocks, argument, feed.ticket), None)
            });
        }
        // Loading may wait for the whole device, and this call is only to queue.
        device.builtin_image()?;
        let argument = argument.to_vec();
        self.submit(uses, |feed| {
            let ticket = feed.ticket;
            feed.later("copy", move |driver, stream| {
                let function = device.builtin_kernels()?[kernel];
                // SAFETY: as above.
                unsafe { driver.launch(stream, &request(function, blocks, &argument, ticket)) }
            })
        })
    }

    /// Queues a copy of any shape between device addresses that this stream's device reaches.
    pub(super) fn copy_by_kernel(
        &self,
        uses: &[Use<'_>],
        source: usize,
        destination: usize,
        shape: &CopyShape,
    ) -> Result<()> {
        let inner_bytes = shape
            .dims
            .iter()
            .rev()
            .take(AXES - 1)
            .fold(shape.row_bytes, |bytes, dim| bytes * dim.count);
        let (pieces, piece) = shape.pieces(inner_bytes.min(LAUNCH_BYTES));
        let most_blocks =
            self.device_state().info().compute_units.max(1) as usize * BLOCKS_PER_UNIT;
        let _turn = (pieces > 1).then(|| self.turn(uses));
        let mut first_ticket = None;
        for piece in (0..pieces).map(piece) {
            let (from, to) = (source + piece.source_offset, destination + piece.destination_offset);
            let copy = Strided::new(from, to, &piece.shape);
            let blocks = (copy.units as usize).div_ceil(THREADS).min(most_blocks);
            let ticket = self.launch_builtin(uses, 0, blocks, bytemuck::bytes_of(&copy));
            // Half a copy must not be read as a whole one.
            let fail =
                |error: &_| first_ticket.into_iter().for_each(|first| self.fail_from(first, error));
            let ticket = ticket.inspect_err(fail)?;
            first_ticket.get_or_insert(ticket);
        }
        Ok(())
    }

    /// Queues moves between device addresses that this stream's device reaches, in one launch.
    pub(super) fn move_by_kernel(&self, uses: &[Use<'_>], moves: &[Move]) -> Result<()> {
        let blocks = moves.iter().map(|whole| whole.bytes.div_ceil(BLOCK_PIECE_BYTES)).sum();
        let table_bytes = blocks * size_of::<Move>();
        self.spend_staging(table_bytes)?;
        // The kernel reads its table over the bus, which saves a copy and the wait for it.
        let table = scratch(self.device_state(), MemoryKind::Pinned, table_bytes, None)?;
        let pieces = moves.iter().flat_map(|whole| {
            (0..whole.bytes).step_by(BLOCK_PIECE_BYTES).map(|at| Move {
                source: whole.source + at,
                destination: whole.destination + at,
                bytes: BLOCK_PIECE_BYTES.min(whole.bytes - at),
            })
        });
        for (index, piece) in pieces.enumerate() {
            // SAFETY: the table is ours alone, aligned, and has room for every piece.
            unsafe { (table.address as *mut Move).add(index).write(piece) };
        }
        let table = End::scratch(&table, Mode::Read);
        let argument = table.device_address() as u64;
        let uses: Vec<_> = uses.iter().cloned().chain(table.used).collect();
        self.launch_builtin(&uses, 1, blocks, bytemuck::bytes_of(&argument)).map(drop)
    }
}
