//! Decides where each of a function's variables lives once its threads no longer have stacks.

use std::collections::HashSet;
use std::ops::Range;
use std::rc::Rc;

use super::declaration::Declarator;
use super::lower::Lowering;
use super::region::Binding;
use super::shape::{Form, Shape};
use super::usage::Usage;

pub struct Variable<'a> {
    pub name: &'a str,
    /// The token that declares it.
    pub id: usize,
    pub kind: Kind<'a>,
    pub usage: Rc<Usage>,
    pub declarator: Declarator,
    pub is_real: bool,
    /// It is a pointer or an array.
    pub is_pointer: bool,
    /// Its type may be a class.
    pub is_class: bool,
    /// Its value, if that is a plain integer.
    pub constant: Option<u64>,
}

pub enum Kind<'a> {
    /// Shared memory or a constant: one object for all threads.
    Common { loads: bool },
    /// One copy serves all threads. Only the group at this depth may assign to it.
    Uniform { depth: usize, is_const: bool },
    /// A function of the thread's index, computed again wherever it is needed.
    Derived {
        form: Form,
        parts_warps: bool,
        binding: Binding,
        needs: Vec<usize>,
        words: HashSet<&'a str>,
    },
    /// It lives and dies in one region, so it stays as the source has it.
    Local { region: usize, is_scalar: bool },
    /// An array holds each thread's copy.
    Spread { binding: Binding },
}

