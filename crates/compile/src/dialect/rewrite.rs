//! Gives each file's text as the compiler gets it. Every edit keeps the lines where they were.

use std::ops::Range;

use super::contents::SourceItems;
use super::files::File;
use crate::declarations::{is_const, is_device_variable};
use crate::syntax::mentions::LASTING_PRAGMAS;
use crate::syntax::mentions::Words;
use crate::syntax::{Edits, Item, Kind, Tokens, line_directive};

const KERNEL_MARKS: [&str; 2] = ["__OFFHAND_KERNEL_HEAD ", " __OFFHAND_KERNEL_REST "];
const PTX_MARK: &str = "__OFFHAND_PTX(";

/// A line that the compiler got, without the marks that were put in it, and where a column of it was.
pub fn as_written(line: &str, mut column: u32) -> (String, u32) {
    let mut line = line.to_owned();
    for mark in KERNEL_MARKS.into_iter().chain([PTX_MARK]) {
        while let Some(at) = line.find(mark) {
            line.replace_range(at..at + mark.len(), "");
            column -= column.saturating_sub(at as u32 + 1).min(mark.len() as u32);
            if let Some(end) = line[at..].find("));").filter(|_| mark == PTX_MARK) {
                line.remove(at + end);
            }
        }
    }
    (line.trim_end().to_owned(), column)
}

pub fn rewrite(contents: &SourceItems<'_>, is_kept: &[bool]) -> Vec<String> {
    let files = &contents.files.list;
    let mut edits = vec![Edits::default(); files.len()];
    let mut is_dropped: Vec<_> = files.iter().map(|it| vec![false; it.code.len()]).collect();
    for (item, &is_kept) in contents.items.iter().zip(is_kept) {
        if !is_kept {
            is_dropped[item.file][item.range.clone()].fill(true);
            drop_directives(&files[item.file], &item.range, &mut edits[item.file]);
        } else if is_device_variable(item) && !is_const(contents, item, item.range.start) {
            // In one unit `static` only hides a variable, which hipRTC then cannot name.
            let keyword = item.tokens.find(item.range.clone(), "static");
            keyword.into_iter().for_each(|at| is_dropped[item.file][at] = true);
        }
    }
    mark_constants(contents, is_kept, &mut edits);
    let parts = files.iter().zip(edits).zip(is_dropped);
    parts.map(|((file, edits), is_dropped)| finish(contents, file, edits, &is_dropped)).collect()
}

/// nvcc computes one `const` real from another as it compiles. NVRTC needs the first to be `constexpr`.
fn mark_constants(contents: &SourceItems<'_>, is_kept: &[bool], edits: &mut [Edits]) {
    let kept = contents.items.iter().zip(is_kept).filter(|it| *it.1).map(|it| it.0);
    let is_plain = |item: &&Item<'_>| {
        let others = ["constexpr", "extern", "template", "volatile", "[", "{", "::"];
        item.kind == Kind::Variable
            && item.has("const")
            && item.has("=")
            && !item.is_device_code()
            && !others.iter().any(|it| item.has(it))
            && item.tokens.is_unconditional(item.range.clone())
    };
    let constants = Vec::from_iter(kept.filter(is_plain));
    let used = constants
        .iter()
        .flat_map(|it| it.mentions.free.iter().filter(|word| !it.names.contains(word)));
    let used: Words<'_> = used.copied().collect();
    for item in constants.iter().filter(|it| it.names.iter().any(|name| used.contains(name))) {
        edits[item.file]
            .insert(item.tokens.span(item.range.start).start, "__OFFHAND_FOR_NVRTC(constexpr) ");
    }
}

