//! PTX, which NVIDIA's GPUs and the host both run.

use offhand::{BackendKind, Device, ErrorKind, Form, Image, Launch, Module};

use crate::harness::{Outcome, Skip, refused, runs_ptx};

const PTX: &str = include_str!("../../../images/clang.ptx");

fn load(device: &Device, ptx: &str) -> Outcome<Module> {
    if !runs_ptx(device)? {
        return Err(Skip("PTX runs only on NVIDIA's GPUs, and on the CPU with clang").into());
    }
    Ok(unsafe { device.load(&Image::new(ptx)?) }?)
}

cases! {
    fn ptx_runs_with_its_variables_and_limits(device) {
        let (module, stream) = (load(device, PTX)?, device.stream()?);
        let (x, mut y) = (stream.upload(&[1f32; 200])?, stream.upload(&[2f32; 200])?);
        let mut total = stream.zeros::<f64, 1>(1)?;
        let mut threads = stream.zeros::<u32, 1>(1)?;
        let mixture = [1f32.to_bits(), 2, 0, (4f64.to_bits() >> 32) as u32];
        stream.copy(&[1f32, 2.0, 3.0, 4.0], &mut module.variable("weights")?)?;
        unsafe {
            // Its launch bound is 96, below the block that `over` prefers.
            stream.launch(&module.kernel("saxpy")?, Launch::over(200), (3f32, &x, &mut y, 200u32))?;
            stream.launch(&module.kernel("scale<float>")?, Launch::new(1, 2), (&mut y, 2f32))?;
            stream.launch(&module.kernel("weigh")?, Launch::new(1, 4), (&mut y,))?;
            stream.launch(&module.kernel("count")?, Launch::new(1, 1), ())?;
            let terms = (-8i8, mixture, 16i16, 32.0, 64i64, &mut total);
            stream.launch(&module.kernel("sum")?, Launch::new(1, 1), terms)?;
            let large = Launch::new(1, 33).shared_bytes(60_000);
            stream.launch(&module.kernel("far_shared")?, large, (15_000u32, &mut threads))?;
        }
        let y = stream.download(&y)?;
        assert_eq!((&y[..5], y[199]), (&[10.0, 20.0, 15.0, 20.0, 5.0][..], 5.0));
        assert_eq!((stream.download(&total)?[0], stream.download(&threads)?[0]), (111.0, 33));
        assert_eq!(stream.download(&module.variable::<u32>("totals::launches")?)?, [1]);
    }

    fn a_kernel_of_an_image_is_named_as_in_its_source(device) {
        let module = load(device, ".version 7.0\n.target sm_75\n.address_size 64
            .entry _Z6reduceILj256EjEvv() { ret; }
            .entry _Z4blurPKfm(.param .u64 x, .param .u64 n) { ret; }
            .entry _Z4blurPf(.param .u64 x) { ret; }
            .entry plain(.param .u32 n) { ret; }
            .entry _Z5plainv() { ret; }")?;
        for (name, count) in [
            ("reduce<256, unsigned>", 0),
            ("blur(const float* x, size_t n)", 2),
            ("blur(float*)", 1),
            ("plain(int)", 1),
            ("plain()", 0),
        ] {
            assert_eq!(module.kernel(name)?.parameters().len(), count, "{name}");
        }
        assert!(refused(module.kernel("blur"), ErrorKind::NotFound).contains("add its parameters"));
        assert!(refused(module.kernel("blur(int*)"), ErrorKind::NotFound).contains("blur(float*)"));
    }

    fn a_variable_that_recorded_launches_did_not_declare_is_refused_in_their_capture(device) {
        let (module, stream) = (load(device, PTX)?, device.stream()?);
        let count = module.kernel("count")?;
        stream.capture(|stream| {
            unsafe { stream.launch(&count, Launch::new(1, 1), ())? };
            refused(module.variable::<u32>("totals::launches"), ErrorKind::NotCapturable);
            Ok(())
        })?;
    }

    fn on_the_host_an_unknown_instruction_fails_only_its_own_kernel(device) {
        if device.id().backend != BackendKind::Host {
            return Err(Skip("a GPU's driver judges a whole module").into());
        }
        let module = load(device, ".version 8.0\n.target sm_90\n.address_size 64
            .entry good() { ret; }
            .entry bad() { elect.sync _|p, 1; ret; }")?;
        assert!(matches!(module.kernel("good")?.form(), Form::Warp(_)));
        let message = refused(module.kernel("bad"), ErrorKind::Unsupported);
        assert!(message.contains("line 5") && message.contains("elect"), "{message}");
    }
}
