//! For checking mode: says which instruction each effect belongs to, and which variable each address.
//!
//! Our pragmas mark the next instruction. They change nothing outside checking mode.
//!
//! | Pragma | Instruction | Says |
//! | --- | --- | --- |
//! | `offhand local NAME` | `max.u64 d, address, bytes` | This is a local variable's generic address. |
//! | `offhand unwritten NAME` | `mov.b32 d, bits` | This is what a variable holds before it is set. |
//! | `offhand aligned BYTES` | `ld` or `st` | If it takes a word or more, the source has it so aligned. |

use super::code::Bits;
use super::names::{Named, Placement};
use super::step::{Lowered, Step, WORD};
use crate::Variables;
use crate::checking::sites::{Area, AreaKind, CopyStep, Provenance, Role, Scope, Sites, Undefined};
use crate::ir::{Binary, BlockId, Builder, Compare, Compute, Inst, Note, Op, Type};
use crate::ptx::{Instruction, Module, Space};

/// The sites of a kernel before any instruction: its module's variables, and a place for effects
/// that no instruction has.
pub fn start(module: &Module, variables: &Variables, kernel: &str, dynamic_offset: u32) -> Sites {
    let areas = module.variables.iter().filter_map(|variable| {
        let span = variables.find(module, &variable.name)?;
        let is_constant = variable.space == Space::Constant;
        Some(Area {
            symbol: variable.name.clone(),
            kind: if is_constant { AreaKind::Constant } else { AreaKind::Global },
            span: span.start as u64..span.end as u64,
        })
    });
    let kernel = module.kernel(kernel).expect("it has been reached");
    let areas = Vec::from_iter(areas);
    Sites {
        globals: areas.len(),
        places: vec![Provenance { ptx_line: kernel.line, ..Provenance::default() }],
        areas,
        parameters: kernel.parameters.len() as u32,
        dynamic_offset,
        ..Sites::default()
    }
}

impl<'a> Step<'a> {
    /// Tells a checked kernel's monitor of what otherwise takes no code.
    pub fn note_copies(&self, step: CopyStep) {
        if self.kernel.sites.is_some() {
            self.code.inst(Op::Note(Note::Copies(step)), &[], &[]);
        }
    }

