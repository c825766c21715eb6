//! The driver calls that each route of the transfer engine makes.

use offhand::{Buffer, MemoryKind, Stream, View, ViewMut};
use offhand_fake::{Calls, Control, Vendor, on_each_vendor};

use crate::{count, open};

/// The dense copies, strided copies, fills, kernels and host functions that `work` queues, once it is warm.
fn queued(
    fake: Control,
    stream: &Stream,
    mut work: impl FnMut() -> offhand::Result<()>,
) -> [u64; 5] {
    let mut run = || work().and_then(|()| stream.synchronize()).unwrap();
    run();
    let calls: Calls = fake.calls_during(run);
    // How often a thread that polls asks depends on how fast the fake is.
    let polls = ["Query", "Current", "etDevice", "LastError"].map(|part| count(&calls, part));
    assert!(count(&calls, "") - polls.iter().sum::<u64>() < 200, "{calls:?}");
    let [copies, fills, kernels, host_calls] =
        ["Memcpy", "Memset", "LaunchKernel", "LaunchHostFunc"].map(|part| count(&calls, part));
    let strided = count(&calls, "2D") + count(&calls, "3D");
    [copies - strided, strided, fills, kernels, host_calls]
}

fn stream(fake: Control, ordinal: usize) -> Stream {
    open(fake.vendor, ordinal).stream().unwrap()
}

#[test]
fn dense_copies_and_word_fills_are_one_call() {
    on_each_vendor(|fake| {
        let (stream, _second) = (stream(fake, 0), stream(fake, 0));
        let mut a: Buffer<f32, 3> = stream.zeros([4, 5, 6]).unwrap();
        let mut b: Buffer<f32, 3> = stream.zeros([4, 5, 6]).unwrap();
        let mut pinned = stream.zeros_in(MemoryKind::Pinned, [4, 5, 6]).unwrap();
        assert_eq!(queued(fake, &stream, || stream.copy(&a, &mut b)), [1, 0, 0, 0, 0]);
        assert_eq!(queued(fake, &stream, || stream.copy(&a, &mut pinned)), [1, 0, 0, 0, 0]);
        assert_eq!(queued(fake, &stream, || stream.fill(&mut a, 1.5)), [0, 0, 1, 0, 0]);
        assert_eq!(queued(fake, &stream, || stream.upload(&[1u8; 100]).map(drop)), [1, 0, 0, 0, 0]);
        assert_eq!(queued(fake, &stream, || stream.download(&b).map(drop)), [1, 0, 0, 0, 0]);

        fake.set_device(0);
        let calls = fake.calls_during(|| stream.copy(&pinned, &mut a).unwrap());
        assert_eq!(count(&calls, ""), 2, "the context's query and the copy: {calls:?}");
    });
}

#[test]
fn wide_rows_are_one_strided_call() {
    on_each_vendor(|fake| {
        let stream = stream(fake, 0);
        let mut pitched: Buffer<u8, 3> = stream.pitched([3, 2000, 300]).unwrap();
        let pinned: Buffer<u8, 3> = stream.zeros_in(MemoryKind::Pinned, [3, 2000, 300]).unwrap();
        assert_eq!(queued(fake, &stream, || stream.copy(&pinned, &mut pitched)), [0, 1, 0, 0, 0]);
        let inner = || stream.copy(pinned.slice((.., 1.., ..))?, pitched.slice_mut((.., 1.., ..))?);
        assert_eq!(queued(fake, &stream, inner), [0, 1, 0, 0, 0]);
    });
}

#[test]
fn narrow_rows_cross_the_bus_as_one_dense_transfer() {
    on_each_vendor(|fake| {
        let stream = stream(fake, 0);
        let (shape, column) = ([20_000, 8], (.., ..2));
        let mut gpu: Buffer<u8, 2> = stream.zeros(shape).unwrap();
        let mut pinned: Buffer<u8, 2> = stream.zeros_in(MemoryKind::Pinned, shape).unwrap();
        let mut packed: Buffer<u8, 2> = stream.zeros_in(MemoryKind::Pinned, [20_000, 2]).unwrap();
        let mut plain = vec![0u8; 160_000];

        let gather = || stream.copy(gpu.slice(column)?, &mut packed);
        assert_eq!(queued(fake, &stream, gather), [1, 0, 0, 1, 0]);
        let both_strided = || stream.copy(gpu.slice(column)?, pinned.slice_mut(column)?);
        assert_eq!(queued(fake, &stream, both_strided), [1, 0, 0, 1, 0]);
        let from_slice =
            || stream.copy(View::from_slice(&plain, shape)?.slice(column)?, gpu.slice_mut(column)?);
        assert_eq!(queued(fake, &stream, from_slice), [1, 0, 0, 1, 0]);
        let to_slice = || {
            stream.copy(
                gpu.slice(column)?,
                ViewMut::from_slice(&mut plain, shape)?.slice_mut(column)?,
            )
        };
        assert_eq!(queued(fake, &stream, to_slice), [1, 0, 0, 1, 0]);
    });
}

