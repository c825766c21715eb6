//! Sharing device memory with other processes on the same machine.

use std::ffi::c_int;

use offhand::untyped::Tensor;
use offhand_core::refuse;

use crate::boundary::{call, give, required};
use crate::device::numbered;
use crate::handles::{create, destroy};
use crate::view::data_type;
use crate::{offhand_type, offhand_view};

/// Never defined: a handle is not an address.
pub struct offhand_export_tag;
/// A view that other processes can open. It holds the memory.
pub type offhand_export = *mut offhand_export_tag;

/// The size of an offhand_ipc_name.
pub const OFFHAND_IPC_NAME_BYTES: usize = 120;
const _: () = assert!(OFFHAND_IPC_NAME_BYTES == offhand::IPC_HANDLE_BYTES);

/// Plain bytes that name an export to another process. They are what Rust's `open_ipc` takes.
#[repr(C)]
pub struct offhand_ipc_name {
    /// Send them by any means.
    pub bytes: [u8; OFFHAND_IPC_NAME_BYTES],
}

/// Waits for the queued work on a packed view of OFFHAND_MEMORY_EXPORTABLE, or on a GPU of
/// OFFHAND_MEMORY_DEVICE, and names it for other processes. Keep `exported` until they have all
/// freed their buffers. Offhand does not order work between processes.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn offhand_ipc_export(
    view: *const offhand_view,
    name: *mut offhand_ipc_name,
    exported: *mut offhand_export,
) -> c_int {
    // SAFETY: they are null, or a true view and writable. C orders its processes.
    give("offhand_ipc_export", exported, |holds| unsafe {
        if name.is_null() {
            refuse!(InvalidArgument, "`name` is null");
        }
        let export = required(view, "view")?.resolve(holds)?.export()?;
        name.write(offhand_ipc_name { bytes: std::array::from_fn(|at| export.handle()[at]) });
        Ok(create(export))
    })
}

/// Ends the handle, and with it the export's hold on the memory.
#[unsafe(no_mangle)]
pub extern "C" fn offhand_export_destroy(exported: offhand_export) -> c_int {
    call("offhand_export_destroy", |_| destroy(exported).map(drop))
}

/// Opens what another process exported from a device of the same backend, as a flat array of
/// elements of the same size. Free `view->buffer`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn offhand_ipc_open(
    device: c_int,
    name: *const offhand_ipc_name,
    r#type: offhand_type,
    view: *mut offhand_view,
) -> c_int {
    // SAFETY: it is null or a name. C orders its processes, and keeps the export alive.
    give("offhand_ipc_open", view, |_| unsafe {
        Tensor::open_ipc(numbered(device)?, &required(name, "name")?.bytes, data_type(r#type))
            .map(offhand_view::owning)
    })
}
