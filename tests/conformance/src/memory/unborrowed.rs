//! Memory that has a name which no borrow protects.
#![expect(clippy::undocumented_unsafe_blocks, reason = "only Offhand's calls touch the elements")]

use std::sync::atomic::{AtomicBool, Ordering};

use offhand::dlpack::Request;
use offhand::{Buffer, MemoryKind, Stream, View, ViewMut, pointer_info};

use crate::harness::{Gate, Outcome};

/// Reads `source` again and again, while another thread calls `write` with rising numbers.
fn assert_reads_are_whole(
    stream: &Stream,
    source: View<'_, u32>,
    mut write: impl FnMut(u32) -> offhand::Result<()> + Send,
) -> Outcome {
    let (is_over, mut seen) = (AtomicBool::new(false), vec![0; source.len()]);
    let rounds = ((40 << 20) / size_of_val(&seen[..])).min(600);
    std::thread::scope(|scope| {
        let writer = scope.spawn(|| {
            (1..).take_while(|_| !is_over.load(Ordering::Relaxed)).try_for_each(&mut write)
        });
        let torn = (0..rounds).try_fold(0, |torn, round| {
            match round % 3 {
                0 => stream.copy(source, &mut seen),
                1 => stream.device().copy(source, &mut seen),
                _ => stream.copy_many([(source, &mut seen)]),
            }
            .map(|()| torn + usize::from(seen[1..] != seen[..seen.len() - 1]))
        });
        is_over.store(true, Ordering::Relaxed);
        writer.join().unwrap()?;
        assert_eq!(torn?, 0, "of {rounds} reads of {} elements", seen.len());
        Ok(())
    })
}

cases! {
    fn a_download_sees_one_whole_write_of_another_thread(device) {
        let (reader, writer) = (device.stream()?, device.stream()?);
        // In the call, in one submission, and in several pieces.
        for len in [8 << 10, 200 << 10, 1100 << 10] {
            let mut buffer: Buffer<u32> = writer.zeros(len)?;
            let raw = unsafe { View::from_raw(buffer.as_ptr(), len)? };
            let fill = |value| writer.fill(&mut buffer, value).and(writer.synchronize());
            assert_reads_are_whole(&reader, raw, fill)?;

            let tensor = unsafe { reader.import_dlpack(reader.export_dlpack(&buffer, Request::new().stream(reader.dlpack_stream()))?)? };
            let mut raw = unsafe { ViewMut::from_raw(buffer.as_mut_ptr(), len)? };
            let upload = |value| writer.copy(&vec![value; len], &mut raw).and(writer.synchronize());
            assert_reads_are_whole(&reader, tensor.view()?, upload)?;
        }
    }

    fn a_waiting_download_does_not_hold_up_other_threads(device) {
        let (reader, writer) = (device.stream()?, device.stream()?);
        let mut buffer: Buffer<u32> = writer.zeros(1100 << 10)?;
        let raw = unsafe { View::from_raw(buffer.as_ptr(), buffer.len())? };
        let gate = Gate::shut(&writer)?;
        writer.fill(&mut buffer, 1)?;
        let seen = std::thread::scope(|scope| {
            let download = scope.spawn(|| reader.download(raw));
            for value in 2..20 {
                std::thread::yield_now();
                writer.fill(&mut buffer, value)?;
            }
            drop(gate);
            download.join().unwrap()
        })?;
        assert!(seen[0] != 0 && seen[1..] == seen[..seen.len() - 1]);
    }

    fn a_raw_view_outlasts_the_registration_that_it_joined(device) {
        let stream = device.stream()?;
        let mut registered = device.register(vec![1u32; 4096])?;
        let raw = unsafe { View::<u32>::from_raw(registered.as_ptr(), 4096)? };
        for value in 2..5 {
            let gate = Gate::shut(&stream)?;
            stream.fill(&mut registered, value)?;
            assert!(format!("{raw:?}").contains(&format!("{:?}", MemoryKind::Pinned)));
            let copy = device.stream()?.upload(raw)?;
            drop(gate);
            assert_eq!(stream.download(&copy)?, [value; 4096]);

            let owner = registered.unregister()?;
            assert_eq!(pointer_info(owner.as_ptr()), None);
            assert!(format!("{raw:?}").ends_with("in a host slice"));
            assert_eq!(stream.download(&stream.upload(raw)?)?, owner);
            registered = device.register(owner)?;
        }
    }
}
