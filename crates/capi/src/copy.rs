//! Copies and fills.

use std::ffi::{c_int, c_void};

use offhand::untyped::{AnyView, Array};
use offhand::{Error, Result};
use offhand_core::refuse;

use crate::boundary::{call, list, required};
use crate::device::numbered;
use crate::handles::Holds;
use crate::view::{data_type, pack};
use crate::{OFFHAND_MAX_RANK, OFFHAND_U8, offhand_stream, offhand_view};

/// Queues a copy between two views of equal type and shape, at any pitches, in any memory of any
/// devices. Views that overlap are refused.
///
/// Ordinary host memory is finished with when the call returns: a source of up to 1 MiB is staged,
/// and otherwise the call waits. With pinned memory it never does.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn offhand_copy(
    stream: offhand_stream,
    source: *const offhand_view,
    destination: *const offhand_view,
) -> c_int {
    // SAFETY: they are null or true views, and C keeps the host's accesses apart from the copy.
    call("offhand_copy", |holds| unsafe {
        let (from, to) = (required(source, "source")?, required(destination, "destination")?);
        holds.announce([stream.addr(), from.buffer.addr(), to.buffer.addr()]);
        let stream = holds.get(stream)?;
        from.resolve(holds)?.queue_copy(&to.resolve(holds)?, stream)
    })
}

/// offhand_copy from each of `count` sources to its destination, in no order among themselves.
/// Small contiguous pieces cost a constant number of driver calls together.
///
/// No destination may overlap another view. If any pair is refused, nothing is copied.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn offhand_copy_many(
    stream: offhand_stream,
    sources: *const offhand_view,
    destinations: *const offhand_view,
    count: usize,
) -> c_int {
    // SAFETY: they are null or true views, and C keeps the host's accesses apart from the copies.
    call("offhand_copy_many", |holds| unsafe {
        let (from, to) =
            (list(sources, count, "sources")?, list(destinations, count, "destinations")?);
        let mut pairs = Vec::with_capacity(count);
        for (index, (from, to)) in from.iter().zip(to).enumerate() {
            let name = |error: Error| error.about("pair", index);
            pairs.push((from.resolve(holds).map_err(name)?, to.resolve(holds).map_err(name)?));
        }
        AnyView::copy_many(&pairs, holds.get(stream)?)
    })
}

/// offhand_copy with no stream. It follows the queued work on the two views, and waits for the copy.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn offhand_copy_and_wait(
    device: c_int,
    source: *const offhand_view,
    destination: *const offhand_view,
) -> c_int {
    // SAFETY: they are null or true views, and C keeps the host's accesses apart from the copy.
    call("offhand_copy_and_wait", |holds| unsafe {
        let (from, to) = (required(source, "source")?, required(destination, "destination")?);
        holds.announce([from.buffer.addr(), to.buffer.addr()]);
        from.resolve(holds)?.copy(&to.resolve(holds)?, numbered(device)?)
    })
}

/// offhand_copy between two pointers, in any memory. The source comes first, unlike memcpy's.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn offhand_copy_bytes(
    stream: offhand_stream,
    source: *const c_void,
    destination: *mut c_void,
    bytes: usize,
) -> c_int {
    call("offhand_copy_bytes", |holds| {
        let (stream, shape, data_type) = (holds.get(stream)?, &[bytes], data_type(OFFHAND_U8));
        let at = |address| Array { address, data_type, shape, pitches: &[1] };
        // SAFETY: C keeps both allocated, and the host's accesses apart from the copy.
        unsafe {
            let source = AnyView::from_raw(at(source as usize), false, false)?;
            source.queue_copy(&AnyView::from_raw(at(destination as usize), false, true)?, stream)
        }
    })
}

/// Queues a copy to a view from packed host memory of its type and shape, or the other way.
#[inline(always)]
unsafe fn exchange(
    holds: &Holds,
    (stream, view): (offhand_stream, &offhand_view),
    (address, bytes): (usize, usize),
    to_host: bool,
) -> Result<()> {
    let (array, mut pitches) = (view.array()?, [0; OFFHAND_MAX_RANK]);
    let wanted = pack(array.data_type, array.shape, &mut pitches)?;
    if bytes != wanted {
        refuse!(ShapeMismatch, "the host memory has {bytes} bytes, the view's elements {wanted}");
    }
    holds.announce([stream.addr(), view.buffer.addr()]);
    let (stream, packed) =
        (holds.get(stream)?, Array { address, pitches: &pitches[..view.rank], ..array });
    // SAFETY: both are true, and C keeps the host's accesses apart from the copy.
    unsafe {
        let (host, view) = (&AnyView::from_raw(packed, true, to_host)?, &view.resolve(holds)?);
        if to_host { view.queue_copy(host, stream) } else { host.queue_copy(view, stream) }
    }
}

/// offhand_copy from packed host memory. `bytes` must be the size of the destination's elements.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn offhand_upload(
    stream: offhand_stream,
    source: *const c_void,
    bytes: usize,
    destination: *const offhand_view,
) -> c_int {
    // SAFETY: they are null, or host memory and a true view.
    call("offhand_upload", |holds| unsafe {
        exchange(
            holds,
            (stream, required(destination, "destination")?),
            (source as _, bytes),
            false,
        )
    })
}

/// offhand_copy to packed host memory, and a wait for it. `bytes` must be the size of the source's
/// elements.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn offhand_download(
    stream: offhand_stream,
    source: *const offhand_view,
    destination: *mut c_void,
    bytes: usize,
) -> c_int {
    // SAFETY: they are null, or a true view and host memory.
    call("offhand_download", |holds| unsafe {
        exchange(holds, (stream, required(source, "source")?), (destination as _, bytes), true)?;
        holds.get(stream)?.synchronize()
    })
}

/// Queues the setting of each element to `*value`, which has the view's type. Padding is left alone.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn offhand_fill(
    stream: offhand_stream,
    destination: *const offhand_view,
    value: *const c_void,
) -> c_int {
    // SAFETY: they are null, or a true view and one of its elements.
    call("offhand_fill", |holds| unsafe {
        let view = required(destination, "destination")?;
        let value = list(value.cast(), data_type(view.r#type).bytes()?, "value")?;
        holds.announce([stream.addr(), view.buffer.addr()]);
        view.resolve(holds)?.fill(value, holds.get(stream)?)
    })
}
