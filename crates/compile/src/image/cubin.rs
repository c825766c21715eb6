//! NVIDIA's machine code. Its attributes are not published; they are those that `cuobjdump -elf` shows.

use std::collections::HashMap;

use object::{LittleEndian, Object, ObjectSection, ObjectSymbol};
use offhand_core::{Result, refuse};

use super::elf::File;
use super::target::Reach;
use super::{Fields, Holds, ImageKernel, Slot, Target, invalid};

/// In a symbol's `st_other`.
const IS_KERNEL: u8 = 0x10;
/// The format of an attribute whose second half-word is the size of a value that follows.
const SIZED: u64 = 4;

const REQUIRED_THREADS: u64 = 0x10;
const PARAMETER: u64 = 0x17;
const PARAMETER_SPACE_BYTES: u64 = 0x19;
const LARGE_PARAMETER: u64 = 0x45;
/// In `.nv.compat`, where CUDA 13 marks `sm_90a` and its like.
const IS_ARCHITECTURE_SPECIFIC: u64 = 9;

pub fn read(file: &File<'_>) -> Result<(Target, Vec<ImageKernel>)> {
    let sections: HashMap<&str, &[u8]> = (file.sections())
        .filter_map(|section| Some((section.name().ok()?, section.data().ok()?)))
        .collect();
    let header = file.elf_header();
    let flags = header.e_flags.get(LittleEndian);
    let (number, mut is_exact) = match header.e_ident.abi_version {
        ..8 => (flags & 0xff, flags & 0x800 != 0),
        8.. => (flags >> 8 & 0xff, flags & 0x8 != 0),
    };
    for (id, mut value) in attributes(sections.get(".nv.compat").unwrap_or(&&[][..]))? {
        is_exact |= id == IS_ARCHITECTURE_SPECIFIC && value.number(1)? != 0;
    }
    let reach = if is_exact { Reach::Exact } else { Reach::Later };

    let kernels = file.symbols().filter(|symbol| {
        symbol.elf_symbol().st_other & IS_KERNEL != 0 && symbol.section_index().is_some()
    });
    let kernels = kernels.map(|symbol| {
        let symbol = symbol.name().map_err(invalid)?;
        match sections.get(&*format!(".nv.info.{symbol}")) {
            Some(info) => entry(symbol, info),
            None => refuse!(InvalidImage, "it does not describe the kernel {symbol}"),
        }
    });
    Ok((Target::Nvidia { number, reach, is_ptx: false }, kernels.collect::<Result<_>>()?))
}

fn entry(symbol: &str, info: &[u8]) -> Result<ImageKernel> {
    let (mut parameters, mut space_bytes, mut required_block) = (Vec::new(), 0, None);
    for (id, mut value) in attributes(info)? {
        match id {
            PARAMETER | LARGE_PARAMETER => {
                value.take(4)?;
                let (index, offset, word) = (value.number(2)?, value.number(2)?, value.number(4)?);
                let bytes = if id == PARAMETER { word >> 18 } else { word & 0xffff };
                parameters.push((index, offset, bytes));
            }
            PARAMETER_SPACE_BYTES => space_bytes = value.number(2)?,
            REQUIRED_THREADS => {
                let block = [value.number(4)?, value.number(4)?, value.number(4)?];
                required_block = Some(block.map(|threads| threads as u32));
            }
            _ => {}
        }
    }
    parameters.sort_unstable();
    let mut end = 0;
    let is_in_order = (0..).zip(&parameters).all(|(expected, &(index, offset, bytes))| {
        index == expected && offset >= std::mem::replace(&mut end, offset + bytes)
    });
    if !is_in_order || end != space_bytes {
        refuse!(InvalidImage, "the parameters of {symbol} do not fill their {space_bytes} bytes");
    }
    let slot = |&(_, _, bytes)| Slot { bytes: bytes as usize, holds: Holds::Anything };
    Ok(ImageKernel {
        symbol: symbol.into(),
        slots: parameters.iter().map(slot).collect(),
        required_block,
    })
}

fn attributes(section: &[u8]) -> Result<Vec<(u64, Fields<'_>)>> {
    let (mut section, mut list) = (Fields(section), Vec::new());
    while !section.0.is_empty() {
        let (format, id) = (section.number(1)?, section.number(1)?);
        let bytes = if format == SIZED { section.number(2)? } else { 2 };
        list.push((id, Fields(section.take(bytes)?)));
    }
    Ok(list)
}
