//! The options of `run` for the compiler and for the launch.

use offhand::Form;

use crate::folder::{Folder, on_each_device};

/// The fake compilers turn each option that they are given into a macro.
const OPTIONS: &str = "
    __global__ void k(float*) {}
    __global__ void k(int* x) {
        x[0] = __cplusplus >= 202002, x[1] = RAW;
    #if defined(__FAKE_use_fast_math) || defined(__FAKE_fgpu_flush_denormals_to_zero)
        x[2] = 1;
    #endif
    #if defined(__FAKE_generate_line_info) || defined(__FAKE_gline_tables_only)
        x[3] = 1;
    #endif
    #ifdef __FAKE_maxrregcount_40
        x[4] = 1;
    #endif
    }";

#[test]
fn options_reach_their_compiler() {
    on_each_device(OPTIONS, |folder| {
        let [cuda, rocm] = ["cuda", "rocm"].map(|it| i32::from(folder.device.starts_with(it)));
        let start = "k(int*) --grid 1 --block 1 out:x.npy:5 \
            --raw host:-DRAW=0 --raw cuda:-DRAW=1 --raw rocm:-DRAW=2";
        let (raw, gpu) = (cuda + 2 * rocm, cuda + rocm);
        for (options, expected) in [
            ("", [0, raw, 0, 0, 0]),
            ("--std c++20 --fast-math", [1, raw, gpu, 0, 0]),
            ("--line-info --register-limit 40", [0, raw, 0, gpu, cuda]),
        ] {
            folder.run(&format!("{start} {options}"));
            assert_eq!(folder.load::<i32>("x.npy", "<i4", &[5]), expected, "{options}");
        }
        folder.refuses(&format!("{start} --register-limit 8"), &["from 16 to 255"]);
        folder.refuses(&format!("{start} --raw metal:-x"), &["metal"]);
        folder.refuses(&start.replace("k(int*)", "k"), &["k(float*)", "k(int* x)"]);
    });
}

#[test]
fn a_grid_that_waits_needs_a_cooperative_launch_that_fits() {
    let source = "#include <cooperative_groups.h>
        __global__ void k(int* x) {
            x[blockIdx.x] = blockIdx.x;
            cooperative_groups::this_grid().sync();
            x[3 + blockIdx.x] = x[2 - blockIdx.x];
        }";
    for folder in ["host:0", "cuda:0"].map(|device| Folder::new(source, device)) {
        let start = "k --block 1 out:x.npy:6 --grid";
        if !matches!(offhand::source_form().unwrap(), Form::Warp(_)) {
            return folder.refuses(&format!("{start} 3 --cooperative"), &["clang"]);
        }
        folder.refuses(&format!("{start} 3"), &["must be cooperative"]);
        let report = folder.run(&format!("{start} 3 --cooperative --occupancy"));
        assert_eq!(folder.load::<i32>("x.npy", "<i4", &[6]), [0, 1, 2, 2, 1, 0]);
        assert_eq!(report.contains("registers"), folder.device == "cuda:0");
        let (most, _) = report.lines().nth(1).unwrap().split_once(" blocks at once").unwrap();
        let more = most.parse::<u32>().unwrap() + 1;
        folder
            .refuses(&format!("{start} {more} --cooperative"), &[&format!("runs {most} of them")]);
    }
}

#[test]
fn clusters_are_for_nvidia() {
    on_each_device("__global__ void k() {}", |folder| {
        let cause =
            if folder.device.starts_with("cuda") { "clusters of [2, 1, 1]" } else { "clusters" };
        folder.refuses("k --grid 3 --block 1 --cluster 2", &[cause]);
    });
}
