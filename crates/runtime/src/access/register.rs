//! Pinning memory that the program already has.
#![allow(unsafe_code)]

use std::fmt;
use std::ops::Deref;
use std::sync::Arc;

use bytemuck::Pod;
use offhand_core::driver::Block;
use offhand_core::{MemoryKind, Origin, refuse};
use parking_lot::Mutex;

use crate::device::DeviceState;
use crate::memory::{Buffer, Claim, Ranges, Refused, SharedStorage, Storage, View, ViewMut};
use crate::{Device, Result};

/// A `Vec`, a mapping or any other owner of a slice, pinned for as long as this lives. It reads as
/// a pinned [`Buffer`].
///
/// Dropping it does not wait: the owner is unpinned and dropped once its queued work is done.
///
/// ```
/// # let device = offhand_host::devices().remove(0);
/// # let stream = device.stream()?;
/// let mut results = device.register(vec![0; 3])?;
/// stream.copy(&stream.upload(&[1, 2, 3])?, &mut results)?;
/// assert_eq!(results.unregister()?, [1, 2, 3]);
/// # Ok::<(), offhand_host::Error>(())
/// ```
pub struct Registered<T, O> {
    buffer: Buffer<T>,
    pin: Arc<Mutex<Option<Pin<O>>>>,
}

struct Pin<O> {
    /// `None` for an empty slice, which the driver is not told about.
    block: Option<Block>,
    /// A `Box`, kept raw because moving a `Box` would assert that nothing else points into it.
    owner: *mut O,
}

// SAFETY: it owns the `O`.
unsafe impl<O: Send> Send for Pin<O> {}

impl<O> Pin<O> {
    fn unpin(&self, device: &DeviceState) -> Result<()> {
        // SAFETY: the block is registered, and callers have waited for its work.
        let unregister =
            |block| device.with_stalling_driver(|driver| unsafe { driver.unregister(block) });
        self.block.as_ref().map_or(Ok(()), unregister)
    }

    fn into_owner(self) -> O {
        // SAFETY: it came from `Box::into_raw`, and the memory is no longer lent.
        *unsafe { Box::from_raw(self.owner) }
    }
}

impl Device {
    /// Pins the slice that `owner` holds, so that copies to and from it are asynchronous and
    /// unstaged. Pinning is slow, so it pays only for memory that is copied many times.
    #[doc(alias = "cuMemHostRegister", alias = "hipHostRegister", alias = "am_memory_host_lock")]
    pub fn register<T: Pod, O: AsMut<[T]> + Send + 'static>(
        &self,
        owner: O,
    ) -> Result<Registered<T, O>, Refused<O>> {
        let device = self.0;
        let mut pin = Pin { block: None, owner: Box::into_raw(Box::new(owner)) };
        // SAFETY: the box is ours alone, and is not touched again until the slice is done with.
        let view = ViewMut::from(unsafe { &mut *pin.owner }.as_mut());
        let (layout, bytes) = (view.view().layout(), view.operand().bytes());
        let claim = device.operation("register", || {
            if bytes == 0 {
                return Ok(None);
            }
            device.pool().shed_debts(bytes)?;
            // SAFETY: the slice stays allocated until it is unregistered.
            let block = device.with_driver(|d| unsafe { d.register(layout.address, bytes) })?;
            pin.block = Some(block);
            let claim = Claim::new(device, &block, Origin::Registered);
            Ok(Some((block, claim.inspect_err(|_| _ = pin.unpin(device))?)))
        });
        let claim = match claim {
            Ok(claim) => claim,
            Err(error) => return Err(Refused { error, value: pin.into_owner() }),
        };

        let pin = Arc::new(Mutex::new(Some(pin)));
        let held = pin.clone();
        let release = Box::new(move || {
            if let Some(pin) = held.lock().take() {
                _ = pin.unpin(device);
                drop(pin.into_owner());
            }
        });
        let (block, claim) = claim.unzip();
        let (address, kind) = (layout.address, MemoryKind::Pinned);
        let empty = Block { address, device_address: address, bytes, kind, buffer_id: 0 };
        let storage: SharedStorage =
            Storage::external(device, block.unwrap_or(empty), claim, release);
        // SAFETY: the storage is the owner's slice, which nothing else can reach.
        Ok(Registered { buffer: unsafe { Buffer::new(storage, layout) }, pin })
    }
}

impl<T: Pod, O> Registered<T, O> {
    /// Waits for the queued work on the memory, unpins it, and gives its owner back.
    ///
    /// It is refused while a lease or a graph holds the memory, and while it holds what failed work wrote.
    #[doc(alias = "cuMemHostUnregister", alias = "hipHostUnregister")]
    pub fn unregister(mut self) -> Result<O, Refused<Self>> {
        let device = self.buffer.storage().device;
        let unpinned = device.operation("unregister", || {
            if self.buffer.is_lent() {
                refuse!(InvalidArgument, "a lease or a graph still holds the memory");
            }
            self.buffer.write()?;
            let mut pin = self.pin.lock();
            pin.as_ref().map_or(Ok(()), |pin| pin.unpin(device))?;
            Ok(pin.take().expect("only the last drop of the storage takes the pin"))
        });
        match unpinned {
            Ok(pin) => Ok(pin.into_owner()),
            Err(error) => Err(Refused { error, value: self }),
        }
    }

    /// All of it, to write.
    pub fn view_mut(&mut self) -> ViewMut<'_, T> {
        self.buffer.view_mut()
    }

    /// [`Buffer::slice_mut`].
    pub fn slice_mut(&mut self, range: impl Ranges<1>) -> Result<ViewMut<'_, T>> {
        self.buffer.slice_mut(range)
    }

    /// [`Buffer::write`].
    pub fn write(&mut self) -> Result<&mut [T]> {
        self.buffer.write()
    }
}

impl<T, O> Deref for Registered<T, O> {
    type Target = Buffer<T>;

    fn deref(&self) -> &Buffer<T> {
        &self.buffer
    }
}

impl<'a, T: Pod, O> From<&'a Registered<T, O>> for View<'a, T> {
    fn from(registered: &'a Registered<T, O>) -> Self {
        registered.view()
    }
}

impl<'a, T: Pod, O> From<&'a mut Registered<T, O>> for ViewMut<'a, T> {
    fn from(registered: &'a mut Registered<T, O>) -> Self {
        registered.view_mut()
    }
}

impl<T: Pod, O> fmt::Debug for Registered<T, O> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.buffer.fmt(f)
    }
}
