//! `#include MACRO` and `__has_include(MACRO)`.
//!
//! Only the compiler knows which definitions hold. So each name that the macros can give is looked
//! up, and the compiler gets a condition for each, with which it chooses.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Write;
use std::ops::Range;

use super::files::{Files, Operand};
use crate::syntax::Tokens;
use crate::syntax::expand::{Meaning, expand};
use crate::syntax::macros::{Macros, has_parameters};

/// How many combinations of definitions are tried for one directive.
const MOST_TRIALS: usize = 512;

/// What the directives of some files may name.
#[derive(Default)]
pub struct Choices {
    sites: Vec<Site>,
    /// The macros whose definitions the conditions tell apart.
    numbered: BTreeSet<String>,
}

struct Site {
    file: usize,
    directive: usize,
    /// The tokens of a `__has_include(...)`. `None` for an `#include`.
    query: Option<Range<usize>>,
    /// Each with the condition under which it is the one.
    operands: Vec<(String, Operand)>,
    /// A macro that only the compiler knows may have a part in it.
    is_open: bool,
}

impl Choices {
    pub fn find(files: &Files) -> Self {
        let (mut choices, mut macros) = (Self::default(), None);
        for (file, directives) in files.list.iter().map(|it| &it.directives).enumerate() {
            for (directive, tokens) in directives.iter().map(|it| &it.tokens).enumerate() {
                let places = match tokens.at(0) {
                    "include" | "include_next" => vec![(1..tokens.len(), None)],
                    "if" | "elif" => (1..tokens.len())
                        .filter(|&at| tokens.at(at) == "__has_include" && tokens.at(at + 1) == "(")
                        .map(|at| {
                            (at + 2..tokens.after(at + 1) - 1, Some(at..tokens.after(at + 1)))
                        })
                        .collect(),
                    _ => continue,
                };
                for (range, query) in places.into_iter().filter(|it| tokens.is_word(it.0.start)) {
                    let macros = macros.get_or_insert_with(|| files.macros());
                    let first = tokens.at(range.start);
                    let is_open = first.starts_with("__") && !macros.has(first);
                    let operands = choices.operands(tokens, range, macros);
                    choices.sites.push(Site { file, directive, query, operands, is_open });
                }
            }
        }
        choices
    }

    /// Expands some tokens under each combination of the definitions that they meet.
    fn operands(
        &mut self,
        tokens: &Tokens,
        range: Range<usize>,
        macros: &Macros<'_>,
    ) -> Vec<(String, Operand)> {
        let (mut found, mut trials) = (Vec::new(), vec![BTreeMap::<String, Option<usize>>::new()]);
        for _ in 0..MOST_TRIALS {
            let Some(chosen) = trials.pop() else { break };
            let mut open = None;
            let text = expand(tokens, range.clone(), |word| match chosen.get(word) {
                Some(&Some(index)) => Meaning::Macro(macros.definitions(word)[index]),
                None if macros.has(word) => {
                    open.get_or_insert_with(|| word.to_owned());
                    Meaning::Unknown
                }
                _ => Meaning::Word,
            });
            if let Some(name) = open {
                // A name of a folder may be a macro in some builds only.
                let definitions = macros.definitions(&name);
                let undefined = (!definitions.iter().all(|it| has_parameters(it))).then_some(None);
                for choice in undefined.into_iter().chain((0..definitions.len()).map(Some)) {
                    trials
                        .push(chosen.clone().into_iter().chain([(name.clone(), choice)]).collect());
                }
            } else if let Some(operand) = text.as_deref().and_then(Operand::parse) {
                let terms = chosen.iter().map(|(name, choice)| match choice {
                    None => format!("!defined({name})"),
                    Some(_) if macros.definitions(name).len() == 1 => format!("defined({name})"),
                    Some(index) => {
                        self.numbered.insert(name.clone());
                        format!("defined({name}) && {} == {index}", number_of(name))
                    }
                });
                found.push((Vec::from_iter(terms).join(" && "), operand));
            }
        }
        found
    }

    /// Each name that an `#include` may have, with its file and its directive.
    pub fn included(&self) -> impl Iterator<Item = (usize, usize, &Operand)> {
        let sites = self.sites.iter().filter(|site| site.query.is_none());
        sites.flat_map(|site| site.operands.iter().map(|it| (site.file, site.directive, &it.1)))
    }

    /// Rewrites the directives, and the definitions that they depend on.
    pub fn apply(self, files: &mut Files) {
        for Site { file, directive, query, operands, is_open } in self.sites {
            let tokens = &files.list[file].directives[directive].tokens;
            if let Some(query) = query {
                let span = tokens.span(query.start).start..tokens.span(query.end - 1).end;
                let found = operands.iter().filter(|it| files.search(file, &it.1, false).is_some());
                let terms: String = found.map(|it| format!("({}) || ", it.0)).collect();
                let text = format!("({terms}{})", tokens.text(query));
                files.list[file].edits.replace(span, text);
            } else if is_open {
                files.is_partial = true;
            } else {
                let error = format!(
                    "#{} names no file that can be worked out",
                    tokens.text(0..tokens.len())
                );
                let mut text = String::from("#if 0\n");
                for (condition, operand) in &operands {
                    _ = writeln!(
                        text,
                        "#elif {condition}\n{}",
                        files.include(file, directive, operand)
                    );
                }
                stand_in(
                    files,
                    file,
                    directive,
                    text + &format!("#else\n#error {error:?}\n#endif\n"),
                );
            }
        }
        let (mut counts, mut definitions) = (BTreeMap::<_, usize>::new(), Vec::new());
        for (file, directives) in files.list.iter().map(|it| &it.directives).enumerate() {
            for (directive, tokens) in directives.iter().map(|it| &it.tokens).enumerate() {
                if tokens.at(0) == "define" && self.numbered.contains(tokens.at(1)) {
                    let (number, count) =
                        (number_of(tokens.at(1)), counts.entry(tokens.at(1)).or_default());
                    let own = &files.list[file].text[directives[directive].span.clone()];
                    let text = format!("{own}\n#undef {number}\n#define {number} {count}\n");
                    definitions.push((file, directive, text));
                    *count += 1;
                }
            }
        }
        for (file, directive, text) in definitions {
            stand_in(files, file, directive, text);
        }
    }
}

/// The macro that tells which of a macro's definitions came last.
fn number_of(name: &str) -> String {
    format!("__OFFHAND_DEFINITION_OF_{name}")
}

/// Puts several lines in place of a directive, without moving those after it.
fn stand_in(files: &mut Files, file: usize, directive: usize, text: String) {
    let (name, file) =
        (format!("offhand/directive/{}.h", files.generated.len()), &mut files.list[file]);
    file.edits.replace(file.directives[directive].span.clone(), format!("#include <{name}>"));
    files.generated.push((name, text));
}
