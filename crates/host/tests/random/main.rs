//! Random kernels with no races give the same results in the warp form as in the plain one.
//!
//! `OFFHAND_RANDOM_SEEDS=1000..5000` runs other kernels than the usual ones. If it names just one,
//! and that fails, it is cut down to the statements that it needs and printed, less `prelude.cu`.
#![allow(unsafe_code)]

mod control;
mod expressions;
mod run;
mod statements;
mod waits;
mod writer;

use std::env;
use std::ops::Range;
use std::process::ExitCode;

use libtest_mimic::{Arguments, Completion, Failed, Trial};
use offhand_core::Compiler;
use offhand_host::kernel::{self, Clang};

use crate::run::{Module, compare};
use crate::writer::Kernel;

const SEEDS_VARIABLE: &str = "OFFHAND_RANDOM_SEEDS";
const USUAL_SEEDS: Range<u64> = 0..200;
/// The kernels that share a run of each front end.
const BATCH: u64 = 20;

/// Those of the warp form and of the plain one.
type Compilers = [&'static dyn Compiler; 2];

fn main() -> ExitCode {
    let seeds = env::var(SEEDS_VARIABLE).map_or(USUAL_SEEDS, |text| {
        let parse = |(start, end): (&str, &str)| Some(start.parse().ok()?..end.parse().ok()?);
        let range = text.split_once("..").and_then(parse);
        range.unwrap_or_else(|| panic!("{SEEDS_VARIABLE} is {text:?}, not a range such as 0..100"))
    });
    let trials = seeds.clone().step_by(BATCH as usize).map(|start| {
        let batch = start..seeds.end.min(start + BATCH);
        Trial::ignorable_test(format!("forms_agree_on_seeds_{start}_to_{}", batch.end), || {
            match Clang::find()? {
                Ok(clang) => agree([clang, kernel::plain_compiler()?], batch),
                Err(reason) => Ok(Completion::ignored_with(reason)),
            }
        })
    });
    libtest_mimic::run(&Arguments::from_args(), trials.collect()).exit_code()
}

fn build([warp, plain]: Compilers, kernels: &[&Kernel]) -> Result<[Module; 2], String> {
    let one = |compiler| Module::new(compiler, kernels).map_err(|it| format!("no module: {it}"));
    Ok([one(warp)?, one(plain)?])
}

fn agree(compilers: Compilers, seeds: Range<u64>) -> Result<Completion, Failed> {
    let mut kernels = Vec::from_iter(seeds.map(Kernel::new));
    let modules = build(compilers, &Vec::from_iter(&kernels))?;
    let (is_alone, mut report) = (kernels.len() == 1, String::new());
    for kernel in &mut kernels {
        let Err(mut failure) = compare(kernel, &modules) else { continue };
        if is_alone {
            failure = reduce(compilers, kernel, failure) + "\n" + &kernel.text();
        }
        report += &format!("{SEEDS_VARIABLE}={}..{}: {failure}\n", kernel.seed, kernel.seed + 1);
    }
    if report.is_empty() { Ok(Completion::Completed) } else { Err(report.into()) }
}

/// Blanks each statement, the largest first, unless the kernel then stops failing in the same way.
fn reduce(compilers: Compilers, kernel: &mut Kernel, mut failure: String) -> String {
    kernel.statements.sort_by_key(|lines| std::cmp::Reverse(lines.len()));
    for lines in kernel.statements.clone() {
        let kept = Vec::from_iter(kernel.lines[lines.clone()].iter_mut().map(std::mem::take));
        if kept.iter().all(String::is_empty) {
            continue;
        }
        match build(compilers, &[kernel]).and_then(|modules| compare(kernel, &modules)) {
            Err(new) if new.split(':').next() == failure.split(':').next() => failure = new,
            _ => kernel.lines[lines].clone_from_slice(&kept),
        }
    }
    failure
}
