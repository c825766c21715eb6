//! Checking mode and simulated devices. `CXX=clang++` runs them with the other compiler.
#![allow(unsafe_code, clippy::undocumented_unsafe_blocks)]

mod bounds;
mod correct;
mod disorder;
mod process;
mod simulation;

use std::process::Command;

use offhand_host::{Arguments, Device, ErrorKind, Form, Kernel, Launch, Simulation, Stream};

fn is_plain() -> bool {
    matches!(offhand_host::source_form().unwrap(), Form::Plain(_))
}

/// Says whether this process has the plain form. If not, it runs some tests in one that has.
fn in_plain_form(tests: &[&str]) -> bool {
    if !is_plain() {
        let mut command = Command::new(std::env::current_exe().unwrap());
        let output = command.args(tests).env("OFFHAND_HOST_FIBERS", "1").output().unwrap();
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stdout));
    }
    is_plain()
}

/// The same for the calling test.
fn is_for_plain_form() -> bool {
    in_plain_form(&[std::thread::current().name().unwrap(), "--exact"])
}

#[test]
fn the_plain_form_has_the_same_bounds() {
    in_plain_form(&["bounds::", "correct::"]);
}

fn checked(seed: u64) -> Device {
    Simulation::new(1).checked(seed).build().unwrap().remove(0)
}

/// A checking device, with kernels from one run of the compiler.
struct Bench {
    device: Device,
    stream: Stream,
    kernels: Vec<Kernel>,
}

impl Bench {
    fn new(seed: u64, source: &str, names: &str) -> Self {
        let device = checked(seed);
        let kernels = device.compile(source).unwrap().kernels(names.split_whitespace()).unwrap();
        Self { stream: device.stream().unwrap(), device, kernels }
    }

    /// Runs a kernel on a stream of its own, and returns the report if there is one.
    fn report<'a, Kinds>(
        &'a self,
        name: &str,
        launch: Launch,
        arguments: impl Arguments<'a, Kinds>,
    ) -> Option<String> {
        let kernel = self.kernels.iter().find(|kernel| kernel.name() == name).unwrap();
        let stream = self.device.stream().unwrap();
        unsafe { stream.launch(kernel, launch, arguments) }.unwrap();
        let error = stream.synchronize().err()?;
        assert_eq!(error.kind(), ErrorKind::KernelFailed, "{error}");
        Some(error.message().to_owned())
    }
}

#[track_caller]
fn assert_says(report: Option<String>, expected: &str) {
    let report = report.unwrap_or_else(|| panic!("nothing was reported; expected {expected:?}"));
    assert!(report.contains(expected), "{report:?} lacks {expected:?}");
}
