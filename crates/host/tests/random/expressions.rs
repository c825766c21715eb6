//! Expressions with no effect and no undefined behaviour. Most are the arithmetic of indices.

use crate::writer::{BLOCK, Scope, Writer, choose, when};

/// The types that memory is accessed as, with their sizes.
const TYPES: [(&str, u32); 14] = [
    ("u32", 4),
    ("i32", 4),
    ("u8", 1),
    ("i8", 1),
    ("u16", 2),
    ("i16", 2),
    ("u64", 8),
    ("uchar2", 2),
    ("uchar4", 4),
    ("ushort2", 4),
    ("ushort4", 8),
    ("uint2", 8),
    ("uint4", 16),
    ("ulonglong2", 16),
];

const FACTORS: [u32; 16] = [2, 2, 3, 4, 4, 5, 7, 8, 8, 12, 16, 16, 32, 33, 64, 256];
/// The lanes of a group wrap, in one type or another, soon after each of these.
const EDGES: [u32; 10] =
    [120, 250, 32760, 65520, 0x7fff_fff0, 0x7fff_ffc0, 1 << 31, !0x1f, !4, 747_796_405];

impl Writer {
    /// A kernel has two types beside `u32`, since each adds much to the time that it takes to compile.
    pub fn element(&mut self) -> (&'static str, u32) {
        let (seed, count) = (self.kernel.seed as usize, TYPES.len());
        TYPES[self.pick(&[0, seed % count, seed / count % count])]
    }

    pub fn constant(&mut self) -> String {
        let number = choose!(self;
            4u8 => self.random.u32(..6),
            3u8 => self.pick(&FACTORS),
            2u8 => self.pick(&FACTORS) - 1,
            2u8 => self.random.u32(..300),
            2u8 => self.pick(&EDGES),
        );
        format!("{number}u")
    }

    fn leaf(&mut self, scope: &Scope, grain: u32) -> String {
        let named = scope.names.iter().filter(|(_, own)| *own >= grain);
        let named = Vec::from_iter(named.map(|(name, _)| name.as_str()));
        choose!(self;
            when(!named.is_empty(), 8) => self.pick(&named).into(),
            when(grain == 1, 14) => self.pick(&["t", "t", "g", "g", "tx", "ty", "gx", "gy", "lane"]).into(),
            when(grain > 1 && grain < BLOCK, 10) => format!("(t / {grain})"),
            2u8 => self.pick(&["n", "m", "n", "m", "B", "W", "blockIdx.x"]).into(),
            // These come from memory, so they have to be kept across a wait.
            2u8 => self.pick(&["u", "u1", "u2"]).into(),
            when(grain == BLOCK, 1) => self.constant(),
        )
    }

    /// Something that the whole block has the same of.
    fn uniform(&mut self, scope: &Scope) -> String {
        if self.chance(60) { self.constant() } else { self.leaf(scope, BLOCK) }
    }

    fn divisor(&mut self, scope: &Scope) -> String {
        choose!(self;
            5u8 => format!("{}u", self.pick(&FACTORS)),
            3u8 => self.pick(&["n", "B", "W", "blockDim.x"]).into(),
            1u8 => format!("({} % 70 + 1)", self.leaf(scope, BLOCK)),
        )
    }

    /// A `u32` that is the same within a grain, and comes from no data unless a name does.
    pub fn index(&mut self, scope: &Scope, grain: u32) -> String {
        let depth = self.pick(&[0, 1, 1, 1, 2, 2, 2, 3, 4]);
        self.arithmetic(scope, grain, depth)
    }

