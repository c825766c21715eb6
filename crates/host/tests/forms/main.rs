//! The compiler, the loader and the scheduler together, in the warp form and in the plain one.
#![allow(unsafe_code)]

mod contract;
mod habits;

use std::ffi::CString;
use std::process::ExitCode;

use libtest_mimic::{Arguments, Completion, Trial};
use offhand_core::driver::{Function, LaunchRequest, RawModule};
use offhand_core::{Compiled, Compiler, Result};
use offhand_host::kernel::{self, Clang, Launch};

#[derive(Clone, Copy)]
struct Form {
    compiler: &'static dyn Compiler,
    is_warp: bool,
}

type Test = fn(Form) -> Result<()>;

fn main() -> ExitCode {
    let warp = Clang::find().unwrap().map(|compiler| Form { compiler, is_warp: true });
    let plain = Ok(Form { compiler: kernel::plain_compiler().unwrap(), is_warp: false });
    let mut trials = Vec::new();
    for (prefix, form) in [("warp", warp), ("plain", plain)] {
        for &(name, test) in contract::TESTS {
            trials.push(trial(format!("{prefix}::{name}"), form, test));
        }
        for case in habits::CASES {
            let excuse = case.plain_excuse().filter(|_| prefix == "plain");
            let name = format!("{prefix}::{}", case.name);
            trials.push(trial(name, excuse.map_or(form, Err), |form| case.check(form)));
        }
    }
    libtest_mimic::run(&Arguments::from_args(), trials).exit_code()
}

/// With no form, it is a skip that gives the reason.
fn trial(
    name: String,
    form: Result<Form, &'static str>,
    test: impl FnOnce(Form) -> Result<()> + Send + 'static,
) -> Trial {
    Trial::ignorable_test(name, move || match form {
        Ok(form) => Ok(test(form).map(|()| Completion::Completed)?),
        Err(reason) => Ok(Completion::ignored_with(reason)),
    })
}

fn open(compiled: &Compiled) -> Result<RawModule> {
    // SAFETY: one of the host's compilers made it.
    unsafe { kernel::load(&compiled.image) }
}

fn find(module: RawModule, symbol: &str) -> Result<Function> {
    // SAFETY: tests never unload a module that they go on to use.
    unsafe { kernel::function(module, &CString::new(symbol).unwrap()) }
}

/// Runs a kernel whose parameters are these arrays.
fn launch(
    function: Function,
    blocks: u32,
    [x, y]: [u32; 2],
    shared_bytes: u32,
    arrays: &mut [&mut [i32]],
) -> Result<()> {
    let pointers = arrays.iter_mut().flat_map(|array| (array.as_mut_ptr() as usize).to_ne_bytes());
    let request = LaunchRequest {
        function: function.raw,
        grid: [blocks, 1, 1],
        block: [x, y, 1],
        shared_bytes,
        arguments: &Vec::from_iter(pointers),
        offsets: &[0, 8][..arrays.len()],
        ticket: 0,
        declared: None,
    };
    // SAFETY: the kernels of these tests stay inside their arrays.
    unsafe { Launch::new(&request) }?.run()
}
