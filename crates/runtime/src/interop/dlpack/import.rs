//! Another library's memory, taken on loan.
#![allow(unsafe_code)]

use std::slice;
use std::sync::Arc;

use dlpark::DlpackFlags;
use dlpark::ffi::DLDevice;
use offhand_core::layout::Region;
use offhand_core::{BackendKind, DeviceId, MemoryKind, refuse};

use super::{DataType, ManagedTensor, Tensor, describe};
use crate::memory::{SharedStorage, storage_at};
use crate::order::Mode;
use crate::stream::Submitter;
use crate::untyped::{Array, Loan, check_rank};
use crate::{Device, Result, backend};

impl Tensor {
    /// Has it hold the struct that it was read from.
    pub(super) fn on_loan_from(self, managed: ManagedTensor) -> Self {
        let span = Region::dense(self.address..self.address + self.measure.reach_bytes);
        Self { loan: Some(Arc::new(Loan::new(managed, self.storage.clone(), span))), ..self }
    }
}

impl Submitter<'_> {
    pub(super) unsafe fn import(&self, managed: &ManagedTensor) -> Result<Tensor> {
        // SAFETY: the caller's promise.
        let tensor = unsafe { read(managed) }?;
        let (view, owner) = (tensor.all().operand, tensor.storage.device);
        owner.pool().shed_debts(tensor.measure.reach_bytes)?;
        // What failed work wrote to a stranger's addresses belonged to an earlier array.
        let is_stranger = tensor.storage.backing.is_none();
        let mode = if is_stranger { Mode::Write } else { Mode::Update };
        if let Some(used) = view.used(mode) {
            if is_stranger {
                used.storage.renew(&used.region);
            }
            if !owner.is_host() {
                self.submit(&[used], |_| Ok(()))?;
            }
        }
        Ok(tensor)
    }
}

/// The tensor that a struct describes. It lasts only as long as the struct.
unsafe fn read(managed: &ManagedTensor) -> Result<Tensor> {
    let (raw, flags) = managed.contents()?;
    let data_type =
        DataType { code: raw.dtype.code.0, bits: raw.dtype.bits, lanes: raw.dtype.lanes };
    if data_type.bits < 8 && flags.contains(DlpackFlags::IS_SUBBYTE_TYPE_PADDED) {
        refuse!(Unsupported, "the elements are padded sub-byte values ({data_type})");
    }
    let Ok(rank) = usize::try_from(raw.ndim) else {
        refuse!(InvalidArgument, "the rank {} is negative", raw.ndim);
    };
    check_rank(rank)?;
    // SAFETY: the struct's lists have an entry for each dimension.
    let list = |first: *mut i64| unsafe {
        (!first.is_null() && rank != 0).then(|| slice::from_raw_parts(first, rank))
    };
    let Some(extents) = list(raw.shape).or((rank == 0).then_some(&[])) else {
        refuse!(InvalidArgument, "the tensor has {rank} dimensions and a null shape");
    };
    let [shape, pitches] = describe::layout(data_type.bytes()?, extents, list(raw.strides))?;
    let Some(address) = (raw.data as usize).checked_add(raw.byte_offset as usize) else {
        refuse!(Overflow, "the offset {} passes the end of the address space", raw.byte_offset);
    };
    let array = Array { address, data_type, shape: &shape[..rank], pitches: &pitches[..rank] };
    let measure = array.measure()?;
    if raw.data.is_null() && measure.reach_bytes != 0 {
        refuse!(InvalidArgument, "the tensor has elements and null data");
    }
    // SAFETY: the producer keeps the memory allocated until its deleter runs.
    let tensor =
        unsafe { Tensor::new(locate(raw.device, address, measure.reach_bytes)?, array, measure) };
    Ok(Tensor { writable: !flags.contains(DlpackFlags::READ_ONLY), ..tensor })
}

/// The record that orders work on this memory, once it is known to be what the producer says.
unsafe fn locate(named: DLDevice, address: usize, bytes: usize) -> Result<SharedStorage> {
    let (id, kind) = describe::memory(named)?;
    let stranger = |id: DeviceId, kind| {
        let Device(device) = backend::linked(id.backend)?.device(id.ordinal)?;
        Ok(device.stranger(kind).clone())
    };
    let said = || format!("the tensor says {} {}", describe::name(named.device_type), id.ordinal);
    // SAFETY: the caller's promise.
    let Some(storage) = unsafe { storage_at(address, bytes, false) }? else {
        return match kind {
            _ if bytes == 0 => stranger(id, kind),
            MemoryKind::Device => {
                refuse!(NotFound, "{}, but no driver knows the address {address:#x}", said())
            }
            _ => stranger(DeviceId { backend: BackendKind::Host, ordinal: 0 }, MemoryKind::Pinned),
        };
    };
    let (owner, found) = (storage.device, storage.kind);
    let agrees = match kind {
        MemoryKind::Device if found.is_host_accessible() => owner.id.backend == id.backend,
        MemoryKind::Device => owner.id == id,
        _ => owner.is_host() || found.is_host_accessible(),
    };
    if !agrees {
        refuse!(
            InvalidArgument,
            "{}, but {address:#x} is {found:?} memory of {}",
            said(),
            owner.id
        );
    }
    Ok(storage.into())
}
