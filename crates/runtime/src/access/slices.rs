//! Lending elements to the calling thread.
#![allow(unsafe_code)]

use bytemuck::Pod;
use offhand_core::refuse;

use crate::memory::Element;
use crate::order::Mode;
use crate::{Buffer, Result, View, ViewMut};

impl<'a, T: Pod> View<'a, T> {
    /// Waits for the queued writes to these elements, and lends them to the host.
    ///
    /// Device memory is refused on every backend, and so is what failed work wrote.
    pub fn read(&self) -> Result<&'a [T]> {
        // SAFETY: the elements are settled, and this borrow keeps writers away for `'a`.
        self.settled("read", Mode::Read).map(|elements| unsafe { &*elements })
    }

    fn settled(&self, operation: &'static str, mode: Mode) -> Result<*mut [T]> {
        let settle = || {
            if !self.layout().is_packed(Element::new::<T>()) {
                refuse!(InvalidArgument, "the elements have gaps between them; download them");
            }
            if self.operand().bytes() == 0 {
                return Ok(std::ptr::dangling_mut());
            }
            self.operand().settle_for_caller(mode).map(|()| self.as_ptr().cast_mut())
        };
        let first = match self.storage() {
            None => settle(),
            Some(storage) => storage.device.operation(operation, || {
                storage.check_host_access()?;
                settle()
            }),
        };
        Ok(std::ptr::slice_from_raw_parts_mut(first?, self.len()))
    }
}

impl<'a, T: Pod> ViewMut<'a, T> {
    /// [`View::read`].
    pub fn read(&self) -> Result<&[T]> {
        self.view().read()
    }

    /// Waits for all the queued work on these elements, and lends them to the host to change.
    ///
    /// Device memory is refused on every backend, and so is what failed work wrote.
    pub fn write(&mut self) -> Result<&mut [T]> {
        self.view_mut().into_written()
    }

    pub(crate) fn into_written(self) -> Result<&'a mut [T]> {
        // SAFETY: the elements are settled, and this view is their only user for `'a`.
        View::from(self).settled("write", Mode::Update).map(|elements| unsafe { &mut *elements })
    }
}

impl<T: Pod> Buffer<T> {
    /// [`View::read`].
    pub fn read(&self) -> Result<&[T]> {
        self.view().read()
    }

    /// [`ViewMut::write`].
    pub fn write(&mut self) -> Result<&mut [T]> {
        self.view_mut().into_written()
    }
}
