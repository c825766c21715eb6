//! Text from files that may not be UTF-8.

use crate::syntax::{Edits, split};

/// The text of a file. Old ones are in Latin-1: a byte that is not UTF-8 becomes an escape in a
/// literal, which keeps its value, and elsewhere an `@`, which only a comment can hold.
pub fn decode(bytes: &[u8]) -> String {
    let (mut text, mut strays) = (String::with_capacity(bytes.len()), Vec::new());
    for chunk in bytes.utf8_chunks() {
        text += chunk.valid();
        for _ in chunk.invalid() {
            strays.push(text.len());
            text.push('@');
        }
    }
    if strays.is_empty() {
        return text;
    }
    let ((code, directives), mut edits) = (split(&text), Edits::default());
    for tokens in directives.iter().map(|it| &it.tokens).chain([&code]) {
        for at in (0..tokens.len()).filter(|&at| tokens.at(at).ends_with(['"', '\''])) {
            let (token, span) = (tokens.at(at), tokens.span(at));
            let raw = token.split_once('"').filter(|(prefix, _)| prefix.ends_with('R'));
            let raw = raw.filter(|(prefix, _)| !prefix.contains('\''));
            let delimiter = raw.and_then(|(_, rest)| Some(rest.split_once('(')?.0));
            let inside = &strays[strays.partition_point(|&stray| stray < span.start)..];
            for &stray in inside.iter().take_while(|&&stray| stray < span.end) {
                let escape = format!("\\{:o}", bytes[stray]);
                let raw = delimiter.map(|it| format!("){it}\" \"{escape}\" R\"{it}("));
                edits.replace(stray..stray + 1, raw.unwrap_or(escape));
            }
        }
    }
    edits.apply(&text)
}

#[test]
fn latin_1_keeps_its_value_in_every_kind_of_literal() {
    let text = decode(b"#define E '\xe9' // \xe9\nf(\"\xe91 \xc3\xa9\", R\"x(a\xffb)x\");");
    assert_eq!(text, "#define E '\\351' // @\nf(\"\\3511 é\", R\"x(a)x\" \"\\377\" R\"x(b)x\");");
}
