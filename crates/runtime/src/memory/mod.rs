//! Buffers, views of them, and where their memory comes from.

mod allocate;
mod buffer;
pub(crate) mod ipc;
mod lasting;
mod managed;
mod pointer;
mod pool;
mod register;
mod report;
mod returned;
mod storage;
mod table;
pub(crate) mod turn;
mod view;

pub use allocate::Allocation;
pub use buffer::{Buffer, Refused};
pub use ipc::{IPC_HANDLE_BYTES, IpcExport};
pub(crate) use pointer::Strangers;
pub(crate) use pointer::{listed_at, storage_at};
pub use pointer::{pointer_info, remove_foreign_range, set_pointer_tag};
pub use pool::MemoryStats;
pub(crate) use pool::{Arena, Pool, Producer, Request};
pub use register::Registered;
pub use report::{LiveBlock, MemoryReport, memory_report};
pub(crate) use storage::{SharedStorage, Storage};
pub(crate) use table::Claim;
pub(crate) use view::MAX_BYTES;
pub use view::{AxisRange, RangeList, Ranges, Shape, View, ViewMut};
pub(crate) use view::{Element, Layout, Operand};
