//! Runs a launch in the warp form, and makes a report of each thing that its monitor finds.

use std::io::Read;

use offhand_compile::dialect::as_written;
use offhand_core::{Report, ReportKind, ReportedEvent, SourceLine};
use offhand_warp::checking::{Actor, Fault, Finding, Grant, Holder, Sites, Spot, Usage};
use offhand_warp::ptx::{self, Location};

use super::image::Role;
use super::report::{Object, Scene};
use super::{CheckedLaunch, memory};
use crate::kernel::{Listing, position};

/// No more of a source file is read to find a line.
const MOST_FILE_BYTES: u64 = 16 << 20;

/// What a module's PTX says of its source.
pub struct Origin {
    ptx: ptx::Module,
    text: String,
    listing: Listing,
}

impl Origin {
    pub fn of(image: &[u8]) -> offhand_core::Result<Self> {
        let text = ptx::bare(&String::from_utf8_lossy(image)).to_owned();
        Ok(Self { ptx: ptx::Module::parse(&text)?, listing: Listing::read(&text), text })
    }

    fn line(&self, Location { file: index, line, column }: Location) -> SourceLine {
        let file =
            self.listing.file(index).or(self.ptx.file(index)).unwrap_or("<unknown>").to_owned();
        let on_disk = || {
            let mut bytes = Vec::new();
            std::fs::metadata(&file).ok().filter(|it| it.is_file())?;
            std::fs::File::open(&file).ok()?.take(MOST_FILE_BYTES).read_to_end(&mut bytes).ok()?;
            nth_line(String::from_utf8_lossy(&bytes).trim_start_matches('\u{feff}'), line)
        };
        let listed = self.listing.line(index, line).map(|text| as_written(text, column));
        let (text, column) = listed.map_or_else(|| (on_disk(), column), |it| (Some(it.0), it.1));
        SourceLine { file, line, column, text }
    }

    fn lines(&self, (lines, line): (&[Location], u32)) -> Vec<SourceLine> {
        match lines {
            [] => vec![SourceLine {
                file: "<PTX>".into(),
                line,
                column: 0,
                text: nth_line(&self.text, line),
            }],
            _ => lines.iter().map(|it| self.line(*it)).collect(),
        }
    }
}

fn nth_line(text: &str, line: u32) -> Option<String> {
    text.lines().nth((line as usize).checked_sub(1)?).map(String::from)
}

struct Teller<'a> {
    launch: &'a CheckedLaunch,
    origin: &'a Origin,
    sites: &'a Sites,
    scene: Scene<'a>,
}

impl CheckedLaunch {
    pub(super) fn run_monitored(
        &self,
        origin: &Origin,
        symbol: &str,
        sites: &Sites,
    ) -> Vec<Report> {
        let grants = self.declared.views.iter().map(|view| Grant {
            region: &view.region,
            is_writable: view.writable,
            // SAFETY: a launch keeps its views alive.
            buffer: unsafe { memory::buffer_of(&view.region.span) },
        });
        let (findings, result) = self.launch.run_watched(grants.collect());
        let names = (0..self.offsets.len()).map(|index| origin.listing.parameter(symbol, index));
        let scene = Scene { names: names.collect(), ..self.scene(&[]) };
        let teller = Teller { launch: self, origin, sites, scene };
        let mut reports = Vec::from_iter(findings.iter().map(|it| teller.report(it)));
        let failure = result.err();
        reports.extend(
            failure.map(|it| Report::new(ReportKind::Failure, &self.declared.kernel, it.message())),
        );
        reports
    }
}

