//! Cuts a file into its declarations, and finds the names that each declares.
//!
//! Where there are macros this is a guess. Where it is unsure it gives [`Kind::Fixed`].

use std::ops::Range;
use std::rc::Rc;

use super::macros::Macros;
use super::mentions::Mentions;
use super::tokens::Tokens;

/// Words whose parentheses are not a parameter list.
const NOT_NAMES: &str = "__attribute__ __declspec __launch_bounds__ __maxnreg__ __cluster_dims__ \
    __align__ __builtin_align__ alignas decltype noexcept throw sizeof __typeof__ asm __asm__ \
    _Pragma requires __offhand_bounds";
const DEVICE: [&str; 6] =
    ["__global__", "__device__", "__constant__", "__shared__", "__managed__", "__forceinline__"];
/// Scopes that nest deeper are not looked into.
const DEEPEST: usize = 64;

/// What an [`Item`] declares.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    /// A function with a name, with or without its body.
    Function,
    /// An operator, a constructor or a destructor, which is used without being named.
    Implicit,
    /// One or more variables.
    Variable,
    /// A class, an enumeration, or an alias of a type or a namespace.
    Type,
    /// `using a::b;`
    Import,
    /// `using namespace a;`
    Directive,
    /// `static_assert(...);`
    Assertion,
    /// A use of a macro that gives declarations.
    Expansion,
    /// What is not understood, or with no tokens, the head of a namespace.
    Fixed,
}

/// A declaration at namespace scope, or a function in a class.
pub struct Item<'a> {
    pub(crate) file: usize,
    pub(crate) tokens: &'a Tokens,
    /// Its tokens.
    pub range: Range<usize>,
    /// What it declares.
    pub kind: Kind,
    /// The words that may be the names that it declares.
    pub names: Vec<&'a str>,
    /// The first of them that is no macro, as the index of its token.
    pub name_at: Option<usize>,
    /// The namespaces around it.
    pub namespace: Rc<Namespace<'a>>,
    /// It is `extern "C"`, or in braces that are.
    pub has_c_linkage: bool,
    /// For a function in a class, the index of the item that holds it.
    pub class: Option<usize>,
    /// `A` in the definition of `A::f`, or the namespace that it is in.
    pub(crate) scope: &'a str,
    /// The opening brace of a function's body.
    pub body: Option<usize>,
    /// With macros expanded. Those of a class leave out its functions.
    pub(crate) mentions: Mentions<'a>,
}

/// The namespaces around an [`Item`], less the unnamed ones.
#[derive(Clone, Debug, Default)]
pub struct Namespace<'a> {
    /// Outermost first, each with whether it is `inline`.
    pub(crate) path: Vec<(&'a str, bool)>,
}

impl Namespace<'_> {
    /// The full name of something in it: `a::b::name`.
    pub fn qualify(&self, name: &str) -> String {
        self.path.iter().flat_map(|(outer, _)| [outer, "::"]).chain([name]).collect()
    }
}

impl Item<'_> {
    /// Whether it has a token outside its brackets.
    pub fn has(&self, token: &str) -> bool {
        self.mentions.outer.contains(token)
    }

    /// Whether it has a qualifier such as `__device__`.
    pub fn is_device_code(&self) -> bool {
        DEVICE.iter().any(|qualifier| self.has(qualifier))
    }

    /// To drop a virtual function would change its class's layout.
    pub(crate) fn is_virtual(&self) -> bool {
        self.has("virtual") || self.has("override")
    }
}

/// The declarations of preprocessed text, in order. A class is followed by its functions.
pub fn outline(tokens: &Tokens) -> Vec<Item<'_>> {
    let (mut items, macros) = (Vec::new(), Macros::default());
    Walk::new(tokens, 0, &macros, &mut items).declarations(0..tokens.len(), Rc::default());
    items
}

/// Adds the declarations of one file to a list.
pub(crate) struct Walk<'a, 'w> {
    tokens: &'a Tokens,
    file: usize,
    macros: &'w Macros<'a>,
    items: &'w mut Vec<Item<'a>>,
    /// Where the walk has got to.
    namespace: Rc<Namespace<'a>>,
}

