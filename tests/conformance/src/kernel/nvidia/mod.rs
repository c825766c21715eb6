//! What only NVIDIA's hardware runs, with NVIDIA's own headers.

use offhand::{Device, ErrorKind, Launch, Source, Swizzle};

use crate::harness::{Outcome, Skip, refused};

/// Skips the case unless these headers are installed, and the GPU has this compute capability.
fn needs(device: &Device, headers: &[&str], capability: u32) -> Outcome {
    let Some(number) = device.info().architecture.strip_prefix("sm_") else {
        return Err(Skip("it is for NVIDIA GPUs").into());
    };
    let folders = device.vendor_headers()?.map(|it| it.folders).unwrap_or_default();
    if !headers.iter().all(|header| folders.iter().any(|it| it.join(header).is_file())) {
        return Err(Skip("NVIDIA's headers are not installed").into());
    }
    if number.parse::<u32>()? < capability {
        Err(Skip("the GPU is too old").into())
    } else {
        Ok(())
    }
}

/// Runs one block of 256 threads on the numbers from 0 to 255.
fn check(device: &Device, source: impl Into<Source>, expected: impl Fn(f32) -> f32) -> Outcome {
    let (stream, given) = (device.stream()?, Vec::from_iter((0..=255u8).map(f32::from)));
    let mut x = stream.upload(&given)?;
    unsafe {
        stream.launch(&device.compile(source)?.kernel("k")?, Launch::new(1, 256), (&mut x,))?
    };
    assert_eq!(stream.download(&x)?, Vec::from_iter(given.into_iter().map(expected)));
    Ok(())
}

const CCCL: [&str; 2] = ["cuda_fp16.h", "cuda/std/utility"];

cases! {
    fn narrow_types_and_infinity_work(device) {
        needs(device, &["cuda_fp8.h"], 80)?;
        check(device, include_str!("narrow.cu"), |x| (x % 8.0 * 2.0 - 4.0).max(0.0))?;
        let mask = Source::new(include_str!("mask.cu")).fast_math(true).line_info(true);
        check(device, mask, |x| if x % 2.0 == 1.0 { -1.0 } else { x })?;
    }

    fn wmma_multiplies(device) {
        needs(device, &["mma.h", "crt/mma.h"], 70)?;
        check(device, include_str!("wmma.cu"), |x| 2.0 * x)?;
    }

    fn wgmma_gets_its_target(device) {
        needs(device, &["cuda_fp16.h"], 90)?;
        if device.info().architecture != "sm_90" {
            return Err(Skip("only Hopper has wgmma").into());
        }
        check(device, include_str!("wgmma.cu"), |x| x + 4.0 * 48.0)?;
    }

    fn cub_libcudacxx_and_large_tiles_work(device) {
        needs(device, &CCCL, 80)?;
        check(device, include_str!("cub.cu"), |x| if x == 0.0 { 255.0 * 128.0 } else { 255.0 - x })?;
        check(device, include_str!("libcudacxx.cu"), |x| x + 2.0 * (255.0 - x))?;
        check(device, include_str!("groups.cu"), |x| x - x % 64.0 + 63.0 + 8.0)?;
    }

    fn curand_gives_the_published_sequence(device) {
        needs(device, &["curand_kernel.h", CCCL[1]], 70)?;
        check(device, include_str!("curand.cu"), |_| 0x6627 as f32)?;
    }

    fn the_headers_own_constants_leave_compilation_lazy(device) {
        needs(device, &CCCL, 70)?;
        let module = device.compile("#include <cub/cub.cuh>
            template <int N> __global__ void k(int* x) { *x = cub::BlockReduce<int, N>().Sum(*x); }")?;
        module.kernel("k<32>")?;
        module.kernel("k<64>")?;
    }

    fn a_cooperative_grid_synchronises(device) {
        needs(device, &CCCL, 70)?;
        let (stream, kernel) = (device.stream()?, device.compile(include_str!("together.cu"))?.kernel("across_grid")?);
        let blocks = kernel.resident_blocks(64, 0)? as i32;
        let (mut written, mut read) = (stream.zeros::<i32, 1>(blocks as usize)?, stream.zeros::<i32, 1>(blocks as usize)?);
        unsafe { stream.launch(&kernel, Launch::new(blocks, 64).cooperative(), (&mut written, &mut read))? };
        assert_eq!(stream.download(&read)?, Vec::from_iter((1..blocks).chain([0])));
    }

    fn a_cluster_shares_its_memory(device) {
        needs(device, &CCCL, 90)?;
        let kernels = device.compile(include_str!("together.cu"))?.kernels(["across_cluster", "across_pair"])?;
        let stream = device.stream()?;
        let mut read = stream.zeros::<i32, 1>(8)?;
        let mut launch = |kernel: usize, launch| {
            unsafe { stream.launch(&kernels[kernel], launch, (&mut read,))? };
            stream.download(&read)
        };
        assert_eq!(launch(0, Launch::new(8, 32).cluster(4))?, [1, 2, 3, 0, 5, 6, 7, 4]);
        assert_eq!(launch(1, Launch::new(8, 32))?, [1, 0, 3, 2, 5, 4, 7, 6]);
        assert!(refused(launch(1, Launch::new(7, 32)), ErrorKind::InvalidLaunch).contains("clusters of [2, 1, 1]"));
        assert!(refused(launch(1, Launch::new(8, 32).cluster(4)), ErrorKind::InvalidLaunch).contains("requires [2, 1, 1]"));
    }

    fn tensor_maps_load_and_store_tiles(device) {
        needs(device, &CCCL, 90)?;
        let (stream, kernel) = (device.stream()?, device.compile(include_str!("tma.cu"))?.kernel("k")?);
        let from = stream.upload(&Vec::from_iter((0..64u8).map(f32::from)))?;
        let mut to = stream.zeros::<f32, 2>([2, 8])?;
        let window = from.reshape([4, 16])?.slice((1.., ..7))?;
        let maps = (device.tensor_map(window, [2, 4], Swizzle::None)?, device.tensor_map_mut(&mut to, [2, 4], Swizzle::None)?);
        unsafe { stream.launch(&kernel, Launch::new(1, 1), (&maps.0, &maps.1))? };
        let expected = [72u8, 74, 76, 0, 0, 0, 0, 0, 104, 106, 108, 0, 0, 0, 0, 0].map(f32::from);
        assert_eq!(stream.download(&to)?, expected);
    }
}
