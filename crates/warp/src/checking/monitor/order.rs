//! Which earlier accesses each thread of a block is ordered after.
//!
//! Each access has its block's time, which moves on at each wait and fence. Barriers of the block
//! and of whole warps need only a time each. Clocks come in once threads meet through memory.

use super::clock::{Clock, Key};
use super::probe::lanes;
use crate::checking::sites::Scope;

/// When and where an access was made.
#[derive(Clone, Copy)]
pub struct Stamp {
    pub block: u32,
    pub warp: u32,
    pub time: u32,
}

#[derive(Clone, Default)]
struct Knowledge {
    known: Clock,
    /// What a strong write passes on, by [`Scope`].
    released: [Clock; 2],
}

impl Knowledge {
    fn join(&mut self, other: &Self) {
        self.known.join(&other.known);
        self.released.iter_mut().zip(&other.released).for_each(|(own, other)| own.join(other));
    }
}

#[derive(Default)]
struct Warp {
    /// When all its lanes last met.
    met: u32,
    /// When some of them last did.
    partly_met: u32,
    /// For each lane, the time before which it is ordered after each other lane.
    seen: Vec<[u32; 32]>,
    /// What each lane has learnt since the block's last barrier.
    threads: Vec<Knowledge>,
}

/// One use of a barrier that counts. The masks are by warp.
#[derive(Default)]
struct Round {
    all: Knowledge,
    came: [u32; 32],
    waiting: [u32; 32],
}

#[derive(Default)]
pub struct Order {
    pub block: u32,
    pub time: u32,
    barrier: u32,
    common: Knowledge,
    warps: Vec<Warp>,
    /// By barrier, once one that counts has been used.
    rounds: Vec<Round>,
}

impl Order {
    pub fn start(&mut self, block: u32, warps: usize) {
        (self.block, self.time, self.barrier) = (block, 0, 0);
        self.common = Knowledge::default();
        self.rounds.clear();
        self.warps.resize_with(warps, Warp::default);
        for warp in &mut self.warps {
            (warp.met, warp.partly_met) = (0, 0);
            warp.seen.clear();
            warp.threads.clear();
        }
    }

    /// For what a warp does now.
    #[inline]
    pub fn now(&self, warp: u32) -> Stamp {
        Stamp { block: self.block, warp, time: self.time }
    }

    #[inline]
    fn tick(&mut self) -> u32 {
        self.time = self.time.saturating_add(1);
        self.time
    }

    /// Whether every lane of a warp is plainly after an access, whichever lanes made it.
    #[inline]
    pub fn follows(&self, old: Stamp, warp: u32) -> bool {
        let is_met = || old.warp == warp && old.time < self.warps[warp as usize].met;
        old.block == self.block && (old.time < self.barrier || is_met())
            || !self.common.known.is_empty() && covers(&self.common.known, old)
    }

    /// Those of some lanes whose access comes before what a thread does now.
    pub fn before(&self, old: Stamp, old_lanes: u32, warp: u32, lane: u32) -> u32 {
        let (own, mut found) = (&self.warps[warp as usize], 0);
        if (old.block, old.warp) == (self.block, warp) {
            found = 1 << lane;
            if let Some(seen) = own.seen.get(lane as usize) {
                found |= lanes(old_lanes)
                    .fold(0, |all, it| all | u32::from(old.time < seen[it as usize]) << it);
            }
        }
        let clocks = [&self.common].into_iter().chain(own.threads.get(lane as usize));
        for clock in clocks.map(|it| &it.known).filter(|it| !it.is_empty()) {
            let is_known =
                |it: &u32| old.time < clock.get(old.block, Key::Thread(32 * old.warp + it));
            found |= match covers(clock, old) {
                true => u32::MAX,
                false => {
                    lanes(old_lanes & !found).filter(is_known).fold(0, |all, it| all | 1 << it)
                }
            };
        }
        if self.follows(old, warp) { old_lanes } else { found & old_lanes }
    }

    pub fn meet_in_block(&mut self) {
        self.barrier = self.tick();
        for warp in self.warps.iter_mut().filter(|it| !it.threads.is_empty()) {
            warp.threads.drain(..).for_each(|thread| self.common.join(&thread));
        }
    }

    #[inline]
    pub fn meet_in_warp(&mut self, warp: u32, members: u32, are_all: bool) {
        let (now, own) = (self.tick(), &mut self.warps[warp as usize]);
        if are_all {
            own.met = now;
        } else {
            own.partly_meet(members, now);
        }
        if !own.threads.is_empty() {
            let mut all = Knowledge::default();
            lanes(members).for_each(|lane| all.join(&own.threads[lane as usize]));
            lanes(members).for_each(|lane| own.threads[lane as usize].clone_from(&all));
        }
    }

