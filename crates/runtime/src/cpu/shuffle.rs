//! Moves several narrow rows at a time through a vector register, where the CPU can.
#![allow(unsafe_code)]
#![cfg_attr(not(target_arch = "x86_64"), expect(dead_code, reason = "no extension is ever chosen"))]

use offhand_core::layout::CopyDim;

#[cfg(target_arch = "x86_64")]
use super::streaming::{AHEAD_BYTES, prefetch};

/// Fewer rows at a time than this are no faster than one by one.
const FEWEST_ROWS: usize = 3;
/// It takes about this many steps to earn back the making of the table.
const FEWEST_STEPS: usize = 16;
/// A place in the table that takes no byte.
const GAP: u8 = 0x80;

/// The instructions to use.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Extension {
    /// AVX-512 VBMI. Its masks touch nothing but the rows, so it serves any pitches.
    Masked,
    /// SSSE3. It reads the gaps and writes whole vectors, so it serves packed destinations.
    Packing,
}

impl Extension {
    fn available() -> impl Iterator<Item = Self> {
        #[cfg(target_arch = "x86_64")]
        let extensions = [
            (is_x86_feature_detected!("avx512vbmi") && is_x86_feature_detected!("avx512bw"))
                .then_some(Self::Masked),
            is_x86_feature_detected!("ssse3").then_some(Self::Packing),
        ];
        #[cfg(not(target_arch = "x86_64"))]
        let extensions = [None];
        extensions.into_iter().flatten()
    }

    /// One step reads two vectors and writes one.
    fn vector_bytes(self) -> usize {
        if self == Self::Masked { 64 } else { 16 }
    }
}

/// How to move the rows of one dimension, several in each step.
pub(super) struct Shuffle {
    extension: Extension,
    /// For each byte of the destination's vector, its place in the source's two.
    table: [u8; 64],
    /// The bytes that a step reads, and those that it writes.
    read: u128,
    written: u64,
    /// One step: its rows, and how far it moves.
    step: CopyDim,
    /// The last rows, which a step would reach past.
    margin_rows: usize,
}

impl Shuffle {
    #[inline]
    pub fn new(row_bytes: usize, rows: CopyDim, slices: usize) -> Option<Self> {
        let is_narrow = rows.destination_pitch_bytes * (FEWEST_ROWS - 1) + row_bytes <= 64;
        // A row of 16 bytes is one move already.
        if !is_narrow || row_bytes == 16 || rows.count * slices < FEWEST_STEPS * FEWEST_ROWS {
            return None;
        }
        Self::for_extension(Extension::available().next()?, row_bytes, rows, slices)
    }

    fn for_extension(
        extension: Extension,
        row_bytes: usize,
        rows: CopyDim,
        slices: usize,
    ) -> Option<Self> {
        let CopyDim { source_pitch_bytes: from, destination_pitch_bytes: to, .. } = rows;
        let vector = extension.vector_bytes();
        let fit = |room: usize, pitch: usize| Some(room.checked_sub(row_bytes)? / pitch.max(1) + 1);
        let count = fit(2 * vector, from)?.min(fit(vector, to)?).min(rows.count);
        let margin_rows = match extension {
            Extension::Masked => 0,
            Extension::Packing if to != row_bytes || from == 0 => return None,
            Extension::Packing => ((2 * vector).div_ceil(from) + 1).max(vector.div_ceil(to)),
        };
        if count < FEWEST_ROWS || rows.count * slices < FEWEST_STEPS * count {
            return None;
        }
        let (mut table, mut read, mut written) = ([GAP; 64], 0, 0);
        let row_mask = (1u64 << row_bytes) - 1;
        for row in 0..count {
            read |= u128::from(row_mask) << (row * from);
            written |= row_mask << (row * to);
            (0..row_bytes).for_each(|byte| table[row * to + byte] = (row * from + byte) as u8);
        }
        let step = CopyDim {
            count,
            source_pitch_bytes: count * from,
            destination_pitch_bytes: count * to,
        };
        Some(Self { extension, table, read, written, step, margin_rows })
    }

    /// Moves the first of `rows` rows, and returns how many. The caller moves the rest afterwards.
    ///
    /// # Safety
    /// The caller may read the rows at the source and write them at the destination.
    #[inline]
    pub unsafe fn run(&self, source: usize, destination: usize, rows: usize) -> usize {
        let steps = rows.saturating_sub(self.margin_rows) / self.step.count;
        #[cfg(target_arch = "x86_64")]
        // SAFETY: the CPU has the extension, and the steps stay within the rows.
        unsafe {
            match self.extension {
                _ if steps == 0 => {}
                Extension::Masked if self.read >> 64 == 0 => {
                    self.masked::<false>(source, destination, steps)
                }
                Extension::Masked => self.masked::<true>(source, destination, steps),
                Extension::Packing => self.packing(source, destination, steps),
            }
        }
        #[cfg(not(target_arch = "x86_64"))]
        let _ = (source, destination);
        steps * self.step.count
    }
}

