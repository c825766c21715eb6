//! The list of cases, and what they share.

use std::cell::OnceCell;
use std::io::{IsTerminal, stderr};
use std::path::PathBuf;

use anyhow::Result;
use offhand::Device;
use serde::Serialize;

use crate::peers::nvidia::Nvidia;
use crate::peers::opencl::{OpenCl, Runtime};
use crate::race::Outcome;
use crate::report::{Mean, NotRun, Report, Row};

/// The largest amount of data that a case moves when it is only being checked.
const QUICK_BYTES: usize = 2 << 20;

/// What every case is given.
pub struct Bench {
    /// The CPU.
    pub host: Device,
    /// Cases run once, at small sizes, and are not timed.
    pub quick: bool,
    /// The `offhand` command.
    pub command: PathBuf,
    opencl_prefix: Result<PathBuf>,
    opencl: OnceCell<Result<Vec<OpenCl>, String>>,
    nvidia: OnceCell<Result<Nvidia, String>>,
}

impl Bench {
    pub fn new(quick: bool, opencl_prefix: Result<PathBuf>, command: PathBuf) -> Result<Self> {
        let (host, opencl, nvidia) = (offhand::device("host")?, OnceCell::new(), OnceCell::new());
        Ok(Self { host, quick, command, opencl_prefix, opencl, nvidia })
    }

    /// A size or a count, cut down in a quick run.
    pub fn size(&self, size: usize) -> usize {
        if self.quick { size.min(QUICK_BYTES) } else { size }
    }

    /// The devices that the cases ran on.
    pub fn describe(&self) -> Vec<String> {
        let info = self.host.info();
        let gpu = self.nvidia.get().into_iter().flatten().map(|it| it.device.info().name.clone());
        [format!("{}, {} cores", info.name, info.compute_units)].into_iter().chain(gpu).collect()
    }

    /// The first NVIDIA GPU. A fake one is given only to a quick run, which takes no times.
    pub fn nvidia(&self) -> Result<&Nvidia> {
        match self.nvidia.get_or_init(|| Nvidia::open().map_err(|error| format!("{error:#}"))) {
            Ok(nvidia) if nvidia.is_fake() && !self.quick => {
                Err(NotRun("a fake GPU's times say nothing of speed; use --quick".into()).into())
            }
            Ok(nvidia) => Ok(nvidia),
            Err(why) => Err(NotRun(why.clone()).into()),
        }
    }

    /// One OpenCL device, or why it is missing.
    pub fn opencl(&self, runtime: Runtime) -> Result<&OpenCl, &str> {
        let load = || {
            let prefix = self.opencl_prefix.as_ref().map_err(|error| format!("{error:#}"))?;
            OpenCl::load(prefix)
                .map_err(|error| format!("{error:#}; `cargo xtask bench` installs it"))
        };
        let devices = self.opencl.get_or_init(load).as_deref().map_err(String::as_str)?;
        devices.iter().find(|it| it.runtime == runtime).ok_or("the loader does not list it")
    }
}

/// What a case aims for.
#[derive(Clone, Copy, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Target {
    /// The least ratio of the best peer's cost to ours.
    Ratio(f64),
    /// The most that ours may cost.
    AtMost(f64),
    /// The most seconds that a binding may add to the peer, which is the same call in Rust.
    Overhead(f64),
}

type Body = Box<dyn Fn(&Bench) -> Result<Outcome>>;

/// The cases and their groups.
pub struct Suite {
    /// The source of sizes. Draw while registering, so that filters do not change the draws.
    pub random: fastrand::Rng,
    seed: u64,
    cases: Vec<(String, Option<Target>, Body)>,
    groups: Vec<(&'static [&'static str], f64)>,
}

impl Suite {
    pub fn new(seed: u64) -> Self {
        Self { random: fastrand::Rng::with_seed(seed), seed, cases: vec![], groups: vec![] }
    }

    /// Adds a case. `target` is the least ratio of the best peer's cost to ours, or `None`. The
    /// body sets up a [`Race`](crate::race::Race), runs it, and checks our result.
    pub fn case(
        &mut self,
        name: impl Into<String>,
        target: impl Into<Option<f64>>,
        body: impl Fn(&Bench) -> Result<Outcome> + 'static,
    ) {
        self.cases.push((name.into(), target.into().map(Target::Ratio), Box::new(body)));
    }

    /// Adds a case that counts something, of which Offhand may use `most`.
    pub fn limited(
        &mut self,
        name: impl Into<String>,
        most: f64,
        body: impl Fn(&Bench) -> Result<Outcome> + 'static,
    ) {
        self.cases.push((name.into(), Some(Target::AtMost(most)), Box::new(body)));
    }

    /// Adds a case that times a binding beside Rust, to which it may add `most_seconds`.
    pub fn overhead(
        &mut self,
        name: impl Into<String>,
        most_seconds: f64,
        body: impl Fn(&Bench) -> Result<Outcome> + 'static,
    ) {
        self.cases.push((name.into(), Some(Target::Overhead(most_seconds)), Box::new(body)));
    }

    /// Sets a target for the geometric mean of the cases whose names start with one of these.
    pub fn group(&mut self, prefixes: &'static [&'static str], target: f64) {
        self.groups.push((prefixes, target));
    }

    /// A size in this range, drawn evenly on a logarithmic scale.
    pub fn draw(&mut self, least: usize, most: usize) -> usize {
        (least as f64 * (most as f64 / least as f64).powf(self.random.f64())).round() as usize
    }

    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.cases.iter().map(|(name, ..)| name.as_str())
    }

    /// Runs the chosen cases. One that fails does not stop the others.
    pub fn run(&self, bench: &Bench, chosen: impl Fn(&str) -> bool) -> Report {
        let cases = self.cases.iter().filter(|(name, ..)| chosen(name));
        let rows = cases.map(|(name, target, body)| {
            if stderr().is_terminal() {
                eprintln!("{name}");
            }
            // What one case leaves in the pool would add to the next one's memory.
            let outcome = body(bench).and_then(|outcome| Ok(bench.host.trim().map(|_| outcome)?));
            Row::new(name, *target, outcome)
        });
        let rows: Vec<Row> = rows.collect();
        let means = self.groups.iter().filter_map(|&(prefixes, target)| {
            let member = |name: &str| prefixes.iter().any(|prefix| name.starts_with(prefix));
            let size = self.names().filter(|name| member(name)).count();
            Mean::new(
                prefixes.join(", "),
                target,
                rows.iter().filter(|row| member(&row.name)),
                size,
            )
        });
        let means = means.collect();
        Report::new(self.seed, bench, rows, means)
    }
}
