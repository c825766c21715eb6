//! `copy_many`.

use offhand::{Buffer, ErrorKind, Figures, View, ViewMut};

use super::random_home;
use crate::harness::{Gate, queue_panic, refused};

cases! {
    fn pieces_that_cover_a_buffer_clear_its_failure(device) {
        let stream = device.stream()?;
        // One piece, small ones, one of each size, and ones that leave a gap.
        for (cuts, len) in [(std::slice::from_ref(&(0..8)), 8), (&[0..3, 3..8], 8), (&[0..3, 3..1 << 19], 1 << 19), (&[0..3, 4..8], 8)] {
            let (fresh, mut spoiled) = (stream.upload(&vec![5; len])?, stream.zeros::<i32, 1>(len)?);
            let failing = device.stream()?;
            let gate = Gate::shut(&failing)?;
            queue_panic(&failing)?;
            failing.fill(&mut spoiled, 1)?;
            drop(gate);
            refused(failing.synchronize(), ErrorKind::TaskPanicked);
            let sources = cuts.iter().map(|cut| fresh.slice(cut.clone()).unwrap());
            stream.copy_many(sources.zip(spoiled.slices_mut(cuts)?))?;
            match cuts.iter().map(|cut| cut.len()).sum::<usize>() == len {
                true => assert_eq!(stream.download(&spoiled)?, vec![5; len]),
                false => _ = refused(stream.download(&spoiled), ErrorKind::TaskPanicked),
            }
        }
    }

    fn a_source_that_failed_work_wrote_stops_every_pair(device) {
        let (failing, stream) = (device.stream()?, device.stream()?);
        let (good, mut bad) = (stream.upload(&[1; 8])?, failing.upload(&[2; 8])?);
        let gate = Gate::shut(&failing)?;
        queue_panic(&failing)?;
        failing.fill(&mut bad, 3)?;
        drop(gate);
        refused(failing.synchronize(), ErrorKind::TaskPanicked);
        let (good, bad) = (good.reshape([4, 2])?, bad.reshape([4, 2])?);
        let mut out = stream.zeros::<i32, 2>([8, 1])?;
        let (front, back) = out.split_at_mut(4)?;
        let pairs = [(good.slice((.., ..1))?, front), (bad.slice((.., ..1))?, back)];
        refused(stream.copy_many(pairs), ErrorKind::TaskPanicked);
        assert_eq!(stream.download(&out)?, [0; 8]);
    }

    fn scattered_pieces_arrive_from_anywhere(device) {
        let (stream, mut random) = (device.stream()?, fastrand::Rng::with_seed(device.id().ordinal.into()));
        for round in 0..40 {
            let (pages, page) = if round % 20 == 0 { (300, 70_000) } else { (random.usize(1..60), 100) };
            let (mut input, mut output) = (vec![0u8; pages * page], vec![0u8; pages * page]);
            random.fill(&mut input);
            let homes = [random_home(device, &mut random), random_home(device, &mut random)];
            let [mut source, mut destination] = homes.clone().map(|home| {
                home.map(|(device, kind)| device.stream().unwrap().zeros_in::<u8, 1>(kind, input.len()).unwrap())
            });
            source.iter_mut().try_for_each(|source| stream.copy(&input, source))?;

            let mut order = Vec::from_iter(0..pages);
            random.shuffle(&mut order);
            let pick = |(from, to): (usize, usize)| {
                let (skip, len) = if random.bool() { (0, page) } else { (random.usize(..9), random.usize(..page - 9)) };
                (from * page..from * page + len, to * page + skip..to * page + skip + len)
            };
            let (from, to): (Vec<_>, Vec<_>) = order.into_iter().enumerate().map(pick).unzip();
            let all = source.as_ref().map_or(View::from(&input), Buffer::view);
            let mut target = destination.as_mut().map_or(ViewMut::from(&mut output), Buffer::view_mut);
            stream.copy_many(all.slices(&from)?.into_iter().zip(target.slices_mut(&to)?))?;

            let mut expected = vec![0; input.len()];
            from.into_iter().zip(to).for_each(|(from, to)| expected[to].copy_from_slice(&input[from]));
            assert!(stream.download(target)? == expected, "{pages} pages of {page}, {homes:?}");
        }
    }

    fn pieces_of_any_size_and_shape_go_together(device) {
        let stream = device.stream()?;
        let numbers = Vec::from_iter(0..1 << 20);
        let matrix = stream.upload(View::from_slice(&numbers, [1024, 1024])?)?;
        let parts = [[0..1024, 0..1024], [5..6, 0..3], [1..3, 7..8], [0..0, 0..9]];
        let shape = |part: &[std::ops::Range<usize>; 2]| [part[0].len(), part[1].len()];
        let mut copies = parts.each_ref().map(|part| stream.zeros::<i32, 2>(shape(part)).unwrap());
        stream.copy_many(parts.map(|part| matrix.slice(part).unwrap()).into_iter().zip(&mut copies))?;
        let copies = copies.each_ref().map(|copy| stream.download(copy).unwrap());
        assert!(copies == [numbers, vec![5120, 5121, 5122], vec![1031, 2055], vec![]]);
    }

    fn a_batch_is_queued_and_ordered_like_a_copy(device) {
        let (held, reader) = (device.stream()?, device.stream()?);
        let (mut pages, mut copy) = (held.zeros::<u8, 1>(6)?, reader.zeros::<u8, 1>(6)?);
        let gate = Gate::shut(&held)?;
        held.copy_many([&[1u8, 1], &[2, 2]].into_iter().zip(pages.slices_mut([0..2, 4..6])?))?;
        let [a, b] = pages.slices_mut([4..5, 2..3])?;
        held.copy_many([(a, b)])?;
        reader.copy(&pages, &mut copy)?;
        drop(gate);
        assert_eq!(reader.download(&copy)?, [1, 1, 2, 0, 2, 2]);
    }

    fn a_refusal_carries_its_pair_and_its_numbers(device) {
        let stream = device.stream()?;
        let mut pages = stream.upload(&[1, 2, 3, 4, 5, 6])?;
        assert_eq!(pages.slice(2..9).unwrap_err().figures(), Some(&Figures::Bound { needed: 9, limit: 6 }));
        let [a, b, c, d] = pages.slices_mut([0..1, 1..2, 2..3, 3..5])?;
        let error = stream.copy_many([(a, b), (c, d)]).unwrap_err();
        assert_eq!((error.index(), error.figures()), (Some(1), Some(&Figures::shapes(&[1], &[2]))));
    }

    fn a_batch_may_leave_its_first_two_buffers(device) {
        let stream = device.stream()?;
        let (first, second) = (stream.upload(&[1, 2, 3])?, stream.upload(&[4, 5])?);
        let mut all = stream.zeros::<i32, 1>(6)?;
        let sources = [first.slice(1..)?, first.slice(..1)?, second.view(), first.slice(..1)?];
        stream.copy_many(sources.into_iter().zip(all.slices_mut([4..6, 0..1, 1..3, 3..4])?))?;
        assert_eq!(stream.download(&all)?, [1, 4, 5, 1, 2, 3]);
    }

    fn one_bad_pair_refuses_the_batch(device) {
        let stream = device.stream()?;
        let mut pages = stream.upload(&[1, 2, 3, 4, 5, 6])?;
        let [a, b, c, d] = pages.slices_mut([0..1, 1..2, 2..3, 3..5])?;
        assert!(refused(stream.copy_many([(a, b), (c, d)]), ErrorKind::ShapeMismatch).contains("pair 1"));
        // SAFETY: no slice of the buffer is live.
        let alias = |at| unsafe { pages.slice(at..at + 2).unwrap().alias_mut() };
        refused(stream.copy_many([(alias(0), alias(2)), (alias(0), alias(3))]), ErrorKind::Overlap);
        refused(stream.copy_many([(alias(0), alias(2)), (alias(2), alias(4))]), ErrorKind::Overlap);
        assert_eq!(stream.download(&pages)?, [1, 2, 3, 4, 5, 6]);
        stream.copy_many([(alias(0), alias(2)), (alias(0), alias(4))])?;
        assert_eq!(stream.download(&pages)?, [1, 2, 1, 2, 1, 2]);
    }
}