#[test]
fn strided_work_within_a_device_is_one_kernel() {
    on_each_vendor(|fake| {
        let stream = stream(fake, 0);
        let mut array: Buffer<[u8; 3], 4> = stream.pitched([8, 6, 6, 6]).unwrap();
        let copy =
            || stream.copy_within(&mut array, [0..4, 1..5, 1..5, 1..5], [4..8, 0..4, 2..6, 0..4]);
        assert_eq!(queued(fake, &stream, copy), [0, 0, 0, 1, 0]);
        let fill = || stream.fill(array.slice_mut([1..7, 1..5, 1..5, 1..5])?, [1, 2, 3]);
        assert_eq!(
            queued(fake, &stream, fill),
            [1, 0, 0, 1, 0],
            "the value's upload, and the kernel"
        );
        assert_eq!(fake.loaded().1, fake.vendor == Vendor::Rocm, "NVIDIA needs no compiler");
    });
}

#[test]
fn pageable_memory_goes_through_a_bounded_ring_made_on_first_use() {
    on_each_vendor(|fake| {
        let stream = stream(fake, 0);
        let (mut gpu, mut plain) = (stream.zeros::<u8, 1>(40 << 20).unwrap(), vec![1u8; 40 << 20]);
        assert_eq!(fake.live().pinned_bytes, 0);
        assert_eq!(queued(fake, &stream, || stream.copy(&plain, &mut gpu)), [10, 0, 0, 0, 0]);
        assert_eq!(queued(fake, &stream, || stream.copy(&gpu, &mut plain)), [10, 0, 0, 0, 0]);
        assert_eq!(fake.live().pinned_bytes, 16 << 20);

        std::thread::scope(|scope| {
            for _ in 0..8 {
                scope.spawn(|| stream.device().stream().unwrap().upload(&plain).unwrap());
            }
        });
        assert!(fake.live().pinned_bytes <= 64 << 20, "{:?}", fake.live());
    });
}

#[test]
fn peers_copy_directly_and_others_through_the_host() {
    on_each_vendor(|fake| {
        let [first, peer, stranger] = [0, 1, 2].map(|ordinal| stream(fake, ordinal));
        let source = first.zeros::<u8, 1>(12 << 20).unwrap();
        let mut near = peer.zeros::<u8, 1>(12 << 20).unwrap();
        assert_eq!(queued(fake, &first, || first.copy(&source, &mut near)), [1, 0, 0, 0, 0]);
        assert_eq!(fake.live().pinned_bytes, 0);
        let mut far = stranger.zeros::<u8, 1>(12 << 20).unwrap();
        assert_eq!(queued(fake, &first, || first.copy(&source, &mut far)), [6, 0, 0, 0, 0]);
    });
}

#[test]
fn thousands_of_pieces_are_one_kernel() {
    on_each_vendor(|fake| {
        let stream = stream(fake, 0);
        let page = |index: usize| index * 64..(index + 1) * 64;
        let mut cache = stream.zeros::<u8, 1>(8192 * 64).unwrap();
        let pinned = stream.zeros_in::<u8, 1>(MemoryKind::Pinned, 4096 * 64).unwrap();
        let plain = vec![0u8; 4096 * 64];
        for source in [pinned.view(), View::from(&plain)] {
            let swap_in = || {
                let pages = (0..4096).map(|index| source.slice(page(index)).unwrap());
                stream
                    .copy_many(pages.zip(cache.slices_mut((0..4096).map(|index| page(index * 2)))?))
            };
            assert_eq!(queued(fake, &stream, swap_in), [0, 0, 0, 1, 0]);
        }
        let within = || {
            let mut pages = cache.slices_mut((0..8192).map(page))?;
            let later = pages.split_off(4096);
            stream.copy_many(pages.into_iter().rev().zip(later))
        };
        assert_eq!(queued(fake, &stream, within), [0, 0, 0, 1, 0]);
    });
}

#[test]
fn events_are_lazy_until_a_buffer_crosses_streams_and_eager_after() {
    on_each_vendor(|fake| {
        let (producer, consumer) = (stream(fake, 0), stream(fake, 0));
        let mut shared = producer.zeros::<u8, 1>(64).unwrap();
        let mut copy = consumer.zeros::<u8, 1>(64).unwrap();
        let ordering = |work: &mut dyn FnMut() -> offhand::Result<()>| {
            let calls = fake.calls_during(|| work().unwrap());
            ["EventRecord", "StreamWaitEvent", "Synchronize"].map(|part| count(&calls, part))
        };
        assert_eq!(ordering(&mut || producer.fill(&mut shared, 1)), [0, 0, 0]);
        assert_eq!(ordering(&mut || consumer.copy(&shared, &mut copy))[1..], [1, 0]);
        assert_eq!(ordering(&mut || consumer.copy(&shared, &mut copy)), [1, 0, 0]);
        // Both sides already have their events, so the wait takes in no later work.
        assert_eq!(ordering(&mut || producer.fill(&mut shared, 2)), [1, 1, 0]);
        assert_eq!(ordering(&mut || consumer.copy(&shared, &mut copy)), [1, 1, 0]);
    });
}