fn finish<'a>(
    contents: &SourceItems<'a>,
    file: &'a File,
    mut edits: Edits,
    is_dropped: &[bool],
) -> String {
    for (at, &is_dropped) in is_dropped.iter().enumerate() {
        let span = file.code.span(at);
        match is_dropped {
            true => edits.replace(span, " "),
            // The compiler's error then gives this name, which nothing declares.
            false if file.code.at(at) == "<<<" => {
                edits.insert(span.start, ", launches_from_a_kernel_are_not_supported ");
            }
            false if file.code.at(at) == "alignas" => move_alignas(&file.code, at, &mut edits),
            false => mark(&file.code, at, &mut edits),
        }
    }
    for tokens in file.directives.iter().map(|it| &it.tokens).filter(|it| it.at(0) == "define") {
        (2..tokens.len()).for_each(|at| mark(tokens, at, &mut edits));
        let launchers = contents.launchers(tokens).into_iter().flatten();
        launchers.for_each(|at| edits.replace(tokens.span(at), " "));
    }
    edits.append(&file.edits);

    let name = file.path.as_ref().map(|path| line_directive(&path.to_string_lossy()));
    let text = name.unwrap_or_default() + &edits.apply(&file.text) + "\n";
    match file.twin.map(|first| format!("__OFFHAND_ONCE_{first}")) {
        Some(guard) => format!("#ifndef {guard}\n#define {guard}\n{text}#endif\n"),
        None => text,
    }
}

/// nvcc takes `alignas` after a declaration's qualifiers, and C++ only before them.
fn move_alignas(tokens: &Tokens, at: usize, edits: &mut Edits) {
    const QUALIFIERS: [&str; 5] = ["__shared__", "__device__", "__constant__", "static", "extern"];
    let first = (0..at).rev().take_while(|&it| QUALIFIERS.contains(&tokens.at(it))).last();
    if let Some(first) = first.filter(|_| tokens.at(at + 1) == "(") {
        let whole = at..tokens.after(at + 1);
        edits.insert(tokens.span(first).start, tokens.text(whole.clone()) + " ");
        whole.for_each(|it| edits.replace(tokens.span(it), " "));
    }
}

/// Conditions, definitions and some pragmas outlive the declaration that they are in.
fn drop_directives(file: &File, range: &Range<usize>, edits: &mut Edits) {
    let first = file.directives.partition_point(|it| it.before <= range.start);
    let inside = file.directives[first..].iter().take_while(|it| it.before < range.end);
    let local =
        inside.filter(|it| matches!(it.tokens.at(0), "pragma" | "include" | "include_next"));
    let local = local.filter(|it| !LASTING_PRAGMAS.contains(&it.tokens.at(1)));
    local.for_each(|it| edits.replace(it.span.clone(), ""));
}

fn mark(tokens: &Tokens, at: usize, edits: &mut Edits) {
    match tokens.at(at) {
        "__global__" => mark_kernel(tokens, at, edits),
        "asm" | "__asm" | "__asm__" => mark_ptx(tokens, at, edits),
        // Where the built-in headers are used, the two are one namespace already.
        "namespace"
            if (1..).zip(["cub", "=", "hipcub", ";"]).all(|(by, it)| tokens.at(at + by) == it) =>
        {
            edits.insert(tokens.span(at).start, "__OFFHAND_FOR_HIPCUB(");
            edits.insert(tokens.span(at + 4).end, ")");
        }
        "{" if tokens.before(at) == "(" => mark_statements(tokens, at, edits),
        _ => {}
    }
}

