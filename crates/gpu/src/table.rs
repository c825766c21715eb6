//! Tables of C functions that are looked up once and return integers.

use std::ffi::c_int;

/// What one call returned.
#[derive(Clone, Copy, Debug)]
#[must_use]
pub struct Status {
    /// The function that was called.
    pub symbol: &'static str,
    /// Its result: 0 for success, or [`Status::MISSING`].
    pub code: c_int,
}

impl Status {
    /// The code of a call that the library does not have.
    pub const MISSING: c_int = c_int::MIN;

    /// `Some` on success, for callers that have no use for the reason.
    pub fn ok(self) -> Option<()> {
        (self.code == 0).then_some(())
    }
}

/// Declares a table of functions that return an integer code, and a struct for their symbols.
///
/// Each entry becomes an unsafe method that returns a [`Status`]. An entry marked `optional` may
/// be absent from a library that is otherwise of use.
#[macro_export]
macro_rules! function_table {
    (@required) => { true };
    (@required optional) => { false };
    (
        $(#[$doc:meta])*
        $table:ident named by $names:ident {
            $($(#[$call_doc:meta])* $([$optional:ident])?
              fn $call:ident($($argument:ident: $type:ty),* $(,)?);)*
        }
    ) => {
        /// The symbol behind each call of a table.
        #[allow(non_snake_case, missing_docs)]
        #[derive(Clone, Copy)]
        pub struct $names {
            $(pub $call: &'static str,)*
        }

        #[allow(dead_code)]
        impl $names {
            /// Each call's symbol is its own name.
            pub const VERBATIM: Self = Self { $($call: stringify!($call),)* };

            /// Every symbol.
            pub fn all(&self) -> Vec<&'static str> {
                vec![$(self.$call),*]
            }
        }

        $(#[$doc])*
        #[allow(non_snake_case)]
        pub struct $table {
            names: $names,
            $($call: Option<unsafe extern "C" fn($($type),*) -> ::std::ffi::c_int>,)*
        }

        #[allow(dead_code, non_snake_case, missing_docs, unsafe_code)]
        #[allow(clippy::missing_safety_doc, clippy::too_many_arguments)]
        impl $table {
            /// Looks every symbol up.
            pub fn resolve(library: $crate::Library, names: $names) -> Self {
                // SAFETY: the table states each function's C signature.
                unsafe { Self { names, $($call: library.function(names.$call),)* } }
            }

            /// The table if it has every required call, or else the symbols that it lacks.
            pub fn complete(self) -> ::std::result::Result<Self, Vec<&'static str>> {
                let lacking = [$(
                    (self.$call.is_none() && $crate::function_table!(@required $($optional)?))
                        .then_some(self.names.$call)
                ),*];
                let lacking: Vec<_> = lacking.into_iter().flatten().collect();
                if lacking.is_empty() { Ok(self) } else { Err(lacking) }
            }

            $(
                $(#[$call_doc])*
                #[inline]
                pub unsafe fn $call(&self, $($argument: $type),*) -> $crate::Status {
                    let code = match self.$call {
                        // SAFETY: the caller keeps the C function's contract.
                        Some(function) => unsafe { function($($argument),*) },
                        None => $crate::Status::MISSING,
                    };
                    $crate::Status { symbol: self.names.$call, code }
                }
            )*
        }
    };
}
