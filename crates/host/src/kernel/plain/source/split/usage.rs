//! Finds where a variable may change. The compiler checks what this concludes: wherever a variable
//! is taken to stay the same, the split code declares it `const`.

use std::ops::Range;

use super::super::tokens::Tokens;
use super::catalog::{CASTS, Catalog};

pub const ASSIGNMENTS: [&str; 11] =
    ["=", "+=", "-=", "*=", "/=", "%=", "&=", "|=", "^=", "<<=", ">>="];

#[derive(Default)]
pub struct Usage {
    /// The mentions that assign to it.
    pub writes: Vec<usize>,
    /// Whether a pointer or a reference to it may be made.
    pub escapes: bool,
    /// Whether it is a branch of `?:`, whose result may be the variable itself.
    pub is_chosen: bool,
}

impl Usage {
    pub fn new<'a>(
        tokens: &Tokens<'a>,
        catalog: &Catalog<'a>,
        name: &str,
        scope: Range<usize>,
    ) -> Self {
        let mut usage = Self::default();
        for at in scope.filter(|&at| tokens.at(at) == name && tokens.is_unqualified(at)) {
            let (mut start, mut end) = (at, at + 1);
            loop {
                if tokens.at(end) == "." {
                    let is_call =
                        catalog.arguments(end + 1).is_some() || tokens.at(end + 1) == "template";
                    usage.escapes |= is_call && !catalog.is_const_method(tokens.at(end + 1));
                    end += 2;
                } else if tokens.partner(end) == start - 1 && is_grouping(tokens, start - 1) {
                    (start, end) = (start - 1, end + 1);
                } else {
                    break;
                }
            }
            let (before, after) = (tokens.at(start - 1), tokens.at(end));
            if matches!(after, "[" | "->") {
                continue;
            }
            let is_stepped = [before, after].iter().any(|word| matches!(*word, "++" | "--"));
            let is_target = before == "*" && tokens.at(start - 2) != "const";
            if is_stepped || (ASSIGNMENTS.contains(&after) && !is_target) {
                usage.writes.push(at);
            }
            let is_whole = matches!(after, "," | ")" | "}" | ";");
            usage.is_chosen |= (before, after) == ("?", ":") || (before == ":" && is_whole);
            usage.escapes |= match before {
                "&" => !tokens.ends_operand(start - 2) || tokens.is_cast(start - 2),
                ")" => tokens.at(start - 2) == "&",
                "=" => is_whole && matches!(tokens.at(start - 3), "&" | "&&"),
                ":" => after == ")" && is_argument_of(tokens, start, "for"),
                "(" | "," | "{" => is_whole && may_be_bound(tokens, catalog, start),
                _ => false,
            };
        }
        usage
    }
}

fn is_grouping(tokens: &Tokens<'_>, open: usize) -> bool {
    let before = tokens.at(open - 1);
    let is_head = matches!(before, ">" | "if" | "while" | "switch");
    tokens.at(open) == "("
        && !is_head
        && (!tokens.ends_operand(open - 1) || tokens.is_cast(open - 1))
}

fn is_argument_of(tokens: &Tokens<'_>, at: usize, word: &str) -> bool {
    tokens.enclosing(at).is_some_and(|open| tokens.at(open - 1) == word)
}

/// Whether an item of a list in brackets may be taken by reference.
fn may_be_bound(tokens: &Tokens<'_>, catalog: &Catalog<'_>, at: usize) -> bool {
    let Some(open) = tokens.enclosing(at).filter(|&open| tokens.at(open) == "(") else {
        return true;
    };
    if tokens.at(open - 1) != ">" {
        return !catalog.takes_values(tokens.at(open - 1));
    }
    let callee = (open.saturating_sub(64)..open)
        .rfind(|&name| catalog.arguments(name) == Some(open) && tokens.is_word(name));
    tokens.at(open - 2) == "&"
        || callee.is_some_and(|name| {
            !CASTS.contains(&tokens.at(name)) && !catalog.takes_values(tokens.at(name))
        })
}
