//! The thread that gives things back once the work that uses them is done, so that drops never wait.

use std::cell::Cell;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::time::{Duration, Instant};

use parking_lot::{Condvar, Mutex};

use super::{helper, rules};

/// It polls, because waiting on one stream would hold up what only others use.
const FIRST_PAUSE: Duration = Duration::from_micros(200);
const LONGEST_PAUSE: Duration = Duration::from_millis(20);
/// With this many chores not yet looked at, whoever makes more waits for the reaper.
const MOST_UNSEEN: usize = 64;
/// How long exit waits for the work on what has been dropped.
const LAST_CHANCE: Duration = Duration::from_millis(50);

/// Work that a chore must follow.
pub(crate) trait Awaited: Send + 'static {
    /// Whether it is done.
    fn poll(&mut self) -> bool;
    /// The same, with no call that can block. It may miss that the work is done.
    fn peek(&mut self) -> bool;
}

struct Chore {
    after: Option<Box<dyn Awaited>>,
    action: Box<dyn FnOnce() + Send>,
}

struct Inbox {
    chores: Vec<Chore>,
    /// The rounds that have begun and ended. Each takes all the chores that have come.
    begun: u64,
    ended: u64,
    /// Someone is waiting for the next round.
    is_hurried: bool,
    life: Life,
}

#[derive(Clone, Copy, PartialEq)]
enum Life {
    Unborn,
    Working,
    /// The process is exiting, and the reaper stops by this time.
    Stopping(Instant),
    Stopped,
}

static INBOX: Mutex<Inbox> = Mutex::new(Inbox {
    chores: Vec::new(),
    begun: 0,
    ended: 0,
    is_hurried: false,
    life: Life::Unborn,
});
static ARRIVED: Condvar = Condvar::new();
static ROUND_ENDED: Condvar = Condvar::new();

thread_local! {
    static IS_REAPER: Cell<bool> = const { Cell::new(false) };
}

/// Runs `action` on the reaper's thread once all of `after` is done. It may block and call drivers.
pub(crate) fn defer(after: impl Awaited, action: impl FnOnce() + Send + 'static) {
    add(Chore { after: Some(Box::new(after)), action: Box::new(action) });
}

/// [`defer`], with nothing to follow.
pub(crate) fn soon(action: impl FnOnce() + Send + 'static) {
    add(Chore { after: None, action: Box::new(action) });
}

fn add(chore: Chore) {
    let mut inbox = INBOX.lock();
    inbox.chores.push(chore);
    if inbox.life == Life::Unborn && helper::spawn("offhand-reaper", reap).is_ok() {
        inbox.life = Life::Working;
    }
    if inbox.chores.len() == 1 {
        ARRIVED.notify_one();
    }
}

/// Comes before making something that only the reaper gives back, and keeps a loop that makes and
/// drops those from outrunning it. The wait is short, since the reaper may be behind a kernel.
pub(crate) fn brake() {
    if INBOX.lock().chores.len() >= MOST_UNSEEN {
        wait_for_round(Some(LONGEST_PAUSE));
    }
}

/// Waits until the reaper has given back all that has been dropped and has no work in it.
pub(crate) fn catch_up() {
    wait_for_round(None);
}

/// Has the reaper begin its next round now. False if the caller cannot wait for that.
pub(crate) fn hurry() -> bool {
    let mut inbox = INBOX.lock();
    inbox.is_hurried = true;
    ARRIVED.notify_one();
    inbox.life == Life::Working && !IS_REAPER.get()
}

fn wait_for_round(patience: Option<Duration>) {
    rules::may_block();
    let mut inbox = INBOX.lock();
    let wanted = inbox.begun + 1;
    let is_awaited =
        |inbox: &mut Inbox| inbox.ended < wanted && inbox.life == Life::Working && !IS_REAPER.get();
    inbox.is_hurried = true;
    ARRIVED.notify_one();
    match patience {
        Some(patience) => _ = ROUND_ENDED.wait_while_for(&mut inbox, is_awaited, patience),
        None => ROUND_ENDED.wait_while(&mut inbox, is_awaited),
    }
}

/// At exit, has the reaper do what it can, so that owners' destructors run, and then nothing more.
pub(crate) fn stop(deadline: Instant) {
    let mut inbox = INBOX.lock();
    if inbox.life == Life::Working && !IS_REAPER.get() {
        inbox.life = Life::Stopping(Instant::now() + LAST_CHANCE);
        inbox.is_hurried = true;
        ARRIVED.notify_one();
        let patience = deadline.saturating_duration_since(Instant::now());
        ROUND_ENDED.wait_while_for(&mut inbox, |inbox| inbox.life != Life::Stopped, patience);
    }
    inbox.life = Life::Stopped;
}

fn reap() {
    IS_REAPER.set(true);
    let mut waiting = Vec::<Chore>::new();
    let mut pause = FIRST_PAUSE;
    let mut inbox = INBOX.lock();
    while inbox.life != Life::Stopped {
        if waiting.is_empty() {
            ARRIVED.wait_while(&mut inbox, |inbox| inbox.chores.is_empty() && !inbox.is_hurried);
            pause = FIRST_PAUSE;
        } else {
            // New chores wait out the pause too, or each would cost a poll of all the others.
            ARRIVED.wait_while_for(&mut inbox, |inbox| !inbox.is_hurried, pause);
            pause = (pause * 2).min(LONGEST_PAUSE);
        }
        (inbox.begun, inbox.is_hurried) = (inbox.begun + 1, false);
        waiting.append(&mut inbox.chores);
        let life = inbox.life;
        drop(inbox);
        // At exit nothing is recorded, since that can block.
        let is_due = |chore: &mut Chore| match (&mut chore.after, life) {
            (None, _) => true,
            (Some(after), Life::Working) => after.poll(),
            (Some(after), _) => after.peek(),
        };
        for chore in waiting.extract_if(.., is_due) {
            if INBOX.lock().life == Life::Stopped {
                // From now on work is given up for lost, and so only seems to be done.
                std::mem::forget(chore);
            } else {
                // An action may drop the program's own values, whose panic must not stop later frees.
                _ = catch_unwind(AssertUnwindSafe(chore.action));
            }
        }
        inbox = INBOX.lock();
        inbox.ended = inbox.begun;
        if let Life::Stopping(end) = life {
            pause = FIRST_PAUSE;
            if waiting.is_empty() && inbox.chores.is_empty() || Instant::now() > end {
                inbox.life = Life::Stopped;
            }
        }
        ROUND_ENDED.notify_all();
    }
    // Dropping an action would release what its work still uses.
    waiting.into_iter().for_each(std::mem::forget);
}
