//! Splits preprocessed C++ into tokens, and pairs its brackets.

use std::ops::Range;

use offhand_compile::lexer::{is_word, is_word_byte, token_length};

/// Longest first. `>>` is left as two tokens, since it may close two templates.
const OPERATORS: [&str; 24] = [
    "<<=", ">>=", "...", "->*", "::", "->", "++", "--", "<<", "<=", ">=", "==", "!=", "&&", "||",
    "+=", "-=", "*=", "/=", "%=", "&=", "|=", "^=", ".*",
];

/// The tokens of a file. Line markers and pragmas count as white space.
pub struct Tokens<'a> {
    pub source: &'a str,
    spans: Vec<Range<usize>>,
    /// For a bracket, the index of the one that pairs with it. Otherwise its own index.
    partners: Vec<usize>,
    /// For each token, its line and the quoted name of its file.
    places: Vec<(usize, &'a str)>,
}

impl<'a> Tokens<'a> {
    pub fn new(source: &'a str) -> Self {
        let mut tokens =
            Self { source, spans: Vec::new(), partners: Vec::new(), places: Vec::new() };
        let mut place = (1, "");
        let (mut at, mut open) = (0, Vec::new());
        while let Some(&first) = source.as_bytes().get(at) {
            let rest = &source[at..];
            if first.is_ascii_whitespace() {
                place.0 += usize::from(first == b'\n');
                at += 1;
                continue;
            } else if first == b'#' {
                let line = rest.split('\n').next().unwrap_or(rest);
                at += line.len();
                if let Some(marked) = marked_place(line) {
                    (place, at) = (marked, at + 1);
                }
                continue;
            }
            let (index, end) = (tokens.len(), at + token_length(rest, &OPERATORS));
            tokens.spans.push(at..end);
            tokens.partners.push(index);
            tokens.places.push(place);
            if matches!(first, b'(' | b'[' | b'{') {
                open.push(index);
            } else if let Some(opener) = open.pop_if(|_| matches!(first, b')' | b']' | b'}')) {
                tokens.partners.swap(opener, index);
            }
            at = end;
        }
        tokens
    }

    pub fn len(&self) -> usize {
        self.spans.len()
    }

    /// A token's text; empty past either end.
    pub fn at(&self, index: usize) -> &'a str {
        self.spans.get(index).map_or("", |span| &self.source[span.clone()])
    }

    pub fn span(&self, index: usize) -> Range<usize> {
        self.spans.get(index).cloned().unwrap_or(self.source.len()..self.source.len())
    }

    /// The source from the first token of a range to its last.
    pub fn text(&self, range: Range<usize>) -> &'a str {
        if range.is_empty() {
            return "";
        }
        &self.source[self.span(range.start).start..self.span(range.end - 1).end]
    }

    pub fn partner(&self, index: usize) -> usize {
        self.partners.get(index).copied().unwrap_or(index)
    }

    /// The index after a token, or after the whole group that it opens.
    pub fn after(&self, index: usize) -> usize {
        self.partner(index).max(index) + 1
    }

    /// The tokens of a range that no bracket in it encloses. A group shows as its opening bracket.
    pub fn outer(&self, range: Range<usize>) -> impl Iterator<Item = usize> + Clone {
        std::iter::successors(Some(range.start), |&index| Some(self.after(index)))
            .take_while(move |&index| index < range.end)
    }

    /// The first outer token of a range with this text.
    pub fn find(&self, range: Range<usize>, text: &str) -> Option<usize> {
        self.outer(range).find(|&index| self.at(index) == text)
    }

    /// The bracket that opens the innermost group around a token.
    pub fn enclosing(&self, index: usize) -> Option<usize> {
        let start = self.partner(index).min(index).checked_sub(1);
        let before = std::iter::successors(start, |&at| self.partner(at).min(at).checked_sub(1));
        before.into_iter().find(|&at| self.partner(at) > at)
    }

    /// A line that puts what follows it where a token is.
    pub fn line_marker(&self, index: usize) -> String {
        let place = self.places.get(index);
        place.map(|(line, file)| format!("\n# {line} {file}\n")).unwrap_or_default()
    }

    /// Whether a token comes from one of the built-in headers.
    pub fn is_dialect(&self, index: usize) -> bool {
        self.places.get(index).is_some_and(|(_, file)| file.starts_with("\"offhand/"))
    }

    /// Whether each bracket is closed by one of its own kind.
    pub fn is_balanced(&self) -> bool {
        (0..self.len()).all(|at| match (self.at(at), self.at(self.partner(at))) {
            ("(", other) => other == ")",
            ("[", other) => other == "]",
            ("{", other) => other == "}",
            (")" | "]" | "}", _) => self.partner(at) != at,
            _ => true,
        })
    }

    /// The value of an integer literal.
    pub fn integer(&self, index: usize) -> Option<u64> {
        let digits = self.at(index).trim_end_matches(['u', 'U', 'l', 'L']);
        match digits.as_bytes() {
            [b'0', b'x' | b'X', ..] => u64::from_str_radix(&digits[2..], 16).ok(),
            [b'0', ..] => u64::from_str_radix(digits, 8).ok(),
            _ => digits.parse().ok(),
        }
    }

    /// Whether a token is a word that is looked up in the scopes around it.
    pub fn is_unqualified(&self, index: usize) -> bool {
        self.is_word(index) && !matches!(self.at(index.wrapping_sub(1)), "." | "->" | "::")
    }

    /// Whether an operator after this token would have a left operand.
    pub fn ends_operand(&self, index: usize) -> bool {
        match self.at(index) {
            "return" | "else" | "do" | "case" | "" => false,
            ")" => !matches!(self.at(self.partner(index).wrapping_sub(1)), "if" | "for" | "while"),
            text => text == "]" || is_word_byte(text.as_bytes()[0]) || text.ends_with(['"', '\'']),
        }
    }

    /// Whether a token closes parentheses that may hold a type.
    pub fn is_cast(&self, close: usize) -> bool {
        let (open, is_word) = (self.partner(close), |at| self.is_word(at));
        self.at(close) == ")"
            && !self.ends_operand(open.wrapping_sub(1))
            && (matches!(self.at(close - 1), "*" | "&" | ">")
                || (open + 1..close).all(|at| is_word(at) || self.at(at) == "::"))
    }

    /// Whether a token may start a lambda.
    pub fn is_lambda(&self, index: usize) -> bool {
        self.at(index) == "[" && !self.ends_operand(index.wrapping_sub(1))
    }

    /// Whether a token is an identifier or a keyword.
    pub fn is_word(&self, index: usize) -> bool {
        is_word(self.at(index))
    }
}

/// The line and the file that a line marker gives the next line.
fn marked_place(line: &str) -> Option<(usize, &str)> {
    let (number, file) = line.strip_prefix("# ")?.split_once(' ')?;
    Some((number.parse().ok()?, &file[..=file.rfind('"')?]))
}
