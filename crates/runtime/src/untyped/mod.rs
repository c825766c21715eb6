//! Arrays and arguments whose types are values: what the command, C and Python are built on.
//!
//! No borrow protects them, so all work on them is unsafe. Offhand orders that work against its
//! other work, from any thread; the caller keeps the host's own accesses apart from it.

mod arguments;
mod array;
pub(crate) mod data_type;
mod fit;
mod loan;
mod mirror;
mod number;
mod shared;
mod tensor;
mod view;
mod work;

pub use arguments::{AnyArguments, AnyPacker};
pub(crate) use array::Measure;
pub use array::{Array, check_rank};
pub use data_type::{DataType, Element};
pub use fit::complex_part;
pub(crate) use loan::Loan;
pub use mirror::Mirror;
pub use number::{Number, ValueBytes};
pub use tensor::Tensor;
pub use view::AnyView;

/// The most dimensions that a [`Tensor`] has.
pub const MAX_RANK: usize = 8;
