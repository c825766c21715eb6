//! The compiler, the loader and the scheduler together, under each installed compiler.
#![allow(unsafe_code)]

mod differential;
mod random;

use std::ffi::CString;

use offhand_core::driver::{Function, LaunchRequest, RawModule};
use offhand_core::{CompileRequest, Compiled, ErrorKind, Result};

use super::*;
use crate::kernel::{Launch, function, load, unload, variable};

fn compile(source: &str, names: &[&str]) -> Result<Compiled> {
    let name_expressions: Vec<_> = names.iter().map(|name| format!("&{name}")).collect();
    compiler()?.compile(&CompileRequest {
        file_name: "my \"file\".cu",
        source,
        headers: &[("lib/seven.h", "#define SEVEN 7")],
        options: &["-DTWO=1 + 1".into()],
        name_expressions: &name_expressions,
    })
}

fn find(module: RawModule, symbol: &str) -> Function {
    // SAFETY: tests never unload a module that they go on to use.
    unsafe { function(module, &CString::new(symbol).unwrap()) }.unwrap()
}

/// Runs a kernel whose one parameter is an array with an element for each thread.
fn run(function: Function, blocks: u32, threads: u32) -> Result<Vec<i32>> {
    let mut out = vec![0; (blocks * threads) as usize];
    let request = LaunchRequest {
        function: function.raw,
        grid: [blocks, 1, 1],
        block: [threads, 1, 1],
        shared_bytes: 4 * threads,
        arguments: &(out.as_mut_ptr() as usize).to_ne_bytes(),
        offsets: &[0],
        ticket: 0,
        declared: None,
    };
    // SAFETY: the kernels of these tests stay inside `out`.
    unsafe { Launch::new(&request) }?.run().map(|()| out)
}

#[test]
fn name_expressions_give_itanium_names_limits_and_variables() {
    let source = "#include <lib/seven.h>
        namespace n { __constant__ int bias[3] = {SEVEN};
        template <class T, int N> __global__ void __launch_bounds__(N * 2, 1) k(T* out) {
            __shared__ T fixed[N];
            extern __shared__ __align__(16) T dynamic[];
            fixed[threadIdx.x] = threadIdx.x; dynamic[threadIdx.x] = bias[0] * (TWO);
            __syncthreads();
            out[threadIdx.x] = fixed[N - 1 - threadIdx.x] + dynamic[0];
        } }";
    let compiled = compile(source, &["n::k<int, 3>", "n::bias"]).unwrap();
    assert_eq!(compiled.lowered_names, ["_ZN1n1kIiLi3EEEvPT_", "_ZN1n4biasE"]);
    // SAFETY: our compiler made it.
    let module = unsafe { load(&compiled.image) }.unwrap();
    let kernel = find(module, &compiled.lowered_names[0]);
    assert_eq!((kernel.threads_per_block, kernel.static_shared_bytes), (6, 12));
    assert_eq!(run(kernel, 1, 3).unwrap(), [16, 15, 14]);
    // SAFETY: the module is loaded, and the variable is an array of int.
    unsafe {
        let bias = variable(module, c"_ZN1n4biasE").unwrap();
        assert_eq!(bias.bytes, 12);
        *(bias.address as *mut i32) = 0;
        assert_eq!(run(kernel, 1, 3).unwrap(), [2, 1, 0]);
        unload(module).unwrap();
    }
}

#[test]
fn failures_in_a_kernel_are_errors_and_leave_the_scheduler_usable() {
    let source = r#"#include <assert.h>
        extern "C" {
        __global__ void asserts(int*) { __syncthreads(); assert(threadIdx.x != 5); }
        __global__ void traps(int*) { if (blockIdx.x == 70) __trap(); }
        __global__ void parts(int*) { if (threadIdx.x < 9) __syncthreads(); else __syncthreads(); }
        __global__ void starves(int*) { if (threadIdx.x) __syncthreads(); else __syncwarp(); }
        __global__ void sums(int* out) {
            if (threadIdx.x >= 40) return;
            int sum = __shfl_xor_sync(~0u, threadIdx.x, 1) + __syncthreads_count(threadIdx.x % 2);
            out[blockIdx.x * blockDim.x + threadIdx.x] = sum;
        } }"#;
    // SAFETY: our compiler made it.
    let module = unsafe { load(&compile(source, &[]).unwrap().image) }.unwrap();
    for (name, cause) in [
        (
            "asserts",
            ".cu:3: assertion `threadIdx.x != 5` failed in block [0, 0, 0], thread [5, 0, 0]",
        ),
        ("traps", "trapped in block [70, 0, 0]"),
        ("parts", "thread [9, 0, 0] waits at a barrier on line 5"),
        ("starves", "thread [0, 0, 0] waits for the lanes 0xffffffff"),
    ] {
        let error = run(find(module, name), 100, 64).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::KernelFailed);
        assert!(error.message().contains(cause), "{error}");
    }
    let expected = (0..64).map(|thread| if thread < 40 { (thread ^ 1) + 20 } else { 0 });
    assert_eq!(run(find(module, "sums"), 100, 64).unwrap(), Vec::from_iter(expected).repeat(100));
}

#[test]
fn a_compile_error_has_the_users_file_and_line() {
    let error = compile("\u{feff}\r\n__global__ void k() {\r\n missing(); }", &["k"]).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Compile);
    assert!(error.message().contains("my \"file\".cu:3:"), "{error}");
}

#[test]
fn code_that_would_run_at_load_time_is_refused() {
    for source in [
        "int early = printf(\"ran\");",
        "__attribute__((destructor)) void late() { printf(\"ran\"); }",
    ] {
        let error = compile(source, &[]).unwrap_err();
        assert!(error.message().contains("dynamic initialization"), "{error}");
    }
}

#[test]
fn kernels_in_common_styles_are_split() -> Result<()> {
    let device = crate::devices().remove(0);
    let stream = device.stream()?;
    let (ones, mut out) = (stream.upload(&[1f32; 256])?, stream.upload(&[0i64; 3])?);
    let names = ["norm<__half, 128>", "grouped", "atomic"];
    for kernel in device.compile(include_str!("styles.cu"))?.kernels(names)? {
        // SAFETY: each reads 256 elements and writes 3.
        unsafe { stream.launch(&kernel, crate::Launch::new(1, 128), (&ones, &mut out))? };
        let out = stream.download(&out)?;
        assert_eq!((out[2], out[0].abs_diff(out[1]) < 64), (256, true), "{kernel}");
    }
    Ok(())
}
