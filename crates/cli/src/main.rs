//! The `offhand` command. See `docs/command.md`.

mod bench;
mod guard;
mod info;
mod npy;
mod run;

use std::io::{self, Write};
use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Context, Result};
use clap::Parser;
use offhand::Device;

/// Runs CUDA and HIP kernels on NVIDIA, AMD or the CPU.
#[derive(Parser)]
#[command(name = "offhand", version)]
enum Command {
    /// List the devices, which are peers, and why any backend is absent
    Info(info::Options),
    /// Run a kernel on .npy files
    Run(Box<run::Options>),
    /// Measure a device's bandwidth and latency
    Bench(bench::Options),
}

#[derive(clap::Args)]
struct DeviceChoice {
    /// Such as cuda:1, rocm or host [default: OFFHAND_DEVICE, else the first GPU, else the host]
    #[arg(long, value_name = "ID")]
    device: Option<String>,
}

impl DeviceChoice {
    fn open(&self) -> offhand::Result<Device> {
        self.device.as_deref().map_or_else(offhand::default_device, offhand::device)
    }
}

fn main() -> ExitCode {
    let report = match Command::parse_from(std::env::args_os().map(run::shield_negative)) {
        Command::Info(options) => info::report(&options),
        Command::Run(options) => run::report(&options),
        Command::Bench(options) => bench::report(&options),
    };
    match report.and_then(|report| print(&report)) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            // If nobody reads it, the status still tells.
            _ = writeln!(io::stderr(), "error: {error:#}");
            ExitCode::FAILURE
        }
    }
}

fn print(report: &str) -> Result<()> {
    match writeln!(io::stdout(), "{}", report.trim_end()) {
        // The reader, such as `head`, has what it wanted.
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        written => written.context("cannot write to standard output"),
    }
}

fn time(seconds: f64) -> String {
    match seconds < 1e-6 {
        true => format!("{:.0}ns", seconds * 1e9),
        false => format!("{:.2?}", Duration::from_secs_f64(seconds)),
    }
}
