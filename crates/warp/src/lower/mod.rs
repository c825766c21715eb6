//! Says in the IR what each PTX instruction means.

mod atomic;
mod barrier;
mod bits;
mod call;
mod code;
mod compare;
mod control;
mod convert;
mod float;
mod function;
mod integer;
mod math;
mod memory;
mod names;
mod notes;
mod reach;
mod rounding;
mod special;
mod step;
mod tables;
mod tensor;
#[cfg(test)]
mod tests;
mod video;
mod warp;

use std::cell::{Cell, RefCell};
use std::collections::HashMap;

use function::Frame;
use names::{Named, Placement};
use offhand_core::{Result, refuse};
pub use reach::SharedMemory;
use reach::{Declared, Reach};
use step::{Lowered, Step};

use crate::checking::Sites;
use crate::ptx::{Instruction, Module, Space, Symbol};
use crate::{Variables, ir};

/// What all of a kernel's functions share.
struct Kernel<'a> {
    module: &'a Module,
    reach: Reach<'a>,
    variables: Variables,
    /// The tag of each form of instruction that exchanges values within a warp.
    tags: RefCell<HashMap<String, u32>>,
    /// The size of the functions that have been lowered.
    size: Cell<usize>,
    /// If the kernel is checked.
    sites: Option<RefCell<Sites>>,
}

/// A kernel, and then the functions that it can call.
pub fn lower(module: &Module, kernel: &str) -> Result<Vec<ir::Function>> {
    Kernel::of(module, kernel)?.functions()
}

/// The same, with [`notes`] for checking mode.
pub fn with_notes(module: &Module, name: &str) -> Result<(Vec<ir::Function>, Sites)> {
    let mut kernel = Kernel::of(module, name)?;
    let sites = notes::start(module, &kernel.variables, name, kernel.reach.shared.dynamic_offset);
    kernel.sites = Some(sites.into());
    Ok((kernel.functions()?, kernel.sites.take().unwrap_or_default().into_inner()))
}

impl<'a> Kernel<'a> {
    fn of(module: &'a Module, name: &str) -> Result<Self> {
        if let Some(line) = module.unprocessed_line {
            refuse!(
                Unsupported,
                "line {line}: the PTX needs C's preprocessor; run that on it first"
            );
        }
        if let Some(entry) = module.kernel(name)
            && entry.required_cluster.is_some_and(|blocks| blocks != [1; 3])
        {
            let line = entry.line;
            refuse!(
                Unsupported,
                "line {line}: {name} needs clusters of blocks, which the CPU lacks"
            );
        }
        let (reach, variables) = (Reach::of(module, name)?, Variables::of(module)?);
        Ok(Self { module, reach, variables, tags: Default::default(), size: 0.into(), sites: None })
    }

    fn functions(&self) -> Result<Vec<ir::Function>> {
        (0..self.reach.bodies.len()).map(|place| function::lower(self, place)).collect()
    }

    /// A variable outside any function.
    fn variable(&self, name: &str) -> Lowered<Named<'a>> {
        let Some(Symbol::Variable(index)) = self.module.symbol(name) else {
            return Err(format!("{name:.200} is not known"));
        };
        let variable = &self.module.variables[index];
        let home = match variable.space {
            Space::Shared if variable.is_initialized() => {
                return Err(format!("{name:.200} is shared, and so cannot have an initializer"));
            }
            Space::Shared => {
                self.reach.shared_offset(Declared::Outside(index)).map(Placement::Shared)
            }
            _ => {
                self.variables.find(self.module, name).map(|at| Placement::Global(at.start as u64))
            }
        };
        let home = home.ok_or_else(|| format!("{name:.200} is not a variable that is defined"))?;
        Ok(Named::in_memory(variable, home))
    }
}

type Meaning = fn(&Step) -> Lowered;

