//! NVIDIA's fat binaries. The layout is not published; it is that which `fatbinary` 12 and 13 write.

use offhand_core::{Result, refuse};

use super::packed::{Allowance, Method};
use super::{Code, Fields, elf, ptx};

pub const MAGIC: &[u8] = &0xBA55_ED50_u32.to_le_bytes();

const PTX: u64 = 1;
const CUBIN: u64 = 2;
const LZ4: u64 = 0x2000;
const ZSTD: u64 = 0x8000;

pub fn read(image: &[u8]) -> Result<Vec<Code>> {
    let mut file = Fields(image);
    file.take(MAGIC.len() as u64)?;
    let (version, header_bytes) = (file.number(2)?, file.number(2)?);
    if (version, header_bytes) != (1, 16) {
        refuse!(InvalidImage, "version {version}, with a header of {header_bytes}, is not known");
    }
    let bytes = file.number(8)?;
    let mut members = Fields(file.take(bytes)?);
    file.finish()?;

    let (mut codes, mut allowance) = (Vec::new(), Allowance::of(image));
    while !members.0.is_empty() {
        let header_bytes = field(members.0, 4, 4)?;
        let header = members.take(header_bytes)?;
        let (kind, flags) = (field(header, 0, 2)?, field(header, 40, 8)?);
        let payload = members.take(field(header, 8, 8)?)?;
        // The other kinds are for a linker.
        let read = match kind {
            PTX => ptx::read,
            CUBIN => elf::read,
            _ => continue,
        };
        let method = match flags & (LZ4 | ZSTD) {
            0 => {
                codes.push(read(payload)?);
                continue;
            }
            LZ4 => Method::Lz4,
            _ => Method::Zstd,
        };
        let packed = Fields(payload).take(field(header, 16, 4)?)?;
        codes.push(read(&allowance.unpack(method, packed, field(header, 56, 8)?)?)?);
    }
    Ok(codes)
}

fn field(header: &[u8], offset: u64, bytes: u64) -> Result<u64> {
    let mut fields = Fields(header);
    fields.take(offset)?;
    fields.number(bytes)
}
