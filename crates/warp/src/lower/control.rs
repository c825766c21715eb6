//! Branches, and the ways out of a function.

use super::names::Label;
use super::step::{Lowered, PRED, Step, WORD};
use crate::abi::Service;
use crate::ir::{BlockId, End, Op, Type};
use crate::ptx::Operand;

fn target(step: &Step, name: &str) -> Lowered<BlockId> {
    match step.names.label(name) {
        Some(Label::Block(block)) => Ok(block),
        _ => Err(format!("{name:.200} is not a label")),
    }
}

/// It looks after its own guard.
pub fn branch(step: &Step) -> Lowered {
    step.ignore("uni");
    let &Operand::Name(name) = step.operand(0)? else { return Err("it needs a label".into()) };
    let (to, next) = (target(step, name)?, step.code.new_block());
    let end = match &step.instruction.guard {
        None => End::Jump(to.into()),
        Some(Operand::Not(guard)) => {
            End::Branch(step.value(&Operand::Name(guard), PRED)?.value, [next.into(), to.into()])
        }
        Some(guard) => End::Branch(step.value(guard, PRED)?.value, [to.into(), next.into()]),
    };
    step.code.end(end, next);
    Ok(())
}

/// An index past the list traps.
pub fn branch_by_index(step: &Step) -> Lowered {
    step.required("idx")?;
    step.ignore("uni");
    let index = step.read(0, WORD)?;
    let Some(Label::Targets(names)) = step.operand(1)?.name().and_then(|it| step.names.label(it))
    else {
        return Err("it needs a list of .branchtargets".into());
    };
    for (name, at) in names.iter().zip(0..) {
        let (to, next) = (target(step, name)?, step.code.new_block());
        step.code.end(End::Branch(index.equals(at).value, [to.into(), next.into()]), next);
    }
    trap(step);
    Ok(())
}

fn trap(step: &Step) {
    let line = step.code.constant(Type::B64, step.instruction.line.into());
    step.code.op(Op::Service(Service::Trap), [line], Type::B64);
    step.code.end(End::Exit, step.code.new_block());
}

pub fn leave(step: &Step) -> Lowered {
    step.ignore("uni");
    match step.name() {
        "ret" => step.code.end(End::Jump(step.frame.exit.into()), step.code.new_block()),
        "exit" => step.code.end(End::Exit, step.code.new_block()),
        _ => trap(step),
    }
    Ok(())
}
