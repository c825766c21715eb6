//! Device memory shared between processes. The importer maps the exporter's arena file.

use std::collections::BTreeMap;
use std::fs::File;
use std::os::fd::AsRawFd;
use std::os::unix::fs::MetadataExt;

use offhand_fake_protocol::Waste;
use parking_lot::Mutex;

use super::Call;
use super::arena::GRANULE_BYTES;
use super::code::*;
use super::memory::{Allocation, Kind, Storage};

/// Drivers cut small allocations from blocks of this size, and share only whole blocks.
const BLOCK_BYTES: usize = 2 << 20;

/// The 64 bytes of a `CUipcMemHandle` or a `hipIpcMemHandle_t`.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
#[repr(C, packed)]
pub struct IpcHandle {
    pid: usize,
    fd: usize,
    inode: u64,
    offset: usize,
    bytes: usize,
    device: usize,
    id: u64,
    check: u64,
}

/// The address and the number of opens, by context and handle.
static OPEN: Mutex<BTreeMap<(usize, IpcHandle), (usize, usize)>> = Mutex::new(BTreeMap::new());

impl Call {
    fn checksum(self, handle: IpcHandle) -> u64 {
        let IpcHandle { pid, fd, inode, offset, bytes, device, id, .. } = handle;
        let words = [pid, fd, offset, bytes, device].map(|word| word as u64);
        let mix = |sum: u64, word: u64| (sum ^ word).wrapping_mul(0x100_0000_01b3);
        words.into_iter().chain([inode, id]).fold(self.vendor.pick(1, 2), mix)
    }

    /// An interior address silently names its whole allocation, as it does on a GPU.
    pub fn export(self, address: usize) -> Result<IpcHandle> {
        self.context()?;
        let allocation = self.find(address).ok_or(INVALID_VALUE)?;
        let (Kind::Device, Storage::Arena(arena, _)) = (allocation.kind, &allocation.storage)
        else {
            return Err(INVALID_VALUE);
        };
        if !allocation.bytes.is_multiple_of(BLOCK_BYTES) {
            self.waste(Waste::SharedNeighbours);
        }
        let handle = IpcHandle {
            pid: std::process::id() as usize,
            fd: arena.file.as_raw_fd() as usize,
            inode: arena.file.metadata().map_err(|_| UNKNOWN)?.ino(),
            offset: allocation.base - arena.front,
            bytes: allocation.bytes,
            device: allocation.context.device,
            id: allocation.id,
            check: 0,
        };
        Ok(IpcHandle { check: self.checksum(handle), ..handle })
    }

    pub fn open(self, handle: IpcHandle, flags: u32) -> Result<usize> {
        let context = self.context()?;
        let IpcHandle { pid, fd, inode, offset, bytes, device, check, .. } = handle;
        require(flags <= 1 && check == self.checksum(handle))?;
        if pid == std::process::id() as usize {
            return Err(INVALID_CONTEXT);
        }
        let is_peer = self.devices[context.device].is_peer_of(&self.devices[device]);
        if !(context.reaches(device) || is_peer && flags == 1) {
            return Err(PEER_ACCESS_UNSUPPORTED);
        }
        let mut open = OPEN.lock();
        if let Some((address, count)) = open.get_mut(&(self.current(), handle)) {
            *count += 1;
            return Ok(*address);
        }
        let file = File::options().read(true).write(true).open(format!("/proc/{pid}/fd/{fd}"));
        let file = file.ok().filter(|file| file.metadata().is_ok_and(|data| data.ino() == inode));
        let file = file.ok_or(INVALID_HANDLE)?;
        let (arena, lead) = (self.arena(context.device), offset % GRANULE_BYTES);
        let range = arena.take(lead + bytes).ok_or(OUT_OF_MEMORY)?;
        arena.overlay(&range, &file, offset - lead);
        let base = arena.front + range.start + lead;
        let storage = Storage::Arena(arena, range);
        let allocation = Allocation::new(context, Kind::Imported, base..base + bytes, 0, storage);
        self.objects.lock().allocations.insert(base, allocation);
        open.insert((self.current(), handle), (base, 1));
        Ok(base)
    }

    pub fn close(self, address: usize) -> Result {
        let mut open = OPEN.lock();
        match open.values_mut().find(|(base, _)| *base == address) {
            Some((_, count)) if *count > 1 => *count -= 1,
            _ => {
                open.retain(|_, (base, _)| *base != address);
                drop(open);
                self.free(address, &[Kind::Imported])?;
            }
        }
        Ok(())
    }
}
