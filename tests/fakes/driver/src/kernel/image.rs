//! The images that the fake compilers write and the fake drivers load.
//!
//! An image is text, so that it can pass for PTX too: a comment with JSON around the host's code,
//! and then a declaration of each variable, and an outline of each kernel that waits for its grid.

use offhand_fake_protocol::Vendor;
use serde::{Deserialize, Serialize};

use super::compile::Binary;
use super::foreign;
use crate::engine::Call;
use crate::engine::code::*;

const COMMENT: &str = "// An image for Offhand's fake drivers: ";

#[derive(Serialize, Deserialize)]
pub struct Image {
    /// The architecture that it was compiled for.
    pub target: String,
    pub binary: Binary,
    /// False if its kernels are only names.
    pub runs: bool,
}

/// One parameter of a kernel, as `probe.h` lays it out.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Parameter {
    pub bytes: u32,
    pub alignment: u32,
    pub points: Points,
}

/// Whether a parameter is a pointer.
#[derive(Clone, Copy, PartialEq)]
#[repr(u32)]
pub enum Points {
    No,
    #[expect(dead_code, reason = "only compiled code makes it")]
    Yes,
    /// PTX need not say.
    Perhaps,
}

impl Image {
    /// The bytes that a compiler hands out, with their final NUL.
    pub fn write(&self) -> Vec<u8> {
        let mut text = format!("{COMMENT}{}\n", serde_json::to_string(self).expect("plain data"));
        text += ".version 8.0 .target sm_80 .address_size 64\n";
        let variables = offhand_compile::image::variables(&self.binary.code);
        for variable in variables.expect("the host's compiler made it") {
            let space = if variable.is_writable { "global" } else { "const" };
            text += &format!(".{space} .b8 {}[1];\n", variable.symbol.replace('.', "$"));
        }
        let waiters = offhand_compile::image::grid_waiters(&self.binary.code);
        for symbol in waiters.expect("the host's compiler made it") {
            text += &format!(
                ".entry {symbol}() {{ mov.u32 %r, %envreg2; red.add.u32 [%r], 1; trap; }}\n"
            );
        }
        (text + "\0").into_bytes()
    }

    /// Reads what a module loader was given, and checks that it suits the device.
    pub fn read(call: Call, bytes: &[u8]) -> Result<Self> {
        let text = String::from_utf8_lossy(bytes);
        let image: Self = match text.strip_prefix(COMMENT).and_then(|rest| rest.lines().next()) {
            Some(json) => serde_json::from_str(json).map_err(|_| INVALID_IMAGE)?,
            None if bytes.starts_with(&object::elf::ELFMAG) => foreign::for_elf(call, bytes)?,
            None if call.vendor == Vendor::Cuda => foreign::for_ptx(call, &text)?,
            None => return Err(INVALID_IMAGE),
        };
        let own = call.model().architecture;
        let fits = match (image.target.strip_prefix("compute_"), own.strip_prefix("sm_")) {
            (Some(virtual_one), Some(own)) => {
                virtual_one.strip_suffix('a') == Some(own)
                    || virtual_one
                        .parse::<u32>()
                        .is_ok_and(|number| Some(number) <= own.parse().ok())
            }
            (None, Some(_)) => image.target.trim_end_matches('a') == own,
            _ => image.target.split(':').all(|part| own.split(':').any(|has| has == part)),
        };
        if fits { Ok(image) } else { Err(NO_BINARY_FOR_GPU) }
    }
}