/// NVRTC lacks GCC's `({ a; b; })`, so there it becomes a lambda, unless it may jump out of itself.
fn mark_statements(tokens: &Tokens, open: usize, edits: &mut Edits) {
    const JUMPS: [&str; 4] = ["return", "goto", "break", "continue"];
    const STATEMENTS: [&str; 7] = ["if", "else", "for", "while", "do", "switch", "{"];
    let (close, lead) = (tokens.after(open) - 1, tokens.before(open - 1));
    // A macro may take a block as its argument, with or without more parentheses.
    let starts_macro = tokens.at(0) == "define" && (open == 3 || tokens.after(2) == open - 1);
    let may_be_argument = matches!(lead, "," | "(" | ")") || (open > 1 && tokens.is_word(open - 2));
    if may_be_argument && !starts_macro && lead != "return" {
        return;
    }
    if close <= open + 1 || tokens.before(close) != ";" || tokens.at(close + 1) != ")" {
        return;
    }
    let ends = tokens.outer(open + 1..close - 1).filter(|&at| tokens.at(at) == ";");
    let last = ends.last().unwrap_or(open) + 1;
    if !STATEMENTS.contains(&tokens.at(last))
        && !(open..close).any(|at| JUMPS.contains(&tokens.at(at)))
        && tokens.is_unconditional(open..close + 1)
    {
        edits.insert(tokens.span(open).start, "__OFFHAND_FOR_NVRTC([&])");
        edits.insert(tokens.span(last - 1).end, " __OFFHAND_FOR_NVRTC(return) ");
        let comma = if last < close - 1 { "," } else { "" };
        let end = format!(" __OFFHAND_FOR_NVRTC({comma} ::__offhand::Last())");
        edits.insert(tokens.span(close - 1).start, end);
        edits.insert(tokens.span(close).end, "__OFFHAND_FOR_NVRTC(().value())");
    }
}

/// Brackets a kernel's head, if the same text has both its ends. The prelude says why.
fn mark_kernel(tokens: &Tokens, at: usize, edits: &mut Edits) {
    let ends = |it: &usize| matches!(tokens.at(*it), "{" | ";" | ")" | "}" | "__global__");
    if let Some(end) = tokens.outer(at + 1..tokens.len()).find(ends)
        && matches!(tokens.at(end), "{" | ";")
        && tokens.is_unconditional(at..end + 1)
    {
        edits.insert(tokens.span(at).start, KERNEL_MARKS[0]);
        edits.insert(tokens.span(end).end, KERNEL_MARKS[1]);
    }
}

/// Another assembler would reject PTX with an obscure message, or worse, accept it.
fn mark_ptx(tokens: &Tokens, at: usize, edits: &mut Edits) {
    let Some(open) = (at + 1..at + 4).find(|&it| tokens.at(it) == "(") else { return };
    let strings = (open + 1..tokens.len()).map_while(|it| tokens.at(it).strip_prefix('"'));
    let text = strings.collect::<String>().replace("\\n", " ").replace("\\t", " ");
    let first = text.split([' ', '\t', ';', '"']).find(|word| !word.is_empty()).unwrap_or_default();
    if first.contains(['.', '{', '@']) || matches!(first, "trap" | "exit" | "brkpt" | "ret") {
        edits.insert(tokens.span(at).start, PTX_MARK);
        edits.insert(tokens.span(tokens.after(open) - 1).end, ")");
        escape_registers(tokens, open, edits);
        // nvcc needs no comma between operands.
        let operands = tokens.outer(open + 1..tokens.after(open) - 1);
        for at in operands.filter(|&it| tokens.at(it).starts_with('"') && tokens.before(it) == ")")
        {
            if tokens.at(at + 1) == "(" {
                edits.insert(tokens.span(at).start, ",");
            }
        }
    }
}

/// nvcc takes `%laneid` among numbered operands, where other compilers need `%%laneid`. One letter
/// and a number is an operand with a modifier.
fn escape_registers(tokens: &Tokens, open: usize, edits: &mut Edits) {
    let mut inside = tokens.outer(open + 1..tokens.after(open));
    let Some(colon) = inside.find(|&at| tokens.at(at).starts_with(':')) else { return };
    for at in (open + 1..colon).filter(|&at| tokens.at(at).starts_with('"')) {
        let text = tokens.at(at).replace("%%", "  ");
        for (offset, _) in text.match_indices('%') {
            if let [b'a'..=b'z' | b'A'..=b'Z' | b'_', second, ..] = text.as_bytes()[offset + 1..]
                && !second.is_ascii_digit()
            {
                edits.insert(tokens.span(at).start + offset, "%");
            }
        }
    }
}
