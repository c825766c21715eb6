//! Reads and edits C++, preprocessed or not, without knowing its types.
//!
//! ```
//! use offhand_compile::syntax::{Edits, outline, split};
//!
//! let text = "namespace a { __global__ void k(int* x) { *x = 1; } }";
//! let (tokens, _directives) = split(text);
//! let items = outline(&tokens);
//! let kernel = items.iter().find(|item| item.has("__global__")).unwrap();
//! let name = kernel.name_at.unwrap();
//! assert_eq!(kernel.namespace.qualify(tokens.at(name)), "a::k");
//!
//! let mut edits = Edits::default();
//! edits.replace(tokens.span(name), "renamed");
//! assert!(edits.apply(text).contains("void renamed(int* x)"));
//! ```

mod edits;
pub(crate) mod expand;
pub(crate) mod macros;
pub(crate) mod mentions;
pub(crate) mod outline;
mod tokens;

pub use edits::{Edits, line_directive};
pub use outline::{Item, Kind, Namespace, outline};
pub use tokens::{Directive, Tokens, split};
