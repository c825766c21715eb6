//! Files that are removed unless they are kept, also when a signal ends the process.
#![allow(unsafe_code)]

use std::ffi::c_int;
use std::fs::{File, Permissions};
use std::io;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use parking_lot::{Mutex, MutexGuard};
use signal_hook::consts::{SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGXCPU};
use signal_hook::iterator::Signals;
use signal_hook::low_level::emulate_default_handler;
use tempfile::TempPath;

/// Every name that has been made. `None` until signals are watched.
static NAMES: Mutex<Option<Vec<PathBuf>>> = Mutex::new(None);

fn is_ignored(signal: c_int) -> bool {
    // SAFETY: it only reads the signal's action.
    unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        libc::sigaction(signal, std::ptr::null(), &mut action);
        action.sa_sigaction == libc::SIG_IGN
    }
}

fn watch_signals() -> io::Result<()> {
    // SAFETY: it installs no code. A write past the limit on a file's size is then an error.
    unsafe { libc::signal(libc::SIGXFSZ, libc::SIG_IGN) };
    let fatal =
        [SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGXCPU].into_iter().filter(|&it| !is_ignored(it));
    let mut signals = Signals::new(fatal)?;
    let end = |signal| {
        let names = NAMES.lock();
        names.iter().flatten().for_each(|name| _ = std::fs::remove_file(name));
        _ = emulate_default_handler(signal);
    };
    std::thread::Builder::new().spawn(move || signals.forever().for_each(end)).map(drop)
}

/// A new hidden file in a folder.
pub fn create(folder: &Path) -> io::Result<(File, TempPath)> {
    let mut names = NAMES.lock();
    if names.is_none() {
        watch_signals()?;
    }
    let names = names.get_or_insert_default();
    let mut builder = tempfile::Builder::new();
    let file = builder
        .prefix(".offhand-")
        .permissions(Permissions::from_mode(0o666))
        .tempfile_in(folder)?;
    names.push(file.path().into());
    Ok(file.into_parts())
}

/// Until the result is dropped, a signal that would end the process waits.
pub fn defer_signals() -> MutexGuard<'static, impl Sized> {
    NAMES.lock()
}
