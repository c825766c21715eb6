//! Compiling for GPUs that are not present.

use offhand_core::{Result, refuse};
use offhand_runtime::Source;

/// Compiles kernels for one GPU architecture, and gives the bytes of an [`Image`](crate::Image). It
/// needs that vendor's compiler, but no GPU and no driver, so it suits a build script.
///
/// `sm_90` gives a cubin, `compute_80` PTX for that GPU and all later ones, and `gfx942` an AMD code
/// object. The kernels go by their names in C++; the image may lack any that is not named.
///
/// ```no_run
/// let source = offhand::Source::read("kernels.cu")?;
/// let cubin = offhand::compile_for("sm_90", source, &["saxpy", "scale<float>"])?;
/// # Ok::<(), offhand::Error>(())
/// ```
pub fn compile_for(
    architecture: &str,
    source: impl Into<Source>,
    kernels: &[&str],
) -> Result<Vec<u8>> {
    let compile = || {
        let compiler: Box<dyn offhand_core::Compiler> = match architecture.starts_with("gfx") {
            #[cfg(feature = "cuda")]
            false => offhand_cuda::compiler(architecture)?,
            #[cfg(feature = "rocm")]
            true => offhand_rocm::compiler(architecture)?,
            #[cfg(not(all(feature = "cuda", feature = "rocm")))]
            _ => refuse!(
                Unavailable,
                "this program was built without the backend for {architecture}"
            ),
        };
        if kernels.is_empty() {
            refuse!(InvalidArgument, "name the kernels that the image is to have");
        }
        Ok(source.into().compile_with(&*compiler, kernels)?.image)
    };
    compile().map_err(|error: offhand_core::Error| error.during("compile_for"))
}
