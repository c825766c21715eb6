//! Fails each driver call of a full workload in turn, from the driver's start to the last free.

use std::io::{Read, Write};

use offhand::{Advice, Buffer, Device, ErrorKind, MemoryKind, Priority, Result, View};
use offhand_fake::{Control, Live, Setup, Vendor};

use crate::work::{Mixer, fill_natively};
use crate::{eventually, in_fork, sized};

const UNKNOWN_ERROR: i32 = 999;

/// Parts of the names of calls whose failure the program need not hear of: they name an error, give
/// something back, ask what can be asked again, or come after the work was queued.
const ABSORBED: &[&str] = &[
    "ExchangeStreamCaptureMode",
    "Error",
    "Free",
    "Destroy",
    "Unload",
    "Query",
    "EventCreate",
    "EventRecord",
    "Current",
    "etDevice",
    "CanAccessPeer",
    "Uuid",
    "PCI",
];
/// Those that give something back, which then stays with the driver.
const RELEASES: &[&str] = &["Free", "Destroy", "Unload", "Unregister", "Current", "etDevice"];

fn is_among(symbol: &str, parts: &[&str]) -> bool {
    parts.iter().any(|part| symbol.contains(part))
}

/// Every result is asserted, so it returns either an error or the truth.
fn workload(fake: Control) -> Result<()> {
    let device = |ordinal| offhand::device(&fake.device(ordinal));
    let (own, peer, stranger) = (device(0)?, device(1)?, device(2)?);
    let (main, beside) = (own.stream()?, own.stream_with_priority(Priority::High)?);
    let start = main.record_timed()?;

    let numbers: Vec<u32> = (0..64).collect();
    let source = main.upload(View::from_slice(&numbers, [8, 8])?)?;
    let mut grid: Buffer<u32, 2> = beside.pitched([8, 8])?;
    beside.fill(grid.slice_mut((.., 2..))?, 1)?;
    let mixer = Mixer::new(&own)?;
    mixer.mix(&main, source.view(), grid.view_mut())?;
    let graph =
        main.capture(|main| mixer.mix(main, beside.upload(&source)?.view(), grid.view_mut()))?;
    // SAFETY: no slice is alive.
    unsafe { beside.replay(&graph)? };
    let twice = |n: &u32| Mixer::model(*n, Mixer::model(*n, u32::from(n % 8 >= 2)));
    let expected: Vec<_> = numbers.iter().map(twice).collect();

    own.enable_access(&peer)?;
    let mut moved = peer.stream()?.upload(&grid)?;
    for stream in [&main, &stranger.stream()?, &offhand::device("host")?.stream()?, &main] {
        moved = stream.upload(&moved)?;
    }
    assert_eq!(beside.download(&moved)?, expected);
    // Else the first hold would load their built-in kernels, and keep a failure for their first use.
    for other in [&peer, &stranger] {
        let stream = other.stream()?;
        stream.fill(stream.zeros::<u32, 2>([2, 2])?.slice_mut((.., 1..))?, 1)?;
        stream.synchronize()?;
    }

    for kind in [MemoryKind::Pinned, MemoryKind::Coherent, MemoryKind::Managed] {
        let mut row: Buffer<u32> = main.zeros_in(kind, 8)?;
        if kind == MemoryKind::Managed {
            own.advise(&row, Advice::ReadMostly)?;
            main.prefetch(&row, own.id())?;
        }
        main.copy(grid.index_axis(0, 1)?, &mut row)?;
        assert_eq!(row.read()?, &expected[8..16]);
    }
    let mut registered = own.register(vec![0u32; 2])?;
    main.copy(source.index_axis(0, 1)?.slice(..2)?, registered.view_mut())?;
    assert_eq!(registered.unregister()?, [8, 9]);

    let mut pages: Buffer<u32> = main.zeros_in(MemoryKind::Exportable, 4)?;
    let [first, second] = pages.slices_mut([0..2, 2..4])?;
    main.copy_many([(View::from(&numbers[2..4]), first), (View::from(&numbers[..2]), second)])?;
    fill_natively(&beside, pages.slice_mut(3..)?, 9)?;
    assert_eq!(main.download(&pages)?, [2, 3, 0, 9]);
    // SAFETY: nobody opens it.
    drop(unsafe { pages.view().export()? });

    let large = vec![7u8; 5 << 20];
    let (mut there, mut back) = (main.upload(&large)?, vec![0; 5 << 20]);
    own.copy(&[1u8], there.slice_mut(..1)?)?;
    own.copy(&there, &mut back)?;
    assert!(back[0] == 1 && back[1..] == large[1..]);

    // On a shared stream the driver does the waiting, while frees and a load wait for that to end.
    let shared = own.stream()?;
    shared.native()?;
    shared.host_task(|| ())?;
    let there = shared.upload(&offhand::device("host")?.stream()?.upload(&source)?)?;
    drop((Mixer::new(&own)?, shared.zeros_in::<u8, 1>(MemoryKind::Managed, 1)?));
    own.trim()?;
    assert_eq!(shared.download(&there)?, numbers);

    main.host_task(|| ())?;
    beside.wait(&main.record()?)?;
    beside.record_timed()?.elapsed_since(&start)?;
    main.is_idle()?;
    main.synchronize()
}

