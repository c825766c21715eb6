//! Runs a launch, and judges each of its accesses to memory.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::ffi::{CStr, c_char};
use std::ops::Range;
use std::sync::Arc;

use offhand_core::driver::Declared;
use offhand_core::layout::Region;
use offhand_core::{Error, Result};
use parking_lot::Mutex;

use super::image::{Image, Role, Variable};
use super::report::Scene;
use super::shuffle::Shuffle;
use super::{POISON, say};
use crate::kernel::{self, Call, Context, Director, Event, Failure, Launch};

/// How the compilers describe an access whose alignment they test.
#[repr(C)]
struct Site {
    file: *const c_char,
    line: u32,
    column: u32,
    type_description: usize,
    alignment_log2: u8,
}

/// The size of each block that kernels have from `malloc`, by address. Blocks outlive launches.
static HEAP: Mutex<BTreeMap<usize, usize>> = Mutex::new(BTreeMap::new());

thread_local!(static CURRENT: Cell<*const Watch<'static>> = const { Cell::new(std::ptr::null()) });

/// A launch, with all that is needed to check it. It can be run again.
pub struct CheckedLaunch {
    pub(super) launch: Launch,
    pub(super) declared: Declared,
    pub(super) image: Arc<Image>,
    pub(super) argument_bytes: usize,
    pub(super) offsets: Vec<u32>,
    pub(super) shared_bytes: usize,
    pub(super) blocks: u64,
    pub(super) shuffle: Mutex<Shuffle>,
    pub(super) seed: u64,
    pub(super) is_loud: bool,
}

impl CheckedLaunch {
    /// Runs the grid on the calling thread, up to the first fault.
    pub fn run(&self) -> Result<()> {
        let mut shuffle = self.shuffle.lock().branch(0);
        let watch = Watch::new(self);
        let blocks = shuffle.order(self.blocks).inspect(|_| watch.poison_shared_memory());
        CURRENT.set(std::ptr::from_ref(&watch).cast());
        let result = self.launch.run_directed(blocks, Director { call: enter, shuffle });
        CURRENT.set(std::ptr::null());
        result.map_err(|error| {
            let cause = watch.verdict.take().unwrap_or_else(|| error.message().to_owned());
            let message = format!("{}: {cause} (seed {})", self.declared.kernel, self.seed);
            if self.is_loud {
                say(&message);
            }
            Error::new(error.kind(), message)
        })
    }
}

/// Bytes that may be read, and perhaps written.
#[derive(Clone, Copy, Default)]
struct Grant {
    start: usize,
    end: usize,
    writable: bool,
}

impl Grant {
    fn new(span: &Range<usize>, writable: bool) -> Self {
        Self { start: span.start, end: span.end, writable }
    }
}

struct Watch<'a> {
    launch: &'a CheckedLaunch,
    call: Call,
    variables: Vec<Variable>,
    grants: Vec<Grant>,
    /// What allowed the latest accesses. A kernel goes back to the same few again and again.
    recent: [Cell<Grant>; 8],
    oldest: Cell<usize>,
    context: Cell<*mut Context>,
    /// For each thread of the block, the end of the stack that holds its locals.
    stack_ends: Vec<Cell<usize>>,
    verdict: RefCell<Option<String>>,
}

impl<'a> Watch<'a> {
    fn new(launch: &'a CheckedLaunch) -> Self {
        let variables = launch.image.variables(launch.shared_bytes);
        let constants = launch.image.readable.iter().map(|span| Grant::new(span, false));
        let grants = variables.iter().map(|variable| Grant::new(&variable.span, true));
        Self {
            launch,
            call: launch.launch.call(),
            grants: grants.chain(constants).collect(),
            variables,
            recent: Default::default(),
            oldest: Cell::new(0),
            context: Cell::new(std::ptr::null_mut()),
            stack_ends: vec![Cell::new(0); crate::kernel::LIMITS.threads_per_block as usize],
            verdict: RefCell::new(None),
        }
    }

    fn poison_shared_memory(&self) {
        for Variable { role, span, .. } in &self.variables {
            // An `extern __shared__` array is a reference, which looks like any shared variable.
            // With its guard cleared, it is bound again before its next use.
            let byte = match role {
                Role::Shared | Role::DynamicShared => POISON,
                Role::Guard => 0,
                Role::Global | Role::Private => continue,
            };
            // SAFETY: it is this thread's own copy of the variable, and no block is running.
            unsafe { std::ptr::write_bytes(span.start as *mut u8, byte, span.len()) };
        }
    }

    fn context(&self) -> &Context {
        // SAFETY: hooks run only inside `enter`, whose context stands still until the thread waits.
        unsafe { &*self.context.get() }
    }

    fn stack_end(&self) -> &Cell<usize> {
        let Context { thread: [x, y, z], block_dim: [width, height, _], .. } = *self.context();
        &self.stack_ends[((z * height + y) * width + x) as usize]
    }

    #[inline]
    fn allows(&self, address: usize, bytes: usize, writes: bool) -> bool {
        let Some(end) = address.checked_add(bytes) else { return false };
        // A plain loop: in a debug build this is still the cost of every access.
        let mut index = 0;
        while index < self.recent.len() {
            let grant = self.recent[index].get();
            if grant.start <= address && end <= grant.end && (grant.writable || !writes) {
                return true;
            }
            index += 1;
        }
        let is_local = (&raw const end).addr() <= address && end <= self.stack_end().get();
        is_local || self.allows_in_parts(address..end, writes)
    }

