//! A file's kernels and variables, as far as its text shows them before any compiler has run.
//!
//! A miss costs a refusal or a wait, and never a wrong result: what a launch may write is decided
//! from the compiled image, less what is proved here to be constant.

use std::collections::{BTreeMap, BTreeSet};

use crate::dialect::contents::SourceItems;
use crate::syntax::{Item, Kind, Tokens};

const SPACES: [&str; 3] = ["__device__", "__constant__", "__managed__"];

/// How the names of the constants in NVIDIA's headers start, demangled or not.
const LIBRARIES: [&str; 9] = [
    "cuda::",
    "cub::",
    "thrust::",
    "nv::",
    "cooperative_groups::",
    "precalc_xorwow_",
    "mrg32k3aM",
    "_ZN4cuda3std",
    "_ZN3cub",
];

/// Something that a module can be asked for.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Name {
    /// A `__global__` function.
    Kernel(String),
    /// A `__device__` or `__constant__` variable.
    Variable(String),
}

impl Name {
    /// The name in C++.
    pub fn text(&self) -> &str {
        let (Self::Kernel(text) | Self::Variable(text)) = self;
        text
    }
}

/// What kernels can do to a variable, from the least to the most.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Access {
    /// Nobody writes it, and a compiler may have folded it away.
    Const,
    /// It is `__constant__`: only the host writes it.
    Read,
    /// They may write it.
    Write,
}

/// What a file and its headers declare.
#[derive(Debug, Default)]
pub struct Declarations {
    /// The kernels that are neither templates nor overloaded, and the variables that are not
    /// `const`, of those that the file itself spells out. Kernels from its macros count too.
    pub names: BTreeSet<Name>,
    /// Each kernel's name, with how each of its definitions is asked for: `k`, `k<...>`, `k(int* x)`.
    pub kernels: BTreeMap<String, BTreeSet<String>>,
    /// Kernels may share a variable: one from a header, a macro, a template or a function too.
    pub has_variables: bool,
    /// By their full names. A function's static variable is `function::name`.
    variables: BTreeMap<String, Access>,
}

impl Declarations {
    pub(crate) fn new(contents: &SourceItems<'_>) -> Self {
        let mut found = Self::default();
        let mut definitions = BTreeMap::<_, Vec<_>>::new();
        let has_mutable = contents.items.iter().any(|item| item.mentions.all.contains("mutable"));
        let is_own = |item: &Item<'_>| std::ptr::eq(item.tokens, &contents.files.list[0].code);
        let expansions = contents.parts.iter().filter(|(at, _)| is_own(&contents.items[**at]));
        let expanded =
            expansions.flat_map(|(_, parts)| parts).map(|it| std::ptr::from_ref(it.tokens));
        let expanded = BTreeSet::from_iter(expanded);
        let is_from_file =
            |item: &Item<'_>| is_own(item) || expanded.contains(&std::ptr::from_ref(item.tokens));
        for item in contents.all() {
            let Some(name_at) = item.name_at else { continue };
            // A kernel that is declared in a namespace may be defined outside it, as `a::k`.
            let is_outer =
                |at: &usize| item.has("__global__") && item.tokens.before(*at) == "::" && *at > 1;
            let firsts = std::iter::successors(Some(name_at), |at| is_outer(at).then(|| at - 2));
            let words =
                Vec::from_iter(firsts.map(|at| item.tokens.at(at)).take_while(|it| *it != "void"));
            let name = item.namespace.qualify(&Vec::from_iter(words.into_iter().rev()).join("::"));
            if let Some(body) = item.body {
                for (name, start) in statics(item, body, &name) {
                    let is_const = !has_mutable && is_const(contents, item, start);
                    found.has_variables |= !is_const && item.is_device_code();
                    found.note(name, if is_const { Access::Const } else { Access::Write });
                }
                if item.has("__global__") {
                    definitions.entry(name).or_default().push((item, name_at));
                }
            } else if matches!(item.kind, Kind::Variable | Kind::Type) && !item.has("__shared__") {
                let access = match is_const(contents, item, item.range.start) && !has_mutable {
                    true => Access::Const,
                    false if is_constant(contents, item) => Access::Read,
                    false => Access::Write,
                };
                found.has_variables |=
                    access == Access::Write && SPACES.iter().any(|it| item.has(it));
                for name in item.names.iter().filter(|name| !contents.macros.has(name)) {
                    found.note(item.namespace.qualify(name), access);
                    if is_own(item) && is_device_variable(item) && access != Access::Const {
                        found.names.insert(Name::Variable(item.namespace.qualify(name)));
                    }
                }
            }
        }
        for (name, all) in definitions {
            let spell = |&(item, at): &(&Item<'_>, usize)| match item.has("template") {
                true => format!("{name}<...>"),
                false if all.len() == 1 => name.clone(),
                false => format!("{name}{}", parameters(item.tokens, at + 1)),
            };
            if matches!(all[..], [(only, _)] if is_from_file(only) && !only.has("template")) {
                found.names.insert(Name::Kernel(name.clone()));
            }
            found.kernels.insert(name.clone(), all.iter().map(spell).collect());
        }
        found
    }