impl Teller<'_> {
    fn event(&self, actor: Actor) -> ReportedEvent {
        ReportedEvent {
            action: self.sites.action(actor),
            block: position(actor.block.into(), self.launch.grid),
            thread: position(actor.rank.into(), self.launch.block),
            lines: self.origin.lines(self.sites.lines(actor)),
        }
    }

    /// What a spot is in, and its address there.
    fn object(&self, spot: &Spot) -> (Option<Object<'_>>, usize) {
        let span = 0..spot.bytes as usize;
        let variable = |role, index| {
            let symbol = self.sites.symbol(index);
            let mut object = Object::of_variable(role, symbol, span.clone())?;
            object.element_bytes =
                self.origin.listing.elements(symbol).and_then(|it| span.len().checked_div(it));
            Some(object)
        };
        let object = match spot.holder {
            Holder::Grant(index) => {
                self.scene.views.get(index).map(|view| self.scene.of_view(view))
            }
            Holder::Variable(index) => variable(Role::Global, index),
            Holder::Shared(index) => variable(Role::Shared, index),
            Holder::Dynamic => Object::of_variable(Role::DynamicShared, "", span),
            Holder::Local(index) => {
                Some(Object::of_local(index.map_or("", |it| self.sites.symbol(it)), span))
            }
            Holder::Heap => Some(Object::of_heap(span)),
            Holder::Nothing => None,
        };
        let address =
            object.as_ref().map_or(0, |it| it.span.start).wrapping_add_signed(spot.offset as isize);
        (object, address)
    }

    fn report(&self, Finding { fault, actors, spot }: &Finding) -> Report {
        let events = Vec::from_iter(actors.iter().map(|it| self.event(*it)));
        let who = |event: Option<&ReportedEvent>| {
            event
                .map_or(String::new(), |it| format!("block {:?}, thread {:?}", it.block, it.thread))
        };
        let (first, last) = (who(events.first()), who(events.last()));
        let [action, last_action] =
            [events.first(), events.last()].map(|it| it.map_or("", |it| &it.action));
        let (object, address) = spot.as_ref().map_or((None, 0), |it| self.object(it));
        let element_bytes = spot.map_or(1, |it| it.element_bytes as usize);
        let memory = object.as_ref().map(|it| it.memory(address, element_bytes));
        let element =
            object.as_ref().map_or("memory".into(), |it| it.element(address, element_bytes));
        let place = || {
            object.as_ref().map_or(format!("{address:#x}"), |it| it.place(address, element_bytes))
        };
        let matters = |usage: &Usage| match usage {
            Usage::Branch => format!("it decides a branch of {last}"),
            Usage::Address => format!("it decides an address of {last}"),
            Usage::Result => format!("{last} stores a result of it in global memory"),
        };
        let (kind, message) = match fault {
            Fault::Race => (
                ReportKind::Race,
                format!(
                    "a race on {element}: {first} {action}, {last} {last_action}, and nothing orders the two"
                ),
            ),
            Fault::CopyUnderWay => (
                ReportKind::Race,
                format!(
                    "a race on {element}: {first} {action}, and has not waited for that copy when {last} {last_action}"
                ),
            ),
            Fault::Unwritten(usage) => (
                ReportKind::Unwritten,
                format!("nothing has written {element}, and {}", matters(usage)),
            ),
            Fault::Unset(name, usage) if name == "return" => (
                ReportKind::Unwritten,
                format!("a function ends with no return value, and {}", matters(usage)),
            ),
            Fault::Unset(name, usage) => (
                ReportKind::Unwritten,
                format!("nothing has written the variable {name}, and {}", matters(usage)),
            ),
            Fault::DivisionByZero(usage) => (
                ReportKind::Unwritten,
                format!("an integer is divided by zero, and {}", matters(usage)),
            ),
            Fault::AbsentLane(usage) => (
                ReportKind::Mask,
                format!(
                    "a shuffle reads a lane that has exited or is not in its mask, and {}",
                    matters(usage)
                ),
            ),
            Fault::OutOfBounds if object.is_none() => {
                let writes = actors.iter().any(|it| self.sites.writes(*it));
                (
                    ReportKind::OutOfBounds,
                    format!("{first} {}", self.scene.stray(action, address, writes)),
                )
            }
            Fault::OutOfBounds => {
                (ReportKind::OutOfBounds, format!("{first} {action} out of bounds, at {}", place()))
            }
            Fault::ReadOnly => (
                ReportKind::OutOfBounds,
                format!("{first} {action} of read-only memory, at {}", place()),
            ),
            Fault::Misaligned(bytes) => (
                ReportKind::Misaligned,
                format!(
                    "{first} makes an access that must be aligned to {bytes} bytes, at {}",
                    place()
                ),
            ),
            Fault::OutsideMask(mask) => {
                (ReportKind::Mask, format!("{first} is not in its own mask, {mask:#010x}"))
            }
            Fault::NeverArrives(mask) => (
                ReportKind::Mask,
                format!(
                    "the mask {mask:#010x} of {first} names {last}, which goes on and never arrives"
                ),
            ),
            Fault::MasksDiffer([own, other]) => (
                ReportKind::Mask,
                format!("the mask {own:#010x} of {first} names {last}, whose own is {other:#010x}"),
            ),
            Fault::BarriersDiffer => {
                (ReportKind::Barrier, format!("{first} and {last} wait at different barriers"))
            }
            Fault::BarrierSkipped => {
                (ReportKind::Barrier, format!("{first} waits at a barrier that {last} goes around"))
            }
            Fault::Spins => (
                ReportKind::Failure,
                format!(
                    "{first} spins for ever; a flag that is neither volatile nor atomic is read only once"
                ),
            ),
            Fault::Stuck { why, is_of_warp: true } => (ReportKind::Mask, why.clone()),
            Fault::Stuck { why, .. } => (ReportKind::Barrier, why.clone()),
        };
        let mut report = Report::new(kind, &self.launch.declared.kernel, message);
        (report.memory, report.events) = (memory, events);
        report
    }
}
