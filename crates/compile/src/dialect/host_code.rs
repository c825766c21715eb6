//! Tells the declarations that belong to a program's host side.

use std::collections::HashMap;

use super::library;
use crate::syntax::macros::Macros;
use crate::syntax::mentions::Words;
use crate::syntax::{Item, Kind};

/// Words that only host code has.
const HOST: [&str; 15] = [
    "<<<",
    "cout",
    "cerr",
    "cin",
    "ostream",
    "ofstream",
    "ifstream",
    "FILE",
    "stderr",
    "stdout",
    "throw",
    "try",
    "thrust",
    "torch",
    "hipLaunchKernelGGL",
];
/// Functions and templates that only host code has.
const HOST_CALLS: &str = "exit fprintf sprintf snprintf fopen puts getenv atoi atof rand srand \
    gettimeofday calloc realloc strcmp vector unordered_map unique_ptr shared_ptr mt19937";
/// More of them, whose names mean that only after `std::`.
const STANDARD: &str = "string map set list deque function mutex thread chrono stringstream";
/// The stems of the names of the host's APIs, which a capital follows.
const HOST_APIS: [&str; 10] =
    ["cuda", "hip", "cublas", "cudnn", "cufft", "cusparse", "cusolver", "nccl", "nvtx", "MPI_"];

/// For each item, whether it uses the host's libraries, or uses an item that does.
pub fn host_code<'a>(items: &[Item<'a>], macros: &Macros<'a>, declared: &Words<'a>) -> Vec<bool> {
    let members = items.iter().filter(|item| item.class.is_some());
    let members: Words<'_> = members.flat_map(|item| &item.names).copied().collect();
    let is_foreign = |word: &str| !declared.contains(word) && !macros.has(word);
    let calls = HOST_CALLS.split(' ').filter(|it| is_foreign(it) && !members.contains(it));
    let calls: Words<'_> = calls.collect();
    let uses_host = |item: &Item<'_>| {
        item.mentions.all.iter().any(|word| is_host_word(word) && is_foreign(word))
            || !item.mentions.called.is_disjoint(&calls)
            || (item.mentions.all.contains("std")
                && STANDARD.split(' ').any(|name| item.mentions.called.contains(name)))
            || (item.names == ["main"] && item.body.is_some())
    };
    let is_marked = |item: &Item<'_>| item.has("__host__") && item.kind != Kind::Variable;
    let mut is_host: Vec<_> =
        items.iter().map(|it| may_be_host(it) && (uses_host(it) || is_marked(it))).collect();
    if !items.iter().any(|it| may_be_host(it) && uses_host(it)) {
        return is_host;
    }
    // The file is for nvcc or hipcc, so its kernels cannot reach a plain variable.
    for (item, is_host) in items.iter().zip(&mut is_host) {
        *is_host |= item.kind == Kind::Variable && may_be_host(item) && !item.has("const");
    }
    spread(items, &mut is_host);
    is_host
}

/// Marks the items that use a name which only host code defines, and those that use them.
fn spread(items: &[Item<'_>], is_host: &mut [bool]) {
    let defines = |item: &Item<'_>| {
        item.body.is_some() || item.kind != Kind::Function || item.is_device_code()
    };
    let variables = items.iter().filter(|item| item.kind == Kind::Variable);
    let variables: Words<'_> = variables.flat_map(|item| &item.names).copied().collect();
    // For each name, how many of its definitions are not yet known to be host code.
    let (mut others, mut users) = (HashMap::<_, usize>::new(), HashMap::<_, Vec<_>>::new());
    for (index, item) in items.iter().enumerate() {
        item.names
            .iter()
            .filter(|_| defines(item))
            .for_each(|&name| *others.entry(name).or_default() += 1);
        // A declaration's words may be names of its parameters.
        let has_code = item.body.is_some() || item.kind == Kind::Variable;
        let used = item.mentions.free.intersection(&variables).filter(|_| has_code);
        let used = used.chain(&item.mentions.called).filter(|_| may_be_host(item));
        used.for_each(|&name| users.entry(name).or_default().push(index));
    }
    let mut pending = Vec::from_iter((0..items.len()).filter(|&index| is_host[index]));
    while let Some(index) = pending.pop() {
        for name in items[index].names.iter().filter(|_| defines(&items[index])) {
            let left = others.entry(name).or_insert(1);
            *left -= 1;
            if *left == 0 && *name != "operator" && !library::has(name) {
                let users = users.remove(name).into_iter().flatten();
                pending.extend(users.filter(|&user| !std::mem::replace(&mut is_host[user], true)));
            }
        }
    }
}

fn may_be_host(item: &Item<'_>) -> bool {
    !(matches!(item.kind, Kind::Fixed | Kind::Type)
        || item.is_device_code()
        || item.is_virtual()
        || item.has("constexpr"))
}

fn is_host_word(word: &str) -> bool {
    let mut tails = HOST_APIS.iter().filter_map(|stem| word.strip_prefix(stem));
    HOST.contains(&word)
        || (tails.any(|tail| tail.starts_with(|first: char| first.is_ascii_uppercase()))
            && !library::has(word))
}
