//! One instruction as it is lowered: its modifiers, what it reads and what it writes.
//!
//! Every modifier and operand must be asked for. One that is not is unknown, and an error.

use std::cell::{Cell, RefCell};

use super::code::{Bits, Code, join};
use super::names::{Named, Names, Placement};
use super::{Frame, Kernel, special};
use crate::ir::{self, Sign};
use crate::ptx::{Class, Instruction, Operand, Space, Symbol, Type};
use crate::variables::function_address;

/// An error here is a cause alone. The instruction and its line are added later.
pub type Lowered<T = ()> = Result<T, String>;

/// The most modifiers, and the most operands, that an instruction may have.
const MOST_WORDS: usize = 32;

pub const PRED: Type = Type { class: Class::Predicate, bits: 1 };
pub const WORD: Type = Type { class: Class::Bits, bits: 32 };
pub const LONG: Type = Type { class: Class::Bits, bits: 64 };

pub fn sign(kind: Type) -> Sign {
    if kind.class == Class::Signed { Sign::Signed } else { Sign::Unsigned }
}

/// The IR's type for it. Anything of 128 bits is two values of 64.
pub fn width(kind: Type) -> ir::Type {
    ir::Type::of_bits(kind.bits).unwrap_or(ir::Type::B64)
}

pub struct Step<'a> {
    pub code: &'a Code,
    pub kernel: &'a Kernel<'a>,
    pub frame: &'a Frame<'a>,
    pub names: &'a Names<'a>,
    pub instruction: &'a Instruction<'a>,
    /// A bit for each modifier, and for each operand, that has been asked for.
    modifiers: Cell<u32>,
    operands: Cell<u32>,
    /// Registers and their new values. They change last, as the instruction may read them too.
    writes: RefCell<Vec<(Bits<'a>, Bits<'a>)>>,
}

impl<'a> Step<'a> {
    pub fn new(
        kernel: &'a Kernel<'a>,
        frame: &'a Frame<'a>,
        names: &'a Names<'a>,
        instruction: &'a Instruction<'a>,
    ) -> Lowered<Self> {
        if instruction.modifiers.len().max(instruction.operands.len()) > MOST_WORDS {
            return Err(format!("it has over {MOST_WORDS} modifiers or operands"));
        }
        let (modifiers, operands, writes) = Default::default();
        Ok(Self {
            code: frame.code,
            kernel,
            frame,
            names,
            instruction,
            modifiers,
            operands,
            writes,
        })
    }

    /// Makes the writes, where `guard` holds.
    pub fn finish(&self, guard: Option<Bits<'a>>) -> Lowered {
        let Instruction { modifiers, operands, .. } = self.instruction;
        if let Some(unknown) = modifiers.get(self.modifiers.get().trailing_ones() as usize) {
            return Err(format!(".{unknown:.40} is not known here"));
        }
        if (self.operands.get().trailing_ones() as usize) < operands.len() {
            return Err("it has too many operands".into());
        }
        let mut writes = self.writes.take();
        let is_alone = writes.len() == 1;
        for (register, value) in &mut writes {
            match guard {
                Some(guard) => *value = register.unless(guard, *value),
                None if is_alone => {}
                None => *value = value.copy(),
            }
        }
        writes.into_iter().for_each(|(register, value)| register.set(value));
        Ok(())
    }