#[cfg(target_arch = "x86_64")]
#[expect(unsafe_op_in_unsafe_fn, reason = "both loops rest on the promise made to `run`")]
impl Shuffle {
    #[target_feature(enable = "avx512vbmi,avx512bw")]
    unsafe fn masked<const TWO: bool>(
        &self,
        mut source: usize,
        mut destination: usize,
        steps: usize,
    ) {
        use std::arch::x86_64::*;
        let table = _mm512_loadu_si512(self.table.as_ptr().cast());
        let Self { read, written, step, .. } = *self;
        let is_sparse = written & written.wrapping_add(1) != 0;
        for _ in 0..steps {
            // Masked accesses do not train the CPU's own prefetcher well.
            prefetch(source + AHEAD_BYTES);
            if TWO {
                prefetch(source + AHEAD_BYTES + 64);
            }
            if is_sparse {
                prefetch(destination + AHEAD_BYTES);
            }
            let low = _mm512_maskz_loadu_epi8(read as u64, source as *const i8);
            let moved = if TWO {
                let high = _mm512_maskz_loadu_epi8((read >> 64) as u64, (source + 64) as *const i8);
                _mm512_permutex2var_epi8(low, table, high)
            } else {
                _mm512_permutexvar_epi8(table, low)
            };
            _mm512_mask_storeu_epi8(destination as *mut i8, written, moved);
            source += step.source_pitch_bytes;
            destination += step.destination_pitch_bytes;
        }
    }

    /// In assembly, where reading a gap that another thread is writing is no data race.
    #[target_feature(enable = "ssse3")]
    unsafe fn packing(&self, source: usize, destination: usize, steps: usize) {
        use std::arch::x86_64::*;
        let table = _mm_loadu_si128(self.table.as_ptr().cast());
        std::arch::asm!(
            "2:",
            "movdqu {a}, [{source}]",
            "movdqu {b}, [{source} + 16]",
            "pshufb {a}, {low}",
            "pshufb {b}, {high}",
            "por {a}, {b}",
            "movdqu [{destination}], {a}",
            "add {source}, {from}",
            "add {destination}, {to}",
            "dec {steps}",
            "jnz 2b",
            source = inout(reg) source => _,
            destination = inout(reg) destination => _,
            steps = inout(reg) steps => _,
            from = in(reg) self.step.source_pitch_bytes,
            to = in(reg) self.step.destination_pitch_bytes,
            // A place with its top bit set gives zero, so each half drops the other's bytes.
            low = in(xmm_reg) _mm_adds_epu8(table, _mm_set1_epi8(0x70)),
            high = in(xmm_reg) _mm_subs_epi8(table, _mm_set1_epi8(16)),
            a = out(xmm_reg) _, b = out(xmm_reg) _,
            options(nostack),
        );
    }
}

#[cfg(all(test, target_arch = "x86_64"))]
mod tests {
    use super::*;

    /// Copies only ever use this CPU's best extension, so the others are tried here.
    #[test]
    fn every_unit_of_this_cpu_moves_the_rows_and_stays_within_them() {
        const ROWS: usize = 1031;
        for extension in Extension::available() {
            let mut tried = 0;
            let shapes = (1..=21)
                .flat_map(|row| [0, row, row + 1, 2 * row, 3 * row + 2].map(|from| (row, from)));
            for (row, from, to) in
                shapes.flat_map(|(row, from)| [row, row + 1, 3 * row].map(|to| (row, from, to)))
            {
                let rows =
                    CopyDim { count: ROWS, source_pitch_bytes: from, destination_pitch_bytes: to };
                let Some(shuffle) = Shuffle::for_extension(extension, row, rows, 1) else {
                    continue;
                };
                let source: Vec<_> =
                    (0..(ROWS - 1) * from + row).map(|at| (at % 251) as u8 + 1).collect();
                let (mut got, mut expected) = (vec![0; ROWS * to + 64], vec![0; ROWS * to + 64]);
                // SAFETY: both vectors hold the rows.
                let done = unsafe {
                    shuffle.run(source.as_ptr() as usize, got.as_mut_ptr() as usize, ROWS)
                };
                for (out, first) in [(&mut got, done), (&mut expected, 0)] {
                    for at in first..ROWS {
                        out[at * to..][..row].copy_from_slice(&source[at * from..][..row]);
                    }
                }
                assert!(
                    done > ROWS - 128 && got == expected,
                    "{extension:?}: {row} bytes, {from} to {to}"
                );
                let last_read = (done - shuffle.step.count) * from + 2 * extension.vector_bytes();
                assert!(extension == Extension::Masked || last_read <= source.len());
                tried += 1;
            }
            assert!(tried > 10, "{extension:?}");
        }
    }
}
