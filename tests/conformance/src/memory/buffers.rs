//! One-dimensional buffers: making, slicing and casting them.

use offhand::{Allocation, Buffer, ErrorKind, MemoryKind, View};

use crate::harness::refused;

cases! {
    fn upload_then_download_round_trips(device) {
        let stream = device.stream()?;
        for len in [1, 5, 4097, 262_144, 262_145, 5_000_001] {
            let numbers: Vec<u32> = (0..len).collect();
            assert!(stream.download(&stream.upload(&numbers)?)? == numbers, "{len} elements");
        }
    }

    fn empty_work_succeeds(device) {
        let stream = device.stream()?;
        for kind in MemoryKind::ALL {
            let mut empty: Buffer<f64> = stream.zeros_in(kind, 0)?;
            stream.fill(&mut empty, 1.0)?;
            stream.copy(&[], empty.slice_mut(0..0)?)?;
            device.copy(&empty, &mut [])?;
            assert_eq!(stream.download(&empty)?, [0.0; 0]);
            assert_eq!(empty.read().is_ok(), kind.is_host_accessible());
        }
        let mut flat: Buffer<u8, 2> = stream.pitched([0, 5])?;
        stream.fill(&mut flat, 1)?;
        assert_eq!(stream.download(&stream.upload(&[(); 3])?)?.len(), 3);
        assert_eq!(device.memory_stats().live_bytes, 0);
    }

    fn sizes_that_wrap_are_refused(device) {
        let stream = device.stream()?;
        refused(stream.zeros::<u64, 1>(usize::MAX / 8 + 2), ErrorKind::Overflow);
        refused(stream.zeros::<u8, 2>([1 << 32, 1 << 32]), ErrorKind::Overflow);
        refused(stream.zeros::<u8, 3>([usize::MAX, usize::MAX, 0]), ErrorKind::Overflow);
        refused(stream.pitched::<u8, 2>([1 << 57, 1]), ErrorKind::Overflow);
        refused(View::from_slice(&[0u8; 4], [1 << 63, 2, 2]), ErrorKind::Overflow);
    }

    #[expect(clippy::reversed_empty_ranges)]
    fn slices_are_checked(device) {
        let stream = device.stream()?;
        let mut numbers = stream.upload(&[0, 1, 2, 3, 4])?;
        assert_eq!(stream.download(numbers.slice(1..)?.slice(..=2)?)?, [1, 2, 3]);
        assert!(numbers.slice(5..)?.is_empty());
        let text = refused(numbers.slice(3..6), ErrorKind::OutOfBounds);
        assert_eq!(text, "slice: 3..6 is not a range within 5 elements");
        refused(numbers.slice(3..2), ErrorKind::OutOfBounds);
        refused(numbers.slice(..=usize::MAX), ErrorKind::OutOfBounds);
        refused(numbers.split_at_mut(6), ErrorKind::OutOfBounds);
    }

    fn shared_slices_may_overlap(device) {
        let stream = device.stream()?;
        let numbers = stream.upload(&[1, 2, 3, 4])?;
        refused(numbers.slices([0..2, 3..5]), ErrorKind::OutOfBounds);
        let [back, front] = numbers.slices([1..4, 0..2])?;
        assert_eq!((stream.download(front)?, stream.download(back)?), (vec![1, 2], vec![2, 3, 4]));
    }

    fn mutable_slices_must_be_disjoint(device) {
        let stream = device.stream()?;
        let mut numbers = stream.zeros::<u8, 1>(8)?;
        refused(numbers.slices_mut([0..2, 5..8, 1..3]), ErrorKind::Overlap);
        refused(numbers.slices_mut([0..2, 7..9]), ErrorKind::OutOfBounds);
        for (part, value) in numbers.slices_mut(vec![6..8, 0..2, 1..1, 2..3])?.into_iter().zip(1..) {
            stream.fill(part, value)?;
        }
        assert_eq!(stream.download(&numbers)?, [2, 2, 4, 0, 0, 0, 1, 1]);
    }

    fn casts_check_size_and_alignment(device) {
        let stream = device.stream()?;
        let mut bytes = stream.upload(&[1u8, 1, 1, 1, 2, 2, 2, 2, 3])?;
        assert_eq!(stream.download(bytes.slice(..8)?.cast::<u32>()?)?, [0x0101_0101, 0x0202_0202]);
        refused(bytes.cast::<u32>(), ErrorKind::ShapeMismatch);
        refused(bytes.slice(1..5)?.cast::<u32>(), ErrorKind::Misaligned);
        stream.fill(bytes.slice_mut(2..6)?.cast::<u16>()?, 0x0707)?;

        let bytes = bytes.into_cast::<u16>().unwrap_err().value;
        let triples = bytes.into_cast::<[u8; 3]>()?;
        assert_eq!(stream.download(&triples)?, [[1, 1, 7], [7, 7, 7], [2, 2, 3]]);
    }

    fn unaligned_bytes_upload(device) {
        let stream = device.stream()?;
        let file = [[0].as_slice(), &1.5f64.to_ne_bytes(), &(-2.0f64).to_ne_bytes()].concat();
        assert_eq!(stream.download(&stream.upload_bytes::<f64>(&file[1..])?)?, [1.5, -2.0]);
        refused(stream.upload_bytes::<f64>(&file), ErrorKind::ShapeMismatch);
    }

    fn the_host_cannot_read_device_memory(device) {
        let stream = device.stream()?;
        let mut numbers = stream.upload(&[1, 2])?;
        refused(numbers.read(), ErrorKind::Inaccessible);
        refused(numbers.write(), ErrorKind::Inaccessible);
    }

    fn alignment_is_honoured(device) {
        #[derive(Clone, Copy, bytemuck::Pod, bytemuck::Zeroable)]
        #[repr(C, align(1024))]
        struct Page([u8; 1024]);

        let stream = device.stream()?;
        let mut kept = Vec::new();
        for kind in MemoryKind::ALL {
            for alignment in [1, 512, 4096, 1 << 22] {
                let buffer: Buffer<u8> = stream.zeros_in(Allocation::new(kind).aligned(alignment), 300)?;
                assert_eq!(buffer.as_ptr().addr() % alignment.max(256), 0, "{kind:?}");
                assert_eq!(stream.download(&buffer)?, [0; 300]);
                kept.push(buffer);
            }
        }
        assert!(stream.zeros::<Page, 1>(3)?.as_ptr().is_aligned());
        let odd = Allocation::new(MemoryKind::Device).aligned(48);
        refused(stream.zeros_in::<u8, 1>(odd, 1), ErrorKind::InvalidArgument);
    }
}
