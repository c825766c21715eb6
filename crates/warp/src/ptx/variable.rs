//! Types, and the declarations of variables, parameters and registers.

use offhand_core::Result;

use super::tokens::{Span, Token, Tokens};
use super::{Constant, MOST_DEPTH, MOST_STATEMENTS, Module, damaged, too_many_statements};

/// How the bits of a type are read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Class {
    /// `.b32` and the like.
    Bits,
    /// `.u32` and the like.
    Unsigned,
    /// `.s32` and the like.
    Signed,
    /// `.f16`, `.f32` and `.f64`.
    Float,
    /// `.bf16`.
    BFloat,
    /// `.f16x2`.
    Halves,
    /// `.bf16x2`.
    BFloats,
    /// `.pred`.
    Predicate,
    /// A texture, a sampler or a surface.
    Opaque,
}

/// A fundamental type.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Type {
    /// How its bits are read.
    pub class: Class,
    /// How many there are.
    pub bits: u32,
}

impl Type {
    /// Reads a name such as `u32`.
    pub fn named(name: &str) -> Option<Self> {
        let (class, bits) = match name {
            "pred" => (Class::Predicate, 1),
            "bf16" => (Class::BFloat, 16),
            "f16x2" => (Class::Halves, 32),
            "bf16x2" => (Class::BFloats, 32),
            "texref" | "samplerref" | "surfref" => (Class::Opaque, 64),
            "b128" => (Class::Bits, 128),
            "f8" => return None,
            _ => {
                let class = match name.as_bytes().first()? {
                    b'b' => Class::Bits,
                    b'u' => Class::Unsigned,
                    b's' => Class::Signed,
                    b'f' => Class::Float,
                    _ => return None,
                };
                match &name[1..] {
                    "8" => (class, 8),
                    "16" => (class, 16),
                    "32" => (class, 32),
                    "64" => (class, 64),
                    _ => return None,
                }
            }
        };
        Some(Self { class, bits })
    }

    /// Its size in memory.
    pub fn bytes(self) -> u64 {
        self.bits.div_ceil(8).into()
    }
}

/// Where a variable lives.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Space {
    /// `.reg`.
    Register,
    /// `.param`.
    Parameter,
    /// `.local`.
    Local,
    /// `.shared`.
    Shared,
    /// `.const`.
    Constant,
    /// `.global`.
    Global,
}

impl Space {
    /// Reads a name such as `shared` or `shared::cta`.
    pub fn named(name: &str) -> Option<Self> {
        Some(match name {
            "reg" => Self::Register,
            "param" | "param::entry" | "param::func" => Self::Parameter,
            "local" => Self::Local,
            "shared" | "shared::cta" => Self::Shared,
            "const" => Self::Constant,
            "global" | "tex" => Self::Global,
            _ => return None,
        })
    }
}

/// A variable, a parameter or a family of registers.
#[derive(Clone, Debug, PartialEq)]
pub struct Variable {
    /// Its name, or the start of the names in a family.
    pub name: String,
    /// Where it lives.
    pub space: Space,
    /// The type of an element.
    pub element: Type,
    /// How many elements make a vector: 1 unless it is `.v2`, `.v4` or `.v8`.
    pub vector: u64,
    /// An array's extents, outermost first. `[]` is 0.
    pub extents: Vec<u64>,
    /// The 9 of `%r<9>`.
    pub family: Option<u64>,
    /// A power of two, in bytes.
    pub alignment: u64,
    /// It is defined elsewhere or, in shared memory, sized by the launch.
    pub is_extern: bool,
    /// It is a parameter marked `.ptr`.
    pub is_pointer: bool,
    /// The line that declares it.
    pub line: u32,
    initializer: Option<Span>,
}

/// What an element of a variable starts as.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Initial<'a> {
    /// A number.
    Constant(Constant),
    /// The address of a variable or a function.
    Address {
        /// Whose it is.
        name: &'a str,
        /// The bytes added to it.
        offset: i64,
        /// The one byte of it that is wanted, counted from the lowest.
        byte: Option<u32>,
    },
}

impl Variable {
    /// The size that its declaration states, or `u64::MAX` if that overflows.
    pub fn bytes(&self) -> u64 {
        let vector_bytes = self.element.bytes() * self.vector;
        self.extents.iter().fold(vector_bytes, |bytes, &extent| bytes.saturating_mul(extent))
    }

    /// Whether it has an initializer.
    pub fn is_initialized(&self) -> bool {
        self.initializer.is_some()
    }
}

impl Module {
    /// Gives `each` the index and the value of every element that a variable's initializer names.
    /// Returns the variable's size in bytes, which for `a[]` only the initializer tells.
    pub fn initial_values<'a>(
        &'a self,
        variable: &Variable,
        mut each: impl FnMut(u64, Initial<'a>) -> Result<()>,
    ) -> Result<u64> {
        let Some(span) = variable.initializer else { return Ok(variable.bytes()) };
        let mut extents = variable.extents.clone();
        extents.extend((variable.vector > 1).then_some(variable.vector));
        let mut tokens = Tokens::within(&self.text, span)?;
        let elements = tokens.initial_array(&extents, 0, &mut each)?;
        match tokens.token {
            Token::End => Ok(elements.saturating_mul(variable.element.bytes())),
            _ => Err(tokens.unexpected("the end of an initializer")),
        }
    }
}

