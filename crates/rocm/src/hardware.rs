//! Signs of an AMD GPU that do not depend on ROCm.
//!
//! `/dev/kfd` is no such sign: every laptop with AMD graphics has it.

use std::fs;
use std::path::Path;

use offhand_gpu::{children, pci_devices};

const AMD: u32 = 0x1002;
const ACCELERATOR: u32 = 0x12;
/// The kernel's numbers for the discrete GPUs that ROCm serves: gfx906, 908, 90a, 942, 950, 1030,
/// 1100, 1101, 1200 and 1201.
const SERVED: [&str; 10] =
    ["90006", "90008", "90010", "90402", "90500", "100300", "110000", "110001", "120000", "120001"];

/// Names a GPU that ROCm could serve.
pub fn find(root: &Path) -> Option<String> {
    let is_served = |line: &str| {
        line.strip_prefix("gfx_target_version ").is_some_and(|number| SERVED.contains(&number))
    };
    let node = children(&root.join("sys/class/kfd/kfd/topology/nodes")).into_iter().find(|node| {
        fs::read_to_string(node.join("properties")).is_ok_and(|text| text.lines().any(is_served))
    });
    node.map(|node| format!("an AMD GPU at {}", node.display())).or_else(|| {
        let gpu = pci_devices(root, AMD).find(|device| device.class == ACCELERATOR)?;
        Some(format!("an AMD accelerator at PCI address {}", gpu.address))
    })
}

#[cfg(test)]
mod tests {
    fn find_with_target(number: u32) -> Option<String> {
        let root = tempfile::tempdir().unwrap();
        let node = root.path().join("sys/class/kfd/kfd/topology/nodes/1");
        std::fs::create_dir_all(&node).unwrap();
        let properties = format!("simd_count 24\ngfx_target_version {number}\nvendor_id 4098\n");
        std::fs::write(node.join("properties"), properties).unwrap();
        super::find(root.path())
    }

    #[test]
    fn discrete_gpu_is_named() {
        assert!(find_with_target(90402).unwrap().ends_with("nodes/1"));
    }

    #[test]
    fn integrated_graphics_are_no_sign() {
        for laptop in [90012, 100305, 110003, 110500] {
            assert_eq!(find_with_target(laptop), None);
        }
    }
}
