//! Three classic bugs that a GPU usually lets through, caught on the CPU.
//!
//! It builds a checking device, so that it needs no settings. `OFFHAND_CHECK=1` does the same for
//! any program that runs on the host.
#![allow(unsafe_code)]

use anyhow::{Context, Result, ensure};
use offhand::{Buffer, Launch, Module, Simulation};

const KERNELS: &str = r#"
__global__ void scale(float* x, unsigned n) {
    unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i <= n) x[i] *= 2;                                   // should be i < n
}

__global__ void differences(float* x) {
    __shared__ float tile[32];
    unsigned t = threadIdx.x;
    tile[t] = x[t];                                          // __syncthreads() should follow
    if (t > 0) x[t] = tile[t] - tile[t - 1];
}

__global__ void sum(const float* x, float* total) {
    atomicAdd(total, x[threadIdx.x]);                        // the caller should zero the total
}"#;

/// On a GPU the extra element is padding or a neighbour's data, and nothing faults.
fn off_by_one(module: &Module) -> Result<String> {
    let stream = module.device().stream()?;
    let mut x = stream.upload(&[1.0f32; 1000])?;
    // SAFETY: the kernel is wrong, but a checking device stops it before the access.
    unsafe { stream.launch(&module.kernel("scale")?, Launch::over(1000), (&mut x, 1000u32))? };
    Ok(stream.synchronize().err().context("the overrun went unseen")?.to_string())
}

/// The threads of one warp usually move in step, which hides the race.
fn missing_barrier(module: &Module) -> Result<String> {
    let stream = module.device().stream()?;
    let mut x = stream.upload(&[1.0f32; 32])?;
    // SAFETY: the kernel races, but a checking device runs a block's threads on one core.
    unsafe { stream.launch(&module.kernel("differences")?, Launch::new(1, 32), (&mut x,))? };
    outcome(stream.download(&x))
}

/// Fresh device memory is often zero, until the allocator starts to reuse it.
fn unset_total(module: &Module) -> Result<String> {
    let stream = module.device().stream()?;
    let x = stream.upload(&[1.0f32; 32])?;
    // SAFETY: the total is read before it is written, but a checking device has filled it.
    unsafe {
        let mut total: Buffer<f32> = stream.uninit(1)?;
        stream.launch(&module.kernel("sum")?, Launch::new(1, 32), (&x, &mut total))?;
        outcome(stream.download(&total))
    }
}

/// With clang, such bugs are reported. Without it, they give NaN.
fn outcome(result: offhand::Result<Vec<f32>>) -> Result<String> {
    let values = match result {
        Err(error) if !error.reports().is_empty() => return Ok(error.message().into()),
        result => result?,
    };
    let wrong = values.iter().filter(|value| value.is_nan()).count();
    ensure!(wrong > 0, "the bug went unseen");
    Ok(format!("{wrong} of {} results are NaN", values.len()))
}

fn main() -> Result<()> {
    let module = Simulation::new(1).checked(7).build()?[0].compile(KERNELS)?;
    println!("off by one: {}\n", off_by_one(&module)?);
    println!("missing barrier: {}\n", missing_barrier(&module)?);
    println!("unset total: {}", unset_total(&module)?);
    Ok(())
}
