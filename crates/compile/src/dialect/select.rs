//! Chooses the declarations that the wanted kernels need.
//!
//! A declaration is needed when one of its names is mentioned by another that is. That errs
//! towards keeping, except for host code, which is dropped even if a kernel uses the same word.

use super::files::Files;
use super::host_code::host_code;
use super::library;
use super::macros::{Macros, Mentions, PASTE, Words};
use super::outline::{Item, Kind};

/// Names that the language, or a built-in header, looks up in a user's class.
const UNSPOKEN: [&str; 6] = ["begin", "end", "get", "swap", "tuple_size", "tuple_element"];

pub struct Selection<'a> {
    /// For each item, whether it stays.
    pub is_kept: Vec<bool>,
    /// What the items that stay mention.
    pub words: Words<'a>,
    /// What the files declare at namespace scope. It has `std` if they add to that.
    pub declared: Words<'a>,
    /// The compiler may see words that are not in `words`.
    pub is_open: bool,
}

impl<'a> Selection<'a> {
    /// With no name expressions, every kernel is wanted.
    pub fn new(
        files: &'a Files,
        macros: &Macros<'a>,
        items: &[Item<'a>],
        name_expressions: &'a [String],
    ) -> Self {
        let is_separator = |character: char| !character.is_alphanumeric() && character != '_';
        let wanted = name_expressions.iter().flat_map(|it| it.split(is_separator));
        let mut roots = Mentions::default();
        roots.all.extend(wanted.filter(|word| !word.is_empty()));
        macros.expand(&mut roots);
        // The rest is how a signature is asked for.
        let is_users = |word: &&str| {
            !matches!(*word, "decltype" | "__describe") && !word.starts_with("__offhand")
        };
        let wanted = roots.all.iter().copied().filter(is_users).collect();
        let directives = files.list.iter().flat_map(|file| &file.directives).map(|it| &it.tokens);
        for tokens in directives.filter(|it| matches!(it.at(0), "if" | "elif" | "pragma")) {
            roots.add(tokens, 1..tokens.len());
        }
        macros.expand(&mut roots);

        let mut search = Search {
            files,
            macros,
            items,
            wanted,
            declared: declared(items, |item| {
                !matches!(item.kind, Kind::Import | Kind::Directive | Kind::Assertion)
            }),
            types: declared(items, |item| item.kind == Kind::Type),
            words: roots.all,
            has_host_code: false,
            is_kept: vec![false; items.len()],
        };
        let is_host = host_code(items, macros, &search.declared);
        search.has_host_code = is_host.contains(&true);
        let mut waiting: Vec<_> = (0..items.len()).filter(|&index| !is_host[index]).collect();
        loop {
            let count = waiting.len();
            // Users come after what they use, so most of the search takes one pass backwards.
            waiting.reverse();
            waiting.retain(|&index| !search.keep_if_needed(index));
            if waiting.len() == count {
                break;
            }
        }
        let Search { is_kept, words, mut declared, .. } = search;
        let is_specialisation =
            |item: &Item<'_>| files.list[item.file].code.at(item.range.start + 2) == ">";
        if !items
            .iter()
            .any(|it| it.scope == "std" && it.kind == Kind::Type && !is_specialisation(it))
        {
            declared.remove("std");
        }
        Self { is_open: files.is_partial || words.contains(PASTE), is_kept, words, declared }
    }
}

fn declared<'a>(items: &[Item<'a>], counts: impl Fn(&Item<'a>) -> bool) -> Words<'a> {
    let items = items.iter().filter(|item| item.class.is_none() && counts(item));
    items.flat_map(|item| &item.names).copied().collect()
}

struct Search<'a, 's> {
    files: &'a Files,
    macros: &'s Macros<'a>,
    items: &'s [Item<'a>],
    /// The words of the name expressions.
    wanted: Words<'a>,
    declared: Words<'a>,
    types: Words<'a>,
    words: Words<'a>,
    has_host_code: bool,
    is_kept: Vec<bool>,
}

