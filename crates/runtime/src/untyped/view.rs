//! A checked array, and the record of its memory.
#![allow(unsafe_code)]

use std::sync::Arc;

use offhand_core::refuse;
use triomphe::ArcBorrow;

use super::{Array, DataType, Loan, Measure, Tensor};
use crate::Result;
use crate::memory::{Operand, Storage, listed_at, storage_at};
use crate::order::Mode;

/// A view whose type and rank are values. It comes from [`Tensor::part`], or from an address.
#[derive(Clone, Copy)]
pub struct AnyView<'a> {
    /// It is not marked as aliased: a copy looks for overlap itself.
    pub(crate) operand: Operand<'a>,
    pub(crate) data_type: DataType,
    pub(crate) writable: bool,
    pub(crate) reach_bytes: usize,
    pub(crate) distinct: bool,
    pub(crate) loan: Option<&'a Arc<Loan>>,
}

impl<'a> AnyView<'a> {
    #[inline(always)]
    pub(crate) fn new(
        Array { address, data_type, shape, pitches }: Array<'a>,
        Measure { element_bytes, reach_bytes, distinct }: Measure,
        (storage, loan): (Option<ArcBorrow<'a, Storage>>, Option<&'a Arc<Loan>>),
        whole: bool,
        writable: bool,
    ) -> Self {
        let operand =
            Operand { storage, address, element_bytes, shape, pitches, whole, aliased: false };
        Self { operand, data_type, writable, reach_bytes, distinct, loan }
    }

    /// [`View::from_raw_pitched`](crate::View::from_raw_pitched). If `is_host`, the drivers are not
    /// asked about memory that Offhand has no record of.
    ///
    /// # Safety
    /// As for that, and memory that is registered or adopted stays so for `'a`. If `is_host`, the host
    /// may touch any memory that Offhand has no record of.
    #[inline(always)]
    pub unsafe fn from_raw(array: Array<'a>, is_host: bool, writable: bool) -> Result<Self> {
        let measure = array.measure()?;
        let (address, bytes) = (array.address, measure.reach_bytes);
        // SAFETY: the caller keeps the memory allocated for `'a`.
        let storage = unsafe {
            if is_host && address != 0 {
                listed_at(address, bytes, false)?
            } else {
                storage_at(address, bytes, false)?
            }
        };
        Ok(Self::new(array, measure, (storage, None), false, writable))
    }

    /// Where its elements are.
    #[inline]
    pub fn array(&self) -> Array<'a> {
        let Operand { address, shape, pitches, .. } = self.operand;
        Array { address, data_type: self.data_type, shape, pitches }
    }

    /// Whether it was lent for writing.
    #[inline]
    pub fn is_writable(&self) -> bool {
        self.writable
    }

    #[inline(always)]
    pub(crate) fn check_writable(&self) -> Result<()> {
        if self.writable && self.distinct { Ok(()) } else { self.refuse_write() }
    }

    #[cold]
    fn refuse_write(&self) -> Result<()> {
        let Operand { address, shape, pitches, .. } = self.operand;
        if !self.writable {
            refuse!(InvalidArgument, "the elements at {address:#x} are read-only");
        }
        refuse!(Overlap, "{shape:?} elements at pitches of {pitches:?} bytes overlap")
    }

    /// Readies it for the host to read, or to change: the wait of [`read`](crate::View::read) or
    /// [`write`](crate::ViewMut::write).
    pub fn settle(&self, write: bool) -> Result<()> {
        if write {
            self.check_writable()?;
        }
        let Some(storage) = self.operand.storage else { return Ok(()) };
        storage.device.operation(if write { "write" } else { "read" }, || {
            storage.check_host_access()?;
            if self.operand.bytes() != 0 {
                self.operand.settle_for_caller(if write { Mode::Update } else { Mode::Read })?;
            }
            Ok(())
        })
    }

    /// A tensor of the same elements, which holds their memory.
    #[cfg_attr(not(feature = "dlpack"), expect(dead_code, reason = "only exports alias"))]
    pub(crate) fn alias(&self) -> Result<Tensor> {
        let Operand { storage, element_bytes, whole, .. } = self.operand;
        let Some(storage) = storage else {
            refuse!(InvalidArgument, "borrowed host memory cannot be exported; register it");
        };
        let Self { reach_bytes, distinct, writable, .. } = *self;
        let measure = Measure { element_bytes, reach_bytes, distinct };
        // SAFETY: the view was checked, and the tensor holds all that the view borrows.
        let tensor = unsafe { Tensor::new(storage.into(), self.array(), measure) };
        Ok(Tensor { loan: self.loan.cloned(), writable, whole, ..tensor })
    }
}
