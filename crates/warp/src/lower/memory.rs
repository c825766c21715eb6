//! Addresses, and the instructions that move data.

use super::code::Bits;
use super::names::{Named, Placement};
use super::step::{LONG, Lowered, Step, WORD, regroup, sign, width};
use crate::checking::sites::CopyStep;
use crate::ir::{Input, Op, Order, Sign, Space, Type};
use crate::ptx::{self, Operand};

const ELEMENTS: &str = "b8 b16 b32 b64 b128 u8 u16 u32 u64 s8 s16 s32 s64 f32 f64 f16 f16x2";
pub const SCOPES: &str = "cta cluster gpu sys";

/// An address in a space.
#[derive(Clone, Copy)]
pub struct Addressed<'a> {
    pub space: Space,
    pub address: Bits<'a>,
}

impl<'a> Addressed<'a> {
    pub fn generic(address: Bits<'a>) -> Self {
        Self { space: Space::Generic, address }
    }

    pub fn plus(self, bytes: u64) -> Self {
        if bytes == 0 { self } else { Self { address: self.address + bytes, ..self } }
    }

    /// So many bytes on, which is a signed number of any width.
    pub fn indexed(self, bytes: Bits<'a>) -> Self {
        Self { address: self.address + bytes.resize(Sign::Signed, self.address.kind()), ..self }
    }

    pub fn load(self, order: Order, kind: Type, count: usize) -> Vec<Bits<'a>> {
        self.address.code.inst(Op::Load(self.space, order), &[self.address], &vec![kind; count])
    }

    pub fn store(self, order: Order, values: &[Bits]) {
        let args = [&[self.address], values].concat();
        self.address.code.inst(Op::Store(self.space, order), &args, &[]);
    }
}

/// What a load or a store reaches.
enum Reached<'a> {
    Memory(Addressed<'a>),
    /// A parameter that is not in memory, and an offset that is within it.
    Parameter(Named<'a>, u32),
}

impl<'a> Step<'a> {
    /// Takes the modifier that names a state space, if there is one.
    pub fn space(&self) -> Space {
        let is_entry = self.frame.is_kernel || self.instruction.modifiers.contains(&"param::entry");
        match self.find(|word| ptx::Space::named(word).filter(|it| *it != ptx::Space::Register)) {
            Some(ptx::Space::Shared) => Space::Shared,
            Some(ptx::Space::Local) => Space::Local,
            Some(ptx::Space::Parameter) if !is_entry => Space::Local,
            _ => Space::Generic,
        }
    }

    /// Takes the modifiers that advise a cache, and the policy that one of them adds.
    pub fn ignore_cache_hints(&self) {
        if self.has("L2::cache_hint") {
            _ = self.operand(self.operand_count().saturating_sub(1));
        }
        self.ignore("ca cg cv cs lu wb wt nc");
        while self
            .find(|it| (it.starts_with("L1::") || it.starts_with("L2::")).then_some(()))
            .is_some()
        {}
    }

    pub fn place_of(&self, named: Named) -> Lowered<Addressed<'a>> {
        let code = self.code;
        let Addressed { space, address } = match named.home {
            Placement::Registers => {
                return Err(format!("{:.200} has no address", named.variable.name));
            }
            Placement::Argument(index) => {
                Addressed::generic(code.input(Input::ArgumentAddress(index)))
            }
            Placement::Global(offset) => {
                Addressed::generic(code.input(Input::VariablesBase)).plus(offset)
            }
            Placement::Local(at) => {
                Addressed { space: Space::Local, address: self.frame.local_address(at) }
            }
            Placement::Copied(at) => self
                .generic(Addressed { space: Space::Local, address: self.frame.local_address(at) }),
            Placement::Shared(at) => {
                Addressed { space: Space::Shared, address: code.word(at.into()) }
            }
        };
        Ok(Addressed { space, address: self.noted_address(named, address) })
    }

    pub fn generic(&self, place: Addressed<'a>) -> Addressed<'a> {
        let from = |base| Addressed::generic(base + place.address.to(Type::B64));
        base(self, place.space).map_or(place, from)
    }

    /// The name and the offset in `[name+offset]` or `name[index]`.
    fn address(&self, at: usize) -> Lowered<(Option<&'a str>, u64)> {
        match *self.operand(at)? {
            Operand::Address(name, offset) => Ok((name, offset as u64)),
            Operand::Element(name, index) => {
                let bytes = self.variable(name)?.variable.element.bytes();
                Ok((Some(name), bytes.wrapping_mul(index as u64)))
            }
            _ => Err("an operand is not an address".into()),
        }
    }

    /// An address operand. A variable is in its own space, whatever the instruction says.
    pub fn place(&self, at: usize, space: Space) -> Lowered<Addressed<'a>> {
        let kind = if space == Space::Generic { LONG } else { WORD };
        let (name, offset) = self.address(at)?;
        let base = match name {
            None => Addressed { space, address: self.code.constant(width(kind), 0) },
            Some(name) if self.registers(name).is_some() => {
                Addressed { space, address: self.value(&Operand::Name(name), kind)? }
            }
            Some(name) => self.place_of(self.variable(name)?)?,
        };
        Ok(base.plus(offset))
    }

    fn target(&self, at: usize, bytes: u64) -> Lowered<Reached<'a>> {
        let (space, (name, offset)) = (self.space(), self.address(at)?);
        let named = name.and_then(|name| self.names.find(name)).filter(|named| {
            named.variable.space == ptx::Space::Parameter
                && !matches!(named.home, Placement::Local(_))
        });
        let Some(named) = named else { return self.place(at, space).map(Reached::Memory) };
        match u32::try_from(offset) {
            Ok(start) if offset + bytes <= named.variable.bytes() => {
                Ok(Reached::Parameter(named, start))
            }
            _ => Err(format!("it reaches outside {:.200}", named.variable.name)),
        }
    }

    /// Takes `.v2`, `.v4` or `.v8`.
    pub fn vector_length(&self) -> usize {
        self.choice("v2 v4 v8").map_or(1, |word| usize::from(word.as_bytes()[1] - b'0'))
    }

    /// The type of an access's elements, and how many there are.
    fn elements(&self, types: &str) -> Lowered<(ptx::Type, usize)> {
        let count = self.vector_length();
        match self.kind(types)? {
            ptx::Type { bits: 128, .. } if count > 1 => Err("its vector is too wide".into()),
            ptx::Type { bits: 128, .. } => Ok((LONG, 2)),
            kind => Ok((kind, count)),
        }
    }

    fn order(&self) -> Order {
        self.ignore(SCOPES);
        self.ignore("weak mmio");
        let order =
            self.choice("volatile relaxed acquire release").or_else(|| self.choice("cv cg"));
        self.ignore_cache_hints();
        match order {
            None => Order::Plain,
            Some("acquire" | "release") => Order::Synchronizing,
            Some(_) => Order::Volatile,
        }
    }

    /// The pieces of a parameter that some bytes touch, the same cut into parts that are no wider
    /// than `kind`, and which of those parts the bytes are.
    fn cut(&self, named: Named, offset: u32, kind: Type, count: usize) -> Lowered<Cut<'a>> {
        let (piece, _) = super::function::piece_type(named.variable)?;
        let bytes = 1 << (offset | kind.bytes() | piece.bytes()).trailing_zeros();
        let (unit, end) =
            (Type::of_bits(8 * bytes).unwrap_or(piece), offset + kind.bytes() * count as u32);
        let touched = offset / piece.bytes()..end.div_ceil(piece.bytes());
        let register = |at: u32| self.names.register(self.code, named, at.into(), piece);
        let pieces = Vec::from_iter(touched.map(register));
        let first = (offset % piece.bytes() / bytes) as usize;
        let range = first..first + ((end - offset) / bytes) as usize;
        Ok(Cut { parts: regroup(&pieces, unit), pieces, range })
    }
}

