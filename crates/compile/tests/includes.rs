//! Each project must get the headers that a preprocessor would find on disk.

use std::os::unix::fs::symlink;
use std::path::Path;
use std::{env, fs};

use offhand_compile::Source;
use offhand_core::Result;
use tempfile::TempDir;

fn project(files: &[(&str, &str)]) -> TempDir {
    let root = tempfile::Builder::new().prefix("with space").tempdir().unwrap();
    for (name, text) in files {
        let path = root.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text).unwrap();
    }
    root
}

fn read(root: &Path, value: i32) -> Source {
    Source::read(root.join("src/k.cu")).unwrap().define("EXPECTED", value)
}

fn compile(source: Source) -> Result<()> {
    source.compile_with(offhand_host::kernel::compiler()?, &["k"]).map(drop)
}

/// A source that compiles only if `B` is as expected.
fn source(head: &str) -> String {
    format!("{head}\n__global__ void k() {{ static_assert(B == EXPECTED, \"B\"); }}\n")
}

#[test]
fn has_include_looks_beside_its_own_file() {
    let header = "#define HAS(x) __has_include(x)\n#define NAME \"near.h\"\n\
        #define FOUND __has_include(\"near.h\")\n\
        #if __has_include(\"near.h\") && HAS(\"near.h\") && __has_include(NAME) && FOUND\n\
        #if !__has_include(<near.h>) && !__has_include(\"../../../tmp\")\n#define B 8\n#endif\n#endif";
    let main = source("#include \"lib/a.h\"");
    let root = project(&[("src/k.cu", &main), ("src/lib/a.h", header), ("src/lib/near.h", "")]);
    compile(read(root.path(), 8)).unwrap();
}

#[test]
fn a_macro_names_the_header_that_its_last_definition_gives() {
    let header = "#define TEXT(x) #x\n#define QUOTED(x) TEXT(x)\n\
        #ifndef SIZE\n#define SIZE small\n#endif\n\
        #ifdef ABOVE\n#define NAME \"../../config.h\"\n#else\n#define NAME QUOTED(SIZE.h)\n#endif\n\
        #include NAME\nstatic_assert(__LINE__ == 12, \"line\");";
    let root = project(&[
        ("src/k.cu", &source("#include \"lib/a.h\"")),
        ("src/lib/a.h", header),
        ("src/lib/small.h", "#define B 1\nint main() { std::cout << B; }"),
        ("src/lib/large.h", "#define B 2"),
        ("src/small.h", "#define B 666"),
        ("config.h", "#define B 3"),
    ]);
    compile(read(root.path(), 1)).unwrap();
    compile(read(root.path(), 2).define("SIZE", "large")).unwrap();
    compile(read(root.path(), 3).define("ABOVE", 1)).unwrap();
    let error = compile(read(root.path(), 1).define("SIZE", "absent")).unwrap_err();
    assert!(error.message().contains("absent.h"), "{error}");
}

#[test]
fn no_header_is_taken_from_the_temporary_folder() {
    let stray = tempfile::Builder::new().suffix(".h").tempfile().unwrap();
    let name = stray.path().file_name().unwrap().display();
    let root = project(&[("src/k.cu", &source(&format!("#include \"../{name}\"\n#define B 1")))]);
    let error = compile(read(root.path(), 1)).unwrap_err();
    assert!(error.message().contains("was not found"), "{error}");
}

#[test]
fn a_projects_own_header_wins_over_a_vendors_name_and_a_vendors_copy_does_not() {
    let root = project(&[
        (
            "src/k.cu",
            &source("#include \"device_types.h\"\n#include <vector_types.h>\n#include \"cuda.h\""),
        ),
        ("src/device_types.h", "#define A 8"),
        ("include/vector_types.h", "#define B A"),
        ("include/cuda.h", "/* Copyright NVIDIA Corporation */\n#error the toolkit's"),
    ]);
    compile(read(root.path(), 8).include(root.path().join("include"))).unwrap();
}

#[test]
fn a_link_looks_beside_itself_and_is_still_included_once() {
    let head = "#include \"x/once.h\"\n#include \"y/once.h\"\n\
        constexpr int B = 0\n#include \"x/a.h\"\n#include \"y/a.h\"\n+ sizeof(Once);";
    let root = project(&[
        ("src/k.cu", &source(head)),
        ("real/a.h", "#include \"c.h\""),
        ("real/once.h", "#pragma once\nstruct Once { char bytes[300]; };"),
        ("src/x/c.h", "+1"),
        ("src/y/c.h", "+20"),
    ]);
    for link in ["x/a.h", "y/a.h", "x/once.h", "y/once.h"] {
        symlink(format!("../../real/{}", &link[2..]), root.path().join("src").join(link)).unwrap();
    }
    compile(read(root.path(), 321)).unwrap();
}

#[test]
fn include_next_goes_on_from_its_own_folder() {
    let root = project(&[
        ("src/k.cu", &source("#include <a.h>")),
        ("first/a.h", "#include_next <a.h>\n#define B (A + 1)"),
        ("second/a.h", "#define A 40"),
    ]);
    let [first, second] = ["first", "second"].map(|name| root.path().join(name));
    compile(read(root.path(), 41).include(first).include(second)).unwrap();
}

#[test]
fn a_literal_in_latin_1_keeps_its_value() {
    let root = project(&[("src/k.cu", &source("#include \"old.h\""))]);
    fs::write(root.path().join("src/old.h"), b"#define B (unsigned char)'\xe9' // \xe9").unwrap();
    compile(read(root.path(), 233)).unwrap();
}

/// The only test here that depends on the working directory.
#[test]
fn a_relative_path_keeps_its_headers_when_the_directory_changes() {
    let main = source("#include \"near.h\"\n#include <far.h>");
    let root = project(&[
        ("src/k.cu", &main),
        ("src/near.h", "#define A 1"),
        ("lib/far.h", "#define B A"),
    ]);
    env::set_current_dir(root.path()).unwrap();
    let source = read(Path::new(""), 1).include("lib");
    env::set_current_dir("/").unwrap();
    compile(source).unwrap();
}
