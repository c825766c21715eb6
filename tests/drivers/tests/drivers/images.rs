//! Real images on the fakes, which load them but cannot run the vendors' code.
#![expect(clippy::undocumented_unsafe_blocks, reason = "the images and their kernels are our own")]

use offhand::{Device, ErrorKind, Image, KernelSpec, Launch, Module, Null, Result, Untyped};
use offhand_fake::{Control, Setup, Vendor, on_each_vendor};

use crate::{count, open};

const FOLDER: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../images");
const PTX: &str = ".version 8.0\n.target sm_70\n.address_size 64
    .visible .entry\tmine(.param .u64 .ptr .global p, .param .f32 x) .reqntid 96 { ret; }";

fn image(files: &str) -> Image {
    files.split(' ').map(|file| Image::read(format!("{FOLDER}/{file}")).unwrap()).collect()
}

fn load(device: &Device, files: &str) -> Result<Module> {
    unsafe { device.load(&image(files)) }
}

/// What the fake read in the header of the image that it was given.
fn built_for(module: &Module) -> String {
    let variable = module.variable::<u8>("built_for").unwrap();
    let text = module.device().stream().unwrap().download(&variable).unwrap();
    String::from_utf8(text).unwrap().trim_end_matches('\0').into()
}

#[track_caller]
fn refused<T: std::fmt::Debug>(result: Result<T>, kind: ErrorKind, cause: &str) {
    let error = result.unwrap_err();
    assert!(error.kind() == kind && error.message().contains(cause), "{error:?}");
}

fn has_every_name(module: &Module) -> Result<()> {
    let (stream, mut weights) = (module.device().stream()?, module.variable("weights")?);
    stream.copy(&[1f32, 2.0, 3.0, 4.0], &mut weights)?;
    assert_eq!(stream.download(&weights)?, [1.0, 2.0, 3.0, 4.0]);
    assert_eq!(stream.download(&module.variable::<u32>("totals::launches")?)?, [0]);
    let kernels =
        module.kernels(["saxpy", "scale<float>", "weigh", "count", "sum", "far_shared"])?;
    assert!(kernels.iter().map(|kernel| kernel.parameters().len()).eq([4, 2, 1, 0, 6, 2]));
    Ok(())
}

#[test]
fn every_format_loads_with_no_compiler() {
    for (vendor, files) in [
        (Vendor::Cuda, ["compute_75.ptx", "sm_90.cubin", "zstd.fatbin"]),
        (Vendor::Rocm, ["gfx942.hsaco", "plain.hipfb", "version3.hipfb"]),
    ] {
        Setup::new([vendor]).without_compiler().run(|| {
            for file in files {
                has_every_name(&load(&open(vendor, 1), file).unwrap()).unwrap();
            }
        });
    }
}

#[test]
fn the_driver_is_given_only_the_best_part() {
    let cuda = [
        ("compute_75.ptx compute_89.ptx gfx942.hsaco", "compute_89"),
        ("plain.fatbin", "compute_75"),
        ("compute_89.ptx lz4.fatbin", "sm_90"),
    ];
    let rocm =
        [("sm_90.cubin gfx942.hsaco", "gfx942"), ("gfx942.hsaco version2.hipfb", "gfx942:xnack-")];
    for (vendor, choices) in [(Vendor::Cuda, &cuda[..]), (Vendor::Rocm, &rocm[..])] {
        Setup::new([vendor]).run(|| {
            let (device, fake) = (open(vendor, 0), Control::of(vendor));
            // The first load brings the built-in kernels with it.
            load(&device, choices[0].0).unwrap();
            for (files, best) in choices {
                fake.take_calls();
                let module = load(&device, files).unwrap();
                assert_eq!(count(&fake.take_calls(), "ModuleLoad"), 1);
                assert_eq!(built_for(&module), *best);
            }
        });
    }
}

#[test]
fn what_the_driver_refuses_gives_way_to_the_next_best() {
    Setup::new([Vendor::Cuda]).run(|| {
        let device = open(Vendor::Cuda, 0);
        let future = Image::new(PTX.replace("8.0", "99.0").replace("sm_70", "sm_90")).unwrap();
        refused(
            unsafe { device.load(&future) },
            ErrorKind::InvalidImage,
            "UNSUPPORTED_PTX_VERSION",
        );
        let both = [future, image("compute_75.ptx")].into_iter().collect();
        assert_eq!(built_for(&unsafe { device.load(&both) }.unwrap()), "compute_75");

        Control::of(Vendor::Cuda).fail("cuModuleLoadData", 2);
        refused(load(&device, "lz4.fatbin"), ErrorKind::OutOfMemory, "");
    });
}

#[test]
fn an_image_for_another_gpu_never_reaches_the_driver() {
    on_each_vendor(|fake| {
        let (device, (file, target)) = (
            open(fake.vendor, 0),
            fake.vendor.pick(("plain.hipfb", "gfx1100"), ("lz4.fatbin", "sm_90")),
        );
        let calls =
            fake.calls_during(|| refused(load(&device, file), ErrorKind::InvalidImage, target));
        assert_eq!(count(&calls, "ModuleLoad"), 0);
    });
}

