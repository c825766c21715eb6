//! Calls of the C library, each beside the same call in Rust.
#![allow(unsafe_code)]

use std::ffi::{CStr, c_int};
use std::hint::black_box;
use std::mem::MaybeUninit;
use std::ptr::null;

use anyhow::{Result, ensure};
use offhand::{Buffer, Launch};
use offhand_capi::*;

use super::{QUEUED, pattern};
use crate::race::{Outcome, Race, Work};
use crate::suite::{Bench, Suite};

/// What a call from C may cost beyond the same call in Rust, in seconds.
const ALLOWANCE: f64 = 50e-9;
const BYTES: usize = 64;
const KERNEL: &CStr = c"__global__ void add(const unsigned char* a, const unsigned char* b,
    unsigned char* sum, unsigned n) { sum[n] = a[n] + b[n]; }";

pub fn register(suite: &mut Suite) {
    suite.overhead("c/synchronize an idle stream", ALLOWANCE, synchronize);
    suite.overhead("c/pointer info", ALLOWANCE, pointer_info);
    suite.overhead("c/allocate and free", ALLOWANCE, allocate);
    suite.overhead("c/record and destroy an event", ALLOWANCE, event);
    suite.overhead("c/copy 64 B", ALLOWANCE, copy);
    suite.overhead("c/copy a 4x4 box", ALLOWANCE, copy_box);
    suite.overhead("c/upload 64 B", ALLOWANCE, upload);
    suite.overhead("c/fill 64 B", ALLOWANCE, fill);
    suite.overhead("c/launch with three buffers", ALLOWANCE, launch);
    let (pieces, bytes) = (suite.draw(4, 100_000), suite.draw(8, 1 << 10));
    let name = format!("c/each of drawn {pieces} copies of {bytes} B");
    suite.overhead(name, ALLOWANCE, move |bench| {
        copy_many(bench, bench.size(pieces * bytes) / bytes, bytes)
    });
}

/// Work of so many calls from C, against that from Rust.
fn race<'a>(
    bench: &'a Bench,
    calls: usize,
    c: impl Work + 'a,
    rust: impl Work + 'a,
) -> Result<Outcome> {
    Race::new(bench, c).peer("Rust", rust).per(calls).run()
}

/// Calls a function, and checks its status.
macro_rules! c {
    ($call:expr) => {{
        #[allow(unused_unsafe, reason = "some functions take only handles")]
        // SAFETY: every pointer here is to a live value, and the kernel keeps to its views.
        let status = unsafe { $call };
        check(status)
    }};
}

/// [`c!`], for a function whose last argument is its result.
macro_rules! get {
    ($function:ident($($argument:expr),*)) => {{
        let mut result = MaybeUninit::uninit();
        c!($function($($argument,)* result.as_mut_ptr()))?;
        // SAFETY: a call that succeeds has written it.
        unsafe { result.assume_init() }
    }};
}

fn check(status: c_int) -> Result<()> {
    // SAFETY: the message lasts until this thread's next failure.
    ensure!(status == 0, "{:?}", unsafe { CStr::from_ptr(offhand_last_error()) });
    Ok(())
}

/// A stream, two buffers of a pattern and one of zeros, in each language.
struct Both {
    stream: offhand::Stream,
    buffers: [Buffer<u8>; 3],
    c_stream: offhand_stream,
    views: [offhand_view; 3],
}

impl Both {
    fn new(bench: &Bench) -> Result<Self> {
        let (stream, data) = (bench.host.stream()?, pattern(BYTES));
        let buffers = [stream.upload(&data)?, stream.upload(&data)?, stream.zeros(BYTES)?];
        let c_stream = get!(offhand_stream_create(OFFHAND_HOST));
        let new = || anyhow::Ok(get!(offhand_allocate(c_stream, 0, OFFHAND_U8, 1, &BYTES)));
        let views = [new()?, new()?, new()?];
        for view in &views[..2] {
            c!(offhand_upload(c_stream, data.as_ptr().cast(), BYTES, view))?;
        }
        Ok(Self { stream, buffers, c_stream, views })
    }

