//! Modules, and the kernels in them.

use std::ffi::{OsStr, c_char, c_int, c_void};
use std::os::unix::ffi::OsStrExt;

use offhand::untyped::Tensor;
use offhand::{ErrorKind, Image, Result, Source, Standard};
use offhand_core::refuse;

use crate::boundary::{call, give, list, text};
use crate::device::numbered;
use crate::handles::{create, destroy};
use crate::view::data_type;
use crate::{offhand_type, offhand_view};

/// Never defined: a handle is not an address.
pub struct offhand_module_tag;
/// A kernel file on one device.
pub type offhand_module = *mut offhand_module_tag;

/// Never defined: a handle is not an address.
pub struct offhand_kernel_tag;
/// A kernel that is ready to launch on one device.
pub type offhand_kernel = *mut offhand_kernel_tag;

unsafe fn compile(
    device: c_int,
    mut source: Source,
    options: *const *const c_char,
    count: usize,
) -> Result<offhand_module> {
    // SAFETY: it is null or has `count` entries.
    for &option in unsafe { list(options, count, "options") }? {
        // SAFETY: each is null or a string.
        let option = unsafe { text(option, "options[i]") }?;
        source = match option.to_bytes() {
            [b'-', b'I', folder @ ..] => source.include(OsStr::from_bytes(folder)),
            [b'-', b'D', definition @ ..] => {
                let definition = String::from_utf8_lossy(definition);
                let (name, value) = definition.split_once('=').unwrap_or((&definition, "1"));
                source.define(name, value)
            }
            b"--fast-math" => source.fast_math(true),
            b"--line-info" => source.line_info(true),
            b"--std=c++17" => source.standard(Standard::Cpp17),
            b"--std=c++20" => source.standard(Standard::Cpp20),
            _ => match option.to_str().ok().and_then(|option| option.split_once('=')) {
                Some(("--register-limit", count)) if let Ok(count) = count.parse() => {
                    source.register_limit(count)
                }
                Some(("--raw", raw)) if let Some((backend, raw)) = raw.split_once(':') => {
                    // SAFETY: C vouches for its options.
                    unsafe { source.raw_option(backend.parse()?, raw) }
                }
                _ => refuse!(
                    InvalidArgument,
                    "{option:?} is not -DNAME, -DNAME=VALUE, -IFOLDER, --fast-math, --line-info, \
                     --std=c++17, --std=c++20, --register-limit=N or --raw=BACKEND:OPTION"
                ),
            },
        };
    }
    numbered(device)?.compile(source).map(create)
}

/// Takes CUDA or HIP C++, for any device. The compiler runs when a kernel is asked for.
///
/// `options` has `count` strings, each "-DNAME", "-DNAME=VALUE", "-IFOLDER", "--fast-math",
/// "--line-info", "--std=c++17", "--std=c++20", "--register-limit=N" or "--raw=BACKEND:OPTION".
#[unsafe(no_mangle)]
pub unsafe extern "C" fn offhand_compile(
    device: c_int,
    source: *const c_char,
    options: *const *const c_char,
    count: usize,
    module: *mut offhand_module,
) -> c_int {
    // SAFETY: each is null, or what the comment says.
    give("offhand_compile", module, |_| unsafe {
        compile(device, Source::new(text(source, "source")?.to_string_lossy()), options, count)
    })
}

/// offhand_compile, from a file. `#include` looks in its folder first.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn offhand_compile_file(
    device: c_int,
    path: *const c_char,
    options: *const *const c_char,
    count: usize,
    module: *mut offhand_module,
) -> c_int {
    // SAFETY: each is null, or what the comment says.
    give("offhand_compile_file", module, |_| unsafe {
        let path = OsStr::from_bytes(text(path, "path")?.to_bytes());
        compile(device, Source::read(path)?, options, count)
    })
}

/// Loads PTX, a cubin, a fat binary, an AMD code object or an offload bundle, with no compiler. The
/// image must be as its compiler wrote it; only its structure is checked.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn offhand_load(
    device: c_int,
    image: *const c_void,
    bytes: usize,
    module: *mut offhand_module,
) -> c_int {
    // SAFETY: it is null or has that many bytes, which C vouches for.
    give("offhand_load", module, |_| unsafe {
        let image = Image::new(list(image.cast::<u8>(), bytes, "image")?)?;
        numbered(device)?.load(&image).map(create)
    })
}

/// Ends the handle. The module's kernels stay valid.
#[unsafe(no_mangle)]
pub extern "C" fn offhand_module_destroy(module: offhand_module) -> c_int {
    call("offhand_module_destroy", |_| destroy(module).map(drop))
}

/// A kernel, by its name in C++: "saxpy", "blas::scale<float, 4>", or for an overload
/// "blur(const float*, int)". The first request compiles it.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn offhand_module_kernel(
    module: offhand_module,
    name: *const c_char,
    kernel: *mut offhand_kernel,
) -> c_int {
    give("offhand_module_kernel", kernel, |holds| {
        // SAFETY: it is null or a string.
        let name = unsafe { text(name, "name") }?;
        holds.get(module)?.kernel(&name.to_string_lossy()).map(create)
    })
}

/// What a kernel takes of its device.
#[repr(C)]
pub struct offhand_kernel_info {
    /// The shared memory that it declares.
    pub static_shared_bytes: usize,
    /// The most threads in one of its blocks.
    pub threads_per_block: u32,
    /// The registers of each thread, or 0 on the host.
    pub registers: u32,
}

/// Describes a kernel.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn offhand_kernel_describe(
    kernel: offhand_kernel,
    info: *mut offhand_kernel_info,
) -> c_int {
    give("offhand_kernel_describe", info, |holds| {
        let kernel = holds.get(kernel)?;
        Ok(offhand_kernel_info {
            static_shared_bytes: kernel.static_shared_bytes(),
            threads_per_block: kernel.threads_per_block(),
            registers: match kernel.registers() {
                Err(error) if error.kind() == ErrorKind::Unsupported => 0,
                count => count?,
            },
        })
    })
}

/// How many blocks of this many threads, and this much dynamic shared memory, the whole device runs
/// at once.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn offhand_kernel_resident_blocks(
    kernel: offhand_kernel,
    threads: u32,
    shared_bytes: usize,
    blocks: *mut u32,
) -> c_int {
    give("offhand_kernel_resident_blocks", blocks, |holds| {
        holds.get(kernel)?.resident_blocks(threads, shared_bytes)
    })
}

/// Ends the handle. Launches that are already queued still run.
#[unsafe(no_mangle)]
pub extern "C" fn offhand_kernel_destroy(kernel: offhand_kernel) -> c_int {
    call("offhand_kernel_destroy", |_| destroy(kernel).map(drop))
}

/// A `__device__` or `__constant__` variable, by its name in C++, as a flat array of `type`. Copies
/// and fills of it are ordered with the module's launches. Free `view->buffer`, which keeps the
/// module loaded.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn offhand_module_variable(
    module: offhand_module,
    name: *const c_char,
    r#type: offhand_type,
    view: *mut offhand_view,
) -> c_int {
    // SAFETY: it is null or a string, and C has no typed handle to a variable.
    give("offhand_module_variable", view, |holds| unsafe {
        let name = text(name, "name")?.to_string_lossy();
        Tensor::of_variable(holds.get(module)?, &name, data_type(r#type)).map(offhand_view::owning)
    })
}
