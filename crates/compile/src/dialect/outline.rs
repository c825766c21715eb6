//! Cuts files into their declarations, and finds the names that each declares.
//!
//! Nothing is preprocessed, so this is a guess. Where it is unsure it gives [`Kind::Fixed`].

use std::ops::Range;

use super::files::Files;
use super::macros::{self, Macros, Mentions};
use super::tokens::Tokens;

/// Words whose parentheses are not a parameter list.
const NOT_NAMES: &str = "__attribute__ __declspec __launch_bounds__ __maxnreg__ __cluster_dims__ \
    __align__ __builtin_align__ alignas decltype noexcept throw sizeof __typeof__ asm __asm__ _Pragma";
const DEVICE: [&str; 6] =
    ["__global__", "__device__", "__constant__", "__shared__", "__managed__", "__forceinline__"];
/// Scopes that nest deeper are not looked into.
const DEEPEST: usize = 64;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    Function,
    /// An operator, a constructor or a destructor, which is used without being named.
    Implicit,
    Variable,
    /// A class, an enumeration, or an alias of a type or a namespace.
    Type,
    /// `using a::b;`
    Import,
    /// `using namespace a;`
    Directive,
    Assertion,
    /// A use of a macro that gives declarations.
    Expansion,
    /// What stays whatever happens.
    Fixed,
}

/// A declaration at namespace scope, or a function in a class.
pub struct Item<'a> {
    pub file: usize,
    pub range: Range<usize>,
    pub kind: Kind,
    pub names: Vec<&'a str>,
    /// For a function in a class, the index of the item that holds it.
    pub class: Option<usize>,
    /// `A` in the definition of `A::f`, or the namespace that it is in.
    pub scope: &'a str,
    /// The opening brace of a function's body.
    pub body: Option<usize>,
    /// With macros expanded. Those of a class leave out its functions.
    pub mentions: Mentions<'a>,
}

impl Item<'_> {
    /// Whether it has a token outside its brackets.
    pub fn has(&self, token: &str) -> bool {
        self.mentions.outer.contains(token)
    }

    pub fn is_device_code(&self) -> bool {
        DEVICE.iter().any(|qualifier| self.has(qualifier))
    }

    /// To drop a virtual function would change its class's layout.
    pub fn is_virtual(&self) -> bool {
        self.has("virtual") || self.has("override")
    }
}

pub fn outline<'a>(files: &'a Files, macros: &Macros<'a>) -> Vec<Item<'a>> {
    let mut items = Vec::new();
    let mut is_fragment = vec![false; files.list.len()];
    for (index, file) in files.list.iter().enumerate() {
        let (tokens, first) = (&file.code, items.len());
        let mut walk = Walk { tokens, file: index, macros, items: &mut items };
        if tokens.is_balanced() && !is_fragment[index] {
            walk.namespace(0..tokens.len(), "", 0);
        } else {
            walk.push(walk.item(0..tokens.len(), Kind::Fixed), 0);
        }
        // A file that is included in the middle of a declaration is a piece of that declaration.
        for &(directive, included) in &file.includes {
            let at = file.directives[directive].before;
            let holds = |item: &Item<'_>| item.range.start < at && at < item.range.end;
            is_fragment[included] |= is_fragment[index] || items[first..].iter().any(holds);
        }
    }
    items
}

/// The functions that launch kernels, among those that a `#define` gives.
pub fn launchers<'a>(define: &'a Tokens, macros: &Macros<'a>) -> Vec<Range<usize>> {
    let mut items = Vec::new();
    if define.is_balanced() && (0..define.len()).any(|at| define.at(at) == "<<<") {
        let mut walk = Walk { tokens: define, file: 0, macros, items: &mut items };
        walk.namespace(macros::body(define), "", 0);
    }
    items.retain(|it| it.body.is_some() && it.has("void") && !it.is_device_code());
    items.into_iter().filter(|it| it.mentions.all.contains("<<<")).map(|it| it.range).collect()
}

