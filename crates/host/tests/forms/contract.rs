//! Names, limits, failures and refusals.

use offhand_core::driver::Function;
use offhand_core::{CompileRequest, Compiled, ErrorKind, Result};
use offhand_host::{Source, kernel};

use crate::{Form, Test, find, launch, open};

macro_rules! tests {
    ($($name:ident)*) => { &[$((stringify!($name), $name)),*] };
}

pub const TESTS: &[(&str, Test)] = tests!(
    name_expressions_give_itanium_names_limits_and_variables
    failures_in_a_kernel_are_errors_and_leave_the_scheduler_usable
    a_compile_error_has_the_users_file_and_line
    code_that_would_run_at_load_time_is_refused
    what_nvrtc_refuses_is_refused
    a_file_may_define_the_qualifiers_away
    any_number_of_block_shapes_run
    a_long_else_if_chain_compiles_on_an_ordinary_stack
);

fn compile(form: Form, source: &str, names: &[&str]) -> Result<Compiled> {
    let name_expressions: Vec<_> = names.iter().map(|name| format!("&{name}")).collect();
    form.compiler.compile(&CompileRequest {
        file_name: "my \"file\".cu",
        source,
        headers: &[("lib/seven.h", "#define SEVEN 7")],
        options: &["-DTWO=1 + 1".into()],
        name_expressions: &name_expressions,
    })
}

/// The kernel `k` of a user's file.
fn kernel_of(form: Form, source: &str) -> Result<Function> {
    let compiled = Source::new(source).compile_with(form.compiler, &["k"])?;
    find(open(&compiled)?, &compiled.lowered_names[0])
}

/// Runs a kernel whose one parameter is an array with an element for each thread.
fn run(function: Function, blocks: u32, threads: u32) -> Result<Vec<i32>> {
    let mut out = vec![0; (blocks * threads) as usize];
    launch(function, blocks, [threads, 1], 4 * threads, &mut [&mut out]).map(|()| out)
}

fn name_expressions_give_itanium_names_limits_and_variables(form: Form) -> Result<()> {
    let source = "#include <lib/seven.h>
        namespace n { __constant__ int bias[3] = {SEVEN};
        template <class T, int N> __global__ void __launch_bounds__(N * 2, 1) k(T* out) {
            __shared__ T fixed[N];
            extern __shared__ __align__(16) T dynamic[];
            fixed[threadIdx.x] = threadIdx.x; dynamic[threadIdx.x] = bias[0] * (TWO);
            __syncthreads();
            out[threadIdx.x] = fixed[N - 1 - threadIdx.x] + dynamic[0];
        } }";
    let compiled = compile(form, source, &["n::k<int, 3>", "n::bias"])?;
    assert_eq!(compiled.lowered_names, ["_ZN1n1kIiLi3EEEvPT_", "_ZN1n4biasE"]);
    let module = open(&compiled)?;
    let kernel = find(module, &compiled.lowered_names[0])?;
    assert_eq!((kernel.threads_per_block, kernel.static_shared_bytes), (6, 12));
    assert_eq!(run(kernel, 1, 3)?, [16, 15, 14]);
    // SAFETY: the module is loaded, and the variable is an array of int.
    unsafe {
        let bias = kernel::variable(module, c"_ZN1n4biasE")?;
        assert_eq!(bias.bytes, 12);
        *(bias.address as *mut i32) = 0;
        assert_eq!(run(kernel, 1, 3)?, [2, 1, 0]);
        kernel::unload(module)
    }
}