    fn arithmetic(&mut self, scope: &Scope, grain: u32, depth: u32) -> String {
        if depth == 0 {
            return self.leaf(scope, grain);
        }
        let x = self.arithmetic(scope, grain, depth - 1);
        let y = match self.chance(30) {
            true => self.arithmetic(scope, grain, depth / 2),
            false => self.uniform(scope),
        };
        let (factor, count) =
            (self.pick(&FACTORS), self.pick(&[1, 1, 2, 2, 3, 4, 5, 6, 8, 27, 31]));
        let (kind, division) = (self.pick(&["u32", "i32"]), self.pick(&["/", "%"]));
        choose!(self;
            8u8 => format!("({x} + {y})"),
            2u8 => format!("({x} - {y})"),
            1u8 => format!("({y} - {x})"),
            4u8 => format!("({x} * {factor})"),
            1u8 => format!("({x} * {y})"),
            4u8 => format!("(u32)(({kind}){x} {division} ({kind}){})", self.divisor(scope)),
            1u8 => format!("(u32)((i32){x} {division} -{factor})"),
            1u8 => format!("({x} {division} ({y} | 1))"),
            1u8 => format!("({x} << {count})"),
            3u8 => format!("(u32)(({kind}){x} >> {count})"),
            1u8 => format!("({x} {} ({y} & 31))", self.pick(&["<<", ">>"])),
            3u8 => format!("({x} & {}{}u)", self.pick(&["", "~"]), (1u32 << count) - 1),
            3u8 => format!("({x} {} {y})", self.pick(&["&", "|", "^", "^"])),
            2u8 => format!("(u32){}<{kind}>({x}, {y})", self.pick(&["least", "most"])),
            2u8 => format!("(u32)({}){x}", self.pick(&["u8", "i8", "u16", "i16"])),
            1u8 => format!("(u32)(((i64)({kind}){x} * {factor} + {y}) >> {count})"),
            2u8 => format!("({} ? {x} : {x} + {y})", self.comparison(scope, grain, depth / 2)),
            1u8 => format!("({} ? {x} : {y})", self.comparison(scope, grain, depth / 2)),
        )
    }

    fn comparison(&mut self, scope: &Scope, grain: u32, depth: u32) -> String {
        let x = self.arithmetic(scope, grain, depth);
        let relation = self.pick(&["<", "<", "<=", ">", ">=", "==", "!="]);
        let (kind, factor) = (self.pick(&["u32", "i32"]), self.pick(&FACTORS));
        choose!(self;
            4u8 => format!("({kind}){x} {relation} ({kind}){}", self.uniform(scope)),
            2u8 => format!("{x} {relation} B / {}", self.pick(&[2, 3, 4])),
            1u8 => format!("({kind}){x} {relation} ({kind}){}", self.leaf(scope, grain)),
            3u8 => format!("{x} % {factor} {relation} {}", self.random.u32(1..factor)),
            2u8 => format!("({x} & {}) != 0", 1 << self.random.u32(..7)),
        )
    }

    /// A `bool` that is the same within a grain.
    pub fn condition(&mut self, scope: &Scope, grain: u32) -> String {
        let depth = self.random.u32(..3);
        let first = self.comparison(scope, grain, depth);
        choose!(self;
            8u8 => first,
            4u8 => format!("{} % {} == 0", self.value(scope, grain), self.pick(&[2, 3, 3, 11])),
            when(grain == 1, 1) => "p".into(),
            2u8 => {
                let second = self.condition(scope, grain);
                format!("({first} {} {second})", self.pick(&["&&", "&&", "||"]))
            },
        )
    }

    /// An index below `len`.
    pub fn below(&mut self, scope: &Scope, grain: u32, len: u32) -> String {
        let x = if self.chance(12) { self.value(scope, grain) } else { self.index(scope, grain) };
        choose!(self;
            5u8 => format!("{x} % {len}"),
            1u8 => format!("{x} % least(n, {len}u)"),
            2u8 => format!("least({x}, {len}u - 1)"),
            2u8 => format!("least(most((i32){x}, 0), {len} - 1)"),
            1u8 => format!("{len} - 1 - {x} % {len}"),
        )
    }

