//! From a process's start to its first result. Each contender is this program, run again.

use std::env;
use std::path::Path;
use std::process::Command;
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use offhand::Launch;

use crate::peers::opencl::{OpenCl, Runtime};
use crate::race::{Cost, Outcome, Race};
use crate::suite::{Bench, Suite};

/// Makes this program a child. It is a number of detours for Offhand, or the OpenCL peers' prefix.
const VARIABLE: &str = "OFFHAND_BENCH_START";
const LEN: usize = 1 << 16;

const OPENCL: &str = "kernel void saxpy(global const float* x, global float* y) {
    y[get_global_id(0)] += 2 * x[get_global_id(0)];
}";

pub fn register(suite: &mut Suite) {
    suite.case("start/warm", 2.0, |bench| race(bench, true));
    suite.case("start/cold", 2.0, |bench| race(bench, false));
    suite.limited("start/cold, in seconds", 0.4, |bench| {
        Race::new(bench, || start(ours(0)?, None)).run()
    });
    for detours in [200, 800] {
        let name = format!("compile/a branch, among {detours}");
        suite.case(name, 0.5, move |bench| growth(bench, [50, detours]));
    }
}

/// Saxpy, after some divergent branches that load and store, and leave `y` as it was.
fn cuda(detours: usize) -> String {
    let detour = |k| {
        let (bit, odd) = (1 << (k % 11), 2 * k + 3);
        format!(
            "if (h & {bit}) {{ h = h * {odd} + (unsigned)x[(i + h) % {LEN}]; y[i] = h; }}
            else h ^= (h >> 7) + {k};\n"
        )
    };
    let mut detours: String = (0..detours).map(detour).collect();
    if !detours.is_empty() {
        detours = format!("unsigned h = i; float own = y[i];\n{detours} y[i] = own;");
    }
    format!(
        "__global__ void saxpy(const float* x, float* y) {{
            unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
            {detours}
            y[i] += 2 * x[i];
        }}"
    )
}

fn ours(detours: usize) -> Result<Command> {
    let mut child = Command::new(env::current_exe()?);
    child.env(VARIABLE, detours.to_string());
    Ok(child)
}

/// Runs a child, with these caches or with empty ones.
fn start(mut child: Command, caches: Option<&Path>) -> Result<()> {
    let fresh = caches.is_none().then(tempfile::tempdir).transpose()?;
    let cache = caches.or(fresh.as_ref().map(|it| it.path())).context("no cache")?;
    child.env("OFFHAND_CACHE", cache.join("offhand")).env("POCL_CACHE_DIR", cache.join("pocl"));
    let status = child.status()?;
    ensure!(status.success(), "the child ended with {status}");
    Ok(())
}

fn race(bench: &Bench, is_warm: bool) -> Result<Outcome> {
    let kept = tempfile::tempdir()?;
    let caches = is_warm.then(|| kept.path());
    let race = Race::new(bench, || start(ours(0)?, caches));
    let race = race.opencl(&[Runtime::PoclInline, Runtime::Intel], |peer| {
        Ok(move || {
            let mut child = Command::new(env::current_exe()?);
            child.env(VARIABLE, &peer.prefix).envs(peer.runtime.environment(&peer.prefix));
            start(child, caches)
        })
    });
    race?.run()
}

/// What a branch adds to a cold start in a large kernel, against the same in a small one.
fn growth(bench: &Bench, [few, many]: [usize; 2]) -> Result<Outcome> {
    if bench.quick {
        return start(ours(few)?, None).map(|()| Outcome::default());
    }
    let seconds = |detours, runs| {
        (0..runs).try_fold(f64::INFINITY, |best, _| {
            let begun = Instant::now();
            start(ours(detours)?, None).map(|()| best.min(begun.elapsed().as_secs_f64()))
        })
    };
    let empty = seconds(0, 3)?;
    let each = |detours, runs| seconds(detours, runs).map(|all| (all - empty) / detours as f64);
    let peers = vec![Cost { name: format!("among {few}"), cost: each(few, 3)? }];
    Ok(Outcome { ours: Some(each(many, 1)?), peers, ..Outcome::default() })
}

/// If this process is a child, gets one result and checks it.
pub fn run_child() -> Option<Result<()>> {
    let role = env::var_os(VARIABLE)?;
    let result = match role.to_str().and_then(|text| text.parse().ok()) {
        Some(detours) => with_offhand(detours),
        None => with_opencl(role.as_ref()),
    };
    Some(result.and_then(|y| {
        ensure!(y == [9.0; LEN], "the result is wrong");
        Ok(())
    }))
}

fn with_offhand(detours: usize) -> Result<Vec<f32>> {
    let device = offhand::device("host")?;
    let (stream, kernel) = (device.stream()?, device.compile(cuda(detours))?.kernel("saxpy")?);
    let data = vec![3f32; LEN];
    let (x, mut y) = (stream.upload(&data)?, stream.upload(&data)?);
    // SAFETY: there is an element for each thread.
    unsafe { stream.launch(&kernel, Launch::new(LEN as u32 / 256, 256), (&x, &mut y))? };
    Ok(stream.download(&y)?)
}

fn with_opencl(prefix: &Path) -> Result<Vec<f32>> {
    let peer = OpenCl::load(prefix)?.pop().context("there is no device")?;
    let (x, y, mut data) = (peer.uninit(4 * LEN)?, peer.uninit(4 * LEN)?, vec![3f32; LEN]);
    let kernel = peer.kernel(OPENCL, "saxpy", &[&x.argument(), &y.argument()])?;
    peer.write(&data, &x, 0)?;
    peer.write(&data, &y, 0)?;
    // SAFETY: as above.
    unsafe { peer.launch(&kernel, [LEN], Some([256]))? };
    peer.read(&y, &mut data).map(|()| data)
}
