//! Statements that change a thread's variables, or memory that no other thread may touch meanwhile.

use crate::writer::{BLOCK, Scope, Writer, choose, when};

const MOST_DEPTH: u32 = 5;
const MOST_LOOPS: u32 = 3;

impl Writer {
    pub fn statements(&mut self, scope: &Scope) {
        for _ in 0..self.random.u32(1..=3) {
            self.statement(scope);
        }
    }

    pub fn statement(&mut self, scope: &Scope) {
        let (start, features) = (self.kernel.lines.len(), self.features);
        self.budget -= 1;
        let may_nest = self.budget > 0 && scope.depth < MOST_DEPTH;
        let may_loop = may_nest && scope.loops < MOST_LOOPS;
        let has_barriers = features.barriers && scope.grain == BLOCK && scope.own_cell.is_none();
        let has_warps = features.warps && scope.grain > 1;
        choose!(self;
            10u8 => self.assignment(scope),
            4u8 => self.store(scope),
            when(features.locals, 4) => self.local_store(scope),
            when(scope.own_cell.is_some(), 10) => self.cell_store(scope),
            when(features.atomics, 4) => self.atomic(scope),
            when(features.locks, 3) => self.contended(scope),
            when(has_barriers, 4) => self.barrier(scope),
            when(has_barriers && may_nest, 6) => self.publication(scope),
            when(has_warps, 14) => self.warp_call(scope),
            when(has_warps && may_nest, 4) => self.team(scope),
            when(!scope.escapes.is_empty(), 6) => self.escape(scope),
            when(features.exits && scope.is_kernel, 3) => self.exit(scope),
            when(!scope.functions.is_empty(), 8) => self.call(scope),
            when(may_nest, 8) => self.branch(scope),
            when(may_nest, 2) => self.switch(scope),
            when(may_nest, 2) => self.jump(scope),
            when(may_nest, 3) => self.binding(scope),
            when(may_nest, 1) => self.lambda(scope),
            when(may_loop, 9) => self.repetition(scope),
            when(may_loop, 1) => self.tangle(scope),
            when(may_loop, 2) => self.grid_stride(scope),
            when(may_loop && features.calls, 5) => self.function(scope),
        );
        self.kernel.statements.push(start..self.kernel.lines.len());
    }

    /// Text that mixes a value into a variable, so that it shows in the result.
    pub fn absorb(&mut self, value: &str) -> String {
        let variable = self.pick(&["a0", "a1", "a2", "a3"]);
        choose!(self;
            4u8 => format!("{variable} = {variable} * 33 + {value};"),
            2u8 => format!("{variable} += {value};"),
            1u8 => format!("s.stir({value});"),
        )
    }

    fn assignment(&mut self, scope: &Scope) {
        let value = self.value(scope, 1);
        let text = choose!(self;
            12u8 => self.absorb(&value),
            1u8 => format!("a3 = {};", self.index(scope, 1)),
            1u8 => format!("a1 = {};", self.index(scope, BLOCK)),
            1u8 => format!("a2 += {};", self.index(scope, BLOCK)),
            1u8 => "{ u32 old = a0; a0 = a1, a1 = a2, a2 = old; }".into(),
            1u8 => format!("p = {};", self.condition(scope, 1)),
            2u8 => format!("s.{} ^= {value};", self.pick(&["h", "b", "q"])),
            when(scope.grain == BLOCK, 3) => format!("u = u * 3 + {};", self.value(scope, BLOCK)),
        );
        self.line(text);
    }

    fn region(&mut self, element: &str) -> String {
        self.kernel.regions += 1;
        format!("REGION({element}, {})", self.kernel.regions - 1)
    }

    fn update(&mut self, scope: &Scope, place: &str, element: &str) -> String {
        let value = self.value(scope, 1);
        match self.chance(50) {
            true => format!("{place} = make<{element}>({value});"),
            false => format!("{place} = make<{element}>(digest({place}) * 5 + {value});"),
        }
    }

