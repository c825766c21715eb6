//! Cuts a file into its declarations at namespace scope.

use std::ops::Range;

use super::tokens::Tokens;

/// One declaration at namespace scope.
pub struct Item {
    pub range: Range<usize>,
    /// The enclosing namespaces, each followed by `::`.
    pub scope: String,
    pub has_c_linkage: bool,
    pub function: Option<Function>,
}

/// Where the parts of a function's definition are.
#[derive(Clone, Copy)]
pub struct Function {
    /// The last token of its name, template arguments aside.
    pub name: usize,
    /// The opening brace of its body.
    pub body: usize,
}

/// Words whose parentheses are not a parameter list.
const NOT_NAMES: [&str; 9] = [
    "__attribute__",
    "__offhand_bounds",
    "alignas",
    "decltype",
    "noexcept",
    "throw",
    "sizeof",
    "__typeof__",
    "__asm__",
];

pub fn outline(tokens: &Tokens<'_>) -> Vec<Item> {
    let mut items = Vec::new();
    walk(tokens, 0..tokens.len(), "", false, &mut items);
    items
}

/// The declarations in the class whose body starts at `open`.
pub fn members(tokens: &Tokens<'_>, open: usize, scope: &str) -> Vec<Item> {
    let mut items = Vec::new();
    walk(tokens, open + 1..tokens.partner(open), scope, false, &mut items);
    items
}

pub fn is_not_name(word: &str) -> bool {
    NOT_NAMES.contains(&word)
}

fn walk(tokens: &Tokens<'_>, range: Range<usize>, scope: &str, in_c: bool, items: &mut Vec<Item>) {
    let mut start = range.start;
    while start < range.end {
        let linkage = Some(tokens.at(start + 1)).filter(|text| text.starts_with('"'));
        let linkage = linkage.filter(|_| tokens.at(start) == "extern");
        let has_c_linkage = linkage.map_or(in_c, |text| text == "\"C\"");
        let keyword = start + usize::from(tokens.at(start) == "inline");
        let stop = tokens.outer(start..range.end).find(|&at| matches!(tokens.at(at), "{" | ";"));
        let is_namespace = tokens.at(keyword) == "namespace";
        match stop.filter(|&open| tokens.at(open) == "{") {
            Some(open) if is_namespace || (linkage.is_some() && open == start + 2) => {
                let names = tokens.outer(keyword + 1..open).filter(|&at| tokens.is_word(at));
                let names = names.map(|at| tokens.at(at)).filter(|name| !NOT_NAMES.contains(name));
                let inner = names.fold(scope.to_owned(), |scope, name| scope + name + "::");
                walk(tokens, open + 1..tokens.partner(open), &inner, has_c_linkage, items);
                start = tokens.after(open);
            }
            _ => {
                let (end, function) = item_end(tokens, start..range.end);
                let scope = scope.to_owned();
                items.push(Item { range: start..end, scope, has_c_linkage, function });
                start = end;
            }
        }
    }
}

/// The index after the `>` that closes the `<` at `open`.
pub fn after_angles(tokens: &Tokens<'_>, open: usize) -> Option<usize> {
    let mut depth = 0;
    for at in tokens.outer(open..tokens.len()) {
        match tokens.at(at) {
            "<" => depth += 1,
            ">" if depth == 1 => return Some(at + 1),
            ">" => depth -= 1,
            ";" | ")" | "]" | "}" => break,
            _ => {}
        }
    }
    None
}

fn item_end(tokens: &Tokens<'_>, range: Range<usize>) -> (usize, Option<Function>) {
    let (mut name, mut last_word, mut is_variable) = (None, range.start, false);
    let mut at = range.start;
    while at < range.end {
        let mut next = tokens.after(at);
        match tokens.at(at) {
            ";" => return (next, None),
            "operator" if name.is_none() => {
                name = Some(at);
                next = tokens.find(at + 2..range.end, "(").unwrap_or(next);
            }
            "<" if name.is_none() => next = after_angles(tokens, at).unwrap_or(next),
            "=" if name.is_none() => is_variable = true,
            "(" if name.is_none() && !NOT_NAMES.contains(&tokens.at(last_word)) => {
                name = Some(last_word);
            }
            // A constructor's member initialisers may be in braces too.
            "{" if !is_variable && !matches!(tokens.at(next), "," | "{") => {
                if let Some(name) = name {
                    return (next, Some(Function { name, body: at }));
                }
            }
            _ if tokens.is_word(at) => last_word = at,
            _ => {}
        }
        at = next;
    }
    (range.end, None)
}
