//! How a checked kernel is built: with the compiler's sanitizer passes, and no sanitizer runtime.

use std::ffi::OsString;
use std::fs;
use std::path::Path;
use std::process::Command;

use object::read::elf::{ElfFile64, SectionHeader};
use object::{Endianness, Object, ObjectSection, elf};
use offhand_core::{Error, ErrorKind, Result};

use super::GAP_BYTES;
use crate::kernel;

/// Goes between the prelude and the kernel file.
pub const HOOKS: &str = include_str!("hooks.h");

const LINK_FLAG: &str = "-Wl,--wrap=memcpy,--wrap=memmove,--wrap=memset,--wrap=malloc,--wrap=free";

/// Compiles the preprocessed file `input`, and gives the arguments that link it. Outside checking
/// mode, the calls are there only to keep a warp's lanes in step.
pub fn build(
    input: &Path,
    mut compiler: Command,
    is_clang: bool,
    is_checking: bool,
) -> Result<Vec<OsString>> {
    let object = input.with_extension("o");
    compiler.args(flags(is_clang)).args(is_checking.then_some("-fsanitize=alignment"));
    kernel::run_tool(compiler.arg(input).arg("-o").arg(&object))?;
    let spaced = space_out(&fs::read(&object).map_err(unusable)?).map_err(unusable)?;
    fs::write(&object, spaced).map_err(unusable)?;
    Ok(vec![object.into(), LINK_FLAG.into()])
}

fn unusable(cause: impl std::fmt::Display) -> Error {
    Error::new(ErrorKind::Driver, format!("cannot edit the compiler's object file: {cause}"))
}

fn flags(is_clang: bool) -> Vec<&'static str> {
    let mut flags = vec!["-c", "-fdata-sections", "-fsanitize=kernel-address"];
    if is_clang {
        let settings =
            ["-asan-instrumentation-with-call-threshold=0", "-asan-stack=0", "-asan-globals=0"];
        flags.extend(settings.into_iter().flat_map(|setting| ["-mllvm", setting]));
    } else {
        flags.push("--param=asan-globals=0");
    }
    flags
}

/// Leaves a gap after each variable of an object file, shared arrays included, so that an overrun
/// cannot land in the next one. Each has a section to itself, which only needs to be made longer.
fn space_out(object: &[u8]) -> object::Result<Vec<u8>> {
    let file = ElfFile64::<Endianness>::parse(object)?;
    let (endian, mut spaced) = (file.endian(), object.to_vec());
    for section in file.sections() {
        let (name, old) = (section.name().unwrap_or_default(), section.elf_section_header());
        let mut new = *old;
        let holds_variable = [".data.", ".bss.", ".tdata.", ".tbss."]
            .iter()
            .any(|prefix| name.starts_with(prefix) && !name.contains("..L"));
        if holds_variable {
            new.sh_size.set(endian, section.size() + GAP_BYTES as u64);
            // On a GPU, even a shared array of bytes is aligned for the widest load.
            new.sh_addralign.set(endian, section.align().max(16));
        } else if name == ".init_array.1" {
            // Clang's constructor for the pass is empty, and an image may not have any.
            new.sh_flags.set(endian, old.sh_flags(endian) | u64::from(elf::SHF_EXCLUDE));
        }
        let place = std::ptr::from_ref(old).addr() - object.as_ptr().addr();
        spaced[place..][..size_of_val(old)].copy_from_slice(object::bytes_of(&new));
    }
    // A section that was made longer takes in the bytes that follow it, so there must be some.
    spaced.resize(object.len() + GAP_BYTES, 0);
    Ok(spaced)
}
