//! What checking mode finds in the warp form, and what it must not.
//!
//! Each kernel in the `.cu` files is a test. It gets `x`, which is 0, 1, 2..., `y`, which is zeros, and
//! `fresh`, which nothing has written, in 4 blocks of 64 threads. A comment such as `// race` marks
//! each line that a report of that kind must name. No other line may be named.
#![allow(unsafe_code, clippy::undocumented_unsafe_blocks)]

mod scenes;

use std::collections::BTreeSet;
use std::sync::{Arc, LazyLock};

use libtest_mimic::{Arguments, Failed, Trial};
use offhand_host::{Buffer, Device, Form, Kernel, Launch, Report, Simulation};

const FILES: [(&str, &str); 5] = [
    ("races", include_str!("races.cu")),
    ("ordered", include_str!("ordered.cu")),
    ("copies", include_str!("copies.cu")),
    ("values", include_str!("values.cu")),
    ("waits", include_str!("waits.cu")),
];
const KINDS: [&str; 7] =
    ["race", "unwritten", "out-of-bounds", "misaligned", "mask", "barrier", "failure"];
const START: &str = "__global__ void ";
const PRELUDE: &str = "#define PARAMETERS const int* x, int* y, int* fresh, int four\n\
    #define T int(threadIdx.x)\n#define I int(blockIdx.x * 64 + threadIdx.x)\n#line 1\n";

static DEVICE: LazyLock<Device> =
    LazyLock::new(|| Simulation::new(1).checked(1).build().unwrap().remove(0));

fn reports(kernel: &Kernel) -> Result<Vec<Report>, Failed> {
    let stream = DEVICE.stream()?;
    let (x, mut y) = (stream.upload(&Vec::from_iter(0..1024))?, stream.zeros::<i32, 1>(1024)?);
    let mut fresh: Buffer<i32> = unsafe { stream.uninit(1024) }?;
    unsafe { stream.launch(kernel, Launch::new(4, 64), (&x, &mut y, &mut fresh, 4)) }?;
    Ok(stream.synchronize().err().map_or(Vec::new(), |error| error.reports().to_vec()))
}

/// A kernel's name, and each line that must be reported with the kind.
type Case = (&'static str, BTreeSet<(u32, &'static str)>);

fn trials(file: &'static str, text: &'static str) -> Vec<Trial> {
    let mut cases: Vec<Case> = Vec::new();
    for (number, line) in (1..).zip(text.lines()) {
        cases.extend(
            line.strip_prefix(START).and_then(|it| Some((it.split_once('(')?.0, BTreeSet::new()))),
        );
        let kind = line.rsplit_once("// ").map(|it| it.1).filter(|it| KINDS.contains(it));
        cases.last_mut().into_iter().for_each(|case| case.1.extend(kind.map(|it| (number, it))));
    }
    let names = Vec::from_iter(cases.iter().map(|case| case.0));
    let kernels = Arc::new(LazyLock::new(move || {
        DEVICE.compile(&*format!("{PRELUDE}{text}"))?.kernels(names)
    }));
    let trial = |(index, (name, expected)): (usize, Case)| {
        let kernels = kernels.clone();
        Trial::test(format!("{file}::{name}"), move || {
            let reports = reports(&(**kernels).as_ref()?[index])?;
            let named = reports.iter().flat_map(|report| {
                let outermost =
                    report.events.iter().map(|it| it.lines.last().map_or(0, |it| it.line));
                outermost
                    .chain(report.events.is_empty().then_some(0))
                    .map(|line| (line, report.kind.name()))
            });
            let texts = Vec::from_iter(reports.iter().map(Report::to_string)).join("\n");
            match BTreeSet::from_iter(named) == expected {
                true => Ok(()),
                false => Err(format!("expected {expected:?}, and got:\n{texts}").into()),
            }
        })
    };
    cases.into_iter().enumerate().map(trial).collect()
}

fn main() {
    let has_clang = matches!(offhand_host::source_form().unwrap(), Form::Warp(_));
    let all = FILES.into_iter().flat_map(|(file, text)| trials(file, text)).chain(scenes::all());
    let all = all.map(|trial| trial.with_ignored_flag(!has_clang)).collect();
    libtest_mimic::run(&Arguments::from_args(), all).exit();
}
