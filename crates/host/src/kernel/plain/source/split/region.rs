//! Regions: runs of statements that each thread executes from end to end, in one loop over threads.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::ops::Range;

use super::catalog::{PLACED, WAITS};
use super::declaration::{self, Parsed};
use super::lower::{Lowering, Swap};
use super::shape::Form;
use super::statement::{self, Statement};
use super::usage::Usage;
use super::variable::Kind;

/// The code that brings a variable into a region.
#[derive(Clone, Default)]
pub struct Binding {
    /// It runs for the first thread of each piece.
    pub piece: String,
    /// It runs for each thread.
    pub lane: String,
}

/// The region that is being gathered.
#[derive(Default)]
pub struct Region<'a> {
    pub number: usize,
    pub words: HashSet<&'a str>,
    bindings: BTreeMap<usize, Binding>,
    /// The uniform variables that it must not change.
    guarded: BTreeSet<&'a str>,
    /// What is computed once for a piece, after the bindings.
    pub setup: String,
    body: String,
    /// It calls functions that read `threadIdx` for themselves.
    publishes: bool,
    returns: bool,
}

impl<'a> Lowering<'a, '_> {
    /// Adds a statement that stays whole.
    pub fn push_statement(&mut self, statement: &Statement) -> Option<()> {
        if statement.jumps_out(true) {
            return None;
        }
        let all = statement.all();
        let mut inner = Some(HashSet::new());
        for head in all.iter().flat_map(|nested| nested.heads()) {
            self.find_names(head, &mut inner);
        }
        let label = self.region.number;
        for Statement { range, .. } in
            all.iter().filter(|it| matches!(it.kind, statement::Kind::Return))
        {
            let (open, close) = self.result_brackets(range.start + 1..range.end - 1);
            self.swap(range.start..range.start + 1, format!("{{ {open}"));
            let leave = format!("{close}; __left.add(__s, __f + __k, 1); goto __next{label}; }}");
            self.swap(range.end - 1..range.end, leave);
            self.region.returns = true;
            self.parted_at = Some(range.start);
        }
        self.push_with(statement.range.clone(), inner.as_ref(), |code| {
            code.render(statement.range.clone())
        })
    }

    /// What goes around the value of a `return`.
    pub fn result_brackets(&self, value: Range<usize>) -> (&'static str, &'static str) {
        if self.has_result && !value.is_empty() { ("__result.put(__t, ", ")") } else { ("", "") }
    }

    /// Adds the names that part of a statement declares. `None` stands for any name at all.
    fn find_names(&self, head: Range<usize>, names: &mut Option<HashSet<&'a str>>) {
        let tokens = self.tokens;
        let is_variable = |name: &str| {
            self.find(name).is_some() || names.as_ref().is_some_and(|it| it.contains(name))
        };
        let is_plain = tokens.find(head.clone(), ";").is_none();
        match declaration::parse(tokens, self.catalog, head, is_variable) {
            Parsed::Expression if is_plain => {}
            Parsed::Variables(all) if is_plain => {
                names
                    .iter_mut()
                    .for_each(|names| names.extend(all.iter().map(|it| tokens.at(it.name))));
            }
            _ => *names = None,
        }
    }

    /// Adds the code that `text` makes of the expressions in `range`.
    pub fn push(&mut self, range: Range<usize>, text: impl FnOnce(&Self) -> String) -> Option<()> {
        self.push_with(range, Some(&HashSet::new()), text)
    }

    fn push_with(
        &mut self,
        range: Range<usize>,
        inner: Option<&HashSet<&str>>,
        text: impl FnOnce(&Self) -> String,
    ) -> Option<()> {
        self.mention(range.clone())?;
        let inner = inner.filter(|_| !range.clone().any(|at| self.tokens.is_lambda(at)));
        let subscripts = self.straighten(range.clone(), inner);
        let text = format!("{}{}", self.tokens.line_marker(range.start), text(self));
        self.region.body += &text;
        subscripts.iter().for_each(|start| _ = self.swaps.remove(start));
        Some(())
    }

    /// The tokens of a range, less the calls that have been made already.
    fn remaining(&self, range: Range<usize>) -> Vec<usize> {
        let next = |&at: &usize| Some(self.swaps.get(&at).map_or(at + 1, |swap| swap.end));
        let all = std::iter::successors(Some(range.start), next).take_while(|&at| at < range.end);
        all.filter(|at| !self.swaps.contains_key(at)).collect()
    }

    /// Brings in the variables that some code uses.
    pub fn mention(&mut self, range: Range<usize>) -> Option<()> {
        let tokens = self.tokens;
        for at in self.remaining(range).into_iter().filter(|&at| tokens.is_word(at)) {
            let effects = self.catalog.call_effects(at);
            let is_global = tokens.at(at) == "threadIdx" && !tokens.is_unqualified(at);
            // A reference to a thread's copy would show in its declared type.
            let is_inspected =
                tokens.at(at - 2) == "decltype" && (self.is_own(at) || tokens.at(at) == "auto");
            if effects & WAITS != 0 || is_inspected {
                return None;
            }
            self.region.publishes |= is_global || effects & PLACED != 0;
            if tokens.is_unqualified(at) {
                self.region.words.insert(tokens.at(at));
            }
            if let Some(id) = self.named(at).map(|variable| variable.id) {
                self.need(id, at);
            }
        }
        Some(())
    }

    fn need(&mut self, id: usize, at: usize) {
        let Some(variable) = self.variables.iter().rfind(|variable| variable.id == id) else {
            return;
        };
        match &variable.kind {
            Kind::Uniform { .. } | Kind::Derived { .. } if variable.usage.writes.contains(&at) => {
                _ = self.choices.varying.insert(id)
            }
            Kind::Uniform { is_const: false, .. } => _ = self.region.guarded.insert(variable.name),
            Kind::Local { region, .. } if *region != self.region.number => {
                _ = self.choices.spread.insert(id)
            }
            Kind::Spread { binding } => _ = self.region.bindings.insert(id, binding.clone()),
            Kind::Derived { binding, needs, words, .. }
                if !self.region.bindings.contains_key(&id) =>
            {
                self.region.bindings.insert(id, binding.clone());
                self.region.words.extend(words);
                needs.clone().into_iter().for_each(|id| self.need(id, 0));
            }
            _ => {}
        }
    }

    /// Turns each linear subscript into a start and a count, which no compiler can fear will wrap.
    /// `inner` holds the names that the code declares for itself.
    fn straighten(&mut self, range: Range<usize>, inner: Option<&HashSet<&str>>) -> Vec<usize> {
        let (tokens, mut swapped) = (self.tokens, Vec::new());
        for open in self.remaining(range).into_iter().filter(|&at| tokens.at(at) == "[") {
            let index = open + 1..tokens.partner(open);
            let is_outer =
                inner.is_some_and(|names| index.clone().all(|at| !names.contains(tokens.at(at))));
            let shape =
                self.shape(index.clone()).filter(|_| is_outer && tokens.ends_operand(open - 1));
            match shape {
                Some(shape) if shape.form == Form::Linear && !shape.loads && !shape.traps => {
                    let (cuts, first) = (shape.cuts, self.render(index.clone()));
                    self.region.setup +=
                        &format!("{cuts} const long __i{open} = __lanes::index({first});");
                    swapped.push(index.start);
                    self.swap(index, format!("__i{open} + __k"));
                }
                Some(shape) if shape.form != Form::Other => {}
                _ => self.is_dense = false,
            }
        }
        swapped
    }

    pub fn swap(&mut self, range: Range<usize>, text: String) {
        self.swaps.insert(range.start, Swap { end: range.end, text, is_uniform: false });
    }

    /// A thread that holds a lock must reach its release before another thread runs.
    pub fn may_hold_lock(&self) -> bool {
        self.takes_locks && !self.region.body.is_empty()
    }

    /// Ends the region, in the middle of a scope.
    pub fn flush(&mut self) {
        self.flush_scope(self.variables.len(), false);
    }

    /// Ends the region, and with it the variables from `kept` on. If it `is_last`, no thread has
    /// anything left to run.
    pub fn flush_scope(&mut self, kept: usize, is_last: bool) {
        for variable in &self.variables[..kept] {
            // Only a mention shows that a plain scalar is still needed. Anything else may be
            // pointed at.
            let Usage { writes, escapes, is_chosen } = &*variable.usage;
            let is_plain = writes.is_empty() && !escapes && !is_chosen;
            if matches!(variable.kind, Kind::Local { is_scalar, .. } if !is_scalar || !is_plain) {
                self.choices.spread.insert(variable.id);
            }
        }
        self.variables.truncate(kept);
        let next = Region { number: self.region.number + 1, ..Region::default() };
        let region = std::mem::replace(&mut self.region, next);
        if region.body.is_empty() && region.setup.is_empty() {
            return;
        }
        let Region { number, setup, body, .. } = &region;
        let mut text = String::from("{");
        if region.returns {
            text += if is_last { "__lanes::Unheeded __left;" } else { "__lanes::Set __left;" };
            self.stack_bytes += 17 << 10;
        }
        text.extend(region.guarded.iter().map(|name| format!("const auto& __c_{name} = {name};")));
        text += "{";
        text.extend(region.guarded.iter().map(|name| format!("const auto& {name} = __c_{name};")));
        let set = self.set();
        text += &format!(
            "for (int __i = 0; __i < {set}.count; ++__i) {{ const __lanes::Span __s = {set}.spans[__i]; \
             for (int __f = __s.first, __n; __f < __s.end; __f += __n) {{ __n = __s.end - __f; \
             const uint3 threadIdx = {{unsigned(__f), __s.y, __s.z}};"
        );
        text.extend(region.bindings.values().map(|binding| &*binding.piece));
        text += setup;
        if !body.is_empty() {
            text += "const long __p = __s.base + __f; for (int __k = 0; __k < __n; ++__k) { \
                     const long __t = __p + __k; const uint3 threadIdx = {unsigned(__f + __k), __s.y, __s.z};";
            text += if region.publishes { "::threadIdx = threadIdx;" } else { "" };
            text.extend(region.bindings.values().map(|binding| &*binding.lane));
            text += &format!("{{ {body}\n}} __next{number}:; }}");
        }
        self.emit(text + "}}}");
        if region.returns && !is_last {
            self.leave("__left", self.groups.len());
        }
        self.emit("}");
    }
}
