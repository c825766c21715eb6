//! Which kernels wait for their whole grid.

use std::collections::{HashMap, HashSet};

use object::{Object, ObjectSymbol, SymbolKind};
use offhand_warp::ptx::{Module, Statement};

use super::elf::File;

/// With `%envreg1`, the address of the words that a cooperative grid's blocks meet at.
pub const WORKSPACE_REGISTER: &str = "%envreg2";
/// What starts the label that `grid.h` leaves at each `grid.sync()` on AMD.
const LABEL: &str = "__offhand_grid_sync";

/// A function waits if it reads that address, has an atomic and traps, which is what `grid.sync()`
/// does in a plain launch, or if it calls one that waits. One that only asks `is_valid()` has no such
/// trap. The driver may know PTX that our parser does not, so such a function is passed over.
pub fn in_ptx(module: &Module) -> Vec<String> {
    let (mut callers, mut pending) = (HashMap::<_, Vec<_>>::new(), Vec::new());
    for function in &module.functions {
        let (mut reads, mut counts, mut traps) = (false, false, false);
        for statement in module.body(function).unwrap_or_default() {
            let Statement::Instruction(instruction) = statement else { continue };
            counts |= matches!(instruction.name, "atom" | "red");
            traps |= instruction.name == "trap";
            for name in instruction.operands.iter().filter_map(|it| it.name()) {
                reads |= name == WORKSPACE_REGISTER;
                if instruction.name == "call" {
                    callers.entry(name).or_default().push(&*function.name);
                }
            }
        }
        pending.extend((reads && counts && traps).then_some(&*function.name));
    }
    let mut waiters = HashSet::new();
    while let Some(name) = pending.pop() {
        if waiters.insert(name) {
            pending.extend(callers.get(name).into_iter().flatten());
        }
    }
    module.kernels().filter(|it| waiters.contains(&*it.name)).map(|it| it.name.clone()).collect()
}

/// The functions of an AMD code object that have such a label in their own code.
pub fn in_elf(file: &File<'_>) -> Vec<String> {
    let labels = file.symbols().filter(|it| it.name().is_ok_and(|name| name.starts_with(LABEL)));
    let mut labels = Vec::from_iter(labels.map(|it| it.address()));
    labels.sort_unstable();
    let functions = file.symbols().filter(|it| {
        let next = labels.get(labels.partition_point(|&at| at < it.address()));
        it.kind() == SymbolKind::Text && next.is_some_and(|at| at - it.address() < it.size())
    });
    functions.filter_map(|it| Some(it.name().ok()?.to_owned())).collect()
}
