//! How an expression's value changes from one thread to the next.
//!
//! Threads run in *pieces*: neighbours in x, cut short at run time wherever a comparison flips, a
//! quotient changes or an integer wraps. Inside a piece most conditions are constant and most
//! subscripts are consecutive, which is what a compiler needs to vectorise.

use std::ops::Range;

use super::catalog::{CASTS, PLACED};
use super::lower::Lowering;
use super::variable::Kind;

/// A smaller divisor makes pieces too short to pay for themselves.
const LEAST_DIVISOR: u64 = 16;

#[derive(Clone, Copy, Default, PartialEq, PartialOrd, Eq, Ord)]
pub enum Form {
    /// The same in every thread.
    #[default]
    Uniform,
    /// The same throughout a piece.
    Flat,
    /// One more in each thread of a piece than in the last.
    Linear,
    /// Some other function of the thread's index.
    Other,
}

/// What is known of an expression that changes nothing.
#[derive(Clone, Default)]
pub struct Shape {
    pub form: Form,
    /// The statements that cut a piece so that the form holds.
    pub cuts: String,
    pub loads: bool,
    /// It divides, so it may only be evaluated where the source does.
    pub traps: bool,
    /// It is known not to be an integer.
    pub is_real: bool,
    /// It may be flat and yet differ inside a warp of a block whose rows are whole warps.
    pub parts_warps: bool,
}

impl Shape {
    fn of(form: Form) -> Self {
        Self { form, ..Self::default() }
    }

    /// The shape of some function of both.
    fn with(self, other: &Self) -> Self {
        let form = self.form.max(other.form);
        Self {
            form: if form == Form::Linear { Form::Other } else { form },
            cuts: self.cuts + &other.cuts,
            loads: self.loads | other.loads,
            traps: self.traps | other.traps,
            is_real: self.is_real | other.is_real,
            parts_warps: self.parts_warps | other.parts_warps,
        }
    }

    fn mapped(self) -> Self {
        self.with(&Self::default())
    }

    /// The shape of an operand that may be skipped. Its cuts would not be.
    fn lazy(self) -> Self {
        let is_risky = (self.loads || self.traps) && !self.cuts.is_empty();
        if is_risky { Self { form: Form::Other, ..self } } else { self }
    }

    fn cut(self, form: Form, cut: &str, operands: &str) -> Self {
        Self { form, cuts: format!("{}__lanes::{cut}(__n, {operands});", self.cuts), ..self }
    }

    fn loaded(self) -> Option<Self> {
        (self.form <= Form::Flat).then_some(Self { loads: true, is_real: false, ..self })
    }
}

impl Lowering<'_, '_> {
    /// `None` if it may change something, or depends on a thread's own variables.
    pub fn shape(&self, range: Range<usize>) -> Option<Shape> {
        let mut parser = Parser { code: self, at: range.start, end: range.end };
        parser.conditional().filter(|_| parser.at == range.end)
    }

    pub fn is_uniform(&self, range: Range<usize>) -> bool {
        self.shape(range).is_some_and(|shape| shape.form == Form::Uniform)
    }
}

struct Parser<'p, 'a, 'b> {
    code: &'p Lowering<'a, 'b>,
    at: usize,
    end: usize,
}