    fn thread(&mut self, warp: u32, lane: u32) -> &mut Knowledge {
        let threads = &mut self.warps[warp as usize].threads;
        threads.resize_with(32, Knowledge::default);
        &mut threads[lane as usize]
    }

    /// All that comes before what some lanes do together now.
    fn past(&mut self, warp: u32, members: u32, are_all: bool) -> Clock {
        let (now, mut past) = (self.tick(), self.common.known.clone());
        let (block, own) = (self.block, &self.warps[warp as usize]);
        past.raise(block, Key::Block, self.barrier);
        let met = if are_all { now } else { own.met };
        if met > self.barrier {
            past.raise(block, Key::Warp(warp), met);
        }
        for lane in lanes(members) {
            own.threads.get(lane as usize).inspect(|thread| past.join(&thread.known));
            let seen = own.seen.get(lane as usize).into_iter().flatten();
            for (other, time) in (0..).zip(seen).chain([(lane, &now)]) {
                if *time > met.max(self.barrier) {
                    past.raise(block, Key::Thread(32 * warp + other), *time);
                }
            }
        }
        past
    }

    pub fn fence(&mut self, warp: u32, members: u32, are_all: bool, scope: Scope) {
        let past = self.past(warp, members, are_all);
        for lane in lanes(members) {
            self.thread(warp, lane).released[..=scope as usize].fill(past.clone());
        }
    }

    /// What a thread's strong write passes on. A fence counts if it is before a barrier that the
    /// thread has passed, since on a GPU it has finished by then.
    pub fn released(&self, warp: u32, lane: u32, scope: Scope) -> [Option<&Clock>; 2] {
        [Some(&self.common), self.warps[warp as usize].threads.get(lane as usize)]
            .map(|it| Some(&it?.released[scope as usize]).filter(|it| !it.is_empty()))
    }

    pub fn acquire(&mut self, warp: u32, lane: u32, clock: &Clock) {
        self.thread(warp, lane).known.join(clock);
    }

    /// Some lanes come to a barrier that counts so many threads, by whole warps.
    pub fn arrive(
        &mut self,
        (barrier, count): (usize, u32),
        (warp, members): (u32, u32),
        are_all: bool,
        waits: bool,
    ) {
        self.rounds.resize_with(16, Round::default);
        let came = &self.rounds[barrier].came;
        let is_full = 32 * came.iter().filter(|it| **it != 0).count() as u32 >= count;
        let is_rest_of_warp = came[warp as usize] != 0 && came[warp as usize] & members == 0;
        if is_full && !is_rest_of_warp {
            self.end_round(barrier);
        }
        let past = self.past(warp, members, are_all);
        let (round, threads) = (&mut self.rounds[barrier], &self.warps[warp as usize].threads);
        round.came[warp as usize] |= members;
        round.waiting[warp as usize] |= if waits { members } else { 0 };
        round.all.known.join(&past);
        lanes(members).filter_map(|it| threads.get(it as usize)).for_each(|it| round.all.join(it));
    }

    pub fn leave(&mut self, barrier: usize, warp: u32, members: u32) {
        if self.rounds[barrier].waiting[warp as usize] & members != 0 {
            self.end_round(barrier);
        }
    }

    /// All that wait learn now, since one may come to the next round before another has run.
    fn end_round(&mut self, barrier: usize) {
        let Round { all, waiting, .. } = std::mem::take(&mut self.rounds[barrier]);
        for (warp, members) in (0..).zip(waiting) {
            lanes(members).for_each(|lane| self.thread(warp, lane).join(&all));
        }
    }
}

impl Warp {
    fn partly_meet(&mut self, members: u32, now: u32) {
        self.seen.resize(32, [0; 32]);
        let mut all: [u32; 32] =
            std::array::from_fn(|lane| if members >> lane & 1 == 1 { now } else { 0 });
        if self.partly_met > self.met {
            for lane in lanes(members) {
                all.iter_mut()
                    .zip(&self.seen[lane as usize])
                    .for_each(|(all, own)| *all = *own.max(all));
            }
        }
        lanes(members).for_each(|lane| self.seen[lane as usize] = all);
        self.partly_met = now;
    }
}

fn covers(clock: &Clock, old: Stamp) -> bool {
    [Key::Block, Key::Warp(old.warp)].into_iter().any(|key| old.time < clock.get(old.block, key))
}