fn failures_in_a_kernel_are_errors_and_leave_the_scheduler_usable(form: Form) -> Result<()> {
    let source = r#"extern "C" {
        __global__ void asserts(int*) { __syncthreads(); assert(threadIdx.x != 5 || blockIdx.x); }
        __global__ void traps(int*) { if (blockIdx.x == 70) __trap(); }
        __global__ void starves(int*) { STARVE }
        __global__ void too_wide(int* out) { *out = __shfl_xor_sync(~0u, *out, 32, 64); }
        __global__ void sums(int* out) {
            if (threadIdx.x >= 40) return;
            int sum = __shfl_xor_sync(~0u, threadIdx.x, 1) + __syncthreads_count(threadIdx.x % 2);
            out[blockIdx.x * blockDim.x + threadIdx.x] = sum;
        } }"#;
    let starve = match form.is_warp {
        true => r#"if (threadIdx.x < 32) asm("bar.sync 1, 64;"); else asm("bar.sync 2, 64;");"#,
        false => "if (threadIdx.x) __syncthreads(); else __syncwarp();",
    };
    let module = open(&compile(form, &source.replace("STARVE", starve), &[])?)?;
    for (name, cause) in [
        (
            "asserts",
            ".cu:2: assertion `threadIdx.x != 5 || blockIdx.x` failed in block [0, 0, 0], thread [5, 0, 0]",
        ),
        ("traps", ".cu:3: the kernel trapped in block [70, 0, 0]"),
        ("starves", "threads are stuck in block"),
        ("too_wide", "width <= warpSize"),
    ] {
        let error = run(find(module, name)?, 100, 64).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::KernelFailed);
        assert!(error.message().contains(cause), "{error}");
    }
    let expected = (0..64).map(|thread| if thread < 40 { (thread ^ 1) + 20 } else { 0 });
    assert_eq!(run(find(module, "sums")?, 100, 64)?, Vec::from_iter(expected).repeat(100));
    Ok(())
}

fn a_compile_error_has_the_users_file_and_line(form: Form) -> Result<()> {
    let source = "\u{feff}\r\n__global__ void k() {\r\n missing(); }";
    let error = compile(form, source, &["k"]).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Compile);
    assert!(error.message().contains("my \"file\".cu:3:"), "{error}");
    Ok(())
}

fn code_that_would_run_at_load_time_is_refused(form: Form) -> Result<()> {
    let error = compile(form, "__device__ int early = printf(\"ran\");", &[]).unwrap_err();
    assert!(error.message().contains("dynamic initialization"), "{error}");
    if !form.is_warp {
        let late = "__attribute__((destructor)) void late() { printf(\"ran\"); }";
        let error = compile(form, late, &[]).unwrap_err();
        assert!(error.message().contains("dynamic initialization"), "{error}");
    }
    Ok(())
}

fn what_nvrtc_refuses_is_refused(form: Form) -> Result<()> {
    for (body, cause) in [
        ("__shared__ int s[20000]; s[t * 600] = 1; __syncthreads(); y[t] = s[*y];", "80000 bytes"),
        ("int a[blockDim.x]; a[t] = 1; y[t] = a[t];", "length array"),
        ("__shared__ int total = 5; y[t] = total;", "initializ"),
        ("y[t] = only_on_the_host(t);", "only_on_the_host"),
    ] {
        let source = format!(
            "__host__ int only_on_the_host(int v) {{ return v + 1; }}
             __global__ void k(int* y) {{ int t = threadIdx.x; {body} }}"
        );
        let error = kernel_of(form, &source).expect_err(body);
        assert_eq!(error.kind(), ErrorKind::Compile);
        assert!(error.message().contains(cause), "{error}");
    }
    Ok(())
}

fn a_file_may_define_the_qualifiers_away(form: Form) -> Result<()> {
    let source = "#undef __device__
        #define __device__
        __device__ int twice(int x) { return 2 * x; }
        __global__ void k(int* x) { *x = twice(*x + 3); }";
    assert_eq!(run(kernel_of(form, source)?, 1, 1)?, [6]);
    Ok(())
}

fn any_number_of_block_shapes_run(form: Form) -> Result<()> {
    let source = "__global__ void k(int* x) {
        x[blockIdx.x * blockDim.x + threadIdx.x] = __syncthreads_count(1) + threadIdx.x; }";
    let kernel = kernel_of(form, source)?;
    for threads in [1, 2, 3, 31, 32, 33, 64, 100, 257, 1024, 2] {
        assert_eq!(run(kernel, 3, threads as u32)?, Vec::from_iter(threads..2 * threads).repeat(3));
    }
    Ok(())
}

fn a_long_else_if_chain_compiles_on_an_ordinary_stack(form: Form) -> Result<()> {
    let arms = (0..3200).map(|arm| format!("else if (v == {arm}) v = {};\n", arm * arm % 977));
    let source = format!(
        "__global__ void k(int* x) {{ int v = 1000 * threadIdx.x; if (v < 0) v = 0;
         {} x[threadIdx.x] = v; }}",
        String::from_iter(arms)
    );
    let thread = std::thread::Builder::new().stack_size(2 << 20);
    let out =
        thread.spawn(move || run(kernel_of(form, &source)?, 1, 5)).unwrap().join().unwrap()?;
    assert_eq!(out, [0, 1000 * 1000 % 977, 2000 * 2000 % 977, 3000 * 3000 % 977, 4000]);
    Ok(())
}
