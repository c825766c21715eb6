//! Finds the kernels that cannot tell where one block ends and the next in x begins.

use std::ops::Range;

use super::super::tokens::Tokens;
use super::catalog::{Catalog, PLACED, WAITS};

/// The types that hold every index in x of a grid that is joined.
const WIDE: [&str; 9] =
    ["int", "unsigned", "long", "size_t", "int32_t", "uint32_t", "int64_t", "uint64_t", "uint"];

/// Whether a body uses `threadIdx.x` and `blockIdx.x` only to compute its index in the grid.
pub fn is_joinable(tokens: &Tokens<'_>, catalog: &Catalog<'_>, body: Range<usize>) -> bool {
    let mut at = body.start;
    while at < body.end {
        let is_start = matches!(tokens.at(at - 1), "=" | "(" | "[" | "," | "{");
        let end = grid_index(tokens, at).filter(|_| is_start);
        if let Some(end) = end
            .filter(|&end| matches!(tokens.at(end), ";" | ")" | "]" | "," | "}" | "+" | "-" | "<"))
        {
            at = end;
        } else if matches!(tokens.at(at), "threadIdx" | "blockIdx")
            && matches!(tokens.text(at + 1..at + 3), ".y" | ".z")
        {
            at += 3;
        } else if catalog.effects(at..at + 1) & (PLACED | WAITS) == 0 {
            at += 1;
        } else {
            return false;
        }
    }
    true
}

/// The end of `blockIdx.x * blockDim.x + threadIdx.x`, in any order.
fn grid_index(tokens: &Tokens<'_>, at: usize) -> Option<usize> {
    let sign = |at: usize, sign| (tokens.at(at) == sign).then_some(at + 1);
    let times = |at, a, b| operand(tokens, sign(operand(tokens, at, a)?, "*")?, b);
    let bare = |at| times(at, "blockIdx", "blockDim").or_else(|| times(at, "blockDim", "blockIdx"));
    let product = |at| bare(at).or_else(|| sign(bare(sign(at, "(")?)?, ")"));
    let thread = |at| operand(tokens, at, "threadIdx");
    let forwards = || thread(sign(product(at)?, "+")?);
    forwards().or_else(|| product(sign(thread(at)?, "+")?))
}

/// The end of `name.x`, perhaps widened.
fn operand(tokens: &Tokens<'_>, start: usize, name: &str) -> Option<usize> {
    let bare = |at: usize| {
        (tokens.at(at) == name && tokens.text(at + 1..at + 3) == ".x").then_some(at + 3)
    };
    let wrapped =
        |open: usize| bare(open + 1).filter(|&end| tokens.at(open) == "(" && tokens.at(end) == ")");
    let after_type =
        |at: usize| (at..).find(|&at| !WIDE.contains(&tokens.at(at))).filter(|&end| end > at);
    match tokens.at(start) {
        "(" => bare(after_type(start + 1).filter(|&end| tokens.at(end) == ")")? + 1),
        "static_cast" => Some(wrapped(after_type(start + 2)? + 1)? + 1),
        _ => bare(start).or_else(|| Some(wrapped(after_type(start)?)? + 1)),
    }
}
