//! Builds `examples/deploy` with the vendors' real compilers, and runs it where there are none.

use std::process::Command;

use anyhow::{Result, ensure};
use offhand_fake::{Setup, Vendor};
use offhand_vendor_parts::{CUDA_12, ROCM_6};
use xshell::Shell;

use crate::build;

pub fn run(shell: &Shell) -> Result<()> {
    let program = {
        let _nvidia = shell.push_env("OFFHAND_NVRTC", CUDA_12.install()?);
        let _amd = shell.push_env("ROCM_PATH", ROCM_6.install()?);
        let places = ["--manifest-path", "examples/deploy/Cargo.toml", "--target-dir", "target"];
        build::programs(shell, &places)?.remove(0)
    };
    for (vendor, loaded) in [
        (None, "kernel.cu on host:0"),
        (Some(Vendor::Cuda), "sm_90 on cuda:0"),
        (Some(Vendor::Rocm), "gfx942 on rocm:0"),
    ] {
        let (mut command, device) = (Command::new(&program), vendor.map_or("host", Vendor::name));
        Setup::new(vendor).without_compiler().env("OFFHAND_DEVICE", device).apply(&mut command)?;
        let output = command.output()?;
        let said = String::from_utf8([output.stdout, output.stderr].concat())?;
        // A fake checks a launch of a GPU's machine code, but cannot run it.
        let outcome = if vendor.is_some() { "Unsupported" } else { "[2.5, 4.5, 6.5]" };
        ensure!(said.contains(loaded) && said.contains(outcome), "on {device}, it said: {said}");
        println!("{loaded}: as expected");
    }
    Ok(())
}
