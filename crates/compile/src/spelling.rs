//! One spelling for the many that a name has in C++, as far as no declaration is needed to tell.

use std::iter;
use std::mem::{replace, take};

use crate::lexer::{is_word, token_length};

/// The standard names of integers, on a 64-bit Linux.
const ALIASES: [(&str, &str); 12] = [
    ("int8_t", "signed char"),
    ("int16_t", "short"),
    ("int32_t", "int"),
    ("int64_t", "long"),
    ("intptr_t", "long"),
    ("ptrdiff_t", "long"),
    ("uint8_t", "unsigned char"),
    ("uint16_t", "unsigned short"),
    ("uint32_t", "unsigned"),
    ("uint64_t", "unsigned long"),
    ("uintptr_t", "unsigned long"),
    ("size_t", "unsigned long"),
];

/// A type, a number or a name, as far as it has been read.
#[derive(Default)]
struct Term<'a> {
    is_parameter: bool,
    qualifiers: Vec<&'a str>,
    /// The keywords of an arithmetic type, which come in any order.
    keywords: Vec<&'a str>,
    name: String,
    /// From the first `*` or `&` on.
    declarator: Vec<&'a str>,
}

impl<'a> Term<'a> {
    fn is_empty(&self) -> bool {
        self.name.is_empty() && self.keywords.is_empty()
    }

    fn push(&mut self, token: &'a str) {
        match token {
            "struct" | "class" | "enum" | "__restrict" | "__restrict__" | "__grid_constant__" => {}
            // C++ does not reserve the word, but the demangler writes it after a `*`.
            "restrict" if !self.declarator.is_empty() => {}
            "const" | "volatile" if self.declarator.is_empty() => self.qualifiers.push(token),
            "const" | "volatile" | "*" | "&" => self.declarator.push(token),
            "signed" | "unsigned" | "char" | "short" | "int" | "long" | "double" | "__int128" => {
                self.keywords.push(token)
            }
            "::" if self.name.is_empty() => {}
            // A parameter's own name.
            _ if self.is_parameter
                && is_word(token)
                && !(self.is_empty() || self.name.ends_with("::")) => {}
            _ if token.starts_with(|it: char| it.is_ascii_digit()) => {
                self.name += token.trim_end_matches(['u', 'U', 'l', 'L'])
            }
            _ => self.name += token,
        }
    }

    /// Gives its spelling, and makes way for the next term of the same list.
    fn finish(&mut self) -> String {
        let Self { is_parameter, mut qualifiers, mut keywords, mut name, mut declarator } =
            take(self);
        self.is_parameter = is_parameter;
        let unscoped = name.trim_start_matches("cuda::").trim_start_matches("std::");
        if let Some((_, meaning)) = ALIASES.iter().find(|alias| alias.0 == unscoped) {
            (name, keywords) = (String::new(), meaning.split(' ').collect());
        }
        if !keywords.is_empty() && !keywords.contains(&"char") {
            keywords.retain(|it| !matches!(*it, "signed" | "int"));
            keywords.push("int");
        }
        // Whether a parameter itself is `const` is no part of a function's type.
        if is_parameter {
            let outermost = if declarator.is_empty() { &mut qualifiers } else { &mut declarator };
            while outermost.pop_if(|it| is_word(it)).is_some() {}
            if name == "void" && declarator.is_empty() {
                name.clear();
            }
        }
        keywords.sort_unstable();
        qualifiers.sort_unstable();
        [keywords, vec![&name], qualifiers, declarator].concat().join(" ")
    }
}

/// The same text for `k<4>(const size_t* x)` and `k<(unsigned int)4>(unsigned long const*)`. It is
/// only for comparing.
pub fn canonical(mut text: &str) -> String {
    let tokens = iter::from_fn(|| {
        text = text.trim_start();
        let token;
        (token, text) = text.split_at((!text.is_empty()).then(|| token_length(text, &["::"]))?);
        Some(token)
    });
    // Each list that is open, with the term that it belongs to.
    let (mut term, mut open) = (Term::default(), Vec::<(Term<'_>, String)>::new());
    for token in tokens {
        match token {
            "<" | "(" => {
                let inner = Term { is_parameter: token == "(", ..Term::default() };
                open.push((replace(&mut term, inner), token.into()));
            }
            "," if let Some((_, list)) = open.last_mut() => *list += &(term.finish() + token),
            ">" | ")" if let Some((outer, list)) = open.pop() => {
                let may_be_type = is_word(&term.name) || !term.keywords.is_empty();
                let list = list + &term.finish() + token;
                term = outer;
                // Words that come first in parentheses are a cast, or the unnamed namespace.
                if !(term.is_empty() && may_be_type) {
                    term.name += &list;
                }
            }
            _ => term.push(token),
        }
    }
    open.into_iter().map(|(mut outer, list)| outer.finish() + &list).collect::<String>()
        + &term.finish()
}

#[cfg(test)]
mod tests {
    use super::canonical;

    #[test]
    fn names_are_equal_only_if_they_mean_the_same() {
        let groups: &[&[&str]] = &[
            &["k", "::k"],
            &["k<4>", "k<4u>", "k<(unsigned long)4>"],
            &["k<-4>", "k<(long)-4>"],
            &["k<(8)-4>"],
            &["k<(2)>"],
            &["k<>"],
            &["restrict"],
            &["restrict<float>"],
            &["restrict<double>"],
            &["k(float**)", "k(float* restrict*)"],
            &["k<int>", "k<signed>", "k<std::int32_t>"],
            &["k<unsigned>", "k<int unsigned>", "k<uint32_t>"],
            &["k<long>", "k<long int>"],
            &["k<long long>"],
            &["k<long double>"],
            &["k<double>"],
            &["k<char>"],
            &["k<signed char>", "k<int8_t>"],
            &["k<const n::Q<int>>", "k<n::Q<int> const>"],
            &["k<n::Q<const int>>"],
            &["k<n::Q<int>>", "k<(anonymous namespace)::n::Q<int> >"],
            &["k()", "k(void)"],
            &["k(void*)"],
            &["k(float*, size_t)", "k(float* const __restrict__ x, const unsigned long n)"],
            &["k(const float*, size_t)", "k(float const*, unsigned long)"],
            &["k(n::P)", "k(const struct n::P p)"],
            &["k(n::R)"],
            &["k(n::P"],
        ];
        let all = || (0..).zip(groups).flat_map(|(at, group)| group.iter().map(move |it| (at, it)));
        for ((group, one), (other_group, other)) in all().flat_map(|a| all().map(move |b| (a, b))) {
            assert_eq!(canonical(one) == canonical(other), group == other_group, "{one}, {other}");
        }
    }
}