impl<'a> Lowering<'a, '_> {
    pub fn find(&self, name: &str) -> Option<&Variable<'a>> {
        self.variables.iter().rfind(|variable| variable.name == name)
    }

    /// The variable that a token names.
    pub fn named(&self, at: usize) -> Option<&Variable<'a>> {
        self.tokens.is_unqualified(at).then(|| self.find(self.tokens.at(at)))?
    }

    /// Whether a token names something that only a thread has, and not its block.
    pub fn is_own(&self, at: usize) -> bool {
        let is_own = |found: &Variable<'_>| {
            !matches!(found.kind, Kind::Common { .. } | Kind::Uniform { .. })
        };
        self.tokens.at(at) == "threadIdx" || self.named(at).is_some_and(is_own)
    }

    /// Makes way for a new name, which must not capture any use of an older one.
    pub fn introduce(&mut self, name: &str) -> Option<()> {
        if matches!(name, "threadIdx" | "blockIdx" | "blockDim" | "gridDim") {
            return None;
        }
        for variable in &self.variables {
            if matches!(&variable.kind, Kind::Derived { words, .. } if words.contains(name)) {
                self.choices.varying.insert(variable.id);
            }
        }
        if self.region.words.contains(name) {
            (!self.may_hold_lock()).then(|| self.flush())?;
        }
        Some(())
    }

    pub fn usage(&mut self, name: usize, scope: Range<usize>) -> Rc<Usage> {
        let new = || Rc::new(Usage::new(self.tokens, self.catalog, self.tokens.at(name), scope));
        self.choices.usages.entry(name).or_insert_with(new).clone()
    }

    pub fn add(&mut self, declarator: &Declarator, usage: Rc<Usage>, kind: Kind<'a>) {
        let (tokens, value) = (self.tokens, declarator.value(self.tokens));
        let is_pointer = tokens.find(declarator.pointers.clone(), "*").is_some()
            || !declarator.bounds.is_empty();
        let is_fixed = value.len() == 1
            && usage.writes.is_empty()
            && !self.parameters.contains(&declarator.name);
        self.variables.push(Variable {
            name: tokens.at(declarator.name),
            id: declarator.name,
            is_real: is_pointer || self.catalog.number(declarator.specifiers.clone()) == Some(true),
            constant: tokens.integer(value.start).filter(|_| is_fixed),
            declarator: declarator.clone(),
            is_class: !is_pointer && self.catalog.number(declarator.specifiers.clone()).is_none(),
            is_pointer,
            kind,
            usage,
        });
    }

    /// A declaration of one of a thread's variables, which is in scope up to `end`.
    pub fn declare(&mut self, declarator: &Declarator, end: usize) -> Option<()> {
        let (tokens, id) = (self.tokens, declarator.name);
        let mut of_type = declarator.specifiers.clone().chain(declarator.bounds.clone());
        if of_type.any(|at| self.is_own(at)) {
            return None;
        }
        self.hoist_calls(declarator.initializer.clone())?;
        let usage = self.usage(id, declarator.initializer.start..end);
        let value = declarator.value(tokens);
        let is_circular =
            value.clone().any(|at| tokens.at(at) == tokens.at(id) && tokens.is_unqualified(at));
        let is_table = !declarator.bounds.is_empty() && declarator.is_const(tokens);
        if is_circular {
            return None;
        } else if is_table && !value.clone().any(|at| tokens.is_word(at)) {
            self.introduce(tokens.at(id))?;
            self.emit_at(id, self.declaration(declarator, ""));
            self.add(declarator, usage, Kind::Common { loads: false });
            return Some(());
        }
        self.introduce(tokens.at(id))?;
        let kind = match self.known_shape(declarator, &usage, end) {
            Some(shape) if shape.form == Form::Uniform => {
                if shape.loads || shape.traps {
                    self.flush();
                }
                self.emit_at(id, self.declaration(declarator, ""));
                Kind::Uniform { depth: self.groups.len(), is_const: declarator.is_const(tokens) }
            }
            Some(shape) => {
                if shape.traps {
                    self.flush();
                }
                let constant = if declarator.is_const(tokens) { "" } else { "const" };
                self.derive(declarator, shape, self.declaration(declarator, constant))
            }
            None => return self.declare_varying(declarator, usage),
        };
        self.add(declarator, usage, kind);
        Some(())
    }

    /// The shape of a variable that needs no copy for each thread.
    fn known_shape(&self, declarator: &Declarator, usage: &Usage, end: usize) -> Option<Shape> {
        let shape = self.starting_shape(declarator, end).filter(|_| !usage.escapes)?;
        let would_pause = (shape.loads || shape.traps) && self.may_hold_lock();
        let is_renewed = usage.writes.iter().all(|&at| self.is_renewal(declarator, at));
        (!would_pause && (shape.form == Form::Uniform || is_renewed)).then_some(shape)
    }

    /// Whether a write is a statement that runs once, in the variable's own scope.
    fn is_renewal(&self, old: &Declarator, at: usize) -> bool {
        let tokens = self.tokens;
        let is_parameter = self.parameters.contains(&old.name);
        let scope = if is_parameter { Some(self.body) } else { tokens.enclosing(old.name) };
        matches!(tokens.at(at - 1), ";" | "{" | "}")
            && tokens
                .enclosing(at)
                .is_some_and(|open| Some(open) == scope && tokens.at(open) == "{")
            && !old.has(tokens, "auto")
            && old.bounds.is_empty()
    }

    /// Takes an assignment as the declaration of a new derived variable, if it can be.
    pub fn renew(&mut self, Range { start, end }: Range<usize>, scope_end: usize) -> Option<()> {
        let old = self.named(start).filter(|old| old.usage.writes.contains(&start))?;
        let is_sum = match (&old.kind, self.tokens.at(start + 1)) {
            (Kind::Derived { .. } | Kind::Uniform { .. }, "=") => false,
            (Kind::Uniform { .. }, "+=") if old.is_pointer => true,
            _ => return None,
        };
        let (name, usage) = (old.name, old.usage.clone());
        let (bounds, initializer) = (start + 1..start + 1, start + 1..end);
        let new = Declarator { name: start, bounds, initializer, ..old.declarator.clone() };
        let is_circular = (start + 1..end).any(|at| self.tokens.at(at) == name);
        if is_circular || self.may_hold_lock() || !self.is_renewal(&old.declarator, start) {
            return None;
        }
        let mut shape = self.starting_shape(&new, scope_end)?;
        shape.form = shape.form.max(Form::Flat);
        self.introduce(name)?;
        self.flush();
        let base = if is_sum { format!("__old{start} +") } else { String::new() };
        if is_sum {
            self.emit(format!("const auto __old{start} = {name};"));
        }
        let value = self.render(start + 2..end);
        let kind = self.derive(&new, shape, format!("const __t{start} {name} = {base} ({value});"));
        self.add(&new, usage, kind);
        Some(())
    }

    /// The shape of a variable's first value, if that can be had at any time before `end`.
    pub fn starting_shape(&self, declarator: &Declarator, end: usize) -> Option<Shape> {
        let (tokens, value) = (self.tokens, declarator.value(self.tokens));
        let number = self.catalog.number(declarator.specifiers.clone());
        let is_plain = declarator.bounds.is_empty() && !declarator.is_reference(tokens);
        let is_pointer = !declarator.pointers.is_empty();
        if !is_plain || self.choices.varying.contains(&declarator.name) {
            return None;
        }
        let is_unset = declarator.initializer.is_empty();
        let mut shape = if is_unset { Shape::default() } else { self.shape(value.clone())? };
        let is_scalar = number.is_some() || is_pointer || declarator.has(tokens, "auto");
        if !is_scalar && (shape.form != Form::Linear || shape.is_real) {
            return None;
        }
        shape.is_real = number.unwrap_or(shape.is_real) || is_pointer;
        if shape.is_real && shape.form == Form::Linear {
            shape.form = Form::Other;
        }
        let changes = |at: usize| {
            let writes = self.named(at).map_or(&[][..], |found| &found.usage.writes);
            writes.iter().any(|write| (declarator.name..end).contains(write))
        };
        let is_repeatable =
            !shape.loads && !value.clone().any(|at| changes(at) || self.swaps.contains_key(&at));
        let is_once = shape.form == Form::Uniform && declarator.pointers.end == declarator.name;
        (is_once || is_repeatable).then_some(shape)
    }

    /// `definition` declares the variable, as a constant.
    pub fn derive(
        &mut self,
        declarator: &Declarator,
        shape: Shape,
        definition: String,
    ) -> Kind<'a> {
        let (tokens, id, name) = (self.tokens, declarator.name, self.tokens.at(declarator.name));
        self.name_type(declarator);
        let binding = match shape.form {
            Form::Other => Binding { piece: String::new(), lane: definition },
            Form::Linear => Binding {
                piece: format!(
                    "{}{definition} __lanes::fits(__n, {name}); const auto __f{id} = {name};",
                    shape.cuts
                ),
                lane: format!("const auto {name} = __lanes::step(__f{id}, __k);"),
            },
            _ => Binding { piece: shape.cuts + &definition, lane: String::new() },
        };
        let used = declarator.specifiers.clone().chain(declarator.initializer.clone());
        let words =
            used.clone().filter(|&at| tokens.is_unqualified(at)).map(|at| tokens.at(at)).collect();
        let needs = used.filter_map(|at| self.named(at)).map(|found| found.id).collect();
        Kind::Derived { form: shape.form, parts_warps: shape.parts_warps, binding, needs, words }
    }

    pub fn declaration(&self, declarator: &Declarator, qualifier: &str) -> String {
        let Declarator { specifiers, pointers, name, initializer, .. } = declarator.clone();
        let [specifiers, pointers, rest] =
            [specifiers, pointers, name..initializer.end].map(|it| self.render(it));
        format!("{} {pointers} {qualifier} {rest};", specifiers.trim_start_matches("register "))
    }

    /// Gives a variable's type the name `__t` and its id.
    pub fn name_type(&mut self, declarator: &Declarator) {
        let (tokens, id) = (self.tokens, declarator.name);
        let is_deduced =
            declarator.has(tokens, "auto") || tokens.at(declarator.bounds.start + 1) == "]";
        let mut words = declarator.specifiers.clone().chain(declarator.bounds.clone());
        if is_deduced || words.any(|at| is_attribute(tokens.at(at)) || tokens.at(at) == "register")
        {
            let setup = self.declaration(declarator, "");
            return self.deduce(
                format!("__t{id}"),
                declarator.initializer.clone(),
                &setup,
                tokens.at(id),
            );
        }
        let parts = [&declarator.specifiers, &declarator.pointers, &declarator.bounds];
        let [specifiers, pointers, bounds] = parts.map(|part| tokens.text(part.clone()));
        self.emit_at(id, format!("typedef {specifiers} {pointers} __t{id} {bounds};"));
    }

    /// Names the type of an expression, in a lambda that is never called. `uses` holds the
    /// variables that it and `setup` mention.
    pub fn deduce(&mut self, name: String, uses: Range<usize>, setup: &str, expression: &str) {
        let mut own: Vec<_> =
            uses.clone().filter(|&at| self.is_own(at)).filter_map(|at| self.named(at)).collect();
        own.sort_by_key(|variable| variable.id);
        own.dedup_by_key(|variable| variable.id);
        let stand_ins =
            own.iter().map(|it| format!("auto& {} = __lanes::any<__t{}>();", it.name, it.id));
        let stand_ins: String = stand_ins.collect();
        self.emit_at(
            uses.start,
            format!(
                "auto {name}_ = [&] {{ const long __t = 0; {stand_ins} {{ {setup} return \
                 __lanes::Tag<decltype({expression})>(); }} }}; typedef typename decltype({name}_())::type {name};"
            ),
        );
    }
}

pub fn is_attribute(word: &str) -> bool {
    matches!(word, "__attribute__" | "alignas")
}
