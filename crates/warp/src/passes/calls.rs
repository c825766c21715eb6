//! Makes one function of a kernel and all that it calls.
//!
//! Most callees are copied to each call. One that is recursive, or large and called often, is there
//! once: a call sets a register that says where to return, and jumps. A recursive call keeps the
//! caller's registers in local memory meanwhile.

use std::collections::HashMap;

use offhand_core::{Result, refuse};

use crate::abi::Service;
use crate::analysis::{Effort, components, live_in};
use crate::ir::*;

/// The instructions that copies of one callee may add, unless it is no larger than `TINY`.
const GROWTH: usize = 4000;
const TINY: usize = 40;
const MOST_INSTRUCTIONS: usize = 1 << 20;
/// Local memory for recursion, beyond one frame of each function.
const RECURSION_BYTES: u64 = 16 << 10;
/// CUDA's limit.
const MOST_LOCAL_BYTES: u64 = 512 << 10;

/// What is decided about a function before any is copied.
#[derive(Clone, Default)]
struct Callee {
    component: usize,
    is_recursive: bool,
    is_copied: bool,
    instructions: usize,
    /// The registers to keep at each recursive call, by its block and its place there.
    kept: HashMap<(BlockId, usize), Vec<Value>>,
    /// Its variables, and then room for those registers.
    frame_bytes: u64,
    /// That, and the frames of the calls that it makes with no recursion.
    stack_bytes: u64,
}

/// A function's blocks and registers in the kernel.
#[derive(Clone, Copy)]
struct Instance {
    function: usize,
    first_value: u32,
    entry: BlockId,
    /// Where its returns jump.
    exit: BlockId,
    /// Which call to return to, if it is not copied.
    link: Value,
}

struct Flattener<'a> {
    functions: &'a [Function],
    callees: Vec<Callee>,
    kernel: Function,
    stack_pointer: Value,
    /// The functions that are there once, each with the blocks that it returns to.
    single: Vec<Option<(Instance, Vec<BlockId>)>>,
    unfilled: Vec<Instance>,
}

pub fn flatten(mut functions: Vec<Function>) -> Result<Function> {
    resolve_indirect(&mut functions)?;
    let callees = plan(&functions)?;
    let is_recursive = callees.iter().any(|callee| callee.is_recursive);
    let local_bytes = callees[0].stack_bytes + if is_recursive { RECURSION_BYTES } else { 0 };
    if callees[0].stack_bytes > MOST_LOCAL_BYTES {
        refuse!(
            Unsupported,
            "a thread needs {local_bytes} bytes of local memory; the limit is {MOST_LOCAL_BYTES}"
        );
    }

    let mut kernel = Function { local_bytes: local_bytes as u32, ..Function::default() };
    let [entry, start] = [(); 2].map(|()| kernel.block());
    let mut b = Builder::new(&mut kernel, entry);
    b.fall_into(start);
    let (stack_pointer, is_thread) = (b.constant(Type::B32, 0), b.input(Input::IsThread));
    b.only_if(is_thread);
    let (start, single) = (b.block, vec![None; functions.len()]);
    let mut all = Flattener {
        functions: &functions,
        callees,
        kernel,
        stack_pointer,
        single,
        unfilled: Vec::new(),
    };
    all.kernel[start].end = End::Jump(all.instance(0).entry.into());
    let mut instructions = 0;
    while let Some(instance) = all.unfilled.pop() {
        instructions +=
            size(&functions[instance.function]) + functions[instance.function].types.len() / 8;
        if instructions > MOST_INSTRUCTIONS {
            refuse!(
                Unsupported,
                "the kernel and its calls have more than {MOST_INSTRUCTIONS} operations"
            );
        }
        all.fill(instance);
    }
    for (instance, returns) in all.single.iter().flatten() {
        let mut b = Builder::new(&mut all.kernel, instance.exit);
        for (number, block) in returns.iter().enumerate().skip(1) {
            let number = b.constant(Type::B32, number as u64);
            let is_it = b.compare(Compare::Equal, instance.link, number);
            let other = b.only_if(is_it);
            b.fall_into(*block);
            b.block = other;
        }
        b.fall_into(returns[0]);
    }
    Ok(all.kernel)
}

fn size(function: &Function) -> usize {
    function.insts().count() + function.blocks.len()
}

fn calls(function: &Function) -> impl Iterator<Item = usize> {
    function.insts().filter_map(|inst| {
        if let Op::Call(callee) = inst.op { Some(callee as usize) } else { None }
    })
}

