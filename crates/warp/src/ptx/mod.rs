//! The PTX parser.
//!
//! [`Module::parse`] reads declarations, and only finds where bodies and initializers end. So it
//! is fast, and takes the PTX of any GPU: an odd body is an error only to those who ask for it.

mod body;
mod constant;
#[cfg(test)]
mod tests;
mod tokens;
mod variable;

use std::collections::HashMap;

pub use body::{Instruction, Location, Operand, Statement};
pub use constant::Constant;
use offhand_core::{Error, ErrorKind, Result, refuse};
use tokens::{Span, Token, Tokens};
pub use variable::{Class, Initial, Space, Type, Variable};

/// The longest text that is read.
pub const MOST_TEXT_BYTES: usize = 1 << 30;
/// The most statements that a function, or a kernel with the functions that it reaches, may have.
pub const MOST_STATEMENTS: usize = 1 << 22;
/// How deep braces, expressions and arrays may be nested.
pub const MOST_DEPTH: usize = 128;

/// A PTX file.
///
/// ```
/// let text = ".version 8.0 .target sm_80 .address_size 64 .entry k(.param .u32 n) { ret; }";
/// let module = offhand_warp::ptx::Module::parse(text)?;
/// assert_eq!(module.kernel("k").unwrap().parameters[0].bytes(), 4);
/// # Ok::<(), offhand_core::Error>(())
/// ```
#[derive(Debug)]
pub struct Module {
    /// The words of `.target`, such as `sm_90a` and `debug`.
    pub targets: Vec<String>,
    /// Kernels and other functions, each once, in the order that they are first declared.
    pub functions: Vec<Function>,
    /// The variables outside any function, likewise.
    pub variables: Vec<Variable>,
    /// The first line with an `#if`, a `#define` or an `#include`, which are read as comments.
    pub(crate) unprocessed_line: Option<u32>,
    symbols: HashMap<String, Symbol>,
    files: HashMap<u32, String>,
    text: String,
}

/// What a name outside any function stands for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Symbol {
    /// An index into [`Module::functions`].
    Function(usize),
    /// An index into [`Module::variables`].
    Variable(usize),
}

impl Symbol {
    pub(crate) fn variable(self) -> Option<usize> {
        if let Self::Variable(index) = self { Some(index) } else { None }
    }
}

/// An `.entry` or a `.func`.
#[derive(Clone, Debug, PartialEq)]
pub struct Function {
    /// Its symbol.
    pub name: String,
    /// It is an `.entry`.
    pub is_kernel: bool,
    /// What it takes.
    pub parameters: Vec<Variable>,
    /// What it returns.
    pub results: Vec<Variable>,
    /// `.reqntid`: the only block that it can run with.
    pub required_block: Option<[u32; 3]>,
    /// `.maxntid`: a block with the most threads that it can run with.
    pub largest_block: Option<[u32; 3]>,
    /// `.reqnctapercluster`: the blocks in each of its clusters.
    pub required_cluster: Option<[u32; 3]>,
    /// The line that declares it.
    pub line: u32,
    body: Option<Span>,
}

impl Function {
    /// Whether it has a body.
    pub fn is_defined(&self) -> bool {
        self.body.is_some()
    }
}

/// Whether the text starts as PTX does.
pub fn is_ptx(text: &str) -> bool {
    Tokens::new(bare(text)).is_ok_and(|tokens| tokens.token == Token::Dotted("version"))
}

/// The text with no byte order mark before it and no NULs after it.
pub fn bare(text: &str) -> &str {
    text.strip_prefix('\u{feff}').unwrap_or(text).trim_end_matches('\0')
}

