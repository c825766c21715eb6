//! The vendors' real compilers, which show that a case compiles for GPUs, and not what it computes.

use std::os::unix::process::CommandExt;
use std::sync::LazyLock;

use offhand::{ErrorKind, Source};
use offhand_core::Compiler;
use offhand_vendor_parts::{CUDA_12, HIPRTC_7, Part, ROCM_6, WHEEL_12, WHEEL_13};

/// The oldest and newest NVRTC 12, NVRTC 13, and hipRTC 7, and hipRTC 6 for each size of wavefront.
static COMPILERS: LazyLock<[Box<dyn Compiler>; 6]> = LazyLock::new(|| {
    let nvrtc = |part: Part, target| part.nvrtc(target);
    let nvidia = [(WHEEL_12, "sm_70"), (CUDA_12, "sm_80"), (WHEEL_13, "sm_90")];
    let [a, b, c] = nvidia.map(|(part, target)| nvrtc(part, target));
    [a, b, c, HIPRTC_7.hiprtc("gfx942"), ROCM_6.hiprtc("gfx942"), ROCM_6.hiprtc("gfx1100")]
        .map(Result::unwrap)
});

/// Becomes this same program under the loader that hipRTC 7 needs, unless it is that already.
pub fn restart_for_hiprtc_7() {
    if !HIPRTC_7.is_loader().unwrap() {
        let mut command = HIPRTC_7.command(std::env::current_exe().unwrap()).unwrap();
        panic!("cannot restart: {}", command.args(std::env::args_os().skip(1)).exec());
    }
}

pub fn assert_accepted(source: &Source, kernel: &str) {
    for compiler in &*COMPILERS {
        match source.clone().compile_with(&**compiler, &[kernel]) {
            Ok(compiled) => assert!(compiled.image.starts_with(b"\x7fELF")),
            Err(error) => panic!("{}: {error}", compiler.identity()),
        }
    }
}

pub fn assert_refused(source: &Source, cause: &str) {
    for compiler in &*COMPILERS {
        let result = source.clone().compile_with(&**compiler, &["k"]).map(drop);
        let is_nvidia = compiler.identity().contains("nvrtc");
        if is_nvidia && super::nvidia_has(cause, compiler.vendor_headers()) {
            result.unwrap();
        } else {
            let log = crate::harness::refused(result, ErrorKind::Compile);
            assert!(log.contains(cause), "{}: {log}", compiler.identity());
        }
    }
}
