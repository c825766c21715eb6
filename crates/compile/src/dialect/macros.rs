//! What each macro may expand to. All the definitions of a name count, whatever their conditions.

use std::collections::{HashMap, HashSet};
use std::ops::Range;

use super::files::Files;
use super::tokens::Tokens;

pub type Words<'a> = HashSet<&'a str>;

/// Stands among the words of a text that pastes tokens together.
pub const PASTE: &str = "##";

/// The tokens of some text, by the part that they play.
#[derive(Default)]
pub struct Mentions<'a> {
    /// Its words and numbers, and the operators that tell something about it.
    pub all: Words<'a>,
    /// Its tokens that no bracket encloses.
    pub outer: Words<'a>,
    /// The words that it calls, or gives template arguments to, or takes from `std`.
    pub called: Words<'a>,
}

impl<'a> Mentions<'a> {
    pub fn add(&mut self, tokens: &'a Tokens, range: Range<usize>) {
        self.outer.extend(tokens.outer(range.clone()).map(|at| tokens.at(at)));
        for at in range {
            let text = tokens.at(at);
            let is_number = text.starts_with(|first: char| first.is_ascii_digit());
            let pastes = text == PASTE && tokens.before(at) != ",";
            if tokens.is_word(at) || (is_number && text.len() < 5) || pastes || text == "<<<" {
                self.all.insert(text);
            }
            let is_standard = tokens.before(at) == "::" && tokens.before(at - 1) == "std";
            if tokens.is_word(at) && (is_standard || matches!(tokens.at(at + 1), "(" | "<")) {
                self.called.insert(text);
            }
        }
    }
}

/// The tokens that a `#define` gives.
pub fn body(define: &Tokens) -> Range<usize> {
    let has_parameters = define.at(2) == "(" && define.span(1).end == define.span(2).start;
    (if has_parameters { define.after(2) } else { 2 })..define.len()
}

pub struct Macros<'a>(HashMap<&'a str, Mentions<'a>>);

impl<'a> Macros<'a> {
    pub fn of(files: &'a Files) -> Self {
        let mut macros = HashMap::<_, Mentions<'_>>::new();
        let directives = files.list.iter().flat_map(|file| &file.directives);
        for tokens in directives.map(|it| &it.tokens).filter(|it| it.at(0) == "define") {
            let mut own = Mentions::default();
            own.add(tokens, body(tokens));
            for parameter in (3..body(tokens).start).map(|at| tokens.at(at)) {
                own.all.remove(parameter);
                own.called.remove(parameter);
            }
            let known = macros.entry(tokens.at(1)).or_default();
            known.all.extend(own.all);
            known.outer.extend(own.outer);
            known.called.extend(own.called);
        }
        Self(macros)
    }

    pub fn has(&self, name: &str) -> bool {
        self.0.contains_key(name)
    }

    /// Adds what the macros in a text bring to it.
    pub fn expand(&self, mentions: &mut Mentions<'a>) {
        self.close(&mut mentions.outer, |it| &it.outer);
        self.close(&mut mentions.all, |it| &it.all);
        let used = mentions.all.iter().filter_map(|word| self.0.get(word));
        mentions.called.extend(used.flat_map(|it| &it.called));
    }

    /// Whether a macro may give whole declarations, or open or close a scope.
    pub fn declares(&self, name: &'a str) -> bool {
        self.has(name) && {
            let mut outer = Words::from([name]);
            self.close(&mut outer, |it| &it.outer);
            [";", "{", "}"].iter().any(|token| outer.contains(token))
        }
    }

    fn close(&self, words: &mut Words<'a>, part: for<'m> fn(&'m Mentions<'a>) -> &'m Words<'a>) {
        let mut pending: Vec<_> = words.iter().filter_map(|word| self.0.get(word)).collect();
        while let Some(definition) = pending.pop() {
            let new = part(definition).iter().filter(|word| words.insert(word));
            pending.extend(new.filter_map(|word| self.0.get(word)));
        }
    }
}
