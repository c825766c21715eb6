//! Lists of arguments, and their check against a kernel's parameters.

use std::fmt;
use std::ops::Range;

use bytemuck::{Pod, bytes_of};
use offhand_core::{Error, ErrorKind, Figures, refuse};
use smallvec::SmallVec;

use super::argument::{ArgumentKind, Passed, Pointee};
use super::{Argument, Kernel, Parameter, Passing};
use crate::device::DeviceState;
use crate::memory::Use;
use crate::order::Mode;
use crate::sealed::{SEALED, Sealed};
use crate::{Result, View, ViewMut};
use offhand_compile::image::Slot;
use offhand_compile::parameter::RustType;

/// The arguments of a launch: a tuple of up to 32 [`Argument`]s, or an [`Args`].
///
/// `Kinds` only keeps the implementations apart, and is always inferred.
pub trait Arguments<'a, Kinds> {
    /// Checks and collects them. Sealed.
    fn pack(self, packer: &mut Packer<'a>, _: Sealed) -> Result<()>;
}

macro_rules! tuples {
    () => {
        impl<'a> Arguments<'a, ()> for () {
            #[inline]
            fn pack(self, packer: &mut Packer<'a>, _: Sealed) -> Result<()> {
                packer.expect(0)
            }
        }
    };
    ($first:ident $first_kind:ident $($name:ident $kind:ident)*) => {
        tuples!(@one $first $first_kind $($name $kind)*);
        tuples!($($name $kind)*);
    };
    (@one $($name:ident $kind:ident)*) => {
        impl<'a, $($kind, $name: Argument<'a, $kind>),*> Arguments<'a, ($($kind,)*)> for ($($name,)*) {
            #[inline]
            #[expect(non_snake_case, reason = "each value is named for its type")]
            fn pack(self, packer: &mut Packer<'a>, _: Sealed) -> Result<()> {
                packer.expect([$(stringify!($name)),*].len())?;
                let ($($name,)*) = self;
                $(
                    let Passed { value, form, rust } = $name.lower(SEALED);
                    packer.push(&form, rust, bytes_of(&value))?;
                )*
                Ok(())
            }
        }
    };
}

tuples!(
    A0 K0 A1 K1 A2 K2 A3 K3 A4 K4 A5 K5 A6 K6 A7 K7 A8 K8 A9 K9 A10 K10 A11 K11 A12 K12 A13 K13
    A14 K14 A15 K15 A16 K16 A17 K17 A18 K18 A19 K19 A20 K20 A21 K21 A22 K22 A23 K23 A24 K24 A25 K25
    A26 K26 A27 K27 A28 K28 A29 K29 A30 K30 A31 K31
);

/// Arguments put together at run time. Pass it by value, or by reference to launch with it again.
///
/// ```
/// # use offhand_host::{Args, Launch};
/// # let device = offhand_host::devices().remove(0);
/// # let stream = device.stream()?;
/// let source = "__global__ void set(int* const* table, int value) { *table[0] = value; }";
/// let set = device.compile(source)?.kernel("set")?;
/// let mut target = stream.upload(&[0])?;
/// let table = stream.upload(&[target.as_ptr() as usize])?;
/// let mut args = Args::new();
/// args.push(&table).push(7).writes(&mut target);
/// unsafe { stream.launch(&set, Launch::new(1, 1), args)? };
/// assert_eq!(stream.download(&target)?, [7]);
/// # Ok::<(), offhand_host::Error>(())
/// ```
///
/// It borrows its buffers, so the host cannot touch what a launch is about to write:
///
/// ```compile_fail,E0502
/// # use offhand_host::Args;
/// # let stream = offhand_host::devices()[0].stream().unwrap();
/// let mut target = stream.upload(&[0]).unwrap();
/// let mut args = Args::new();
/// args.push(&mut target);
/// let values = target.read();
/// drop(args);
/// ```
#[derive(Default)]
pub struct Args<'a> {
    /// Each with its place in `bytes`.
    passed: Vec<Passed<'a, Range<usize>>>,
    bytes: Vec<u8>,
    pub(crate) declared: Vec<ArgumentKind<'a>>,
}

impl<'a> Args<'a> {
    /// An empty list.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds the next argument.
    pub fn push<Kind>(&mut self, argument: impl Argument<'a, Kind>) -> &mut Self {
        let Passed { value, form, rust } = argument.lower(SEALED);
        self.add(form, rust, bytes_of(&value))
    }

    /// Adds the next argument as the bytes of a value. Only their number is checked.
    pub fn push_bytes(&mut self, value: &[u8]) -> &mut Self {
        self.add(ArgumentKind::Value, None, value)
    }

    fn add(&mut self, form: ArgumentKind<'a>, rust: Option<RustType>, value: &[u8]) -> &mut Self {
        let start = self.bytes.len();
        self.bytes.extend(value);
        self.passed.push(Passed { value: start..self.bytes.len(), form, rust });
        self
    }

    /// Declares that the kernel reads memory that is not passed to it directly.
    pub fn reads<T: Pod, const N: usize>(&mut self, view: impl Into<View<'a, T, N>>) -> &mut Self {
        self.declared.push(view.into().lower(SEALED).form);
        self
    }

