//! The built-in headers, and which of them a file needs.
//!
//! A part is put before the file when the file mentions one of its words, so no macro of the file
//! can disturb it and a small kernel parses little. Most `#include`s then have nothing left to do.

use std::collections::{BTreeSet, HashMap};
use std::fmt::Write;
use std::sync::LazyLock;

use super::PRELUDE;
use super::select::Selection;
use super::toolkit::Plan;
use crate::syntax::mentions::Words;

macro_rules! texts {
    ($($name:literal)*) => {
        &[$(($name, include_str!(concat!("include/", $name, ".h")))),*]
    };
}

/// Each is `<offhand/NAME.h>`.
const TEXTS: &[(&str, &str)] = texts!(
    "amd" "assert" "atomics" "bfloat16" "bits" "casts" "collectives" "complex" "constants" "cub"
    "cuda_atomic" "cuda_barrier" "cuda_complex" "cuda_tuple" "float8" "grid" "groups" "half" "hip"
    "hip_random" "hip_runtime" "hip_vectors" "integers" "limits" "math" "math_amd" "math_host"
    "math_warp" "memory" "narrow" "narrow_math" "narrow_types" "nv_atomic" "nvidia" "ordered"
    "pitched" "prelude" "random" "random_bits" "rounding" "simd" "sizes" "special" "std_cuda"
    "std_limits" "std_math" "std_traits" "std_utility" "tensor" "tensor_lanes" "tensor_ptx" "thrust"
    "unsupported" "vectors" "wavefront"
);

/// The index of parts and includes. Its first lines explain it.
const INDEX: &str = include_str!("include/index.txt");

/// One paragraph of the index.
#[derive(Default)]
struct Part {
    name: &'static str,
    fields: HashMap<&'static str, Vec<&'static str>>,
}

struct Index {
    parts: Vec<Part>,
    /// The parts that each word without a `*` calls for.
    exact: HashMap<&'static str, Vec<usize>>,
    patterns: Vec<(&'static str, usize)>,
}

static PARTS: LazyLock<Index> = LazyLock::new(|| {
    let mut index = Index { parts: Vec::new(), exact: HashMap::new(), patterns: Vec::new() };
    let (mut field, lines) = ("", INDEX.lines().filter(|line| !line.starts_with('#')));
    for word in lines.flat_map(str::split_ascii_whitespace) {
        if let Some(name) = word.strip_prefix('[') {
            index.parts.push(Part { name: name.trim_end_matches(']'), ..Part::default() });
        } else if let Some(name) = word.strip_suffix(':') {
            field = name;
        } else if field != "words" {
            index.parts.last_mut().expect("a part").fields.entry(field).or_default().push(word);
        } else if word.contains('*') {
            index.patterns.push((word, index.parts.len() - 1));
        } else {
            index.exact.entry(word).or_default().push(index.parts.len() - 1);
        }
    }
    index
});

impl Part {
    fn field(&self, name: &str) -> impl Iterator<Item = &'static str> {
        self.fields.get(name).into_iter().flatten().copied()
    }

    fn answers_to(&self, header: &str) -> bool {
        self.field("vendor").chain(self.field("common")).any(|it| matches(it, header))
    }
}

/// Whether `text` fits a pattern in which each `*` stands for anything.
pub fn matches(pattern: &str, text: &str) -> bool {
    let Some((head, tail)) = pattern.split_once('*') else { return pattern == text };
    text.strip_prefix(head).is_some_and(|rest| {
        (0..=rest.len()).filter_map(|at| rest.get(at..)).any(|rest| matches(tail, rest))
    })
}

/// The parts that a word calls for. A function's name with an `f` after it counts as that name.
fn parts_of(word: &str) -> impl Iterator<Item = usize> {
    let stems = [Some(word), word.strip_suffix('f')].into_iter().flatten();
    let exact = stems.filter_map(|stem| PARTS.exact.get(stem)).flatten().copied();
    let patterns = PARTS.patterns.iter().filter(move |(pattern, _)| matches(pattern, word));
    exact.chain(patterns.map(|&(_, part)| part))
}

/// Whether a built-in header may declare a word.
pub fn has(word: &str) -> bool {
    parts_of(word).next().is_some()
}

/// Whether there is an `<offhand/NAME.h>`.
pub fn has_text(name: &str) -> bool {
    TEXTS.iter().any(|text| text.0 == name)
}

