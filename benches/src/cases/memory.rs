//! Allocation, and looking up pointers.
#![allow(unsafe_code)]

use std::collections::BTreeMap;
use std::hint::black_box;
use std::sync::{Barrier, RwLock};
use std::thread;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use offhand::{Buffer, Stream};

use crate::heap;
use crate::race::{Outcome, Race, SelfTimed, Unit, Work};
use crate::suite::{Bench, Suite};

/// The size of the buffers that are kept alive in their thousands.
const SMALL_BYTES: usize = 256;

pub fn register(suite: &mut Suite) {
    // First, while the tables are empty and their growth can be seen.
    suite.limited("footprint/bookkeeping per buffer", 256.0, bookkeeping);
    suite.case("memory/uninit and drop 256 B", 5.0, |bench| uninit(bench, 256));
    let bytes = suite.draw(1, 16 << 20) | 1;
    suite.case(format!("memory/uninit and drop, drawn {bytes} B"), None, move |b| uninit(b, bytes));
    suite.case("memory/allocate, touch and drop 64 MiB", 10.0, |bench| touch(bench, 64 << 20));
    for (name, live) in [("10k", 10_000), ("30k", 30_000), ("1M", 1_000_000)] {
        suite.case(format!("memory/pointer_info among {name}"), 2.0, move |b| look_up(b, live));
    }
    suite.case("scaling/pointer_info on every core", 1.0, look_up_on_every_core);
}

/// Device memory that the case writes before it reads, or never reads.
#[inline]
pub fn scratch(stream: &Stream, bytes: usize) -> Result<Buffer<u8>> {
    // SAFETY: no case reads what it has not written.
    Ok(unsafe { stream.uninit(bytes) }?)
}

/// Many small live buffers.
pub fn crowd(stream: &Stream, count: usize) -> Result<Vec<Buffer<u8>>> {
    (0..count).map(|_| scratch(stream, SMALL_BYTES)).collect()
}

fn uninit(bench: &Bench, bytes: usize) -> Result<Outcome> {
    let stream = bench.host.stream()?;
    let before = bench.host.memory_stats().live_bytes;
    let outcome = Race::new(bench, || scratch(&stream, bytes).map(|it| drop(black_box(it))))
        .pocl(|pocl| Ok(move || pocl.uninit(bytes).map(drop)))?
        .run()?;
    ensure!(bench.host.memory_stats().live_bytes <= before, "dropped buffers are still live");
    ensure!(scratch(&stream, bytes)?.len() == bytes, "the buffer has the wrong size");
    Ok(outcome)
}

/// Both sides write a byte to each page, with their own strided copy.
fn touch(bench: &Bench, bytes: usize) -> Result<Outcome> {
    const PAGE: usize = 4096;
    let (stream, pages) = (bench.host.stream()?, bench.size(bytes) / PAGE);
    let marks = super::pattern(pages);
    let source = stream.upload(&marks)?.into_shape([pages, 1])?;
    let touched = || {
        let mut buffer = scratch(&stream, pages * PAGE)?.into_shape([pages, PAGE])?;
        bench.host.copy(&source, buffer.slice_mut((.., ..1))?)?;
        anyhow::Ok(buffer)
    };
    ensure!(stream.download(touched()?.slice((.., ..1))?)? == marks, "a page was not touched");
    Race::new(bench, || touched().map(drop))
        .pocl(|pocl| {
            let source = pocl.uninit(pages)?;
            pocl.write(&marks, &source, 0)?;
            Ok(move || {
                let buffer = pocl.uninit(pages * PAGE)?;
                pocl.copy_box((&source, [0, 1]), (&buffer, [0, PAGE]), [1, pages, 1])?;
                pocl.finish()
            })
        })?
        .run()
}

/// Interior addresses in a random order, each with its buffer's base.
pub fn probes(buffers: &[Buffer<u8>]) -> Vec<(usize, usize)> {
    let probe = |_| {
        let buffer = &buffers[fastrand::usize(..buffers.len())];
        (buffer.as_ptr().addr() + fastrand::usize(..buffer.len()), buffer.as_ptr().addr())
    };
    // Enough that a sample does not meet the same address twice and find it cached.
    (0..(buffers.len() * 4).min(1 << 20)).map(probe).collect()
}

/// The work of checking the next probe's base.
pub fn asking(
    probes: &[(usize, usize)],
    base_of: impl Fn(usize) -> Option<usize>,
) -> impl FnMut() -> Result<()> {
    let mut probes = probes.iter().cycle().skip(fastrand::usize(..probes.len()));
    probes.next();
    move || {
        let &(address, base) = probes.next().context("there are no probes")?;
        ensure!(base_of(address) == Some(base), "{address:#x} is not placed at {base:#x}");
        Ok(())
    }
}

pub fn our_base(address: usize) -> Option<usize> {
    black_box(&offhand::pointer_info(address as *const u8)).as_ref().map(|info| info.base)
}

fn look_up(bench: &Bench, live: usize) -> Result<Outcome> {
    let buffers = crowd(&bench.host.stream()?, bench.size(live * SMALL_BYTES) / SMALL_BYTES)?;
    let probes = probes(&buffers);
    let record =
        |buffer: &Buffer<u8>| offhand::pointer_info(buffer.as_ptr()).map(|info| (info.base, info));
    let map = RwLock::new(buffers.iter().filter_map(record).collect::<BTreeMap<_, _>>());
    let map_base = |address| {
        let map = map.read().ok()?;
        let (&base, info) = map.range(..=address).next_back()?;
        black_box(&(address - base < info.size).then(|| info.clone()))
            .as_ref()
            .map(|info| info.base)
    };
    Race::new(bench, asking(&probes, our_base))
        .peer("RwLock<BTreeMap>", asking(&probes, map_base))
        .run()
}

fn look_up_on_every_core(bench: &Bench) -> Result<Outcome> {
    let buffers = crowd(&bench.host.stream()?, 10_000)?;
    let probes = &probes(&buffers);
    let on = |threads: u32| {
        SelfTimed(move |count| {
            let ready = Barrier::new(threads as usize);
            let ask = || {
                let mut work = asking(probes, our_base);
                ready.wait();
                work.repeat(count)
            };
            thread::scope(|scope| {
                let askers: Vec<_> = (0..threads).map(|_| scope.spawn(ask)).collect();
                let times =
                    askers.into_iter().map(|asker| asker.join().expect("an asker panicked"));
                Ok(times.sum::<Result<Duration>>()? / threads)
            })
        })
    };
    Race::new(bench, on(bench.host.info().compute_units)).peer("one core", on(1)).run()
}

/// The heap that the runtime takes for each live buffer, and the handle that the program holds.
fn bookkeeping(bench: &Bench) -> Result<Outcome> {
    const LIVE: usize = 100_000;
    let stream = bench.host.stream()?;
    let (buffers, bytes) = heap::growth(|| {
        let mut buffers = Vec::with_capacity(LIVE);
        (0..LIVE).try_for_each(|_| scratch(&stream, SMALL_BYTES).map(|it| buffers.push(it)))?;
        anyhow::Ok(buffers)
    });
    asking(&probes(&buffers?), our_base).repeat(1000)?;
    Ok(Outcome { unit: Unit::Bytes, ours: Some(bytes as f64 / LIVE as f64), ..Outcome::default() })
}