/// An instruction that only computes, and so can run whatever its guard says.
fn computation(instruction: &Instruction) -> Option<Meaning> {
    let is_float =
        |modifier: &&str| matches!(*modifier, "f32" | "f64" | "f16" | "f16x2" | "bf16" | "bf16x2");
    let is_float = instruction.modifiers.iter().any(is_float);
    Some(match instruction.name {
        "add" | "sub" | "mul" | "mad" | "fma" | "div" | "rcp" | "sqrt" if is_float => {
            float::arithmetic
        }
        "min" | "max" if is_float => float::extreme,
        "abs" | "neg" | "copysign" if is_float => float::change_sign,
        "ex2" | "lg2" | "sin" | "cos" | "tanh" | "rsqrt" => float::approximate,
        "add" | "addc" | "sub" | "subc" => integer::sum,
        "mul" | "mad" | "madc" | "mul24" | "mad24" => integer::product,
        "div" | "rem" | "abs" | "neg" | "sad" => integer::other,
        "min" | "max" => integer::extreme,
        "dp4a" | "dp2a" => integer::dot_product,
        "and" | "or" | "xor" | "not" | "cnot" => bits::logic,
        "lop3" => bits::look_up,
        "shl" | "shr" => bits::shift,
        "shf" => bits::funnel_shift,
        "popc" | "clz" | "brev" | "bfind" => bits::count,
        "fns" => bits::find_set,
        "bfe" => bits::extract,
        "bfi" => bits::insert,
        "bmsk" | "szext" => bits::mask,
        "prmt" => bits::permute,
        "set" | "setp" => compare::set,
        "selp" | "slct" => compare::select,
        "testp" => compare::classify,
        "cvt" => convert::convert,
        "mov" => memory::copy,
        "cvta" => memory::convert_address,
        "isspacep" => memory::is_in_space,
        "createpolicy" => memory::create_policy,
        "vadd" | "vsub" | "vabsdiff" | "vmin" | "vmax" | "vshl" | "vshr" | "vset" => video::scalar,
        "vadd2" | "vsub2" | "vavrg2" | "vabsdiff2" | "vmin2" | "vmax2" | "vset2" => video::packed,
        "vadd4" | "vsub4" | "vavrg4" | "vabsdiff4" | "vmin4" | "vmax4" | "vset4" => video::packed,
        _ => return None,
    })
}

/// Any other instruction.
fn action(instruction: &Instruction) -> Option<Meaning> {
    Some(match instruction.name {
        "ld" | "ldu" => memory::load,
        "st" => memory::store,
        "cp" => memory::copy_async,
        "prefetch" | "prefetchu" | "applypriority" | "discard" | "pmevent" => memory::hint,
        "atom" | "red" => atomic::atomic,
        "membar" | "fence" | "nanosleep" => atomic::fence,
        "bar" | "barrier" => barrier::barrier,
        "mbarrier" => barrier::in_memory,
        "shfl" => warp::shuffle,
        "vote" => warp::vote,
        "match" => warp::match_values,
        "redux" => warp::reduce,
        "elect" => warp::elect,
        "activemask" => warp::active_mask,
        "mma" => tensor::mma,
        "wmma" => tensor::wmma,
        "ldmatrix" | "stmatrix" | "movmatrix" => tensor::move_tiles,
        "bra" => control::branch,
        "brx" => control::branch_by_index,
        "ret" | "exit" | "trap" | "brkpt" => control::leave,
        "call" => call::call,
        _ => return None,
    })
}

fn instruction(step: &Step) -> Lowered {
    let guard = step.instruction.guard.as_ref().map(|it| step.value(it, step::PRED)).transpose()?;
    notes::around(step, guard, || guarded(step, guard))
}

fn guarded<'a>(step: &Step<'a>, guard: Option<code::Bits<'a>>) -> Lowered {
    if let Some(meaning) = computation(step.instruction) {
        return meaning(step).and_then(|()| step.finish(guard));
    }
    let meaning = action(step.instruction).ok_or("the instruction is not known")?;
    let run = || meaning(step).and_then(|()| step.finish(None));
    match guard {
        Some(guard) if step.name() != "bra" => step.code.only_if(guard, run),
        _ => run(),
    }
}
