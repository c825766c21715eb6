//! Splits C++ into directives and the code between them.

use std::ops::Range;

use crate::lexer::{is_word, splice_length, token_length};

/// Longest first. `>>` is left as two tokens, since it may close two templates.
const OPERATORS: [&str; 22] = [
    "...", "<<<", "<<=", ">>=", "##", "::", "->", "<<", "<=", ">=", "==", "!=", "&&", "||", "+=",
    "-=", "*=", "/=", "%=", "&=", "|=", "^=",
];

/// A run of tokens, with its brackets paired.
#[derive(Default)]
pub struct Tokens {
    tokens: Vec<Token>,
    open: Vec<usize>,
    has_stray_closer: bool,
    /// How many `#if`s, `#else`s and `#endif`s there have been.
    branches: usize,
}

struct Token {
    text: Box<str>,
    start: usize,
    /// For a bracket, the index of the one that pairs with it. Otherwise its own index.
    partner: usize,
    /// In a later branch of an `#if` whose first branch opens or closes a bracket. Only one branch
    /// is compiled, so only the first gives the file its structure.
    is_shadow: bool,
    /// The number of branches before it.
    branch: usize,
}

/// A line that begins with `#`.
pub struct Directive {
    /// Its bytes, from the `#` to the end of its last token.
    pub span: Range<usize>,
    /// Its name, and what follows.
    pub tokens: Tokens,
    /// The index of the token of code that comes next.
    pub before: usize,
}

/// An `#if` that has not reached its `#endif`.
#[derive(Clone, Copy, Default)]
struct Condition {
    depth: usize,
    is_dead: bool,
    is_shadow: bool,
}

/// The code and the directives of a file, less what `#if 0` disables.
pub fn split(source: &str) -> (Tokens, Vec<Directive>) {
    let (mut code, mut directives) = (Tokens::default(), Vec::new());
    let mut conditions = Vec::<Condition>::new();
    let mut at = 0;
    while let Some(span) = next(source, at, false) {
        at = span.end;
        if &source[span.clone()] != "#" {
            let inside = conditions.last().copied().unwrap_or_default();
            if !inside.is_dead {
                code.push(source, span, inside.is_shadow);
            }
            continue;
        }
        let mut tokens = Tokens::default();
        while let Some(span) = next(source, at, true) {
            at = span.end;
            tokens.push(source, span, false);
        }
        let depth = code.open.len();
        let ended = matches!(tokens.at(0), "elif" | "else" | "endif").then(|| conditions.pop());
        let outer = conditions.last().copied().unwrap_or_default();
        if matches!(tokens.at(0), "if" | "ifdef" | "ifndef" | "elif" | "else") {
            let is_uneven = ended.flatten().is_some_and(|it| it.is_shadow || it.depth != depth);
            let is_dead = outer.is_dead || (tokens.len() == 2 && tokens.at(1) == "0");
            conditions.push(Condition { depth, is_dead, is_shadow: outer.is_shadow || is_uneven });
        }
        code.branches += usize::from(ended.is_some() || tokens.at(0).starts_with("if"));
        if !outer.is_dead {
            directives.push(Directive { span: span.start..at, tokens, before: code.len() });
        }
    }
    (code, directives)
}

impl Tokens {
    fn push(&mut self, source: &str, span: Range<usize>, is_shadow: bool) {
        let (text, index) = (&source[span.clone()], self.len());
        let mut partner = index;
        match text {
            "(" | "[" | "{" if !is_shadow => self.open.push(index),
            ")" | "]" | "}" if !is_shadow => match self.open.pop() {
                Some(opener) => (partner, self.tokens[opener].partner) = (opener, index),
                None => self.has_stray_closer = true,
            },
            _ => {}
        }
        let (start, branch) = (span.start, self.branches);
        self.tokens.push(Token { text: text.into(), start, partner, is_shadow, branch });
    }

    /// How many tokens there are.
    pub fn len(&self) -> usize {
        self.tokens.len()
    }

    /// Whether there are none.
    pub fn is_empty(&self) -> bool {
        self.tokens.is_empty()
    }

    /// Whether each bracket has a partner.
    pub fn is_balanced(&self) -> bool {
        self.open.is_empty() && !self.has_stray_closer
    }

    /// A token's text; empty past either end.
    pub fn at(&self, index: usize) -> &str {
        self.tokens.get(index).map_or("", |token| &token.text)
    }

    /// The text of the token before this one.
    pub fn before(&self, index: usize) -> &str {
        self.at(index.wrapping_sub(1))
    }