    /// Declares that the kernel may read and write memory that is not passed to it directly.
    pub fn writes<T: Pod, const N: usize>(
        &mut self,
        view: impl Into<ViewMut<'a, T, N>>,
    ) -> &mut Self {
        self.declared.push(view.into().lower(SEALED).form);
        self
    }
}

/// A pointer among the arguments, as the device sees it.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Pointer {
    pub address: usize,
    pub mutable: bool,
}

impl<'a> Args<'a> {
    /// For work that is no kernel: the pointer, if any, of what is passed and then of what is
    /// declared, and the memory that they name.
    pub(crate) fn resolve(&self, device: &DeviceState) -> Result<(Vec<Option<Pointer>>, Uses<'a>)> {
        let mut uses = Uses::new();
        let forms = self.passed.iter().map(|one| &one.form).chain(&self.declared);
        let pointers = forms.map(|form| match *form {
            ArgumentKind::Value => Ok(None),
            ArgumentKind::TensorMap(_) => {
                refuse!(InvalidArgument, "only a kernel takes a tensor map")
            }
            ArgumentKind::Null => Ok(Some(Pointer { address: 0, mutable: true })),
            ArgumentKind::Pointee(ref memory @ Pointee { mutable, .. }) => {
                Ok(Some(Pointer { address: memory.declare(device, mutable, &mut uses)?, mutable }))
            }
        });
        Ok((pointers.collect::<Result<_>>()?, uses))
    }
}

pub(super) type Uses<'a> = SmallVec<[Use<'a>; 16]>;

impl<'a> Pointee<'a> {
    /// Adds its use, and returns the address that the device sees.
    #[inline]
    pub(super) fn declare(
        &self,
        device: &DeviceState,
        writes: bool,
        uses: &mut Uses<'a>,
    ) -> Result<usize> {
        let Some(region) = self.region.clone() else { return Ok(self.address) };
        let Some(storage) = self.storage else {
            refuse!(Inaccessible, "a kernel cannot reach a host slice; upload it first");
        };
        device.check_reach(storage)?;
        uses.push(Use { storage, region, mode: if writes { Mode::Update } else { Mode::Read } });
        Ok(storage.device_address(self.address))
    }
}

impl fmt::Debug for Args<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let names = self.passed.iter().map(|one| describe(&one.form, one.rust, one.value.len()));
        f.debug_list().entries(names).finish()
    }
}

impl<'a, 'b: 'a> Arguments<'a, Args<'static>> for &Args<'b> {
    fn pack(self, packer: &mut Packer<'a>, _: Sealed) -> Result<()> {
        packer.expect(self.passed.len())?;
        for Passed { value, form, rust } in &self.passed {
            packer.push(form, *rust, &self.bytes[value.clone()])?;
        }
        self.declared.iter().try_for_each(|form| match form {
            ArgumentKind::Pointee(memory) => packer.declare(memory, memory.mutable).map(drop),
            _ => Ok(()),
        })
    }
}

impl<'a, 'b: 'a> Arguments<'a, Args<'static>> for &mut Args<'b> {
    fn pack(self, packer: &mut Packer<'a>, _: Sealed) -> Result<()> {
        (&*self).pack(packer, SEALED)
    }
}

impl<'a, 'b: 'a> Arguments<'a, Args<'static>> for Args<'b> {
    fn pack(self, packer: &mut Packer<'a>, _: Sealed) -> Result<()> {
        (&self).pack(packer, SEALED)
    }
}

const INLINE_ARGUMENT_BYTES: usize = 512;

/// Checks arguments one by one, and collects their bytes and the memory that they name.
pub struct Packer<'a> {
    kernel: &'a Kernel,
    next: usize,
    pub(super) bytes: SmallVec<[u8; INLINE_ARGUMENT_BYTES]>,
    pub(super) uses: Uses<'a>,
}

impl<'a> Packer<'a> {
    #[inline]
    pub(super) fn new(kernel: &'a Kernel) -> Self {
        Self { kernel, next: 0, bytes: SmallVec::new(), uses: SmallVec::new() }
    }

    #[inline]
    fn check_count(&self, given: usize) -> Result<()> {
        if given == self.kernel.parameters().len() { Ok(()) } else { Err(self.miscount(given)) }
    }

    #[cold]
    fn miscount(&self, given: usize) -> Error {
        let (kernel, expected) = (self.kernel, self.kernel.parameters().len());
        let message = format!("{kernel} takes {expected} arguments, and was given {given}");
        Error::new(ErrorKind::ArgumentMismatch, message)
            .with_figures(Figures::Counts { given, expected })
    }

    #[inline]
    pub(crate) fn expect(&mut self, given: usize) -> Result<()> {
        self.check_count(given)?;
        let kernel = self.kernel;
        // `resize` goes a byte at a time.
        match [0; INLINE_ARGUMENT_BYTES].get(..kernel.0.argument_bytes) {
            Some([]) => {}
            Some(zeros) => self.bytes.extend_from_slice(zeros),
            None => self.bytes.resize(kernel.0.argument_bytes, 0),
        }
        Ok(())
    }

