//! Cuts PTX text into tokens, and keeps count of lines.

use std::fmt;

use offhand_core::{Error, Result};

use super::damaged;

/// The most memory that a list may take: a million operands. An initializer's values take none.
const MOST_LIST_BYTES: usize = 64 << 20;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Token<'a> {
    Name(&'a str),
    /// A word that follows a dot, without the dot: `entry`, `u32`, `L2::128B`.
    Dotted(&'a str),
    Number(&'a str),
    /// Without its quotes.
    Text(&'a str),
    Mark(u8),
    End,
}

impl fmt::Display for Token<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::Name(word) | Self::Number(word) | Self::Text(word) => write!(f, "\"{word:.80}\""),
            Self::Dotted(word) => write!(f, "\".{word:.80}\""),
            Self::Mark(mark) => write!(f, "\"{}\"", mark as char),
            Self::End => f.write_str("the end of the text"),
        }
    }
}

/// A stretch of a module's text that is read later, if ever.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Span {
    start: usize,
    end: usize,
    line: u32,
}

#[derive(Clone)]
pub(super) struct Tokens<'a> {
    text: &'a str,
    /// The token that comes next.
    pub token: Token<'a>,
    /// The line that it is on.
    pub line: u32,
    /// The first line passed so far that only C's preprocessor gives a meaning.
    pub unprocessed_line: Option<u32>,
    /// Where it starts and ends.
    start: usize,
    at: usize,
}

fn is_letter(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || byte == b'_' || byte == b'$'
}

impl<'a> Tokens<'a> {
    pub fn new(text: &'a str) -> Result<Self> {
        Self::within(text, Span { start: 0, end: text.len(), line: 1 })
    }

    pub fn within(text: &'a str, Span { start, end, line }: Span) -> Result<Self> {
        let mut tokens = Self {
            text: &text[..end],
            token: Token::End,
            line,
            unprocessed_line: None,
            start,
            at: start,
        };
        tokens.next()?;
        Ok(tokens)
    }

    pub fn error(&self, cause: impl fmt::Display) -> Error {
        damaged(self.line, cause)
    }

    pub fn unexpected(&self, wanted: &str) -> Error {
        match self.token {
            Token::End => self.error(format_args!("it is truncated before {wanted}")),
            found => self.error(format_args!("{found} stands where {wanted} should")),
        }
    }

