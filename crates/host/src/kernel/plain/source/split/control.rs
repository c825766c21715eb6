//! Branches and loops that a whole group of threads goes through together.

use std::ops::Range;

use super::declaration::{self, Parsed};
use super::lower::{Group, Lowering};
use super::shape::{Form, Shape};
use super::statement::{If, Kind, Loop, Statement};

impl Lowering<'_, '_> {
    /// Whether a branch takes whole pieces, whose loops then have no condition in them.
    pub fn is_worth_branching(&self, branch: &If) -> bool {
        self.shape(branch.condition.clone()).is_some_and(|shape| shape.form <= Form::Flat)
    }

    /// Makes a condition's collective calls, and gives its shape.
    fn condition(&mut self, range: Range<usize>) -> Option<Option<Shape>> {
        if ["=", ";", "{"].iter().any(|mark| self.tokens.find(range.clone(), mark).is_some()) {
            return None;
        }
        self.hoist_calls(range.clone())?;
        self.flush();
        Some(if range.is_empty() { Some(Shape::default()) } else { self.shape(range) })
    }

    /// Puts each thread of the group into one of two sets.
    fn sort(
        &mut self,
        condition: Range<usize>,
        shape: Option<&Shape>,
        yes: &str,
        no: Option<&str>,
    ) -> Option<()> {
        let choose = |test: String, threads: &str| {
            let otherwise =
                no.map(|no| format!("else {no}.add(__s, {threads});")).unwrap_or_default();
            format!("if ({test}) {yes}.add(__s, {threads}); {otherwise}")
        };
        self.emit(format!(
            "__lanes::Set {yes}{};",
            no.map(|no| format!(", {no}")).unwrap_or_default()
        ));
        self.stack_bytes += 34 << 10;
        match shape.filter(|shape| shape.form <= Form::Flat) {
            Some(shape) => {
                self.mention(condition.clone())?;
                self.region.setup +=
                    &(shape.cuts.clone() + &choose(self.render(condition), "__f, __n"));
            }
            None => {
                self.push(condition.clone(), |code| choose(code.render(condition), "__f + __k, 1"))?
            }
        }
        self.flush();
        Some(())
    }

    /// Lanes that part ways could meet at different calls, which only fibers can arrange.
    fn enter_group(&mut self, set: &str, shape: Option<&Shape>, is_final: bool) {
        let is_whole = shape.is_some_and(|shape| shape.form <= Form::Flat && !shape.parts_warps);
        let is_ragged = self.groups.iter().any(|group| group.is_ragged) || !(is_whole || is_final);
        self.groups.push(Group { set: set.to_owned(), is_ragged });
    }

    pub fn branch(&mut self, branch: &If, statement: &Statement) -> Option<()> {
        let If { is_constexpr, condition, then, otherwise } = branch;
        self.flush();
        let shape = self.condition(condition.clone())?;
        if *is_constexpr || shape.as_ref().is_some_and(|shape| shape.form == Form::Uniform) {
            (!condition.clone().any(|at| self.is_own(at)) || !is_constexpr).then_some(())?;
            let keyword = if *is_constexpr { "if constexpr" } else { "if" };
            self.emit_at(
                condition.start,
                format!("{keyword} ({})", self.render(condition.clone())),
            );
            self.scope(then)?;
            return otherwise.iter().try_for_each(|otherwise| {
                self.emit("else");
                self.scope(otherwise)
            });
        }
        let (yes, no) = (format!("__yes{}", condition.start), format!("__no{}", condition.start));
        self.emit("{");
        self.sort(condition.clone(), shape.as_ref(), &yes, otherwise.as_ref().map(|_| &*no))?;
        for (set, body) in [(yes, Some(then)), (no, otherwise.as_ref())] {
            let Some(body) = body else { continue };
            let rest = [
                statement.range.start..body.range.start,
                body.range.end..self.tokens.after(self.body),
            ];
            let is_final = self.is_kernel
                && self.loops.is_empty()
                && !rest.into_iter().any(|it| self.waits(it));
            self.enter_group(&set, shape.as_ref(), is_final);
            self.emit(format!("if ({set}.count)"));
            self.scope(body)?;
            self.emit(format!("{set}_end:;"));
            self.groups.pop();
        }
        self.emit("}");
        self.skip_if_empty();
        Some(())
    }

