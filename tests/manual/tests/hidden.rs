//! What programs must not call is private, sealed or unsafe. Hiding it would leave it callable.

use std::path::Path;

fn assert_hides_nothing(path: &Path) -> usize {
    if path.is_dir() {
        return path.read_dir().unwrap().map(|it| assert_hides_nothing(&it.unwrap().path())).sum();
    }
    let is_source = path.extension().is_some_and(|ending| ending == "rs");
    let hides = is_source && std::fs::read_to_string(path).unwrap().contains("doc(hidden)");
    assert!(!hides, "{} hides an item", path.display());
    usize::from(is_source)
}

#[test]
fn no_crate_hides_an_item_from_its_docs() {
    let crates = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../crates").read_dir().unwrap();
    let files: usize = crates.map(|it| assert_hides_nothing(&it.unwrap().path().join("src"))).sum();
    assert!(files > 100);
}