    /// The address of a variable, marked as such if the kernel is checked.
    pub fn noted_address(&self, named: Named, address: Bits<'a>) -> Bits<'a> {
        let Some(sites) = &self.kernel.sites else { return address };
        let (areas, variable) = (&mut sites.borrow_mut().areas, named.variable);
        let (kinds, start): (&[_], _) = match named.home {
            Placement::Global(start) => (&[AreaKind::Global, AreaKind::Constant], start),
            Placement::Shared(start) if variable.is_extern => (&[AreaKind::Dynamic], start.into()),
            Placement::Shared(start) => (&[AreaKind::Shared], start.into()),
            _ => return address,
        };
        let is_it = |it: &Area| {
            kinds.contains(&it.kind)
                && it.span.start == start
                && (variable.is_extern || it.symbol == variable.name)
        };
        let index = areas.iter().position(is_it).unwrap_or_else(|| {
            let (symbol, span) = (variable.name.clone(), start..start + variable.bytes());
            areas.push(Area { symbol, kind: kinds[0], span });
            areas.len() - 1
        });
        self.code.op(Op::Object(index as u32), [address], address.kind())
    }
}

fn role(instruction: &Instruction) -> Role {
    let has = |word| instruction.modifiers.contains(&word);
    let scope = if has("cta") { Scope::Block } else { Scope::Device };
    match (instruction.name, instruction.pragma.and_then(|it| it.splitn(3, ' ').nth(2))) {
        ("ld" | "st", Some(bytes)) => bytes.parse().map_or(Role::Ordinary, Role::Aligned),
        (_, Some(name)) => Role::Declares(name.into()),
        ("shfl", _) => Role::Shuffle,
        ("bar" | "barrier", _) if !has("warp") => {
            Role::Barrier { is_aligned: instruction.name == "bar" || has("aligned") }
        }
        ("membar" | "fence", _) if !has("proxy") => Role::Releases(scope),
        ("mbarrier" | "cp", _) if has("arrive") || has("arrive_drop") => {
            Role::Releases(Scope::Block)
        }
        ("cp", _) if has("ca") || has("cg") => Role::Copies,
        _ if has("release") || has("acq_rel") => Role::Releases(scope),
        _ => Role::Ordinary,
    }
}

/// Lowers an instruction with `lower`, and notes its place before each of its effects.
pub fn around<'a>(
    step: &Step<'a>,
    guard: Option<Bits<'a>>,
    lower: impl FnOnce() -> Lowered,
) -> Lowered {
    let Some(sites) = &step.kernel.sites else { return lower() };
    let (code, instruction) = (step.code, step.instruction);
    let place = {
        let places = &mut sites.borrow_mut().places;
        let own = instruction.location.into_iter().chain(instruction.callers.iter().copied());
        let mut lines = Vec::from_iter(own.filter(|it| it.line != 0));
        if lines.is_empty() {
            lines.clone_from(&places[places.len() - 1].lines);
        }
        let is_exact = instruction.location.is_some_and(|it| it.line != 0 && it.column != 0);
        places.push(Provenance {
            lines,
            is_exact,
            ptx_line: instruction.line,
            role: role(instruction),
        });
        places.len() as u32 - 1
    };
    let (block, length, blocks) =
        code.build(|b| (b.block, b.function[b.block].insts.len(), b.function.blocks.len()));

    let index = (instruction.name == "brx").then(|| step.read(0, WORD)).transpose()?;
    for decisive in
        guard.filter(|_| super::computation(instruction).is_none()).into_iter().chain(index)
    {
        code.inst(Op::Note(Note::Decides), &[decisive], &[]);
    }
    match instruction.pragma.and_then(|it| it.split(' ').nth(1)) {
        Some("local") if instruction.name == "max" => {
            let args = step.sources(step.kind("u64")?)?;
            step.result(code.op::<2>(Op::Note(Note::Local), args, Type::B64))?;
            step.finish(guard)?;
        }
        Some("unwritten") if instruction.name == "mov" => {
            let args = [step.read(1, step.kind("b32")?)?, code.constant(Type::Pred, 1)];
            step.result(code.op(Op::Note(Note::Undefined(Undefined::Variable)), args, Type::B32))?;
            step.finish(guard)?;
        }
        _ => lower()?,
    }

    let divides = matches!(instruction.name, "div" | "rem") && step.immediate(2).is_none();
    code.build(|b| {
        let last = b.block;
        let new = (blocks..b.function.blocks.len()).map(|index| (BlockId(index as u32), 0));
        for (block, start) in [(block, length)].into_iter().chain(new) {
            b.block = block;
            for inst in b.function[block].insts.split_off(start) {
                mark(b, inst, place, divides);
            }
        }
        b.block = last;
    });
    Ok(())
}

fn mark(b: &mut Builder<'_>, mut inst: Inst, place: u32, divides: bool) {
    if divides && matches!(inst.op, Op::Binary(Binary::Div(_) | Binary::Rem(_))) {
        let kind = b.type_of(inst.results[0]);
        let (zero, quotient) = (b.constant(kind, 0), b.op(inst.op, &inst.args, kind));
        let is_zero = b.compare(Compare::Equal, inst.args[1], zero);
        let undefined = Op::Note(Note::Undefined(Undefined::DivisionByZero));
        inst = Inst::new(undefined, &[quotient, is_zero], &inst.results);
    }
    if !inst.op.is_pure() && inst.op != Op::Frame {
        b.inst(Op::Note(Note::At(place)), &[], &[]);
    }
    b.push(inst);
}
