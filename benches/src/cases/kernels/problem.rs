//! A kernel's data, geometry and right answer, and the same problem set up for each contender.

use std::cell::RefCell;

use anyhow::{Result, ensure};
use offhand::bytemuck::{cast_slice, pod_read_unaligned};
use offhand::{Args, Buffer, Device, Launch, Pod, Stream, Untyped};

use crate::peers::opencl::{OpenCl, Runtime};
use crate::peers::openmp;
use crate::race::{Outcome, Race, SelfTimed, Work};
use crate::suite::Bench;

/// `len` floats from `least` up to `most`, the same in every run.
pub fn floats(len: usize, least: f32, most: f32) -> Vec<f32> {
    let mut random = fastrand::Rng::with_seed(len as u64 ^ u64::from(most.to_bits()));
    (0..len).map(|_| least + (most - least) * random.f32()).collect()
}

/// A kernel's parameters are its inputs, its one output, and then its sizes as `int`s.
#[derive(Default)]
pub struct Problem {
    pub inputs: Vec<Vec<u8>>,
    sizes: Vec<i32>,
    grid: [usize; 2],
    block: [usize; 2],
}

/// Gives the number of elements that it looked at, and a line for each wrong one.
type Compare = Box<dyn Fn(&[u8]) -> (usize, Vec<String>)>;

/// A problem, and what one run makes of an output of zeros.
pub struct Solved {
    pub problem: Problem,
    output_bytes: usize,
    compare: Compare,
    /// The share of the elements that may differ.
    excused: f64,
}

impl Problem {
    pub fn new(grid: [usize; 2], block: [usize; 2]) -> Self {
        Self { grid, block, ..Self::default() }
    }

    /// A thread for each of `len` items, in blocks of 256.
    pub fn line(len: usize) -> Self {
        Self::new([len.div_ceil(256), 1], [256, 1])
    }

    /// A thread for each cell, in blocks of 16 by 16.
    pub fn plane(rows: usize, columns: usize) -> Self {
        Self::new([columns.div_ceil(16), rows.div_ceil(16)], [16, 16])
    }

    pub fn input<T: Pod>(mut self, data: &[T]) -> Self {
        self.inputs.push(cast_slice(data).to_vec());
        self
    }

    pub fn sizes(self, sizes: &[usize]) -> Self {
        Self { sizes: sizes.iter().map(|&size| size as i32).collect(), ..self }
    }

    /// The output is `len` elements. Each may be off by `relative` of its value, plus `absolute`.
    pub fn gives<T: Pod + Into<f64>>(
        self,
        len: usize,
        [relative, absolute]: [f64; 2],
        expected: impl Fn(usize) -> T + 'static,
    ) -> Solved {
        let compare = move |output: &[u8]| {
            // A prime step samples the large results.
            let step = [(1 << 20, 1009), (1 << 12, 7)].iter().find(|(most, _)| len > *most);
            let sample = (0..len).step_by(step.map_or(1, |(_, step)| *step)).chain([len - 1]);
            let wrong = sample.clone().filter_map(|i| {
                let found: T = pod_read_unaligned(&output[i * size_of::<T>()..][..size_of::<T>()]);
                let (found, expected): (f64, f64) = (found.into(), expected(i).into());
                let is_near = (found - expected).abs() <= relative * expected.abs() + absolute;
                (!is_near).then(|| format!("element {i} is {found}, not {expected}"))
            });
            (sample.count(), wrong.collect())
        };
        self.solved(len * size_of::<T>(), Box::new(compare))
    }

    /// The output is `len` doubles, of which only the sum matters.
    pub fn adds_up_to(self, len: usize, expected: f64) -> Solved {
        let compare = move |output: &[u8]| {
            let found: f64 = output.chunks(8).map(pod_read_unaligned::<f64>).sum();
            let is_near = (found / expected - 1.0).abs() < 1e-10;
            (1, Vec::from_iter((!is_near).then(|| format!("the sum is {found}, not {expected}"))))
        };
        self.solved(8 * len, Box::new(compare))
    }

    fn solved(self, output_bytes: usize, compare: Compare) -> Solved {
        Solved { problem: self, output_bytes, compare, excused: 0.0 }
    }
}

/// A problem's data on the CPU device. All contenders work on these same pages, in turns.
pub struct Loaded<'a> {
    solved: &'a Solved,
    stream: Stream,
    inputs: Vec<Buffer<u8>>,
    output: RefCell<Buffer<u8>>,
}

impl Solved {
    /// Lets this share of the elements differ.
    pub fn but_for(self, excused: f64) -> Self {
        Self { excused, ..self }
    }

