//! Rewrites preprocessed CUDA C++ into C++. Every edit keeps the lines where they were.

use std::collections::HashSet;

use offhand_compile::syntax::{Directive, Edits, Item, Tokens, outline, split};
use offhand_core::{Result, refuse};

use super::arguments;
use super::image::ENTRY;

/// The definition that exports what a name expression names.
pub fn entry(index: usize, expression: &str) -> String {
    format!(
        "extern \"C\" __attribute__((visibility(\"default\"))) constexpr auto {ENTRY}{index} = \
         __offhand::entry<({expression})>({expression});"
    )
}

/// Makes C++ of a preprocessed file. With no name expressions, it exports each `extern "C"` kernel.
pub fn rewrite(source: &str, name_expressions: &[String]) -> Result<String> {
    let ((tokens, directives), mut edits) = (split(source), Edits::default());
    let (mut exports, mut declared) = (Vec::new(), HashSet::new());
    for item in outline(&tokens).iter().filter(|item| item.class.is_none()) {
        let kernel = item.name_at.zip(item.body).filter(|_| item.has("__global__"));
        if let Some((name, _)) =
            kernel.filter(|_| item.has_c_linkage && name_expressions.is_empty())
        {
            let expression = format!("&{}", item.namespace.qualify(tokens.at(name)));
            exports.push(entry(exports.len(), &expression));
        }
        for at in item.range.clone() {
            match tokens.at(at) {
                // An inline kernel that nobody names costs no time to compile.
                "__global__"
                    if kernel.is_some() && !item.has("inline") && !item.has("__inline__") =>
                {
                    edits.replace(tokens.span(at), "inline")
                }
                "__global__" => edits.replace(tokens.span(at), ""),
                "__launch_bounds__" => {
                    launch_bounds(&tokens, at, kernel.map(|it| it.1), &mut edits)
                }
                "__shared__" if has_initializer(&tokens, at) => {
                    let place = place(source, &tokens, &directives, at);
                    refuse!(Compile, "{place}: a __shared__ variable cannot have an initializer")
                }
                "__shared__" => shared(&tokens, at, item, &mut declared, &mut edits),
                _ => {}
            }
        }
    }
    Ok(edits.apply(source) + &exports.join("\n"))
}

/// The line and the quoted file that a line marker gives the line after it.
fn marked(directive: &Directive) -> Option<(usize, &str)> {
    Some((directive.tokens.at(0).parse().ok()?, directive.tokens.at(1)))
}

/// A token's `file:line`.
fn place(source: &str, tokens: &Tokens, directives: &[Directive], at: usize) -> String {
    let mut earlier = directives.iter().rev().filter(|directive| directive.before <= at);
    let place = earlier.find_map(|directive| {
        let (line, file) = marked(directive)?;
        let breaks = source[directive.span.end..tokens.span(at).start].matches('\n').count();
        Some(format!("{}:{}", file.trim_matches('"'), line + breaks - 1))
    });
    place.unwrap_or_default()
}

/// Says of a token whether it is in the user's own code.
fn is_users(directives: &[Directive]) -> impl Fn(usize) -> bool {
    let markers =
        Vec::from_iter(directives.iter().filter_map(|it| Some((it.before, marked(it)?.1))));
    move |at| {
        let last = markers[..markers.partition_point(|marker| marker.0 <= at)].last();
        last.is_none_or(|(_, file)| !file.starts_with("\"offhand/") && *file != "\"<offhand>\"")
    }
}

/// For a compiler that evaluates a call's arguments from the right.
pub fn refuse_unordered_arguments(source: &str) -> Result<()> {
    let (tokens, directives) = split(source);
    match arguments::first_unordered(&tokens, &outline(&tokens), is_users(&directives)) {
        None => Ok(()),
        Some(call) => refuse!(
            Compile,
            "{}: the result depends on the order of this call's arguments, which g++ evaluates \
             from the right and a GPU's compiler from the left; put each in a variable first, or \
             install clang",
            place(source, &tokens, &directives, call)
        ),
    }
}

/// Whether the user's own code in a preprocessed file reaches memory in a way that other threads
/// may be watching, with no call of ours.
pub fn has_volatile(source: &str) -> bool {
    let (tokens, directives) = split(source);
    let is_watched = |at: &usize| match tokens.at(*at) {
        "volatile" | "__volatile__" => !matches!(tokens.before(*at), "asm" | "__asm" | "__asm__"),
        word => word.starts_with("__atomic_") || word.starts_with("__sync_"),
    };
    (0..tokens.len()).filter(is_watched).any(is_users(&directives))
}

/// Moves the bound into the size of a static variable in a kernel's `body`, for the loader to find.
fn launch_bounds(tokens: &Tokens, at: usize, body: Option<usize>, edits: &mut Edits) {
    let end = tokens.after(at + 1);
    (at..end).for_each(|index| edits.replace(tokens.span(index), ""));
    if let Some(body) = body {
        let text = format!(
            "__attribute__((used)) static char __offhand_bound[__offhand::first_bound{}];",
            tokens.text(at + 1..end)
        );
        edits.insert(tokens.span(body).end, text);
    }
}

fn has_initializer(tokens: &Tokens, keyword: usize) -> bool {
    let mut declaration = tokens.outer(keyword..tokens.len()).map(|at| tokens.at(at));
    declaration.find(|token| matches!(*token, "=" | ";")) == Some("=")
}

/// One thread of the process runs a whole block, so shared memory is thread-local. An
/// `extern __shared__` array becomes a reference to the block's dynamic memory.
fn shared(
    tokens: &Tokens,
    at: usize,
    item: &Item<'_>,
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
    if is_global && !declared.insert(item.namespace.qualify(&tokens.text(start..end))) {
        (start..end).for_each(|index| edits.replace(tokens.span(index), ""));
        return;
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
