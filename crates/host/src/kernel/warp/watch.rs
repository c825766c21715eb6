//! Runs a checked kernel, and passes its probes on to a monitor.
#![allow(unsafe_code)]

use std::sync::atomic::AtomicU64;

use offhand_core::layout::Region;
use offhand_core::{Result, refuse};
use offhand_warp::abi::{Answer, Context, Slots};
use offhand_warp::checking::{Block, Finding, Grant, Monitor, Outline, Sites};
use parking_lot::Mutex;

use super::service::Core;
use crate::check::{HEAP, poison};
use crate::kernel::launch::{Code, Grid, Halt, Launch};

/// What the cores of a checked launch share.
pub struct Watch<'a> {
    monitor: Monitor<'a>,
    shared_bytes: usize,
    spare: Mutex<Vec<Watcher>>,
    /// An address that was given to `free`, and is no block.
    bad_free: Mutex<Option<u64>>,
}

/// Follows the blocks of one turn.
pub struct Watcher {
    watch: &'static Watch<'static>,
    block: Block,
    index: Option<u64>,
}

impl Launch {
    /// The probes of its kernel, if that is checked in the warp form.
    pub(crate) fn sites(&self) -> Option<&'static Sites> {
        let Code::Warp(code) = self.code else { return None };
        code.sites.as_ref()
    }

    /// Runs a kernel that has [`sites`](Self::sites). It may fail apart from what it finds.
    pub(crate) fn run_watched(&self, grants: Vec<Grant<'_>>) -> (Vec<Finding>, Result<()>) {
        let (Code::Warp(code), Some(sites)) = (self.code, self.sites()) else {
            unreachable!("the kernel is checked")
        };
        let (grid, workspace) = (&self.grid, AtomicU64::default());
        let start = workspace.as_ptr().addr();
        let (region, mut grants) = (Region::dense(start..start + size_of_val(&workspace)), grants);
        grants.push(Grant { region: &region, is_writable: true, buffer: None });
        let outline = Outline {
            threads: grid.block.iter().product(),
            dynamic_bytes: grid.shared_bytes,
            variables: code.variables,
            arguments: &grid.arguments,
            offsets: &grid.offsets,
            grants,
        };
        let watch = Watch {
            monitor: Monitor::new(sites, &HEAP, outline),
            shared_bytes: code.dynamic_offset + grid.shared_bytes as usize,
            spare: Mutex::default(),
            bad_free: Mutex::default(),
        };
        // SAFETY: nothing that has the reference outlives the run.
        let lasting = unsafe { &*std::ptr::from_ref(&watch).cast::<Watch<'static>>() };
        let result = Self { grid: Grid { watch: Some(lasting), ..grid.clone() }, ..*self }
            .run_with(&workspace);
        let freed = || match *watch.bad_free.lock() {
            Some(address) => refuse!(
                KernelFailed,
                "a thread frees {address:#x}, which is not a live block from malloc"
            ),
            None => Ok(()),
        };
        (watch.monitor.take_findings(), freed().and(result.or_else(Halt::failure)))
    }
}

impl Watch<'static> {
    pub(super) fn watcher(&'static self) -> Box<Watcher> {
        let spare = self.spare.lock().pop();
        let new = || Watcher { watch: self, block: Block::new(&self.monitor), index: None };
        Box::new(spare.unwrap_or_else(new))
    }
}

impl Watcher {
    /// Has a core's call of the kernel come to this.
    pub(super) fn attach(&mut self, core: &mut Core) {
        let (arguments, offsets) = self.watch.monitor.arguments();
        (core.context.arguments, core.context.offsets) = (arguments.as_ptr(), offsets.as_ptr());
        core.context.written = self.block.written();
        core.watcher = self;
    }

    fn finish_block(&mut self) {
        if self.index.take().is_some() {
            self.block.finish(&self.watch.monitor);
        }
    }

    /// Says whether the launch should go on.
    #[cold]
    unsafe fn start_block(&mut self, context: &Context) -> bool {
        self.finish_block();
        self.index = Some(context.next_block);
        self.block.start(&self.watch.monitor, context.next_block as u32, context.shared.addr());
        // SAFETY: the block has that much shared memory, and has not touched it yet.
        unsafe { poison(context.shared, self.watch.shared_bytes) };
        !self.watch.monitor.has_enough()
    }

    /// The turn's blocks have ended.
    pub(super) fn end(mut self) {
        self.finish_block();
        self.watch.spare.lock().push(self);
    }

    /// The running block's threads wait for each other.
    pub(super) fn stick(&mut self, why: &str) {
        self.block.stick(&self.watch.monitor, why);
    }

    /// Why the monitor has stopped the kernel, unless that is what it has found.
    pub(super) fn excuse(&self) -> Option<&'static str> {
        self.block
            .is_out_of_time()
            .then_some("a block waits over 4 billion times, which is more than can be checked")
    }

    /// Says whether it is a block of the heap.
    pub(super) fn free(&self, address: u64) -> bool {
        let is_block = address == 0 || HEAP.remove(address as usize);
        if !is_block {
            self.watch.bad_free.lock().get_or_insert(address);
        }
        is_block
    }
}

pub(super) unsafe extern "C" fn probe(
    context: *mut Context,
    site: u32,
    warp: u32,
    lanes: u32,
    varying: u32,
    slots: &mut Slots,
) -> Answer {
    // SAFETY: only a checked kernel calls this, with the pointer that it was called with, and it
    // runs only with a watcher. The warp form runs only where the monitor's instructions exist.
    unsafe {
        let watcher = &mut *(*context.cast::<Core>()).watcher;
        if watcher.index != Some((*context).next_block) && !watcher.start_block(&*context) {
            return Answer::STOP;
        }
        let answer =
            watcher.block.probe(&watcher.watch.monitor, (site, warp), (lanes, varying), slots);
        (*context).written = watcher.block.written();
        answer
    }
}
