//! Parses a function's body as far as its statements.

use std::ops::Range;

use super::super::tokens::Tokens;

pub struct Statement {
    pub range: Range<usize>,
    pub kind: Kind,
}

pub enum Kind {
    Block(Vec<Statement>),
    If(If),
    Loop(Loop),
    /// A `switch` or a `for` over a range, which is never taken apart.
    Sealed {
        head: Range<usize>,
        body: Box<Statement>,
        is_loop: bool,
    },
    Return,
    Break,
    Continue,
    /// A declaration or an expression.
    Simple,
}

pub struct If {
    pub is_constexpr: bool,
    pub condition: Range<usize>,
    pub then: Box<Statement>,
    pub otherwise: Option<Box<Statement>>,
}

pub struct Loop {
    pub start: Range<usize>,
    pub condition: Range<usize>,
    pub step: Range<usize>,
    pub body: Box<Statement>,
    pub tests_first: bool,
}

impl Statement {
    /// `None` for what cannot be followed: labels, `goto` and statements inside expressions.
    pub fn parse(tokens: &Tokens<'_>, mut start: usize) -> Option<Self> {
        while tokens.at(start) == "[" && tokens.at(start + 1) == "[" {
            start = tokens.after(start);
        }
        let inside = |open: usize| (tokens.at(open) == "(").then(|| open + 1..tokens.partner(open));
        let nested = |at: usize| Self::parse(tokens, at).map(Box::new);
        let semicolon =
            || tokens.outer(start..tokens.len()).find(|&at| matches!(tokens.at(at), ";" | "}"));
        let simple = |kind| Some((kind, semicolon().filter(|&at| tokens.at(at) == ";")? + 1));
        let (kind, end) = match tokens.at(start) {
            "{" => {
                let (mut list, mut at) = (Vec::new(), start + 1);
                while at < tokens.partner(start) {
                    list.push(Self::parse(tokens, at)?);
                    at = list.last()?.range.end;
                }
                (Kind::Block(list), tokens.after(start))
            }
            "if" => {
                let is_constexpr = tokens.at(start + 1) == "constexpr";
                let condition = inside(start + 1 + usize::from(is_constexpr))?;
                let then = nested(condition.end + 1)?;
                let otherwise = match tokens.at(then.range.end) {
                    "else" => Some(nested(then.range.end + 1)?),
                    _ => None,
                };
                let end = otherwise.as_ref().unwrap_or(&then).range.end;
                (Kind::If(If { is_constexpr, condition, then, otherwise }), end)
            }
            word @ ("for" | "while" | "switch") => {
                let head = inside(start + 1)?;
                let body = nested(head.end + 1)?;
                let (end, none) = (body.range.end, head.start..head.start);
                let marks: Vec<_> =
                    tokens.outer(head.clone()).filter(|&at| tokens.at(at) == ";").collect();
                let [start, condition, step] = match (word, &marks[..]) {
                    ("while", _) => [none.clone(), head, none],
                    ("for", &[a, b]) => [head.start..a, a + 1..b, b + 1..head.end],
                    _ => {
                        let kind = Kind::Sealed { head, body, is_loop: word == "for" };
                        return Some(Self { range: start..end, kind });
                    }
                };
                (Kind::Loop(Loop { start, condition, step, body, tests_first: true }), end)
            }
            "do" => {
                let body = nested(start + 1)?;
                let condition = inside(body.range.end + 1)?;
                let (end, start, step) = (condition.end + 2, start..start, start..start);
                (Kind::Loop(Loop { start, condition, step, body, tests_first: false }), end)
            }
            "case" | "default" => {
                let colon = tokens.find(start..tokens.len(), ":")?;
                return Self::parse(tokens, colon + 1);
            }
            "return" => simple(Kind::Return)?,
            "break" => simple(Kind::Break)?,
            "continue" => simple(Kind::Continue)?,
            "goto" | "try" | "else" | "" => return None,
            _ if tokens.at(start + 1) == ":" => return None,
            _ => simple(Kind::Simple)?,
        };
        let is_hiding = |at: usize| {
            (tokens.at(at), tokens.at(at + 1)) == ("(", "{")
                && tokens.find(at + 2..tokens.partner(at + 1), ";").is_some()
        };
        (!(start..end).any(is_hiding)).then_some(Self { range: start..end, kind })
    }

    pub fn children(&self) -> Vec<&Self> {
        match &self.kind {
            Kind::Block(list) => list.iter().collect(),
            Kind::If(If { then, otherwise, .. }) => {
                [&**then].into_iter().chain(otherwise.as_deref()).collect()
            }
            Kind::Loop(Loop { body, .. }) | Kind::Sealed { body, .. } => vec![body],
            _ => Vec::new(),
        }
    }

    /// This statement and all that are inside it.
    pub fn all(&self) -> Vec<&Self> {
        [self].into_iter().chain(self.children().into_iter().flat_map(Self::all)).collect()
    }

    /// Whether a `break` (if they count) or a `continue` in it belongs to a loop around it.
    pub fn jumps_out(&self, breaks_count: bool) -> bool {
        match &self.kind {
            Kind::Break => breaks_count,
            Kind::Continue => true,
            Kind::Loop(_) | Kind::Sealed { is_loop: true, .. } => false,
            Kind::Sealed { body, .. } => body.jumps_out(false),
            _ => self.children().iter().any(|child| child.jumps_out(breaks_count)),
        }
    }

    /// Its own parts that may declare something.
    pub fn heads(&self) -> Vec<Range<usize>> {
        match &self.kind {
            Kind::If(If { condition: head, .. }) | Kind::Sealed { head, .. } => vec![head.clone()],
            Kind::Loop(Loop { start, condition, .. }) => vec![start.clone(), condition.clone()],
            Kind::Simple => std::iter::once(self.range.start..self.range.end - 1).collect(),
            _ => Vec::new(),
        }
    }
}
