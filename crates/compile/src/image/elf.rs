//! What cubins and AMD code objects share.

use std::collections::BTreeMap;

use object::read::elf::{ElfFile64, ProgramHeader, SectionHeader};
use object::{LittleEndian, Object, ObjectSection, ObjectSymbol, elf};
use offhand_core::{Result, refuse};

use super::{Code, Global, code_object, cubin, grid, invalid};

pub type File<'a> = ElfFile64<'a, LittleEndian>;

const EM_CUDA: u16 = 190;
/// NVIDIA's types for sections of variables, which have a size but no bytes in the file.
const CUDA_NOBITS: [u32; 4] = [0x7000_0007, 0x7000_0009, 0x7000_000a, 0x7000_0015];

/// The starts of the names of the sections that hold variables, and whether kernels can write them.
const DATA: [(&str, bool); 6] = [
    (".data.rel.ro", false),
    (".data", true),
    (".bss", true),
    (".rodata", false),
    (".nv.global", true),
    (".nv.constant", false),
];

pub fn parse(image: &[u8]) -> Result<File<'_>> {
    File::parse(image).map_err(|error| invalid(format!("it is truncated or damaged ({error})")))
}

pub fn read(image: &[u8]) -> Result<Code> {
    let file = parse(image)?;
    let machine = file.elf_header().e_machine.get(LittleEndian);
    let (target, kernels) = match machine {
        EM_CUDA => cubin::read(&file)?,
        elf::EM_AMDGPU => code_object::read(&file)?,
        _ => refuse!(InvalidImage, "it is for ELF machine {machine}, which is not a GPU"),
    };
    check_extents(&file, machine)?;
    let (variables, grid_waiters) = (variables(&file)?, grid::in_elf(&file));
    Ok(Code { target, bytes: image.to_vec(), kernels, variables, grid_waiters })
}

pub fn variables(file: &File<'_>) -> Result<Vec<Global>> {
    let mut variables = BTreeMap::new();
    for symbol in file.symbols().chain(file.dynamic_symbols()) {
        let name = symbol.name().map_err(invalid)?;
        let Some(section) = symbol.section_index() else { continue };
        let section = file.section_by_index(section).and_then(|it| it.name()).map_err(invalid)?;
        let data = DATA.iter().find(|(start, _)| section.starts_with(start));
        if let (elf::STT_OBJECT, Some(&(_, is_writable))) = (symbol.elf_symbol().st_type(), data) {
            variables.insert(name, is_writable);
        }
    }
    Ok(variables.into_iter().filter_map(|(name, writable)| Global::of(name, writable)).collect())
}

/// Checks that a loader that follows the headers stays inside the image.
fn check_extents(file: &File<'_>, machine: u16) -> Result<()> {
    for segment in file.elf_program_headers() {
        let data = segment.data(LittleEndian, file.data());
        data.map_err(|()| invalid("a segment reaches past its end"))?;
    }
    for section in file.sections() {
        let (name, header) = (section.name().map_err(invalid)?, section.elf_section_header());
        let is_empty = machine == EM_CUDA && CUDA_NOBITS.contains(&header.sh_type(LittleEndian));
        if !is_empty && section.data().is_err() {
            refuse!(InvalidImage, "the section {name} reaches past its end");
        }
        if header.sh_link(LittleEndian) as usize >= file.elf_section_table().len() {
            refuse!(InvalidImage, "the section {name} refers to one that is not there");
        }
    }
    Ok(())
}