impl Module {
    /// Reads the declarations in `text`.
    pub fn parse(text: &str) -> Result<Self> {
        let text = bare(text);
        if text.len() > MOST_TEXT_BYTES {
            let bytes = text.len();
            refuse!(InvalidImage, "it has {bytes} bytes; the limit is {MOST_TEXT_BYTES}");
        }
        if let Some(at) = text.find('\0') {
            refuse!(InvalidImage, "it has a NUL at byte {at}");
        }
        if !is_ptx(text) {
            refuse!(InvalidImage, "it does not start with .version");
        }
        let mut module = Self {
            targets: Vec::new(),
            functions: Vec::new(),
            variables: Vec::new(),
            unprocessed_line: None,
            symbols: HashMap::new(),
            files: HashMap::new(),
            text: text.into(),
        };
        let (mut tokens, mut aliases) = (Tokens::new(text)?, Vec::new());
        while tokens.token != Token::End {
            module.statement(&mut tokens, &mut aliases)?;
        }
        module.unprocessed_line = tokens.unprocessed_line;
        for (alias, original, line) in aliases {
            let Some(symbol @ Symbol::Function(_)) = module.symbol(original) else {
                return Err(damaged(line, format_args!("{original:.80} is not a function")));
            };
            module.symbols.insert(alias.into(), symbol);
        }
        if module.targets.is_empty() {
            refuse!(InvalidImage, "it has no .target");
        }
        Ok(module)
    }

    /// The kernels that it defines.
    pub fn kernels(&self) -> impl Iterator<Item = &Function> {
        self.functions.iter().filter(|function| function.is_kernel && function.is_defined())
    }

    /// The kernel that it defines with this symbol.
    pub fn kernel(&self, name: &str) -> Option<&Function> {
        let Symbol::Function(index) = self.symbol(name)? else { return None };
        Some(&self.functions[index]).filter(|it| it.is_kernel && it.is_defined())
    }

    /// What a name stands for outside any function.
    pub fn symbol(&self, name: &str) -> Option<Symbol> {
        self.symbols.get(name).copied()
    }

    /// The path that `.file` gives for an index.
    pub fn file(&self, index: u32) -> Option<&str> {
        self.files.get(&index).map(String::as_str)
    }

    fn statement<'a>(
        &mut self,
        tokens: &mut Tokens<'a>,
        aliases: &mut Vec<(&'a str, &'a str, u32)>,
    ) -> Result<()> {
        let mut is_extern = false;
        while let Token::Dotted(linkage @ ("extern" | "visible" | "weak" | "common")) = tokens.token
        {
            is_extern |= linkage == "extern";
            tokens.next()?;
        }
        match tokens.token {
            Token::Mark(b';') => _ = tokens.next()?,
            Token::Dotted("version") => {
                tokens.next()?;
                if !matches!(tokens.token, Token::Number(_)) {
                    return Err(tokens.unexpected("a version"));
                }
                tokens.next()?;
            }
            Token::Dotted("target") => {
                tokens.next()?;
                self.targets = tokens.list(|tokens| tokens.name().map(String::from))?;
            }
            Token::Dotted("address_size") => {
                tokens.next()?;
                if tokens.count::<u64>()? != 64 {
                    refuse!(InvalidImage, "its addresses are not of 64 bits");
                }
            }
            Token::Dotted("file") => {
                let (index, path) = tokens.file()?;
                self.files.insert(index, path);
            }
            Token::Dotted("section") => {
                tokens.next()?;
                tokens.next()?;
                tokens.skip_block()?;
            }
            Token::Dotted("pragma") => tokens.skip_statement()?,
            Token::Dotted("alias") => {
                tokens.next()?;
                let alias = tokens.name()?;
                tokens.expect(b',')?;
                aliases.push((alias, tokens.name()?, tokens.line));
                tokens.expect(b';')?;
            }
            Token::Dotted("entry" | "func") => self.add_function(tokens.function()?)?,
            Token::Dotted(_) => {
                tokens
                    .variables(is_extern)?
                    .into_iter()
                    .try_for_each(|it| self.add_variable(it))?;
            }
            _ => return Err(tokens.unexpected("a directive")),
        }
        Ok(())
    }

    fn add_function(&mut self, function: Function) -> Result<()> {
        match self.symbol(&function.name) {
            None => {
                self.symbols.insert(function.name.clone(), Symbol::Function(self.functions.len()));
                self.functions.push(function);
            }
            Some(Symbol::Function(_)) if !function.is_defined() => {}
            Some(Symbol::Function(index)) if !self.functions[index].is_defined() => {
                self.functions[index] = function;
            }
            Some(_) => return Err(defined_twice(&function.name, function.line)),
        }
        Ok(())
    }

    fn add_variable(&mut self, variable: Variable) -> Result<()> {
        match self.symbol(&variable.name) {
            None => {
                self.symbols.insert(variable.name.clone(), Symbol::Variable(self.variables.len()));
                self.variables.push(variable);
            }
            Some(Symbol::Variable(_)) if variable.is_extern => {}
            Some(Symbol::Variable(index)) if self.variables[index].is_extern => {
                self.variables[index] = variable;
            }
            Some(_) => return Err(defined_twice(&variable.name, variable.line)),
        }
        Ok(())
    }
}

