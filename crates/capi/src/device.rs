//! Devices, by number.

use std::ffi::{c_char, c_int};
use std::sync::LazyLock;

use offhand::{BackendKind, Device, DeviceId, Result};
use offhand_core::refuse;
use once_cell::sync::OnceCell;

use crate::boundary::{call, give, text};

/// The device number of the CPU. GPUs are numbered from 0.
pub const OFFHAND_HOST: c_int = -1;
/// What offhand_default_device returns when it fails.
pub const OFFHAND_INVALID_DEVICE: c_int = -4;

static GPUS: LazyLock<Vec<Device>> = LazyLock::new(|| {
    offhand::devices().into_iter().filter(|it| it.id().backend != BackendKind::Host).collect()
});

/// The device with a number. The host's loads no GPU driver.
#[inline]
pub(crate) fn numbered(number: c_int) -> Result<&'static Device> {
    static HOST: OnceCell<Device> = OnceCell::new();
    if number == OFFHAND_HOST {
        return HOST.get_or_try_init(|| offhand::device("host"));
    }
    match usize::try_from(number).ok().and_then(|index| GPUS.get(index)) {
        Some(gpu) => Ok(gpu),
        None => no_such_device(number),
    }
}

#[cold]
fn no_such_device<T>(number: c_int) -> Result<T> {
    if number == OFFHAND_INVALID_DEVICE {
        number_of(offhand::default_device()?.id())?;
    }
    if let Some(last) = GPUS.len().checked_sub(1) {
        refuse!(Unavailable, "there is no device {number}; the GPUs are 0 to {last}, the host -1");
    }
    let explain = |it: offhand::BackendStatus| Some(format!("{}: {}", it.kind, it.reason?));
    let why = offhand::backends().into_iter().filter_map(explain).collect::<Vec<_>>().join("; ");
    refuse!(Unavailable, "there is no device {number}, only the host, which is -1 ({why})")
}

pub(crate) fn number_of(id: DeviceId) -> Result<c_int> {
    let number = match id.backend {
        BackendKind::Host => (id.ordinal == 0).then_some(OFFHAND_HOST),
        _ => GPUS.iter().position(|gpu| gpu.id() == id).map(|index| index as c_int),
    };
    let Some(number) = number else { refuse!(Unavailable, "{id} has no device number in C") };
    Ok(number)
}

/// The number of GPUs, NVIDIA's first. Like OpenMP, it does not count the host.
#[unsafe(no_mangle)]
pub extern "C" fn offhand_device_count() -> c_int {
    let mut count = 0;
    give("offhand_device_count", &mut count, |_| Ok(GPUS.len() as c_int));
    count
}

/// The number of the device that OFFHAND_DEVICE names, else of the first GPU, else OFFHAND_HOST.
///
/// If that device is missing, or a GPU is present but unusable, it returns OFFHAND_INVALID_DEVICE.
/// A call that is given that number fails, with the reason.
#[unsafe(no_mangle)]
pub extern "C" fn offhand_default_device() -> c_int {
    let mut number = OFFHAND_INVALID_DEVICE;
    give("offhand_default_device", &mut number, |_| number_of(offhand::default_device()?.id()));
    number
}

/// The number of the device with an id such as "cuda:1", "rocm" or "host".
#[unsafe(no_mangle)]
pub unsafe extern "C" fn offhand_device_find(id: *const c_char, device: *mut c_int) -> c_int {
    give("offhand_device_find", device, |_| {
        // SAFETY: it is null or a string.
        let id = unsafe { text(id, "id") }?;
        number_of(offhand::device(&id.to_string_lossy())?.id())
    })
}

/// What a device is, and the largest launch that it takes.
#[repr(C)]
pub struct offhand_device_info {
    /// Such as "cuda:0".
    pub id: [c_char; 16],
    /// Its product name.
    pub name: [c_char; 256],
    /// What its kernels are compiled for, such as "sm_90".
    pub architecture: [c_char; 64],
    /// The size of its memory.
    pub memory_bytes: usize,
    /// The most shared memory that one block can have.
    pub shared_bytes: usize,
    /// Multiprocessors, compute units or cores.
    pub compute_units: u32,
    /// Threads that run in step.
    pub warp_size: u32,
    /// The most threads in one block.
    pub threads_per_block: u32,
    /// The most threads along x, y and z of a block.
    pub block: [u32; 3],
    /// The most blocks along x, y and z of a grid.
    pub grid: [u32; 3],
}

fn field<const N: usize>(text: &str) -> [c_char; N] {
    let bytes = &text.as_bytes()[..text.floor_char_boundary(N - 1)];
    std::array::from_fn(|index| bytes.get(index).map_or(0, |&byte| byte as c_char))
}

/// Describes a device.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn offhand_device_describe(
    device: c_int,
    info: *mut offhand_device_info,
) -> c_int {
    give("offhand_device_describe", info, |_| {
        let info = numbered(device)?.info();
        Ok(offhand_device_info {
            id: field(&info.id.to_string()),
            name: field(&info.name),
            architecture: field(&info.architecture),
            memory_bytes: info.memory_bytes,
            shared_bytes: info.limits.shared_bytes.max(info.limits.shared_bytes_opt_in),
            compute_units: info.compute_units,
            warp_size: info.limits.warp_size,
            threads_per_block: info.limits.threads_per_block,
            block: info.limits.block,
            grid: info.limits.grid,
        })
    })
}

/// Lets the kernels of `device` take any buffer of `peer`. Copies never need it.
#[unsafe(no_mangle)]
pub extern "C" fn offhand_device_enable_access(device: c_int, peer: c_int) -> c_int {
    call("offhand_device_enable_access", |_| numbered(device)?.enable_access(numbered(peer)?))
}

/// What a device's memory is being used for.
#[repr(C)]
pub struct offhand_memory_stats {
    /// In live buffers.
    pub live_bytes: usize,
    /// Held besides: for later buffers, or until queued work is done with it.
    pub cached_bytes: usize,
}

/// Reports on a device's pool.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn offhand_device_memory(
    device: c_int,
    stats: *mut offhand_memory_stats,
) -> c_int {
    give("offhand_device_memory", stats, |_| {
        let offhand::MemoryStats { live_bytes, cached_bytes, leaving_bytes, .. } =
            numbered(device)?.memory_stats();
        Ok(offhand_memory_stats { live_bytes, cached_bytes: cached_bytes + leaving_bytes })
    })
}

/// How much of a device's memory is free. What its pool has cached counts as taken.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn offhand_device_free_bytes(device: c_int, bytes: *mut usize) -> c_int {
    give("offhand_device_free_bytes", bytes, |_| numbered(device)?.free_bytes())
}

/// Gives a device's cached memory back to its driver.
#[unsafe(no_mangle)]
pub extern "C" fn offhand_device_trim(device: c_int) -> c_int {
    call("offhand_device_trim", |_| numbered(device)?.trim())
}
