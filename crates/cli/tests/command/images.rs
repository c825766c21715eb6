//! `run` on the real compilers' images.

use crate::folder::{Folder, stdout};

const IMAGES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../tests/images");
const RUN: &str = "saxpy --grid 1 --block 32";

fn with_image(name: &'static str, device: &'static str) -> Folder {
    let mut folder = Folder::new("", device);
    std::fs::copy(format!("{IMAGES}/{name}"), folder.path(name)).unwrap();
    folder.file = name;
    folder.save("x.npy", "<f4", "(3,)", &[1f32, 2.0, 3.0]);
    folder
}

#[test]
fn ptx_runs_on_the_host_or_the_error_names_clang() {
    let folder = with_image("clang.ptx", "host");
    let words = format!("{RUN} -2:float32 in:x.npy out:y.npy:3:float32 2:uint32");
    if matches!(offhand::source_form().unwrap(), offhand::Form::Warp(_)) {
        assert!(stdout(folder.command(&words).output().unwrap()).contains("warp form, by clang"));
        assert_eq!(folder.load::<f32>("y.npy", "<f4", &[3]), [-2.0, -4.0, 0.0]);
    }
    let output = folder.command(&words).env("OFFHAND_CLANG", "off").output().unwrap();
    assert!(
        String::from_utf8_lossy(&output.stderr).contains("needs clang to run PTX"),
        "{output:?}"
    );
}

/// The fakes cannot run the vendors' code, and refuse it only at the launch.
#[test]
fn each_format_reaches_the_drivers_launch() {
    for (name, device, a, n) in [
        ("compute_75.ptx", "cuda", "-2", "2"),
        ("sm_90.cubin", "cuda", "-2:float32", "2:uint32"),
        ("zstd.fatbin", "cuda", "-2:float32", "2:uint32"),
        ("gfx942.hsaco", "rocm", "-2:float32", "2:uint32"),
    ] {
        let words = format!("{RUN} {a} in:x.npy out:y.npy:3:float32 {n}");
        with_image(name, device).refuses(&words, &["LaunchKernel"]);
    }
}

#[test]
fn what_an_image_does_not_say_is_not_guessed() {
    let cubin = with_image("sm_90.cubin", "cuda");
    cubin.refuses(&format!("{RUN} 2 null null 0:int32"), &["argument 0", "2:float32"]);
    cubin.refuses(&format!("{RUN} 2:float64 null null 0:int32"), &["4 bytes, not 8"]);
    cubin.refuses(&format!("{RUN} 2:float32 null out:y.npy:3 0:int32"), &[":4x5:float32"]);
    cubin.refuses(&format!("{RUN} -DN"), &["compiled already"]);
    let ptx = with_image("compute_75.ptx", "cuda");
    ptx.refuses(&format!("{RUN} 2:int32 null null 0"), &["int32, not float32"]);
    with_image("sm_90.cubin", "host").refuses(RUN, &["host:0", "sm_90"]);
}
