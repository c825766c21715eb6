//! Loaded images, with their kernels and variables.
#![allow(unsafe_code)]

use std::ffi::{CStr, CString};
use std::sync::Arc;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::SeqCst;

use offhand_core::driver::{self, Block, RawModule};
use offhand_host::kernel as host;
use offhand_warp::ptx;
use parking_lot::Mutex;

use super::Call;
use super::code::*;
use super::context::Context;
use super::memory::{Allocation, Kind, Storage};
use crate::kernel::{Image, Parameter, Points};

pub(super) struct Module {
    pub(super) context: Arc<Context>,
    raw: RawModule,
    /// False if its kernels are only names.
    pub(super) runs: bool,
    symbols: Vec<(String, String)>,
    /// What the host was given, if that is PTX.
    ptx: Option<ptx::Module>,
    /// The addresses of the variables that have been looked up.
    variables: Mutex<Vec<usize>>,
}

pub(super) struct Function {
    pub(super) module: Arc<Module>,
    pub(super) host: driver::Function,
    pub(super) parameters: Vec<Parameter>,
    pub(super) dynamic_shared_bytes: AtomicU32,
}

impl Module {
    fn variable(&self, symbol: &CStr) -> Result<Block> {
        // SAFETY: the module is loaded until `self` is dropped.
        unsafe { host::variable(self.raw, symbol) }.map_err(|_| NOT_FOUND)
    }

    fn parameters(&self, kernel: &CStr) -> Result<Vec<Parameter>> {
        let found = self.symbols.iter().find(|(symbol, _)| symbol.as_bytes() == kernel.to_bytes());
        if let (None, Some(ptx)) = (found, &self.ptx) {
            let declared = &ptx.kernel(&kernel.to_string_lossy()).ok_or(NOT_FOUND)?.parameters;
            return Ok(Vec::from_iter(declared.iter().map(|it| Parameter {
                bytes: it.bytes() as u32,
                alignment: it.alignment as u32,
                points: if it.bytes() == 8 { Points::Perhaps } else { Points::No },
            })));
        }
        let probe = CString::new(&*found.ok_or(NOT_FOUND)?.1).map_err(|_| NOT_FOUND)?;
        let Block { address, bytes, .. } = self.variable(&probe)?;
        let count = bytes / size_of::<Parameter>();
        // SAFETY: the variable is an array of these, which nothing writes.
        let list = unsafe { std::slice::from_raw_parts(address as *const Parameter, count) };
        Ok(list.iter().copied().take_while(|parameter| parameter.bytes != 0).collect())
    }
}

impl Drop for Module {
    fn drop(&mut self) {
        // SAFETY: every function and queued launch holds the module, so none is left.
        _ = unsafe { host::unload(self.raw) };
    }
}

impl Function {
    /// The offset of each parameter, and the end of the last.
    pub(super) fn layout(&self) -> (Vec<u32>, usize) {
        let mut end = 0u32;
        let offsets = self.parameters.iter().map(|parameter| {
            let offset = end.next_multiple_of(parameter.alignment);
            end = offset + parameter.bytes;
            offset
        });
        (offsets.collect(), end as usize)
    }
}

impl Call {
    pub fn load_module(self, image: &[u8]) -> Result<usize> {
        let context = self.context()?;
        self.stall(&context);
        let Image { binary, runs, .. } = Image::read(self, image)?;
        // SAFETY: the fake compilers make their images with the host's.
        let raw = unsafe { host::load(&binary.code) }.map_err(|_| INVALID_IMAGE)?;
        let ptx = str::from_utf8(&binary.code).ok().and_then(|it| ptx::Module::parse(it).ok());
        let module = Module {
            context,
            raw,
            runs,
            ptx,
            symbols: binary.symbols,
            variables: Mutex::default(),
        };
        Ok(self.objects.lock().modules.insert(Arc::new(module)))
    }

    fn module(self, handle: usize) -> Result<Arc<Module>> {
        let module = self.objects.lock().modules.get(self, handle)?;
        self.check_owner("module", &module.context).map(|()| module)
    }

    pub fn unload_module(self, handle: usize) -> Result {
        let module = self.module(handle)?;
        let mut objects = self.objects.lock();
        objects.modules.remove(self, handle)?;
        objects.functions.remove_where(|function| Arc::ptr_eq(&function.module, &module));
        let variables = module.variables.lock().clone();
        drop(objects);
        if Arc::strong_count(&module) > 1 {
            self.violation(0, "a queued kernel still uses the module");
        }
        self.stall(&module.context);
        variables.into_iter().try_for_each(|address| self.free(address, &[Kind::Variable]))
    }

    pub fn find_function(self, module: usize, symbol: &CStr) -> Result<usize> {
        let module = self.module(module)?;
        // SAFETY: the module is loaded while it is held.
        let host = unsafe { host::function(module.raw, symbol) }.map_err(|_| NOT_FOUND)?;
        let parameters = module.parameters(symbol)?;
        let functions = &mut self.objects.lock().functions;
        if let Some((handle, _)) = functions.iter().find(|(_, known)| known.host.raw == host.raw) {
            return Ok(handle);
        }
        let spare = self.model().shared_bytes.saturating_sub(host.static_shared_bytes as u32);
        let function = Function { module, host, parameters, dynamic_shared_bytes: spare.into() };
        Ok(functions.insert(Arc::new(function)))
    }

    /// Gives the address and the size. Unlike other device memory, the host can touch it.
    pub fn find_variable(self, module: usize, symbol: &CStr) -> Result<(usize, usize)> {
        let module = self.module(module)?;
        let Block { address, bytes, .. } = module.variable(symbol)?;
        self.objects.lock().allocations.entry(address).or_insert_with(|| {
            module.variables.lock().push(address);
            let (context, range) = (module.context.clone(), address..address + bytes);
            Allocation::new(context, Kind::Variable, range, 0, Storage::Borrowed)
        });
        Ok((address, bytes))
    }

    pub(super) fn function(self, handle: usize) -> Result<Arc<Function>> {
        let function = self.objects.lock().functions.get(self, handle)?;
        self.check_owner("kernel", &function.module.context).map(|()| function)
    }

    pub fn function_attribute(self, handle: usize, attribute: i32) -> Result<i32> {
        let function = self.function(handle)?;
        Ok(match attribute {
            0 => function.host.threads_per_block as i32,
            1 => function.host.static_shared_bytes as i32,
            2 | 3 => 0,
            11..=13 if self.vendor == offhand_fake_protocol::Vendor::Cuda => 0,
            // As if it held all its arguments in registers.
            4 => (function.layout().1 as i32 / 4).clamp(32, 255),
            8 => function.dynamic_shared_bytes.load(SeqCst) as i32,
            _ => return Err(INVALID_VALUE),
        })
    }

    pub fn allow_shared_bytes(self, handle: usize, bytes: u32) -> Result {
        let function = self.function(handle)?;
        let total = bytes as usize + function.host.static_shared_bytes;
        require(total <= self.model().shared_bytes_opt_in as usize)?;
        function.dynamic_shared_bytes.store(bytes, SeqCst);
        Ok(())
    }

    /// The offset and the size of one parameter.
    pub fn parameter(self, handle: usize, index: usize) -> Result<(usize, usize)> {
        let function = self.function(handle)?;
        let bytes = function.parameters.get(index).ok_or(INVALID_VALUE)?.bytes;
        Ok((function.layout().0[index] as usize, bytes as usize))
    }
}
