//! The variables that take memory: those that a block shares, and those that each thread has.

use std::ops::Range;
use std::rc::Rc;

use super::catalog::{PLACED, WAITS};
use super::declaration::Declarator;
use super::lower::Lowering;
use super::region::Binding;
use super::usage::Usage;
use super::variable::{Kind, is_attribute};

impl Lowering<'_, '_> {
    /// A declaration of what all threads have in common: shared memory, constants and types.
    pub fn declare_common(
        &mut self,
        range: Range<usize>,
        declarators: &[Declarator],
    ) -> Option<()> {
        let tokens = self.tokens;
        let calls = range.clone().fold(0, |all, at| all | self.catalog.call_effects(at));
        let is_own = |at: usize| self.is_own(at) && declarators.iter().all(|it| it.name != at);
        if range.clone().any(is_own)
            || calls & (WAITS | PLACED) != 0
            || tokens.at(range.start + 1) == "namespace"
        {
            return None;
        }
        if declarators.is_empty() {
            for at in range.clone().filter(|&at| tokens.is_word(at)) {
                let is_new = matches!(tokens.at(at + 1), "=" | ";" | "," | "{" | "}" | "[" | ")");
                if is_new && !super::declaration::BUILT_IN.contains(&tokens.at(at)) {
                    // It may hide a variable, or only use it.
                    let is_hidden =
                        self.named(at).is_some() && tokens.at(range.start) != "static_assert";
                    (!is_hidden || !matches!(tokens.at(at + 1), "=" | ";" | "}")).then_some(())?;
                    self.introduce(tokens.at(at))?;
                }
            }
        }
        for declarator in declarators {
            self.introduce(tokens.at(declarator.name))?;
            let is_constant = declarator.has(tokens, "constexpr") || declarator.is_const(tokens);
            let loads = declarator.bounds.is_empty() && !is_constant;
            self.add(declarator, Rc::default(), Kind::Common { loads });
        }
        // On the stack, the compiler can see that shared memory overlaps nothing else.
        let is_outermost = self.is_kernel && tokens.enclosing(range.start) == Some(self.body);
        let is_plain = |it: &Declarator| it.has(tokens, "__shared__") && !it.has(tokens, "extern");
        if !is_outermost || !declarators.first().is_some_and(is_plain) {
            self.emit_at(range.start, format!("{};", self.render(range)));
            return Some(());
        }
        let words = range
            .clone()
            .map(|at| tokens.at(at))
            .filter(|word| !matches!(*word, "__shared__" | "static"));
        let words = words.collect::<Vec<_>>().join(" ").replace("> >", ">>");
        self.emit_at(range.start, format!("alignas(64) {words};"));
        for Declarator { name, .. } in declarators {
            self.emit(format!(
                "{};",
                super::marker(
                    &format!("{name}__offhand_shared"),
                    &format!("sizeof {}", tokens.at(*name))
                )
            ));
        }
        Some(())
    }

    pub fn declare_varying(&mut self, declarator: &Declarator, usage: Rc<Usage>) -> Option<()> {
        let (tokens, id, name) = (self.tokens, declarator.name, self.tokens.at(declarator.name));
        let initializer = declarator.initializer.clone();
        let is_pointer = tokens.find(declarator.pointers.clone(), "*").is_some();
        let is_number = self.catalog.number(declarator.specifiers.clone()).is_some();
        let is_reference = declarator.is_reference(tokens);
        let is_scalar = (is_pointer || is_number) && declarator.bounds.is_empty() && !is_reference;
        self.name_type(declarator);
        if !self.choices.spread.contains(&id) {
            self.push(initializer, |code| code.declaration(declarator, ""))?;
            self.region.words.insert(name);
            self.add(declarator, usage, Kind::Local { region: self.region.number, is_scalar });
            return Some(());
        }
        // A lambda holds references into its region, a reference may keep a temporary alive, and
        // a typedef loses an alignment.
        let whole =
            || declarator.specifiers.clone().chain(declarator.pointers.start..initializer.end);
        let is_lasting =
            declarator.is_const(tokens) || tokens.find(declarator.pointers.clone(), "&&").is_some();
        if whole().any(|at| tokens.is_lambda(at) || is_attribute(tokens.at(at)))
            || (is_reference && is_lasting)
        {
            return None;
        }
        let value = declarator.value(tokens);
        let lane = if is_reference {
            self.each(format!("__v{id}"), format!("decltype(&__lanes::any<__t{id}>())"), true);
            self.push(initializer, |code| {
                format!("__v{id}[__t] = __builtin_addressof({});", code.render(value))
            })?;
            (!self.may_hold_lock()).then(|| self.flush())?;
            format!("__t{id} {name} = *__v{id}[__t];")
        } else {
            self.each(format!("__v{id}"), format!("__t{id}"), is_scalar);
            let is_assigned = tokens.at(initializer.start) == "=" && !initializer.is_empty();
            let is_list = tokens.at(value.start) == "{";
            self.push(initializer.clone(), |code| {
                let place = format!("::new (__lanes::Place{{(void*)&__v{id}[__t]}}) __t{id}");
                match is_assigned {
                    true if is_scalar => format!("__v{id}[__t] = {};", code.render(value)),
                    true if is_list => format!("{place}{};", code.render(value)),
                    true => format!("{place}({});", code.render(value)),
                    false if initializer.is_empty() && is_scalar => String::new(),
                    false => format!("{place}{};", code.render(initializer)),
                }
            })?;
            format!("__t{id}& {name} = __v{id}[__t];")
        };
        self.add(
            declarator,
            usage,
            Kind::Spread { binding: Binding { piece: String::new(), lane } },
        );
        Some(())
    }

    /// Declares an array with a value for each thread.
    pub fn each(&mut self, name: String, of_type: String, is_scalar: bool) {
        self.stack_bytes += if is_scalar { 17 << 10 } else { 1040 << 10 };
        self.emit(format!("__lanes::Each<{of_type}> {name};"));
    }
}
