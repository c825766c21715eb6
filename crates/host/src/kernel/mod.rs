//! Kernels on the CPU.
//!
//! With clang, source becomes PTX, and PTX becomes vector code (`warp`). Without it, any C++
//! compiler builds the source as it is written (`plain`). `module` loads an image of either form,
//! and `launch` shares a grid among the cores.

mod launch;
mod library;
mod mapping;
mod module;
mod plain;
mod resident;
mod tool;
mod warp;

use std::env;

use offhand_core::{Compiler, Form, Limits, Result, refuse};
use once_cell::sync::OnceCell;

pub use launch::Launch;
pub(crate) use launch::position;
pub use mapping::workspace_bytes;
pub use module::{form, function, load, prepare, unload, variable};
pub(crate) use module::{load_checked, resident_blocks, why_plain};
pub(crate) use plain::Failure;
pub use plain::compiler as plain_compiler;
pub(crate) use plain::{Call, Context, Director, Event, Hooks, dynamic_shared, step};
pub(crate) use tool::run as run_tool;
pub use warp::Clang;
pub(crate) use warp::Listing;

const FIBERS_VARIABLE: &str = "OFFHAND_HOST_FIBERS";

/// The limits of `sm_80`, the architecture that the host presents itself as.
pub const LIMITS: Limits = Limits {
    threads_per_block: 1024,
    block: [1024, 1024, 64],
    grid: [i32::MAX as u32, 65535, 65535],
    threads_per_axis: u64::MAX,
    shared_bytes: 48 << 10,
    shared_bytes_opt_in: 163 << 10,
    warp_size: 32,
};

/// The compiler for source: clang's CUDA front end where the warp form can run, else `CXX`.
pub fn compiler() -> Result<&'static dyn Compiler> {
    match chosen()? {
        Ok(clang) => Ok(*clang),
        Err(_) => plain::compiler(),
    }
}

/// The same for checking mode.
pub(crate) fn checking_compiler() -> Result<&'static dyn Compiler> {
    match chosen()? {
        Ok(clang) => Ok(clang.for_checking()),
        Err(_) => plain::checking_compiler(),
    }
}

/// The form that source gets on the CPU, and why.
///
/// ```
/// println!("kernels get the {}", offhand_host::source_form()?);
/// # Ok::<(), offhand_host::Error>(())
/// ```
pub fn source_form() -> Result<Form> {
    Ok(match chosen()? {
        Ok(clang) => Form::Warp(clang.to_string()),
        Err(reason) => Form::Plain(reason.clone()),
    })
}

/// The clang that source goes to, or why it takes the plain form.
fn chosen() -> Result<&'static Result<&'static Clang, String>> {
    static CHOICE: OnceCell<Result<&'static Clang, String>> = OnceCell::new();
    CHOICE.get_or_try_init(|| match env::var_os(FIBERS_VARIABLE).unwrap_or_default() {
        value if value.is_empty() || value == "0" => Ok(Clang::find()?.map_err(String::from)),
        value if value == "1" => Ok(Err(format!("{FIBERS_VARIABLE} is 1"))),
        value => refuse!(InvalidArgument, "{FIBERS_VARIABLE} is {value:?}; set it to 0 or 1"),
    })
}
