//! Matrices that are spread over a warp: `mma`, `wmma`, `ldmatrix`, `stmatrix` and `movmatrix`.
//!
//! A matrix is cut into tiles of eight lines, one register to a tile. Four lanes in a row share a
//! line, and each has a quarter of it. A line of A is part of a row, and one of B part of a column.
//! A tile of sums is 8 by 8, so each lane has two of them. PTX does not say how `wmma` spreads its
//! matrices; here it does so as `mma` does.

use super::code::Bits;
use super::convert::widen_eight_bits;

use super::memory::Addressed;
use super::rounding::{Format, Mode};
use super::step::{LONG, Lowered, Step, WORD, regroup, width};
use crate::ir::{Binary, Op, Order, Product, Sign, Type};
use crate::ptx;

const FACTORS: &str = "f16 bf16 tf32 f64 e4m3 e5m2 s8 u8 s4 u4 b1";
const SUMS: &str = "f32 f16 f64 s32";

/// The type of a matrix's elements.
#[derive(Clone, Copy, PartialEq)]
struct Element<'a>(&'a str);

impl Element<'_> {
    fn bits(self) -> u32 {
        match self.0 {
            "b1" => 1,
            "s4" | "u4" => 4,
            "s8" | "u8" | "e4m3" | "e5m2" => 8,
            "f16" | "bf16" => 16,
            "f64" => 64,
            _ => 32,
        }
    }

    fn register(self) -> ptx::Type {
        if self.bits() == 64 { LONG } else { WORD }
    }

    fn per_register(self) -> u32 {
        self.register().bits / self.bits()
    }

    fn is_integer(self) -> bool {
        self.0.starts_with(['s', 'u']) || self.0 == "b1"
    }

    /// A register's elements, in the type that they are summed in. Single bits stay together.
    fn unpack(self, register: Bits) -> Vec<Bits> {
        let all = |format: Format| format.unpack(register).into_iter().map(|it| it.0).collect();
        let sign = if self.0.starts_with('s') { Sign::Signed } else { Sign::Unsigned };
        match self.0 {
            "f16" => all(Format::Half),
            "bf16" => all(Format::BFloat),
            "tf32" => vec![register & !0x1fff],
            "e4m3" | "e5m2" => {
                let bytes = register.parts(Type::B8).into_iter();
                bytes.map(|byte| widen_eight_bits(byte, self.0 == "e4m3").0).collect()
            }
            _ if matches!(self.bits(), 4 | 8) => {
                let starts = (0..32).step_by(self.bits() as usize);
                starts.map(|start| register.field(sign, start, self.bits())).collect()
            }
            _ => vec![register],
        }
    }
}

/// The product of an m by k matrix and a k by n one.
#[derive(Clone, Copy)]
struct Shape {
    m: u32,
    n: u32,
    k: u32,
}

impl Shape {
    fn of(step: &Step, shapes: &str) -> Lowered<Self> {
        let numbers =
            step.required(shapes)?[1..].split(['n', 'k']).filter_map(|it| it.parse().ok());
        let [m, n, k] = Vec::from_iter(numbers)[..] else {
            unreachable!("a shape has three sizes")
        };
        Ok(Self { m, n, k })
    }

    /// How many tiles a factor has along k.
    fn depth(self, element: Element) -> Lowered<u32> {
        let line = 4 * element.per_register();
        self.k
            .is_multiple_of(line)
            .then_some(self.k / line)
            .ok_or("its shape is not for its type".into())
    }
}

