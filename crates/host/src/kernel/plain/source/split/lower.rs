//! Turns the code of one thread into the code of a whole block.
//!
//! The result runs the threads in step: control flow belongs to the block, and acts on a *group*,
//! the set of threads that took the same branches. Every method gives `None` for what it cannot
//! prove right.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::ops::Range;
use std::rc::Rc;

use super::super::tokens::Tokens;
use super::catalog::{Catalog, Definition, LOCKS, WAITS};
use super::declaration::{self, Parsed};
use super::helper::Helpers;
use super::region::Region;
use super::statement::{Kind, Statement};
use super::usage::{ASSIGNMENTS, Usage};
use super::variable::{self, Variable};

/// Each loop over threads costs compile time, so only this many are made for speed alone.
const MOST_OPTIONAL_SPLITS: usize = 24;

/// What earlier attempts have learnt. Each starts by hoping for the best, and is thrown away if it
/// adds to these.
#[derive(Default)]
pub struct Choices {
    /// The variables that are neither uniform nor derived.
    pub varying: HashSet<usize>,
    /// The variables that outlive their region.
    pub spread: HashSet<usize>,
    /// The statements that stay whole.
    whole: HashSet<usize>,
    pub usages: HashMap<usize, Rc<Usage>>,
}

impl Choices {
    fn count(&self) -> usize {
        self.varying.len() + self.spread.len() + self.whole.len()
    }
}

/// What stands in for the tokens up to `end`.
pub struct Swap {
    pub end: usize,
    pub text: String,
    pub is_uniform: bool,
}

pub struct Group {
    /// The name of its set. The label `{set}_end` follows its code.
    pub set: String,
    /// Whether its warps may be incomplete, and another warp operation may follow.
    pub is_ragged: bool,
}

/// A function's body, as a block runs it.
#[derive(Clone)]
pub struct Lowered {
    pub text: String,
    /// At most how much stack it needs for its sets and arrays.
    pub stack_bytes: usize,
    pub has_barrier: bool,
    /// Whether neighbours in x always touch neighbouring elements.
    pub is_dense: bool,
}

pub struct Lowering<'a, 'b> {
    pub tokens: &'a Tokens<'a>,
    pub catalog: &'a Catalog<'a>,
    pub helpers: &'b mut Helpers,
    pub choices: &'b mut Choices,
    choices_before: usize,
    /// The brace that opens the function's body.
    pub body: usize,
    pub parameters: Range<usize>,
    pub is_kernel: bool,
    pub has_result: bool,
    pub takes_locks: bool,
    text: String,
    pub variables: Vec<Variable<'a>>,
    pub groups: Vec<Group>,
    /// For each enclosing loop, its first token and the number of groups inside it.
    pub loops: Vec<(usize, usize)>,
    pub region: Region<'a>,
    pub swaps: BTreeMap<usize, Swap>,
    optional_splits: usize,
    pub stack_bytes: usize,
    pub has_barrier: bool,
    pub is_dense: bool,
    /// A `return` that only some threads take.
    pub parted_at: Option<usize>,
}