    /// Unless it `is_needed`, a loop is split only if that makes its accesses consecutive.
    pub fn repeat(&mut self, repeat: &Loop, statement: &Statement, is_needed: bool) -> Option<()> {
        let Range { start: id, end } = statement.range;
        self.flush();
        self.emit("{");
        let outer = self.variables.len();
        let stride = self.strided_counter(repeat, statement)?;
        if stride.is_none() {
            self.simple(repeat.start.clone(), end)?;
        }
        self.flush();
        let shape = self.shape(repeat.condition.clone());
        let is_flat = shape.as_ref().is_some_and(|shape| shape.form <= Form::Flat);
        if !(is_needed || is_flat && self.sweeps(repeat, outer, stride.is_some())) {
            return None;
        }
        // A barrier's result is the same in every thread, but has no shape before it is called.
        let is_voted = self.waits(repeat.condition.clone());
        let is_uniform =
            is_voted || repeat.condition.is_empty() || self.is_uniform(repeat.condition.clone());
        let set = format!("__loop{id}");
        if !is_uniform {
            self.emit(format!("__lanes::Set {set}; {set}.assign({});", self.set()));
            self.stack_bytes += 17 << 10;
            self.enter_group(&set, shape.as_ref(), false);
        }
        self.loops.push((id, self.groups.len()));
        self.emit("for (;;) {");
        if repeat.tests_first {
            self.test(repeat.condition.clone(), id, is_uniform)?;
        }
        self.scope(&repeat.body)?;
        self.emit(format!("__continue{id}:; {{"));
        match stride {
            Some(stride) => {
                self.is_uniform(stride.clone()).then_some(())?;
                self.emit_at(
                    stride.start,
                    format!("__sum{id} += __lanes::index({});", self.render(stride)),
                );
            }
            None => self.simple(repeat.step.clone(), end)?,
        }
        self.flush();
        if !repeat.tests_first {
            self.test(repeat.condition.clone(), id, is_uniform)?;
        }
        self.emit(format!("}} }} __break{id}:;"));
        self.loops.pop();
        if !is_uniform {
            self.emit(format!("{set}_end:;"));
            self.groups.pop();
        }
        self.flush_scope(outer, false);
        self.emit("}");
        self.skip_if_empty();
        // A thread that has left a helper would be missing from the barrier's next turn.
        let has_parted = self.parted_at.is_some_and(|at| at > id);
        (self.is_kernel || !has_parted || !self.has_barrier).then_some(())
    }

    fn test(&mut self, condition: Range<usize>, id: usize, is_uniform: bool) -> Option<()> {
        if condition.is_empty() {
            return Some(());
        }
        self.emit("{");
        let shape = self.condition(condition.clone())?;
        if is_uniform {
            (shape?.form == Form::Uniform).then_some(())?;
            self.emit_at(
                condition.start,
                format!("if (!({})) goto __break{id};", self.render(condition)),
            );
        } else {
            self.sort(condition, shape.as_ref(), "__staying", None)?;
            self.emit(format!(
                "if (!__staying.count) goto __break{id}; {}.assign(__staying);",
                self.set()
            ));
        }
        self.emit("}");
        Some(())
    }

    /// Declares the counter of `for (T i = first; ...; i += stride)` as derived from its first
    /// value and the sum of the strides, and gives the stride.
    fn strided_counter(
        &mut self,
        repeat: &Loop,
        statement: &Statement,
    ) -> Option<Option<Range<usize>>> {
        let (tokens, step, end) = (self.tokens, repeat.step.clone(), statement.range.end);
        let parsed = declaration::parse(tokens, self.catalog, repeat.start.clone(), |it| {
            self.find(it).is_some()
        });
        let Parsed::Variables(all) = parsed else { return Some(None) };
        let [counter] = &all[..] else { return Some(None) };
        let (id, name, stride) = (counter.name, tokens.at(counter.name), step.start + 2..step.end);
        let usage = self.usage(id, counter.initializer.start..end);
        let is_strided = usage.writes == [step.start]
            && !usage.escapes
            && tokens.at(step.start + 1) == "+="
            && !stride.clone().chain(counter.initializer.clone()).any(|at| tokens.at(at) == name)
            && self.shape(stride.clone()).is_some_and(|it| it.form == Form::Uniform && !it.is_real);
        let shape =
            self.starting_shape(counter, end).filter(|it| it.form != Form::Uniform && !it.is_real);
        let Some(shape) = shape.filter(|_| is_strided) else { return Some(None) };
        self.introduce(name)?;
        let (sum, first) =
            (format!("__sum{}", statement.range.start), self.render(counter.value(tokens)));
        self.emit(format!("__lanes::u64 {sum} = 0;"));
        let definition = format!("const auto {name} = __lanes::counter<__t{id}>({first}, {sum});");
        let kind = self.derive(counter, shape, definition);
        self.add(counter, usage, kind);
        Some(Some(stride))
    }

    /// Whether each turn of a loop moves its threads together to another stretch of an array.
    /// Its counters are the variables from `outer` on.
    fn sweeps(&self, repeat: &Loop, outer: usize, is_strided: bool) -> bool {
        let (tokens, counters) = (self.tokens, &self.variables[outer..]);
        let is_counter = |at: usize| counters.iter().any(|counter| counter.name == tokens.at(at));
        let is_sweep = |range: Range<usize>| {
            range.clone().any(is_counter)
                && self.shape(range).is_some_and(|shape| shape.form == Form::Linear)
        };
        let mut subscripts = repeat.body.range.clone().filter(|&at| tokens.at(at) == "[");
        let has_strided_loop = repeat.body.all().iter().any(|nested| {
            matches!(&nested.kind, Kind::Loop(inner) if tokens.at(inner.step.start + 1) == "+="
                && inner.start.clone().any(|at| self.is_own(at)))
        });
        let is_linear = |it: &super::variable::Variable<'_>| is_sweep(it.id..it.id + 1);
        has_strided_loop
            || (is_strided && counters.iter().all(is_linear))
            || subscripts.any(|open| is_sweep(open + 1..tokens.partner(open)))
    }
}
