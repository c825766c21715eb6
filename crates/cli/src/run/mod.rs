//! `offhand run`.
#![allow(unsafe_code)]

mod argument;
mod array;
mod check;
mod crash;
mod number;
mod source;

use std::collections::HashSet;
use std::ffi::OsString;
use std::path::PathBuf;

use anyhow::{Context, Result, bail, ensure};
use offhand::{
    Args, BackendKind, Device, DeviceId, Image, Kernel, Launch, Null, Parameter, Passing, Stream,
    Type, Untyped,
};
use rayon::prelude::*;

use self::argument::Argument;
pub use self::argument::shield_negative;
use self::array::Array;
use self::crash::Watched;
use crate::DeviceChoice;
use crate::npy::{Dtype, Layout, Output};

const IMAGE_ENDINGS: [&str; 6] = ["ptx", "cubin", "fatbin", "hsaco", "co", "hipfb"];

const ARGUMENTS: &str = "\
Each ARG is one of:
  42, -1.5e-3, true       a number, typed by the kernel's signature; 1,2 for a float2
  2:float32               the same, where an image does not give the type
  null                    a null pointer
  in:X.npy                an array that is loaded
  out:Y.npy:SHAPE[:TYPE]  an array of zeros, such as 4x5, that is saved
  inout:X.npy:RESULT.npy  an array that is loaded, then saved

Example:
  offhand run saxpy.cu saxpy --grid 4 --block 256 2.5 in:x.npy inout:y.npy:result.npy 1000";

#[derive(clap::Args)]
#[command(after_help = ARGUMENTS)]
pub struct Options {
    /// CUDA or HIP C++, or an image: .ptx, .cubin, .fatbin, .hsaco, .co or .hipfb
    file: PathBuf,
    /// Its name in C++, such as saxpy, 'blas::scale<float, 4>' or the overload 'blur(float*, int)'
    kernel: String,
    /// The number of blocks
    #[arg(long, value_name = "X[,Y[,Z]]", value_parser = extent)]
    grid: [u32; 3],
    /// The number of threads in a block
    #[arg(long, value_name = "X[,Y[,Z]]", value_parser = extent)]
    block: [u32; 3],
    /// Dynamic shared memory for each block
    #[arg(long, value_name = "BYTES", default_value_t = 0)]
    shared: usize,
    /// Run all the blocks at once, as grid.sync() needs
    #[arg(long)]
    cooperative: bool,
    /// Group the blocks in clusters, on NVIDIA
    #[arg(long, value_name = "X[,Y[,Z]]", value_parser = extent)]
    cluster: Option<[u32; 3]>,
    /// Also print what the kernel takes of the device, and how many such blocks run at once
    #[arg(long)]
    occupancy: bool,
    #[command(flatten)]
    device: DeviceChoice,
    /// Run on the host in checking mode, which finds races, unwritten values and stray accesses
    #[arg(long)]
    check: bool,
    /// Print what --check finds as JSON
    #[arg(long, requires = "check")]
    json: bool,
    #[command(flatten)]
    source: source::Options,
    /// The kernel's arguments
    #[arg(value_name = "ARG")]
    arguments: Vec<OsString>,
}

fn extent(text: &str) -> Result<[u32; 3]> {
    let mut extent = [1; 3];
    for (axis, size) in text.split(',').enumerate() {
        *extent.get_mut(axis).context("there are three axes at most")? = size.trim().parse()?;
    }
    Ok(extent)
}

/// An argument that is ready for its parameter.
enum Value {
    Bytes(Vec<u8>),
    Null,
    Array(Array, Option<Output>),
}

pub fn report(options: &Options) -> Result<String> {
    if options.check { check::report(options.json, || run(options)) } else { run(options) }
}

fn run(options: &Options) -> Result<String> {
    // Files come first, so that a mistake in one costs neither a driver's start nor a compile.
    let arguments = options.arguments.iter().map(|text| Argument::open(text));
    let arguments = arguments.collect::<Result<Vec<_>>>()?;
    let mut files = HashSet::new();
    for file in arguments.iter().filter_map(|argument| argument.output()?.file.as_ref()) {
        ensure!(files.insert(file), "two arguments would be saved as {}", file.display());
    }

    let device =
        if options.check { checking(&options.device) } else { Ok(options.device.open()?) }?;
    let (kernel, stream) = (compile(&device, options)?, device.stream()?);
    let (wanted, given) = (kernel.parameters().len(), arguments.len());
    ensure!(wanted == given, "{kernel} takes {wanted} arguments, and was given {given}");
    let values = arguments.into_iter().zip(kernel.parameters()).enumerate();
    let values = values.map(|(index, (argument, parameter))| {
        let mut taken = parameter.clone();
        // An image may not mark its pointers. The launch refuses one where it marks a value.
        let is_number = matches!(argument, Argument::Number(_));
        if options.is_image() && !is_number && parameter.bytes() == size_of::<usize>() {
            (taken.passing, taken.element) = (Passing::MutPointer, Type::Opaque);
        }
        bind(&stream, argument, &taken).with_context(|| {
            let (name, text) = (kernel.name(), options.arguments[index].to_string_lossy());
            format!("argument {index} of {name} is {parameter}, and cannot be {}", text.trim())
        })
    });
    let mut values = values.collect::<Result<Vec<_>>>()?;

    let launch = Launch::new(options.grid, options.block).shared_bytes(options.shared);
    let launch = options.cluster.into_iter().fold(launch, Launch::cluster);
    let launch = if options.cooperative { launch.cooperative() } else { launch };
    kernel.prepare(launch)?;
    let occupancy = options.occupancy.then(|| occupancy(&kernel, options)).transpose()?;
    let watched =
        values.iter().zip(&options.arguments).enumerate().filter_map(|(index, (value, text))| {
            let Value::Array(array, _) = value else { return None };
            Some(Watched::new(
                array.fence()?.clone(),
                &format!("argument {index}, {}", text.display()),
            ))
        });
    let watched = watched.collect();
    let mut run = || timed_launch(&stream, &kernel, launch, &mut values);
    let is_host = device.id().backend == BackendKind::Host;
    // SAFETY: `values` holds the arrays, and the launch is waited for.
    let seconds = if is_host { unsafe { crash::explained(watched, run) } } else { run() }?;
    save(&stream, &values)?;
    let form = if is_host { format!(" ({})", kernel.form()) } else { String::new() };
    let (time, occupancy) = (crate::time(seconds), occupancy.unwrap_or_default());
    Ok(format!("{} on {}: {time}{form}{occupancy}", kernel.name(), device.id()))
}