    /// Checks that both languages have left the same result, and frees C's handles.
    fn finish(self, outcome: Outcome) -> Result<Outcome> {
        let mut ours = [0u8; BYTES];
        c!(offhand_download(self.c_stream, &self.views[2], ours.as_mut_ptr().cast(), BYTES))?;
        ensure!(self.stream.download(&self.buffers[2])? == ours, "the results differ");
        self.views.iter().try_for_each(|view| c!(offhand_free(view.buffer)))?;
        c!(offhand_stream_destroy(self.c_stream)).map(|()| outcome)
    }
}

fn synchronize(bench: &Bench) -> Result<Outcome> {
    let both = Both::new(bench)?;
    let c = || c!(offhand_stream_synchronize(both.c_stream));
    let outcome = race(bench, 1, c, || Ok(both.stream.synchronize()?))?;
    both.finish(outcome)
}

fn pointer_info(bench: &Bench) -> Result<Outcome> {
    let both = Both::new(bench)?;
    let (data, pointer) = (both.views[0].data, both.buffers[0].as_ptr());
    let whole = |size| {
        ensure!(size == Some(BYTES), "the size is wrong");
        Ok(())
    };
    let c = || whole(Some(get!(offhand_pointer_describe(data)).size));
    let rust = || whole(black_box(offhand::pointer_info(black_box(pointer))).map(|it| it.size));
    let outcome = race(bench, 1, c, rust)?;
    both.finish(outcome)
}

fn allocate(bench: &Bench) -> Result<Outcome> {
    let both = Both::new(bench)?;
    let c = || {
        let view =
            get!(offhand_allocate(both.c_stream, OFFHAND_UNINITIALIZED, OFFHAND_U8, 1, &BYTES));
        c!(offhand_free(view.buffer))
    };
    // SAFETY: nothing reads it.
    let rust = || Ok(unsafe { both.stream.uninit::<u8, 1>(black_box(BYTES)) }.map(drop)?);
    let outcome = race(bench, 2, c, rust)?;
    both.finish(outcome)
}

fn event(bench: &Bench) -> Result<Outcome> {
    let both = Both::new(bench)?;
    let c = || {
        let event = get!(offhand_event_record(both.c_stream, false));
        c!(offhand_event_destroy(event))
    };
    let outcome = race(bench, 2, c, || Ok(both.stream.record().map(drop)?))?;
    both.finish(outcome)
}

fn copy(bench: &Bench) -> Result<Outcome> {
    let mut both = Both::new(bench)?;
    let [from, _, to] = &mut both.buffers;
    let c = || c!(offhand_copy(both.c_stream, &both.views[0], &both.views[2]));
    let outcome = race(bench, 1, c, || Ok(both.stream.copy(&*from, &mut *to)?))?;
    both.finish(outcome)
}

fn copy_box(bench: &Bench) -> Result<Outcome> {
    let mut both = Both::new(bench)?;
    let [from, _, to] = &mut both.buffers;
    let from = from.reshape([8, 8])?.slice((..4, ..4))?;
    let mut to = to.view_mut().reshape([8, 8])?.into_slice((..4, ..4))?;
    let [c_from, _, c_to] = both.views.map(|mut view| {
        (view.rank, view.shape, view.pitches[0], view.pitches[1]) = (2, [4; 8], 8, 1);
        view
    });
    let c = || c!(offhand_copy(both.c_stream, &c_from, &c_to));
    let outcome = race(bench, 1, c, || Ok(both.stream.copy(from, &mut to)?))?;
    both.finish(outcome)
}

