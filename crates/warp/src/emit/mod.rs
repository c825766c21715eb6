//! From a kernel that the passes have prepared to LLVM IR.

mod arithmetic;
mod atomics;
mod control;
mod driver;
mod library;
mod memory;
mod pieces;
mod prefetch;
mod probes;
mod scattered;
mod stops;
mod stretch;
mod term;
mod values;
mod vectors;
mod warp;
mod writer;

use std::collections::{BTreeSet, HashMap};

use driver::{Frame, Layout};
use offhand_core::Result;
use writer::{POINTER, Term, Variable, Writer, int, number, numbers};

use crate::analysis::{Deferred, Divergence, Homes, Waits};
use crate::ir::{BlockId, Convert, Function, Inst, Op, Value};
use crate::passes::Kernel;
use crate::{Target, Vectors, abi};

struct Emitter<'a> {
    w: Writer,
    function: &'a Function,

    target: Target,
    width: u32,
    lanes: &'a Divergence,
    waits: &'a Waits,
    deferred: &'a Deferred<'a>,
    homes: &'a Homes,
    layout: &'a Layout,
    /// The blocks at which lanes may wait while others run.
    meeting_places: &'a BTreeSet<BlockId>,
    ahead: Vec<prefetch::Ahead>,
    frame: Frame,
    last_uses: Vec<Option<(BlockId, usize)>>,

    /// The lanes that have come to each block.
    masks: Vec<Variable>,
    parameters: HashMap<Value, Variable>,
    /// The values that other blocks read, and that have no home.
    travelling: HashMap<Value, Variable>,
    /// The values that are in registers here. Those of the entry always are.
    at_hand: HashMap<Value, Term>,
    order_at_hand: Vec<Value>,
    /// From this place in the block on, those that are defined now will not be.
    horizon: usize,
    spare_pieces: usize,
    spare_copies: usize,

    block: BlockId,
    /// The running lanes, as an integer.
    mask: Term,
    /// Whether those are known to be all of them.
    is_whole: bool,
    /// The guards that are known to hold, in order.
    holding: Vec<Value>,
    /// In a checked kernel, the lanes that the latest probe has kept from their access.
    refused: Option<Variable>,
}

pub fn module(Kernel { function, flow, groups }: &Kernel, target: Target) -> Result<String> {
    let (lanes, deferred, width) =
        (Divergence::of(function)?, Deferred::of(function), groups.width);
    let waits = Waits::of(function, flow, &lanes, groups.most() == 1);
    let homes = Homes::of(function, &deferred, &lanes, &waits, width)?;
    let layout = Layout::of(*groups, &waits, &homes, function.local_bytes)?;

    let mut w = Writer::new(target.vectors);
    let table = Vec::from_iter(layout.plan.table().iter().map(|word| format!("i32 {word}")));
    w.global(
        abi::PLAN,
        format_args!("constant [{} x i32] [{}], align 4", table.len(), table.join(", ")),
    );
    let (parameters, outer) = w.start_function(&[POINTER]);
    let is_checked = function.insts().any(|inst| matches!(inst.op, Op::Probe(_)));
    let mut emitter = Emitter {
        refused: is_checked.then(|| w.variable(int(width))),
        frame: Frame::new(&mut w, parameters[0].clone()),
        masks: function.blocks.iter().map(|_| w.variable(int(width))).collect(),
        w,
        function,
        target,
        width,
        lanes: &lanes,
        waits: &waits,
        deferred: &deferred,
        homes: &homes,
        layout: &layout,
        meeting_places: &function.block_ids().flat_map(|it| lanes.waiting(it)).copied().collect(),
        ahead: prefetch::plan(function, flow, *groups, waits.count() > 0),
        last_uses: values::last_uses(function, &deferred),
        spare_copies: if is_checked { 0 } else { stretch::SPARE_COPIES },
        holding: Vec::new(),
        horizon: usize::MAX,
        parameters: HashMap::new(),
        travelling: HashMap::new(),
        at_hand: HashMap::new(),
        order_at_hand: Vec::new(),
        spare_pieces: memory::SPARE_PIECES,
        block: BlockId::ENTRY,
        mask: number(width, -1),
        is_whole: true,
    };
    emitter.blocks(*groups);
    emitter.w.end_function(outer, "i32", abi::ENTRY, &parameters, "");
    Ok(emitter.w.finish())
}

impl Emitter<'_> {
    /// What all the threads of a block have the same of.
    fn prologue(&mut self) {
        self.function[BlockId::ENTRY].insts.iter().for_each(|inst| self.inst(inst));
    }

    /// Any instruction that is not a stop.
    fn inst(&mut self, inst: &Inst) {
        let term = match inst.op {
            _ if self.deferred.defers(inst) => return,
            Op::Probe(site) => return self.probe(inst, site),
            Op::Load(..) | Op::Store(..) | Op::Atomic(..) if let Some(refused) = &self.refused => {
                return self.unless_refused(inst, refused.clone());
            }
            Op::Load(space, order) | Op::Store(space, order) => {
                return self.access(inst, space, order);
            }
            Op::Atomic(space, op) => return self.atomic(inst, space, op),
            Op::Service(service) => return self.service(inst, service),
            Op::Products(product) => return self.products(inst, product),
            Op::Fence => return self.w.line("fence seq_cst"),
            Op::Pause => return self.w.line("fence syncscope(\"singlethread\") seq_cst"),
            Op::Barrier | Op::Exchange(_) => return self.pass(inst),
            Op::Written => self.written(),
            Op::ActiveMask => self.mask.clone(),
            Op::Permute => self.permute(inst),
            Op::Fold(op) => self.fold(inst, op),
            Op::Ballot => {
                let all = self.vector(inst.args[0]);
                self.w.mask(&all)
            }
            _ => self.pure(inst),
        };
        self.define(inst.results[0], term);
    }

    fn pure(&mut self, inst: &Inst) -> Term {
        let kind = self.function.type_of(inst.results[0]);
        let args = Vec::from_iter(inst.args.iter().map(|arg| self.term(*arg)));
        match inst.op {
            Op::Input(input) => self.input(input),
            Op::Argument { index, offset } => self.argument(index, offset, kind),
            Op::Library(function) => self.w.library(function, &args, &self.mask, self.target),
            Op::Rounded(rounding, op) => self.w.rounded(rounding, op, &args, kind, self.target),
            Op::Convert(Convert::FloatToHalf) if self.target.vectors != Vectors::Neon => {
                self.w.halves_on_x86(&args[0])
            }
            Op::Spread(pattern) => {
                let segments = Vec::from_iter(args.iter().map(|base| {
                    let base = self.w.as_int(base);
                    self.w.widen(&base, Some(self.width / args.len() as u32))
                }));
                let (bases, pattern) =
                    (self.w.concatenate(&segments), &self.function.patterns[pattern as usize]);
                self.w.binary("add", &bases, &numbers(kind.bits(), pattern.iter().copied()))
            }
            Op::Indexed(scale) => {
                let [base, index] = [&args[0], &args[1]].map(|it| self.w.as_int(it));
                let index = self.w.resize(&index, 64, true);
                let offset = self.w.with("mul", &index, scale);
                self.w.binary("add", &base, &offset)
            }
            op => self.w.compute(op, &args, kind),
        }
    }
}
