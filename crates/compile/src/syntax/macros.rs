//! What each macro may expand to. All the definitions of a name count, whatever their conditions.

use std::collections::HashMap;
use std::ops::Range;

use super::mentions::{Mentions, PASTE, Words};
use super::{Directive, Tokens};

/// The tokens that a `#define` gives.
pub fn body(define: &Tokens) -> Range<usize> {
    (if has_parameters(define) { define.after(2) } else { 2 })..define.len()
}

pub fn has_parameters(define: &Tokens) -> bool {
    define.at(2) == "(" && !define.is_spaced(2)
}

/// The names of a macro's parameters.
pub fn parameters(define: &Tokens) -> Vec<&str> {
    let list = 3..body(define).start;
    let is_unnamed = |at: usize| define.at(at) == "..." && !define.is_word(at - 1);
    let names = list.filter(|&at| define.is_word(at) || is_unnamed(at));
    names.map(|at| if is_unnamed(at) { "__VA_ARGS__" } else { define.at(at) }).collect()
}

#[derive(Default)]
pub struct Macros<'a>(HashMap<&'a str, Macro<'a>>);

#[derive(Default)]
struct Macro<'a> {
    definitions: Vec<&'a Tokens>,
    mentions: Mentions<'a>,
}

impl<'a> Macros<'a> {
    pub fn of(directives: impl IntoIterator<Item = &'a Directive>) -> Self {
        let mut macros = HashMap::<_, Macro<'_>>::new();
        for tokens in directives.into_iter().map(|it| &it.tokens).filter(|it| it.at(0) == "define")
        {
            let (mut own, parameters) = (Mentions::default(), parameters(tokens));
            own.add(tokens, body(tokens), |_| true);
            for parameter in &parameters {
                own.all.remove(parameter);
                own.free.remove(parameter);
                own.called.remove(parameter);
            }
            let fixed =
                |at| Some(tokens.at(at)).filter(|it| !parameters.contains(it) && *it != ")");
            let is_first = |at: &usize| tokens.at(at + 1) == PASTE && tokens.before(*at) != PASTE;
            for first in body(tokens).filter(is_first).filter(|&at| tokens.at(at) != ",") {
                let last = (first..).step_by(2).find(|at| tokens.at(at + 1) != PASTE);
                own.pastes.insert((fixed(first).unwrap_or(""), last.and_then(fixed).unwrap_or("")));
            }
            let known = macros.entry(tokens.at(1)).or_default();
            known.definitions.push(tokens);
            known.mentions.extend(&own);
            known.mentions.outer.extend(own.outer);
        }
        Self(macros)
    }

    pub fn has(&self, name: &str) -> bool {
        self.0.contains_key(name)
    }

    pub fn names(&self) -> impl Iterator<Item = &'a str> {
        self.0.keys().copied()
    }

    /// The `#define`s of a name, in the order of the directives.
    pub fn definitions(&self, name: &str) -> &[&'a Tokens] {
        self.0.get(name).map_or(&[], |it| &it.definitions)
    }

    /// Adds what the macros in a text bring to it.
    pub fn expand(&self, mentions: &mut Mentions<'a>) {
        self.close(&mut mentions.outer, |it| &it.outer);
        self.close(&mut mentions.all, |it| &it.all);
        let used = Vec::from_iter(mentions.all.iter().filter_map(|word| self.0.get(word)));
        used.into_iter().for_each(|it| mentions.extend(&it.mentions));
    }

    /// Whether a word is a macro that may give one of these tokens outside its brackets.
    pub fn may_give(&self, name: &'a str, tokens: &[&str]) -> bool {
        self.has(name) && {
            let mut outer = Words::from([name]);
            self.close(&mut outer, |it| &it.outer);
            tokens.iter().any(|token| outer.contains(token))
        }
    }

    fn close(&self, words: &mut Words<'a>, part: for<'m> fn(&'m Mentions<'a>) -> &'m Words<'a>) {
        let mut pending: Vec<_> = words.iter().filter_map(|word| self.0.get(word)).collect();
        while let Some(definition) = pending.pop() {
            let new = part(&definition.mentions).iter().filter(|word| words.insert(word));
            pending.extend(new.filter_map(|word| self.0.get(word)));
        }
    }
}