    /// A token's bytes in the source; none, after the last token, past the end.
    pub fn span(&self, index: usize) -> Range<usize> {
        let end = |token: &Token| token.start + token.text.len();
        let past = self.tokens.last().map_or(0, end);
        self.tokens.get(index).map_or(past..past, |token| token.start..end(token))
    }

    /// The tokens of a range on one line, with no comment or directive.
    pub fn text(&self, range: Range<usize>) -> String {
        let first = range.start;
        let space = |at| if at > first && self.is_spaced(at) { " " } else { "" };
        range.flat_map(|at| [space(at), self.at(at)]).collect()
    }

    /// Whether anything is between a token and the one before it.
    pub fn is_spaced(&self, index: usize) -> bool {
        index == 0 || self.span(index - 1).end < self.span(index).start
    }

    /// Whether the preprocessor keeps all of a range or none of it.
    pub(crate) fn is_unconditional(&self, range: Range<usize>) -> bool {
        let branch = |at: usize| self.tokens.get(at).map(|token| token.branch);
        branch(range.start) == branch(range.end.saturating_sub(1))
    }

    pub(crate) fn is_shadow(&self, index: usize) -> bool {
        self.tokens.get(index).is_some_and(|token| token.is_shadow)
    }

    /// Whether a token is an identifier or a keyword.
    pub fn is_word(&self, index: usize) -> bool {
        is_word(self.at(index))
    }

    /// The index after a token, or after the whole group that it opens.
    pub fn after(&self, index: usize) -> usize {
        self.tokens.get(index).map_or(index, |token| token.partner.max(index)) + 1
    }

    /// The tokens of a range that no bracket in it encloses. A group shows as its opening bracket.
    pub fn outer(&self, range: Range<usize>) -> impl Iterator<Item = usize> {
        std::iter::successors(Some(range.start), |&index| Some(self.after(index)))
            .take_while(move |&index| index < range.end)
    }

    /// The first outer token of a range with this text.
    pub fn find(&self, range: Range<usize>, text: &str) -> Option<usize> {
        self.outer(range).find(|&index| self.at(index) == text)
    }

    /// The index after the `>` that closes the `<` at `open`.
    pub fn after_angles(&self, open: usize) -> Option<usize> {
        let (mut depth, is_head, mut parameters) = (0, self.before(open) == "template", Vec::new());
        for at in self.outer(open..self.len()).take(MOST_TEMPLATE_TOKENS) {
            let back = |count: usize| self.at(at.wrapping_sub(count));
            match self.at(at) {
                "," | "=" if is_head && depth == 1 && back(3) != ">" && is_word(back(2)) => {
                    parameters.push(back(1));
                }
                // Neither `N` nor `T::size` can be a template, so this compares.
                "<" if parameters.contains(&back(1)) && back(2) != "::" => {}
                "<" if back(2) == "::" && parameters.contains(&back(3)) => {}
                "<" if at == open || self.is_word(at - 1) => depth += 1,
                ">" if depth == 1 => return Some(at + 1),
                ">" => depth -= 1,
                ";" | ")" | "]" | "}" => break,
                _ => {}
            }
        }
        None
    }
}

/// Keeps the search for a `>` linear in the size of the file.
const MOST_TEMPLATE_TOKENS: usize = 1024;

/// The first token from `at` on. A directive has none past the end of its line.
fn next(source: &str, mut at: usize, in_directive: bool) -> Option<Range<usize>> {
    loop {
        let rest = &source[at..];
        at += match rest.as_bytes() {
            [] => return None,
            [b'\n', ..] if in_directive => return None,
            bytes @ [b'\\', ..] => match splice_length(bytes) {
                Some(length) => length,
                None => return Some(at..at + 1),
            },
            [b'/', b'*', ..] => rest[2..].find("*/").map_or(rest.len(), |end| end + 4),
            [b'/', b'/', ..] => {
                let mut ends = rest.match_indices('\n').map(|(end, _)| end);
                let is_spliced =
                    |end: usize| rest[..end].trim_end_matches([' ', '\t', '\r']).ends_with('\\');
                ends.find(|&end| !is_spliced(end)).unwrap_or(rest.len())
            }
            [space, ..] if space.is_ascii_whitespace() => 1,
            [b'<', b'<', b'<', ..] if source[..at].ends_with("operator") => {
                return Some(at..at + 2);
            }
            _ => return Some(at..at + token_length(rest, &OPERATORS)),
        };
    }
}
