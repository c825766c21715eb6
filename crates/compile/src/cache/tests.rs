use std::fs::{self, Permissions};
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::PathBuf;
use std::sync::atomic::{AtomicUsize, Ordering};

use offhand_core::{CompileRequest, Compiled, Compiler, ErrorKind, Result};
use proptest::prelude::*;
use tempfile::TempDir;

use super::Cache;

/// Like NVRTC, it does not say what it read. Each image holds the number of its run.
#[derive(Default)]
struct Counter {
    identity: &'static str,
    runs: AtomicUsize,
    meanwhile: Option<Box<dyn Fn() + Send + Sync>>,
}

impl Compiler for Counter {
    fn identity(&self) -> &str {
        self.identity
    }

    fn compile(&self, request: &CompileRequest<'_>) -> Result<Compiled> {
        self.meanwhile.iter().for_each(|act| act());
        let image = vec![self.runs.fetch_add(1, Ordering::Relaxed) as u8; 1000];
        Ok(Compiled {
            image,
            lowered_names: request.name_expressions.to_vec(),
            ..Compiled::default()
        })
    }
}

struct Project {
    root: TempDir,
    cache: Cache,
    compiler: Counter,
    options: Vec<String>,
}

fn request(source: &str) -> CompileRequest<'_> {
    CompileRequest { file_name: "k.cu", source, headers: &[], options: &[], name_expressions: &[] }
}

impl Project {
    fn new() -> Self {
        let root = TempDir::with_prefix("a project").unwrap();
        let cache = Cache { path: root.path().join("cache/offhand"), limit_bytes: 1 << 20 };
        let options = ["first", "second"].map(|it| format!("-I{}/{it}", root.path().display()));
        Self { root, cache, compiler: Counter::default(), options: options.into() }
    }

    fn write(&self, name: &str, text: &str) {
        let path = self.root.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text).unwrap();
    }

    fn runs(&self, request: &CompileRequest<'_>) -> bool {
        let before = self.compiler.runs.load(Ordering::Relaxed);
        let compiled = self.cache.compile(&self.compiler, request).unwrap();
        assert_eq!(compiled.lowered_names, request.name_expressions);
        assert_eq!(compiled.image, [compiled.image[0]; 1000]);
        self.compiler.runs.load(Ordering::Relaxed) > before
    }

    fn compiles(&self, source: &str) -> bool {
        self.runs(&CompileRequest { options: &self.options, ..request(source) })
    }

    /// Asserts that `source` is cached until `change`, and again after it.
    #[track_caller]
    fn notices(&self, source: &str, change: impl FnOnce()) {
        self.compiles(source);
        assert!(!self.compiles(source), "it was not cached");
        change();
        assert!(self.compiles(source), "the hit was stale");
        assert!(!self.compiles(source), "it was not cached again");
    }

    fn entries(&self) -> Vec<PathBuf> {
        fs::read_dir(&self.cache.path).unwrap().map(|entry| entry.unwrap().path()).collect()
    }
}

#[test]
fn every_part_of_a_request_and_the_compiler_is_in_the_key() {
    let mut project = Project::new();
    let (one, split) = (["-DAB".to_owned()], ["-DA".to_owned(), "B".to_owned()]);
    let requests = [
        request("a"),
        request("b"),
        CompileRequest { file_name: "other.cu", ..request("a") },
        CompileRequest { headers: &[("h", "1")], ..request("a") },
        CompileRequest { headers: &[("h", "2")], ..request("a") },
        CompileRequest { options: &one, ..request("a") },
        CompileRequest { options: &split, ..request("a") },
        CompileRequest { name_expressions: &split, ..request("a") },
    ];
    assert!(requests.iter().all(|request| project.runs(request)));
    assert!(!requests.iter().any(|request| project.runs(request)));
    project.compiler.identity = "newer";
    assert!(requests.iter().all(|request| project.runs(request)));
}

