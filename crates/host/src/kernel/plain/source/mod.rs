//! Rewrites preprocessed CUDA C++ into C++. Every edit keeps the lines where they were.

mod outline;
mod split;
mod tokens;

use std::collections::HashSet;
use std::ops::Range;

use super::image::ENTRY;
use outline::{Function, Item};
pub use split::{Level, split};
use tokens::Tokens;

/// The definition that exports what a name expression names.
pub fn entry(index: usize, expression: &str) -> String {
    format!(
        "extern \"C\" __attribute__((visibility(\"default\"))) constexpr auto {ENTRY}{index} = \
         __offhand::entry({expression});"
    )
}

/// Replacements of byte ranges that do not overlap.
#[derive(Default)]
struct Edits(Vec<(Range<usize>, String)>);

impl Edits {
    fn replace(&mut self, span: Range<usize>, text: impl Into<String>) {
        self.0.push((span, text.into()));
    }

    fn insert(&mut self, at: usize, text: impl Into<String>) {
        self.replace(at..at, text);
    }

    fn apply(mut self, source: &str) -> String {
        self.0.sort_by_key(|(span, _)| (span.start, span.end));
        let (mut text, mut done) = (String::with_capacity(source.len()), 0);
        for (span, replacement) in self.0 {
            text.extend([&source[done..span.start.max(done)], &replacement]);
            done = done.max(span.end);
        }
        text + &source[done..]
    }
}

/// Makes C++ of a preprocessed file. With no name expressions, it exports each `extern "C"` kernel.
pub fn rewrite(source: &str, name_expressions: &[String]) -> String {
    let tokens = Tokens::new(source);
    let mut edits = Edits::default();
    let (mut exports, mut declared) = (Vec::new(), HashSet::new());
    for item in outline::outline(&tokens) {
        let is_kernel = tokens.find(item.range.clone(), "__global__").is_some();
        let kernel = item.function.filter(|_| is_kernel);
        if let Some(kernel) = kernel.filter(|_| item.has_c_linkage && name_expressions.is_empty()) {
            let expression = format!("&{}{}", item.scope, tokens.at(kernel.name));
            exports.push(entry(exports.len(), &expression));
        }
        for at in item.range.clone() {
            match tokens.at(at) {
                "__global__" => edits.replace(tokens.span(at), linkage(&tokens, &item)),
                "__offhand_bounds" => launch_bounds(&tokens, at, kernel, &mut edits),
                "__shared__" => shared(&tokens, at, &item, &mut declared, &mut edits),
                _ => {}
            }
        }
    }
    edits.apply(source) + &exports.join("\n")
}

/// An inline kernel that nobody names costs no time to compile.
fn linkage(tokens: &Tokens<'_>, item: &Item) -> &'static str {
    let head = item.range.start..item.function.map_or(item.range.start, |kernel| kernel.name);
    let is_inline = ["inline", "__inline__"].iter().any(|w| tokens.find(head.clone(), w).is_some());
    if head.is_empty() || is_inline { "" } else { "inline" }
}

/// Moves the bound into the size of a static variable, where the loader finds it.
fn launch_bounds(tokens: &Tokens<'_>, at: usize, kernel: Option<Function>, edits: &mut Edits) {
    let end = tokens.after(at + 1);
    (at..end).for_each(|index| edits.replace(tokens.span(index), ""));
    if let Some(kernel) = kernel {
        let bounds = tokens.text(at + 1..end).lines().filter(|line| !line.starts_with('#'));
        let text = format!(
            "__attribute__((used)) static char __offhand_bound[__offhand::first_bound{}];",
            bounds.collect::<String>()
        );
        edits.insert(tokens.span(kernel.body).end, text);
    }
}

/// One thread of the process runs a whole block, so shared memory is thread-local. An
/// `extern __shared__` array becomes a reference to the block's dynamic memory.
fn shared(
    tokens: &Tokens<'_>,
    at: usize,
    item: &Item,
    declared: &mut HashSet<String>,
    edits: &mut Edits,
) {
    let before = (item.range.start..at).rev().find(|&i| matches!(tokens.at(i), ";" | "{" | "}"));
    let start = before.map_or(item.range.start, |index| index + 1);
    let end = tokens.find(at..item.range.end, ";").unwrap_or(at);
    let Some(keyword) = tokens.find(start..end, "extern") else {
        return edits.replace(tokens.span(at), "thread_local");
    };
    let is_global = before.is_none();
    if is_global && !declared.insert(format!("{}{}", item.scope, tokens.text(start..end))) {
        return (start..end).for_each(|index| edits.replace(tokens.span(index), ""));
    }
    edits.replace(tokens.span(keyword), "");
    edits.replace(tokens.span(at), if is_global { "static thread_local" } else { "" });
    for open in tokens.outer(at..end).filter(|&i| tokens.at(i) == "[" && tokens.is_word(i - 1)) {
        let name = tokens.at(open - 1);
        let stop = tokens.find(open..end, ",").unwrap_or(end);
        edits.replace(tokens.span(open - 1), format!("(&{name})"));
        let value = format!(" = *(decltype(&{name}))__offhand::dynamic_shared()");
        edits.insert(tokens.span(stop).start, value);
    }
}
