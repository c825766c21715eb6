//! Buffers, the host's access to them, and what an address is.

use std::collections::BTreeMap;
use std::ffi::{c_int, c_void};

use offhand::untyped::{Tensor, check_rank};
use offhand::{Allocation, MemoryKind, Origin, Refused, Registered, Result};
use offhand_core::refuse;
use parking_lot::Mutex;

use crate::boundary::{call, give, list, required};
use crate::device::{number_of, numbered};
use crate::handles::destroy;
use crate::view::data_type;
use crate::{offhand_stream, offhand_type, offhand_view};

/// Never defined: a handle is not an address.
pub struct offhand_buffer_tag;
/// The owner of an allocation, or of an imported tensor.
pub type offhand_buffer = *mut offhand_buffer_tag;

/// Where a buffer lives, and so who may touch it.
#[repr(C)]
pub enum offhand_memory {
    /// The device's own memory. The host reaches it only by copying.
    OFFHAND_MEMORY_DEVICE = 0,
    /// Page-locked host memory, which devices copy to and from asynchronously.
    OFFHAND_MEMORY_PINNED = 1,
    /// Pinned memory that stays coherent while a kernel runs.
    OFFHAND_MEMORY_COHERENT = 2,
    /// Memory that migrates between the host and devices on demand.
    OFFHAND_MEMORY_MANAGED = 3,
    /// Device memory in a driver's allocation of its own.
    OFFHAND_MEMORY_EXPORTABLE = 4,
}

/// An option of offhand_allocate: pad each row, so that all start at addresses that suit the device.
pub const OFFHAND_PITCHED: c_int = 0x100;
/// An option of offhand_allocate: do not zero the elements.
pub const OFFHAND_UNINITIALIZED: c_int = 0x200;

/// Allocates an array of zeros on a stream's device, aligned to 256 bytes, and gives a view of all
/// of it. Free `view->buffer`.
///
/// `memory` is an offhand_memory, to which `|` may add OFFHAND_PITCHED and OFFHAND_UNINITIALIZED.
/// `shape` has `rank` extents, slowest first.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn offhand_allocate(
    stream: offhand_stream,
    memory: c_int,
    r#type: offhand_type,
    rank: usize,
    shape: *const usize,
    view: *mut offhand_view,
) -> c_int {
    give("offhand_allocate", view, |holds| {
        let kind = (memory & !(OFFHAND_PITCHED | OFFHAND_UNINITIALIZED)) as usize;
        let Some(allocation) = MemoryKind::ALL.get(kind).copied().map(Allocation::new) else {
            refuse!(InvalidArgument, "{memory:#x} is not a kind of memory with options");
        };
        let has = |option| memory & option != 0;
        let allocation = if has(OFFHAND_PITCHED) { allocation.pitched() } else { allocation };
        let (stream, zeroed) = (holds.get(stream)?, !has(OFFHAND_UNINITIALIZED));
        check_rank(rank)?;
        // SAFETY: the shape is null or has `rank` extents, and C may read what it has not written.
        let tensor = unsafe {
            let shape = list(shape, rank, "shape")?;
            Tensor::allocate(stream, allocation, data_type(r#type), shape, zeroed)
        };
        tensor.map(offhand_view::owning)
    })
}

/// Ends the handle, without waiting. The memory is reused, or an import's deleter runs on Offhand's
/// own thread, once the queued work and the exports that use it are done.
#[unsafe(no_mangle)]
pub extern "C" fn offhand_free(buffer: offhand_buffer) -> c_int {
    call("offhand_free", |_| destroy(buffer).map(drop))
}

/// offhand_free, but it waits for the buffer's queued work and calls an import's deleter on this
/// thread. If an export or another thread's call still uses the buffer, the deleter runs later.
#[unsafe(no_mangle)]
pub extern "C" fn offhand_free_and_wait(buffer: offhand_buffer) -> c_int {
    call("offhand_free_and_wait", |_| destroy(buffer)?.map_or(Ok(()), Tensor::close))
}

unsafe fn settle(function: &'static str, view: *const offhand_view, write: bool) -> c_int {
    // SAFETY: it is null or a true view.
    call(function, |holds| unsafe { required(view, "view")?.resolve(holds) }?.settle(write))
}

/// Waits for the queued writes to a view, so that the host may read it through `data`. Device memory
/// is refused on every backend, and so is what failed work wrote.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn offhand_host_read(view: *const offhand_view) -> c_int {
    // SAFETY: the contract is the same.
    unsafe { settle("offhand_host_read", view, false) }
}

/// offhand_host_read, but it also waits for queued reads, so that the host may change the elements.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn offhand_host_write(view: *const offhand_view) -> c_int {
    // SAFETY: the contract is the same.
    unsafe { settle("offhand_host_write", view, true) }
}