impl<'a> Parser<'_, 'a, '_> {
    fn peek(&self) -> &'a str {
        if self.at < self.end { self.code.tokens.at(self.at) } else { "" }
    }

    fn take(&mut self, text: &str) -> bool {
        let is_next = self.peek() == text;
        self.at += usize::from(is_next);
        is_next
    }

    /// Steps over a group, and gives what is inside.
    fn group(&mut self) -> Range<usize> {
        let open = self.at;
        self.at = self.code.tokens.after(open);
        open + 1..self.at - 1
    }

    fn conditional(&mut self) -> Option<Shape> {
        let condition = self.binary(0)?;
        if !self.take("?") {
            return Some(condition);
        }
        let then = self.conditional()?.lazy();
        let otherwise = self.take(":").then(|| self.conditional())??.lazy();
        Some(condition.with(&then).with(&otherwise))
    }

    fn binary(&mut self, least: u8) -> Option<Shape> {
        let start = self.at;
        let mut left = self.unary()?;
        loop {
            let is_shift = self.peek() == ">" && self.code.tokens.at(self.at + 1) == ">";
            let operator = if is_shift { ">>" } else { self.peek() };
            let Some(rank) = rank(operator).filter(|&rank| rank >= least) else {
                return Some(left);
            };
            let middle = self.at;
            self.at += 1 + usize::from(is_shift);
            let second = self.at;
            let right = self.binary(rank + 1)?;
            left = self.combine(operator, (left, start..middle), (right, second..self.at));
        }
    }

    fn combine(
        &self,
        operator: &str,
        left: (Shape, Range<usize>),
        right: (Shape, Range<usize>),
    ) -> Shape {
        let text = |range: &Range<usize>| self.code.render(range.clone());
        let whole = left.1.start..right.1.end;
        let is_swapped = right.0.form == Form::Linear;
        let is_lazy = matches!(operator, "&&" | "||");
        let mut shape =
            left.0.clone().with(&if is_lazy { right.0.clone().lazy() } else { right.0.clone() });
        shape.traps |=
            matches!(operator, "/" | "%") && self.constant(right.1.clone()).is_none_or(|n| n == 0);
        let (linear, flat) = if is_swapped { (right, left) } else { (left, right) };
        let is_cuttable =
            linear.0.form == Form::Linear && flat.0.form <= Form::Flat && !shape.is_real;
        shape.is_real &= rank(operator) > rank("<<");
        if !is_cuttable {
            return shape;
        }
        let (constant, pair) =
            (self.constant(flat.1.clone()), format!("{}, {}", text(&linear.1), text(&flat.1)));
        let is_long = constant.is_none_or(|n| n >= LEAST_DIVISOR);
        let is_low_bits = constant
            .map_or(self.code.tokens.text(flat.1.clone()).replace(' ', "").ends_with("-1)"), |n| {
                n >= LEAST_DIVISOR - 1 && n.wrapping_add(1).is_power_of_two()
            });
        match (operator, is_swapped) {
            ("+", _) | ("-", false) => shape.cut(Form::Linear, "sums", &text(&whole)),
            ("/", false) if is_long => shape.cut(Form::Flat, "divides", &pair),
            ("%", false) if is_long => shape.cut(Form::Linear, "divides", &pair),
            ("&", _) if is_low_bits => shape.cut(Form::Linear, "masks", &pair),
            (">>", false) if matches!(constant, Some(4..31)) => shape.cut(
                Form::Flat,
                "divides",
                &format!("{}, 1 << {}", text(&linear.1), text(&flat.1)),
            ),
            ("<" | ">=", false) | (">" | "<=", true) => {
                shape.parts_warps |= constant.is_none_or(|n| n % 32 != 0);
                shape.cut(Form::Flat, "compares<true, false>", &pair)
            }
            ("<" | ">=" | ">" | "<=", _) => {
                Shape { parts_warps: true, ..shape }.cut(Form::Flat, "compares<false, true>", &pair)
            }
            ("==" | "!=", _) => {
                Shape { parts_warps: true, ..shape }.cut(Form::Flat, "compares<true, true>", &pair)
            }
            _ => shape,
        }
    }

    /// The value of a plain integer, or of one that is plainly derived from a few.
    fn constant(&self, range: Range<usize>) -> Option<u64> {
        let (tokens, first) = (self.code.tokens, self.code.tokens.at(range.start));
        match range.len() {
            1 if first == "warpSize" && self.code.find(first).is_none() => Some(32),
            1 if tokens.is_word(range.start) => self.code.find(first)?.constant,
            1 => tokens.integer(range.start),
            3 if tokens.at(range.start + 1) == "-" => self
                .constant(range.start..range.start + 1)?
                .checked_sub(tokens.integer(range.end - 1)?),
            _ if first == "(" && tokens.after(range.start) == range.end => {
                self.constant(range.start + 1..range.end - 1)
            }
            _ => None,
        }
    }

    fn unary(&mut self) -> Option<Shape> {
        let (start, tokens) = (self.at, self.code.tokens);
        if ["-", "+", "!", "~"].iter().any(|sign| self.take(sign)) {
            return Some(self.unary()?.mapped());
        } else if self.take("*") {
            return self.unary()?.loaded();
        } else if self.take("&") {
            let is_indexed = self.code.find(self.peek()).is_some_and(|found| found.is_pointer);
            let base = self.primary().filter(|_| is_indexed && self.peek() == "[")?;
            let index = self.code.shape(self.group())?;
            return Some(Shape { is_real: true, ..base.with(&index) });
        } else if self.peek() == "(" && self.is_cast() {
            let target = self.group();
            let operand = self.unary()?;
            return self.convert(target, operand, start);
        }
        let mut shape = self.primary()?;
        loop {
            shape = match self.peek() {
                "[" => shape.with(&self.code.shape(self.group())?).loaded()?,
                "->" if tokens.is_word(self.at + 1) => (shape.loaded()?, self.at += 2).0,
                "." if tokens.is_word(self.at + 1) => (shape.mapped(), self.at += 2).0,
                _ => return Some(shape),
            };
        }
    }

    fn is_cast(&self) -> bool {
        let (tokens, after) = (self.code.tokens, self.code.tokens.after(self.at));
        let is_operand = tokens.at(after) == "("
            || (tokens.ends_operand(after) && tokens.partner(after) == after);
        after < self.end
            && (is_operand
                || matches!(tokens.at(after - 2), "*" | "&")
                || self.code.catalog.number(self.at + 1..after - 1).is_some())
    }

    fn convert(&self, target: Range<usize>, operand: Shape, start: usize) -> Option<Shape> {
        let tokens = self.code.tokens;
        if target.clone().any(|at| matches!(tokens.at(at), "&" | "&&") || self.code.is_own(at)) {
            return None;
        }
        Some(match self.code.catalog.number(target) {
            Some(false) if operand.form == Form::Linear => {
                operand.cut(Form::Linear, "fits", &self.code.render(start..self.at))
            }
            number => Shape { is_real: number != Some(false), ..operand.mapped() },
        })
    }

    fn primary(&mut self) -> Option<Shape> {
        let (start, code, tokens) = (self.at, self.code, self.code.tokens);
        if let Some(swap) = code.swaps.get(&start) {
            self.at = swap.end;
            return swap.is_uniform.then(Shape::default);
        }
        let word = self.peek();
        if word == "(" {
            let inside = self.group();
            // `(T) *p` reads memory, and `(N) * p` does not.
            let is_unknown =
                tokens.is_cast(inside.end) && code.find(tokens.at(inside.start)).is_none();
            return code
                .shape(inside)
                .filter(|_| !(is_unknown && matches!(self.peek(), "*" | "&")));
        } else if word.starts_with(|first: char| first.is_ascii_digit() || first == '.') {
            self.at += 1;
            return Some(Shape { is_real: tokens.integer(start).is_none(), ..Shape::default() });
        } else if !tokens.is_word(start) && word != "::" {
            return None;
        }
        if let Some(variable) = code.find(word) {
            self.at += 1;
            if variable.is_class
                && code.catalog.has_active_operator
                && !matches!(self.peek(), "." | "[")
            {
                return None;
            }
            let is_real = variable.is_real;
            return match &variable.kind {
                Kind::Common { loads } => {
                    Some(Shape { loads: *loads, is_real, ..Shape::default() })
                }
                Kind::Uniform { .. } => Some(Shape { is_real, ..Shape::default() }),
                Kind::Derived { form, parts_warps, .. } => {
                    Some(Shape { is_real, parts_warps: *parts_warps, ..Shape::of(*form) })
                }
                _ => None,
            };
        }
        match word {
            "threadIdx" | "blockIdx" | "blockDim" | "gridDim" if tokens.at(start + 1) == "." => {
                self.at += 3;
                Some(Shape::of(match (word, tokens.at(start + 2)) {
                    ("threadIdx", "x") => Form::Linear,
                    ("threadIdx", _) => Form::Flat,
                    _ => Form::Uniform,
                }))
            }
            "sizeof" | "alignof" if tokens.at(start + 1) == "(" => {
                self.at += 1;
                (!self.group().any(|at| code.is_own(at))).then(Shape::default)
            }
            "threadIdx" | "new" | "sizeof" | "this" => None,
            _ => self.name(),
        }
    }

    /// A name from outside the function, and its arguments if it is called.
    fn name(&mut self) -> Option<Shape> {
        let (start, code, tokens) = (self.at, self.code, self.code.tokens);
        self.take("::");
        let mut last = self.at;
        self.at = code.catalog.after(last);
        while self.take("::") {
            last = self.at;
            self.at = code.catalog.after(last);
        }
        let (name, named) = (tokens.at(last), start..self.at);
        if self.at > self.end || named.clone().any(|at| code.is_own(at)) {
            return None;
        } else if self.peek() != "(" {
            let loads = code.catalog.is_global(name) || code.catalog.effects(named) & PLACED != 0;
            return Some(Shape { loads, ..Shape::default() });
        }
        let inside = self.group();
        if CASTS.contains(&name) {
            return self.convert(last + 2..named.end - 1, code.shape(inside)?, start);
        } else if code.catalog.number(named.clone()).is_some() {
            return self.convert(named, code.shape(inside)?, start);
        } else if !code.catalog.is_pure(name) {
            return None;
        }
        let call = Shape { traps: !matches!(name, "min" | "max"), ..Shape::default() };
        code.catalog
            .list(inside)
            .into_iter()
            .try_fold(call, |all, one| Some(all.with(&code.shape(one)?)))
    }
}

fn rank(operator: &str) -> Option<u8> {
    const RANKS: [&[&str]; 10] = [
        &["||"],
        &["&&"],
        &["|"],
        &["^"],
        &["&"],
        &["==", "!="],
        &["<", ">", "<=", ">="],
        &["<<", ">>"],
        &["+", "-"],
        &["*", "/", "%"],
    ];
    RANKS.iter().position(|rank| rank.contains(&operator)).map(|rank| rank as u8)
}