/// A line that follows the time.
fn occupancy(kernel: &Kernel, options: &Options) -> Result<String> {
    let threads = options.block.into_iter().fold(1, u32::saturating_mul);
    let blocks = kernel.resident_blocks(threads, options.shared)?;
    let registers =
        kernel.registers().map(|it| format!(", {it} registers a thread")).unwrap_or_default();
    let shared = kernel.static_shared_bytes();
    Ok(format!("\n{blocks} blocks at once, {shared} bytes of static shared memory{registers}"))
}

fn checking(choice: &DeviceChoice) -> Result<Device> {
    let id: DeviceId = choice.device.as_deref().unwrap_or("host").parse()?;
    ensure!(id.backend == BackendKind::Host, "--check runs on the host, and not on {id}");
    // SAFETY: no other thread has started.
    unsafe { std::env::set_var("OFFHAND_CHECK", "1") };
    Ok(offhand::device(&id.to_string())?)
}

impl Options {
    fn is_image(&self) -> bool {
        let ending = self.file.extension().unwrap_or_default();
        IMAGE_ENDINGS.iter().any(|known| ending.eq_ignore_ascii_case(known))
    }
}

fn compile(device: &Device, options: &Options) -> Result<Kernel> {
    if options.is_image() {
        let has_options = options.source != source::Options::default();
        ensure!(
            !has_options,
            "-D, -I and the compiler's options do nothing for an image, which is compiled already"
        );
        // SAFETY: the user vouches for their image.
        return Ok(unsafe { device.load(&Image::read(&options.file)?) }?.kernel(&options.kernel)?);
    }
    let source = options.source.read(&options.file)?;
    Ok(device.compile(source)?.kernel(&options.kernel)?)
}

fn bind(stream: &Stream, argument: Argument, parameter: &Parameter) -> Result<Value> {
    Ok(match (argument, parameter.passing) {
        (Argument::Number(text), Passing::Value) => Value::Bytes(number::parse(&text, parameter)?),
        (Argument::Load(input, None), Passing::Value) => {
            input.layout.check_is(parameter)?;
            let mut bytes = vec![0; parameter.bytes()];
            input.convert(&mut bytes);
            Value::Bytes(bytes)
        }
        (_, Passing::Value) => bail!("it is not a pointer; give a number"),
        (Argument::Number(_), _) => bail!("a pointer takes in:, out:, inout: or null"),
        (Argument::Null, _) => Value::Null,
        (Argument::Zeros { .. } | Argument::Load(_, Some(_)), Passing::ConstPointer) => {
            bail!("the kernel cannot write through it; use in:")
        }
        (Argument::Load(input, output), _) => {
            input.layout.check_fits(parameter)?;
            let is_written = output.is_some();
            Value::Array(Array::load(stream, input, is_written, parameter.alignment)?, output)
        }
        (Argument::Zeros { output, shape, dtype }, _) => {
            let dtype = dtype.map_or_else(|| Dtype::of_parameter(parameter), Ok)?;
            let layout = Layout::new(dtype, shape)?;
            layout.check_fits(parameter)?;
            Value::Array(Array::zeros(stream, layout, parameter.alignment)?, Some(output))
        }
    })
}

fn timed_launch(
    stream: &Stream,
    kernel: &Kernel,
    launch: Launch,
    values: &mut [Value],
) -> Result<f64> {
    let mut args = Args::new();
    for value in values {
        match value {
            Value::Bytes(bytes) => args.push_bytes(bytes),
            Value::Null => args.push(Null),
            Value::Array(array, _) => args.push(Untyped(array.view_mut())),
        };
    }
    let start = stream.record_timed()?;
    // SAFETY: the user vouches for their kernel, and no slice of its arrays is alive.
    unsafe { stream.launch(kernel, launch, args)? };
    Ok(stream.record_timed()?.elapsed_since(&start)?.as_secs_f64())
}

/// No file is replaced until all are written.
fn save(stream: &Stream, values: &[Value]) -> Result<()> {
    let outputs = values.iter().filter_map(|value| match value {
        Value::Array(array, output) => Some((array, output.as_ref()?)),
        _ => None,
    });
    let written = outputs
        .collect::<Vec<_>>()
        .into_par_iter()
        .map(|(array, output)| output.write(&array.layout, |file| array.write_to(stream, file)));
    Output::commit(written.collect::<Result<_>>()?)
}