/// An error in the text at a line.
pub(crate) fn damaged(line: u32, cause: impl std::fmt::Display) -> Error {
    Error::new(ErrorKind::InvalidImage, format!("line {line}: {cause}"))
}

pub(crate) fn too_many_statements(line: u32) -> Error {
    damaged(line, format_args!("a kernel has over {MOST_STATEMENTS} statements"))
}

fn defined_twice(name: &str, line: u32) -> Error {
    damaged(line, format_args!("{name:.80} is defined twice"))
}

impl Tokens<'_> {
    /// Reads `.file 1 "path"`, which a time and a size may follow. Older clang gives the folder
    /// and the name apart.
    fn file(&mut self) -> Result<(u32, String)> {
        self.next()?;
        let (index, mut parts) = (self.count()?, Vec::new());
        while let Token::Text(part) = self.token {
            parts.push(part);
            self.next()?;
        }
        if parts.is_empty() {
            return Err(self.unexpected("a path"));
        }
        while self.eat(b',')? {
            self.count::<u64>()?;
        }
        Ok((index, parts.join("/")))
    }

    fn function(&mut self) -> Result<Function> {
        let line = self.line;
        let is_kernel = self.next()? == Token::Dotted("entry");
        if self.eat_token(Token::Dotted("attribute"))? {
            self.skip_parentheses()?;
        }
        let results = self.parameters()?;
        let mut function = Function {
            name: self.name()?.into(),
            is_kernel,
            parameters: Vec::new(),
            results,
            required_block: None,
            largest_block: None,
            required_cluster: None,
            line,
            body: None,
        };
        self.after_name(&mut function).map_err(|error| {
            let (name, cause) = (&function.name, error.message());
            Error::new(error.kind(), format!("{cause}, in the declaration of {name:.200}"))
        })?;
        if self.token == Token::Mark(b'{') {
            function.body = Some(self.skip_block()?);
        } else if !matches!(self.token, Token::Dotted(_)) {
            self.expect(b';')?;
        }
        Ok(function)
    }

    fn parameters(&mut self) -> Result<Vec<Variable>> {
        match self.eat(b'(')? {
            true => self.list_until(b')', |tokens| tokens.variable(false)),
            false => Ok(Vec::new()),
        }
    }

    fn after_name(&mut self, function: &mut Function) -> Result<()> {
        function.parameters = self.parameters()?;
        let is_odd = |it: &Variable| match it.space {
            Space::Parameter => it.family.is_some(),
            Space::Register => it.family.is_some() || function.is_kernel,
            _ => true,
        };
        if let Some(odd) = function.parameters.iter().chain(&function.results).find(|it| is_odd(it))
        {
            return Err(self.error(format_args!("{:.80} is not a parameter", odd.name)));
        }
        // A declaration needs no semicolon, so a directive here may start the next statement.
        const STARTS: [&str; 8] =
            ["entry", "func", "extern", "visible", "weak", "common", "file", "section"];
        while let Token::Dotted(directive) = self.token
            && !STARTS.contains(&directive)
            && Space::named(directive).is_none()
        {
            if directive == "pragma" {
                self.skip_statement()?;
                continue;
            }
            self.next()?;
            let has_counts = matches!(self.token, Token::Number(_));
            let counts = if has_counts { self.list(Self::count::<u32>)? } else { Vec::new() };
            let block = Some([0, 1, 2].map(|axis| counts.get(axis).copied().unwrap_or(1)));
            match directive {
                "reqntid" => function.required_block = block,
                "maxntid" => function.largest_block = block,
                "reqnctapercluster" => function.required_cluster = block,
                _ => {}
            }
        }
        Ok(())
    }
}
