//! Decompresses, with no trust in a stated size.

use std::io::Read;

use offhand_core::{Result, refuse};
use ruzstd::decoding::StreamingDecoder;

use super::invalid;

/// Each byte of LZ4 stands for at most this many, and no real image does better in any format.
const BEST_RATIO: u64 = 256;
/// Room for a large table that is mostly zeros.
const SLACK_BYTES: u64 = 64 << 20;

pub enum Method {
    Lz4,
    Zstd,
}

/// What the compressed parts of one image may still grow to.
pub struct Allowance(u64);

impl Allowance {
    pub fn of(image: &[u8]) -> Self {
        Self(SLACK_BYTES + BEST_RATIO * image.len() as u64)
    }

    pub fn unpack(&mut self, method: Method, packed: &[u8], bytes: u64) -> Result<Vec<u8>> {
        let most = match method {
            // Only this decoder allocates before it has anything to write.
            Method::Lz4 => self.0.min(BEST_RATIO * packed.len() as u64),
            Method::Zstd => self.0,
        };
        if bytes > most {
            refuse!(InvalidImage, "it says that {} bytes decompress to {bytes}", packed.len());
        }
        self.0 -= bytes;
        let size = bytes as usize;
        let plain = match method {
            Method::Lz4 => lz4_flex::block::decompress(packed, size).map_err(invalid)?,
            Method::Zstd => {
                // A frame is held back until its window is full, so the window needs a bound too.
                let window = bytes.saturating_mul(2).max(8 << 20);
                let decoder = StreamingDecoder::new_with_max_window_size(packed, window);
                let mut plain = Vec::new();
                let mut decoder = decoder.map_err(invalid)?.take(bytes + 1);
                decoder.read_to_end(&mut plain).map_err(invalid)?;
                plain
            }
        };
        if plain.len() != size {
            refuse!(InvalidImage, "it decompresses to {} bytes, not {bytes}", plain.len());
        }
        Ok(plain)
    }
}
