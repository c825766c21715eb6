//! Large copies and fills, beside what the machine's memory can do.

use std::cell::RefCell;
use std::hint::black_box;
use std::thread;

use anyhow::{Result, ensure};
use offhand::{Buffer, MemoryKind};

use super::pattern;
use crate::race::{Outcome, Race};
use crate::suite::{Bench, Suite};

const BYTES: usize = 256 << 20;

pub fn register(suite: &mut Suite) {
    suite.case("bandwidth/copy 256 MiB, every core", 0.9, |bench| copy(bench, BYTES));
    let bytes = suite.draw(512 << 20, 1 << 30);
    suite.case(format!("bandwidth/copy drawn {bytes} B, every core"), 0.9, move |bench| {
        copy(bench, bytes)
    });
    suite.case("bandwidth/fill 256 MiB, every core", 0.9, fill);
}

pub fn cores(bench: &Bench) -> usize {
    bench.host.info().compute_units as usize
}

/// The peers get the same pages as Offhand, huge ones included.
pub fn shared(bench: &Bench, bytes: usize) -> Result<RefCell<Buffer<u8>>> {
    Ok(RefCell::new(bench.host.stream()?.zeros_in(MemoryKind::Pinned, bench.size(bytes))?))
}

/// Runs `work` on equal parts of the bytes, each on a thread, with the part's offset.
pub fn split(bytes: &mut [u8], threads: usize, work: impl Fn(usize, &mut [u8]) + Sync) {
    let (part, work) = (bytes.len().div_ceil(threads), &work);
    thread::scope(|scope| {
        let mut parts = bytes.chunks_mut(part).enumerate();
        let own = parts.next();
        for (index, bytes) in parts {
            scope.spawn(move || work(index * part, black_box(bytes)));
        }
        own.into_iter().for_each(|(_, bytes)| work(0, black_box(bytes)));
    });
}

fn copy(bench: &Bench, bytes: usize) -> Result<Outcome> {
    let threads = cores(bench);
    let (mut source, to) = (shared(bench, bytes)?.into_inner(), shared(bench, bytes)?);
    bench.host.copy(&pattern(source.len()), &mut source)?;
    let data = source.read()?;
    let memcpy = |at: usize, part: &mut [u8]| part.copy_from_slice(&data[at..][..part.len()]);
    Race::new(bench, || Ok(bench.host.copy(&source, &mut *to.borrow_mut())?))
        .peer(format!("memcpy x{threads}"), || {
            split(to.borrow_mut().write()?, threads, memcpy);
            Ok(())
        })
        .run_checked(|| {
            ensure!(to.borrow().read()? == data, "the copy is wrong");
            to.borrow_mut().write()?.fill(0);
            Ok(())
        })
}

fn fill(bench: &Bench) -> Result<Outcome> {
    let (stream, to, threads) = (bench.host.stream()?, shared(bench, BYTES)?, cores(bench));
    Race::new(bench, || {
        Ok(stream.fill(&mut *to.borrow_mut(), 7).and_then(|()| stream.synchronize())?)
    })
    .peer(format!("memset x{threads}"), || {
        split(to.borrow_mut().write()?, threads, |_, part| part.fill(7));
        Ok(())
    })
    .run_checked(|| {
        ensure!(to.borrow().read()?.chunks(4096).all(|it| it == [7; 4096]), "the fill is wrong");
        to.borrow_mut().write()?.fill(0);
        Ok(())
    })
}
