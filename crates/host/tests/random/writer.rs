//! A random kernel, and what its writer knows at each point so that it has no race.

use std::ops::Range;

/// The grain of what a whole block has the same of.
pub const BLOCK: u32 = 1024;

pub struct Kernel {
    pub seed: u64,
    pub lines: Vec<String>,
    /// The lines of each statement. The kernel is still free of races without any of them.
    pub statements: Vec<Range<usize>>,
    pub grid: [u32; 3],
    pub blocks: Vec<[u32; 3]>,
    pub regions: usize,
}

/// What a kernel may have. Each has only some, since one feature can change how all of it is compiled.
#[derive(Clone, Copy)]
pub struct Features {
    pub barriers: bool,
    pub warps: bool,
    pub exits: bool,
    pub locals: bool,
    pub calls: bool,
    pub atomics: bool,
    pub locks: bool,
    /// No lane of a warp is missing, or ever exits early.
    pub whole_warps: bool,
}

#[derive(Clone)]
pub struct Scope {
    /// Each aligned run of so many threads takes one path to here, if it is in `mask` and alive.
    pub grain: u32,
    /// The lanes that take that path with this one.
    pub mask: String,
    /// Whether those are all the lanes of the run.
    pub is_whole: bool,
    /// Each `u32` that can be read, with the grain in which it is the same.
    pub names: Vec<(String, u32)>,
    /// The statements that leave something around this, and skip no wait of other threads.
    pub escapes: Vec<String>,
    /// The functions that any one thread may call.
    pub functions: Vec<String>,
    /// The thread's own cell, where the others may not be read.
    pub own_cell: Option<String>,
    /// Whether `return` ends the thread.
    pub is_kernel: bool,
    pub depth: u32,
    /// How many loops are around it.
    pub loops: u32,
}

impl Scope {
    /// Inside a branch that is the same within a smaller grain.
    pub fn narrowed(&self, grain: u32) -> Self {
        let mut inner = Self { grain, depth: self.depth + 1, ..self.clone() };
        if grain < self.grain {
            inner.escapes.clear();
            if grain < 32 {
                let tile = format!("{}u << (lane & {})", (1u32 << grain) - 1, 32 - grain);
                inner.mask = format!("({} & {tile})", self.mask);
            }
        }
        inner
    }

    pub fn with(mut self, name: &str, grain: u32) -> Self {
        self.names.push((name.into(), grain));
        self
    }

    /// Inside a loop or a switch, whose escapes hide the same words of those around it.
    pub fn escaping(mut self, escapes: &[&str]) -> Self {
        self.escapes.retain(|it| !escapes.contains(&it.as_str()));
        self.escapes.extend(escapes.iter().map(ToString::to_string));
        self
    }
}

pub struct Writer {
    pub random: fastrand::Rng,
    pub features: Features,
    pub kernel: Kernel,
    /// How many more statements the kernel may have.
    pub budget: i32,
    names: u32,
}

/// One of these expressions, each as likely as its weight says.
macro_rules! choose {
    ($writer:expr; $($weight:expr => $choice:expr),+ $(,)?) => {{
        let weights = [$(u32::from($weight)),+];
        let mut draw = $writer.random.u32(..weights.iter().sum::<u32>());
        let mut is_next = weights.into_iter().map(|weight| {
            let is_it = draw < weight;
            draw = draw.wrapping_sub(weight);
            is_it
        });
        $(if is_next.next() == Some(true) { $choice } else)+ { unreachable!() }
    }};
}
pub(crate) use choose;

/// A weight that is 0 unless a condition holds.
pub fn when(condition: bool, weight: u32) -> u32 {
    if condition { weight } else { 0 }
}

impl Writer {
    pub fn pick<T: Clone>(&mut self, all: &[T]) -> T {
        all[self.random.usize(..all.len())].clone()
    }

    pub fn chance(&mut self, percent: u32) -> bool {
        self.random.u32(..100) < percent
    }

    pub fn name(&mut self, prefix: &str) -> String {
        self.names += 1;
        format!("{prefix}{}", self.names)
    }

