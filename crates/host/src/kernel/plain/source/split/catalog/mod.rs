//! What a file's names stand for. Overloads are not told apart: a name does whatever any function
//! of that name does.

mod purity;

use std::collections::{HashMap, HashSet};
use std::ops::Range;

use super::declaration::{BUILT_IN, REALS};
use crate::kernel::plain::source::outline::{self, Function, Item, after_angles};
use crate::kernel::plain::source::tokens::Tokens;

/// What running some code may involve, as a set of the flags below.
pub type Effects = u8;
/// It waits for other threads.
pub const WAITS: Effects = 1;
/// It depends on which thread or block runs it.
pub const PLACED: Effects = 2;
/// It may take a lock, which another thread of the block could then spin on.
pub const LOCKS: Effects = 4;

/// The prelude's own functions, whose names users' functions often have too.
const INTERNAL: [&str; 6] = ["wait", "barrier", "exchange", "shuffle", "reduce", "fail"];
pub const CASTS: [&str; 3] = ["static_cast", "reinterpret_cast", "const_cast"];
/// Words before a parenthesis that call nothing.
const NOT_CALLS: [&str; 11] = [
    "if",
    "else",
    "for",
    "while",
    "switch",
    "return",
    "sizeof",
    "alignof",
    "constexpr",
    "static_assert",
    "decltype",
];

/// A name, and whether it is one of [`INTERNAL`].
type Key<'a> = (&'a str, bool);

/// A function's definition.
#[derive(Clone)]
pub struct Definition {
    pub range: Range<usize>,
    pub name: usize,
    /// The parenthesis that opens its parameters.
    pub parameters: usize,
    pub body: usize,
    pub is_member: bool,
    is_internal: bool,
}

impl Definition {
    pub fn new(tokens: &Tokens<'_>, item: &Item, is_member: bool) -> Option<Self> {
        let Function { name, body } = item.function?;
        let is_operator = tokens.at(name) == "operator";
        let parameters = tokens.find(name + 1 + usize::from(is_operator)..body, "(")?;
        let is_member = is_member || tokens.at(name.wrapping_sub(1)) == "::";
        let is_internal = item.scope.starts_with("__offhand::");
        Some(Self { range: item.range.clone(), name, parameters, body, is_member, is_internal })
    }
}

pub struct Catalog<'a> {
    tokens: &'a Tokens<'a>,
    functions: HashMap<Key<'a>, Vec<Definition>>,
    effects: HashMap<Key<'a>, Effects>,
    /// The effects of what can run without being named: operators, constructors and pointers.
    pub hidden: Effects,
    /// Whether arithmetic on an object, or converting it, may touch memory.
    pub has_active_operator: bool,
    classes: HashSet<&'a str>,
    templates: HashSet<&'a str>,
    /// For each type alias, whether it is always an integer (`Some(false)`) or a real.
    aliases: HashMap<&'a str, Option<bool>>,
    /// The variables outside functions that are not constants.
    globals: HashSet<&'a str>,
    shared: HashSet<&'a str>,
    /// The variables outside functions, members and aliases that are `volatile`.
    volatile: HashSet<&'a str>,
    /// Every function, and whether it may take a reference.
    declared: HashMap<&'a str, bool>,
}

