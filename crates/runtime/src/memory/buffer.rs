//! Owned arrays.
#![allow(unsafe_code)]

use std::fmt;
use std::marker::PhantomData;

use bytemuck::Pod;
use offhand_core::{Error, MemoryKind};

use super::view::Layout;
use super::{Shape, SharedStorage, Storage, View, ViewMut};
use crate::Device;

/// An `N`-dimensional array of `T` that a device owns.
///
/// Dropping it never waits: its memory is reused only after the queued work that uses it.
///
/// ```
/// # use offhand_host::Buffer;
/// # let stream = offhand_host::devices()[0].stream()?;
/// let mut grid: Buffer<f32, 2> = stream.pitched([3, 5])?;
/// assert!(grid.pitches()[0] >= 5 * 4);
/// stream.fill(grid.slice_mut((1..2, ..))?, 1.0)?;
/// assert_eq!(stream.download(grid.index_axis(1, 4)?)?, [0.0, 1.0, 0.0]);
/// # Ok::<(), offhand_host::Error>(())
/// ```
#[doc(alias = "CudaSlice", alias = "DeviceMemory", alias = "CUdeviceptr")]
pub struct Buffer<T, const N: usize = 1> {
    storage: SharedStorage,
    layout: Layout<N>,
    elements: PhantomData<fn() -> T>,
}

impl<T: Pod, const N: usize> Buffer<T, N> {
    /// # Safety
    /// The layout's elements lie in the storage, and are no other buffer's.
    #[inline]
    pub(crate) unsafe fn new(storage: SharedStorage, layout: Layout<N>) -> Self {
        Self { storage, layout, elements: PhantomData }
    }

    pub(crate) fn storage(&self) -> &Storage {
        &self.storage
    }

    pub(crate) fn into_storage(self) -> SharedStorage {
        self.storage
    }

    pub(crate) fn is_lent(&self) -> bool {
        self.storage.is_lent()
    }

    /// The device that owns it.
    pub fn device(&self) -> Device {
        Device(self.storage.device)
    }

    /// The kind of its memory.
    pub fn kind(&self) -> MemoryKind {
        self.storage.kind
    }

    /// All of it, read-only.
    #[inline]
    pub fn view(&self) -> View<'_, T, N> {
        // SAFETY: a buffer's elements lie in its storage.
        unsafe { View::new(Some(self.storage.borrow()), self.layout) }
    }

    /// All of it, to write.
    #[inline]
    pub fn view_mut(&mut self) -> ViewMut<'_, T, N> {
        // SAFETY: they are no other buffer's, and this borrow is exclusive.
        unsafe { self.view().assume_exclusive() }
    }

    /// [`cast`](Self::cast), keeping ownership.
    pub fn into_cast<U: Pod>(self) -> Result<Buffer<U, N>, Refused<Self>> {
        match self.cast::<U>() {
            Ok(view) => {
                Ok(Buffer { layout: view.layout(), storage: self.storage, elements: PhantomData })
            }
            Err(error) => Err(Refused { error, value: self }),
        }
    }

    /// [`reshape`](Self::reshape), keeping ownership.
    pub fn into_shape<const M: usize>(
        self,
        shape: impl Shape<M>,
    ) -> Result<Buffer<T, M>, Refused<Self>> {
        match self.reshape(shape) {
            Ok(view) => {
                Ok(Buffer { layout: view.layout(), storage: self.storage, elements: PhantomData })
            }
            Err(error) => Err(Refused { error, value: self }),
        }
    }
}

impl<T: Pod, const N: usize> fmt::Debug for Buffer<T, N> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.view().fmt(f)
    }
}

/// The error of a call that took ownership of a value, with that value, so that it is not lost.
/// `?` turns it into the plain [`Error`].
///
/// ```
/// # let stream = offhand_host::devices()[0].stream()?;
/// let refused = stream.upload(&[1u8, 2, 3])?.into_cast::<u16>().unwrap_err();
/// assert_eq!(refused.error.kind(), offhand_host::ErrorKind::ShapeMismatch);
/// assert_eq!(stream.download(&refused.value)?, [1, 2, 3]);
/// # Ok::<(), offhand_host::Error>(())
/// ```
#[derive(thiserror::Error)]
#[error("{error}")]
pub struct Refused<V> {
    /// Why the call was refused.
    pub error: Error,
    /// What was passed in, unchanged.
    pub value: V,
}

impl<V> fmt::Debug for Refused<V> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.error.fmt(f)
    }
}

impl<V> From<Refused<V>> for Error {
    fn from(refused: Refused<V>) -> Self {
        refused.error
    }
}

impl SharedStorage {
    /// All of its bytes, padding included.
    pub fn whole(&self) -> View<'_, u8> {
        let (address, shape) = (self.address, [self.bytes]);
        let layout = Layout { address, shape, pitches: [1], whole: true, aliased: false };
        // SAFETY: these are the storage's own bounds.
        unsafe { View::new(Some(self.borrow()), layout) }
    }
}
