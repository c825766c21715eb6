//! Launches, with the checks and the ordering of those from Rust.

use std::ffi::{c_int, c_void};

use offhand::untyped::{AnyArguments, AnyPacker, AnyView};
use offhand::{Error, Launch, Result};
use offhand_core::refuse;

use crate::boundary::{call, list, required};
use crate::handles::Holds;
use crate::view::data_type;
use crate::{offhand_kernel, offhand_stream, offhand_type, offhand_view};

/// What an offhand_argument is.
#[repr(C)]
pub enum offhand_argument_kind {
    /// `*value`, of `type`, for a parameter that is passed by value.
    OFFHAND_ARGUMENT_VALUE = 1,
    /// The first element of `view`, or a null pointer if `view` is NULL. The kernel reads the view,
    /// and may write it unless the parameter points to const.
    OFFHAND_ARGUMENT_VIEW = 2,
    /// Not passed: the kernel reads `view` through a pointer that it finds elsewhere.
    OFFHAND_ARGUMENT_READS = 3,
    /// Not passed: the kernel may read and write `view` in that way.
    OFFHAND_ARGUMENT_WRITES = 4,
}

const VALUE: c_int = offhand_argument_kind::OFFHAND_ARGUMENT_VALUE as c_int;
const VIEW: c_int = offhand_argument_kind::OFFHAND_ARGUMENT_VIEW as c_int;
const READS: c_int = offhand_argument_kind::OFFHAND_ARGUMENT_READS as c_int;
const WRITES: c_int = offhand_argument_kind::OFFHAND_ARGUMENT_WRITES as c_int;

/// One argument of a kernel. OFFHAND_VALUE, OFFHAND_VIEW, OFFHAND_READS and OFFHAND_WRITES
/// initialise it. What it points to is needed only during the call.
#[repr(C)]
pub struct offhand_argument {
    /// An offhand_argument_kind.
    pub kind: c_int,
    /// The type of `*value`.
    pub r#type: offhand_type,
    /// For OFFHAND_ARGUMENT_VALUE.
    pub value: *const c_void,
    /// For the other kinds.
    pub view: *const offhand_view,
}

impl offhand_argument {
    /// The handle that it names, or 0.
    #[inline(always)]
    unsafe fn buffer(&self) -> usize {
        match self.kind {
            // SAFETY: for these kinds it is null or a view.
            VIEW..=WRITES => unsafe { self.view.as_ref() }.map_or(0, |view| view.buffer.addr()),
            _ => 0,
        }
    }

    /// The view of an OFFHAND_READS or an OFFHAND_WRITES, and whether it is written.
    pub(crate) unsafe fn declared<'a>(&self, holds: &'a Holds) -> Result<(AnyView<'a>, bool)> {
        if !matches!(self.kind, READS | WRITES) {
            refuse!(InvalidArgument, "{} is not a kind of argument that can be here", self.kind);
        }
        // SAFETY: for these kinds it is null or a true view.
        Ok((unsafe { required(self.view, "view")?.resolve(holds) }?, self.kind == WRITES))
    }

    #[inline(always)]
    unsafe fn pack<'a>(
        &self,
        index: usize,
        holds: &'a Holds,
        packer: &mut AnyPacker<'_, 'a>,
    ) -> Result<()> {
        let blame = |error| blame(index, &error);
        // SAFETY: the pointer for its kind is null or true.
        unsafe {
            match self.kind {
                VALUE => {
                    let data_type = data_type(self.r#type);
                    let value = data_type.bytes().and_then(|n| list(self.value.cast(), n, "value"));
                    packer.value(data_type, value.map_err(blame)?)
                }
                VIEW if self.view.is_null() => packer.null(),
                VIEW => match (*self.view).resolve(holds) {
                    Ok(ref view) => packer.view(view),
                    Err(error) => Err(blame(error)),
                },
                _ => (self.declared(holds))
                    .and_then(|(view, writes)| packer.declare(&view, writes))
                    .map_err(blame),
            }
        }
    }
}

