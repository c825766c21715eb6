//! The images that tests load, made by the vendors' own tools.

use std::path::{Path, PathBuf};

use anyhow::Result;
use offhand_core::{CompileRequest, Compiler};
use offhand_vendor_parts::{CUDA_12, CUDA_13, ROCM_6, WHEEL_12};
use xshell::{Shell, cmd};

const FOLDER: &str = "tests/images";

#[derive(clap::Args)]
pub struct Options {
    /// A clang-offload-bundler that writes version 2 of compressed bundles
    #[arg(long, default_value = "clang-offload-bundler-19")]
    old_bundler: PathBuf,
    /// One that writes version 3
    #[arg(long, default_value = "clang-offload-bundler-22")]
    new_bundler: PathBuf,
}

pub fn run(shell: &Shell, options: &Options) -> Result<()> {
    let folder = shell.current_dir().join(FOLDER);
    let source = shell.read_file(folder.join("kernels.cu"))?;
    let scratch = shell.create_temp_dir()?;
    shell.change_dir(scratch.path());
    let build = |compiler: Box<dyn Compiler>, target: &str, file: &str| -> Result<()> {
        let request = CompileRequest {
            file_name: "kernels.cu",
            source: &source,
            headers: &[],
            options: &[format!("-DIMAGE_TARGET=\"{target}\"")],
            name_expressions: &["&scale<float>".into(), "&scale<int>".into()],
        };
        let image = compiler.compile(&request)?.image;
        let text = image.strip_suffix(b"\0").filter(|_| file.ends_with(".ptx"));
        Ok(shell.write_file(file, text.unwrap_or(&image))?)
    };
    let keep = |file: &str| shell.copy_file(file, folder.join(file));

    let [old, new] = [CUDA_12.install()?, CUDA_13.install()?].map(|prefix| prefix.join("bin"));
    for (target, file) in [("compute_75", "compute_75.ptx"), ("compute_89", "compute_89.ptx")] {
        build(WHEEL_12.nvrtc(target)?, target, file)?;
        keep(file)?;
    }
    for (tools, target) in [(&old, "sm_80"), (&old, "sm_90"), (&new, "sm_90a")] {
        let file = format!("{target}.cubin");
        build(WHEEL_12.nvrtc("compute_75")?, target, "input.ptx")?;
        cmd!(shell, "{tools}/ptxas --gpu-name {target} --output-file {file} input.ptx").run()?;
    }
    keep("sm_90.cubin")?;
    keep("sm_90a.cubin")?;
    let fat = |tools: &Path, file: &str, mode: &str, cubin: &str| {
        let all = (mode != "none").then_some("--compress-all");
        let member = format!("--image3=kind=elf,sm={cubin},file=sm_{cubin}.cubin");
        cmd!(shell, "{tools}/fatbinary -64 --create {file} --compress-mode {mode} {all...}")
            .args(["--image3=kind=ptx,sm=75,file=compute_75.ptx", &member])
            .run()?;
        keep(file)
    };
    fat(&old, "plain.fatbin", "none", "80")?;
    fat(&old, "lz4.fatbin", "speed", "90")?;
    fat(&new, "zstd.fatbin", "size", "90a")?;

    let mut members =
        vec!["-targets=host-x86_64-unknown-linux-gnu".to_owned(), "-input=host".into()];
    shell.write_file("host", "")?;
    for target in ["gfx1100", "gfx942:xnack+", "gfx942:xnack-", "gfx942"] {
        let file = format!("{target}.hsaco");
        build(ROCM_6.hiprtc(target)?, target, &file)?;
        // A bundle cannot have a processor both with and without a feature.
        if target != "gfx942" {
            members[0] += &format!(",hipv4-amdgcn-amd-amdhsa--{target}");
            members.push(format!("-input={file}"));
        }
    }
    keep("gfx942.hsaco")?;
    let Options { old_bundler, new_bundler } = options;
    let bundles = [
        (old_bundler, "plain.hipfb", None),
        (old_bundler, "version2.hipfb", Some("-compress")),
        (new_bundler, "version3.hipfb", Some("-compress")),
    ];
    for (bundler, file, compress) in bundles {
        cmd!(shell, "{bundler} -type=o {compress...} -output={file}").args(&members).run()?;
        keep(file)?;
    }
    Ok(())
}