    /// One access may span two views, or two rows, that adjoin.
    fn allows_in_parts(&self, mut rest: Range<usize>, writes: bool) -> bool {
        while !rest.is_empty() {
            let Some(grant) = self.grant_for(rest.start, writes) else { return false };
            rest.start = grant.end;
        }
        true
    }

    fn grant_for(&self, address: usize, writes: bool) -> Option<Grant> {
        let fits = |grant: &Grant| {
            (grant.start..grant.end).contains(&address) && (grant.writable || !writes)
        };
        let views = self.launch.declared.views.iter();
        let rows = views.filter_map(|v| Some(Grant::new(&row_at(&v.region, address)?, v.writable)));
        let context = self.context();
        let schedulers = [
            (self.context.get().addr(), size_of::<Context>()),
            (context.arguments.addr(), self.launch.argument_bytes),
            (context.offsets.addr(), size_of_val(&*self.launch.offsets)),
            (context.lanes.addr(), size_of::<[u64; 32]>()),
        ];
        let schedulers = schedulers.map(|(start, bytes)| Grant::new(&(start..start + bytes), true));
        let Some(grant) = rows.chain(self.grants.iter().copied()).chain(schedulers).find(fits)
        else {
            // It is not remembered, since another launch may free it.
            let heap = HEAP.lock();
            let (&start, &bytes) = heap.range(..=address).next_back()?;
            return Some(Grant::new(&(start..start + bytes), true)).filter(fits);
        };
        self.recent[self.oldest.replace((self.oldest.get() + 1) % self.recent.len())].set(grant);
        Some(grant)
    }

    fn scene(&self) -> Scene<'_> {
        let context = self.context();
        // SAFETY: the launch owns that many bytes of arguments.
        let bytes =
            unsafe { std::slice::from_raw_parts(context.arguments, self.launch.argument_bytes) };
        let pointer = |&at: &u32| Some(usize::from_ne_bytes(*bytes[at as usize..].first_chunk()?));
        Scene {
            views: &self.launch.declared.views,
            variables: &self.variables,
            arguments: self.launch.offsets.iter().map(pointer).collect(),
        }
    }

    /// What is wrong, if anything.
    ///
    /// # Safety
    /// The arguments are those of a hook.
    #[inline]
    unsafe fn judge(&self, address: usize, detail: usize, event: Event) -> Option<String> {
        match event {
            Event::Read | Event::Write => {
                let writes = event == Event::Write;
                (!self.allows(address, detail, writes))
                    .then(|| self.scene().refusal(address, detail, writes))
            }
            Event::Misaligned => {
                // SAFETY: this hook passes on the compiler's description, which names a file.
                let (site, file) = unsafe {
                    let site = &*(detail as *const Site);
                    (site, CStr::from_ptr(site.file).to_string_lossy())
                };
                // A GPU keeps locals in registers, where alignment means nothing.
                let place = self.scene().inside(address)?;
                let (line, alignment) = (site.line, 1 << site.alignment_log2);
                Some(format!(
                    "makes an access at {file}:{line} that must be aligned to {alignment} bytes, \
                     at {place}"
                ))
            }
            Event::Step => {
                // SAFETY: the caller's promise.
                unsafe { kernel::step(address, detail, event) };
                None
            }
            Event::Allocated => {
                // SAFETY: the block is new, and of this size.
                unsafe { std::ptr::write_bytes(address as *mut u8, POISON, detail) };
                HEAP.lock().insert(address, detail);
                None
            }
            Event::Freed => (HEAP.lock().remove(&address).is_none())
                .then(|| format!("frees {address:#x}, which is not a live block from malloc")),
        }
    }
}

/// The run of adjoining bytes of a region that holds an address.
pub(super) fn row_at(region: &Region, address: usize) -> Option<Range<usize>> {
    let mut rest = region.span.contains(&address).then(|| address - region.span.start)?;
    let mut row_bytes = region.span.len();
    for step in &region.steps {
        rest -= (rest / step.pitch_bytes).min(step.count - 1) * step.pitch_bytes;
        row_bytes -= (step.count - 1) * step.pitch_bytes;
    }
    match rest < row_bytes {
        true => Some(address - rest..address - rest + row_bytes),
        // Dimensions that interleave defeat the division.
        false => {
            region.overlaps(&Region::dense(address..address + 1)).then(|| address..address + 1)
        }
    }
}

/// Starts one thread of a kernel.
unsafe extern "C" fn enter(context: *mut Context) {
    // SAFETY: `run` sets the watch before any thread starts, and the caller's promise.
    unsafe {
        let watch = &*CURRENT.get();
        watch.context.set(context);
        let mark = 0u8;
        watch.stack_end().set(std::hint::black_box(&raw const mark).addr());
        (watch.call)(context);
    }
}

/// What every hook calls. It does not return from a fault.
pub(super) unsafe extern "C" fn notify(address: usize, detail: usize, event: Event) {
    // SAFETY: a watch outlives the threads that it watches, and `hooks.h` passes what `judge` needs.
    unsafe {
        let Some(watch) = CURRENT.get().as_ref() else { return };
        match watch.judge(address, detail, event) {
            None => return,
            Some(fault) => {
                let Context { block, thread, .. } = *watch.context();
                watch.verdict.replace(Some(format!("block {block:?}, thread {thread:?} {fault}")));
                drop(fault);
            }
        }
        // The stack is abandoned, so nothing on it may own memory by now.
        (watch.context().fail)(watch.context.get(), Failure::Trap, c"".as_ptr(), c"".as_ptr(), 0);
    }
}
