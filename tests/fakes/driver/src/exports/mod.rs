//! The C functions. A function that both vendors have with one shape is written once, under both names.
//!
//! Handles and addresses cross as `usize`, which has a pointer's calling convention.
#![allow(unsafe_code)]

/// Defines exported functions. Each body gets its [`Call`](crate::engine::Call) first, and gives a
/// `Result` that becomes the status.
macro_rules! exports {
    ($needs:ident: $(fn $($name:ident)|+ ($($parameters:tt)*) $body:block)*) => {
        $(exports!(@each $needs [$($name)+] ($($parameters)*) $body);)*
    };
    (@each $needs:ident [$($name:ident)+] $parameters:tt $body:block) => {
        $(exports!(@one $needs $name $parameters $body);)+
    };
    (@one $needs:ident $name:ident ($call:ident $(, $argument:ident: $type:ty)* $(,)?) $body:block) => {
        #[unsafe(no_mangle)]
        unsafe extern "C" fn $name($($argument: $type),*) -> i32 {
            $crate::engine::Call::run(stringify!($name), $crate::engine::Needs::$needs, |$call| $body)
        }
    };
}

mod blas;
mod compiler;
mod context;
mod copy;
mod device;
mod graph;
mod hsa;
mod hsa_queue;
mod kernel;
mod memory;
mod pointer;
mod properties;
mod scheduler;
mod stream;

use std::ffi::{CStr, c_char, c_void};

use crate::engine::Engine;
use crate::engine::code::{INVALID_VALUE, Result, require};

/// An out-parameter. Only a C caller can make one, and so vouches that it is null or has room.
#[derive(Clone, Copy)]
#[repr(transparent)]
struct Out<T>(*mut T);

/// An in-parameter, on the same terms.
#[derive(Clone, Copy)]
#[repr(transparent)]
struct In<T>(*const T);

impl<T: Copy> Out<T> {
    fn set(self, value: T) -> Result {
        self.set_all(&[value])
    }

    fn set_all(self, values: &[T]) -> Result {
        require(!self.0.is_null())?;
        // SAFETY: the C caller gave room for what the function documents.
        unsafe { self.0.cast::<u8>().copy_from(values.as_ptr().cast(), size_of_val(values)) };
        Ok(())
    }

    /// For a parameter that may be null.
    fn offer(self, value: T) {
        _ = self.set(value);
    }
}

impl Out<u8> {
    /// For a `void*` whose type depends on another argument.
    fn set_as<T: Copy>(self, value: T) -> Result {
        Out(self.0.cast()).set(value)
    }

    /// Writes as much of a string as fits, and a NUL.
    fn set_text(self, capacity: i32, text: &str) -> Result {
        require(capacity > 0)?;
        self.set_all(&[&text.as_bytes()[..text.len().min(capacity as usize - 1)], &[0]].concat())
    }
}

impl<T: Copy> In<T> {
    fn at(self, index: usize) -> Result<T> {
        require(!self.0.is_null())?;
        // SAFETY: the C caller gave as many values as the function documents.
        Ok(unsafe { self.0.add(index).read() })
    }
}

impl In<c_char> {
    fn text(&self) -> Result<&CStr> {
        // SAFETY: the C caller gave a string.
        (!self.0.is_null()).then(|| unsafe { CStr::from_ptr(self.0) }).ok_or(INVALID_VALUE)
    }
}

/// Answers a vendor and a request, both in JSON, by calling `reply` once.
#[unsafe(no_mangle)]
unsafe extern "C" fn offhand_fake_control(
    request: In<c_char>,
    reply: extern "C" fn(*mut c_void, *const u8, usize),
    data: *mut c_void,
) {
    let request = request.text().expect("a request").to_bytes();
    let (vendor, request) = serde_json::from_slice(request).expect("a request of this build");
    let answer = Engine::of(vendor).answer(request).to_string();
    reply(data, answer.as_ptr(), answer.len());
}