    fn store(&mut self, scope: &Scope) {
        let (element, _) = self.element();
        let region = self.region(element);
        let (guard, index) = match self.pick(&[1, 1, 1, 1, 1, 2, 3, 16, 32]) {
            1 => {
                let size = ["T", "W", "gridDim.y * H"];
                (String::new(), self.own_index(["g", "gx", "gy"], size, true))
            }
            run => (format!("if (g % {run} == {}) ", self.random.u32(..run)), format!("g / {run}")),
        };
        let text = guard + &self.update(scope, &format!("{region}[{index}]"), element);
        self.line(text);
    }

    fn grid_stride(&mut self, scope: &Scope) {
        let ((element, _), kind) = (self.element(), self.pick(&["u32", "i32", "u64"]));
        let (region, counter, name) = (self.region(element), self.name("k"), self.name("v"));
        let start = self.pick(&["g", "g + m % 7"]);
        let end = self.pick(&["least(n, 5 * T)", "2 * T + n % 50"]);
        self.line(format!(
            "for ({kind} {counter} = {start}; {counter} < {end}; {counter} += T) {{"
        ));
        self.line(format!("const u32 {name} = {counter};"));
        let inner = Scope { loops: scope.loops + 1, ..scope.narrowed(1) };
        let inner = inner.with(&name, 1).escaping(&["break;", "continue;"]);
        if self.chance(50) {
            self.statements(&inner);
        }
        let text = self.update(&inner, &format!("{region}[{counter}]"), element);
        self.line(text + "\n}");
    }

    fn local_store(&mut self, scope: &Scope) {
        let ((element, size), grain) = (self.element(), self.pick(&[1, BLOCK]));
        let place = format!("(({element}*)own)[{}]", self.below(scope, grain, 48 / size));
        let text = self.update(scope, &place, element);
        self.line(text);
    }

    fn cell_store(&mut self, scope: &Scope) {
        let cell = scope.own_cell.as_deref().unwrap_or_default();
        let element = cell[2..].split('*').next().unwrap_or_default();
        let text = self.update(scope, cell, element);
        self.line(text);
    }

    /// Where the totals are. Each operation has 64 words of its own there.
    fn totals(&mut self) -> &'static str {
        if self.features.barriers && self.chance(50) { "block_totals" } else { "REGION(u32, 1)" }
    }

    fn atomic(&mut self, scope: &Scope) {
        let (totals, grain) = (self.totals(), self.pick(&[1, 1, 32, BLOCK]));
        let (index, value) = (self.below(scope, grain, 32), self.value(scope, 1));
        let operations = [
            ("atomicAdd", "u32", value.clone()),
            ("atomicMin", "i32", format!("(i32){value}")),
            ("atomicMax", "u32", value.clone()),
            ("atomicOr", "u32", format!("1u << {value} % 32")),
            ("atomicXor", "u32", value.clone()),
            ("atomicAdd", "u64", format!("make<u64>({value})")),
            ("atomicAdd", "float", format!("(float)({value} % 2)")),
            ("atomicInc", "u32", "1000u".into()),
        ];
        let which = self.random.usize(..=operations.len());
        let at =
            |part: usize, kind: &str| format!("({kind}*)({totals} + {}) + ({index})", 64 * part);
        self.line(match operations.get(which) {
            Some((name, kind, operand)) => format!("{name}({}, {operand});", at(which, kind)),
            // Whoever gets which ticket, their sum is the same.
            None => format!("atomicAdd({}, atomicAdd({}, 3u));", at(8, "u32"), at(9, "u32")),
        });
    }

    /// Statements in which threads wait for each other, or depend on who runs with them.
    fn contended(&mut self, scope: &Scope) {
        let (totals, grain) = (self.totals(), self.pick(&[1, BLOCK]));
        let (index, value) = (self.below(scope, grain, 32), self.value(scope, 1));
        let at = |part: usize| format!("{totals} + {} + ({index})", 64 * part);
        let text = choose!(self;
            1u8 => format!("add_by_leader({totals} + 640, lane);"),
            1u8 => format!("add_by_swaps({}, {value});", at(11)),
            2u8 => format!("add_under_lock({}, {}, {value});", at(12), at(13)),
        );
        self.line(text);
    }
}
