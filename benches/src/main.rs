//! Times Offhand beside its peers, interleaved in one run: `cargo xtask bench --help`.
//!
//! To add a case, call [`suite::Suite::case`] from a file in `cases/`.

mod cases;
mod chart;
mod heap;
mod peers;
mod race;
mod report;
mod suite;

use std::fs;
use std::path::PathBuf;

use anyhow::{Context, Result, anyhow, ensure};
use clap::Parser;

use crate::suite::{Bench, Suite};

/// Times Offhand beside its peers, and prints a Markdown table.
#[derive(Parser)]
struct Options {
    /// Run only the cases whose names contain one of these
    filters: Vec<String>,
    /// Print the names of the cases and run nothing
    #[arg(long)]
    list: bool,
    /// Print JSON, with every peer's figure
    #[arg(long)]
    json: bool,
    /// Draw the sizes that an earlier run drew [default: a fresh seed]
    #[arg(long)]
    seed: Option<u64>,
    /// Run each case once at a small size and check its result, with no timing
    #[arg(long)]
    quick: bool,
    /// Fail if a case cannot run, or a peer is missing
    #[arg(long)]
    strict: bool,
    /// Also write table.md, chart.svg and results.json in this folder
    #[arg(long, value_name = "FOLDER", conflicts_with = "quick")]
    write: Option<PathBuf>,
    /// The `offhand` command to time [default: the one beside this program]
    #[arg(long, value_name = "PROGRAM")]
    command: Option<PathBuf>,
    /// The conda prefix that holds the OpenCL peers [default: where `cargo xtask bench` installs them]
    #[arg(long, value_name = "PREFIX")]
    opencl: Option<PathBuf>,
    /// Leave the OpenCL peers out, for a quicker look at Offhand's own times
    #[arg(long, conflicts_with_all = ["opencl", "write"])]
    no_opencl: bool,
}

fn main() -> Result<()> {
    if let Some(result) = cases::kernels::start::run_child() {
        return result;
    }
    let options = Options::parse();
    let opencl = match options.no_opencl {
        true => Err(anyhow!("--no-opencl leaves it out")),
        false => peers::opencl::select(options.opencl),
    };
    let seed = options.seed.unwrap_or_else(|| fastrand::u64(..1_000_000));
    let mut suite = Suite::new(seed);
    cases::register(&mut suite);

    for filter in &options.filters {
        let known = suite.names().any(|name| name.contains(filter));
        ensure!(known, "no case has {filter:?} in its name; --list shows them");
    }
    let chosen = |name: &str| {
        options.filters.is_empty() || options.filters.iter().any(|filter| name.contains(filter))
    };
    if options.list {
        suite.names().filter(|name| chosen(name)).for_each(|name| println!("{name}"));
        return Ok(());
    }

    if let Some(folder) = &options.write {
        fs::create_dir_all(folder).with_context(|| format!("creating {}", folder.display()))?;
    }
    let command = options.command.unwrap_or(std::env::current_exe()?.with_file_name("offhand"));
    let report = suite.run(&Bench::new(options.quick, opencl, command)?, chosen);
    let (table, json) = (report.to_string(), serde_json::to_string_pretty(&report)? + "\n");
    print!("{}", if options.json { &json } else { &table });
    report.conclude(options.strict)?;
    let Some(folder) = options.write else { return Ok(()) };
    let chart = chart::draw(report.ratios())?;
    for (name, text) in [("table.md", table), ("chart.svg", chart), ("results.json", json)] {
        let path = folder.join(name);
        fs::write(&path, text).with_context(|| format!("writing {}", path.display()))?;
    }
    Ok(())
}
