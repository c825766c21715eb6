//! Judges what the threads of a checked launch do.
//!
//! A race is found from what orders two accesses, and not from the order in which they ran. `order`
//! knows the first, and a `line` remembers the accesses to its bytes.

mod access;
mod block;
mod causes;
mod clock;
mod copies;
mod dense;
mod findings;
mod global;
mod line;
mod locate;
mod observed;
mod order;
mod pieces;
mod probe;
mod races;
mod rows;
mod shared;
mod unwritten;
mod values;
mod waits;
mod zone;

use std::collections::HashMap;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

pub use block::Block;
use dense::Extent;
use findings::Findings;
pub use findings::{Actor, Fault, Finding, Holder, Spot, Usage};
pub use global::{Grant, Heap};
use global::{Object, lock};
use offhand_core::layout::Region;
use smallvec::SmallVec;
pub use unwritten::{POISON, Unwritten};

use super::Sites;
use super::sites::AreaKind;
use super::tags::{self, Extra};

/// What a [`Monitor`] must know of its launch.
pub struct Outline<'a> {
    /// The threads of a block.
    pub threads: u32,
    /// The shared memory that the launch asks for.
    pub dynamic_bytes: u32,
    /// The address of the module's variables.
    pub variables: usize,
    /// The bytes of the arguments.
    pub arguments: &'a [u8],
    /// Where each argument starts in those.
    pub offsets: &'a [u32],
    /// What the kernel may touch besides its variables and the heap.
    pub grants: Vec<Grant<'a>>,
}

/// What the cores of one checked launch share.
pub struct Monitor<'a> {
    sites: &'a Sites,
    threads: u32,
    dynamic_bytes: u32,
    objects: Vec<Object>,
    /// For the number in each tag, the objects that its pointer may touch.
    targets: Vec<SmallVec<[usize; 2]>>,
    /// By the same numbers.
    extents: Vec<Option<Extent>>,
    arguments: Vec<u8>,
    first_argument: usize,
    offsets: Vec<u32>,
    heap: &'a Heap,
    heap_objects: Mutex<HashMap<u64, Arc<Object>>>,
    findings: Mutex<Findings>,
    /// Each block asks, and a lock would pass between the cores each time.
    has_findings: AtomicBool,
}

/// What a parameter may ask to be aligned to.
const ARGUMENT_ALIGNMENT: usize = 256;

impl<'a> Monitor<'a> {
    /// It looks at what has been written to the grants, so the launch must be about to run.
    pub fn new(sites: &'a Sites, heap: &'a Heap, outline: Outline<'_>) -> Self {
        let Outline { threads, dynamic_bytes, variables, offsets, .. } = outline;
        let grants = outline.grants.into_iter().enumerate();
        let mut objects =
            Vec::from_iter(grants.map(|(index, it)| Object::new(Holder::Grant(index), it)));
        let (granted, mut targets) = (objects.len(), vec![SmallVec::new(); sites.areas.len()]);
        let mut add = |holder, span, is_writable| {
            objects.push(Object::new(
                holder,
                Grant { region: &Region::dense(span), is_writable, buffer: None },
            ));
            objects.len() - 1
        };
        for (index, area) in sites.areas.iter().enumerate() {
            if let AreaKind::Global | AreaKind::Constant = area.kind {
                let span = variables + area.span.start as usize..variables + area.span.end as usize;
                targets[index].push(add(
                    Holder::Variable(index),
                    span,
                    area.kind == AreaKind::Global,
                ));
            }
        }
        let (length, copies) = (outline.arguments.len(), Extra::FreeBytes as usize + 1);
        let mut arguments = vec![0; copies * length + ARGUMENT_ALIGNMENT];
        let first_argument = arguments.as_ptr().addr().wrapping_neg() % ARGUMENT_ALIGNMENT;
        let own = &mut arguments[first_argument..];
        own[..length].copy_from_slice(outline.arguments);
        add(Holder::Nothing, own.as_ptr().addr()..own.as_ptr().addr() + length, false);
        global::assign_zones(&mut objects);

        let ends = offsets.iter().skip(1).map(|it| *it as usize).chain([length]);
        for at in offsets
            .iter()
            .zip(ends)
            .flat_map(|(start, end)| (*start as usize..end.saturating_sub(7)).step_by(8))
        {
            let pointer = u64::from_ne_bytes(own[at..].as_chunks().0[0]);
            let those = |test: &dyn Fn(&Object) -> bool| {
                SmallVec::from_iter((0..granted).filter(|it| test(&objects[*it])))
            };
            let mut found: SmallVec<[usize; 2]> = those(&|it| it.span().start == pointer);
            if found.is_empty() {
                found = those(&|it| it.span().contains(&pointer));
            }
            let Some(first) = found.first().map(|it| &objects[*it]) else { continue };
            let is_free = first.zone.is_none()
                && first.region.steps.is_empty()
                && first.unwritten().is_none();
            let free_bytes = if is_free { first.region.span.len() as u64 } else { 0 };
            let tag = tags::of_object(targets.len());
            for (extra, value) in [
                (Extra::Tag, tag),
                (Extra::FreeStart, first.span().start),
                (Extra::FreeBytes, free_bytes),
            ] {
                own[extra as usize * length + at..][..8].copy_from_slice(&value.to_ne_bytes());
            }
            targets.push(found);
        }
        let offsets = (0..copies)
            .flat_map(|copy| offsets.iter().map(move |it| it + (copy * length) as u32))
            .collect();
        let (heap_objects, findings, has_findings) = Default::default();
        let mut monitor = Self {
            sites,
            threads,
            dynamic_bytes,
            objects,
            targets,
            extents: Vec::new(),
            arguments,
            first_argument,
            offsets,
            heap,
            heap_objects,
            findings,
            has_findings,
        };
        monitor.extents = (0..monitor.targets.len()).map(|it| monitor.extent(it)).collect();
        monitor
    }

    /// The bytes and the offsets of the arguments that the checked kernel takes.
    pub fn arguments(&self) -> (&[u8], &[u32]) {
        (&self.arguments[self.first_argument..], &self.offsets)
    }

    /// Whether the launch has shown enough, and should stop.
    pub fn has_enough(&self) -> bool {
        self.has_findings.load(Relaxed) && lock(&self.findings).are_enough()
    }

    fn add(&self, finding: Finding) {
        lock(&self.findings).add(self.sites, finding);
        self.has_findings.store(true, Relaxed);
    }

    /// What the launch has shown so far, which it then forgets.
    pub fn take_findings(&self) -> Vec<Finding> {
        std::mem::take(&mut *lock(&self.findings)).finish(self.sites)
    }
}