impl<'a> Catalog<'a> {
    pub fn new(tokens: &'a Tokens<'a>, items: &[Item]) -> Self {
        let mut catalog = Self {
            tokens,
            functions: HashMap::new(),
            effects: HashMap::from([(("wait", true), WAITS)]),
            hidden: 0,
            has_active_operator: false,
            classes: HashSet::new(),
            templates: HashSet::from(CASTS),
            aliases: HashMap::new(),
            globals: HashSet::new(),
            shared: HashSet::new(),
            volatile: HashSet::new(),
            declared: HashMap::new(),
        };
        let mut loose = Vec::new();
        for item in items.iter().filter(|item| !is_plumbing(tokens, item)) {
            catalog.add(item, false, &mut loose);
        }
        catalog.spread_effects();
        catalog.has_active_operator =
            catalog.definitions("operator").iter().any(|it| catalog.is_active(it));
        // The built-in headers' classes are only ever made by code that names them.
        let is_named =
            |name| (0..tokens.len()).any(|at| tokens.at(at) == name && !tokens.is_dialect(at));
        let implicit = catalog.effects.iter().filter(|&(&(name, _), &effects)| {
            let is_constructor = effects != 0 && catalog.classes.contains(name) && is_named(name);
            is_constructor || matches!(name, "operator" | "begin" | "end")
        });
        let implicit = implicit.map(|(_, &effects)| effects);
        let loose = loose.into_iter().map(|range| catalog.effects(range));
        let all = items.iter().filter(|it| !is_plumbing(tokens, it) && it.scope != "__offhand::");
        let addressed = all.flat_map(|item| item.range.clone()).map(|at| catalog.addressed(at));
        catalog.hidden = implicit.chain(loose).chain(addressed).fold(0, |all, one| all | one);
        catalog
    }

    /// `loose` gathers the code that is in no function, such as a member's initializer.
    fn add(&mut self, item: &Item, is_member: bool, loose: &mut Vec<Range<usize>>) {
        let (tokens, range) = (self.tokens, item.range.clone());
        let has = |word| tokens.find(range.clone(), word);
        let start = has("template").and_then(|at| after_angles(tokens, at + 1));
        let mut outer = tokens.outer(start.unwrap_or(range.start)..range.end);
        let is_call =
            |&at: &usize| tokens.at(at + 1) == "(" && !outline::is_not_name(tokens.at(at));
        let callee = outer.clone().filter(|&at| tokens.is_word(at)).find(is_call);
        let callee =
            callee.filter(|&at| has("=").is_none_or(|sign| sign > at || start > Some(sign)));
        if let Some(name) = item.function.map(|function| function.name).or(callee) {
            let end = item.function.map_or(range.end, |function| function.body);
            let by_reference = (name..end).any(|at| matches!(tokens.at(at), "&" | "&&"));
            *self.declared.entry(tokens.at(name)).or_default() |= by_reference;
            self.templates.extend(start.map(|_| tokens.at(name)));
            match Definition::new(tokens, item, is_member) {
                _ if has("__global__").is_some() => {}
                Some(definition) => {
                    let name = tokens.at(name);
                    let key = (
                        name,
                        item.scope == "__offhand::" && !is_member && INTERNAL.contains(&name),
                    );
                    self.functions.entry(key).or_default().push(definition);
                }
                None => loose.push(name + 1..range.end),
            }
            if item.function.is_some() {
                return;
            }
        }
        let keyword = outer.find(|&at| matches!(tokens.at(at), "struct" | "class" | "union"));
        if let Some((keyword, open)) =
            keyword.and_then(|at| Some((at, tokens.find(at..range.end, "{")?)))
        {
            let is_name = |&at: &usize| tokens.is_word(at) && !outline::is_not_name(tokens.at(at));
            let name = tokens.outer(keyword + 1..open).find(is_name).map(|at| tokens.at(at));
            self.classes.extend(name);
            self.templates.extend(start.and(name));
            for member in outline::members(tokens, open, &item.scope) {
                self.add(&member, true, loose);
            }
        } else if callee.is_none() && has("thread_local").is_none() && has("__shared__").is_none() {
            loose.push(range.clone());
        }
        self.add_names(item, start, is_member);
    }

