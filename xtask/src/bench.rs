//! The side-by-side benchmarks, with their peers installed.

use std::ffi::OsString;

use anyhow::Result;
use offhand_vendor_parts::{NUMBA, NUMPY, OPENCL};
use xshell::{Shell, cmd};

use crate::build;

#[derive(clap::Args)]
#[command(disable_help_flag = true)]
pub struct Options {
    /// Filters and options for offhand-bench
    #[arg(allow_hyphen_values = true, trailing_var_arg = true)]
    arguments: Vec<OsString>,
}

pub fn run(shell: &Shell, Options { arguments }: &Options) -> Result<()> {
    OPENCL.install()?;
    NUMPY.install()?;
    NUMBA.install()?;
    // A quick run takes no times, and the debug build checks more.
    let profile = if arguments.iter().any(|word| word == "--quick") { "dev" } else { "release" };
    // The Python module is put beside the command.
    let both = ["--package", "offhand-cli", "--package", "offhand-python", "--profile", profile];
    let command = build::programs(shell, &both)?;
    let run = cmd!(shell, "cargo run --profile {profile} --manifest-path benches/Cargo.toml");
    Ok(run.args(["--", "--command"]).args(command).args(arguments).run()?)
}