#[test]
fn edit_to_a_nested_header_is_noticed_however_the_directive_is_spelled() {
    for directive in [
        "#include \"../deep/b.h\"",
        "\u{feff} # include<deep/b.h>\r\n",
        "/* a */ #/* b\n */inc\\\r\nlude /* c */ <deep/b.h> // d",
        "#define B <deep/b.h>\n#define C B\n#include C",
        "#include FROM_OPTION",
    ] {
        let mut project = Project::new();
        project.options.push("-DFROM_OPTION=\"deep/b.h\"".into());
        project.write("second/lib/a.h", directive);
        project.write("second/deep/b.h", "#include \"../lib/a.h\"\n1");
        let edit = || project.write("second/deep/b.h", "#include \"../lib/a.h\"\n2");
        project.notices("#include <lib/a.h>", edit);
    }
}

#[test]
fn edit_to_a_header_that_an_option_of_nvrtc_brings_is_noticed() {
    for (option, source) in [
        ("--include-path=ROOT/third", "#include <a.h>"),
        ("--pre-include=ROOT/third/a.h", ""),
        ("-include=ROOT/third/a.h", ""),
    ] {
        let mut project = Project::new();
        project.options.push(option.replace("ROOT", project.root.path().to_str().unwrap()));
        project.write("third/a.h", "1");
        project.notices(source, || project.write("third/a.h", "2"));
    }
}

#[test]
fn header_that_starts_or_stops_shadowing_another_is_noticed() {
    let project = Project::new();
    project.write("second/lib/a.h", "#include \"b.h\"");
    project.write("second/b.h", "");
    let source = "#include <lib/a.h>";
    project.notices(source, || project.write("first/b.h", ""));
    project.notices(source, || project.write("second/lib/b.h", ""));
    project.notices(source, || project.write("first/lib/a.h", ""));
    project.notices(source, || fs::remove_dir_all(project.root.path().join("first")).unwrap());
}

#[test]
fn header_that_was_only_asked_about_is_noticed() {
    let project = Project::new();
    project.notices("#if __has_include (<a.h>)", || project.write("first/a.h", ""));
    let wrapped = "#define MY_HAS_INCLUDE(x) __has_include(x)\n#if MY_HAS_INCLUDE(\"b.h\")";
    project.notices(wrapped, || project.write("first/b.h", ""));
}

#[test]
fn rewritten_or_unrelated_files_leave_a_hit() {
    let project = Project::new();
    project.write("first/a.h", "// #include this first\n#ifdef EXTRA\n#include EXTRA\n#endif");
    assert!(project.compiles("#include <a.h>"));
    project.write("first/a.h", "// #include this first\n#ifdef EXTRA\n#include EXTRA\n#endif");
    project.write("first/b.h", "");
    assert!(!project.compiles("#include <a.h>"));
}

#[test]
fn source_whose_inputs_cannot_be_known_is_compiled_each_time() {
    let project = Project::new();
    for source in [
        "#define TEXT(x) #x\n#include TEXT(a.h)",
        "#define LIB lib\n#define A <LIB/a.h>\n#include A",
        "#define A B ## C\n#include A",
        "#define A A\n#include A",
        "#define HAS(x) __has_include(x)\n#if HAS(<a.h>)",
        "const char* built = __TIME__;",
    ] {
        assert!(project.compiles(source) && project.compiles(source), "{source}");
    }
}

#[test]
fn header_that_changes_during_compilation_is_not_vouched_for() {
    let mut project = Project::new();
    project.write("first/a.h", "old");
    let path = project.root.path().join("first/a.h");
    project.compiler.meanwhile = Some(Box::new(move || fs::write(&path, "new").unwrap()));
    project.compiles("#include <a.h>");
    assert_eq!(project.entries(), [] as [PathBuf; 0]);
}

#[test]
fn folder_and_entries_are_private() {
    let project = Project::new();
    project.compiles("a");
    let mode = |path: &PathBuf| fs::metadata(path).unwrap().mode() & 0o077;
    assert_eq!((mode(&project.cache.path), mode(&project.entries()[0])), (0, 0));
}