/// Makes each indirect call a choice among the functions that it could reach.
fn resolve_indirect(functions: &mut [Function]) -> Result<()> {
    let signature = |function: &Function, args: &[Value], results: &[Value]| {
        [args, results].map(|values| Vec::from_iter(values.iter().map(|it| function.type_of(*it))))
    };
    let mut candidates: HashMap<_, Vec<_>> = HashMap::new();
    for (index, function) in (0..).zip(&*functions) {
        let alike = candidates.entry(signature(function, &function.parameters, &function.results));
        alike.or_default().extend(function.address.map(|address| (index, address)));
    }
    let mut effort = Effort::default();
    for function in functions {
        for block in function.block_ids() {
            let Block { insts, end, .. } = std::mem::take(&mut function[block]);
            let mut b = Builder::new(function, block);
            for inst in insts {
                if inst.op != Op::CallIndirect {
                    b.push(inst);
                    continue;
                }
                let (pointer, args, after) = (inst.args[0], &inst.args[1..], b.function.block());
                for &(callee, address) in candidates
                    .get(&signature(b.function, args, &inst.results))
                    .into_iter()
                    .flatten()
                {
                    effort.spend(256 + 32 * args.len())?;
                    let address = b.constant(Type::B64, address);
                    let is_it = b.compare(Compare::Equal, pointer, address);
                    let other = b.only_if(is_it);
                    b.push(Inst::new(Op::Call(callee), args, &inst.results));
                    b.fall_into(after);
                    b.block = other;
                }
                b.op(Op::Service(Service::BadCall), &[pointer], Type::B64);
                b.block = after;
            }
            b.end(end);
        }
    }
    Ok(())
}

fn plan(functions: &[Function]) -> Result<Vec<Callee>> {
    let alignment = functions.iter().map(|it| u64::from(it.local_alignment)).fold(16, u64::max);
    let mut callers = vec![0usize; functions.len()];
    functions.iter().flat_map(calls).for_each(|callee| callers[callee] += 1);
    let mut callees = vec![Callee::default(); functions.len()];
    for (component, members) in (1..).zip(components(0, |it| calls(&functions[it]).collect())) {
        members.iter().for_each(|member| callees[*member].component = component);
        for index in members {
            let function = &functions[index];
            let (inner, outer): (Vec<_>, Vec<_>) =
                calls(function).partition(|it| callees[*it].component == component);
            let is_recursive = !inner.is_empty();
            let outer = || outer.iter().map(|it| &callees[*it]);
            let instructions = size(function)
                + outer().filter(|it| it.is_copied).map(|it| it.instructions).sum::<usize>();
            let growth = instructions.saturating_mul(callers[index].saturating_sub(1));
            let is_copied = !is_recursive && (instructions <= TINY || growth <= GROWTH);
            let kept = match is_recursive {
                true => kept_registers(function, |callee| callees[callee].component == component)?,
                false => HashMap::new(),
            };
            let registers = kept.values().map(|it| it.len() as u64 + 1).max().unwrap_or(0);
            let frame_bytes = (u64::from(function.local_bytes).next_multiple_of(8) + 8 * registers)
                .next_multiple_of(alignment);
            let stack_bytes = frame_bytes + outer().map(|it| it.stack_bytes).max().unwrap_or(0);
            callees[index] = Callee {
                component,
                is_recursive,
                is_copied,
                instructions,
                kept,
                frame_bytes,
                stack_bytes,
            };
        }
    }
    Ok(callees)
}

fn kept_registers(
    function: &Function,
    is_recursive: impl Fn(usize) -> bool,
) -> Result<HashMap<(BlockId, usize), Vec<Value>>> {
    let (live_in, mut kept, mut effort) = (live_in(function)?, HashMap::new(), Effort::default());
    for id in function.block_ids() {
        let end = &function[id].end;
        let mut live = std::collections::BTreeSet::from_iter(end.uses());
        live.extend(end.edges().iter().flat_map(|edge| &live_in[edge.to.index()]));
        live.extend(function.results.iter().filter(|_| matches!(end, End::Return)));
        for (place, inst) in function[id].insts.iter().enumerate().rev() {
            inst.results.iter().for_each(|result| _ = live.remove(result));
            if matches!(inst.op, Op::Call(callee) if is_recursive(callee as usize)) {
                effort.spend(1024 * live.len())?;
                kept.insert((id, place), Vec::from_iter(live.iter().copied()));
            }
            live.extend(&inst.args);
        }
    }
    Ok(kept)
}

impl Instance {
    fn value(self, own: Value) -> Value {
        Value(self.first_value + own.0)
    }

    fn values(self, own: &[Value]) -> Values {
        own.iter().map(|it| self.value(*it)).collect()
    }

    fn block(self, own: BlockId) -> BlockId {
        BlockId(self.entry.0 + own.0)
    }
}

