//! PTX's instructions, each against a model in Rust.
#![expect(clippy::undocumented_unsafe_blocks, reason = "each kernel stays inside its arguments")]

mod bits;
mod conversions;
mod exact;
mod floats;
mod integers;
mod library;
mod programs;
mod tensors;
mod warps;

use std::fmt::Write;

use offhand::{BackendKind, Device, ErrorKind, Image, Launch, Module};

use crate::harness::{Outcome, Skip};

/// Loads PTX for a compute capability such as 80, or skips the case.
fn load(device: &Device, capability: u32, text: &str) -> Outcome<Module> {
    let own = device.info().architecture.strip_prefix("sm_").and_then(|it| it.parse::<u32>().ok());
    if device.id().backend == BackendKind::Rocm || own.is_some_and(|own| own < capability) {
        return Err(Skip("the device does not run this PTX").into());
    }
    let version = if capability > 80 { "8.2" } else { "7.8" };
    let head = format!(".version {version}\n.target sm_{capability}\n.address_size 64\n");
    let load = |text: &str| unsafe { device.load(&Image::new(head.clone() + text)?) };
    // Without clang, the CPU refuses any PTX as it loads, and the fake driver at a launch.
    let trial = load(".visible .entry empty() { ret; }").and_then(|module| unsafe {
        device.stream()?.launch(&module.kernel("empty")?, Launch::new(1, 1), ())
    });
    match trial {
        Err(error) if error.kind() == ErrorKind::Unsupported => {
            Err(Skip("there is no clang").into())
        }
        trial => Ok(trial.and_then(|()| load(text))?),
    }
}

/// A kernel whose one parameter is in `data`, and that has registers of every width: `a1`, `a16`,
/// `a32` and `a64`, and the same for `b`, `c`, `d` and `t`. `lane` is its thread's index.
fn kernel(name: &str, body: &str) -> String {
    format!(
        ".visible .entry {name}(.param .u64 pointer) {{
        .reg .pred a1, b1, c1, d1, t1; .reg .b16 a16, b16, c16, d16, t16;
        .reg .b32 a32, b32, c32, d32, t32, lane; .reg .b64 a64, b64, c64, d64, t64, data;
        ld.param.u64 data, [pointer]; mov.u32 lane, %tid.x;\n{body}\nret; }}\n"
    )
}

/// Runs a kernel over `data`, and gives what it leaves there.
fn run<T: bytemuck::Pod>(
    module: &Module,
    name: &str,
    launch: Launch,
    data: &[T],
) -> Outcome<Vec<T>> {
    let stream = module.device().stream()?;
    let mut buffer = stream.upload(data)?;
    unsafe { stream.launch(&module.kernel(name)?, launch, (&mut buffer,))? };
    Ok(stream.download(&buffer)?)
}

fn low(bits: u32, value: u64) -> u64 {
    value & u64::MAX >> (64 - bits)
}

/// The number that the low bits stand for in a type such as `s16` or `b32`.
fn number(kind: &str, value: u64) -> i128 {
    let spare = 64 - width(kind);
    if kind.starts_with('s') {
        ((value << spare) as i64 >> spare).into()
    } else {
        (value << spare >> spare).into()
    }
}

fn width(kind: &str) -> u32 {
    let (digits, count) = kind.split_once('x').map_or((kind, 1), |(each, _)| (each, 2));
    digits.trim_start_matches(char::is_alphabetic).parse().map_or(1, |bits: u32| bits * count)
}

/// Brings a number within the range of a type.
fn clamp(kind: &str, value: i128) -> i128 {
    let bits = width(kind) - u32::from(kind.starts_with('s'));
    value.clamp(if kind.starts_with('s') { -1 << bits } else { 0 }, (1 << bits) - 1)
}

/// Every pair of `edges`, and then random rows, to a whole number of warps.
fn inputs(edges: &[u64], random: impl Fn(&mut fastrand::Rng) -> u64) -> Vec<[u64; 3]> {
    let (mut rng, mut rows) = (fastrand::Rng::with_seed(11), Vec::new());
    for &a in edges {
        rows.extend(edges.iter().map(|&b| [a, b, edges[rng.usize(..edges.len())]]));
    }
    let more = std::env::var("OFFHAND_CONFORMANCE_ROWS").map_or(500, |rows| rows.parse().unwrap());
    let count = (rows.len() + more).next_multiple_of(64);
    rows.resize_with(count, || [(); 3].map(|()| random(&mut rng)));
    rows
}

/// Gives what was expected, if the result for the inputs at an index is wrong.
type Judge<'a> = Box<dyn Fn(&[[u64; 3]], usize, u64) -> Option<String> + 'a>;

/// Snippets that read the registers `a`, `b` and `c`, and leave a result in a `d`.
#[derive(Default)]
struct Table<'a> {
    rows: Vec<(String, Judge<'a>)>,
    /// What goes before the kernels.
    head: String,
    /// It needs more than compute capability 8.0.
    is_hopper: bool,
    /// Its snippets need whole warps.
    is_of_warps: bool,
}