impl<'a, 'w> Walk<'a, 'w> {
    pub fn new(
        tokens: &'a Tokens,
        file: usize,
        macros: &'w Macros<'a>,
        items: &'w mut Vec<Item<'a>>,
    ) -> Self {
        Self { tokens, file, macros, items, namespace: Rc::default() }
    }

    /// Adds what a range declares in a namespace.
    pub fn declarations(mut self, range: Range<usize>, namespace: Rc<Namespace<'a>>) {
        self.namespace = namespace;
        match self.tokens.is_balanced() {
            true => self.block(range, false, 0),
            false => self.whole(range),
        }
    }

    /// Adds a range as one item that is not looked into.
    pub fn whole(mut self, range: Range<usize>) {
        self.push(self.item(range, Kind::Fixed), 0);
    }

    fn block(&mut self, range: Range<usize>, in_c: bool, depth: usize) {
        let (tokens, mut start) = (self.tokens, range.start);
        while start < range.end {
            let keyword = start + usize::from(tokens.at(start) == "inline");
            let has_c_linkage = match (tokens.at(start), tokens.at(start + 1)) {
                ("extern", language) if language.starts_with('"') => language == "\"C\"",
                _ => in_c,
            };
            let open = match (tokens.at(keyword), tokens.at(keyword + 2)) {
                ("extern", "{") => Some(keyword + 2),
                ("namespace", _) => (tokens.outer(keyword..range.end))
                    .find(|&at| matches!(tokens.at(at), "{" | ";")),
                _ => None,
            };
            let open = open.filter(|&at| tokens.at(at) == "{" && !tokens.is_shadow(at));
            let Some(open) = open else {
                let mut item = Item { has_c_linkage, ..self.declaration(start..range.end) };
                if item.scope.is_empty() {
                    item.scope = self.namespace.path.last().map_or("", |inner| inner.0);
                }
                start = item.range.end;
                self.push(item, depth);
                continue;
            };
            let is_name = |&at: &usize| {
                tokens.is_word(at) && tokens.at(at) != "inline" && tokens.at(at + 1) != "("
            };
            let names = tokens.outer(keyword + 1..open).filter(is_name);
            let names =
                names.map(|at| (tokens.at(at), keyword > start || tokens.before(at) == "inline"));
            let (names, end) = (Vec::from_iter(names), tokens.after(open));
            if depth + names.len() >= DEEPEST {
                self.push(self.item(start..end, Kind::Fixed), depth);
            } else {
                let head = self.item(open..open, Kind::Fixed);
                self.items.push(Item { names: names.iter().map(|it| it.0).collect(), ..head });
                let inner = Namespace { path: [&self.namespace.path[..], &names].concat() };
                let outer = std::mem::replace(&mut self.namespace, inner.into());
                self.block(open + 1..end - 1, has_c_linkage, depth + names.len().max(1));
                self.namespace = outer;
            }
            start = end;
        }
    }

    /// Adds an item, and if it is a class, its functions.
    fn push(&mut self, mut item: Item<'a>, depth: usize) {
        let (index, mut functions) = (self.items.len(), Vec::new());
        if item.kind == Kind::Type {
            self.functions(&item, depth, &mut functions);
        }
        let (mut start, is_macro) = (item.range.start, |word: &str| self.macros.has(word));
        for function in &functions {
            item.mentions.add(self.tokens, start..function.range.start, is_macro);
            start = function.range.end;
        }
        item.mentions.add(self.tokens, start..item.range.end, is_macro);
        self.macros.expand(&mut item.mentions);
        // Braces with a kernel in them are a namespace, whose head a macro has hidden.
        if item.kind == Kind::Variable && item.mentions.all.contains("__global__") {
            item.kind = Kind::Fixed;
        }
        self.items.push(item);
        for function in functions {
            self.push(Item { class: Some(index), ..function }, depth);
        }
    }

    /// The functions of a class and of the classes in it.
    fn functions(&self, class: &Item<'a>, depth: usize, found: &mut Vec<Item<'a>>) {
        let tokens = self.tokens;
        let head = tokens.outer(class.range.clone()).take_while(|&at| tokens.at(at) != "enum");
        let Some(open) = head.filter(|_| depth < DEEPEST).find(|&at| tokens.at(at) == "{") else {
            return;
        };
        let (mut start, end) = (open + 1, tokens.after(open) - 1);
        while start < end {
            if matches!(tokens.at(start), "public" | "protected" | "private") {
                start += 2;
                continue;
            }
            let mut member = self.declaration(start..end);
            start = member.range.end;
            let is_special = member.names.iter().any(|name| class.names.contains(name));
            match member.kind {
                Kind::Type => self.functions(&member, depth + 1, found),
                // A macro may give fields, and those must all stay.
                _ if member.names.iter().any(|name| self.macros.has(name)) => {}
                Kind::Function | Kind::Implicit => {
                    member.kind = if is_special { Kind::Implicit } else { member.kind };
                    found.push(member);
                }
                _ => {}
            }
        }
    }

