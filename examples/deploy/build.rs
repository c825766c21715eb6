//! Compiles the kernels for each GPU. It needs NVRTC and hipRTC, but no GPU and no driver.

use std::path::PathBuf;
use std::{env, fs};

use offhand::Source;

/// Machine code for the GPUs in use, and PTX that NVIDIA's driver compiles for any other.
const GPUS: &str = "sm_80 sm_90 compute_75 gfx90a gfx942";

fn main() -> Result<(), Box<dyn std::error::Error>> {
    println!("cargo::rerun-if-changed=kernels\ncargo::rerun-if-env-changed=GPUS");
    let out = PathBuf::from(env::var_os("OUT_DIR").ok_or("cargo sets OUT_DIR")?);
    let source = Source::read("kernels/saxpy.cu")?;
    let mut list = String::new();
    for gpu in env::var("GPUS").unwrap_or(GPUS.into()).split_whitespace() {
        let image = offhand::compile_for(gpu, source.clone(), &["saxpy<float>"]);
        let file = out.join(gpu);
        fs::write(&file, image.map_err(|error| format!("{gpu}: {error}"))?)?;
        list += &format!("include_bytes!({file:?}),");
    }
    Ok(fs::write(out.join("images.rs"), format!("&[{list}]"))?)
}
