//! Split kernels must do exactly what the same source does on fibers.

use offhand_core::Compiler;

use super::super::compiler::{SystemCompiler, chosen_command};
use super::super::source::Level;
use super::*;
use crate::kernel::module::{Body, Kernel};

/// What the kernels of these tests have in common. Each thread has `SLOTS` results.
const COMMON: &str = "
    #define KERNEL(name) extern \"C\" __global__ void name(const int* in, int* out, int n)
    #define THREADS int(blockDim.x * blockDim.y * blockDim.z)
    #define TID int(threadIdx.x + blockDim.x * (threadIdx.y + blockDim.y * threadIdx.z))
    #define BLOCK int(blockIdx.x + gridDim.x * (blockIdx.y + gridDim.y * blockIdx.z))
    #define GID (BLOCK * THREADS + TID)
    #define OUT(slot) out[GID * 4 + (slot)]
    #line 1\n";
const SLOTS: usize = 4;
const INPUTS: usize = 1 << 16;

/// Grids, blocks and the argument `n`.
const LAUNCHES: [([u32; 3], [u32; 3], i32); 7] = [
    ([1, 1, 1], [1, 1, 1], 0),
    ([37, 1, 1], [64, 1, 1], 1999),
    ([2, 1, 1], [1024, 1, 1], 17),
    ([3, 2, 1], [16, 16, 1], 40),
    ([5, 1, 1], [77, 1, 1], 300),
    ([2, 3, 2], [5, 3, 4], 7),
    ([40, 2, 1], [32, 2, 1], 1100),
];

fn build(source: &str, levels: &'static [Level]) -> RawModule {
    let compiler = SystemCompiler::new(chosen_command(), levels).unwrap();
    let source = &format!("{COMMON}{source}");
    let request = CompileRequest {
        file_name: "k.cu",
        source,
        headers: &[],
        options: &[],
        name_expressions: &[],
    };
    let compiled = compiler.compile(&request).unwrap_or_else(|error| panic!("{}", error.message()));
    // SAFETY: our compiler made it.
    unsafe { load(&compiled.image) }.unwrap()
}

fn is_split(function: Function) -> bool {
    // SAFETY: that is what a handle points to.
    matches!(&unsafe { Kernel::of(function.raw) }.body, Body::Plain(it) if it.is_split)
}

fn results(function: Function, (grid, block, n): ([u32; 3], [u32; 3], i32)) -> Result<Vec<i32>> {
    let input: Vec<i32> = (0..INPUTS).map(|i| ((i * 7919 + i * i / 5) % 1009) as i32).collect();
    let mut out = vec![-1; grid.iter().chain(&block).product::<u32>() as usize * SLOTS];
    let arguments =
        [input.as_ptr() as u64, out.as_mut_ptr() as u64, n as u64].map(u64::to_le_bytes);
    let request = LaunchRequest {
        function: function.raw,
        grid,
        block,
        shared_bytes: 4096,
        arguments: arguments.as_flattened(),
        offsets: &[0, 8, 16],
        ticket: 0,
        declared: None,
    };
    // SAFETY: the kernels of these tests stay inside their arrays.
    unsafe { Launch::new(&request) }?.run().map(|()| out)
}

/// Runs each kernel both ways, and tells which were split. Only the kernels
/// with `fails` in their names may fail.
pub fn compare<'a>(source: &'a str, levels: &'static [Level]) -> Vec<(&'a str, bool)> {
    let (fast, plain) = (build(source, levels), build(source, &[Level::Fibers]));
    let names = source.split("KERNEL(").skip(1).filter_map(|rest| rest.split(')').next());
    let compare_one = |name: &'a str| {
        let (fast, plain, mut failures) = (find(fast, name), find(plain, name), 0);
        assert!(!is_split(plain));
        assert_eq!(fast.static_shared_bytes, plain.static_shared_bytes, "{name}");
        for launch in LAUNCHES {
            match (results(fast, launch), results(plain, launch)) {
                (Ok(fast), Ok(plain)) => {
                    let wrong = fast.iter().zip(&plain).enumerate().find(|(_, (a, b))| a != b);
                    assert_eq!(wrong, None, "{name} in {launch:?}");
                }
                (Err(fast), Err(plain)) => failures += usize::from(fast.kind() == plain.kind()),
                (fast, plain) => {
                    panic!("{name} in {launch:?}: {:?}, {:?}", fast.err(), plain.err())
                }
            }
        }
        assert_eq!(failures > 0, name.contains("fails"), "{name}");
        (name, is_split(fast))
    };
    names.map(compare_one).collect()
}

/// A kernel's name starts with `fibers` if it must not be split.
fn check(source: &str, levels: &'static [Level]) {
    let mut surprises = compare(source, levels);
    surprises.retain(|&(name, is_split)| is_split == name.starts_with("fibers"));
    assert_eq!(surprises, []);
}

#[test]
fn barriers_keep_their_meaning() {
    check(include_str!("barriers.cu"), &[Level::Split]);
}

#[test]
fn warp_operations_keep_their_meaning() {
    check(include_str!("warps.cu"), &[Level::Split]);
}

#[test]
fn guards_strides_and_subscripts_keep_their_meaning() {
    check(include_str!("indices.cu"), &[Level::Split]);
}

#[test]
fn code_that_runs_without_being_named_is_allowed_for() {
    let reads = "struct Me { int id = threadIdx.x; };
        KERNEL(looped) { Me me; OUT(0) = me.id; }
        KERNEL(fibers_with_a_barrier) { Me me; __syncthreads(); OUT(0) = me.id; }";
    let waits = "struct Scope { __device__ ~Scope() { __syncthreads(); } };
        KERNEL(fibers) { __shared__ int s[1024]; { Scope scope; s[TID] = TID; } OUT(0) = s[THREADS - 1]; }";
    let pointer = "__device__ void meet() { __syncthreads(); } __device__ void (*hook)() = meet;
        KERNEL(fibers) { __shared__ int s[1024]; s[TID] = TID; hook(); OUT(0) = s[THREADS - 1]; }";
    [reads, waits, pointer].into_iter().for_each(|source| check(source, &[Level::Split]));
}

#[test]
fn a_rewrite_that_the_compiler_rejects_gives_way_to_the_next() {
    let source =
        "struct Adder { int by; }; __device__ void operator<<(Adder a, int& x) { x += a.by; }
        KERNEL(looped) { int k = n; Adder{TID} << k; OUT(0) = k; }
        KERNEL(fibers_with_a_barrier) { __syncthreads(); OUT(0) = n; }";
    check(source, &[Level::Split, Level::Loop]);
}