/// Meets the whole warp.
fn exchange<'a>(step: &Step<'a>, values: &[Bits<'a>]) -> Vec<Bits<'a>> {
    step.exchange(step.code.word(u64::MAX), values).1
}

/// `d = a * b + c`. A factor of halves in `wmma` has eight registers, of which some are copies.
fn multiply(step: &Step, shape: Shape, [d, a, b, c]: [Element; 4], is_padded: bool) -> Lowered {
    let kind = |it: Element| (it.is_integer(), it.register());
    if a.bits() != b.bits() || [b, c, d].into_iter().any(|other| kind(other) != kind(a)) {
        return Err("its types do not go together".into());
    }
    let (rows, columns, depth) =
        (shape.m as usize / 8, shape.n as usize / 8, shape.depth(a)? as usize);
    let factor = |at, count| {
        let registers = step.vector(at, a.register(), if is_padded { 8 } else { count })?;
        Lowered::Ok(registers.into_iter().take(count))
    };
    let sum_registers = 2 * rows * columns / c.per_register() as usize;
    let first =
        step.vector(3, c.register(), sum_registers)?.into_iter().flat_map(|it| c.unpack(it));
    let mut sums = Vec::from_iter(first);
    let saturated = (a.is_integer() && step.has("satfinite")).then(|| {
        let zeros = vec![step.code.word(0); sums.len()];
        std::mem::replace(&mut sums, zeros)
    });
    let mode = step.find(|it| Mode::named(it).filter(|_| a.bits() == 64)).unwrap_or(Mode::Nearest);
    let product = match a.0 {
        "b1" if step.required("popc").and(step.required("xor and"))? == "xor" => {
            Product::Ones(Binary::Xor)
        }
        "b1" => Product::Ones(Binary::And),
        _ if a.is_integer() => Product::Integer,
        _ => {
            Product::Float(if let Mode::Directed(rounding) = mode { Some(rounding) } else { None })
        }
    };

    let registers = Vec::from_iter(factor(1, rows * depth)?.chain(factor(2, columns * depth)?));
    let exchanged = exchange(step, &registers);
    let (tiles_a, tiles_b) = exchanged.split_at(rows * depth);
    let lines_a = Vec::from_iter((0..rows).map(|row| {
        Vec::from_iter((0..depth).flat_map(|along| a.unpack(tiles_a[along * rows + row])))
    }));
    let lines_b = Vec::from_iter(
        tiles_b
            .chunks(depth)
            .map(|tiles| Vec::from_iter(tiles.iter().flat_map(|it| b.unpack(*it)))),
    );
    for (tile, own) in sums.chunks_mut(2).enumerate() {
        let pairs =
            lines_a[tile % rows].iter().zip(&lines_b[tile / rows]).flat_map(|(a, b)| [*a, *b]);
        let args = Vec::from_iter(own.iter().copied().chain(pairs));
        own.copy_from_slice(&step.code.inst(Op::Products(product), &args, &[args[0].kind(); 2]));
    }
    for (sum, first) in sums.iter_mut().zip(saturated.unwrap_or_default()) {
        let total = sum.resize(Sign::Signed, Type::B64) + first.resize(Sign::Signed, Type::B64);
        *sum = total.saturate(Sign::Signed, 32).to(Type::B32);
    }
    if d.0 == "f16" {
        let halves = Vec::from_iter(sums.iter().map(|sum| Format::Half.nearest(sum.real())));
        sums = regroup(&halves, Type::B32);
    }
    step.write_vector(0, &sums, Sign::Unsigned)
}

fn elements<'a>(step: &Step<'a>) -> Lowered<[Element<'a>; 4]> {
    let (d, a) = (step.required(SUMS)?, step.required(FACTORS)?);
    Ok([d, a, step.required(FACTORS)?, step.required(SUMS)?].map(Element))
}

pub fn mma(step: &Step) -> Lowered {
    step.ignore("sync aligned");
    if step.has("sp sp::ordered_metadata") {
        return Err("sparse matrices are not supported".into());
    }
    let shapes = "m16n8k4 m16n8k8 m16n8k16 m16n8k32 m16n8k64 m16n8k128 m16n8k256 \
        m8n8k4 m8n8k16 m8n8k32 m8n8k128";
    let shape = Shape::of(step, shapes)?;
    if (step.required("row col")?, step.required("row col")?) != ("row", "col") {
        return Err("its layouts are not .row.col".into());
    }
    multiply(step, shape, elements(step)?, false)
}

pub fn wmma(step: &Step) -> Lowered {
    step.ignore("sync aligned");
    let shape = Shape::of(step, "m16n16k16 m8n32k16 m32n8k16 m16n16k8 m8n8k4 m8n8k32 m8n8k128")?;
    let kind = step.required("load store mma")?;
    if kind != "mma" {
        return transfer(step, shape, kind == "store");
    }
    // Loading has put each layout into the same registers.
    step.ignore("row col");
    // Only factors of halves go without their types.
    let is_named = |word: &&str| *word != "f16" && FACTORS.split(' ').any(|it| it == *word);
    if !step.instruction.modifiers.iter().any(is_named) {
        let [d, c] = [step.required(SUMS)?, step.required(SUMS)?].map(Element);
        return multiply(step, shape, [d, Element("f16"), Element("f16"), c], true);
    }
    multiply(step, shape, elements(step)?, false)
}

