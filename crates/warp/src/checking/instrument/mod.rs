//! Puts probes into a kernel in SSA form, in place of the notes that lowering left. It adds no
//! blocks.

mod accesses;
mod pointers;
mod quiet;
mod taints;
mod volatiles;

use std::collections::HashMap;

use pointers::Pointer;
use taints::Taint;

use super::sites::{Event, Role, Sites};
use crate::analysis::{Flow, Loop, leading_to};
use crate::ir::*;

struct Instrumenter<'a> {
    b: Builder<'a>,
    sites: &'a mut Sites,
    /// The place that the next effect belongs to.
    place: u32,
    /// These four are by the values that the function had.
    pointers: Vec<Option<Pointer>>,
    taints: Vec<Option<Taint>>,
    constants: Vec<Option<u64>>,
    is_used: Vec<bool>,
    /// The lanes that came to the latest exchange.
    came: Option<Value>,
    /// The area of each access that cannot race, by its first result.
    quiet: HashMap<Value, u32>,
    weak: volatiles::Weak,
    has_local_base: bool,
    /// Whether a loop has a strong load.
    may_spin: bool,
    /// Whether there has been a fence since the latest strong write.
    is_after_fence: bool,
    /// Whether no wait can follow, and the block has had no store.
    is_tail: bool,
}

pub fn run(function: &mut Function, flow: &Flow, sites: &mut Sites) {
    sites.local_bytes = function.local_bytes;
    sites.has_releases = sites.places.iter().any(|it| matches!(it.role, Role::Releases(_)))
        || function.insts().any(|it| it.op == Op::Barrier && !it.args.is_empty());
    sites.has_copies = sites.places.iter().any(|it| it.role == Role::Copies);
    accesses::strengthen_peeks(function, flow);
    let waits = |block: &BlockId| {
        function[*block].insts.iter().any(|it| matches!(it.op, Op::Barrier | Op::Exchange(_)))
    };
    let leads_to_wait = leading_to(&flow.predecessors, function.block_ids().filter(waits));
    let (may_point, may_be_tainted) =
        (reach(function, pointers::gives), reach(function, taints::gives));
    let (values, parameters) = (
        function.types.len(),
        Vec::from_iter(function.blocks.iter().map(|block| block.parameters.clone())),
    );
    let is_of_local =
        |inst: &Inst| matches!(inst.op, Op::Input(Input::LocalBase) | Op::Note(Note::Local));
    let has_local_base = function.insts().any(is_of_local);
    let mut in_loops = function
        .block_ids()
        .filter(|it| flow.innermost(*it).is_some())
        .flat_map(|it| &function[it].insts);
    let may_spin =
        in_loops.any(|inst| matches!(inst.op, Op::Load(_, order) if order != Order::Plain));
    let is_idle = |each: &&Loop| {
        let mut insts = each.blocks().flat_map(|block| &function[block].insts);
        function[each.header].parameters.is_empty()
            && insts.all(|inst| inst.op.is_pure() || matches!(inst.op, Op::Note(_)))
    };
    let idle_latches = Vec::from_iter(flow.loops.iter().filter(is_idle).map(|each| each.latch));
    let mut all = Instrumenter {
        weak: volatiles::weak(function, flow, sites.has_releases),
        quiet: quiet::find(function, sites),
        is_used: used(function),
        may_spin,
        is_after_fence: false,
        has_local_base,
        b: Builder::new(function, BlockId::ENTRY),
        sites,
        place: 0,
        pointers: vec![None; values],
        taints: vec![None; values],
        constants: vec![None; values],
        came: None,
        is_tail: false,
    };
    for (block, own) in all.b.function.block_ids().zip(&parameters) {
        all.b.block = block;
        for &parameter in own {
            if may_point[parameter.index()] {
                all.add_pointer_parameter(parameter);
            }
            if may_be_tainted[parameter.index()] {
                all.add_taint_parameters(parameter);
            }
        }
    }
    for block in all.b.function.block_ids() {
        all.b.block = block;
        let insts = std::mem::take(&mut all.b.function[block].insts);
        if idle_latches.contains(&block) {
            all.probe(Event::Spin, None, &[], &[]);
        }
        all.is_tail = leads_to_wait[0] && !leads_to_wait[block.index()];
        all.place = if insts.is_empty() { all.place } else { 0 };
        if block == BlockId(1) && !all.quiet.is_empty() {
            all.probe(Event::Internal, None, &[], &[]);
        }
        insts.into_iter().for_each(|inst| all.inst(inst));
        let mut end = std::mem::take(&mut all.b.function[block].end);
        for edge in end.edges_mut() {
            for (&parameter, arg) in parameters[edge.to.index()].iter().zip(edge.args.clone()) {
                if may_point[parameter.index()] {
                    edge.args.push(all.pass_pointer(arg, parameter));
                }
                if may_be_tainted[parameter.index()] {
                    edge.args.extend([all.cause(arg), all.unwritten_bits(arg)]);
                }
            }
        }
        all.b.end(end);
    }
}

