//! Which functions can be called any number of times, at any time, to the same effect.

use std::collections::HashSet;

use super::{Catalog, Definition, is_keyword_call};

impl<'a> Catalog<'a> {
    /// Whether an operator of arithmetic or conversion may touch memory.
    pub fn is_active(&self, operator: &Definition) -> bool {
        let tokens = self.tokens;
        let is_active = |at: usize| match tokens.at(at) {
            "[" | "->" => true,
            "*" => !tokens.ends_operand(at - 1) && tokens.at(at + 1) != "this",
            word => word.starts_with("atomic") || self.globals.contains(word),
        };
        !matches!(tokens.at(operator.name + 1), "[" | "(" | "->" | "=")
            && (operator.body..operator.range.end).any(is_active)
    }

    /// Whether a function's result depends on its arguments alone, and it does nothing else.
    pub fn is_pure(&self, name: &'a str) -> bool {
        self.is_pure_given(name, &mut HashSet::new())
    }

    fn is_pure_given(&self, name: &'a str, assumed: &mut HashSet<&'a str>) -> bool {
        const COUNTS: [&str; 8] =
            ["clz", "ctz", "ffs", "pop", "inf", "nan", "huge_val", "bit_cast"];
        if let Some(rest) = name.strip_prefix("__builtin_") {
            let is_math = self.is_function(rest) && !rest.starts_with("mem") && rest != "printf";
            return is_math || COUNTS.iter().any(|start| rest.starts_with(start));
        }
        if !assumed.insert(name) || is_keyword_call(name) || self.is_alias(name) {
            return true;
        }
        let (tokens, definitions) = (self.tokens, self.definitions(name));
        let mut is_harmless = |at: usize| match tokens.at(at) {
            "[" | "->" | "static" | "asm" | "__asm__" | "new" | "thread_local" => false,
            "*" => tokens.ends_operand(at - 1) && !tokens.is_cast(at - 1),
            // A single letter that names no function is a template's type.
            word if tokens.is_word(at) && self.arguments(at).is_some() => {
                (word.len() == 1 && !self.declared.contains_key(word))
                    || self.is_pure_given(word, assumed)
            }
            word => !self.globals.contains(word),
        };
        self.effects.get(&(name, false)) == Some(&0)
            && definitions.iter().all(|found| {
                let mut parameters = found.parameters..tokens.after(found.parameters);
                !found.is_member
                    && !parameters.any(|at| matches!(tokens.at(at), "*" | "&" | "&&" | "["))
                    && (found.body..found.range.end).all(&mut is_harmless)
            })
    }
}
