//! Chooses the declarations that the wanted kernels need.
//!
//! A declaration is needed when one of its names is mentioned by another that is. That errs
//! towards keeping, except for host code, which is dropped even if a kernel uses the same word.

use std::collections::HashMap;

use super::contents::SourceItems;
use super::host_code::host_code;
use super::library;
use crate::syntax::mentions::{Mentions, PASTE, Words};
use crate::syntax::{Item, Kind};

/// Names that the language, or a built-in header, looks up in a user's class.
const UNSPOKEN: [&str; 6] = ["begin", "end", "get", "swap", "tuple_size", "tuple_element"];

pub struct Selection<'a> {
    /// For each item, whether it stays.
    pub is_kept: Vec<bool>,
    /// What the items that stay mention.
    pub mentions: Mentions<'a>,
    /// The built-in parts that they call for.
    pub parts: Words<'static>,
    /// What the files declare at namespace scope. It has `std` if they add to that.
    pub declared: Words<'a>,
    /// The compiler may see words that are not in `mentions`.
    pub is_open: bool,
}

impl<'a> Selection<'a> {
    /// With no name expressions, every kernel is wanted.
    pub fn new(contents: &SourceItems<'a>, name_expressions: &'a [String]) -> Self {
        let SourceItems { files, macros, items, .. } = contents;
        let is_separator = |character: char| !character.is_alphanumeric() && character != '_';
        let wanted = name_expressions.iter().flat_map(|it| it.split(is_separator));
        let mut roots = Mentions::default();
        roots.all.extend(wanted.filter(|word| !word.is_empty()));
        roots.free.extend(&roots.all);
        macros.expand(&mut roots);
        // The rest is how a signature or an overload is asked for.
        let is_users = |word: &&str| {
            !matches!(*word, "decltype" | "__describe" | "static_cast" | "void")
                && !word.starts_with("__offhand")
        };
        let wanted = roots.all.iter().copied().filter(is_users).collect();
        let directives = files.list.iter().flat_map(|file| &file.directives).map(|it| &it.tokens);
        for tokens in directives.filter(|it| it.at(0) == "pragma") {
            roots.add(tokens, 1..tokens.len(), |_| true);
        }
        macros.expand(&mut roots);
        // A condition can use a built-in macro, but no declaration.
        let directives = files.list.iter().flat_map(|file| &file.directives).map(|it| &it.tokens);
        let mut conditions = Mentions::default();
        for tokens in directives.filter(|it| matches!(it.at(0), "if" | "elif")) {
            conditions.add(tokens, 1..tokens.len(), |_| true);
        }
        macros.expand(&mut conditions);
        conditions.all.remove(PASTE);

        let declared = declared(contents, |item| {
            !matches!(item.kind, Kind::Import | Kind::Directive | Kind::Assertion)
        });
        let is_host = host_code(items, macros, &declared);
        let mut search = Search {
            contents,
            wanted,
            declared,
            types: self::declared(contents, |item| item.kind == Kind::Type),
            aliases: self::declared(contents, |item| item.has("typedef") || item.has("using")),
            reached: roots,
            entered: contents.open_namespaces.clone(),
            has_host_code: is_host.contains(&true),
            is_kept: vec![false; items.len()],
        };
        search.run((0..items.len()).filter(|&index| !is_host[index]).collect());
        let Search { is_kept, reached: mut mentions, mut declared, .. } = search;
        let is_specialisation = |item: &Item<'_>| item.tokens.at(item.range.start + 2) == ">";
        let adds =
            |it: &Item<'_>| it.scope == "std" && it.kind == Kind::Type && !is_specialisation(it);
        if !items.iter().any(adds) {
            declared.remove("std");
        }
        mentions.all.extend(conditions.all);
        Self {
            is_open: files.is_partial || mentions.all.contains(PASTE),
            parts: library::parts(&mentions.all),
            is_kept,
            mentions,
            declared,
        }
    }
}