/// Lowers a function whose threads are in `__set`. `enter` declares its parameters.
pub fn lower<'a>(
    tokens: &'a Tokens<'a>,
    catalog: &'a Catalog<'a>,
    helpers: &mut Helpers,
    function: &Definition,
    enter: impl Fn(&mut Lowering<'a, '_>) -> Option<()>,
) -> Option<Lowered> {
    let body = Statement::parse(tokens, function.body)?;
    let takes_locks = catalog.effects(function.range.clone()) & LOCKS != 0;
    let mut choices = Choices::default();
    loop {
        let choices_before = choices.count();
        let mut code = Lowering {
            tokens,
            catalog,
            helpers,
            choices: &mut choices,
            choices_before,
            body: function.body,
            parameters: function.parameters..function.body,
            is_kernel: false,
            has_result: false,
            takes_locks,
            text: String::new(),
            variables: Vec::new(),
            groups: vec![Group { set: "__set".into(), is_ragged: false }],
            loops: Vec::new(),
            region: Region::default(),
            swaps: BTreeMap::new(),
            optional_splits: if takes_locks { 0 } else { MOST_OPTIONAL_SPLITS },
            stack_bytes: 17 << 10,
            has_barrier: false,
            is_dense: true,
            parted_at: None,
        };
        let outcome = enter(&mut code).and_then(|()| code.statements(&body));
        code.flush_scope(0, true);
        let Lowering { text, stack_bytes, has_barrier, is_dense, .. } = code;
        if choices.count() == choices_before {
            let text = format!("{{ {text} }} __set_end:;");
            return outcome.map(|()| Lowered { text, stack_bytes, has_barrier, is_dense });
        }
    }
}

impl Lowering<'_, '_> {
    /// Adds code for the block. It runs before the region that is being gathered.
    pub fn emit(&mut self, text: impl AsRef<str>) {
        self.text += text.as_ref();
    }

    pub fn emit_at(&mut self, token: usize, text: String) {
        self.text.extend([self.tokens.line_marker(token), text]);
    }

    /// The source of some tokens, with the swaps made.
    pub fn render(&self, range: Range<usize>) -> String {
        let (mut text, mut at) = (String::new(), range.start);
        for (&start, swap) in self.swaps.range(range.clone()) {
            if start >= at && swap.end <= range.end {
                text.extend([self.tokens.text(at..start), " ", &swap.text, " "]);
                at = swap.end;
                if self.tokens.text(start - 1..(at + 1).min(range.end)).contains('\n') {
                    text += &self.tokens.line_marker(at);
                }
            }
        }
        text + self.tokens.text(at..range.end)
    }

    /// The name of the current group's set.
    pub fn set(&self) -> String {
        self.groups.last().map(|group| group.set.clone()).unwrap_or_default()
    }

    pub fn waits(&self, range: Range<usize>) -> bool {
        self.catalog.effects(range) & WAITS != 0
    }

    /// Takes the threads of a set out of the outermost groups, as a `return` does.
    pub fn leave(&mut self, set: &str, groups: usize) {
        let removals =
            self.groups[..groups].iter().map(|group| format!("{}.remove({set});", group.set));
        self.text.extend(removals);
        self.skip_if_empty();
    }

    /// Code for the block never runs without a thread, which may be all that makes it safe.
    pub fn skip_if_empty(&mut self) {
        self.emit(format!("if (!{0}.count) goto {0}_end;", self.set()));
    }

    /// A statement in a scope of its own.
    pub fn scope(&mut self, statement: &Statement) -> Option<()> {
        self.flush();
        self.emit("{");
        let outer = self.variables.len();
        self.statements(statement)?;
        self.flush_scope(outer, false);
        self.emit("}");
        Some(())
    }

    fn statements(&mut self, scope: &Statement) -> Option<()> {
        match &scope.kind {
            Kind::Block(list) => list.iter().try_for_each(|it| self.statement(it, scope.range.end)),
            _ => self.statement(scope, scope.range.end),
        }
    }