    /// Takes the next token.
    pub fn next(&mut self) -> Result<Token<'a>> {
        self.skip_space()?;
        let (bytes, start) = (self.text.as_bytes(), self.at);
        let byte = |at: usize| bytes.get(at).copied().unwrap_or(0);
        let word_end = |mut at: usize| {
            while at < bytes.len() && is_letter(bytes[at]) {
                at += 1;
            }
            at
        };
        let (token, end) = match byte(start) {
            _ if start == bytes.len() => (Token::End, start),
            b'.' if is_letter(byte(start + 1)) => {
                let mut end = word_end(start + 1);
                while byte(end) == b':' && byte(end + 1) == b':' {
                    end = word_end(end + 2);
                }
                (Token::Dotted(&self.text[start + 1..end]), end)
            }
            b'0'..=b'9' => {
                let mut end = word_end(start);
                let is_decimal = !byte(start + 1).is_ascii_alphabetic() || byte(start) != b'0';
                if is_decimal && byte(end) == b'.' {
                    end = word_end(end + 1);
                }
                if is_decimal && byte(end - 1) | 32 == b'e' && matches!(byte(end), b'+' | b'-') {
                    end = word_end(end + 1);
                }
                (Token::Number(&self.text[start..end]), end)
            }
            first if is_letter(first) || first == b'%' && is_letter(byte(start + 1)) => {
                let end = word_end(start + 1);
                (Token::Name(&self.text[start..end]), end)
            }
            b'"' => {
                self.skip_text()?;
                (Token::Text(&self.text[start + 1..self.at - 1]), self.at)
            }
            mark if mark.is_ascii_graphic() => (Token::Mark(mark), start + 1),
            _ => return Err(self.odd_character()),
        };
        (self.start, self.at) = (start, end);
        Ok(std::mem::replace(&mut self.token, token))
    }

    fn odd_character(&self) -> Error {
        let character = self.text[self.at..].chars().next().unwrap_or_default();
        self.error(format_args!("it has the character {character:?}"))
    }

    fn skip_space(&mut self) -> Result<()> {
        let bytes = self.text.as_bytes();
        while self.at < bytes.len() {
            match bytes[self.at] {
                b'\n' => (self.at, self.line) = (self.at + 1, self.line + 1),
                b' ' | b'\t' | b'\r' | 0x0b | 0x0c => self.at += 1,
                b'/' | b'#' | b'@' if self.skip_comment()? => {}
                _ => break,
            }
        }
        Ok(())
    }

    /// The preprocessor's lines and those of `@@DWARF` count as comments.
    fn skip_comment(&mut self) -> Result<bool> {
        let rest = &self.text[self.at..];
        if let Some(directive) = rest.strip_prefix('#').map(|it| it.trim_start_matches([' ', '\t']))
            && ["if", "define", "include"].iter().any(|name| directive.starts_with(name))
        {
            self.unprocessed_line.get_or_insert(self.line);
        }
        match rest.as_bytes() {
            [b'/', b'/', ..] | [b'#', ..] | [b'@', b'@', ..] => {
                self.at += rest.find('\n').unwrap_or(rest.len());
            }
            [b'/', b'*', ..] => {
                let end = rest[2..].find("*/");
                let end = end.ok_or_else(|| self.error("it is truncated in a comment"))? + 4;
                self.line += rest[..end].bytes().filter(|&byte| byte == b'\n').count() as u32;
                self.at += end;
            }
            _ => return Ok(false),
        }
        Ok(true)
    }

    fn skip_text(&mut self) -> Result<()> {
        let end = self.text[self.at + 1..].find('"');
        self.at += end.ok_or_else(|| self.error("it is truncated in a string"))? + 2;
        Ok(())
    }

    /// Passes over a block in braces, which comes next, without making tokens of it.
    pub fn skip_block(&mut self) -> Result<Span> {
        if self.token != Token::Mark(b'{') {
            return Err(self.unexpected("\"{\""));
        }
        let (start, line, bytes) = (self.start, self.line, self.text.as_bytes());
        let mut depth = 1usize;
        while depth > 0 {
            if self.at == bytes.len() {
                return Err(damaged(line, "it is truncated in the braces that open here"));
            }
            match bytes[self.at] {
                b'\n' => self.line += 1,
                b'{' => depth += 1,
                b'}' => depth -= 1,
                b'/' | b'#' if self.skip_comment()? => continue,
                b'"' => {
                    self.skip_text()?;
                    continue;
                }
                _ => {}
            }
            self.at += 1;
        }
        let end = self.at;
        self.next()?;
        Ok(Span { start, end, line })
    }

    /// Passes over what a variable is initialised to.
    pub fn skip_initializer(&mut self) -> Result<Span> {
        if self.token == Token::Mark(b'{') {
            return self.skip_block();
        }
        let (start, line) = (self.start, self.line);
        while !matches!(self.token, Token::Mark(b',' | b';') | Token::End) {
            self.next()?;
        }
        Ok(Span { start, end: self.start, line })
    }

    /// Whether `mark` follows the next token with no space between, as the second of `<<` does.
    pub fn is_followed_by(&self, mark: u8) -> bool {
        self.text.as_bytes().get(self.at) == Some(&mark)
    }

    pub fn eat(&mut self, mark: u8) -> Result<bool> {
        self.eat_token(Token::Mark(mark))
    }

    pub fn eat_token(&mut self, token: Token) -> Result<bool> {
        let is_next = self.token == token;
        if is_next {
            self.next()?;
        }
        Ok(is_next)
    }

    pub fn expect(&mut self, mark: u8) -> Result<()> {
        match self.eat(mark)? {
            true => Ok(()),
            false => Err(self.unexpected(&Token::Mark(mark).to_string())),
        }
    }

    pub fn name(&mut self) -> Result<&'a str> {
        let Token::Name(name) = self.token else { return Err(self.unexpected("a name")) };
        self.next().map(|_| name)
    }

    pub fn dotted(&mut self) -> Result<Option<&'a str>> {
        let Token::Dotted(word) = self.token else { return Ok(None) };
        self.next().map(|_| Some(word))
    }

    /// One item or more, with commas between.
    pub fn list<T>(&mut self, mut item: impl FnMut(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        let mut items = vec![item(self)?];
        while self.eat(b',')? {
            if items.len() * size_of::<T>() > MOST_LIST_BYTES {
                return Err(self.error("a list is too long"));
            }
            items.push(item(self)?);
        }
        Ok(items)
    }

    /// Any number of items, and then the mark that closes them.
    pub fn list_until<T>(
        &mut self,
        close: u8,
        item: impl FnMut(&mut Self) -> Result<T>,
    ) -> Result<Vec<T>> {
        let items = if self.token == Token::Mark(close) { Vec::new() } else { self.list(item)? };
        self.expect(close).map(|()| items)
    }
}
