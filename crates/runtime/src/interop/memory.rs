//! Memory, to and from its address.
#![allow(unsafe_code)]

use bytemuck::Pod;
use offhand_core::driver::Block;
use offhand_core::{Origin, refuse};

use super::{BorrowedHandle, Handle, Memory};
use crate::handle::Ownership;
use crate::memory::{Claim, Element, Layout, Storage};
use crate::sealed::SEALED;
use crate::{Buffer, Device, Result, Shape, View, backend};

impl<'a, T: Pod, const N: usize> View<'a, T, N> {
    /// Its first element as kernels and the vendor's libraries see it.
    ///
    /// Offhand does not know of work that is given it. [`Stream::native_task`](crate::Stream::native_task)
    /// and [`Stream::lease`](crate::Stream::lease) order such work, and keep the memory for it.
    #[doc(alias = "device_ptr", alias = "get_native_mem")]
    pub fn native(&self) -> Result<BorrowedHandle<'a, Memory>> {
        let Some(storage) = self.storage() else {
            refuse!(Inaccessible, "native: a host slice has no address on a device");
        };
        storage.device.operation("native", || {
            storage.device.native()?;
            let address = storage.device_address(self.layout().address);
            Ok(BorrowedHandle::at(storage.device.id.backend, address))
        })
    }
}

impl<T: Pod, const N: usize> Buffer<T, N> {
    /// [`View::native`].
    pub fn native(&self) -> Result<BorrowedHandle<'_, Memory>> {
        self.view().native()
    }
}

impl Device {
    /// Makes a packed [`Buffer`] of device, pinned or managed memory that another library allocated
    /// on this device. The driver says which kind it is, and the shape is checked against its end.
    ///
    /// # Safety
    /// The elements are initialised. Other code's work on them is ordered with ours by the caller,
    /// and conflicts with no slice from `read` or `write`. Borrowed memory stays allocated until the
    /// buffer is dropped and its work is done. Memory that is handed over to be freed is from the
    /// driver's plain allocators, not a pool's or a registration, and is not freed by anyone else.
    #[doc(alias = "upgrade_device_ptr", alias = "make_buffer")]
    pub unsafe fn adopt_memory<T: Pod, const N: usize>(
        &self,
        memory: impl Handle<Memory>,
        shape: impl Shape<N>,
    ) -> Result<Buffer<T, N>> {
        let (device, (handle, ownership)) = (self.0, memory.split(SEALED));
        device.operation("adopt_memory", || {
            let (address, native) = (handle.of(device.id.backend)?, device.native()?);
            let (element, shape) = (Element::new::<T>(), shape.extents());
            let pitches = Layout::new(element, shape, 1)?.0.pitches;
            let (layout, bytes) = Layout::with_pitches(element, address, shape, pitches)?;

            let identified = device.with_driver(|_| Ok(backend::identify(address)))?;
            let Some((_, info)) = identified else {
                refuse!(NotFound, "the driver knows no memory at {address:#x}");
            };
            let (base, left) = (info.base, info.size - info.offset);
            if info.device != device.id {
                refuse!(InvalidArgument, "the memory at {address:#x} is on {}", info.device);
            }
            let own = native.context()?;
            if native.context_of_memory(address).is_some_and(|holder| holder != own) {
                refuse!(InvalidArgument, "the memory at {address:#x} is in another context");
            }
            if bytes > left {
                refuse!(
                    OutOfBounds,
                    Figures::bound(bytes, left),
                    "{shape:?} elements take {bytes} bytes, and {left} are there"
                );
            }
            if base != address && matches!(ownership, Ownership::Driver) {
                refuse!(InvalidArgument, "only the allocation's start, {base:#x}, can be freed");
            }

            device.pool().shed_debts(bytes)?;
            let (kind, device_address) = (info.kind, info.device_address);
            let block = Block { address, device_address, bytes, kind, buffer_id: info.buffer_id };
            let claim = (bytes > 0).then(|| Claim::new(device, &block, Origin::Foreign));
            let claim = claim.transpose()?;
            // SAFETY: the allocation was handed over, and its last use is done.
            let free = move || device.with_stalling_driver(|driver| unsafe { driver.free(&block) });
            let release = Box::new(move || _ = ownership.release(free));
            let storage = Storage::external(device, block, claim, release);
            // SAFETY: the layout was checked against the allocation, and the claim is the only one.
            Ok(unsafe { Buffer::new(storage, Layout { aliased: true, ..layout }) })
        })
    }
}
