//! Runs the suite under tools that watch each access to memory. They are slow, so lanes ask for them.

use std::process::Command;

use offhand_fake::{Setup, Vendor};

const SUITE: &str = env!("CARGO_BIN_EXE_offhand-conformance");

fn passes(setup: Setup, command: &mut Command, skipped: &[&str]) {
    command.args(skipped.iter().flat_map(|name| ["--skip", name]));
    setup.env("OFFHAND_HOST_DEVICES", "2").apply(command).unwrap();
    let status = command.status().unwrap_or_else(|error| panic!("cannot run {command:?}: {error}"));
    assert!(status.success(), "{status}");
}

/// Every kernel of the suite is correct, so any report is a false one.
#[test]
#[ignore = "the checking lane runs it"]
fn checking_mode_reports_nothing_in_the_suite() {
    // Checking mode reuses no memory, and would have to poison all of the 4 GiB.
    // The last case divides by zero on purpose.
    let skipped =
        ["memory::pool::", "temporaries_do_not_add_up", "past_4_gib", "integer_arithmetic_wraps"];
    passes(Setup::new([]).env("OFFHAND_CHECK", "1"), Command::new(SUITE).arg("host:0::"), &skipped);
}

/// Memcheck must find no bad access, and on the host no leak.
fn passes_under_valgrind(vendor: Option<Vendor>) {
    let mut valgrind = Command::new("valgrind");
    valgrind.args(["--quiet", "--error-exitcode=99", "--fair-sched=yes"]);
    // Longer runs of vector code exhaust its translator's memory.
    valgrind.arg("--vex-guest-max-insns=10");
    // A search for leaks would read, and so commit, all 48 GiB of a fake's memory.
    valgrind.arg(vendor.map_or("--leak-check=full", |_| "--leak-check=no"));
    valgrind.args(["--show-leak-kinds=definite", "--errors-for-leak-kinds=definite"]);
    valgrind.arg(concat!("--suppressions=", env!("CARGO_MANIFEST_DIR"), "/tests/valgrind.supp"));
    valgrind.arg(SUITE).arg(format!("{}:0::", vendor.map_or("host", Vendor::name)));
    // Valgrind does not know every instruction that the processor does.
    let compiler = if cfg!(target_arch = "x86_64") { "c++ -march=x86-64-v2" } else { "c++" };
    // Its rounding modes, fused products and comparisons of NaNs are not the processor's, and it
    // stops at an instruction of the 8-bit floats' case.
    let mut skipped = vec![
        "past_4_gib",
        "ptx::floats::",
        "ptx::library::functions_of",
        "round_in_each_mode",
        "dialect::math::",
        "dialect::narrow::",
    ];
    // On a fake, the dialect's cases would only run the host's kernels again.
    skipped.extend(vendor.map(|_| "dialect::"));
    let vectors = if cfg!(target_arch = "x86_64") { "avx2" } else { "neon" };
    let setup = Setup::new(vendor).env("CXX", compiler).env("OFFHAND_HOST_VECTORS", vectors);
    passes(setup, &mut valgrind, &skipped);
}

#[test]
#[ignore = "the valgrind lane runs it"]
fn valgrind_finds_nothing_on_the_host() {
    passes_under_valgrind(None);
}

#[test]
#[ignore = "the valgrind lane runs it"]
fn valgrind_finds_nothing_on_fake_cuda() {
    passes_under_valgrind(Some(Vendor::Cuda));
}

#[test]
#[ignore = "the valgrind lane runs it"]
fn valgrind_finds_nothing_on_fake_rocm() {
    passes_under_valgrind(Some(Vendor::Rocm));
}