    /// One statement of a scope that ends at `end`.
    fn statement(&mut self, statement: &Statement, end: usize) -> Option<()> {
        let Range { start, end: after } = statement.range;
        match &statement.kind {
            Kind::Simple => return self.simple(start..after - 1, end),
            Kind::Return => return self.finish(start + 1..after - 1),
            Kind::Break | Kind::Continue => {
                let (first, _) =
                    *self.loops.last().filter(|(_, depth)| *depth == self.groups.len())?;
                self.flush();
                self.emit(format!("goto __{}{first};", self.tokens.at(start)));
                return Some(());
            }
            _ => {}
        }
        let is_needed = self.waits(start..after) || statement.jumps_out(true);
        let is_allowed = self.optional_splits > 0 && !self.choices.whole.contains(&start);
        if !is_needed && !is_allowed {
            return self.push_statement(statement);
        }
        let is_worthwhile = match &statement.kind {
            Kind::Block(list) => list.iter().any(|it| !it.children().is_empty()),
            Kind::If(branch) => self.is_worth_branching(branch),
            Kind::Loop(_) => true,
            _ => false,
        };
        if !is_needed && !is_worthwhile {
            return self.push_statement(statement);
        }
        self.optional_splits -= usize::from(!is_needed);
        let outcome = match &statement.kind {
            Kind::Block(_) => self.scope(statement),
            Kind::If(branch) => self.branch(branch, statement),
            Kind::Loop(repeat) => self.repeat(repeat, statement, is_needed),
            _ => None,
        };
        if outcome.is_none() && !is_needed && self.choices.count() == self.choices_before {
            self.choices.whole.insert(start);
        }
        outcome
    }

    /// A declaration or an expression, without its semicolon.
    pub fn simple(&mut self, range: Range<usize>, end: usize) -> Option<()> {
        let tokens = self.tokens;
        match declaration::parse(tokens, self.catalog, range.clone(), |name| {
            self.find(name).is_some()
        }) {
            Parsed::Unknown => None,
            Parsed::Types => self.declare_common(range, &[]),
            Parsed::Variables(all) if all[0].is_static(tokens) => self.declare_common(range, &all),
            Parsed::Variables(all) => all.iter().try_for_each(|one| self.declare(one, end)),
            Parsed::Expression => {
                self.catalog.list(range).into_iter().try_for_each(|it| self.expression(it, end))
            }
        }
    }

    fn expression(&mut self, range: Range<usize>, end: usize) -> Option<()> {
        if self.is_block_sync(range.clone()) {
            return self.barrier("", None, range.start).map(drop);
        }
        self.hoist_calls(range.clone())?;
        if self.swaps.get(&range.start).is_some_and(|swap| swap.end == range.end) {
            return Some(());
        } else if !self.is_uniform_assignment(range.clone()) || self.may_hold_lock() {
            let renewed = self.renew(range.clone(), end);
            return renewed.or_else(|| self.push(range.clone(), |code| code.render(range) + ";"));
        }
        self.flush();
        self.emit_at(range.start, self.render(range) + ";");
        Some(())
    }

    fn is_uniform_assignment(&self, Range { start, end }: Range<usize>) -> bool {
        let is_step = |at| end - start == 2 && matches!(self.tokens.at(at), "++" | "--");
        let is_assignment =
            ASSIGNMENTS.contains(&self.tokens.at(start + 1)) && self.is_uniform(start + 2..end);
        let target = self.named(start + usize::from(is_step(start))).map(|found| &found.kind);
        matches!(target, Some(variable::Kind::Uniform { depth, .. }) if *depth == self.groups.len())
            && (is_step(start) || is_step(start + 1) || is_assignment)
    }

    /// A `return` that the whole group takes.
    fn finish(&mut self, value: Range<usize>) -> Option<()> {
        self.hoist_calls(value.clone())?;
        if !value.is_empty() {
            let (open, close) = self.result_brackets(value.clone());
            self.push(value.clone(), |code| {
                format!("{open}{}{close};", code.render(value.clone()))
            })?;
        }
        if self.tokens.after(self.body) == value.end + 2
            && self.tokens.enclosing(value.end) == Some(self.body)
        {
            let is_outermost = matches!(self.tokens.at(value.start - 2), ";" | "{" | "}");
            if is_outermost {
                return Some(());
            }
        }
        self.flush();
        let (set, outer) = (self.set(), self.groups.len() - 1);
        if outer > 0 {
            self.parted_at = Some(value.start);
        }
        self.leave(&set, outer);
        self.emit(format!("goto {set}_end;"));
        Some(())
    }
}
