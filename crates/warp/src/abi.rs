//! What a compiled kernel and the code that runs it agree on.
//!
//! The shared object exports the function [`ENTRY`] and the table [`PLAN`], and runs nothing as it
//! loads. It imports only from C's library, its math library and libmvec.

/// The name of the kernel's [`Entry`].
pub const ENTRY: &str = "offhand_kernel";

/// The name of an array of `u32`, for [`Plan::read`](crate::Plan::read). Its first element is its
/// length.
pub const PLAN: &str = "offhand_plan";

/// How much writable memory must lie on each side of [`Context::shared`]. A vector access may touch
/// it for the lanes that are not running.
pub const SLACK_BYTES: usize = 16 << 10;

/// Runs blocks, one after another, on the calling thread.
pub type Entry = unsafe extern "C" fn(*mut Context) -> Status;

/// Why an [`Entry`] returned.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u32)]
pub enum Status {
    /// Every block of the range has ended.
    Done,
    /// The threads of `next_block` wait in a way that [`Plan::advance`](crate::Plan::advance) must
    /// settle. To go on with that block, now or after others, call again with its `next_block`,
    /// `shared` and `state`, and with `is_resuming` set.
    Stalled,
    /// A thread of `next_block` asked for a service that is fatal.
    Failed,
}

/// One core's view of a launch.
#[derive(Debug)]
#[repr(C)]
pub struct Context {
    /// The grid's size.
    pub grid: [u32; 3],
    /// The block's size. A kernel that was compiled for one size must be given that.
    pub block: [u32; 3],
    /// How much shared memory the launch asked for.
    pub dynamic_shared_bytes: u32,
    /// 1 if `next_block` has stalled, and 0 if it is new. The kernel sets it to 0.
    pub is_resuming: u32,
    /// The first block to run, counted along x first. The kernel keeps it at the running block.
    pub next_block: u64,
    /// The block after the last one to run. It is greater than `next_block`.
    pub end_block: u64,
    /// The bytes of the arguments, at any alignment.
    pub arguments: *const u8,
    /// Where each argument starts in those.
    pub offsets: *const u32,
    /// The module's variables.
    pub variables: *mut u8,
    /// The block's shared memory, static and then dynamic, aligned to 1,024 bytes.
    pub shared: *mut u8,
    /// [`Plan::state_bytes`](crate::Plan::state_bytes) of memory, aligned to 1,024 bytes, with
    /// any contents. Most of a large one is never touched.
    pub state: *mut u8,
    /// Serves the thread of a rank in `next_block`. Arguments that a service lacks are 0.
    pub service: unsafe extern "C" fn(*mut Context, Service, rank: u32, &[u64; 4]) -> u64,
    /// For a checked kernel, a bit for each shared variable that is all written.
    pub written: u64,
    /// What a [checked](crate::checking) kernel calls at a site, for some lanes of a warp. It passes
    /// a bit for each slot that has a value for every lane, and not one for all.
    pub probe: unsafe extern "C" fn(
        *mut Context,
        site: u32,
        warp: u32,
        lanes: u32,
        varying: u32,
        &mut Slots,
    ) -> Answer,
}

/// The arguments of a probe, and then its results. Values lie side by side, at their own width.
#[derive(Debug)]
#[repr(C, align(64))]
pub struct Slots(pub [[u8; Slots::BYTES]; 19]);

impl Slots {
    /// The size of one.
    pub const BYTES: usize = 256;
}

/// What a probe is told. The low word has the lanes that must not make the access that follows.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[repr(transparent)]
pub struct Answer(pub u64);

impl Answer {
    /// The slots have results. Without this, all are 0.
    pub const HAS_RESULTS: Self = Self(1 << 32);
    /// The kernel must return [`Status::Failed`].
    pub const STOP: Self = Self(1 << 33);
}

/// What a thread can ask of the host. Pointers are generic addresses.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[repr(u32)]
pub enum Service {
    /// `(format, arguments)`, as CUDA's `vprintf`.
    Print,
    /// `(bytes)`. Gives a pointer that is aligned to 16 bytes, or 0.
    Allocate,
    /// `(pointer)`.
    Free,
    /// Gives a count of nanoseconds that never falls.
    Clock,
    /// `(expression, file, line, function)`. It is fatal.
    Assert,
    /// `(line of the PTX, or 0)`. It is fatal.
    Trap,
    /// The thread's calls went deeper than its stack. It is fatal.
    StackOverflow,
    /// `(address)`. The thread called what is no function, or one of another type. It is fatal.
    BadCall,
    /// Gives the address of two words that all the blocks of a cooperative launch share, and that
    /// start as 0. In any other launch it gives 0.
    GridWorkspace,
}

impl Service {
    /// Whether the kernel returns [`Status::Failed`] straight after it.
    pub fn is_fatal(self) -> bool {
        !matches!(
            self,
            Self::Print | Self::Allocate | Self::Free | Self::Clock | Self::GridWorkspace
        )
    }
}
