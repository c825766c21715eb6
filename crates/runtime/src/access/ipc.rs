//! Sharing device memory with other processes on the same machine.
#![allow(unsafe_code)]

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::fmt;
use std::hash::{BuildHasher, RandomState};
use std::sync::LazyLock;

use bytemuck::{Pod, Zeroable};
use offhand_core::driver::{Block, Driver, IpcToken};
use offhand_core::{BackendKind, DeviceId, MemoryKind, Origin, refuse};
use parking_lot::Mutex;

use crate::device::DeviceState;
use crate::memory::{Buffer, Claim, Element, Layout, Operand, SharedStorage, Storage, View};
use crate::order::Mode;
use crate::{Device, Result};

/// The length of the bytes that name a view to another process.
pub const IPC_HANDLE_BYTES: usize = size_of::<Handle>();

const MAGIC: [u8; 8] = *b"OFFHAND\0";
/// A handle is for processes that are running together, so only an equal version is accepted.
const VERSION: u32 = 1;

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Handle {
    magic: [u8; 8],
    version: u32,
    backend: u32,
    process: u64,
    offset_bytes: u64,
    len: u64,
    element_bytes: u64,
    token: IpcToken,
    /// Of all the fields above, since a driver may trust a damaged token.
    checksum: u64,
}

impl Handle {
    fn expected_checksum(&self) -> u64 {
        xxhash_rust::xxh3::xxh3_64(
            &bytemuck::bytes_of(self)[..std::mem::offset_of!(Self, checksum)],
        )
    }

    fn parse(bytes: &[u8]) -> Result<Self> {
        let Some(rest) = bytes.strip_prefix(&MAGIC) else {
            refuse!(InvalidArgument, "these {} bytes are not an Offhand IPC handle", bytes.len());
        };
        if let Some(version) =
            rest.first_chunk().map(|v| u32::from_ne_bytes(*v)).filter(|&v| v != VERSION)
        {
            refuse!(
                Unsupported,
                "the handle has version {version}, and this Offhand reads {VERSION}"
            );
        }
        match bytemuck::try_pod_read_unaligned::<Self>(bytes) {
            Ok(handle) if handle.checksum == handle.expected_checksum() => Ok(handle),
            Ok(_) => refuse!(InvalidArgument, "the handle is damaged: its checksum is wrong"),
            Err(_) => refuse!(
                InvalidArgument,
                "the handle has {} bytes, not {IPC_HANDLE_BYTES}",
                bytes.len()
            ),
        }
    }
}

/// A view that other processes can open. It holds the memory: keep it until they have all dropped
/// theirs.
///
/// ```
/// # use offhand_host::{Buffer, IPC_HANDLE_BYTES, MemoryKind};
/// # let stream = offhand_host::devices()[0].stream()?;
/// let weights: Buffer<f32> = stream.zeros_in(MemoryKind::Exportable, 1024)?;
/// // SAFETY: this process leaves the buffer alone while others use it.
/// let export = unsafe { weights.slice(256..)?.export()? };
/// // Send these to the other process, which passes them to `Device::open_ipc`.
/// assert_eq!(export.handle().len(), IPC_HANDLE_BYTES);
/// # Ok::<(), offhand_host::Error>(())
/// ```
pub struct IpcExport {
    handle: Handle,
    storage: SharedStorage,
}

impl IpcExport {
    /// The plain bytes to send to another process.
    pub fn handle(&self) -> &[u8] {
        bytemuck::bytes_of(&self.handle)
    }
}

impl fmt::Debug for IpcExport {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "IpcExport({} elements on {})", self.handle.len, self.storage.device.id)
    }
}

impl<T: Pod, const N: usize> View<'_, T, N> {
    /// Waits for the queued work on a packed view of device memory, and names it for other processes.
    ///
    /// [`MemoryKind::Exportable`] works on every backend. A GPU also exports
    /// [`MemoryKind::Device`], whose neighbours in the pool the other process then maps too.
    ///
    /// # Safety
    /// Offhand does not order work between processes: the programs must, so that none touches
    /// elements while another writes them. The result outlives every opening of it.
    #[doc(alias = "cuIpcGetMemHandle", alias = "hipIpcGetMemHandle")]
    pub unsafe fn export(&self) -> Result<IpcExport> {
        export(&self.operand(), self.layout().is_packed(Element::new::<T>()))
    }
}

pub(crate) fn export(view: &Operand<'_>, is_packed: bool) -> Result<IpcExport> {
    let Some(storage) = view.storage else {
        refuse!(InvalidArgument, "export: a host slice cannot be shared between processes");
    };
    let device = storage.device;
    device.operation("export", || {
        if storage.kind.is_host_accessible() {
            refuse!(Unsupported, "{:?} memory cannot be exported; use Exportable", storage.kind);
        }
        if !is_packed {
            refuse!(InvalidArgument, "the view has gaps; export the packed range that holds it");
        }
        let mut handle = Handle {
            magic: MAGIC,
            version: VERSION,
            backend: device.id.backend as u32,
            process: process_token(),
            len: view.shape.iter().product::<usize>() as u64,
            element_bytes: view.element_bytes as u64,
            ..Handle::zeroed()
        };
        if view.bytes() != 0 {
            let Some(block) = storage.pooled_block() else {
                refuse!(Unsupported, "only memory that Offhand allocated can be exported");
            };
            view.settle_for_caller(Mode::Update)?;
            // SAFETY: it is a whole block of device memory, which the view borrows.
            handle.token = device.with_driver(|d| unsafe { d.export(block) })?;
            handle.offset_bytes = (view.address - block.address) as u64;
        }
        handle.checksum = handle.expected_checksum();
        Ok(IpcExport { handle, storage: storage.into() })
    })
}

