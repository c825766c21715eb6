//! A loaded image of either form, behind the handles of the backend contract.
#![allow(unsafe_code)]

use std::collections::HashMap;
use std::ffi::CStr;
use std::sync::atomic::AtomicBool;

use offhand_core::driver::{Block, Function, RawFunction, RawModule};
use offhand_core::{Form, MemoryKind, Result, refuse};
use parking_lot::Mutex;

use super::{LIMITS, plain, warp};

struct Module {
    /// By symbol. None is ever removed, so handles may point to them.
    kernels: Mutex<HashMap<String, Box<Kernel>>>,
    image: Image,
}

enum Image {
    Plain(plain::Module),
    Warp(Box<warp::Module>),
}

/// What a `RawFunction` points to.
pub struct Kernel {
    pub body: Body,
    /// Whether its latest launch was worth sharing among the cores.
    pub was_long: AtomicBool,
    needs: Needs,
}

pub enum Body {
    Plain(plain::Kernel),
    Warp(Box<warp::Kernel<'static>>),
}

/// What a kernel's declaration says of its blocks.
#[derive(Clone, Copy)]
pub struct Needs {
    pub threads_per_block: u32,
    pub static_shared_bytes: usize,
}

/// Loads PTX, or a shared object that [`compiler`](super::compiler()) made. None of its code runs.
///
/// # Safety
/// A shared object came from that compiler: another could have initialisers.
pub unsafe fn load(image: &[u8]) -> Result<RawModule> {
    let image = match image.starts_with(&object::elf::ELFMAG) {
        // SAFETY: the caller's promise.
        true => Image::Plain(unsafe { plain::Module::load(image) }?),
        false => Image::Warp(warp::Module::load(image, false)?.into()),
    };
    Ok(image.into_raw())
}

/// Loads PTX whose kernels run only as checked launches.
pub fn load_checked(image: &[u8]) -> Result<RawModule> {
    Ok(Image::Warp(warp::Module::load(image, true)?.into()).into_raw())
}

impl Image {
    fn into_raw(self) -> RawModule {
        RawModule(
            Box::into_raw(Box::new(Module { kernels: Mutex::default(), image: self })) as usize
        )
    }
}

/// Unloads a module.
///
/// # Safety
/// It came from [`load`], and neither it nor its kernels are used again.
pub unsafe fn unload(module: RawModule) -> Result<()> {
    // SAFETY: the caller's promise.
    drop(unsafe { Box::from_raw(module.0 as *mut Module) });
    Ok(())
}

/// Finds a kernel by its lowered name.
///
/// # Safety
/// The module is loaded.
pub unsafe fn function(module: RawModule, symbol: &CStr) -> Result<Function> {
    // SAFETY: the caller's promise. The kernels, which borrow the image, are dropped before it.
    let module: &'static Module = unsafe { &*(module.0 as *const Module) };
    let (name, mut kernels) = (symbol.to_string_lossy(), module.kernels.lock());
    if !kernels.contains_key(&*name) {
        let (body, needs) = match &module.image {
            Image::Plain(image) => image.kernel(&name).map(|(it, needs)| (Body::Plain(it), needs)),
            Image::Warp(image) => {
                image.kernel(&name).map(|(it, needs)| (Body::Warp(Box::new(it)), needs))
            }
        }?;
        if needs.static_shared_bytes > LIMITS.shared_bytes {
            refuse!(
                Compile,
                "{name} declares {} bytes of shared memory, and the limit is {}; only `extern \
                 __shared__` memory can be larger",
                needs.static_shared_bytes,
                LIMITS.shared_bytes
            );
        }
        kernels.insert(name.to_string(), Box::new(Kernel { body, was_long: false.into(), needs }));
    }
    let kernel: &Kernel = &kernels[&*name];
    let (raw, needs) = (RawFunction(std::ptr::from_ref(kernel) as usize), kernel.needs);
    let Needs { threads_per_block, static_shared_bytes } = needs;
    Ok(Function { raw, threads_per_block, static_shared_bytes })
}

/// Finds a `__device__` or `__constant__` variable by its lowered name.
///
/// # Safety
/// The module is loaded.
pub unsafe fn variable(module: RawModule, symbol: &CStr) -> Result<Block> {
    // SAFETY: the caller's promise.
    let span = match unsafe { &(*(module.0 as *const Module)).image } {
        Image::Plain(image) => image.variable(&symbol.to_string_lossy())?,
        Image::Warp(image) => image.variable(&symbol.to_string_lossy())?,
    };
    Ok(crate::memory::block(span.start, span.len(), MemoryKind::Device))
}

impl Kernel {
    /// # Safety
    /// The handle is from [`function`], and its module stays loaded while the result is used.
    #[inline]
    pub unsafe fn of(function: RawFunction) -> &'static Self {
        // SAFETY: the caller's promise.
        unsafe { &*(function.0 as *const Self) }
    }
}

/// How a kernel runs, and why.
///
/// # Safety
/// Its module is loaded.
pub unsafe fn form(function: RawFunction) -> Form {
    // SAFETY: the caller's promise.
    match &unsafe { Kernel::of(function) }.body {
        Body::Warp(kernel) => Form::Warp(kernel.clang().to_string()),
        Body::Plain(_) => why_plain(),
    }
}

/// The form of an image that is not PTX.
pub fn why_plain() -> Form {
    match super::source_form() {
        Ok(plain @ Form::Plain(_)) => plain,
        _ => Form::Plain("its image was compiled in that form".into()),
    }
}

/// Compiles a kernel for blocks of a shape, unless that is done.
///
/// # Safety
/// Its module is loaded.
#[inline]
pub unsafe fn prepare(function: RawFunction, block: [u32; 3]) -> Result<()> {
    // SAFETY: the caller's promise.
    match &unsafe { Kernel::of(function) }.body {
        Body::Warp(kernel) => kernel.code(block).map(drop),
        Body::Plain(_) => Ok(()),
    }
}

/// How many of a kernel's blocks can wait for each other. `None` in the plain form.
///
/// # Safety
/// Its module is loaded.
pub unsafe fn resident_blocks(
    function: RawFunction,
    threads: u32,
    shared_bytes: u32,
) -> Option<u32> {
    // SAFETY: the caller's promise.
    let kernel = unsafe { Kernel::of(function) };
    let shared_bytes = kernel.needs.static_shared_bytes + shared_bytes as usize;
    matches!(kernel.body, Body::Warp(_)).then(|| super::resident::blocks(threads, shared_bytes))
}
