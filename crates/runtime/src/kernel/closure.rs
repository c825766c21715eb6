//! Kernels for the host that are written in Rust.
#![allow(unsafe_code)]

use std::any::type_name;
use std::ops::Range;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};

use bytemuck::Pod;
use offhand_compile::parameter::RustType;
use offhand_core::ErrorKind;

use super::geometry::Geometry;
use super::{Parameter, Passing};
use crate::memory::Use;
use crate::process::run_as_task;
use crate::sealed::{SEALED, Sealed};
use crate::stream::Submitter;
use crate::{Result, cpu};

/// The block that one call of a host closure stands for. Triples are `[x, y, z]`.
///
/// A loop over its threads is the code between two barriers, and local variables are its shared
/// memory.
///
/// ```
/// # use offhand_host::ThreadBlock;
/// let block = ThreadBlock { index: [2, 0, 0], size: [64, 1, 1], grid: [4, 1, 1] };
/// assert_eq!(block.threads(0), 128..192);
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ThreadBlock {
    /// `blockIdx`.
    pub index: [u32; 3],
    /// `blockDim`.
    pub size: [u32; 3],
    /// `gridDim`.
    pub grid: [u32; 3],
}

impl ThreadBlock {
    /// Its threads' places in the grid along an axis: `blockIdx * blockDim + threadIdx`.
    #[inline]
    pub fn threads(&self, axis: usize) -> Range<usize> {
        let (index, size) = (self.index[axis] as usize, self.size[axis] as usize);
        index * size..(index + 1) * size
    }
}

/// What a host closure can take: a `Pod` value, `bool`, `*const T` or `*mut T`.
///
/// `Kind` only keeps the implementations apart, and is always inferred.
pub trait HostParameter<Kind>: Copy + 'static {
    /// What a launch checks its argument against. Sealed.
    fn describe(_: Sealed) -> Parameter;
    /// Takes it from the start of some bytes. Sealed.
    fn read(bytes: &[u8], _: Sealed) -> Self;
}

fn parameter<Whole, T: 'static>(passing: Passing) -> Parameter {
    RustType::parameter::<T>(type_name::<Whole>(), passing)
}

macro_rules! parameters {
    ($([$($generics:tt)*] $type:ty, $kind:ty: $element:ty, $passing:ident, |$bytes:ident| $read:expr;)*) => {$(
        impl<$($generics)*> HostParameter<$kind> for $type {
            fn describe(_: Sealed) -> Parameter {
                parameter::<Self, $element>(Passing::$passing)
            }

            #[inline]
            fn read($bytes: &[u8], _: Sealed) -> Self {
                $read
            }
        }
    )*};
}

parameters! {
    [T: Pod] T, (): T, Value, |bytes| bytemuck::pod_read_unaligned(&bytes[..size_of::<T>()]);
    [] bool, bool: bool, Value, |bytes| bytes[0] != 0;
    [T: 'static] *const T, usize: T, ConstPointer, |bytes| <usize as HostParameter<()>>::read(bytes, SEALED) as _;
    [T: 'static] *mut T, usize: T, MutPointer, |bytes| <usize as HostParameter<()>>::read(bytes, SEALED) as _;
}

/// A closure that takes a [`ThreadBlock`] and then up to 16 [`HostParameter`]s.
///
/// `Kinds` only keeps the implementations apart, and is always inferred.
pub trait HostKernel<Kinds>: Send + Sync + 'static {
    /// What a launch checks its arguments against. Sealed.
    fn parameters(_: Sealed) -> Vec<Parameter>;
    /// Runs one block. Sealed.
    fn run(&self, block: ThreadBlock, arguments: &[u8], offsets: &[u32], _: Sealed);
}

macro_rules! closures {
    () => {
        closures!(@one);
    };
    ($first:ident $first_kind:ident $($name:ident $kind:ident)*) => {
        closures!(@one $first $first_kind $($name $kind)*);
        closures!($($name $kind)*);
    };
    (@one $($name:ident $kind:ident)*) => {
        impl<F, $($kind, $name: HostParameter<$kind>),*> HostKernel<($(($name, $kind),)*)> for F
        where
            F: Fn(ThreadBlock, $($name),*) + Send + Sync + 'static,
        {
            fn parameters(_: Sealed) -> Vec<Parameter> {
                vec![$($name::describe(SEALED)),*]
            }

            #[inline]
            #[allow(non_snake_case, unused_variables, reason = "each offset is named for its type")]
            fn run(&self, block: ThreadBlock, arguments: &[u8], offsets: &[u32], _: Sealed) {
                let &[$($name),*] = offsets else { unreachable!("the count was checked") };
                self(block, $($name::read(&arguments[$name as usize..], SEALED)),*);
            }
        }
    };
}

closures!(
    A0 K0 A1 K1 A2 K2 A3 K3 A4 K4 A5 K5 A6 K6 A7 K7 A8 K8 A9 K9 A10 K10 A11 K11 A12 K12 A13 K13
    A14 K14 A15 K15
);

type Body = dyn Fn(ThreadBlock, &[u8], &[u32]) + Send + Sync;

/// A [`HostKernel`] with its type erased.
#[derive(Clone)]
pub(super) struct Closure(Arc<Body>);

impl Closure {
    pub fn new<Kinds>(kernel: impl HostKernel<Kinds>) -> Self {
        Self(Arc::new(move |block, arguments, offsets| {
            kernel.run(block, arguments, offsets, SEALED)
        }))
    }

    /// Queues a run of the whole grid.
    pub fn launch(
        &self,
        stream: Submitter<'_>,
        geometry: Geometry,
        (arguments, offsets): (&[u8], &[u32]),
        uses: &[Use<'_>],
    ) -> Result<()> {
        let (closure, arguments, offsets) = (self.clone(), arguments.to_vec(), offsets.to_vec());
        let run = Box::new(move || closure.run(&geometry, &arguments, &offsets));
        // SAFETY: `run` catches panics, and running as a task keeps it from the driver.
        stream
            .submit(uses, |feed| unsafe {
                feed.driver.launch_closure(feed.stream(), run, feed.ticket)
            })
            .map(drop)
    }

    /// Hands out blocks to the cores in chunks that shrink. None starts after a panic.
    fn run(&self, geometry: &Geometry, arguments: &[u8], offsets: &[u32]) -> Result<()> {
        let Geometry { grid, block: size, .. } = *geometry;
        let [columns, rows, layers] = grid.map(u64::from);
        let (blocks, cores) = (columns * rows * layers, cpu::cores() as u64);
        let (next, panic) = (AtomicU64::new(0), OnceLock::new());
        let chunk_end = |start: u64| start + (blocks - start).div_ceil(4 * cores);
        let claim = |start| (start < blocks).then(|| chunk_end(start));
        cpu::share(cores.min(blocks) as usize - 1, &|| {
            let outcome = run_as_task(ErrorKind::KernelFailed, || {
                while let Ok(start) = next.fetch_update(Relaxed, Relaxed, claim) {
                    for at in start..chunk_end(start) {
                        let index = [at % columns, at / columns % rows, at / columns / rows];
                        let block = ThreadBlock { index: index.map(|it| it as u32), size, grid };
                        (self.0)(block, arguments, offsets);
                    }
                }
            });
            if let Err(error) = outcome {
                next.store(blocks, Relaxed);
                _ = panic.set(error);
            }
        });
        panic.into_inner().map_or(Ok(()), Err)
    }
}
