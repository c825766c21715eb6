//! `offhand.pointer_info`.

use pyo3::prelude::*;

/// What is known of the allocation that holds an address.
#[pyclass(frozen, get_all, module = "offhand")]
#[derive(Debug)]
pub struct PointerInfo {
    /// The id of the device that owns it.
    device: String,
    /// `device`, `pinned`, `coherent`, `managed` or `exportable`.
    kind: String,
    /// `ours`, `registered` or `foreign`.
    origin: String,
    /// The address of its first byte.
    base: usize,
    /// Bytes from `base` to the address that was asked about.
    offset: usize,
    /// Its size in bytes.
    size: usize,
}

#[pymethods]
impl PointerInfo {
    fn __repr__(&self) -> String {
        format!("<offhand.{self:?}>")
    }
}

/// What is known of the allocation that holds an address, Offhand's or another library's. Ordinary
/// host memory gives `None`.
#[pyfunction]
pub fn pointer_info(address: usize) -> Option<PointerInfo> {
    let info = offhand::pointer_info(std::ptr::without_provenance::<u8>(address))?;
    Some(PointerInfo {
        device: info.device.to_string(),
        kind: format!("{:?}", info.kind).to_lowercase(),
        origin: format!("{:?}", info.origin).to_lowercase(),
        base: info.base,
        offset: info.offset,
        size: info.size,
    })
}
