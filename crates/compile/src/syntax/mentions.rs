//! The words that a piece of code uses.

use std::collections::{HashMap, HashSet};
use std::ops::Range;

use super::Tokens;

pub type Words<'a> = HashSet<&'a str>;

/// Stands among the words of a text that pastes tokens together.
pub const PASTE: &str = "##";

/// The pragmas that change the meaning of the declarations after their own.
pub const LASTING_PRAGMAS: [&str; 3] = ["pack", "push_macro", "pop_macro"];

const BUILT_IN_TYPES: [&str; 11] = [
    "auto", "bool", "char", "double", "float", "int", "long", "short", "signed", "unsigned", "void",
];
/// The keywords that a name may follow without being declared as a variable.
const NOT_TYPES: &str = "alignof and and_eq bitand bitor case class co_await co_return co_yield compl \
    concept const constexpr delete do else enum extern friend goto inline mutable namespace new not \
    not_eq operator or or_eq private protected public register requires return sizeof static struct \
    template throw typedef typename union using virtual volatile xor xor_eq";
/// No declaration has more words than this before its name.
const MOST_SPECIFIERS: usize = 16;

/// The tokens of some text, by the part that they play.
#[derive(Clone, Default)]
pub struct Mentions<'a> {
    /// Its words and numbers, and the operators that tell something about it.
    pub all: Words<'a>,
    /// The words that may name something at namespace scope: no member, local or parameter.
    pub free: Words<'a>,
    /// Its tokens that no bracket encloses.
    pub outer: Words<'a>,
    /// The words that it calls, or gives template arguments to, or takes from `std`.
    pub called: Words<'a>,
    /// The words that it takes from `std`.
    pub standard: Words<'a>,
    /// How each token that it pastes together starts and ends, as far as that is fixed.
    pub pastes: HashSet<(&'a str, &'a str)>,
}

impl<'a> Mentions<'a> {
    pub fn add(
        &mut self,
        tokens: &'a Tokens,
        range: Range<usize>,
        is_macro: impl Fn(&str) -> bool,
    ) {
        self.outer.extend(tokens.outer(range.clone()).map(|at| tokens.at(at)));
        let (mut open, mut locals) = (Vec::new(), HashMap::<_, Range<usize>>::new());
        for at in range {
            let (text, before) = (tokens.at(at), tokens.before(at));
            open.pop_if(|opener| tokens.after(*opener) == at + 1);
            open.extend((tokens.after(at) > at + 1).then_some(at));
            let is_number = text.starts_with(|first: char| first.is_ascii_digit());
            if tokens.is_word(at) || is_number || (text == PASTE && before != ",") || text == "<<<"
            {
                self.all.insert(text);
            }
            if text == "_Pragma" {
                let pragma = tokens.at(at + 2).trim_start_matches(['"', ' ']);
                self.all.extend(LASTING_PRAGMAS.into_iter().find(|it| pragma.starts_with(it)));
            }
            if !tokens.is_word(at) {
                continue;
            }
            let is_standard = before == "::" && tokens.before(at - 1) == "std";
            self.standard.extend(is_standard.then_some(text));
            if is_standard || matches!(tokens.at(at + 1), "(" | "<") {
                self.called.insert(text);
            }
            let is_local = locals.get(text).is_some_and(|scope| scope.contains(&at))
                && !matches!(before, "::" | "struct" | "class" | "union" | "enum");
            if tokens.at(at + 1) == "::" || !(is_local || matches!(before, "." | "->")) {
                let opener = open.last().filter(|_| is_declared(tokens, at, &is_macro));
                match opener.and_then(|&opener| scope(tokens, opener, at)) {
                    Some(scope) => _ = locals.insert(text, scope),
                    None => _ = self.free.insert(text),
                }
            }
        }
    }

    /// Adds all but the outer tokens of another text.
    pub fn extend(&mut self, other: &Self) {
        self.all.extend(&other.all);
        self.free.extend(&other.free);
        self.called.extend(&other.called);
        self.standard.extend(&other.standard);
        self.pastes.extend(&other.pastes);
    }

    /// Whether a `_Pragma` outside its brackets may give one of the [`LASTING_PRAGMAS`].
    pub fn has_lasting_pragma(&self) -> bool {
        self.outer.contains("_Pragma") && LASTING_PRAGMAS.iter().any(|it| self.all.contains(it))
    }

    /// Whether the text's macros may paste its words together into `name`.
    pub fn may_paste(&self, name: &str) -> bool {
        if !self.pastes.iter().any(|(head, tail)| name.starts_with(head) && name.ends_with(tail)) {
            return false;
        }
        // `__LINE__` and `__COUNTER__` give digits that are nowhere in the text.
        let is_piece =
            |piece: &str| self.all.contains(piece) || matches!(piece.as_bytes(), [b'0'..=b'9']);
        let mut ends = vec![0];
        for end in 1..=name.len().min(LONGEST_PASTE) {
            if ends.iter().any(|&start| name.get(start..end).is_some_and(is_piece)) {
                ends.push(end);
            }
        }
        name.len() > LONGEST_PASTE || ends.last() == Some(&name.len())
    }
}

/// A longer name is taken to be pasted, since the search is quadratic.
const LONGEST_PASTE: usize = 128;

/// Whether a word is surely the name in the declaration of a local variable, a field or a parameter.
fn is_declared(tokens: &Tokens, name: usize, is_macro: impl Fn(&str) -> bool) -> bool {
    if !matches!(tokens.at(name + 1), "=" | ";" | "," | ")" | "[") {
        return false;
    }
    let is_mark = |at: &usize| matches!(tokens.at(*at), "*" | "&" | "const" | "__restrict__");
    let before = (0..name).rev().take(MOST_SPECIFIERS);
    let Some(last) = before.clone().find(|at| !is_mark(at)) else { return false };
    let word = tokens.at(last);
    let is_named_type = last + 1 == name
        && tokens.is_word(last)
        && !word.starts_with("__")
        && !NOT_TYPES.split(' ').any(|keyword| keyword == word);
    let mut specifiers = before.take_while(|at| is_mark(at) || tokens.is_word(*at));
    (is_named_type || BUILT_IN_TYPES.contains(&word))
        && !specifiers.any(|at| tokens.at(at) == "extern" || is_macro(tokens.at(at)))
}

/// The tokens in which a name that is declared in the brackets at `open` hides others.
fn scope(tokens: &Tokens, open: usize, name: usize) -> Option<Range<usize>> {
    let mut end = tokens.after(open);
    let body = end + usize::from(tokens.at(end) == "const");
    if tokens.at(open) == "(" && tokens.at(body) == "{" {
        end = tokens.after(body);
    }
    let start = if tokens.at(name + 1) == "[" { tokens.after(name + 1) } else { name + 1 };
    tokens.is_unconditional(open..end).then_some(start..end)
}