    pub fn check(&self, output: &[u8]) -> Result<()> {
        let (seen, wrong) = (self.compare)(output);
        let count = wrong.len();
        ensure!(
            count as f64 <= self.excused * seen as f64,
            "{count} of {seen} wrong: {}",
            wrong[0]
        );
        Ok(())
    }

    pub fn load<'a>(&'a self, bench: &'a Bench) -> Result<Loaded<'a>> {
        self.load_on(&bench.host)
    }

    pub fn load_on(&self, device: &Device) -> Result<Loaded<'_>> {
        let stream = device.stream()?;
        let inputs = self.problem.inputs.iter().map(|data| stream.upload(data));
        let inputs = inputs.collect::<Result<_, _>>()?;
        let output = stream.zeros::<u8, 1>(self.output_bytes)?.into();
        Ok(Loaded { solved: self, stream, inputs, output })
    }

    /// Races a kernel against the one of the same name on every OpenCL device.
    pub fn against_opencl(
        &self,
        bench: &Bench,
        [cuda, opencl]: [&str; 2],
        name: &str,
    ) -> Result<Outcome> {
        let (loaded, Problem { grid, block, .. }) = (self.load(bench)?, &self.problem);
        let race = Race::new(bench, loaded.offhand(cuda, name)?);
        race.opencl(Runtime::ALL, |peer| loaded.opencl(peer, opencl, name, [*grid, *block]))?.run()
    }
}

impl Loaded<'_> {
    /// Gives `work` back once it has made the right output from zeros.
    fn checked<W: Work>(&self, mut work: W) -> Result<W> {
        self.stream.fill(&mut *self.output.borrow_mut(), 0)?;
        self.stream.synchronize()?;
        work.repeat(1)?;
        self.solved.check(&self.stream.download(&*self.output.borrow())?)?;
        Ok(work)
    }

    /// The address and the size of each input, and then of the output.
    fn memory(&self) -> Vec<(*const u8, usize)> {
        let place = |buffer: &Buffer<u8>| (buffer.as_ptr(), buffer.len());
        self.inputs.iter().map(place).chain([place(&self.output.borrow())]).collect()
    }

    pub fn offhand(&self, source: &str, name: &str) -> Result<impl Work + use<'_>> {
        let Problem { sizes, grid, block, .. } = &self.solved.problem;
        let kernel = self.stream.device().compile(source)?.kernel(name)?;
        let launch = Launch::new(grid.map(|n| n as u32), block.map(|n| n as u32));
        self.checked(SelfTimed(move |count| {
            let mut output = self.output.borrow_mut();
            let mut arguments = Args::new();
            for input in &self.inputs {
                arguments.push(Untyped(input));
            }
            arguments.push(Untyped(&mut *output));
            for &size in sizes {
                arguments.push(size);
            }
            let mut run = || {
                // SAFETY: each kernel stays within the buffers that its problem gives it.
                unsafe { self.stream.launch(&kernel, launch, &mut arguments)? };
                Ok(self.stream.synchronize()?)
            };
            run.repeat(count)
        }))
    }

    pub fn opencl<'p>(
        &self,
        peer: &'p OpenCl,
        source: &str,
        name: &str,
        [grid, block]: [[usize; 2]; 2],
    ) -> Result<impl Work + use<'p>> {
        // SAFETY: the buffers outlive the race, whose contenders take turns and finish their work.
        let wrap = |(first, bytes)| unsafe { peer.wrap(first, bytes) };
        let buffers = self.memory().into_iter().map(wrap).collect::<Result<Vec<_>>>()?;
        let sizes = self.solved.problem.sizes.iter().map(|size| size.to_ne_bytes().to_vec());
        let values: Vec<_> = buffers.iter().map(|it| it.argument().to_vec()).chain(sizes).collect();
        let values: Vec<_> = values.iter().map(Vec::as_slice).collect();
        let kernel = peer.kernel(source, name, &values)?;
        let threads = [grid[0] * block[0], grid[1] * block[1]];
        self.checked(move || {
            let _alive = &buffers;
            // SAFETY: as for our kernel.
            unsafe { peer.launch(&kernel, threads, Some(block)) }.and_then(|()| peer.finish())
        })
    }

    pub fn openmp(&self, function: openmp::Loop) -> Result<impl Work + use<'_>> {
        let addresses: Vec<_> = self.memory().into_iter().map(|(first, _)| first).collect();
        let mut work = self.checked(move || {
            // SAFETY: as for our kernel.
            unsafe { function(addresses.as_ptr(), self.solved.problem.sizes.as_ptr()) };
            Ok(())
        })?;
        Ok(SelfTimed(move |count| work.repeat(count).inspect(|_| openmp::settle())))
    }
}
