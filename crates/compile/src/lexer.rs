//! Where a token of C++ ends, and what kind it is.

/// Whether a byte can be part of an identifier or a number.
#[inline]
pub fn is_word_byte(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'$' | 0x80..)
}

/// Whether a token is an identifier or a keyword.
#[inline]
pub fn is_word(token: &str) -> bool {
    matches!(token.as_bytes(), [first, ..] if is_word_byte(*first) && !first.is_ascii_digit())
        && !matches!(token.as_bytes(), [.., b'"' | b'\''])
}

/// The length of the backslash and line break that `rest` starts with, if it does. Compilers allow
/// spaces between them.
pub fn splice_length(rest: &[u8]) -> Option<usize> {
    let after = rest.strip_prefix(b"\\")?;
    let spaces = after.iter().take_while(|byte| matches!(byte, b' ' | b'\t' | b'\r')).count();
    (after.get(spaces) == Some(&b'\n')).then_some(spaces + 2)
}

/// The length of the token that `rest` starts with. `operators` are those of several characters
/// that should stay whole, longest first.
pub fn token_length(rest: &str, operators: &[&str]) -> usize {
    let bytes = rest.as_bytes();
    if matches!(bytes, [b'0'..=b'9', ..] | [b'.', b'0'..=b'9', ..]) {
        let continues = |pair: &[u8]| match *pair {
            [b'e' | b'E' | b'p' | b'P', b'+' | b'-'] | [_, b'.' | b'\''] => true,
            _ => is_word_byte(pair[1]),
        };
        return 1 + bytes.windows(2).take_while(|pair| continues(pair)).count();
    }
    let word = bytes.iter().take_while(|&&byte| is_word_byte(byte)).count();
    match (&rest[..word], bytes.get(word)) {
        ("R" | "LR" | "uR" | "UR" | "u8R", Some(b'"')) => {
            let close = format!("){}\"", rest[word + 1..].split('(').next().unwrap_or_default());
            rest.find(&close).map_or(rest.len(), |at| at + close.len())
        }
        ("" | "L" | "u" | "U" | "u8", Some(&quote @ (b'"' | b'\''))) => {
            let mut at = word + 1;
            loop {
                at += match &bytes[at..] {
                    [] | [b'\n', ..] => return at,
                    [byte, ..] if *byte == quote => return at + 1,
                    rest @ [b'\\', _, ..] => splice_length(rest).unwrap_or(2),
                    _ => 1,
                };
            }
        }
        ("", _) => operators.iter().find(|text| rest.starts_with(**text)).map_or(1, |it| it.len()),
        _ => word,
    }
}
