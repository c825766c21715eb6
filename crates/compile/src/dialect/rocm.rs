//! When AMD's own headers take the place of ours.
//!
//! hipCUB needs HIP's headers and the host's C++ library, and neither mixes with the built-in
//! headers. So a file that uses it, rocPRIM or rocWMMA gets all that hipcc would give it.

use std::collections::BTreeSet;

use offhand_core::VendorHeaders;

use super::PRELUDE;
use super::library::Library;
use super::select::Selection;

/// Each library's namespace, which is also its folder.
const LIBRARIES: [&str; 3] = ["hipcub", "rocprim", "rocwmma"];

/// What hipcc starts a file with, and the macros that a rewritten file has.
const OPENING: &str = "#pragma clang system_header
#undef __HIPCC_RTC__
#define __HIP_PLATFORM_AMD__ 1
#include <__clang_hip_runtime_wrapper.h>
#include <hip/hip_runtime.h>
#define __OFFHAND_KERNEL_HEAD
#define __OFFHAND_KERNEL_REST
#define __OFFHAND_FOR_NVRTC(...)
#define __OFFHAND_FOR_HIPCUB(...) __VA_ARGS__
#define __OFFHAND_PTX(...) __VA_ARGS__
";

/// The headers of those libraries that a file includes, if its kernels may use them.
pub fn used<'a>(selection: &Selection<'_>, included: &'a BTreeSet<String>) -> Vec<&'a String> {
    let is_mentioned = LIBRARIES.iter().any(|name| selection.mentions.all.contains(name));
    let is_theirs =
        |name: &&String| name.split_once('/').is_some_and(|it| LIBRARIES.contains(&it.0));
    included.iter().filter(|_| is_mentioned).filter(is_theirs).collect()
}

/// `None` unless the file uses one of those libraries, and all that it uses are installed.
pub fn library(
    installed: &VendorHeaders,
    selection: &Selection<'_>,
    included: &BTreeSet<String>,
) -> Option<Library> {
    let has = |name: &&String| installed.folders.iter().any(|folder| folder.join(name).is_file());
    let used = used(selection, included);
    // A header that is absent is one that only host code needed.
    let optional = |name: &String| {
        (
            name.clone(),
            format!(
                "#pragma clang system_header\n#if __has_include_next(<{name}>)\n#include_next <{name}>\n#endif\n"
            ),
        )
    };
    let headers =
        [(PRELUDE.into(), OPENING.into())].into_iter().chain(included.iter().map(optional));
    (!used.is_empty() && used.iter().all(has)).then(|| Library { headers: headers.collect() })
}
