//! Finds calls whose result depends on the order of their arguments.
//!
//! C++ leaves that order open. GPUs' compilers go from the left, and g++ on x86-64 from the right.

use std::collections::HashSet;
use std::ops::Range;

use offhand_compile::syntax::{Item, Tokens};

/// What comes before parentheses whose commas part no arguments.
const NOT_FUNCTIONS: [&str; 7] = ["if", "for", "while", "switch", "return", "else", "do"];

/// The opening parenthesis of the first call of which one argument steps a variable that another
/// has, or two make the same call of a function that can change its operands.
pub fn first_unordered(
    tokens: &Tokens,
    items: &[Item<'_>],
    is_checked: impl Fn(usize) -> bool,
) -> Option<usize> {
    let changing = items.iter().filter(|item| can_change_operands(tokens, item));
    let changing = HashSet::from_iter(changing.filter_map(|item| Some(tokens.at(item.name_at?))));
    let is_call = |open: usize| {
        let before = tokens.before(open);
        tokens.at(open) == "("
            && (before == ">" || tokens.is_word(open - 1) && !NOT_FUNCTIONS.contains(&before))
    };
    let bodies = items.iter().filter_map(|item| item.body).filter(|body| is_checked(*body));
    let mut calls = bodies.flat_map(|body| body..tokens.after(body)).filter(|at| is_call(*at));
    calls.find(|&open| {
        let mut earlier = Effects::default();
        // The body of a lambda does not run here.
        let mut evaluated = parts(tokens, open).filter(|it| tokens.find(it.clone(), "{").is_none());
        evaluated.any(|argument| earlier.add(Effects::of(tokens, argument, &changing)))
    })
}

/// What the commas in a pair of parentheses part.
fn parts(tokens: &Tokens, open: usize) -> impl Iterator<Item = Range<usize>> {
    let (mut start, close) = (open + 1, tokens.after(open) - 1);
    let ends = tokens.outer(start..close).filter(|at| tokens.at(*at) == ",").chain([close]);
    ends.map(move |end| std::mem::replace(&mut start, end + 1)..end)
}

/// Whether a function has a parameter, or an object, that it may write through.
fn can_change_operands(tokens: &Tokens, item: &Item<'_>) -> bool {
    let Some((name, body)) = item.name_at.zip(item.body) else { return false };
    let lacks = |range, word| tokens.find(range, word).is_none();
    let is_writable = |it: Range<usize>| {
        lacks(it.clone(), "const") && !(lacks(it.clone(), "&") && lacks(it, "*"))
    };
    let has_object = item.class.is_some() && !item.has("static") && lacks(name..body, "const");
    tokens.at(name + 1) == "(" && (has_object || parts(tokens, name + 1).any(is_writable))
}

/// What some arguments read and change. A member goes by its whole path, as `a.b`.
#[derive(Default)]
struct Effects {
    named: HashSet<String>,
    stepped: HashSet<String>,
    changing_calls: HashSet<String>,
}

impl Effects {
    fn of(tokens: &Tokens, argument: Range<usize>, changing: &HashSet<&str>) -> Self {
        let is_member = |at: usize| matches!(tokens.before(at), "." | "->");
        let mut effects = Self::default();
        for start in argument.filter(|at| tokens.is_word(*at) && !is_member(*at)) {
            let mut end = start + 1;
            while is_member(end + 1) && tokens.is_word(end + 1) {
                end += 2;
            }
            if tokens.at(end) == "(" && changing.contains(tokens.before(end)) {
                effects.changing_calls.insert(tokens.text(start..tokens.after(end)));
            }
            let is_step = |at: usize| matches!(&*tokens.text(at..at + 2), "++" | "--");
            if is_step(end) || is_step(start - 2) && tokens.at(end) != "[" {
                effects.stepped.insert(tokens.text(start..end));
            }
            effects.named.insert(tokens.text(start..end));
        }
        effects
    }

    /// Takes in a later argument, and says whether the order matters.
    fn add(&mut self, later: Self) -> bool {
        let matters = !(self.stepped.is_disjoint(&later.named)
            && self.named.is_disjoint(&later.stepped)
            && self.changing_calls.is_disjoint(&later.changing_calls));
        self.named.extend(later.named);
        self.stepped.extend(later.stepped);
        self.changing_calls.extend(later.changing_calls);
        matters
    }
}

#[cfg(test)]
mod tests {
    use offhand_compile::syntax::{outline, split};

    fn is_found(statement: &str) -> bool {
        let (tokens, _) = split(&format!(
            "int next(int& at) {{ return at++; }}
             int peek(const int* at) {{ return *at; }}
             struct Random {{ int draw() {{ return ++n; }} int last() const {{ return n; }} int n; }};
             void k() {{ {statement}; }}"
        ));
        super::first_unordered(&tokens, &outline(&tokens), |_| true).is_some()
    }

    #[test]
    fn arguments_that_change_each_other_are_found() {
        for call in [
            "f(next(a), 1 + next(a))",
            "Pair<int> p(r.draw(), 0, r.draw())",
            "f<int>(x[i++], x[i++])",
            "g(f(s.i, --s.i))",
        ] {
            assert!(is_found(call), "{call}");
        }
    }

    #[test]
    fn arguments_that_do_not_are_left_alone() {
        for call in [
            "f(next(a), next(b))",
            "f(peek(p), peek(p))",
            "f(r.last(), r.last())",
            "f(r.draw(), s.draw())",
            "f(s.i++, s.j, t.i, i)",
            "for (int i = 0, j = i; ; ++i, ++j) f(i, [](int i) { return i++; })",
            "x = (i++, i)",
        ] {
            assert!(!is_found(call), "{call}");
        }
    }
}
