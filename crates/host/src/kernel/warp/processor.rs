//! What this machine offers to vector code.
#![allow(unsafe_code)]

use std::env;
use std::ffi::{CStr, OsStr, c_void};
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

use libloading::os::unix::Library;
use offhand_core::{Result, refuse};
use offhand_warp::{Target, Vectors};

const VECTORS_VARIABLE: &str = "OFFHAND_HOST_VECTORS";

/// Each library that kernels import from, and a symbol that only a new enough one has.
const LIBRARIES: [(&str, &CStr); 3] =
    [("libmvec.so.1", c"_ZGVdN8v_erfcf"), ("libm.so.6", c"exp10"), ("libc.so.6", c"abort")];

#[derive(Debug, Hash)]
pub struct Processor {
    pub target: Target,
    /// What tells clang which instructions it may use.
    pub flag: &'static str,
    /// The files that this process runs with. Those of a compiler's own sysroot may be older.
    pub libraries: Vec<PathBuf>,
}

impl Processor {
    /// `None` if it lacks the least that the warp form needs.
    pub fn detect() -> Result<Option<Self>> {
        let wanted = env::var_os(VECTORS_VARIABLE).unwrap_or_default();
        let offered = offered();
        let (vectors, flag) = match offered.iter().find(|(name, ..)| wanted == *name) {
            Some(&(_, vectors, flag)) => (vectors, flag),
            None if !wanted.is_empty() => {
                let names = Vec::from_iter(offered.iter().map(|level| level.0));
                refuse!(
                    InvalidArgument,
                    "{VECTORS_VARIABLE} is {wanted:?}, and this processor has {names:?}"
                )
            }
            None => match offered.first() {
                Some(&(_, Vectors::Neon, flag)) => (Vectors::Neon, flag),
                Some(&(_, vectors, _)) => (vectors, "-march=native"),
                None => return Ok(None),
            },
        };
        let libraries = LIBRARIES.map(|(name, symbol)| locate(name, symbol));
        let target = Target { vectors, has_vector_math: libraries[0].is_some() };
        Ok(Some(Self { target, flag, libraries: libraries.into_iter().flatten().collect() }))
    }
}

/// The name and the flag of each level that the processor has, the best first.
#[cfg(target_arch = "x86_64")]
fn offered() -> Vec<(&'static str, Vectors, &'static str)> {
    macro_rules! has {
        ($($feature:tt)*) => { $(is_x86_feature_detected!($feature))&&* };
    }
    let has_v3 = has!("avx2" "fma" "f16c" "bmi1" "bmi2" "lzcnt" "movbe");
    let has_v4 = has_v3 && has!("avx512f" "avx512bw" "avx512cd" "avx512dq" "avx512vl");
    let v4 = has_v4.then_some(("avx512", Vectors::Avx512, "-march=x86-64-v4"));
    v4.into_iter().chain(has_v3.then_some(("avx2", Vectors::Avx2, "-march=x86-64-v3"))).collect()
}

#[cfg(not(target_arch = "x86_64"))]
fn offered() -> Vec<(&'static str, Vectors, &'static str)> {
    // The library's atomics have a constructor, and nothing may run when a kernel loads.
    let neon = ("neon", Vectors::Neon, "-mno-outline-atomics");
    Vec::from_iter(cfg!(target_arch = "aarch64").then_some(neon))
}

/// The file of a system library, if it has a symbol. The library stays loaded, for the kernels.
fn locate(name: &str, symbol: &CStr) -> Option<PathBuf> {
    // SAFETY: these are parts of the C library, and the symbol is only used as an address.
    unsafe {
        let library = std::mem::ManuallyDrop::new(Library::new(name).ok()?);
        let address = *library.get::<*const c_void>(symbol).ok()?;
        let mut info = std::mem::zeroed();
        (libc::dladdr(address, &mut info) != 0 && !info.dli_fname.is_null())
            .then(|| OsStr::from_bytes(CStr::from_ptr(info.dli_fname).to_bytes()).into())
    }
}
