//! Expands macros as the preprocessor does, once told which definitions hold.

use std::ops::Range;

use super::Tokens;
use super::macros::{body, has_parameters, parameters};
use super::mentions::PASTE;

/// An expansion is given up past this much text, or past this depth of macros in macros.
const MOST_BYTES: usize = 1 << 18;
const DEEPEST: usize = 32;

/// What a word is where it is expanded.
pub enum Meaning<'a> {
    Word,
    Macro(&'a Tokens),
    /// It stays as it is, and the expansion is given up if its value is needed.
    Unknown,
}

/// The text that some tokens expand to. `None` if that is not known, not valid or too long.
pub fn expand<'a>(
    tokens: &Tokens,
    range: Range<usize>,
    meaning: impl FnMut(&str) -> Meaning<'a>,
) -> Option<String> {
    let mut expander = Expander { meaning, active: Vec::new(), bytes_left: MOST_BYTES };
    Some(spell(&expander.run(range.map(|at| Lexeme::of(tokens, at)).collect(), 0)?))
}

#[derive(Clone, Default)]
struct Lexeme {
    text: String,
    is_spaced: bool,
    /// It was met inside its own expansion, and so is never expanded.
    is_final: bool,
    is_unknown: bool,
}

impl Lexeme {
    fn of(tokens: &Tokens, at: usize) -> Self {
        Self { text: tokens.at(at).into(), is_spaced: tokens.is_spaced(at), ..Self::default() }
    }
}

fn spell(pieces: &[Lexeme]) -> String {
    let mut text = String::new();
    for piece in pieces {
        let is_letter = |it: char| it.is_alphanumeric() || it == '_';
        let would_join = text.ends_with(is_letter) && piece.text.starts_with(is_letter);
        if !text.is_empty() && (piece.is_spaced || would_join) {
            text.push(' ');
        }
        text += &piece.text;
    }
    text
}

struct Expander<F> {
    meaning: F,
    /// The macros whose expansions are being read.
    active: Vec<String>,
    bytes_left: usize,
}

impl<'a, F: FnMut(&str) -> Meaning<'a>> Expander<F> {
    fn run(&mut self, input: Vec<Lexeme>, depth: usize) -> Option<Vec<Lexeme>> {
        // The next is last. `None` ends the expansion of the last active macro.
        let mut input = Vec::from_iter(input.into_iter().rev().map(Some));
        let mut output = Vec::new();
        while let Some(mut piece) = self.take(&mut input) {
            piece.is_final |= self.active.contains(&piece.text);
            let is_call = || input.iter().rev().flatten().next().is_some_and(|it| it.text == "(");
            match if piece.is_final { Meaning::Word } else { (self.meaning)(&piece.text) } {
                Meaning::Macro(define) if !has_parameters(define) || is_call() => {
                    let arguments = self.arguments(define, &mut input)?;
                    let mut pieces = self.substitute(define, &arguments, depth)?;
                    pieces.iter_mut().take(1).for_each(|first| first.is_spaced = piece.is_spaced);
                    self.active.push(piece.text);
                    (self.active.len() + depth <= DEEPEST).then_some(())?;
                    input.push(None);
                    input.extend(pieces.into_iter().rev().map(Some));
                }
                meaning => {
                    piece.is_unknown |= matches!(meaning, Meaning::Unknown);
                    output.push(piece);
                }
            }
        }
        Some(output)
    }

    fn take(&mut self, input: &mut Vec<Option<Lexeme>>) -> Option<Lexeme> {
        loop {
            match input.pop()? {
                Some(piece) => return Some(piece),
                None => _ = self.active.pop(),
            }
        }
    }

    /// Takes one argument for each parameter off the input.
    fn arguments(
        &mut self,
        define: &Tokens,
        input: &mut Vec<Option<Lexeme>>,
    ) -> Option<Vec<Vec<Lexeme>>> {
        if !has_parameters(define) {
            return Some(Vec::new());
        }
        let count = parameters(define).len();
        let is_variadic = define.before(body(define).start - 1) == "...";
        let (mut arguments, mut argument, mut depth) = (Vec::new(), Vec::new(), 0usize);
        self.take(input)?;
        loop {
            let piece = self.take(input)?;
            match piece.text.as_str() {
                ")" if depth == 0 => break,
                "," if depth == 0 && !(is_variadic && arguments.len() + 1 == count) => {
                    arguments.push(std::mem::take(&mut argument));
                    continue;
                }
                "(" => depth += 1,
                ")" => depth -= 1,
                _ => {}
            }
            argument.push(piece);
        }
        arguments.extend((count > 0 || !argument.is_empty()).then_some(argument));
        arguments.extend((is_variadic && arguments.len() < count).then(Vec::new));
        (arguments.len() == count).then_some(arguments)
    }

