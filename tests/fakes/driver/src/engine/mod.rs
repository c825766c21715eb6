//! The behaviour of a GPU driver, for both vendors. Each file adds its subject's methods to [`Call`].

mod arena;
mod blas;
mod call;
pub mod code;
pub mod context;
mod control;
pub mod copy;
pub mod device;
mod event;
mod graph;
mod hang;
mod ipc;
mod launch;
pub mod memory;
mod module;
mod queue;
mod stream;
mod table;

use std::collections::BTreeMap;
use std::sync::{Arc, LazyLock};

use offhand_fake_protocol::{DEVICES, MACHINE_VARIABLE, Machine, Vendor};
use parking_lot::Mutex;

pub use call::{Call, Needs};
pub use ipc::IpcHandle;
pub use launch::{Arguments, Geometry};
pub use table::Table;

/// One vendor's driver.
pub struct Engine {
    pub vendor: Vendor,
    pub machine: Machine,
    /// The GPUs in the order of their PCI addresses.
    pub devices: [device::Device; DEVICES],
    /// The index in `devices` of each ordinal.
    visible: Vec<usize>,
    life: call::Life,
    ledger: Mutex<call::Ledger>,
    /// Never held while waiting for work.
    objects: Mutex<Objects>,
}

/// Everything that a handle or an address can name.
struct Objects {
    contexts: Table<Arc<context::Context>>,
    streams: Table<Arc<stream::Stream>>,
    events: Table<Arc<event::Event>>,
    modules: Table<Arc<module::Module>>,
    functions: Table<Arc<module::Function>>,
    graphs: Table<Arc<graph::Graph>>,
    executables: Table<Arc<graph::Graph>>,
    /// By the address of their first byte.
    allocations: BTreeMap<usize, Arc<memory::Allocation>>,
}

static CUDA: LazyLock<Engine> = LazyLock::new(|| Engine::new(Vendor::Cuda));
static ROCM: LazyLock<Engine> = LazyLock::new(|| Engine::new(Vendor::Rocm));

impl Engine {
    pub fn of(vendor: Vendor) -> &'static Self {
        LazyLock::force(vendor.pick(&CUDA, &ROCM))
    }

    fn new(vendor: Vendor) -> Self {
        let machine = std::env::var(MACHINE_VARIABLE).expect("offhand-fake started this process");
        let machine: Machine = serde_json::from_str(&machine).expect("offhand-fake described it");
        hang::PATIENCE.get_or_init(|| machine.patience());
        let first = vendor.pick(0x10, 0x20);
        let mut contexts = Table::new("context", first);
        let devices = std::array::from_fn(|index| {
            let primary = Arc::new(context::Context::new(index, vendor));
            device::Device::new(index, contexts.insert(primary))
        });
        call::watch_for_exit(vendor);
        Self {
            vendor,
            machine,
            devices,
            visible: device::visible(vendor),
            life: call::Life::default(),
            ledger: Mutex::default(),
            objects: Mutex::new(Objects {
                contexts,
                streams: Table::new("stream", first + 1),
                events: Table::new("event", first + 2),
                modules: Table::new("module", first + 3),
                functions: Table::new("function", first + 4),
                graphs: Table::new("graph", first + 10),
                executables: Table::new("executable graph", first + 11),
                allocations: BTreeMap::new(),
            }),
        }
    }
}
