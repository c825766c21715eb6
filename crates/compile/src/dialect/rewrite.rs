//! Gives each file's text as the compiler gets it. Every edit keeps the lines where they were.

use std::fmt::Write;
use std::ops::Range;

use super::files::{self, File, Files};
use super::macros::Macros;
use super::outline::{self, Item};
use super::tokens::Tokens;

const ASSIGNMENTS: [&str; 8] = ["=", "+=", "-=", "*=", "/=", "&=", "|=", "^="];

/// Replacements of byte ranges.
type Edits = Vec<(Range<usize>, String)>;

pub fn rewrite<'a>(
    files: &'a Files,
    macros: &Macros<'a>,
    items: &[Item<'a>],
    is_kept: &[bool],
) -> Vec<String> {
    let mut edits = vec![Edits::new(); files.list.len()];
    let mut is_dropped: Vec<_> = files.list.iter().map(|it| vec![false; it.code.len()]).collect();
    for (item, &is_kept) in items.iter().zip(is_kept) {
        let file = &files.list[item.file];
        if !is_kept {
            is_dropped[item.file][item.range.clone()].fill(true);
            drop_directives(file, &item.range, &mut edits[item.file]);
        } else if item.mentions.all.contains("volatile") && item.body.is_some() {
            keep_in_step(&file.code, item.range.clone(), &mut edits[item.file]);
        }
    }
    let parts = files.list.iter().zip(edits).zip(is_dropped);
    parts.map(|((file, edits), is_dropped)| finish(file, macros, edits, &is_dropped)).collect()
}

fn finish<'a>(
    file: &'a File,
    macros: &Macros<'a>,
    mut edits: Edits,
    is_dropped: &[bool],
) -> String {
    for (at, &is_dropped) in is_dropped.iter().enumerate() {
        match is_dropped {
            true => edits.push((file.code.span(at), " ".into())),
            // The compiler's error then gives this name, which nothing declares.
            false if file.code.at(at) == "<<<" => {
                insert(
                    &mut edits,
                    file.code.span(at).start,
                    ", launches_from_a_kernel_are_not_supported ",
                );
            }
            false => mark_ptx(&file.code, at, &mut edits),
        }
    }
    for tokens in file.directives.iter().map(|it| &it.tokens).filter(|it| it.at(0) == "define") {
        (2..tokens.len()).for_each(|at| mark_ptx(tokens, at, &mut edits));
        let launchers = outline::launchers(tokens, macros).into_iter().flatten();
        edits.extend(launchers.map(|at| (tokens.span(at), " ".into())));
    }
    for &(directive, included) in &file.includes {
        let span = file.directives[directive].span.clone();
        edits.push((span, format!("#include <{}>", files::alias(included))));
    }
    edits.sort_by_key(|(span, _)| (span.start, span.end));

    let mut text = file.path.as_ref().map_or_else(String::new, |it| line(&it.to_string_lossy()));
    let mut done = 0;
    // Of two edits to one directive, the first wins.
    for (span, replacement) in edits {
        if span.start >= done {
            text.extend([&file.text[done..span.start], &replacement]);
            text.extend(file.text[span.clone()].matches('\n'));
            done = span.end;
        }
    }
    text + &file.text[done..] + "\n"
}

/// The directive that gives a header its own name back.
fn line(path: &str) -> String {
    let mut escaped = String::new();
    for character in path.chars() {
        match character {
            '"' | '\\' | '?' | '\0'..' ' => _ = write!(escaped, "\\{:03o}", character as u32),
            _ => escaped.push(character),
        }
    }
    format!("#line 1 \"{escaped}\"\n")
}

/// Conditions and definitions outlive the declaration that they are in.
fn drop_directives(file: &File, range: &Range<usize>, edits: &mut Edits) {
    let first = file.directives.partition_point(|it| it.before <= range.start);
    let inside = file.directives[first..].iter().take_while(|it| it.before < range.end);
    let local = inside.filter(|it| matches!(it.tokens.at(0), "pragma" | "include"));
    edits.extend(local.map(|it| (it.span.clone(), String::new())));
}

fn insert(edits: &mut Edits, at: usize, text: &str) {
    edits.push((at..at, text.into()));
}

/// Another assembler would reject PTX with an obscure message, or worse, accept it.
fn mark_ptx(tokens: &Tokens, at: usize, edits: &mut Edits) {
    if !matches!(tokens.at(at), "asm" | "__asm" | "__asm__") {
        return;
    }
    let Some(open) = (at + 1..at + 4).find(|&it| tokens.at(it) == "(") else { return };
    let strings = (open + 1..tokens.len()).map_while(|it| tokens.at(it).strip_prefix('"'));
    let text = strings.collect::<String>().replace("\\n", " ").replace("\\t", " ");
    let first = text.split([' ', '\t', ';', '"']).find(|word| !word.is_empty()).unwrap_or_default();
    if first.contains(['.', '{', '@']) || matches!(first, "trap" | "exit" | "brkpt" | "ret") {
        insert(edits, tokens.span(at).start, "__OFFHAND_PTX(");
        insert(edits, tokens.span(tokens.after(open) - 1).end, ")");
    }
}

/// Older kernels exchange values through a `volatile` array, and count on a warp to run in step.
/// This marks each use of an element, so that lanes that take turns can wait for each other there.
fn keep_in_step(tokens: &Tokens, function: Range<usize>, edits: &mut Edits) {
    let keywords = function.clone().filter(|&at| tokens.at(at) == "volatile");
    let declarations: Vec<_> = keywords.filter_map(|at| declared_array(tokens, at)).collect();
    let is_element = |at: usize| {
        tokens.at(at + 1) == "["
            && !matches!(tokens.before(at), "." | "->" | "::")
            && !declarations.contains(&at)
            && declarations.iter().any(|&name| tokens.at(name) == tokens.at(at))
    };
    let (mut steps, mut reads, mut stores) = (Edits::new(), false, false);
    for at in function.clone().filter(|&at| is_element(at)) {
        let mut rest = tokens.outer(at + 1..function.end).skip_while(|&it| tokens.at(it) == "[");
        let Some(after) = rest.next() else { continue };
        let is_store = ASSIGNMENTS.contains(&tokens.at(after));
        let end = rest.find(|&it| matches!(tokens.at(it), ";" | "," | ")" | "]" | "}"));
        let (start, text, end) = match end.filter(|&end| is_store && (after..end).any(is_element)) {
            // The wait comes between reading the value and storing it.
            Some(end) => (after + 1, " __OFFHAND_IN_STEP(", end),
            None => (at, "(__OFFHAND_STEP, ", after),
        };
        insert(&mut steps, tokens.span(start).start, text);
        insert(&mut steps, tokens.span(end - 1).end, ")");
        (reads, stores) = (reads || !is_store, stores || is_store);
    }
    if reads && stores && !function.clone().any(|at| tokens.at(at) == "__syncwarp") {
        edits.append(&mut steps);
    }
}

/// The name of the pointer or array that a `volatile` is part of the declaration of.
fn declared_array(tokens: &Tokens, keyword: usize) -> Option<usize> {
    let end = (keyword..tokens.len()).find(|&at| !tokens.is_word(at) && tokens.at(at) != "*")?;
    let is_array = tokens.at(end) == "[" || (keyword..end).any(|at| tokens.at(at) == "*");
    (is_array && tokens.is_word(end - 1)).then_some(end - 1)
}