    /// What kernels can do to the variable with this name in C++.
    pub fn access(&self, name: &str) -> Access {
        // Neither template arguments nor a function's parameters are part of a name here.
        let mut depth = 0usize;
        let bare = name.chars().filter(|&character| {
            depth += usize::from(matches!(character, '<' | '('));
            let is_outside = depth == 0 && character != ' ';
            depth = depth.saturating_sub(matches!(character, '>' | ')').into());
            is_outside
        });
        let is_librarys = LIBRARIES.iter().any(|start| name.starts_with(start));
        let unseen = if is_librarys { Access::Const } else { Access::Write };
        self.variables.get(&String::from_iter(bare)).copied().unwrap_or(unseen)
    }

    /// A name that is declared several times gets the most that any of them allows.
    fn note(&mut self, name: String, access: Access) {
        let known = self.variables.entry(name).or_insert(access);
        *known = access.max(*known);
    }
}

/// The static variables in a function's body, shared memory aside: each as `function::name`, with
/// the first token of its declaration.
fn statics(item: &Item<'_>, body: usize, function: &str) -> Vec<(String, usize)> {
    let (tokens, mut start, mut is_static, mut found) = (item.tokens, body + 1, false, Vec::new());
    for at in body + 1..item.range.end {
        let text = tokens.at(at);
        if matches!(text, "=" | "[" | "{" | ";")
            && std::mem::take(&mut is_static)
            && tokens.is_word(at - 1)
            && tokens.find(start..at, "__shared__").is_none()
        {
            found.push((format!("{function}::{}", tokens.before(at)), start));
        }
        is_static |= text == "static";
        start = if matches!(text, ";" | "{" | "}") { at + 1 } else { start };
    }
    found
}

/// The static variables that an item surely has, and that kernels may write. A compiler leaves
/// one out of an image whose kernels only read it, or only write it.
pub(crate) fn written_statics<'a>(contents: &SourceItems<'a>, item: &Item<'a>) -> Vec<String> {
    let (Some(body), Some(name_at)) = (item.body, item.name_at) else { return Vec::new() };
    // Each instance of a template has its own.
    if item.has("template")
        || item.class.is_some()
        || !item.tokens.is_unconditional(item.range.clone())
    {
        return Vec::new();
    }
    let all = statics(item, body, &item.namespace.qualify(item.tokens.at(name_at))).into_iter();
    let is_plain = |start: usize| {
        !contents.macros.has(item.tokens.at(start))
            && !contents.macros.has(item.tokens.at(start + 1))
    };
    all.filter(|&(_, start)| is_plain(start) && !is_const(contents, item, start))
        .map(|it| it.0)
        .collect()
}

/// The parameter list at `open`, less its default values.
fn parameters(tokens: &Tokens, open: usize) -> String {
    let (mut start, end, mut pieces) = (open, tokens.after(open) - 1, Vec::new());
    while let Some(equals) = tokens.find(start + 1..end, "=") {
        pieces.push(tokens.text(start..equals));
        start = tokens.find(equals..end, ",").unwrap_or(end);
    }
    pieces.concat() + &tokens.text(start..end + 1)
}

/// A variable that lives in a device's memory, and has one address.
pub(crate) fn is_device_variable(item: &Item<'_>) -> bool {
    item.kind == Kind::Variable
        && SPACES.iter().any(|space| item.has(space))
        && !["template", "__shared__", "constexpr"].iter().any(|word| item.has(word))
}

