//! The statements of a function. Any instruction is read; none is understood here.

use std::collections::HashMap;
use std::fmt;
use std::sync::Arc;

use offhand_core::{Error, Result};

use super::tokens::{Token, Tokens};
use super::{
    Constant, Function, MOST_DEPTH, MOST_STATEMENTS, Module, Variable, too_many_statements,
};

/// A statement, or a brace that opens or closes a scope.
#[derive(Clone, Debug, PartialEq)]
pub enum Statement<'a> {
    /// `{`.
    Open,
    /// `}`.
    Close,
    /// A declaration.
    Variable(Variable),
    /// `name:`.
    Label(&'a str),
    /// `name: .branchtargets a, b;`.
    Targets(&'a str, Vec<&'a str>),
    /// An instruction.
    Instruction(Instruction<'a>),
}

/// A place in the source that the PTX was compiled from, as `.loc` gives it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Location {
    /// An index for [`Module::file`].
    pub file: u32,
    /// A line of that file.
    pub line: u32,
    /// A column of that line, or 0.
    pub column: u32,
}

/// What the directives so far say of the next instruction.
#[derive(Default)]
struct Origin<'a> {
    location: Option<Location>,
    callers: Arc<[Location]>,
    /// The callers that each location had when it was last given.
    known: HashMap<Location, Arc<[Location]>>,
    pragma: Option<&'a str>,
}

/// `@guard name.modifiers operands;`.
#[derive(Clone, Debug, PartialEq)]
pub struct Instruction<'a> {
    /// The predicate that it runs under.
    pub guard: Option<Operand<'a>>,
    /// The `ld` of `ld.global.f32`.
    pub name: &'a str,
    /// The `global` and `f32`.
    pub modifiers: Vec<&'a str>,
    /// In the order written.
    pub operands: Vec<Operand<'a>>,
    /// Its line in the PTX.
    pub line: u32,
    /// What it was compiled from.
    pub location: Option<Location>,
    /// The calls that that was inlined at, the innermost first.
    pub callers: Arc<[Location]>,
    /// A pragma of ours that comes straight before it.
    pub pragma: Option<&'a str>,
}

impl fmt::Display for Instruction<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:.80}", self.name)?;
        self.modifiers.iter().take(20).try_for_each(|modifier| write!(f, ".{modifier:.40}"))
    }
}

