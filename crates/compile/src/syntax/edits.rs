//! Changes to a text that keep its lines where they were.

use std::ops::Range;

/// Replacements of byte ranges, made in any order and applied together.
#[derive(Clone, Debug, Default)]
pub struct Edits(Vec<(Range<usize>, String)>);

impl Edits {
    /// Puts `text` in place of a span. The span's line breaks follow it.
    pub fn replace(&mut self, span: Range<usize>, text: impl Into<String>) {
        self.0.push((span, text.into()));
    }

    /// Puts `text` before the byte at `at`, after whatever has been inserted there already.
    pub fn insert(&mut self, at: usize, text: impl Into<String>) {
        self.replace(at..at, text);
    }

    /// Adds other edits. Of two for one span, the one that was here first holds.
    pub fn append(&mut self, other: &Self) {
        self.0.extend_from_slice(&other.0);
    }

    /// The edited text. An edit that starts inside an earlier one is left out.
    pub fn apply(mut self, source: &str) -> String {
        self.0.sort_by_key(|(span, _)| (span.start, span.end));
        let (mut text, mut done) = (String::with_capacity(source.len()), 0);
        for (span, replacement) in self.0 {
            if span.start >= done {
                text.extend([&source[done..span.start], &replacement]);
                text.extend(source[span.clone()].matches('\n'));
                done = span.end;
            }
        }
        text + &source[done..]
    }
}

/// The line that makes the next one the first of a file called `name`.
pub fn line_directive(name: &str) -> String {
    let mut escaped = String::new();
    for character in name.chars() {
        match character {
            // The newest compilers take no escape by number here.
            '"' | '\\' | '?' => escaped.extend(['\\', character]),
            '\t' | '\n' | '\r' => escaped.extend(character.escape_default()),
            '\0'..' ' => escaped.push(char::REPLACEMENT_CHARACTER),
            _ => escaped.push(character),
        }
    }
    format!("#line 1 \"{escaped}\"\n")
}
