//! The declarations of a source and its headers, with those that macros give.

use std::collections::HashMap;
use std::ops::Range;
use std::rc::Rc;

use super::files::Files;
use crate::syntax::expand::{Meaning, expand};
use crate::syntax::macros::{self, Macros, has_parameters};
use crate::syntax::mentions::{Mentions, PASTE, Words};
use crate::syntax::outline::Walk;
use crate::syntax::{Item, Kind, Tokens, split};

/// A macro with more definitions than this is not expanded.
const MOST_DEFINITIONS: usize = 4;

pub struct SourceItems<'a> {
    pub files: &'a Files,
    pub macros: Macros<'a>,
    pub items: Vec<Item<'a>>,
    /// What a use of a macro declares, by the index of its item, where that could be worked out.
    pub parts: HashMap<usize, Vec<Item<'a>>>,
    /// The namespaces that are `inline` or have a header included in them, and so may be used
    /// without being named.
    pub open_namespaces: Words<'a>,
}

/// The tokens that each use of a macro gives, by the index of its item.
pub type Expansions = HashMap<usize, Tokens>;

impl<'a> SourceItems<'a> {
    pub fn new(files: &'a Files) -> Self {
        let (macros, mut items, mut open_namespaces) = (files.macros(), Vec::new(), Words::new());
        let mut is_fragment = vec![false; files.list.len()];
        for (index, file) in files.list.iter().enumerate() {
            let (tokens, first) = (&file.code, items.len());
            let walk = Walk::new(tokens, index, &macros, &mut items);
            match is_fragment[index] {
                true => walk.whole(0..tokens.len()),
                false => walk.declarations(0..tokens.len(), Rc::default()),
            }
            let (heads, outer): (Vec<&Item<'_>>, Vec<_>) = items[first..]
                .iter()
                .filter(|it| it.class.is_none())
                .partition(|it| it.range.is_empty());
            let mut places = Vec::new();
            // A file that is included in the middle of a declaration is a piece of that declaration.
            for &(directive, included) in &file.includes {
                let at = file.directives[directive].before;
                let last = outer[..outer.partition_point(|it| it.range.start < at)].last();
                is_fragment[included] |=
                    is_fragment[index] || last.is_some_and(|it| at < it.range.end);
                places.push(at);
            }
            places.sort_unstable();
            for head in heads {
                let next = places.get(places.partition_point(|&at| at <= head.range.start));
                if next.is_some_and(|&at| at < tokens.after(head.range.start)) {
                    open_namespaces.extend(&head.names);
                }
            }
        }
        let paths = items.iter().flat_map(|item| &item.namespace.path);
        open_namespaces.extend(paths.filter(|(_, is_inline)| *is_inline).map(|(name, _)| *name));
        Self { files, macros, items, parts: HashMap::new(), open_namespaces }
    }

    /// Expands the macros that give declarations, and those with parameters that they use. A macro
    /// with no parameters stays, since it may be defined in some builds only.
    pub fn expansions(&self) -> Expansions {
        let uses = self.items.iter().enumerate().filter(|(_, item)| item.kind == Kind::Expansion);
        let expanded = uses.filter_map(|(index, Item { tokens, range, .. })| {
            let head = tokens.at(range.start);
            let with = |definition: &'a Tokens| {
                let text =
                    expand(tokens, range.clone(), |word| match self.macros.definitions(word) {
                        _ if word == head => Meaning::Macro(definition),
                        [] => Meaning::Word,
                        [only] if has_parameters(only) => Meaning::Macro(only),
                        _ => Meaning::Unknown,
                    })?;
                Some(text + if tokens.at(range.end) == ";" { ";" } else { "" })
            };
            // Any of several definitions may hold, so all count. A kernel would then seem overloaded.
            let definitions = self.macros.definitions(head);
            let is_few = (1..=MOST_DEFINITIONS).contains(&definitions.len());
            let texts = is_few
                .then(|| definitions.iter().map(|it| with(it)).collect::<Option<Vec<_>>>())??;
            let is_whole =
                |text: &String| !text.contains("__global__") && split(text).0.is_balanced();
            (texts.len() == 1 || texts.iter().all(is_whole))
                .then(|| (index, split(&texts.join(" ")).0))
        });
        expanded.collect()
    }

    /// Takes in what [`expansions`](Self::expansions) gave.
    pub fn with(mut self, expansions: &'a Expansions) -> Self {
        for (&index, tokens) in expansions {
            let (item, mut parts) = (&mut self.items[index], Vec::new());
            let walk = Walk::new(tokens, item.file, &self.macros, &mut parts);
            walk.declarations(0..tokens.len(), item.namespace.clone());
            parts.retain(|part| !part.range.is_empty() && tokens.at(part.range.start) != ";");
            if parts.iter().all(|part| part.kind != Kind::Expansion) {
                let Mentions { all, pastes, .. } = &mut item.mentions;
                all.remove(PASTE);
                pastes.clear();
                parts.iter().for_each(|part| item.mentions.extend(&part.mentions));
                self.parts.insert(index, parts);
            }
        }
        self
    }

    /// The items, and after each use of a macro its parts.
    pub fn all(&self) -> impl Iterator<Item = &Item<'a>> {
        let parts = |index| self.parts.get(&index).into_iter().flatten();
        self.items
            .iter()
            .enumerate()
            .flat_map(move |(at, item)| [item].into_iter().chain(parts(at)))
    }

    /// The functions that launch kernels, among those that a `#define` gives.
    pub fn launchers(&self, define: &'a Tokens) -> Vec<Range<usize>> {
        let mut items = Vec::new();
        if (0..define.len()).any(|at| define.at(at) == "<<<") {
            let walk = Walk::new(define, 0, &self.macros, &mut items);
            walk.declarations(macros::body(define), Rc::default());
        }
        items.retain(|it| it.body.is_some() && it.has("void") && !it.is_device_code());
        items.into_iter().filter(|it| it.mentions.all.contains("<<<")).map(|it| it.range).collect()
    }
}
