//! The CI matrix.

use std::time::Instant;

use anyhow::{Result, ensure};
use clap::builder::PossibleValuesParser;
use offhand_vendor_parts::NEWEST_CLANG;
use xshell::{Shell, cmd};

#[derive(PartialEq)]
enum When {
    Always,
    Full,
}

/// Each lane's name, when it runs, and its cargo commands. Words such as `NAME=value` before a
/// command set its environment, in which `$NEWEST_CLANG` and `$AARCH64` stand for what they name.
const LANES: &[(&str, When, &[&str])] = &[
    ("format", When::Always, &["fmt --all --check"]),
    ("lints", When::Always, &["clippy --workspace --all-targets --all-features -- -D warnings"]),
    ("check", When::Always, &["check --workspace"]),
    ("tests", When::Always, &["test --workspace --no-fail-fast"]),
    (
        "no-clang",
        When::Always,
        &[
            "OFFHAND_CLANG=off test -p offhand-host --test forms -- warp::",
            "OFFHAND_CLANG=off run -p offhand-conformance -- host:0::kernel::",
        ],
    ),
    (
        "newest-clang",
        When::Always,
        &["OFFHAND_CLANG=$NEWEST_CLANG test -p offhand-host --test forms -- warp::"],
    ),
    (
        "avx2",
        When::Always,
        &["OFFHAND_HOST_VECTORS=avx2 test -p offhand-host --test forms -- warp::"],
    ),
    ("all-no-clang", When::Full, &["OFFHAND_CLANG=off test --workspace --no-fail-fast"]),
    (
        "all-newest-clang",
        When::Full,
        &[
            "OFFHAND_CLANG=$NEWEST_CLANG test -p offhand-warp -p offhand-host",
            "OFFHAND_CLANG=$NEWEST_CLANG run -p offhand-conformance -- host:0::",
        ],
    ),
    (
        "all-avx2",
        When::Full,
        &[
            "OFFHAND_HOST_VECTORS=avx2 test -p offhand-warp -p offhand-host",
            "OFFHAND_HOST_VECTORS=avx2 run -p offhand-conformance -- host:0::",
        ],
    ),
    (
        "aarch64",
        When::Full,
        &[
            "$AARCH64 test --target aarch64-unknown-linux-gnu -p offhand-host --test forms",
            // These cases start a second process, which the emulator does not follow.
            "$AARCH64 run --target aarch64-unknown-linux-gnu -p offhand-conformance -- host:0:: \
             --skip ipc:: --skip cache:: --skip printf_reaches",
        ],
    ),
    ("ptx", When::Always, &["xtask ptx --check"]),
    ("dialect", When::Always, &["run -p offhand-conformance --features real -- host:0::dialect::"]),
    ("vendor", When::Always, &["test -p offhand-vendor-parts --features real --test real"]),
    ("numpy", When::Full, &["test -p offhand-cli --test command -- --ignored"]),
    ("c", When::Always, &["test --workspace --features offhand-capi/tools --test library"]),
    ("python", When::Always, &["test --workspace --test python -- --ignored debug::"]),
    ("wheel", When::Full, &["test --workspace --test python -- --ignored installed::"]),
    ("examples", When::Always, &["xtask examples"]),
    (
        "bench-lints",
        When::Always,
        &[
            "fmt --manifest-path benches/Cargo.toml --check",
            "clippy --manifest-path benches/Cargo.toml --all-targets -- -D warnings",
        ],
    ),
    (
        "benches",
        When::Full,
        &[
            "test --manifest-path benches/Cargo.toml",
            "xtask fake cuda -- cargo xtask bench --quick --strict",
        ],
    ),
    (
        "bundle",
        When::Full,
        &[
            "xtask bundle",
            "xtask fake cuda -- target/offhand-bundle/run.sh --quick target/bundle-results",
        ],
    ),
    (
        "plain-clang",
        When::Full,
        &[
            "CXX=clang++ test -p offhand-host --test forms -- plain::",
            "CXX=clang++ OFFHAND_HOST_FIBERS=1 run -p offhand-conformance -- host:0::",
        ],
    ),
    ("large", When::Full, &["test -p offhand-conformance --test suite -- --ignored"]),
    (
        "mpi",
        When::Full,
        &[
            "build -p offhand --features mpi --example heat_mpi",
            "test -p offhand-mpi-tests --features mpi",
        ],
    ),
    ("deploy", When::Full, &["xtask deploy"]),
    ("install", When::Full, &["xtask install"]),
    ("docs", When::Full, &["doc --workspace --no-deps --lib --all-features --keep-going"]),
    (
        "features",
        When::Full,
        &[
            "clippy -p offhand --no-default-features -- -D warnings",
            "clippy -p offhand --no-default-features --features host -- -D warnings",
            "clippy -p offhand --no-default-features --features cuda -- -D warnings",
            "clippy -p offhand --no-default-features --features rocm -- -D warnings",
            "clippy -p offhand --no-default-features --features dlpack -- -D warnings",
            "clippy -p offhand --no-default-features --features ndarray -- -D warnings",
            "clippy -p offhand --no-default-features --features mpi -- -D warnings",
            "test -p offhand --all-features",
        ],
    ),
    (
        "alone",
        When::Full,
        &["test -p offhand-host", "test -p offhand-cuda", "test -p offhand-rocm"],
    ),
    (
        "checking",
        When::Full,
        &[
            "test -p offhand-conformance --test instrumented -- --ignored checking",
            "OFFHAND_HOST_FIBERS=1 test -p offhand-conformance --test instrumented -- --ignored checking",
            "OFFHAND_HOST_FIBERS=1 CXX=clang++ test -p offhand-conformance --test instrumented -- --ignored checking",
            "CXX=clang++ test -p offhand-host --test checking",
        ],
    ),
    ("proofs", When::Full, &["test -p offhand-proofs --features full"]),
    (
        "shuttle",
        When::Full,
        &[
            "test --config tests/interleavings/.cargo/config.toml --manifest-path tests/interleavings/Cargo.toml",
        ],
    ),
    (
        "valgrind",
        When::Full,
        &["test -p offhand-conformance --test instrumented -- --ignored valgrind"],
    ),
];

