//! Loads an image into the process, and finds its kernels and variables.
#![allow(unsafe_code)]

use std::collections::HashMap;
use std::ops::Range;

use libloading::os::unix::Library;
use object::SymbolKind;
use offhand_core::{Result, refuse};

use super::execute::{Call, Entry, Kernel};
use super::image::{Contents, ENTRY};
use crate::kernel::LIMITS;
use crate::kernel::library::{self, unloadable};
use crate::kernel::module::Needs;

pub struct Module {
    contents: Contents,
    /// The address of the image's first byte.
    base: usize,
    /// The way to call each kernel, by its address.
    calls: HashMap<usize, Call>,
    _library: Library,
}

impl Module {
    /// # Safety
    /// Our compiler made the image.
    pub unsafe fn load(image: &[u8]) -> Result<Self> {
        let contents = Contents::read(image)?;
        // SAFETY: the compiler refuses an image with initialisers.
        let library = unsafe { library::open(image) }?;
        let (mut base, mut calls) = (0, HashMap::new());
        for (name, symbol) in contents.symbols.iter().filter(|(name, _)| name.starts_with(ENTRY)) {
            // SAFETY: the prelude gives every symbol with this prefix the layout of an `Entry`.
            let entry =
                unsafe { library.get::<*const Entry>(name.as_bytes()) }.map_err(unloadable)?;
            base = *entry as usize - symbol.offset;
            // SAFETY: as above.
            let Entry { address, call } = unsafe { entry.read() };
            calls.extend(call.map(|call| (address, call)));
        }
        Ok(Self { contents, base, calls, _library: library })
    }

    /// The result is valid while the module is loaded.
    pub fn kernel(&self, name: &str) -> Result<(Kernel, Needs)> {
        let address = self.contents.symbols.get(name).map(|found| self.base + found.offset);
        let Some((&address, &call)) = address.and_then(|at| self.calls.get_key_value(&at)) else {
            refuse!(NotFound, "the module has no kernel {name}");
        };
        let mut needs =
            Needs { threads_per_block: LIMITS.threads_per_block, static_shared_bytes: 0 };
        for (name, symbol) in self.contents.statics(name) {
            if symbol.kind == SymbolKind::Tls || name.ends_with("__offhand_shared") {
                needs.static_shared_bytes += symbol.bytes;
            } else if name.ends_with("__offhand_bound") {
                needs.threads_per_block = needs.threads_per_block.min(symbol.bytes as u32);
            }
        }
        let is_split = self.contents.is_split(address - self.base);
        Ok((Kernel { address, call, prints: self.contents.prints, is_split }, needs))
    }

    /// The addresses of a variable.
    pub fn variable(&self, name: &str) -> Result<Range<usize>> {
        let found = self.contents.symbols.get(name).filter(|found| found.kind == SymbolKind::Data);
        let Some(found) = found else { refuse!(NotFound, "the module has no variable {name}") };
        if !found.is_writable {
            refuse!(
                Unsupported,
                "the variable {name} is const, so kernels may not read it from memory"
            );
        }
        Ok(self.base + found.offset..self.base + found.offset + found.bytes)
    }
}
