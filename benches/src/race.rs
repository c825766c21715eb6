//! Timing several ways of doing the same work, in turns.

use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

use crate::peers::opencl::{OpenCl, Runtime};
use crate::suite::Bench;

/// A sample repeats the work until it lasts this long.
const SAMPLE: Duration = Duration::from_millis(3);
/// Rounds go on until the race has lasted this long, within `ROUNDS`.
const BUDGET: Duration = Duration::from_millis(600);
const ROUNDS: std::ops::Range<usize> = 5..25;

/// Something to time. Any `FnMut() -> Result<()>` is one.
pub trait Work {
    /// Does it `count` times, and gives the time that took.
    fn repeat(&mut self, count: u32) -> Result<Duration>;
}

impl<F: FnMut() -> Result<()>> Work for F {
    fn repeat(&mut self, count: u32) -> Result<Duration> {
        let start = Instant::now();
        for _ in 0..count {
            self()?;
        }
        Ok(start.elapsed())
    }
}

/// Work with a setup that must not be timed: [`Work::repeat`] as a closure.
pub struct SelfTimed<F: FnMut(u32) -> Result<Duration>>(pub F);

impl<F: FnMut(u32) -> Result<Duration>> Work for SelfTimed<F> {
    fn repeat(&mut self, count: u32) -> Result<Duration> {
        self.0(count)
    }
}

/// What a cost counts.
#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Unit {
    #[default]
    Seconds,
    Bytes,
    Calls,
    Allocations,
}

/// One contender's figure. Less is better.
#[derive(Serialize, Deserialize)]
pub struct Cost {
    pub name: String,
    pub cost: f64,
}

/// What a case measured.
#[derive(Default, Serialize, Deserialize)]
pub struct Outcome {
    pub unit: Unit,
    /// `None` if the case was not timed.
    pub ours: Option<f64>,
    /// Best first.
    pub peers: Vec<Cost>,
    /// Each peer that should have taken part, and why it did not.
    pub missing: Vec<String>,
}

impl Outcome {
    /// Our cost, less the best peer's.
    pub fn excess(&self) -> Option<f64> {
        Some(self.ours? - self.peers.first()?.cost)
    }
}

/// Offhand and its peers, each ready to do the same work.
pub struct Race<'a> {
    bench: &'a Bench,
    contenders: Vec<(String, Box<dyn Work + 'a>)>,
    missing: Vec<String>,
    operations: usize,
}

impl<'a> Race<'a> {
    pub fn new(bench: &'a Bench, ours: impl Work + 'a) -> Self {
        Self { bench, contenders: vec![], missing: vec![], operations: 1 }.peer("Offhand", ours)
    }

    pub fn peer(mut self, name: impl Into<String>, work: impl Work + 'a) -> Self {
        self.contenders.push((name.into(), Box::new(work)));
        self
    }

    /// Notes that a peer cannot take part.
    pub fn without(mut self, name: &str, why: &str) -> Self {
        self.missing.push(format!("{name}: {why}"));
        self
    }

    /// Adds a peer, or notes why it could not be set up.
    pub fn peer_if(self, name: &str, work: Result<impl Work + 'a>) -> Self {
        match work {
            Ok(work) => self.peer(name, work),
            Err(why) => self.without(name, &format!("{why:#}")),
        }
    }

    /// Adds both of PoCL's devices. `prepare` gives the work for one.
    pub fn pocl<W: Work + 'a>(self, prepare: impl Fn(&'a OpenCl) -> Result<W>) -> Result<Self> {
        self.opencl(Runtime::POCL, prepare)
    }

    /// Adds these OpenCL devices.
    pub fn opencl<W: Work + 'a>(
        self,
        runtimes: &[Runtime],
        prepare: impl Fn(&'a OpenCl) -> Result<W>,
    ) -> Result<Self> {
        runtimes.iter().try_fold(self, |race, &runtime| {
            let name = runtime.name();
            Ok(match race.bench.opencl(runtime) {
                Ok(device) => race.peer(name, prepare(device).context(name)?),
                Err(why) => race.without(name, why),
            })
        })
    }

    /// Says that the work is this many operations, and that the cost of one is wanted.
    pub fn per(self, operations: usize) -> Self {
        Self { operations, ..self }
    }

    /// [`run`](Self::run), for contenders that share a destination. Each first runs alone, and
    /// `check` must then find the right result and wipe it.
    pub fn run_checked(mut self, mut check: impl FnMut() -> Result<()>) -> Result<Outcome> {
        for (name, work) in &mut self.contenders {
            work.repeat(1).and_then(|_| check()).with_context(|| name.clone())?;
        }
        self.run()
    }

    /// Times the contenders in turns. Each one's figure is its best sample, since whatever else
    /// the machine does can only add time.
    pub fn run(mut self) -> Result<Outcome> {
        let mut counts = Vec::new();
        for (name, work) in &mut self.contenders {
            work.repeat(1).with_context(|| name.clone())?;
            counts.push(if self.bench.quick { 0 } else { calibrate(work.as_mut())? });
        }
        if self.bench.quick {
            return Ok(Outcome { missing: self.missing, ..Outcome::default() });
        }

        let (start, size) = (Instant::now(), self.contenders.len());
        let mut best = vec![f64::INFINITY; size];
        for round in 0..ROUNDS.end {
            if round >= ROUNDS.start && start.elapsed() > BUDGET {
                break;
            }
            // The order is shuffled so that nobody always inherits the same rival's cache.
            let mut order: Vec<usize> = (0..size).collect();
            fastrand::shuffle(&mut order);
            for turn in order {
                let time = self.contenders[turn].1.repeat(counts[turn])?;
                let operations = f64::from(counts[turn]) * self.operations as f64;
                best[turn] = best[turn].min(time.as_secs_f64() / operations);
            }
        }

        let costs = self.contenders.into_iter().zip(best);
        let mut peers: Vec<_> = costs.map(|((name, _), cost)| Cost { name, cost }).collect();
        let ours = Some(peers.remove(0).cost);
        peers.sort_by(|a, b| a.cost.total_cmp(&b.cost));
        Ok(Outcome { unit: Unit::Seconds, ours, peers, missing: self.missing })
    }
}

/// How many repeats make a sample.
fn calibrate(work: &mut dyn Work) -> Result<u32> {
    let mut count = 1;
    loop {
        let time = work.repeat(count)?;
        if time >= SAMPLE / 8 {
            return Ok((f64::from(count) * SAMPLE.div_duration_f64(time)).ceil() as u32);
        }
        count *= 8;
    }
}
