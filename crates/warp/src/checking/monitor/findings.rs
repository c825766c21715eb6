//! The bugs that a launch has shown.

use std::collections::HashSet;
use std::time::{Duration, Instant};

use crate::checking::Sites;
use crate::checking::sites::{Event, Kind, Role, Undefined};
use crate::ptx::Location;

/// A launch stops once it has this many.
const MOST_FINDINGS: usize = 10;
/// It also stops this long after its first, since a kernel with a bug may never end.
const PATIENCE: Duration = Duration::from_secs(2);

/// A bug.
#[derive(Clone, Debug)]
pub struct Finding {
    /// What it is.
    pub fault: Fault,
    /// The threads that are involved, in the order that they ran.
    pub actors: Vec<Actor>,
    /// The memory that is involved.
    pub spot: Option<Spot>,
}

/// What a [`Finding`] is.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Fault {
    /// Two accesses that nothing orders.
    Race,
    /// The second actor touches what the first is copying to, before the first has waited for that.
    CopyUnderWay,
    /// The first actor reads memory that nothing wrote, and the second uses the value.
    Unwritten(Usage),
    /// An actor uses a variable with this name, which was never set.
    Unset(String, Usage),
    /// An actor uses what a shuffle took from a lane that did not come.
    AbsentLane(Usage),
    /// An actor uses the result of an integer division by zero.
    DivisionByZero(Usage),
    /// An access is outside what its pointer may touch.
    OutOfBounds,
    /// A store is to what may only be read.
    ReadOnly,
    /// An address is not a multiple of this.
    Misaligned(u32),
    /// A lane is not in its own mask.
    OutsideMask(u32),
    /// A mask names a lane that goes on without coming.
    NeverArrives(u32),
    /// Lanes of one mask give another.
    MasksDiffer([u32; 2]),
    /// Two threads wait together at different barriers.
    BarriersDiffer,
    /// One thread waits at a barrier that another goes around.
    BarrierSkipped,
    /// A thread is in a loop that reads nothing and changes nothing.
    Spins,
    /// Threads wait for each other for ever.
    Stuck {
        /// Which do.
        why: String,
        /// Whether some are in a warp operation.
        is_of_warp: bool,
    },
}

/// Why a value matters.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Usage {
    /// It decides a branch.
    Branch,
    /// It decides an address.
    Address,
    /// What is computed from it is stored in global memory.
    Result,
}

/// A thread at a probe.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Actor {
    /// Its block, counted along x first.
    pub block: u32,
    /// Its place in the block, likewise.
    pub rank: u32,
    pub(super) site: u32,
}

/// A byte, by what it is in or beside.
#[derive(Clone, Copy, Debug)]
pub struct Spot {
    /// What that is.
    pub holder: Holder,
    /// From the start of that.
    pub offset: i64,
    /// The size of that.
    pub bytes: u64,
    /// The size of the access's elements.
    pub element_bytes: u32,
}

/// What a [`Spot`] is counted from. [`Sites::symbol`] names the variables.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Holder {
    /// The grant at this index.
    Grant(usize),
    /// A variable in global or constant memory.
    Variable(usize),
    /// A variable in shared memory.
    Shared(usize),
    /// The launch's own shared memory.
    Dynamic,
    /// A local variable or, with none, all of a thread's local memory.
    Local(Option<usize>),
    /// A block from `malloc`.
    Heap,
    /// Address 0.
    Nothing,
}

impl Sites {
    /// The symbol of a variable that a [`Holder`] names.
    pub fn symbol(&self, variable: usize) -> &str {
        &self.areas[variable].symbol
    }

    /// Where an actor is in the source, with the calls that that was inlined at, and in the PTX.
    pub fn lines(&self, actor: Actor) -> (&[Location], u32) {
        let place = self.place(actor.site);
        (&place.lines, place.ptx_line)
    }

    /// Whether an actor stores, or updates atomically.
    pub fn writes(&self, actor: Actor) -> bool {
        matches!(self.sites[actor.site as usize].event, Event::Access(it) if it.kind.writes())
    }