impl<'a> Search<'a, '_> {
    fn keep_if_needed(&mut self, index: usize) -> bool {
        let item = &self.items[index];
        let is_needed = item.class.is_none_or(|class| self.is_kept[class])
            && (self.files.is_partial || self.is_needed(item));
        if is_needed {
            self.is_kept[index] = true;
            self.words.extend(&item.mentions.all);
        }
        is_needed
    }

    fn is_needed(&self, item: &Item<'a>) -> bool {
        let is_reached = |word: &&str| self.words.contains(word);
        let is_named = || item.names.iter().any(|name| self.is_mentioned(name, item));
        // A macro may stand for a name, and not only for an attribute beside one.
        let is_nameless = || {
            item.names.iter().all(|name| self.macros.has(name))
                || item.names.iter().any(|name| self.macros.has(name) && item.has(PASTE))
        };
        let lacks_class = self.types.contains(item.scope) && !is_reached(&item.scope);
        match item.kind {
            Kind::Fixed => true,
            Kind::Expansion => !gives_only_kernels(item) || self.may_give_wanted_kernel(item),
            Kind::Directive => item
                .names
                .iter()
                .all(|name| *name == "std" || self.declared.contains(name) || library::has(name)),
            Kind::Assertion => item.mentions.all.intersection(&self.declared).all(is_reached),
            _ if item.has("__global__") && item.kind == Kind::Function => {
                self.wanted.is_empty()
                    || item.names.iter().any(|name| self.words.contains(name))
                    || is_nameless()
            }
            _ if lacks_class && item.kind != Kind::Import => false,
            Kind::Implicit if item.class.is_some() || item.is_device_code() => true,
            Kind::Implicit => self.types.iter().all(|it| !item.has(it) || is_reached(it)),
            Kind::Variable if item.is_device_code() => true,
            Kind::Import if item.has("operator") => true,
            _ => {
                is_named()
                    || (item.class.is_some() && (item.is_virtual() || item.body.is_none()))
                    || (is_nameless() && (item.is_device_code() || item.body.is_none()))
            }
        }
    }

    fn is_mentioned(&self, name: &str, item: &Item<'_>) -> bool {
        let has = |word: &str| self.words.contains(word);
        let cuts = || (1..name.len()).filter_map(|at| name.split_at_checked(at));
        // Device code cannot call a plain function under nvcc, and `main` is easily pasted.
        let may_be_pasted = || {
            (!self.has_host_code
                || item.kind != Kind::Function
                || item.is_device_code()
                || item.has("constexpr"))
                && cuts().any(|(head, _)| has(head))
                && cuts().any(|(_, tail)| has(tail))
        };
        has(name)
            || UNSPOKEN.contains(&name) && item.kind != Kind::Variable
            || (item.scope == "std" && ["_v", "_t"].iter().any(|end| has(&format!("{name}{end}"))))
            || (has(PASTE) && may_be_pasted())
    }

    fn may_give_wanted_kernel(&self, item: &Item<'a>) -> bool {
        let code = &self.files.list[item.file].code;
        let mut arguments = item.range.clone().skip(1).map(|at| code.at(at));
        let is_piece = |argument: &str| {
            self.macros.has(argument) || self.wanted.iter().any(|name| name.contains(argument))
        };
        self.wanted.is_empty()
            || !self.wanted.is_disjoint(&item.mentions.all)
            || (item.mentions.all.contains(PASTE)
                && (item.range.len() < 4 || arguments.any(is_piece)))
    }
}

fn gives_only_kernels(item: &Item<'_>) -> bool {
    let others = "__device__ __constant__ __shared__ struct class union enum typedef using namespace \
        constexpr template = }";
    item.has("__global__") && !others.split(' ').any(|token| item.has(token))
}