struct Cut<'a> {
    pieces: Vec<Bits<'a>>,
    parts: Vec<Bits<'a>>,
    range: std::ops::Range<usize>,
}

pub fn load(step: &Step) -> Lowered {
    let ((element, count), order) = (step.elements(ELEMENTS)?, step.order());
    let kind = width(element);
    let values = match step.target(1, element.bytes() * count as u64)? {
        Reached::Memory(place) => place.load(order, kind, count),
        Reached::Parameter(Named { home: Placement::Argument(index), .. }, start) => {
            let offsets = (0..count as u32).map(|at| start.wrapping_add(at * kind.bytes()));
            offsets.map(|offset| step.code.op(Op::Argument { index, offset }, [], kind)).collect()
        }
        Reached::Parameter(named, offset) => {
            let Cut { parts, range, .. } = step.cut(named, offset, kind, count)?;
            regroup(&parts[range], kind)
        }
    };
    step.write_vector(0, &values, sign(element))
}

pub fn store(step: &Step) -> Lowered {
    let ((element, count), order) = (step.elements(ELEMENTS)?, step.order());
    let values = step.vector(1, element, count)?;
    match step.target(0, element.bytes() * count as u64)? {
        Reached::Memory(place) => place.store(order, &values),
        Reached::Parameter(Named { home: Placement::Argument(_), .. }, _) => {
            return Err("a kernel's parameter cannot be written".into());
        }
        Reached::Parameter(named, offset) => {
            let Cut { pieces, mut parts, range } =
                step.cut(named, offset, width(element), count)?;
            let new = regroup(&values, parts[0].kind());
            parts[range].copy_from_slice(&new);
            for (piece, value) in pieces.iter().zip(regroup(&parts, pieces[0].kind())) {
                step.write_register(*piece, value, Sign::Unsigned)?;
            }
        }
    }
    Ok(())
}

