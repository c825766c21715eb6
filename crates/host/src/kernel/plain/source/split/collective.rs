//! Calls that wait for other threads. Each is taken out of its expression and made once for the
//! group, between two regions.

use std::ops::Range;

use super::catalog::WAITS;
use super::lower::{Lowering, Swap};

impl Lowering<'_, '_> {
    /// Makes the collective calls of an expression, and swaps them for their results.
    pub fn hoist_calls(&mut self, range: Range<usize>) -> Option<()> {
        let (tokens, catalog) = (self.tokens, self.catalog);
        let names = range.clone().filter(|&at| catalog.call_effects(at) & WAITS != 0);
        let mut calls: Vec<_> =
            names.map(|name| Some((name, catalog.arguments(name)?))).collect::<Option<_>>()?;
        calls.sort_by_key(|&(_, open)| tokens.partner(open));
        for (name, open) in calls {
            let mut start = name;
            while tokens.at(start - 1) == "::" {
                start -=
                    1 + usize::from(tokens.is_word(start - 2) && tokens.at(start - 2) != "return");
            }
            // Nothing may be bound to come before the call, or decide whether it is made.
            let is_in_order = |at: usize| match tokens.at(at) {
                "?" | "&&" | "||" | "{" | "++" | "--" | "sizeof" | "decltype" | "noexcept" => false,
                "," => tokens.enclosing(at).is_some_and(|open| {
                    let is_call = tokens.is_word(open - 1) || tokens.at(open - 1) == ">";
                    if open < range.start {
                        catalog.list(range.clone()).len() == 1
                    } else {
                        is_call
                    }
                }),
                ")" => {
                    tokens.is_cast(at)
                        || !matches!(tokens.at(at + 1), "." | "->" | "(" | "<<" | "[")
                }
                _ => true,
            };
            if matches!(tokens.at(start - 1), "." | "->") || !(range.start..start).all(is_in_order)
            {
                return None;
            }
            let swap = self.call(start, name, open)?;
            self.swaps.insert(start, swap);
        }
        Some(())
    }

    fn call(&mut self, start: usize, name: usize, open: usize) -> Option<Swap> {
        let (word, end) = (self.tokens.at(name), self.tokens.after(open));
        let arguments = self.catalog.list(open + 1..end - 1);
        let is_primitive = self.catalog.definitions(word).len() == 1;
        if let Some(kind) = word.strip_prefix("__offhand_sync") {
            let text = self.barrier(kind, arguments.get(2), name)?;
            return Some(Swap { end, text, is_uniform: true });
        } else if self.groups.last()?.is_ragged {
            return None;
        }
        let result = format!("__R{name}");
        let shuffle =
            |mode| (format!("shuffle<__offhand::{mode}>"), vec!["unsigned", &result, "int", "int"]);
        let (function, types) = match word {
            "__shfl_sync" if is_primitive => shuffle("Index"),
            "__shfl_up_sync" if is_primitive => shuffle("Up"),
            "__shfl_down_sync" if is_primitive => shuffle("Down"),
            "__shfl_xor_sync" if is_primitive => shuffle("Xor"),
            "__ballot_sync" if is_primitive => ("ballot".into(), vec!["unsigned", "int"]),
            "__syncwarp" if is_primitive => ("sync_warp".into(), vec!["unsigned"]),
            "__activemask" if is_primitive => ("active_mask".into(), Vec::new()),
            _ => {
                self.call_helper(start, name, open, &arguments)?;
                return Some(Swap { end, text: format!("__r{name}.get(__t)"), is_uniform: false });
            }
        };
        self.deduce(result.clone(), start..end, "", &self.render(start..end));
        self.each(format!("__r{name}"), result.clone(), true);
        let mut passed = String::new();
        for (position, of_type) in types.into_iter().enumerate() {
            passed += ", ";
            passed += &match arguments.get(position) {
                Some(argument) => self.pass(argument.clone(), of_type, of_type != result)?,
                None if position == 0 => "~0u".into(),
                None => "32".into(),
            };
        }
        self.flush();
        self.emit(format!("__lanes::{function}(__block, {}, __r{name}{passed});", self.set()));
        Some(Swap { end, text: format!("__r{name}.get(__t)"), is_uniform: false })
    }

    /// Makes a barrier, and gives its value.
    pub fn barrier(
        &mut self,
        kind: &str,
        vote: Option<&Range<usize>>,
        id: usize,
    ) -> Option<String> {
        self.expect_all()?;
        let Some(vote) = vote else {
            self.flush();
            self.emit("__lanes::barrier(__block);");
            return Some("void()".into());
        };
        let votes = self.pass(vote.clone(), "int", true)?;
        self.flush();
        let function = [("_count", "count"), ("_and", "all"), ("_or", "some")]
            .iter()
            .find(|it| it.0 == kind)?
            .1;
        self.emit(format!("const int __r{id} = __lanes::{function}(__block, {votes});"));
        Some(format!("int(__r{id})"))
    }

    /// Notes a barrier, which every thread that has not exited must be sure to reach.
    pub fn expect_all(&mut self) -> Option<()> {
        self.has_barrier = true;
        (self.groups.len() == 1 && (self.is_kernel || self.parted_at.is_none())).then_some(())
    }

    /// An argument as one value for the group where it can be, or else as an array.
    fn pass(
        &mut self,
        argument: Range<usize>,
        of_type: &str,
        may_be_uniform: bool,
    ) -> Option<String> {
        if may_be_uniform && self.is_uniform(argument.clone()) {
            return Some(format!("static_cast<{of_type}>({})", self.render(argument)));
        }
        let name = format!("__a{}", argument.end);
        self.each(name.clone(), of_type.into(), true);
        self.push(argument.clone(), |code| format!("{name}.put(__t, {});", code.render(argument)))?;
        Some(name)
    }
}
