//! How `run` reads and writes files.

use std::fs::{self, Permissions};
use std::os::unix::fs::{PermissionsExt, symlink};
use std::process::Stdio;

use crate::folder::{Folder, on_each_device, stdout};

const SAXPY: &str = "\u{feff}__global__ void saxpy(float a, const float* x, float* y, int n) {\r
    assert(a != 13);\r
    for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < n; i += gridDim.x * blockDim.x)\r
        y[i] += a * x[i];\r
}\r
__global__ void two(int* a, int* b) { *a += 1; *b += 2; }";
const RUN: &str = "saxpy --grid 2 --block 4";

fn with_x(folder: &Folder) {
    folder.save("x.npy", "<f4", "(2, 3)", &[1f32, 2.0, 3.0, 4.0, 5.0, 6.0]);
}

fn on_host() -> Folder {
    let folder = Folder::new(SAXPY, "host:0");
    with_x(&folder);
    folder
}

#[test]
fn results_are_saved_and_the_time_is_printed() {
    on_each_device(SAXPY, |folder| {
        with_x(folder);
        let printed = folder.run(&format!("{RUN} -2 in:x.npy out:y.npy:3x2 5"));
        assert!(printed.starts_with(&format!("saxpy on {}: ", folder.device)), "{printed}");
        let has_form = printed.contains("s (") && printed.contains(" form, ");
        assert!(
            if folder.device.starts_with("host") { has_form } else { printed.ends_with("s\n") },
            "{printed}"
        );
        let y = folder.load::<f32>("y.npy", "<f4", &[3, 2]);
        assert_eq!(y, [-2.0, -4.0, -6.0, -8.0, -10.0, 0.0]);

        folder.run("saxpy -1e-0 in:x.npy inout:y.npy:z.npy 6 --grid 1,1,1 --block 3,1");
        let z = folder.load::<f32>("z.npy", "<f4", &[3, 2]);
        assert_eq!(z, [-3.0, -6.0, -9.0, -12.0, -15.0, -6.0]);
        assert_eq!(folder.load::<f32>("y.npy", "<f4", &[3, 2]), y);
    });
}

#[test]
fn any_order_and_rank_is_read() {
    on_each_device(SAXPY, |folder| {
        let header = "'descr': '>f4', 'fortran_order': True, 'shape': (2, 3)";
        folder.save_with("f.npy", header, &[1f32, 4.0, 2.0, 5.0, 3.0, 6.0].map(f32::to_be_bytes));
        folder.run(&format!("{RUN} 1 in:f.npy inout:f.npy:c.npy 6"));
        assert_eq!(folder.load::<f32>("c.npy", "<f4", &[2, 3]), [2.0, 4.0, 6.0, 8.0, 10.0, 12.0]);

        folder.save("one.npy", "<f4", "()", &[3f32]);
        folder.run(&format!("{RUN} in:one.npy in:one.npy out:y.npy:scalar 1"));
        assert_eq!(folder.load::<f32>("y.npy", "<f4", &[]), [9.0]);

        folder.save::<f32>("none.npy", ">f4", "(0, 5)", &[]);
        folder.run(&format!("{RUN} 1 null inout:none.npy:y.npy 0"));
        assert!(folder.load::<f32>("y.npy", "<f4", &[0, 5]).is_empty());
    });
}

#[test]
fn an_array_of_several_pieces_is_exact() {
    on_each_device(SAXPY, |folder| {
        let x: Vec<_> = (0..(4 << 20) + 3).map(|index| index as f32).collect();
        folder.save("x.npy", "<f4", "(4194307,)", &x);
        folder.run("saxpy --grid 1 --block 1 1 in:x.npy out:y.npy:4194307 4194307");
        assert!(folder.load::<f32>("y.npy", "<f4", &[4_194_307]) == x);
    });
}

