//! Guesses a file's plain kernels and variables from its text, before any compiler has run.
//!
//! It sees through no macro and no `#include`. A miss costs a refusal and never a wrong result,
//! since what is safe to load is decided from the compiled image.

use std::collections::BTreeSet;

use crate::dialect::tokens;

const SPACES: [&str; 3] = ["__device__", "__constant__", "__managed__"];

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

/// What a file declares outside its functions.
#[derive(Debug, Default)]
pub struct Declarations {
    /// The kernels that are neither templates nor overloaded, and the variables that are not `const`.
    pub names: BTreeSet<Name>,
    /// The variables that are `__constant__`, which no kernel can write.
    pub constants: BTreeSet<String>,
    /// Where the word `static` is in the declaration of one of the variables.
    pub statics: Vec<usize>,
}

/// A word or a mark, and its place in the text.
type Token<'a> = (&'a str, usize);

impl Declarations {
    /// Finds nothing in text whose braces do not match.
    pub fn scan(text: &str) -> Self {
        let (mut found, mut repeated) = (Self::default(), Vec::new());
        let (mut scopes, mut head, mut depth) = (Vec::<String>::new(), Vec::new(), 0usize);
        let (code, _) = tokens::split(text);
        let tokens = (0..code.len()).filter(|&at| !code.is_shadow(at));
        for token @ (word, _) in tokens.map(|at| (code.at(at), code.span(at).start)) {
            let words = || head.iter().map(|&(word, _): &Token<'_>| word);
            match word {
                "{" if depth > 0 => depth += 1,
                "}" if depth > 0 => depth -= 1,
                _ if depth > 0 => {}
                "}" if scopes.pop().is_none() => return Self::default(),
                "}" => {}
                "{" if words().any(|word| word == "namespace") => {
                    let name: String =
                        words().skip_while(|it| *it != "namespace").skip(1).collect();
                    scopes.push(if name.is_empty() { name } else { name + "::" });
                }
                "{" if words().next_back() == Some("\"C\"") => scopes.push(String::new()),
                "{" | ";" => {
                    depth = usize::from(word == "{");
                    let name = found.read(&head, &scopes.concat(), word == "{");
                    repeated.extend(name.and_then(|name| found.names.replace(name)));
                }
                _ => {
                    head.push(token);
                    continue;
                }
            }
            head.clear();
        }
        found.names.retain(|name| matches!(name, Name::Variable(_)) || !repeated.contains(name));
        if depth == 0 && scopes.is_empty() { found } else { Self::default() }
    }

    /// `head` is a declaration at namespace scope, up to its `{` or `;`.
    fn read(&mut self, head: &[Token<'_>], scope: &str, has_braces: bool) -> Option<Name> {
        let has = |wanted: &str| head.iter().any(|&(word, _)| word == wanted);
        let start = head.iter().position(|(it, _)| *it == "__global__" || SPACES.contains(it))?;
        let end = declarator_end(head, start);
        let (name, is_function) = (head[end - 1].0, head.get(end).is_some_and(|it| it.0 == "("));
        let name = format!("{scope}{name}");
        if has("template") || has("operator") || is_function != has("__global__") {
            return None;
        }
        if is_function {
            return has_braces.then_some(Name::Kernel(name));
        }
        let mut last_type = head[..end].iter().rev().take_while(|(word, _)| *word != "*");
        if has("constexpr") || has("__shared__") || last_type.any(|(word, _)| *word == "const") {
            return None;
        }
        self.statics.extend(head.iter().filter(|it| it.0 == "static").map(|it| it.1));
        self.constants.extend(has("__constant__").then(|| name.clone()));
        Some(Name::Variable(name))
    }
}

/// The index after the declared name. Attributes such as `__launch_bounds__(...)` are passed over.
fn declarator_end(head: &[Token<'_>], start: usize) -> usize {
    let is_attribute = |word: &str| word.starts_with("__") || word == "alignas";
    let mut depth = 0;
    for at in start + 1..head.len() {
        match head[at].0 {
            "(" if depth > 0 || is_attribute(head[at - 1].0) => depth += 1,
            ")" if depth > 0 => depth -= 1,
            "(" | "[" | "=" if depth == 0 => return at,
            _ => {}
        }
    }
    head.len()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::{Declarations, Name};

    #[test]
    fn plain_kernels_and_mutable_variables_are_found_in_their_scopes() {
        let text = r#"
            #define HIDDEN \
                __device__ int in_macro; {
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
            __global__ void twice(int) {} __global__ void twice(float) {}"#;
        let found = Declarations::scan(text);
        let names = Vec::from_iter(found.names.iter().map(Name::text));
        assert_eq!(names, ["a::b::first", "second", "a::b::count", "pointer", "weights"]);
        assert_eq!(found.constants, ["weights".into()].into());
        assert_eq!(found.statics, [text.find("static").unwrap()]);
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn only_the_word_static_is_ever_marked(
            text in r#"(static |__device__ |__global__ |namespace |[{}();=é*/#'"\\\n ]|x1){0,40}"#,
        ) {
            let statics = Declarations::scan(&text).statics;
            prop_assert!(statics.iter().all(|&at| text[at..].starts_with("static")));
        }
    }
}
