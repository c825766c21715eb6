//! The barriers of cooperative groups, where the group is plainly a whole block.

use std::ops::Range;

use super::lower::Lowering;

impl Lowering<'_, '_> {
    /// Whether an expression is `block.sync()` or `sync(block)`.
    pub fn is_block_sync(&self, range: Range<usize>) -> bool {
        let words: Vec<_> = range.clone().map(|at| self.tokens.at(at)).collect();
        let group = match words[..] {
            [.., ".", "sync", "(", ")"] => range.start..range.end - 4,
            ["sync", "(", .., ")"] => range.start + 2..range.end - 1,
            [_, "::", "sync", "(", .., ")"] => range.start + 4..range.end - 1,
            _ => return false,
        };
        let is_dialect = |name| {
            let definitions = self.catalog.definitions(name);
            !definitions.is_empty() && definitions.iter().all(|it| self.tokens.is_dialect(it.name))
        };
        is_dialect("sync") && is_dialect("this_thread_block") && self.is_block(group)
    }

    fn is_block(&self, range: Range<usize>) -> bool {
        let tokens = self.tokens;
        let is_made = |range: Range<usize>| {
            let words: Vec<_> = range.map(|at| tokens.at(at)).collect();
            matches!(
                words[..],
                ["this_thread_block", "(", ")"] | [_, "::", "this_thread_block", "(", ")"]
            )
        };
        let variable = self.named(range.start).filter(|_| range.len() == 1);
        is_made(range)
            || variable.is_some_and(|variable| {
                let declarator = &variable.declarator;
                let is_deduced =
                    declarator.has(tokens, "auto") && is_made(declarator.value(tokens));
                !variable.is_pointer
                    && (is_deduced || tokens.at(declarator.specifiers.end - 1) == "thread_block")
            })
    }
}
