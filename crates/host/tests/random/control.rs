//! Branches, loops, jumps and functions, which say who is still together inside them.

use crate::writer::{BLOCK, Scope, Writer, choose};

impl Writer {
    /// The grain of a branch here. A kernel with waits keeps more threads together.
    fn grain(&mut self, scope: &Scope) -> u32 {
        let grains: &[u32] = match (self.features.warps, self.features.barriers) {
            (true, _) => &[1, 1, 4, 8, 16, 32, 32, BLOCK, BLOCK, BLOCK],
            (_, true) => &[1, 1, 1, 32, BLOCK, BLOCK, BLOCK],
            _ => &[1, 1, 1, 1, 16, BLOCK],
        };
        self.pick(grains).min(scope.grain)
    }

    /// The scope inside a construct, and the grain of its conditions, which may be coarser.
    fn inside(&mut self, scope: &Scope) -> (Scope, u32) {
        let inner = scope.narrowed(self.grain(scope));
        let grain = if self.chance(20) { BLOCK } else { inner.grain };
        (inner, grain)
    }

    pub fn braces(&mut self, head: &str, scope: &Scope) {
        self.line(format!("{head} {{"));
        self.statements(scope);
        self.line("}");
    }

    pub fn branch(&mut self, scope: &Scope) {
        let (inner, grain) = self.inside(scope);
        let head = format!("if ({})", self.condition(scope, grain));
        self.braces(&head, &inner);
        if self.chance(45) {
            self.braces("else", &inner);
        }
    }

    pub fn switch(&mut self, scope: &Scope) {
        let (inner, grain) = self.inside(scope);
        let (inner, value) = (inner.escaping(&["break;"]), self.value(scope, grain));
        self.line(format!("switch ({value} % 5) {{"));
        for label in ["case 0:", "case 3: case 1:", "default:"] {
            self.braces(label, &inner);
            if self.chance(60) {
                self.line("break;");
            }
        }
        self.line("}");
    }

    pub fn escape(&mut self, scope: &Scope) {
        let grain = if self.chance(20) { BLOCK } else { scope.grain };
        let (condition, escape) = (self.condition(scope, grain), self.pick(&scope.escapes));
        self.line(format!("if ({condition}) {escape}"));
    }

    /// Nobody waits for a thread that has exited, so this may be anywhere.
    pub fn exit(&mut self, scope: &Scope) {
        let grain = self.pick(&[1, 1, 1, 32]);
        let (first, second) = (self.condition(scope, grain), self.condition(scope, grain));
        let last = if self.chance(70) {
            format!("REGION(u32, 0)[g] = {};", self.result())
        } else {
            String::new()
        };
        self.line(format!("if ({first} && {second}) {{ {last} return; }}"));
    }

    pub fn jump(&mut self, scope: &Scope) {
        let (label, (inner, _)) = (self.name("label"), self.inside(scope));
        let inner = inner.escaping(&[&format!("goto {label};")]);
        self.braces("", &inner);
        self.braces("", &inner);
        self.line(format!("{label}:;"));
    }

    /// Names a value, so that it is used again, perhaps after a wait.
    pub fn binding(&mut self, scope: &Scope) {
        let (name, grain) = (self.name("v"), self.pick(&[1, 1, 1, 8, 32, BLOCK]));
        let value =
            if self.chance(70) { self.index(scope, grain) } else { self.value(scope, grain) };
        self.line(format!("{{ const u32 {name} = {value};"));
        self.statements(&scope.narrowed(scope.grain).with(&name, grain));
        let last = self.absorb(&name);
        self.line(last + " }");
    }

    pub fn lambda(&mut self, scope: &Scope) {
        let (inner, _) = self.inside(scope);
        let inner = Scope { escapes: vec!["return;".into()], is_kernel: false, ..inner };
        self.braces("[&]", &inner);
        self.line("();");
    }

