//! What a random program does.
//!
//! A thread holds a grid's lock while it queues work on it, as the borrow rules would make it. So
//! each grid sees its calls in one order, and the model follows that order.

use std::sync::{Mutex, RwLock};

use fastrand::Rng;
use offhand::{Device, ErrorKind, Event, Graph, MemoryKind, Stream, View};

use super::grid::{Grid, Part, shape_within};
use crate::work::{Mixer, fill_natively};

const GRIDS: usize = 7;
const STREAMS_PER_DEVICE: usize = 2;

type Outcome<T = ()> = Result<T, Box<dyn std::error::Error + Send + Sync>>;

/// What lasts from one program to the next, the pools' contents among it.
pub struct Machine {
    devices: Vec<(Device, Mixer)>,
}

struct Program<'a> {
    machine: &'a Machine,
    streams: Vec<Mutex<Stream>>,
    grids: Vec<RwLock<Grid>>,
    event: Mutex<Option<Event>>,
}

/// A graph that mixes one box into another, and the slots and ids of their grids.
struct Captured {
    graph: Graph,
    slots: [usize; 2],
    ids: [u64; 2],
    parts: [Part; 2],
}

fn replace(new: u32, _old: u32) -> u32 {
    new
}

impl Machine {
    pub fn new(devices: &[Device]) -> Self {
        for device in devices {
            device.peers().iter().for_each(|peer| device.enable_access(peer).unwrap());
        }
        Self { devices: devices.iter().map(|d| (d.clone(), Mixer::new(d).unwrap())).collect() }
    }

    fn mixer(&self, stream: &Stream) -> &Mixer {
        &self.devices.iter().find(|(device, _)| *device == stream.device()).unwrap().1
    }

    fn start(&self, random: &mut Rng) -> Outcome<Program<'_>> {
        let owners = self.devices.iter().flat_map(|(device, _)| [device; STREAMS_PER_DEVICE]);
        let streams = owners.map(|device| device.stream().map(Mutex::new));
        let streams = streams.collect::<Result<_, _>>()?;
        let mut program =
            Program { machine: self, streams, grids: Vec::new(), event: Mutex::default() };
        for _ in 0..GRIDS {
            program.grids.push(Grid::new(&program.stream(random), random)?.into());
        }
        Ok(program)
    }

    /// Ends the process in the middle of a program.
    pub fn run_and_exit(&self, seed: u64, most_steps: usize) -> Outcome {
        let (random, mut captured) = (&mut Rng::with_seed(seed), None);
        let program = self.start(random)?;
        (0..random.usize(..most_steps)).try_for_each(|_| program.step(&mut captured, random))?;
        // Half of the programs have dropped everything by then.
        random.bool().then(|| drop((program, captured)));
        std::process::exit(0)
    }

    pub fn run(&self, seed: u64, threads: u64, steps: usize) -> Outcome {
        let random = &mut Rng::with_seed(seed);
        let program = &self.start(random)?;
        std::thread::scope(|scope| {
            let start = |mut random: Rng| {
                scope.spawn(move || {
                    let mut captured = None;
                    (0..steps).try_for_each(|_| program.step(&mut captured, &mut random))
                })
            };
            let running: Vec<_> = (0..threads).map(|_| start(random.fork())).collect();
            running.into_iter().try_for_each(|thread| thread.join().unwrap())
        })?;
        program.grids.iter().try_for_each(|grid| {
            let grid = grid.read().unwrap();
            Ok(grid.compare(&grid.whole(), &program.stream(random).download(&grid.buffer)?)?)
        })
    }
}

