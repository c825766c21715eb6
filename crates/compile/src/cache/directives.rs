//! Finds the names that C++ text may include, without preprocessing it.
//!
//! It reads every branch, and comments too. A name too many costs a look at a file, where a name
//! too few would be a stale hit.

use std::collections::{BTreeSet, HashMap};

const INCLUDES: [&str; 4] = ["include", "include_next", "import", "embed"];
const CLOCK_MACROS: [&str; 3] = ["__DATE__", "__TIME__", "__TIMESTAMP__"];
/// `__has_include`, and the macros that libraries wrap it in.
const QUERIES: [&str; 2] = ["has_include", "HAS_INCLUDE"];
/// How many macros in a row are followed to a name.
const DEEPEST_MACRO: usize = 8;

/// What follows `#include`, or a macro's name in its definition.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
enum Operand {
    Quoted(String),
    Angled(String),
    Macro(String),
    /// Only a preprocessor could tell.
    Opaque,
}

/// The directives of all the text read so far.
#[derive(Default)]
pub struct Directives {
    includes: BTreeSet<Operand>,
    queries: BTreeSet<Operand>,
    macros: HashMap<String, BTreeSet<Operand>>,
    /// Some text expands to the time of compilation.
    pub reads_clock: bool,
}

/// The names that may be looked for.
#[derive(Default)]
pub struct Names {
    /// Looked for on the include path.
    pub all: BTreeSet<String>,
    /// Those that are also looked for beside the file that has the directive.
    pub quoted: BTreeSet<String>,
    /// Some `#include` has a name that is not among these.
    pub misses_include: bool,
    /// Some `__has_include` has.
    pub misses_query: bool,
}

impl Directives {
    pub fn read(&mut self, text: &str) {
        let text = text.replace("\\\r\n", "").replace("\\\n", "");
        self.reads_clock |= CLOCK_MACROS.iter().any(|name| text.contains(name));
        self.queries.extend(queries(&text));
        for (at, _) in text.match_indices('#') {
            let (keyword, rest) = word(blanks(&text[at + 1..]));
            if INCLUDES.contains(&keyword) {
                self.includes.extend(operand(rest));
            } else if keyword == "define" {
                let (name, body) = word(blanks(rest));
                self.define(name, body);
            }
        }
    }

    /// `body` starts right after the name, with any parameters.
    pub fn define(&mut self, name: &str, body: &str) {
        let line = body.lines().next().unwrap_or_default();
        let is_wrapper = QUERIES.iter().any(|query| name.contains(query));
        let passes_on = || queries(line).any(|operand| matches!(operand, Operand::Macro(_)));
        if body.starts_with('(') && !is_wrapper && passes_on() {
            self.queries.insert(Operand::Opaque);
        }
        let meaning = operand(body).filter(|_| !line.contains("##")).unwrap_or(Operand::Opaque);
        self.macros.entry(name.into()).or_default().insert(meaning);
    }

    pub fn names(&self) -> Names {
        let mut names = Names::default();
        let mut misses = |operands: &BTreeSet<_>| {
            operands.iter().filter(|operand| !self.resolve(operand, 0, &mut names)).count() > 0
        };
        let (misses_include, misses_query) = (misses(&self.includes), misses(&self.queries));
        Names { misses_include, misses_query, ..names }
    }

    /// Adds the names that `operand` may stand for, and tells whether that is all of them.
    fn resolve(&self, operand: &Operand, depth: usize, names: &mut Names) -> bool {
        match operand {
            Operand::Quoted(name) => {
                names.quoted.insert(name.clone());
                names.all.insert(name.clone());
                true
            }
            Operand::Angled(name) => {
                names.all.insert(name.clone());
                // Between the brackets of a macro, other macros expand.
                let mut words = name.split(|letter| !is_letter(letter));
                depth == 0 || !words.any(|word| self.macros.contains_key(word) || is_reserved(word))
            }
            Operand::Macro(name) => match self.macros.get(name) {
                None => !is_reserved(name),
                Some(meanings) => {
                    depth < DEEPEST_MACRO
                        && meanings.iter().all(|meaning| self.resolve(meaning, depth + 1, names))
                }
            },
            Operand::Opaque => false,
        }
    }
}

fn queries(text: &str) -> impl Iterator<Item = Operand> {
    let uses = QUERIES.iter().flat_map(|query| text.match_indices(query));
    uses.filter_map(|(at, _)| operand(blanks(word(&text[at..]).1).strip_prefix('(')?))
}

fn operand(text: &str) -> Option<Operand> {
    let text = blanks(text);
    let between = |open, close| {
        let name = text.strip_prefix(open)?.lines().next()?.split_once(close)?.0;
        Some(name.to_owned())
    };
    let name = Some(word(text).0).filter(|name| !name.is_empty());
    (between('"', '"').map(Operand::Quoted))
        .or_else(|| between('<', '>').map(Operand::Angled))
        .or_else(|| name.map(|name| Operand::Macro(name.into())))
}

/// Skips spaces and block comments.
fn blanks(mut text: &str) -> &str {
    loop {
        text = text.trim_start_matches([' ', '\t', '\x0b', '\x0c']);
        match text.strip_prefix("/*").and_then(|comment| comment.split_once("*/")) {
            Some((_, rest)) => text = rest,
            None => return text,
        }
    }
}

/// Splits off the identifier that `text` starts with.
pub fn word(text: &str) -> (&str, &str) {
    text.split_at(text.find(|letter| !is_letter(letter)).unwrap_or(text.len()))
}

fn is_letter(letter: char) -> bool {
    letter.is_alphanumeric() || letter == '_' || letter == '$'
}

/// Whether the compiler may define it for itself.
fn is_reserved(name: &str) -> bool {
    name.starts_with("__") && name.ends_with("__") && name != "__VA_ARGS__"
}
