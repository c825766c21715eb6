//! The runtime's modules point one way: each names only those that the manual lists before it.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};

const ROOT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../..");

/// The names in the first column of the manual's table of modules, from the lowest.
fn layers() -> Vec<String> {
    let page = fs::read_to_string(Path::new(ROOT).join("docs/architecture.md")).unwrap();
    let rows = page.lines().skip_while(|line| !line.starts_with("| Module |")).skip(2);
    let cells = rows.map_while(|row| row.split('|').nth(1));
    cells.flat_map(|cell| cell.split('`').skip(1).step_by(2)).map(String::from).collect()
}

fn sources(path: &Path) -> Vec<PathBuf> {
    match fs::read_dir(path) {
        Ok(entries) => entries.flat_map(|entry| sources(&entry.unwrap().path())).collect(),
        Err(_) => {
            path.extension().filter(|&it| it == "rs").map(|_| path.into()).into_iter().collect()
        }
    }
}

fn without_comments(text: &str) -> String {
    text.lines().filter(|line| !line.trim_start().starts_with("//")).collect::<Vec<_>>().join("\n")
}

fn first_word(text: &str) -> &str {
    text.trim_start().split(|it: char| !it.is_alphanumeric() && it != '_').next().unwrap()
}

/// The first segment of each path that a text starts with: one, or those of a list in braces.
fn heads(text: &str) -> Vec<&str> {
    let Some(list) = text.strip_prefix('{') else { return vec![first_word(text)] };
    let (mut heads, mut depth) = (vec![first_word(list)], 0);
    for (at, character) in list.char_indices() {
        match character {
            '{' => depth += 1,
            '}' if depth == 0 => break,
            '}' => depth -= 1,
            ',' if depth == 0 => heads.push(first_word(&list[at + 1..])),
            _ => {}
        }
    }
    heads
}

/// The module behind each name that the crate's root re-exports.
fn homes(root: &str) -> BTreeMap<&str, &str> {
    let paths = root.split("use crate::").skip(1);
    let each = paths.filter_map(|path| {
        let module = first_word(path);
        let names = heads(path[module.len()..].strip_prefix("::")?);
        Some(names.into_iter().filter(|name| !name.is_empty()).map(move |name| (name, module)))
    });
    each.flatten().collect()
}

/// The modules that some code names from the crate's root, which `prefix` leads to.
fn named<'a>(code: &'a str, prefix: &'a str, homes: &BTreeMap<&str, &'a str>) -> Vec<&'a str> {
    let names = code.split(prefix).skip(1).flat_map(heads);
    names.map(|name| homes.get(name).copied().unwrap_or(name)).collect()
}

#[test]
fn no_module_of_the_runtime_names_one_above_it() {
    let (layers, folder) = (layers(), Path::new(ROOT).join("crates/runtime/src"));
    let root = without_comments(&fs::read_to_string(folder.join("lib.rs")).unwrap());
    let (homes, rank) = (homes(&root), |name: &str| layers.iter().position(|it| it == name));
    let mut faults = Vec::new();
    for file in sources(&folder).iter().filter(|file| !file.ends_with("lib.rs")) {
        let path = file.strip_prefix(&folder).unwrap();
        let own = rank(first_word(path.to_str().unwrap()));
        assert!(own.is_some(), "the manual does not list the module of {path:?}");
        let code = without_comments(&fs::read_to_string(file).unwrap());
        // A unit test's own `super` is one level further down.
        let product = code.split("#[cfg(test)]").next().unwrap();
        let climb = "super::".repeat(path.iter().count() - usize::from(path.ends_with("mod.rs")));
        let used = [named(&code, "crate::", &homes), named(product, &climb, &homes)].concat();
        faults.extend(used.iter().filter(|it| rank(it) > own).map(|it| format!("{path:?}: {it}")));
    }
    assert!(faults.is_empty(), "these point up: {faults:#?}");
}

#[test]
fn each_folder_has_the_methods_of_a_stream_in_one_file() {
    let mut files = sources(&Path::new(ROOT).join("crates/runtime/src"));
    files.retain(|file| fs::read_to_string(file).unwrap().contains("\nimpl Stream {"));
    let folders: BTreeSet<_> = files.iter().map(|file| file.parent()).collect();
    assert_eq!(folders.len(), files.len(), "{files:#?}");
}

#[test]
fn a_module_is_found_in_a_list_and_behind_a_reexport() {
    let homes = homes("pub use crate::stream::{Event, Stream}; pub use crate::device::Device;");
    let code = "use crate::{Stream, memory::{A, B}, cpu}; fn f() { crate::Device::g() }";
    assert_eq!(named(code, "crate::", &homes), ["stream", "memory", "cpu", "device"]);
}
