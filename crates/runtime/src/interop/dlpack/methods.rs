//! A stream's exports and imports.
#![allow(unsafe_code)]

use super::{Exportable, ManagedTensor, Request, Tensor, handshake};
use crate::sealed::SEALED;
use crate::{Refused, Result, Stream};

impl Stream {
    /// Describes memory for another library, and holds it until the deleter runs, even if its
    /// buffer is dropped first.
    ///
    /// The consumer's stream is made to wait for this stream's work so far, and for the work on the
    /// elements that is queued on any other. If the consumer names no stream and the host can touch
    /// the memory, this call waits instead.
    ///
    /// # Safety
    /// The request's stream is alive, on the memory's device. The consumer respects the read-only
    /// flag, and its accesses conflict with no later use of the elements here. If this is a view
    /// of a [`Tensor`], or from `from_raw`, its memory outlives the export.
    pub unsafe fn export_dlpack(
        &self,
        source: impl Exportable,
        request: Request,
    ) -> Result<ManagedTensor> {
        // SAFETY: the caller's promise.
        self.operation("export_dlpack", |submitter| unsafe {
            submitter.export(source.share(SEALED)?, request)
        })
    }

    /// The `stream` argument to give a producer's `__dlpack__` before
    /// [`import_dlpack`](Self::import_dlpack), for memory on this stream's GPU. `None` on the host.
    pub fn dlpack_stream(&self) -> Option<i64> {
        handshake::argument(self.device_state().id.backend, self.timeline().raw)
    }

    /// Takes another library's array, with no copy. Pass [`dlpack_stream`](Self::dlpack_stream) to
    /// the producer first: work on the tensor, on any stream, then follows the producer's.
    ///
    /// Imports of the same memory are ordered against each other, and against its buffer if it
    /// is Offhand's.
    ///
    /// # Safety
    /// The struct describes its memory truly. The producer's work on the elements is done, or is
    /// ahead of this point in this stream, and its later accesses conflict with none of ours. Nothing
    /// writes the elements while a slice of them is live. A lease or a graph that is made from a
    /// view of the tensor does not outlive the tensor.
    pub unsafe fn import_dlpack(
        &self,
        managed: ManagedTensor,
    ) -> Result<Tensor, Refused<ManagedTensor>> {
        // SAFETY: the caller's promise.
        match unsafe { self.borrow_dlpack(&managed) } {
            Err(error) => Err(Refused { error, value: managed }),
            Ok(tensor) => Ok(tensor.on_loan_from(managed)),
        }
    }

    /// [`import_dlpack`](Self::import_dlpack), for a caller that deletes the struct itself.
    ///
    /// # Safety
    /// As for that. The struct is deleted only after the tensor's last use, and its work, are over.
    #[inline]
    pub unsafe fn borrow_dlpack(&self, managed: &ManagedTensor) -> Result<Tensor> {
        // SAFETY: the caller's promise.
        self.operation("import_dlpack", |submitter| unsafe { submitter.import(managed) })
    }
}
