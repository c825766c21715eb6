//! The side-by-side benchmarks, with their peers installed.

use std::ffi::OsString;

use anyhow::Result;
use offhand_vendor_parts::{NUMPY, OPENCL};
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
    // A quick run takes no times, and the debug build checks more.
    let profile = if arguments.iter().any(|word| word == "--quick") { "dev" } else { "release" };
    let command = build::programs(shell, &["--package", "offhand-cli", "--profile", profile])?;
    let run = cmd!(shell, "cargo run --profile {profile} --manifest-path benches/Cargo.toml");
    Ok(run.args(["--", "--command"]).args(command).args(arguments).run()?)
}