/// Which values an instruction or an edge takes.
fn used(function: &Function) -> Vec<bool> {
    let mut is_used = vec![false; function.types.len()];
    let edges = function.blocks.iter().flat_map(|block| block.end.edges());
    let all = function.insts().flat_map(|it| &it.args).chain(edges.flat_map(|it| &it.args));
    all.for_each(|arg| is_used[arg.index()] = true);
    is_used
}

/// The values that may have a property. `gives` is told whether any argument may.
fn reach(function: &Function, gives: fn(&Function, &Inst, bool) -> bool) -> Vec<bool> {
    let mut has = vec![false; function.types.len()];
    loop {
        let mut is_stale = false;
        for (id, block) in function.block_ids().zip(&function.blocks) {
            for inst in &block.insts {
                let gives = gives(function, inst, inst.args.iter().any(|arg| has[arg.index()]));
                inst.results.iter().for_each(|result| has[result.index()] = gives);
            }
            for edge in block.end.edges() {
                for (parameter, arg) in function[edge.to].parameters.iter().zip(&edge.args) {
                    if has[arg.index()] && !std::mem::replace(&mut has[parameter.index()], true) {
                        is_stale |= edge.to <= id;
                    }
                }
            }
        }
        if !is_stale {
            return has;
        }
    }
}

impl Instrumenter<'_> {
    fn role(&self) -> &Role {
        &self.sites.places[self.place as usize].role
    }

    /// A probe by the lanes for which a predicate holds, or by all.
    fn probe(
        &mut self,
        event: Event,
        when: Option<Value>,
        args: &[Value],
        results: &[Type],
    ) -> Values {
        let when = when.unwrap_or_else(|| self.b.constant(Type::Pred, 1));
        let site = self.sites.add(self.place, event);
        self.b.inst(Op::Probe(site), &[&[when], args].concat(), results)
    }

    fn is_set(&mut self, value: Value) -> Value {
        match self.b.type_of(value) {
            Type::Pred => value,
            kind => {
                let zero = self.b.constant(kind, 0);
                self.b.compare(Compare::NotEqual, value, zero)
            }
        }
    }

    /// Probes the lanes in which a value that matters has unwritten bits.
    fn depend_on(&mut self, value: Value, is_address: bool) {
        if self.taints[value.index()].is_some() {
            let cause = self.cause(value);
            let is_tainted = self.is_set(cause);
            self.probe(Event::Use { is_address }, Some(is_tainted), &[cause], &[]);
        }
    }

    fn inst(&mut self, inst: Inst) {
        match inst.op {
            Op::Note(Note::At(place)) => self.place = place,
            Op::Note(Note::Decides) => self.depend_on(inst.args[0], false),
            Op::Note(Note::Copies(step)) => _ = self.probe(Event::Copies(step), None, &[], &[]),
            Op::Load(..) | Op::Store(..) | Op::Atomic(..) => self.access(inst),
            Op::Fence | Op::Pause => {
                if let Role::Releases(scope) = *self.role() {
                    self.probe(Event::Fence(scope), None, &[], &[]);
                    self.is_after_fence = true;
                }
                self.b.push(inst);
            }
            Op::Barrier if inst.args.is_empty() => {
                self.probe(Event::Barrier, None, &[], &[]);
                self.b.push(inst);
            }
            Op::Barrier | Op::Arrive => {
                let (number, waits) = (inst.args[0], inst.op == Op::Barrier);
                self.probe(Event::Arrive { waits }, None, &inst.args, &[]);
                self.b.push(inst);
                if waits {
                    self.probe(Event::Leave, None, &[number], &[]);
                }
            }
            Op::Exchange(_) => self.exchange(inst),
            op => {
                if let Op::Const(bits) = op {
                    self.constants[inst.results[0].index()] = Some(bits);
                }
                self.b.push(match op {
                    Op::Note(_) | Op::Object(_) => {
                        Inst::new(Op::Copy, &inst.args[..1], &inst.results)
                    }
                    _ => inst.clone(),
                });
                self.follow_pointers(&inst);
                self.follow_taints(&inst);
            }
        }
    }

    /// Each value takes its cause and its unwritten bits along, so that all exchanges of a tag agree.
    fn exchange(&mut self, mut inst: Inst) {
        let (members, present) = (inst.args[0], inst.results[0]);
        self.depend_on(members, false);
        let running = self.b.op(Op::ActiveMask, &[], Type::B32);
        let differ = self.b.compare(Compare::NotEqual, members, running);
        self.probe(Event::Await, Some(differ), &[members], &[]);
        for index in 1..inst.args.len() {
            let (value, result) = (inst.args[index], inst.results[index]);
            let sent = [self.cause(value), self.unwritten_bits(value)];
            let [cause, bits] = sent.map(|it| self.b.function.value(self.b.type_of(it)));
            inst.args.extend(sent);
            inst.results.extend([cause, bits]);
            if let Some(taint) = &self.taints[value.index()] {
                self.taints[result.index()] = Some(taint.like(cause, bits));
            }
        }
        self.b.push(inst);
        self.probe(Event::Exchange, None, &[members, present], &[]);
        self.came = Some(self.b.binary(Binary::And, members, present));
    }
}
