//! Loaded PTX: its variables, and the copies of each kernel.
#![allow(unsafe_code)]

use std::ops::Range;

use offhand_core::{Result, refuse};
use offhand_warp::{SharedMemory, Variables, ptx};
use once_cell::sync::OnceCell;
use xxhash_rust::xxh3::xxh3_128;

use super::{Clang, Code, build};
use crate::kernel::LIMITS;
use crate::kernel::mapping::Mapping;
use crate::kernel::module::Needs;

/// The most block shapes that one kernel is compiled for. Others share a copy that takes any.
const MOST_SHAPES: usize = 8;

pub struct Module {
    pub(super) clang: &'static Clang,
    pub(super) ptx: ptx::Module,
    /// Stands for the text in the cache.
    pub(super) hash: u128,
    variables: Variables,
    memory: Mapping,
    /// Whether its kernels get probes.
    is_checked: bool,
}

impl Module {
    pub fn load(image: &[u8], is_checked: bool) -> Result<Self> {
        let clang = match Clang::find()? {
            Ok(clang) => clang,
            Err(why) => refuse!(Unsupported, "the CPU needs clang to run PTX, and {why}"),
        };
        let ptx = ptx::Module::parse(&String::from_utf8_lossy(image))?;
        let variables = Variables::of(&ptx)?;
        let memory = Mapping::new(variables.bytes() + variables.alignment(), "variables")?;
        let module = Self { clang, ptx, hash: xxh3_128(image), variables, memory, is_checked };
        // SAFETY: the mapping has room for the aligned region, and nothing else knows of it yet.
        let region =
            unsafe { std::slice::from_raw_parts_mut(module.region(), module.variables.bytes()) };
        module.variables.initialize(&module.ptx, region)?;
        build::dump(
            &format!("{:032x}.ptx", module.hash),
            image.strip_suffix(b"\0").unwrap_or(image),
        )?;
        Ok(module)
    }

    fn region(&self) -> *mut u8 {
        self.memory.start().map_addr(|at| at.next_multiple_of(self.variables.alignment()))
    }

    /// The addresses of a variable.
    pub fn variable(&self, name: &str) -> Result<Range<usize>> {
        let Some(Range { start, end }) = self.variables.find(&self.ptx, name) else {
            refuse!(NotFound, "the module has no variable {name}");
        };
        Ok(self.region().addr() + start..self.region().addr() + end)
    }

    pub fn kernel(&self, name: &str) -> Result<(Kernel<'_>, Needs)> {
        let Some(entry) = self.ptx.kernel(name) else {
            refuse!(NotFound, "the module has no kernel {name}");
        };
        offhand_warp::check(&self.ptx, name)?;
        let shared = SharedMemory::of(&self.ptx, name)?;
        let bounds = [entry.required_block, entry.largest_block].into_iter().flatten();
        let bounds = bounds.map(|block| block.into_iter().fold(1, u32::saturating_mul));
        let needs = Needs {
            threads_per_block: bounds.fold(LIMITS.threads_per_block, u32::min),
            static_shared_bytes: shared.static_bytes as usize,
        };
        let (name, dynamic_offset) = (&entry.name, shared.dynamic_offset as usize);
        let (shaped, general) = Default::default();
        Ok((Kernel { module: self, name, dynamic_offset, shaped, general }, needs))
    }
}

pub struct Kernel<'a> {
    module: &'a Module,
    name: &'a str,
    dynamic_offset: usize,
    /// Filled from the front. A shape takes its place before it is compiled, so a compilation holds
    /// up only the threads that need its result.
    shaped: [(OnceCell<[u32; 3]>, OnceCell<Code>); MOST_SHAPES],
    general: OnceCell<Code>,
}

impl Kernel<'_> {
    pub fn clang(&self) -> &'static Clang {
        self.module.clang
    }

    /// The copy that runs blocks of a shape. The first call for it compiles it.
    #[inline]
    pub fn code(&self, block: [u32; 3]) -> Result<&Code> {
        match self.shaped.iter().find(|(shape, _)| *shape.get_or_init(|| block) == block) {
            Some((_, code)) => code.get_or_try_init(|| self.compile(Some(block))),
            None => self.general.get_or_try_init(|| self.compile(None)),
        }
    }

    #[cold]
    fn compile(&self, block: Option<[u32; 3]>) -> Result<Code> {
        let (object, sites) = match self.module.is_checked {
            true => {
                build::checked_object(self.module, self.name, block).map(|it| (it.0, Some(it.1)))?
            }
            false => (build::object(self.module, self.name, block)?, None),
        };
        // SAFETY: that is how the object was built.
        unsafe { Code::load(&object, self.module.region(), self.dynamic_offset, sites) }
    }
}
