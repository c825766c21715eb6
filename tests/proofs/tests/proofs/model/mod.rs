//! Random programs, on several streams, devices and threads, against a sequential model.
//!
//! `OFFHAND_MODEL_SEED=N` runs the one program that a failure names.

mod grid;
mod steps;

use std::ops::Range;

use offhand::{Device, Simulation};
use offhand_fake::{Control, Setup, Vendor};

use crate::{in_fork, open, sized};
use steps::Machine;

const STEPS: usize = 300;

fn seeds() -> Range<u64> {
    match std::env::var("OFFHAND_MODEL_SEED").map(|seed| seed.parse().unwrap()) {
        Ok(seed) => seed..seed + 1,
        Err(_) => 0..sized(6, 200) as u64,
    }
}

/// Runs a program for each seed: an even one on one thread, an odd one on three.
fn first_difference(devices: &[Device], seeds: Range<u64>) -> Option<String> {
    let machine = Machine::new(devices);
    seeds.into_iter().find_map(|seed| {
        let threads = 1 + 2 * (seed % 2);
        let difference = machine.run(seed, threads, STEPS / threads as usize).err()?;
        Some(format!("seed {seed}: {difference}"))
    })
}

fn agrees(setup: Setup, ids: &[&str]) {
    setup.env("OFFHAND_HOST_DEVICES", "2").run(|| {
        let devices: Vec<_> = ids.iter().map(|id| open(id)).collect();
        assert_eq!(first_difference(&devices, seeds()), None);
    });
}

#[test]
fn the_host_agrees_with_the_model() {
    agrees(Setup::new([]), &["host:0", "host:1"]);
}

/// Here nothing runs inline, streams are late, and each access of each launch is checked.
#[test]
fn checking_devices_agree_with_the_model() {
    let body = || {
        let devices = Simulation::new(3).peers([(0, 1)]).checked(1).build().unwrap();
        assert_eq!(first_difference(&devices, seeds()), None);
    };
    Setup::new([]).run_and_check(body, |output| {
        // The plain form says what it cannot check.
        let notes = String::from_utf8_lossy(&output.stderr);
        let is_quiet = notes.lines().all(|line| line.ends_with("need clang"));
        assert!(output.status.success() && is_quiet, "{output:?}");
    });
}

#[test]
fn fake_cuda_agrees_with_the_model() {
    agrees(Setup::new([Vendor::Cuda]), &["cuda:0", "cuda:1", "cuda:2"]);
}

#[test]
fn fake_rocm_agrees_with_the_model() {
    agrees(Setup::new([Vendor::Rocm]), &["rocm:0", "rocm:1", "rocm:2"]);
}

#[test]
fn three_backends_together_agree_with_the_model() {
    agrees(Setup::new(Vendor::ALL), &["cuda:0", "rocm:1", "host:0"]);
}

#[test]
fn a_program_may_exit_at_any_step() {
    Setup::new(Vendor::ALL).run(|| {
        for seed in seeds() {
            let program = || {
                let machine = Machine::new(&["cuda:0", "rocm:1", "host:0"].map(open));
                machine.run_and_exit(seed, STEPS / 2).unwrap();
            };
            assert_eq!(in_fork(program), Ok(()), "seed {seed}");
        }
    });
}

#[test]
fn the_model_catches_a_missing_wait() {
    let cases = [
        (Vendor::Cuda, "cuStreamWaitEvent", ["cuda:0", "cuda:1"]),
        (Vendor::Rocm, "hipStreamWaitEvent", ["rocm:0", "rocm:1"]),
        (Vendor::Cuda, "cuStreamWaitValue32_v2", ["cuda:0", "host:0"]),
        (Vendor::Cuda, "cuEventSynchronize", ["cuda:0", "host:0"]),
    ];
    for (vendor, wait, ids) in cases {
        let body = || {
            Control::of(vendor).ignore(wait);
            println!("{}", first_difference(&ids.map(open), 0..200).unwrap_or_default());
        };
        // The fake may see a violation too, so the exit status says nothing.
        Setup::new([vendor]).run_and_check(body, |output| {
            let stdout = String::from_utf8_lossy(&output.stdout);
            assert!(stdout.contains("where the model has"), "{wait}: {output:?}");
        });
    }
}
