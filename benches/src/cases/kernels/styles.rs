//! One kernel, the sum of each row by a warp, written in several ways. Each races the plainest.

use super::problem::{Problem, floats};
use crate::race::Race;
use crate::suite::Suite;

const SOURCE: &str = include_str!("styles.cu");
const ROWS: usize = 4096;
const COLUMNS: usize = 256;

pub fn register(suite: &mut Suite) {
    for name in ["member_function", "reference", "lambda", "tile", "with_cub", "while_loops"] {
        suite.case(format!("style/{name}"), 0.5, move |bench| {
            let x = floats(ROWS * COLUMNS, 0.0, 1.0);
            let problem = Problem::new([ROWS / 4, 1], [128, 1]).input(&x).sizes(&[COLUMNS]);
            let sum = move |row: usize| x[row * COLUMNS..][..COLUMNS].iter().sum::<f32>();
            let solved = problem.gives(ROWS, [1e-5, 0.0], sum);
            let loaded = solved.load(bench)?;
            let race = Race::new(bench, loaded.offhand(SOURCE, name)?);
            race.peer("the plain style", loaded.offhand(SOURCE, "plain")?).run()
        });
    }
}
