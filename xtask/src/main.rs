//! Development tasks: `cargo xtask --help`.

mod bench;
mod build;
mod bundle;
mod ci;
mod deploy;
mod examples;
mod fake;
mod images;
mod install;
mod ptx;

use std::path::Path;
use std::process::ExitCode;

use anyhow::Result;
use clap::Parser;
use xshell::Shell;

/// Offhand's development tasks.
#[derive(Parser)]
#[command(bin_name = "cargo xtask")]
enum Task {
    /// Run the checks that a change must pass
    Ci(ci::Options),
    /// Run a program on fake GPUs, three of each vendor
    Fake(fake::Options),
    /// Run every example on the host and on each fake GPU
    Examples,
    /// Build the example that compiles its kernels ahead of time, and run it with no compiler
    Deploy,
    /// Regenerate the PTX of the built-in kernels
    Ptx(ptx::Options),
    /// Time Offhand beside its peers, which it installs
    Bench(bench::Options),
    /// Regenerate the images that tests load
    Images(images::Options),
    /// Build and run projects that use Offhand from its packages and from git
    Install,
    /// Pack the suite, the benchmarks and the command for a GPU machine that has no Rust
    Bundle,
}

fn main() -> ExitCode {
    run(Task::parse()).map_or_else(
        |error| {
            eprintln!("error: {error:#}");
            ExitCode::FAILURE
        },
        |()| ExitCode::SUCCESS,
    )
}

fn run(task: Task) -> Result<()> {
    let shell = Shell::new()?;
    shell.change_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join("..").canonicalize()?);
    match task {
        Task::Ci(options) => ci::run(&shell, &options),
        Task::Fake(options) => fake::run(&options),
        Task::Examples => examples::run(&shell),
        Task::Deploy => deploy::run(&shell),
        Task::Ptx(options) => ptx::run(&shell, &options),
        Task::Bench(options) => bench::run(&shell, &options),
        Task::Images(options) => images::run(&shell, &options),
        Task::Install => install::run(&shell),
        Task::Bundle => bundle::run(&shell),
    }
}
