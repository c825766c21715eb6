//! Buffers, views of them, and where their memory comes from.

mod buffer;
mod lasting;
mod peers;
mod pointer;
mod pool;
mod report;
mod returned;
mod storage;
mod table;
pub(crate) mod turn;
mod view;

pub use buffer::{Buffer, Refused};
pub(crate) use pointer::{listed_at, storage_at};
pub use pointer::{pointer_info, set_pointer_tag};
pub use pool::MemoryStats;
pub(crate) use pool::{Arena, GRANULE_BYTES, Producer, Request};
pub use report::{LiveBlock, MemoryReport, memory_report};
pub(crate) use storage::{SharedStorage, Storage};
pub(crate) use table::Claim;
pub(crate) use view::MAX_BYTES;
pub use view::{AxisRange, RangeList, Ranges, Shape, View, ViewMut};
pub(crate) use view::{Element, Layout, Operand, Use};