    /// Notes the aliases and variables that a declaration may name.
    fn add_names(&mut self, item: &Item, after_template: Option<usize>, is_member: bool) {
        let (tokens, range) = (self.tokens, item.range.clone());
        let has = |word| tokens.find(range.clone(), word).is_some();
        let ends_name = |at: usize| matches!(tokens.at(at + 1), "=" | ";" | "," | "[" | "{" | "(");
        let outer = tokens.outer(after_template.unwrap_or(range.start)..range.end);
        let words = outer.filter(|&at| tokens.is_word(at) && !BUILT_IN.contains(&tokens.at(at)));
        let names = words.filter(|&at| ends_name(at) && !outline::is_not_name(tokens.at(at)));
        let names: Vec<_> = names.map(|at| tokens.at(at)).collect();
        self.templates.extend(after_template.and(names.first()));
        if has("volatile") && !tokens.is_dialect(range.start) {
            self.volatile.extend(&names);
        }
        if has("typedef") || has("using") {
            let (name, target) = match tokens.find(range.clone(), "=") {
                Some(sign) => (sign - 1, sign + 1..range.end - 1),
                None if has("typedef") => (range.end - 2, range.start + 1..range.end - 2),
                None => return,
            };
            let kind = self.number(target);
            let known = self.aliases.entry(tokens.at(name)).or_insert(kind);
            *known = known.filter(|_| *known == kind);
        } else if has("__shared__") {
            self.shared.extend(&names);
            self.globals.extend(names);
        } else if !is_member
            && !has("constexpr")
            && (!has("const") || has("<") || has("*") || has("&"))
        {
            self.globals.extend(names);
        }
    }

    fn spread_effects(&mut self) {
        let mut callers: HashMap<Key<'a>, Vec<Key<'a>>> = HashMap::new();
        for (&key, definitions) in &self.functions {
            let mut own = 0;
            for definition in definitions {
                for at in definition.name + 1..definition.range.end {
                    own |= self.own_effects(at);
                    if let Some(callee) = self.named(at, definition.is_internal) {
                        callers.entry(callee).or_default().push(key);
                    }
                }
            }
            // The built-in headers' atomics loop, but never wait.
            if definitions.iter().all(|definition| self.tokens.is_dialect(definition.name)) {
                own &= !LOCKS;
            }
            *self.effects.entry(key).or_default() |= own;
        }
        let mut changed: Vec<_> = self.functions.keys().copied().collect();
        while let Some(callee) = changed.pop() {
            for caller in callers.get(&callee).into_iter().flatten() {
                let effects = self.effects[&callee] | self.effects[caller];
                if self.effects.insert(*caller, effects) != Some(effects) {
                    changed.push(*caller);
                }
            }
        }
    }

    fn own_effects(&self, at: usize) -> Effects {
        let tokens = self.tokens;
        let is_atomic = |at| tokens.at(at).contains("atomic");
        match tokens.at(at) {
            "threadIdx" | "blockIdx" | "__shared__" | "dynamic_shared" => PLACED,
            "volatile" | "__ldcv" | "__ldcg" => LOCKS,
            "while" if (at..tokens.after(at + 1)).any(is_atomic) => LOCKS,
            word if word.starts_with("atomicCAS") || word.starts_with("atomicExch") => LOCKS,
            word if self.volatile.contains(word) && self.shared.contains(word) => LOCKS | PLACED,
            word if self.volatile.contains(word) => LOCKS,
            word if self.shared.contains(word) => PLACED,
            _ => 0,
        }
    }

