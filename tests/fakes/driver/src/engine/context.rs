//! Contexts, each thread's current one, and peer access.
//!
//! HIP's current device is a stack of one primary context, which starts as that of device 0.

use std::cell::Cell;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicU64, AtomicUsize};
use std::sync::{Arc, OnceLock};

use offhand_fake_protocol::Vendor;
use parking_lot::Mutex;

use super::Call;
use super::code::*;
use super::hang::Lock;
use super::queue::Point;

/// Plain data, so that it still works in a thread's destructors, as a driver's does.
#[derive(Clone, Copy)]
struct Stack {
    handles: [usize; 32],
    depth: usize,
}

thread_local! {
    static STACK: Cell<Stack> = const { Cell::new(Stack { handles: [0; 32], depth: 0 }) };
}

pub struct Context {
    /// An index into the engine's devices.
    pub device: usize,
    /// Unlike a handle, it is never reused.
    pub id: u64,
    retains: AtomicUsize,
    lost: OnceLock<Code>,
    /// A bit for each device whose memory this context has enabled.
    peers: AtomicU32,
    /// Every call in the context needs it, and a free keeps it while it waits for the device.
    pub(super) lock: Lock,
    /// They run one at a time.
    pub(super) host_functions: Lock,
    /// HIP makes each pitched copy wait for the one before, whatever their streams.
    pub(super) last_pitched_copy: Mutex<Option<Point>>,
    /// A kernel has run since the last synchronisation, so what it printed has not been shown.
    pub(super) holds_output: AtomicBool,
}

impl Context {
    pub(super) fn new(device: usize, vendor: Vendor) -> Self {
        static NEXT_ID: AtomicU64 = AtomicU64::new(1);
        let id = NEXT_ID.fetch_add(1, SeqCst);
        Self {
            device,
            id,
            retains: vendor.pick(0, 1).into(),
            lost: OnceLock::new(),
            peers: 0.into(),
            lock: Lock::new("the context's lock"),
            host_functions: Lock::new("the turn of host functions"),
            last_pitched_copy: Mutex::new(None),
            holds_output: false.into(),
        }
    }

    /// Fails the context for good. The first code stays.
    pub(super) fn lose(&self, code: Code) {
        self.lost.get_or_init(|| code);
    }

    pub(super) fn health(&self) -> Result {
        self.lost.get().map_or(Ok(()), |&code| Err(code))
    }

    pub fn is_active(&self) -> bool {
        self.retains.load(SeqCst) > 0
    }

    pub(super) fn reaches(&self, device: usize) -> bool {
        device == self.device || self.peers.load(SeqCst) & 1 << device != 0
    }
}

impl Call {
    /// The handle of the thread's current context, or 0.
    pub fn current(self) -> usize {
        let stack = STACK.get();
        match stack.depth.checked_sub(1) {
            Some(top) => stack.handles[top],
            None => self.vendor.pick(0, self.devices[self.visible[0]].primary),
        }
    }

    pub fn context_named(self, handle: usize) -> Result<Arc<Context>> {
        self.objects.lock().contexts.get(self, handle).map_err(|_| INVALID_CONTEXT)
    }

    pub fn handle_of(self, context: &Arc<Context>) -> usize {
        let objects = self.objects.lock();
        objects.contexts.iter().find(|(_, c)| Arc::ptr_eq(c, context)).map_or(0, |(at, _)| at)
    }

    /// The current context, which must be able to work.
    pub fn context(self) -> Result<Arc<Context>> {
        if self.current() == 0 {
            return Err(self.violation(INVALID_CONTEXT, "no context is current"));
        }
        let context = self.context_named(self.current())?;
        if !context.is_active() {
            return Err(self.violation(CONTEXT_IS_DESTROYED, "the context is not retained"));
        }
        context.lock.pass();
        context.health().map(|()| context)
    }

    /// Checks that an object is used in its own context. The drivers forgive some such uses, but
    /// promise none.
    pub(super) fn check_owner(self, noun: &str, owner: &Arc<Context>) -> Result {
        let current = self.context()?;
        if Arc::ptr_eq(&current, owner) {
            return Ok(());
        }
        let (ours, theirs) = (self.ordinal(current.device), self.ordinal(owner.device));
        let what =
            format!("wrong context: the {noun} is of device {theirs}, and {ours} is current");
        Err(self.violation(self.vendor.pick(INVALID_HANDLE, INVALID_DEVICE), what))
    }

