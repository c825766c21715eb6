//! The built-in kernels as PTX, so that NVIDIA users need only the driver.

use anyhow::{Context, Result, ensure};
use offhand_core::CompileRequest;
use offhand_vendor_parts::{CUDA_12, CUDA_13, WHEEL_12};
use xshell::{Shell, cmd};

const SOURCE: &str = "crates/runtime/src/transfer/builtin.cu";
const OUTPUT: &str = "crates/cuda/src/builtin.ptx";

#[derive(clap::Args)]
pub struct Options {
    /// Write nothing, and fail if the file is out of date
    #[arg(long)]
    check: bool,
}

pub fn run(shell: &Shell, options: &Options) -> Result<()> {
    // NVRTC 12.0 and its oldest GPU give PTX that every supported driver and GPU can load.
    let compiler = WHEEL_12.nvrtc("compute_50")?;
    let request = CompileRequest {
        file_name: "builtin.cu",
        source: &shell.read_file(SOURCE)?,
        headers: &[],
        options: &[],
        name_expressions: &[],
    };
    let ptx = String::from_utf8(compiler.compile(&request)?.image)?;
    let body = &ptx[ptx.find(".version").context("NVRTC's output is not PTX")?..];
    let body = body.trim_end_matches(['\0', '\n']);
    let ptx = format!("// Generated from {SOURCE} by `cargo xtask ptx`.\n\n{body}\n");

    let folder = shell.create_temp_dir()?;
    let (input, cubin) = (folder.path().join("builtin.ptx"), folder.path().join("builtin.cubin"));
    shell.write_file(&input, &ptx)?;
    for (part, gpu) in [(CUDA_12, "sm_50"), (CUDA_12, "sm_90"), (CUDA_13, "sm_120")] {
        let ptxas = part.install()?.join("bin/ptxas");
        cmd!(shell, "{ptxas} --gpu-name {gpu} --output-file {cubin} {input}").run()?;
    }

    if options.check {
        let current = shell.read_file(OUTPUT)?;
        ensure!(current.lines().eq(ptx.lines()), "{OUTPUT} is out of date; run `cargo xtask ptx`");
    } else {
        shell.write_file(OUTPUT, ptx)?;
    }
    Ok(())
}