#[test]
fn what_others_can_write_is_neither_read_nor_written() {
    let project = Project::new();
    let allow = |path: &PathBuf, mode| fs::set_permissions(path, Permissions::from_mode(mode));
    project.notices("a", || allow(&project.entries()[0], 0o606).unwrap());
    allow(&project.cache.path, 0o770).unwrap();
    assert!(project.compiles("a") && project.compiles("b"));
    assert_eq!(project.entries().len(), 1);
}

#[test]
fn folder_of_another_user_is_not_trusted() {
    let mut project = Project::new();
    project.compiles("a");
    // Only root can give a folder away, and for anyone else the root folder is another's.
    if std::os::unix::fs::chown(&project.cache.path, Some(54321), None).is_err() {
        project.cache.path = "/".into();
    }
    assert!(super::Folder::open(&project.cache.path, 1).is_none());
}

#[test]
fn compilation_works_with_no_folder() {
    let project = Project::new();
    project.write("cache", "a file is in the way");
    assert!(project.compiles("a") && project.compiles("a"));
}

#[test]
fn entry_under_another_name_is_rebuilt() {
    let project = Project::new();
    project.compiles("a");
    let other = project.entries().remove(0);
    project.notices("b", || {
        let own = project.entries().into_iter().find(|path| *path != other).unwrap();
        fs::copy(&other, own).unwrap();
    });
}

#[test]
fn least_recently_used_entries_go_and_other_files_stay() {
    let mut project = Project::new();
    project.cache.limit_bytes = 3500;
    project.compiles("a");
    project.write("cache/offhand/notes", &"mine".repeat(1000));
    let compiled = ["b", "c", "a", "d", "a", "c", "b"].map(|source| project.compiles(source));
    assert_eq!(compiled, [true, true, false, true, false, false, true]);
    assert_eq!(project.entries().len(), 4);
    assert!(project.cache.path.join("notes").exists());
}

#[test]
fn concurrent_writers_and_evictions_never_show_half_an_entry() {
    let mut project = Project::new();
    project.cache.limit_bytes = 3500;
    let work = || {
        for round in 0..100 {
            let names = [format!("k{}", round % 5)];
            project.runs(&CompileRequest { name_expressions: &names, ..request("a") });
        }
    };
    std::thread::scope(|scope| (0..4).for_each(|_| _ = scope.spawn(work)));
    assert!(project.entries().len() <= 3);
}

#[test]
fn variables_move_size_or_turn_off_the_cache() {
    let with = |set: &[(&str, &str)]| {
        Cache::configured(|name| set.iter().find(|it| it.0 == name).map(|it| it.1.into()))
    };
    let at = |path: &str, mib: u64| Some(Cache { path: path.into(), limit_bytes: mib << 20 });
    let home = ("HOME", "/h");
    assert_eq!(with(&[]).unwrap(), None);
    assert_eq!(with(&[home, ("XDG_CACHE_HOME", "x")]).unwrap(), at("/h/.cache/offhand", 256));
    assert_eq!(with(&[home, ("XDG_CACHE_HOME", "/x")]).unwrap(), at("/x/offhand", 256));
    assert_eq!(with(&[("OFFHAND_CACHE", "/y"), ("OFFHAND_CACHE_MIB", "7")]).unwrap(), at("/y", 7));
    assert_eq!(with(&[home, ("OFFHAND_CACHE", "off")]).unwrap(), None);
    let error = with(&[home, ("OFFHAND_CACHE_MIB", "1G")]).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::InvalidArgument);
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 48,
        rng_seed: proptest::test_runner::RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn damaged_entry_is_rebuilt(at: prop::sample::Index, flip in 1u8.., cut: bool) {
        let project = Project::new();
        project.notices("a", || {
            let path = project.entries().remove(0);
            let mut bytes = fs::read(&path).unwrap();
            let at = at.index(bytes.len());
            if cut { bytes.truncate(at) } else { bytes[at] ^= flip }
            fs::write(path, bytes).unwrap();
        });
    }
}