/// Whether it is `__constant__` under every definition of the macros in it.
fn is_constant(contents: &SourceItems<'_>, item: &Item<'_>) -> bool {
    let words = || item.tokens.outer(item.range.clone()).map(|at| item.tokens.at(at));
    words().any(|word| word == "__constant__")
        || words().any(|word| {
            let definitions = contents.macros.definitions(word);
            let has_it = |it: &&Tokens| it.find(2..it.len(), "__constant__").is_some();
            !definitions.is_empty() && definitions.iter().all(has_it)
        })
}

/// Whether all that the declaration at `start` declares is surely `const`.
pub(crate) fn is_const<'a>(contents: &SourceItems<'a>, item: &Item<'a>, start: usize) -> bool {
    let tokens = item.tokens;
    let (mut is_const, mut in_value, mut at) = (false, false, start);
    while at < item.range.end && tokens.at(at) != ";" {
        let mut next = tokens.after(at);
        match tokens.at(at) {
            "," if tokens.at(next) == "*" || tokens.at(next) == "(" => return false,
            _ if in_value => {}
            "constexpr" => return true,
            "const" => is_const = true,
            "=" => in_value = true,
            "*" => is_const = false,
            "(" if tokens.at(at + 1) == "*" => return false,
            "<" => next = tokens.after_angles(at).unwrap_or(next),
            word => is_const &= !contents.macros.may_give(word, &["*"]),
        }
        at = next;
    }
    is_const
}

#[cfg(test)]
mod tests {
    use super::{Access, Declarations, Name};
    use crate::source::{Prepared, Source};

    fn scan(text: &str) -> Declarations {
        Prepared::new(Source::new(text)).unwrap().declarations
    }

    #[test]
    fn kernels_and_mutable_variables_are_found_in_their_scopes() {
        let found = scan(
            r#"
            #define HIDDEN \
                __device__ int in_macro; {
            #define KERNEL(T) __global__ void fill_##T(T*) {}
            // __device__ int in_comment;
            static __constant__ float __align__(16) weights[4] = {1'0, '}'};
            static const __device__ int table[] = {1};
            __device__ const char* pointer = "\"}";
            __device__ int helper(int x) { static __device__ int local; return x; }
            __device__ V operator[](V);
            namespace a::b { namespace { __device__ unsigned count; }
                extern "C" { __global__ void __launch_bounds__((1), 2) first(int* x) {} } }
            __global__ void second(); __global__ void second() {}
            template <class T> __global__ void generic(T) {}
            KERNEL(int)
            __global__ void twice(int n) {} __global__ void twice(const float* x) {}"#,
        );
        let names = Vec::from_iter(found.names.iter().map(Name::text));
        assert_eq!(
            names,
            ["a::b::first", "fill_int", "second", "a::b::count", "pointer", "weights"]
        );
        let kernels = Vec::from_iter(found.kernels.into_values().flatten()).join("; ");
        assert_eq!(
            kernels,
            "a::b::first; fill_int; generic<...>; second; twice(const float* x); twice(int n)"
        );
    }

    #[test]
    fn only_what_is_surely_constant_is_taken_to_be() {
        let found = scan(
            "#define POINTER int*
            #define TABLE(name) static const __device__ int name[2] = {1, 2 * 3};
            #ifdef A
            #define EITHER __constant__
            #else
            #define EITHER __device__
            #endif
            TABLE(table) namespace n { __constant__ float weights[2]; }
            template <class T> __device__ constexpr T one = 1;
            __device__ int* const fixed = 0; __device__ const POINTER hidden; EITHER int either;
            __device__ const int first = 1, *second; __device__ Box<const int> box;
            __device__ int f(int) { static const int steps[] = {1}; static int calls; }",
        );
        for name in ["table", "one<int>", "fixed", "f(int)::steps"] {
            assert_eq!(found.access(name), Access::Const, "{name}");
        }
        assert_eq!(found.access("n::weights"), Access::Read);
        for name in ["hidden", "either", "second", "box", "f(int)::calls", "weights", "unseen"] {
            assert_eq!(found.access(name), Access::Write, "{name}");
        }
    }
}