struct Walk<'a, 'w> {
    tokens: &'a Tokens,
    file: usize,
    macros: &'w Macros<'a>,
    items: &'w mut Vec<Item<'a>>,
}

impl<'a> Walk<'a, '_> {
    fn namespace(&mut self, range: Range<usize>, scope: &'a str, depth: usize) {
        let (tokens, mut start) = (self.tokens, range.start);
        while start < range.end {
            let keyword = start + usize::from(tokens.at(start) == "inline");
            let open = match (tokens.at(keyword), tokens.at(keyword + 2)) {
                ("extern", "{") => Some(keyword + 2),
                ("namespace", _) => (tokens.outer(keyword..range.end))
                    .find(|&at| matches!(tokens.at(at), "{" | ";")),
                _ => None,
            };
            let open = open.filter(|&at| tokens.at(at) == "{" && !tokens.is_shadow(at));
            if let Some(open) = open.filter(|_| depth < DEEPEST) {
                let names: Vec<_> = self.words(keyword + 1..open).collect();
                let inner = names.last().copied().unwrap_or(scope);
                self.items.push(Item { names, ..self.item(open..open, Kind::Fixed) });
                start = tokens.after(open);
                self.namespace(open + 1..start - 1, inner, depth + 1);
            } else {
                let mut item = self.declaration(start..range.end);
                item.scope = if item.scope.is_empty() { scope } else { item.scope };
                start = item.range.end;
                self.push(item, depth);
            }
        }
    }

    /// Adds an item, and if it is a class, its functions.
    fn push(&mut self, mut item: Item<'a>, depth: usize) {
        let (index, mut functions) = (self.items.len(), Vec::new());
        if item.kind == Kind::Type {
            self.functions(&item, depth, &mut functions);
        }
        let mut start = item.range.start;
        for function in &functions {
            item.mentions.add(self.tokens, start..function.range.start);
            start = function.range.end;
        }
        item.mentions.add(self.tokens, start..item.range.end);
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
        let (file, names, mentions) = (self.file, Vec::new(), Mentions::default());
        Item { file, range, kind, names, class: None, scope: "", body: None, mentions }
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
        } else if self.macros.declares(tokens.at(start)) {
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

    fn scan(&self, range: Range<usize>) -> Item<'a> {
        let tokens = self.tokens;
        let mut item = self.item(range.clone(), Kind::Variable);
        // The word that the tokens so far end with, template arguments aside.
        let mut last = None::<usize>;
        let (mut is_alias, mut is_class, mut is_enum, mut in_value) = (false, false, false, false);
        let mut at = range.start;
        while at < range.end {
            let (text, mut next) = (tokens.at(at), tokens.after(at));
            let name = last.take().filter(|_| !in_value);
            let is_function = matches!(item.kind, Kind::Function | Kind::Implicit);
            match text {
                _ if tokens.is_shadow(at) => {}
                ";" | "=" | "," | "[" | ":" => {
                    if let Some(name) = name.filter(|_| !is_function) {
                        self.declare(&mut item, name);
                    }
                    in_value = text == "=" || (in_value && text != ",");
                }
                "<" if name.is_some() => {
                    (next, last) = (tokens.after_angles(at).unwrap_or(next), name);
                }
                "(" if !in_value => {
                    let is_attribute = |word: usize| {
                        NOT_NAMES.split(' ').any(|known| known == tokens.at(word))
                            || matches!(tokens.before(word), "struct" | "class" | "union")
                    };
                    if matches!(tokens.at(at + 1), "*" | "&") && !is_function {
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
                    item.names.extend(name.map(|name| tokens.at(name)));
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
        if tokens.before(start) == "::" && item.scope.is_empty() {
            // The qualifier is the last word that no template argument list encloses.
            let mut at = item.range.start;
            while at < start - 1 {
                item.scope = if tokens.is_word(at) { tokens.at(at) } else { item.scope };
                let angles = (tokens.at(at) == "<").then(|| tokens.after_angles(at)).flatten();
                at = angles.unwrap_or(tokens.after(at));
            }
        }
        item.names.push(tokens.at(name));
    }
}
