//! Rewrites kernels so that one call runs many whole blocks, as loops over their threads.
//!
//! A GPU may run a block's threads in any order between the points where they wait for each other.
//! The rewritten kernel picks one such order: it finishes a stretch of the source for all threads,
//! and then starts the next. A kernel that this cannot be proved right for is left as it is.

mod catalog;
mod collective;
mod control;
mod declaration;
mod groups;
mod helper;
mod joining;
mod lower;
mod region;
mod shape;
mod statement;
mod storage;
mod usage;
mod variable;

use super::tokens::Tokens;
use super::{Edits, outline};
use crate::kernel::plain::execute::SPLIT_STACK_BYTES;
use crate::kernel::plain::image::SPLIT;
use catalog::{Catalog, Definition, PLACED, WAITS};
use declaration::Declarator;
use helper::Helpers;
use lower::Lowering;
use region::Binding;
use variable::Kind;

/// Copies of the block's thread-local variables, which the compiler can keep in registers.
const INDICES: &str = "const uint3 blockIdx = __block.index; const dim3 blockDim = __block.size, gridDim = __block.grid;";

/// How far kernels are rewritten. Each level compiles some files that the one before does not.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Level {
    /// Kernels are taken apart at their barriers, warp operations, guards and strided loops.
    Split,
    /// A kernel that never waits is put whole into one loop.
    Loop,
    /// Every thread is a fiber.
    Fibers,
}

/// Rewrites the kernels of a preprocessed file that the name expressions may name.
pub fn split(source: &str, name_expressions: &[String], level: Level) -> String {
    let tokens = Tokens::new(source);
    if level == Level::Fibers || !tokens.is_balanced() {
        return source.to_owned();
    }
    let items = outline::outline(&tokens);
    let catalog = Catalog::new(&tokens, &items);
    let (mut edits, mut helpers) = (Edits::default(), Helpers::default());
    for item in items.iter().filter(|item| tokens.find(item.range.clone(), "__global__").is_some())
    {
        let Some(kernel) = Definition::new(&tokens, item, false) else { continue };
        let is_named = name_expressions.iter().any(|it| it.contains(tokens.at(kernel.name)));
        if catalog.hidden & WAITS != 0 || !(is_named || name_expressions.is_empty()) {
            continue;
        }
        let is_visible = level == Level::Split && catalog.hidden & PLACED == 0;
        let (open, close) = (kernel.body, tokens.partner(kernel.body));
        let body = match close - open {
            1 => Some(String::new()),
            _ => (is_visible
                .then(|| taken_apart(&tokens, &catalog, &mut helpers, &kernel))
                .flatten())
            .or_else(|| whole(&tokens, &catalog, &kernel)),
        };
        if let Some(body) = body {
            let text = format!("{}; {body}{}", marker(SPLIT, "1"), tokens.line_marker(close));
            edits.replace(tokens.span(open).end..tokens.span(close).start, text);
        }
    }
    for (token, text) in helpers.insertions {
        edits.insert(tokens.span(token).end, text);
    }
    edits.apply(source)
}

/// A static variable whose name and size tell the loader something about its kernel.
pub fn marker(name: &str, bytes: &str) -> String {
    format!("__attribute__((used)) static char _{name}[{bytes}]")
}

fn taken_apart<'a>(
    tokens: &'a Tokens<'a>,
    catalog: &'a Catalog<'a>,
    helpers: &mut Helpers,
    kernel: &Definition,
) -> Option<String> {
    let parameters = declaration::parameters(tokens, catalog, kernel.parameters)?;
    let lowered = lower::lower(tokens, catalog, helpers, kernel, |code| {
        code.is_kernel = true;
        parameters.iter().try_for_each(|(_, parameter)| code.take(parameter))
    })?;
    let advance = match joining::is_joinable(tokens, catalog, kernel.body..kernel.range.end) {
        true => format!("advance_joined({})", lowered.is_dense),
        false => "advance()".into(),
    };
    let originals = parameters.iter().map(|(_, it)| (it.name, tokens.at(it.name)));
    let originals: String = originals
        .map(|(id, name)| format!("typedef decltype({name}) __t{id}; auto& __given{id} = {name};"))
        .collect();
    (lowered.stack_bytes < SPLIT_STACK_BYTES - (2 << 20)).then(|| {
        format!(
            "{originals} __lanes::Block __block; __lanes::Set& __set = __block.live; \
             while (__block.{advance}) {{ {INDICES} {} }}",
            lowered.text
        )
    })
}

/// The loader finds no shared memory inside a lambda, so a kernel that has some stays on fibers.
fn whole(tokens: &Tokens<'_>, catalog: &Catalog<'_>, kernel: &Definition) -> Option<String> {
    let body = kernel.body..kernel.range.end;
    let is_plain = catalog.effects(body.clone()) & WAITS == 0
        && body.clone().all(|at| tokens.at(at) != "__shared__");
    is_plain.then(|| {
        format!(
            "__lanes::Block __block; while (__block.advance()) for (int __i = 0; __i < __block.live.count; ++__i) {{ \
             const __lanes::Span __s = __block.live.spans[__i]; for (int __x = 0; __x < __s.end; ++__x) {{ \
             threadIdx = {{unsigned(__x), __s.y, __s.z}}; [=]() mutable -> void {}{}(); }} }}",
            tokens.line_marker(body.start),
            tokens.text(body),
        )
    })
}

impl Lowering<'_, '_> {
    /// Declares a kernel's parameter, which each block starts with afresh.
    fn take(&mut self, parameter: &Declarator) -> Option<()> {
        let (id, name) = (parameter.name, self.tokens.at(parameter.name));
        self.introduce(name)?;
        let usage = self.usage(id, self.body..self.tokens.after(self.body));
        let copy = format!("__t{id} {name} = __given{id};");
        let kind = if !usage.escapes && !self.choices.varying.contains(&id) {
            self.emit(if usage.writes.is_empty() { "" } else { &copy });
            Kind::Uniform { depth: 1, is_const: false }
        } else if self.choices.spread.contains(&id) {
            self.each(format!("__v{id}"), format!("__t{id}"), false);
            self.push(id..id, |_| format!("__v{id}.put(__t, __given{id});"))?;
            let lane = format!("__t{id}& {name} = __v{id}[__t];");
            Kind::Spread { binding: Binding { piece: String::new(), lane } }
        } else {
            self.push(id..id, |_| copy)?;
            Kind::Local { region: self.region.number, is_scalar: !parameter.pointers.is_empty() }
        };
        self.add(parameter, usage, kind);
        Some(())
    }
}
