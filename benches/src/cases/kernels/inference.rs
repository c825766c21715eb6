//! The row kernels of an inference engine, beside NumPy with no needless temporary array.

use anyhow::Result;

use super::problem::{Problem, floats};
use crate::peers::numpy::Function;
use crate::race::{Outcome, Race};
use crate::suite::{Bench, Suite};

const SOURCE: &str = include_str!("inference.cu");
const ROWS: usize = 256;
const COLUMNS: usize = 4096;

const SOFTMAX: &str = "np.subtract(x, x.max(1, keepdims=True), out=y); np.exp(y, out=y); \
    y *= 1 / y.sum(1, keepdims=True)";
const RMS_NORM: &str =
    "np.multiply(x, 1 / np.sqrt(np.vecdot(x, x) / x.shape[1] + 1e-5)[:, None], out=y)";

pub fn register(suite: &mut Suite) {
    suite.case("numpy/softmax", 1.0, |bench| {
        race(bench, "softmax<1024>", SOFTMAX, |row| {
            let sum: f32 = row.iter().map(|it| it.exp()).sum();
            row.iter().map(|it| it.exp() / sum).collect()
        })
    });
    suite.case("numpy/rms norm", 1.0, |bench| {
        race(bench, "rms_norm<1024>", RMS_NORM, |row| {
            let mean = row.iter().map(|it| it * it).sum::<f32>() / COLUMNS as f32;
            row.iter().map(|it| it / (mean + 1e-5).sqrt()).collect()
        })
    });
}

fn race(bench: &Bench, name: &str, python: &str, model: fn(&[f32]) -> Vec<f32>) -> Result<Outcome> {
    let x = floats(ROWS * COLUMNS, -4.0, 4.0);
    let y: Vec<f32> = x.chunks(COLUMNS).flat_map(model).collect();
    let problem = Problem::new([ROWS, 1], [1024, 1]).input(&x).sizes(&[COLUMNS]);
    let solved = problem.gives(y.len(), [1e-4, 0.0], move |i| y[i]);
    let loaded = solved.load(bench)?;
    let mut numpy = Function::start(python, &solved.problem.inputs[0], COLUMNS);
    if let Ok(numpy) = &mut numpy {
        solved.check(&numpy.result()?)?;
    }
    Race::new(bench, loaded.offhand(SOURCE, name)?).peer_if("NumPy", numpy).run()
}