impl Flattener<'_> {
    /// Makes room for a copy of a function, to be filled in later.
    fn instance(&mut self, function: usize) -> Instance {
        let (link, exit) = (self.kernel.value(Type::B32), self.kernel.block());
        let instance =
            Instance { function, first_value: link.0 + 1, entry: BlockId(exit.0 + 1), exit, link };
        self.kernel.types.extend(&self.functions[function].types);
        self.kernel.blocks.extend(self.functions[function].blocks.iter().map(|_| Block::default()));
        self.unfilled.push(instance);
        instance
    }

    fn fill(&mut self, instance: Instance) {
        let function = &self.functions[instance.function];
        for own in function.block_ids() {
            let mut block = instance.block(own);
            for (place, inst) in function[own].insts.iter().enumerate() {
                let (args, results) = (instance.values(&inst.args), instance.values(&inst.results));
                match inst.op {
                    Op::Call(callee) => {
                        let call = Inst { op: inst.op, args, results };
                        block = self.call(instance, (own, place), callee as usize, &call, block);
                    }
                    Op::Frame => self.kernel[block].insts.push(Inst::new(
                        Op::Copy,
                        &[self.stack_pointer],
                        &results,
                    )),
                    op => self.kernel[block].insts.push(Inst { op, args, results }),
                }
            }
            let mut end = function[own].end.clone();
            end.map_uses(|value| instance.value(value));
            end.edges_mut().iter_mut().for_each(|edge| edge.to = instance.block(edge.to));
            self.kernel[block].end =
                if let End::Return = end { End::Jump(instance.exit.into()) } else { end };
        }
    }

    /// Ends a block with a call, and gives the block that goes on after it.
    fn call(
        &mut self,
        caller: Instance,
        at: (BlockId, usize),
        callee: usize,
        call: &Inst,
        block: BlockId,
    ) -> BlockId {
        let (instance, after, number) = if self.callees[callee].is_copied {
            let instance = self.instance(callee);
            (instance, instance.exit, 0)
        } else {
            let (instance, mut returns) =
                self.single[callee].take().unwrap_or_else(|| (self.instance(callee), Vec::new()));
            let (after, number) = (self.kernel.block(), returns.len());
            returns.push(after);
            self.single[callee] = Some((instance, returns));
            (instance, after, number)
        };
        let (own, top) = (&self.callees[caller.function], self.stack_pointer);
        let kept = own
            .kept
            .get(&at)
            .map(|own| [&caller.values(own)[..], &[caller.link]].concat())
            .unwrap_or_default();
        let first_slot = u64::from(self.functions[caller.function].local_bytes).next_multiple_of(8);
        let slots = || kept.iter().copied().zip((first_slot..).step_by(8));
        let local_bytes = u64::from(self.kernel.local_bytes);

        let mut b = Builder::new(&mut self.kernel, block);
        for (register, offset) in slots() {
            let address = b.binary_with(Binary::Add, top, offset);
            let wide = b.resize(Sign::Unsigned, register, b.type_of(register).max(Type::B32));
            b.inst(Op::Store(Space::Local, Order::Plain), &[address, wide], &[]);
        }
        let moved = b.binary_with(Binary::Add, top, own.frame_bytes);
        b.assign(moved, top);
        if self.callees[callee].is_recursive {
            // The sum is taken in 64 bits, where it cannot wrap.
            let start = b.resize(Sign::Unsigned, top, Type::B64);
            let needed = b.binary_with(Binary::Add, start, self.callees[callee].stack_bytes);
            let limit = b.constant(Type::B64, local_bytes);
            let overflows = b.compare(Compare::Less(Sign::Unsigned), limit, needed);
            let fits = b.only_if(overflows);
            b.op(Op::Service(Service::StackOverflow), &[], Type::B64);
            b.block = fits;
        }
        let args = copies(&mut b, &call.args);
        let parameters = instance.values(&self.functions[callee].parameters);
        args.iter().zip(parameters).for_each(|(arg, parameter)| b.assign(*arg, parameter));
        let number = b.constant(Type::B32, number as u64);
        b.assign(number, instance.link);
        b.fall_into(instance.entry);

        b.block = after;
        let results = copies(&mut b, &instance.values(&self.functions[callee].results));
        let moved = b.binary_with(Binary::Sub, top, own.frame_bytes);
        b.assign(moved, top);
        for (register, offset) in slots() {
            let (address, kind) = (b.binary_with(Binary::Add, top, offset), b.type_of(register));
            let wide = b.op(Op::Load(Space::Local, Order::Plain), &[address], kind.max(Type::B32));
            let value = b.resize(Sign::Unsigned, wide, kind);
            b.assign(value, register);
        }
        results
            .iter()
            .zip(&call.results)
            .for_each(|(result, register)| b.assign(*result, *register));
        after
    }
}

/// In a recursive call, the registers on both sides are the same ones.
fn copies(b: &mut Builder<'_>, registers: &[Value]) -> Values {
    registers.iter().map(|register| b.op(Op::Copy, &[*register], b.type_of(*register))).collect()
}
