//! What can be passed to a kernel, and what is refused.

use offhand::{Args, Buffer, ErrorKind, Launch, Null, View};

use crate::harness::{Gate, others, refused};

const AXPY: &str = "__global__ void axpy(float a, const float* x, float* y, unsigned n) {
    unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) y[i] += a * (x ? x[i] : 1);
}";

cases! {
    fn slices_nulls_and_aliases_are_pointers(device) {
        let (stream, axpy) = (device.stream()?, device.compile(AXPY)?.kernel("axpy")?);
        let x = stream.upload(View::from_slice(&[1f32, 2.0, 3.0, 4.0], [2, 2])?)?;
        let mut y = stream.zeros::<f32, 1>(3)?;
        let all = Launch::over(3);
        unsafe {
            stream.launch(&axpy, all, (10f32, x.slice((1.., ..))?, y.slice_mut(1..)?, 2u32))?;
            stream.launch(&axpy, all, (1f32, None::<&Buffer<f32>>, Some(&mut y), 3u32))?;
            stream.chain().launch(&axpy, all, (1f32, &y, y.alias_mut(), 3u32)).finish()?;
        }
        assert_eq!(stream.download(&y)?, [2.0, 62.0, 82.0]);
    }

    fn structs_and_arrays_go_by_value_and_void_takes_any_view(device) {
        #[derive(Clone, Copy, bytemuck::NoUninit)]
        #[repr(C)]
        struct Step {
            size: f64,
            flags: [bool; 8],
        }
        let kernel = device.compile("
            struct alignas(16) Step { double size; bool flags[8]; };
            struct Many { int of[300]; };
            __global__ void k(char c, Step step, Many many, void* out) {
                *(double*)out = c + step.size * step.flags[7] + many.of[299];
            }")?.kernel("k")?;
        let stream = device.stream()?;
        let mut out = stream.zeros::<f64, 1>(1)?;
        let step = Step { size: 0.5, flags: [true; 8] };
        unsafe { stream.launch(&kernel, Launch::new(1, 1), (-3i8, step, [100; 300], &mut out))? };
        assert_eq!(stream.download(&out)?, [97.5]);
        let short = unsafe { stream.launch(&kernel, Launch::new(1, 1), (0u8, step, [0; 2], &mut out)) };
        let text = refused(short, ErrorKind::ArgumentMismatch);
        assert!(text.contains("Many (a struct of 1200 bytes)") && text.contains("(8 bytes)"), "{text}");
    }

    fn a_reference_is_a_pointer_and_a_value_is_only_its_bytes(device) {
        let kernel = device.compile("
            struct Counted {
                int n;
                __device__ Counted(const Counted& other) : n(other.n + 100) {}
            };
            __global__ void k(int& out, const float2& in, Counted by) { out = in.y + by.n; }
        ")?.kernel("k")?;
        let stream = device.stream()?;
        let (mut out, from) = (stream.zeros::<i32, 1>(1)?, stream.upload(&[1f32, 2.0])?);
        let one = Launch::new(1, 1);
        unsafe { stream.launch(&kernel, one, (&mut out, &from, [5]))? };
        assert_eq!(stream.download(&out)?, [7]);
        let by_value = unsafe { stream.launch(&kernel, one, (&mut out, [1f32, 2.0], [5])) };
        refused(by_value, ErrorKind::ArgumentMismatch);
    }

    fn a_mismatch_names_the_kernel_the_index_and_both_types(device) {
        let (stream, axpy) = (device.stream()?, device.compile(AXPY)?.kernel("axpy")?);
        let (x, mut y) = (stream.upload(&[1f32])?, stream.upload(&[5f32])?);
        let integers = stream.upload(&[1])?;
        macro_rules! expect {
            ($arguments:expr, $text:literal) => {
                let result = unsafe { stream.launch(&axpy, Launch::over(1), $arguments) };
                let text = refused(result, ErrorKind::ArgumentMismatch);
                assert!(text.contains($text), "{text}");
            };
        }
        expect!((1f32, &x, &mut y), "takes 4 arguments, and was given 3");
        expect!((1.0, &x, &mut y, 1u32), "argument 0 of axpy is float, but was given f64");
        expect!((1f32, &x, &mut y, 1), "argument 3 of axpy is unsigned int, but was given i32");
        expect!((1f32, &integers, &mut y, 1u32), "is const float*, but was given a read-only view of i32");
        expect!((1f32, &x, &y, 1u32), "argument 2 of axpy is float*, but was given a read-only view");
        expect!((1f32, 0usize, &mut y, 1u32), "is const float*, but was given usize");
        expect!((Null, &x, &mut y, 1u32), "is float, but was given a null pointer");
        assert_eq!(stream.download(&y)?, [5.0]);
    }

    fn a_pointer_must_be_aligned_for_its_parameter(device) {
        let source = "struct alignas(16) Wide { int x[4]; }; __global__ void k(const Wide*) {}";
        let (stream, kernel) = (device.stream()?, device.compile(source)?.kernel("k")?);
        let numbers = stream.zeros::<i32, 1>(5)?;
        let askew = numbers.slice(1..)?.cast::<[i32; 4]>()?;
        refused(unsafe { stream.launch(&kernel, Launch::over(1), (askew,)) }, ErrorKind::Misaligned);
    }

    fn declared_memory_is_ordered_like_an_argument(device) {
        let source = "__global__ void relay(int* const* table) { *table[1] = *table[0]; }";
        let relay = device.compile(source)?.kernel("relay")?;
        let (first, second, third) = (device.stream()?, device.stream()?, device.stream()?);
        let (mut from, mut to) = (first.upload(&[0])?, first.upload(&[0])?);
        let table = first.upload(&[from.as_ptr() as usize, to.as_ptr() as usize])?;
        first.synchronize()?;
        let gate = Gate::shut(&first)?;
        first.fill(&mut from, 7)?;
        let mut args = Args::new();
        args.push(&table).reads(&from).writes(&mut to);
        unsafe { second.launch(&relay, Launch::new(1, 1), args)? };
        assert!(!second.is_idle()?);
        drop(gate);
        assert_eq!(third.download(&to)?, [7]);
    }

    fn a_host_slice_is_refused(device) {
        let (stream, axpy) = (device.stream()?, device.compile(AXPY)?.kernel("axpy")?);
        let result = unsafe { stream.launch(&axpy, Launch::over(1), (1f32, View::from(&[1f32]), Null, 0u32)) };
        assert!(refused(result, ErrorKind::Inaccessible).contains("argument 1 of axpy"));
    }

    fn buffers_and_kernels_of_other_backends_are_refused(device) {
        let axpy = device.compile(AXPY)?.kernel("axpy")?;
        for other in others(device)? {
            let (there, here) = (other.stream()?, device.stream()?);
            refused(unsafe { there.launch(&axpy, Launch::over(1), (1f32, Null, Null, 0u32)) }, ErrorKind::InvalidArgument);
            if !device.can_access(&other) {
                let x = there.upload(&[1f32])?;
                refused(unsafe { here.launch(&axpy, Launch::over(1), (1f32, &x, Null, 0u32)) }, ErrorKind::Inaccessible);
            }
        }
    }
}