    pub fn name(&self) -> &'a str {
        self.instruction.name
    }

    /// Takes the first modifier left that `read` makes something of.
    pub fn find<T>(&self, read: impl Fn(&'a str) -> Option<T>) -> Option<T> {
        let mut left = self.instruction.modifiers.iter().enumerate();
        left.find_map(|(at, modifier)| {
            let found = (self.modifiers.get() >> at & 1 == 0).then(|| read(modifier))??;
            self.modifiers.update(|taken| taken | 1 << at);
            Some(found)
        })
    }

    /// Takes the first modifier left that is among these words.
    pub fn choice(&self, words: &str) -> Option<&'a str> {
        self.find(|modifier| words.split(' ').any(|word| word == modifier).then_some(modifier))
    }

    pub fn required(&self, words: &str) -> Lowered<&'a str> {
        self.choice(words).ok_or_else(|| format!("it needs one of .{}", words.replace(' ', " .")))
    }

    pub fn has(&self, word: &str) -> bool {
        self.choice(word).is_some()
    }

    /// Takes modifiers that change nothing on a CPU.
    pub fn ignore(&self, words: &str) {
        while self.has(words) {}
    }

    /// Takes the first type left that is among these.
    pub fn kind(&self, types: &str) -> Lowered<Type> {
        Ok(Type::named(self.required(types)?).expect("the words are types"))
    }

    pub fn operand_count(&self) -> usize {
        self.instruction.operands.len()
    }

    pub fn operand(&self, at: usize) -> Lowered<&'a Operand<'a>> {
        let operand = self.instruction.operands.get(at).ok_or("it has too few operands")?;
        self.operands.update(|taken| taken | 1 << at);
        Ok(operand)
    }

    /// An operand's value, if it is written as an integer.
    pub fn immediate(&self, at: usize) -> Option<u64> {
        match self.operand(at) {
            Ok(Operand::Constant(constant)) => constant.integer(),
            _ => None,
        }
    }

    pub fn read(&self, at: usize, kind: Type) -> Lowered<Bits<'a>> {
        self.value(self.operand(at)?, kind)
    }

    /// The operands after the first, which have one type.
    pub fn sources<const N: usize>(&self, kind: Type) -> Lowered<[Bits<'a>; N]> {
        let mut values = [self.read(1, kind)?; N];
        for (at, value) in values.iter_mut().enumerate().skip(1) {
            *value = self.read(at + 1, kind)?;
        }
        Ok(values)
    }

    /// Writes the first operand.
    pub fn result(&self, value: Bits<'a>) -> Lowered {
        self.write(self.operand(0)?, value, Sign::Unsigned)
    }

    /// Writes `d` or `d|p`.
    pub fn result_pair(&self, first: Bits<'a>, second: impl FnOnce() -> Bits<'a>) -> Lowered {
        let Operand::Pair(a, b) = self.operand(0)? else { return self.result(first) };
        self.write(&Operand::Name(a), first, Sign::Unsigned)?;
        self.write(&Operand::Name(b), second(), Sign::Unsigned)
    }

    /// A variable of the function, or else of the module.
    pub fn variable(&self, name: &str) -> Lowered<Named<'a>> {
        self.names.find(name).map_or_else(|| self.kernel.variable(name), Ok)
    }

    /// The IR's registers for a PTX register, which may be a vector or of 128 bits.
    pub fn registers(&self, name: &str) -> Option<Vec<Bits<'a>>> {
        let named = self.names.find(name).filter(|it| it.variable.space == Space::Register)?;
        let (element, vector) = (named.variable.element, named.variable.vector);
        let pieces = 0..vector * u64::from(element.bits.div_ceil(64));
        Some(pieces.map(|at| self.names.register(self.code, named, at, width(element))).collect())
    }

    fn register(&self, operand: &Operand) -> Option<Bits<'a>> {
        match *operand {
            Operand::Name(name) => self.registers(name).filter(|all| all.len() == 1)?.pop(),
            Operand::Part(name, part) if part.len() == 1 => {
                let at = "xyzw".find(part).or("rgba".find(part))?;
                self.registers(name)?.get(at).copied()
            }
            _ => None,
        }
    }

    /// A wider register gives its low bits.
    pub fn value(&self, operand: &Operand, kind: Type) -> Lowered<Bits<'a>> {
        let wanted = width(kind);
        let value = match (self.register(operand), operand) {
            (Some(register), _) => register,
            (_, Operand::Constant(constant)) => {
                let bits = constant.bits(kind).ok_or("a number is not of the operand's type")?;
                self.code.constant(wanted, bits)
            }
            (_, Operand::Not(name)) => !self.value(&Operand::Name(name), PRED)?,
            (_, Operand::Part(name, part)) => special::register(self, name, Some(part))
                .ok_or_else(|| format!("{name:.80}.{part:.80} is not known"))?,
            (_, Operand::Name(name)) => self.symbol(name, wanted)?,
            (_, Operand::Offset(name, offset)) => {
                self.value(&Operand::Name(name), kind)? + *offset as u64
            }
            (_, Operand::Element(name, index)) => {
                let bytes = self.variable(name)?.variable.element.bytes();
                self.symbol(name, wanted)? + bytes.wrapping_mul(*index as u64)
            }
            _ => return Err("an operand is not a single value".into()),
        };
        fits(value, wanted).map(|()| value.to(wanted))
    }

    /// A special register, or the address of a function or of a variable in its own space.
    fn symbol(&self, name: &str, wanted: ir::Type) -> Lowered<Bits<'a>> {
        if self.names.find(name).is_none() {
            if let Some(value) = special::register(self, name, None) {
                return Ok(value);
            }
            if let Some(Symbol::Function(index)) = self.kernel.module.symbol(name) {
                return Ok(self.code.constant(ir::Type::B64, function_address(index)));
            }
        }
        let address = self.place_of(self.variable(name)?)?.address;
        match (address.kind(), wanted) {
            (ir::Type::B32, ir::Type::B32) | (_, ir::Type::B64) => Ok(address.to(wanted)),
            _ => Err(format!("the address of {name:.200} needs a wider type")),
        }
    }

    /// A wider register is filled by extending the value.
    pub fn write(&self, operand: &Operand, value: Bits<'a>, sign: Sign) -> Lowered {
        match (self.register(operand), operand) {
            (Some(register), _) => self.write_register(register, value, sign),
            (_, Operand::Name("_")) => Ok(()),
            (_, Operand::Name(name)) => Err(format!("{name:.200} is not a scalar register")),
            _ => Err("its result does not go to a register".into()),
        }
    }

    pub fn write_register(&self, register: Bits<'a>, value: Bits<'a>, sign: Sign) -> Lowered {
        fits(register, value.kind())?;
        self.writes.borrow_mut().push((register, value.resize(sign, register.kind())));
        Ok(())
    }

    /// The elements of `{a, b}` or of a vector register, or one scalar.
    pub fn vector(&self, at: usize, kind: Type, count: usize) -> Lowered<Vec<Bits<'a>>> {
        let values = match self.operand(at)? {
            Operand::Vector(elements) => {
                elements.iter().map(|it| self.value(it, kind)).collect::<Lowered<_>>()?
            }
            Operand::Name(name) if count > 1 => {
                let registers = self.registers(name).unwrap_or_default().into_iter();
                let value = |it| fits(it, width(kind)).map(|()| it.to(width(kind)));
                registers.map(value).collect::<Lowered<_>>()?
            }
            scalar => vec![self.value(scalar, kind)?],
        };
        same_length(values.len(), count).map(|()| values)
    }

    pub fn write_vector(&self, at: usize, values: &[Bits<'a>], sign: Sign) -> Lowered {
        match (self.operand(at)?, values) {
            (Operand::Vector(elements), _) => {
                same_length(elements.len(), values.len())?;
                elements.iter().zip(values).try_for_each(|(to, value)| self.write(to, *value, sign))
            }
            (scalar, [value]) => self.write(scalar, *value, sign),
            (whole, _) => {
                let Operand::Name(name) = whole else { return same_length(1, values.len()) };
                let registers = self.registers(name).unwrap_or_default();
                same_length(registers.len(), values.len())?;
                let mut pairs = registers.into_iter().zip(values);
                pairs.try_for_each(|(to, value)| self.write_register(to, *value, sign))
            }
        }
    }

    /// How many elements an operand has.
    pub fn length(&self, at: usize) -> Lowered<usize> {
        Ok(match self.operand(at)? {
            Operand::Vector(elements) => elements.len(),
            Operand::Name(name) => self.registers(name).map_or(1, |all| all.len()),
            _ => 1,
        })
    }

    /// The registers that hold a call's parameter, or a function's.
    pub fn pieces(&self, named: Named) -> Lowered<Vec<Bits<'a>>> {
        if named.home != Placement::Registers {
            return Err(format!("{:.200} cannot be passed to a function", named.variable.name));
        }
        self.frame.pieces(self.names, named)
    }
}

fn fits(register: Bits, value: ir::Type) -> Lowered {
    let held = register.kind();
    if held < value || (value == ir::Type::Pred) != (held == ir::Type::Pred) {
        return Err(format!("an operand has {} bits where it needs {}", held.bits(), value.bits()));
    }
    Ok(())
}

fn same_length(found: usize, wanted: usize) -> Lowered {
    if found == wanted { Ok(()) } else { Err(format!("a vector has {found} of {wanted} elements")) }
}

/// The same bits as values of another type. They must fill a whole number of those.
pub fn regroup<'a>(values: &[Bits<'a>], kind: ir::Type) -> Vec<Bits<'a>> {
    match values.first().map(|first| (kind.bits() / first.width()) as usize) {
        Some(count @ 1..) => values.chunks(count).map(join).collect(),
        _ => values.iter().flat_map(|value| value.parts(kind)).collect(),
    }
}
