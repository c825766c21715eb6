//! Reads the vendors' image formats. Drivers take an image with no length, so all is checked here.
//!
//! A fat binary or a bundle is taken apart, and a driver gets only the member that was chosen.

mod bundle;
mod code_object;
mod cubin;
mod elf;
mod fat_binary;
mod grid;
mod packed;
mod ptx;
mod target;
#[cfg(test)]
mod tests;

use offhand_core::{Error, ErrorKind, Result, refuse};

pub use target::Target;

/// The most that any driver lets a kernel's parameters take.
pub const MOST_PARAMETER_BYTES: usize = 32_764;

/// What one call of a driver loads.
pub struct Code {
    /// What it runs on.
    pub target: Target,
    /// What the driver is given.
    pub bytes: Vec<u8>,
    /// Its kernels.
    pub kernels: Vec<ImageKernel>,
    /// Its variables.
    pub variables: Vec<Global>,
    /// The symbols of the kernels that are known to need a cooperative launch.
    pub grid_waiters: Vec<String>,
}

/// A `__device__` or `__constant__` variable.
#[derive(Debug, PartialEq)]
pub struct Global {
    /// Its name in the image.
    pub symbol: String,
    /// It lies in memory that kernels can write. NVIDIA puts `const` tables there too, and the
    /// others put `__constant__` variables.
    pub is_writable: bool,
}

impl Global {
    /// `None` for what a compiler or our own headers define.
    fn of(symbol: &str, is_writable: bool) -> Option<Self> {
        // In PTX, LLVM spells a dot `_$_`.
        let is_internal =
            ["__", "$", ".", "_$_", "switch_$_table"].iter().any(|start| symbol.starts_with(start))
                || ["__offhand", "__amdgcn", "2nv6target", ".kd"]
                    .iter()
                    .any(|part| symbol.contains(part));
        (!is_internal).then(|| Self { symbol: symbol.into(), is_writable })
    }
}

/// A kernel, as an image describes it.
#[derive(Debug, PartialEq)]
pub struct ImageKernel {
    /// Its name in the image.
    pub symbol: String,
    /// Its parameters.
    pub slots: Vec<Slot>,
    /// The only block that it can run with.
    pub required_block: Option<[u32; 3]>,
}

impl ImageKernel {
    fn check(&self) -> Result<()> {
        let Self { symbol, slots, required_block } = self;
        let bytes = slots.iter().fold(0, |bytes, slot| slot.bytes.saturating_add(bytes));
        if bytes > MOST_PARAMETER_BYTES {
            refuse!(
                InvalidImage,
                "{symbol} takes {bytes} bytes; the limit is {MOST_PARAMETER_BYTES}"
            );
        }
        if slots.iter().any(|slot| slot.holds == Holds::Pointer && slot.bytes != size_of::<usize>())
        {
            refuse!(InvalidImage, "{symbol} takes a pointer that is not of 64 bits");
        }
        if required_block.is_some_and(|block| block.contains(&0)) {
            refuse!(InvalidImage, "{symbol} requires an empty block");
        }
        Ok(())
    }
}

/// A parameter, as an image describes it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Slot {
    /// Its size.
    pub bytes: usize,
    /// What may be in it.
    pub holds: Holds,
}

/// What an image says is in a parameter.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Holds {
    /// It does not say.
    Anything,
    /// An integer, or in 8 bytes a pointer too.
    Integer,
    /// A floating-point number.
    Float,
    /// An address.
    Pointer,
    /// Anything but a pointer.
    Value,
}

/// Every piece of code in an image. There is at least one.
pub fn read(image: &[u8]) -> Result<Vec<Code>> {
    let (format, codes) = if image.starts_with(&object::elf::ELFMAG) {
        ("the ELF image", elf::read(image).map(|code| vec![code]))
    } else if image.starts_with(fat_binary::MAGIC) {
        ("the fat binary", fat_binary::read(image))
    } else if bundle::MAGICS.iter().any(|magic| image.starts_with(magic)) {
        ("the offload bundle", bundle::read(image))
    } else if ptx::is_ptx(image) {
        ("the PTX", ptx::read(image).map(|code| vec![code]))
    } else {
        refuse!(
            InvalidImage,
            "these {} bytes are not PTX, a cubin, a fat binary, an AMD code object or an offload \
             bundle",
            image.len()
        );
    };
    let check = |codes: Vec<Code>| {
        codes.iter().flat_map(|code| &code.kernels).try_for_each(ImageKernel::check).map(|()| codes)
    };
    match codes.and_then(check) {
        Ok(codes) if codes.is_empty() => {
            refuse!(InvalidImage, "{format} holds no PTX or machine code for a GPU")
        }
        Ok(codes) => Ok(codes),
        Err(error) => refuse!(InvalidImage, "{format} cannot be read: {}", error.message()),
    }
}

/// The variables in what a compiler of any backend has just made.
pub fn variables(image: &[u8]) -> Result<Vec<Global>> {
    match image.starts_with(&object::elf::ELFMAG) {
        true => elf::variables(&elf::parse(image)?),
        false => ptx::variables(image),
    }
}

/// The symbols of the kernels that call `grid.sync()`, in PTX or an AMD code object. A cubin does
/// not tell.
pub fn grid_waiters(image: &[u8]) -> Result<Vec<String>> {
    match image.starts_with(&object::elf::ELFMAG) {
        true => Ok(grid::in_elf(&elf::parse(image)?)),
        false => ptx::grid_waiters(image),
    }
}

fn invalid(cause: impl ToString) -> Error {
    Error::new(ErrorKind::InvalidImage, cause.to_string())
}

/// Takes little-endian fields off the front of some bytes.
#[derive(Clone, Copy)]
struct Fields<'a>(&'a [u8]);

impl<'a> Fields<'a> {
    fn take(&mut self, bytes: u64) -> Result<&'a [u8]> {
        let left = self.0.len();
        let taken = usize::try_from(bytes).ok().and_then(|bytes| self.0.split_off(..bytes));
        taken.ok_or_else(|| invalid(format!("it is truncated, with {left} of {bytes} bytes")))
    }

    fn number(&mut self, bytes: u64) -> Result<u64> {
        Ok(self.take(bytes)?.iter().rev().fold(0, |number, &byte| number << 8 | u64::from(byte)))
    }

    /// Refuses anything more but padding.
    fn finish(self) -> Result<()> {
        if self.0.iter().any(|&byte| byte != 0) {
            refuse!(InvalidImage, "{} more bytes follow its end", self.0.len());
        }
        Ok(())
    }
}