#[test]
fn an_output_may_replace_an_input() {
    on_each_device(SAXPY, |folder| {
        with_x(folder);
        folder.run(&format!("{RUN} 1 in:x.npy inout:x.npy:x.npy 6"));
        folder.run(&format!("{RUN} 5 in:x.npy out:x.npy:2 2"));
        assert_eq!(folder.load::<f32>("x.npy", "<f4", &[2]), [10.0, 20.0]);
    });
}

#[test]
fn a_kernel_that_writes_an_input_leaves_its_file_alone() {
    let folder = on_host();
    let before = fs::read(folder.path("x.npy")).unwrap();
    folder.run(&format!("{RUN} 1 in:x.npy in:x.npy 6"));
    assert_eq!(fs::read(folder.path("x.npy")).unwrap(), before);
}

#[test]
fn names_may_hold_spaces_and_colons() {
    let folder = on_host();
    folder.save("at 12:30.npy", "<f4", "(1,)", &[2f32]);
    folder.run(&format!("{RUN} 1 in:at~12:30.npy inout:at~12:30.npy:a:b.npy:c 1"));
    folder.run(&format!("{RUN} 2 in:a:b.npy:c out:12:30:1 1"));
    assert_eq!(folder.load::<f32>("12:30", "<f4", &[1]), [8.0]);
}

#[test]
fn links_and_permissions_survive_and_pipes_work() {
    let folder = on_host();
    symlink("target.npy", folder.path("link.npy")).unwrap();
    folder.run(&format!("{RUN} 1 in:x.npy out:link.npy:1 1"));
    let mode = |name| folder.path(name).metadata().unwrap().permissions().mode() & 0o777;
    assert_eq!(mode("target.npy"), mode("x.npy"));
    fs::set_permissions(folder.path("target.npy"), Permissions::from_mode(0o640)).unwrap();

    let mut command = folder.command(&format!("{RUN} 7 in:/dev/stdin out:link.npy:1 1"));
    let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    let mut x = fs::File::open(folder.path("x.npy")).unwrap();
    std::io::copy(&mut x, &mut child.stdin.take().unwrap()).unwrap();
    stdout(child.wait_with_output().unwrap());
    assert_eq!(folder.load::<f32>("target.npy", "<f4", &[1]), [7.0]);
    assert!(folder.path("link.npy").is_symlink() && mode("target.npy") == 0o640);

    let piped = folder.command(&format!("{RUN} 1 in:x.npy out:/dev/stdout:1 1")).output().unwrap();
    assert!(piped.stdout.starts_with(b"\x93NUMPY"), "{piped:?}");
}

#[test]
fn a_bad_file_is_named_with_its_fault() {
    let folder = on_host();
    folder.save("short.npy", "<f4", "(3,)", &[1f32, 2.0]);
    folder.save("double.npy", "<f8", "(1,)", &[1f64]);
    folder.save::<u8>("vast.npy", "<f4", "(4294967296, 4294967296)", &[]);
    folder.save::<u8>("objects.npy", "|O", "(1,)", &[]);
    fs::write(folder.path("cut.npy"), &fs::read(folder.path("x.npy")).unwrap()[..40]).unwrap();
    fs::write(folder.path("empty.npy"), "").unwrap();
    for (name, fault) in [
        ("short.npy", "truncated"),
        ("cut.npy", "truncated"),
        ("double.npy", "holds float64, not float32"),
        ("vast.npy", "too large"),
        ("objects.npy", "Python objects"),
        ("empty.npy", "is empty"),
        ("k.cu", "not a .npy file"),
        ("absent.npy", "No such file"),
    ] {
        folder.refuses(&format!("{RUN} 1 in:{name} out:y.npy:1 1"), &[name, fault]);
    }
}

