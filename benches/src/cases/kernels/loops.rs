//! Kernels beside the plain OpenMP loops that one would write for a CPU in their place.

use super::ordinary::{SOURCE, blocks, memory};
use super::problem::Solved;
use super::textbook;
use crate::peers::openmp;
use crate::race::Race;
use crate::suite::Suite;

const LOOPS: &str = include_str!("loops.cpp");

pub fn register(suite: &mut Suite) {
    let mut case = |name: &'static str, source, slowdown: Option<f64>, problem: fn() -> Solved| {
        suite.case(format!("openmp/{name}"), slowdown.map(f64::recip), move |bench| {
            let solved = problem();
            let loaded = solved.load(bench)?;
            let race = Race::new(bench, loaded.offhand(source, name)?);
            let peer = match openmp::build(LOOPS, name) {
                Ok(function) => Ok(loaded.openmp(function)?),
                Err(why) => Err(why),
            };
            race.peer_if("OpenMP", peer).run()
        });
    };
    case("dot_product", SOURCE, Some(1.5), blocks::dot_product);
    case("histogram", SOURCE, Some(2.0), blocks::histogram);
    case("hotspot", SOURCE, Some(3.0), blocks::hotspot);
    case("sparse_rows", SOURCE, None, memory::sparse_rows);
    case("saxpy", textbook::CUDA, None, || textbook::problem("saxpy", [1024; 2]));
    case("stencil", textbook::CUDA, None, || textbook::problem("stencil", [1024; 2]));
}
