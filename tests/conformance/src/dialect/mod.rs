//! The language that kernels are written in. Each expected value is computed here, in Rust.
#![expect(clippy::undocumented_unsafe_blocks, reason = "each kernel stays inside its arguments")]

mod atomics;
mod files;
mod groups;
mod intrinsics;
mod language;
mod libcudacxx;
mod math;
mod narrow;
mod random;
#[cfg(feature = "real")]
pub mod real;
mod rounding;
mod tensor;
mod warps;

use std::fmt::{Debug, Write};

use bytemuck::Pod;
use offhand::{BackendKind, Device, ErrorKind, Kernel, Launch, Source, VendorHeaders};

use crate::harness::{Outcome, refused};

fn compile(device: &Device, source: impl Into<Source>, name: &str) -> Outcome<Kernel> {
    let source = source.into();
    #[cfg(feature = "real")]
    real::assert_accepted(&source, name);
    Ok(device.compile(source)?.kernel(name)?)
}

/// Asserts that the kernel `k` does not compile, and that the error gives `cause`. Or else that it
/// does compile, where the vendor's compiler or headers have what Offhand's lack.
fn assert_refused(device: &Device, source: &str, cause: &str) -> Outcome {
    #[cfg(feature = "real")]
    real::assert_refused(&source.into(), cause);
    let result = device.compile(source)?.kernel("k");
    let is_real = std::env::var_os("OFFHAND_FAKE_LIBRARIES").is_none();
    let is_nvidia = is_real && device.id().backend == BackendKind::Cuda;
    if is_nvidia && nvidia_has(cause, device.vendor_headers()?.as_ref()) {
        return Ok(result.map(drop)?);
    }
    let log = refused(result, ErrorKind::Compile);
    assert!(log.contains(cause), "{log}");
    Ok(())
}

/// Whether NVRTC, with these headers, has the feature whose refusal gives `cause`.
fn nvidia_has(cause: &str, headers: Option<&VendorHeaders>) -> bool {
    let folders = headers.iter().flat_map(|it| &it.folders);
    let has = |header| folders.clone().any(|folder| folder.join(header).is_file());
    match cause {
        _ if cause.contains("at most 32") => has("cooperative_groups.h") && has("cuda/std/utility"),
        _ => ["NVIDIA", "textures", "clusters"].iter().any(|word| cause.contains(word)),
    }
}

/// Runs the kernel `k`, whose one argument starts as `values`, and gives what it leaves there.
fn run<T: Pod>(
    device: &Device,
    source: impl Into<Source>,
    launch: Launch,
    values: &[T],
) -> Outcome<Vec<T>> {
    let (kernel, stream) = (compile(device, source, "k")?, device.stream()?);
    let mut buffer = stream.upload(values)?;
    unsafe { stream.launch(&kernel, launch, (&mut buffer,))? };
    Ok(stream.download(&buffer)?)
}

/// Expressions that one kernel evaluates for every input, each with the value that it should have.
struct Table<'a, I, O> {
    expressions: Vec<String>,
    expectations: Vec<Box<dyn Fn(I) -> O + 'a>>,
}

impl<'a, I: Pod + Debug, O: Debug> Table<'a, I, O> {
    fn new() -> Self {
        Self { expressions: Vec::new(), expectations: Vec::new() }
    }

    fn add(&mut self, expression: impl Into<String>, expected: impl Fn(I) -> O + 'a) {
        self.expressions.push(expression.into());
        self.expectations.push(Box::new(expected));
    }

    /// `head` includes headers and defines the types `In` and `Out`. `setup` makes variables of
    /// the input `in`. Thread `i` of `launch` takes input `i`.
    fn check_with<R: Pod + Debug>(
        &self,
        device: &Device,
        (head, setup): (&str, &str),
        (launch, inputs): (Launch, &[I]),
        agrees: impl Fn(R, &O) -> bool,
    ) -> Outcome {
        let mut source = format!(
            "{head}\n__global__ void k(const void* inputs, void* outputs, int count) {{
               int i = (blockIdx.x * blockDim.y + threadIdx.y) * blockDim.x + threadIdx.x;
               if (i >= count) return;
               const In* in = (const In*)((const char*)inputs + i * {});
               Out* out = (Out*)outputs + i * {};\n{setup}\n",
            size_of::<I>(),
            self.expressions.len(),
        );
        self.expressions.iter().try_for_each(|it| writeln!(source, "*out++ = Out({it});"))?;
        let (kernel, stream) = (compile(device, source + "}", "k")?, device.stream()?);
        let mut outputs = stream.zeros::<R, 1>(inputs.len() * self.expressions.len())?;
        let arguments = (&stream.upload(inputs)?, &mut outputs, inputs.len() as i32);
        unsafe { stream.launch(&kernel, launch, arguments)? };

        let (outputs, mut faults) = (stream.download(&outputs)?, String::new());
        for (column, (text, expected)) in
            self.expressions.iter().zip(&self.expectations).enumerate()
        {
            let found = outputs[column..].iter().step_by(self.expressions.len());
            let mut rows =
                inputs.iter().zip(found).map(|(&input, &found)| (input, found, expected(input)));
            if let Some((input, found, expected)) = rows.find(|row| !agrees(row.1, &row.2)) {
                writeln!(faults, "{text} of {input:?} is {found:?}, not {expected:?}")?;
            }
        }
        assert!(faults.is_empty(), "{faults}");
        Ok(())
    }

    fn check<R: Pod + Debug>(
        &self,
        device: &Device,
        texts: (&str, &str),
        inputs: &[I],
        agrees: impl Fn(R, &O) -> bool,
    ) -> Outcome {
        let launch = Launch::new(inputs.len().div_ceil(64) as u32, 64);
        self.check_with(device, texts, (launch, inputs), agrees)
    }
}

fn equal<T: PartialEq>(found: T, expected: &T) -> bool {
    found == *expected
}

/// Tells the zeros apart, and takes one NaN for another.
fn identical(found: f64, expected: &f64) -> bool {
    found.to_bits() == expected.to_bits() || (found.is_nan() && expected.is_nan())
}

/// Every pair of `edges`, and then `count` rows of other values.
fn triples<T: Copy>(
    edges: &[T],
    count: usize,
    random: impl Fn(&mut fastrand::Rng) -> T,
) -> Vec<[T; 3]> {
    let mut rng = fastrand::Rng::with_seed(5);
    let mut rows = Vec::new();
    for &a in edges {
        rows.extend(edges.iter().map(|&b| [a, b, edges[rng.usize(..edges.len())]]));
    }
    rows.extend((0..count).map(|_| [(); 3].map(|()| random(&mut rng))));
    rows
}