    pub fn repetition(&mut self, scope: &Scope) {
        let (inner, grain) = self.inside(scope);
        let inner = Scope { loops: scope.loops + 1, ..inner }.escaping(&["break;", "continue;"]);
        let (k, i, most) = (self.name("k"), self.name("v"), self.pick(&[3, 4, 6]));
        let turns = format!("{} % {most}", self.value(scope, grain));
        let (start, step) = (self.index(scope, 1), self.index(scope, BLOCK));
        let (rolled, kind) = ("\n#pragma unroll 1\n", self.pick(&["u32", "i32", "i64", "u16"]));
        let (head, counter_grain, tail) = choose!(self;
            4u8 => (format!("for ({kind} {k} = 0, end = {turns}; {k} < end; ++{k})"), grain, String::new()),
            2u8 => (format!("{rolled}for (u32 {k} = 16; {k} > 1; {k} /= 2)"), BLOCK, String::new()),
            1u8 => (format!("for (i32 {k} = -1; {k} < 1; ++{k})"), BLOCK, String::new()),
            4u8 => {
                let declarations = format!("u32 left = {turns}; {kind} {k} = {start};");
                (format!("{declarations} for (; left; --left, {k} += {step})"), 1, String::new())
            },
            u8::from(grain == 1) * 3 => {
                let end = format!("2 * B + n % {most}");
                (format!("for ({kind} {k} = t; {k} < {end}; {k} += B)"), 1, String::new())
            },
            2u8 => {
                let going = self.condition(scope, grain);
                (format!("u32 {k} = 0; while ({k}++ < {most} && {going})"), BLOCK, String::new())
            },
            2u8 => (format!("u32 {k} = 0; do"), BLOCK, format!("while (++{k} < {turns});")),
        );
        self.line(format!("{{ {head} {{ const u32 {i} = {k};"));
        self.statements(&inner.with(&i, counter_grain));
        self.line(format!("}} {tail} }}"));
    }

    /// A loop with two ways in.
    pub fn tangle(&mut self, scope: &Scope) {
        let (inner, grain) = self.inside(scope);
        let inner = Scope { loops: scope.loops + 1, ..inner }.escaping(&["break;", "continue;"]);
        let (k, label) = (self.name("k"), self.name("label"));
        let (skips, turns) = (self.condition(scope, grain), self.value(scope, grain));
        self.line(format!("{{ u32 {k} = 0; if ({skips}) goto {label}; do {{"));
        self.braces("", &inner);
        self.braces(&format!("{label}:"), &inner);
        self.line(format!("}} while (++{k} < {turns} % 4); }}"));
    }

    /// Writes a function of a depth, a mask and a value, and gives its name.
    fn definition(&mut self, scope: &Scope) -> String {
        let (name, manner) = (self.name("F"), self.pick(&["__noinline__", "__noinline__", ""]));
        let parameters = "PARAMETERS, u32 depth, u32 members, u32 given";
        self.line(format!("struct {name} {{ static __device__ {manner} u32 run({parameters}) {{"));
        self.variables("given");
        let inner = Scope {
            mask: "members".into(),
            names: vec![("depth".into(), scope.grain), ("given".into(), 1)],
            escapes: vec![format!("return {} + 1;", self.result())],
            is_kernel: false,
            loops: scope.loops + 1,
            ..scope.clone()
        };
        self.statements(&inner);
        for _ in 0..self.pick(&[0, 0, 1, 1, 2]) {
            let call = format!("run(ARGUMENTS, depth - 1, members, {})", self.value(&inner, 1));
            let (call, start) = (self.absorb(&call), self.kernel.lines.len());
            self.line(format!("if (depth) {call}"));
            self.kernel.statements.push(start..start + 1);
            self.statement(&inner);
        }
        self.line(format!("return {}; }} }};", self.result()));
        name + "::run"
    }

    pub fn function(&mut self, scope: &Scope) {
        let (mut inner, _) = self.inside(scope);
        self.line("{");
        let mut callee = self.definition(&inner);
        if self.chance(35) {
            let other = self.definition(&inner);
            let is_first = self.condition(scope, inner.grain);
            callee = format!("({is_first} ? &{callee} : &{other})");
        } else if inner.grain == 1 {
            inner.functions.push(callee.clone());
            self.statements(&inner);
        }
        self.invoke(&callee, &inner);
        self.line("}");
    }

    pub fn call(&mut self, scope: &Scope) {
        let callee = self.pick(&scope.functions);
        self.invoke(&callee, &scope.narrowed(1));
    }

    fn invoke(&mut self, callee: &str, scope: &Scope) {
        let (depth, given) = (self.value(scope, scope.grain), self.value(scope, 1));
        let text =
            self.absorb(&format!("{callee}(ARGUMENTS, {depth} % 3, {}, {given})", scope.mask));
        self.line(text);
    }
}
