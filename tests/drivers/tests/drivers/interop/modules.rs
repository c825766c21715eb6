use offhand::{Device, Kernel, Launch, Module};
use offhand_fake::{Setup, Vendor, on_each_vendor};

use super::*;
use crate::open;

const SOURCE: &str = r#"__device__ int base = 40;
extern "C" __global__ void add(char step, int* out) { *out = base + step; }"#;
const SIZES: [usize; 2] = [1, 8];
/// The module of the built-in kernels, which is loaded with a device's first.
const BUILT_IN: usize = 1;

fn compiled(device: &Device) -> Kernel {
    device.compile(SOURCE).unwrap().kernel("add").unwrap()
}

fn adopt(kernel: &Kernel) -> Module {
    unsafe { kernel.device().adopt_module(kernel.native_module().unwrap()) }.unwrap()
}

#[test]
fn borrowed_module_round_trips_runs_and_stays_loaded() {
    on_each_vendor(|fake| {
        let device = open(fake.vendor, 1);
        let (stream, theirs) = (device.stream().unwrap(), compiled(&device));
        let module = adopt(&theirs);
        assert_eq!(module.native().unwrap(), theirs.native_module().unwrap());
        let add = unsafe { module.kernel_with_sizes("add", &SIZES) }.unwrap();
        assert_eq!(add.native().unwrap(), theirs.native().unwrap());

        let mut out = stream.upload(&[0]).unwrap();
        stream.copy(&[100], &mut module.variable::<i32>("base").unwrap()).unwrap();
        unsafe { stream.launch(&add, Launch::new(1, 1), (2i8, &mut out)) }.unwrap();
        assert_eq!(stream.download(&out).unwrap(), [102]);
        let wide = unsafe { stream.launch(&add, Launch::new(1, 1), (2i32, &mut out)) };
        refused(wide, ErrorKind::ArgumentMismatch, "argument 0");
        refused(unsafe { module.kernel_with_sizes("absent", &[]) }, ErrorKind::NotFound, "");

        drop((module, add));
        settle(fake);
        assert_eq!(fake.live().modules, BUILT_IN + 1);
    });
}

#[test]
fn owned_module_is_unloaded_after_its_launches() {
    on_each_vendor(|fake| {
        let device = open(fake.vendor, 0);
        let (stream, theirs) = (device.stream().unwrap(), compiled(&device));
        let given = theirs.native_module().unwrap().into_owned();
        std::mem::forget(theirs);
        let module = unsafe { device.adopt_module(given) }.unwrap();
        let add = unsafe { module.kernel_with_sizes("add", &SIZES) }.unwrap();
        let mut out = stream.upload(&[0]).unwrap();
        fake.set_device(0);
        let gate = shut(fake, raw(stream.native()));
        unsafe { stream.launch(&add, Launch::new(1, 1), (2i8, &mut out)) }.unwrap();
        drop((module, add));
        settle(fake);
        assert_eq!(fake.live().modules, BUILT_IN + 1);
        drop(gate);
        assert_eq!(stream.download(&out).unwrap(), [42]);
        eventually(|| fake.live().modules == BUILT_IN);
    });
}

#[test]
fn sizes_come_from_the_driver_where_it_has_them() {
    Setup::new([Vendor::Cuda]).run(|| {
        let theirs = compiled(&open(Vendor::Cuda, 0));
        let module = adopt(&theirs);
        let add = module.kernel("add").unwrap();
        assert_eq!(Vec::from_iter(add.parameters().iter().map(|it| it.bytes())), SIZES);
        let wrong = unsafe { module.kernel_with_sizes("add", &[4, 8]) };
        refused(wrong, ErrorKind::ArgumentMismatch, "[1, 8] bytes");
    });
    let old_cuda = Setup::new([Vendor::Cuda]).version(12_030);
    for (setup, vendor) in [(old_cuda, Vendor::Cuda), (Setup::new([Vendor::Rocm]), Vendor::Rocm)] {
        setup.run(|| {
            let device = open(vendor, 0);
            refused(
                device.compile(SOURCE).unwrap().native(),
                ErrorKind::Unsupported,
                "native_module",
            );
            let theirs = compiled(&device);
            let module = adopt(&theirs);
            refused(module.kernel("add"), ErrorKind::Unsupported, "kernel_with_sizes");
            for sizes in [[0, 8], [usize::MAX, 8]] {
                let absurd = unsafe { module.kernel_with_sizes("add", &sizes) };
                refused(absurd, ErrorKind::InvalidArgument, "at most");
            }
        });
    }
}
