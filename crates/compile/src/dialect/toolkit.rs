//! Which of NVIDIA's own headers take the place of ours, where they are installed.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Write;
use std::fs;

use offhand_core::VendorHeaders;

use super::library::{self, matches};
use super::select::Selection;

/// Something that NVIDIA's headers give. The lists are words with spaces between them.
struct Feature {
    /// Comes before a file that uses the feature and does not include it.
    header: &'static str,
    /// The `#include`s that give it.
    includes: &'static str,
    /// The built-in part that it replaces, and whose words call for it.
    part: &'static str,
    /// More words that call for it.
    words: &'static str,
    /// It brings libcu++, which takes a second to parse.
    is_heavy: bool,
}

const fn light(
    header: &'static str,
    includes: &'static str,
    part: &'static str,
    words: &'static str,
) -> Feature {
    Feature { header, includes, part, words, is_heavy: false }
}

const fn heavy(
    header: &'static str,
    includes: &'static str,
    part: &'static str,
    words: &'static str,
) -> Feature {
    Feature { header, includes, part, words, is_heavy: true }
}

const FEATURES: [Feature; 17] = [
    light("cuda_fp16.h", "cuda_fp16.h*", "half", ""),
    light("cuda_bf16.h", "cuda_bf16.h*", "bfloat16", ""),
    light("cuda_fp8.h", "cuda_fp8.h*", "float8", ""),
    light("cuda_fp6.h", "cuda_fp6.h*", "", "__nv_fp6*"),
    light("cuda_fp4.h", "cuda_fp4.h*", "", "__nv_fp4*"),
    light("cuComplex.h", "cuComplex.h", "complex", ""),
    light("math_constants.h", "math_constants.h", "constants", ""),
    light("mma.h", "mma.h", "tensor", ""),
    light("cuda_pipeline.h", "cuda_pipeline*.h", "", "__pipeline_*"),
    light("cuda_awbarrier.h", "cuda_awbarrier*.h", "", "__mbarrier_* awbarrier*"),
    light("cuda.h", "cuda.h", "", "CUtensorMap* CUdeviceptr CUtexObject CUsurfObject cuuint*"),
    light("nv/target", "nv/target", "", "NV_IF_* NV_DISPATCH_TARGET"),
    heavy("cooperative_groups.h", "cooperative_groups*", "groups", ""),
    heavy("cuda/std/utility", "cuda/*", "std_cuda", ""),
    heavy(ALL_OF_CUB, CUB, "cub", ""),
    heavy("thrust/tuple.h", THRUST, "thrust", ""),
    heavy(
        "curand_kernel.h",
        "curand.h curand_kernel.h curand_mtgp32.h curand_mtgp32_kernel.h curand_philox*",
        "random",
        "",
    ),
];

/// The parts of CUB and Thrust that NVRTC takes. The rest launches kernels or manages memory.
const CUB: &str = "cub/block/* cub/warp/* cub/thread/* cub/iterator/* cub/config.cuh cub/version.cuh \
    cub/util_arch.cuh cub/util_macro.cuh cub/util_math.cuh cub/util_ptx.cuh cub/util_type.cuh";
const THRUST: &str =
    "thrust/complex.h thrust/functional.h thrust/pair.h thrust/swap.h thrust/tuple.h";
/// It has those launches too, so it is made of the parts that NVRTC takes.
const ALL_OF_CUB: &str = "cub/cub.cuh";

/// Thrust's own needs the host's library.
const THRUST_COMPLEX: (&str, &str) = (
    "thrust/complex.h",
    "#include <cuda/std/complex>\nnamespace thrust { using namespace ::cuda::std; }\n",
);

/// What NVIDIA's headers include besides `stdint.h`, and NVRTC lacks. Empty files will do.
const SYSTEM: &str = "iterator limits stdlib.h type_traits utility";
/// What `std` always has once it is libcu++'s, as a file may count on other headers to bring it.
const STANDARD: [&str; 4] = ["cstdint", "limits", "type_traits", "utility"];

/// The built-in parts that declare names in `cuda`, and those that stand for more of `std`.
const IN_CUDA: [&str; 3] = ["std_cuda", "cuda_atomic", "cuda_barrier"];
const IN_STD: [&str; 6] =
    ["std_traits", "std_limits", "std_utility", "cuda_complex", "cuda_tuple", "thrust"];

/// How one compilation departs from the built-in headers.
#[derive(Default)]
pub struct Plan {
    /// The built-in parts that are left out.
    pub replaced: Vec<&'static str>,
    /// The included names that the compiler finds on disk.
    pub passed: BTreeSet<String>,
    /// Comes before the built-in parts.
    pub opening: &'static str,
    /// Follows them.
    pub prelude: String,
    pub headers: BTreeMap<String, String>,
}

/// Whether NVIDIA's headers may have something that a file uses.
#[derive(Clone, Copy, PartialEq)]
pub enum Use {
    None,
    /// It includes them, but no kernel mentions what they are known to give.
    Included,
    Mentioned,
}

impl Feature {
    fn gives(&self, name: &str) -> bool {
        name == self.header || self.includes.split(' ').any(|pattern| matches(pattern, name))
    }