/// `name d, a, b;` for registers of these widths. A byte is kept in 16 bits.
fn instruction(name: &str, widths: &[u32]) -> String {
    let named = ["d", "a", "b", "c"].iter().zip(widths);
    let operands =
        named.map(|(letter, &bits)| format!("{letter}{}", if bits == 8 { 16 } else { bits }));
    format!("{name} {};", Vec::from_iter(operands).join(", "))
}

fn result_width(text: &str) -> u32 {
    [64, 32, 16, 1].into_iter().find(|bits| text.contains(&format!("d{bits}"))).unwrap()
}

impl<'a> Table<'a> {
    fn judged(
        &mut self,
        text: impl Into<String>,
        judge: impl Fn([u64; 3], u64) -> Option<String> + 'a,
    ) {
        self.rows.push((text.into(), Box::new(move |all, at, found| judge(all[at], found))));
    }

    /// The model gives `None` where PTX does not define the result.
    fn partial(&mut self, text: impl Into<String>, model: impl Fn([u64; 3]) -> Option<i128> + 'a) {
        let text = text.into();
        let bits = result_width(&text);
        self.judged(text, move |input, found| {
            let expected = low(bits, model(input)? as u64);
            (found != expected).then(|| format!("{expected:#x}"))
        });
    }

    fn add(&mut self, text: impl Into<String>, model: impl Fn([u64; 3]) -> i128 + 'a) {
        self.partial(text, move |input| Some(model(input)));
    }

    /// An instruction whose result and `count` sources have one type.
    fn alike(
        &mut self,
        name: &str,
        kind: &'a str,
        count: usize,
        model: impl Fn([i128; 3]) -> i128 + 'a,
    ) {
        let text = instruction(&format!("{name}.{kind}"), &vec![width(kind); count + 1]);
        self.add(text, move |input| model(input.map(|it| number(kind, it))));
    }

    /// A thread has one input. With `index` as `%ctaid.x` a block has one, and all is uniform.
    fn kernel(name: &str, index: &str, rows: &[(String, Judge)], count: usize) -> String {
        let mut body = format!("{index} mad.wide.u32 data, t32, 8, data;\n");
        for (letter, at) in ["a", "b", "c"].into_iter().zip(0..) {
            body += &format!(
                "ld.u64 X64, [data+{}]; cvt.u32.u64 X32, X64; cvt.u16.u64 X16, X64;
                and.b32 t32, X32, 1; setp.ne.u32 X1, t32, 0;\n",
                at * count * 8
            )
            .replace('X', letter);
        }
        for ((text, _), at) in rows.iter().zip(3..) {
            let widen = match result_width(text) {
                1 => "selp.u64 d64, 1, 0, d1;".into(),
                bits => format!("cvt.u64.u{bits} d64, d{bits};"),
            };
            writeln!(body, "{{ {text} }} {widen} st.u64 [data+{}], d64;", at * count * 8).unwrap();
        }
        kernel(name, &body)
    }

    fn check(&self, device: &Device, inputs: &[[u64; 3]]) -> Outcome {
        let (count, mut faults) = (inputs.len(), String::new());
        let ways = [
            ("by_thread", "mov.u32 t32, %ctaid.x; mad.lo.u32 t32, t32, 64, lane;", 64),
            ("by_block", "mov.u32 t32, %ctaid.x;", 1),
        ];
        let ways = &ways[..if self.is_of_warps { 1 } else { 2 }];
        for rows in self.rows.chunks(100) {
            let kernels =
                ways.iter().map(|(name, index, _)| Self::kernel(name, index, rows, count));
            let text = self.head.clone() + &String::from_iter(kernels);
            let module = load(device, if self.is_hopper { 90 } else { 80 }, &text)?;
            let mut data =
                Vec::from_iter((0..3).flat_map(|at| inputs.iter().map(move |it| it[at])));
            data.resize((3 + rows.len()) * count, 0);
            let mut earlier = Vec::new();
            for &(name, _, block) in ways {
                let outputs = run(&module, name, Launch::new(count as u32 / block, block), &data)?;
                for (index, ((text, judge), found)) in
                    rows.iter().zip(outputs.chunks(count).skip(3)).enumerate()
                {
                    if earlier.get((3 + index) * count..(4 + index) * count) == Some(found) {
                        continue;
                    }
                    let wrong = Vec::from_iter(
                        (0..count).filter_map(|at| Some((at, judge(inputs, at, found[at])?))),
                    );
                    for (at, expected) in wrong.iter().step_by(wrong.len().div_ceil(4).max(1)) {
                        let (input, found, total) = (inputs[*at], found[*at], wrong.len());
                        writeln!(
                            faults,
                            "{name}: {text} of {input:x?} is {found:#x}, not {expected} ({total} wrong)"
                        )?;
                    }
                }
                earlier = outputs;
            }
        }
        anyhow::ensure!(faults.is_empty(), "{faults}");
        Ok(())
    }
}
