//! The Rust values that can be one argument of a kernel.

use bytemuck::{NoUninit, Pod};
use offhand_core::layout::Region;

use crate::memory::{Operand, Storage};
use crate::sealed::{SEALED, Sealed};
use crate::{Buffer, View, ViewMut};
use offhand_compile::parameter::RustType;

/// One argument of a kernel.
///
/// | Rust | C++ |
/// | --- | --- |
/// | a number, or a `NoUninit` struct or array | the same type, by value |
/// | `&Buffer<T, N>`, `View<T, N>` | `const T*`, `const void*` |
/// | `&mut Buffer<T, N>`, `ViewMut<T, N>` | those, and `T*`, `void*` |
/// | `&TensorMap` | `CUtensorMap` |
/// | `Option` of a buffer or a view, [`Null`] | a pointer that may be null |
///
/// `Kind` only keeps the implementations apart, and is always inferred.
pub trait Argument<'a, Kind> {
    /// Erases its Rust type. Sealed.
    fn lower(self, _: Sealed) -> Passed<'a, impl NoUninit>;
}

/// The kinds of [`Argument`].
pub enum ByValue {}
pub enum ByPointer {}

/// A null pointer of any type.
///
/// ```
/// # use offhand_host::{Launch, Null};
/// # let device = offhand_host::devices().remove(0);
/// let kernel = device.compile("__global__ void k(float* x) { if (x) *x = 1; }")?.kernel("k")?;
/// unsafe { device.stream()?.launch(&kernel, Launch::new(1, 1), (Null,))? };
/// # Ok::<(), offhand_host::Error>(())
/// ```
#[derive(Clone, Copy, Debug)]
pub struct Null;

/// Turns off the check of an argument's type. A value must still have the parameter's size, and a
/// view must still be aligned, and mutable for a pointer that is not `const`.
///
/// ```
/// # use offhand_host::{Launch, Untyped};
/// # let device = offhand_host::devices().remove(0);
/// # let stream = device.stream()?;
/// let kernel = device.compile("__global__ void k(float* x) { *x = 1; }")?.kernel("k")?;
/// let mut bits = stream.upload(&[0u32])?;
/// unsafe { stream.launch(&kernel, Launch::new(1, 1), (Untyped(&mut bits),))? };
/// assert_eq!(stream.download(&bits)?, [1f32.to_bits()]);
/// # Ok::<(), offhand_host::Error>(())
/// ```
#[derive(Clone, Copy, Debug)]
pub struct Untyped<A>(pub A);

/// An argument with its Rust type erased, but for the bytes of a value.
pub struct Passed<'a, V> {
    pub(super) value: V,
    pub(super) form: ArgumentKind<'a>,
    /// The type of the value or of the elements. `None` if it is not to be checked.
    pub(super) rust: Option<RustType>,
}

pub(crate) enum ArgumentKind<'a> {
    Value,
    Null,
    Pointee(Pointee<'a>),
    /// A value that describes this memory.
    TensorMap(Pointee<'a>),
}

#[derive(Clone)]
pub(crate) struct Pointee<'a> {
    /// `None` for a borrowed host slice.
    pub storage: Option<&'a Storage>,
    pub address: usize,
    /// `None` if it is empty.
    pub region: Option<Region>,
    pub mutable: bool,
}

impl<'a> Pointee<'a> {
    #[inline]
    pub fn of(view: &Operand<'_>, storage: Option<&'a Storage>, mutable: bool) -> Self {
        let region = (view.bytes() != 0).then(|| view.region());
        Self { storage, address: view.address, region, mutable }
    }
}

impl<'a> Passed<'a, ()> {
    const NULL: Self = Self { value: (), form: ArgumentKind::Null, rust: None };

    #[inline]
    fn view<T: Pod, const N: usize>(view: View<'a, T, N>, mutable: bool) -> Self {
        let memory = Pointee::of(&view.operand(), view.storage().map(|it| it.get()), mutable);
        Self { value: (), form: ArgumentKind::Pointee(memory), rust: Some(RustType::of::<T>()) }
    }
}

impl<'a, T: NoUninit> Argument<'a, ByValue> for T {
    #[inline]
    fn lower(self, _: Sealed) -> Passed<'a, impl NoUninit> {
        Passed { value: self, form: ArgumentKind::Value, rust: Some(RustType::of::<T>()) }
    }
}

macro_rules! views {
    ($($view:ty, $mutable:literal, |$this:ident| $convert:expr;)*) => {$(
        impl<'a, 'b: 'a, T: Pod, const N: usize> Argument<'a, ByPointer> for $view {
            #[inline]
            fn lower(self, _: Sealed) -> Passed<'a, impl NoUninit> {
                let $this = self;
                Passed::view::<T, N>($convert, $mutable)
            }
        }
    )*};
}

views! {
    &'b Buffer<T, N>, false, |buffer| buffer.view();
    View<'b, T, N>, false, |view| view;
    &'b View<'_, T, N>, false, |view| *view;
    &'b ViewMut<'_, T, N>, false, |view| view.view();
    &'b mut Buffer<T, N>, true, |buffer| buffer.view_mut().into();
    ViewMut<'b, T, N>, true, |view| view.into();
    &'b mut ViewMut<'_, T, N>, true, |view| view.view_mut().into();
}

impl<'a> Argument<'a, ByPointer> for Null {
    #[inline]
    fn lower(self, _: Sealed) -> Passed<'a, impl NoUninit> {
        Passed::NULL
    }
}

impl<'a, A: Argument<'a, ByPointer>> Argument<'a, ByPointer> for Option<A> {
    #[inline]
    fn lower(self, _: Sealed) -> Passed<'a, impl NoUninit> {
        let erase = |Passed { form, rust, .. }| Passed { value: (), form, rust };
        self.map(|it| it.lower(SEALED)).map_or(Passed::NULL, erase)
    }
}

impl<'a, Kind, A: Argument<'a, Kind>> Argument<'a, Untyped<Kind>> for Untyped<A> {
    #[inline]
    fn lower(self, _: Sealed) -> Passed<'a, impl NoUninit> {
        Passed { rust: None, ..self.0.lower(SEALED) }
    }
}
