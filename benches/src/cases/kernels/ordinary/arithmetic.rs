//! Kernels that are bound by arithmetic: math functions, divergent loops and products.

use std::f64::consts::TAU;

use super::{EXACT, LEN, Named, integers};
use crate::cases::kernels::problem::{Problem, Solved, floats};

pub const ALL: &[Named] = &[
    ("black_scholes", black_scholes),
    ("gelu", gelu),
    ("double_math", double_math),
    ("mandelbrot", mandelbrot),
    ("collatz", collatz),
    ("n_body", n_body),
    ("monte_carlo", monte_carlo),
    ("naive_product", naive_product),
    ("nearest_centre", nearest_centre),
];

/// The normal distribution function, by its series.
fn normal(x: f64) -> f64 {
    let terms = (1..200).scan(x, |term, k| {
        *term *= x * x / f64::from(2 * k + 1);
        Some(*term)
    });
    0.5 + (x + terms.sum::<f64>()) * (-x * x / 2.0).exp() / TAU.sqrt()
}

fn black_scholes() -> Solved {
    let n = LEN / 4;
    let [price, strike, years] =
        [(20.0, 60.0), (25.0, 50.0), (0.5, 10.0)].map(|(least, most)| floats(n, least, most));
    let problem = Problem::line(n).input(&price).input(&strike).input(&years).sizes(&[n]);
    problem.gives(n, [1e-4, 1e-4], move |i| {
        let [price, strike, years] = [price[i], strike[i], years[i]].map(f64::from);
        let spread = 0.3 * years.sqrt();
        let d = ((price / strike).ln() + 0.065 * years) / spread;
        (price * normal(d) - strike * (-0.02 * years).exp() * normal(d - spread)) as f32
    })
}

fn gelu() -> Solved {
    let x = floats(LEN, -4.0, 4.0);
    Problem::line(LEN).input(&x).sizes(&[LEN]).gives(LEN, [1e-5, 1e-5], move |i| {
        0.5 * x[i] * (1.0 + (0.797_884_6 * (x[i] + 0.044715 * x[i].powi(3))).tanh())
    })
}

fn double_math() -> Solved {
    let n = LEN / 4;
    let x: Vec<_> = floats(n, 0.1, 20.0).into_iter().map(f64::from).collect();
    let problem = Problem::line(n).input(&x).sizes(&[n]);
    problem.gives(n, [1e-12, 1e-12], move |i| x[i].sin() * x[i].powf(1.7) + (-x[i]).exp())
}

fn mandelbrot() -> Solved {
    const SIDE: usize = 512;
    let steps = |i: usize| {
        let place = |index: usize| 3.0 * index as f32 / SIDE as f32;
        let (a, b) = (place(i % SIDE) - 2.0, place(i / SIDE) - 1.5);
        let next = |&(x, y): &(f32, f32)| Some((x * x - y * y + a, 2.0 * x * y + b));
        let orbit = std::iter::successors(Some((0.0, 0.0)), next).take(128);
        orbit.take_while(|(x, y)| x * x + y * y < 4.0).count() as i32
    };
    // Fused products change a few of the long orbits.
    Problem::plane(SIDE, SIDE).sizes(&[SIDE]).gives(SIDE * SIDE, EXACT, steps).but_for(0.002)
}

fn collatz() -> Solved {
    let n = LEN / 16;
    Problem::line(n).sizes(&[n]).gives(n, EXACT, |i| {
        let next = |&value: &usize| Some(if value % 2 == 0 { value / 2 } else { 3 * value + 1 });
        std::iter::successors(Some(i + 1), next).take_while(|&value| value != 1).count() as i32
    })
}

fn n_body() -> Solved {
    let n = 2048;
    let bodies = floats(4 * n, 0.0, 10.0);
    Problem::line(n).input(&bodies).sizes(&[n]).gives(3 * n, [1e-3, 1e-2], move |i| {
        let own = &bodies[i / 3 * 4..];
        let pull = |other: &[f32]| {
            let apart = [0, 1, 2].map(|axis| other[axis] - own[axis]);
            let square = apart.iter().map(|it| it * it).sum::<f32>() + 0.01;
            apart[i % 3] * other[3] / (square * square.sqrt())
        };
        bodies.chunks(4).map(pull).sum::<f32>()
    })
}

fn monte_carlo() -> Solved {
    let (n, points) = (LEN / 16, 100);
    Problem::line(n).sizes(&[n, points]).gives(n, EXACT, move |i| {
        let mut state = (i as u32).wrapping_mul(747_796_405) | 1;
        let hits = (0..points).filter(|_| {
            state ^= state << 13;
            state ^= state >> 17;
            state ^= state << 5;
            (state & 0x7fff).pow(2) + (state >> 17).pow(2) < 1 << 30
        });
        hits.count() as i32
    })
}

fn naive_product() -> Solved {
    let side = 250;
    let (a, b) = (floats(side * side, 0.0, 1.0), floats(side * side, 0.0, 2.0));
    let problem = Problem::plane(side, side).input(&a).input(&b).sizes(&[side]);
    problem.gives(side * side, [1e-4, 0.0], move |i| {
        (0..side).map(|k| a[i / side * side + k] * b[k * side + i % side]).sum::<f32>()
    })
}

fn nearest_centre() -> Solved {
    let (n, count, features) = (50_000, 16, 12);
    // Whole numbers, so that rounding cannot choose another centre.
    let whole = |len| integers(len, 100).into_iter().map(|it| it as f32).collect::<Vec<_>>();
    let (points, centres) = (whole(features * n), whole(count * features));
    let problem = Problem::line(n).input(&points).input(&centres).sizes(&[n, count, features]);
    problem.gives(n, EXACT, move |i| {
        let distance = |centre: &usize| {
            let part =
                |f: usize| (points[f * n + i] - centres[centre * features + f]).powi(2) as u32;
            (0..features).map(part).sum::<u32>()
        };
        (0..count).min_by_key(distance).map_or(-1, |centre| centre as i32)
    })
}
