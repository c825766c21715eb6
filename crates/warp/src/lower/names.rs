//! What each name in a function stands for, scope by scope.

use std::cell::RefCell;
use std::collections::HashMap;

use super::code::{Bits, Code};
use crate::ir::{BlockId, Type, Value};
use crate::ptx::Variable;

/// Where a declared thing is kept.
#[derive(Clone, Copy, PartialEq)]
pub enum Placement {
    /// Registers of the IR. The parameters of calls are kept there too, in pieces.
    Registers,
    /// This parameter of the kernel.
    Argument(u32),
    /// At this offset in the function's frame.
    Local(u32),
    /// A table that is copied to this offset in the frame, and has a generic address.
    Copied(u32),
    /// At this offset in the block's memory.
    Shared(u32),
    /// At this offset among the module's variables.
    Global(u64),
}

/// The number of a declaration, and that of a member in its family.
type Key = (usize, u64);

/// A declared name, or one member of a family.
#[derive(Clone, Copy)]
pub struct Named<'a> {
    pub variable: &'a Variable,
    pub home: Placement,
    key: Key,
}

impl<'a> Named<'a> {
    /// A variable that is not kept in registers.
    pub fn in_memory(variable: &'a Variable, home: Placement) -> Self {
        Self { variable, home, key: (0, 0) }
    }
}

#[derive(Clone, Copy)]
pub enum Label<'a> {
    Block(BlockId),
    Targets(&'a [&'a str]),
}

struct Scope<'a> {
    labels: HashMap<&'a str, Label<'a>>,
    declared: Vec<(&'a str, bool)>,
    /// The number of its first declaration.
    first: usize,
}

#[derive(Default)]
pub struct Names<'a> {
    scopes: Vec<Scope<'a>>,
    /// By name and whether it is a family's, with the innermost last.
    declared: HashMap<(&'a str, bool), Vec<Named<'a>>>,
    count: usize,
    /// A register is made when it is first used, so a huge family costs nothing.
    registers: RefCell<HashMap<(Key, u64), Value>>,
}

impl<'a> Names<'a> {
    pub fn open(&mut self, labels: HashMap<&'a str, Label<'a>>) {
        self.scopes.push(Scope { labels, declared: Vec::new(), first: self.count });
    }

    pub fn close(&mut self) {
        for key in self.scopes.pop().into_iter().flat_map(|scope| scope.declared) {
            self.declared.entry(key).or_default().pop();
        }
    }

    /// A later declaration in one scope takes the place of an earlier one.
    pub fn declare(&mut self, variable: &'a Variable, home: Placement) -> Named<'a> {
        let named = Named { variable, home, key: (self.count, 0) };
        self.count += 1;
        let key = (&*variable.name, variable.family.is_some());
        let stack = self.declared.entry(key).or_default();
        let scope = self.scopes.last_mut().expect("a scope is open");
        if stack.pop_if(|earlier| earlier.key.0 >= scope.first).is_none() {
            scope.declared.push(key);
        }
        stack.push(named);
        named
    }

    pub fn find(&self, name: &str) -> Option<Named<'a>> {
        let alone = self.declared.get(&(name, false)).and_then(|stack| stack.last()).copied();
        let digits = name.bytes().rev().take(20).take_while(u8::is_ascii_digit).count();
        let members = (name.len() - digits..name.len()).filter_map(|at| {
            let mut families = self.declared.get(&(&name[..at], true))?.iter().rev();
            let member: u64 = name[at..].parse().ok()?;
            let family = families.find(|it| it.variable.family > Some(member))?;
            Some(Named { key: (family.key.0, member), ..*family })
        });
        members.chain(alone).max_by_key(|named| named.key.0)
    }

    pub fn label(&self, name: &str) -> Option<Label<'a>> {
        self.scopes.iter().rev().find_map(|scope| scope.labels.get(name)).copied()
    }

    /// The register for an element of a vector, or a piece of a parameter.
    pub fn register<'c>(&self, code: &'c Code, named: Named, piece: u64, kind: Type) -> Bits<'c> {
        let mut registers = self.registers.borrow_mut();
        code.bits(*registers.entry((named.key, piece)).or_insert_with(|| code.register(kind).value))
    }
}
