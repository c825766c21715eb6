//! Finds calls whose result depends on the order of their arguments.
//!
//! C++ leaves that order open. GPUs' compilers go from the left, and g++ on x86-64 from the right.

use std::collections::HashSet;
use std::ops::Range;

use offhand_compile::syntax::{Item, Kind, Tokens};

/// What comes before parentheses whose commas part no arguments.
const NOT_FUNCTIONS: [&str; 7] = ["if", "for", "while", "switch", "return", "else", "do"];

/// The opening parenthesis of the first call of which one argument steps a variable that another
/// has, or two make the same call of a function that can change its operands.
pub fn first_unordered(
    tokens: &Tokens,
    items: &[Item<'_>],
    is_checked: impl Fn(usize) -> bool,
) -> Option<usize> {
    let changing = changing_functions(tokens, items);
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

/// The names of the functions that can change their operands, and have code that may do so.
fn changing_functions<'a>(tokens: &'a Tokens, items: &[Item<'_>]) -> HashSet<&'a str> {
    let name = |item: &Item<'_>| Some(tokens.at(item.name_at?));
    let able = Vec::from_iter(items.iter().filter(|item| can_change_operands(tokens, item)));
    let able_names = HashSet::<_>::from_iter(able.iter().filter_map(|item| name(item)));
    let named = items.iter().filter(|it| matches!(it.kind, Kind::Function | Kind::Type));
    let harmless = named.filter_map(name).filter(|it| !able_names.contains(it));
    let harmless = HashSet::<_>::from_iter(harmless.chain(NOT_FUNCTIONS));
    let may_write = |at: usize| match tokens.at(at) {
        // `float x = ...` makes a variable.
        "=" => {
            let kind = tokens.before(at - 1);
            !(tokens.is_word(at - 1) && tokens.is_word(at - 2)) || NOT_FUNCTIONS.contains(&kind)
        }
        "(" if tokens.is_word(at - 1) => !harmless.contains(tokens.before(at)),
        "(" => matches!(tokens.before(at), ">" | ")" | "]"),
        "==" | "!=" | "<=" | ">=" => false,
        text => text.ends_with('=') || is_step(tokens, at),
    };
    let writes = |item: &&Item<'_>| {
        item.name_at.is_some_and(|at| (tokens.after(at + 1)..item.range.end).any(may_write))
    };
    able.into_iter().filter(writes).filter_map(name).collect()
}

/// Whether `++` or `--` starts here.
fn is_step(tokens: &Tokens, at: usize) -> bool {
    matches!((tokens.at(at), tokens.at(at + 1)), ("+", "+") | ("-", "-"))
        && !tokens.is_spaced(at + 1)
}

/// Whether a function has a parameter, or an object, that it may write through.
fn can_change_operands(tokens: &Tokens, item: &Item<'_>) -> bool {
    let Some((name, body)) = item.name_at.zip(item.body) else { return false };
    let lacks = |range, word| tokens.find(range, word).is_none();
    let is_writable = |it: Range<usize>| {
        lacks(it.clone(), "const") && !(lacks(it.clone(), "&") && lacks(it, "*"))
    };
    // A constructor's object is a new one.
    let is_method = item.class.is_some() && item.kind == Kind::Function;
    let has_object = is_method && !item.has("static") && lacks(name..body, "const");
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
            if is_step(tokens, end) || is_step(tokens, start - 2) && tokens.at(end) != "[" {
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
             struct Vector {{ Vector(float a) {{ x = a; }} float size() {{ return abs(x); }} float x; }};
             float abs(float);
             float get(float* a, int i) {{ int at = 2 * i; if (at >= 0) return a[at]; return 0; }}
             int twice(int& at) {{ return 2 * next(at); }}
             int add(int* at) {{ return __atomic_fetch_add(at, 1, 0); }}
             int set(int& at) {{ if (at) return 0; else at = 1; return 1; }}
             int mix(int& at) {{ return at ^= 5; }}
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
            "f(twice(a), twice(a))",
            "f(add(p), add(p))",
            "f(set(a), set(a))",
            "f(mix(a), mix(a))",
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
            "f(Vector(0), Vector(0))",
            "f(v.size(), -v.size())",
            "f(get(a, i), -get(a, i))",
        ] {
            assert!(!is_found(call), "{call}");
        }
    }
}
