//! Kernels that are already compiled.
#![allow(unsafe_code)]

mod loaded;

use std::fmt;
use std::path::Path;
use std::sync::Arc;

pub(super) use loaded::Loaded;
use offhand_compile::image::{self, Code};
use offhand_compile::{source, symbol};
use offhand_core::{Error, ErrorKind};

use super::Module;
use super::module::ModuleBody;
use crate::{Device, Result};

/// PTX, a cubin, a fat binary, an AMD code object or an offload bundle, whose structure has been
/// checked. It belongs to no device. Several collect into one, of which a device loads its best part.
///
/// ```
/// # use offhand_host::Image;
/// let ptx = ".version 8.0 .target sm_80 .address_size 64 .visible .entry idle() { ret; }";
/// let image = Image::new(ptx)?;
/// assert_eq!(image.targets(), ["compute_80"]);
/// assert_eq!(image.kernels(), ["idle"]);
/// assert!(Image::new(&ptx[..ptx.len() - 1]).is_err());
/// # Ok::<(), offhand_host::Error>(())
/// ```
#[derive(Clone)]
#[doc(alias = "Ptx", alias = "cubin", alias = "fatbin", alias = "hsaco")]
pub struct Image(Vec<Arc<Code>>);

impl Image {
    /// Reads an image of any format. One that is truncated or damaged is refused.
    pub fn new(bytes: impl AsRef<[u8]>) -> Result<Self> {
        Ok(Self(image::read(bytes.as_ref())?.into_iter().map(Arc::new).collect()))
    }

    /// Reads an image from a file.
    pub fn read(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        Self::new(source::read_file(path)?)
            .map_err(|error| Error::new(error.kind(), format!("{}: {error}", path.display())))
    }

    /// What each part was built for: `compute_80` for PTX, `sm_90a`, `gfx942:xnack-`.
    pub fn targets(&self) -> Vec<String> {
        self.0.iter().map(|code| code.target.to_string()).collect()
    }

    /// The names of its kernels in C++, sorted.
    pub fn kernels(&self) -> Vec<String> {
        let entries = self.0.iter().flat_map(|code| &code.kernels);
        let mut names = Vec::from_iter(entries.map(|entry| symbol::plain(&entry.symbol)));
        names.sort();
        names.dedup();
        names
    }
}

impl FromIterator<Self> for Image {
    fn from_iter<I: IntoIterator<Item = Self>>(images: I) -> Self {
        Self(images.into_iter().flat_map(|image| image.0).collect())
    }
}

impl fmt::Debug for Image {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Image({})", self.targets().join(", "))
    }
}

impl Device {
    /// Loads the part of an image that suits this device best: machine code before PTX, and the
    /// newest that is not above the device. If the driver refuses that, the next best is tried.
    ///
    /// # Safety
    /// The image is as a compiler wrote it. Its structure has been checked, but a driver trusts its
    /// instructions and relocations, and may run its initialisers.
    #[doc(alias = "cuModuleLoadData", alias = "hipModuleLoadData")]
    pub unsafe fn load(&self, image: &Image) -> Result<Module> {
        self.0.operation("load", || {
            // SAFETY: the caller's promise.
            let loaded = unsafe { Loaded::best(self.0, image) }?;
            let loaded = loaded.map_err(|why| Error::new(ErrorKind::InvalidImage, why))?;
            Ok(Module::new(self.0, &loaded.target().to_string(), ModuleBody::Image(loaded)))
        })
    }
}
