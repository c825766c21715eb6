//! Makes each vendor library, under its real name, from the one library that cargo builds.

use std::fs::{self, File};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io;
use std::mem::offset_of;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

use object::elf::{STB_LOCAL, Sym64};
use object::read::elf::ElfFile64;
use object::{NativeEndian, Object, ObjectSection, ObjectSymbol};
use offhand_fake_protocol::{Machine, Vendor};

/// The first driver version that has each of the newer symbols.
const INTRODUCED: [(&str, i32); 6] = [
    ("cuMemAdvise_v2", 12_020),
    ("cuMemPrefetchAsync_v2", 12_020),
    ("cuFuncGetParamInfo", 12_040),
    ("cuEventElapsedTime_v2", 12_080),
    ("cuMemcpyBatchAsync_v2", 13_000),
    ("hipGetDevicePropertiesR0600", 60_000_000),
];

/// What is left out of a full installation.
#[derive(Clone, Debug, Default, Hash)]
pub(crate) struct Selection {
    pub hidden: Vec<String>,
    pub only: Option<Vec<String>>,
    pub lacks_compiler: bool,
}

/// The libraries of a vendor. Those that share state are one file with several names.
pub(crate) struct Library {
    pub name: String,
    aliases: Vec<String>,
    exports: fn(&str) -> bool,
}

/// The driver, then the compiler.
pub(crate) fn of(vendor: Vendor, machine: &Machine) -> [Library; 2] {
    let major = machine.major_version(vendor);
    let library = |name, aliases: &[&str], exports| Library {
        name,
        aliases: aliases.iter().map(|&alias| alias.into()).collect(),
        exports,
    };
    match vendor {
        Vendor::Cuda => [
            library("libcuda.so.1".into(), &["libcublas.so.13"], |symbol| symbol.starts_with("cu")),
            library(format!("libnvrtc.so.{major}"), &[], |symbol| symbol.starts_with("nvrtc")),
        ],
        Vendor::Rocm => [
            library(
                format!("libamdhip64.so.{major}"),
                &["libhsa-runtime64.so.1", "libhipblas.so.3"],
                |s| s.starts_with("hsa_") || s.starts_with("hip") && !s.starts_with("hiprtc"),
            ),
            library(
                format!("libhiprtc.so.{major}"),
                &[&format!("libamd_comgr.so.{}", if major < 7 { 2 } else { 3 })],
                |symbol| symbol.starts_with("hiprtc") || symbol.starts_with("amd_comgr"),
            ),
        ],
    }
}

fn own_folder() -> &'static Path {
    Path::new(env!("OUT_DIR"))
}

/// The folder of the profile, such as `target/debug`.
fn profile_folder() -> &'static Path {
    own_folder().ancestors().nth(3).expect("OUT_DIR is PROFILE/build/PACKAGE/out")
}

pub(crate) fn kernel_cache() -> PathBuf {
    profile_folder().join("fake-kernels")
}

fn digest(value: impl Hash) -> String {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    format!("{:016x}", hasher.finish())
}

/// Gives a folder that holds the libraries. It is made once for each build of the fakes.
///
/// The kernel cache knows a compiler by its path, so that changes with the host's compilers, which
/// do its work.
pub(crate) fn lay_out(
    vendors: &[Vendor],
    machine: &Machine,
    selection: &Selection,
    host_compilers: impl Hash,
) -> io::Result<PathBuf> {
    let built = profile_folder().join("deps/liboffhand_fake_driver.so");
    let named = |error: io::Error| io::Error::new(error.kind(), format!("{built:?}: {error}"));
    let build = digest(fs::metadata(&built).map_err(named)?.modified()?);
    let root = profile_folder().join("fake-drivers");
    let names: Vec<_> = vendors.iter().map(|vendor| vendor.name()).collect();
    let folder =
        root.join(&build).join(digest((names, machine.version, selection, host_compilers)));

    let lock = File::create(root.with_extension("lock"))?;
    lock.lock()?;
    if folder.exists() {
        return Ok(folder);
    }
    if root.exists() && !root.join(&build).exists() {
        remove_older_builds(&root)?;
    }
    let partial = root.join(&build).join("partial");
    if partial.exists() {
        fs::remove_dir_all(&partial)?;
    }
    fs::create_dir_all(&partial)?;
    let whole = fs::read(&built)?;
    for &vendor in vendors {
        let count = if selection.lacks_compiler { 1 } else { 2 };
        for library in of(vendor, machine).into_iter().take(count) {
            let keeps = |symbol: &str| {
                let is_too_new = |&(name, since)| name == symbol && machine.version(vendor) < since;
                (library.exports)(symbol)
                    && !INTRODUCED.iter().any(is_too_new)
                    && !selection.hidden.iter().any(|name| name == symbol)
                    && selection.only.as_ref().is_none_or(|only| only.iter().any(|n| n == symbol))
            };
            // Most layouts differ in one library, and share the files of the others.
            let hidden = unwanted(&whole, keeps).map_err(io::Error::other)?;
            let file = root.join(&build).join(digest((&library.name, &hidden)) + ".so");
            if !file.exists() {
                let mut copy = whole.clone();
                hidden.iter().for_each(|&info| copy[info] = STB_LOCAL << 4 | copy[info] & 0xf);
                fs::write(partial.join("new"), copy)?;
                fs::rename(partial.join("new"), &file)?;
            }
            fs::hard_link(file, partial.join(&library.name))?;
            library
                .aliases
                .iter()
                .try_for_each(|alias| symlink(&library.name, partial.join(alias)))?;
        }
    }
    fs::rename(partial, &folder)?;
    Ok(folder)
}

/// Keeps the latest, on which the program that started this build may be running.
fn remove_older_builds(root: &Path) -> io::Result<()> {
    let dated = |entry: fs::DirEntry| Ok((entry.metadata()?.modified()?, entry.path()));
    let mut builds =
        fs::read_dir(root)?.map(|entry| dated(entry?)).collect::<io::Result<Vec<_>>>()?;
    builds.sort();
    builds.iter().rev().skip(1).try_for_each(|(_, folder)| fs::remove_dir_all(folder))
}

/// Where the binding of each export that is not kept lies in the file. The loader passes over a
/// symbol whose binding is local.
fn unwanted(library: &[u8], keeps: impl Fn(&str) -> bool) -> object::Result<Vec<usize>> {
    type Entry = Sym64<NativeEndian>;
    let file = ElfFile64::<NativeEndian>::parse(library)?;
    let table = file.section_by_name(".dynsym").and_then(|section| section.file_range());
    let first = table.expect("a shared library has dynamic symbols").0 as usize;
    let stays = |name| name == "offhand_fake_control" || keeps(name);
    let exports = file.dynamic_symbols().filter(|symbol| symbol.is_definition());
    Ok(exports
        .filter(|symbol| !symbol.name().is_ok_and(stays))
        .map(|symbol| first + symbol.index().0 * size_of::<Entry>() + offset_of!(Entry, st_info))
        .collect())
}