    /// The function that a token may name.
    fn named(&self, at: usize, is_internal: bool) -> Option<Key<'a>> {
        let tokens = self.tokens;
        let name = Some(tokens.at(at)).filter(|_| tokens.is_word(at))?;
        let is_qualified = tokens.at(at.wrapping_sub(2)) == "__offhand";
        let is_free = !matches!(tokens.at(at.wrapping_sub(1)), "." | "->");
        let key = (name, is_free && (is_internal || is_qualified) && INTERNAL.contains(&name));
        self.functions.contains_key(&key).then_some(key)
    }

    /// The effects of the function whose address a token may take.
    fn addressed(&self, at: usize) -> Effects {
        let is_member = matches!(self.tokens.at(at.wrapping_sub(1)), "." | "->");
        let key = self.named(at, false).filter(|_| !is_member && self.arguments(at).is_none());
        let is_free = |key: &Key<'a>| self.functions[key].iter().any(|found| !found.is_member);
        let is_qualified = self.tokens.at(at.wrapping_sub(1)) == "::";
        key.filter(|key| is_qualified || is_free(key)).map_or(0, |key| self.effects[&key])
    }

    /// The effects of the function that a token calls.
    pub fn call_effects(&self, at: usize) -> Effects {
        let key = self.named(at, false).filter(|_| self.arguments(at).is_some());
        key.map_or(0, |key| self.effects[&key])
    }

    pub fn effects(&self, range: Range<usize>) -> Effects {
        range.fold(0, |all, at| all | self.own_effects(at) | self.call_effects(at))
    }

    /// The parenthesis after a name and its template arguments.
    pub fn arguments(&self, name: usize) -> Option<usize> {
        let open = match self.tokens.at(name + 1) {
            "<" => after_angles(self.tokens, name + 1)?,
            _ => name + 1,
        };
        (self.tokens.at(open) == "(").then_some(open)
    }

    /// The index after a token, with the brackets that it opens or a template's arguments.
    pub fn after(&self, at: usize) -> usize {
        let is_template =
            self.tokens.at(at + 1) == "<" && self.templates.contains(self.tokens.at(at));
        let end = is_template.then(|| after_angles(self.tokens, at + 1));
        end.flatten().unwrap_or(self.tokens.after(at))
    }

    /// The parts of a list between its commas.
    pub fn list(&self, range: Range<usize>) -> Vec<Range<usize>> {
        let (mut parts, mut start, mut at) = (Vec::new(), range.start, range.start);
        while at < range.end {
            if self.tokens.at(at) == "," {
                parts.push(std::mem::replace(&mut start, at + 1)..at);
            }
            at = self.after(at);
        }
        parts.extend((!range.is_empty()).then_some(start..range.end));
        parts
    }

    pub fn definitions(&self, name: &'a str) -> &[Definition] {
        self.functions.get(&(name, false)).map_or(&[], Vec::as_slice)
    }

    pub fn is_function(&self, name: &str) -> bool {
        self.declared.contains_key(name) && !self.classes.contains(name)
    }

    pub fn is_global(&self, name: &str) -> bool {
        self.globals.contains(name)
    }

    /// Whether a call of this name only copies its arguments.
    pub fn takes_values(&self, name: &str) -> bool {
        match self.declared.get(name) {
            Some(by_reference) => !by_reference,
            None => is_keyword_call(name) || name.starts_with("__builtin_") || self.is_alias(name),
        }
    }

    pub fn is_const_method(&self, name: &'a str) -> bool {
        let is_const =
            |found: &Definition| self.tokens.at(self.tokens.after(found.parameters)) == "const";
        !self.definitions(name).is_empty() && self.definitions(name).iter().all(is_const)
    }

    fn is_alias(&self, name: &str) -> bool {
        matches!(self.aliases.get(name), Some(Some(_))) && !self.classes.contains(name)
    }

    /// For the name of an arithmetic type, whether it is anything but an integer.
    pub fn number(&self, range: Range<usize>) -> Option<bool> {
        let words = range.map(|at| self.tokens.at(at));
        let words = words.filter(|word| !matches!(*word, "const" | "register" | "std" | "::"));
        let kinds = words.map(|word| match BUILT_IN.contains(&word) {
            true => (!matches!(word, "auto" | "void")).then_some(REALS.contains(&word)),
            false => self.aliases.get(word).copied().flatten().filter(|_| self.is_alias(word)),
        });
        kinds.collect::<Option<Vec<_>>>()?.into_iter().reduce(|a, b| a | b)
    }
}

fn is_keyword_call(name: &str) -> bool {
    BUILT_IN.contains(&name) || NOT_CALLS.contains(&name) || name == "static_cast"
}

/// Whether an item is part of how kernels are called, which no kernel calls in turn.
fn is_plumbing(tokens: &Tokens<'_>, item: &Item) -> bool {
    let name = item.function.map(|function| tokens.at(function.name));
    item.scope.starts_with("__lanes::")
        || (item.scope == "__offhand::" && matches!(name, Some("call" | "unpack" | "entry")))
        || item
            .range
            .clone()
            .any(|at| tokens.at(at).starts_with(crate::kernel::plain::image::ENTRY))
}