impl Program<'_> {
    fn stream(&self, random: &mut Rng) -> Stream {
        self.streams[random.usize(..self.streams.len())].lock().unwrap().clone()
    }

    fn stream_on(&self, device: &Device, random: &mut Rng) -> Stream {
        std::iter::repeat_with(|| self.stream(random)).find(|s| s.device() == *device).unwrap()
    }

    fn with_pair(
        &self,
        [from, to]: [usize; 2],
        work: impl FnOnce(&Grid, &mut Grid) -> Outcome,
    ) -> Outcome {
        let (read, write) =
            (|| self.grids[from].read().unwrap(), || self.grids[to].write().unwrap());
        if from < to {
            work(&read(), &mut write())
        } else {
            let mut destination = write();
            work(&read(), &mut destination)
        }
    }

    fn step(&self, captured: &mut Option<Captured>, random: &mut Rng) -> Outcome {
        let from = random.usize(..GRIDS);
        let slots = [from, (from + random.usize(1..GRIDS)) % GRIDS];
        match random.u8(..100) {
            ..8 => *self.grids[from].write().unwrap() = Grid::new(&self.stream(random), random)?,
            8..28 => self.write(&mut self.grids[from].write().unwrap(), random)?,
            28..36 => self.read(&self.grids[from].read().unwrap(), random)?,
            36..58 => self.with_pair(slots, |from, to| self.copy(from, to, random))?,
            58..78 => self.with_pair(slots, |from, to| self.launch(from, to, random))?,
            78..82 => self.with_pair(slots, |from, to| {
                *captured = self.capture(slots, from, to, random)?.or(captured.take());
                Ok(())
            })?,
            82..90 => captured.iter().try_for_each(|captured| self.replay(captured, random))?,
            _ => self.disturb(random)?,
        }
        Ok(())
    }

    fn write(&self, grid: &mut Grid, random: &mut Rng) -> Outcome {
        let (stream, shape) = (self.stream(random), shape_within(grid, grid, random));
        let (mut part, first) = (grid.place(shape, random), random.u32(..1 << 31));
        let mut values: Vec<_> = (first..).take(shape[0] * shape[1]).collect();
        match random.u8(..6) {
            0 => stream.copy(View::from_slice(&values, shape)?, grid.view_mut(&part))?,
            1 => stream.device().copy(View::from_slice(&values, shape)?, grid.view_mut(&part))?,
            2 if grid.buffer.kind().is_host_accessible() => {
                part[0].end = part[0].start + 1;
                grid.view_mut(&part)
                    .index_axis_mut(0, 0)?
                    .write()?
                    .copy_from_slice(&values[..shape[1]]);
            }
            3 => {
                part[0].end = part[0].start + 1;
                values.fill(first);
                let stream = self.stream_on(&grid.buffer.device(), random);
                fill_natively(&stream, grid.view_mut(&part).index_axis_mut(0, 0)?, first)?;
            }
            _ => {
                values.fill(first);
                stream.fill(grid.view_mut(&part), first)?;
            }
        }
        grid.expect(&part, &values, replace);
        Ok(())
    }

    fn read(&self, grid: &Grid, random: &mut Rng) -> Outcome {
        let mut part = grid.place(shape_within(grid, grid, random), random);
        let found = if grid.buffer.kind().is_host_accessible() && random.bool() {
            part[0].end = part[0].start + 1;
            grid.view(&part).index_axis(0, 0)?.read()?.to_vec()
        } else {
            self.stream(random).download(grid.view(&part))?
        };
        Ok(grid.compare(&part, &found)?)
    }

    fn copy(&self, from: &Grid, to: &mut Grid, random: &mut Rng) -> Outcome {
        let (stream, [source, destination]) = (self.stream(random), parts(from, to, random));
        let (read, mut written) = (from.view(&source), to.view_mut(&destination));
        match random.u8(..8) {
            0 => stream.device().copy(read, written)?,
            1 => {
                let at = random.usize(..=source[0].len());
                let ((top, bottom), (upper, lower)) =
                    (read.split_at(at)?, written.split_at_mut(at)?);
                stream.copy_many([(top, upper), (bottom, lower)])?;
            }
            // Through a temporary, which is dropped while two streams still have work in it.
            2 | 3 => self.stream(random).copy(&stream.upload(read)?, written)?,
            _ => stream.copy(read, written)?,
        }
        to.expect(&destination, &from.expected(&source), replace);
        Ok(())
    }

    fn launch(&self, from: &Grid, to: &mut Grid, random: &mut Rng) -> Outcome {
        let stream = self.stream_on(&to.buffer.device(), random);
        let (mixer, [source, destination]) = (self.machine.mixer(&stream), parts(from, to, random));
        match mixer.mix(&stream, from.view(&source), to.view_mut(&destination)) {
            Err(error) if error.kind() == ErrorKind::Inaccessible => {
                assert!(!stream.device().can_access(&from.buffer.device()), "{error}");
                let near = stream.upload(from.view(&source))?;
                mixer.mix(&stream, near.view(), to.view_mut(&destination))?;
            }
            outcome => outcome?,
        }
        to.expect(&destination, &from.expected(&source), Mixer::model);
        Ok(())
    }

    fn capture(
        &self,
        slots: [usize; 2],
        from: &Grid,
        to: &mut Grid,
        random: &mut Rng,
    ) -> Outcome<Option<Captured>> {
        let device = to.buffer.device();
        if from.buffer.device() != device {
            return Ok(None);
        }
        let (parts, ids) = (parts(from, to, random), [from.id, to.id]);
        // Other threads' work on a stream that is being captured is refused.
        let beside = device.stream()?;
        let graph = device.stream()?.capture(|stream| {
            let temporary = beside.upload(from.view(&parts[0]))?;
            self.machine.mixer(stream).mix(stream, temporary.view(), to.view_mut(&parts[1]))
        })?;
        Ok(Some(Captured { graph, slots, ids, parts }))
    }

    fn replay(&self, captured: &Captured, random: &mut Rng) -> Outcome {
        let Captured { graph, slots, ids, parts: [source, destination] } = captured;
        self.with_pair(*slots, |from, to| {
            if [from.id, to.id] == *ids {
                // SAFETY: this thread has the locks of both grids.
                unsafe { self.stream_on(&graph.device(), random).replay(graph) }?;
                to.expect(destination, &from.expected(source), Mixer::model);
            }
            Ok(())
        })
    }

    /// Does something that changes no result.
    fn disturb(&self, random: &mut Rng) -> Outcome {
        let stream = self.stream(random);
        match random.u8(..14) {
            0 => stream.synchronize()?,
            1 => _ = stream.is_idle()?,
            2 => stream.device().trim()?,
            3 => *self.event.lock().unwrap() = Some(stream.record()?),
            4 => self.event.lock().unwrap().iter().try_for_each(|event| stream.wait(event))?,
            5 => {
                let mut slot = self.streams[random.usize(..self.streams.len())].lock().unwrap();
                *slot = slot.device().stream()?;
            }
            6 => drop(Mixer::new(&stream.device())?),
            7 => drop(stream.zeros_in::<u8, 1>(MemoryKind::Managed, 64)?),
            8 => drop(stream.upload(
                stream.device().register(vec![0u8; 64]).map_err(offhand::Error::from)?.view(),
            )?),
            // From now on its driver does its waiting. The host has no handle to give.
            9 => _ = stream.native(),
            // It lets other streams get ahead.
            _ => stream.host_task(|| (0..20).for_each(|_| std::thread::yield_now()))?,
        }
        Ok(())
    }
}

fn parts(from: &Grid, to: &Grid, random: &mut Rng) -> [Part; 2] {
    let shape = shape_within(from, to, random);
    [from.place(shape, random), to.place(shape, random)]
}
