//! What the plain form holds of the process, and the one wait that it gives up on.
#![allow(unsafe_code)]

use std::ffi::CString;
use std::fs;
use std::sync::Barrier;

use offhand_core::driver::{LaunchRequest, RawFunction};
use offhand_core::{Compiled, Result};

use crate::Source;
use crate::kernel::{Launch, function, load};

fn compile(source: &str) -> Compiled {
    Source::new(source).compile_with(super::compiler().unwrap(), &["k"]).unwrap()
}

/// The kernel, in a module of its own that stays loaded.
fn open(Compiled { image, lowered_names, .. }: &Compiled) -> RawFunction {
    let symbol = CString::new(&*lowered_names[0]).unwrap();
    // SAFETY: our compiler made the image.
    unsafe { function(load(image).unwrap(), &symbol) }.unwrap().raw
}

/// Runs a kernel whose one parameter points to an int, and gives what it leaves there.
fn run(function: RawFunction, blocks: u32, threads: u32) -> Result<i32> {
    let mut value = 0;
    let request = LaunchRequest {
        function,
        grid: [blocks, 1, 1],
        block: [threads, 1, 1],
        shared_bytes: 4 * threads,
        arguments: &(&raw mut value as usize).to_ne_bytes(),
        offsets: &[0],
        ticket: 0,
        declared: None,
    };
    // SAFETY: these kernels touch only that int and their shared memory.
    unsafe { Launch::new(&request) }?.run().map(|()| value)
}

/// Has many threads `work` at once, and calls `measure` before any has exited.
fn on_threads<T>(count: usize, work: impl Fn() + Sync, measure: impl FnOnce() -> T) -> T {
    let barrier = Barrier::new(count + 1);
    std::thread::scope(|scope| {
        for _ in 0..count {
            scope.spawn(|| {
                barrier.wait();
                let outcome = std::panic::catch_unwind(std::panic::AssertUnwindSafe(&work));
                (barrier.wait(), barrier.wait(), outcome.unwrap())
            });
        }
        (0..2).for_each(|_| _ = barrier.wait());
        (measure(), barrier.wait()).0
    })
}

/// One test, since both halves measure the whole process.
#[test]
fn stacks_and_shared_memory_do_not_multiply_with_streams_and_modules() {
    let compiled = compile(
        "__global__ void k(int* x) {
            extern __shared__ int ones[];
            ones[threadIdx.x] = 1;
            __syncthreads();
            if (threadIdx.x == 0) atomicAdd(x, ones[blockDim.x - 1]);
        }",
    );
    let kernels = Vec::from_iter((0..100).map(|_| open(&compiled)));
    let resident_mib = || {
        let pages = fs::read_to_string("/proc/self/statm").unwrap();
        pages.split(' ').nth(1).unwrap().parse::<usize>().unwrap() / 256
    };
    let before = resident_mib();
    let each_once = || kernels.iter().for_each(|&it| assert_eq!(run(it, 1, 4).unwrap(), 1));
    let after = on_threads(32, each_once, resident_mib);
    assert!(after < before + 100, "{before} MiB became {after}");

    let mappings = || fs::read_to_string("/proc/self/maps").unwrap().lines().count();
    let left = on_threads(40, || assert_eq!(run(kernels[0], 8, 1024).unwrap(), 8), mappings);
    assert!(left < 30_000, "{left} mappings are left");
}

#[test]
fn a_block_that_waits_for_a_later_one_is_refused_by_naming_clang() {
    for waits in ["atomicAdd(x, 0) < gridDim.x", "__syncthreads_or(*(volatile int*)x < gridDim.x)"]
    {
        let source = format!("__global__ void k(int* x) {{ atomicAdd(x, 1); while ({waits}); }}");
        let error = run(open(&compile(&source)), 5000, 1).unwrap_err();
        assert!(error.message().contains("needs clang"), "{error}");
    }
}
