//! Kernels whose blocks work together through shared memory.

use super::{EXACT, LEN, Named, bytes, integers};
use crate::cases::kernels::problem::{Problem, Solved, floats};

pub const ALL: &[Named] = &[
    ("dot_product", dot_product),
    ("histogram", histogram),
    ("bitonic_sort", bitonic_sort),
    ("scan", scan),
    ("hotspot", hotspot),
    ("quantised_product", quantised_product),
];

/// BabelStream's geometry: 256 blocks of 1,024. The loop gives one sum, so only the total counts.
pub fn dot_product() -> Solved {
    let n = 4 * LEN;
    let doubles = |most| floats(n, 0.0, most).into_iter().map(f64::from).collect::<Vec<_>>();
    let (a, b) = (doubles(1.0), doubles(2.0));
    let total = a.iter().zip(&b).map(|(a, b)| a * b).sum();
    Problem::new([256, 1], [1024, 1]).input(&a).input(&b).sizes(&[n]).adds_up_to(256, total)
}

pub fn histogram() -> Solved {
    let (data, mut counts) = (bytes(4 * LEN), [0u32; 256]);
    data.iter().for_each(|&byte| counts[usize::from(byte)] += 1);
    let problem = Problem::new([128, 1], [256, 1]).input(&data).sizes(&[data.len()]);
    problem.gives(256, EXACT, move |i| counts[i])
}

fn bitonic_sort() -> Solved {
    let n = LEN / 4;
    let mut keys = integers(n, 1 << 31);
    let problem = Problem::line(n).input(&keys);
    keys.chunks_mut(256).for_each(<[u32]>::sort_unstable);
    problem.gives(n, EXACT, move |i| keys[i])
}

fn scan() -> Solved {
    let n = LEN / 4;
    let x = integers(n, 1000);
    Problem::line(n).input(&x).gives(n, EXACT, move |i| x[i & !255..=i].iter().sum::<u32>())
}

pub fn hotspot() -> Solved {
    let (side, steps) = (1024usize, 2);
    let (mut now, power) = (floats(side * side, 60.0, 100.0), floats(side * side, 0.0, 5.0));
    let problem = Problem::new([side.div_ceil(16 - 2 * steps); 2], [16, 16]);
    let problem = problem.input(&now).input(&power).sizes(&[side, steps]);
    for _ in 0..steps {
        let next = |i: usize| {
            let (row, column, own) = (i / side, i % side, now[i]);
            let at =
                |row: usize, column: usize| now[row.min(side - 1) * side + column.min(side - 1)];
            let down = at(row + 1, column) + at(row.saturating_sub(1), column) - 2.0 * own;
            let across = at(row, column + 1) + at(row, column.saturating_sub(1)) - 2.0 * own;
            own + 0.5 * (power[i] + 0.1 * down + 0.2 * across + 0.01 * (80.0 - own))
        };
        now = (0..side * side).map(next).collect();
    }
    problem.gives(side * side, [1e-5, 0.0], move |i| now[i])
}

fn quantised_product() -> Solved {
    let (rows, columns) = (1024, 4096);
    let (weights, x) = (bytes(rows * columns), floats(columns, -1.0, 1.0));
    let scales = floats(rows * columns / 32, 0.0, 0.01);
    let problem = Problem::new([rows, 1], [64, 1]).input(&weights).input(&scales).input(&x);
    problem.sizes(&[columns]).gives(rows, [1e-4, 1e-3], move |row| {
        let weight = |i: usize| scales[i / 32] * f32::from(weights[i].cast_signed());
        (0..columns).map(|i| weight(row * columns + i) * x[i]).sum::<f32>()
    })
}
