//! What checking mode costs: each kernel on a checking device, beside itself unchecked.

use anyhow::Result;
use offhand::Simulation;

use super::problem::Solved;
use super::{ordinary, textbook};
use crate::race::{Outcome, Race};
use crate::suite::{Bench, Suite};

const LEAST: f64 = 1.0 / 30.0;

pub fn register(suite: &mut Suite) {
    for (name, problem) in ordinary::all() {
        suite.case(format!("checked/{name}"), LEAST, move |bench| {
            race(bench, &problem(), ordinary::SOURCE, name)
        });
    }
    for name in textbook::NAMES {
        suite.case(format!("checked/{name}"), LEAST, move |bench| {
            let side = if bench.quick { 301 } else { 1024 };
            race(bench, &textbook::problem(name, [side; 2]), textbook::CUDA, name)
        });
    }
    suite.group(&["checked/"], LEAST);
}

fn race(bench: &Bench, solved: &Solved, source: &str, name: &str) -> Result<Outcome> {
    let device = Simulation::new(1).checked(1).build()?.remove(0);
    let (checked, unchecked) = (solved.load_on(&device)?, solved.load(bench)?);
    Race::new(bench, checked.offhand(source, name)?)
        .peer("unchecked", unchecked.offhand(source, name)?)
        .run()
}