/// Waits until the driver holds no more than `allowed`.
fn settles_to(fake: Control, allowed: impl Fn(Live) -> bool) -> bool {
    let devices: Vec<Device> = offhand::devices();
    eventually(|| {
        devices.iter().for_each(|device| _ = device.trim());
        devices.iter().all(|device| device.memory_stats().live_bytes == 0) && allowed(fake.live())
    })
}

fn objects(live: Live) -> usize {
    live.allocations + live.streams + live.events + live.graphs + live.modules
}

/// What the devices keep for good: the stream of their blocking copies, the built-in kernels, and
/// the words of the holds. CUDA's share a page. HIP allocates one for each hold that overlaps others,
/// and the workload has three: behind its host task, the CPU's stream and the CPU's hop.
fn kept(fake: Control, live: Live) -> bool {
    let (pages, signals) = fake.vendor.pick((1, 0), (0, 3));
    live.streams <= 1
        && live.modules <= 3
        && live.signals <= signals
        && live.allocations - live.signals <= pages
        && live.pinned_bytes == (live.allocations - live.signals) * 4096
        && live.device_bytes == [0; 3]
        && live.events <= 2
        && live.graphs == 0
}

/// The calls of a workload in which nothing fails. A process of its own keeps the driver unstarted.
fn calls_of_a_good_run(fake: Control) -> Vec<(String, u64)> {
    let (mut reader, mut writer) = std::io::pipe().unwrap();
    let good = in_fork(|| {
        workload(fake).unwrap();
        assert!(settles_to(fake, |live| kept(fake, live)), "{:?}", fake.live());
        for (symbol, count) in fake.take_calls() {
            writeln!(writer, "{symbol} {count}").unwrap();
        }
    });
    assert_eq!(good, Ok(()));
    drop(writer);
    let mut text = String::new();
    reader.read_to_string(&mut text).unwrap();
    let calls = text.lines().filter_map(|line| line.split_once(' '));
    calls.map(|(symbol, count)| (symbol.to_owned(), count.parse().unwrap())).collect()
}

fn survives(fake: Control, symbol: &str, skip: u64) {
    // A real driver ends a capture even when it fails to, and the fake's failures do nothing at all.
    let stays_in_capture = symbol.contains("EndCapture");
    if stays_in_capture {
        fake.ignore(fake.vendor.pick("cuStreamDestroy_v2", "hipStreamDestroy"));
    }
    fake.fail_after(skip, Some(symbol), UNKNOWN_ERROR);
    let outcome = workload(fake);
    match &outcome {
        Err(error) => assert!(error.operation().is_some(), "{error}"),
        Ok(()) if is_among(symbol, ABSORBED) => {}
        // How many calls a run makes depends a little on how far the streams have got.
        Ok(()) => assert_eq!(fake.cancel_failures(), 1, "the failure was swallowed"),
    }
    if stays_in_capture {
        return;
    }
    let spare = usize::from(is_among(symbol, RELEASES)) * 3;
    let is_clean =
        |live| kept(fake, live) || objects(live) - live.signals <= 7 + spare && spare > 0;
    // Compiling is lazy, so this asks without a driver call that could take the failure.
    let is_lost =
        || (0..3).any(|n| offhand::device(&fake.device(n)).and_then(|d| d.compile("")).is_err());
    let kind = outcome.map_err(|error| error.kind());
    if !matches!(kind, Err(ErrorKind::Unavailable | ErrorKind::DeviceLost)) {
        assert!(settles_to(fake, |live| is_clean(live) || is_lost()), "{:?} leaked", fake.live());
        fake.cancel_failures();
        if !is_lost() {
            workload(fake).expect("one failure must not spoil the next run");
        }
    }
    assert_eq!(fake.take_violations(), [""; 0]);
}

fn survives_each(vendor: Vendor) {
    // Each run is a new process, which would otherwise compile the built-in kernels again.
    let cache = concat!(env!("CARGO_TARGET_TMPDIR"), "/each-failure");
    Setup::new([vendor]).env("OFFHAND_CACHE", cache).run(|| {
        let fake = Control::of(vendor);
        // So that the calls are counted with the cache as the runs will find it.
        assert_eq!(in_fork(|| workload(fake).unwrap()), Ok(()));
        let calls = calls_of_a_good_run(fake);
        assert!(calls.len() > 30, "{calls:?}");
        let mut faults = Vec::new();
        for (symbol, count) in calls {
            // The quick run takes a few of each symbol's calls, evenly spread.
            let stride = count.div_ceil(sized(3, usize::MAX) as u64);
            for skip in (0..count).step_by(stride as usize) {
                let ended = in_fork(|| survives(fake, &symbol, skip));
                faults.extend(ended.err().map(|how| format!("call {skip} of {symbol}: {how}")));
            }
        }
        assert!(faults.is_empty(), "{faults:#?}");
    });
}

#[test]
fn each_failed_cuda_call_is_an_error_and_never_a_panic_a_hang_or_a_leak() {
    survives_each(Vendor::Cuda);
}

#[test]
fn each_failed_hip_call_is_an_error_and_never_a_panic_a_hang_or_a_leak() {
    survives_each(Vendor::Rocm);
}
