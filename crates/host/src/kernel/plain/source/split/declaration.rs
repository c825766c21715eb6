//! Tells declarations from expressions without knowing the types, and takes them apart.

use std::ops::Range;

use super::super::outline::after_angles;
use super::super::tokens::Tokens;
use super::catalog::{CASTS, Catalog};

pub const BUILT_IN: [&str; 12] = [
    "int", "unsigned", "signed", "long", "short", "char", "bool", "float", "double", "void",
    "auto", "__int128",
];
/// The arithmetic types that do not count in ones.
pub const REALS: [&str; 3] = ["float", "double", "bool"];
/// What makes a variable the same object, or the same constant, for every thread.
const STORAGE: [&str; 5] = ["__shared__", "static", "constexpr", "extern", "thread_local"];
const QUALIFIERS: [&str; 6] = ["const", "volatile", "register", "typename", "struct", "enum"];
const OTHER: [&str; 8] =
    ["typedef", "using", "static_assert", "struct", "class", "union", "enum", "namespace"];

pub enum Parsed {
    Expression,
    /// It may declare something, in a way that is not understood.
    Unknown,
    /// It declares only types and names.
    Types,
    Variables(Vec<Declarator>),
}

/// One variable of a declaration: `specifiers pointers name bounds initializer`.
#[derive(Clone)]
pub struct Declarator {
    pub specifiers: Range<usize>,
    pub pointers: Range<usize>,
    pub name: usize,
    pub bounds: Range<usize>,
    /// With its `=` or its brackets.
    pub initializer: Range<usize>,
}

impl Declarator {
    pub fn has(&self, tokens: &Tokens<'_>, word: &str) -> bool {
        tokens.find(self.specifiers.clone(), word).is_some()
    }

    pub fn is_static(&self, tokens: &Tokens<'_>) -> bool {
        STORAGE.iter().any(|word| self.has(tokens, word))
    }

    pub fn is_reference(&self, tokens: &Tokens<'_>) -> bool {
        self.pointers.clone().any(|at| matches!(tokens.at(at), "&" | "&&"))
    }

    /// Whether the variable itself is `const`, or for a reference what it refers to.
    pub fn is_const(&self, tokens: &Tokens<'_>) -> bool {
        match self.pointers.clone().rfind(|&at| tokens.at(at) == "*") {
            Some(star) => tokens.find(star..self.pointers.end, "const").is_some(),
            None => {
                self.has(tokens, "const") || tokens.find(self.pointers.clone(), "const").is_some()
            }
        }
    }

    /// The expression that it starts as.
    pub fn value(&self, tokens: &Tokens<'_>) -> Range<usize> {
        let Range { start, end } = self.initializer;
        match tokens.at(start) {
            _ if start == end => start..end,
            "=" | "+=" => start + 1..end,
            _ => start + 1..end - 1,
        }
    }
}

/// Parses a simple statement without its semicolon. `is_variable` knows the local names.
pub fn parse(
    tokens: &Tokens<'_>,
    catalog: &Catalog<'_>,
    range: Range<usize>,
    is_variable: impl Fn(&str) -> bool,
) -> Parsed {
    let first = tokens.at(range.start);
    let is_operator =
        matches!(first, "new" | "delete" | "sizeof" | "asm" | "__asm__" | "__asm" | "this");
    if range.is_empty() || is_operator || is_variable(first) {
        return Parsed::Expression;
    }
    let (end, is_certain) = specifiers(tokens, range.clone());
    let parts = catalog.list(end..range.end);
    let declarators = parts.into_iter().map(|part| declarator(tokens, range.start..end, part));
    let declarators = declarators.collect::<Option<Vec<_>>>().filter(|all| !all.is_empty());
    let is_definition =
        tokens.at(range.end - 1) == "}" && tokens.find(range.clone(), "=").is_none();
    match declarators {
        _ if OTHER[..3].contains(&first) || (OTHER.contains(&first) && is_definition) => {
            Parsed::Types
        }
        Some(declarators) if end > range.start => Parsed::Variables(declarators),
        _ if is_certain || OTHER.contains(&first) => Parsed::Unknown,
        // `T (x)` and `T (*x)[4]` declare x.
        _ if tokens.at(end) == "("
            && end > range.start
            && !calls(tokens, catalog, range.start..end) =>
        {
            let is_name = tokens.partner(end) == end + 2 && tokens.is_word(end + 1);
            match is_name || matches!(tokens.at(end + 1), "*" | "&" | "(") {
                true => Parsed::Unknown,
                false => Parsed::Expression,
            }
        }
        _ if tokens.is_word(end) && end > range.start && end < range.end => Parsed::Unknown,
        _ => Parsed::Expression,
    }
}