    fn use_by(&self, selection: &Selection<'_>, included: &BTreeSet<String>) -> Use {
        let is_mine = |word: &&str| {
            self.words.split(' ').any(|pattern| matches(pattern, word))
                && !selection.declared.contains(word)
        };
        let is_mentioned =
            selection.mentions.all.iter().any(is_mine) || selection.parts.contains(self.part);
        match included.iter().any(|name| self.gives(name)) {
            true if is_mentioned || selection.is_open => Use::Mentioned,
            true => Use::Included,
            false if is_mentioned && !library::clashes(self.part, selection) => Use::Mentioned,
            false => Use::None,
        }
    }
}

/// Whether a file takes from `std` what only libcu++ has.
fn outgrows_std(selection: &Selection<'_>) -> bool {
    let is_lacking =
        |word: &&str| !library::is_standard(word) && !selection.declared.contains(word);
    selection.mentions.standard.iter().any(is_lacking) && !selection.declared.contains("std")
}

pub fn use_by(selection: &Selection<'_>, included: &BTreeSet<String>) -> Use {
    let uses = FEATURES.each_ref().map(|feature| feature.use_by(selection, included));
    match uses.contains(&Use::Mentioned) || outgrows_std(selection) {
        true => Use::Mentioned,
        false if uses.contains(&Use::Included) => Use::Included,
        false => Use::None,
    }
}

impl Plan {
    /// `None` if nothing that the file may use is installed.
    pub fn new(
        installed: &VendorHeaders,
        selection: &Selection<'_>,
        included: &BTreeSet<String>,
    ) -> Option<Self> {
        let has = |name: &str| installed.folders.iter().any(|folder| folder.join(name).is_file());
        let features =
            FEATURES.iter().map(|feature| (feature, feature.use_by(selection, included)));
        let mut features =
            Vec::from_iter(features.filter(|(it, used)| *used != Use::None && has(it.header)));
        let maps_std = outgrows_std(selection) && has("cuda/std/utility");
        // The heavy ones include each other, so none may be blank while another is in use.
        let is_light =
            |(feature, used): &(&Feature, Use)| !feature.is_heavy || *used != Use::Mentioned;
        if use_by(selection, included) == Use::Mentioned
            && !maps_std
            && features.iter().all(is_light)
        {
            features.retain(|(feature, _)| !feature.is_heavy);
        }
        if features.is_empty() && !maps_std {
            return None;
        }

        // libcu++ defines the macros of `limits.h` again, which is warning 47.
        let opening = "#define __OFFHAND_TOOLKIT__ 1\n#pragma nv_diag_suppress 47\n";
        let mut plan = Self { opening, ..Self::default() };
        plan.headers.extend(SYSTEM.split(' ').map(|name| (name.into(), "\n".into())));
        plan.headers.insert("stdint.h".into(), "#include <offhand/integers.h>\n".into());
        if maps_std {
            plan.replaced.extend(IN_STD);
            let names = STANDARD.into_iter().chain(included.iter().map(String::as_str));
            // `cmath` would make each call of a math function ambiguous.
            for name in names.filter(|name| *name != "cmath" && has(&format!("cuda/std/{name}"))) {
                _ = writeln!(plan.prelude, "#include <cuda/std/{name}>");
            }
            plan.prelude += "namespace std { using namespace ::cuda::std; }\n";
        }
        for (feature, _) in &features {
            plan.replaced.push(feature.part);
            if !included.iter().any(|name| feature.gives(name) && has(name) && name != "curand.h") {
                _ = writeln!(plan.prelude, "#include <{}>", feature.header);
            }
            if feature.header == ALL_OF_CUB {
                plan.headers.insert(ALL_OF_CUB.into(), all_of_cub(installed));
            }
        }
        let has_heavy = maps_std || features.iter().any(|(feature, _)| feature.is_heavy);
        plan.replaced.extend(IN_CUDA.into_iter().filter(|_| has_heavy));
        let is_passed =
            |name: &str| FEATURES.iter().any(|it| it.gives(name) && (has_heavy || !it.is_heavy));
        plan.passed.extend(included.iter().filter(|name| is_passed(name) && has(name)).cloned());
        if plan.passed.contains(ALL_OF_CUB) {
            plan.headers.entry(ALL_OF_CUB.into()).or_insert_with(|| all_of_cub(installed));
        }
        if plan.passed.contains(THRUST_COMPLEX.0) {
            plan.headers.insert(THRUST_COMPLEX.0.into(), THRUST_COMPLEX.1.into());
        }
        Some(plan)
    }
}

fn all_of_cub(installed: &VendorHeaders) -> String {
    let mut names = BTreeSet::from(["cub/util_ptx.cuh".to_owned()]);
    for group in ["cub/block", "cub/thread", "cub/warp"] {
        let folders = installed.folders.iter().filter_map(|it| fs::read_dir(it.join(group)).ok());
        let files = folders.flatten().flatten().filter_map(|it| it.file_name().into_string().ok());
        names.extend(files.filter(|it| it.ends_with(".cuh")).map(|it| format!("{group}/{it}")));
    }
    names.iter().map(|name| format!("#include <{name}>\n")).collect()
}