/// The shape of a launch. A size of 0 launches nothing.
#[repr(C)]
pub struct offhand_geometry {
    /// 1, 2 or 3: how many entries of `grid` and `block` count.
    pub dimensions: usize,
    /// Blocks along x, y and z.
    pub grid: [usize; 3],
    /// Threads of a block along x, y and z.
    pub block: [usize; 3],
    /// The `extern __shared__` memory of each block.
    pub shared_bytes: usize,
}

impl offhand_geometry {
    #[inline(always)]
    fn launch(&self) -> Result<Launch> {
        let &Self { dimensions, ref grid, ref block, shared_bytes } = self;
        if !(1..=3).contains(&dimensions) {
            refuse!(InvalidLaunch, "the geometry has {dimensions} dimensions, not 1, 2 or 3");
        }
        let xyz = |all: &[usize; 3]| [0, 1, 2].map(|at| if at < dimensions { all[at] } else { 1 });
        Ok(Launch::new(xyz(grid), xyz(block)).shared_bytes(shared_bytes))
    }
}

#[inline]
unsafe fn launch<'a>(
    holds: &'a Holds,
    (stream, kernel): (offhand_stream, offhand_kernel),
    launch: Launch,
    arguments: &[offhand_argument],
) -> Result<()> {
    // SAFETY: the arguments are true.
    let buffers = arguments.iter().map(|it| unsafe { it.buffer() }).filter(|&bits| bits != 0);
    holds.announce([stream.addr(), kernel.addr()].into_iter().chain(buffers));
    let passed = arguments.iter().filter(|it| !matches!(it.kind, READS | WRITES)).count();
    let pack = |mut packer: AnyPacker<'_, 'a>| {
        for (index, argument) in arguments.iter().enumerate() {
            // SAFETY: the arguments are true.
            unsafe { argument.pack(index, holds, &mut packer) }?;
        }
        Ok(())
    };
    // SAFETY: C vouches for its kernel.
    unsafe { holds.get(stream)?.launch(holds.get(kernel)?, launch, AnyArguments(passed, pack)) }
}

#[cold]
pub(crate) fn blame(index: usize, error: &Error) -> Error {
    error.clone().about("argument", index)
}

/// Queues a kernel, after checking the number and the types of the arguments against its parameters,
/// and the geometry against the limits. It is ordered against all other uses of its views.
///
/// The kernel must touch no memory but those views.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn offhand_launch(
    stream: offhand_stream,
    kernel: offhand_kernel,
    geometry: *const offhand_geometry,
    arguments: *const offhand_argument,
    count: usize,
) -> c_int {
    // SAFETY: each is null, or what the comment says.
    call("offhand_launch", |holds| unsafe {
        let shape = required(geometry, "geometry")?.launch()?;
        launch(holds, (stream, kernel), shape, list(arguments, count, "arguments")?)
    })
}

/// offhand_launch with all the blocks running at once, as `grid.sync()` needs. The grid may have at
/// most offhand_kernel_resident_blocks.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn offhand_launch_cooperative(
    stream: offhand_stream,
    kernel: offhand_kernel,
    geometry: *const offhand_geometry,
    arguments: *const offhand_argument,
    count: usize,
) -> c_int {
    // SAFETY: each is null, or what the comment says.
    call("offhand_launch_cooperative", |holds| unsafe {
        let shape = required(geometry, "geometry")?.launch()?.cooperative();
        launch(holds, (stream, kernel), shape, list(arguments, count, "arguments")?)
    })
}

/// offhand_launch of at least this many threads along x, in blocks that suit the kernel. The kernel
/// must ignore the threads past the end.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn offhand_launch_over(
    stream: offhand_stream,
    kernel: offhand_kernel,
    threads: usize,
    arguments: *const offhand_argument,
    count: usize,
) -> c_int {
    // SAFETY: it is null or has `count` true arguments.
    call("offhand_launch_over", |holds| unsafe {
        launch(holds, (stream, kernel), Launch::over(threads), list(arguments, count, "arguments")?)
    })
}
