//! Runs a kernel that `build.rs` compiled, on whichever GPU it finds.

use offhand::{BackendKind, Image, Launch};

const IMAGES: &[&[u8]] = include!(concat!(env!("OUT_DIR"), "/images.rs"));

fn main() -> offhand::Result<()> {
    let device = offhand::default_device()?;
    let module = match device.id().backend {
        // Only the CPU needs a compiler.
        BackendKind::Host => device.compile(include_str!("../kernels/saxpy.cu"))?,
        _ => {
            let image: Image = IMAGES.iter().map(Image::new).collect::<Result<_, _>>()?;
            // SAFETY: the images are as the vendors' compilers wrote them.
            unsafe { device.load(&image) }?
        }
    };
    let (saxpy, stream) = (module.kernel("saxpy<float>")?, device.stream()?);
    println!("{module:?}");

    let (x, mut y) = (stream.upload(&[1.0f32, 2.0, 3.0])?, stream.upload(&[0.5f32; 3])?);
    // SAFETY: the kernel keeps to the three elements of each.
    unsafe { stream.launch(&saxpy, Launch::over(3), (2.0f32, &x, &mut y, 3u32)) }?;
    println!("{:?}", stream.download(&y)?);
    Ok(())
}
