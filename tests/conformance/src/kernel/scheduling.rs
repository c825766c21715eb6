//! Occupancy, free memory, grouped launches and tensor maps, with kernels that any device compiles.

use offhand::{BackendKind, Device, ErrorKind, Form, Launch, Swizzle};

use crate::harness::{Gate, Skip, refused, runs_ptx};

fn is_hopper_or_later(device: &Device) -> bool {
    device
        .info()
        .architecture
        .strip_prefix("sm_")
        .is_some_and(|it| it.parse::<u32>().is_ok_and(|it| it >= 90))
}

const COUNT: &str = "__global__ void k(unsigned* blocks) { *blocks = gridDim.x; }";

cases! {
    fn occupancy_falls_as_blocks_grow(device) {
        let kernel = device.compile(COUNT)?.kernel("k")?;
        let (units, most) = (device.info().compute_units, device.info().limits.shared_bytes_opt_in);
        let (small, large) = (kernel.resident_blocks(64, 0)?, kernel.resident_blocks(1024, 0)?);
        if matches!(kernel.form(), Form::Plain(_)) {
            assert_eq!((small, large), (units, units));
        } else {
            assert!(small > large && large >= kernel.resident_blocks(64, most)?, "{small} and {large}");
        }
        if device.id().backend == BackendKind::Host {
            refused(kernel.registers(), ErrorKind::Unsupported);
        } else {
            assert!((1..=256).contains(&kernel.registers()?));
            assert_eq!(kernel.resident_blocks(64, most)?, units);
        }
        for (threads, shared_bytes) in [(0, 0), (2048, 0), (64, most + 1)] {
            refused(kernel.resident_blocks(threads, shared_bytes), ErrorKind::InvalidLaunch);
        }
    }

    fn free_memory_falls_by_what_is_allocated(device) {
        let stream = device.stream()?;
        let held = stream.zeros::<u8, 1>(64 << 20)?;
        assert!((1..=device.info().memory_bytes - held.len()).contains(&device.free_bytes()?));
    }

    fn a_cooperative_grid_must_fit_at_once(device) {
        let (stream, kernel) = (device.stream()?, device.compile(COUNT)?.kernel("k")?);
        let (most, mut seen) = (kernel.resident_blocks(128, 0)?, stream.upload(&[0u32])?);
        let mut launch = |blocks| unsafe { stream.launch(&kernel, Launch::new(blocks, 128).cooperative(), (&mut seen,)) };
        if matches!(kernel.form(), Form::Plain(_)) {
            assert!(refused(launch(1), ErrorKind::Unsupported).contains("clang"));
            return Ok(());
        }
        let text = refused(launch(most + 1), ErrorKind::InvalidLaunch);
        assert!(text.contains(&format!("has {} blocks; the device runs {most} ", most + 1)), "{text}");
        refused(kernel.prepare(Launch::new(most + 1, 128).cooperative()), ErrorKind::InvalidLaunch);
        launch(most)?;
        assert_eq!(stream.download(&seen)?, [most]);
    }

    fn a_kernel_that_waits_for_its_grid_runs_only_in_a_cooperative_launch(device) {
        let module = device.compile(include_str!("grid.cu"))?;
        let is_real_amd = device.id().backend == BackendKind::Rocm && std::env::var_os("OFFHAND_FAKE_LIBRARIES").is_none();
        if !runs_ptx(device)? && !is_real_amd {
            assert!(refused(module.kernel("rotate"), ErrorKind::Compile).contains("clang"));
            return Err(Skip("the plain form has no cooperative grids").into());
        }
        let (stream, kernels) = (device.stream()?, module.kernels(["rotate", "ask"])?);
        let most = kernels[0].resident_blocks(96, 0)?;
        for [x, y] in [[1, 1], [3, 2], [most, 1]] {
            let count = x * y * 96;
            let (mut values, launch) = (stream.upload(&Vec::from_iter(0..count))?, Launch::new([x, y], [32, 3]));
            let text = refused(unsafe { stream.launch(&kernels[0], launch, (&mut values, 3)) }, ErrorKind::InvalidLaunch);
            assert!(text.contains("rotate: it calls grid.sync()"), "{text}");
            for _ in 0..2 {
                unsafe { stream.launch(&kernels[0], launch.cooperative(), (&mut values, 3))? };
            }
            assert!(stream.download(&values)? == Vec::from_iter((0..count).map(|at| (at + 600) % count)));
        }
        let mut answer = stream.upload(&[7u32])?;
        for (launch, is_valid) in [(Launch::new(2, 1), 0), (Launch::new(2, 1).cooperative(), 1)] {
            unsafe { stream.launch(&kernels[1], launch, (&mut answer,))? };
            assert_eq!(stream.download(&answer)?, [is_valid]);
        }
    }

    fn on_the_cpu_a_block_that_misses_a_grid_barrier_fails_the_launch(device) {
        if device.id().backend != BackendKind::Host || !runs_ptx(device)? {
            return Err(Skip("a GPU hangs, and the plain form has no cooperative grids").into());
        }
        let kernel = device.compile(include_str!("grid.cu"))?.kernel("leave")?;
        for (block, steps) in [(0u32, 0), (8, 0), (4, 1), (0, 2)] {
            let stream = device.stream()?;
            unsafe { stream.launch(&kernel, Launch::new(9, 64).cooperative(), (block, steps))? };
            let text = refused(stream.synchronize(), ErrorKind::KernelFailed);
            assert!(text.contains(&format!("block [{block}, 0, 0] has ended")), "{text}");
        }
    }

    fn a_graph_replays_a_cooperative_launch_except_on_amd(device) {
        let stream = device.stream()?;
        if device.id().backend == BackendKind::Rocm {
            let kernel = device.compile("__global__ void k() {}")?.kernel("k")?;
            let graph = stream.capture(|it| unsafe { it.launch(&kernel, Launch::new(1, 1).cooperative(), ()) });
            refused(graph, ErrorKind::NotCapturable);
            return Ok(());
        }
        if !runs_ptx(device)? {
            return Err(Skip("the plain form has no cooperative grids").into());
        }
        let kernel = device.compile(include_str!("grid.cu"))?.kernel("rotate")?;
        let (mut values, launch) = (stream.upload(&Vec::from_iter(0..480u32))?, Launch::new(5, [32, 3]));
        let graph = stream.capture(|it| unsafe { it.launch(&kernel, launch.cooperative(), (&mut values, 1)) })?;
        for _ in 0..3 {
            unsafe { stream.replay(&graph)? };
        }
        assert_eq!(stream.download(&values)?, Vec::from_iter((300..780).map(|at| at % 480)));
    }

    fn a_chosen_block_keeps_nearly_the_most_threads_resident(device) {
        // The fakes give this kernel 136 registers.
        let source = "struct Wide { unsigned words[134]; };
            __global__ void k(unsigned* threads, Wide) { if (blockIdx.x + threadIdx.x == 0) *threads = blockDim.x; }";
        let (stream, kernel) = (device.stream()?, device.compile(source)?.kernel("k")?);
        let mut seen = stream.upload(&[0u32])?;
        unsafe { stream.launch(&kernel, Launch::over(256), (&mut seen, [0u64; 67]))? };
        let resident = |threads| kernel.resident_blocks(threads, 0).map(|blocks| blocks * threads);
        let chosen = resident(stream.download(&seen)?[0])?;
        for threads in [64, 128, 256] {
            assert!(resident(threads)? <= chosen + chosen / 8, "{threads}");
        }
    }

    fn clusters_divide_the_grid_or_round_it_up(device) {
        let (stream, kernel) = (device.stream()?, device.compile(COUNT)?.kernel("k")?);
        let mut seen = stream.upload(&[0u32])?;
        let mut launch = |launch| unsafe { stream.launch(&kernel, launch, (&mut seen,)) };
        if !is_hopper_or_later(device) {
            refused(launch(Launch::new(2, 1).cluster(2)), ErrorKind::Unsupported);
            return Ok(());
        }
        for cluster in [[4, 1], [0, 1], [6, 2], [i32::MAX, -1]] {
            refused(launch(Launch::new([6, 2], 1).cluster(cluster)), ErrorKind::InvalidLaunch);
        }
        launch(Launch::over(5 * 256).cluster(4))?;
        assert_eq!(stream.download(&seen)?, [8]);
    }

    fn a_tensor_map_is_checked_and_ordered_like_its_view(device) {
        let (writer, reader) = (device.stream()?, device.stream()?);
        let mut image = writer.zeros::<f32, 2>([8, 64])?;
        let map = |view, tile, swizzle| device.tensor_map::<f32, 2>(view, tile, swizzle);
        refused(map(image.slice((.., 1..))?, [2, 4], Swizzle::None), ErrorKind::Misaligned);
        refused(map(image.reshape([256, 2])?, [2, 4], Swizzle::None), ErrorKind::Misaligned);
        refused(map(image.slice((..0, ..))?, [2, 4], Swizzle::None), ErrorKind::InvalidArgument);
        for (tile, swizzle) in [([2, 3], Swizzle::None), ([257, 4], Swizzle::None), ([2, 16], Swizzle::Bytes32)] {
            refused(map(image.view(), tile, swizzle), ErrorKind::InvalidArgument);
        }
        if !is_hopper_or_later(device) {
            refused(map(image.view(), [2, 4], Swizzle::None), ErrorKind::Unsupported);
            return Ok(());
        }
        let module = device.compile("
            struct alignas(64) Map { char opaque[128]; };
            __global__ void k(const Map) {}
            __global__ void other(int*) {}")?;
        let (kernel, other) = (module.kernel("k")?, module.kernel("other")?);
        let gate = Gate::shut(&writer)?;
        writer.fill(&mut image, 1.0)?;
        let map = device.tensor_map(&image, [2, 8], Swizzle::Bytes32)?;
        refused(unsafe { reader.launch(&other, Launch::new(1, 1), (&map,)) }, ErrorKind::ArgumentMismatch);
        unsafe { reader.launch(&kernel, Launch::new(1, 1), (&map,))? };
        assert!(!reader.is_idle()?);
        drop(gate);
        reader.synchronize()?;
    }
}
