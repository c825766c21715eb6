//! Where the constants, variables and shared arrays of a loaded image lie.

use std::ops::Range;

use object::read::elf::ElfFile64;
use object::{Endianness, Object, ObjectSection, ObjectSymbol, SectionKind, SymbolKind};
use offhand_core::driver::RawModule;
use offhand_core::{Error, ErrorKind, Result, refuse};

use super::watch;
use crate::kernel::{self, Hooks};

/// What a variable is to the checker.
#[derive(Clone, Copy, PartialEq)]
pub enum Role {
    /// A `__device__`, `__constant__` or static variable.
    Global,
    Shared,
    /// What `extern __shared__` arrays are bound to.
    DynamicShared,
    /// Says that an `extern __shared__` array has been bound.
    Guard,
    /// The prelude's own state for a thread.
    Private,
}

#[derive(Clone)]
pub struct Variable {
    pub symbol: String,
    pub role: Role,
    pub span: Range<usize>,
}

pub struct Image {
    /// Code, constants and the loader's tables.
    pub readable: Vec<Range<usize>>,
    /// A thread-local's span is relative to the start of the thread's copy.
    variables: Vec<Variable>,
    anchor_offset: usize,
    find_anchor: unsafe extern "C" fn() -> usize,
}

impl Image {
    /// Connects a module's hooks to the checker.
    ///
    /// # Safety
    /// The module was loaded from `bytes`, none of its kernels is running, and it is loaded
    /// whenever the result is used.
    pub unsafe fn attach(module: RawModule, bytes: &[u8]) -> Result<Self> {
        let file = ElfFile64::<Endianness>::parse(bytes)
            .map_err(|error| Error::new(ErrorKind::InvalidImage, error.to_string()))?;
        let offset = |name| file.symbol_by_name(name).map(|symbol| symbol.address() as usize);
        let (Some(hooks_offset), Some(anchor_offset)) =
            (offset("__offhand_check_hooks"), offset("__offhand_check_anchor"))
        else {
            refuse!(InvalidImage, "the image was not compiled in checking mode; compile it again");
        };
        // SAFETY: the caller's promise, and `hooks.h` gives the symbol this layout.
        let hooks = unsafe {
            &mut *(kernel::variable(module, c"__offhand_check_hooks")?.address as *mut Hooks)
        };
        hooks.notify = watch::notify;
        let base = std::ptr::from_mut(hooks).addr() - hooks_offset;
        let span = |start: usize, bytes: u64| start..start + bytes as usize;

        let readable = file.sections().filter(|section| match section.kind() {
            SectionKind::Text | SectionKind::ReadOnlyData | SectionKind::ReadOnlyString => true,
            _ => matches!(section.name(), Ok(".data.rel.ro" | ".got")),
        });
        let variables = file.symbols().filter_map(|symbol| {
            let section = file.section_by_index(symbol.section_index()?).ok()?;
            let name = symbol.name().ok().filter(|_| symbol.size() > 0)?;
            let role = match (symbol.kind(), section.kind()) {
                (SymbolKind::Data, SectionKind::Data | SectionKind::UninitializedData) => {
                    Role::Global
                }
                (SymbolKind::Tls, SectionKind::UninitializedTls) => thread_local_role(name),
                (SymbolKind::Tls, _) => Role::Private,
                _ => return None,
            };
            let start = symbol.address() as usize + if role == Role::Global { base } else { 0 };
            Some(Variable { symbol: name.into(), role, span: span(start, symbol.size()) })
        });
        Ok(Self {
            readable: readable.map(|s| span(base + s.address() as usize, s.size())).collect(),
            variables: variables.collect(),
            anchor_offset,
            find_anchor: hooks.find_anchor,
        })
    }

    /// The variables as the calling thread sees them, with this much dynamic shared memory.
    pub fn variables(&self, dynamic_bytes: usize) -> Vec<Variable> {
        // SAFETY: the module is loaded, and the function only takes an address.
        let base = unsafe { (self.find_anchor)() } - self.anchor_offset;
        let mut variables = self.variables.clone();
        for Variable { span, .. } in variables.iter_mut().filter(|v| v.role != Role::Global) {
            *span = base + span.start..base + span.end;
        }
        variables.extend(kernel::dynamic_shared().ok().map(|start| Variable {
            symbol: String::new(),
            role: Role::DynamicShared,
            span: start.addr()..start.addr() + dynamic_bytes,
        }));
        variables
    }
}

fn thread_local_role(symbol: &str) -> Role {
    const INDICES: [&str; 4] = ["threadIdx", "blockIdx", "blockDim", "gridDim"];
    let is_preludes = ["_ZN9__offhand", "_ZZN9__offhand", "__offhand"];
    if symbol.starts_with("_ZGV") || symbol.contains("__tls_guard") {
        Role::Guard
    } else if is_preludes.iter().any(|prefix| symbol.starts_with(prefix))
        || symbol.starts_with("_ZL") && INDICES.iter().any(|index| symbol.contains(index))
    {
        Role::Private
    } else {
        Role::Shared
    }
}
