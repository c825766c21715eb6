//! Finds the accesses to shared memory that cannot race.
//!
//! Barriers cut a kernel into *phases*. In most phases an array is only read, or only updated by
//! atomics, and then those accesses need no record.

use std::collections::{HashMap, HashSet};

use crate::checking::sites::{Role, Sites};
use crate::ir::*;

/// Which variable a value points into.
#[derive(Clone, Copy, PartialEq)]
enum Root {
    NotYetKnown,
    /// It is made from the address of none.
    Plain,
    One(u32),
    Unknown,
}

impl Root {
    fn or(self, other: Self) -> Self {
        match (self, other) {
            (Self::NotYetKnown, it) | (it, Self::NotYetKnown) => it,
            _ if self == other => self,
            _ => Self::Unknown,
        }
    }
}

fn roots(function: &Function) -> Vec<Root> {
    let mut roots = vec![Root::NotYetKnown; function.types.len()];
    loop {
        let before = roots.clone();
        for block in &function.blocks {
            for inst in &block.insts {
                let args = Vec::from_iter(inst.args.iter().map(|arg| roots[arg.index()]));
                let root = match (inst.op, &args[..]) {
                    (Op::Object(area), _) => Root::One(area),
                    (Op::Select, &[_, yes, no]) => yes.or(no),
                    (
                        Op::Binary(Binary::Add | Binary::Or),
                        &[Root::Plain, it] | &[it, Root::Plain],
                    )
                    | (Op::Binary(Binary::Sub), &[it, Root::Plain])
                    | (Op::Copy | Op::Part(0) | Op::Convert(Convert::Extend(_)), &[it]) => it,
                    (op, _) if !op.is_pure() || args.iter().all(|it| *it == Root::Plain) => {
                        Root::Plain
                    }
                    _ => Root::Unknown,
                };
                inst.results.iter().for_each(|it| roots[it.index()] = roots[it.index()].or(root));
            }
            for edge in block.end.edges() {
                for (parameter, arg) in function[edge.to].parameters.iter().zip(&edge.args) {
                    roots[parameter.index()] = roots[parameter.index()].or(roots[arg.index()]);
                }
            }
        }
        if roots == before {
            return roots;
        }
    }
}

/// Sets of stretches of code. The first of them start the blocks, and the rest follow barriers.
struct Phases(Vec<usize>);

impl Phases {
    fn of(&mut self, mut stretch: usize) -> usize {
        while self.0[stretch] != stretch {
            self.0[stretch] = self.0[self.0[stretch]];
            stretch = self.0[stretch];
        }
        stretch
    }

    fn unite(&mut self, a: usize, b: usize) {
        let (a, b) = (self.of(a), self.of(b));
        self.0[a] = b;
    }
}

/// The area of each such access, by its first result.
pub fn find(function: &Function, sites: &Sites) -> HashMap<Value, u32> {
    // A copy may land in any later phase.
    if sites.has_copies {
        return HashMap::new();
    }
    let is_shared = |area: &u32| sites.is_shared(*area as usize);
    let (roots, shared) =
        (roots(function), Vec::from_iter((0..sites.areas.len() as u32).filter(is_shared)));
    let has_generic = function.insts().any(|inst| inst.op == Op::Input(Input::SharedBase));
    let mut phases = Phases((0..function.blocks.len()).collect());
    let (mut accesses, mut barriers, mut are_told_apart) = (Vec::new(), Vec::new(), true);
    for (mut stretch, block) in function.blocks.iter().enumerate() {
        let mut place = &sites.places[0];
        for inst in &block.insts {
            match inst.op {
                Op::Note(Note::At(at)) => place = &sites.places[at as usize],
                Op::Barrier if inst.args.is_empty() => {
                    stretch = phases.0.len();
                    phases.0.push(stretch);
                    barriers.push((&place.lines[..], stretch));
                    are_told_apart &=
                        place.is_exact && place.role == Role::Barrier { is_aligned: true };
                }
                Op::Load(space, _) | Op::Store(space, _) | Op::Atomic(space, _)
                    if space == Space::Shared || space == Space::Generic && has_generic =>
                {
                    let area = match (roots[inst.args[0].index()], &shared[..]) {
                        (Root::One(area), _) | (_, &[area]) => Some(area),
                        _ => None,
                    };
                    accesses.push((stretch, area, inst));
                }
                _ => {}
            }
        }
        block.end.edges().iter().for_each(|edge| phases.unite(stretch, edge.to.index()));
    }
    // Threads may meet at two barriers, unless that is reported.
    let mut first = HashMap::new();
    for (lines, stretch) in barriers {
        phases.unite(
            stretch,
            *first.entry(if are_told_apart { lines } else { &[] }).or_insert(stretch),
        );
    }

    let kind = |inst: &Inst| std::mem::discriminant(&inst.op);
    let mut kinds: HashMap<_, HashSet<_>> = HashMap::new();
    for (stretch, area, inst) in &accesses {
        kinds.entry((phases.of(*stretch), *area)).or_default().insert(kind(inst));
    }
    let quiet = accesses.iter().filter_map(|&(stretch, area, inst)| {
        let phase = phases.of(stretch);
        let mut others =
            [area, None].into_iter().filter_map(|it| kinds.get(&(phase, it))).flatten();
        let may_be = matches!(inst.op, Op::Load(Space::Shared, _))
            || matches!(inst.op, Op::Atomic(Space::Shared, _)) && !sites.has_releases;
        let area =
            area.filter(|it| may_be && is_shared(it) && others.all(|it| *it == kind(inst)))?;
        Some((inst.results[0], area))
    });
    quiet.collect()
}
