//! Loads an image into the process, and finds its kernels and variables.
#![allow(unsafe_code)]

use std::collections::HashMap;
use std::ops::Range;

use libloading::os::unix::Library;
use object::SymbolKind;
use offhand_core::{Result, refuse};

use super::Kernel;
use super::context::{ExportedItem, Hooks};
use super::image::{ENTRY, ImageSummary};
use super::lanes::Pace;
use crate::kernel::LIMITS;
use crate::kernel::library::{self, unloadable};
use crate::kernel::module::Needs;

pub struct Module {
    contents: ImageSummary,
    /// The address of the image's first byte.
    base: usize,
    /// By the address of what each names.
    entries: HashMap<usize, ExportedItem>,
    _library: Library,
}

impl Module {
    /// # Safety
    /// Our compiler made the image.
    pub unsafe fn load(image: &[u8]) -> Result<Self> {
        let contents = ImageSummary::read(image)?;
        // SAFETY: the compiler refuses an image with initialisers.
        let library = unsafe { library::open(image) }?;
        let (mut base, mut entries) = (0, HashMap::new());
        for (name, symbol) in contents.symbols.iter().filter(|(name, _)| name.starts_with(ENTRY)) {
            // SAFETY: the prelude gives every symbol with this prefix the layout of an `ExportedItem`.
            let entry = unsafe { library.get::<*const ExportedItem>(name.as_bytes()) }
                .map_err(unloadable)?;
            base = *entry as usize - symbol.offset;
            // SAFETY: as above.
            let entry = unsafe { entry.read() };
            entries.insert(entry.address, entry);
        }
        // SAFETY: `hooks.h` gives the symbol this layout, and no code of the image has run.
        unsafe {
            if let Ok(hooks) = library.get::<*mut Hooks>("__offhand_check_hooks") {
                (**hooks).notify = super::step;
            }
        }
        Ok(Self { contents, base, entries, _library: library })
    }

    /// The result is valid while the module is loaded.
    pub fn kernel(&self, name: &str) -> Result<(Kernel, Needs)> {
        let symbol = self.contents.symbols.get(name);
        let entry = symbol.and_then(|found| self.entries.get(&(self.base + found.offset)));
        let Some(&ExportedItem { thread: Some(thread), block, .. }) = entry else {
            refuse!(NotFound, "the module has no kernel {name}");
        };
        let mut needs =
            Needs { threads_per_block: LIMITS.threads_per_block, static_shared_bytes: 0 };
        for (name, symbol) in self.contents.statics(name) {
            if symbol.kind == SymbolKind::Tls {
                needs.static_shared_bytes += symbol.bytes;
            } else if name.ends_with("__offhand_bound") {
                needs.threads_per_block = needs.threads_per_block.min(symbol.bytes as u32);
            }
        }
        let has = |name| self.contents.has(name);
        let pace = match (has("__sanitizer_cov_trace_pc"), has("__offhand_may_spin")) {
            (false, _) => Pace::Free,
            (true, false) => Pace::InStep,
            (true, true) => Pace::InStepOrSpinning,
        };
        let block = block.filter(|_| !has("__offhand_wait"));
        Ok((Kernel { thread, block, pace, prints: self.contents.prints }, needs))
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
