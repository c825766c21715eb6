//! Which handles each thread's calls are using: hazard pointers.

use std::cell::Cell;
use std::marker::PhantomData;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicUsize};

use parking_lot::Mutex;

use super::{AnyObject, table};

/// A thread that announces more handles than this holds all of them.
const CAPACITY: usize = 62;

static BOARDS: boxcar::Vec<Board> = boxcar::Vec::new();
/// Handles that were revoked while a call was using them.
static RETIRED: Mutex<Vec<usize>> = Mutex::new(Vec::new());

/// One thread's announcements. It is a stack, because a call can run C code that calls back.
#[repr(C, align(128))]
struct Board {
    count: AtomicUsize,
    taken: AtomicBool,
    /// One of its handles has been retired.
    owes_sweep: AtomicBool,
    handles: [AtomicUsize; CAPACITY],
}

impl Board {
    #[cold]
    fn take() -> &'static Self {
        let vacant = BOARDS.iter().find(|(_, board)| !board.taken.swap(true, Acquire));
        let new = || Self {
            count: 0.into(),
            taken: true.into(),
            owes_sweep: false.into(),
            handles: [const { AtomicUsize::new(0) }; CAPACITY],
        };
        vacant.map_or_else(|| &BOARDS[BOARDS.push(new())], |(_, board)| board)
    }

    #[inline]
    fn has(&self, handle: usize) -> bool {
        let announced = self.handles.get(..self.count.load(SeqCst));
        announced.is_none_or(|all| all.iter().any(|one| one.load(Acquire) == handle))
    }
}

thread_local! {
    /// It has no destructor, so calls from exit handlers can still use it.
    static OWN: Cell<Option<&'static Board>> = const { Cell::new(None) };
    static GIVE_BACK: GiveBack = const { GiveBack };
}

struct GiveBack;

impl Drop for GiveBack {
    fn drop(&mut self) {
        if let Some(board) = OWN.take() {
            board.taken.store(false, Release);
        }
    }
}

/// The handles that one call is using.
pub(crate) struct Holds {
    board: &'static Board,
    /// The board's count when the call began.
    base: usize,
    /// The thread is exiting, so the board is only this call's.
    is_last: bool,
    thread: PhantomData<*const ()>,
}

impl Holds {
    #[inline(always)]
    pub fn new() -> Self {
        let (board, is_last) = OWN.get().map_or_else(Self::first, |board| (board, false));
        Self { board, base: board.count.load(Relaxed), is_last, thread: PhantomData }
    }

    #[cold]
    fn first() -> (&'static Board, bool) {
        let (board, exiting) = (Board::take(), GIVE_BACK.try_with(|_| ()).is_err());
        OWN.set((!exiting).then_some(board));
        (board, exiting)
    }

    #[inline(always)]
    pub(super) fn has(&self, handle: usize) -> bool {
        self.board.has(handle)
    }

    /// Announces handles ahead of their lookups, with one memory barrier for them all.
    #[inline(always)]
    pub fn announce(&self, handles: impl IntoIterator<Item = usize>) {
        let mut count = self.board.count.load(Relaxed);
        handles.into_iter().for_each(|handle| {
            if let Some(place) = self.board.handles.get(count) {
                place.store(handle, Release);
            }
            count += 1;
        });
        self.board.count.store(count, SeqCst);
    }
}

impl Drop for Holds {
    #[inline(always)]
    fn drop(&mut self) {
        self.board.count.store(self.base, Release);
        // With no barrier here, a request made at this very moment waits for the thread's next call.
        if self.board.owes_sweep.load(Relaxed) {
            self.board.owes_sweep.store(false, SeqCst);
            sweep();
        }
        if self.is_last {
            self.board.taken.store(false, Release);
        }
    }
}

/// Whether a call is using the handle. If so, it is asked to sweep when it ends.
#[inline]
fn is_held(handle: usize) -> bool {
    let holder = BOARDS.iter().find(|(_, board)| board.has(handle));
    holder.inspect(|(_, board)| board.owes_sweep.store(true, SeqCst)).is_some()
}

/// The object of a handle, unless a call is using it and so will drop it.
///
/// # Safety
/// The caller has revoked the handle.
#[inline]
pub(super) unsafe fn reclaim(handle: usize) -> Option<AnyObject> {
    if is_held(handle) {
        RETIRED.lock().push(handle);
        sweep();
        return None;
    }
    // SAFETY: it is revoked, and no call has announced it.
    unsafe { table::remove(handle) }
}

#[cold]
fn sweep() {
    let unheld: Vec<_> = RETIRED.lock().extract_if(.., |&mut handle| !is_held(handle)).collect();
    // SAFETY: each is revoked and not announced, and has left the list.
    unheld.into_iter().for_each(|handle| drop(unsafe { table::remove(handle) }));
}
