//! Handles: numbers that name objects, checked on every use.
//!
//! A lookup takes no lock and writes only to its own thread's memory. A call announces the handles
//! that it uses (`holds`) before it checks them (`table`). Destroying a handle fails all later
//! checks at once; the object is dropped then, or by the last call that had announced it.
//!
//! `sharded-slab` counts references instead, which makes a launch's five lookups seven times as slow.

mod holds;
mod table;

use offhand::interop::Interop;
use offhand::untyped::Tensor;
use offhand::{Error, ErrorKind, Event, Graph, IpcExport, Kernel, Module, Result, Stream};

pub(crate) use holds::Holds;

use crate::{
    offhand_buffer, offhand_event, offhand_export, offhand_graph, offhand_interop, offhand_kernel,
    offhand_module, offhand_stream,
};

/// One of the C types of handle.
pub(crate) trait Handle: Copy {
    type Object;
    const KIND: Kind;

    fn new(bits: usize) -> Self;
    fn bits(self) -> usize;
    fn wrap(object: Self::Object) -> AnyObject;
    fn peek(object: &AnyObject) -> Option<&Self::Object>;
    fn unwrap(object: AnyObject) -> Option<Self::Object>;
}

macro_rules! kinds {
    ($($kind:ident($object:ty): $handle:ty, $name:literal;)*) => {
        #[derive(Clone, Copy)]
        pub(crate) enum Kind { $($kind),* }

        #[allow(clippy::large_enum_variant, reason = "a box would slow every allocation")]
        pub(crate) enum AnyObject { $($kind($object)),* }

        const NAMES: &[&str] = &[$($name),*];

        $(impl Handle for $handle {
            type Object = $object;
            const KIND: Kind = Kind::$kind;

            fn new(bits: usize) -> Self {
                std::ptr::without_provenance_mut(bits)
            }

            fn bits(self) -> usize {
                self.addr()
            }

            fn wrap(object: $object) -> AnyObject {
                AnyObject::$kind(object)
            }

            fn peek(object: &AnyObject) -> Option<&$object> {
                if let AnyObject::$kind(object) = object { Some(object) } else { None }
            }

            fn unwrap(object: AnyObject) -> Option<$object> {
                if let AnyObject::$kind(object) = object { Some(object) } else { None }
            }
        })*
    };
}

kinds! {
    Stream(Stream): offhand_stream, "a stream";
    Event(Event): offhand_event, "an event";
    Buffer(Tensor): offhand_buffer, "a buffer";
    Module(Module): offhand_module, "a module";
    Kernel(Kernel): offhand_kernel, "a kernel";
    Interop(Interop): offhand_interop, "an interop object";
    Graph(Graph): offhand_graph, "a graph";
    Export(IpcExport): offhand_export, "an export";
}

/// Gives an object a new handle.
#[inline]
pub(crate) fn create<H: Handle>(object: H::Object) -> H {
    H::new(table::insert(H::KIND as usize, H::wrap(object)))
}

/// Ends a handle. Gives its object, unless a call in progress is using it and will drop it.
#[inline]
pub(crate) fn destroy<H: Handle>(handle: H) -> Result<Option<H::Object>> {
    let bits = handle.bits();
    if table::kind_of(bits) != H::KIND as usize || !table::revoke(bits) {
        return Err(invalid(H::KIND, bits));
    }
    // SAFETY: this thread has just revoked it.
    Ok(unsafe { holds::reclaim(bits) }.and_then(H::unwrap))
}

impl Holds {
    /// The object of a handle, which stays alive for the rest of the call.
    #[inline(always)]
    pub fn get<H: Handle>(&self, handle: H) -> Result<&H::Object> {
        let bits = handle.bits();
        if !self.has(bits) {
            self.announce([bits]);
        }
        // SAFETY: the handle is announced until `self` is dropped.
        unsafe { table::get(bits) }.and_then(H::peek).ok_or_else(|| invalid(H::KIND, bits))
    }
}

#[cold]
fn invalid(wanted: Kind, bits: usize) -> Error {
    let (wanted, kind) = (NAMES[wanted as usize], NAMES.get(table::kind_of(bits)));
    let given = match kind.filter(|_| table::was_issued(bits)) {
        _ if bits == 0 => "the handle is null".into(),
        None => format!("{bits:#x} is not a handle"),
        Some(&kind) if kind == wanted => format!("the handle {bits:#x} has been destroyed"),
        Some(kind) => format!("the handle {bits:#x} is of {kind}"),
    };
    Error::new(ErrorKind::InvalidHandle, format!("{wanted} was expected, but {given}"))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn buffer(stream: &Stream) -> offhand_buffer {
        let (kind, bytes) =
            (offhand::MemoryKind::Device.into(), crate::view::data_type(crate::OFFHAND_U8));
        // SAFETY: it is zeroed.
        create(unsafe { Tensor::allocate(stream, kind, bytes, &[100], true) }.unwrap())
    }

    #[test]
    fn object_outlives_its_handle_until_the_last_call_that_uses_it_ends() {
        let stream = offhand::device("host").unwrap().stream().unwrap();
        // The second round is past what one thread can announce by name.
        for earlier_handles in [0, 100] {
            let (handle, outer) = (buffer(&stream), Holds::new());
            outer.announce(1..=earlier_handles);
            let address = outer.get(handle).unwrap().array().address as *const u8;
            assert!(Holds::new().get(handle).is_ok());

            let bits = handle.bits();
            let other = std::thread::spawn(move || destroy(offhand_buffer::new(bits)).unwrap());
            assert!(other.join().unwrap().is_none());
            assert!(Holds::new().get(handle).is_err());
            assert!(offhand::pointer_info(address).is_some());
            drop(outer);
            assert!(offhand::pointer_info(address).is_none());
        }
    }
}
