//! The safe API of Offhand, written once above the backend contract of `offhand-core`.
//!
//! Programs get it from the `offhand` crate, or from a single backend's crate. A call is validated
//! (`memory`), planned (`transfer`), ordered (`stream`, on `order`), and then handed to the backend.

mod access;
pub mod backend;
mod chain;
pub mod cpu;
mod device;
mod handle;
pub mod interop;
mod kernel;
mod memory;
mod order;
mod process;
mod sealed;
mod stream;
mod trace;
mod transfer;
pub mod untyped;

pub use api::*;

/// What programs use. Each backend's crate and the facade re-export it.
pub mod api {
    pub use bytemuck::{self, NoUninit, Pod};
    pub use half::{self, bf16, f16};
    pub use offhand_core::{
        Advice, BackendKind, BackendState, BackendStatus, DeviceId, DeviceInfo, Error, ErrorKind,
        Figures, Form, Limits, MemoryKind, Origin, PointerInfo, Priority, Report, ReportKind,
        ReportedEvent, ReportedMemory, Result, Shortage, SourceLine, Standard, Swizzle,
        VendorHeaders,
    };

    pub use crate::access::{IPC_HANDLE_BYTES, IpcExport, Registered, remove_foreign_range};
    pub use crate::chain::Chain;
    pub use crate::device::Device;
    pub use crate::interop;
    #[cfg(feature = "dlpack")]
    pub use crate::interop::dlpack;
    pub use crate::kernel::{
        Args, Argument, Arguments, Extent, HostKernel, HostParameter, Image, Kernel, KernelSpec,
        Launch, Module, Null, Parameter, Passing, Scalar, Source, TensorMap, ThreadBlock, Type,
        Untyped, Variable,
    };
    pub use crate::memory::{
        AxisRange, Buffer, LiveBlock, MemoryReport, MemoryStats, RangeList, Ranges, Refused, Shape,
        View, ViewMut, memory_report, pointer_info, set_pointer_tag,
    };
    pub use crate::stream::{Event, Finished, Graph, Lease, Stream};
    pub use crate::transfer::{Allocation, Download};
    pub use crate::untyped;
}
