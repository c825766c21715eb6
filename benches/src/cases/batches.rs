//! Many operations in one call, and awaiting, each beside the plain way to do the same.
#![allow(unsafe_code)]

use std::cell::RefCell;

use anyhow::{Result, ensure};
use futures_lite::future::block_on;
use offhand::{Buffer, Launch, MemoryKind, Stream};

use super::pattern;
use crate::race::{Outcome, Race};
use crate::suite::{Bench, Suite};

pub fn register(suite: &mut Suite) {
    for bytes in [100, 1573, 4096, suite.draw(16, 16 << 10)] {
        suite.case(format!("batch/copy_many of 4096 x {bytes} B"), 0.9, move |b| pages(b, bytes));
    }
    suite.case("batch/a launch in a replay of 100", None, replay);
    suite.case("async/await a 1 MiB fill", 0.9, awaited);
}

/// Scatters pages in a shuffled order.
fn pages(bench: &Bench, page: usize) -> Result<Outcome> {
    let (stream, data) = (bench.host.stream()?, pattern(4096 * page));
    let pinned = || stream.zeros_in(MemoryKind::Pinned, data.len());
    let (mut source, to): (Buffer<u8>, RefCell<Buffer<u8>>) = (pinned()?, pinned()?.into());
    stream.copy(&data, &mut source)?;
    let mut order: Vec<_> = (0..4096).map(|index| index * page..(index + 1) * page).collect();
    fastrand::Rng::with_seed(1).shuffle(&mut order);
    let expected: Vec<_> = order.iter().flat_map(|page| &data[page.clone()]).copied().collect();

    let ours = || {
        let mut to = to.borrow_mut();
        let places = to.slices_mut((0..4096).map(|index| index * page..(index + 1) * page))?;
        stream.copy_many(source.slices(&order)?.into_iter().zip(places))?;
        Ok(stream.synchronize()?)
    };
    let memcpy = || {
        let (source, mut to) = (source.read()?, to.borrow_mut());
        let pairs = order.iter().zip(to.write()?.chunks_mut(page));
        pairs.for_each(|(page, to)| to.copy_from_slice(&source[page.clone()]));
        Ok(())
    };
    Race::new(bench, ours).peer("a loop of memcpy", memcpy).run_checked(|| {
        ensure!(to.borrow().read()? == expected, "the copy is wrong");
        to.borrow_mut().write()?.fill(0);
        Ok(())
    })
}

fn replay(bench: &Bench) -> Result<Outcome> {
    let step = bench.host.compile("__global__ void step(int* x) { ++*x; }")?.kernel("step")?;
    let stream = bench.host.stream()?;
    let count = RefCell::new(stream.upload(&[0])?);
    let launches = |stream: &Stream| {
        let count = &mut *count.borrow_mut();
        // SAFETY: the kernel touches one element.
        (0..100)
            .try_for_each(|_| unsafe { stream.launch(&step, Launch::new(1, 1), (&mut *count,)) })
    };
    let graph = stream.capture(launches)?;
    // SAFETY: as above.
    let ours = || Ok(unsafe { stream.replay(&graph) }.and_then(|()| stream.synchronize())?);
    let queued = || Ok(launches(&stream).and_then(|()| stream.synchronize())?);
    Race::new(bench, ours).peer("queued one by one", queued).per(100).run_checked(|| {
        ensure!(stream.download(&*count.borrow())? == [100], "the count is wrong");
        Ok(stream.fill(&mut *count.borrow_mut(), 0)?)
    })
}

fn awaited(bench: &Bench) -> Result<Outcome> {
    let stream = bench.host.stream()?;
    let to = RefCell::new(stream.zeros::<u8, 1>(1 << 20)?);
    let fill = || stream.fill(&mut *to.borrow_mut(), 7);
    Race::new(bench, || Ok(fill().and_then(|()| block_on(stream.finished()))?))
        .peer("synchronize", || Ok(fill().and_then(|()| stream.synchronize())?))
        .run_checked(|| {
            ensure!(stream.is_idle()?, "the wait ended early");
            ensure!(stream.download(&*to.borrow())?.iter().all(|&it| it == 7), "the fill is wrong");
            Ok(stream.fill(&mut *to.borrow_mut(), 0)?)
        })
}
