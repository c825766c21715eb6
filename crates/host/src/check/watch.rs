//! Runs a launch in the plain form, and judges each of its accesses to memory.

use std::cell::{Cell, RefCell};
use std::ffi::{CStr, c_char};
use std::ops::Range;

use offhand_core::{Report, ReportKind, ReportedEvent, SourceLine};

use super::image::{Image, Role, Variable};
use super::{CheckedLaunch, HEAP, add_to_heap, poison};
use crate::kernel::{self, Call, Context, Director, Event, Failure};

/// How the compilers describe an access whose alignment they test.
#[repr(C)]
struct Site {
    file: *const c_char,
    line: u32,
    column: u32,
    type_description: usize,
    alignment_log2: u8,
}

thread_local!(static CURRENT: Cell<*const Watch<'static>> = const { Cell::new(std::ptr::null()) });

impl CheckedLaunch {
    /// Runs the grid on the calling thread, up to the first fault.
    pub(super) fn run_hooked(&self, image: &Image) -> Option<Report> {
        let mut shuffle = self.shuffle.lock().branch(0);
        let (watch, blocks) = (Watch::new(self, image), self.grid.map(u64::from).iter().product());
        let blocks = shuffle.order(blocks).inspect(|_| watch.poison_shared_memory());
        CURRENT.set(std::ptr::from_ref(&watch).cast());
        let result = self.launch.run_directed(blocks, Director { call: enter, shuffle });
        CURRENT.set(std::ptr::null());
        let error = result.err()?;
        let failure = || Report::new(ReportKind::Failure, &self.declared.kernel, error.message());
        let mut report = watch.verdict.take().unwrap_or_else(failure);
        report.message += &format!(" (seed {})", self.seed);
        Some(report)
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
    verdict: RefCell<Option<Report>>,
}

impl<'a> Watch<'a> {
    fn new(launch: &'a CheckedLaunch, image: &Image) -> Self {
        let variables = image.variables(launch.shared_bytes);
        let constants = image.readable.iter().map(|span| Grant::new(span, false));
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
            let start = span.start as *mut u8;
            // SAFETY: it is this thread's own copy of the variable, and no block is running.
            unsafe {
                match role {
                    Role::Shared | Role::DynamicShared => poison(start, span.len()),
                    Role::Guard => start.write_bytes(0, span.len()),
                    Role::Global | Role::Private => {}
                }
            }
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
        let rows = views.filter_map(|v| Some(Grant::new(&v.region.row_at(address)?, v.writable)));
        let context = self.context();
        let schedulers = [
            (self.context.get().addr(), size_of::<Context>()),
            (context.arguments.addr(), self.launch.arguments.len()),
            (context.offsets.addr(), size_of_val(&*self.launch.offsets)),
            (context.lanes.addr(), size_of::<[u64; 32]>()),
        ];
        let schedulers = schedulers.map(|(start, bytes)| Grant::new(&(start..start + bytes), true));
        let Some(grant) = rows.chain(self.grants.iter().copied()).chain(schedulers).find(fits)
        else {
            // It is not remembered, since another launch may free it.
            return HEAP.span_at(address).map(|span| Grant::new(&span, true));
        };
        self.recent[self.oldest.replace((self.oldest.get() + 1) % self.recent.len())].set(grant);
        Some(grant)
    }

    /// A report on what the running thread does.
    #[cold]
    fn report(
        &self,
        kind: ReportKind,
        fault: &str,
        action: String,
        lines: Vec<SourceLine>,
    ) -> Report {
        let Context { block, thread, .. } = *self.context();
        let message = format!("block {block:?}, thread {thread:?} {fault}");
        let mut report = Report::new(kind, &self.launch.declared.kernel, message);
        report.events.push(ReportedEvent { action, block, thread, lines });
        report
    }

    #[cold]
    fn refuse(&self, address: usize, bytes: usize, writes: bool) -> Report {
        let (verb, plural) =
            (if writes { "writes" } else { "reads" }, if bytes == 1 { "" } else { "s" });
        let (scene, access) =
            (self.launch.scene(&self.variables), format!("{verb} {bytes} byte{plural}"));
        let fault = scene.refusal(&access, address, bytes, writes);
        let mut report = self.report(ReportKind::OutOfBounds, &fault, access, Vec::new());
        report.memory = scene.beside(address).map(|object| object.memory(address, bytes));
        report
    }

    /// What is wrong, if anything.
    ///
    /// # Safety
    /// The arguments are those of a hook.
    #[inline]
    unsafe fn judge(&self, address: usize, detail: usize, event: Event) -> Option<Report> {
        match event {
            Event::Read | Event::Write => {
                let writes = event == Event::Write;
                (!self.allows(address, detail, writes))
                    .then(|| self.refuse(address, detail, writes))
            }
            Event::Misaligned => {
                // SAFETY: this hook passes on the compiler's description, which names a file.
                let (site, file) = unsafe {
                    let site = &*(detail as *const Site);
                    (site, CStr::from_ptr(site.file).to_string_lossy())
                };
                // A GPU keeps locals in registers, where alignment means nothing.
                let scene = self.launch.scene(&self.variables);
                let (object, alignment) = (scene.inside(address)?, 1 << site.alignment_log2);
                let action = format!("makes an access that must be aligned to {alignment} bytes");
                let fault = format!("{action}, at {}", object.place(address, alignment));
                let line = SourceLine {
                    file: file.into(),
                    line: site.line,
                    column: site.column,
                    text: None,
                };
                let mut report = self.report(ReportKind::Misaligned, &fault, action, vec![line]);
                report.memory = Some(object.memory(address, alignment));
                Some(report)
            }
            Event::Step => {
                // SAFETY: the caller's promise.
                unsafe { kernel::step(address, detail, event) };
                None
            }
            Event::Allocated => {
                // SAFETY: the block is new, and of this size.
                unsafe { add_to_heap(address, detail) };
                None
            }
            Event::Freed => (!HEAP.remove(address)).then(|| {
                let action = format!("frees {address:#x}");
                let fault = format!("{action}, which is not a live block from malloc");
                self.report(ReportKind::Failure, &fault, action, Vec::new())
            }),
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
            report => drop(watch.verdict.replace(report)),
        }
        // The stack is abandoned, so nothing on it may own memory by now.
        (watch.context().fail)(watch.context.get(), Failure::Trap, c"".as_ptr(), c"".as_ptr(), 0);
    }
}
