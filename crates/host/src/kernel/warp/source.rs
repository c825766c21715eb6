//! Source to PTX, by clang's CUDA front end, made to keep NVRTC's contract.

use std::path::Path;
use std::process::Command;

use offhand_core::{CompileRequest, Compiled, Compiler, Result, refuse};

use super::Clang;
use crate::kernel::tool::{self, Folder};

const PRELUDE: &str = include_str!("prelude.h");

/// What the variable that holds each name expression's address is called, before its index.
const NAME: &str = "__offhand_name_";

/// Device code alone, with nothing from a CUDA toolkit.
const DEVICE_FLAGS: &str = "--cuda-device-only --cuda-gpu-arch=sm_80 -nocudainc -nocudalib \
    -nostdinc -Xclang -target-feature -Xclang +ptx75 -std=c++17 -w -S -o -";

/// C++ as a GPU runs it: integers wrap, casts saturate, types may be punned, a loop may spin, a
/// function may fall off its end, and products are fused.
const LANGUAGE_FLAGS: &str = "-O2 -fno-exceptions -fno-rtti -fsigned-char -fwrapv \
    -fno-strict-overflow -fno-strict-float-cast-overflow -fno-strict-aliasing -fno-finite-loops \
    -fno-strict-return -ffp-contract=fast -fno-vectorize -fno-slp-vectorize";

/// Each goes after `-mllvm`.
const LLVM_FLAGS: [&str; 11] = [
    // Inlined code keeps its values in registers, and knows each pointer's address space.
    "-inline-threshold=50000",
    // Loops keep their written form, unless they are unrolled whole.
    "-disable-lsr",
    "-disable-lftr",
    "-unroll-runtime=false",
    "-unroll-max-count=1",
    // Lanes do both short arms of a branch sooner than they part and meet.
    "-phi-node-folding-threshold=8",
    "-two-entry-phi-node-folding-threshold=16",
    // The same `activemask` in two arms of a branch is not the same value.
    "-hoist-common-insts=false",
    "-sink-common-insts=false",
    "-enable-tail-merge=false",
    // A division does not show that its divisor is not zero.
    "-dom-conditions-max-uses=0",
];

/// Without it, the newest releases make a loop of each `atomicAdd` of a float.
const FLOAT_ATOMICS_FLAG: &str = "-nvptx-allow-ftz-atomics";

fn front_end(mut command: Command, folder: &Folder) -> Command {
    let mut no_toolkit = std::ffi::OsString::from("--cuda-path=");
    no_toolkit.push(folder.path("none"));
    command.args(["-x", "cuda"]).args(DEVICE_FLAGS.split_whitespace()).arg(no_toolkit);
    command
}

/// What a trial shows of one clang.
#[derive(Clone, Copy, Debug)]
pub struct Probe {
    pub version: u32,
    takes_float_atomics_flag: bool,
}

impl Probe {
    /// Gives the bytes that [`read`](Self::read) takes.
    pub fn run(program: &Path) -> Result<Vec<u8>> {
        const SOURCE: &str = "__attribute__((device)) int version = __clang_major__;
            __attribute__((global)) void add(float* x) { __nvvm_atom_add_gen_f(x, 1); }";
        let folder = Folder::new()?;
        let mut command = front_end(Command::new(program), &folder);
        let ptx = tool::run(command.arg("-O1").arg(folder.write("probe.cu", SOURCE)?))?;
        let ptx = String::from_utf8_lossy(&ptx);
        let version = ptx.split_once("version = ").and_then(|(_, rest)| rest.split_once(';'));
        let Some(version) = version.and_then(|(number, _)| number.parse().ok()) else {
            refuse!(Unavailable, "its output is not PTX");
        };
        let takes_flag = ptx.contains(".cas.")
            && tool::run(command.args(["-mllvm", FLOAT_ATOMICS_FLAG])).is_ok();
        Ok(vec![version, takes_flag.into()])
    }

    pub fn read(bytes: &[u8]) -> Self {
        Self { version: bytes[0].into(), takes_float_atomics_flag: bytes[1] != 0 }
    }
}

impl Clang {
    pub(super) fn llvm_flags(&self) -> impl Iterator<Item = &'static str> {
        let atomics = self.probe.takes_float_atomics_flag.then_some(FLOAT_ATOMICS_FLAG);
        LLVM_FLAGS.into_iter().chain(atomics).flat_map(|flag| ["-mllvm", flag])
    }

    pub(super) fn to_ptx(&self, folder: &Folder) -> Command {
        let mut command = front_end(self.command(), folder);
        command.args(LANGUAGE_FLAGS.split_whitespace()).args(self.llvm_flags());
        // Lanes pass variables that they never set to a shuffle, which reads another lane's.
        command.arg("-Xclang").arg(match self.probe.version {
            14 => "-disable-noundef-analysis",
            _ => "-no-enable-noundef-analysis",
        });
        command
    }
}

impl Compiler for Clang {
    fn identity(&self) -> &str {
        &self.identity
    }

    fn compile(&self, request: &CompileRequest<'_>) -> Result<Compiled> {
        let folder = Folder::new()?;
        let mut command = self.to_ptx(&folder);
        stage(&folder, &mut command, request)?;
        compiled(&String::from_utf8_lossy(&tool::run(&mut command)?), request, &folder)
    }
}

pub(super) fn stage(
    folder: &Folder,
    command: &mut Command,
    request: &CompileRequest<'_>,
) -> Result<()> {
    folder.stage(command, request, &[PRELUDE], entry)
}

/// Takes the PTX of a request that was staged.
pub(super) fn compiled(
    ptx: &str,
    request: &CompileRequest<'_>,
    folder: &Folder,
) -> Result<Compiled> {
    let (image, lowered_names) = take_names(ptx, request.name_expressions.len())?;
    let grid_waiters = offhand_compile::image::grid_waiters(image.as_bytes())?;
    Ok(Compiled { image: image.into(), lowered_names, grid_waiters, make_rule: folder.make_rule() })
}

/// It uses no macro, since the file may have defined `__device__` as nothing.
fn entry(index: usize, expression: &str) -> String {
    format!("extern \"C\" {{ __attribute__((device, used)) auto {NAME}{index} = {expression}; }}")
}

/// Takes the variables that [`entry`] defines out of the PTX, and gives the symbol in each.
fn take_names(ptx: &str, count: usize) -> Result<(String, Vec<String>)> {
    let (mut rest, mut names) = (String::with_capacity(ptx.len()), vec![None; count]);
    for line in ptx.split_inclusive('\n') {
        let definition = line.split_once(NAME).and_then(|(_, after)| after.split_once(" = "));
        match definition.and_then(|(index, value)| Some((index.parse::<usize>().ok()?, value))) {
            Some((index, value)) if index < count => {
                let value = value.trim_end().trim_end_matches([';', ')']);
                names[index] = Some(value.trim_start_matches("generic(").to_owned());
            }
            _ => rest += line,
        }
    }
    let symbol = |(index, name): (usize, Option<String>)| match name {
        Some(name) if !name.contains(['+', ')']) => Ok(name),
        _ => refuse!(Compile, "name expression {index} is not a kernel or a variable"),
    };
    Ok((rest + "\0", names.into_iter().enumerate().map(symbol).collect::<Result<_>>()?))
}
