//! Functions that wait, called from a split kernel.
//!
//! Each gets a twin with the same parameters, so that the compiler still picks the overload and
//! deduces the templates. A thread's call of the twin only packs the arguments, in a struct whose
//! `run` is the function's body for a whole group.

use std::collections::HashMap;
use std::ops::Range;

use super::super::outline::after_angles;
use super::super::tokens::Tokens;
use super::catalog::Definition;
use super::declaration::{self, Declarator};
use super::lower::{Lowered, Lowering, lower};
use super::region::Binding;
use super::variable::Kind;

#[derive(Default)]
pub struct Helpers {
    /// By the function's name token and the twin's name. `None` for one that cannot be made.
    twins: HashMap<(usize, String), Option<Lowered>>,
    /// The code to insert after each token.
    pub insertions: Vec<(usize, String)>,
}

impl<'a> Lowering<'a, '_> {
    /// Leaves the results in `__r` and the name's token.
    pub fn call_helper(
        &mut self,
        start: usize,
        name: usize,
        open: usize,
        arguments: &[Range<usize>],
    ) -> Option<()> {
        let (tokens, end) = (self.tokens, self.tokens.after(open));
        let uniform: Vec<_> = arguments.iter().map(|it| self.is_uniform(it.clone())).collect();
        let pattern: String = uniform.iter().map(|&it| if it { 'u' } else { 'v' }).collect();
        let twin = format!("{}__lanes_{pattern}", tokens.at(name));
        let definitions = self.catalog.definitions(tokens.at(name));
        let mut stack_bytes = None;
        for definition in definitions {
            let lowered = self.twin(definition, &twin, &uniform)?;
            stack_bytes = stack_bytes.max(Some(lowered.stack_bytes));
            if lowered.has_barrier {
                self.expect_all()?;
            }
        }
        self.stack_bytes += stack_bytes?;
        let call = |code: &Self| {
            format!("{}{twin}{}", tokens.text(start..name), code.render(name + 1..end))
        };
        self.deduce(format!("__C{name}"), start..end, "", &call(self));
        self.each(format!("__c{name}"), format!("__C{name}"), false);
        self.each(format!("__r{name}"), format!("typename __C{name}::Result"), false);
        self.push(open..end, |code| {
            format!("::new (__lanes::Place{{&__c{name}[__t]}}) __C{name}({});", call(code))
        })?;
        self.flush();
        self.emit(format!("__C{name}::run(__block, {}, __c{name}, __r{name});", self.set()));
        Some(())
    }

    fn twin(&mut self, function: &Definition, name: &str, uniform: &[bool]) -> Option<Lowered> {
        let (tokens, key) = (self.tokens, (function.name, name.to_owned()));
        if function.is_member || function.range.end > self.body {
            return None;
        } else if let Some(known) = self.helpers.twins.get(&key) {
            return known.clone();
        }
        // Each twin would have its own copy of a static variable.
        let has = |word| (function.body..function.range.end).any(|at| tokens.at(at) == word);
        let is_second = self.helpers.twins.keys().any(|other| other.0 == function.name);
        let is_mutable = |at: usize| {
            tokens.at(at) == "static"
                && !(at - 1..at + 2)
                    .any(|it| matches!(tokens.at(it), "__shared__" | "const" | "constexpr"))
        };
        if (is_second && has("__shared__")) || (function.body..function.range.end).any(is_mutable) {
            return None;
        }
        self.helpers.twins.insert(key.clone(), None);

        let parameters = declaration::parameters(tokens, self.catalog, function.parameters)?;
        let (template, result) = head(tokens, function)?;
        let enter = |code: &mut Lowering<'a, '_>| {
            code.has_result = result != "void";
            parameters.iter().try_for_each(|(position, parameter)| {
                let is_literal = || parameter.initializer.clone().all(|at| !tokens.is_word(at));
                code.receive(
                    parameter,
                    *position,
                    uniform.get(*position).copied().unwrap_or_else(is_literal),
                )
            })
        };
        let lowered = lower(tokens, self.catalog, self.helpers, function, enter)?;
        let names = parameters.iter().map(|(position, it)| (position, tokens.at(it.name)));
        let fields: String = names
            .clone()
            .map(|(position, name)| format!("decltype({name}) __{position};"))
            .collect();
        let values: String = names.map(|(_, name)| format!("{name},")).collect();
        let text = format!(
            "{}{template} inline __attribute__((always_inline)) auto {name}{} {{ struct __Call {{ {fields} \
             typedef {result} Result; static void run(__lanes::Block& __block, const __lanes::Set& __callers, \
             __lanes::Each<__Call>& __calls, __lanes::Each<Result>& __result) {{ {} __lanes::Set __set; \
             __set.assign(__callers); {} }} }}; return __Call{{{values}}}; }}{}",
            tokens.line_marker(function.range.start),
            tokens.text(function.name + 1..tokens.after(function.parameters)),
            super::INDICES,
            lowered.text,
            tokens.line_marker(function.range.end - 1),
        );
        self.helpers.insertions.push((function.range.end - 1, text));
        self.helpers.twins.insert(key, Some(lowered.clone()));
        Some(lowered)
    }

    fn receive(&mut self, parameter: &Declarator, position: usize, is_uniform: bool) -> Option<()> {
        let (tokens, id, name) = (self.tokens, parameter.name, self.tokens.at(parameter.name));
        let is_reference = parameter.is_reference(tokens);
        // A temporary would be gone before the body runs.
        if is_reference && (parameter.is_const(tokens) || tokens.at(id - 1) == "&&") {
            return None;
        }
        self.introduce(name)?;
        let usage = self.usage(id, self.body..tokens.after(self.body));
        self.emit(format!("typedef decltype(__Call::__{position}) __t{id};"));
        let kind =
            if is_uniform && !is_reference && !usage.escapes && !self.choices.varying.contains(&id)
            {
                self.emit(format!("__t{id} {name} = __calls[__set.leader()].__{position};"));
                Kind::Uniform { depth: 1, is_const: false }
            } else {
                let lane = format!("auto& {name} = __calls[__t].__{position};");
                Kind::Spread { binding: Binding { piece: String::new(), lane } }
            };
        self.add(parameter, usage, kind);
        Some(())
    }
}

/// A function's template header and its result type.
fn head<'a>(tokens: &Tokens<'a>, function: &Definition) -> Option<(&'a str, String)> {
    let start = function.range.start;
    let mut at =
        if tokens.at(start) == "template" { after_angles(tokens, start + 1)? } else { start };
    let (template, mut result) = (tokens.text(start..at), Vec::new());
    while at < function.name {
        match tokens.at(at) {
            "auto" | "&" | "&&" | "decltype" | "template" => return None,
            "__attribute__" => at = tokens.partner(at + 1),
            "static" | "inline" | "__inline__" | "__inline" | "extern" | "\"C\"" | "constexpr" => {}
            word => result.push(word),
        }
        at += 1;
    }
    Some((template, result.join(" ")))
}