fn declared<'a>(contents: &SourceItems<'a>, counts: impl Fn(&Item<'a>) -> bool) -> Words<'a> {
    let items = contents.all().filter(|item| item.class.is_none() && counts(item));
    items.flat_map(|item| &item.names).copied().collect()
}

struct Search<'a, 's> {
    contents: &'s SourceItems<'a>,
    /// The words of the name expressions.
    wanted: Words<'a>,
    declared: Words<'a>,
    types: Words<'a>,
    aliases: Words<'a>,
    reached: Mentions<'a>,
    /// The namespaces that kept code may use without naming them.
    entered: Words<'a>,
    has_host_code: bool,
    is_kept: Vec<bool>,
}

impl<'a> Search<'a, '_> {
    /// Follows names straight to their items, so the passes over all of them are few.
    fn run(&mut self, mut waiting: Vec<usize>) {
        let SourceItems { items, parts, macros, .. } = self.contents;
        let mut by_name = HashMap::<_, Vec<_>>::new();
        for &index in &waiting {
            let all = parts.get(&index).into_iter().flatten().chain([&items[index]]);
            let names = all.flat_map(|item| item.names.iter().chain([&item.scope]));
            names.for_each(|&name| by_name.entry(name).or_default().push(index));
        }
        loop {
            let (before, mut pending) = ((waiting.len(), self.reached.all.len()), waiting.clone());
            while let Some(index) = pending.pop() {
                if self.is_kept[index] || !self.is_item_needed(index) {
                    continue;
                }
                let item = &items[index];
                self.is_kept[index] = true;
                let new = item.mentions.all.difference(&self.reached.all);
                let new = new.chain(item.mentions.free.difference(&self.reached.free));
                pending.extend(new.filter_map(|word| by_name.get(word)).flatten());
                let members =
                    (index + 1..items.len()).take_while(|&at| items[at].class == Some(index));
                pending.extend(members.filter(|at| waiting.binary_search(at).is_ok()));
                self.reached.extend(&item.mentions);
                if item.kind != Kind::Directive && item.range.len() > 1 {
                    self.entered.extend(item.namespace.path.iter().map(|(name, _)| *name));
                }
            }
            let mut pasted = Mentions::default();
            pasted.all.extend(macros.names().filter(|name| self.reached.may_paste(name)));
            macros.expand(&mut pasted);
            self.reached.extend(&pasted);
            waiting.retain(|&index| !self.is_kept[index]);
            if (waiting.len(), self.reached.all.len()) == before {
                return;
            }
        }
    }

    fn is_item_needed(&self, index: usize) -> bool {
        let item = &self.contents.items[index];
        let is_needed = || match self.contents.parts.get(&index) {
            Some(parts) => parts.iter().any(|part| part.class.is_none() && self.is_needed(part)),
            None => self.is_needed(item),
        };
        item.class.is_none_or(|class| self.is_kept[class])
            && (self.contents.files.is_partial || is_needed())
    }

    fn is_needed(&self, item: &Item<'a>) -> bool {
        let macros = &self.contents.macros;
        let is_reached =
            |word: &&str| self.reached.free.contains(word) || self.reached.may_paste(word);
        let is_named = || item.names.iter().any(|name| self.is_mentioned(name, item));
        // A macro may stand for a name, and not only for an attribute beside one.
        let is_nameless = || {
            item.names.iter().all(|name| macros.has(name))
                || item.names.iter().any(|name| macros.has(name) && item.has(PASTE))
        };
        // A head that a macro gives may be that of an overload or a specialisation.
        let may_add_to_kept = || {
            let mut heads = item.mentions.outer.intersection(&item.mentions.called);
            heads.any(|it| !macros.has(it) && self.declared.contains(it) && is_reached(it))
        };
        let is_kernel = item.has("__global__") && item.kind == Kind::Function;
        // A member may be specialised under another name of its class.
        let lacks_class = self.types.contains(item.scope)
            && !is_reached(&item.scope)
            && !(item.has("template") && self.aliases.contains(item.scope));
        match item.kind {
            Kind::Fixed => true,
            Kind::Type | Kind::Variable if item.mentions.has_lasting_pragma() => true,
            Kind::Expansion => !gives_only_kernels(item) || self.may_give_wanted_kernel(item),
            // It is mostly for host code, and brings names that the file may have too.
            Kind::Directive if item.names == ["thrust"] => {
                ["complex", "tuple"].iter().any(|word| self.reached.all.contains(word))
            }
            Kind::Directive => item
                .names
                .iter()
                .all(|name| *name == "std" || self.declared.contains(name) || library::has(name)),
            Kind::Variable if item.is_device_code() && !lacks_class => true,
            _ if is_kernel && self.wanted.is_empty() => true,
            _ if !self.can_see(item) => false,
            Kind::Assertion => item.mentions.free.intersection(&self.declared).all(is_reached),
            _ if is_kernel => {
                item.names.iter().any(|name| self.reached.free.contains(name)) || is_nameless()
            }
            _ if lacks_class && item.kind != Kind::Import => false,
            Kind::Implicit if item.class.is_some() || item.is_device_code() => true,
            Kind::Implicit => item.mentions.outer.intersection(&self.types).all(is_reached),
            Kind::Import if item.has("operator") => true,
            _ => {
                is_named()
                    || (item.class.is_some() && (item.is_virtual() || item.body.is_none()))
                    || (is_nameless()
                        && (item.is_device_code() || item.body.is_none() || may_add_to_kept()))
            }
        }
    }

    /// Whether kept code may look into each of the namespaces around an item.
    fn can_see(&self, item: &Item<'a>) -> bool {
        let is_visible = |name: &str| {
            self.entered.contains(name)
                || self.reached.all.contains(name)
                || self.reached.may_paste(name)
                || self.contents.macros.has(name)
                || name == "std"
                || library::has(name)
        };
        item.has_c_linkage || item.namespace.path.iter().all(|(name, _)| is_visible(name))
    }

    fn is_mentioned(&self, name: &str, item: &Item<'_>) -> bool {
        let innermost = item.namespace.path.last().map_or("", |(name, _)| name);
        let is_member = item.class.is_some() || item.scope != innermost;
        let words = if is_member { &self.reached.all } else { &self.reached.free };
        // Device code cannot call a plain function under nvcc, and `main` is easily pasted.
        let may_be_pasted = || {
            (!self.has_host_code
                || item.kind != Kind::Function
                || item.is_device_code()
                || item.has("constexpr"))
                && self.reached.may_paste(name)
        };
        let has_suffixed = |end| words.contains(format!("{name}{end}").as_str());
        words.contains(name)
            || UNSPOKEN.contains(&name) && item.kind != Kind::Variable
            || (item.scope == "std" && ["_v", "_t"].into_iter().any(has_suffixed))
            || may_be_pasted()
    }

    fn may_give_wanted_kernel(&self, item: &Item<'a>) -> bool {
        let mut arguments = item.range.clone().skip(1).map(|at| item.tokens.at(at));
        let is_piece = |argument: &str| {
            self.contents.macros.has(argument)
                || self.wanted.iter().any(|name| name.contains(argument))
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
