//! Views whose type and rank are values, for bindings to other languages.
//!
//! No borrow protects them, so all work on them is unsafe. Offhand orders that work against its
//! other work, from any thread; the caller keeps the host's own accesses apart from it.

mod array;
mod view;
mod work;

pub(super) use array::Measure;
pub use array::{Array, check_rank};
pub use view::AnyView;

pub use crate::kernel::{AnyArguments, AnyPacker};
