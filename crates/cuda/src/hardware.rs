//! Signs of an NVIDIA GPU that do not depend on the CUDA driver.

use std::path::Path;

use offhand_gpu::pci_devices;

const NVIDIA: u32 = 0x10de;
const DISPLAY_CONTROLLER: u32 = 0x03;
/// Product numbers rise with time, and CUDA 12 starts at Maxwell.
const FIRST_MAXWELL: u32 = 0x1340;

/// Names a GPU that CUDA 12 could serve.
pub fn find(root: &Path) -> Option<String> {
    let gpu = pci_devices(root, NVIDIA)
        .find(|device| device.class == DISPLAY_CONTROLLER && device.product >= FIRST_MAXWELL);
    gpu.map(|gpu| format!("an NVIDIA GPU at PCI address {}", gpu.address)).or_else(|| {
        root.join("dev/nvidia0").exists().then(|| "an NVIDIA GPU at /dev/nvidia0".into())
    })
}

#[cfg(test)]
mod tests {
    use std::fs;

    fn machine(vendor: &str, class: &str, product: &str) -> tempfile::TempDir {
        let root = tempfile::tempdir().unwrap();
        let device = root.path().join("sys/bus/pci/devices/0000:01:00.0");
        fs::create_dir_all(&device).unwrap();
        for (file, value) in [("vendor", vendor), ("class", class), ("device", product)] {
            fs::write(device.join(file), format!("{value}\n")).unwrap();
        }
        root
    }

    #[test]
    fn recent_gpu_on_the_bus_is_named_unless_a_virtual_machine_has_it() {
        let root = machine("0x10de", "0x030200", "0x2330");
        assert!(super::find(root.path()).unwrap().contains("0000:01:00.0"));
        let driver = root.path().join("sys/bus/pci/devices/0000:01:00.0/driver");
        std::os::unix::fs::symlink("../../drivers/vfio-pci", driver).unwrap();
        assert_eq!(super::find(root.path()), None);
    }

    #[test]
    fn old_gpus_sound_cards_and_other_makers_are_no_sign() {
        for (vendor, class, product) in [
            ("0x10de", "0x030000", "0x1180"),
            ("0x10de", "0x040300", "0x22ba"),
            ("0x8086", "0x030000", "0x46a6"),
        ] {
            assert_eq!(super::find(machine(vendor, class, product).path()), None);
        }
    }
}