#[test]
fn a_bad_output_is_refused() {
    let folder = on_host();
    for (argument, fault) in [
        ("out:y.npy", "lacks a file or a shape"),
        ("out:y.npy:4y5", "\"4y5\" is not a shape"),
        ("out:y.npy:4:float", "none of bool"),
        ("out:y.npy:4:int32", "holds int32, not float32"),
        ("out:y.npy:4294967296x4294967296", "too large"),
        ("out:.:4", "is a folder"),
        ("out:absent/y.npy:4", "its folder"),
        ("inout:x.npy", "lacks a second file"),
        ("x.npy", "a pointer takes in:"),
    ] {
        folder.refuses(&format!("{RUN} 1 in:x.npy {argument} 1"), &[fault]);
    }
    folder.refuses(&format!("{RUN} 1 out:y.npy:1 null 0"), &["cannot write through it"]);
    folder.refuses("two --grid 1 --block 1 out:y.npy:1 out:./y.npy:1", &["two arguments"]);
}

#[test]
fn a_failed_run_leaves_outputs_as_they_were() {
    on_each_device(SAXPY, |folder| {
        with_x(folder);
        fs::write(folder.path("y.npy"), "old").unwrap();
        folder.refuses(&format!("{RUN} 13 in:x.npy out:y.npy:6 6"), &["error"]);
        folder.refuses("saxpy --grid 1 --block 2000 1 in:x.npy out:y.npy:6 6", &["2000 threads"]);
        folder.refuses("two --grid 1 --block 1 out:y.npy:1 out:/dev/full:1", &["No space"]);
        assert_eq!(fs::read(folder.path("y.npy")).unwrap(), b"old");
    });
}

#[test]
fn the_status_is_the_same_when_nobody_reads_the_output() {
    let folder = on_host();
    for (count, status) in [(6, 0), (7, 1)] {
        let (_, unread) = std::io::pipe().unwrap();
        let mut command =
            folder.command(&format!("{RUN} --check 2 in:x.npy out:y.npy:{count} {count}"));
        command.stdout(unread.try_clone().unwrap()).stderr(unread);
        assert_eq!(command.status().unwrap().code(), Some(status));
    }
}

#[test]
fn check_finds_one_element_too_many() {
    let folder = on_host();
    let good = folder.command(&format!("{RUN} --check 1 in:x.npy out:y.npy:6 6")).output().unwrap();
    let notes = String::from_utf8_lossy(&good.stderr);
    // The plain form also says what it cannot check.
    let is_plain = String::from_utf8_lossy(&good.stdout).contains("plain form");
    assert!(
        good.status.success() && notes.lines().count() == 1 + usize::from(is_plain),
        "{good:?}"
    );
    assert!(notes.contains("OFFHAND_CHECK_SEED="), "{notes}");
    folder.refuses(&format!("{RUN} --check 2 in:x.npy out:y.npy:7 7"), &["saxpy", "read"]);
    folder.refuses(&format!("{RUN} --check 2 in:x.npy inout:x.npy:y.npy 7"), &["saxpy"]);
    assert_eq!(folder.load::<f32>("y.npy", "<f4", &[6]), [1.0, 2.0, 3.0, 4.0, 5.0, 6.0]);
    Folder::new(SAXPY, "cuda").refuses(&format!("{RUN} --check"), &["runs on the host"]);
}

#[test]
fn a_crash_on_the_host_is_explained() {
    on_host().refuses(&format!("{RUN} 1 null out:y.npy:6 6"), &["not its own", "--check"]);
}

#[test]
fn an_access_beside_an_array_on_the_host_names_it_and_saves_nothing() {
    let source = "__global__ void k(float* x, float* y, int from, int to) { y[to] = x[from] + 1; }";
    let folder = Folder::new(source, "host");
    folder.save("small.npy", "<f4", "(10,)", &[0f32; 10]);
    folder.save("large.npy", "<f4", "(70000,)", &[0f32; 70_000]);
    let run = |x: &str, from: i32, to: i32| {
        format!("k --grid 1 --block 1 in:{x}.npy out:y.npy:10 {from} {to}")
    };
    for to in [10, 16, 100_000] {
        folder.refuses(
            &run("small", 0, to),
            &["past the end of argument 1, out:y.npy:10", "40 bytes"],
        );
    }
    for to in [-1, -100_000] {
        folder.refuses(&run("small", 0, to), &["before the start of argument 1"]);
    }
    folder.refuses(&run("small", 16, 0), &["past the end of argument 0, in:small.npy"]);
    folder.refuses(&run("large", 90_000, 0), &["past the end of argument 0, in:large.npy"]);
    folder.run(&run("large", 69_999, 9));
}

