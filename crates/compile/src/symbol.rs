//! From the symbols of an image back to names in C++.

use cpp_demangle::{DemangleOptions, Symbol};

use crate::signature::split_parameters;
use crate::spelling::canonical;

/// The scopes that compilers put around `static` and unnamed things.
const HIDDEN_SCOPES: [&str; 3] = ["_INTERNAL_", "_GLOBAL__N_", "(anonymous namespace)"];

/// What a user calls a kernel or a variable: `blas::scale<float>` for `_ZN4blas5scaleIfEEvPT_`.
pub fn plain(symbol: &str) -> String {
    demangled(symbol, DemangleOptions::new().no_params())
}

/// The plain name, with a kernel's parameters if `name` has some and the symbol tells them.
pub fn in_form_of(symbol: &str, name: &str) -> String {
    match split_parameters(name).1 {
        "" => plain(symbol),
        _ => demangled(symbol, DemangleOptions::new()),
    }
}

fn demangled(symbol: &str, options: DemangleOptions) -> String {
    let options = options.no_return_type();
    let parsed = symbol.starts_with("_Z").then(|| Symbol::new(symbol).ok()).flatten();
    let Some(name) = parsed.and_then(|parsed| parsed.demangle_with_options(&options).ok()) else {
        return symbol.into();
    };
    let is_shown = |scope: &&str| !HIDDEN_SCOPES.iter().any(|hidden| scope.starts_with(hidden));
    Vec::from_iter(name.split("::").filter(is_shown)).join("::")
}

/// Whether `name` is the symbol itself or a spelling of its plain name, which parameters may follow.
pub fn goes_by(symbol: &str, name: &str) -> bool {
    symbol == name || canonical(&in_form_of(symbol, name)) == canonical(name)
}

#[test]
fn each_compilers_spelling_of_internal_linkage_gives_the_same_name() {
    for symbol in [
        "_ZN1n5innerE",
        "_ZN1nL5innerE",
        "_ZN32_INTERNAL_00000000_4_k_cu_seeded1n5innerE",
        "_ZN12_GLOBAL__N_11n5innerE",
    ] {
        assert_eq!(plain(symbol), "n::inner");
    }
    assert_eq!(plain("f"), "f");
    assert!(goes_by("_ZN4blas5scaleIfLi4EEEvPT_", "blas::scale<float,4>"));
}
