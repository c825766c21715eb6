//! What a launch costs, with a kernel of one thread that only counts.

use anyhow::{Result, ensure};
use offhand::Launch;

use crate::cases::QUEUED;
use crate::peers::opencl::Runtime;
use crate::race::{Outcome, Race};
use crate::suite::{Bench, Suite};

pub fn register(suite: &mut Suite) {
    suite.case("launch/empty, queued", 2.0, |bench| race(bench, QUEUED, Runtime::ALL));
    suite.case("launch/empty and a wait, against threads", 10.0, |bench| {
        race(bench, 1, &[Runtime::PoclThreaded, Runtime::Intel])
    });
    suite.case("launch/empty and a wait, against inline", 1.0, |bench| {
        race(bench, 1, &[Runtime::PoclInline])
    });
}

/// `count` launches, and then a wait.
fn race(bench: &Bench, count: usize, peers: &[Runtime]) -> Result<Outcome> {
    let stream = bench.host.stream()?;
    let kernel = bench
        .host
        .compile("__global__ void count(unsigned* runs) { ++*runs; }")?
        .kernel("count")?;
    let (mut runs, mut expected) = (stream.upload(&[0u32])?, 0u32);
    let ours = || {
        for _ in 0..count {
            // SAFETY: one thread changes the one element.
            unsafe { stream.launch(&kernel, Launch::new(1, 1), (&mut runs,))? };
        }
        expected = expected.wrapping_add(count as u32);
        Ok(stream.synchronize()?)
    };
    let race = Race::new(bench, ours).opencl(peers, |peer| {
        let runs = peer.uninit(4)?;
        let kernel = peer.kernel(
            "kernel void count(global uint* runs) { ++*runs; }",
            "count",
            &[&runs.argument()],
        )?;
        Ok(move || {
            let _alive = &runs;
            // SAFETY: as above.
            (0..count).try_for_each(|_| unsafe { peer.launch(&kernel, [1], Some([1])) })?;
            peer.finish()
        })
    })?;
    let outcome = race.per(count).run()?;
    ensure!(stream.download(&runs)? == [expected], "some launches did not run");
    Ok(outcome)
}
