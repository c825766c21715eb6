//! Keeps a public trait's methods to this crate.

/// The last argument of a method that no other crate may call or implement. They can neither name
/// this type nor make one.
#[derive(Clone, Copy)]
pub struct Sealed(());

pub(crate) const SEALED: Sealed = Sealed(());
