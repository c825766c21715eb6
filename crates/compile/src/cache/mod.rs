//! Compiled kernels, kept on disk between runs.
//!
//! An entry is named for the request and the compiler. It lists the files that the compiler read or
//! looked for, and is used only while each is as it was. Whatever goes wrong here is a miss.

mod directives;
mod entry;
mod folder;
mod inputs;
#[cfg(test)]
mod tests;

use std::env;
use std::ffi::OsString;
use std::hash::Hash;
use std::path::PathBuf;

use offhand_core::{CompileRequest, Compiled, Compiler, Result, refuse};
use once_cell::sync::OnceCell;
use xxhash_rust::xxh3::Xxh3Default;

use folder::Folder;
use inputs::Survey;

const PLACE_VARIABLE: &str = "OFFHAND_CACHE";
const SIZE_VARIABLE: &str = "OFFHAND_CACHE_MIB";
const DEFAULT_BYTES: u64 = 256 << 20;
/// Changes with the layout of an entry, or with what a survey records.
const FORMAT: u32 = 1;
/// Variables that change what one of the compilers makes of a request.
const COMPILER_VARIABLES: [&str; 9] = [
    "CPATH",
    "CPLUS_INCLUDE_PATH",
    "COMPILER_PATH",
    "GCC_EXEC_PREFIX",
    "CCC_OVERRIDE_OPTIONS",
    "HIPRTC_COMPILE_OPTIONS_APPEND",
    "HIPRTC_LINK_OPTIONS_APPEND",
    "AMD_COMGR_DRIVER_OPTIONS_APPEND",
    "ROCM_PATH",
];

/// Compiles through the cache that the environment names.
pub fn compile(compiler: &dyn Compiler, request: &CompileRequest<'_>) -> Result<Compiled> {
    match configured()? {
        Some(cache) => cache.compile(compiler, request),
        None => compiler.compile(request),
    }
}

/// What `make` gives, without running it if the cache has that. `key` holds all that decides it.
pub fn remember(key: impl Hash, make: impl FnOnce() -> Result<Vec<u8>>) -> Result<Vec<u8>> {
    let folder = configured()?.and_then(|cache| Folder::open(&cache.path, cache.limit_bytes));
    let Some(folder) = folder else { return make() };
    let mut hasher = Xxh3Default::new();
    (FORMAT, COMPILER_VARIABLES.map(env::var_os), key).hash(&mut hasher);
    let key = hasher.digest128();
    if let Some((stored, _)) = folder.read(key).and_then(|bytes| entry::decode(key, &bytes)) {
        return Ok(stored.image);
    }
    let made = Compiled { image: make()?, ..Compiled::default() };
    _ = folder.write(key, &entry::encode(key, &made, &Default::default()));
    Ok(made.image)
}

fn configured() -> Result<Option<&'static Cache>> {
    static CACHE: OnceCell<Option<Cache>> = OnceCell::new();
    CACHE.get_or_try_init(|| Cache::configured(|name| env::var_os(name))).map(Option::as_ref)
}

/// A folder of compiled kernels.
#[derive(Debug, PartialEq)]
pub struct Cache {
    /// The folder, which need not exist.
    pub path: PathBuf,
    /// The most that its entries may take together.
    pub limit_bytes: u64,
}

impl Cache {
    fn configured(variable: impl Fn(&str) -> Option<OsString>) -> Result<Option<Self>> {
        let variable = |name| variable(name).filter(|value| !value.is_empty());
        let absolute = |name| variable(name).map(PathBuf::from).filter(|path| path.is_absolute());
        let path = match variable(PLACE_VARIABLE) {
            Some(place) if place == "0" || place.eq_ignore_ascii_case("off") => None,
            Some(place) => std::path::absolute(place).ok(),
            None => (absolute("XDG_CACHE_HOME").or_else(|| Some(absolute("HOME")?.join(".cache"))))
                .map(|base| base.join("offhand")),
        };
        let limit_bytes = match variable(SIZE_VARIABLE) {
            None => DEFAULT_BYTES,
            Some(size) => match size.to_string_lossy().trim().parse::<u64>() {
                Ok(mebibytes) => mebibytes.saturating_mul(1 << 20),
                Err(_) => refuse!(InvalidArgument, "{SIZE_VARIABLE} is {size:?}, not a number"),
            },
        };
        Ok(path.map(|path| Self { path, limit_bytes }))
    }

    /// What `compiler` makes of `request`, without running it if that is known.
    pub fn compile(
        &self,
        compiler: &dyn Compiler,
        request: &CompileRequest<'_>,
    ) -> Result<Compiled> {
        let Some(folder) = Folder::open(&self.path, self.limit_bytes) else {
            return compiler.compile(request);
        };
        let key = key(compiler, request);
        let stored = folder.read(key).and_then(|bytes| entry::decode(key, &bytes));
        if let Some((compiled, _)) = stored.filter(|(_, inputs)| inputs::hold(inputs)) {
            return Ok(compiled);
        }
        let survey = Survey::before(request);
        let compiled = compiler.compile(request)?;
        if let Some(inputs) = survey.after(compiled.make_rule.as_deref()) {
            _ = folder.write(key, &entry::encode(key, &compiled, &inputs));
        }
        Ok(compiled)
    }
}

pub(crate) fn key(compiler: &dyn Compiler, request: &CompileRequest<'_>) -> u128 {
    let CompileRequest { file_name, source, headers, options, name_expressions } = request;
    let mut hasher = Xxh3Default::new();
    (FORMAT, compiler.identity(), COMPILER_VARIABLES.map(env::var_os)).hash(&mut hasher);
    (file_name, source, headers, options, name_expressions).hash(&mut hasher);
    hasher.digest128()
}