fn copy_many(bench: &Bench, pieces: usize, bytes: usize) -> Result<Outcome> {
    let (both, total) = (Both::new(bench)?, pieces * bytes);
    let (data, mut order) = (pattern(total), Vec::from_iter(0..pieces));
    fastrand::Rng::with_seed(1).shuffle(&mut order);
    let (from, mut to) = (both.stream.upload(&data)?, both.stream.zeros::<u8, 1>(total)?);
    let new = || anyhow::Ok(get!(offhand_allocate(both.c_stream, 0, OFFHAND_U8, 1, &total)));
    let (c_from, c_to) = (new()?, new()?);
    c!(offhand_upload(both.c_stream, data.as_ptr().cast(), total, &c_from))?;
    let piece = |index: usize| index * bytes..(index + 1) * bytes;
    let cut = |whole: &offhand_view, index| {
        anyhow::Ok(get!(offhand_view_slice(whole, 0, piece(index).start, piece(index).end)))
    };
    let sources = (0..pieces).map(|index| cut(&c_from, index)).collect::<Result<Vec<_>>>()?;
    let destinations = order.iter().map(|&index| cut(&c_to, index)).collect::<Result<Vec<_>>>()?;

    let c = || {
        c!(offhand_copy_many(both.c_stream, sources.as_ptr(), destinations.as_ptr(), pieces))?;
        c!(offhand_stream_synchronize(both.c_stream))
    };
    let rust = || {
        let sources =
            (0..pieces).map(|index| from.slice(piece(index))).collect::<Result<Vec<_>, _>>()?;
        let destinations = to.slices_mut(Vec::from_iter(order.iter().copied().map(piece)))?;
        both.stream.copy_many(sources.into_iter().zip(destinations))?;
        Ok(both.stream.synchronize()?)
    };
    let outcome = race(bench, pieces, c, rust)?;
    let mut ours = vec![0; total];
    c!(offhand_download(both.c_stream, &c_to, ours.as_mut_ptr().cast(), total))?;
    ensure!(both.stream.download(&to)? == ours, "the results differ");
    [c_from, c_to].iter().try_for_each(|view| c!(offhand_free(view.buffer)))?;
    both.finish(outcome)
}

fn upload(bench: &Bench) -> Result<Outcome> {
    let (mut both, data) = (Both::new(bench)?, pattern(BYTES));
    let c = || c!(offhand_upload(both.c_stream, data.as_ptr().cast(), BYTES, &both.views[2]));
    let outcome = race(bench, 1, c, || Ok(both.stream.copy(&data, &mut both.buffers[2])?))?;
    both.finish(outcome)
}

fn fill(bench: &Bench) -> Result<Outcome> {
    let (mut both, value) = (Both::new(bench)?, 7u8);
    let c = || c!(offhand_fill(both.c_stream, &both.views[2], (&raw const value).cast()));
    let outcome = race(bench, 1, c, || Ok(both.stream.fill(&mut both.buffers[2], value)?))?;
    both.finish(outcome)
}

fn launch(bench: &Bench) -> Result<Outcome> {
    let (mut both, index) = (Both::new(bench)?, 5u32);
    let kernel = bench.host.compile(KERNEL.to_str()?)?.kernel("add")?;
    let module = get!(offhand_compile(OFFHAND_HOST, KERNEL.as_ptr(), null(), 0));
    let c_kernel = get!(offhand_module_kernel(module, c"add".as_ptr()));
    let argument = |kind: offhand_argument_kind, view| offhand_argument {
        kind: kind as c_int,
        r#type: OFFHAND_U32,
        value: (&raw const index).cast(),
        view,
    };
    let [a, b, sum] = (both.views.each_ref())
        .map(|view| argument(offhand_argument_kind::OFFHAND_ARGUMENT_VIEW, view as *const _));
    let arguments = [a, b, sum, argument(offhand_argument_kind::OFFHAND_ARGUMENT_VALUE, null())];
    let geometry = offhand_geometry { dimensions: 1, grid: [1; 3], block: [1; 3], shared_bytes: 0 };

    let c = || {
        for _ in 0..QUEUED {
            c!(offhand_launch(both.c_stream, c_kernel, &geometry, arguments.as_ptr(), 4))?;
        }
        c!(offhand_stream_synchronize(both.c_stream))
    };
    let [a, b, sum] = &mut both.buffers;
    let rust = || {
        for _ in 0..QUEUED {
            // SAFETY: the kernel touches one element of each.
            unsafe {
                both.stream.launch(&kernel, Launch::new(1, 1), (&*a, &*b, &mut *sum, index))
            }?;
        }
        Ok(both.stream.synchronize()?)
    };
    let outcome = race(bench, QUEUED, c, rust)?;
    c!(offhand_kernel_destroy(c_kernel))?;
    c!(offhand_module_destroy(module))?;
    both.finish(outcome)
}
