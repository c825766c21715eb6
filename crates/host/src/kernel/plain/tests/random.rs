//! Random kernels with no races, split and on fibers. `OFFHAND_TEST_SEEDS` sets how many files.

use super::super::source::{Level, split};
use super::differential::compare;

const KERNELS: usize = 6;
const TYPES: [&str; 7] = ["int", "int", "unsigned", "long", "size_t", "unsigned char", "auto"];
const LEAVES: [&str; 9] = [
    "threadIdx.x",
    "int(threadIdx.x)",
    "threadIdx.y",
    "n",
    "blockIdx.x",
    "blockDim.x",
    "3",
    "32",
    "250",
];

struct Writer {
    random: fastrand::Rng,
    names: Vec<&'static str>,
    /// Whether every thread that has not exited reaches this point.
    is_uniform: bool,
}

impl Writer {
    fn pick<T: Copy>(&mut self, all: &[T]) -> T {
        all[self.random.usize(..all.len())]
    }

    fn value(&mut self, depth: u32) -> String {
        if depth == 0 {
            let pool = if self.names.is_empty() || self.random.bool() {
                LEAVES.into()
            } else {
                self.names.clone()
            };
            return self.pick(&pool).into();
        }
        let (depth, other) = (self.random.u32(..depth), self.random.u32(..depth));
        let (a, b) = (self.value(depth), self.value(other));
        match self.random.u8(..10) {
            0..4 => format!("({a} + {b})"),
            4 => format!("({a} - {b})"),
            5 | 6 => format!(
                "({a} {})",
                self.pick(&["/ 32", "% 32", "& 15", ">> 4", "% (n + 1)", "/ (n + 1)"])
            ),
            7 => format!("({}){a}", self.pick(&TYPES[..6])),
            8 => format!("in[(unsigned short){a}]"),
            _ => format!("({} ? {a} : {b})", self.condition(0)),
        }
    }

    fn condition(&mut self, depth: u32) -> String {
        let (a, b) = (self.value(depth), self.value(0));
        let comparison = format!("{a} {} {b}", self.pick(&["<", "<=", ">", ">=", "==", "!="]));
        match self.random.u8(..5) {
            0 => format!("{comparison} {} {}", self.pick(&["&&", "||"]), self.condition(depth)),
            _ => comparison,
        }
    }

    fn block(&mut self, depth: u32, is_uniform: bool) -> String {
        let (outer, was_uniform) = (self.names.len(), self.is_uniform);
        self.is_uniform &= is_uniform;
        let text: String =
            (0..self.random.u8(2..7)).map(|_| self.statement(depth, outer) + "\n").collect();
        self.names.truncate(outer);
        self.is_uniform = was_uniform;
        format!("{{ {text} }}")
    }

    /// The names from `outer` on belong to the statement's own scope.
    fn statement(&mut self, depth: u32, outer: usize) -> String {
        let (name, value) = (self.pick(&["a", "b", "c", "d", "e"]), self.value(2));
        let is_new = !self.names[outer..].contains(&name)
            && !value.split(|it: char| !it.is_alphabetic()).any(|it| it == name);
        match self.random.u8(..14) {
            0..4 if is_new => {
                self.names.push(name);
                format!("{} {name} = {value};", self.pick(&TYPES))
            }
            4 if self.names.contains(&name) => {
                format!("{name} {} {value};", self.pick(&["=", "+="]))
            }
            5 if depth > 0 => {
                format!("if ({}) {}", self.condition(1), self.block(depth - 1, false))
            }
            6 if depth > 0 => {
                format!(
                    "if ({}) {} else {}",
                    self.condition(1),
                    self.block(0, false),
                    self.block(depth - 1, false)
                )
            }
            7 | 8 if depth > 0 => {
                let (head, is_uniform) = self.pick(&[
                    ("int i = 0; i < 2; ++i", true),
                    ("unsigned i = blockDim.x; i > 0; i /= 8", true),
                    ("int i = threadIdx.x; i < 90; i += 48", false),
                    ("unsigned i = threadIdx.x % 32; i <= n % 70; i += 32", false),
                ]);
                self.names.push("i");
                let body = self.block(depth - 1, is_uniform);
                self.names.pop();
                format!("for ({head}) {body}")
            }
            9 => format!(
                "if ({} && TID % 4 == 1 || threadIdx.x == {value}) return;",
                self.condition(1)
            ),
            10 if self.is_uniform => {
                format!(
                    "s[TID] = {value}; __syncthreads(); sum += s[(TID + 5) % THREADS]; __syncthreads();"
                )
            }
            11 if self.is_uniform => format!("sum += __shfl_xor_sync(~0u, sum + {value}, 3);"),
            _ => format!("OUT(0) = sum = sum * 31 + in[(unsigned short){value}];"),
        }
    }
}

#[test]
fn random_kernels_keep_their_meaning() {
    let seeds = std::env::var("OFFHAND_TEST_SEEDS").map_or(1, |text| text.parse().unwrap());
    for seed in 0..seeds {
        let mut writer =
            Writer { random: fastrand::Rng::with_seed(seed), names: vec![], is_uniform: true };
        let kernel = |index| {
            let start =
                "__shared__ unsigned s[1024]; unsigned sum = 0; s[TID] = 0; __syncthreads();";
            format!(
                "KERNEL(seed{seed}_{index}) {{ {start} {} OUT(1) = sum; }}\n",
                writer.block(3, true)
            )
        };
        let source: String = (0..KERNELS).map(kernel).collect();
        println!("{source}");
        let split = compare(&source, &[Level::Split]).into_iter().filter(|kernel| kernel.1);
        assert!(split.count() >= KERNELS / 2);
    }
}

/// The compiler reports what is wrong with a file, so the rewrite must get through anything.
#[test]
fn damaged_source_is_rewritten_without_a_panic() {
    let kernels = [include_str!("barriers.cu"), include_str!("indices.cu")].concat();
    let primitives =
        "namespace __offhand { void wait() {} } void __offhand_sync() { __offhand::wait(); }";
    let mut random = fastrand::Rng::with_seed(1);
    let mut rewritten = 0;
    for kernel in kernels.split("KERNEL(").skip(1).cycle().take(1500) {
        let body = kernel.split_once(')').unwrap().1.replace("SYNC()", "__offhand_sync()");
        let mut pieces: Vec<_> = body.split_inclusive(|it: char| !it.is_alphanumeric()).collect();
        for _ in 0..random.u8(1..4) {
            let (from, to) = (random.usize(..pieces.len()), random.usize(..pieces.len()));
            pieces[to] = if random.bool() { "" } else { pieces[from] };
        }
        let source = format!("{primitives} __global__ void k(int* in, int n) {}", pieces.concat());
        rewritten += usize::from(split(&source, &[], Level::Split) != source);
    }
    assert!(rewritten > 100, "{rewritten}");
}
