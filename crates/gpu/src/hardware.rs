//! What the kernel shows of GPUs, whether or not their driver is installed.

use std::fs;
use std::path::{Path, PathBuf};

/// A function on the PCI bus.
pub struct PciDevice {
    /// Where it is, as `dddd:bb:dd.f`.
    pub address: String,
    /// Its base class: 0x03 for a display controller, 0x12 for an accelerator.
    pub class: u32,
    /// Its maker's number for the product.
    pub product: u32,
}

/// A vendor's PCI devices, but for those that are set aside for virtual machines.
pub fn pci_devices(root: &Path, vendor: u32) -> impl Iterator<Item = PciDevice> + use<> {
    children(&root.join("sys/bus/pci/devices")).into_iter().filter_map(move |folder| {
        let number = |file| {
            let text = fs::read_to_string(folder.join(file)).ok()?;
            u32::from_str_radix(text.trim().strip_prefix("0x")?, 16).ok()
        };
        let set_aside =
            || fs::read_link(folder.join("driver")).is_ok_and(|d| d.ends_with("vfio-pci"));
        if number("vendor")? != vendor || set_aside() {
            return None;
        }
        Some(PciDevice {
            address: folder.file_name()?.to_string_lossy().into_owned(),
            class: number("class")? >> 16,
            product: number("device")?,
        })
    })
}

/// A folder's entries in order; none if it cannot be read.
pub fn children(folder: &Path) -> Vec<PathBuf> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    let mut paths: Vec<_> = entries.map(|entry| entry.path()).collect();
    paths.sort();
    paths
}