    /// Refuses a list that has left a parameter without its argument.
    #[inline]
    pub(crate) fn check_complete(&self) -> Result<()> {
        self.check_count(self.next)
    }

    /// The one that the next argument is for.
    #[inline(always)]
    pub(crate) fn parameter(&self) -> Result<&'a Parameter> {
        self.kernel.parameters().get(self.next).ok_or_else(|| self.miscount(self.next + 1))
    }

    #[inline(always)]
    pub(crate) fn push(
        &mut self,
        form: &ArgumentKind<'a>,
        rust: Option<RustType>,
        value: &[u8],
    ) -> Result<()> {
        let parameter = self.parameter()?;
        if let ArgumentKind::TensorMap(memory) = form {
            return self.push_tensor_map(memory, value);
        }
        let accepts = |rust: RustType, in_memory| rust.fits(parameter.element, in_memory);
        let fits = match (form, parameter.passing) {
            _ if let Some(slot) = Slot::of(parameter) => match form {
                ArgumentKind::Value => slot.takes_value(rust, value.len()),
                _ => slot.takes_pointer(),
            },
            (ArgumentKind::Value, passing) => match rust {
                Some(rust) => passing == Passing::Value && accepts(rust, false),
                None => value.len() == parameter.bytes(),
            },
            (_, Passing::Value) => false,
            (ArgumentKind::Pointee(Pointee { mutable: false, .. }), Passing::MutPointer) => false,
            _ => rust.is_none_or(|rust| accepts(rust, true)),
        };
        if !fits {
            let given = describe(form, rust, value.len());
            return Err(self.refusal(ErrorKind::ArgumentMismatch, &format!("was given {given}")));
        }
        let offset = self.kernel.0.offsets[self.next] as usize;
        if let ArgumentKind::Pointee(memory) = form {
            let address =
                self.declare(memory, memory.mutable && parameter.passing != Passing::ConstPointer);
            let address = address.map_err(|error| self.blame(error))?;
            if memory.region.is_some() && address & (parameter.alignment - 1) != 0 {
                let cause = format!("{address:#x} is not a multiple of {}", parameter.alignment);
                let figures = Figures::Multiple { value: address, of: parameter.alignment };
                return Err(self.refusal(ErrorKind::Misaligned, &cause).with_figures(figures));
            }
            self.bytes[offset..][..size_of::<usize>()].copy_from_slice(&address.to_ne_bytes());
        } else {
            self.bytes[offset..][..value.len()].copy_from_slice(value);
        }
        self.next += 1;
        Ok(())
    }

    fn push_tensor_map(&mut self, memory: &Pointee<'a>, encoded: &[u8]) -> Result<()> {
        if self.parameter()?.bytes() != encoded.len() {
            return Err(self.refusal(ErrorKind::ArgumentMismatch, "was given a tensor map"));
        }
        let declared = self.declare(memory, memory.mutable);
        declared.map_err(|error| self.blame(error))?;
        let offset = self.kernel.0.offsets[self.next] as usize;
        self.bytes[offset..][..encoded.len()].copy_from_slice(encoded);
        self.next += 1;
        Ok(())
    }

    /// Returns the address that the kernel sees.
    #[inline]
    pub(crate) fn declare(&mut self, memory: &Pointee<'a>, writes: bool) -> Result<usize> {
        memory.declare(self.kernel.0.unit.storage.device, writes, &mut self.uses)
    }

    #[cold]
    pub(crate) fn refusal(&self, kind: ErrorKind, cause: &str) -> Error {
        self.blame(Error::new(kind, cause))
    }

    /// Makes an error that of the next argument.
    #[cold]
    fn blame(&self, error: Error) -> Error {
        let (name, index) = (self.kernel.name(), self.next);
        let parameter = match self.parameter() {
            Ok(parameter) => parameter,
            Err(one_too_many) => return one_too_many,
        };
        let size = match parameter.element {
            super::Type::Struct(bytes) if Slot::of(parameter).is_none() => {
                format!(" (a struct of {bytes} bytes)")
            }
            _ => String::new(),
        };
        let reword =
            |cause: &str| format!("argument {index} of {name} is {parameter}{size}, but {cause}");
        error.reworded(reword).with_index(index)
    }
}

#[cold]
fn describe(form: &ArgumentKind<'_>, rust: Option<RustType>, value_bytes: usize) -> String {
    let name = match rust {
        Some(RustType { scalar: None, bytes, name }) => format!("{} ({bytes} bytes)", name()),
        Some(RustType { name, .. }) => name().to_owned(),
        None if matches!(form, ArgumentKind::Value) => format!("{value_bytes} bytes"),
        None => "any type".to_owned(),
    };
    match form {
        ArgumentKind::Value => name,
        ArgumentKind::Null => "a null pointer".to_owned(),
        ArgumentKind::TensorMap(_) => "a tensor map".to_owned(),
        ArgumentKind::Pointee(Pointee { mutable: true, .. }) => format!("a mutable view of {name}"),
        ArgumentKind::Pointee(_) => format!("a read-only view of {name}"),
    }
}