/// Runs the AArch64 build under qemu-user, with compilers that make its code.
const AARCH64: &str = "CARGO_TARGET_AARCH64_UNKNOWN_LINUX_GNU_LINKER=aarch64-linux-gnu-gcc \
    CARGO_TARGET_AARCH64_UNKNOWN_LINUX_GNU_RUNNER=qemu-aarch64 QEMU_LD_PREFIX=/usr/aarch64-linux-gnu \
    QEMU_SET_ENV=LD_LIBRARY_PATH=/usr/aarch64-linux-gnu/lib CXX=aarch64-linux-gnu-g++ \
    OFFHAND_CLANG=$ROOT/xtask/src/aarch64-clang.sh";

#[derive(clap::Args)]
pub struct Options {
    /// Add the slow lanes
    #[arg(long, conflicts_with = "only")]
    full: bool,
    /// Run these lanes and no others
    #[arg(long, value_name = "LANE", value_delimiter = ',')]
    #[arg(value_parser = PossibleValuesParser::new(LANES.iter().map(|lane| lane.0)))]
    only: Vec<String>,
}

/// Runs every chosen lane, so that one run shows every failure.
pub fn run(shell: &Shell, options: &Options) -> Result<()> {
    shell.set_var("RUSTDOCFLAGS", "-D warnings");
    let chosen = LANES.iter().filter(|(name, when, _)| match options.only.is_empty() {
        true => options.full || *when == When::Always,
        false => options.only.iter().any(|only| only == name),
    });
    let (mut summary, mut failed) = (String::new(), Vec::new());
    for (name, _, commands) in chosen {
        let start = Instant::now();
        let result = commands.iter().try_for_each(|command| cargo(shell, command));
        let verdict = result.map_or_else(
            |error| {
                failed.push(*name);
                error.to_string()
            },
            |()| "ok".into(),
        );
        summary += &format!("{name:<18}{:>5} s  {verdict}\n", start.elapsed().as_secs());
    }
    print!("\n{summary}");
    ensure!(failed.is_empty(), "to repeat what failed: cargo xtask ci --only {}", failed.join(","));
    Ok(())
}

fn cargo(shell: &Shell, line: &str) -> Result<()> {
    let line = line.replace("$AARCH64", AARCH64);
    let (mut words, mut variables) = (line.split_whitespace().peekable(), Vec::new());
    while let Some((name, value)) =
        words.next_if(|it| it.contains('=')).and_then(|it| it.split_once('='))
    {
        let value = match (value, value.strip_prefix("$ROOT/")) {
            ("$NEWEST_CLANG", _) => NEWEST_CLANG.install()?.join("bin/clang++"),
            (_, Some(path)) => shell.current_dir().join(path),
            _ => value.into(),
        };
        variables.push((name, value));
    }
    Ok(cmd!(shell, "cargo {words...}").envs(variables).run()?)
}