/// The program's memory, which it keeps allocated while it is registered.
struct Lent {
    address: usize,
    bytes: usize,
}

impl AsMut<[u8]> for Lent {
    fn as_mut(&mut self) -> &mut [u8] {
        // SAFETY: the caller of `offhand_register` vouches for it.
        unsafe { std::slice::from_raw_parts_mut(self.address as *mut u8, self.bytes) }
    }
}

static REGISTERED: Mutex<BTreeMap<usize, Registered<u8, Lent>>> = Mutex::new(BTreeMap::new());

/// Pins the program's own memory until offhand_unregister. Views of it are then treated as those of
/// a pinned buffer: copies do not wait, so call offhand_host_read or offhand_host_write before
/// touching it.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn offhand_register(device: c_int, data: *mut c_void, bytes: usize) -> c_int {
    call("offhand_register", |_| {
        if data.is_null() || !(1..=isize::MAX as usize).contains(&bytes) {
            refuse!(InvalidArgument, "{bytes} bytes at {data:p} are no range");
        }
        let address = data as usize;
        let registered = numbered(device)?.register(Lent { address, bytes })?;
        REGISTERED.lock().insert(address, registered);
        Ok(())
    })
}

/// Waits for the queued work on the memory that was registered at `data`, and unpins it. It is
/// refused while an export holds the memory.
#[unsafe(no_mangle)]
pub extern "C" fn offhand_unregister(data: *mut c_void) -> c_int {
    call("offhand_unregister", |_| {
        let Some(registered) = REGISTERED.lock().remove(&data.addr()) else {
            refuse!(NotFound, "no registered memory starts at {data:p}");
        };
        registered.unregister().map(drop).map_err(|Refused { error, value }| {
            REGISTERED.lock().insert(data.addr(), value);
            error
        })
    })
}

/// Who made an allocation.
#[repr(C)]
pub enum offhand_origin {
    /// Offhand allocated it.
    OFFHAND_ORIGIN_OURS = 0,
    /// The program allocated it, and Offhand pinned it.
    OFFHAND_ORIGIN_REGISTERED = 1,
    /// Another library owns it.
    OFFHAND_ORIGIN_FOREIGN = 2,
    /// It is ordinary host memory, or is not allocated.
    OFFHAND_ORIGIN_UNKNOWN = 3,
}

/// What is known of the allocation that holds an address.
#[repr(C)]
pub struct offhand_pointer_info {
    /// An offhand_origin. If it is OFFHAND_ORIGIN_UNKNOWN, `device` is OFFHAND_HOST and the rest is 0.
    pub origin: c_int,
    /// The number of the device that owns it.
    pub device: c_int,
    /// An offhand_memory.
    pub memory: c_int,
    /// Its first byte.
    pub base: *mut c_void,
    /// Bytes from `base` to the address.
    pub offset: usize,
    /// Its size in bytes.
    pub size: usize,
    /// The address as the host sees it, or NULL if the host may not touch it.
    pub host_address: *mut c_void,
    /// The address as kernels see it.
    pub device_address: *mut c_void,
}

#[inline]
fn describe(pointer: *const c_void) -> Result<offhand_pointer_info> {
    let Some(info) = offhand::pointer_info(pointer) else {
        let (origin, device) = (offhand_origin::OFFHAND_ORIGIN_UNKNOWN as _, crate::OFFHAND_HOST);
        // SAFETY: its fields are numbers and pointers.
        return Ok(offhand_pointer_info { origin, device, ..unsafe { std::mem::zeroed() } });
    };
    let origin = match info.origin {
        Origin::Ours => offhand_origin::OFFHAND_ORIGIN_OURS,
        Origin::Registered => offhand_origin::OFFHAND_ORIGIN_REGISTERED,
        Origin::Foreign => offhand_origin::OFFHAND_ORIGIN_FOREIGN,
    };
    Ok(offhand_pointer_info {
        origin: origin as c_int,
        device: number_of(info.device)?,
        memory: info.kind as c_int,
        base: info.base as *mut c_void,
        offset: info.offset,
        size: info.size,
        host_address: info.host_address.unwrap_or(0) as *mut c_void,
        device_address: info.device_address as *mut c_void,
    })
}

/// Identifies any address, in Offhand's memory or another library's.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn offhand_pointer_describe(
    pointer: *const c_void,
    info: *mut offhand_pointer_info,
) -> c_int {
    give("offhand_pointer_describe", info, |_| describe(pointer))
}