/// What an instruction reads or writes.
#[derive(Clone, Debug, PartialEq)]
pub enum Operand<'a> {
    /// A register, a variable, a function, a label, or the sink `_`.
    Name(&'a str),
    /// `%tid.x` or `%r1.b0`.
    Part(&'a str, &'a str),
    /// `name+4`.
    Offset(&'a str, i64),
    /// `array[4]`.
    Element(&'a str, i64),
    /// A number.
    Constant(Constant),
    /// `!%p`.
    Not(&'a str),
    /// `-%r`, which only `vmad` takes.
    Negative(Box<Self>),
    /// `a|b`.
    Pair(&'a str, &'a str),
    /// `[name+4]` or `[4]`.
    Address(Option<&'a str>, i64),
    /// `{a, b}`.
    Vector(Vec<Self>),
    /// `(a, b)`, in a call.
    List(Vec<Self>),
    /// `[a, {b, c}]`: a place in a texture, a surface or a tensor.
    Coordinates(&'a str, Vec<Self>),
}

impl<'a> Operand<'a> {
    /// The name that it is, or is an offset from.
    pub fn name(&self) -> Option<&'a str> {
        match *self {
            Self::Name(name) | Self::Offset(name, _) | Self::Element(name, _) => Some(name),
            Self::Address(name, _) => name,
            _ => None,
        }
    }
}

impl Module {
    /// The statements of a function, from its opening brace to its closing one. A function that is
    /// only declared has none.
    pub fn body(&self, function: &Function) -> Result<Vec<Statement<'_>>> {
        let Some(span) = function.body else { return Ok(Vec::new()) };
        let mut tokens = Tokens::within(&self.text, span)?;
        let (mut statements, mut origin, mut depth) = (Vec::new(), Origin::default(), 0);
        loop {
            match tokens.token {
                _ if statements.len() > MOST_STATEMENTS => {
                    return Err(too_many_statements(tokens.line));
                }
                Token::Mark(b'{') if depth == MOST_DEPTH => {
                    return Err(tokens.error(format_args!("braces are nested over {depth} deep")));
                }
                Token::Mark(b'{') => {
                    depth += 1;
                    statements.push(tokens.next().map(|_| Statement::Open)?);
                }
                Token::Mark(b'}') => {
                    depth -= 1;
                    statements.push(tokens.next().map(|_| Statement::Close)?);
                    if depth == 0 {
                        return Ok(statements);
                    }
                }
                Token::Mark(b';') => _ = tokens.next()?,
                Token::Dotted("loc") => tokens.origin(&mut origin)?,
                Token::Dotted("file") => _ = tokens.file()?,
                Token::Dotted("pragma") => {
                    tokens.next()?;
                    origin.pragma = match tokens.token {
                        Token::Text(text) if text.starts_with("offhand ") => Some(text),
                        _ => None,
                    };
                    tokens.skip_statement()?;
                }
                Token::Dotted(_) => {
                    let is_extern = tokens.eat_token(Token::Dotted("extern"))?;
                    let variables = tokens.variables(is_extern)?;
                    statements.extend(variables.into_iter().map(Statement::Variable));
                }
                _ => statements.extend(tokens.statement(&mut origin)?),
            }
        }
    }
}

impl<'a> Tokens<'a> {
    fn location(&mut self) -> Result<Location> {
        let (file, line) = (self.count()?, self.count()?);
        let column = if let Token::Number(_) = self.token { self.count()? } else { 0 };
        Ok(Location { file, line, column })
    }

    /// Reads `.loc 1 2 3`, which `, function_name label, inlined_at 1 2 3` may follow.
    fn origin(&mut self, origin: &mut Origin) -> Result<()> {
        self.next()?;
        let location = self.location()?;
        (origin.location, origin.callers) = (Some(location), Arc::default());
        while self.eat(b',')? {
            if self.name()? == "function_name" {
                self.next()?;
                self.offset()?;
            } else {
                let call = self.location()?;
                let outer =
                    origin.known.get(&call).into_iter().flat_map(|it| &**it).take(MOST_DEPTH);
                origin.callers = [&call].into_iter().chain(outer).copied().collect();
            }
        }
        origin.known.insert(location, origin.callers.clone());
        Ok(())
    }

    pub(super) fn skip_statement(&mut self) -> Result<()> {
        while !matches!(self.token, Token::Mark(b';') | Token::End) {
            self.next()?;
        }
        self.expect(b';')
    }

    /// An instruction, or what starts with a label. A call's prototype and targets give nothing.
    fn statement(&mut self, origin: &mut Origin<'a>) -> Result<Option<Statement<'a>>> {
        let line = self.line;
        let guard = match self.eat(b'@')? {
            true if self.eat(b'!')? => Some(Operand::Not(self.name()?)),
            true => Some(Operand::Name(self.name()?)),
            false => None,
        };
        let name = self.name()?;
        if guard.is_none() && self.eat(b':')? {
            return Ok(match self.token {
                Token::Dotted("callprototype" | "calltargets") => {
                    self.skip_statement()?;
                    None
                }
                Token::Dotted("branchtargets") => {
                    self.next()?;
                    Some(Statement::Targets(name, self.list_until(b';', Self::name)?))
                }
                _ => Some(Statement::Label(name)),
            });
        }
        let mut instruction = Instruction {
            guard,
            name,
            modifiers: Vec::new(),
            operands: Vec::new(),
            line,
            location: origin.location,
            callers: origin.callers.clone(),
            pragma: origin.pragma.take(),
        };
        while let Some(modifier) = self.dotted()? {
            instruction.modifiers.push(modifier);
        }
        let operands = self.list_until(b';', |tokens| match name {
            "call" if tokens.eat(b'(')? => tokens.list_until(b')', Self::scalar).map(Operand::List),
            _ => tokens.operand(),
        });
        instruction.operands = operands.map_err(|error| {
            Error::new(error.kind(), format!("{}, in {instruction}", error.message()))
        })?;
        Ok(Some(Statement::Instruction(instruction)))
    }

    fn operand(&mut self) -> Result<Operand<'a>> {
        if !self.eat(b'[')? {
            return self.vector_or_scalar();
        }
        let address = match self.token {
            Token::Name(name) => {
                self.next()?;
                match self.eat(b',')? {
                    true => Operand::Coordinates(name, self.list(Self::vector_or_scalar)?),
                    false => Operand::Address(Some(name), self.offset()?),
                }
            }
            _ => Operand::Address(None, self.integer()?),
        };
        self.expect(b']').map(|()| address)
    }

    fn vector_or_scalar(&mut self) -> Result<Operand<'a>> {
        match self.eat(b'{')? {
            true => self.list_until(b'}', Self::scalar).map(Operand::Vector),
            false => self.scalar(),
        }
    }

    fn scalar(&mut self) -> Result<Operand<'a>> {
        let is_name = |token| matches!(token, Token::Name(name) if name != "WARP_SZ");
        if let Token::Mark(mark @ (b'!' | b'-')) = self.token {
            let mut ahead = self.clone();
            ahead.next()?;
            if is_name(ahead.token) {
                *self = ahead;
                return match mark {
                    b'!' => self.name().map(Operand::Not),
                    _ => self.scalar().map(|operand| Operand::Negative(operand.into())),
                };
            }
        }
        if !is_name(self.token) {
            return self.constant().map(Operand::Constant);
        }
        let name = self.name()?;
        Ok(match self.token {
            Token::Dotted(part) => self.next().map(|_| Operand::Part(name, part))?,
            Token::Mark(b'+' | b'-') => Operand::Offset(name, self.offset()?),
            Token::Mark(b'|') => {
                self.next()?;
                Operand::Pair(name, self.name()?)
            }
            Token::Mark(b'[') => {
                self.next()?;
                let index = self.integer()?;
                self.expect(b']').map(|()| Operand::Element(name, index))?
            }
            _ => Operand::Name(name),
        })
    }
}
