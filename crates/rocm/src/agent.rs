//! The HSA agent behind a HIP device.
#![allow(unsafe_code)]

use std::ffi::{c_int, c_void};

use offhand_core::{BackendKind, DeviceInfo, Error, ErrorKind, Result, refuse};
use offhand_gpu::{Library, Status, text};
use offhand_runtime::Device;
use once_cell::sync::OnceCell;

use crate::symbols::{HsaCalls, HsaNames, Visitor};
use crate::{locate, types};

/// A GPU as the HSA runtime knows it.
///
/// ```
/// for device in offhand_rocm::devices() {
///     let agent = offhand_rocm::Agent::of(&device)?;
///     assert!(agent.can_access(agent)?);
/// }
/// # Ok::<(), offhand_rocm::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[doc(alias = "hsa_agent_t")]
#[repr(transparent)]
pub struct Agent(u64);

impl Agent {
    /// The agent of a ROCm device, matched by PCI address and UUID. Positions would not do, since
    /// `HIP_VISIBLE_DEVICES` reorders HIP's list and not HSA's.
    pub fn of(device: &Device) -> Result<Self> {
        Self::matching(device.info())
            .map_err(|error| error.during("find the HSA agent").on(device.id()))
    }

    /// The `handle` of its `hsa_agent_t`.
    pub fn handle(self) -> u64 {
        self.0
    }

    /// HSA's own answer to whether this GPU can be given the memory of `owner`.
    pub fn can_access(self, owner: Self) -> Result<bool> {
        let hsa = hsa()?;
        // SAFETY: the handles are HSA's, and each attribute is one u32.
        unsafe {
            for pool in
                list(|visit, to| hsa.hsa_amd_agent_iterate_memory_pools(owner.0, visit, to))?
            {
                let about =
                    |attribute| read(0, |to| hsa.hsa_amd_memory_pool_get_info(pool, attribute, to));
                if about(types::HSA_POOL_SEGMENT)? == types::HSA_SEGMENT_GLOBAL
                    && about(types::HSA_POOL_FLAGS)? & types::HSA_POOL_COARSE_GRAINED != 0
                {
                    let access = read(0, |to| {
                        hsa.hsa_amd_agent_memory_pool_get_info(
                            self.0,
                            pool,
                            types::HSA_POOL_ACCESS,
                            to,
                        )
                    })?;
                    return Ok(access != types::HSA_ACCESS_NEVER);
                }
            }
        }
        Ok(false)
    }

    pub(crate) fn matching(info: &DeviceInfo) -> Result<Self> {
        let (BackendKind::Rocm, Some(wanted)) = (info.id.backend, &info.pci_address) else {
            refuse!(InvalidArgument, "only a ROCm device with a PCI address has one");
        };
        let hsa = hsa()?;
        let mut matches = Vec::new();
        // SAFETY: the handles are HSA's. The UUID takes 21 bytes, and the others one u32.
        unsafe {
            for agent in list(|visit, to| hsa.hsa_iterate_agents(visit, to))? {
                let number = |attribute| read(0, |to| hsa.hsa_agent_get_info(agent, attribute, to));
                if number(types::HSA_AGENT_DEVICE_TYPE)? != types::HSA_DEVICE_GPU {
                    continue;
                }
                let (domain, bdf) =
                    (number(types::HSA_AGENT_DOMAIN)?, number(types::HSA_AGENT_BDF)?);
                let (bus, slot, function) = (bdf >> 8 & 0xff, bdf >> 3 & 0x1f, bdf & 7);
                let uuid =
                    read([0u8; 32], |to| hsa.hsa_agent_get_info(agent, types::HSA_AGENT_UUID, to))?;
                if *wanted == format!("{domain:04x}:{bus:02x}:{slot:02x}.{function:x}")
                    && info.uuid.as_ref().is_none_or(|ours| *ours == text(&uuid))
                {
                    matches.push(Self(agent));
                }
            }
        }
        match matches[..] {
            [agent] => Ok(agent),
            _ => refuse!(NotFound, "HSA has {} such GPUs at PCI address {wanted}", matches.len()),
        }
    }
}

/// The HSA library that HIP uses.
pub fn library() -> Result<Library> {
    static LIBRARY: OnceCell<Library> = OnceCell::new();
    let find = || match locate::loaded_hip().and_then(locate::hsa) {
        Some(library) => Ok(library),
        None => refuse!(Unavailable, "libhsa-runtime64.so.1 does not load"),
    };
    LIBRARY.get_or_try_init(find).copied()
}

/// That library's calls. Starts are counted, and ours is never undone.
pub fn hsa() -> Result<&'static HsaCalls> {
    static HSA: OnceCell<HsaCalls> = OnceCell::new();
    HSA.get_or_try_init(|| {
        let hsa = match HsaCalls::resolve(library()?, HsaNames::VERBATIM).complete() {
            Ok(hsa) => hsa,
            Err(missing) => refuse!(Unavailable, "the HSA runtime lacks {}", missing.join(", ")),
        };
        // SAFETY: the call takes nothing.
        check(unsafe { hsa.hsa_init() }).map(|()| hsa)
    })
}

/// The handles that one of HSA's iterations visits.
fn list(iterate: impl FnOnce(Visitor, *mut c_void) -> Status) -> Result<Vec<u64>> {
    extern "C" fn push(handle: u64, handles: *mut c_void) -> c_int {
        // SAFETY: HSA hands back the list below, during the call.
        unsafe { (*handles.cast::<Vec<u64>>()).push(handle) };
        0
    }
    read(Vec::new(), |handles| iterate(push, handles))
}

pub fn read<T>(mut value: T, call: impl FnOnce(*mut c_void) -> Status) -> Result<T> {
    check(call((&raw mut value).cast())).map(|()| value)
}

pub fn check(status @ Status { symbol, code }: Status) -> Result<()> {
    status.ok().ok_or_else(|| {
        Error::new(ErrorKind::Driver, format!("{symbol} failed with HSA status {code:#x}"))
            .with_native_code(code)
    })
}