    /// What an actor does, such as `reads 4 bytes`.
    pub fn action(&self, actor: Actor) -> String {
        match self.sites[actor.site as usize].event {
            Event::Access(access) | Event::Spoil(access) | Event::Acquire(access) => {
                let (bytes, plural) = (access.bytes(), if access.bytes() == 1 { "" } else { "s" });
                let verb = match access.kind {
                    Kind::Update => "atomically updates",
                    _ if access.is_async => "asynchronously writes",
                    kind if kind.writes() => "writes",
                    _ => "reads",
                };
                return format!("{verb} {bytes} byte{plural}");
            }
            Event::Use { is_address: true } => "makes an address of it",
            Event::Use { is_address: false } => "branches on it",
            Event::Spin => "spins",
            Event::Copies(_) => "commits or waits for its copies",
            Event::Fence(_) => "has a fence",
            Event::Barrier | Event::Internal | Event::Leave | Event::Arrive { waits: true } => {
                "waits at a barrier"
            }
            Event::Arrive { waits: false } => "arrives at a barrier",
            Event::Await | Event::Exchange => "is in a warp operation",
            Event::Undefined(Undefined::Variable) => "declares it",
            Event::Undefined(Undefined::AbsentLane) => "shuffles",
            Event::Undefined(Undefined::DivisionByZero) => "divides",
        }
        .into()
    }

    pub(super) fn declared_name(&self, site: u32) -> String {
        if let Role::Declares(name) = &self.place(site).role { name.clone() } else { String::new() }
    }

    /// What two findings have in common if one repeats the other.
    fn identity(&self, finding: &Finding) -> Vec<Vec<(u32, u32)>> {
        let counted = if finding.fault.is_of_value() { 1 } else { 2 };
        let mut all =
            Vec::from_iter(finding.actors.iter().take(counted).map(|it| self.whereabouts(it.site)));
        all.sort();
        all
    }

    fn whereabouts(&self, site: u32) -> Vec<(u32, u32)> {
        match self.place(site) {
            place if place.lines.is_empty() => vec![(u32::MAX, place.ptx_line)],
            place => place.lines.iter().map(|it| (it.file, it.line)).collect(),
        }
    }
}

impl Fault {
    /// Whether it is about a value, which may go on to be used in many places.
    fn is_of_value(&self) -> bool {
        matches!(
            self,
            Self::Unwritten(_) | Self::Unset(..) | Self::AbsentLane(_) | Self::DivisionByZero(_)
        )
    }
}

#[derive(Default)]
pub struct Findings {
    all: Vec<Finding>,
    since: Option<Instant>,
}

impl Findings {
    /// Of repeats, the one of the lowest thread stays, whichever core found it first.
    pub fn add(&mut self, sites: &Sites, new: Finding) {
        self.since.get_or_insert_with(Instant::now);
        let (kind, identity, count) =
            (std::mem::discriminant(&new.fault), sites.identity(&new), self.all.len());
        let repeats = |old: &&mut Finding| {
            std::mem::discriminant(&old.fault) == kind && sites.identity(old) == identity
        };
        match self.all.iter_mut().find(repeats) {
            Some(old)
                if new.actors.last().map(|it| it.block) < old.actors.last().map(|it| it.block) =>
            {
                *old = new
            }
            None if count < MOST_FINDINGS => self.all.push(new),
            _ => {}
        }
    }

    pub fn are_enough(&self) -> bool {
        self.all.len() >= MOST_FINDINGS || self.since.is_some_and(|it| it.elapsed() > PATIENCE)
    }

    /// A read that races with the write that it needs may have come first, and a store that was
    /// refused leaves a gap. Neither is a second bug.
    pub fn finish(mut self, sites: &Sites) -> Vec<Finding> {
        let racers = self.all.iter().filter(|it| it.fault == Fault::Race).flat_map(|it| &it.actors);
        let racers = HashSet::<_>::from_iter(racers.map(|it| sites.whereabouts(it.site)));
        let overruns = self.all.iter().filter(|it| it.fault == Fault::OutOfBounds);
        let overrun = Vec::from_iter(overruns.filter_map(|it| Some(it.spot?.holder)));
        self.all.retain(|it| {
            let is_overrun = it.spot.is_some_and(|spot| overrun.contains(&spot.holder));
            !matches!(it.fault, Fault::Unwritten(_))
                || !is_overrun && !racers.contains(&sites.whereabouts(it.actors[0].site))
        });
        self.all.sort_by_key(|it| it.actors.last().map(|it| it.block));
        self.all
    }
}
