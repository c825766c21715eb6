//! Chooses how many threads of a block run together.

use offhand_core::Result;

use crate::analysis::{Divergence, Flow};
use crate::ir::*;
use crate::{Target, Vectors};

pub const WARP: u32 = 32;
pub const MOST_THREADS: u32 = 1024;
/// Operations.
const SMALL: usize = 200;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Groups {
    /// The lanes of one: 1, 8, 16, 32 or 64.
    pub width: u32,
    /// The block's size, if the kernel is compiled for one.
    pub block: Option<[u32; 3]>,
    /// Whether each row of the block is padded, so that no group has parts of two.
    is_padded: bool,
}

impl Groups {
    /// Wide groups hide latency and share the scalar work, until their values outgrow the registers.
    pub fn choose(function: &Function, block: Option<[u32; 3]>, target: Target) -> Self {
        let needs_warps = function.insts().any(|inst| match inst.op {
            Op::Exchange(_) | Op::ActiveMask | Op::Arrive | Op::Probe(_) => true,
            Op::Barrier => !inst.args.is_empty(),
            // Old kernels count on a warp's volatile accesses being in step.
            Op::Load(_, order) | Op::Store(_, order) => order == Order::Volatile,
            _ => false,
        });
        if needs_warps {
            return Self { width: WARP, block, is_padded: false };
        }
        let registers = match function.insts().count() {
            0..400 => 4,
            400..3000 => 2,
            _ => 1,
        };
        let widest = registers * if target.vectors == Vectors::Avx512 { 16 } else { 8 };
        Self::up_to(widest, block)
    }

    /// The widest groups that need little padding.
    fn up_to(widest: u32, block: Option<[u32; 3]>) -> Self {
        let of = |width| Self { width, block, is_padded: true };
        let lanes = |width| of(width).most() * width;
        let is_tight = |width: &u32| 4 * lanes(*width) <= 5 * lanes(widest.min(16));
        of([64, 32, 16].into_iter().filter(|it| *it <= widest).find(is_tight).unwrap_or(8))
    }

    /// Another choice, if what the passes made of a kernel with this one shows it to be faster.
    pub fn better(self, trial: &Function, flow: &Flow) -> Result<Option<Self>> {
        let has = |op: Op| trial.insts().any(|inst| inst.op == op);
        let better = if !self.is_padded || has(Op::Poll) {
            self
        } else if has(Op::Barrier) {
            // Each group pays at each barrier, and in a small kernel that outweighs spilling.
            if self.width == 32 && trial.insts().count() < SMALL {
                Self::up_to(64, self.block)
            } else {
                self
            }
        } else if !has(Op::Step) && mostly_gathers(trial, flow)? {
            Self { width: 1, is_padded: false, ..self }
        } else {
            self
        };
        Ok(Some(better).filter(|it| *it != self))
    }

    /// The lanes that a row of a block takes.
    pub fn row(self, [x, y, z]: [u32; 3]) -> u32 {
        match self.is_padded && y * z > 1 {
            true => x.next_power_of_two().min(x.next_multiple_of(self.width)),
            false => x,
        }
    }

    /// How many a block has at most. If its size is known, that is how many it has.
    pub fn most(self) -> u32 {
        self.block
            .map_or(MOST_THREADS, |size| self.row(size) * size[1] * size[2])
            .div_ceil(self.width)
    }
}

/// A gathered lane costs about as much as this many operations of a thread that runs alone.
const GATHER_COST: usize = 8;

fn mostly_gathers(function: &Function, flow: &Flow) -> Result<bool> {
    let lanes = Divergence::of(function)?;
    // Lanes are taken to be far apart if that comes from memory, or from a stride that is not constant.
    let mut is_apart = vec![false; function.types.len()];
    let definitions = function.definitions();
    let is_constant =
        |value: &Value| definitions[value.index()].is_some_and(|it| matches!(it.op, Op::Const(_)));
    let (mut gathers, mut operations) = (0, 0);
    for block in function.block_ids() {
        let is_in_loop = flow.innermost(block).is_some();
        for inst in &function[block].insts {
            let gives_apart = match inst.op {
                Op::Spread(_) | Op::Guess(_) => false,
                Op::Load(..) => true,
                Op::Binary(Binary::Mul) if !inst.args.iter().any(is_constant) => true,
                _ => inst.args.iter().any(|arg| is_apart[arg.index()]),
            };
            inst.results
                .iter()
                .for_each(|it| is_apart[it.index()] = gives_apart && lanes.is_varying(*it));
            if is_in_loop && inst.args.iter().any(|arg| lanes.is_varying(*arg)) {
                match inst.op {
                    Op::Load(..) | Op::Store(..) if is_apart[inst.args[0].index()] => gathers += 1,
                    Op::Library(_) => operations += 4 * GATHER_COST,
                    _ => operations += 1,
                }
            }
        }
    }
    Ok(GATHER_COST * gathers > operations)
}
