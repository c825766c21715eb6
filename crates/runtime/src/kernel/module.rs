//! A kernel file or a binary image on one device.

use std::fmt;
use std::sync::Arc;

use bytemuck::Pod;
use offhand_compile::source::Prepared;
use parking_lot::Mutex;

use super::image::Loaded;
use super::program::Program;
use super::unit::Unit;
use super::variable::VariableSite;
use super::{Kernel, Source, Variable};
use crate::device::DeviceState;
use crate::order::Mode;
use crate::{Device, Result, VendorHeaders};

/// The kernels and variables of a source file or an image, on one device. Clones share them.
///
/// ```
/// # let device = offhand_host::devices().remove(0);
/// let module = device.compile("template <class T> __global__ void clear(T* x) { *x = 0; }")?;
/// let kernels = module.kernels(["clear<int>", "clear<double>"])?;
/// assert_eq!(kernels[1].parameters()[0].to_string(), "double*");
/// # Ok::<(), offhand_host::Error>(())
/// ```
#[derive(Clone)]
#[doc(alias = "CUmodule", alias = "hipModule_t", alias = "nvrtcProgram")]
pub struct Module {
    device: &'static DeviceState,
    label: Arc<str>,
    contents: Arc<ModuleBody>,
}

pub(super) enum ModuleBody {
    /// Locked while compiling, so that nothing is compiled twice.
    Source(Box<Mutex<Program>>),
    Image(Loaded),
    /// Another library loaded it.
    Adopted(Unit),
}

impl Device {
    /// The vendor's own headers that source gets on this device, or `None` where it always gets
    /// Offhand's. It loads the compiler, and fails if there is none.
    pub fn vendor_headers(&self) -> Result<Option<VendorHeaders>> {
        self.0.operation("compile", || Ok(self.0.compiler()?.vendor_headers().cloned()))
    }

    /// Takes CUDA or HIP C++. The compiler runs when a kernel or a variable is asked for.
    pub fn compile(&self, source: impl Into<Source>) -> Result<Module> {
        self.0.operation("compile", || {
            let source = Prepared::new(source.into())?;
            let label = source.file_name.clone();
            let program = Program::new(self.0, source);
            Ok(Module::new(self.0, &label, ModuleBody::Source(Box::new(program.into()))))
        })
    }
}

impl Module {
    pub(super) fn new(device: &'static DeviceState, label: &str, contents: ModuleBody) -> Self {
        Self { device, label: label.into(), contents: Arc::new(contents) }
    }

    pub(super) fn contents(&self) -> &ModuleBody {
        &self.contents
    }

    /// The device that it is for.
    pub fn device(&self) -> Device {
        Device(self.device)
    }

    /// A kernel, by its name in C++: `saxpy`, `blas::scale<float, 4>`. The first call compiles it.
    #[doc(alias = "cuModuleGetFunction", alias = "hipModuleGetFunction")]
    pub fn kernel(&self, name: &str) -> Result<Kernel> {
        self.kernels([name]).map(|mut kernels| kernels.remove(0))
    }

    /// Several kernels, from one run of the compiler.
    ///
    /// Kernels that share variables must come from one run. So if the file has variables, ask for
    /// all its template instantiations in the module's first call; a later one is refused.
    pub fn kernels(&self, names: impl IntoIterator<Item: AsRef<str>>) -> Result<Vec<Kernel>> {
        let names: Vec<_> = names.into_iter().map(|name| name.as_ref().trim().to_owned()).collect();
        match &*self.contents {
            ModuleBody::Source(program) => {
                self.device.operation("compile", || program.lock().kernels(&names))
            }
            ModuleBody::Image(image) => self
                .device
                .operation("kernel", || names.iter().map(|name| image.kernel(name)).collect()),
            ModuleBody::Adopted(unit) => self.device.operation("kernel", || {
                names.iter().map(|symbol| unit.foreign_kernel(symbol, None)).collect()
            }),
        }
    }

    /// A `__device__` or `__constant__` variable, by its name in C++, as an array of `T`.
    ///
    /// It is refused while another [`Variable`] for it is alive. If the variable is an image's or a
    /// header's, the first call waits for the module's queued launches.
    #[doc(alias = "cuModuleGetGlobal", alias = "hipModuleGetGlobal", alias = "cudaMemcpyToSymbol")]
    pub fn variable<T: Pod>(&self, name: &str) -> Result<Variable<T>> {
        let name = name.trim();
        self.device.operation("variable", || Variable::new(name, &self.find_variable(name)?))
    }

    pub(crate) fn find_variable(&self, name: &str) -> Result<VariableSite> {
        match &*self.contents {
            ModuleBody::Source(program) => program.lock().variable(name),
            ModuleBody::Image(image) => image.variable(name),
            ModuleBody::Adopted(unit) => VariableSite::find(unit, name, Mode::Update, None),
        }
    }
}

impl fmt::Debug for Module {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Module({} on {})", self.label, self.device.id)
    }
}