#[test]
fn arguments_are_checked_as_far_as_the_image_describes_them() {
    use ErrorKind::{ArgumentMismatch, Unsupported};
    on_each_vendor(|fake| {
        let (device, one) = (open(fake.vendor, 0), Launch::new(1, 1));
        let stream = device.stream().unwrap();
        let x = stream.upload(&[1f32]).unwrap();
        // Whether it knows floats from integers, and pointers from values.
        let cuda = [("compute_75.ptx", true, false), ("sm_90.cubin", false, false)];
        for &(file, floats, pointers) in
            fake.vendor.pick(&cuda[..], &[("gfx942.hsaco", false, true)])
        {
            let module = load(&device, file).unwrap();
            let saxpy = module.kernel("saxpy").unwrap();
            // Since it cannot run them, the fake refuses a launch that has passed every check.
            let unless = |is_checked| if is_checked { ArgumentMismatch } else { Unsupported };
            unsafe {
                refused(stream.launch(&saxpy, one, (1f32, &x, Null, 0u32)), Unsupported, "");
                refused(stream.launch(&saxpy, one, (1f32, &x, Null)), ArgumentMismatch, "takes 4");
                refused(
                    stream.launch(&saxpy, one, (1f64, &x, Null, 0u32)),
                    ArgumentMismatch,
                    "argument 0 of saxpy",
                );
                refused(
                    stream.launch(&saxpy, one, (1f32, &x, Null, &x)),
                    ArgumentMismatch,
                    "4 bytes, but",
                );
                refused(stream.launch(&saxpy, one, (1, &x, Null, 0u32)), unless(floats), "");
                refused(stream.launch(&saxpy, one, (1f32, &x, Null, 0f32)), unless(floats), "");
                refused(
                    stream.launch(&saxpy, one, (1f32, 0usize, Null, 0u32)),
                    unless(pointers),
                    "",
                );
                refused(
                    stream.launch(&saxpy, one, (Untyped(1), Untyped(0usize), Null, 0u32)),
                    Unsupported,
                    "",
                );
            }
            refused(module.kernel("scale"), ErrorKind::NotFound, "scale<float>");
            assert_eq!(module.kernel("_Z5scaleIiEvPT_S0_").unwrap().parameters().len(), 2);
        }
    });
}

#[test]
fn a_required_block_is_chosen_and_enforced() {
    // With no clang, the fake refuses a launch that has passed every check.
    Setup::new([Vendor::Cuda]).env("OFFHAND_CLANG", "off").run(|| {
        let device = open(Vendor::Cuda, 0);
        let module = unsafe { device.load(&Image::new(PTX).unwrap()) }.unwrap();
        let (stream, mine) = (device.stream().unwrap(), module.kernel("mine").unwrap());
        let run = |launch| unsafe { stream.launch(&mine, launch, (Null, 1f32)) };
        refused(run(Launch::new(1, 64)), ErrorKind::InvalidLaunch, "requires [96, 1, 1]");
        refused(run(Launch::over(96u64 << 31)), ErrorKind::InvalidLaunch, "2147483648 blocks");
        refused(run(Launch::over(1000)), ErrorKind::Unsupported, "cuLaunchKernel");
    });
}

#[test]
fn a_spec_takes_an_image_that_fits_and_else_its_source() {
    Setup::new(Vendor::ALL).run(|| {
        let spec = KernelSpec::new("mine")
            .image(Image::new(PTX).unwrap())
            .source("__global__ void mine(int*, float) {}");
        for (vendor, expected) in [
            (Vendor::Cuda, "mine(a pointer, a float of 4 bytes)"),
            (Vendor::Rocm, "mine(int*, float)"),
        ] {
            assert_eq!(
                unsafe { open(vendor, 0).load_kernel(&spec) }.unwrap().to_string(),
                expected
            );
        }
    });
}

#[test]
fn a_closure_needs_no_compiler() {
    Setup::new([]).env("CXX", "/no/compiler").env("OFFHAND_CLANG", "off").run(|| {
        let (host, source) = (offhand::device("host").unwrap(), "__global__ void k(int*) {}");
        let spec = KernelSpec::new("k").source(source);
        refused(unsafe { host.load_kernel(&spec) }, ErrorKind::Unavailable, "/no/compiler");
        let spec = spec.host(|_: offhand::ThreadBlock, x: *mut i32| unsafe { *x = 7 });
        let (stream, kernel) =
            (host.stream().unwrap(), unsafe { host.load_kernel(&spec) }.unwrap());
        let mut x = stream.upload(&[0]).unwrap();
        unsafe { stream.launch(&kernel, Launch::new(1, 1), (&mut x,)) }.unwrap();
        assert_eq!(stream.download(&x).unwrap(), [7]);
    });
}