impl<'a> Tokens<'a> {
    /// Reads one declaration, such as `.shared .align 4 .b8 a[16]`, and no semicolon.
    pub(super) fn variable(&mut self, is_extern: bool) -> Result<Variable> {
        let line = self.line;
        let (mut space, mut element, mut alignment) = (None, None, None);
        let (mut vector, mut is_pointer) = (1, false);
        while let Some(word) = self.dotted()? {
            match word {
                "align" => {
                    let bytes: u64 = self.count()?;
                    if !bytes.is_power_of_two() {
                        return Err(self.error(format_args!("{bytes} is not an alignment")));
                    }
                    // After `.ptr` it is that of what is pointed to.
                    alignment = if is_pointer { alignment } else { Some(bytes) };
                }
                "attribute" => self.skip_parentheses()?,
                "ptr" => is_pointer = true,
                "v2" => vector = 2,
                "v4" => vector = 4,
                "v8" => vector = 8,
                _ => match (Space::named(word), Type::named(word)) {
                    (Some(named), _) => space = space.or(Some(named)),
                    (_, Some(named)) if element.is_none() => element = Some(named),
                    _ => return Err(self.error(format_args!("a declaration has .{word:.80}"))),
                },
            }
        }
        let (Some(space), Some(element)) = (space, element) else {
            return Err(self.unexpected("a state space and a type"));
        };
        if element.class == Class::Predicate && space != Space::Register {
            return Err(self.error("only a register can be a predicate"));
        }
        self.declarator(Variable {
            name: String::new(),
            space,
            element,
            vector,
            extents: Vec::new(),
            family: None,
            alignment: alignment.unwrap_or(element.bytes() * vector),
            is_extern,
            is_pointer,
            line,
            initializer: None,
        })
    }

    /// Reads a statement that declares one name or more.
    pub(super) fn variables(&mut self, is_extern: bool) -> Result<Vec<Variable>> {
        let mut variables = vec![self.variable(is_extern)?];
        while self.eat(b',')? {
            if variables.len() > MOST_STATEMENTS {
                return Err(too_many_statements(self.line));
            }
            let first = &variables[0];
            let like = Variable { name: String::new(), extents: Vec::new(), ..*first };
            variables.push(self.declarator(like)?);
        }
        self.expect(b';').map(|()| variables)
    }

    fn declarator(&mut self, mut variable: Variable) -> Result<Variable> {
        variable.name = self.name()?.into();
        variable.family = None;
        if self.eat(b'<')? {
            variable.family = Some(self.count()?);
            self.expect(b'>')?;
        }
        while self.eat(b'[')? {
            let extent = if self.token == Token::Mark(b']') { 0 } else { self.integer()? };
            if extent < 0 || variable.extents.len() == MOST_DEPTH {
                return Err(self.error(format_args!("{:.80} has bad extents", variable.name)));
            }
            variable.extents.push(extent as u64);
            self.expect(b']')?;
        }
        variable.initializer = if self.eat(b'=')? { Some(self.skip_initializer()?) } else { None };
        Ok(variable)
    }

    pub(super) fn skip_parentheses(&mut self) -> Result<()> {
        self.expect(b'(')?;
        let mut depth = 1usize;
        while depth > 0 {
            match self.next()? {
                Token::Mark(b'(') => depth += 1,
                Token::Mark(b')') => depth -= 1,
                Token::End => return Err(self.unexpected("\")\"")),
                _ => {}
            }
        }
        Ok(())
    }

    /// Returns how many elements the array has.
    fn initial_array(
        &mut self,
        extents: &[u64],
        first: u64,
        each: &mut impl FnMut(u64, Initial<'a>) -> Result<()>,
    ) -> Result<u64> {
        let [extent, inner @ ..] = extents else {
            return each(first, self.initial()?).map(|()| 1);
        };
        let stride = inner.iter().fold(1u64, |stride, &extent| stride.saturating_mul(extent));
        let (mut count, line) = (0u64, self.line);
        self.expect(b'{')?;
        self.list_until(b'}', |tokens| {
            if count == *extent && count > 0 || stride == 0 {
                return Err(damaged(line, "an initializer has more values than its array"));
            }
            tokens.initial_array(
                inner,
                first.saturating_add(count.saturating_mul(stride)),
                each,
            )?;
            count += 1;
            Ok(())
        })?;
        Ok(count.max(*extent).saturating_mul(stride))
    }

    fn initial(&mut self) -> Result<Initial<'a>> {
        if !(matches!(self.token, Token::Number(_)) && self.is_followed_by(b'(')) {
            return self.initial_unmasked(None);
        }
        let mask: u64 = self.count()?;
        let Some(byte) = (0..8).find(|byte| mask == 0xff << (8 * byte)) else {
            return Err(self.error(format_args!("{mask:#x} is not the mask of one byte")));
        };
        self.expect(b'(')?;
        let initial = match self.initial_unmasked(Some(byte))? {
            Initial::Constant(value) => {
                let bits = value.integer().ok_or_else(|| self.error("a real number is masked"))?;
                Initial::Constant(Constant::Unsigned(bits >> (8 * byte) & 0xff))
            }
            address => address,
        };
        self.expect(b')').map(|()| initial)
    }

    fn initial_unmasked(&mut self, byte: Option<u32>) -> Result<Initial<'a>> {
        if !matches!(self.token, Token::Name(name) if name != "WARP_SZ") {
            return self.constant().map(Initial::Constant);
        }
        let mut name = self.name()?;
        if name == "generic" && self.eat(b'(')? {
            name = self.name()?;
            self.expect(b')')?;
        }
        Ok(Initial::Address { name, offset: self.offset()?, byte })
    }

    /// The `+4` that may follow a name.
    pub(super) fn offset(&mut self) -> Result<i64> {
        if matches!(self.token, Token::Mark(b'+' | b'-')) { self.integer() } else { Ok(0) }
    }
}
