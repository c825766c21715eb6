//! Kernels that mostly move data: scatters, gathers, and narrow elements.

use super::{EXACT, LEN, Named, bytes, integers};
use crate::cases::kernels::problem::{Problem, Solved, floats};

pub const ALL: &[Named] = &[
    ("scatter_add", scatter_add),
    ("sparse_rows", sparse_rows),
    ("binary_search", binary_search),
    ("dequantise", dequantise),
    ("half_add", half_add),
    ("blur", blur),
    ("grey", grey),
    ("permute", permute),
];

fn scatter_add() -> Solved {
    let (n, mut totals) = (LEN / 4, vec![0u32; 1 << 16]);
    let (keys, values) = (integers(n, totals.len()), integers(n, 100));
    keys.iter().zip(&values).for_each(|(&key, value)| totals[key as usize] += value);
    let problem = Problem::line(n).input(&keys).input(&values).sizes(&[n]);
    problem.gives(totals.len(), EXACT, move |i| totals[i])
}

/// Rows of up to 31 entries, anywhere in the row.
pub fn sparse_rows() -> Solved {
    let (rows, mut starts) = (LEN / 16, vec![0]);
    for (row, length) in integers(rows, 32).into_iter().enumerate() {
        starts.push(starts[row] + length);
    }
    let entries = starts[rows] as usize;
    let (columns, values) = (integers(entries, rows), floats(entries, 0.0, 1.0));
    let x = floats(rows, 0.0, 2.0);
    let problem = Problem::line(rows).input(&starts).input(&columns).input(&values).input(&x);
    problem.sizes(&[rows]).gives(rows, [1e-5, 0.0], move |row| {
        let entries = starts[row] as usize..starts[row + 1] as usize;
        entries.map(|j| values[j] * x[columns[j] as usize]).sum::<f32>()
    })
}

fn binary_search() -> Solved {
    let (n, entries) = (LEN / 8, 10_000);
    let (mut table, keys) = (floats(entries, 0.0, 1.0), floats(n, 0.0, 1.0));
    table.sort_by(f32::total_cmp);
    let problem = Problem::line(n).input(&table).input(&keys).sizes(&[n, entries]);
    problem.gives(n, EXACT, move |i| table.partition_point(|&entry| entry < keys[i]) as i32)
}

fn dequantise() -> Solved {
    let (packed, scales) = (bytes(LEN / 2), floats(LEN / 32, 0.0, 1.0));
    let problem = Problem::line(LEN / 2).input(&packed).input(&scales).sizes(&[LEN / 2]);
    problem.gives(LEN, EXACT, move |i| {
        let half = (packed[i / 32 * 16 + i % 16] >> (i % 32 / 16 * 4)) & 15;
        scales[i / 32] * (f32::from(half) - 8.0)
    })
}

/// The whole numbers from 1 to 2,047 are exact in 16 bits.
fn half_add() -> Solved {
    let half = |whole: u32| (((whole as f32).to_bits() >> 13) - (112 << 10)) as u16;
    let (a, b) = (integers(LEN, 1000), integers(LEN, 999));
    let halves = |all: &[u32]| all.iter().map(|it| half(it + 1)).collect::<Vec<_>>();
    let problem = Problem::line(LEN).input(&halves(&a)).input(&halves(&b)).sizes(&[LEN]);
    problem.gives(LEN, EXACT, move |i| half(a[i] + b[i] + 2))
}

fn blur() -> Solved {
    let side = 1000;
    let image = bytes(side * side);
    Problem::plane(side, side).input(&image).sizes(&[side]).gives(side * side, EXACT, move |i| {
        let near = |middle: usize, k: usize| (middle + k).saturating_sub(2).min(side - 1);
        let at = |k: usize| u32::from(image[near(i / side, k / 5) * side + near(i % side, k % 5)]);
        ((0..25).map(at).sum::<u32>() / 25) as u8
    })
}

fn grey() -> Solved {
    let rgb = bytes(3 * LEN);
    Problem::line(LEN).input(&rgb).sizes(&[LEN]).gives(LEN, EXACT, move |i| {
        let [red, green, blue] = [0, 1, 2].map(|part| u32::from(rgb[3 * i + part]));
        ((77 * red + 150 * green + 29 * blue) >> 8) as u8
    })
}

fn permute() -> Solved {
    let (tokens, heads, features) = (1024, 12, 64);
    let n = tokens * heads * features;
    let x = floats(n, 0.0, 1.0);
    Problem::line(n).input(&x).sizes(&[tokens, heads, features]).gives(n, EXACT, move |i| {
        x[(i / features % tokens * heads + i / (features * tokens)) * features + i % features]
    })
}