    pub fn line(&mut self, text: impl Into<String>) {
        self.kernel.lines.push(text.into());
    }

    /// Starts a function's variables.
    pub fn variables(&mut self, seed: &str) {
        self.line(format!("VARIABLES({seed});"));
        if self.features.locals {
            self.line("__align__(16) u32 own[12] = {t, 1, n, 3, g};");
        }
    }

    pub fn result(&self) -> &'static str {
        if self.features.locals { "RESULT + own[m % 12] + 3 * own[a1 % 12]" } else { "RESULT" }
    }

    fn block_shape(&mut self) -> [u32; 3] {
        const WHOLE: [[u32; 3]; 12] = [
            [32, 1, 1],
            [64, 1, 1],
            [96, 1, 1],
            [128, 1, 1],
            [256, 1, 1],
            [1024, 1, 1],
            [16, 16, 1],
            [32, 4, 1],
            [8, 8, 1],
            [4, 8, 2],
            [48, 2, 1],
            [2, 16, 3],
        ];
        let is_whole = self.features.whole_warps;
        let mut side = |most| self.random.u32(1..=most);
        let odd = [[side(200), 1, 1], [side(40), side(7), 1], [side(9), side(5), side(4)]];
        if is_whole || self.chance(30) { self.pick(&WHOLE) } else { self.pick(&odd) }
    }
}

impl Kernel {
    pub fn new(seed: u64) -> Self {
        let mut random = fastrand::Rng::with_seed(seed);
        let [barriers, warps, exits, locals, calls, atomics, locks, whole] =
            [50, 45, 35, 30, 30, 35, 12, 70].map(|percent| random.u32(..100) < percent);
        let whole_warps = warps && whole && !exits;
        let features =
            Features { barriers, warps, exits, locals, calls, atomics, locks, whole_warps };
        let (lines, statements, blocks) = Default::default();
        let kernel = Self { seed, lines, statements, grid: [1; 3], blocks, regions: 2 };
        let mut w = Writer { budget: random.i32(2..16), random, features, kernel, names: 0 };

        // After eight shapes, a kernel gets one copy for all the rest.
        let shapes = if w.chance(1) { 14 } else { 1 };
        w.kernel.blocks = (0..shapes).map(|_| w.block_shape()).collect();
        let threads = w.kernel.blocks.iter().map(|it| it.iter().product()).fold(1, u32::max);
        let grids = [[1, 1, 1], [2, 1, 1], [1, 2, 1], [3, 1, 1], [2, 2, 1], [3, 2, 1]];
        let fits = grids.partition_point(|[x, y, _]| x * y * threads <= 2048);
        w.kernel.grid = w.pick(&grids[..fits]);

        w.line(format!("extern \"C\" __global__ void {}(PARAMETERS) {{", w.kernel.name()));
        w.variables("in[g]");
        if barriers {
            w.line("for (u32 i = t; i < 8192; i += B) cells[i] = i * 2654435761u;");
            w.line("for (u32 i = t; i < 1024; i += B) block_totals[i] = 0;");
            w.line("__syncthreads();");
        }
        if warps {
            w.line("of_lane[t] = g;");
        }
        let scope = Scope {
            grain: BLOCK,
            mask: "0xffffffffu".into(),
            is_whole: whole_warps,
            names: Vec::new(),
            escapes: Vec::new(),
            functions: Vec::new(),
            own_cell: None,
            is_kernel: true,
            depth: 0,
            loops: 0,
        };
        while w.budget > 0 {
            w.statement(&scope);
        }
        if barriers && (atomics || locks) {
            w.line("__syncthreads();");
            w.line("for (u32 i = t; i < 1024; i += B) a0 = a0 * 3 + block_totals[i];");
        }
        w.line(format!("REGION(u32, 0)[g] = {};\n}}", w.result()));
        w.kernel
    }

    pub fn name(&self) -> String {
        format!("seed_{}", self.seed)
    }

    pub fn text(&self) -> String {
        self.lines.iter().filter(|line| !line.is_empty()).map(|line| format!("{line}\n")).collect()
    }
}