    pub fn push(self, handle: usize) -> Result {
        self.context_named(handle)?;
        let mut stack = STACK.get();
        let overflow = || self.violation(OUT_OF_MEMORY, "contexts are pushed and never popped");
        *stack.handles.get_mut(stack.depth).ok_or_else(overflow)? = handle;
        stack.depth += 1;
        STACK.set(stack);
        Ok(())
    }

    pub fn pop(self) -> Option<usize> {
        let mut stack = STACK.get();
        stack.depth = stack.depth.checked_sub(1)?;
        STACK.set(stack);
        Some(stack.handles[stack.depth])
    }

    /// Replaces the top of the stack. Null only pops.
    pub fn set_current(self, handle: usize) -> Result {
        self.pop();
        if handle == 0 { Ok(()) } else { self.push(handle) }
    }

    pub fn retain_primary(self, ordinal: i32) -> Result<usize> {
        let handle = self.device(ordinal)?.primary;
        self.context_named(handle)?.retains.fetch_add(1, SeqCst);
        Ok(handle)
    }

    /// The last release resets the context, which ends every object in it.
    pub fn release_primary(self, ordinal: i32) -> Result {
        let context = self.context_named(self.device(ordinal)?.primary)?;
        match context.retains.fetch_update(SeqCst, SeqCst, |count| count.checked_sub(1)) {
            Err(_) => Err(self.violation(INVALID_CONTEXT, "more releases than retains")),
            Ok(1) => {
                self.reset(&context);
                Ok(())
            }
            Ok(_) => Ok(()),
        }
    }

    /// Ends every object in a context.
    fn reset(self, context: &Arc<Context>) {
        self.drain(context);
        let here = |owner: &Arc<Context>| Arc::ptr_eq(owner, context);
        let mut objects = self.objects.lock();
        objects.streams.remove_where(|stream| here(&stream.context));
        objects.events.remove_where(|event| here(&event.context));
        objects.functions.remove_where(|function| here(&function.module.context));
        objects.modules.remove_where(|module| here(&module.context));
        objects.allocations.retain(|_, allocation| !here(&allocation.context));
        context.peers.store(0, SeqCst);
    }

    /// Creates a context that is not the primary one, and pushes it.
    pub fn create_context(self, ordinal: i32) -> Result<usize> {
        let context = Context::new(self.device(ordinal)?.index, self.vendor);
        context.retains.store(1, SeqCst);
        let handle = self.objects.lock().contexts.insert(Arc::new(context));
        self.push(handle).map(|()| handle)
    }

    /// Pops it too, if it is this thread's current one. Its handle is the next one given out.
    pub fn destroy_context(self, handle: usize) -> Result {
        let context = self.context_named(handle)?;
        if self.devices[context.device].primary == handle {
            return Err(self.violation(INVALID_CONTEXT, "a primary context is only released"));
        }
        self.reset(&context);
        if self.current() == handle {
            self.pop();
        }
        self.objects.lock().contexts.remove(self, handle).map(drop)
    }

    /// Gives the current context the memory of the context `peer`, present and future.
    pub fn enable_peer(self, peer: usize, flags: u32) -> Result {
        let (context, peer) = (self.context()?, self.context_named(peer)?);
        require(flags == 0)?;
        if !peer.is_active() {
            return Err(INVALID_CONTEXT);
        }
        if !self.devices[context.device].is_peer_of(&self.devices[peer.device]) {
            return Err(self.vendor.pick(PEER_ACCESS_UNSUPPORTED, INVALID_DEVICE));
        }
        let bit = 1 << peer.device;
        let before = context.peers.fetch_or(bit, SeqCst);
        if before & bit == 0 { Ok(()) } else { Err(PEER_ACCESS_ALREADY_ENABLED) }
    }

    pub fn disable_peer(self, peer: usize) -> Result {
        let bit = 1 << self.context_named(peer)?.device;
        let before = self.context()?.peers.fetch_and(!bit, SeqCst);
        if before & bit == 0 { Err(PEER_ACCESS_NOT_ENABLED) } else { Ok(()) }
    }

    /// The devices whose kernels may touch the memory of `device`.
    pub fn devices_reaching(self, device: usize) -> Vec<usize> {
        let objects = self.objects.lock();
        objects.contexts.iter().filter(|(_, c)| c.reaches(device)).map(|(_, c)| c.device).collect()
    }
}