#[test]
fn a_division_by_zero_on_the_host_is_no_bare_signal() {
    let folder = Folder::new("__global__ void k(int* x) { x[0] = 7 / x[0]; }", "host");
    let output = folder.command("k --grid 1 --block 1 out:y.npy:1").output().unwrap();
    // As on a GPU, it may also give some value.
    let is_explained = String::from_utf8_lossy(&output.stderr).contains("by zero");
    assert_eq!(output.status.code(), Some(is_explained.into()), "{output:?}");
}

#[test]
fn an_interrupted_run_leaves_no_file() {
    use std::os::unix::process::ExitStatusExt;
    let folder = Folder::new("__global__ void k(int* x, int* y) {}", "host");
    assert!(
        std::process::Command::new("mkfifo").arg(folder.path("pipe")).status().unwrap().success()
    );
    let before = folder.names();
    // Nobody reads the pipe, so the run never gets to replace the other output.
    let mut child = folder.command("k --grid 1 --block 1 out:y.npy:1 out:pipe:1").spawn().unwrap();
    while folder.names() == before {
        assert_eq!(child.try_wait().unwrap(), None);
        std::thread::yield_now();
    }
    let id = child.id().to_string();
    assert!(
        std::process::Command::new("sh").args(["-c", "kill $0", &id]).status().unwrap().success()
    );
    assert_eq!((child.wait().unwrap().signal(), folder.names()), (Some(libc::SIGTERM), before));
}

#[test]
fn a_header_is_latin_1_before_version_3_and_its_length_is_checked() {
    let folder = Folder::new("__global__ void k(void* x) {}", "host");
    let text = b"{'descr': [('temp\xe9rature', '<f4')], 'fortran_order': False, 'shape': (), }\n";
    let file = [b"\x93NUMPY\x01\x00", &[text.len() as u8, 0][..], text, b"1234"].concat();
    fs::write(folder.path("x.npy"), file).unwrap();
    folder.run("k --grid 1 --block 1 inout:x.npy:y.npy");
    let saved = fs::read(folder.path("y.npy")).unwrap();
    assert!(saved[6] == 3 && String::from_utf8_lossy(&saved).contains("('température', '<f4')"));

    fs::write(folder.path("x.npy"), b"\x93NUMPY\x02\x00\xf0\xff\xff\xff{}").unwrap();
    folder.refuses("k --grid 1 --block 1 in:x.npy", &["truncated within its header"]);
}

#[test]
fn check_prints_json_with_nothing_else() {
    let source = "__global__ void put(float* y) {\n  printf(\"text\");\n  y[threadIdx.x] = 1;\n}";
    let folder = Folder::new(source, "host");
    let run = |threads: u32| {
        let line = format!("put --grid 1 --block {threads} --check --json out:y.npy:2");
        let output = folder.command(&line).output().unwrap();
        (output.status.code(), serde_json::from_slice::<serde_json::Value>(&output.stdout).unwrap())
    };
    assert_eq!(run(2), (Some(0), serde_json::json!({ "reports": [] })));
    let (code, json) = run(3);
    let report = &json["reports"][0];
    assert_eq!((code, &report["kind"]), (Some(1), &"out-of-bounds".into()), "{json}");
    assert_eq!(report["memory"]["index"], 2, "{json}");
    assert_eq!(report["events"][0]["thread"], serde_json::json!([2, 0, 0]), "{json}");
}