/// Tells this process from others, where ids repeat between containers.
fn process_token() -> u64 {
    static TOKEN: LazyLock<u64> = LazyLock::new(|| RandomState::new().hash_one(std::process::id()));
    *TOKEN
}

/// The blocks of other processes that are mapped here, and how many buffers each has.
static OPENED: Mutex<BTreeMap<(DeviceId, IpcToken), (Block, usize)>> = Mutex::new(BTreeMap::new());

impl Device {
    /// Opens a view that another process exported from a device of the same backend. One handle can
    /// be opened any number of times; the mapping goes when the last of its buffers is dropped.
    ///
    /// Bytes that are no handle, a handle of another version, and another size of element are
    /// refused.
    ///
    /// # Safety
    /// The exporter keeps its [`IpcExport`] until this buffer is dropped and its work is done. The
    /// programs order their work, so that none touches elements while another writes them; so does
    /// this one between buffers whose elements overlap.
    #[doc(alias = "cuIpcOpenMemHandle", alias = "hipIpcOpenMemHandle")]
    pub unsafe fn open_ipc<T: Pod>(&self, handle: &[u8]) -> Result<Buffer<T>> {
        self.0.operation("open_ipc", || {
            let element = Element::new::<T>();
            let (storage, address, len) = open_elements(self.0, handle, element)?;
            let (layout, _) = Layout::new(element, [len], 1)?;
            let layout = Layout { address, whole: false, aliased: true, ..layout };
            // SAFETY: the storage was opened for this layout, and the caller orders its other users.
            Ok(unsafe { Buffer::new(storage, layout.cast(element, element)?) })
        })
    }
}

/// The record of what a handle names, its address, and its number of elements.
pub(crate) fn open_elements(
    device: &'static DeviceState,
    handle: &[u8],
    element: Element,
) -> Result<(SharedStorage, usize, usize)> {
    let handle = Handle::parse(handle)?;
    if handle.backend != device.id.backend as u32 {
        let exporter = BackendKind::ALL.into_iter().find(|&b| b as u32 == handle.backend);
        let exporter = exporter.map_or("unknown", BackendKind::name);
        refuse!(InvalidArgument, "the handle is from the {exporter} backend");
    }
    if handle.process == process_token() {
        refuse!(InvalidArgument, "the handle is from this process; use the buffer itself");
    }
    let theirs = handle.element_bytes;
    if theirs != element.size() as u64 {
        let ours = element.size();
        refuse!(
            ShapeMismatch,
            Figures::Counts { given: ours, expected: theirs as usize },
            "the handle has {theirs}-byte elements, not {ours}-byte ones"
        );
    }
    let (_, bytes) = Layout::new(element, [handle.len as usize], 1)?;
    let (storage, address) = match bytes {
        0 => (SharedStorage::publish(Storage::new(device, MemoryKind::Device, 0, 0, None)), 0),
        _ => open(device, &handle, bytes)?,
    };
    Ok((storage, address, handle.len as usize))
}

/// The record of the `bytes` that a handle names.
/// Gives the record, and the address of the first element.
fn open(
    device: &'static DeviceState,
    handle: &Handle,
    bytes: usize,
) -> Result<(SharedStorage, usize)> {
    device.pool().shed_debts(bytes)?;
    let key = (device.id, handle.token);
    let mapping = {
        let mut opened = OPENED.lock();
        let (block, buffers) = match opened.entry(key) {
            Entry::Occupied(entry) => entry.into_mut(),
            Entry::Vacant(entry) => {
                // SAFETY: the token is intact, and is not open.
                entry.insert((device.with_driver(|d| unsafe { d.open(&key.1) })?, 0))
            }
        };
        *buffers += 1;
        *block
    };
    let close = move || {
        let is_last = OPENED.lock().get_mut(&key).is_some_and(|(_, buffers)| {
            *buffers -= 1;
            *buffers == 0
        });
        // A hold may be waiting for a thread that opens a handle, so the wait for it has no lock.
        let unmap = |driver: &dyn Driver| match OPENED.lock().entry(key) {
            // SAFETY: its last buffer is gone, and that buffer's work is done.
            Entry::Occupied(it) if it.get().1 == 0 => unsafe { driver.close(&it.remove().0) },
            _ => Ok(()),
        };
        if is_last {
            _ = device.with_stalling_driver(unmap);
        }
    };
    let offset = handle.offset_bytes as usize;
    if offset.checked_add(bytes).is_none_or(|end| end > mapping.bytes) {
        close();
        refuse!(
            OutOfBounds,
            Figures::bound(offset.saturating_add(bytes), mapping.bytes),
            "{bytes} bytes at offset {offset} are outside the {} exported",
            mapping.bytes
        );
    }
    let (address, device_address) = (mapping.address + offset, mapping.device_address + offset);
    let block = Block { address, device_address, bytes, ..mapping };
    // Of buffers that overlap, pointer queries know the first.
    let claim = Claim::new(device, &block, Origin::Foreign).ok();
    Ok((Storage::external(device, block, claim, Box::new(close)), address))
}