    fn substitute(
        &mut self,
        define: &Tokens,
        arguments: &[Vec<Lexeme>],
        depth: usize,
    ) -> Option<Vec<Lexeme>> {
        let (names, mut output) = (parameters(define), Vec::<Lexeme>::new());
        let mut left_is_empty = false;
        for at in body(define).filter(|&at| define.at(at) != PASTE) {
            let (text, before) = (define.at(at), define.before(at));
            let mut pieces = match names.iter().position(|name| *name == text) {
                _ if text == "__VA_OPT__" || depth == DEEPEST => return None,
                None if text == "#" && has_parameters(define) => continue,
                None => vec![Lexeme::of(define, at)],
                Some(index) if before == "#" => {
                    let text = format!("{:?}", spell(&arguments[index]));
                    vec![Lexeme { text, ..Lexeme::default() }]
                }
                Some(index) if before == PASTE || define.at(at + 1) == PASTE => {
                    arguments[index].clone()
                }
                Some(index) => self.run(arguments[index].clone(), depth + 1)?,
            };
            let bytes: usize = pieces.iter().map(|piece| piece.text.len() + 1).sum();
            self.bytes_left = self.bytes_left.checked_sub(bytes + 1)?;
            pieces.iter_mut().take(1).for_each(|first| first.is_spaced = define.is_spaced(at));
            let (is_empty, is_pasted) = (pieces.is_empty(), before == PASTE && !left_is_empty);
            if is_pasted && define.before(at - 1) == "," {
                // GNU's way to drop the comma before no arguments.
                output.pop_if(|_| is_empty);
            } else if is_pasted && !is_empty {
                let (left, right) = (output.last_mut()?, pieces.remove(0));
                (!left.is_unknown && !right.is_unknown).then_some(())?;
                left.text += &right.text;
                left.is_final = false;
            }
            left_is_empty = is_empty && !is_pasted;
            output.extend(pieces);
        }
        Some(output)
    }
}

#[cfg(test)]
mod tests {
    use super::super::macros::Macros;
    use super::super::split;
    use super::{Meaning, expand};

    fn expanded(text: &str) -> Option<String> {
        let (code, directives) = split(text);
        let macros = Macros::of(&directives);
        expand(&code, 0..code.len(), |word| match macros.definitions(word) {
            [] => Meaning::Word,
            [only] => Meaning::Macro(only),
            _ => Meaning::Unknown,
        })
    }

    #[test]
    fn macros_expand_as_the_standard_says() {
        let defines = "#define TEXT(x) #x\n#define QUOTE(x) TEXT(x)\n#define JOIN(a, b) a ## b\n\
            #define DIR lib\n#define f(x) x + f(x)\n#define CALL(g, ...) g(0, ##__VA_ARGS__)\n\
            #define THREE(a, b, c) a ## b ## c\n#define EACH(m) m(1) m(2)\n";
        for (text, expected) in [
            ("QUOTE(DIR/a.h) TEXT(DIR)", r#""lib/a.h" "DIR""#),
            ("JOIN(DI, R) JOIN(DIR, 2) JOIN(, x)", "lib DIR2 x"),
            ("f(f(1)) f", "1 + f(1) + f(1 + f(1)) f"),
            ("CALL(g) CALL(g, 1, (2, 3))", "g(0) g(0,1, (2, 3))"),
            ("THREE(a, , c) THREE(, , c) EACH(TEXT)", r#"ac c "1" "2""#),
        ] {
            assert_eq!(expanded(&format!("{defines}{text}")).as_deref(), Some(expected));
        }
    }

    #[test]
    fn what_is_unknown_or_explodes_is_given_up() {
        let join = "#define J(a, b) a ## b\n#define JOIN(a, b) J(a, b)\n#define T 1\n#define T 2\n";
        assert_eq!(expanded(&format!("{join}J(k, T) T")).as_deref(), Some("kT T"));
        assert_eq!(expanded(&format!("{join}JOIN(k, T)")), None);
        for body in ["x x", "J(x, x)", "Q(x)"] {
            let nested = format!("{}a{}", "D(".repeat(30), ")".repeat(30));
            let text = format!("{join}#define Q(x) #x #x\n#define D(x) {body}\n{nested}");
            assert_eq!(expanded(&text), None);
        }
    }
}
