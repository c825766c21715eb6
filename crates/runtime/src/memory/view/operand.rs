//! A view with its type and rank erased, as the engines below the API see it.

use offhand_core::layout::Region;
use triomphe::ArcBorrow;

use crate::Result;
use crate::memory::{Storage, turn};
use crate::order::Mode;

/// Memory that a submission touches.
#[derive(Clone)]
pub(crate) struct Use<'a> {
    pub storage: &'a Storage,
    pub region: Region,
    pub mode: Mode,
}

#[derive(Clone, Copy)]
pub(crate) struct Operand<'a> {
    /// `None` for a borrowed host slice.
    pub storage: Option<ArcBorrow<'a, Storage>>,
    pub address: usize,
    pub element_bytes: usize,
    pub shape: &'a [usize],
    pub pitches: &'a [usize],
    /// It has every element of its buffer.
    pub whole: bool,
    /// It may overlap a mutable view.
    pub aliased: bool,
}

impl<'a> Operand<'a> {
    /// The size of its elements together.
    #[inline]
    pub fn bytes(&self) -> usize {
        self.shape.iter().product::<usize>() * self.element_bytes
    }

    /// The bytes that it touches, which must be some. A whole buffer includes its padding.
    #[inline]
    pub fn region(&self) -> Region {
        match self.storage {
            Some(storage) if self.whole => {
                Region::dense(storage.address..storage.address + storage.bytes)
            }
            _ => Region::new(self.address, self.element_bytes, self.shape, self.pitches),
        }
    }

    /// What queued work must declare to touch it. `None` if it is empty or borrowed.
    #[inline]
    pub fn used(&self, mode: Mode) -> Option<Use<'a>> {
        let storage = self.storage.filter(|_| self.bytes() != 0)?.get();
        Some(Use { storage, region: self.region(), mode })
    }

    /// Whether calls [take turns](crate::memory::turn) at it.
    #[inline(always)]
    pub fn is_unborrowed(&self) -> bool {
        self.storage.is_some_and(|storage| storage.is_unborrowed())
    }

    /// Runs `work`, in which the calling thread overwrites it, unless that would have to wait.
    #[inline(always)]
    pub fn try_overwrite(&self, work: impl Fn()) -> Result<bool> {
        if self.is_unborrowed() {
            let is_done = turn::touch_if_idle([self.storage.as_deref(), None], self.bytes(), &work);
            return Ok(is_done
                || turn::touch(self.used(Mode::Write).as_slice(), self.bytes(), false, work)?);
        }
        Ok(self.settle(Mode::Write, false)?.then(work).is_some())
    }

    /// [`Storage::settle`], for a view that is not empty.
    #[inline(always)]
    pub fn settle(&self, mode: Mode, wait: bool) -> Result<bool> {
        let Some(storage) = self.storage else { return Ok(true) };
        storage.settle(|| self.region(), mode, wait)
    }
}
