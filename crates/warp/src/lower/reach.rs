//! What a kernel can reach: functions, and through them shared variables.

use std::collections::{HashMap, HashSet};

use offhand_core::{Result, refuse};

use crate::ptx::{
    Initial, Instruction, MOST_STATEMENTS, Module, Operand, Space, Statement, Symbol, Variable,
    damaged, too_many_statements,
};
use crate::variables::shared_targets;

/// The most shared memory that a kernel may declare. A device's own limit is far lower.
const MOST_SHARED_BYTES: u64 = 1 << 24;
/// What the start of a block's shared memory, and of a thread's local memory, is aligned to.
pub const MOST_ALIGNMENT: u64 = 1024;
/// A counter for each of the sixteen barriers.
const COUNTER_BYTES: u64 = 64;

/// The shared memory that a kernel needs before a launch asks for any.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct SharedMemory {
    /// What its variables take. A GPU's limits apply to this.
    pub static_bytes: u32,
    /// Where dynamic shared memory starts. A block needs so many bytes, and then the launch's.
    pub dynamic_offset: u32,
}

impl SharedMemory {
    /// Finds it from the functions that `kernel` can call.
    pub fn of(module: &Module, kernel: &str) -> Result<Self> {
        Reach::of(module, kernel).map(|reach| reach.shared)
    }
}

/// Tells a shared variable from every other.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Declared {
    /// An index into the module's variables.
    Outside(usize),
    /// An index into [`Reach::bodies`], and one into its statements.
    Inside(usize, usize),
}

pub struct Reach<'a> {
    /// Each function's index in the module, and its statements. The kernel is first.
    pub bodies: Vec<(usize, Vec<Statement<'a>>)>,
    /// From a function's index in the module to its index in `bodies`.
    pub places: HashMap<usize, usize>,
    /// The functions that an indirect call may reach.
    pub pointed_to: HashSet<usize>,
    pub shared: SharedMemory,
    /// Where each shared variable lies, unless it is `.extern`.
    shared_offsets: HashMap<Declared, Option<u32>>,
    /// A bit for each barrier that may be given a count of threads.
    pub counted_barriers: u16,
    /// Where the counters for `bar.red` lie, if the kernel has one.
    pub counters: u32,
}

/// The function or register that a `call` names.
fn callee<'a>(instruction: &Instruction<'a>) -> Option<&'a str> {
    instruction.operands.iter().find_map(|operand| match operand {
        Operand::Name(name) if instruction.name == "call" => Some(*name),
        _ => None,
    })
}

pub fn instructions<'a, 'b>(
    body: &'b [Statement<'a>],
) -> impl Iterator<Item = &'b Instruction<'a>> {
    body.iter().filter_map(|statement| match statement {
        Statement::Instruction(instruction) => Some(instruction),
        _ => None,
    })
}

/// The module's symbols among an instruction's operands.
fn symbols(module: &Module, instruction: &Instruction) -> impl Iterator<Item = Symbol> {
    instruction.operands.iter().filter_map(|operand| module.symbol(operand.name()?))
}

/// The functions whose address is taken anywhere. What cannot be read cannot run, and so takes none.
fn pointed_to(module: &Module) -> HashSet<usize> {
    let mut taken = Vec::new();
    for variable in &module.variables {
        _ = module.initial_values(variable, |_, initial| {
            if let Initial::Address { name, .. } = initial {
                taken.extend(module.symbol(name));
            }
            Ok(())
        });
    }
    for body in module.functions.iter().filter_map(|function| module.body(function).ok()) {
        for instruction in instructions(&body).filter(|it| it.name != "call") {
            taken.extend(symbols(module, instruction));
        }
    }
    let callable = |symbol| match symbol {
        Symbol::Function(index) if !module.functions[index].is_kernel => Some(index),
        _ => None,
    };
    taken.into_iter().filter_map(callable).collect()
}