/// The names of the parts that some words call for.
pub fn parts(words: &Words<'_>) -> Words<'static> {
    words.iter().flat_map(|word| parts_of(word)).map(|index| PARTS.parts[index].name).collect()
}

/// Whether a file declares for itself what a part would.
pub fn clashes(name: &str, selection: &Selection<'_>) -> bool {
    let mut words =
        PARTS.parts.iter().filter(|it| it.name == name).flat_map(|it| it.field("clashes"));
    words.any(|word| selection.declared.contains(word))
}

/// Whether the built-in headers may have a word in `std`.
pub fn is_standard(word: &str) -> bool {
    let mut texts = TEXTS.iter().filter(|(name, _)| name.starts_with("std_") || *name == "prelude");
    let stem = word.strip_suffix("_t").or(word.strip_suffix("_v")).unwrap_or(word);
    parts_of(word).any(|index| matches!(PARTS.parts[index].name, "integers" | "std_math"))
        || texts.any(|(_, text)| {
            text.split(|it: char| !it.is_alphanumeric() && it != '_')
                .any(|it| it == word || it == stem)
        })
}

/// A name that the dialect answers to in an `#include`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Header {
    /// One of CUDA's or HIP's. The toolkit's own would not work on every backend.
    Vendor,
    /// A project may have its own header of this name.
    Common,
}

pub fn header(name: &str) -> Option<Header> {
    let is_plain = name.split('/').all(|part| !matches!(part, "" | "." | ".."));
    let listed =
        |field| PARTS.parts.iter().flat_map(|it| it.field(field)).any(|it| matches(it, name));
    let mut kinds = [("vendor", Header::Vendor), ("common", Header::Common)].into_iter();
    kinds.find(|&(field, _)| is_plain && listed(field)).map(|(_, header)| header)
}

/// The built-in headers of one compilation.
pub struct Library {
    pub headers: Vec<(String, String)>,
}

impl Library {
    /// `architecture` is what `__CUDA_ARCH__` should be where there is no NVIDIA GPU to decide it.
    pub fn new(
        selection: &Selection<'_>,
        included: &BTreeSet<String>,
        architecture: Option<&str>,
        plan: Plan,
    ) -> Self {
        let (mut prelude, mut in_place) =
            (plan.opening.to_owned() + &include("prelude"), Vec::new());
        let after_std = parts(&selection.mentions.standard);
        for part in PARTS.parts.iter().filter(|part| !plan.replaced.contains(&part.name)) {
            let is = |flag| part.field("is").any(|it| it == flag);
            let is_included = || included.iter().any(|name| part.answers_to(name));
            let may_be_hidden = selection.is_open && (is("built-in") || is_included());
            let is_used = (selection.parts.contains(part.name) || may_be_hidden || is("always"))
                && part.field("needs").all(|word| selection.mentions.all.contains(word))
                && (!part.fields.contains_key("behind")
                    || after_std.contains(part.name)
                    || part.field("behind").any(|name| included.contains(name)));
            if is_used && (clashes(part.name, selection) || is("in-place")) {
                in_place.push(part);
            } else if is_used {
                prelude += &include(part.name);
            }
        }
        prelude += &plan.prelude;
        if let Some(number) = architecture {
            let define = format!(
                "#undef __CUDA_ARCH__\n#define __CUDA_ARCH__ {number}\n#define __OFFHAND_CHOSEN_ARCH"
            );
            _ = writeln!(prelude, "#ifndef __OFFHAND_NVIDIA__\n{define}\n#endif");
        }

        let mut headers = vec![(PRELUDE.to_owned(), prelude)];
        for name in included
            .iter()
            .filter(|it| !plan.passed.contains(*it) && !plan.headers.contains_key(*it))
        {
            let parts = in_place.iter().filter(|part| part.answers_to(name));
            let text: String = parts.map(|part| include(part.name)).collect();
            // hipRTC refuses a header with no text.
            headers.push((name.clone(), text + "\n"));
        }
        headers.extend(plan.headers);
        let mut next = 0;
        while let Some((_, text)) = headers.get(next) {
            let names = text.lines().filter_map(|line| line.strip_prefix("#include <offhand/"));
            let names: Vec<_> = names.filter_map(|name| name.strip_suffix(".h>")).collect();
            let texts: Vec<_> = TEXTS.iter().filter(|(name, _)| names.contains(name)).collect();
            for (name, text) in texts {
                let name = format!("offhand/{name}.h");
                if headers.iter().all(|known| known.0 != name) {
                    headers.push((name, (*text).to_owned()));
                }
            }
            next += 1;
        }
        Self { headers }
    }
}

fn include(name: &str) -> String {
    format!("#include <offhand/{name}.h>\n")
}
