//! Seven kernels from the textbooks, each written for CUDA and for OpenCL, at several sizes.

use anyhow::Result;

use super::LEAST;
use super::problem::{Problem, Solved};
use crate::cases::pattern;
use crate::peers::opencl::Runtime;
use crate::race::{Outcome, Race};
use crate::suite::{Bench, Suite};

pub const CUDA: &str = include_str!("textbook.cu");
const OPENCL: &str = include_str!("textbook.cl");
pub const NAMES: [&str; 7] =
    ["saxpy", "grid_stride", "stencil", "reduction", "transpose", "product", "softmax"];
/// The inner dimension of the product, as in the sources.
const DEPTH: usize = 64;

pub fn register(suite: &mut Suite) {
    for name in NAMES {
        suite.case(format!("kernel/{name}"), LEAST, move |bench| race(bench, name, [1024; 2]));
    }
    let drawn = [(); 2].map(|()| suite.draw(DEPTH, 3000) | 1);
    let odd = format!("drawn {} x {}", drawn[0], drawn[1]);
    for name in NAMES {
        for (label, shape) in [("64K", [256; 2]), ("16M", [4096; 2]), (&odd, drawn)] {
            suite.case(format!("sizes/{name} {label}"), LEAST, move |b| race(b, name, shape));
        }
    }
}

pub fn problem(name: &'static str, [rows, columns]: [usize; 2]) -> Solved {
    let len = rows * columns;
    let x: Vec<f32> = pattern(len).into_iter().map(|byte| f32::from(byte >> 5)).collect();
    let problem = match name {
        "grid_stride" => Problem::new([64, 1], [256, 1]),
        "stencil" | "product" => Problem::plane(rows, columns),
        "transpose" => Problem::new([columns.div_ceil(32), rows.div_ceil(32)], [32, 8]),
        "softmax" => Problem::new([rows.div_ceil(4), 1], [128, 1]),
        _ => Problem::line(len),
    };
    problem.input(&x).sizes(&[rows, columns]).gives(len, [1e-3, 0.0], move |i| {
        let (row, column) = (i / columns, i % columns);
        match name {
            "stencil" if row % (rows - 1) == 0 || column % (columns - 1) == 0 => 0.0,
            "stencil" => x[i - 1] + x[i + 1] + x[i - columns] + x[i + columns] - 4.0 * x[i],
            "reduction" => x.chunks(256).nth(i).map_or(0.0, |block| block.iter().sum()),
            "transpose" => x[i % rows * columns + i / rows],
            "product" => (0..DEPTH).map(|k| x[row * DEPTH + k] * x[k * columns + column]).sum(),
            "softmax" => {
                x[i].exp() / x[row * columns..][..columns].iter().map(|it| it.exp()).sum::<f32>()
            }
            _ => 2.0 * x[i],
        }
    })
}

fn race(bench: &Bench, name: &'static str, shape: [usize; 2]) -> Result<Outcome> {
    let shape = shape.map(|side| if bench.quick { side.min(301) } else { side });
    let solved = problem(name, shape);
    if name != "softmax" {
        return solved.against_opencl(bench, [CUDA, OPENCL], name);
    }
    let (loaded, group_for_each_row) = (solved.load(bench)?, [[shape[0], 1], [32, 1]]);
    Race::new(bench, loaded.offhand(CUDA, name)?)
        .opencl(Runtime::ALL, |peer| loaded.opencl(peer, OPENCL, name, group_for_each_row))?
        .run()
}
