//! The IR as text, for tests and for people.

use std::fmt::{Display, Formatter, Result};

use super::{Edge, End, Function, Value};

fn list(values: &[Value], each: impl Fn(Value) -> String) -> String {
    Vec::from_iter(values.iter().copied().map(each)).join(", ")
}

impl Display for Function {
    fn fmt(&self, f: &mut Formatter<'_>) -> Result {
        let used = |value: Value| format!("v{}", value.0);
        let defined = |value: Value| format!("v{}: {:?}", value.0, self.type_of(value));
        let edge = |edge: &Edge| format!("b{}({})", edge.to.0, list(&edge.args, used));
        for (index, block) in self.blocks.iter().enumerate() {
            writeln!(f, "b{index}({}):", list(&block.parameters, defined))?;
            for inst in &block.insts {
                let sign = if inst.results.is_empty() { "" } else { " = " };
                let (results, args) = (list(&inst.results, defined), list(&inst.args, used));
                writeln!(f, "  {results}{sign}{:?} {args}", inst.op)?;
            }
            match &block.end {
                End::Jump(to) => writeln!(f, "  jump {}", edge(to)),
                End::Branch(on, [yes, no]) => {
                    writeln!(f, "  branch {} {} {}", used(*on), edge(yes), edge(no))
                }
                End::Return => writeln!(f, "  return"),
                End::Exit => writeln!(f, "  exit"),
            }?;
        }
        Ok(())
    }
}