/// `wmma.load` and `wmma.store`.
fn transfer(step: &Step, shape: Shape, is_store: bool) -> Lowered {
    let (matrix, code) = (step.required(if is_store { "d" } else { "a b c" })?, step.code);
    let is_sum = matches!(matrix, "c" | "d");
    let element = Element(step.required(if is_sum { SUMS } else { FACTORS })?);
    // Of lines and along them: the matrix's size, and whether memory runs along them too.
    let lines = if matrix == "b" { shape.n } else { shape.m };
    let length = if is_sum { shape.n } else { shape.k };
    let is_along = (step.required("row col")? == "row") != (matrix == "b");
    let (quarter, depth) =
        if is_sum { (2, shape.n / 8) } else { (element.per_register(), shape.depth(element)?) };
    let bits = if is_along { element.register().bits } else { element.bits() };
    let kind = Type::of_bits(bits).filter(|_| bits >= 8).ok_or("its layout is not for its type")?;

    let start = step.place(usize::from(!is_store), step.space())?;
    let stride = match step.operand_count() {
        2 => code.word(if is_along { length } else { lines }.into()),
        _ => step.read(2, WORD)?,
    };
    let place = |line: u32, along: u32| {
        let line = (code.lane() >> 2) + u64::from(line);
        let along = (code.lane() & 3) * u64::from(quarter) + u64::from(along);
        let (major, minor) = if is_along { (line, along) } else { (along, line) };
        let [major, minor, stride] = [major, minor, stride].map(|it| it.to(start.address.kind()));
        let index = major * stride + minor;
        start.indexed(match element.bits() {
            narrow @ ..8 => index >> u64::from((8 / narrow).ilog2()),
            wide => index * u64::from(wide / 8),
        })
    };
    let mut places: Vec<Addressed> = Vec::new();
    for tile in 0..lines / 8 * depth {
        let (line, along) = match matrix {
            "b" => (tile / depth, tile % depth),
            _ => (tile % (lines / 8), tile / (lines / 8)),
        };
        let within = (0..quarter).step_by((bits / element.bits()) as usize);
        places.extend(within.map(|at| place(8 * line, 4 * quarter * along + at)));
    }
    let count = places.len() * bits as usize / element.register().bits as usize;
    exchange(step, &[]);
    if is_store {
        let values = regroup(&step.vector(1, element.register(), count)?, kind);
        places.iter().zip(values).for_each(|(place, value)| place.store(Order::Plain, &[value]));
        exchange(step, &[]);
        return Ok(());
    }
    let values = Vec::from_iter(places.iter().map(|place| place.load(Order::Plain, kind, 1)[0]));
    let registers = regroup(&values, width(element.register())).into_iter();
    let count = if !is_sum && element.0 == "f16" { 8 } else { count };
    step.write_vector(0, &Vec::from_iter(registers.cycle().take(count)), Sign::Unsigned)
}

/// Transposes tiles of 8 by 8 halves.
fn transposed<'a>(step: &Step<'a>, tiles: &[Bits<'a>]) -> Vec<Bits<'a>> {
    let (lane, tiles) = (step.code.lane(), exchange(step, tiles));
    let (source, shift) = ((lane & 3) << 3 | lane >> 3, (lane & 4) << 2);
    let half = |tile: Bits<'a>, row: u64| (tile.in_lane(source + 4 * row) >> shift) & 0xffff;
    tiles.into_iter().map(|tile| half(tile, 0) | half(tile, 1) << 16).collect()
}

/// `ldmatrix`, `stmatrix` and `movmatrix`.
pub fn move_tiles(step: &Step) -> Lowered {
    step.ignore("sync aligned");
    step.required("m8n8")?;
    step.required("b16")?;
    let is_transposed = step.has("trans");
    let turn = |tiles: Vec<_>| if is_transposed { transposed(step, &tiles) } else { tiles };
    if step.name() == "movmatrix" {
        return step.result(turn(vec![step.read(1, WORD)?])[0]);
    }
    let count = step.required("x1 x2 x4")?.as_bytes()[1] - b'0';
    let is_load = step.name() == "ldmatrix";
    let stored = if is_load { Vec::new() } else { turn(step.vector(1, WORD, count.into())?) };
    // Each lane brings the address of one row.
    let Addressed { space, address } = step.place(is_load.into(), step.space())?;
    let (rows, lane) = (exchange(step, &[address])[0], step.code.lane());
    let places = Vec::from_iter((0..count).map(|tile| {
        let address = rows.in_lane((lane >> 2) + 8 * u64::from(tile));
        Addressed { space, address }.indexed((lane & 3) * 4)
    }));
    if !is_load {
        places.iter().zip(stored).for_each(|(place, tile)| place.store(Order::Plain, &[tile]));
        return Ok(());
    }
    let tiles = places.iter().map(|place| place.load(Order::Plain, Type::B32, 1)[0]);
    step.write_vector(0, &turn(tiles.collect()), Sign::Unsigned)
}