fn calls(tokens: &Tokens<'_>, catalog: &Catalog<'_>, name: Range<usize>) -> bool {
    let last = tokens.at(tokens.find(name.clone(), "<").unwrap_or(name.end) - 1);
    catalog.is_function(last) || last.starts_with("__") || CASTS.contains(&last)
}

/// Where the specifiers end, and whether they can be nothing else.
fn specifiers(tokens: &Tokens<'_>, range: Range<usize>) -> (usize, bool) {
    let (mut at, mut has_type, mut is_certain) = (range.start, false, false);
    while at < range.end {
        match tokens.at(at) {
            word @ ("__attribute__" | "alignas" | "decltype" | "__typeof__") => {
                has_type |= matches!(word, "decltype" | "__typeof__");
                (at, is_certain) = (tokens.after(at + 1), true);
            }
            word if BUILT_IN.contains(&word) => (at, has_type, is_certain) = (at + 1, true, true),
            word if QUALIFIERS.contains(&word) || STORAGE.contains(&word) => {
                (at, is_certain) = (at + 1, true)
            }
            "::" => (at, has_type) = (at + 1 + usize::from(tokens.at(at + 1) == "template"), false),
            _ if tokens.is_word(at) && !has_type => {
                let angles = (tokens.at(at + 1) == "<").then(|| after_angles(tokens, at + 1));
                (at, has_type) = (angles.flatten().unwrap_or(at + 1), true);
            }
            _ => break,
        }
    }
    (at.min(range.end), is_certain)
}

fn declarator(
    tokens: &Tokens<'_>,
    specifiers: Range<usize>,
    part: Range<usize>,
) -> Option<Declarator> {
    let is_pointer = |&at: &usize| matches!(tokens.at(at), "*" | "&" | "&&" | "const" | "volatile");
    let name = part.clone().find(|at| !is_pointer(at)).filter(|&at| tokens.is_word(at))?;
    let mut end = name + 1;
    while end < part.end && matches!(tokens.at(end), "[" | "__attribute__") {
        end = tokens.after(end + usize::from(tokens.at(end) != "["));
    }
    let is_whole = end == part.end
        || tokens.at(end) == "="
        || (matches!(tokens.at(end), "(" | "{") && tokens.after(end) == part.end);
    let (pointers, bounds, initializer) = (part.start..name, name + 1..end, end..part.end);
    is_whole.then_some(Declarator { specifiers, pointers, name, bounds, initializer })
}

/// The named parameters of a function, each with its position. `None` if one is not understood.
pub fn parameters(
    tokens: &Tokens<'_>,
    catalog: &Catalog<'_>,
    open: usize,
) -> Option<Vec<(usize, Declarator)>> {
    let mut named = Vec::new();
    for (position, part) in catalog.list(open + 1..tokens.partner(open)).into_iter().enumerate() {
        let (end, _) = specifiers(tokens, part.clone());
        match declarator(tokens, part.start..end, end..part.end) {
            Some(found) => named.push((position, found)),
            None if (end..part.end).all(|at| matches!(tokens.at(at), "*" | "const")) => {}
            None => return None,
        }
    }
    Some(named)
}
