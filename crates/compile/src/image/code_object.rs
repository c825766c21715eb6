//! AMD's machine code. See "Code Object V4 Metadata" in LLVM's guide to the AMDGPU backend.

use object::read::elf::ProgramHeader;
use object::{LittleEndian, elf};
use offhand_core::{Result, refuse};
use rmpv::Value;

use super::elf::File;
use super::{Holds, ImageKernel, Slot, Target, invalid};

const METADATA: u32 = 32;
/// The decoder counts each level of nesting about twice.
const DEEPEST: usize = 32;

pub fn read(file: &File<'_>) -> Result<(Target, Vec<ImageKernel>)> {
    if file.elf_header().e_type.get(LittleEndian) != elf::ET_DYN {
        refuse!(InvalidImage, "it is an AMD object that has not been linked");
    }
    let (mut target, mut kernels) = (None, Vec::new());
    for segment in file.elf_program_headers() {
        for note in segment.notes(LittleEndian, file.data()).map_err(invalid)?.into_iter().flatten()
        {
            let note = note.map_err(invalid)?;
            if note.name() != b"AMDGPU" || note.n_type(LittleEndian) != METADATA {
                continue;
            }
            let metadata = rmpv::decode::read_value_with_max_depth(&mut note.desc(), DEEPEST);
            let metadata = metadata.map_err(|error| invalid(format!("its metadata: {error}")))?;
            let name = metadata["amdhsa.target"].as_str().and_then(|name| name.split_once("--"));
            target = target.or(name.map(|(_, id)| Target::Amd(id.into())));
            let list = metadata["amdhsa.kernels"].as_array();
            let list = list.and_then(|list| list.iter().map(entry).collect::<Option<Vec<_>>>());
            kernels.extend(list.ok_or_else(|| invalid("its list of kernels is damaged"))?);
        }
    }
    match target {
        Some(target) => Ok((target, kernels)),
        None => refuse!(InvalidImage, "it lacks the metadata of code object version 4 or later"),
    }
}

fn entry(kernel: &Value) -> Option<ImageKernel> {
    let mut slots = Vec::new();
    for argument in optional_list(&kernel[".args"])? {
        let holds = match argument[".value_kind"].as_str()? {
            kind if kind.starts_with("hidden_") => continue,
            "global_buffer" => Holds::Pointer,
            "by_value" => Holds::Value,
            _ => Holds::Anything,
        };
        slots.push(Slot { bytes: argument[".size"].as_u64()?.try_into().ok()?, holds });
    }
    let threads = |count: &Value| u32::try_from(count.as_u64()?).ok();
    let required_block = match optional_list(&kernel[".reqd_workgroup_size"])? {
        [x, y, z] => Some([threads(x)?, threads(y)?, threads(z)?]).filter(|it| *it != [0; 3]),
        _ => None,
    };
    Some(ImageKernel { symbol: kernel[".name"].as_str()?.into(), slots, required_block })
}

fn optional_list(value: &Value) -> Option<&[Value]> {
    if value.is_nil() { Some(&[]) } else { value.as_array().map(Vec::as_slice) }
}
