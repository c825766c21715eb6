//! The PTX that is kept in the repository: the built-in kernels, so that NVIDIA users need only the
//! driver, and an image for tests. clang writes it, so that it may run on the CPU as well.

use anyhow::{Context, Result, ensure};
use offhand_vendor_parts::{CUDA_12, CUDA_13};
use xshell::{Shell, cmd};
use xxhash_rust::xxh3::xxh3_64;

/// Each source, its PTX, and what to add to the source.
const FILES: [(&str, &str, &str); 2] = [
    ("crates/runtime/src/device/builtin.cu", "crates/cuda/src/builtin.ptx", ""),
    (
        "tests/images/kernels.cu",
        "tests/images/clang.ptx",
        "template __global__ void scale(float*, float);",
    ),
];

const PRELUDE: &str = r#"#include <__clang_cuda_builtin_vars.h>
    #define __global__ __attribute__((global))
    #define __device__ __attribute__((device))
    #define __shared__ __attribute__((shared))
    #define __constant__ __attribute__((constant))
    #define __launch_bounds__(threads) __attribute__((launch_bounds(threads)))
    #define IMAGE_TARGET "compute_50"
"#;

/// The oldest GPU and an old version give PTX that every supported driver and GPU can load.
const FLAGS: &str = "-x cuda --cuda-device-only --cuda-gpu-arch=sm_50 -nocudainc -nocudalib \
    -Xclang -target-feature -Xclang +ptx70 -O3 -w -fno-verbose-asm -S -o - -";

#[derive(clap::Args)]
pub struct Options {
    /// Write nothing, and fail if a file is out of date
    #[arg(long)]
    check: bool,
}

pub fn run(shell: &Shell, options: &Options) -> Result<()> {
    let folder = shell.create_temp_dir()?;
    let cubin = folder.path().join("out.cubin");
    for (input, output, addition) in FILES {
        let source = format!("{PRELUDE}{}{addition}", shell.read_file(input)?).replace('\r', "");
        // Each release of clang writes other text, so the check is of what it was given.
        let hash = xxh3_64(format!("{FLAGS}{source}").as_bytes());
        let head = format!("// Generated from {input} ({hash:016x}) by `cargo xtask ptx`.");
        if options.check {
            let is_current = shell.read_file(output)?.starts_with(&head);
            ensure!(is_current, "{output} is out of date; run `cargo xtask ptx`");
        } else {
            let flags = FLAGS.split_whitespace();
            let ptx = cmd!(shell, "clang++ {flags...}").stdin(source).read()?;
            let body = &ptx[ptx.find(".version").context("clang's output is not PTX")?..];
            shell.write_file(output, format!("{head}\n\n{}\n", body.trim_end()))?;
        }
        for (part, gpu) in [(CUDA_12, "sm_50"), (CUDA_12, "sm_90"), (CUDA_13, "sm_120")] {
            let ptxas = part.install()?.join("bin/ptxas");
            cmd!(shell, "{ptxas} --gpu-name {gpu} --output-file {cubin} {output}").run()?;
        }
    }
    Ok(())
}
