//! Runs a kernel in both forms, on memory that has nothing around it.

use std::ffi::CString;
use std::ptr::null_mut;

use offhand_core::driver::{LaunchRequest, RawModule};
use offhand_core::{Compiler, Result};
use offhand_host::Source;
use offhand_host::kernel::{self, Launch};

use crate::writer::Kernel;

const PRELUDE: &str = include_str!("prelude.cu");
const INPUT_BYTES: usize = 16 << 10;
const REGION_WORDS: usize = 25_000;
/// A multiple of any page size, and more than a vector reaches.
const FENCE_BYTES: usize = 1 << 20;

/// Kernels in one form.
pub struct Module(RawModule);

impl Module {
    pub fn new(compiler: &dyn Compiler, kernels: &[&Kernel]) -> Result<Self> {
        let text = String::from_iter(kernels.iter().map(|kernel| kernel.text()));
        let names = Vec::from_iter(kernels.iter().map(|kernel| kernel.name()));
        let names = Vec::from_iter(names.iter().map(String::as_str));
        let compiled = Source::new(format!("{PRELUDE}{text}")).compile_with(compiler, &names)?;
        // SAFETY: one of the host's compilers made it.
        unsafe { kernel::load(&compiled.image) }.map(Self)
    }

    fn run(
        &self,
        kernel: &Kernel,
        block: [u32; 3],
        input: &Input,
        [n, m]: [u32; 2],
    ) -> Result<Vec<u32>> {
        // It is aligned for the widest access.
        let mut output = vec![0u128; kernel.regions * REGION_WORDS / 4];
        let pointers =
            [input.start(), output.as_mut_ptr().cast()].map(|it| (it as usize).to_ne_bytes());
        let arguments = [pointers.concat(), [n, m].map(u32::to_ne_bytes).concat()].concat();
        let name = CString::new(kernel.name()).unwrap();
        // SAFETY: the module is loaded, and the kernel stays within its input and its regions.
        unsafe {
            let request = LaunchRequest {
                function: kernel::function(self.0, &name)?.raw,
                grid: kernel.grid,
                block,
                shared_bytes: 0,
                arguments: &arguments,
                offsets: &[0, 8, 16, 20],
                ticket: 0,
                declared: None,
            };
            Launch::new(&request)?.run()?;
        }
        Ok(offhand_host::bytemuck::cast_slice(&output).to_vec())
    }
}

impl Drop for Module {
    fn drop(&mut self) {
        // SAFETY: no launch outlives `run`.
        unsafe { kernel::unload(self.0) }.unwrap();
    }
}

/// Random bytes. A read past either end stops the process.
struct Input(*mut libc::c_void);

impl Input {
    fn new(random: &mut fastrand::Rng) -> Self {
        let (bytes, flags) =
            (2 * FENCE_BYTES + INPUT_BYTES, libc::MAP_PRIVATE | libc::MAP_ANONYMOUS);
        // SAFETY: the mapping is new, and only the part that is made writable is filled.
        unsafe {
            let input = Self(libc::mmap(null_mut(), bytes, libc::PROT_NONE, flags, -1, 0));
            assert_ne!(input.0, libc::MAP_FAILED);
            let access = libc::PROT_READ | libc::PROT_WRITE;
            assert_eq!(libc::mprotect(input.start().cast(), INPUT_BYTES, access), 0);
            random.fill(std::slice::from_raw_parts_mut(input.start(), INPUT_BYTES));
            input
        }
    }

    fn start(&self) -> *mut u8 {
        self.0.cast::<u8>().wrapping_add(FENCE_BYTES)
    }
}

impl Drop for Input {
    fn drop(&mut self) {
        // SAFETY: this is the mapping's one owner.
        unsafe { libc::munmap(self.0, 2 * FENCE_BYTES + INPUT_BYTES) };
    }
}

/// Says how the forms first differ, or how one failed.
pub fn compare(kernel: &Kernel, [warp, plain]: &[Module; 2]) -> Result<(), String> {
    let mut random = fastrand::Rng::with_seed(!kernel.seed);
    let input = Input::new(&mut random);
    // Guesses hold for round numbers, and fail for odd ones and near where a type wraps.
    let arguments = [
        [64 << random.u32(..6), 32 * random.u32(..8)],
        [random.u32(1..100), random.u32(..100)],
        [random.u32(1..4096), (random.u32(..2) << 31).wrapping_sub(random.u32(..100))],
    ];
    for (&block, [n, m]) in kernel.blocks.iter().flat_map(|it| arguments.map(|each| (it, each))) {
        let launch = format!("grid {:?}, block {block:?}, n {n}, m {m}", kernel.grid);
        let run = |module: &Module, form| {
            let result = module.run(kernel, block, &input, [n, m]);
            result.map_err(|error| format!("the {form} form failed: {launch}: {error}"))
        };
        let (expected, found) = (run(plain, "plain")?, run(warp, "warp")?);
        if found != expected {
            let wrong = Vec::from_iter((0..found.len()).filter(|&i| found[i] != expected[i]));
            let (first, count) = (wrong[0], wrong.len());
            let (region, word) = (first / REGION_WORDS, first % REGION_WORDS);
            return Err(format!(
                "the forms differ: {launch}: in {count} words, from word {word} of region {region}, \
                 which is {:#x} in the warp form and {:#x} in the plain one",
                found[first], expected[first]
            ));
        }
    }
    Ok(())
}
