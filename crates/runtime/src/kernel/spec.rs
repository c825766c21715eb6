//! One kernel in several forms, of which each device takes its best.
#![allow(unsafe_code)]

use std::fmt;

use offhand_core::refuse;

use super::closure::Closure;
use super::image::Loaded;
use super::unit::Unit;
use super::{HostKernel, Image, Kernel, Parameter, Source};
use crate::sealed::SEALED;
use crate::{Device, Result};

/// The forms of one kernel: binary images, source, and a Rust closure for the host.
///
/// A GPU takes the image that suits it best, or else compiles the source. The host takes
/// the closure, or else the source, or else PTX.
///
/// ```
/// # use offhand_host::{KernelSpec, Launch, ThreadBlock};
/// # let device = offhand_host::devices().remove(0);
/// # let stream = device.stream()?;
/// let spec = KernelSpec::new("square")
///     .source("__global__ void square(int* x) { x[threadIdx.x] *= x[threadIdx.x]; }")
///     .host(|block: ThreadBlock, x: *mut i32| {
///         block.threads(0).for_each(|i| unsafe { *x.add(i) *= *x.add(i) })
///     });
/// let square = unsafe { device.load_kernel(&spec)? };
/// let mut x = stream.upload(&[2, 3])?;
/// unsafe { stream.launch(&square, Launch::new(1, 2), (&mut x,))? };
/// assert_eq!(stream.download(&x)?, [4, 9]);
/// # Ok::<(), offhand_host::Error>(())
/// ```
#[derive(Clone)]
#[doc(alias = "MultiKernelLoaderSpec")]
pub struct KernelSpec {
    name: String,
    images: Vec<Image>,
    source: Option<Source>,
    host: Option<(Closure, Vec<Parameter>)>,
}

impl KernelSpec {
    /// A kernel that has this name in every image and in the source.
    pub fn new(name: impl Into<String>) -> Self {
        Self { name: name.into(), images: Vec::new(), source: None, host: None }
    }

    /// Adds an image.
    pub fn image(mut self, image: Image) -> Self {
        self.images.push(image);
        self
    }

    /// Sets the source.
    pub fn source(self, source: impl Into<Source>) -> Self {
        Self { source: Some(source.into()), ..self }
    }

    /// Sets the closure, which needs no C++ compiler. It is called once for each block, on several
    /// threads at once, under the rules of a host task. A panic becomes the stream's error.
    pub fn host<Kinds, K: HostKernel<Kinds>>(self, closure: K) -> Self {
        Self { host: Some((Closure::new(closure), K::parameters(SEALED))), ..self }
    }
}

impl Device {
    /// Loads the form of a kernel that suits this device best, as a module of its own.
    ///
    /// # Safety
    /// As for [`load`](Self::load), if it has images.
    pub unsafe fn load_kernel(&self, spec: &KernelSpec) -> Result<Kernel> {
        let KernelSpec { name, images, source, host } = spec;
        self.0.operation("load_kernel", || {
            if let Some((closure, parameters)) = host.clone().filter(|_| self.0.is_host()) {
                return Ok(Unit::closure(self.0, name, closure, parameters));
            }
            if let Some(source) = source.clone().filter(|_| self.0.is_host()) {
                return self.compile(source)?.kernel(name);
            }
            let image = Image::from_iter(images.iter().cloned());
            // SAFETY: the caller's promise.
            match (unsafe { Loaded::best(self.0, &image) }?, source) {
                (Ok(loaded), _) => loaded.kernel(name),
                (Err(_), Some(source)) => self.compile(source.clone())?.kernel(name),
                (Err(why), None) => {
                    let closure = if self.0.is_host() { " or closure" } else { "" };
                    refuse!(InvalidImage, "{name} has no source{closure}, and {why}")
                }
            }
        })
    }
}

impl fmt::Debug for KernelSpec {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        (f.debug_struct("KernelSpec").field("name", &self.name).field("images", &self.images))
            .field("has_source", &self.source.is_some())
            .field("has_closure", &self.host.is_some())
            .finish()
    }
}