    fn item(&self, range: Range<usize>, kind: Kind) -> Item<'a> {
        Item {
            file: self.file,
            tokens: self.tokens,
            range,
            kind,
            names: Vec::new(),
            name_at: None,
            namespace: self.namespace.clone(),
            has_c_linkage: false,
            class: None,
            scope: "",
            body: None,
            mentions: Mentions::default(),
        }
    }

    fn words(&self, range: Range<usize>) -> impl Iterator<Item = &'a str> + use<'a> {
        let tokens = self.tokens;
        tokens.outer(range).filter(|&at| tokens.is_word(at)).map(|at| tokens.at(at))
    }

    /// The first declaration in a range.
    fn declaration(&self, range: Range<usize>) -> Item<'a> {
        let (tokens, start) = (self.tokens, range.start);
        let mut item = if tokens.is_shadow(start) {
            self.item(start..start + 1, Kind::Fixed)
        } else if let Some(end) = self.after_lasting_pragma(start) {
            self.item(start..end, Kind::Fixed)
        } else if self.macros.may_give(tokens.at(start), &[";", "{", "}"])
            || (self.macros.has(tokens.at(start))
                && tokens.at(start + 1) == "("
                && (tokens.at(tokens.after(start + 1)) == ";"
                    // A list that is given the macro to use on each of its entries.
                    || (tokens.at(start + 3) == ")" && self.macros.may_give(tokens.at(start + 2), &[";"]))))
        {
            let skip = |at, open| if tokens.at(at) == open { tokens.after(at) } else { at };
            self.item(start..skip(skip(start + 1, "("), "{"), Kind::Expansion)
        } else {
            self.scan(range.clone())
        };
        while tokens.is_shadow(item.range.end) && item.range.end < range.end {
            item.range.end += 1;
        }
        let (first, second) = (tokens.at(start), tokens.at(start + 1));
        item.kind = match (first, item.kind) {
            (_, Kind::Fixed | Kind::Expansion) => item.kind,
            ("using", _) if second == "namespace" => Kind::Directive,
            ("using", _) if tokens.at(start + 2) != "=" => Kind::Import,
            ("static_assert", _) => Kind::Assertion,
            (_, kind) if item.names.is_empty() && kind != Kind::Implicit => Kind::Fixed,
            (_, kind) => kind,
        };
        item
    }

    /// A `_Pragma("pack(1)")`, or a macro that gives no more, is no part of the next declaration.
    fn after_lasting_pragma(&self, at: usize) -> Option<usize> {
        let (tokens, macros) = (self.tokens, self.macros);
        (tokens.at(at) == "_Pragma" || macros.may_give(tokens.at(at), &["_Pragma"]))
            .then_some(())?;
        let end = if tokens.at(at + 1) == "(" { tokens.after(at + 1) } else { at + 1 };
        let mut mentions = Mentions::default();
        mentions.add(tokens, at..end, |_| true);
        macros.expand(&mut mentions);
        let is_pragma = |it: &&str| matches!(*it, "_Pragma" | "__pragma" | "(") || macros.has(it);
        (mentions.has_lasting_pragma() && mentions.outer.iter().all(is_pragma)).then_some(end)
    }

    fn scan(&self, range: Range<usize>) -> Item<'a> {
        let tokens = self.tokens;
        let mut item = self.item(range.clone(), Kind::Variable);
        // The word that the tokens so far end with, template arguments aside.
        let mut last = None::<usize>;
        let (mut is_alias, mut is_class, mut is_enum, mut in_value) = (false, false, false, false);
        let (mut at, mut in_bases) = (range.start, false);
        while at < range.end {
            let (text, mut next) = (tokens.at(at), tokens.after(at));
            let name = last.take().filter(|_| !in_value && !in_bases);
            in_bases = (in_bases && text != "{")
                || (text == ":" && is_class && item.kind == Kind::Variable && !in_value);
            let is_function = matches!(item.kind, Kind::Function | Kind::Implicit);
            match text {
                _ if tokens.is_shadow(at) => {}
                ";" | "=" | "," | "[" | ":" => {
                    if let Some(name) = name.filter(|_| !is_function) {
                        self.declare(&mut item, name);
                    }
                    in_value = text == "=" || (in_value && text != ",");
                }
                "<" if name.is_some() || in_bases => {
                    let end = tokens.after_angles(at);
                    last = name.filter(|&word| tokens.at(word) != "template");
                    // In `S<N, N < 8>` a comparison hides the end, and so which word is the name.
                    let unsure = last.filter(|_| end.is_none() && !is_function);
                    item.names.extend(unsure.map(|it| tokens.at(it)));
                    next = end.unwrap_or(next);
                }
                "(" if !in_value => {
                    let is_attribute = |word: usize| {
                        NOT_NAMES.split(' ').any(|known| known == tokens.at(word))
                            || matches!(tokens.before(word), "struct" | "class" | "union")
                    };
                    let is_member_pointer = tokens.at(at + 2) == "::" && tokens.at(at + 3) == "*";
                    if (matches!(tokens.at(at + 1), "*" | "&") || is_member_pointer) && !is_function
                    {
                        item.names.extend(self.words(at + 1..next - 1).last());
                        next = if tokens.at(next) == "(" { tokens.after(next) } else { next };
                    } else if let Some(name) = name.filter(|&name| !is_attribute(name)) {
                        self.declare(&mut item, name);
                        item.kind = if is_function { item.kind } else { Kind::Function };
                    } else if is_alias {
                        item.names.extend(self.words(at + 1..next - 1).last());
                    }
                }
                // A constructor's member initialisers may be in braces too.
                "{" if is_function && matches!(tokens.at(next), "," | "{" | "catch") => {}
                "{" if is_function && !in_value && !is_alias => {
                    (item.body, item.range.end) = (Some(at), next);
                    return item;
                }
                "{" => {
                    name.into_iter().for_each(|name| self.name(&mut item, name));
                    if is_enum {
                        let starts = tokens.outer(at + 1..next - 1);
                        let starts = starts.filter(|&it| matches!(tokens.before(it), "{" | ","));
                        item.names.extend(starts.map(|it| tokens.at(it)));
                    }
                }
                "operator" if !in_value => {
                    self.declare(&mut item, at);
                    item.kind = Kind::Implicit;
                    let mut rest = tokens.outer(tokens.after(at + 1)..range.end);
                    next = rest.find(|&it| matches!(tokens.at(it), "(" | ";")).unwrap_or(next);
                }
                "typedef" | "using" | "namespace" => is_alias = true,
                "struct" | "class" | "union" | "enum" => {
                    is_class = true;
                    is_enum |= text == "enum";
                }
                "final" => last = name,
                _ if tokens.is_word(at) => last = Some(at),
                _ => {}
            }
            if text == ";" && !tokens.is_shadow(at) {
                if is_alias || (is_class && !is_function) {
                    item.kind = Kind::Type;
                }
                item.range.end = next;
                return item;
            }
            at = next;
        }
        self.item(range, Kind::Fixed)
    }

    fn declare(&self, item: &mut Item<'a>, name: usize) {
        let tokens = self.tokens;
        let start = name - usize::from(tokens.before(name) == "~");
        let is_qualified = tokens.before(start) == "::" && start > item.range.start + 1;
        if is_qualified && item.scope.is_empty() && item.names.len() < DEEPEST {
            // The qualifier is the last word that no template argument list encloses.
            let mut at = item.range.start;
            while at < start - 1 {
                item.scope = if tokens.is_word(at) { tokens.at(at) } else { item.scope };
                let angles = (tokens.at(at) == "<").then(|| tokens.after_angles(at)).flatten();
                at = angles.unwrap_or(tokens.after(at));
            }
        }
        self.name(item, name);
    }

    fn name(&self, item: &mut Item<'a>, at: usize) {
        let name = self.tokens.at(at);
        item.name_at = item.name_at.or((!self.macros.has(name)).then_some(at));
        item.names.push(name);
    }
}
