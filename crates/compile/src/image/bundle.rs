//! Clang's offload bundles, which `hipcc --genco` writes. See "Clang Offload Bundler" in its manual.

use offhand_core::{Result, refuse};

use super::packed::{Allowance, Method};
use super::{Code, Fields, elf};

const PLAIN: &[u8] = b"__CLANG_OFFLOAD_BUNDLE__";
const COMPRESSED: &[u8] = b"CCOB";
const ZSTD: u64 = 1;
pub const MAGICS: [&[u8]; 2] = [PLAIN, COMPRESSED];

pub fn read(image: &[u8]) -> Result<Vec<Code>> {
    match image.strip_prefix(COMPRESSED) {
        Some(rest) => read_plain(&unpack(image, Fields(rest))?),
        None => read_plain(image),
    }
}

fn unpack(image: &[u8], mut rest: Fields<'_>) -> Result<Vec<u8>> {
    let (version, method) = (rest.number(2)?, rest.number(2)?);
    let (file_bytes, plain_bytes) = match version {
        1 => (image.len() as u64, rest.number(4)?),
        2 => (rest.number(4)?, rest.number(4)?),
        3 => (rest.number(8)?, rest.number(8)?),
        _ => refuse!(InvalidImage, "version {version} of compressed bundles is not known"),
    };
    if method != ZSTD {
        refuse!(
            InvalidImage,
            "it is not compressed with zstd; build it without --offload-compress"
        );
    }
    let _hash = rest.number(8)?;
    let header_bytes = (image.len() - rest.0.len()) as u64;
    let packed = rest.take(file_bytes.saturating_sub(header_bytes))?;
    rest.finish()?;
    Allowance::of(image).unpack(Method::Zstd, packed, plain_bytes)
}

fn read_plain(image: &[u8]) -> Result<Vec<Code>> {
    let Some(mut table) = image.strip_prefix(PLAIN).map(Fields) else {
        refuse!(InvalidImage, "what it decompresses to is not a bundle");
    };
    let (mut codes, mut total_bytes) = (Vec::new(), 0);
    for _ in 0..table.number(8)? {
        let (offset, bytes, id_bytes) = (table.number(8)?, table.number(8)?, table.number(8)?);
        let id = String::from_utf8_lossy(table.take(id_bytes)?);
        let mut file = Fields(image);
        file.take(offset)?;
        let member = file.take(bytes)?;
        total_bytes += member.len();
        if total_bytes > image.len() {
            refuse!(InvalidImage, "its members overlap");
        }
        // The others are the host's code, SPIR-V, or bitcode for a linker.
        if id.contains("-amdgcn-amd-amdhsa") && !member.starts_with(b"BC") {
            codes.push(elf::read(member)?);
        }
    }
    Ok(codes)
}