impl<'a> Reach<'a> {
    pub fn of(module: &'a Module, kernel: &str) -> Result<Self> {
        let (Some(_), Some(Symbol::Function(index))) =
            (module.kernel(kernel), module.symbol(kernel))
        else {
            refuse!(NotFound, "the PTX has no kernel named {kernel}");
        };
        let (mut bodies, mut places, mut indirect) = (Vec::new(), HashMap::new(), None);
        let (mut waiting, mut outside) = (vec![index], Vec::new());
        let (mut has_reduction, mut counted_barriers, mut statements) = (false, 0, 0);
        while let Some(index) = waiting.pop() {
            let function = &module.functions[index];
            if !function.is_defined() || places.contains_key(&index) {
                continue;
            }
            let body = module.body(function)?;
            statements += body.len();
            if statements > MOST_STATEMENTS {
                return Err(too_many_statements(function.line));
            }
            for instruction in instructions(&body) {
                match callee(instruction).map(|name| module.symbol(name)) {
                    Some(Some(Symbol::Function(index))) => waiting.push(index),
                    Some(_) if indirect.is_none() => {
                        let sorted = waiting.len();
                        waiting.extend(indirect.insert(pointed_to(module)).iter());
                        waiting[sorted..].sort_unstable();
                    }
                    _ => {}
                }
                if matches!(instruction.name, "bar" | "barrier") {
                    let first = usize::from(instruction.modifiers.contains(&"red"));
                    has_reduction |= first == 1;
                    counted_barriers |= match instruction.operands.get(first) {
                        _ if instruction.operands.len() <= 2 * first + 1 => 0,
                        Some(Operand::Constant(it)) => 1 << (it.integer().unwrap_or(0) & 15),
                        _ => u16::MAX,
                    };
                }
                outside.extend(symbols(module, instruction).filter_map(Symbol::variable));
            }
            places.insert(index, bodies.len());
            bodies.push((index, body));
        }
        outside.sort_unstable();
        outside.dedup();
        let tables = outside.iter().flat_map(|at| shared_targets(module, &module.variables[*at]));
        let targets = Vec::from_iter(tables.filter_map(|name| module.symbol(name)?.variable()));
        outside.extend(targets);
        outside.sort_unstable();
        outside.dedup();

        let mut declared = Vec::from_iter(
            outside.iter().map(|&at| (Declared::Outside(at), &module.variables[at])),
        );
        for (place, (_, body)) in bodies.iter().enumerate() {
            for (at, statement) in body.iter().enumerate() {
                if let Statement::Variable(variable) = statement {
                    declared.push((Declared::Inside(place, at), variable));
                }
            }
        }
        let (mut shared_offsets, mut end, mut dynamic_alignment) = (HashMap::new(), 0u64, 16);
        for (key, variable) in declared.into_iter().filter(|it| it.1.space == Space::Shared) {
            let start = place(variable, &mut end, MOST_SHARED_BYTES)?;
            shared_offsets.insert(key, (!variable.is_extern).then_some(start));
            if variable.is_extern {
                dynamic_alignment = variable.alignment.max(dynamic_alignment);
            }
        }
        let counters = end.next_multiple_of(4);
        let taken = if has_reduction { counters + COUNTER_BYTES } else { end };
        let dynamic_offset = taken.next_multiple_of(dynamic_alignment) as u32;
        Ok(Self {
            bodies,
            places,
            pointed_to: indirect.unwrap_or_default(),
            shared: SharedMemory { static_bytes: end as u32, dynamic_offset },
            shared_offsets,
            counted_barriers,
            counters: counters as u32,
        })
    }

    /// Where a variable lies, if it is in shared memory.
    pub fn shared_offset(&self, variable: Declared) -> Option<u32> {
        self.shared_offsets.get(&variable).map(|it| it.unwrap_or(self.shared.dynamic_offset))
    }
}

/// Puts a shared or local variable after `end`, and gives its offset. An `.extern` takes no room.
pub fn place(variable: &Variable, end: &mut u64, most_bytes: u64) -> Result<u32> {
    let Variable { name, line, alignment, .. } = variable;
    if *alignment > MOST_ALIGNMENT {
        return Err(damaged(
            *line,
            format!("{name:.200} is aligned to over {MOST_ALIGNMENT} bytes"),
        ));
    }
    let start = end.next_multiple_of(*alignment);
    if !variable.is_extern {
        *end = start.saturating_add(variable.bytes());
    }
    if *end > most_bytes {
        return Err(damaged(
            *line,
            format!("{name:.200} ends past the limit of {most_bytes} bytes"),
        ));
    }
    Ok(start as u32)
}
