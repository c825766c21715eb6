//! A kernel's PTX to a shared object, through the cache.

use std::env;
use std::path::Path;

use offhand_compile::cache;
use offhand_core::{Error, Result};
use offhand_warp::checking::{self, Sites};

use super::{Clang, Module};
use crate::kernel::tool::{self, Folder};

const DUMP_VARIABLE: &str = "OFFHAND_WARP_DUMP";
/// How much of a kernel's symbol goes in a file's name.
const NAME_CHARACTERS: usize = 100;

const FLAGS: &str = "-O2 -w -fPIC -shared -nostdlib -Wl,-z,defs,-z,norelro,--as-needed \
    -fno-slp-vectorize -mllvm -disable-post-ra";
/// LLVM's scheduling takes quadratic time, so it is left to the processor for IR of more bytes.
const MOST_SCHEDULED_BYTES: usize = 1 << 20;

/// The object of a kernel, for blocks of one shape or of any.
pub fn object(module: &Module, kernel: &str, block: Option<[u32; 3]>) -> Result<Vec<u8>> {
    let generate =
        || offhand_warp::compile(&module.ptx, kernel, block, module.clang.processor.target);
    cached(module, kernel, block, false, generate)
}

/// The same with probes. The cache has only the object, so the code is always generated.
pub fn checked_object(
    module: &Module,
    kernel: &str,
    block: Option<[u32; 3]>,
) -> Result<(Vec<u8>, Sites)> {
    let (code, sites) =
        checking::compile(&module.ptx, kernel, block, module.clang.processor.target)?;
    Ok((cached(module, kernel, block, true, || Ok(code))?, sites))
}

fn cached(
    module: &Module,
    kernel: &str,
    block: Option<[u32; 3]>,
    is_checked: bool,
    generate: impl FnOnce() -> Result<String>,
) -> Result<Vec<u8>> {
    let clang = module.clang;
    if is_dumping() {
        let shape = block.map_or("any".into(), |[x, y, z]| format!("{x}x{y}x{z}"));
        let stem = format!("{:032x}-{kernel:.NAME_CHARACTERS$}-{shape}", module.hash);
        let code = generate()?;
        dump(&format!("{stem}.ll"), code.as_bytes())?;
        let object = clang.link(&code, kernel)?;
        return dump(&format!("{stem}.so"), &object).map(|()| object);
    }
    let key = (&clang.identity, offhand_warp::SOURCES, module.hash, kernel, block, is_checked);
    cache::remember(key, || clang.link(&generate()?, kernel))
}

fn is_dumping() -> bool {
    env::var_os(DUMP_VARIABLE).is_some_and(|folder| !folder.is_empty())
}

/// Keeps a file for the user to read, if the environment asks for that.
pub fn dump(name: &str, contents: &[u8]) -> Result<()> {
    match env::var_os(DUMP_VARIABLE).filter(|_| is_dumping()) {
        Some(folder) => tool::write(Path::new(&folder).join(name), contents).map(drop),
        None => Ok(()),
    }
}

impl Clang {
    fn link(&self, code: &str, kernel: &str) -> Result<Vec<u8>> {
        let (folder, mut command) = (Folder::new()?, self.command());
        command.args(FLAGS.split_whitespace()).arg(self.processor.flag);
        if code.len() > MOST_SCHEDULED_BYTES {
            command.args(["-mllvm", "-enable-misched=false"]);
        }

        command.arg(folder.write("kernel.ll", code)?).arg("-o").arg(folder.path("kernel.so"));
        tool::run(command.args(&self.processor.libraries).arg("-lgcc")).map_err(|error| {
            let message = format!("{self}, could not build {kernel}:\n{}", error.message());
            Error::new(error.kind(), message)
        })?;
        folder.read("kernel.so")
    }
}