    /// What is read from somewhere in an array of so many bytes.
    fn read(&mut self, scope: &Scope, grain: u32, array: &str, bytes: u32) -> String {
        let (element, size) = self.element();
        let (array, len) = (format!("((const {element}*){array})"), bytes / size);
        // The lanes that do not read have addresses outside the array.
        let (index, kind) = (self.index(scope, grain), self.pick(&["i32", "i64"]));
        let start = self.pick(&[0, 0, 1, len / 2, len - len.min(37), len - 1]);
        choose!(self;
            5u8 => format!("digest({array}[{}])", self.below(scope, grain, len)),
            1u8 => format!("read_within<{element}, u32>({array}, {index}, 0, {len})"),
            3u8 => {
                let (index, rest) = (format!("(i32)({index} - {})", self.random.u32(..9)), len - start);
                format!("read_within<{element}, {kind}>({array} + {start}, {index}, -{start}, {rest})")
            },
        )
    }

    /// Any `u32` that is the same within a grain.
    pub fn value(&mut self, scope: &Scope, grain: u32) -> String {
        let (is_own, features) = (grain == 1, self.features);
        let reads_cells = features.barriers && scope.own_cell.is_none();
        let variables =
            ["a0", "a0", "a1", "a2", "a3", "s.x", "(u32)s.h", "(u32)(i8)s.b", "s.sum()"];
        choose!(self;
            when(is_own, 10) => self.pick(&variables).into(),
            3u8 => self.index(scope, grain),
            7u8 => self.read(scope, grain, "in", 16384),
            when(reads_cells, 5) => self.read(scope, grain, "cells", 32768),
            when(is_own && features.locals, 5) => {
                let grain = self.pick(&[1, BLOCK]);
                self.read(scope, grain, "own", 48)
            },
            when(is_own && reads_cells, 1) => {
                let other = if features.locals && self.chance(30) { "own" } else { "in" };
                let either = format!("({} ? (const u32*)cells : {other})", self.condition(scope, 1));
                self.read(scope, 1, &either, 48)
            },
            when(is_own && scope.own_cell.is_some(), 2) => {
                format!("digest({})", scope.own_cell.as_deref().unwrap_or_default())
            },
            3u8 => {
                let (x, y) = (self.value(scope, grain), self.value(scope, grain));
                let real = self.pick(&["float", "double"]);
                choose!(self;
                    5u8 => format!("({x} {} {y})", self.pick(&["+", "^", "*", "-"])),
                    1u8 => format!("(u32)((u64){x} * {y} >> 29)"),
                    1u8 => format!("(u32)(({real})({x} % 1000) * ({real})({y} % 1000) + 0.5f)"),
                )
            },
        )
    }

    /// An index that no other thread has, below three times their count plus 64. `place` is the
    /// thread's rank and its column and row, and `size` has how many there are of each.
    pub fn own_index(&mut self, place: [&str; 3], size: [&str; 3], may_stride: bool) -> String {
        let ([rank, x, y], [count, width, height]) = (place, size);
        let (shift, stride) = (self.random.u32(..40), self.pick(&[2, 3]));
        let kind = self.pick(&["u32", "i32", "u64"]);
        let index = choose!(self;
            3u8 => rank.to_owned(),
            2u8 => format!("{rank} + m % 61"),
            when(may_stride, 3) => format!("{rank} * {stride} + {shift}"),
            1u8 => format!("{rank} ^ {shift}"),
            1u8 => format!("{rank} ^ m % 64"),
            1u8 => format!("{count} - 1 - {rank}"),
            2u8 => format!("({rank} + n) % {count}"),
            1u8 => format!("({rank} * 77 + m) % 2048"),
            1u8 => format!("{rank} + {rank} / {}", self.pick(&[4, 16, 32])),
            2u8 => format!("{y} * ({width} + {}) + {x}", self.random.u32(..2)),
            1u8 => format!("{x} * ({height}) + {y}"),
        );
        format!("({kind})({index})")
    }
}
