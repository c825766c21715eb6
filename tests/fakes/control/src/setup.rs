//! The machine that a process is to see.

use std::ffi::OsString;
use std::process::Command;
use std::time::Duration;
use std::{env, io};

use offhand_fake_protocol::{MACHINE_VARIABLE, Machine, Vendor};

use crate::libraries::{self, Selection};

/// The variable that names the folder of the libraries, inside a process that runs on them.
pub(crate) const FOLDER_VARIABLE: &str = "OFFHAND_FAKE_LIBRARIES";

/// Variables with which the parent's environment would change what the child sees.
const CLEARED: [&str; 4] =
    ["OFFHAND_DEVICE", "CUDA_VISIBLE_DEVICES", "HIP_VISIBLE_DEVICES", "ROCR_VISIBLE_DEVICES"];

/// Which fake drivers a process finds, and what is special about them.
///
/// ```
/// use offhand_fake::{Setup, Vendor};
///
/// let mut command = std::process::Command::new("sh");
/// command.args(["-c", r#"test -e "${LD_LIBRARY_PATH%%:*}/libcuda.so.1""#]);
/// Setup::new([Vendor::Cuda]).apply(&mut command)?;
/// assert!(command.status()?.success());
/// # Ok::<(), std::io::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Setup {
    vendors: Vec<Vendor>,
    machine: Machine,
    selection: Selection,
    variables: Vec<(OsString, OsString)>,
}

impl Setup {
    /// Three working devices, a driver and a compiler for each of these vendors.
    pub fn new(vendors: impl IntoIterator<Item = Vendor>) -> Self {
        Self {
            vendors: vendors.into_iter().collect(),
            machine: Machine { kernel_cache: libraries::kernel_cache(), ..Machine::default() },
            selection: Selection::default(),
            variables: Vec::new(),
        }
    }

    /// Sets the driver's version, as `cuDriverGetVersion` or `hipRuntimeGetVersion` gives it. File
    /// names, symbols and quirks follow.
    pub fn version(mut self, version: i32) -> Self {
        self.machine.version = Some(version);
        self
    }

    /// Makes initialisation fail with this code.
    pub fn init_error(mut self, code: i32) -> Self {
        self.machine.init_error = Some(code);
        self
    }

    /// Sets how long the driver may stand still, with a caller blocked, before it reports a hang.
    pub fn patience(mut self, patience: Duration) -> Self {
        self.machine.patience = Some(patience);
        self
    }

    /// Leaves these symbols out of the libraries.
    pub fn without(mut self, symbols: &[&str]) -> Self {
        self.selection.hidden.extend(symbols.iter().map(|&symbol| symbol.into()));
        self
    }

    /// Leaves all but these symbols out of the libraries.
    pub fn only(mut self, symbols: &[&str]) -> Self {
        self.selection.only = Some(symbols.iter().map(|&symbol| symbol.into()).collect());
        self
    }

    /// Leaves out NVRTC and hipRTC.
    pub fn without_compiler(mut self) -> Self {
        self.selection.lacks_compiler = true;
        self
    }

    /// Sets an environment variable for the process.
    pub fn env(mut self, name: impl Into<OsString>, value: impl Into<OsString>) -> Self {
        self.variables.push((name.into(), value.into()));
        self
    }

    /// Lays out the libraries, and sets the environment by which `command` and its children find them.
    pub fn apply(&self, command: &mut Command) -> io::Result<()> {
        let compilers = ["OFFHAND_CLANG", "CXX"].map(|name| {
            let own = self.variables.iter().rfind(|variable| variable.0 == name);
            own.map(|variable| variable.1.clone()).or_else(|| env::var_os(name))
        });
        let folder = libraries::lay_out(&self.vendors, &self.machine, &self.selection, compilers)?;
        let inherited = env::var_os("LD_LIBRARY_PATH").unwrap_or_default();
        let outer = env::var_os(FOLDER_VARIABLE).unwrap_or_default();
        let rest = env::split_paths(&inherited).filter(|path| *path != outer && *path != *"");
        let path = env::join_paths([folder.clone()].into_iter().chain(rest));
        for name in CLEARED {
            command.env_remove(name);
        }
        command
            .env("LD_LIBRARY_PATH", path.map_err(io::Error::other)?)
            .env(FOLDER_VARIABLE, folder)
            .env(MACHINE_VARIABLE, serde_json::to_string(&self.machine)?)
            .envs(self.variables.iter().cloned());
        Ok(())
    }
}