/// `mov`, which also packs and unpacks.
pub fn copy(step: &Step) -> Lowered {
    let (kind, count) =
        step.elements("pred b8 b16 b32 b64 b128 u16 u32 u64 s16 s32 s64 f32 f64")?;
    let bits = kind.bits * count as u32;
    let part = |at| {
        let length = step.length(at)?;
        let part =
            (bits as usize).checked_div(length).filter(|part| part * length == bits as usize);
        match part.and_then(|part| Type::of_bits(part as u32)) {
            Some(_) if length == count => Ok((kind, length)),
            Some(part) if part != Type::Pred && kind.bits > 1 => {
                Ok((ptx::Type { bits: part.bits(), ..WORD }, length))
            }
            _ => Err("its vector does not fill its type".to_string()),
        }
    };
    let ((to, _), (from, length)) = (part(0)?, part(1)?);
    step.write_vector(0, &regroup(&step.vector(1, from, length)?, width(to)), sign(to))
}

/// The generic address of a space's address 0.
fn base<'a>(step: &Step<'a>, space: Space) -> Option<Bits<'a>> {
    match space {
        Space::Generic => None,
        Space::Shared => Some(step.code.input(Input::SharedBase)),
        Space::Local => Some(step.code.input(Input::LocalBase)),
    }
}

/// `cvta`.
pub fn convert_address(step: &Step) -> Lowered {
    let is_to_space = step.has("to");
    let space = if step.has("param") { Space::Generic } else { step.space() };
    let address = step.read(1, step.kind("u64")?)?;
    step.result(match base(step, space) {
        None => address,
        Some(base) if is_to_space => address - base,
        Some(base) => base + address,
    })
}

/// `isspacep`. Constants and parameters lie within global memory, as they do on a GPU.
pub fn is_in_space(step: &Step) -> Lowered {
    let (code, address) = (step.code, step.read(1, LONG)?);
    let within = |base, bytes| (address - code.input(base)).below(Bits::to(bytes, Type::B64));
    let dynamic_offset = u64::from(step.kernel.reach.shared.dynamic_offset);
    let shared =
        || within(Input::SharedBase, code.input(Input::DynamicSharedBytes) + dynamic_offset);
    let local = || within(Input::LocalBase, code.input(Input::LocalBytes));
    step.result(match step.required("global shared shared::cta shared::cluster local const")? {
        "global" => !(shared() | local()),
        "local" => local(),
        "const" => {
            let bytes = step.kernel.variables.constant_bytes() as u64;
            (address - code.input(Input::VariablesBase)).below(bytes)
        }
        _ => shared(),
    })
}

/// `cp.async`. The copy is made at once, so there is never anything to wait for.
pub fn copy_async(step: &Step) -> Lowered {
    step.required("async")?;
    if let Some(name) = step.choice("commit_group wait_all wait_group mbarrier") {
        step.note_copies(match name {
            "commit_group" => CopyStep::Commit,
            "wait_group" => {
                step.operand(0)?;
                let groups = step.immediate(0).unwrap_or(0);
                CopyStep::Wait { groups_left: groups.try_into().unwrap_or(u16::MAX) }
            }
            _ => CopyStep::WaitAll,
        });
        return if name == "mbarrier" { super::barrier::after_copies(step) } else { Ok(()) };
    }
    let has_hint = step.instruction.modifiers.contains(&"L2::cache_hint");
    step.required("ca cg")?;
    step.required("shared shared::cta")?;
    step.required("global")?;
    step.ignore_cache_hints();
    let (to, from) = (step.place(0, Space::Shared)?, step.place(1, Space::Generic)?);
    let bytes = step.immediate(2).filter(|it| [4, 8, 16].contains(it));
    let bytes = bytes.ok_or("it copies neither 4, 8 nor 16 bytes")?;
    let (code, count) = (step.code, bytes as usize / 4);
    if step.operand_count() == 3 + usize::from(has_hint) {
        to.store(Order::Plain, &from.load(Order::Plain, Type::B32, count));
        return Ok(());
    }
    // The source's size, or a predicate that makes it none. The rest is zeros.
    let size = step.read(3, WORD).or_else(|_| {
        step.read(3, super::step::PRED).map(|is_ignored| code.word(bytes).unless(is_ignored, 0))
    })?;
    let words = Vec::from_iter((0..count).map(|_| code.word(0).copy()));
    code.only_if(!size.below(bytes), || {
        words.iter().zip(from.load(Order::Plain, Type::B32, count)).for_each(|(to, it)| to.set(it));
    });
    to.store(Order::Plain, &words);
    code.only_if((size - 1).below(bytes - 1), || {
        let at = code.word(0).copy();
        code.repeat(|| {
            to.indexed(at).store(Order::Plain, &from.indexed(at).load(Order::Plain, Type::B8, 1));
            at.set(at + 1);
            at.below(size)
        });
    });
    Ok(())
}

/// An instruction that only advises a cache or a profiler.
pub fn hint(step: &Step) -> Lowered {
    while step.find(Some).is_some() {}
    (0..step.operand_count()).try_for_each(|at| step.operand(at).map(drop))
}

pub fn create_policy(step: &Step) -> Lowered {
    hint(step).and_then(|()| step.result(step.code.constant(Type::B64, 0)))
}
