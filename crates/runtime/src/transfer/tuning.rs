//! Every threshold of the transfer engine, with where it comes from.

/// A CPU copy or fill of up to this size runs in the call when its stream is idle. It takes a few
/// hundred nanoseconds, about what queuing it would (the `copy/` benchmarks).
pub const INLINE_BYTES: usize = 32 << 10;

/// A blocking copy of up to this many rows, of this many bytes, is not planned: that would take as
/// long as the copy (the `strided/other` benchmarks).
pub const SMALL_BOX: [usize; 2] = [32, 128];

/// `copy_many` copies pieces of up to this size on average in the call, when its stream is idle. It
/// has already spent longer on listing them (the `batch/` benchmarks).
pub const INLINE_PIECE_BYTES: usize = 256;

/// An upload of up to this size is staged, so the call never waits for the stream (a promise of the API).
pub const STAGED_UPLOAD_BYTES: usize = 1 << 20;

/// The piece of a pipelined copy. At 50 GB/s it takes 80 us on the bus, against about 10 us of
/// driver calls for it (published PCIe 5 and launch figures).
pub const PIECE_BYTES: usize = 4 << 20;

/// The pieces that one copy has in flight: one being filled, one on the bus, and slack for jitter.
pub const PIECES_IN_FLIGHT: usize = 4;

/// The pinned memory that a device's pageable copies use between them (a promise of the API).
pub const RING_BYTES: usize = 64 << 20;

/// A copy engine spends about 2.6 ns on each row (a million 1-byte rows in 2.6 ms, rocm-systems
/// issue 6910), in which the bus moves 130 bytes. From twice that, rows are left to it.
pub const WIDE_ROW_BYTES: usize = 256;

/// At that rate, this many rows cost what one more kernel launch would.
pub const FEW_ROWS: usize = 1024;

/// `copy_many` gives larger pieces a copy of their own: the bus time of one hides its driver call.
pub const SCATTERED_PIECE_BYTES: usize = 1 << 20;

/// `copy_many` stages at most this much at a time, which keeps it within the backlog.
pub const SCATTERED_BATCH_BYTES: usize = 16 << 20;

/// One block of the scatter kernel moves at most this much, so that uneven pieces still balance.
pub const BLOCK_PIECE_BYTES: usize = 32 << 10;
